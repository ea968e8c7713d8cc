"""Prints the coverage of each 95% interval and the size of each 5% test, as a Markdown table.

    PYTHONPATH=tests python -m error_rates [--samples 1000] [--jobs 2] [part of a study's name ...]

It exits with 1 if a rate is clearly outside 92% to 98%, or clearly above 8%. Those are in bold.
"""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import pandas as pd

from error_rates.studies import STUDIES, is_fault, rates


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("parts", nargs="*", help="of the studies' names; by default all")
    parser.add_argument("--samples", type=int, default=1000)
    parser.add_argument("--jobs", type=int, default=2)
    given = parser.parse_args()
    names = [name for name in STUDIES if any(part in name for part in given.parts or [""])]
    with ProcessPoolExecutor(given.jobs) as pool:
        table = pd.DataFrame(pool.map(partial(rates, samples=given.samples), names), names)
    table = table[sorted(table, key=lambda name: name.endswith("test"))]
    faults = table.apply(is_fault, axis=1, samples=given.samples)
    cells = table.map(lambda rate: "" if pd.isna(rate) else f"{100 * rate:.1f}")
    print("| Study | " + " | ".join(table) + " |\n|---|" + "--:|" * table.shape[1])
    for name, row in cells.mask(faults, "**" + cells + "**").iterrows():
        print(f"| {name} | " + " | ".join(row) + " |")
    return int(faults.any(axis=None))


if __name__ == "__main__":
    sys.exit(main())
