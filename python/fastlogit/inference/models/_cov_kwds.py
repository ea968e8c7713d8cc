"""Reads `cov_kwds`: the columns or arrays that give a fit's clusters or its survey design."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from fastlogit._exceptions import listed
from fastlogit._fit.settings import flag
from fastlogit._frames.libraries import dimensions
from fastlogit._frames.reading import frame_of, to_numpy
from fastlogit.inference.covariance._grouping import (
    Clusters,
    Grouping,
    SurveyDesign,
    has_large_cluster,
    label_codes,
)
from fastlogit.inference.data._labelled import check_aligned

if TYPE_CHECKING:
    from fastlogit.inference.models._models import Model

_KEYS = {"cluster": ("groups", "jackknife"), "survey": ("strata", "psu", "fpc")}
_MOST_WAYS_MEANT = 3  # a longer list is the rows' labels


def ways_of(groups: Any) -> list[Any]:
    """A name or an array of labels for each way of clustering."""
    if isinstance(groups, list | tuple) and 0 < len(groups) <= _MOST_WAYS_MEANT:
        return list(groups)
    if dimensions(groups) == 2 and hasattr(groups, "iloc"):
        return [column for _, column in groups.items()]
    if (frame := frame_of(groups)) is not None:
        return list(to_numpy(frame.as_labels("groups")).T)
    return list(np.asarray(groups).T) if dimensions(groups) == 2 else [groups]


def _given(cov_kwds: Mapping[str, Any] | None) -> dict[str, Any]:
    """Those that are columns."""
    given = (cov_kwds or {}).items()
    return {key: value for key, value in given if value is not None and key != "jackknife"}


def given_columns(cov_kwds: Mapping[str, Any] | None) -> list[Any]:
    return [one for value in _given(cov_kwds).values() for one in ways_of(value)]


def _aligned(model: Model, name: str, given: Any) -> Any:
    if isinstance(given, str):
        raise ValueError(f"{name} can name a column only with a formula. Pass its values.")
    used = model._used if model._source is None else None
    if used is not None and dimensions(given) and len(given) == len(used):
        given = given.iloc[used] if hasattr(given, "iloc") else to_numpy(given)[used]
    check_aligned(name, given, model.index)
    return given


def _clusters(model: Model, groups: Any, jackknife: bool | None) -> Clusters:
    if not 1 <= len(ways := ways_of(groups)) <= 2:
        raise ValueError("groups must hold one label for each row, or two for two-way clusters.")
    names = [f"Column {one!r} of groups" if isinstance(one, str) else "groups" for one in ways]
    if model._source is not None:
        ways = [model._source.groups(one, model._used) for one in ways]
    data = model.observations
    ways = [_aligned(model, "groups", one) for one in ways]
    codes = [label_codes(name, one, data.rows)[1] for name, one in zip(names, ways, strict=True)]
    if jackknife is None:
        jackknife = has_large_cluster(codes, data.explicit_weights)
    return Clusters(codes, data.repeats > 0, jackknife)


def _survey(model: Model, given: dict[str, Any]) -> SurveyDesign:
    data = model.observations
    if data.frequencies is not None and "psu" not in given:
        raise ValueError(
            "With freq_weights, cov_type='survey' needs a psu. Pass a survey's weights as "
            "sampling_weights."
        )
    if model._source is None:
        for name, one in given.items():
            _aligned(model, name, one)
        used = np.ones(data.rows, bool) if model._used is None else model._used
    else:
        given, used = model._source.survey_columns(given, model._used)
    strata, psu, fpc = map(given.get, _KEYS["survey"])
    return SurveyDesign(strata, psu, fpc, used, data.repeats > 0)


def read_grouping(
    model: Model, cov_type: str, cov_kwds: Mapping[str, Any] | None
) -> Grouping | None:
    if unknown := set(cov_kwds or {}) - set(_KEYS.get(cov_type, ())):
        raise TypeError(f"cov_type={cov_type!r} takes no {listed(sorted(unknown))} in cov_kwds.")
    given = _given(cov_kwds)
    if cov_type == "survey":
        return _survey(model, given)
    if cov_type == "cluster" and not given:
        raise ValueError("cov_type='cluster' needs cov_kwds={'groups': ...}.")
    if (jackknife := (cov_kwds or {}).get("jackknife")) is not None:
        jackknife = flag("jackknife", jackknife)
    return _clusters(model, given["groups"], jackknife) if given else None
