from datetime import date
from decimal import Decimal
from functools import partial, update_wrapper

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn.linear_model
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import (
    accuracy_score,
    average_precision_score,
    f1_score,
    get_scorer,
    log_loss,
    make_scorer,
    recall_score,
    roc_auc_score,
)
from sklearn.model_selection import (
    KFold,
    LeaveOneOut,
    StratifiedKFold,
    TimeSeriesSplit,
    cross_val_score,
)

from fastlogit import LogisticRegression, LogisticRegressionCV
from reference import assert_same_model, make_data

CS = [1.0, 0.01, 30.0, 0.1]


@pytest.mark.parametrize(
    ("scoring", "classes"),
    [
        ("neg_log_loss", 2),
        ("neg_log_loss", 3),
        ("accuracy", 2),
        ("accuracy", 3),
        ("neg_brier_score", 2),
        ("roc_auc", 2),
        ("roc_auc_ovr", 3),
        ("f1_macro", 3),
        (make_scorer(f1_score), 2),
    ],
)
@pytest.mark.parametrize("options", [{}, {"standardize": True}, {"solver": "liblinear"}])
@pytest.mark.parametrize("layout", [np.asarray, sp.csc_array])
def test_each_score_is_that_of_a_separate_fit(scoring, classes, options, layout):
    X, y = make_data(150, 4, classes, density=0.7)
    X = X * [1, 10, 0.1, 1] + [0, 0, 0, 50]
    weights = np.random.default_rng(0).uniform(0.5, 2, 150)
    search = LogisticRegressionCV(Cs=CS, l1_ratios=[0, 0.6], cv=3, scoring=scoring, **options).fit(
        layout(X), y, weights
    )
    for fold, (train, test) in enumerate(StratifiedKFold(3).split(X, y)):
        for (ratio, point), score in np.ndenumerate(search.scores_[fold]):
            model = LogisticRegression(C=CS[point], l1_ratio=[0, 0.6][ratio], **options).fit(
                X[train], y[train], weights[train]
            )
            assert score == pytest.approx(
                get_scorer(scoring)(model, X[test], y[test], sample_weight=weights[test]), abs=1e-8
            )
            assert_allclose(search.coefs_paths_[fold, ratio, point, :, :-1], model.coef_, atol=1e-7)
    assert_same_model(
        search,
        LogisticRegression(C=search.C_, l1_ratio=search.l1_ratio_, **options).fit(X, y, weights),
    )


def test_large_folds_are_weights():
    X, y = make_data(90_000, 25)
    search = LogisticRegressionCV(Cs=[1e-4, 1], cv=KFold(3)).fit(X, y)
    model = LogisticRegression(C=1).fit(X[30_000:], y[30_000:])
    assert search.scores_[0, 0, 1] == pytest.approx(
        -log_loss(y[:30_000], model.predict_proba(X[:30_000])), rel=1e-5
    )


def test_rare_events_do_not_choose_the_null_model():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((2000, 5))
    search = LogisticRegressionCV().fit(X, rng.logistic(size=2000) + X[:, 0] > 3.6)
    assert search.C_ > 0.01
    assert search.coef_[0, 0] > 0.5


def test_a_fold_without_events_has_no_say():
    X, y = make_data(300)
    y[:100] = 0
    with pytest.warns(UserWarning, match="undefined on validation fold 0.*other 2 folds"):
        search = LogisticRegressionCV(cv=KFold(3), scoring="roc_auc").fit(X, y)
    assert np.isnan(search.scores_[0]).all()
    assert search.Cs_[search.scores_[1:, 0].mean(axis=0).argmax()] == search.C_
    with pytest.raises(ValueError, match="every validation fold"):
        LogisticRegressionCV(cv=LeaveOneOut(), scoring="roc_auc", Cs=2).fit(X[95:110], y[95:110])


@pytest.mark.parametrize("classes", [2, 3])
def test_training_folds_that_lack_a_class(classes):
    X, y = make_data(90, 3, classes)
    order = np.argsort(y)
    cut = np.count_nonzero(y == 0)
    folds = [(np.arange(cut, 90), np.arange(cut)), (np.arange(0, 90, 2), np.arange(1, 90, 2))]
    search = LogisticRegressionCV(cv=folds, Cs=CS)
    # The first fold validates only the class that it did not learn, which says nothing of C.
    with pytest.warns(UserWarning, match="undefined on validation fold 0"):
        search.fit(X[order], y[order])
    assert np.isnan(search.scores_[0]).all()
    assert np.isfinite(search.scores_[1]).all()
    assert_same_model(search, LogisticRegression(C=search.C_).fit(X, y))


