"""A pytest plugin that gives our classes to scikit-learn's own tests of logistic regression.

Only that test module sees them. The tests that are left out are those of scikit-learn 1.9.
"""

import pytest
import sklearn.linear_model

import fastlogit

OURS = {
    getattr(sklearn.linear_model, name): getattr(fastlogit, name)
    for name in ("LogisticRegression", "LogisticRegressionCV")
}
LEFT_OUT = {
    "They call private functions": """
        consistency_path logistic_regression_path_convergence_fail logistic_cv_multinomial_score
        logistic_regression_path_coefs_multinomial logistic_regression_path_init_coefs
        get_default_scorer logreg_predict_proba_multinomial""",
    "They need one solver's refusals, messages or iterates": """
        check_solver_option liblinear_dual_random_state max_iter large_sparse_matrix
        liblinear_with_large_values newton_cholesky_fallback_to_lbfgs
        liblinear_multiclass_raises""",
    "They need scikit-learn's deprecation warnings": """
        penalty_deprecated logisticregressioncv_warns_with_use_legacy_attributes
        l1_ratio_None_deprecated logisticregression_warns_with_n_jobs
        lr_penalty_l1ratio_incompatible lr_scoring_warns""",
    "They need the array API or callbacks": """
        logistic_regression_array_api_compliance logistic_regression_array_api_warm_start
        logistic_regression_callback_support logistic_regression_callback_fitted_estimator
        logistic_regression_callback_support_warning""",
    "It forbids any warning on separated data, where we give one": "c_inf_no_warning",
}


def swapped(value):
    if isinstance(value, type):
        return OURS.get(value, value)
    if isinstance(value, type(pytest.param())):
        return value._replace(values=swapped(value.values))
    if type(value) in (list, tuple):
        return type(value)(map(swapped, value))
    return value


@pytest.hookimpl(tryfirst=True)
def pytest_pycollect_makeitem(collector, name, obj):
    for ours in OURS.values():
        setattr(collector.module, ours.__name__, ours)
    if name.startswith("test_") and hasattr(obj, "pytestmark"):
        # The decorators ran on import, and so they hold the original classes.
        obj.pytestmark = [
            pytest.mark.parametrize(*swapped(mark.args), **mark.kwargs).mark
            if mark.name == "parametrize"
            else mark
            for mark in obj.pytestmark
        ]


def pytest_collection_modifyitems(items):
    assert all(item.module.LogisticRegression is fastlogit.LogisticRegression for item in items)
    left_out = {f"test_{name}" for names in LEFT_OUT.values() for name in names.split()}
    items[:] = [item for item in items if item.originalname not in left_out]
