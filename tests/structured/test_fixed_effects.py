import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import fastlogit
import structured_reference as reference
from fastlogit import CollinearityWarning, FixedEffectsLogit, SeparationWarning, logit
from fastlogit.inference.structured import _fixed_effects, _rows
from fastlogit.inference.structured._fit import StructuredFit

CASES = {"one_way": "nr", "two_way": "nr + year", "crossed": "nr + year^black"}


@pytest.mark.parametrize("case", CASES)
def test_it_matches_fixest(case, panel, r):
    offset = "known" if case == "crossed" else None
    model = logit(f"union ~ married + lwage | {CASES[case]}", panel, offset=offset)
    result = model.fit(method="ml")
    for name in ("params", "bse", "llf"):
        assert_allclose(getattr(result, name), r[case][name], rtol=1e-6)
    assert [result.nobs] == r[case]["n"]
    for name, column in (("by_person", "nr"), ("by_half", "half")):
        robust = model.fit(method="ml", cov_type="cluster", cov_kwds={"groups": column})
        assert_allclose(robust.bse, r[case][name], rtol=1e-6)


@pytest.mark.parametrize("case", ["one_way", "two_way"])
def test_the_correction_matches_alpaca(case, panel, r):
    result = logit(f"union ~ married + lwage | {CASES[case]}", panel).fit(method="bias_corrected")
    assert_allclose(result.params, r[f"corrected_{case}"]["params"], rtol=1e-6)
    # 246 men change their status in the 8 years. alpaca does not shrink the errors with the slopes.
    effects = 246 + 7 * (case == "two_way")
    errors = np.sqrt(1 - effects / (246 * 8)) * np.array(r[f"corrected_{case}"]["bse"])
    assert_allclose(result.bse, errors, rtol=1e-5)
    assert "corrected" in str(result.summary())
    with pytest.raises(ValueError, match="not the likelihood's maximum"):
        result.conf_int(method="profile")


@pytest.mark.parametrize("ways", [1, 2])
def test_the_correction_removes_most_of_the_bias(ways):
    rng, found = np.random.default_rng(ways), []
    labels = np.column_stack(np.divmod(np.arange(3000), 10))[:, :ways]
    for _ in range(100):
        effects = rng.normal(0, 0.5, (300, ways))[labels, np.arange(ways)].sum(axis=1)
        x = effects + rng.standard_normal(3000)
        model = FixedEffectsLogit(x + effects > rng.logistic(size=3000), x, fixed_effects=labels)
        plain, corrected = model.fit(method="ml"), model.fit(method="bias_corrected")
        low, high = corrected.conf_int()[0]
        found.append((plain.params[0], corrected.params[0], low < 1 < high))
    plain, corrected, coverage = np.mean(found, axis=0)
    assert plain > 1.1
    assert abs(corrected - 1) < 0.02
    assert coverage >= 0.9


@pytest.mark.parametrize(
    "beside", [{}, {"freq_weights": "w"}, {"sampling_weights": "w"}, {"trials": "w"}]
)
def test_it_is_the_model_with_dummies(beside, rows):
    result = logit("y ~ a + b | t + g", rows, offset="c", **beside).fit(method="ml")
    shares = rows["y"] / (rows["w"] if "trials" in beside else 1)
    kept = rows[reference.varying_rows(shares.to_numpy(), [rows["t"], rows["g"]])]
    assert len(kept) < len(rows)
    plain = logit("y ~ 0 + C(t) + C(g) + a + b", kept, offset="c", **beside).fit()
    for name in ("params", "bse"):
        assert_allclose(getattr(result, name), getattr(plain, name)[-2:], rtol=1e-7)
    for name in ("llf", "llnull", "aic", "bic", "df_model", "df_resid", "nobs"):
        assert getattr(result, name) == pytest.approx(getattr(plain, name), rel=1e-9)
    assert_allclose(result.resid_dev, plain.resid_dev, atol=1e-7)
    assert result.fittedvalues.index.equals(kept.index)
    predicted = result.predict(rows)
    assert_allclose(predicted[kept.index], plain.predict(), atol=1e-7)
    assert predicted.isna().sum() == len(rows) - len(kept)
    effects = result.fixed_effects()
    assert_allclose([*effects["t"], *effects["g"][1:]], plain.params[:-2], atol=1e-6)
    assert list(effects["g"].index) == sorted(set(kept["g"]))


