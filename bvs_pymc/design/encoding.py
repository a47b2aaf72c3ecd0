"""From rows of a table to the columns of each term, the same way for fitted and for new rows."""

import ast
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import compress, product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bvs_pymc.design import arithmetic
from bvs_pymc.design import table as tables
from bvs_pymc.design.basis import centre_columns
from bvs_pymc.design.formula import Factor, Formula, Term, alias, restored, subsets
from bvs_pymc.design.spelling import our_spelling
from bvs_pymc.support.arguments import listed
from bvs_pymc.support.arrays import Floats, Ints

MOST_CELLS = 1_000_000_000
"""The largest design matrix, in rows times columns: 8 GB."""

_MOST_REPEATED = 2_000_000


class Scope(NamedTuple):
    """What expressions are evaluated with, besides a table.

    Attributes
    ----------
    formula : Formula
    context : mapping
        The user's functions and constants.
    counts : (row,) float or None
        How many observations each of the fitted rows holds.
    """

    formula: Formula
    context: Mapping[str, Any]
    counts: Floats | None = None


@dataclass(frozen=True)
class _Numbers:
    """A numeric column."""

    column: str
    is_categorical = False

    @property
    def names(self) -> list[str]:
        return [self.column]

    def __call__(self, table: pd.DataFrame) -> Floats:
        return tables.as_numbers(table[self.column], f"Column {self.column!r}")[:, None]


@dataclass(frozen=True)
class _Dummies:
    """A column of levels, as an indicator for each level from `first` on."""

    column: str
    levels: list[Any]
    first: int
    is_categorical = True

    @property
    def names(self) -> list[str]:
        return [f"{self.column}[{'T.' * self.first}{level}]" for level in self.levels[self.first :]]

    def __call__(self, table: pd.DataFrame) -> Floats:
        values = table[self.column].astype(object)
        codes = pd.Index(self.levels, dtype=object).get_indexer(values)
        if (unseen := codes < 0).any():
            raise ValueError(
                f"Column {self.column!r} has the level {values[unseen].iloc[0]!r} in "
                f"{tables.describe_rows(table.index, unseen)}, which the fit has not seen. "
                f"It knows {listed(self.levels)}."
            )
        return (codes[:, None] == np.arange(self.first, len(self.levels))).astype(float)


class _Expression:
    """An expression that formulaic evaluates, with the state (knots, levels) of the fitted rows."""

    def __init__(self, factor: Factor, table: pd.DataFrame, first: int, scope: Scope) -> None:
        import formulaic
        from formulaic.parser import types

        self.factor, self.first = factor, first
        self.columns = factor.columns(table.columns)
        self.context = {"sqrt": np.sqrt, **scope.context}
        tree: ast.AST = ast.parse(factor.code)
        if not scope.formula.as_in_format_1:
            tree = arithmetic.with_float_operands(tree)
            self.context |= arithmetic.FUNCTIONS
        self._row_by_row: bool | None = None
        # Built from parts, so that formulaic's parser cannot read the code in another way.
        parts = [types.Factor("1", eval_method="literal")] * first
        parts.append(types.Factor(ast.unparse(tree), eval_method="python"))
        terms = formulaic.SimpleFormula([types.Term([part]) for part in parts])
        self.spec = formulaic.ModelSpec(terms, na_action="ignore", output="numpy")
        self.spec = self._evaluate(table).model_spec
        if scope.counts is not None and self.spec.transform_state:
            # Knots and scalings are those of the repeated rows, thinned if they are too many.
            repeats = np.ceil(scope.counts * min(1, _MOST_REPEATED / scope.counts.sum()))
            repeated = table[self.columns].iloc[np.repeat(range(len(table)), repeats.astype(int))]
            self.spec = formulaic.ModelSpec(terms, na_action="ignore", output="numpy")
            self.spec = self._evaluate(repeated).model_spec
        [(kind, _)] = self.spec.encoder_state.values()
        [code] = self.spec.encoder_state
        self.is_categorical = kind.value == "categorical"
        self.names = [n.replace(code, factor.name, 1) for n in self.spec.column_names[first:]]
        if scope.counts is not None and np.isfinite(self(table)).all():
            self.check_row_by_row(table, "in a table of counts")

    def __call__(self, table: pd.DataFrame) -> Floats:
        return np.asarray(self._evaluate(table), dtype=float)[:, self.first :]

    def check_row_by_row(self, table: pd.DataFrame, where: str = "for new ones") -> None:
        """Refuse it unless its extreme rows, each taken alone, keep the values that they have."""
        if self._row_by_row is None:
            whole = self(table)
            rows = {0, *whole.argmin(axis=0)[:1], *whole.argmax(axis=0)[:1]}
            try:
                alone = np.concatenate([self(table.iloc[[row]]) for row in rows])
            except ValueError:
                alone = np.full(1, np.nan)
            slack = 1e-9 * np.abs(whole).max(initial=0)
            self._row_by_row = np.allclose(alone, whole[list(rows)], rtol=0, atol=slack)
        if not self._row_by_row:
            raise ValueError(
                f"{self.factor.name} depends on the other rows, so it would mean something else "
                f"{where}. Make it a column of the data, or use a transform that remembers the "
                "fitted rows, such as center() or scale()."
            )

    def _evaluate(self, table: pd.DataFrame) -> Any:
        from formulaic.errors import DataMismatchWarning, FormulaicError

        as_levels = self.factor.code.startswith("C(")
        plain = {alias(name): _plain(table[name], as_levels) for name in self.columns}
        try:
            with warnings.catch_warnings(), np.errstate(all="ignore"):
                warnings.simplefilter("ignore", RuntimeWarning)  # a NaN is refused later, by row
                warnings.simplefilter("error", DataMismatchWarning)
                frame = pd.DataFrame(plain, index=range(len(table)))
                return self.spec.get_model_matrix(frame, context=self.context)
        except DataMismatchWarning as warning:
            levels = str(warning).partition(": ")[2].partition(". They")[0]
            raise ValueError(
                f"{self.factor.name} has a level that the fit has not seen: {levels}."
            ) from None
        except (FormulaicError, ValueError, TypeError) as error:
            # formulaic's own message quotes the code as it was rewritten.
            reason = restored(str(error.__cause__ or error)).rstrip(".")
            advice = our_spelling(self.factor.name)
            raise ValueError(f"Cannot evaluate {self.factor.name}: {reason}.{advice}") from error


