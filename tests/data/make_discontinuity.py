"""Write the discontinuity data sets, and what rdrobust and rddensity give on them.

Run it where `rdrobust`, `rddensity` and `causaldata` are installed. Each case records its call.
The peers get the mortgages as 214,144 rows, so it takes about ten minutes.
"""

import json
from importlib.metadata import version
from pathlib import Path

import causaldata
import numpy as np
import pandas as pd
import rddensity
import rdrobust

HERE = Path(__file__).parent


def write_data():
    columns = "state year margin vote class termshouse termssenate population"
    rdrobust.rdrobust_RDsenate()[columns.split()].to_csv(HERE / "senate.csv", index=False)

    transfers = causaldata.gov_transfers.load_pandas().data.rename(columns=str.lower)
    transfers = transfers.rename(columns={"income_centered": "income"})
    transfers.to_csv(HERE / "transfers.csv", index=False)

    house = causaldata.close_elections_lmb.load_pandas().data.query("year >= 1980")
    house = house[["state", "lagdemvoteshare", "democrat", "score"]].dropna()
    house.to_csv(HERE / "house.csv", index=False, float_format="%.6g")

    names = {"qob_minus_kw": "quarter", "vet_wwko": "veteran", "home_ownership": "owner"}
    men = causaldata.mortgages.load_pandas().data.rename(columns=names)
    cells = men.groupby(["quarter", "nonwhite", "veteran", "owner"]).size().rename("men")
    cells.reset_index().to_csv(HERE / "mortgages.csv", index=False, float_format="%g")


# A data set's response, running variable and cutoff.
DESIGNS = {
    "senate": ("vote", "margin", 0),
    "transfers": ("support", "income", 0),
    "house": ("score", "lagdemvoteshare", 0.5),
    "mortgages": ("owner", "quarter", 0),
    "wage1": ("lwage", "exper", 15),
    "mcycle": ("accel", "times", 21),
    "engel": ("foodexp", "income", 900),
}
COVS = ["class", "termshouse", "termssenate"]
SENATE_OPTIONS = [
    {},
    *({"vce": vce} for vce in ("hc0", "hc1", "hc2", "hc3")),
    *({"kernel": kernel} for kernel in ("uniform", "epanechnikov")),
    *({"p": p} for p in (0, 2, 3, 4)),
    {"deriv": 1},
    {"deriv": 1, "p": 1, "vce": "hc2"},
    {"deriv": 2},
    {"covs": COVS},
    {"covs": COVS, "vce": "hc3", "weights": "population"},
    {"covs": COVS, "deriv": 1, "vce": "hc1"},
    {"weights": "population"},
    {"cluster": "state"},
    {"cluster": "year", "covs": COVS, "weights": "population"},
]
HOUSE_OPTIONS = [
    {},
    {"fuzzy": "democrat"},
    {"fuzzy": "democrat", "cluster": "state"},
    {"fuzzy": "democrat", "vce": "hc2", "covs": "~ C(state)"},
    {"fuzzy": "democrat", "deriv": 1},
]
SELECTORS = [c + r for c in ("mse", "cer") for r in ("rd", "two", "sum", "comb1", "comb2")][1:]
CASES = [
    *(("senate", o | bw) for o in SENATE_OPTIONS for bw in ({}, {"h": [20, 26], "b": [35, 22]})),
    *(("house", o | bw) for o in HOUSE_OPTIONS for bw in ({}, {"h": 0.15, "b": 0.25})),
    *((name, {"bwselect": selector}) for name in ("senate", "wage1") for selector in SELECTORS),
    ("senate", {"h": 15}),
    ("senate", {"bwselect": "cerrd", "cluster": "state"}),
    ("transfers", {}),
    ("transfers", {"fuzzy": "participation", "covs": ["education", "age"]}),
    ("mortgages", {}),
    ("mortgages", {"fuzzy": "veteran"}),
    ("mortgages", {"fuzzy": "veteran", "covs": ["nonwhite"], "h": 12}),
    ("mortgages", {"fuzzy": "veteran", "cluster": "quarter", "h": 12, "b": 20}),
    ("mortgages", {"vce": "hc3", "h": 8, "b": 10}),
    ("wage1", {}),
    ("wage1", {"kernel": "uniform", "h": 6, "b": 9}),
    ("wage1", {"vce": "hc1", "h": 6, "b": 9, "covs": ["educ", "tenure"]}),
    ("mcycle", {}),
    ("mcycle", {"deriv": 1}),
    ("engel", {}),
]
DENSITY_CASES = [
    *((name, {}) for name in DESIGNS),
    ("senate", {"h": [10, 15]}),
    ("senate", {"p": 1}),
    ("senate", {"p": 3}),
]


def rows_of(name):
    data = pd.read_csv(HERE / f"{name}.csv")
    return data.loc[data.index.repeat(data.men)].reset_index() if "men" in data else data


def describe(name, package, first, options):
    y, x, cutoff = DESIGNS[name]
    arguments = ", ".join(
        [first.format(y=y, x=x), f"c={cutoff}", *map("{0[0]}={0[1]!r}".format, options.items())]
    )
    source = f"{package} {version(package)}: {package}({arguments})"
    return {"data": name, "y": y, "x": x, "cutoff": cutoff, "options": options, "source": source}


def numbers(table):
    return np.asarray(table, dtype=float).ravel().tolist()


def estimate(name, options):
    y, x, cutoff = DESIGNS[name]
    vce = {"vce": "cr1"} if "cluster" in options else {}
    found = rdrobust.rdrobust(y, x, c=cutoff, data=rows_of(name), **options, **vce)
    case = describe(name, "rdrobust", "{y!r}, {x!r}", options | vce)
    case |= {"h": numbers(found.bws.iloc[0]), "b": numbers(found.bws.iloc[1])}
    case |= {key: numbers(getattr(found, key)) for key in ("coef", "se", "ci", "pv", "N_h", "N_b")}
    if "fuzzy" in options:
        case |= {"tau_T": numbers(found.tau_T), "se_T": numbers(found.se_T)}
    return case


def density(name, options):
    _, x, cutoff = DESIGNS[name]
    found = rddensity.rddensity(rows_of(name)[x].to_numpy(float), c=cutoff, **options)
    return describe(name, "rddensity", "{x}", options) | {
        "h": numbers(found.h),
        "density": numbers(found.hat[:2]),
        "se": numbers(found.sd_jk[:2]),
        "used": numbers(found.n[3:]),
        "t": float(found.test["t_jk"]),
        "p": float(found.test["p_jk"]),
    }


if __name__ == "__main__":
    write_data()
    cases = [estimate(*case) for case in CASES] + [density(*case) for case in DENSITY_CASES]
    (HERE / "discontinuity.json").write_text("[\n" + ",\n".join(map(json.dumps, cases)) + "\n]\n")
