"""Functions that prepare a pipeline's input, and that can be unpickled without fastlogit.

A function of this package would be pickled by its name. So these are put together from those of
the standard library, NumPy and pandas. pandas' `where` and `mask` take functions as arguments,
which gives them branches.
"""

from __future__ import annotations

import unicodedata
from collections.abc import Callable, Collection
from copy import deepcopy
from functools import partial, reduce
from itertools import repeat
from operator import attrgetter, call, getitem, itemgetter, methodcaller
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from fastlogit._exceptions import import_extra

Function = Callable[[Any], Any]


def _chain(*functions: Function) -> Any:
    steps = make_pipeline(*map(FunctionTransformer, functions))
    return steps.set_output(transform="default").transform


def _unchanged() -> Any:
    return FunctionTransformer().set_output(transform="default").transform


def prepare_input(step: Any, function: Function) -> None:
    """Makes a fitted step pass its input through a function first, in Python only.

    skl2onnx refuses a FunctionTransformer that has a function. It converts other steps from their
    fitted attributes, and so passes over a `transform` that is set on the instance.
    """
    step.transform = _chain(function, partial(type(step).transform, step))


def prepare_refits(step: Any, function: Function) -> None:
    """Makes a step that needs no y pass its input through a function in later fits, clones' too."""
    fit_transform = _chain(function, partial(type(step).fit_transform, step))
    # A pipeline of a frozen step takes y and drops it, and does not check the columns' labels.
    frozen = FrozenEstimator(FunctionTransformer(fit_transform).set_output(transform="default"))
    step.fit_transform = make_pipeline(frozen).fit_transform
    # `clone` rebuilds a step from its parameters, which would lose the methods that are set on the
    # instance. It calls this hook if there is one, and a deep copy binds them to the new step.
    step.__sklearn_clone__ = partial(deepcopy, step)


def keep_output(step: Any) -> None:
    """Makes a step ignore `set_output`, which goes to a spare transformer instead."""
    step.set_output = FunctionTransformer().set_output


def _branch(test: Function, if_true: Function, if_false: Function) -> Function:
    """Stands for `lambda X: if_true(X) if test(X) else if_false(X)`."""
    choose = _chain(test, bool, partial(getitem, {True: if_true, False: if_false}))
    return _chain(
        repeat,  # This gives X as often as it is asked for.
        partial(map, call, [choose, _unchanged()]),  # This gives the chosen function, and then X.
        partial(reduce, call),  # This calls the first with the second.
    )


def by_label(labels: list[Any]) -> Function:
    """Takes a pandas frame's columns by labels that scikit-learn would not take for names."""
    numbered = methodcaller("set_axis", list(range(len(labels))), axis=1)
    select = _chain(attrgetter("loc"), itemgetter((slice(None), labels)), numbered)
    has_columns = _chain(type, dir, methodcaller("__contains__", "columns"))
    return _branch(has_columns, select, _unchanged())  # An array goes by position.


def _each(function: Function) -> Function:
    return methodcaller("map", function)


def _on_objects(*functions: Function) -> Function:
    """Applies functions of a Series to a table of one column, and gives a column of objects."""
    series = partial(import_extra("pandas", "formula").Series, dtype=object)
    as_objects = partial(np.asarray, dtype=object)
    flat, column = methodcaller("ravel"), methodcaller("reshape", -1, 1)
    return _chain(as_objects, flat, series, *functions, as_objects, column)


def through_float32(levels: list[float]) -> Function:
    """Gives each number that rounds to one of these levels in float32 that level."""
    rounded = _chain(methodcaller("astype", np.float32), methodcaller("astype", float))
    is_level = _chain(rounded, methodcaller("isin", levels))
    snap = _on_objects(methodcaller("astype", float), methodcaller("mask", is_level, rounded))
    return _chain(snap, methodcaller("astype", float))


def only_gaps(blanks: Collection[str], other: Any) -> Function:
    """Gives NaN for a gap or for text that folds to one of the `blanks`, and else `other`."""
    is_gap = methodcaller("isna")
    spellings = [*blanks, *(str(blank.encode()) for blank in blanks)]
    fold = _each(str), _each(str.strip), _each(str.casefold)
    is_blank = _chain(*fold, methodcaller("isin", spellings))
    return _on_objects(
        methodcaller("mask", is_blank, np.nan),
        methodcaller("where", is_gap, other),
        methodcaller("mask", is_gap, np.nan),
    )


def folding(kept: list[Any], suffix: str, takes_numbers: bool) -> Function:
    """Strips and recases each value that is not among those `kept`, and adds the suffix.

    Bytes count as their text, and so do numbers if it `takes_numbers`. Others raise a TypeError.
    """
    types, is_kept = import_extra("pandas", "formula").api.types, methodcaller("isin", kept)
    number_tests = (types.is_integer, types.is_float) if takes_numbers else ()
    is_bytes = _chain(_each(type), methodcaller("isin", [bytes, np.bytes_]))
    decode = methodcaller("decode", "utf-8", "surrogateescape")
    decoded = _chain(methodcaller("where", is_bytes, b""), _each(decode))
    fold = _chain(
        methodcaller("mask", is_kept, ""),
        *(methodcaller("mask", _each(test), _each(str)) for test in number_tests),
        methodcaller("mask", is_bytes, decoded),
        _each(str.strip),
        _each(str.casefold),
        _each(partial(unicodedata.normalize, "NFC")),
        _each(methodcaller("__add__", suffix)),
    )
    return _on_objects(methodcaller("where", is_kept, fold))
