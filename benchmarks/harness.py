"""Timing, in Python and in R, and printing."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

TESTS = Path(__file__).parents[1] / "tests"
sys.path.insert(0, str(TESTS))  # for the brute-force oracle
RSCRIPT = os.environ.get("RSCRIPT") or shutil.which("Rscript")


class MissingPeerError(Exception):
    pass


def best_time(function, budget=1.0, least=3):
    """Return the least time of as many calls as fit the budget, and the last result."""
    times = []
    while len(times) < 200 and (sum(times) < budget or (len(times) < least and sum(times) < 5)):
        start = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - start)
    return min(times), result


def time_in_r(library, code, **arrays):
    """Return the least time of R code that ends in a numeric vector, and that vector."""
    if RSCRIPT is None:
        raise MissingPeerError("Rscript not found")
    with tempfile.TemporaryDirectory() as folder:
        lines = [f"suppressMessages(library({library})); options(np.messages = FALSE)"]
        for name, values in arrays.items():
            np.asarray(values, dtype=float).tofile(Path(folder, name))
            lines.append(f"{name} <- readBin('{name}', 'double', {len(values)})")
        lines += [
            f"run <- function() {{ {code} }}; times <- c()",
            "while (sum(times) < 1 || (length(times) < 3 && sum(times) < 5)) {",
            "  start <- Sys.time(); out <- run()",
            "  times <- c(times, as.numeric(Sys.time() - start, units = 'secs')) }",
            "writeBin(as.double(c(min(times), out)), 'out')",
        ]
        Path(folder, "run.R").write_text("\n".join(lines))
        done = subprocess.run([RSCRIPT, "run.R"], cwd=folder, capture_output=True, text=True)
        if done.returncode:
            raise MissingPeerError(done.stderr.strip().splitlines()[0])
        out = np.fromfile(Path(folder, "out"))
    return float(out[0]), out[1:]


def duration(seconds):
    return f"{seconds:.3g} s" if seconds >= 1 else f"{1e3 * seconds:.3g} ms"


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*cells):
    print()
    print_row(*cells)
    print_row(*["---"] * len(cells))