SCORERS = [
    "neg_log_loss",
    "neg_brier_score",
    "accuracy",
    "f1_macro",
    "roc_auc_ovr",
    "roc_auc_ovo_weighted",
    "d2_log_loss_score",
    "neg_mean_absolute_error",
    "neg_mean_squared_error",
    make_scorer(accuracy_score),
]


@pytest.mark.parametrize("scoring", SCORERS)
def test_a_class_that_fills_a_whole_fold_does_not_wreck_the_search(scoring):
    rng = np.random.default_rng(0)
    X, site = rng.normal(size=(600, 5)), np.arange(600) % 6
    y = np.where(site == 3, 2, X @ [2, 1, 0.3, 0, 0] + rng.logistic(size=600) > 0)
    with pytest.warns(UserWarning, match="undefined on validation fold"):
        model = LogisticRegressionCV(scoring=scoring, selection="1se").fit(X, y, groups=site)
    if "roc_auc" in str(scoring):  # A strong penalty hardly changes the rows' order.
        assert (model.scores_ > 0.8).all(axis=(1, 2)).sum() == 4
    else:
        assert model.C_ > 1e-3


@pytest.mark.parametrize("scoring", SCORERS)
def test_no_score_counts_the_rows_of_a_class_that_the_fold_did_not_learn(scoring):
    X, y = make_data(200, 3, 3)
    train, test = np.flatnonzero(y[:100] < 2), np.arange(100, 200)
    with_them, without = (
        LogisticRegressionCV(cv=[(train, rows)], Cs=CS, scoring=scoring).fit(X, y).scores_
        for rows in (test, test[y[test] < 2])
    )
    assert np.isfinite(without).all()
    assert_array_equal(with_them, without)


def test_a_first_period_without_events_does_not_wreck_the_search():
    X, y = make_data(600, 5)
    y[:100] = 0
    with pytest.warns(UserWarning, match="undefined on validation fold 0"):
        model = LogisticRegressionCV(cv=TimeSeriesSplit(), selection="1se").fit(X, y)
    assert model.C_ > 1e-3


def test_a_scorer_that_needs_every_class_leaves_out_a_fold_that_did_not_learn_one():
    def needs_all(model, X, y):
        if len(set(y)) < 3:
            raise ValueError("A class is missing.")
        return model.score(X, y)

    X, y = make_data(200, 3, 3)
    folds = [(rows, np.arange(100, 200)) for rows in (np.flatnonzero(y[:100] < 2), np.arange(100))]
    with pytest.warns(UserWarning, match="undefined on validation fold 0"):
        LogisticRegressionCV(cv=folds, Cs=CS, scoring=needs_all).fit(X, y)


LABELS = {
    "decimals": [Decimal("0.5"), Decimal(2), Decimal(10)],
    "intervals": list(pd.interval_range(0, 3)),
    "dates": [date(2020, 1, day) for day in (1, 2, 3)],
    "bytes": [b"a", b"b", b"c"],
    "past 64 bits": [3, 2**70, 2**70 + 1],
    "of no one integer type": [-1, 2**63, 2**63 + 1],
}


@pytest.mark.parametrize("name", LABELS)
@pytest.mark.parametrize(
    ("scoring", "classes"), [(None, 3), ("neg_log_loss", 3), ("f1_macro", 3), ("roc_auc", 2)]
)
def test_labels_of_a_type_that_metrics_refuse_score_as_their_ranks(name, scoring, classes):
    X, y = make_data(90, 3, classes)
    labels = np.array(LABELS[name], object)[y]
    model = LogisticRegressionCV(Cs=CS, scoring=scoring) if scoring else LogisticRegression()
    expected = model.fit(X, y).score(X, y)
    assert model.fit(X, labels).score(X, labels) == expected
    assert model.classes_.tolist() == LABELS[name][:classes]


