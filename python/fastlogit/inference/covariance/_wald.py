"""Normal-theory statistics of linear combinations of the parameters."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import chdtrc, fdtrc, ndtr, ndtri, stdtr, stdtrit

from fastlogit._fit.settings import number
from fastlogit._types import Flags, Floats
from fastlogit.inference.data._labelled import frame
from fastlogit.inference.reports._summary import Summary, coefficient_table

# A robust standard error below this share of the model's own is rounding error.
SINGULAR = 1e-6


def quantile(alpha: float, df: float | None = None) -> float:
    """Of the normal distribution, or of Student's with `df` degrees of freedom."""
    if number("alpha", alpha, 0, 1, above=True) == 1:
        raise ValueError("The 'alpha' parameter must be below 1.")
    return float(-ndtri(alpha / 2) if df is None else -stdtrit(df, alpha / 2))


def wald_table(
    values: Floats, errors: Floats, alpha: float, df: float | None = None, null: Any = 0
) -> Floats:
    """Columns of values, errors, z or t, p, and lower and upper limits."""
    with np.errstate(divide="ignore", invalid="ignore"):
        z = (values - null) / errors
    margin = quantile(alpha, df) * errors
    p = 2 * (ndtr(-np.abs(z)) if df is None else stdtr(df, -np.abs(z)))
    return np.stack([values, errors, z, p, values - margin, values + margin], axis=-1)


def table_heads(first: str, alpha: float, df: float | None = None) -> list[str]:
    z = "z" if df is None else "t"
    return [first, "std err", z, f"P>|{z}|", f"[{alpha / 2:g}", f"{1 - alpha / 2:g}]"]


def unit_rows(chosen: Flags) -> Floats:
    """The combinations that each pick one of these parameters."""
    return (np.flatnonzero(chosen)[:, None] == np.arange(len(chosen))).astype(float)


def depends_on(combinations: Any, directions: Floats, slack: Any = 0) -> Flags:
    """Whether each row of `combinations` changes along any of the directions."""
    noise = 1e-6 * (abs(combinations) @ np.abs(directions)) + slack
    return np.asarray((np.abs(combinations @ directions) > noise).any(axis=1))


@dataclass(frozen=True)
class WaldTest:
    """A chi-squared statistic, or an F statistic if there is a `df_resid`, and its p-value."""

    statistic: float
    pvalue: float
    df: int
    df_resid: float | None = None

    @property
    def df_num(self) -> int:
        return self.df

    @property
    def df_denom(self) -> float:
        """As in statsmodels: `df_resid` for F, and `df` for chi-squared."""
        return self.df if self.df_resid is None else self.df_resid

    @property
    def fvalue(self) -> float:
        return self.statistic / (self.df if self.df_resid is None else 1)

    @property
    def distribution(self) -> str:
        return "chi2" if self.df_resid is None else "F"


def joint_test(
    differences: Floats,
    factor: Floats,
    model_factor: Floats,
    df_resid: float | None,
    covariance_df: int | None = None,
) -> WaldTest:
    """Of differences whose covariance is factor @ factor.T. Repeated restrictions count once.

    The result is NaN if that covariance is singular where the model's own is not.

    A covariance from clusters has few degrees of freedom, d. Then q restrictions have Hotelling's
    distribution, and chi2 (d - q + 1) / (d q) is F on q and d - q + 1 (Korn and Graubard 1990).
    """
    errors = np.linalg.norm(model_factor, axis=1)
    if not errors.all():
        raise ValueError("A restriction involves no parameter.")
    basis, sizes, _ = np.linalg.svd(model_factor / errors[:, None], full_matrices=False)
    rank = int(np.count_nonzero(sizes > 1e-10 * sizes[0]))
    basis, z = basis[:, :rank], differences / errors
    if not np.allclose(basis @ (basis.T @ z), z, rtol=1e-5, atol=1e-5):
        raise ValueError("The restrictions contradict each other.")
    share = 1.0
    if df_resid is not None and covariance_df is not None and rank > 1:
        df_resid = max(covariance_df - rank + 1, 0)
        share = df_resid / covariance_df
    whiten = (basis / sizes[:rank]).T
    directions, spreads, _ = np.linalg.svd(whiten @ (factor / errors[:, None]), full_matrices=False)
    if len(spreads) < rank or spreads[-1] < SINGULAR or not share:
        return WaldTest(np.nan, np.nan, rank, df_resid)
    chi2 = float(np.sum((directions.T @ (whiten @ z) / spreads) ** 2))
    if df_resid is None:
        return WaldTest(chi2, float(chdtrc(rank, chi2)), rank)
    ratio = share * chi2 / rank
    return WaldTest(ratio, float(fdtrc(rank, df_resid, ratio)), rank, df_resid)


