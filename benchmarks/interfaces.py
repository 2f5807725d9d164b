"""Time each model through each call: `python benchmarks/interfaces.py [word ...]`.

Every time is in milliseconds. It starts from the formula, so it holds the default fit too.
"""

import sys
from functools import partial

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import statsmodels.api as sm
from harness import best_time, print_header, print_row
from scipy import special

import statsmodels_kernsmooth as smk

SIZES = (200, 10**4, 10**6)
F = sm.families
MODELS = {
    "mean": lambda d: smk.local_linear("y ~ s(x)", d).fit(),
    "0/1": lambda d: smk.local_linear("one ~ s(x)", d, family=F.Binomial()).fit(),
    "counts, exposure, a control": lambda d: smk.local_linear(
        "count ~ s(x) + z", d, family=F.Poisson(), exposure="e"
    ).fit(),
    "quantile": lambda d: smk.local_quantile("y ~ s(x)", d).fit(0.9),
    "lowess": lambda d: smk.local_linear("y ~ s(x)", d, kernel="tricube").fit(
        span=0.3, robust=True
    ),
    "fixed effects": lambda d: smk.local_linear("y ~ s(x) + z | id", d).fit(),
    "varying coefficient": lambda d: smk.local_linear("y ~ s(x) + s(x, by=z)", d).fit(),
    "periodic": lambda d: smk.local_linear("y ~ s(x, period=np.pi)", d).fit(),
    "discontinuity": lambda d: smk.rd("y ~ s(x)", d, cutoff=1).fit(),
}
CALLS = {
    "`params`": lambda res, d: res.params,
    "`predict` at 100 rows": lambda res, d: res.predict(d[:100]),
    "`summary`": lambda res, d: str(res.summary()),
    "`plot`": lambda res, d: plt.close(res.plot()),
}


def rows(n):
    rng = np.random.default_rng(0)
    x, z, e = rng.gamma(3, 0.4, n), rng.normal(size=n), rng.lognormal(0, 0.5, n)
    mean = np.sin(2 * x) + z / 3
    return pd.DataFrame({"x": x, "z": z, "e": e, "id": np.arange(n) // 8}).assign(
        y=mean + rng.standard_t(4, n) / 2,
        one=rng.random(n) < special.expit(mean),
        count=rng.poisson(e * np.exp(mean)),
    )


def milliseconds(fit, call, data):
    try:
        return f"{1e3 * best_time(lambda: call(fit(data), data), 0.1, least=1)[0]:,.0f}"
    except NotImplementedError:  # a discontinuity has no curve to predict
        return ""


if __name__ == "__main__":
    plt.switch_backend("agg")
    smk.config(progress=False)
    frames = [rows(n) for n in SIZES]
    print_header(f"At {' / '.join(f'{n:,}' for n in SIZES)} rows", *CALLS)
    for name, fit in MODELS.items():
        if not sys.argv[1:] or any(word in name for word in sys.argv[1:]):
            times = (map(partial(milliseconds, fit, call), frames) for call in CALLS.values())
            print_row(name, *(" / ".join(filter(None, cell)) for cell in times))
