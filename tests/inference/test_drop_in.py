"""What statsmodels' users call, and that the migration page lists whatever differs."""

import copy
import csv
import inspect
import io
import re
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy.special import fdtrc

import fastlogit
from fastlogit import LogitResults, MNLogitResults, add_constant, logit, mnlogit
from tables import table

D = table()
FORMULA = "y ~ g + k + x + g:x"
ADDITIVE = "y ~ g + np.log(k) + x"
CLUSTERED = {"cov_type": "cluster", "cov_kwds": {"groups": D.age}}
PAGE = (Path(__file__).parents[2] / "docs/migrating.md").read_text().split("## From statsmodels")[1]


def both(formula=FORMULA, model="logit", **options):
    return [getattr(lib, model)(formula, D).fit(disp=0, **options) for lib in (fastlogit, smf)]


@pytest.mark.parametrize(
    "options", [{}, {"use_t": True}, {"use_t": False, **CLUSTERED}, {"use_t": True, **CLUSTERED}]
)
def test_tests(options):
    ours, theirs = both(**options)
    clusters = D.age.nunique() if "cov_type" in options else None

    def adjusted(ratio, q, df):
        """statsmodels' F, with the adjustment for a covariance from clusters."""
        df = df if clusters is None else clusters - q
        ratio = ratio if clusters is None else ratio * df / (clusters - 1)
        return ratio, fdtrc(q, df, ratio), df

    assert_allclose(ours.pvalues, theirs.pvalues)
    assert_allclose(ours.conf_int(), theirs.conf_int())
    for hypothesis in ("x = 1, g[T.b] - g[T.c]", np.eye(7)[3]):
        a, b = ours.t_test(hypothesis), theirs.t_test(hypothesis)
        pd.testing.assert_frame_equal(a.summary_frame(), b.summary_frame())
        assert np.shape(a.pvalue) == np.shape(b.pvalue)
        for name in ("f_test", "wald_test"):
            a, b = (getattr(fit, name)(hypothesis) for fit in (ours, theirs))
            right = [b.statistic, b.pvalue, b.df_denom]
            if b.distribution == "F":
                right = adjusted(b.statistic, b.df_num, b.df_denom)
            assert_allclose([a.statistic, a.pvalue, a.df_denom], right)
    for given in ({}, {"skip_single": True, "combine_terms": ["x"]}):
        a, b = (fit.wald_test_terms(**given).table for fit in (ours, theirs))
        if "df_denom" in b:
            b["statistic"], b["pvalue"], b["df_denom"] = adjusted(
                b.statistic, b.df_constraint, b.df_denom
            )
        pd.testing.assert_frame_equal(a, b, check_dtype=False)


def test_what_the_methods_return():
    new = D[:5].assign(x=0.3)
    calls = [
        lambda fit: fit.predict(new),
        lambda fit: fit.conf_int(0.1),
        lambda fit: fit.cov_params(),
        lambda fit: fit.pred_table(),
    ]
    for ours, theirs in (both(), both("k ~ g + x", "mnlogit")):
        for call in calls:
            assert_allclose(call(ours), call(theirs), rtol=1e-6)


@pytest.mark.parametrize("options", [{}, {"at": "mean"}])
def test_marginal_effects_without_interactions(options):
    for fits in (both(ADDITIVE), both("k ~ g + x", "mnlogit")):
        ours, theirs = (fit.get_margeff(**options) for fit in fits)
        assert_allclose(ours.margeff, theirs.margeff, rtol=1e-6)
        assert_allclose(ours.margeff_se, theirs.margeff_se, rtol=1e-6)


def test_terms_of_several_equations():
    result = mnlogit("k ~ g + x", D).fit()
    joint = result.wald_test("2_g[T.b], 2_g[T.c], 3_g[T.b], 3_g[T.c]")
    assert_allclose(result.wald_test_terms().table.loc["g"], [joint.statistic, joint.pvalue, 4])


def test_influence_and_the_model():
    ours, theirs = both()
    assert_allclose(ours.get_influence().dfbetas, theirs.get_influence().dfbetas, atol=1e-9)
    for fit, other in (both(), both("k ~ g + x", "mnlogit")):
        assert fit.model.formula == other.model.formula
        assert_allclose(fit.model.exog, other.model.exog)
        assert_allclose(fit.model.endog, other.model.endog)
        half = fit.params / 2
        expected = other.model.loglike(half.to_numpy().ravel("F"))
        for given in (half, half[::-1], half.to_numpy().ravel("F")):
            assert fit.model.loglike(given) == pytest.approx(expected)


@pytest.mark.parametrize("subset", [D.age > 30, (D.age > 30).to_numpy(), D.index[D.age > 30]])
def test_subset(subset):
    ours = logit("y ~ center(x) + g", D, subset).fit(**CLUSTERED)
    theirs = smf.logit("y ~ g + center(x)", D, subset).fit(
        disp=0, cov_type="cluster", cov_kwds={"groups": D.age[D.age > 30]}
    )
    assert_allclose(ours.bse[theirs.bse.index], theirs.bse)
    assert "missing" not in str(ours.summary())


