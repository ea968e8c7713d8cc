"""What each of the core's shortcuts gains: the time without it over the time with it.

    python bench/shortcuts.py [--all] [NAME ...]

Each is switched off in turn over the race, the sweep, paths, a stream and a table. One that gains
under 10% everywhere should be deleted. Unless --all is given, the search for one ends at its first
gain of ENOUGH.
"""

from __future__ import annotations

import argparse
import pickle
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import timing  # noqa: F401  first, as it resets OpenBLAS's environment

# isort: split
import fastlogit
import race
import sweep
import tables
import workloads
from fastlogit import _core
from fastlogit._fit.strategy import forcing

ENOUGH, LEAST = 1.3, 1.1
ROUNDS = 7
RACED = workloads.WORKLOADS | workloads.PROBES

# A fit returns what tells its course from another's.
Fit = Callable[[], bytes]


def single(w: workloads.Workload) -> bytes:
    return fastlogit.LogisticRegression(C=w.C, l1_ratio=w.l1_ratio).fit(w.X, w.y).coef_.tobytes()


def path(w: workloads.Workload) -> bytes:
    return fastlogit.logistic_path(w.X, w.y).coefs[-1].tobytes()


def stream(X: Any, y: Any) -> bytes:
    chunks = [(X[at : at + 5000], y[at : at + 5000]) for at in range(0, len(y), 5000)]
    model = fastlogit.LogisticRegression(C=0.01, l1_ratio=1)
    return model.fit_chunks(lambda: chunks).coef_.tobytes()


def bounded(t: tables.Table) -> bytes:
    model = fastlogit.LogisticRegression(C=t.C, bounds={"a": (0, None)})
    return model.fit(t.frame, t.y).coef_.tobytes()


def from_race(name: str) -> workloads.Workload:
    return pickle.loads(race.cached(name, RACED[name]).read_bytes())


def fits() -> Iterator[tuple[str, Fit]]:
    for name, make in sweep.named_workloads():
        yield name, partial(single, make())
    for name in RACED:
        yield name, partial(single, from_race(name))
    yield "wide-l1 path", partial(path, from_race("wide-l1"))
    yield (
        "scattered path",
        partial(path, workloads.Workload(*sweep.scattered(5000, 5000, 20), 1, 1)),
    )
    yield "100000x300 L1 stream", partial(stream, *sweep.gaussian(100_000, 300))
    yield "clicks with a bound", partial(bounded, tables.clicks(1_000_000, 0.3))


def timed(fit: Fit, **choices: str) -> tuple[float, bytes]:
    with forcing(**choices):
        start = time.perf_counter()
        course = fit()
        return time.perf_counter() - start, course


def gain(fit: Fit, shortcut: str, usual: tuple[float, bytes]) -> float:
    """1 if the fit does not use it. Only what looks like a gain is timed with care."""
    seconds, course = timed(fit, **{shortcut: "off"})
    if course == usual[1]:
        return 1.0
    if seconds < LEAST * usual[0]:
        return seconds / usual[0]
    rounds = ROUNDS if seconds < 0.3 else 2
    pairs = [(timed(fit, **{shortcut: "off"})[0], timed(fit)[0]) for _ in range(rounds)]
    return min(off for off, _ in pairs) / min(on for _, on in pairs)


def main() -> None:
    shortcuts = [name for name, values in _core.Strategy.choices().items() if "off" in values]
    shortcuts.remove("hessian_products")  # the way out of a stall, which no race should need
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", default=shortcuts)
    parser.add_argument("--all", action="store_true")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    best = dict.fromkeys(args.names, (1.0, "nothing"))
    for name, fit in fits():
        wanted = [one for one in best if args.all or best[one][0] < ENOUGH]
        usual = min(timed(fit), timed(fit)) if wanted else (0.0, b"")
        for shortcut in wanted:
            best[shortcut] = max(best[shortcut], (gain(fit, shortcut, usual), name))
    for shortcut, (ratio, name) in best.items():
        print(f"{shortcut:20} {ratio:5.2f}x on {name}{'' if ratio >= LEAST else '  (too little)'}")


if __name__ == "__main__":
    main()
