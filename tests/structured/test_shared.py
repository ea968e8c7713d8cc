"""What holds for all three models."""

import io
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from threadpoolctl import threadpool_limits

import fastlogit
from fastlogit import CollinearityWarning, SeparationWarning


@pytest.fixture(params=["ordinal", "conditional", "fixed"])
def kind(request):
    return request.param


def model_of(kind, terms, data, **beside):
    if kind == "ordinal":
        return fastlogit.ologit(f"grade ~ {terms}", data, **beside)
    if kind == "conditional":
        return fastlogit.clogit(f"y ~ {terms}", data, groups="g", **beside)
    return fastlogit.logit(f"y ~ {terms} | g + t", data, **beside)


def on_arrays(kind, X, data):
    if kind == "ordinal":
        return fastlogit.OrderedLogit(data["grade"].to_numpy(), X)
    if kind == "conditional":
        return fastlogit.ConditionalLogit(data["y"].to_numpy(), X, groups=data["g"].to_numpy())
    return fastlogit.FixedEffectsLogit(data["y"], X, fixed_effects=data[["g", "t"]].to_numpy())


def predicted(kind, result, data):
    return result.predict(data, **({"events": 1} if kind == "conditional" else {}))


def test_the_form_of_the_data_does_not_matter(kind, rows):
    robust = {"cov_type": "cluster", "cov_kwds": {"groups": "site"}}
    expected = model_of(kind, "a + b", rows).fit(**robust)
    for data in (rows[::-1], pl.from_pandas(rows), rows.to_dict("list")):
        assert_allclose(model_of(kind, "a + b", data).fit(**robust).bse, expected.bse, rtol=1e-7)
    X = rows[["a", "b"]].to_numpy()
    for form in (
        np.ascontiguousarray,
        np.asfortranarray,
        sp.csr_array,
        sp.csc_matrix,
        np.ndarray.tolist,
    ):
        result = on_arrays(kind, form(X), rows).fit(
            cov_type="cluster", cov_kwds={"groups": rows["site"]}
        )
        assert_allclose([result.params, result.bse], [expected.params, expected.bse], rtol=1e-7)
    stamps = on_arrays(kind, X * [1e3, 1e-9] + [1.7e9, 0], rows).fit(cov_type="HC0")
    assert_allclose(
        stamps.tvalues[:2], on_arrays(kind, X, rows).fit(cov_type="HC0").tvalues[:2], rtol=1e-7
    )


def test_large_tables_in_blocks_give_the_same_bits_on_any_threads(kind, rows):
    big = pd.concat([rows.assign(g=rows["g"] + 100 * k) for k in range(120)])
    big["level"] = (big["c"] * 1000).astype(int) % 20
    for terms in ("a + b", "a + C(level)"):
        with threadpool_limits(1):
            alone = model_of(kind, terms, big).fit(method="ml")
        result, small = (
            model_of(kind, terms, big).fit(method="ml"),
            model_of(kind, terms, big[:600]).fit(method="ml"),
        )
        assert_array_equal(result.params, alone.params)
        assert_allclose(result.params, small.params, atol=1e-7)
        assert_allclose(result.bse * 120**0.5, small.bse, rtol=1e-6)


@pytest.mark.parametrize("cov_type", ["nonrobust", "HC1"])
def test_frequencies_are_repeats(kind, cov_type, rows):
    repeated = rows.loc[rows.index.repeat(rows["w"])]
    if kind == "conditional":
        repeated = repeated.assign(g=repeated["g"] + 100 * repeated.groupby(level=0).cumcount())
    ours = model_of(kind, "a + b", rows, freq_weights="w").fit(cov_type=cov_type)
    theirs = model_of(kind, "a + b", repeated).fit(cov_type=cov_type)
    for name in ("params", "bse", "llf", "llnull", "nobs", "bic"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-7)


