from typing import Any

import numpy as np

from fastlogit._fit.settings import whole_number
from fastlogit._frames.matrices import dense
from fastlogit.inference.models._results import Results
from fastlogit.plot._forest import forest
from fastlogit.plot._models import coefficient_names, largest, spreads
from fastlogit.plot._search import chosen, modern
from fastlogit.plot._style import GREY, axes, colour, dashes, legend, text


def coefficients(
    model: Any, *, top: int = 20, standardize: bool = False, alpha: float = 0.05, ax: Any = None
) -> Any:
    """The `top` coefficients with the most effect on the score, with a bar for each class.

    A column's effect is its coefficient times its standard deviation in training. `standardize`
    draws those effects, which compare across units.

    A `Logit` or `MNLogit` result gets a forest plot: odds ratios with intervals at level
    `1 - alpha`, and a factor's levels under its reference. It leaves out the constant and splines,
    says which columns are separated, and marks the terms that are also in an interaction.
    """
    if isinstance(model, Results):
        return forest(model, top, standardize, alpha, ax)
    values = dense(model.coef_)
    names, classes = coefficient_names(model), model.classes_.tolist()[-len(values) :]
    units = spreads(model, len(names), standardize)
    shown = largest(values * units, top)
    units = units[shown] if standardize else np.ones(len(shown))

    ax = axes(ax, float(np.clip(1.2 + len(shown) * (0.18 + 0.07 * len(values)), 2.2, 16)))
    thickness, handles = 0.8 / len(values), []
    for k, own in enumerate(values[:, shown] * units):
        places = np.arange(len(shown)) + 0.4 - (k + 0.5) * thickness
        colours = colour(k) if len(values) > 1 else [colour(int(value > 0)) for value in own]
        handles.append(ax.barh(places, own, thickness, color=colours))
        if len(values) == 1:  # in large units, a coefficient that matters has no visible bar
            ax.bar_label(handles[-1], fmt="%.3g", padding=3, fontsize="small")
            ax.margins(x=0.18)
    ax.axvline(0, color=GREY, linewidth=1)
    ax.set_yticks(range(len(shown)), [text(names[at]) for at in shown])
    ax.set_ylim(-0.6, len(shown) - 0.4)
    subject = (
        f" for {text(classes[0])}" if len(values) == 1 and model.classes_.tolist() != [0, 1] else ""
    )
    ax.set_xlabel(f"coefficient{subject}{' per standard deviation' if standardize else ''}")
    if len(shown) < len(names):
        ax.set_title(f"the {len(shown)} of {len(names)} with the most effect", fontsize="medium")
    if len(values) > 1:
        legend(ax, handles, [text(name, 30) for name in classes], outside=True)
    return ax


def _cv_path(model: Any) -> tuple[Any, Any]:
    """The folds' mean coefficients at the chosen l1_ratio, of shape (Cs, classes, features)."""
    paths = modern(model, model.coefs_paths_)
    return paths[:, chosen(model)[1]].mean(axis=0)[..., : model.coef_.shape[1]], model.Cs_


def path(
    model: Any,
    *,
    label: Any = None,
    C: float | None = None,
    top: int = 8,
    standardize: bool = False,
    ax: Any = None,
) -> Any:
    """Coefficients against C, with the `top` named that have the most effect on the score.

    `model` is a `LogisticPath`, where `C` marks a value, or a `LogisticRegressionCV`, whose folds
    are averaged and whose choice is marked. With several classes, `label` picks one.
    `standardize` is as in `coefficients`. An infinite C has no place on the axis.
    """
    if hasattr(model, "coefs_paths_"):
        coefs, Cs = _cv_path(model)
        names, classes = coefficient_names(model), model.classes_.tolist()
        C = chosen(model)[0] if C is None else C
    elif hasattr(model, "coefs"):
        coefs, Cs, classes = model.coefs, model.Cs, model.classes.tolist()
        names = list(model.coef_names)
    else:
        raise ValueError("Pass the result of logistic_path, or a fitted LogisticRegressionCV.")
    classes = classes[-coefs.shape[1] :]
    if label is not None:
        if label not in classes:
            raise ValueError(f"label must be one of {classes}, got {label!r}.")
        coefs, classes = coefs[:, [classes.index(label)]], [label]
    order = np.argsort(Cs)
    effects = (coefs[order] * spreads(model, len(names), standardize)).reshape(len(Cs), -1)
    lines = effects if standardize else coefs[order].reshape(len(Cs), -1)
    ranked = np.argsort(-np.abs(effects).max(axis=0), kind="stable")[
        : np.count_nonzero(lines.any(axis=0))
    ]

    ax = axes(ax)
    top = whole_number("top", top, 0)
    if len(ranked) > top:
        ax.plot(Cs[order], lines[:, ranked[top : top + 500]], color="#BBBBBB", linewidth=0.6)
    handles, labels = [], []
    for rank, line in enumerate(ranked[:top]):
        k, column = divmod(line, len(names))
        handles += ax.plot(
            Cs[order], lines[:, line], color=colour(rank % 7), linestyle=dashes(rank // 7)
        )
        labels.append(
            text(names[column], 30) + (f" ({text(classes[k], 16)})" if len(classes) > 1 else "")
        )
    if C is not None:
        handles.append(ax.axvline(C, color=GREY, linestyle=":"))
        labels.append(f"C = {C:.3g}")
    ax.set(
        xscale="log",
        xlabel="C",
        ylabel="coefficient"
        + (f" for {text(classes[0])}" if len(classes) == 1 else "")
        + (" per standard deviation" if standardize else ""),
    )
    legend(ax, handles, labels, outside=True)
    return ax
