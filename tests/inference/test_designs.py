"""Two-way clusters and survey errors, against R's sandwich and survey."""

import numpy as np
import pytest
from births import BIRTHS, R
from numpy.testing import assert_allclose

from fastlogit import Logit, add_constant, logit

NESTED = {"strata": "race", "psu": "unit"}


def surveyed(data=BIRTHS, subset=None, **design):
    model = logit("low ~ gappy + smoke", data, subset, sampling_weights="w")
    return model.fit(cov_type="survey", cov_kwds=design)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("strata", {"strata": "race", "fpc": "size"}),
        ("nested", NESTED),
        ("domain", {**NESTED, "subset": BIRTHS["age"] > 22}),
        ("clusters", {"psu": BIRTHS["unit"][::-1], "fpc": 0.2}),
    ],
)
def test_survey_errors(name, options):
    fit = surveyed(**options)
    assert_allclose([fit.bse, fit.pvalues], list(R[name].values()), rtol=1e-6)
    with pytest.raises(ValueError, match="not valid"):
        fit.anova("lr")


def test_bad_designs():
    lonely = BIRTHS.assign(race=np.where(BIRTHS.index == 3, "north", "south"))
    with pytest.raises(ValueError, match="Stratum 'north' has only one"):
        surveyed(lonely, strata="race")
    with pytest.raises(ValueError, match="fpc varies"):
        surveyed(strata="race", fpc="lwt")
    with pytest.raises(ValueError, match="more units than that"):
        surveyed(fpc=20)
    with pytest.raises(ValueError, match="psu has a missing"):
        surveyed(BIRTHS.assign(unit=BIRTHS["unit"].mask(BIRTHS.index == 0)), psu="unit")


def test_two_way_clusters():
    both, few = BIRTHS[["age", "wave"]], BIRTHS[["low", "lwt", "smoke", "age", "wave"]]
    plain = Logit(BIRTHS["low"], add_constant(BIRTHS[["lwt", "smoke"]]))
    for model, groups in (
        (logit("low ~ .", few), ["age", "wave"]),
        (plain, both),
        (plain, both.to_numpy()),
        (plain, (both["age"], both["wave"].astype(str))),
    ):
        fit = model.fit(cov_type="cluster", cov_kwds={"groups": groups, "jackknife": False})
        assert_allclose(fit.bse, R["two_way"], rtol=1e-6)


def test_an_indefinite_two_way_covariance_is_reported():
    model = logit("low ~ lwt + age + ftv + ptl", BIRTHS)
    with pytest.warns(UserWarning, match="negative eigenvalues"):
        fit = model.fit(cov_type="cluster", cov_kwds={"groups": ["race", "smoke"]})
    assert np.linalg.eigvalsh(fit.cov_params()).min() > -1e-12
