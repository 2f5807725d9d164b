"""Every example in the README, the manual and the docstrings runs."""

import doctest
import importlib
import pkgutil
import re
import runpy
import sys
from pathlib import Path

import pytest
import statsmodels.api as sm

import statsmodels_kernsmooth as smk

ROOT = Path(__file__).parents[1]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


PAGES = [page for page in sorted(ROOT.glob("docs/*.md")) if blocks(page, "python")]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_manual(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    namespace = {}
    exec("\n".join(blocks(page, "python")), namespace)
    assert "Results" in str(namespace["res"].summary())


def test_readme_shows_its_real_output(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec(blocks(ROOT / "README.md", "python")[0], {})
    printed = [line.rstrip() for line in capsys.readouterr().out.splitlines()]
    shown = blocks(ROOT / "README.md", "text")[0].splitlines()
    assert printed[: len(shown)] == shown


def test_docstrings():
    names = [module.name for module in pkgutil.walk_packages(smk.__path__, f"{smk.__name__}.")]
    modules = [importlib.import_module(name) for name in names if not name.endswith("_avx2")]
    results = [doctest.testmod(module, extraglobs={"smk": smk, "sm": sm}) for module in modules]
    assert sum(result.failed for result in results) == 0
    assert sum(result.attempted for result in results) > 10


def test_demo(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["engel.py", str(tmp_path)])
    runpy.run_path(str(ROOT / "docs" / "examples" / "engel.py"))
    assert "Kernel Regression Results" in capsys.readouterr().out
    assert len(list(tmp_path.glob("*.png"))) == 4
