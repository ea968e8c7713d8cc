import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from scipy.special import expit
from scipy.stats import chi2
from sklearn.exceptions import ConvergenceWarning

from fastlogit import LogisticRegression, Logit, MNLogit, add_constant
from reference import make_data, newton

RAW, y = make_data(300, 3, density=0.6)
X = add_constant(RAW)
y3 = make_data(300, 3, 3)[1]


@pytest.mark.parametrize(
    "form", [sp.csr_array, sp.csc_matrix, np.asfortranarray, pd.DataFrame, pl.DataFrame]
)
@pytest.mark.parametrize(("model", "labels"), [(Logit, y), (MNLogit, y3)])
def test_any_form_of_x(form, model, labels):
    found, expected = (
        model(labels, add_constant(form(RAW))).fit(cov_type="HC3"),
        model(labels, X).fit(cov_type="HC3"),
    )
    assert_allclose(found.params, expected.params)
    assert_allclose(found.bse, expected.bse)
    assert_allclose(found.get_margeff().margeff_se, expected.get_margeff().margeff_se)
    assert_allclose(found.get_prediction().conf_int(), expected.get_prediction().conf_int())


@pytest.mark.parametrize("cov_type", ["nonrobust", "HC1", "HC3", "cluster"])
@pytest.mark.parametrize(("model", "labels"), [(Logit, y), (MNLogit, y3)])
def test_frequencies_are_repeated_rows(cov_type, model, labels):
    times, groups = np.arange(300) % 4, np.arange(300) // 10

    def fit(model, groups):
        return model.fit(
            cov_type=cov_type, cov_kwds={"groups": groups} if cov_type == "cluster" else None
        )

    found = fit(model(labels, X, freq_weights=times), groups)
    expected = fit(model(labels.repeat(times), X.repeat(times, axis=0)), groups.repeat(times))
    for name in ("params", "bse", "llf", "llnull", "bic", "nobs"):
        assert_allclose(getattr(found, name), getattr(expected, name), rtol=1e-7)
    assert_allclose(found.get_margeff().margeff, expected.get_margeff().margeff, rtol=1e-7)
    assert_allclose(found.pred_table(), expected.pred_table())


def test_firth_with_frequencies():
    times = np.arange(300) % 3
    found = Logit(y, X, freq_weights=times).fit(method="firth")
    assert_allclose(
        found.params, Logit(y.repeat(times), X.repeat(times, axis=0)).fit(method="firth").params
    )


def test_sampling_weights_get_the_sandwich_at_any_scale():
    weights = np.random.default_rng(0).uniform(1, 9, 300)
    params = newton(X, y, np.inf, weights, intercept=False)[0][0]
    p = expit(X @ params)
    bread = np.linalg.inv((X.T * weights * p * (1 - p)) @ X)
    expected = bread @ (X.T * (weights * (y - p)) ** 2) @ X @ bread
    for unit in (1, 1000):
        result = Logit(y, X, sampling_weights=unit * weights).fit()
        assert_allclose(result.cov_params(), expected, rtol=1e-7)
        assert result.nobs == 300
        assert np.isnan(result.llr_pvalue)
    with pytest.raises(ValueError, match="freq_weights"):
        Logit(y, X, sampling_weights=weights).fit(cov_type="nonrobust")


def test_two_outcomes_in_mnlogit_are_logit():
    many, two = MNLogit(y, X).fit(cov_type="HC2"), Logit(y, X).fit(cov_type="HC2")
    assert_allclose(many.bse, two.bse[:, None])
    assert_allclose(many.get_prediction().conf_int()[:, 1], two.get_prediction().conf_int())


def test_multinomial_hc3_is_the_one_step_jackknife():
    result = MNLogit(y3, X).fit(cov_type="HC3")
    p = result.predict()[:, 1:]
    own = [np.kron(np.diag(q) - np.outer(q, q), np.outer(x, x)) for q, x in zip(p, X, strict=True)]
    scores = [np.kron(r, x) for r, x in zip(np.eye(3)[y3][:, 1:] - p, X, strict=True)]
    steps = np.array([np.linalg.solve(sum(own) - h, s) for h, s in zip(own, scores, strict=True)])
    assert_allclose(result.cov_params(), steps.T @ steps, rtol=1e-7)


def test_multinomial_profile_limits_raise_the_deviance_by_the_quantile():
    from scipy.optimize import minimize
    from scipy.special import log_softmax

    result = MNLogit(y3, X).fit()
    for limit in result.conf_int(method="profile")[1, 2]:

        def loss(rest, limit=limit):
            coef = np.vstack([np.zeros(4), np.insert(rest, 6, limit).reshape(2, 4)])
            return -log_softmax(X @ coef.T, axis=1)[np.arange(300), y3].sum()

        assert 2 * (minimize(loss, np.zeros(7)).fun + result.llf) == pytest.approx(
            chi2.ppf(0.95, 1), rel=1e-6
        )


def test_intervals_cover_95_in_100():
    rng = np.random.default_rng(0)
    truth, point, covered = np.array([-0.5, 1, 0]), np.array([1, 0.5, -1]), []
    for _ in range(1000):
        X = add_constant(rng.standard_normal((400, 2)))
        result = Logit(rng.random(400) < expit(X @ truth), X).fit()
        limits = np.vstack([result.conf_int(), result.get_prediction(point).conf_int()])
        values = [*truth, expit(point @ truth)]
        covered.append((limits[:, 0] < values) & (values < limits[:, 1]))
    assert_allclose(np.mean(covered, axis=0), 0.95, atol=0.021)  # three standard errors


