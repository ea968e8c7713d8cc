"""A slice of the real tables, and checks that their judge finds faults."""

import pytest

from fastlogit import LogisticRegression
from real_tables.trial import FAULTS, try_table

TABLES = [
    "modeldata/credit_data",  # gaps in numbers and in factors
    "medicaldata/indo_rct",  # a level that separates
    "palmerpenguins/penguins_raw",  # dates as text, ids, free text and odd names
    "carData/Chile",  # several classes, with gaps
    "openintro/births14",
    "ISLR/Wage",  # a constant column
    "datasets/infert",
    "survival/cgd0",  # columns that only two rows have
    "dplyr/starwars",  # more levels than rows
]


def faults_of(name):
    records = []
    try_table(name, records.append)
    assert sum(record["status"] in ("ok", "warned") for record in records) >= 10
    return [record for record in records if record["status"] in FAULTS]


@pytest.mark.parametrize("name", TABLES)
def test_a_real_table_has_no_fault(name):
    assert faults_of(name) == []


def test_a_fit_that_stops_early_is_a_fault(monkeypatch):
    fit = LogisticRegression.fit

    def short_fit(model, *data):
        fit(model, *data).coef_ *= 0.99
        return model

    monkeypatch.setattr(LogisticRegression, "fit", short_fit)
    assert "not the optimum" in {record["kind"] for record in faults_of("datasets/infert")}


def test_an_export_that_disagrees_is_a_fault(monkeypatch):
    monkeypatch.setattr(LogisticRegression, "to_sql", lambda *_: "0.5")
    assert any("DuckDB" in record["step"] for record in faults_of("datasets/infert"))
