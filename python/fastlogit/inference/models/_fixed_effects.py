"""The logit with absorbed fixed effects, and its result."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.special import expit

from fastlogit._data.design import Design
from fastlogit._exceptions import import_extra, listed
from fastlogit._fit.settings import choice
from fastlogit._types import Flags, Floats, Integers
from fastlogit.inference.covariance._grouping import Clusters, Grouping
from fastlogit.inference.covariance._sandwich import Units
from fastlogit.inference.data._groups import Combinations, column_names, find_keys, read_factors
from fastlogit.inference.data._labelled import labelled
from fastlogit.inference.effects._diagnostics import Prediction
from fastlogit.inference.likelihood._nesting import NOT_NESTED
from fastlogit.inference.models._results import BinaryResiduals
from fastlogit.inference.models._structured_model import StructuredModel
from fastlogit.inference.models._structured_results import StructuredResults
from fastlogit.inference.structured._estimate import Maximum
from fastlogit.inference.structured._fixed_effects import FixedEffectsRows, bias_corrected

_SHORT = 30  # observations for each level, on average: the bias is then over 3%
_LARGEST_CORRECTION = 0.25  # of the slopes; from there on it overshoots


class FixedEffectsLogitResults(BinaryResiduals, StructuredResults):
    """The result of a fit with fixed effects: as `LogitResults`, without effects and influence.

    `df_model`, `df_resid`, `aic` and the null model are those of the same model with dummies. The
    summary tests the slopes together, by Wald's test.
    """

    __module__ = "fastlogit"
    _without_effects = (
        "Effects on the probability rest on the fixed effects, which have no standard errors, and "
        "on the dropped levels, which have no estimates. Use odds_ratios(), or C(g) for a small "
        "factor."
    )
    _absorbed: int  # free effects
    _factors: dict[str, dict[str, Any]]  # the fields of each one's Combinations
    _effects: dict[str, Floats]
    _alias_effects: dict[str, Floats]  # that go with the aliases of the dropped columns
    _links: list[tuple[str, str, Integers, Integers]]  # of the factors that are not all connected
    _limits_by_levels: tuple[Integers, Floats]  # the combinations that are predicted perfectly

    @property
    def _rank(self) -> int:
        return super()._rank + self._absorbed

    @property
    def _shows_ratio(self) -> bool:
        return False

    @property
    def _trusts_likelihood(self) -> bool:
        return self.method == "MLE" and super()._trusts_likelihood

    def _require_likelihood(self, instead: str) -> None:
        if self.method != "MLE":
            raise ValueError(f"Corrected slopes are not the likelihood's maximum. Use {instead}.")
        super()._require_likelihood(instead)

    def fixed_effects(self) -> dict[str, Any]:
        """A series of each factor's effects by level, without the dropped levels.

        Only sums that rows connect are identified. So the first factor carries the constant, and
        each other one has an effect of 0 at the first level of each connected set.
        """
        pd, found = import_extra("pandas", "formula"), {}
        for name, fields in self._factors.items():
            levels = Combinations(**fields)
            columns = [own[at] for own, at in zip(levels.values, levels.keys.T, strict=True)]
            index = (
                pd.MultiIndex.from_arrays(columns, names=levels.columns)
                if columns[1:]
                else pd.Index(columns[0], name=name)
            )
            found[name] = pd.Series(self._effects[name], index, name=name, copy=True)
        return found

    def _estimable(self, design: Design) -> Flags:
        return np.ones(design.rows, bool)  # only a row's levels can tell

    def _other_columns(self) -> list[Any]:
        labels = (name for fields in self._factors.values() for name in fields["columns"])
        return [*super()._other_columns(), *labels]

    def _new_levels(self, exog: Any, given: Any, rows: int, index: Any) -> dict[str, Integers]:
        if names := column_names(given):
            given = self._table_columns(exog, names, "fixed_effects")
        elif given is None:
            given = {
                name: self._table_columns(exog, fields["columns"], "fixed_effects")
                for name, fields in self._factors.items()
            }
        read = read_factors("fixed_effects", given, rows, index)
        if list(read) == [f"f{k + 1}" for k in range(len(self._factors))]:
            read = dict(zip(self._factors, read.values(), strict=True))
        if missing := [name for name in self._factors if name not in read]:
            raise ValueError(f"fixed_effects lacks {listed(missing)}.")
        return {
            name: Combinations(**fields).find(read[name]) for name, fields in self._factors.items()
        }

    def predict(
        self,
        exog: Any = None,
        *,
        offset: Any = None,
        which: str = "mean",
        fixed_effects: Any = None,
    ) -> Any:
        """Probabilities with the fixed effects, for new rows or for those that the fit used.

        A row gives NaN if a level was dropped or unseen, or if no rows connect its levels.

        Parameters
        ----------
        exog, offset, which
            As in `LogitResults.predict`.
        fixed_effects : array, table or dict, default=None
            The new rows' labels. By default, their columns of the names that the fit's had.
        """
        linear = choice("which", which, ("mean", "linear")) == "linear"
        exog = self._new_table(exog, column_names(fixed_effects))
        design, offsets, index, known = self._new_rows(exog, offset)
        if exog is None and fixed_effects is None:
            data: Any = self._rows()[0]
            codes = {name: own.codes for name, own in data.groups.items()}
        else:
            codes = self._new_levels(exog, fixed_effects, design.rows, index)
            known = np.all([own >= 0 for own in codes.values()], axis=0) & (
                True if known is None else known
            )
            for first, second, of_first, of_second in self._links:
                known &= of_first[codes[first]] == of_second[codes[second]]
            if self._aliases is not None:
                moves = sum(self._alias_effects[name][own] for name, own in codes.items())
                known &= (np.abs(self._alias_scores(design) + moves) <= self._aliases[1]).all(
                    axis=1
                )
        scores = self._linear(design, offsets, known)
        scores += sum(self._effects[name][own] for name, own in codes.items())
        keys, limits = self._limits_by_levels
        if len(keys):
            found = find_keys(keys, codes.values())
            scores = np.where(found < 0, scores, limits[found])
        return labelled(scores if linear else expit(scores), None if exog is None else index)

    def get_prediction(
        self, exog: Any = None, *, offset: Any = None, which: str = "mean"
    ) -> Prediction:
        """Refused, as the fixed effects have no standard errors."""
        raise ValueError(
            "Absorbed effects have no standard errors, so predictions have no intervals. Use "
            "predict(), or C(g) for a small factor."
        )

    def _nuisance_nests(self, restricted: Any, order: Any) -> list[Floats] | None:
        theirs = restricted._rows()[0]
        effects = np.random.default_rng(0).standard_normal(theirs.levels_in_all)
        return [theirs.effects_of_rows(effects)[order]]

    def _check_nests(self, restricted: Any) -> None:
        is_stored = self.model is None or restricted.model is None
        if is_stored and not set(restricted._factors) <= set(self._factors):
            raise ValueError(
                f"{NOT_NESTED}, as far as stored results can show: it has other effects."
            )
        super()._check_nests(restricted)


class FixedEffectsLogit(StructuredModel):
    """`Logit` with an effect for each level of some factors, which are absorbed, as in R's `feglm`.

    `logit("y ~ x | person + month", data)` makes one. `exog` needs no constant. Levels whose
    outcome never varies are dropped. The rest is as in `Logit`.

    Parameters
    ----------
    fixed_effects : array, table or dict
        The rows' labels, with a column for each factor. In a dict each value is one factor, and a
        table's columns are crossed.
    """

    __module__ = "fastlogit"
    results = FixedEffectsLogitResults
    observations: FixedEffectsRows
    _spanning = "the fixed effects"

    def __init__(
        self,
        endog: Any,
        exog: Any,
        offset: Any = None,
        *,
        fixed_effects: Any,
        freq_weights: Any = None,
        sampling_weights: Any = None,
        trials: Any = None,
    ) -> None:
        beside = {
            "freq_weights": freq_weights,
            "sampling_weights": sampling_weights,
            "trials": trials,
        }
        endog, exog = self._aligned(endog, exog, offset=offset, **beside)
        self._hold(
            FixedEffectsRows(endog, exog, fixed_effects, offset, index=self.index, **beside), endog
        )

    @classmethod
    def _for_source(cls, source: Any) -> type[Any]:
        if not source.absorbed:
            raise ValueError("The fixed effects come after a bar, as in 'y ~ x | person'.")
        return cls

    def _check_method(self, method: Any) -> str:
        if method != "bias_corrected":
            return super()._check_method(method)
        data = self.observations
        if (count := len(data.finest())) > 2:
            raise ValueError(
                f"The bias correction is known for one or two factors, and there are {count}."
            )
        if data.sampling is not None or data.has_bare_shares:
            raise ValueError(
                "The bias depends on each level's number of trials, which sampling weights and "
                "shares without trials do not give."
            )
        return "bias_corrected"

    def _maximum(self, method: str, maxiter: int, start: Floats | None, tol: float) -> Maximum:
        found = super()._maximum(method, maxiter, start, tol)
        if method != "bias_corrected":
            return found
        if found.separation is not None:
            raise ValueError(
                "The outcomes are separated, so there are no finite slopes to correct."
            )
        return bias_corrected(found, maxiter)

    def _units(self, grouping: Grouping | None, rank: int) -> Units:
        data = self.observations
        ways = grouping.ways if isinstance(grouping, Clusters) else []
        return Units(data.repeats, rank + data.parameters_beside(ways))

    def _own_notes(self, result: Any, estimate: Any) -> list[str]:
        data, notes = self.observations, super()._own_notes(result, estimate)
        counts = {name: own.count for name, own in data.groups.items()}
        notes.append(
            f"Fixed effects: {', '.join(f'{name} ({n} levels)' for name, n in counts.items())}."
        )
        if data.kept is not None:
            lost = ", ".join(f"{n} of {name}" for name, n in data.dropped_levels.items() if n)
            notes.append(
                f"{np.count_nonzero(~data.kept)} rows were dropped, as they have no weight or "
                f"their level's outcome never varies. Levels dropped: {lost or 'none'}."
            )
        if certain := np.count_nonzero(~data.open_rows):
            notes.append(
                f"Two factors together predict {certain} rows perfectly, so the effects are finite "
                "only within the sets that other rows connect. The slopes are at their limits, and "
                "their errors are valid."
            )
        name = max(counts, key=counts.__getitem__)
        length = data.totals.sum() / counts[name]
        if result.method != "MLE":
            notes.append("The slopes are corrected for the leading bias of short groups.")
        elif length < _SHORT and data.slopes:
            remedy = (
                "fit(method='bias_corrected'), or clogit"
                if length >= 6
                else "clogit, as they are too short even for fit(method='bias_corrected')"
            )
            notes.append(
                f"A level of {name} has {length:.3g} observations on average. Groups so short bias "
                f"the slopes away from 0. See {remedy}."
            )
        return notes

    def _own_warnings(self, estimate: Any) -> list[str]:
        change, size = estimate.found.correction or (0, 0)
        if change <= max(_LARGEST_CORRECTION * size, 1):
            return []
        return [
            f"The correction is {change / size:.0%} of the slopes, which is too much for its "
            "first-order theory: the groups are too short or the effects too strong. Use clogit, "
            "with any small factor as a term."
        ]

    def _result(self, estimate: Any, maxiter: int, cov_type: str, grouping: Grouping | None) -> Any:
        result, data = super()._result(estimate, maxiter, cov_type, grouping), self.observations
        result._absorbed = data.absorbed
        result._effects = data.normalised(estimate.found.fit.at.nuisance)
        result._factors = {name: dict(vars(own.levels)) for name, own in data.groups.items()}
        result._links = [tuple(link) for link in data.links if not link.is_whole]
        result._limits_by_levels = data.limits()
        aliases = estimate.found.aliases.nuisance
        result._alias_effects = {name: aliases[place] for name, place in data.places.items()}
        return result
