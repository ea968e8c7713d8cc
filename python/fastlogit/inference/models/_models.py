"""From a model's rows and the arguments of `fit` to its result."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self, cast

import numpy as np

from fastlogit._data.columns import Columns
from fastlogit._data.constraints import in_column_order
from fastlogit._data.labels import numbers
from fastlogit._fit.settings import choice, flag, number, whole_number
from fastlogit._frames.libraries import shape_of
from fastlogit._frames.reading import frame_of, to_numpy
from fastlogit._types import Flags, Floats
from fastlogit.inference.covariance._grouping import Grouping, SurveyDesign
from fastlogit.inference.covariance._sandwich import COVARIANCES, Sandwich, robust_factor
from fastlogit.inference.data._constant import as_table
from fastlogit.inference.data._labelled import can_label, check_aligned, row_index
from fastlogit.inference.data._observations import Observations
from fastlogit.inference.likelihood._firth import maximise_penalised
from fastlogit.inference.likelihood._maximum import Estimate, log_likelihoods, maximise, null_loss
from fastlogit.inference.likelihood._span import aliases, constant_direction
from fastlogit.inference.models._cov_kwds import given_columns, read_grouping
from fastlogit.inference.models._notes import announce
from fastlogit.inference.models._results import Results

if TYPE_CHECKING:
    from fastlogit.inference.formula._source import Source

# statsmodels' optimisers all aim at the same maximum.
_METHODS = ("auto", "ml", "newton", "firth", "bfgs", "lbfgs", "cg", "ncg", "nm", "powell")
_MOST_DENSE = 1 << 27


class NullModel(NamedTuple):
    loss: float
    has_constant: bool
    direction: Floats | None  # coefficients that give every row a score of 1


class Model:
    """What all models share. Its hooks are those of `Logit` and `MNLogit`."""

    results: ClassVar[type[Results]]
    _absorbs_constant: ClassVar[bool] = False
    _spanning: ClassVar[str] = "the constant"  # what a column may be collinear with
    _remedy: ClassVar[str]  # for separation
    # A formula sets these.
    _source: Source | None = None
    _encoding: dict[str, Any] | None = None
    _used: Any = None  # flags for the table's rows
    _incomplete = 0
    _refusal: str | None = None  # why it has no rows, unless a fit takes a column for its clusters

    def _aligned(self, endog: Any, exog: Any, **beside: Any) -> tuple[Any, Any]:
        """y as one column, and X as a table, once their indices are known to agree."""
        exog = as_table(exog)
        if (frame := frame_of(endog)) is not None and row_index(endog) is None:
            frame = frame.without_index()
            endog = frame.column(0).native if frame.width == 1 else frame.native
        elif shape_of(endog)[1:] == (1,):
            endog = endog.iloc[:, 0] if hasattr(endog, "iloc") else to_numpy(endog)[:, 0]
        self.index = row_index(exog)
        for name, values in {"y": endog, **beside}.items():
            check_aligned(name, values, self.index)
        return endog, exog

    def _hold(self, data: Observations, endog: Any) -> None:
        self.observations = data
        self.endog_names = str(getattr(endog, "name", None) or "y")
        self.exog_names = data.features.labels or self._default_names()

    @classmethod
    def from_formula(cls, formula: str, data: Any, subset: Any = None, **options: Any) -> Self:
        """The same as `logit`, `mnlogit`, `ologit` or `clogit`."""
        from fastlogit.inference.formula._scope import caller_names
        from fastlogit.inference.formula._source import Source

        inspect.signature(cls).bind_partial(None, None, **options)  # an unknown one is a TypeError
        source = Source(formula, data, subset, options, caller_names())
        return cls._for_source(source)._from_source(source)

    @classmethod
    def _for_source(cls, source: Source) -> type[Any]:
        if source.absorbed:
            raise ValueError(
                f"{cls.__name__} cannot absorb the factors after a bar, which only logit does. "
                "Write them as terms, such as C(g)."
            )
        return cls

    @classmethod
    def _from_source(cls, source: Source, groups: list[str] | None = None) -> Self:
        """`groups` are the columns that name clusters, once a fit has said so."""
        from fastlogit.inference.formula._encoding import TooManyColumns

        try:
            rows = source.rows(groups or (), cls._absorbs_constant)
        except TooManyColumns as fault:
            if groups is not None or not source.has_dot:
                raise
            model = object.__new__(cls)
            model._refusal = str(fault)
        else:
            model = cast(Any, cls)(rows.y, rows.X, **rows.beside)
            if (counted := model._counted()) is not None and rows.empty_references(counted):
                rows = source.rows(groups or (), cls._absorbs_constant, counted)
                model = cast(Any, cls)(rows.y, rows.X, **rows.beside)
            model.observations.drops_first = rows.encoding["drops_first"]
            model.endog_names, model._encoding = rows.response, rows.encoding
            if model._used is not None:  # it has dropped rows of its own
                rows.used[rows.used.copy()] = model._used
            model._used, model._incomplete = rows.used, rows.incomplete
        model._source = source
        return model

    def _counted(self) -> Flags | None:
        """Which of the rows that it was given are kept and have weight, or None if all are."""
        has_weight = self.observations.repeats > 0
        if self._used is None:
            return None if has_weight.all() else has_weight
        counted: Flags = self._used.copy()
        counted[self._used] = has_weight
        return counted

    if not TYPE_CHECKING:  # or any name would pass for an attribute

        def __getattr__(self, name: str) -> Any:
            if self._refusal and name in ("observations", "index", "endog_names", "exog_names"):
                raise ValueError(self._refusal)
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return copy.copy(self)  # the rows are never changed

    @property
    def formula(self) -> str | None:
        """The formula that made it, if one did."""
        return None if self._source is None else self._source.formula

    @property
    def exog(self) -> Any:
        """X, as a read-only array or a sparse matrix. A formula's is sparse past 2**27 entries."""
        design = self.observations.design
        if design.in_blocks:
            small = design.rows * design.columns <= _MOST_DENSE
            return _read_only(design.values.toarray()) if small else design.values.tocsr()
        return design.values if design.sparse else _read_only(design.values)

    @property
    def endog(self) -> Floats:
        """Each row's share of events, or for `MNLogit` its outcome's number."""
        data = self.observations
        return _read_only(data.codes if self.results._multinomial else data.shares)

    def loglike(self, params: Any) -> float:
        """The log-likelihood at these coefficients, which are shaped like a result's `params`."""
        data = self.observations
        return (
            float(log_likelihoods(data, self._parameters(params, "params")).sum())
            + data.log_combinations()
        )

    @property
    def _labels(self) -> list[Any]:
        """Of each equation's parameters."""
        return list(self.exog_names)

    def _default_names(self) -> list[str]:
        data = self.observations
        names = [f"x{number}" for number in range(1, data.columns + 1)]
        if (constants := np.flatnonzero(data.moments.is_intercept)).size:
            names.insert(constants[0], "const")
        return names[: data.columns]

    def _parameters(self, given: Any, name: str) -> Floats:
        """A row for each equation. A dropped column's NaN counts as zero."""
        data, width = self.observations, len(self._labels)
        if hasattr(given, "iloc"):
            names = Columns(width, self._labels)
            given = np.transpose(in_column_order(given.T, names, name, None))
        values = np.asarray(given, float)
        values = numbers(np.where(np.isnan(values), 0, values), name)
        if values.size != data.equations * width:
            raise ValueError(
                f"{name} has {values.size} entries, for {data.equations * width} parameters."
            )
        return values.T.reshape(data.equations, width)

    def _without_groups(self, cov_kwds: Mapping[str, Any] | None) -> Model:
        """The model in which a formula's dot leaves out the columns of clusters or a design."""
        if self._source is None or not self._source.has_dot:
            return self
        behind = (self._source.columns_behind(one, self._used) for one in given_columns(cov_kwds))
        columns = [name for own in behind for name in own]
        return self._from_source(self._source, columns) if columns or self._refusal else self

    def _weighted_by(self, grouping: Grouping | None) -> Model:
        """Without weights of its own, the model in which a design's `fpc` implies them."""
        weights = grouping.implied_weights if isinstance(grouping, SurveyDesign) else None
        if weights is None or self.observations.sampling is not None:
            return self
        weighted = copy.copy(self)
        weighted.observations = self.observations.with_sampling(weights)
        return weighted

    def _covariance_type(self, given: str | None, penalised: bool) -> str:
        data = self.observations
        by_design = data.sampling is not None
        # Frequencies beside shares may be sizes of groups, for which HC0 would be far too small.
        has_no_sizes = data.has_bare_shares and data.frequencies is None
        default = "HC0" if by_design or (has_no_sizes and not penalised) else "nonrobust"
        spellings = {name.lower(): name for name in COVARIANCES}
        name = spellings.get(str(given).lower(), given or default)
        cov_type = str(choice("cov_type", name, COVARIANCES))
        if by_design and cov_type == "nonrobust":
            raise ValueError(
                "Sampling weights need a robust cov_type. If they count repeated rows, pass "
                "freq_weights."
            )
        if penalised and (data.equations > 1 or cov_type != "nonrobust"):
            raise ValueError(
                "method='firth' needs two outcomes, cov_type='nonrobust' and no sampling weights."
            )
        return cov_type

    def _check_method(self, method: Any) -> str:
        if method in ("bias_corrected", "conditional"):
            raise ValueError(f"method={method!r} is for fixed effects, as in 'y ~ x | person'.")
        return str(choice("method", method, _METHODS))

    def fit(
        self,
        start_params: Any = None,
        method: str = "auto",
        maxiter: int = 1000,
        *,
        disp: bool = False,
        cov_type: str | None = None,
        cov_kwds: Mapping[str, Any] | None = None,
        use_t: bool | None = None,
        tol: float = 1e-8,
    ) -> Any:
        """Estimate the coefficients and their covariance.

        Parameters
        ----------
        start_params : array, default=None
            Where to start. The answer does not depend on it.
        method : str, default="auto"
            "ml" gives the plain maximum, as do the names of statsmodels' optimisers. So does
            "auto", except where short groups would bias it under fixed effects. It then chooses
            "conditional", which is for one factor, or "bias_corrected". "firth" penalises the
            likelihood so that estimates are finite and less biased, for two outcomes.
        maxiter : int, default=1000
            The most iterations.
        disp : bool, default=False
            Print how the fit ended.
        cov_type : {"nonrobust", "HC0", "HC1", "HC2", "HC3", "cluster", "survey"}, default=None
            By default "nonrobust", or "HC0" with sampling weights or with shares that have neither
            trials nor frequencies.
        cov_kwds : dict, default=None
            For "cluster", `groups`: labels, or a list of two sets of them, and `jackknife`, which
            by default is true if a cluster has over 5% of the rows. For "survey", any of `strata`,
            `psu` and `fpc`. With a formula, labels may be the name of a column.
        use_t : bool, default=None
            Use t and F distributions, on `df_resid`, or on one less than the number of clusters.
            That is the default for "cluster" and "survey", whose joint tests are then adjusted F.
        tol : float, default=1e-8
            About the coefficients' error. Anything looser counts as 1e-8, which the errors need.
        """
        penalised = self._check_method(method) == "firth"
        maxiter, tol = whole_number("maxiter", maxiter, 0), min(number("tol", tol, 0), 1e-8)
        use_t = None if use_t is None else flag("use_t", use_t)
        if penalised and use_t:
            raise ValueError("A Firth fit is tested by its likelihood, so it takes no use_t.")
        model = self._without_groups(cov_kwds)
        cov_type = model._covariance_type(cov_type, penalised)
        grouping = read_grouping(model, cov_type, cov_kwds)
        model = model._weighted_by(grouping)
        start = None if start_params is None else model._parameters(start_params, "start_params")
        estimate = model._estimate(method, maxiter, start, tol, grouping)
        result = model._result(estimate, maxiter, cov_type, grouping)
        result.use_t = grouping is not None if use_t is None else use_t
        announce(result, estimate, model)
        if disp:
            print(
                f"Stopped after {result.n_iter} iterations ({estimate.report.stop_reason}), "
                f"log-likelihood {result.llf:.6f}."
            )
        return result

    def _estimate(
        self, method: str, maxiter: int, start: Floats | None, tol: float, grouping: Grouping | None
    ) -> Estimate:
        if method == "firth":
            return maximise_penalised(self.observations, maxiter)
        return maximise(self.observations, maxiter, start, tol)

    def _null_model(self, estimate: Estimate) -> NullModel:
        data, direction = self.observations, constant_direction(estimate.data)
        # Firth's null model holds coefficients at zero, so only a column can be its constant.
        if estimate.method == "Firth" and not (data.moments.is_constant & ~estimate.dropped).any():
            direction = None
        return NullModel(null_loss(data, direction is not None), direction is not None, direction)

    def _sandwich(
        self, estimate: Estimate, cov_type: str, grouping: Grouping | None, rank: int
    ) -> Sandwich:
        return robust_factor(estimate, cov_type, grouping, rank)

    def _columns_fields(self, estimate: Estimate) -> dict[str, Any]:
        data = self.observations
        return {
            "_constant": data.moments.is_constant,
            "_aliases": aliases(data, estimate.dropped) if estimate.dropped.any() else None,
            "_spreads": (None, data.moments.spread),  # of all, as plots read them
        }

    def _own_notes(self, result: Any, estimate: Any) -> list[str]:
        """Those that are particular to the model."""
        if result._multinomial:
            return [f"The reference outcome is {result._levels[0]!r}."]
        if repr(result._levels) in ("[0, 1]", "[0.0, 1.0]"):
            return []
        return [
            f"The model is for the probability that {result._response} is {result._levels[1]!r}."
        ]

    def _own_warnings(self, estimate: Any) -> list[str]:
        return []

    def _result(
        self, estimate: Estimate, maxiter: int, cov_type: str, grouping: Grouping | None
    ) -> Any:
        data, report, separation = self.observations, estimate.report, estimate.separation
        null, combinations = self._null_model(estimate), data.log_combinations()
        llf, llnull = combinations - estimate.loss, combinations - null.loss
        factor, unsupported, is_indefinite, totals = estimate.factor, None, False, None
        rank = data.equations * int(np.count_nonzero(~estimate.dropped))
        ratio = estimate.penalised_ratio
        if cov_type != "nonrobust":
            factor, unsupported, is_indefinite, totals = self._sandwich(
                estimate, cov_type, grouping, rank
            )
        # The solver stopped by itself, on a suspicion of separation that may not have held.
        unconfirmed = report.stop_reason == "separated" and report.n_iter < maxiter
        result = self.results(
            llf=llf,
            llnull=llnull,
            llr=2 * (null.loss - estimate.loss) if ratio is None else ratio,
            prsquared=1 - llf / llnull,
            nobs=int(data.nobs),
            converged=separation is None and (report.converged or unconfirmed),
            n_iter=report.n_iter,
            method=estimate.method,
            cov_type=cov_type,
            separating=[
                str(self.exog_names[at]) for at in (separation.columns if separation else ())
            ],
            model=self,
            _params=estimate.params,
            _factor=factor,
            _bread=estimate.bread,
            _undetermined=estimate.undetermined,
            _unsupported=unsupported,
            _dropped=estimate.dropped,
            _has_constant=null.has_constant,
            _constant_direction=null.direction,
            _labels=self._labels,
            _is_labelled=(data.features.labels is not None or self.index is not None)
            and can_label(),
            _response=self.endog_names,
            _levels=data.levels,
            _totals=data.totals.round(6).tolist(),
            _weighted_by_design=data.sampling is not None,
            _has_shares=data.has_shares,
            _grouping=grouping,
            _clusters=None if grouping is None else grouping.count,
            _design_df=grouping.t_df(rank // data.equations)
            if isinstance(grouping, SurveyDesign)
            else None,
            _covariance_df=None if grouping is None else grouping.df,
            _unit_scores=totals,
            _is_indefinite=is_indefinite,
            _offset_summary=None
            if data.offsets is None
            else [float(f"{f(data.offsets):.9g}") for f in (np.mean, np.std)],
            _notes=[],
            **self._columns_fields(estimate),
        )
        result._encoding, result._needs_offset = self._encoding, data.offsets is not None
        result._offset_column = None
        if self._source is not None and self._encoding is not None:
            terms = (":".join(text for text, _ in term) for term in self._encoding["terms"])
            names = ["Intercept" if name == "1" else name for name in terms]
            result._terms = list(zip(names, self._encoding["widths"], strict=True))
            result._offset_column = self._source.named.get("offset")
            result._weight_columns, result._sums = self._source.weight_columns(), data.column_sums()
            if data.sampling is not None and "sampling_weights" not in self._source.beside:
                result._weight_columns.append([])  # a design has implied them
        return result


def _read_only(values: Any) -> Any:
    view = values.view()
    view.flags.writeable = False
    return view
