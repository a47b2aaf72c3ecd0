"""The design: a formula's terms on the fitted rows, with the prior over which of them are in."""

import inspect
from collections import ChainMap, Counter
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bvs_pymc.design import table as tables
from bvs_pymc.design.basis import centre_columns, make_basis
from bvs_pymc.design.encoding import Encoder, evaluate_response
from bvs_pymc.design.estimable import TermDirections, estimable_candidates
from bvs_pymc.design.formula import Factor, Formula, parse_formula
from bvs_pymc.priors.inclusion import Bernoulli, Inclusion
from bvs_pymc.priors.space import lineage
from bvs_pymc.support.arguments import check_choice, check_known, listed
from bvs_pymc.support.arrays import Floats, Ints

MOST_COLUMNS = 100_000
FEWEST_ROWS = 4


class DataWarning(UserWarning):
    """Part of the data was left out of a model."""


class Design:
    """A formula on a table, checked and encoded.

    A term is *live* unless it is constant, forced out or not estimable. Routes see only the live
    terms and their working columns; users see every term, in the data's units.

    Parameters
    ----------
    formula, data, inclusion, always, standardize, missing
        As the builders take them.
    weights : str or array, optional
        Precision weights, or the column that holds them.
    context : mapping, optional
        Functions and constants that expressions in the formula may use. By default, the caller's.

    Attributes
    ----------
    formula : Formula
    rows : DataFrame
        The fitted rows of the columns that the formula reads.
    response : Series
    weights : (row,) float or None
        As given. `relative_weights` have mean 1.
    terms, columns : tuple of str
    X : (row, working column) float
    means : (column,) float
        Those of the data's columns.
    basis : Basis
    inclusion : Inclusion
        The prior, with its defaults filled in.
    live : (term,) bool
    space : ModelSpace
        The prior over the live terms.
    notes : list of str
        What the user must be told about the data.
    """

    def __init__(
        self,
        formula: str | Formula,
        data: Any,
        *,
        inclusion: Inclusion | None = None,
        always: Collection[str] = (),
        standardize: bool = True,
        missing: str | None = None,
        weights: Any = None,
        context: Mapping[str, Any] | None = None,
    ) -> None:
        check_choice("missing", missing, (None, "raise", "drop"))
        check_choice("standardize", standardize, (True, False))
        table = tables.as_table(data)
        if not isinstance(formula, Formula):
            reserved = [weights] if isinstance(weights, str) else []
            formula = parse_formula(formula, list(table.columns), reserved, table.index.names)
        self.formula, self.terms = formula, formula.names
        self.context = _used_context(formula, table, context)
        self.notes: list[str] = []
        self.rows, self.weights = self._usable_rows(table, weights, missing)
        self.response = evaluate_response(formula, self.rows, self.context)
        self.encoder = Encoder(formula, self.rows, self.context, self.relative_weights)
        self.columns = self.encoder.columns
        self._check_columns()

        centred = self.encoder(self.rows)
        mean, sd = centre_columns(centred, self.relative_weights)
        self.means = mean
        self.always = (
            [always]
            if isinstance(always, str)
            else [str(term) for term in (() if always is None else always)]
        )
        widths, weights = self.encoder.widths, self.relative_weights
        factors = [[factor.name for factor in term] for term in formula.terms]
        directions = TermDirections(centred, sd, widths, weights)
        if inclusion is None:
            inclusion = Bernoulli(heredity=len(lineage(factors, directions.constant)) > 0)
        candidates, reduced, notes = estimable_candidates(
            directions, inclusion, self.terms, self.always, factors, not formula.as_in_format_1
        )
        self.notes += notes
        self.inclusion, self.live, self.space = candidates.prior, candidates.live, candidates.space
        self.basis, self.X = make_basis(
            centred, (mean, sd), widths, self.live, weights, standardize, reduced
        )

    def centre(self) -> None:
        """Centre the working columns, if they are not standardised."""
        self.X -= self.basis.to_working(self.means)
        self.basis = replace(self.basis, centre=self.means)

    @cached_property
    def relative_weights(self) -> Floats | None:
        """The weights, scaled to mean 1."""
        return None if self.weights is None else self.weights / self.weights.mean()

    @cached_property
    def term_of_column(self) -> Ints:
        """The term of each of the data's columns."""
        return np.repeat(np.arange(len(self.terms)), self.encoder.widths)

    @cached_property
    def starts(self) -> Ints:
        """Where each live term's working columns start, and last their number."""
        return np.r_[0, np.cumsum(self.basis.widths[self.live])].astype(np.int64)

    def new_rows(self, new: Any) -> pd.DataFrame:
        """The predictors of rows to predict: a table, an array, or None for the fitted rows."""
        if new is None:
            return self.rows
        self.encoder.check_row_by_row(self.rows)
        predictors = self.encoder.predictors
        if isinstance(new, np.ndarray | list):
            new = np.atleast_2d(new)
            if new.ndim != 2 or new.shape[1] != len(predictors):
                raise ValueError(
                    f"new must have {len(predictors)} columns, {listed(predictors)}, "
                    f"but has the shape {new.shape}."
                )
            new = pd.DataFrame(new, columns=predictors, copy=False)
        table = self._select(tables.as_table(new, "new"), predictors)
        tables.incomplete_rows(table, "A prediction needs every predictor.")
        return table

    def _select(self, table: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
        rows = tables.select(table, columns, "The formula")
        return rows if self.formula.as_in_format_1 else tables.blanks_as_gaps(rows)

    def _usable_rows(
        self, table: pd.DataFrame, weights: Any, missing: str | None
    ) -> tuple[pd.DataFrame, Floats | None]:
        predictors = self.formula.predictors(table.columns)
        used = list(dict.fromkeys([*self.formula.response.columns(table.columns), *predictors]))
        rows = self._select(table, used)
        advice = None if missing == "drop" else 'Pass missing="drop" to leave such rows out.'
        dropped = tables.incomplete_rows(rows, advice)
        values = None
        if weights is not None:
            values = read_weights(weights, table)
            column = pd.DataFrame({"weights": values}, index=table.index)
            dropped |= tables.incomplete_rows(column, advice)
        if dropped.any():
            self.notes.append(f"Dropped {dropped.sum():,} of {len(rows):,} rows as incomplete.")
        if values is not None and (weightless := (values == 0) & ~dropped).any():
            self.notes.append(f"Dropped {weightless.sum():,} of {len(rows):,} rows of weight 0.")
            dropped |= weightless
        if (count := len(rows) - dropped.sum()) < FEWEST_ROWS:
            gaps = rows.isna().sum().loc[lambda counts: counts > 0].nlargest(5)
            hint = f" The most gaps are in {listed(gaps.index)}." if len(gaps) else ""
            raise ValueError(
                f"A fit needs {FEWEST_ROWS} complete rows, and the data has {count}.{hint}"
            )
        if not dropped.any():
            return rows, values
        for name in rows.columns[~tables.numeric_columns(rows) & rows.columns.isin(predictors)]:
            if (Factor(name),) in self.formula.terms:  # its stray word may be in a dropped row
                tables.factor_levels(rows[name].dropna())
        return rows[~dropped].infer_objects(), None if values is None else values[~dropped]

    def _check_columns(self) -> None:
        if len(self.columns) > MOST_COLUMNS:
            raise ValueError(
                f"The formula makes {len(self.columns):,} columns. The limit is {MOST_COLUMNS:,}."
            )
        for names in (self.terms, self.columns):
            if repeated := [name for name, count in Counter(names).items() if count > 1]:
                raise ValueError(f"The formula makes {listed(repeated)} twice. Rename a column.")


def _used_context(
    formula: Formula, table: pd.DataFrame, context: Mapping[str, Any] | None
) -> dict[str, Any]:
    """What the formula's expressions take from the context, or else from the user's own code.

    formulaic's functions win, so that a saved formula means the same when it is loaded.
    """
    names = {name for factor in formula.expressions for name in factor.names}
    if not names:
        return {}
    from formulaic.transforms import TRANSFORMS

    if context is None:
        frame = inspect.currentframe()
        while frame is not None and frame.f_globals["__name__"].startswith("bvs_pymc."):
            frame = frame.f_back
        context = {} if frame is None else ChainMap(dict(frame.f_locals), frame.f_globals)
    columns = {name for factor in formula.expressions for name in factor.columns(table.columns)}
    return {
        name: context[name] for name in names - {*TRANSFORMS, "sqrt", *columns} if name in context
    }


def read_weights(weights: Any, table: pd.DataFrame) -> Floats:
    """Precision weights for a table's rows, from values or from the name of a column."""
    if isinstance(weights, str):
        check_known("weights", [weights], list(table.columns), "column")
        weights = table[weights]
    if np.shape(weights) != (len(table),):
        raise ValueError(f"weights needs one value for each of {len(table):,} rows.")
    values = tables.as_numbers(_aligned("weights", weights, table.index), "weights").copy()
    if (negative := values < 0).any():
        raise ValueError(f"weights is negative in {tables.describe_rows(table.index, negative)}.")
    return values


def _aligned(name: str, values: Any, index: pd.Index) -> pd.Series:
    """Values by position, unless their labels are the table's in another order."""
    series = pd.Series(values)
    if isinstance(values, pd.Series) and not series.index.equals(index):
        shuffled = index.is_unique and series.index.is_unique and index.isin(series.index).all()
        if shuffled:
            raise ValueError(
                f"{name} has the data's row labels in another order. Reindex it to match by "
                "label, or pass its values to match by position."
            )
    return series.set_axis(index)


def from_arrays(X: Any, y: Any, names: Collection[Any] | None) -> tuple[Formula, pd.DataFrame]:
    """The formula and the table in which each column of X is a term. X is not copied."""
    labelled = isinstance(X, pd.DataFrame)
    if labelled and names is None:
        X = tables.as_table(X, "X")
    if isinstance(X, Mapping):
        raise ValueError(f"X must be an array or a DataFrame, not {type(X).__name__}.")
    if not labelled:
        X = np.ma.filled(X.astype(float), np.nan) if np.ma.isMA(X) else np.asarray(X)
    if X.ndim != 2 or np.shape(y) not in ((len(X),), (len(X), 1)):
        raise ValueError(
            f"X must be (rows, columns) and y (rows,), but they are {X.shape} and {np.shape(y)}."
        )
    if names is None:
        names = X.columns if labelled else [f"x{j}" for j in range(X.shape[1])]
    labels = [str(name) for name in names]
    if len(labels) != X.shape[1]:
        raise ValueError(f"names has {len(labels)} entries, but X has {X.shape[1]} columns.")
    table = pd.DataFrame(X, copy=False).set_axis(labels, axis=1)
    y = y.iloc[:, 0] if isinstance(y, pd.DataFrame) else np.ravel(y) if np.ndim(y) > 1 else y
    response = str(getattr(y, "name", None) or "y")
    while response in labels:
        response += "_"
    values = _aligned("y", y, table.index) if labelled else pd.Series(y).set_axis(table.index)
    table = pd.concat([table, values.rename(response)], axis=1)
    return Formula(Factor(response), tuple((Factor(name),) for name in labels)), table
