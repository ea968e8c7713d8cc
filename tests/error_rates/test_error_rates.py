"""A quick slice of the simulation, and a check that it finds a fault."""

import pytest

from error_rates.studies import is_fault, rates
from fastlogit import FixedEffectsLogit

SAMPLES = 100


@pytest.mark.parametrize(
    "name",
    [
        "logit, 60 clusters",
        "ologit, survey of 15 strata",
        "one factor, groups of 2",
        "two factors, groups of 8",
    ],
)
def test_intervals_cover_and_tests_keep_their_size(name):
    found = rates(name, SAMPLES)
    assert found.notna().all()
    assert not is_fault(found, SAMPLES).any(), found


def test_the_plain_maximum_of_pairs_is_a_fault(monkeypatch):
    monkeypatch.setattr(FixedEffectsLogit, "_without_bias", lambda _, found, *rest: found)
    assert is_fault(rates("one factor, groups of 2", 20), 20)["slope"]