def test_such_a_label_is_a_miss_if_the_fit_lacked_it_and_refused_if_it_is_text():
    X, y = make_data(90, 3, 3)
    labels = np.array(LABELS["decimals"], object)[y]
    model = LogisticRegression().fit(X[y > 0], labels[y > 0])
    assert model.score(X, labels) == pytest.approx(np.mean(model.predict(X) == labels))
    with pytest.raises(ValueError, match="'Decimal', 'str'"):
        model.score(X, labels.astype(str))


def test_a_fraction_beside_a_huge_label_is_refused():
    X, y = make_data()
    with pytest.raises(ValueError, match="continuous"):
        LogisticRegression().fit(X, np.array([0.5, 2**70], object)[y])


def scores_on_every_route(name, X, y, train, test):
    """A fold's score in the search and from `score`, with the scorer's name and with the scorer."""
    found = []
    for scoring in (name, get_scorer(name)):
        search = LogisticRegressionCV(Cs=[1], cv=[(train, test)], scoring=scoring, refit=False)
        found += [search.fit(X, y).scores_.item(), search.score(X[test], y[test])]
    return found


TRAIN, TEST = np.arange(120), np.arange(120, 200)


@pytest.mark.parametrize("name", [*SCORERS[2:-1], "neg_log_loss", "top_k_accuracy"])
@pytest.mark.parametrize("kind", [int, Decimal])
def test_every_route_scores_the_true_labels(name, kind):
    X, codes = make_data(200, 3, 3)
    y = np.array([0, 1, 10])[codes]
    expected = cross_val_score(LogisticRegression(), X, y, cv=[(TRAIN, TEST)], scoring=name).item()
    labels = np.array([kind(one) for one in y.tolist()])
    assert_allclose(scores_on_every_route(name, X, labels, TRAIN, TEST), expected, rtol=1e-6)


@pytest.mark.parametrize("name", ["f1", "recall", "neg_brier_score", "neg_mean_absolute_error"])
@pytest.mark.parametrize(
    "labels", [[1, 2], ["no", "yes"], [False, True], np.array(["2020", "2021"], "M8[ns]")]
)
def test_the_last_class_is_positive_on_every_route(name, labels):
    X, y = make_data()
    expected = cross_val_score(LogisticRegression(), X, y, cv=[(TRAIN, TEST)], scoring=name).item()
    found = scores_on_every_route(name, X, np.asarray(labels)[y], TRAIN, TEST)
    assert_allclose(found, expected, rtol=1e-6)


@pytest.mark.parametrize(
    "scoring",
    [
        "average_precision",
        make_scorer(f1_score, pos_label=1),
        make_scorer(f1_score, labels=[1], average="macro", pos_label=None),
        make_scorer(lambda y, predicted: np.mean(y * predicted)),
    ],
)
def test_a_scorer_that_knows_labels_by_value_gets_them(scoring):
    X, y = make_data()
    expected = cross_val_score(LogisticRegression(), X, y + 1, cv=[(TRAIN, TEST)], scoring=scoring)
    assert_allclose(scores_on_every_route(scoring, X, y + 1, TRAIN, TEST), expected[0], rtol=1e-6)


def test_a_class_without_rows_or_predictions_is_no_f1_of_zero():
    X, y = make_data(200, 3, 3)
    y[0] = 3
    expected = f1_score(
        y[TEST], LogisticRegression().fit(X[TRAIN], y[TRAIN]).predict(X[TEST]), average="macro"
    )
    for scoring in ("f1_macro", make_scorer(f1_score, average="macro")):
        assert_allclose(scores_on_every_route(scoring, X, y, TRAIN, TEST), expected)


