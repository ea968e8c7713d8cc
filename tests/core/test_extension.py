"""The extension matches its stubs, and refuses arguments that would make it read out of bounds."""

import ast
import pickle
import re
from pathlib import Path

import numpy as np
import pytest

from fastlogit import _core
from fastlogit._fit.family import Binomial, Multinomial

MATRIX = _core.dense(np.arange(12.0).reshape(4, 3))
TARGETS, SCALING = np.array([0.0, 1, 0, 1]), _core.Scaling(*np.ones((3, 4)))
TWO, THREE = _core.Family.binomial(), _core.Family.multinomial(3)
INDICES, SCORES, Request = (
    np.array([0, 1], np.int32),
    _core.Prediction.scores,
    _core.CurvatureRequest,
)


def in_memory(targets=TARGETS, offsets=None, family=TWO, scaling=SCALING):
    return _core.in_memory(MATRIX, targets, None, offsets, family=family, scaling=scaling)


PROBLEM = in_memory()


def sparse(values, starts, rows, columns=2, by_row=True):
    return _core.sparse(values, INDICES, starts, rows=rows, columns=columns, by_row=by_row)


def job(problem=PROBLEM, **changes):
    given = dict.fromkeys(["l2", "l1", "start"], np.zeros(4)) | {
        "strengths": [1.0],
        "tolerance": 1e-8,
    }
    given |= {"algorithm": _core.Algorithm.cd, "max_iterations": 10, "separated_below": 0}
    return _core.Job(problem, **given | changes)


def stream(*sums):
    shape = {"rows": 4, "stored": 12, "dense_columns": 3, "factors": 0, "family": TWO}
    problem = _core.streamed(lambda theta, request: _core.Sums(*sums), **shape, scaling=SCALING)
    return _core.solve([job(problem)], 1)


def epoch(cells=(4, 1, 5), centre=3, targets=TARGETS, x=MATRIX):
    steps = {"centre": np.zeros(centre), "size": np.ones(3), "rate": 1, "damping": 0.1}
    rows = {"x": x, "targets": targets, "weights": None, "seed": 0, "family": TWO}
    _core.online_epoch(np.zeros(cells), 0, 0, 0, **steps, **rows, intercept=True, threads=1)


@pytest.mark.parametrize(
    "call",
    [
        lambda: _core.dense(np.ones(3)),
        lambda: _core.dense(np.ones((3, 3), np.int8)),
        lambda: _core.dense(np.ones((3, 3), ">f8")),
        lambda: _core.dense(np.ones((6, 6))[::2, ::2]),
        lambda: _core.dense(np.ones((3, 3)), np.ones(2)),
        lambda: sparse(np.ones(1), INDICES * 2, 1),
        lambda: sparse(np.ones(2), INDICES * 2, 5),
        lambda: sparse(np.ones(2), INDICES[:0], -1),
        lambda: sparse(np.ones(2), np.array([0, 2]), 1),
        lambda: sparse(np.ones(4)[::2], INDICES * 2, 1),
        lambda: _core.merge_moments((1, np.ones((4, 3))), (1, np.ones((4, 2)))),
        lambda: MATRIX.moments(np.ones(3), 1),
        lambda: MATRIX.moments(None, 0),
        lambda: MATRIX.predict(np.ones(2), np.ones(1), None, TWO, SCORES, 1),
        lambda: MATRIX.predict(np.ones(0), np.ones(0), None, TWO, SCORES, 1),
        lambda: MATRIX.predict(np.ones(3), np.ones(1), np.ones(3), TWO, SCORES, 1),
        lambda: MATRIX.predict(np.ones(3), np.ones(1), None, TWO, _core.Prediction(7), 1),
        lambda: in_memory(TARGETS[:3]),
        lambda: in_memory(offsets=TARGETS, family=THREE),
        lambda: _core.Family.multinomial(1),
        lambda: _core.Scaling(np.ones(4), np.ones(3), np.ones(4)),
        lambda: _core.Scaling(*np.ones((3, 0))),
        lambda: in_memory(scaling=_core.Scaling(*np.ones((3, 3)))),
        lambda: PROBLEM.sums(np.ones(3), None, 1),
        lambda: PROBLEM.sums(np.ones(4), Request([[0, 4]]), 1),
        lambda: PROBLEM.sums(np.ones(4), Request([[2, 1, 3]]), 1),
        lambda: PROBLEM.sums(np.ones(4), Request([[]]), 1),
        lambda: PROBLEM.sums(np.ones(4), Request([], vector=np.ones(3)), 1),
        lambda: Request([[0]], vector=np.ones(4)),
        lambda: Request([[0]], rows=0),
        lambda: _core.online_assign(np.zeros((4, 1, 5)), 0, 0, 0, np.ones(4), np.ones(3)),
        lambda: job(l2=np.zeros(3)),
        lambda: job(l1=-np.ones(4)),
        lambda: job(upper=np.zeros(3)),
        lambda: job(lower=np.ones(4)),
        lambda: job(start=np.zeros(5)),
        lambda: _core.Strategy().force("quantize", "maybe"),
        lambda: _core.Strategy().force("guess", "on"),
        lambda: job(algorithm=_core.Algorithm(9)),
        lambda: job(l1=np.ones(4), algorithm=_core.Algorithm.lbfgs),
        lambda: stream(1.0, np.ones(3), []),
        lambda: stream(1.0, np.ones(4), []),
        lambda: stream(1.0, np.ones(4), [np.ones((2, 2))]),
        lambda: _core.categorical(INDICES, np.array([-1, 0]), 2),
        lambda: _core.categorical(INDICES - 2, np.array([-1, 0, 1]), 2),
        lambda: _core.categorical(INDICES, np.array([-1, 0, 2]), 2),
        lambda: _core.categorical(INDICES.astype(float), np.array([-1, 0, 1]), 2),
        lambda: _core.tally(INDICES, 1, None),
        lambda: _core.tally(INDICES, 2, np.ones(3)),
        lambda: _core.join_columns([]),
        lambda: _core.join_columns([MATRIX, _core.dense(np.ones((3, 1)))]),
        lambda: _core.Scaling(*np.ones((3, 4)), [3]),
        lambda: epoch(cells=(3, 1, 5)),
        lambda: epoch(cells=(4, 1, 4)),
        lambda: epoch(centre=2),
        lambda: epoch(cells=(4, 3, 5)),
        lambda: epoch(targets=TARGETS[:2]),
        lambda: epoch(x=sparse(np.ones(2), np.array([0, 1, 2, 2], np.int32), 4, 3, False)),
    ],
)
def test_bad_arguments(call):
    with pytest.raises(ValueError, match=r"\w"):
        call()


