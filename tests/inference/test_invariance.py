"""Predictions, effects and term tests do not depend on how a model is written, or on other rows."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from fastlogit import logit, mnlogit, ologit

pytestmark = pytest.mark.filterwarnings(
    "ignore::fastlogit.SeparationWarning", "ignore::fastlogit.CollinearityWarning"
)
NUMBERS = ["estimate", "std_error"]
WRITINGS = [
    ("C(g, Treatment('c'))", "C(h, Treatment('v'))", "center(x)"),
    ("C(g, Treatment('b'))", "h", "I(x - 40)"),
    ("C(g, Sum)", "C(h, Helmert)", "scale(x)"),
]


def draw(seed, model, flaw):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"g": rng.choice(list("abc"), 500), "h": rng.choice(["u", "v"], 500)})
    data["x"], data["flag"] = rng.uniform(0, 80, 500).round(), rng.random(500) < 0.5
    score = data.x / 40 - 1 + (data.g == "b") * (data.h == "v") + rng.logistic(size=500)
    data["y"] = np.digitize(score, [0] if model is logit else [-0.5, 0.8])
    cell = (data.g == rng.choice(list("abc"))) & (data.h == rng.choice(["u", "v"]))
    if flaw == "separated":
        data.loc[cell, "y"] = 0
    return data[~cell] if flaw == "empty" else data


def answers(result):
    grid = pd.DataFrame([(g, h, 30.0) for g in "abc" for h in "uv"], columns=["g", "h", "x"])
    found = [
        result.predict(grid),
        result.get_prediction(grid).se,
        result.avg_predictions({"g": list("abc"), "h": ["u", "v"]})[NUMBERS],
        result.avg_comparisons({"g": ("a", "c")}, by="h")[NUMBERS],
        result.avg_comparisons({"h": ("u", "v")}, "ratio")[NUMBERS],
        result.avg_slopes("x", by="g")[NUMBERS],
        result.anova(),
        result.anova("lr"),
    ]
    return [np.asarray(one, float) for one in found]


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("flaw", [None, "empty", "separated"])
@pytest.mark.parametrize("model", [logit, mnlogit, ologit])
def test_references_codings_and_centres_change_nothing(model, flaw, seed):
    data, formula = draw(seed, model, flaw), "y ~ {0} * {1} + {2} + {1}:{2} + I({2} ** 2)"
    expected = answers(model(formula.format("g", "h", "x"), data).fit())
    assert np.isnan(expected[2]).any() == (flaw is not None)
    assert np.isfinite(expected[2]).mean() > 0.8
    for writing in WRITINGS:
        found = answers(model(formula.format(*writing), data).fit())
        for ours, theirs in zip(found, expected, strict=True):
            assert_allclose(ours, theirs, rtol=1e-4, atol=1e-7)


@pytest.mark.parametrize("is_stored", [False, True])
@pytest.mark.parametrize("model", [logit, mnlogit, ologit])
@pytest.mark.parametrize(
    "terms",
    [
        "h * x + g",
        "C(g, Sum) * ns(x, 3) + h",
        "flag * rcs(x, 3) + g:h",
        "I(np.maximum(x - 50, 0)) + I(g == 'b') + I(flag * 1):np.log1p(x)",
    ],
)
def test_a_row_has_the_same_effects_alone_as_among_others(terms, model, is_stored):
    data = draw(0, model, None)
    result = model(f"y ~ {terms}", data).fit()
    rows = data[:3].assign(x=[0.0, 20, 70], flag=[False, True, False], row=range(3))
    other = pickle.loads(pickle.dumps(result)) if is_stored else result
    for call in ("avg_slopes", "avg_comparisons"):
        together = getattr(result, call)(newdata=rows, by="row")
        assert together.estimate.notna().all()
        for at in range(3):
            alone = getattr(other, call)(newdata=rows[at : at + 1])
            assert_allclose(
                alone[NUMBERS], together[together.row == at][NUMBERS], rtol=1e-6, atol=1e-9
            )