def _plain(values: pd.Series, as_levels: bool) -> Any:
    """A column in a form on which every transform works, and no product overflows."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        return values.cat.remove_unused_categories().array
    if not tables.holds_numbers(values.dtype):
        return values.array
    if values.dtype.kind in ("biu" if as_levels else "b") and not values.hasnans:
        return values.to_numpy(dtype=bool if values.dtype.kind == "b" else np.int64)
    return values.to_numpy(dtype=float, na_value=np.nan)


type _Coder = _Numbers | _Dummies | _Expression


class Encoder:
    """The columns of a formula's terms.

    Factors are coded as in R, against their first level. In an interaction, a factor or a number
    is centred first if the rest of the interaction is a term too. The term then spans the same
    space whichever level comes first, and wherever the number has its zero.

    Attributes
    ----------
    predictors : list of str
        The columns of the table that it reads.
    columns : tuple of str
        The columns that it makes.
    widths : (term,) int
        How many of those belong to each term.
    """

    def __init__(self, scope: Scope, table: pd.DataFrame, weights: Floats | None = None) -> None:
        formula = scope.formula
        self.predictors = formula.predictors(table.columns)
        numeric = set(compress(table.columns.tolist(), tables.numeric_columns(table)))
        present = {frozenset(), *map(frozenset, formula.terms)}
        self._terms = [
            [_coder(f, table, numeric, frozenset(term) - {f} in present, scope) for f in term]
            for term in formula.terms
        ]
        self._offsets = {
            f: _Numbers(f.name) if f.is_column else _Expression(f, table, 0, scope)
            for f in formula.offsets
        }
        self._names = formula.names
        self.widths: Ints = np.array(
            [np.prod([len(c.names) for c in term]) if term[1:] else len(term[0].names)
             for term in self._terms],
            dtype=np.int64,
        )  # fmt: skip
        if len(table) * int(self.widths.sum()) > MOST_CELLS:
            raise ValueError(
                f"The formula makes {self.widths.sum():,} columns of {len(table):,} rows. "
                f"The limit is {MOST_CELLS:,} cells."
            )
        self.columns = tuple(
            ":".join(parts) for term in self._terms for parts in product(*(c.names for c in term))
        )
        written = present | set(map(frozenset, formula.margins))
        self._centres: dict[tuple[int, int], tuple[Floats, Floats]] = {}
        for index, (term, coders) in enumerate(zip(formula.terms, self._terms, strict=True)):
            for position, coder in enumerate(coders if term[1:] else ()):
                if coder.is_categorical and not getattr(coder, "first", 0):
                    continue
                if coder.is_categorical and formula.as_in_format_1:
                    self._centres[index, position] = coder(table).mean(axis=0), np.ones(1)
                elif not formula.as_in_format_1 and (
                    coder.is_categorical or _has_margins(term, term[position], written)
                ):
                    with np.errstate(invalid="ignore"):  # An infinity is refused later, by row.
                        mean, sd = centre_columns(coder(table).copy(), weights)
                    if np.isfinite(mean).all():
                        self._centres[index, position] = mean, np.sign(sd)

    def __call__(self, table: pd.DataFrame) -> Floats:
        """The (row, column) matrix of a table that has no gaps, in the data's units."""
        matrix = np.empty((len(table), len(self.columns)), order="F")
        starts = np.r_[0, np.cumsum(self.widths)]
        numeric = tables.numeric_columns(table)
        positions = {name: j for j, name in enumerate(table.columns.tolist()) if numeric[j]}
        sources, targets = [], []
        for index, term in enumerate(self._terms):
            if len(term) == 1 and isinstance(term[0], _Numbers) and term[0].column in positions:
                sources.append(positions[term[0].column])
                targets.append(starts[index])
            else:
                matrix[:, starts[index] : starts[index + 1]] = self._product(index, table)
        for part, block in tables.float_blocks(table, sources):
            matrix[:, targets[part]] = block
        return matrix

    def check_row_by_row(self, table: pd.DataFrame) -> None:
        """Refuse a term whose value in one of the fitted rows depends on the others."""
        for coder in (*(c for term in self._terms for c in term), *self._offsets.values()):
            if isinstance(coder, _Expression):
                coder.check_row_by_row(table)

    def offset(self, table: pd.DataFrame) -> Floats:
        """The sum of the offsets in each row."""
        total = np.zeros(len(table))
        for factor, coder in self._offsets.items():
            if coder.is_categorical or len(coder.names) != 1:
                raise ValueError(f"offset({factor}) must be one column of numbers.")
            total += coder(table)[:, 0]
            if (bad := ~np.isfinite(total)).any():
                raise ValueError(
                    f"offset({factor}) is not finite in {tables.describe_rows(table.index, bad)}."
                    + " An exposure must be above 0." * ("log" in factor.name)
                )
        return total

    def _product(self, index: int, table: pd.DataFrame) -> Floats:
        block = np.ones((len(table), 1))
        for position, coder in enumerate(self._terms[index]):
            # What centring leaves of a constant is rounding error, and is made 0.
            mean, varies = self._centres.get((index, position), (0.0, 1.0))
            values = (coder(table) - mean) * varies
            width = block.shape[1] * values.shape[1]
            block = (block[:, :, None] * values[:, None, :]).reshape(len(table), width)
        if (bad := ~np.isfinite(block).all(axis=1)).any():
            raise ValueError(
                f"The term {self._names[index]} is not finite in "
                f"{tables.describe_rows(table.index, bad)}."
            )
        return block