def test_save_load_and_copies(tmp_path):
    result = logit(FORMULA, D).fit(tol=1e-10)
    result.save(tmp_path / "fit")
    assert_allclose(LogitResults.load(tmp_path / "fit").predict(D), result.predict())
    with pytest.raises(ValueError, match="holds a LogitResults"):
        MNLogitResults.load(tmp_path / "fit")
    for twin in (copy.copy(result), copy.deepcopy(result)):
        assert_allclose(twin.resid_generalized, D.y - result.predict())
    assert re.search(r"for y: 400 rows, 7 coefficients.*converged", repr(result))


@pytest.mark.parametrize("form", [pd.DataFrame, pl.from_pandas, pa.table])
def test_add_constant_beside_text(form):
    found = add_constant(form(D.assign(site="one")))
    assert list(pa.table(found).column_names) == ["const", *D.columns, "site"]
    assert add_constant(found) is found


def test_summary_tables():
    d = table(4000).assign(**{"=1+1, a": lambda d: d.z * 1e9})
    result = logit("y ~ x + age + `=1+1, a`", d).fit()
    head, *rows = result.summary().tables[1].data
    for column in list(zip(*rows, strict=True))[1:]:
        assert (
            len({("e" in cell, len(cell.partition("e")[0].partition(".")[2])) for cell in column})
            == 1
        )
    numbers = np.array([row[1:] for row in rows], float)
    assert_allclose(numbers, result.summary_frame(), rtol=1e-2)
    assert list(csv.reader(io.StringIO(result.summary().tables[1].as_csv()))) == [
        head,
        *rows[:-1],
        ["'=1+1, a", *rows[-1][1:]],
    ]
    assert result.summary().tables[1].as_csv() in result.summary().as_csv()
    assert "x" in str(result.summary().tables[1])


def test_multinomial_predictions_are_labelled_by_outcome():
    predicted = mnlogit("k ~ 1", D).fit().predict(D[:1])
    pd.testing.assert_series_equal(
        predicted.iloc[0], D.k.value_counts(normalize=True).sort_index(), check_names=False
    )


PARTS = {
    "Results": lambda fit: fit,
    "Models": lambda fit: fit.model,
    "`summary()`": lambda fit: fit.summary(),
    "Its `tables`": lambda fit: fit.summary().tables[1],
    "`t_test()`": lambda fit: fit.t_test(np.eye(fit.params.size)[1]),
    "`wald_test()`": lambda fit: fit.wald_test(np.eye(fit.params.size)[1:3]),
    "`wald_test_terms()`": lambda fit: fit.wald_test_terms(),
    "`get_margeff()`": lambda fit: fit.get_margeff(),
    "`get_prediction()`": lambda fit: fit.get_prediction(),
    "`get_influence()`": lambda fit: fit.get_influence(),
}


# Each fit may differ only in what its own row of the page names.
CASES = {
    "plain": ((), {}),
    "without a constant": (("y ~ 0 + x + z",), {}),
    "under clusters": ((), CLUSTERED),
    '"HC1" to "HC3"': ((), {"cov_type": "HC1"}),
    "Shares as the outcome": (("I(k / 4) ~ x",), {}),
    "Multinomial predictions": (("k ~ g + x", "mnlogit"), {}),
}


def words(text):
    return set(re.findall(r"\w+", " ".join(re.findall("`([^`]*)`", text))))


def row_of(subject):
    return next(line for line in PAGE.splitlines() if subject in line)


def numbers_of(value):
    """None unless it is numbers."""
    try:
        return None if value is None or isinstance(value, str) else np.asarray(value, float)
    except (TypeError, ValueError):
        return None


def differences(ours, theirs):
    """The names and parameters that we lack, and the attributes whose numbers differ."""
    lacking, differing = set(), set()
    for name in (name for name in dir(theirs) if not name.startswith("_")):
        if not hasattr(ours, name):
            lacking.add(name)
            continue
        own = getattr(ours, name)
        try:
            other = getattr(theirs, name)
        except (AttributeError, NotImplementedError, TypeError, ValueError):
            continue
        if inspect.ismethod(other):
            wanted = inspect.signature(other).parameters.values()
            named = {p.name for p in wanted if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)}
            lacking |= named - set(inspect.signature(own).parameters)
        elif (expected := numbers_of(other)) is not None:
            found = numbers_of(own)
            same = found is not None and found.size == expected.size
            if not (same and np.allclose(found.ravel(), expected.ravel(), 1e-4, 1e-8)):
                differing.add(name)
    return lacking, differing


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("part", PARTS)
def test_the_migration_page_lists_every_difference(part):
    lacking, is_whole = set(), part in ("Results", "Models")
    for subject, (arguments, options) in CASES.items():
        if "mnlogit" in arguments and not is_whole:
            continue
        if "margeff" in part and subject == "plain":  # through interactions, ours differ on purpose
            arguments = (ADDITIVE,)
        names, differing = differences(*map(PARTS[part], both(*arguments, **options)))
        lacking |= names
        if subject == "plain":
            assert differing == (
                words(row_of("A prediction's")) & {"df"} if "predic" in part else set()
            )
        elif is_whole:  # the parts follow from the result, so they are compared where it agrees
            assert differing <= words(row_of(subject))
    assert sorted(words(row_of(f"| {part} |").split("|")[2])) == sorted(lacking)


def test_that_comparison_sees_a_difference():
    ours, theirs = both()
    ours.llf += 1
    lacking, differing = differences(ours, theirs)
    assert {"summary2", "yname_list"} <= lacking
    assert {"llf", "aic", "bic"} == differing
