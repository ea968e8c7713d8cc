"""How the structured models grow with the rows: `python bench/structured.py`."""

from functools import partial

import fastlogit
from memory import measure
from models import MODELS, binary, graded, matched

TABLES = {
    "fixed-effects": lambda k: binary(k * 1_000_000, person=k * 50_000, firm=1000, month=95),
    "ordinal": lambda k: graded(k * 500_000),
    "choices": lambda k: matched(k * 200_000, 5, 1),
    "matched-sets": lambda k: matched(k * 5_000, 40, 12),
}

if __name__ == "__main__":
    for name, table in TABLES.items():
        for times in (1, 10):
            data = table(times)
            runs = (measure(partial(MODELS[name].ours, fastlogit, data)) for _ in range(2))
            seconds, peak, _ = min(runs)
            size = data.memory_usage().sum() / 1e6
            print(f"{name}, {len(data)} rows of {size:.0f} MB: {seconds:.2f} s, {peak:.0f} MB")