@pytest.mark.parametrize(
    "name",
    ["roc_auc_ovr", "roc_auc_ovr_weighted", "roc_auc_ovo", "top_k_accuracy", "d2_log_loss_score"],
)
@pytest.mark.parametrize("lone", [-1, 3])
def test_a_fold_is_scored_on_the_classes_that_it_learnt(name, lone):
    X, y = make_data(200, 3, 3)
    expected = get_scorer(name)(LogisticRegression().fit(X[TRAIN], y[TRAIN]), X[120:-1], y[120:-1])
    y[-1] = lone
    for scoring in (name, get_scorer(name)):
        search = LogisticRegressionCV(Cs=[1], cv=[(TRAIN, TEST)], scoring=scoring).fit(X, y)
        assert search.scores_.item() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("name", "metric", "method"),
    [
        ("roc_auc_ovr", roc_auc_score, "predict_proba"),
        ("average_precision", average_precision_score, "decision_function"),
    ],
)
def test_a_mean_over_classes_may_have_only_two_left(name, metric, method):
    X, y = make_data()
    y[-1] = 2
    search = LogisticRegressionCV(Cs=[1], cv=[(TRAIN, TEST)], scoring=name).fit(X, y)
    three = LogisticRegression().fit(X, y)
    three.coef_, three.intercept_ = np.split(search.coefs_paths_[0, 0, 0], [-1], axis=1)
    three.intercept_ = three.intercept_.ravel()
    scores = getattr(three, method)(X[120:-1])
    expected = np.mean([metric(y[120:-1] == k, scores[:, k]) for k in (0, 1)])
    assert search.scores_.item() == pytest.approx(expected)


def test_a_class_of_one_row_costs_the_auc_no_fold():
    X, y = make_data(200, 3, 3)
    y[0] = 3
    chances = LogisticRegression().fit(X[TRAIN], y[TRAIN]).predict_proba(X[TEST])
    expected = np.mean([roc_auc_score(y[TEST] == k, chances[:, k]) for k in range(3)])
    search = LogisticRegressionCV(Cs=[1], cv=[(TRAIN, TEST)], scoring="roc_auc_ovr").fit(X, y)
    assert search.scores_.item() == pytest.approx(expected)
    search = LogisticRegressionCV(Cs=[1], cv=KFold(3), scoring="roc_auc_ovr").fit(X, y)
    assert np.isfinite(search.scores_).all()


@pytest.mark.parametrize("name", ["roc_auc_ovr", "roc_auc_ovo_weighted", "d2_log_loss_score"])
def test_rows_of_one_class_have_no_score_that_compares_classes(name):
    X, y = make_data(200, 3, 3)
    folds = [(TRAIN, TEST[y[TEST] == 0]), (TRAIN, TEST)]
    with pytest.warns(UserWarning, match="undefined on validation fold 0"):
        LogisticRegressionCV(Cs=[1], cv=folds, scoring=name).fit(X, y)


def test_score_matches_offsets_by_class_and_names_an_unknown_label():
    X, codes = make_data(200, 3, 3)
    y, offset = np.array(["a", "b", "c"])[codes], pd.DataFrame(X, columns=["c", "a", "b"])
    search = LogisticRegressionCV(Cs=[1]).fit(X, y, offset=offset)
    expected = -log_loss(y, search.predict_proba(X, offset=offset))
    assert search.score(X, y, offset=offset) == pytest.approx(expected)
    with pytest.raises(ValueError, match="'z'"):
        search.score(X, np.where(codes == 2, "z", y), offset=offset)


@pytest.mark.parametrize("options", [{}, {"fit_intercept": False}, {"solver": "liblinear"}])
def test_without_refit_a_fold_that_lacks_a_class_gives_way_to_whole_ones(options):
    X, y = make_data(200, 3, 3)
    folds = [(TRAIN[y[TRAIN] < 2], TEST), (TRAIN, TEST)]
    search = LogisticRegressionCV(Cs=[1], cv=folds, refit=False, **options).fit(X, y)
    assert_same_model(search, LogisticRegression(**options).fit(X[TRAIN], y[TRAIN]))


@pytest.mark.parametrize("classes", [2, 3])
def test_without_refit_or_a_whole_fold_the_model_is_fitted_on_all_rows(classes):
    X, y = make_data(200, 3, classes)
    folds = [(TRAIN[y[TRAIN] != lacking], TEST) for lacking in (0, 1)]
    with pytest.warns(UserWarning) as caught:  # noqa: PT030 - with two classes there are two
        search = LogisticRegressionCV(Cs=[1], cv=folds, refit=False).fit(X, y)
    assert "In spite of refit=False" in str(caught[-1].message)
    assert_same_model(search, LogisticRegression().fit(X, y))


