"""A result's effects of variables on the probabilities, with errors by the delta method."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import product
from math import prod
from typing import Any, ClassVar

import numpy as np

from fastlogit._exceptions import listed, warn
from fastlogit._fit.settings import choice
from fastlogit._types import Floats
from fastlogit.inference.covariance._grouping import SurveyDesign
from fastlogit.inference.covariance._wald import SINGULAR, wald_table
from fastlogit.inference.data._labelled import frame
from fastlogit.inference.data._variables import Variable, columns_of
from fastlogit.inference.effects._averages import (
    Average,
    Averager,
    Cells,
    Setting,
    Slope,
    check_size,
)
from fastlogit.inference.effects._estimability import whitener_of
from fastlogit.inference.effects._margins import MarginalEffects
from fastlogit.inference.effects._requests import (
    COMPARISONS,
    Effect,
    checked_values,
    chosen,
    compared,
    contrasts,
    shown,
)
from fastlogit.inference.models._population import Population, by_names
from fastlogit.inference.models._predictions import Predictions

_HEADS = ["estimate", "std_error", "statistic", "p_value", "conf_low", "conf_high"]
# The delta method sees neither the doubt of separated rows, nor the variance that a single cluster
# hides. These are the shares of its error that may be passed over.
_NOTABLE_DOUBT, _UNMEASURED = 0.5, 0.3
_INFINITE_DOUBT = 1e3  # as of the logarithm of a mean that is at 0
_AT_LIMIT = 1e-9  # a separated mean that is nearer to 0 only shows where the solver stopped
_MOST_FLOPS, _UNIT_SUMS = 1e10, 1 << 22


class Effects(Predictions):
    _without_effects: ClassVar[str | None] = None  # the reason, for a model that has none

    def _averaged_outcomes(self) -> Sequence[int]:
        return range(len(self._levels)) if self._classes else [1]

    def _population(self, newdata: Any, offset: Any, by: Any) -> Population:
        if self._without_effects:
            raise ValueError(self._without_effects)
        population = Population(self, self._new_table(newdata, by_names(by)), offset)
        population.split(by)
        return population

    def _measure_separation(self) -> None:
        """Sets `_whitener`, which needs the fit's rows. Without it every doubt is 1."""
        count = self._undetermined.shape[1]
        if not count or self._whitener is not None or self.model is None:
            return
        data, judge, gram = self._rows()[0], self._estimability(), np.zeros((count, count))
        if data.rows * len(self._levels) * count**2 > _MOST_FLOPS:
            return
        roots = np.sqrt(data.sizes_of_rows)
        for place, rows, scores in self._scored_blocks(data.design, data.offsets):
            moves = (judge.open_moves(rows, scores)[1] * roots[place, None]).reshape(-1, count)
            gram += moves.T @ moves
        self._whitener = whitener_of(gram)

    def _design_errors(self, average: Average, cells: Cells, along_bread: Floats) -> Floats:
        """A survey's, by linearisation (Graubard and Korn 1999).

        A sampling unit moves a mean both through the coefficients and by being among its rows.
        """
        design, scores = self._grouping, self._unit_scores
        assert isinstance(design, SurveyDesign)
        assert scores is not None
        groups, outcomes = average.values.shape
        errors, step = np.empty((groups, outcomes)), max(_UNIT_SUMS // len(scores) // outcomes, 1)
        along_bread = along_bread.reshape(groups, outcomes, -1)
        for first in range(0, groups, step):
            sums = np.tensordot(scores, along_bread[first : first + step], (1, 2))
            own = (cells.groups >= first) & (cells.groups < first + step)
            sums[cells.units[own], cells.groups[own] - first] += average.by_cell[own]
            deviations = design.deviations(sums.reshape(len(sums), -1))
            errors[first : first + step] = np.linalg.norm(deviations, axis=0).reshape(-1, outcomes)
        return errors.ravel()

    def _with_errors(
        self, average: Average, cells: Cells | None, is_slope: bool
    ) -> tuple[Floats, Floats]:
        """The error is NaN where the delta method cannot measure the uncertainty."""
        gradient = average.gradient.reshape(average.values.size, -1)
        values, doubt = average.values.ravel().copy(), average.doubt.ravel()
        values[~np.isfinite(values) | (doubt > _INFINITE_DOUBT)] = np.nan
        gradient = np.where(np.isnan(values)[:, None], 0, gradient)
        factor, along_bread = self._factors_of(gradient)
        errors, own = np.linalg.norm(factor, axis=1), np.linalg.norm(along_bread, axis=1)
        unknown = errors < SINGULAR * own
        if cells is not None:
            errors = self._design_errors(average, cells, along_bread)
        if self._unsupported is not None:
            unknown |= np.linalg.norm(gradient @ self._unsupported, axis=1) > _UNMEASURED * own
        # A probability at 0 or 1 has no slope in the coefficients, and would pass for certain.
        is_doubtful = doubt > _NOTABLE_DOUBT * errors
        values[is_doubtful & (np.abs(values) < _AT_LIMIT)] = 0
        values[is_doubtful & is_slope] = np.nan
        errors[unknown | is_doubtful | np.isnan(values)] = np.nan
        return values.reshape(average.values.shape), errors.reshape(average.values.shape)

    def _estimates(
        self,
        population: Population,
        variables: Mapping[Any, Variable],
        effects: list[Effect],
        comparison: str = "difference",
        centre: Setting | None = None,
    ) -> Floats:
        """Values and errors, of shape (2, effects, groups, outcomes)."""
        wanted = {id(one): one for e in effects for one in (e.quantity, e.against) if one}
        outcomes = self._averaged_outcomes()
        self._measure_separation()
        cells = population.cells() if centre is None else None
        averager = Averager(
            self._estimability(),
            self._dropped,
            outcomes,
            len(population.keys),
            list(wanted.values()),
            cells,
        )
        if centre is None:
            averages = averager.over(population.blocks(variables))
        else:
            fixed = {one.name: value for one, value in centre.changes}
            averages = averager.at_mean(population.blocks(variables, fixed), centre)
        found, pairs = dict(zip(wanted, averages, strict=True)), []
        for effect in effects:
            average = found[id(effect.quantity)]
            if effect.against is not None:
                average = compared(average, found[id(effect.against)], comparison)
            own = effect.quantity
            if isinstance(own, Slope) and not own.variable.is_linear:
                if average.has_no_value:
                    warn(
                        f"{effect.term!r} has an infinite slope in some rows. Use avg_comparisons."
                    )
                elif not average.moved.any() and not population.has_slope(own.variable):
                    warn(f"{effect.term!r} enters only in steps. Use avg_comparisons.")
                    average.values[:] = np.nan
            elif average.has_no_value:
                warn(f"A term has no value at some of those asked for {effect.term!r}.")
            pairs.append(self._with_errors(average, cells, isinstance(own, Slope)))
        shape = len(effects), 2, len(population.keys), len(outcomes)
        return np.reshape(pairs, shape).swapaxes(0, 1)

    def _effect_frame(
        self,
        population: Population,
        effects: list[Effect],
        alpha: float,
        comparison: str = "difference",
        settings: list[Any] | None = None,
    ) -> Any:
        """`settings` names the variables whose values get columns of their own."""
        moved = {one.name: one for effect in effects for one in effect.quantity.variables}
        values, errors = self._estimates(population, moved, effects, comparison)
        table = wald_table(values.ravel(), errors.ravel(), alpha, self._t_df)
        if comparison == "ratio":
            table[:, [0, 4, 5]] = np.exp(table[:, [0, 4, 5]])
            table[:, 1] *= table[:, 0]
        if settings is not None:  # they are probabilities
            table[:, 4:] = table[:, 4:].clip(0, 1)
        outcomes = [(one,) for one in self._classes] if self._classes else [()]
        labels = [
            (effect.term, effect.contrast, *outcome, *key, *effect.values)
            for effect, key, outcome in product(effects, population.keys, outcomes)
        ]
        heads = ["term", "contrast", *["group"] * bool(self._classes)]
        for name in [*population.by, *(settings or ())]:
            kind = "by" if len(heads) < 2 + bool(self._classes) + len(population.by) else "set"
            heads.append(f"{name}_{kind}" if name in heads or name in _HEADS else name)
        return frame(labels, None, heads).join(frame(table, None, _HEADS))

    def avg_slopes(
        self,
        variables: Any = None,
        by: Any = None,
        *,
        newdata: Any = None,
        offset: Any = None,
        alpha: float = 0.05,
    ) -> Any:
        """The mean slope of the probability in each variable, through every term that uses it.

        Factors and columns of 0 and 1 give differences from their reference. The frame has `term`,
        `contrast`, `estimate`, `std_error`, `statistic`, `p_value`, `conf_low` and `conf_high`, and
        for more outcomes the outcome as `group`.

        Parameters
        ----------
        variables : name or list of names, default=None
            All of them by default.
        by : name or list of names, default=None
            Columns of the data. Each of their groups gets its own mean, and so do missing values.
        newdata : table, default=None
            The rows to average over, in place of the fit's. Incomplete ones are left out. They are
            weighted by a formula's columns of weights or counts, if they have them.
        offset : array, default=None
            As in `predict`.
        alpha : float, default=0.05
            One minus the coverage.
        """
        if isinstance(variables, Mapping):
            raise ValueError("avg_slopes takes names. To give values, use avg_comparisons.")
        population, effects = self._population(newdata, offset, by), []
        for variable, _ in chosen(variables, population.variables()):
            if variable.contrasted:
                effects += contrasts(variable, None, "difference")
            else:
                effects.append(Effect(variable.name, "dY/dX", Slope(variable)))
        return self._effect_frame(population, effects, alpha)

    def avg_comparisons(
        self,
        variables: Any = None,
        comparison: str = "difference",
        by: Any = None,
        *,
        newdata: Any = None,
        offset: Any = None,
        alpha: float = 0.05,
    ) -> Any:
        """The mean probability with everyone at one value of a variable, against that at another.

        The other parameters and the frame are as in `avg_slopes`.

        Parameters
        ----------
        variables : name, list of names or dict, default=None
            A factor goes from its reference to each level, and a number from x to x + 1. A dict
            gives a variable another step, or two values `(from, to)`.
        comparison : {"difference", "ratio", "lnratio", "lnor"}, default="difference"
            Of the two means. A ratio's test against 1 and its interval are made on the log scale.
        """
        choice("comparison", comparison, tuple(COMPARISONS))
        population = self._population(newdata, offset, by)
        effects = [
            effect
            for variable, said in chosen(variables, population.variables())
            for effect in contrasts(variable, said, comparison)
        ]
        return self._effect_frame(population, effects, alpha, comparison)

    def avg_predictions(
        self,
        variables: Any = None,
        by: Any = None,
        *,
        newdata: Any = None,
        offset: Any = None,
        alpha: float = 0.05,
    ) -> Any:
        """The mean probability. The other parameters and the frame are as in `avg_slopes`.

        Parameters
        ----------
        variables : name, list of names or dict, default=None
            Everyone is set to each combination of their values, which gives standardised risks.
            Those are a factor's levels, a number's extremes and quartiles, or what a dict lists. A
            number of up to five values gets them all.
        """
        population, grids = self._population(newdata, offset, by), []
        for variable, said in (
            [] if variables is None else chosen(variables, population.variables())
        ):
            values = variable.contrasted if said is None else checked_values(variable, said)
            if values is None:
                values = population.typical_values(variable, [0, 0.25, 0.5, 0.75, 1])
            grids.append([(variable, value) for value in values])
        # The combinations multiply, so they are counted before they are listed.
        shape = len(population.keys), len(self._averaged_outcomes()), self._link().params.size
        check_size(prod(map(len, grids)), *shape)
        names = [grid[0][0].name for grid in grids]
        term, effects = ", ".join(map(str, names)), []
        for changes in product(*grids):
            given = tuple(value for _, value in changes)
            effects.append(
                Effect(term, ", ".join(map(shown, given)), Setting(changes), None, given)
            )
        return self._effect_frame(population, effects, alpha, settings=names)

    def get_margeff(
        self, at: str = "overall", method: str = "dydx", dummy: bool = False
    ) -> MarginalEffects:
        """Effects on the probability, in statsmodels' form.

        A formula's variable that has several columns, or shares one, moves through them all, as in
        `avg_slopes`. So does a computed factor. Any other column moves by itself, under its own
        name.

        Parameters
        ----------
        at : {"overall", "mean"}, default="overall"
            The average of the rows' effects, or the effect at the average row.
        method : {"dydx"}, default="dydx"
            The change in probability for a unit of the variable.
        dummy : bool, default=False
            For factors and columns of 0 and 1, give the change from the reference, not the slope.
        """
        choice("method", method, ("dydx",))
        choice("at", at, ("overall", "mean"))
        population = self._population(None, None, None)
        spread_out, tied_columns = _margin_variables(population, at, dummy)
        covered = set(columns_of(spread_out.values()).tolist())
        alone = [
            one for one in population.column_variables().values() if one.columns[0] not in covered
        ]
        stuck = [one.name for one in alone if one.columns[0] in tied_columns]
        effects = []
        for one in sorted([*spread_out.values(), *alone], key=lambda one: one.columns[0]):
            for level in one.levels[1:] if one.levels else [1]:
                is_plain = one.factor is None or (one.levels == [False, True] and level is True)
                name = str(one.factor or one.name) if is_plain else f"{one.factor}[T.{level}]"
                if dummy and one.contrasted:
                    low = Setting([(one, one.contrasted[0])])
                    effects.append(Effect(name, "", Setting([(one, level)]), low))
                else:
                    effects.append(Effect(name, "", Slope(one, level)))
        centre = Setting(
            [
                (one, _mean(population, name))
                for name, one in spread_out.items()
                if at == "mean" and one.levels is None
            ]
        )
        found = self._estimates(
            population, spread_out, effects, centre=centre if at == "mean" else None
        )[:, :, 0]
        found[:, [effect.term in stuck for effect in effects]] = np.nan
        values, errors = found if self._classes else found[..., 0]
        return MarginalEffects(
            values,
            errors,
            [effect.term for effect in effects],
            self._classes and [f"{self._response}={one}" for one in self._classes],
            [("Dep. Variable", self._response), ("At", at)],
            self._t_df,
        )


def _margin_variables(
    population: Population, at: str, dummy: bool
) -> tuple[dict[Any, Variable], Any]:
    """What moves several columns, and the columns that must not move alone."""
    if population.formula is None:
        return {}, []
    from fastlogit.inference.formula._margin_variables import margin_variables

    found = margin_variables(population.formula, population.variables(), dummy)
    if found.tied:
        cause = (
            f"{listed(found.tied)} cannot move alone, nor through the other columns that depend on "
            "the same value. Compute that value as a column before the fit."
        )
        if at == "mean":  # The mean of a square is not the square at the mean.
            raise ValueError(f"There is no average row, as {cause}")
        warn(f"Some effects are NaN or left out, as {cause}")
    return found.spread_out, found.tied_columns


def _mean(population: Population, name: Any) -> float:
    values = np.ma.masked_invalid(np.asarray(population.values(name), float))
    return float(np.ma.average(values, weights=population.weights[population.rows]))