@pytest.mark.parametrize("rows", [500, 200_000])
def test_timestamps_in_milliseconds(rows):
    rng = np.random.default_rng(0)
    z = rng.standard_normal((rows, 2))
    events = rng.random(rows) < expit(z @ [1.5, 0.5])
    raw = add_constant(z * [1, 3e7] + [0, 1.7e12])
    found, expected = (
        Logit(events, raw).fit(cov_type="HC1"),
        Logit(events, add_constant(z)).fit(cov_type="HC1"),
    )
    assert_allclose(found.params[1:] * [1, 3e7], newton(z, events * 1, np.inf)[0][0], rtol=1e-7)
    assert_allclose(found.tvalues[1:], expected.tvalues[1:], rtol=1e-7)
    assert_allclose(
        found.get_prediction(raw[:5]).se, expected.get_prediction(add_constant(z[:5])).se, rtol=1e-7
    )


def test_prediction_asks_for_the_offset():
    result = Logit(y, X[:, :3], offset=X[:, 3]).fit()
    assert_allclose(result.predict(X[:, :3], offset=X[:, 3]), result.predict())
    with pytest.raises(ValueError, match="fitted with an offset"):
        result.predict(X[:, :3])


def test_new_columns_are_matched_by_name():
    frame = pd.DataFrame(X, columns=list("abcd"))
    result = Logit(y, frame).fit()
    assert_allclose(result.predict(frame[list("dcba")]), result.predict())
    with pytest.raises(ValueError, match="lack column 'a'"):
        result.predict(frame[list("bcd")])


def test_unknown_options_are_refused():
    with pytest.raises(TypeError, match="weights"):
        Logit(y, X, weights=np.ones(300))
    with pytest.raises(TypeError, match="cov_typ"):
        Logit(y, X).fit(cov_typ="HC1")
    with pytest.raises(TypeError, match="group"):
        Logit(y, X).fit(cov_type="cluster", cov_kwds={"group": y})


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Logit(y + 1, X), "between 0 and 1"),
        (lambda: Logit(y * 0, X), "does not vary"),
        (lambda: Logit(y3.astype(str), X), "MNLogit"),
        (lambda: Logit(y * 3, X, trials=2), "between 0 and trials"),
        (lambda: Logit(y, X * np.nan), "NaN"),
        (lambda: Logit(y, X * 0).fit(), "nothing to estimate"),
        (lambda: Logit(pd.Series(y)[::-1], pd.DataFrame(X)), "not aligned"),
        (lambda: Logit(y, sp.csr_array((300, 9000))), "limited to 8192"),
        (lambda: Logit(y, X).fit(cov_type="HC9"), "cov_type"),
        (lambda: Logit(y, X).fit(cov_type="cluster"), "groups"),
        (lambda: Logit(y, X).fit(cov_type="cluster", cov_kwds={"groups": y * 0}), "2 groups"),
        (lambda: MNLogit(y3, X).fit(method="firth"), "two outcomes"),
        (lambda: Logit(y, X).fit().conf_int(5), "alpha"),
        (lambda: Logit(y, X).fit().wald_test("x9 = 0"), "Cannot read"),
    ],
)
def test_bad_input(build, message):
    with pytest.raises(ValueError, match=message):
        build()


def test_maxiter_warns():
    with pytest.warns(ConvergenceWarning, match="maxiter=1"):
        assert not Logit(y, X).fit(maxiter=1).converged


def test_names_stay_text():
    name = "<b>$x_1$ & 50%</b>"
    summary = (
        Logit(pd.Series(y, name=name), pd.DataFrame(X, columns=["const", name, "b", "c"]))
        .fit()
        .summary()
    )
    assert str(summary).count(name) == 2
    assert "<b>" not in summary._repr_html_()
    assert "&lt;b&gt;$x_1$ &amp; 50%" in summary.as_html()
    assert r"\$x\_1\$ \& 50\%" in summary.as_latex()


def test_tables_agree_with_the_numbers():
    result = Logit(y, X).fit()
    row = next(line for line in str(result.summary()).splitlines() if line.startswith("x1"))
    assert_allclose(np.array(row.split()[1:], float), result.summary_frame().loc["x1"], atol=5e-4)
    assert_allclose(
        result.odds_ratios(), np.exp(np.column_stack([result.params, result.conf_int()]))
    )


@pytest.mark.parametrize(
    ("model", "labels"), [(Logit, y), (Logit, np.array(["no", "yes"])[y]), (MNLogit, y3)]
)
def test_the_estimator_gives_the_same_table(model, labels):
    estimator = LogisticRegression(penalty=None).fit(RAW, labels)
    assert str(estimator.summary(RAW, labels)) == str(model(labels, X).fit().summary())
    with pytest.raises(ValueError, match="not the rows"):
        estimator.summary(RAW[:200], labels[:200])
    with pytest.raises(ValueError, match=r"p-values would be invalid.*penalty=None"):
        LogisticRegression().fit(RAW, labels).summary(RAW, labels)
