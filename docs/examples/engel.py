"""Engel's (1857) household budgets: `python engel.py FOLDER` saves the figures there."""

import sys
from pathlib import Path

import statsmodels.api as sm

import statsmodels_kernsmooth as smk

folder = Path(sys.argv[1] if sys.argv[1:] else "figures")
folder.mkdir(parents=True, exist_ok=True)
engel = sm.datasets.engel.load_pandas().data

curve = smk.local_linear("foodexp ~ s(income)", engel).fit()
incomes = smk.kde("~ income", engel, bounds=(0, None)).fit()
for name, res in (("engel_curve", curve), ("engel_income", incomes)):
    print(res.summary(), end="\n\n")
    res.plot().savefig(folder / f"{name}.png", dpi=120)
    res.plot_diagnostics().savefig(folder / f"{name}_diagnostics.png", dpi=120)

print(f"Saved the figures in {folder}. Engine build: {smk.engine_build}.")
