"""An inference result's odds ratios."""

from typing import Any

import numpy as np
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from fastlogit.inference.models._layout import Line, lines_of
from fastlogit.inference.models._results import Results
from fastlogit.inference.reports._summary import with_interval
from fastlogit.plot._models import event_name, largest, spreads
from fastlogit.plot._style import GREY, axes, colour, legend, marker, text


def _chosen(result: Results, table: Any, units: Any, top: int) -> tuple[list[Line], int]:
    """The lines from the bottom up, and how many columns could have had one."""
    lines = [line for line in lines_of(result) if not line.is_basis]
    known = np.isfinite(table[..., 1]).all(axis=0) & ~result._constant
    usable = [line for line in lines if line.column is not None and known[line.column]]
    if not usable:
        raise ValueError("No odds ratio is left to draw. For a spline, use plot.effect.")
    columns = [line.column for line in usable]
    ranked = [usable[at] for at in largest(table[:, columns, 0] * units[columns], top)]
    if result._encoding is None:
        return ranked, len(usable)
    terms = {line.term for line in ranked}
    kept = [one for one in lines if one in ranked or (one.column is None and one.term in terms)]
    return kept[::-1], len(usable)


def forest(result: Results, top: int, standardize: bool, alpha: float, ax: Any) -> Any:
    table = result._table(alpha).reshape(*result._params.shape, 6)
    units = spreads(result, len(result._names), standardize)
    lines, count = _chosen(result, table, units, top)
    rows = np.array([at for at, line in enumerate(lines) if line.column is not None])
    columns = np.array([lines[at].column for at in rows])
    references = np.delete(np.arange(len(lines)), rows)
    limits = table[:, columns][..., [0, 4, 5]] * (units[columns, None] if standardize else 1)

    ax = axes(ax, float(np.clip(1.2 + len(lines) * (0.1 + 0.17 * len(table)), 2.2, 18)))
    thickness, handles = 0.8 / len(table), []
    places, numbers = list(references), ["reference"] * len(references)
    for k, own in enumerate(limits):
        heights = rows + 0.4 - (k + 0.5) * thickness
        ratios = np.exp(own.T.clip(-300, 300))
        ax.hlines(heights, ratios[1], ratios[2], color=colour(k))
        handles += ax.plot(ratios[0], heights, marker(k), color=colour(k))
        places += list(heights)
        numbers += [with_interval(one, True, 2) for one in own]
    ax.plot(np.ones(len(references)), references, "o", color=GREY, markerfacecolor="white")
    ax.axvline(1, color=GREY, linewidth=1, zorder=0)
    ax.set_yticks(range(len(lines)), [text(line.label) for line in lines])
    ax.set_ylim(-0.6, len(lines) - 0.4)
    right = ax.secondary_yaxis("right")
    right.set_yticks(places, numbers, fontsize="small")
    right.tick_params(length=0)
    right.spines["right"].set_visible(False)

    subject = f" for {event_name(result)}" if len(table) == 1 else ""
    per = " per standard deviation" if standardize else ""
    ax.set(xscale="log", xlabel=f"odds ratio{subject}{per}, with {100 * (1 - alpha):g}% interval")
    low, high = ax.get_xlim()
    if high < 300 * low:
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high > 5 * low else "all"))
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    ax.xaxis.set_minor_formatter(NullFormatter())
    if len(rows) < count:
        ax.set_title(f"the {len(rows)} of {count} with the most effect", fontsize="medium")
    if len(table) > 1:
        names = [text(name, 30) for name in result._levels[1:]]
        options: dict[str, Any] = {
            "loc": "upper center",
            "bbox_to_anchor": (0.5, 0),
            "borderaxespad": 4.5,
        }
        legend(ax, handles, names, ncols=min(len(names), 4), frameon=False, **options)
    return ax