def test_levels_are_dropped_until_none_is_constant(rows):
    # Each dropped level leaves the next one constant, all along a chain.
    steps = np.arange(401)
    chain = pd.DataFrame(
        {"g": 1000 + (steps + 1) // 2, "t": 1000 + steps // 2, "y": steps % 2, "a": 0.0}
    )
    alone = logit("y ~ a | g + t", rows).fit(method="ml")
    result = logit("y ~ a | g + t", pd.concat([rows, chain])).fit(method="ml")
    assert (result.nobs, result.llf) == (alone.nobs, pytest.approx(alone.llf))
    text = " ".join(str(result.summary()).split())
    assert f"{1001 - alone.nobs} rows were dropped" in text
    assert "201 of t" in text
    assert "the slopes are too large by about" in text


@pytest.mark.parametrize("months", [1, 7])
def test_workers_who_seldom_move_along_a_chain_of_firms(months):
    rng = np.random.default_rng(0)
    worker = np.arange(60_000) // 30
    firm = worker // 4 + ((worker % 4 == 0) & (rng.random(60_000) < 0.4))
    factors = [worker, firm, rng.integers(months, size=60_000)]
    X = rng.standard_normal((60_000, 2)) + np.outer(firm / 10, [1, 0])
    y = (X[:, 0] - firm / 10 + X[:, 1] > rng.logistic(size=60_000)) * 1.0
    result = FixedEffectsLogit(y, X, fixed_effects=factors).fit(method="ml")
    theta = np.hstack([result.params, *result.fixed_effects().values()])
    assert (result.converged, result.nobs) == (True, 60_000)
    loss, *derivatives = reference.fixed_effects(
        X, y, factors, theta, np.isfinite(result.fittedvalues)
    )
    gradient, information, gain = reference.eliminated(*derivatives, 2)
    assert_allclose(np.bincount(firm, y - result.predict()), 0, atol=1e-6)
    assert gain < 1e-12 * loss
    assert_allclose(np.linalg.solve(information, gradient), 0, atol=1e-8)
    assert_allclose(result.cov_params(), np.linalg.inv(information), rtol=1e-6)


def poorly_connected(shape, levels):
    """y, X and factors, of which two overlap as shifts do. The first column drifts along them."""
    rng, row = np.random.default_rng(0), np.arange(40 * levels)
    first, second = row // 40, (row + 20) // 40
    factors = {
        "chain": [first, second],
        "ring": [first, second % levels],
        "two chains": [first, second + (first >= levels // 2)],
        "band": [first, first // 2 + rng.integers(4, size=len(row))],
        "chain and weekdays": [first, second, row % 7],
        "chain and a nested factor": [first, second, first // 10],
        "three chains": [first, (row + 13) // 40, (row + 26) // 40],
        "chain beside a larger factor": [
            first,
            second,
            rng.integers(levels * 5 // 4, size=len(row)),
        ],
    }[shape]
    X = rng.standard_normal((len(row), 2))
    y = (X.sum(axis=1) / 2 > rng.logistic(size=len(row))) * 1.0
    return y, X + np.outer(np.sin(row / len(row) * 9), [3, 0]), factors


SHAPES = [
    "chain",
    "ring",
    "two chains",
    "band",
    "chain and weekdays",
    "chain and a nested factor",
    "three chains",
    "chain beside a larger factor",
]


@pytest.mark.parametrize("shape", SHAPES)
def test_poorly_connected_factors_have_the_estimates_and_errors_of_a_direct_solve(shape):
    y, X, factors = poorly_connected(shape, 600)
    result = FixedEffectsLogit(y, X, fixed_effects=factors).fit(method="ml")
    kept = reference.varying_rows(y, factors)
    factors = [np.unique(own[kept], return_inverse=True)[1] for own in factors]
    theta = np.hstack([result.params, *result.fixed_effects().values()])
    loss, *derivatives = reference.fixed_effects(
        X[kept], y[kept], factors, np.nan_to_num(theta), np.isfinite(result.fittedvalues)
    )
    gradient, information, gain = reference.eliminated(*derivatives, 2)
    assert result.converged
    assert gain < 1e-12 * loss
    assert_allclose(np.linalg.solve(information, gradient), 0, atol=1e-8)
    assert_allclose(result.cov_params(), np.linalg.inv(information), rtol=1e-6)


@pytest.mark.parametrize("shape", SHAPES)
def test_the_passes_do_not_grow_with_the_length_of_a_chain(shape):
    def passes(levels):
        y, X, factors = poorly_connected(shape, levels)
        rows = FixedEffectsLogit(y, X, fixed_effects=factors).observations
        return StructuredFit(rows, 100).report.n_passes

    assert passes(4000) < 2 * passes(500)


@pytest.mark.parametrize("distance", [30, 100])
def test_a_level_whose_only_links_start_far_on_the_wrong_side_still_moves(distance):
    # Firms 3 and 4 are each joined to the rest by just two rows, so an offset on those changes only
    # the effects. At the start, one of each pair has a residual of 1 and no curvature.
    rng, row = np.random.default_rng(0), np.arange(4000)
    worker, firm = row // 40, np.where(row < 2000, row % 3, 1 + row // 1000)
    x = rng.standard_normal(4000)
    y = x > rng.logistic(size=4000)
    links, shifts = [0, 1, 40, 41], np.zeros(4000)
    firm[links], y[links], shifts[links] = [3, 3, 4, 4], [0, 1, 0, 1], [1, 1, -1, -1]
    plain, shifted = (
        FixedEffectsLogit(y, x, offset, fixed_effects=[worker, firm]).fit()
        for offset in (None, distance * shifts)
    )
    assert shifted.converged
    assert shifted.llf == pytest.approx(plain.llf, rel=1e-10)
    assert_allclose([shifted.params, shifted.bse], [plain.params, plain.bse], rtol=1e-7)


def test_too_many_levels_are_refused_before_the_rows_are_copied(rows, monkeypatch):
    monkeypatch.setattr(_fixed_effects, "_MOST_RESPONSES", 100)
    monkeypatch.setattr(_rows.StructuredRows, "_keep", lambda *_: pytest.fail("They were copied."))
    with pytest.raises(ValueError, match="past the limit of 100"):
        logit("y ~ a | g", rows)


def test_a_sum_that_no_rows_connect_has_no_prediction(rows):
    rows["shop"] = rows["t"] + 10 * (rows["g"] >= 50)
    result = logit("y ~ a | g + shop", rows).fit()
    effects = result.fixed_effects()
    assert list(effects["shop"].index[effects["shop"] == 0]) == [0, 10]
    assert result.df_model == 1 + len(effects["g"]) + 12 - 2 - 1
    g = effects["g"].index[0]
    found = result.predict({"a": [1.0] * 4, "g": [g, g, -1, None], "shop": [3, 13, 3, 3]})
    expected = expit(result.params["a"] + effects["g"][g] + effects["shop"][3])
    assert_allclose(found, [expected, np.nan, np.nan, np.nan])


def test_a_regressor_that_the_effects_span_is_named(panel):
    with pytest.warns(CollinearityWarning, match="fixed effects.*'educ', 'exper'"):
        result = logit("union ~ educ + married + exper + lwage | nr + year", panel).fit()
    plain = logit("union ~ married + lwage | nr + year", panel).fit()
    assert_allclose(result.bse.dropna(), plain.bse, rtol=1e-7)
    assert_allclose(result.predict(panel), plain.predict(panel), atol=1e-7)
    assert result.predict(panel.assign(exper=panel["exper"] + 1)).isna().all()


def test_effects_that_separate_leave_the_slopes_at_their_limit(rows):
    other = rows.assign(g=rows["g"] + 100, t=rows["t"] + 6)
    both = logit("y ~ a | g + t", apart := pd.concat([rows, other])).fit()
    bridge = pd.DataFrame({"g": both.fixed_effects()["g"].index[0], "t": [6], "y": 1, "a": 0.0})
    result = logit("y ~ a | g + t", pd.concat([apart, bridge])).fit()
    assert_allclose([result.params, result.bse], [both.params, both.bse], rtol=1e-7)
    assert result.converged
    assert (result.nobs, result.df_model) == (both.nobs + 1, both.df_model)
    assert "predict 1 rows perfectly" in str(result.summary())
    assert (result.predict()[-1], result.resid_dev.iloc[-1]) == (1, 0)
    assert_allclose(result.predict(pd.concat([bridge, bridge.assign(t=7)])), [1, np.nan])


def test_a_factor_that_another_spans_changes_no_correction(panel):
    found = [
        logit(f"union ~ lwage | {factors}", panel.assign(twin=-panel["nr"])).fit(
            method="bias_corrected"
        )
        for factors in ("nr + year", "educ + nr + year", "nr + twin + year")
    ]
    assert_allclose([one.params for one in found[1:]], [found[0].params] * 2, rtol=1e-7)


def test_labels_come_in_any_form(rows):
    expected = logit("y ~ . | g + C(t)", rows[["y", "a", "b", "g", "t"]]).fit()
    X, text = rows[["a", "b"]], rows["g"].map("p{}".format)
    for labels in (
        rows[["g", "t"]],
        rows[["g", "t"]].to_numpy(),
        [text, rows["t"] / 2],
        {"g": list(text), "t": rows["t"].astype("category")},
    ):
        result = FixedEffectsLogit(rows["y"], X, fixed_effects=labels).fit()
        assert_allclose(result.predict(X, fixed_effects=labels), expected.predict(rows), atol=1e-7)
    assert_allclose(result.predict(rows.assign(g=text)), expected.predict(rows), atol=1e-7)
    with pytest.raises(ValueError, match="Pass fixed_effects="):
        result.predict(X)
    rows.loc[:5, "t"] = np.nan
    assert "6 rows with missing" in str(logit("y ~ a | g + t", rows).fit().summary())
    with pytest.raises(ValueError, match="'t' has a missing label"):
        FixedEffectsLogit(rows["y"], X, fixed_effects=rows[["g", "t"]])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda d: logit("y ~ a + (1 | g)", d), "Random effects"),
        (lambda d: logit("y ~ a | g[b]", d), "Effects on slopes"),
        (lambda d: logit("y ~ a | g | t", d), "two bars"),
        (lambda d: logit("y ~ a | sit", d), "Did you mean 'site'"),
        (lambda d: logit("y ~ a | c", d), "No row is left"),
        (lambda d: fastlogit.ologit("grade ~ a | g", d), "cannot absorb"),
        (lambda d: logit("y ~ a", d).fit(method="bias_corrected"), "is for fixed effects"),
        (lambda d: logit("y ~ a | g + t", d).fit(method="conditional"), "several factors"),
        (lambda d: logit("y ~ a | g", d).fit().avg_slopes(), "no standard errors"),
        (lambda d: logit("y ~ a | g", d).fit().get_prediction(), "no standard errors"),
    ],
)
def test_refusals(call, message, rows):
    with pytest.raises(ValueError, match=message):
        call(rows)


def test_a_bar_inside_a_term_is_pythons_or(rows):
    flags = rows.assign(p=rows["a"] > 0, q=rows["b"] > 0)
    ours = logit("y ~ c + I(~(p | q)) | g", flags).fit()
    assert_allclose(ours.params, logit("y ~ c + I(~p & ~q) | g", flags).fit().params)


def test_a_correction_that_overshoots_gives_a_warning():
    rng = np.random.default_rng(0)
    x = rng.standard_normal(6000)
    model = FixedEffectsLogit(
        2 * x > rng.logistic(size=6000), x, fixed_effects=np.arange(6000) // 3
    )
    with pytest.warns(UserWarning, match="Use clogit"):
        model.fit(method="bias_corrected")


def test_what_the_effects_absorb_may_be_large(rows):
    plain = logit("y ~ a | g + t", rows).fit()
    assert_allclose(
        logit("y ~ a | g + t", rows, offset=1000 * rows["t"]).fit(maxiter=40).params, plain.params
    )
    with pytest.warns(CollinearityWarning):
        result = logit(
            "y ~ a + year | g + t", dated := rows.assign(year=rows["t"] + 20_200_000)
        ).fit()
    assert_allclose(result.predict(dated), plain.predict(rows), atol=1e-7)
    assert result.predict(dated.assign(year=dated["year"] + 1)).isna().all()


def test_labels_that_would_be_lost_are_refused(rows):
    for twins in (
        [rows["g"], rows["t"].rename("g")],
        rows[["g", "t"]].set_axis(["g", "g"], axis=1),
    ):
        with pytest.raises(ValueError, match="several columns named 'g'"):
            FixedEffectsLogit(rows["y"], rows["a"], fixed_effects=twins)
    result = logit("y ~ a | g", rows).fit()
    assert_allclose(result.predict(rows, fixed_effects="g"), result.predict(rows))
    assert_allclose(result.predict(rows.astype({"g": str})), result.predict(rows))
    with pytest.raises(ValueError, match="another type"):
        result.predict(rows.assign(g="firm " + rows["g"].astype(str)))


def test_two_columns_that_separate_together_are_found_beside_two_factors():
    labels = np.column_stack(np.divmod(np.arange(600), 12))
    for seed in range(40):
        rng = np.random.default_rng(seed)
        x, v = rng.normal(size=(2, 600))
        y = x + rng.logistic(size=600) > 0
        lift = np.isin(np.arange(600), np.flatnonzero(y)[seed::100]) * rng.uniform(0.1, 2, 600)
        with pytest.warns(SeparationWarning):
            result = FixedEffectsLogit(y, np.c_[x, v + lift, v], fixed_effects=labels).fit(
                method="ml"
            )
        assert np.isnan(result.bse[1:]).all()
