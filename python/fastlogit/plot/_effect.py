from itertools import product
from typing import Any

import numpy as np
from scipy.special import expit, logit

from fastlogit.inference.covariance._wald import quantile
from fastlogit.inference.effects._requests import chosen, shown
from fastlogit.inference.models._results import Results
from fastlogit.plot._models import event_name
from fastlogit.plot._style import COLOURS, axes, colour, dashes, legend, marker, text

_POINTS, _MOST_LINES = 50, 16


def _styles(keys: int, outcomes: int) -> list[tuple[int, int]]:
    """Each line's colour and pattern. The more numerous of keys and outcomes get the colours."""
    pairs = product(range(keys), range(outcomes))
    if min(keys, outcomes) > 1:
        return [(key, outcome) if keys > outcomes else (outcome, key) for key, outcome in pairs]
    # The colours repeat after a while, and the second round must not repeat the dashes too.
    return [(k, k + k // COLOURS) for k in range(keys * outcomes)]


def effect(
    result: Any, variable: Any, by: Any = None, *, alpha: float = 0.05, ax: Any = None
) -> Any:
    """The mean probability with everyone at each value of a variable, as in `avg_predictions`.

    Intervals are at level `1 - alpha`, made on the log-odds. `by` gives a line for each value of
    another variable, to which everyone is set too: for a number, its 10th, 50th and 90th
    percentiles. If that is a column outside the model, each of its groups gets a line.
    """
    if not isinstance(result, Results):
        raise ValueError("Pass the result of a fit such as Logit's.")
    if by == variable:
        raise ValueError("by must be another variable.")
    population = result._population(None, None, None)
    known = population.variables()
    ((own, _),) = chosen([variable], known)
    grid = own.contrasted
    if grid is None:
        values = np.asarray(population.values(variable), float)
        grid = own.grid(np.linspace(np.nanmin(values), np.nanmax(values), _POINTS))
    settings, groups = {variable: grid}, None
    keys: list[Any] = [None]
    if by in known:
        keys = settings[by] = known[by].contrasted or population.typical_values(
            known[by], [0.1, 0.5, 0.9]
        )
    elif by is not None:
        population.split(groups := by)
        keys = [key for (key,) in population.keys]
    lines = list(product(keys, result._classes or [None]))
    if len(lines) > _MOST_LINES:
        raise ValueError(f"That would be {len(lines)} lines, and the limit is {_MOST_LINES}.")
    table = result.avg_predictions(settings, groups)
    means, errors = table[["estimate", "std_error"]].to_numpy().T.reshape(2, len(grid), -1)
    inside = means.clip(1e-15, 1 - 1e-15)
    margins = quantile(alpha, result._t_df) * errors / (inside * (1 - inside))
    low, high = expit(logit(inside) - margins), expit(logit(inside) + margins)

    ax, handles = axes(ax), []
    for k, (hue, pattern) in enumerate(_styles(len(keys), len(lines) // len(keys))):
        if own.contrasted:
            places = np.arange(len(grid)) + 0.5 * ((k + 0.5) / len(lines) - 0.5)
            ax.vlines(places, low[:, k], high[:, k], color=colour(hue))
            handles += ax.plot(places, means[:, k], marker(pattern), color=colour(hue))
        else:
            ax.fill_between(grid, low[:, k], high[:, k], color=colour(hue), alpha=0.2, linewidth=0)
            handles += ax.plot(grid, means[:, k], color=colour(hue), linestyle=dashes(pattern))
    if own.contrasted:
        ax.set_xticks(range(len(grid)), [text(shown(one), 20) for one in grid])
        ax.set_xlim(-0.5, len(grid) - 0.5)
        ax.tick_params(axis="x", labelrotation=90 if len(grid) > 7 else 0)
    subject = text(result._response) if result._classes else event_name(result)
    ax.set(xlabel=text(variable, 70), ylabel=f"probability of {subject}", ylim=(0, None))
    if len(lines) > 1:
        labels = [
            [f"{by} = {shown(key)}"] * (by is not None) + [str(outcome)] * bool(result._classes)
            for key, outcome in lines
        ]
        legend(ax, handles, [text(", ".join(parts)) for parts in labels], outside=True)
    return ax