def test_without_refit_the_best_of_each_fold_is_averaged():
    X, y = make_data(classes=3)
    search = LogisticRegressionCV(Cs=CS, l1_ratios=[0.1, 0.9], refit=False, cv=3).fit(X, y)
    best = [np.unravel_index(scores.argmax(), scores.shape) for scores in search.scores_]
    assert_allclose(
        search.coef_,
        np.mean([search.coefs_paths_[fold][at] for fold, at in enumerate(best)], axis=0)[:, :-1],
    )
    assert pytest.approx(np.mean([CS[point] for _, point in best])) == search.C_


@pytest.mark.parametrize("alphas", [[100, 10, 0.01], [100, 10, 0], 20])
def test_without_refit_given_alphas_are_averaged_as_alphas(alphas):
    X, y = make_data(100, 12)
    search = LogisticRegressionCV(alphas=alphas, refit=False, cv=10).fit(X, y)
    picks = search.alphas_[search.scores_[:, 0].argmax(axis=1)]
    assert len(set(picks)) > 1
    assert (search.alpha_, search.C_) == pytest.approx((picks.mean(), 1 / picks.mean()))


def test_without_refit_or_penalty_alpha_is_zero():
    search = LogisticRegressionCV(alphas=[0], refit=False).fit(*make_data())
    assert (search.alpha_, search.C_) == (0, np.inf)


def test_ties_go_to_the_first():
    search = LogisticRegressionCV(Cs=CS, l1_ratios=[0.5, 0], scoring=lambda model, X, y: 1.0).fit(
        *make_data()
    )
    assert (search.C_, search.l1_ratio_) == (1.0, 0.5)
    assert_array_equal(search.Cs_, CS)


def test_one_standard_error():
    Cs = np.random.default_rng(0).permutation(np.logspace(-3, 2, 16))
    search = LogisticRegressionCV(Cs=Cs, selection="1se").fit(*make_data())
    scores = search.scores_[:, 0]
    best = scores.mean(axis=0).argmax()
    floor = scores[:, best].mean() - scores[:, best].std(ddof=1) / np.sqrt(5)
    assert search.C_ == Cs[scores.mean(axis=0) >= floor].min() < Cs[best]


def test_legacy_attributes_come_with_scikit_learns_default_folds():
    X, y = make_data()
    legacy = LogisticRegressionCV(Cs=CS, use_legacy_attributes=True)
    for seed, cv in ((None, 5), (3, None)):
        expected = LogisticRegressionCV(Cs=CS, cv=cv, random_state=seed).fit(X, y).scores_[:, 0]
        assert_array_equal(legacy.set_params(random_state=seed).fit(X, y).scores_[1], expected)


def test_legacy_attributes():
    X, y = make_data(classes=3)
    new = LogisticRegressionCV(Cs=CS, l1_ratios=[0, 1], cv=3).fit(X, y)
    old = LogisticRegressionCV(Cs=CS, l1_ratios=[0, 1], cv=3, use_legacy_attributes=True).fit(X, y)
    assert new.coefs_paths_.shape == (3, 2, 4, 3, 6)
    assert_array_equal(old.C_, [new.C_] * 3)
    assert_array_equal(old.scores_[2], new.scores_.swapaxes(1, 2))
    assert_array_equal(old.coefs_paths_[1], new.coefs_paths_[..., 1, :].swapaxes(1, 2))
    assert LogisticRegressionCV(use_legacy_attributes=True).fit(X, y > 0).scores_[True].shape == (
        5,
        10,
    )


@pytest.mark.parametrize("scoring", ["neg_log_loss", "roc_auc", get_scorer("roc_auc")])
def test_offsets_reach_the_scores(scoring):
    X, y = make_data()
    train, test = np.arange(120), np.arange(120, 200)
    search = LogisticRegressionCV(Cs=[1.0], cv=[(train, test)], scoring=scoring).fit(
        X[:, 1:], y, offset=X[:, 0]
    )
    model = LogisticRegression(bounds={0: (1, 1)}).fit(X[train], y[train])
    assert search.scores_.item() == pytest.approx(get_scorer(scoring)(model, X[test], y[test]))
    assert search.score(X[:, 1:], y, offset=X[:, 0]) == pytest.approx(
        get_scorer(scoring)(model.fit(X, y), X, y)
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cv": [([0, 999], [1])]}, "row numbers"),
        ({"cv": []}, "no folds"),
        ({"scoring": "best"}, "best"),
        ({"selection": "2se"}, "selection"),
        ({"l1_ratios": 0.5}, "l1_ratios"),
        ({"penalty": None}, "nothing to choose"),
    ],
)
def test_bad_parameters(options, message):
    with pytest.raises(ValueError, match=message):
        LogisticRegressionCV(**options).fit(*make_data())


