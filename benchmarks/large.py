"""Fit Parquet files that are larger than the workers' memory, beside plain reads of them."""

import argparse
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil
from dask.utils import format_bytes, parse_bytes
from distributed import Client, LocalCluster
from harness import duration, print_header, print_row
from scipy import special
from statsmodels.genmod import families

import statsmodels_kernsmooth as smk
from statsmodels_kernsmooth.inputs import partitions

ROWS_PER_FILE, FIRMS, PEOPLE, WORKERS = 1_000_000, 500, 200_000, 2


def clustered(column):
    return {"cov_type": "cluster", "cov_kwds": {"groups": column}}


def curve(formula, fit=None, **options):
    return lambda frame: smk.local_linear(formula, frame, **options).fit(**fit or {}).conf_band()


def jump(formula, **fit):
    return lambda frame: smk.rd(formula, frame).fit(**fit).summary()


# The columns that each case reads, and what it does with the frame.
CASES = {
    "density": ("x", lambda frame: smk.kde("~ x", frame).fit().conf_band()),
    "local linear": ("x y", curve("y ~ s(x)")),
    "controls": ("x y z", curve("y ~ s(x) + z")),
    "clusters": ("x y firm", curve("y ~ s(x)", clustered("firm"))),
    "many clusters": ("x y person", curve("y ~ s(x)", clustered("person"))),
    "binomial": ("x owns", curve("owns ~ s(x)", family=families.Binomial())),
    "Poisson": ("x claims", curve("claims ~ s(x)", family=families.Poisson())),
    "breaks": ("x pay", curve("pay ~ s(x)", breaks=[0])),
    "density in two variables": ("x z", lambda frame: smk.kde("~ x + z", frame).fit().summary()),
    "local linear in two variables": ("x y z", curve("y ~ s(x, z)")),
    "rd": ("x pay", jump("pay ~ s(x)")),
    "rd, covariate and clusters": ("x pay z firm", jump("pay ~ s(x) + z", **clustered("firm"))),
}


def simulate(rng, size):
    x, z, firm = rng.normal(size=size), rng.normal(size=size), rng.integers(FIRMS, size=size)
    shape, shocks = np.sin(2 * x) + 0.3 * x, np.random.default_rng(0).normal(0, 0.05, FIRMS)
    y = shape + 0.2 * z + shocks[firm] + (0.2 + 0.3 * np.abs(x)) * rng.normal(size=size)
    owns, claims = rng.random(size) < special.expit(shape), rng.poisson(np.exp(shape))
    columns = {"x": x, "y": y, "z": z, "firm": firm, "owns": owns, "claims": claims}
    return pd.DataFrame(
        columns | {"pay": y + 0.5 * (x >= 0), "person": rng.integers(PEOPLE, size=size)}
    )


def write(folder, rows):
    """Write the files, and return the bytes that each column takes in memory."""
    sizes = 0
    for number, start in enumerate(range(0, rows, ROWS_PER_FILE)):
        part = simulate(np.random.default_rng(number + 1), min(ROWS_PER_FILE, rows - start))
        part.to_parquet(folder / f"{number:04d}.parquet")
        sizes += part.memory_usage(index=False)
    return sizes


def plain_read(frame):
    """Read every value, and do as little as possible with it."""
    return frame.map_partitions(lambda part: part.tail(1).copy()).compute()


@contextmanager
def counting_reads():
    reads, reduced = [], partitions._reduced
    partitions._reduced = lambda *arguments: reads.append(1) or reduced(*arguments)
    try:
        yield reads
    finally:
        partitions._reduced = reduced


@contextmanager
def watching_memory(cluster):
    """Sample the resident memory of every worker; one that is restarted raises an error."""
    workers = [psutil.Process(nanny.pid) for nanny in cluster.workers.values()]
    sizes, is_done = [], threading.Event()

    def watch():
        while all(worker.is_running() for worker in workers) and not is_done.wait(0.02):
            sizes.extend(worker.memory_info().rss for worker in workers)

    (watcher := threading.Thread(target=watch)).start()
    try:
        yield sizes
    finally:
        is_done.set()
        watcher.join()
    if not all(worker.is_running() for worker in workers):
        raise RuntimeError("A worker was restarted, probably for lack of memory.")


def seconds(function, frame):
    start = time.perf_counter()
    function(frame)
    return time.perf_counter() - start


def compare(cluster, frame, sizes, names, repeats):
    print_header("Default fit", "Data", "Reads", "Time", "Plain reads", "Ratio", "Peak of a worker")
    for name in names:
        columns, fit = CASES[name][0].split(), CASES[name][1]
        plain, ours, peak = [], [], 0
        for _ in range(repeats):
            plain.append(seconds(plain_read, frame[columns]))
            with counting_reads() as reads, watching_memory(cluster) as memory:
                ours.append(seconds(fit, frame))
            peak = max([peak, *memory])
        times = min(ours), len(reads) * min(plain)
        shown = *map(duration, times), f"{times[0] / times[1]:.2f}", format_bytes(peak)
        print_row(name, format_bytes(sizes[columns].sum()), len(reads), *shown)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=float, default=2e8)
    parser.add_argument("--memory", default="1.5GB", help="the limit of each worker")
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--only", nargs="+", choices=CASES, default=[*CASES], metavar="CASE")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        (files := Path(folder, "data")).mkdir()
        sizes, limit = write(files, int(options.rows)), WORKERS * parse_bytes(options.memory)
        relation = "less" if limit < sizes.sum() else "NOT less"
        print(
            f"{WORKERS} workers may hold {format_bytes(limit)} together, {relation} than", end=" "
        )
        print(f"the {format_bytes(sizes.sum())} of {options.rows:,.0f} rows.")
        cluster = LocalCluster(
            n_workers=WORKERS,
            threads_per_worker=1,
            processes=True,
            memory_limit=options.memory,
            local_directory=folder,
            host="127.0.0.1",
            dashboard_address=None,
            # Even without a dashboard, each process serves a health check.
            worker_dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        )
        with cluster, Client(cluster):
            compare(cluster, dd.read_parquet(files), sizes, options.only, options.repeats)


if __name__ == "__main__":
    main()