@pytest.mark.parametrize("family", [Binomial(), Multinomial(np.arange(4))])
def test_both_halves_of_a_family_agree(family):
    core = family.core()
    assert (family.outputs, family.shift_invariant) == (core.outputs, core.shift_invariant)


def test_class_numbers_are_never_used_as_addresses():
    problem = in_memory(TARGETS * 1e9 - 5, family=THREE)
    assert problem.sums(np.zeros(12), None, 1).loss == pytest.approx(4 * np.log(3))


def test_what_travels_to_workers_names_no_instruction_set():
    request = Request([], 5, False, np.arange(4.0))
    sums = PROBLEM.sums(np.ones(4), request, 1)
    blob = pickle.dumps((request, sums, SCALING))
    assert b"_core_" not in blob
    asked, found, scaling = pickle.loads(blob)
    assert (asked.rows, asked.precise, asked.vector.tolist()) == (5, False, [0, 1, 2, 3])
    assert found.loss == sums.loss == in_memory(scaling=scaling).sums(np.ones(4), None, 1).loss
    assert np.array_equal(found.curvature, sums.curvature)


def declared_parameters(function):
    arguments = function.args
    starred = ["*"] * bool(arguments.kwonlyargs)
    return [
        *(one.arg for one in arguments.args),
        *starred,
        *(one.arg for one in arguments.kwonlyargs),
    ]


def bound_parameters(function):
    """pybind11 gives a signature only as the first line of the docstring."""
    return re.findall(r"(?:\(|, )(\w+(?=: )|\*)", function.__doc__.splitlines()[0])


def check_stubs(body, bound, inherited):
    names = set()
    for node in body:
        if isinstance(node, ast.FunctionDef):
            assert bound_parameters(getattr(bound, node.name)) == declared_parameters(node)
        elif isinstance(node, ast.ClassDef):
            is_enum = bool(node.bases)
            check_stubs(
                node.body, getattr(bound, node.name), {"name", "value"} if is_enum else set()
            )
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            names.add(node.name)
        elif isinstance(node, ast.AnnAssign | ast.Assign):
            names.add(getattr(node, "targets", [getattr(node, "target", None)])[0].id)
    found, declared = ({one for one in some if one[0] != "_"} for some in (vars(bound), names))
    assert found - inherited == declared


def test_the_stubs_match_the_module():
    stubs = ast.parse(Path(_core.__file__).with_suffix(".pyi").read_text())
    check_stubs(stubs.body, _core, {"os", "import_module", "find_spec", "instruction_sets"})