def test_a_survey_of_one_stratum_has_clustered_errors_without_their_scale(kind, rows):
    model = model_of(kind, "a + b", rows, sampling_weights="w")
    design = model.fit(method="ml", cov_type="survey", cov_kwds={"psu": "site"})
    plain = {"groups": "site", "jackknife": False}
    ratios = design.bse / model.fit(method="ml", cov_type="cluster", cov_kwds=plain).bse
    assert_allclose(ratios, ratios.iloc[0], rtol=1e-9)
    assert 0.99 < ratios.iloc[0] < 1


def test_likelihood_ratios_agree(kind, rows):
    full, less = (
        model_of(kind, "a + b", rows).fit(method="ml"),
        model_of(kind, "I(2 * a)", rows).fit(method="ml"),
    )
    statistic, _, df = full.compare_lr_test(less)
    assert (statistic, df) == (pytest.approx(full.anova("lr").loc["b", "statistic"]), 1)
    assert full.model.loglike(full.params) == pytest.approx(full.llf, rel=1e-12)
    for limit in full.conf_int(method="profile").loc["b"]:
        held = model_of(kind, "a", rows, offset=limit * rows["b"]).fit(method="ml")
        assert 2 * (full.llf - held.llf) == pytest.approx(3.841459, rel=1e-6)
    empty = model_of(kind, "1", rows).fit(method="ml")
    assert full.compare_lr_test(empty)[2] == 2
    assert kind == "fixed" or empty.llf == pytest.approx(full.llnull)
    assert "Regression Results" in str(empty.summary())
    assert np.isfinite(predicted(kind, empty, rows)).any(axis=None)
    with pytest.raises(ValueError, match="not nested"):
        full.compare_lr_test(model_of(kind, "c", rows).fit(method="ml"))
    with pytest.raises(ValueError, match="different models"):
        full.compare_lr_test(fastlogit.logit("y ~ a", rows).fit(method="ml"))
    assert full.wald_test("b = 0").pvalue == pytest.approx(full.pvalues["b"])
    assert_allclose(full.model.fit(full.params + 3, "ml").params, full.params, rtol=1e-7)


def test_collinear_columns_are_dropped(kind, rows):
    rows["one"], rows["twin"] = 1.0, 2 * rows["a"] + 5
    with pytest.warns(CollinearityWarning, match="'one', 'twin'"):
        result = model_of(kind, "one + a + twin + b", rows).fit()
    plain = model_of(kind, "a + b", rows).fit()
    assert_allclose(result.bse.dropna(), plain.bse, rtol=1e-7)
    assert_allclose(predicted(kind, result, rows), predicted(kind, plain, rows), atol=1e-7)
    assert np.isnan(predicted(kind, result, rows.assign(twin=rows["c"] + 9))).all(axis=None)


def test_separation_is_named_and_the_rest_is_at_its_limit(kind, rows):
    flag = (rows["grade"] == 3) & (rows["c"] > 0.5)
    with pytest.warns(SeparationWarning, match="Quasi-complete separation by 'flag'"):
        result = model_of(kind, "a + flag + b", rows.assign(flag=flag)).fit()
    rest = model_of(kind, "a + b", rows[~flag]).fit()
    assert not result.converged
    assert_allclose(result.bse.dropna(), rest.bse, rtol=1e-6)
    assert result.llf == pytest.approx(rest.llf)
    with pytest.warns(SeparationWarning, match="by 'u', 'v':"):
        model_of(kind, "a + u + v", rows.assign(u=flag + rows["b"], v=rows["b"])).fit()
    with pytest.warns(SeparationWarning, match="Complete separation by 'u':"):
        assert model_of(kind, "b + u", rows.assign(u=rows["grade"] + rows["c"] / 99)).fit().llf == 0


@pytest.mark.parametrize("size", [1e4, 1e9])
def test_an_outlier_is_no_separation(kind, size, rows):
    rest = model_of(kind, "a + b", rows).fit()
    row = rest.fittedvalues.index[rows.loc[rest.fittedvalues.index, "grade"] == 3][0]
    rows.loc[row, "a"] = size
    result, rest = (
        model_of(kind, "a + b", rows).fit(),
        model_of(kind, "a + b", rows.drop(row)).fit(),
    )
    assert_allclose([result.params, result.bse], [rest.params, rest.bse], rtol=1e-5)


