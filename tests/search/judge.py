"""Judges a fit with NumPy and SciPy alone, by trying to improve on it.

Its tools are ones that the solver does not have: an interior-point method for each Newton step, and
SciPy's L-BFGS-B where a Hessian would be too large. Where rows have two scales, a Hessian would
lose the small ones, so the steps come from a QR factorisation of the rows, and from SciPy's BVLS.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import scipy.linalg
import scipy.optimize
import scipy.sparse as sp

from search.problems import Problem

LARGEST_HESSIAN, MOST_HESSIAN_FLOPS = 3200, 6e10


class Objective:
    """A problem's objective over C. Parameters have a row for each output, the intercept last."""

    def __init__(self, problem: Problem) -> None:
        options, y = problem.options, problem.y
        weights = np.ones(len(y)) if problem.sample_weight is None else problem.sample_weight
        kept = weights > 0
        X = problem.X.astype(float)
        X = sp.csr_array(X) if (X != 0).sum() < np.prod(X.shape) / 15 else _dense(X)
        X, self.y, weights = X[kept], y[kept], weights[kept]
        self.classes = int(y.max()) + 1
        self.outputs = self.classes if self.classes > 2 else 1
        self.offset = 0.0 if problem.offset is None else problem.offset[kept]
        self.has_intercept = options.get("fit_intercept", True)
        self.two_scales = "two-scales" in problem.traits

        unit = np.ones(X.shape[1])
        if options.get("standardize"):
            for first in range(0, len(unit), 64):
                block = _dense(X[:, first : first + 64])
                deviations = block - np.average(block, 0, weights)
                spreads = np.sqrt(np.average(deviations**2, 0, weights))
                unit[first : first + 64] = np.where(np.ptp(block, axis=0) > 0, spreads, 1)
        if options.get("class_weight"):
            totals = np.bincount(self.y, weights)
            weights = weights * (totals.mean() / totals)[self.y]
        self.weights = weights

        # Columns far from zero are centred, or the Hessian would lose its digits.
        lowest, highest = (_flat(extreme(axis=0)) for extreme in (X.min, X.max))
        far = self.has_intercept & ((lowest > 0) | (highest < 0))
        self.centre = np.zeros(X.shape[1])
        self.centre[far] = np.median(_dense(X[:, far]), axis=0)
        ones = np.full((len(self.y), 1), float(self.has_intercept))
        if sp.issparse(X):
            shift = sp.csr_array(np.ones_like(ones)) @ sp.csr_array(self.centre[None])
            self.X = sp.hstack([X - shift, sp.csr_array(ones)], "csr")
        else:
            self.X = np.hstack([X - self.centre, ones])

        def each(by_column: Any, intercept: float) -> np.ndarray:
            return np.tile(np.append(by_column + 0 * unit, intercept), self.outputs)

        strength = options.get("penalty_factor", 1.0) / options["C"]
        share = options.get("l1_ratio", 0)
        self.l1 = each(strength * share * unit, 0)
        self.l2 = each(strength * (1 - share) * unit**2, 0)
        lower, upper = options.get("bounds", (-np.inf, np.inf))
        self.lower, self.upper = each(lower, -np.inf), each(upper, np.inf)

    def parameters(self, coef: np.ndarray, intercept: np.ndarray) -> np.ndarray:
        coef = coef.astype(float)
        return np.column_stack([coef, intercept + coef @ self.centre]).ravel()

    def margins(self, theta: np.ndarray, offset: Any) -> np.ndarray:
        """The log-odds of each row's own class against each class."""
        if self.two_scales:  # terms of 1e10 cancel in a score
            theta = theta.astype(np.longdouble)
        scores = (self.X @ theta.reshape(self.outputs, -1).T).astype(float, copy=False) + offset
        if self.outputs == 1:
            scores = np.column_stack([np.zeros(len(scores)), scores])
        return scores[np.arange(len(scores)), self.y][:, None] - scores

    def _losses(self, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's loss and probabilities."""
        odds = -self.margins(theta, self.offset)
        top = odds.max(axis=1)
        odds = np.exp(odds - top[:, None])
        others = odds.sum(axis=1, where=odds < 1) + ((odds == 1).sum(axis=1) - 1)
        return top + np.log1p(others), odds / (1 + others)[:, None]

    def penalty(self, theta: np.ndarray) -> float:
        return float(self.l1 @ np.abs(theta) + self.l2 @ theta**2 / 2)

    def value(self, theta: np.ndarray) -> float:
        return float(self.weights @ self._losses(theta)[0]) + self.penalty(theta)

    def derivatives(self, theta: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """The value, the gradient of all but the L1 term, and the probabilities."""
        losses, p = self._losses(theta)
        residuals, own = p.copy(), (np.arange(len(p)), self.y)
        residuals[own] = np.expm1(-losses)
        gradient = (self.X.T @ (self.weights[:, None] * residuals[:, -self.outputs :])).T.ravel()
        return self.weights @ losses + self.penalty(theta), gradient + self.l2 * theta, p

    def curvature(self, p: np.ndarray, a: int, b: int) -> np.ndarray:
        """Of each row's loss, by the scores of two outputs."""
        a, b = (k + self.classes - self.outputs for k in (a, b))
        return self.weights * p[:, a] * (np.delete(p, a, 1).sum(axis=1) if a == b else -p[:, b])

    def hessian(self, p: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        columns = [self.X[:, own] for own in chosen.reshape(self.outputs, -1)]
        blocks: list[list[Any]] = [[None] * self.outputs for _ in columns]
        for a in range(self.outputs):
            for b in range(a + 1):
                weighted = columns[b] * self.curvature(p, a, b)[:, None]
                blocks[a][b] = _dense(columns[a].T @ weighted)
                blocks[b][a] = blocks[a][b].T
        return np.block(blocks) + np.diag(self.l2[chosen])

    def hessian_root(self, p: np.ndarray) -> np.ndarray:
        """R, where R'R is the Hessian. A row's diag(p) - pp' is B'B for B = sqrt(p) (I - 1p')."""
        mixes = np.sqrt(self.weights[:, None] * p)[:, :, None] * (np.eye(self.classes) - p[:, None])
        # With the diagonal as minus the rest of its row, 1 - p keeps its digits where p is near 1.
        own = np.arange(self.classes)
        mixes[:, own, own] = 0
        mixes[:, own, own] = -mixes.sum(axis=2)
        root, X = np.diag(np.sqrt(self.l2)), _dense(self.X)
        for mix in mixes[:, :, -self.outputs :].transpose(1, 0, 2):
            rows = (mix[:, :, None] * X[:, None, :]).reshape(len(X), -1)
            root = np.linalg.qr(np.vstack([root, rows], dtype=float), "r")
        return root

    def affords_hessian(self, size: int) -> bool:
        width = self.X.nnz / len(self.y) * 30 if sp.issparse(self.X) else np.inf
        flops = len(self.y) * min(size, width * self.outputs) ** 2
        return size <= LARGEST_HESSIAN and flops <= MOST_HESSIAN_FLOPS


def _dense(X: Any) -> np.ndarray:
    return X.toarray() if sp.issparse(X) else X


def _flat(X: Any) -> np.ndarray:
    return np.ravel(_dense(X))


def _solver(matrix: np.ndarray) -> Any:
    """Solves with a matrix of unit scale, under the least ridge that makes it definite."""
    for ridge in 10.0 ** np.arange(-13, 1):
        try:
            factor = scipy.linalg.cho_factor(
                matrix + np.diag(ridge * np.maximum(np.diag(matrix), 1)), check_finite=False
            )
        except np.linalg.LinAlgError:
            continue
        return lambda vector: scipy.linalg.cho_solve(factor, vector, check_finite=False)
    raise ArithmeticError("the Hessian is not definite")


def _interior_point(H: Any, g: Any, theta: Any, l1: Any, lower: Any, upper: Any) -> np.ndarray:
    """The d that minimises g'd + d'Hd / 2 + l1'|theta + d| with theta + d within the bounds.

    The step is a sum of pieces, up or down and on either side of the kink. Each lies between 0 and
    its room, at a linear price. Units are such that a decrease of 1 is just visible.
    """
    far = 1e6
    up, down = np.minimum(upper - theta, far), np.minimum(theta - lower, far)
    to_kink = np.array([np.clip(-theta, 0, up), np.clip(theta, 0, down)]) * (l1 > 0)
    room = np.vstack([to_kink, np.array([up, down]) - to_kink])
    sign, price = np.array([[1.0], [-1], [1], [-1]]), np.outer([-1, -1, 1, 1], l1)
    live = room > 1e-9
    room = np.where(live, room, 1)
    piece = np.minimum(room / 2, 1)
    slack, low = room - piece, 1 + np.abs(sign * g + price).max() / piece
    high = low * piece / slack
    for _ in range(80):
        d = (sign * piece * live).sum(axis=0)
        slope = sign * (g + H @ d) + price
        barrier = (live * (low * piece + high * slack)).sum()
        if barrier < 1e-2 and np.abs(live * (slope - low + high)).max() < 1e-3:
            break
        give = live / (low / piece + high / slack)
        total = give.sum(axis=0) + 1e-30
        solve = _solver(H + np.diag(1 / total))
        # Mehrotra's (1992) predictor and corrector.
        aim_low = aim_high = np.zeros_like(piece)
        for corrector in (False, True):
            wish = give * (aim_low / piece - aim_high / slack - slope)
            wished = (sign * wish).sum(axis=0)
            move = wish - sign * give * (wished - solve(wished / total)) / total
            to_low = live * ((aim_low - low * move) / piece - low)
            to_high = live * ((aim_high + high * move) / slack - high)
            falls = np.array([-move / piece, move / slack, -to_low / low, -to_high / high])
            length = min(1, 0.995 / max(falls.max(), 1e-9))
            if not corrector:
                aim = (1 - length) ** 2 * barrier / (2 * live.sum())
                aim_low, aim_high = aim - length * move * to_low, aim + length * move * to_high
        piece, slack = piece + length * move, slack - length * move
        low, high = low + length * to_low, high + length * to_high
    return (sign * piece * live).sum(axis=0)


def _newton_step(f: Objective, theta: np.ndarray) -> np.ndarray | None:
    """None if the Hessian is too large."""
    value, gradient, p = f.derivatives(theta)
    held = (theta == 0) & (np.abs(gradient) < 0.9 * f.l1)
    chosen = ~held & (f.lower < f.upper)
    if not f.affords_hessian(chosen.sum()):
        return None
    H = f.hessian(p, chosen)
    # Curvature can vanish where the slope does not.
    sizes = np.maximum(np.diag(H), (np.abs(gradient) - f.l1).clip(0)[chosen] ** 2 / value)
    unit = 1 / np.sqrt(np.where(sizes > 1e-200, sizes, 1))
    H *= np.outer(unit, unit)
    step = np.zeros(len(theta))
    if not f.l1.any() and np.isinf([f.lower, f.upper]).all():
        step[chosen] = -unit * _solver(H)(unit * gradient[chosen])
    else:
        visible = np.sqrt(1e-9 * value)
        g, l1 = (unit * a[chosen] / visible for a in (gradient, f.l1))
        at, lower, upper = (a[chosen] / (unit * visible) for a in (theta, f.lower, f.upper))
        step[chosen] = unit * visible * _interior_point(H, g, at, l1, lower, upper)
    return step


def _least_squares_step(f: Objective, theta: np.ndarray) -> np.ndarray:
    """Newton's step as the d that minimises |R d + inverse(R') g|, within the bounds.

    The L1 term is linear while no parameter changes its sign. Those at zero keep to the side that
    the model's slope prefers after the last solve, since at first the steep directions hide it.
    """
    value, gradient, p = f.derivatives(theta)
    root = f.hessian_root(p)
    sizes = np.maximum(np.linalg.norm(root, axis=0), (np.abs(gradient) - f.l1) / np.sqrt(value))
    unit = 1 / np.where(sizes > 1e-100, sizes, 1)
    # The ridge is at the twelfth digit of R. Without it, exact twins would get endless steps.
    # An L1 term has a slope along those too, which a larger ridge keeps from swamping the rest.
    ridge = np.maximum(1e-12, 0.1 * unit * f.l1 / np.sqrt(value))
    if f.outputs > 1:
        ridge[-1] = 1  # the intercepts must not drift together
    root = np.linalg.qr(np.vstack([root * unit, np.diag(ridge)]), "r")
    step = np.zeros(len(theta))
    for _ in range(4 if f.l1.any() else 1):
        slope = gradient + root.T @ (root @ (step / unit)) / unit
        at_zero = np.abs(theta + step) <= 1e-12 * np.abs(theta)
        side = np.where(at_zero, -np.sign(slope), np.sign(theta + step)) * (f.l1 > 0)
        lower = np.where((side > 0) & (f.upper > 0), np.maximum(f.lower, 0), f.lower)
        upper = np.where((side < 0) & (f.lower < 0), np.minimum(f.upper, 0), f.upper)
        side = np.where(lower >= 0, 1, np.where(upper <= 0, -1, 0))
        target = scipy.linalg.solve_triangular(root, -unit * (gradient + side * f.l1), "T")
        limits = (lower - theta) / unit, (upper - theta) / unit
        step = unit * scipy.optimize.lsq_linear(root, target, limits, "bvls", tol=1e-30).x

    # BVLS stops when one parameter alone gains nothing, though it might with its twin. So the step
    # that moves only the parameters off their kinks and bounds is tried too.
    free = ((theta != 0) | (f.l1 == 0)) & (f.lower < theta) & (theta < f.upper)
    on_face, slope = np.zeros(len(theta)), unit * (gradient + np.sign(theta) * f.l1)
    if free.any():
        factor = np.linalg.qr(root[:, free], "r"), False
        on_face[free] = -unit[free] * scipy.linalg.cho_solve(factor, slope[free])

    def lowest_along(own: np.ndarray) -> float:
        return min(f.value(np.clip(theta + own / 8**cut, f.lower, f.upper)) for cut in range(4))

    return min(step, on_face, key=lowest_along)


def _quasi_newton(f: Objective, theta: np.ndarray) -> np.ndarray:
    """Moves each parameter on its side of zero, or to the side that its slope prefers."""
    value, gradient, p = f.derivatives(theta)
    squares = f.X * f.X
    diagonal = np.concatenate([squares.T @ f.curvature(p, k, k) for k in range(f.outputs)]) + f.l2
    unit = np.sqrt(1e-6 * value / np.maximum(diagonal, 1e-9 * diagonal.mean() + 1e-200))
    side = np.where(theta != 0, np.sign(theta), -np.sign(gradient)) * (f.l1 > 0)
    lower = np.where(side > 0, np.maximum(f.lower, np.minimum(theta, 0)), f.lower)
    upper = np.where(side < 0, np.minimum(f.upper, np.maximum(theta, 0)), f.upper)

    def scaled(x: np.ndarray) -> tuple[float, np.ndarray]:
        found, slope, _ = f.derivatives(theta + unit * x)
        return 1e6 * (found / value - 1), 1e6 * unit * (slope + side * f.l1) / value

    found = scipy.optimize.minimize(
        scaled,
        np.zeros(len(theta)),
        jac=True,
        method="L-BFGS-B",
        bounds=scipy.optimize.Bounds((lower - theta) / unit, (upper - theta) / unit),
        options={"maxfun": 100, "ftol": 0, "gtol": 0},
    )
    return theta + unit * found.x


def improve(f: Objective, theta: np.ndarray, enough: float) -> tuple[np.ndarray, bool]:
    """The best point found, and whether Newton's steps came to rest there.

    It stops once it has gained a share `enough` of the objective.
    """
    start = value = f.value(theta)
    for _ in range(15):
        if (step := (_least_squares_step if f.two_scales else _newton_step)(f, theta)) is None:
            return _quasi_newton(f, theta), False
        if not np.isfinite(step).all():
            raise ArithmeticError("the judge's step is not finite")

        def along(length: float, theta: Any = theta, step: Any = step) -> np.ndarray:
            return np.clip(theta + length * step, f.lower, f.upper)

        # A saturating row holds a step to one unit of its score, so longer ones are tried too.
        length, best = 1.0, f.value(along(1))
        while not best <= value * (1 + 1e-13) and length > 1e-6:
            best = f.value(along(length := length / 4))
        while 1 <= length < 16 and (further := f.value(along(2 * length))) < best:
            length, best = 2 * length, further
        gained, at_rest = value - best, np.abs(f.margins(step, 0)).max() < 0.1
        if gained > 0:
            theta, value = along(length), best
        if at_rest and gained < 0.03 * enough * value:
            return theta, True
        if start - value > enough * value or gained <= 1e-15 * value:
            break
    return theta, False


def has_optimum(f: Objective, theta: np.ndarray) -> bool:
    """True only where it is certain: no direction is free, or the rows at rest span them all."""
    free = (f.l1 + f.l2 == 0) & (np.isinf(f.lower) | np.isinf(f.upper))
    if not free.reshape(f.outputs, -1)[:, :-1].any():
        return True
    if not f.affords_hessian(len(theta)):
        return False
    theta, at_rest = improve(f, theta, np.inf)
    p = f.derivatives(theta)[2]
    at_optimum, uniform = f.hessian(p, free), f.hessian(np.full_like(p, 1 / f.classes), free)
    unit = 1 / np.sqrt(np.diag(uniform) + 1e-200)
    flat = [
        np.sum(np.linalg.eigvalsh(H * np.outer(unit, unit)) < 1e-11) for H in (at_optimum, uniform)
    ]
    return at_rest and flat[0] == flat[1]


def is_separated(f: Objective, theta: np.ndarray) -> bool:
    """True only where it is certain: one free coefficient raises some margins and lowers none."""
    free = (f.l1 + f.l2 == 0).reshape(f.outputs, -1)
    may_rise, may_fall = (free & np.isinf(side).reshape(free.shape) for side in (f.upper, f.lower))
    members = (f.y[:, None] == np.arange(f.classes)[-f.outputs :]).astype(float)
    positive, negative = (f.X > 0).T, (f.X < 0).T
    helped = (positive @ members + negative @ (1 - members)).T
    hurt = (negative @ members + positive @ (1 - members)).T
    if (may_rise & (helped > 0) & (hurt == 0) | may_fall & (hurt > 0) & (helped == 0)).any():
        return True
    return bool(
        (may_rise & may_fall).all() and (f.margins(theta, 0) > 0).sum(axis=1).min() == f.classes - 1
    )
