"""Fit seeded problems, each in its own process, and list the ones that go wrong.

make search SEEDS="0:3000 4711 --log FILE"
"""

from __future__ import annotations

import argparse
import json
import os
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

from search.process import run_apart


def seeds(text: str) -> range:
    first, _, end = text.partition(":")
    return range(int(first), int(end or int(first) + 1))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("seeds", nargs="+", type=seeds, help="a seed, or FIRST:END")
    parser.add_argument("--against", help="a solver whose time to report beside the default's")
    parser.add_argument("--all", action="store_true", help="print every trial")
    parser.add_argument("--log", help="a file for every trial's findings, as JSON lines")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--timeout", type=float, default=600, help="seconds for a fit")
    args = parser.parse_args()

    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    chosen = [seed for some in args.seeds for seed in some]
    faults: Counter[str] = Counter()
    with (
        ThreadPoolExecutor(args.jobs) as pool,
        open(args.log, "w", buffering=1) if args.log else nullcontext() as log,
    ):
        for findings in pool.map(lambda seed: run_apart(seed, args.against, args.timeout), chosen):
            if log:
                print(json.dumps(findings), file=log)
            if "fault" in findings:
                faults[findings["fault"]] += 1
            if "fault" in findings or args.all:
                shown = (f"{v:.3g}" if isinstance(v, float) else v for v in findings.values())
                print(*map("{}={}".format, findings, shown), flush=True)
    print(f"{len(chosen)} problems, faults: {dict(faults) or 'none'}")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
