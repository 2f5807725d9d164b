"""One fit of each kind of results. Run as a script, it saves them into a folder."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from samples import frame

import statsmodels_kernsmooth as smk

DATA = frame(60).assign(
    day=lambda d: (
        pd.Timestamp("2021-03-01", tz="Europe/Oslo") + pd.to_timedelta(10 * d.x, unit="D")
    ),
    band=lambda d: pd.cut(d.z, [-9, 0, 9]),
)
DATA.index = pd.MultiIndex.from_arrays([DATA.g, pd.period_range("2000", periods=60, freq="M")])
CLUSTERED = {"cov_type": "cluster", "cov_kwds": {"groups": "firm"}}
FITS = {
    "density": lambda: smk.kde("~ x", DATA, bounds=(0, 6), breaks=[3], weights="w").fit(
        adaptive=True
    ),
    "own_kernel": lambda: smk.KernelDensity(
        DATA.z.to_numpy(), kernel=smk.Kernel(lambda u: 1 - abs(u), support=1)
    ).fit(),
    "joint_density": lambda: smk.kde("~ x + z", DATA).fit(),
    "regression": lambda: smk.local_linear("y ~ s(day)", DATA, freq_weights="f").fit(adaptive=True),
    "additive": lambda: smk.nadaraya_watson(
        "y ~ s(np.log(x)) + s(center(z), bw=0.7) + C(g, Treatment('b')) + bs(w, df=3)", DATA
    ).fit(**CLUSTERED),
    "joint_regression": lambda: smk.local_polynomial(
        "y ~ s(x, band, kernel='biweight')", DATA
    ).fit(),
    "conditional": lambda: smk.conditional_kde("y ~ s(x, C(g))", DATA).fit(),
    "classifier": lambda: smk.naive_bayes("g ~ s(y) + C(f)", DATA).fit(),
    "groups": lambda: smk.local_linear("y ~ s(x)", DATA, by="band").fit(),
}


def predictions(res):
    """Return predictions at some new rows and at the fitted ones, as one array."""
    parts = res.values() if isinstance(res, smk.GroupedResults) else [res]
    new = DATA.z[:4].to_numpy() if res.model.formula is None else DATA[:4]
    return np.concatenate([np.ravel(part.predict(at)) for part in parts for at in (new, None)])


def on_dask():
    import dask.dataframe as dd

    rows = dd.from_pandas(frame(1500).round({"x": 1}), npartitions=3)
    return smk.local_linear("y ~ s(x)", rows, weights="w", by="g").fit()


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    for name, fit in FITS.items():
        res = fit()
        res.save(folder / f"{name}.pickle")
        res.save(folder / f"{name}.no_data.pickle", remove_data=True)
        np.savetxt(folder / f"{name}.txt", predictions(res))
    res = on_dask()
    res.save(folder / "dask.pickle")
    np.savetxt(folder / "dask.txt", res["a"].get_prediction(DATA[:4]).summary_frame())