def _has_margins(term: Term, factor: Factor, written: set[frozenset[Factor]]) -> bool:
    """Whether centring a factor, along with others of the term, adds only terms that are written.

    In ``a:b + a:c + a:b:c`` it does not: centring b and c would bring in ``a``.
    """
    rest = frozenset(term) - {factor}
    others = [other for other in rest if frozenset(term) - {other} in written]
    return all(rest - part in written for part in subsets(others))


def _coder(
    factor: Factor,
    table: pd.DataFrame,
    numeric: set[str],
    reduced: bool,
    scope: Scope,
) -> _Coder:
    """`reduced` drops the first level, which the term without this factor already spans."""
    if not factor.is_column:
        return _Expression(factor, table, int(reduced), scope)
    if factor.name in numeric:
        return _Numbers(factor.name)
    if (levels := tables.factor_levels(table[factor.name], scope.counts)) is None:
        return _Numbers(factor.name)
    return _Dummies(factor.name, levels, int(reduced and len(levels) > 1))


def evaluate_response(scope: Scope, table: pd.DataFrame) -> pd.Series:
    """The response. A plain column keeps its dtype, and with it any order of its levels."""
    if (factor := scope.formula.response).is_column:
        return table[factor.name]
    values = _Expression(factor, table, 0, scope)(table)
    if values.shape[1] != 1:
        raise ValueError(f"The response {factor.name} must be one column of numbers.")
    if (bad := ~np.isfinite(values[:, 0]) & ~tables.incomplete_rows(table, None)).any():
        raise ValueError(
            f"The response {factor.name} is not finite in {tables.describe_rows(table.index, bad)}."
        )
    return pd.Series(values[:, 0], index=table.index, name=factor.name)
