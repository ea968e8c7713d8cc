import os

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal

from fastlogit import (
    LogisticRegression,
    LogisticRegressionCV,
    OnlineLogisticRegression,
    logistic_path,
)
from reference import assert_same_model, make_data

X, y = make_data(1000, 6, 3)
FRAME = pd.DataFrame(X, columns=list("abcdef")).assign(label=np.array(["u", "v", "w"])[y])


@pytest.mark.parametrize(
    "options",
    [{}, {"l1_ratio": 1, "class_weight": "balanced"}, {"multi_class": "ovr", "standardize": True}],
)
def test_arrays_chunked_differently(options):
    weights = np.arange(1000) % 4
    model = LogisticRegression(**options).fit(
        da.from_array(X, (90, 4)), da.from_array(y, 333), weights
    )
    assert_same_model(model, LogisticRegression(**options).fit(X, y, weights))


def test_sparse_blocks_unknown_sizes_and_offsets():
    rows, events = da.from_array(X, (200, 6)), y > 0
    assert_same_model(
        LogisticRegression().fit(rows.map_blocks(sp.csr_matrix), y), LogisticRegression().fit(X, y)
    )
    kept = X[:, 0] > 0
    lazy = rows[rows[:, 0] > 0]
    model = LogisticRegression().fit(lazy, events[kept], offset=lazy[:, 1])
    expected = LogisticRegression().fit(X[kept], events[kept], offset=X[kept, 1])
    assert_allclose(
        model.decision_function(lazy, offset=lazy[:, 1]).compute(),
        expected.decision_function(X[kept], offset=X[kept, 1]),
        atol=1e-7,
    )


def test_frames():
    lazy = dd.from_pandas(FRAME, npartitions=5)
    lazy = lazy.map_partitions(
        lambda part: part[part.index >= 250]
    )  # which leaves a partition empty
    features, labels = FRAME[250:].drop(columns="label"), FRAME[250:]["label"]
    model = LogisticRegression().fit(lazy[list("abcdef")], dd.from_pandas(labels, npartitions=2))
    expected = LogisticRegression().fit(features, labels)
    assert_same_model(model, expected)
    assert_array_equal(model.feature_names_in_, list("abcdef"))
    assert_array_equal(model.predict(lazy[list("abcdef")]).compute(), expected.predict(features))


@pytest.mark.parametrize("labels", [y, y > 0])
@pytest.mark.parametrize(
    "method", ["predict", "predict_proba", "predict_log_proba", "decision_function"]
)
def test_predictions_are_lazy(labels, method):
    model = LogisticRegression().fit(X, labels)
    lazy, expected = getattr(model, method)(da.from_array(X, (300, 2))), getattr(model, method)(X)
    model.fit(X[:50], labels[:50])
    assert isinstance(lazy, da.Array)
    assert lazy.shape == expected.shape
    assert_allclose(lazy.compute(), expected)


def test_lengths_must_match():
    with pytest.raises(ValueError, match="inconsistent numbers"):
        LogisticRegression().fit(da.from_array(X, 300), da.from_array(y[1:], 300))


FEATURES = list("abcdef")
TABLE = FRAME.assign(id=np.arange(1000), weight=np.arange(1000) % 4.0, known=X[:, 0] ** 2)
REORDERINGS = {
    "merge": lambda: dd.from_pandas(TABLE[["id", *FEATURES]], 4).merge(
        dd.from_pandas(TABLE.drop(columns=FEATURES)[::-1].reset_index(drop=True), 3), on="id"
    ),
    "shuffle": lambda: dd.from_pandas(TABLE, 4).shuffle("id").reset_index(drop=True),
    "set_index": lambda: dd.from_pandas(TABLE.assign(key=np.arange(1000) % 7), 4).set_index("key"),
}


def check_each_row_keeps_its_label(rows):
    expected = LogisticRegression().fit(TABLE[FEATURES], TABLE.label, TABLE.weight)
    accuracy = expected.score(TABLE[FEATURES], TABLE.label, TABLE.weight)
    for given in (
        (rows[FEATURES], rows.label, rows.weight),
        (rows[[*FEATURES, "label", "weight"]], "label", "weight"),
    ):
        model = LogisticRegression().fit(*given)
        assert_same_model(model, expected)
        assert model.score(*given) == pytest.approx(accuracy)
        assert_allclose(
            np.sort(model.predict_proba(given[0]).compute()[:, 0]),
            np.sort(expected.predict_proba(TABLE[FEATURES])[:, 0]),
            atol=1e-7,
        )


@pytest.mark.parametrize("how", REORDERINGS)
def test_rows_that_dask_reorders(how):
    check_each_row_keeps_its_label(REORDERINGS[how]())


@pytest.mark.parametrize("how", REORDERINGS)
def test_what_cannot_be_paired_is_refused(how):
    rows = REORDERINGS[how]()
    events = (rows.label == "u").astype(int)
    single = rows.repartition(npartitions=1).reset_index(drop=True)
    for given in (
        (rows[FEATURES].persist(), rows.label.persist()),
        (single[FEATURES].persist(), single.label.persist()),
        (rows[FEATURES].persist(), events.persist().values),
        (rows[FEATURES].persist(), events.compute().to_numpy()),
        (rows[FEATURES].persist().to_dask_array(lengths=True), events.persist()),
        (rows[FEATURES].values.persist(), events.values.persist()),
        (rows[FEATURES], rows.label.compute().to_numpy()),
        (rows[FEATURES].to_dask_array(), events.to_dask_array()),
    ):
        with pytest.raises(ValueError, match=r"cannot be aligned.*name its column"):
            LogisticRegression().fit(*given)