def test_a_slope_that_one_cluster_decides_has_no_robust_error(kind, rows):
    model = model_of(kind, "a + own", rows.assign(own=rows["b"] * (rows["site"] == 3)))
    if kind == "fixed":  # the other factor would tie that cluster to the rest
        model = fastlogit.logit("y ~ a + own | g", rows.assign(own=rows["b"] * (rows["site"] == 3)))
    with pytest.warns(UserWarning, match="no robust standard error for 'own'"):
        assert model.fit(cov_type="cluster", cov_kwds={"groups": "site"}).bse["a"] > 0


def test_a_stored_result_is_whole_and_holds_no_rows(kind, rows):
    big = pd.concat([rows] * 20)
    result, file = model_of(kind, "center(a) + I(b > 0)", big).fit(), io.BytesIO()
    result.save(file)
    assert file.tell() < len(big)
    again = type(result).load(io.BytesIO(file.getvalue()))
    assert str(again.summary()) == str(result.summary())
    assert_array_equal(predicted(kind, again, rows), predicted(kind, result, rows))
    smaller = pickle.loads(pickle.dumps(model_of(kind, "center(a)", big).fit()))
    assert again.compare_lr_test(smaller)[2] == 1


def test_tables_and_plots(kind, rows):
    import matplotlib.pyplot as plt

    result = model_of(kind, "a + I(b > 0)", rows).fit()
    assert f"{np.exp(result.params['a']):.2f}" in str(fastlogit.compare([result], exp=True))
    labels = [one.get_text() for one in fastlogit.plot.coefficients(result).get_yticklabels()]
    assert labels == ["I(b > 0)", "a"]
    if kind == "ordinal":
        curves = fastlogit.plot.effect(result, "a").lines
        assert_allclose(sum(line.get_ydata() for line in curves), 1)
    else:
        assert fastlogit.plot.calibration(result).lines
        with pytest.raises(ValueError, match="without groups"):
            fastlogit.plot.decision_surface(result)
    plt.close("all")


@pytest.mark.parametrize(
    ("options", "message"), [({"method": "firth"}, "Firth"), ({"cov_type": "HC3"}, "leverage")]
)
def test_refusals(kind, options, message, rows):
    with pytest.raises(ValueError, match=message):
        model_of(kind, "a", rows).fit(**options)


def test_what_needs_independent_binary_rows_says_so(kind, rows):
    result = model_of(kind, "a", rows).fit()
    for name in ("get_influence", "fit_statistics", "validate"):
        with pytest.raises(ValueError, match="does not apply"):
            getattr(result, name)()
    assert_allclose(result.model.fit(result.params, maxiter=20).params, result.params)


def test_ctrl_c_ends_a_fit(kind, run_python):
    model = {
        "ordinal": "OrderedLogit(y, X)",
        "conditional": "ConditionalLogit(y, X, groups=g)",
        "fixed": "FixedEffectsLogit(y, X, fixed_effects=[g, np.arange(len(y)) % 7])",
    }[kind]
    printed = run_python(f"""
        import _thread, threading
        from functools import partial
        import numpy as np
        from fastlogit import *
        from fastlogit import _core

        rng = np.random.default_rng(0)
        X, y = rng.standard_normal((20_000, 700)), rng.integers(2, size=20_000)
        g = np.arange(20_000) // 1000
        model, solve, returned = {model}, _core.Structure.fit, []

        def interrupted(*args, **options):
            if options["max_iterations"]:
                threading.Timer(0.01, _thread.interrupt_main).start()
                # No Python runs between its return and the list's growth.
                returned.extend(map(partial(solve, **options), args[:1], args[1:]))
            return solve(*args, **options)

        _core.Structure.fit = interrupted
        try:
            model.fit()
        except KeyboardInterrupt:
            print("interrupted", len(returned))
    """)
    assert printed.split() == ["interrupted", "0"]  # the core did not run to its end
