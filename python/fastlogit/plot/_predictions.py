from typing import Any

import numpy as np
from matplotlib.colors import to_rgb

from fastlogit._fit.settings import number
from fastlogit.plot._models import (
    Features,
    check_binary,
    class_names,
    event_name,
    no_offset,
    outcomes,
    probabilities,
    take_labels,
)
from fastlogit.plot._style import GREY, axes, colour, legend, marker, text

_MOST_POINTS = 5000


def _span(column: Any, count: int, model: Any) -> Any:
    """A formula's logs and splines may have no value outside the rows' range."""
    low, high = np.nanmin(column), np.nanmax(column)
    margin = 0 if getattr(model, "_encoding", None) else 0.05 * (high - low) or 0.5
    return np.linspace(low - margin, high + margin, count)


def _shown(rows: int) -> Any:
    """More points would only hide each other."""
    return np.random.default_rng(0).permutation(rows)[:_MOST_POINTS]


def sigmoid_fit(
    model: Any,
    X: Any = None,
    y: Any = None,
    *,
    threshold: float = 0.5,
    alpha: float = 0.05,
    ax: Any = None,
) -> Any:
    """A one-feature model's curve over the jittered labels.

    A `Logit` result also gets its confidence band at level `1 - alpha`, and needs no X and y.
    """
    name = event_name(model, y)
    X, y = take_labels(model, X, y)
    features = Features(model, X, 1)
    check_binary(model)
    (column,) = features.columns
    events = outcomes(model, y, len(column))
    grid, shown = _span(column, 300, model), _shown(len(column))
    rows = features.rows_at(grid)
    curve = probabilities(model, rows, no_offset(model))[:, 1]

    ax = axes(ax)
    jittered = events[shown] + np.random.default_rng(0).uniform(-0.03, 0.03, len(shown))
    ax.scatter(
        column[shown],
        jittered,
        s=10,
        alpha=0.35 if len(shown) > 200 else 0.9,
        linewidths=0,
        c=[colour(int(e > 0.5)) for e in events[shown]],
    )
    handles = ax.plot(grid, curve, color="black")
    handles.append(
        ax.axhline(number("threshold", threshold, 0, 1), color=GREY, linestyle="--", linewidth=1)
    )
    labels = ["fitted probability", f"threshold {threshold:g}"]
    if features.inference:
        limits = model.get_prediction(rows, offset=no_offset(model)).conf_int(alpha)
        limits = limits[:, 1] if model._classes else limits
        handles.append(ax.fill_between(grid, *limits.T, color=colour(4), alpha=0.35, linewidth=0))
        labels.append(f"{100 * (1 - alpha):g}% confidence band")
    ax.set(
        xlabel=text(features.names[0], 70),
        ylabel=f"probability of {name}",
        ylim=(-0.07, 1.07),
    )
    legend(
        ax,
        handles,
        labels,
        loc="best",
        bbox_to_anchor=(0, 0.1, 1, 0.8),
    )
    return ax


def decision_surface(model: Any, X: Any = None, y: Any = None, *, ax: Any = None) -> Any:
    """A two-feature model's boundaries, shaded by the likeliest class's probability.

    The rows are drawn too if `y` is given, or if an inference result has them.
    """
    X, y = take_labels(model, X, y)
    features = Features(model, X, 2)
    classes = class_names(model)
    across, up = (_span(column, 300, model) for column in features.columns)
    grid = (coordinate.ravel() for coordinate in np.meshgrid(across, up))
    surface = probabilities(model, features.rows_at(*grid), no_offset(model)).reshape(
        len(up), len(across), -1
    )
    likeliest, chance = surface.argmax(axis=2), 1 / len(classes)
    depth = 0.45 * (surface.max(axis=2, keepdims=True) - chance) / (1 - chance)
    colours = np.array([to_rgb(colour(k)) for k in range(len(classes))])

    ax = axes(ax, 5.5)
    image = (1 - depth * (1 - colours[likeliest])).clip(0, 1)
    ax.imshow(image, origin="lower", aspect="auto", extent=(across[0], across[-1], up[0], up[-1]))
    for k in np.unique(likeliest)[:-1]:
        ax.contour(
            across,
            up,
            surface[..., k] - np.delete(surface, k, axis=2).max(axis=2),
            [0],
            colors="black",
            linewidths=1,
        )
    rows = len(features.columns[0])
    codes = np.full(rows, -1) if y is None and X is not None else np.round(outcomes(model, y, rows))
    shown, handles = _shown(rows), []
    for k in range(len(classes)):
        own = (column[shown[codes[shown] == k]] for column in features.columns)
        handles.append(
            ax.scatter(
                *own, s=22, color=colour(k), marker=marker(k), edgecolors="white", linewidths=0.4
            )
        )
    ax.set(xlabel=text(features.names[0], 70), ylabel=text(features.names[1], 50))
    legend(ax, handles, [text(name, 30) for name in classes], outside=True)
    return ax
