"""The extension refuses arguments that would make it read out of bounds."""

import numpy as np
import pytest

from fastlogit import _core

MATRIX = _core.dense(np.arange(12.0).reshape(4, 3), None)
TARGETS, SCALING, PENALTY = np.array([0.0, 1, 0, 1]), np.ones((3, 4)), np.zeros((2, 4))
PROBLEM = _core.in_memory(MATRIX, TARGETS, None, None, 1, SCALING)
INDICES = np.array([0, 1], np.int32)


def job(problem=PROBLEM, penalty=PENALTY, bounds=None, start=(0, 0, 0, 0), solver="cd", thinning=1):
    return _core.Job(problem, penalty, bounds, [1.0], start, solver, 1e-8, 10, 0, thinning)


def stream(*answer):
    return _core.solve(
        [job(_core.streamed(lambda theta, request: answer, 4, 3, 12, False, 1, SCALING))],
        1,
        False,
        None,
    )


def epoch(cells=(4, 1, 5), centre=3, targets=TARGETS, x=MATRIX):
    _core.online_epoch(
        np.zeros(cells), 0, 0, 0, np.zeros(centre), np.ones(3), 1, 0.1, True, x, targets, None, 0, 1
    )


@pytest.mark.parametrize(
    "call",
    [
        lambda: _core.dense(np.ones(3), None),
        lambda: _core.dense(np.ones((3, 3), np.int8), None),
        lambda: _core.dense(np.ones((3, 3), ">f8"), None),
        lambda: _core.dense(np.ones((6, 6))[::2, ::2], None),
        lambda: _core.dense(np.ones((3, 3)), np.ones(2)),
        lambda: _core.sparse(np.ones(1), INDICES, INDICES * 2, 1, 2, True),
        lambda: _core.sparse(np.ones(2), INDICES, INDICES * 2, 5, 2, True),
        lambda: _core.sparse(np.ones(2), INDICES, INDICES[:0], -1, 2, True),
        lambda: _core.sparse(np.ones(2), INDICES, np.array([0, 2]), 1, 2, True),
        lambda: _core.sparse(np.ones(4)[::2], INDICES, INDICES * 2, 1, 2, True),
        lambda: _core.merge_moments((1, np.ones((4, 3))), (1, np.ones((4, 2)))),
        lambda: MATRIX.moments(np.ones(3), 1),
        lambda: MATRIX.moments(None, 0),
        lambda: MATRIX.predict(np.ones(2), np.ones(1), None, 0, 1),
        lambda: MATRIX.predict(np.ones(0), np.ones(0), None, 0, 1),
        lambda: MATRIX.predict(np.ones(3), np.ones(1), np.ones(3), 0, 1),
        lambda: MATRIX.predict(np.ones(3), np.ones(1), None, 7, 1),
        lambda: _core.in_memory(MATRIX, TARGETS[:3], None, None, 1, SCALING),
        lambda: _core.in_memory(MATRIX, TARGETS, None, TARGETS, 3, SCALING),
        lambda: _core.in_memory(MATRIX, TARGETS, None, None, 0, SCALING),
        lambda: _core.in_memory(MATRIX, TARGETS, None, None, 1, SCALING[:2]),
        lambda: PROBLEM.sums(np.ones(3), None, 1),
        lambda: PROBLEM.sums(np.ones(4), ([[0, 4]], 10, True, None), 1),
        lambda: PROBLEM.sums(np.ones(4), ([[2, 1, 3]], 10, True, None), 1),
        lambda: PROBLEM.sums(np.ones(4), ([[]], 10, True, None), 1),
        lambda: PROBLEM.sums(np.ones(4), ([], 10, True, np.ones(3)), 1),
        lambda: _core.online_assign(np.zeros((4, 1, 5)), 0, 0, 0, np.ones(4), np.ones(3)),
        lambda: job(penalty=np.zeros(4)),
        lambda: job(bounds=np.zeros(4)),
        lambda: job(bounds=np.ones(8)),
        lambda: job(start=np.zeros(5)),
        lambda: job(thinning=0),
        lambda: job(solver="adam"),
        lambda: job(penalty=PENALTY + 1, solver="lbfgs"),
        lambda: stream(1.0, np.ones(3), []),
        lambda: stream(1.0, np.ones(4), []),
        lambda: stream(1.0, np.ones(4), [np.ones((2, 2))]),
        lambda: epoch(cells=(3, 1, 5)),
        lambda: epoch(cells=(4, 1, 4)),
        lambda: epoch(centre=2),
        lambda: epoch(targets=TARGETS[:2]),
        lambda: epoch(
            x=_core.sparse(np.ones(2), INDICES, np.array([0, 1, 2, 2], np.int32), 4, 3, False)
        ),
    ],
)
def test_bad_arguments(call):
    with pytest.raises(ValueError, match=r"\w"):
        call()


def test_class_numbers_are_never_used_as_addresses():
    problem = _core.in_memory(MATRIX, TARGETS * 1e9 - 5, None, None, 3, SCALING)
    assert problem.sums(np.zeros(12), None, 1)[0] == pytest.approx(4 * np.log(3))