def table_of_tests(tests: dict[str, WaldTest], are_f: bool) -> Any:
    """A frame with a row for each test."""
    rows = [(one.statistic, one.df, one.pvalue) for one in tests.values()]
    table = frame(rows, list(tests), ["statistic", "df", "p_value"])
    return table.assign(df_resid=[one.df_resid for one in tests.values()]) if are_f else table


@dataclass(repr=False)
class Contrasts:
    """Linear combinations of the coefficients, each tested on its own."""

    effect: Floats
    sd: Floats
    null: Floats
    df_denom: float | None
    c_names: list[str]

    def _table(self, alpha: float = 0.05) -> Floats:
        return wald_table(self.effect, self.sd, alpha, self.df_denom, self.null)

    @property
    def tvalue(self) -> Floats:
        return self._table()[:, 2]

    statistic = tvalue

    @property
    def pvalue(self) -> Any:
        """A number, if there is one combination."""
        return self._table()[:, 3].squeeze()[()]

    @property
    def distribution(self) -> str:
        return "norm" if self.df_denom is None else "t"

    def conf_int(self, alpha: float = 0.05) -> Floats:
        return self._table(alpha)[:, 4:]

    def odds_ratios(self, alpha: float = 0.05) -> Any:
        """A frame of each combination's exponential, with its limits."""
        table = np.exp(self._table(alpha)[:, [0, 4, 5]])
        return frame(table, self.c_names, ["odds ratio", "lower", "upper"])

    def summary_frame(self, xname: list[str] | None = None, alpha: float = 0.05) -> Any:
        heads = [
            *table_heads("coef", alpha, self.df_denom)[:4],
            "Conf. Int. Low",
            "Conf. Int. Upp.",
        ]
        return frame(self._table(alpha), xname or self.c_names, heads)

    def summary(
        self, xname: list[str] | None = None, alpha: float = 0.05, title: str | None = None
    ) -> Summary:
        heads = ["", *table_heads("coef", alpha, self.df_denom)]
        table = coefficient_table(heads, xname or self.c_names, self._table(alpha))
        return Summary(title or "Test for Constraints", [table])

    def __repr__(self) -> str:
        return str(self.summary())


@dataclass(repr=False)
class TermTests:
    """A joint test of each term's coefficients."""

    tests: dict[str, WaldTest]

    @property
    def statistic(self) -> Floats:
        return np.array([test.statistic for test in self.tests.values()])

    @property
    def pvalues(self) -> Floats:
        return np.array([test.pvalue for test in self.tests.values()])

    @property
    def df_constraints(self) -> Any:
        return np.array([test.df for test in self.tests.values()])

    @property
    def table(self) -> Any:
        columns = {"statistic": self.statistic, "pvalue": self.pvalues}
        columns["df_constraint"] = self.df_constraints
        if any(test.df_resid is not None for test in self.tests.values()):
            columns["df_denom"] = np.array([test.df_resid for test in self.tests.values()])
        return frame(columns, list(self.tests), None)

    def summary_frame(self) -> Any:
        table = self.table
        name = "F" if "df_denom" in table else "chi2"
        return table.set_axis(
            [name, f"P>{name}", "df constraint", "df denom"][: table.shape[1]], axis=1
        )

    def __repr__(self) -> str:
        return str(self.summary_frame().to_string())
