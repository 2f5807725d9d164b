"""Data that several test files use."""

from pathlib import Path

import numpy as np
import pandas as pd

DATA = Path(__file__).parent / "data"


def load(name):
    return pd.read_csv(DATA / f"{name.removesuffix('.csv')}.csv")


def frame(n=300, seed=0):
    """A sine in x, with a second regressor, a factor, clusters and both kinds of weights."""
    rng = np.random.default_rng(seed)
    x, z = rng.uniform(0, 6, n), rng.normal(size=n)
    g = rng.choice(["a", "b", "c"], n)
    return pd.DataFrame(
        {
            "x": x,
            "z": z,
            "g": g,
            "y": np.sin(x) + 0.3 * z + 0.4 * (g == "b") + 0.3 * rng.normal(size=n),
            "w": rng.lognormal(0, 0.5, n),
            "f": rng.integers(1, 4, n),
            "firm": rng.integers(0, 25, n),
        }
    )


def awkward(kind, n, rng):
    """Values of x that stress the engine, and weights."""
    x = {
        "normal": lambda: rng.normal(size=n),
        "weighted": lambda: rng.normal(size=n),
        "heavy": lambda: rng.standard_cauchy(n),
        "tied": lambda: np.round(2 * rng.normal(size=n)) / 2,
        "gap": lambda: rng.random(n) + 2 * (rng.random(n) < 0.5) - 1.5,
    }[kind]()
    return x, rng.lognormal(size=n) if kind == "weighted" else None
