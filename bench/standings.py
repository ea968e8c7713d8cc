"""The race's results as a Markdown table and a chart."""

from __future__ import annotations

from dataclasses import dataclass
from importlib.metadata import distributions
from pathlib import Path

from timing import geometric_mean

PACKAGES = (
    "scikit-learn",
    "scikit-learn-intelex",
    "liblinear-multicore",
    "glum",
    "skglm",
    "cyanure",
    "numpy",
    "scipy",
)


@dataclass
class Standing:
    workload: str
    shape: tuple[int, int]
    seconds: float
    peer: str  # the fastest at equal accuracy
    peer_seconds: float
    hasty: str  # the fastest with its defaults, whatever its accuracy
    hasty_seconds: float
    hasty_gap: float

    @property
    def lead(self) -> float:
        return self.peer_seconds / self.seconds


def _time(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 1 else f"{seconds * 1e3:.3g} ms"


def print_table(standings: list[Standing]) -> None:
    print(
        "| Workload | fastlogit | Fastest peer at equal accuracy | Lead | Fastest peer with "
        "defaults (its gap) |"
    )
    print("|---|--:|---|--:|---|")
    for s in standings:
        print(
            f"| {s.workload}, {s.shape[0]:,} \N{MULTIPLICATION SIGN} {s.shape[1]:,} | "
            f"{_time(s.seconds)} | {s.peer}, {_time(s.peer_seconds)} | "
            f"{s.lead:.1f}\N{MULTIPLICATION SIGN} | {s.hasty}, {_time(s.hasty_seconds)} "
            f"({max(s.hasty_gap, 0):.0e}) |"
        )
    print(f"\nGeometric mean lead: {geometric_mean(s.lead for s in standings):.1f}")
    versions = {found.name.lower().replace("_", "-"): found.version for found in distributions()}
    print(", ".join(f"{name} {versions[name]}" for name in PACKAGES if name in versions))


def draw(standings: list[Standing], path: Path) -> None:
    from matplotlib.figure import Figure

    ordered = sorted(standings, key=lambda s: s.lead)
    figure = Figure(figsize=(7.5, 1 + 0.28 * len(ordered)), layout="constrained")
    ax = figure.subplots()
    bars = ax.barh([s.workload for s in ordered], [s.lead for s in ordered], color="#0072B2")
    ax.bar_label(bars, [f" {s.lead:.1f}  ({s.peer})" for s in ordered], fontsize="small")
    ax.axvline(1, color="black", linewidth=1)
    ax.set(
        xlabel="times faster than the fastest peer, at equal accuracy",
        xlim=(0, 1.5 * ordered[-1].lead),
    )
    ax.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)