@pytest.mark.parametrize("unit", 10 ** (8 / 9 * np.array([-10, -4, 5])))
@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_the_default_grid_reaches_the_best_c_in_any_units(unit, l1_ratio):
    X, y = make_data(150, 40)
    plain, scaled = (LogisticRegressionCV(l1_ratios=[l1_ratio]).fit(X * u, y) for u in (1, unit))
    assert len(plain.Cs_) == 10
    assert scaled.Cs_[0] < scaled.C_ < scaled.Cs_[-1]
    assert_allclose(np.diff(np.log10(scaled.Cs_)), 8 / 9)
    best, expected = (search.scores_.mean(axis=0).max() for search in (scaled, plain))
    assert best == pytest.approx(expected, abs=1e-4)
    given = LogisticRegressionCV(Cs=scaled.Cs_, l1_ratios=[l1_ratio]).fit(X * unit, y)
    assert_allclose(scaled.scores_, given.scores_, atol=1e-3)


def test_the_default_grid_waits_for_a_column_in_small_units():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((500, 5))
    y = 3 * X[:, 0] + rng.logistic(size=500) > 0
    plain, small = (LogisticRegressionCV().fit(X * [u, 1, 1, 1, 1], y) for u in (1, 1e-5))
    assert small.scores_.mean(axis=0).max() > plain.scores_.mean(axis=0).max() - 0.01


@pytest.mark.parametrize("Cs", [10, [1, 2]])
def test_a_given_grid_stays(Cs):
    X, y = make_data()
    search = LogisticRegressionCV(Cs=Cs).fit(X * 1e-5, y)
    assert_array_equal(search.Cs_, np.logspace(-4, 4, 10) if Cs == 10 else Cs)


def test_an_added_value_meets_the_same_shuffled_folds():
    X, y = make_data()
    folds = [KFold(3, shuffle=True, random_state=np.random.RandomState(0)) for _ in range(2)]
    search = LogisticRegressionCV(cv=folds[0]).fit(X * 1e-4, y)
    given = LogisticRegressionCV(cv=folds[1], Cs=search.Cs_).fit(X * 1e-4, y)
    assert_allclose(search.scores_, given.scores_, atol=1e-8)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("labels", "scoring"),
    [
        ([1, 2], make_scorer(recall_score)),
        (["n", "p"], make_scorer(f1_score)),
        ([1, 2], make_scorer(log_loss, greater_is_better=False, response_method="predict_proba")),
        ([0, 1], lambda model, X, y, **given: accuracy_score(y, model.predict(X), **given)),
        ([0, 1], lambda model, X, y, sample_weight=None: model.C),
    ],
)
def test_scorer_objects_score_as_in_scikit_learn(labels, scoring):
    X, y = make_data()
    y, weights = np.array(labels)[y], np.random.default_rng(0).exponential(size=200)
    options = {"Cs": [0.001, 0.03, 1], "cv": 3, "l1_ratios": [0], "scoring": scoring}
    theirs = sklearn.linear_model.LogisticRegressionCV(
        **options, use_legacy_attributes=False, solver="newton-cholesky", tol=1e-10
    )
    assert_allclose(
        LogisticRegressionCV(**options).fit(X, y, weights).scores_,
        theirs.fit(X, y, weights).scores_,
        rtol=1e-7,
    )


@pytest.mark.parametrize("grid", [{}, {"Cs": [1, 2]}])
def test_folds_that_each_hold_one_whole_class_are_scored_with_a_warning(grid):
    X, y = np.arange(30.0)[:, None], np.arange(30) // 10
    with pytest.warns(UserWarning, match="No fold is validated on a class"):
        search = LogisticRegressionCV(cv=KFold(3), scoring="accuracy", **grid).fit(X, y)
    assert (search.scores_ == 0).all()


