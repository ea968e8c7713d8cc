"""An inference result's odds ratios."""

from typing import Any

import numpy as np
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from fastlogit.inference.models._layout import Line, lines_of
from fastlogit.inference.models._results import Results
from fastlogit.inference.reports._summary import with_interval
from fastlogit.plot._models import event_name, largest, spreads
from fastlogit.plot._style import GREY, axes, colour, legend, marker, text

_MARK = "†"


def _chosen(result: Results, table: Any, units: Any, top: int) -> tuple[list[Line], int]:
    """The lines from the bottom up, and how many columns could have had one.

    Separated columns have the most effect of all, and so come first.
    """
    lines = [line for line in lines_of(result) if not line.is_basis]
    shown = ~result._constant & ~result._dropped
    usable = [line for line in lines if line.column is not None and shown[line.column]]
    if not usable:
        raise ValueError("No odds ratio is left to draw. For a spline, use plot.effect.")
    columns = [line.column for line in usable]
    effects = np.nan_to_num(table[:, columns, 0] * units[columns], nan=1e100)
    ranked = [usable[at] for at in largest(effects, top)]
    if result._encoding is None:
        return ranked, len(usable)
    terms = {line.term for line in ranked}
    kept = [one for one in lines if one in ranked or (one.column is None and one.term in terms)]
    return kept[::-1], len(usable)


def _numbers(limits: Any) -> str:
    """A ratio with its interval, or the reason why it has none."""
    if np.isnan(limits[0]):
        return "no estimate: separated"
    return with_interval(limits, True, 2) + " (no error)" * bool(np.isnan(limits[1]))


def _subject(result: Results) -> str:
    if result._outcomes:
        return f" against {text(result._levels[0], 30)}"
    return (
        f" for a higher {text(result._response)}"
        if result._classes
        else f" for {event_name(result)}"
    )


def _footnote(lines: list[Line]) -> str:
    """A term's own odds ratio holds only where those that contain it vanish."""
    inside = list(dict.fromkeys(term for line in lines[::-1] for term in line.inside))
    if not inside:
        return ""
    named = ", ".join(text(term, 30) for term in inside[:2]) + ", …" * (len(inside) > 2)
    return (
        f"\n{_MARK} Also in {named}.\nIts ratio holds only at the other part's zero or reference."
    )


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
        numbers += map(_numbers, own)
    ax.plot(np.ones(len(references)), references, "o", color=GREY, markerfacecolor="white")
    ax.axvline(1, color=GREY, linewidth=1, zorder=0)
    ax.set_yticks(
        range(len(lines)), [text(line.label) + f" {_MARK}" * bool(line.inside) for line in lines]
    )
    ax.set_ylim(-0.6, len(lines) - 0.4)
    right = ax.secondary_yaxis("right")
    right.set_yticks(places, numbers, fontsize="small")
    right.tick_params(length=0)
    right.spines["right"].set_visible(False)

    per = " per standard deviation" if standardize else ""
    label = f"odds ratio{_subject(result)}{per}, with {100 * (1 - alpha):g}% interval"
    ax.set(xscale="log", xlabel=label + (footnote := _footnote(lines)))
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
            "borderaxespad": 7.5 if footnote else 4.5,
        }
        legend(ax, handles, names, ncols=min(len(names), 4), frameon=False, **options)
    return ax
