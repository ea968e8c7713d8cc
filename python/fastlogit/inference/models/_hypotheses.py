"""Tests of a fit's coefficients. Each is given only where it is valid."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any, ClassVar

import numpy as np
import scipy.linalg
from scipy.special import chdtrc

from fastlogit._exceptions import warn
from fastlogit._fit.settings import choice
from fastlogit._types import Flags, Floats
from fastlogit.inference.covariance._marginality import beyond, estimable_within
from fastlogit.inference.covariance._restrictions import restrictions
from fastlogit.inference.covariance._wald import (
    SINGULAR,
    Contrasts,
    TermTests,
    WaldTest,
    depends_on,
    joint_test,
    table_of_tests,
    unit_rows,
)
from fastlogit.inference.likelihood._maximum import maximise, null_loss
from fastlogit.inference.likelihood._nesting import (
    NOT_NESTED,
    check_rows_nest,
    check_stored_fits_nest,
    shared_columns,
)
from fastlogit.inference.models._coefficients import Coefficients

_SINGULAR = (
    "The robust covariance is singular for {}, so there is no test. There are too few clusters or "
    "rows for so many restrictions, or one rests on a single cluster or row."
)
_NO_RATIOS = (
    "This test is not valid for clusters, sampling weights, a survey design, or robust errors on "
    "shares or counts."
)


class Hypotheses(Coefficients):
    _encoding: dict[str, Any] | None  # of a formula
    _is_plain: ClassVar[bool] = True  # its rows are independent, and it has only coefficients

    @property
    def _flat_names(self) -> list[str]:
        names = [f"{outcome}_{name}" for outcome in self._equations() for name in self._names]
        return names or self._names

    def _restrictions(self, given: Any) -> tuple[Floats, Floats]:
        matrix, values = restrictions(given, self._flat_names)
        if matrix[:, ~self._estimated].any() or depends_on(matrix, self._undetermined).any():
            raise ValueError(
                "A restriction involves a column that was dropped or that separates, so it has "
                "no Wald test."
            )
        return matrix, values

    def _joint(
        self, matrix: Floats, values: Any, use_f: bool, are_finite: bool = False
    ) -> WaldTest:
        df_resid = self._df_inference if use_f else None
        unknown = self._without_errors[:, self._undetermined.shape[1] * are_finite :]
        if not len(matrix) or depends_on(matrix, unknown).any():
            return WaldTest(
                np.nan, np.nan, int(np.linalg.matrix_rank(matrix)) if len(matrix) else 0, df_resid
            )
        differences = matrix @ self._params.ravel() - values
        return joint_test(differences, *self._factors_of(matrix), df_resid, self._covariance_df)

    def wald_test(
        self, r_matrix: Any, *, use_f: bool | None = None, scalar: bool = True
    ) -> WaldTest:
        """Test linear restrictions together, with the fit's covariance.

        If a robust covariance is singular for them, the result is NaN, with a warning.

        Parameters
        ----------
        r_matrix : str, array or (array, array)
            Equations such as "x1 = 0, x2 = x3 = x4"; or R in `R @ params = 0`; or `(R, q)`. For
            `MNLogit`, R has each equation's columns in turn, and a name is "outcome_column".
        use_f : bool, default=None
            Give the F test and not chi-squared. By default, if the fit uses t. Under
            clusters or a survey design it is the adjusted F.
        scalar : bool, default=True
            Accepted for compatibility. The results are always numbers.
        """
        test = self._joint(*self._restrictions(r_matrix), self.use_t if use_f is None else use_f)
        if np.isnan(test.statistic):
            warn(_SINGULAR.format("these restrictions"))
        return test

    def f_test(self, r_matrix: Any) -> WaldTest:
        """`wald_test` as an F test: on `df_resid`, or under clusters or a design the adjusted F."""
        return self.wald_test(r_matrix, use_f=True)

    def t_test(self, r_matrix: Any, *, use_t: bool | None = None) -> Contrasts:
        """Test each restriction on its own: `effect`, `sd`, `tvalue`, `pvalue`, `conf_int()`."""
        matrix, values = self._restrictions(r_matrix)
        errors, own = (np.linalg.norm(f, axis=1) for f in self._factors_of(matrix))
        if not own.all():
            raise ValueError("A restriction involves no parameter.")
        if (singular := depends_on(matrix, self._without_errors) | (errors < SINGULAR * own)).any():
            warn(_SINGULAR.format("some of these restrictions"))
        return Contrasts(
            matrix @ self._params.ravel(),
            np.where(singular, np.nan, errors),
            values,
            self._df_inference if (self.use_t if use_t is None else use_t) else None,
            [f"c{number}" for number in range(len(matrix))],
        )

    def _term_owners(self) -> tuple[list[tuple[str, int]], Any]:
        """The terms with their widths, and each flattened parameter's term."""
        terms = self._terms or [(name, 1) for name in self._names]
        owners = [name for name, width in terms for _ in range(width)]
        owners += [""] * (len(self._labels) - len(owners))  # thresholds are no term
        return terms, np.tile(owners, len(self._params))

    def _containing(self) -> dict[str, list[str]]:
        """For each term, those that contain it, as `a:b` does `a`, and `I(x**2)` does `x`."""
        names = [name for name, _ in self._term_owners()[0]]
        if self._encoding is None or self._terms is None:
            return {name: [] for name in names}
        from fastlogit.inference.formula._syntax import containing_terms

        found = containing_terms(self._encoding["terms"])
        return {name: [names[at] for at in own] for name, own in zip(names, found, strict=True)}

    def _estimable_within(self, chosen: Flags, finite: bool = False) -> Floats:
        """Rows that span the combinations of these coefficients that have an estimate.

        Unless they must be `finite`, only collinearity rules any out, and separation does not.
        """
        equations = len(self._params)
        if self._aliases is None:
            chosen, directions = chosen & self._estimated, np.zeros((len(chosen), 0))
        else:
            directions = scipy.linalg.block_diag(*[self._aliases[0]] * equations)
        if finite:
            directions = np.hstack([directions, self._undetermined])
        spreads = np.ones(len(self._labels)) if self._spreads is None else self._spreads[1]
        # A dropped constant has no estimate, however large it is beside the model's own.
        chosen = chosen & (self._estimated | np.tile(spreads > 0, equations))
        sizes = np.tile(np.where(spreads > 0, spreads, 1), equations)
        return estimable_within(chosen, directions, sizes)

    def _loss_without(self, zeros: Flags) -> float:
        """The least loss without these columns. Collinear ones may take their place."""
        self._rows()
        assert self.model is not None
        data = self.model.observations
        if (zeros | ~np.tile(data.moments.max_abs > 0, data.equations)).all():
            return null_loss(data, False)
        return maximise(data.without(zeros[: data.columns]), 1000, None, 1e-8).loss

    def _ratio_without(self, zeros: Flags) -> float:
        """Twice the log-likelihood that these coefficients add to the model."""
        if not zeros.any():
            return 0.0
        if self.method == "Firth":
            from fastlogit.inference.likelihood._firth import penalised_ratios

            held = (zeros & self._estimated)[None]
            return float(penalised_ratios(self._rows()[0], self._params, held)[0])
        return 2 * (self.llf - self._rows()[0].log_combinations() + self._loss_without(zeros))

    def _term_test(
        self, own: Flags, containing: Flags, ratio_without: Callable[[Flags], float] | None
    ) -> WaldTest:
        """Of a term's coefficients, in the model without those of the terms that contain it.

        It is Wald's, unless it is given the likelihood ratios.
        """
        sets = own | containing, containing
        whole, part = map(self._estimable_within, sets)
        df = len(whole) - len(part)
        if df and ratio_without:
            ratio = max(ratio_without(sets[0]) - ratio_without(sets[1]), 0.0)
            return WaldTest(ratio, float(chdtrc(df, ratio)), df)
        if self._undetermined.size:
            whole, part = (self._estimable_within(one, finite=True) for one in sets)
        if not df or len(whole) - len(part) < df:
            return WaldTest(np.nan, np.nan, df, np.nan)
        tested = beyond(whole, part, self._factors_of(whole)[1], self._factors_of(part)[1])
        # What the algebra leaves along an open direction is only rounding error.
        return self._joint(tested, 0, self.use_t, are_finite=True)

    def anova(self, test: str = "wald") -> Any:
        """A frame with a test of each term but the constant: `statistic`, `df` and `p_value`.

        The tests are of type II, as in R's `car::Anova`. Each term is tested beside all the others,
        except those that contain it: its interactions and its higher powers. So no p-value depends
        on a reference level or on where a variable is centred.

        Parameters
        ----------
        test : {"wald", "lr"}, default="wald"
            "wald" uses the fit's covariance, and gives F, with `df_resid`, if the fit uses t. "lr"
            refits the model without each term.
        """
        is_wald = choice("test", test, ("wald", "lr")) == "wald"
        if not is_wald:
            self._require_likelihood("test='wald'")
        owners = self._term_owners()[1]
        varies = np.tile(~self._constant, len(self._params))
        refit = cache(lambda zeros: self._ratio_without(np.array(zeros)))  # Terms share refits.
        ratio_without = None if is_wald else lambda zeros: refit(tuple(zeros))
        tests = {
            name: self._term_test(owners == name, np.isin(owners, containing), ratio_without)
            for name, containing in self._containing().items()
            if varies[owners == name].any()
        }
        return table_of_tests(tests, is_wald and self.use_t)

    def wald_test_terms(
        self,
        skip_single: bool = False,
        extra_constraints: Any = None,
        combine_terms: list[str] | None = None,
        scalar: bool = True,
    ) -> TermTests:
        """A Wald test of each term's coefficients, in all equations. `table` is a frame of them.

        Parameters
        ----------
        skip_single : bool, default=False
            Leave out the terms of one column.
        extra_constraints : list of (name, r_matrix), default=None
            More tests for the table.
        combine_terms : list of str, default=None
            For each, one test of all the terms whose names contain it.
        scalar : bool, default=True
            Accepted for compatibility.
        """
        terms, owners = self._term_owners()
        groups = {name: owners == name for name, width in terms if width > skip_single}
        for part in combine_terms or []:
            groups[part] = np.array([part in owner for owner in owners])
            if not groups[part].any():
                raise ValueError(f"combine_terms has {part!r}, which is in no term's name.")
        tests = {
            name: self._joint(unit_rows(own & self._estimated), 0, self.use_t)
            for name, own in groups.items()
        }
        if missing := [name for name, test in tests.items() if np.isnan(test.statistic)]:
            warn(
                f"There is no test of {', '.join(map(repr, missing))}: the columns were dropped or "
                "separate, or the robust covariance is singular for them, as with too few clusters."
            )
        return TermTests(tests | {name: self.wald_test(r) for name, r in extra_constraints or []})

    @property
    def _trusts_likelihood(self) -> bool:
        """Under clusters, sampling weights or extra variance, its ratios are not chi-squared."""
        overdispersed = self._has_shares and self.cov_type != "nonrobust"
        return not (
            self.cov_type in ("cluster", "survey") or self._weighted_by_design or overdispersed
        )

    def _require_likelihood(self, instead: str) -> None:
        if not self._trusts_likelihood:
            raise ValueError(f"{_NO_RATIOS} Use {instead}.")

    @property
    def llr_pvalue(self) -> float:
        """The p-value of `llr`. NaN under clusters, sampling weights, or robust errors on shares
        or counts, where the summary gives the robust Wald test instead."""
        valid = self.df_model > 0 and self._trusts_likelihood
        return float(chdtrc(self.df_model, max(self.llr, 0))) if valid else np.nan

    def _model_test(self) -> WaldTest:
        """That the score is the same for every row, or zero if the model has no constant."""
        has_column = self._has_constant and (self._constant & ~self._dropped).any()
        kept = unit_rows(~self._dropped & ~(self._constant & has_column))
        if not has_column and (direction := self._constant_direction) is not None:
            kept = scipy.linalg.null_space(direction[None, ~self._dropped]).T @ kept
        return self._joint(scipy.linalg.block_diag(*[kept] * len(self._params)), 0, self.use_t)

    def _penalised_ratio_to(self, restricted: Hypotheses, df: int) -> float:
        """Each model has its own penalty, so the smaller is fitted again under this one's."""
        from fastlogit.inference.likelihood._firth import penalised_ratios

        if restricted.model is None:  # its columns' spreads have been checked, name by name
            shared = np.isin(self._names, np.array(restricted._names)[~restricted._dropped])
        else:
            shared = shared_columns(self._rows(), restricted._rows())
        zeros = self._estimated & ~shared
        if zeros.sum() != df or self._offset_summary != restricted._offset_summary:
            raise ValueError(
                "For Firth fits, the smaller model must be this one less some of its columns, with "
                "the same offset."
            )
        return float(penalised_ratios(self._rows()[0], self._params, zeros[None])[0])

    @property
    def _free_parameters(self) -> int:
        """With any that the likelihood has been conditioned on."""
        return self._rank

    def _ratio_to(self, restricted: Any) -> float:
        return float(2 * (self.llf - restricted.llf))

    def _check_nests(self, restricted: Any) -> None:
        if self.model is not None and restricted.model is not None:
            check_rows_nest(self._rows(), restricted._rows())
        else:
            check_stored_fits_nest(self, restricted)

    def compare_lr_test(self, restricted: Hypotheses) -> tuple[float, float, int]:
        """The likelihood-ratio test against a nested fit: statistic, p-value and df.

        It checks that the rows are the same and that the models are nested. For two Firth fits, it
        is the penalised ratio of this model with and without the columns that the other lacks.
        """
        fits = self, restricted
        if not isinstance(restricted, Hypotheses):
            raise ValueError("compare_lr_test takes the result of another fit.")
        for fit in fits:
            fit._require_likelihood("wald_test")
        if type(self) is not type(restricted) and not all(fit._is_plain for fit in fits):
            raise ValueError(
                "The fits are of different models, so their likelihoods do not compare."
            )
        if (self.method == "Firth") != (restricted.method == "Firth"):
            raise ValueError("A Firth fit and a plain one have no likelihood in common.")
        if self.nobs != restricted.nobs:
            raise ValueError(
                f"The fits have {self.nobs:g} and {restricted.nobs:g} rows. Fit both to the same "
                "rows."
            )
        if len(self._levels) != len(restricted._levels):
            raise ValueError("The fits have different outcomes, so they are not nested.")
        if (df := self._free_parameters - restricted._free_parameters) <= 0:
            raise ValueError(f"{NOT_NESTED}. Call full.compare_lr_test(restricted).")
        self._check_nests(restricted)
        if self.method == "Firth":
            statistic = self._penalised_ratio_to(restricted, df)
        elif (statistic := self._ratio_to(restricted)) < 1e-8 * min(self.llf, -1):
            raise ValueError("The smaller model fits better, so the larger has not converged.")
        return max(statistic, 0.0), float(chdtrc(df, max(statistic, 0))), df