def test_a_micro_auc_keeps_the_column_of_a_class_without_rows():
    X, y = make_data(200, 3, 3)
    test = TEST[y[TEST] < 2]
    options = {"multi_class": "ovr", "average": "micro", "response_method": "predict_proba"}
    scorer = make_scorer(roc_auc_score, **options)
    search = LogisticRegressionCV(Cs=[1], cv=[(TRAIN, test)], scoring=scorer).fit(X, y)
    chances = LogisticRegression().fit(X[TRAIN], y[TRAIN]).predict_proba(X[test])
    right = roc_auc_score(np.eye(3)[y[test]].ravel(), chances.ravel())
    assert search.scores_.item() == pytest.approx(right)


@pytest.mark.parametrize(
    "metric",
    [
        partial(f1_score, pos_label=1),
        update_wrapper(partial(f1_score, labels=[2], average="macro"), f1_score),
        update_wrapper(partial(f1_score, pos_label=1), f1_score),
        lambda labels, predicted: np.mean(labels * predicted),
    ],
)
def test_the_users_own_metric_is_called_as_it_was_written(metric):
    X, y = make_data()
    search = LogisticRegressionCV(Cs=[1], scoring=make_scorer(metric)).fit(X, y + 1)
    assert search.score(X, y + 1) == metric(y + 1, search.predict(X))


@pytest.mark.parametrize("scoring", ["average_precision", "roc_auc_ovr"])
def test_a_class_without_weight_is_scored_as_one_without_rows(scoring):
    X, y = make_data(200, 3, 3)
    search = LogisticRegressionCV(Cs=[1], scoring=scoring).fit(X, y)
    assert_allclose(search.score(X, y, (y < 2) * 1.0), search.score(X[y < 2], y[y < 2]))


def test_labels_on_both_sides_of_63_bits_stay_whole():
    X, y = make_data(200, 3, 3)
    labels, order = [1, 2**63 + 1, 2**63 + 4097], y.argsort()
    assert LogisticRegression().fit(X, [labels[one] for one in y]).classes_.tolist() == labels
    chunks = [(X[rows], np.array(labels, object)[y[rows]]) for rows in np.split(order, 10)]
    assert LogisticRegression().fit_chunks(lambda: chunks).classes_.tolist() == labels


def test_numpy_hashes_beside_a_plain_zero_stay_whole():
    X, y = make_data(200, 3, 3)
    labels = [0, np.uint64(2**63 + 1), np.uint64(2**63 + 2)]
    found = LogisticRegression().fit(X, [labels[one] for one in y]).classes_
    assert found.tolist() == [0, 2**63 + 1, 2**63 + 2]


def test_a_likelihood_ratio_takes_labels_of_any_type():
    X, y = make_data()
    search = LogisticRegressionCV(Cs=[1], scoring="positive_likelihood_ratio")
    right = search.fit(X, y).scores_
    assert_allclose(search.fit(X, np.array([b"no", b"yes"])[y]).scores_, right)


@pytest.mark.parametrize(
    "labels",
    [np.array([b"no", b"yes"]), np.array([np.timedelta64(1, "D"), np.timedelta64(2, "D")], object)],
)
def test_bytes_and_durations_are_labels_under_a_number_of_folds(labels):
    X, y = make_data(200, 3)
    found, right = (LogisticRegressionCV(Cs=[1], cv=3).fit(X, one) for one in (labels[y], y))
    assert_allclose(found.scores_, right.scores_)


def test_average_precision_over_samples_ranks_a_class_without_rows_too():
    """With one label to a row it is the mean reciprocal rank."""
    r = np.random.default_rng(0)
    X = r.normal(size=(300, 3))
    y = (X @ r.normal(size=(3, 4)) + r.gumbel(size=(300, 4))).argmax(axis=1)
    scorer = make_scorer(
        average_precision_score, average="samples", response_method="predict_proba"
    )
    model = LogisticRegressionCV(Cs=[1], scoring=scorer).fit(X, y)
    X, y = X[y != 1], y[y != 1]
    chances = model.predict_proba(X)
    ranks = (chances >= chances[np.arange(len(y)), y][:, None]).sum(axis=1)
    assert_allclose(model.score(X, y), (1 / ranks).mean())
