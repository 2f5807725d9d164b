"""Run the cells of a study on all cores, and print a table for each part."""

import argparse
import os
import warnings
import zlib
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
from harness import print_header, print_row

import statsmodels_kernsmooth as smk


def _one_sample(measure, seed, number):
    warnings.simplefilter("ignore", smk.KernSmoothWarning)
    return measure(np.random.default_rng([seed, number]))


def _start_worker():
    smk.config(threads=1, progress=False)


def run(description, parts, default_samples=1000):
    """`parts` maps a name to (headers, cells, show), where a cell is (labels, measure).

    `measure` takes a generator and returns numbers, and `show` turns their means into text.
    """
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; by default all")
    parser.add_argument("--samples", type=int, default=default_samples)
    parser.add_argument("--only", default="", help="run the cells whose labels hold this text")
    options = parser.parse_args()
    with ProcessPoolExecutor(os.cpu_count(), initializer=_start_worker) as pool:
        for name in options.parts or parts:
            headers, cells, show = parts[name]
            print_header(*headers)
            for labels, measure in cells:
                text = " ".join(map(str, labels))
                if options.only in text:
                    task = partial(_one_sample, measure, zlib.crc32(text.encode()))
                    results = list(pool.map(task, range(options.samples), chunksize=10))
                    print_row(*labels, *show(np.mean(results, axis=0)))


def percent(share):
    return f"{100 * share:.1f}"