def test_indexes_from_two_graphs_must_agree():
    mixed = TABLE.sample(frac=1, random_state=0)
    rows, expected = dd.from_pandas(mixed, 4), LogisticRegression().fit(X, FRAME.label)  # it sorts
    for labels in (mixed.label, dd.from_pandas(mixed.label, 3, sort=False)):
        with pytest.raises(ValueError, match="indices of y and X are not aligned"):
            LogisticRegression().fit(rows[FEATURES], labels)
    for labels in (
        TABLE.label,
        TABLE.label.to_numpy(),
        rows.label.persist(),
        rows.label.repartition(npartitions=7),
    ):
        assert_same_model(LogisticRegression().fit(rows[FEATURES].persist(), labels), expected)


def test_one_graph_is_not_realigned_by_index():
    rows = dd.from_pandas(TABLE, 1).sample(frac=1, random_state=0)
    with pytest.raises(ValueError, match="not aligned"):
        LogisticRegression().fit(rows[FEATURES].reset_index(drop=True), rows.label)


def test_a_frame_with_categories_beside_the_features():
    rows = dd.from_pandas(TABLE.assign(group=["p", "q"] * 500), 4).categorize(["group"])
    check_each_row_keeps_its_label(rows)


@pytest.mark.parametrize("index", [True, False])
def test_some_columns_of_parquet_files(tmp_path, index):
    dd.from_pandas(TABLE, 8).to_parquet(tmp_path, write_index=index)
    rows = dd.read_parquet(tmp_path)
    check_each_row_keeps_its_label(rows)
    events = TABLE.label == "u"
    expected = LogisticRegression().fit(TABLE[FEATURES], events, offset=TABLE.known)
    for labels in (rows.label == "u", events.to_numpy(), da.from_array(events.to_numpy(), 77)):
        model = LogisticRegression().fit(rows[FEATURES], labels, offset=rows.known)
        assert_same_model(model, expected)
    assert_allclose(
        model.decision_function(rows[[*FEATURES, "known"]], offset="known").compute(),
        expected.decision_function(TABLE[FEATURES], offset=TABLE.known),
        atol=1e-6,
    )


def test_only_one_estimator_takes_collections():
    rows = dd.from_pandas(TABLE, 4)
    for fit in (LogisticRegressionCV().fit, OnlineLogisticRegression().fit, logistic_path):
        with pytest.raises(ValueError, match="X is a Dask collection"):
            fit(rows[FEATURES], rows.label)
    with pytest.raises(ValueError, match="y is a Dask collection"):
        LogisticRegression().fit(X, rows.label)


def test_a_search_scores_a_collection():
    search, rows = LogisticRegressionCV(Cs=2).fit(FRAME, "label"), dd.from_pandas(FRAME, 4)
    assert search.score(rows, "label") == pytest.approx(search.score(FRAME, "label"))


@pytest.fixture(scope="module")
def client():
    if "WINEPREFIX" in os.environ and os.name == "nt":
        pytest.skip("a cluster of processes does not start under Wine")
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            processes=True,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def on_cluster(client):
    import dask

    with dask.config.set(scheduler=client):
        yield client


def test_cluster(on_cluster):
    rows = on_cluster.persist(da.from_array(X, (100, 6)))
    model = LogisticRegression(l1_ratio=0.5).fit(rows, y)
    assert_same_model(model, LogisticRegression(l1_ratio=0.5).fit(X, y))
    assert_allclose(model.predict_proba(rows).compute(), model.predict_proba(X))


def test_parquet_and_a_merge_on_a_cluster(on_cluster, tmp_path):
    dd.from_pandas(TABLE, 4).to_parquet(tmp_path)
    check_each_row_keeps_its_label(dd.read_parquet(tmp_path))
    check_each_row_keeps_its_label(REORDERINGS["merge"]().persist())


def test_an_error_in_a_partition_reaches_the_user(on_cluster):
    def broken(block):
        raise OSError("partition unreadable")

    with pytest.raises(OSError, match="partition unreadable"):
        LogisticRegression().fit(da.from_array(X, (500, 6)).map_blocks(broken, meta=X[:0]), y)
    with pytest.raises(ValueError, match="NaN"):
        LogisticRegression().fit(da.from_array(np.where(X > 3, np.nan, X), (500, 6)), y)


def test_a_worker_is_killed_during_the_fit(on_cluster, tmp_path):
    def fatal_on_third_read(block, block_id=None):
        if block_id == (4, 0):
            with open(tmp_path / "reads", "a") as log:
                print(os.getpid(), file=log)
            if len((tmp_path / "reads").read_text().split()) == 3:
                os._exit(1)
        return block

    model = LogisticRegression().fit(
        da.from_array(X, (100, 6)).map_blocks(fatal_on_third_read, meta=X[:0]), y
    )
    readers = (tmp_path / "reads").read_text().split()
    assert len(readers) > 3
    assert readers[2] not in readers[3:]
    assert_same_model(model, LogisticRegression().fit(X, y))
