"""The logit with absorbed fixed effects, and its result."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np
from scipy.special import expit

from fastlogit._data.design import Design
from fastlogit._exceptions import import_extra, listed
from fastlogit._fit.separation import SATURATED
from fastlogit._fit.settings import choice
from fastlogit._types import Flags, Floats, Integers
from fastlogit.inference.covariance._grouping import Clusters, Grouping
from fastlogit.inference.covariance._sandwich import Units
from fastlogit.inference.data._groups import Combinations, column_names, find_keys, read_factors
from fastlogit.inference.data._labelled import labelled
from fastlogit.inference.effects._diagnostics import Prediction
from fastlogit.inference.likelihood._nesting import NOT_NESTED
from fastlogit.inference.models._models import NullModel
from fastlogit.inference.models._results import BinaryResiduals
from fastlogit.inference.models._structured_model import StructuredModel
from fastlogit.inference.models._structured_results import LEAST_OPEN_MOVE, StructuredResults
from fastlogit.inference.structured._estimate import Maximum, maximise
from fastlogit.inference.structured._fit import StructuredFit
from fastlogit.inference.structured._fixed_effects import FixedEffectsRows
from fastlogit.inference.structured._rows import StructuredRows
from fastlogit.inference.structured._short_groups import (
    conditioned,
    corrected,
    leading_bias,
    shrinkage,
)

# The default leaves the plain maximum once its bias would pass this share of the slopes, or this
# many standard errors. At half of one, a 95% interval covers 92%.
_LARGEST_BIAS, _LARGEST_BIAS_IN_ERRORS = 0.2, 0.5
_UNSEEN_BIAS = 0.25  # standard errors, below which a bias's share of the slopes is mostly noise
# The correction's first-order theory fails past this bias by the groups' lengths, which is that of
# four trials for each level, or once it takes away this share of the slopes.
_SHORTEST_CORRECTED, _LARGEST_CORRECTION = 0.3, 0.3
_SHORT = 30  # trials for each effect, below which a note gives the plain maximum's bias
_LONGEST_CONDITIONED = 200  # trials in a group, past which the recursion is slow


class FixedEffectsLogitResults(BinaryResiduals, StructuredResults):
    """The result of a fit with fixed effects: as `LogitResults`, without effects and influence.

    `df_model`, `df_resid`, `aic` and the null model are those of the same model with dummies. The
    summary tests the slopes together, by Wald's test. If `method` is "Conditional", the
    likelihoods and the degrees of freedom are those of `clogit`.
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

    # The directions that separation leaves open: their slopes, and each factor's effects.
    _open_moves: tuple[Floats, dict[str, Floats]] | None = None
    # Of a fit that has left the plain maximum: the log-likelihood there.
    _plain_llf: float | None = None
    _share_of_bias: float = 0.0
    _conditional_rows: StructuredRows | None = None  # None once stored

    def __getstate__(self) -> dict[str, Any]:
        stored = copy.copy(self)
        stored._conditional_rows = None
        return super(FixedEffectsLogitResults, stored).__getstate__()

    @property
    def _rank(self) -> int:
        return super()._rank + self._absorbed * (self.method != "Conditional")

    @property
    def _free_parameters(self) -> int:
        return super()._rank + self._absorbed

    @property
    def _shows_ratio(self) -> bool:
        return False

    @property
    def llr_pvalue(self) -> float:
        """As in `LogitResults`. NaN for corrected slopes, which are no likelihood's maximum."""
        return np.nan if self.method == "Bias-corrected" else super().llr_pvalue

    def _ratio_to(self, restricted: Any) -> float:
        """Short groups inflate the plain ratio as they do the slopes: in pairs, exactly twofold."""
        if self.method == restricted.method != "Bias-corrected":
            return super()._ratio_to(restricted)
        ours, theirs = (
            one.llf if one._plain_llf is None else one._plain_llf for one in (self, restricted)
        )
        return float(2 * (ours - theirs) / (1 + self._share_of_bias))

    def _ratio_without(self, zeros: Flags) -> float:
        if self._plain_llf is None or not zeros.any():
            return super()._ratio_without(zeros)
        if self._conditional_rows is not None:
            smaller = maximise(self._conditional_rows.without(zeros), 1000, None, 1e-8)
            return 2 * (self.llf - self._rows()[0].log_combinations() + smaller.fit.loss)
        gain = self._plain_llf - self._rows()[0].log_combinations() + self._loss_without(zeros)
        return 2 * gain / (1 + self._share_of_bias)

    def _least_loss(self, fixed: Floats | None, start: Floats | None) -> float:
        if (data := self._conditional_rows) is None:
            return super()._least_loss(fixed, start)
        data = data.without(self._dropped)
        return StructuredFit(data if fixed is None else data.holding(fixed[0]), 1000).loss

    def _profile_limits(self, alpha: float) -> Floats:
        if self.method == "Bias-corrected":
            raise ValueError(
                "Corrected slopes are not the likelihood's maximum. Use method='wald', or fit with "
                "method='ml'."
            )
        return super()._profile_limits(alpha)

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

    def _estimable(self, design: Design, offsets: Floats | None) -> Flags:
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

        A row gives NaN if a level was dropped or unseen, if no rows connect its levels, or if
        separation leaves it undecided.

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
        if self._open_moves is not None and exog is not None:
            slopes, effects = self._open_moves
            moves = design.values @ slopes + sum(effects[name][own] for name, own in codes.items())
            is_moved = (np.abs(moves) > LEAST_OPEN_MOVE).any(axis=1)
            scores[is_moved & (np.abs(scores) < SATURATED)] = np.nan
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
        if method not in ("bias_corrected", "conditional"):
            return super()._check_method(method)
        if method == "bias_corrected" and not self._has_known_trials:
            raise ValueError(
                "The bias depends on each level's number of trials, which sampling weights and "
                "shares without trials do not give."
            )
        return str(method)

    @property
    def _has_known_trials(self) -> bool:
        return self.observations.sampling is None and not self.observations.has_bare_shares

    def _against_conditioning(self, grouping: Grouping | None) -> str | None:
        """What rules the conditional likelihood out, if anything does."""
        data = self.observations
        groups, *others = data.finest()
        if others:
            return "there are several factors"
        if data.has_bare_shares:
            return "shares without trials have no number of events"
        if data.sampling is not None and not groups.determine(data.sampling):
            return "the sampling weights vary within its levels"
        if grouping is not None and not all(map(groups.determine, grouping.ways)):
            return "its levels do not lie within the clusters"
        return None

    def _maximum(
        self, method: str, maxiter: int, start: Floats | None, tol: float, grouping: Grouping | None
    ) -> Maximum:
        found, data = super()._maximum(method, maxiter, start, tol, grouping), self.observations
        if method == "bias_corrected":
            return corrected(found, leading_bias(found), maxiter)
        if method == "conditional":
            if reason := self._against_conditioning(grouping):
                raise ValueError(f"The likelihood cannot be conditioned on a factor, as {reason}.")
            return conditioned(found, data, maxiter, tol)
        # Shares stand for many trials. Without a maximum or a finite slope, nothing is biased.
        is_settled = found.fit.report.converged or found.separation is not None
        if (
            method != "auto"
            or data.has_bare_shares
            or not (is_settled and found.factor.slopes.size)
        ):
            return found
        return self._without_bias(found, maxiter, tol, grouping)

    def _without_bias(
        self, found: Maximum, maxiter: int, tol: float, grouping: Grouping | None
    ) -> Maximum:
        """The default: the maximum itself if its bias is small, or else the best remedy."""
        data, bias = self.observations, leading_bias(found)
        share = bias.size / bias.size_of_slopes if bias.size > _UNSEEN_BIAS else 0
        is_large = data.share_of_bias > _LARGEST_BIAS or share > _LARGEST_BIAS / (1 + _LARGEST_BIAS)
        if not is_large and bias.size <= _LARGEST_BIAS_IN_ERRORS:
            return found
        reason = self._against_conditioning(grouping)
        is_trusted = (
            self._has_known_trials
            and data.share_of_bias <= _SHORTEST_CORRECTED
            and (share <= _LARGEST_CORRECTION or bias.size <= 1)
        )
        is_long = data.largest.sums(data.sizes_of_rows).max() > _LONGEST_CONDITIONED
        if reason is None and not (is_long and is_trusted):
            return conditioned(found, data, maxiter, tol)
        if is_trusted:
            return corrected(found, bias, maxiter)
        if not is_large:
            return found
        raise ValueError(
            f"There are {1 + 1 / data.share_of_bias:.2g} trials for each fixed effect, which would "
            "bias the slopes by over a fifth. That cannot be corrected here, and the likelihood "
            f"cannot be conditioned on a factor, as {reason}. Use clogit on the factor with the "
            "most levels, with the others as terms such as C(year). For the biased maximum, which "
            "is fixest's, pass method='ml'."
        )

    def _null_model(self, estimate: Any) -> NullModel:
        if (conditioned := estimate.found.conditioned) is None:
            return super()._null_model(estimate)
        return NullModel(conditioned.data.null_loss(), False, None)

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
        trials = f"With {1 + 1 / data.share_of_bias:.3g} trials for each effect"
        if result.method == "Conditional":
            notes.append(
                f"{trials}, the plain maximum (method='ml') is biased. The slopes, their errors "
                "and the likelihood are conditional on each level's number of events."
            )
        elif result.method != "MLE":
            notes.append(f"{trials}, the slopes are corrected for the bias of method='ml'.")
        elif data.share_of_bias > 1 / _SHORT and data.slopes:
            notes.append(f"{trials}, the slopes are too large by about {data.share_of_bias:.0%}.")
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
        result._absorbed, result._share_of_bias = data.absorbed, data.share_of_bias
        if (least_loss := estimate.found.least_loss) is not None:
            result._plain_llf = data.log_combinations() - least_loss
        if (conditioned := estimate.found.conditioned) is not None:
            result._conditional_rows = conditioned.data
        result._effects = data.normalised(estimate.found.fit.at.nuisance)
        result._factors = {name: dict(vars(own.levels)) for name, own in data.groups.items()}
        result._links = [tuple(link) for link in data.links if not link.is_whole]
        result._limits_by_levels = data.limits()

        def by_factor(nuisance: Floats) -> dict[str, Floats]:
            return {name: nuisance[place] for name, place in data.places.items()}

        result._alias_effects = by_factor(estimate.found.aliases.nuisance)
        open_moves = estimate.found.plain_undetermined or estimate.found.undetermined
        if open_moves.slopes.size:
            result._open_moves = self._reported(open_moves), by_factor(open_moves.nuisance)
        if result.method == "Bias-corrected":
            # The correction shrinks the slopes, and their noise, by r = (T - 1) / T. The plain
            # maximum's variance is 1 / r times what the information or HC0 gives, which the other
            # sandwiches allow for by themselves.
            power = 0.5 if cov_type in ("nonrobust", "HC0") else 1
            result._factor = result._factor * shrinkage(estimate.found) ** power
        return result
