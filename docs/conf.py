"""Sphinx settings."""

import statsmodels_kernsmooth

project = "statsmodels_kernsmooth"
release = statsmodels_kernsmooth.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
exclude_patterns = ["_build"]
html_theme = "furo"
html_show_copyright = False
myst_heading_anchors = 2
autodoc_member_order = "bysource"
autodoc_typehints = "none"
default_role = "literal"
napoleon_use_ivar = True
myst_enable_extensions = ["dollarmath"]
