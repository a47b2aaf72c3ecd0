"""The columns and terms of one block of coefficients, with their scaling and inclusion prior."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bvs_pymc.design.basis import centre_columns, make_basis
from bvs_pymc.design.estimable import TermDirections, estimable_candidates
from bvs_pymc.design.least_squares import compress
from bvs_pymc.design.selection import Selection
from bvs_pymc.design.table import as_numbers, describe_rows
from bvs_pymc.priors.inclusion import Inclusion
from bvs_pymc.priors.resolved import ResolvedSlab
from bvs_pymc.priors.space import Candidates, resolve_inclusion
from bvs_pymc.results.checks.outliers import EXTREME, MOST_INFLUENTIAL, remoteness
from bvs_pymc.support.arguments import check_known, listed
from bvs_pymc.support.arrays import Floats, Ints


@dataclass(frozen=True)
class BlockTerms:
    """A block's labels, and the working columns on which its slab is stated.

    Attributes
    ----------
    names, columns : tuple of str
        Those of the terms, and of the coefficients in C order.
    term_of_column : (column,) int
    candidates : Candidates
    widths : (term,) int
        Each term's number of working columns.
    to_data : (working column, column) float
        Working coefficients times this are the user's.
    factor : (row, working column) float
        A short matrix that has the inner products of the centred working columns.
    rows : int
        Without X this is 0, and the factor has no rows.
    notes : tuple of str
        They name the terms that X cannot estimate.
    extreme : dict
        For any term that has them, the positions of the rows that lie extremely far out.
    digest : str
        That of X, by which it is found again in the model.
    """

    names: tuple[str, ...]
    columns: tuple[str, ...]
    term_of_column: Ints
    candidates: Candidates
    widths: Ints
    to_data: Floats
    factor: Floats
    rows: int
    notes: tuple[str, ...]
    extreme: dict[str, Ints] = field(default_factory=dict)
    digest: str = ""

    def selection(self, slab: ResolvedSlab) -> Selection:
        """The block as the compound route takes it."""
        starts = np.r_[0, np.cumsum(self.widths[self.candidates.live])]
        return Selection(self.factor, starts, self.candidates.space, slab)


class BlockLabels(NamedTuple):
    """What a result shows of a block: its coefficients' name, its terms, and its priors as text."""

    name: str
    terms: BlockTerms
    settings: dict[str, str]


def make_terms(
    columns: Sequence[str],
    groups: Sequence[str],
    inclusion: Inclusion | None,
    always: Collection[str],
    X: Floats | None,
) -> BlockTerms:
    """The terms of some columns, given the name of each column's term. X is overwritten."""
    if repeated := [name for name, count in Counter(columns).items() if count > 1]:
        raise ValueError(
            f"The coefficients' labels must differ, but {listed(repeated)} is repeated."
        )
    term_of_column, found = pd.factorize(np.array(groups, dtype=object))
    names, widths = tuple(found), np.bincount(term_of_column)
    order = np.argsort(term_of_column, kind="stable")
    always = [always] if isinstance(always, str) else [str(term) for term in always]
    factors = [name.split(":") for name in names]
    notes: list[str] = []
    if X is None:
        candidates = resolve_inclusion(inclusion, names, always, (), factors)
    else:
        fingerprint, X = digest(X), X[:, order]
        moments = centre_columns(X, None)
        directions = TermDirections(X, moments[1], widths, None)
        candidates, reduced, notes = estimable_candidates(
            directions, inclusion, names, always, factors
        )
    if not candidates.live.any():
        raise ValueError("Every term is constant or forced out, so there is nothing to select.")
    placed = np.eye(len(columns))[order]
    labels = names, (*columns,), term_of_column, candidates
    if X is None:
        kept = placed[np.repeat(candidates.live, widths)]
        return BlockTerms(*labels, widths * candidates.live, kept, np.empty((0, len(kept))), 0, ())
    basis, working = make_basis(X, moments, widths, candidates.live, None, True, reduced)
    factor, _ = compress(working, np.zeros(len(X)), np.zeros(working.shape[1]), None)
    to_data = basis.to_data(np.eye(working.shape[1])) @ placed
    parts = zip(names, np.split(working, np.cumsum(basis.widths)[:-1], axis=1), strict=True)
    far = {name: np.flatnonzero(remoteness(part, part.shape[1]) > EXTREME) for name, part in parts}
    extreme = {name: rows for name, rows in far.items() if 0 < len(rows) <= MOST_INFLUENTIAL}
    return BlockTerms(
        *labels, basis.widths, to_data, factor, len(X), (*notes,), extreme, fingerprint
    )


def digest(X: Any) -> str:
    """It is the same for the same numbers, in any dtype."""
    return f"{np.shape(X)} {sha256(np.ascontiguousarray(X, dtype=float)).hexdigest()}"


def read_groups(groups: Any, columns: Sequence[str], shape: tuple[int, ...]) -> list[str]:
    """The name of each coefficient's term."""
    if groups is None:
        return list(columns)
    if isinstance(groups, Mapping):
        return _mapped_groups(groups, columns)
    labels = np.asarray(groups, dtype=object)
    if pd.isna(labels).any():
        raise ValueError("groups has a missing label. Give a lone coefficient a label of its own.")
    if labels.ndim != len(shape) or any(
        n not in (1, m) for n, m in zip(labels.shape, shape, strict=True)
    ):
        raise ValueError(
            f"groups needs a label for each coefficient, in the shape {shape}, not {labels.shape}."
        )
    return [str(label) for label in np.broadcast_to(labels, shape).ravel()]


def _mapped_groups(groups: Mapping[Any, Any], columns: Sequence[str]) -> list[str]:
    term_of: dict[str, str] = {}
    for term, members in groups.items():
        members = [members] if isinstance(members, str) else [str(name) for name in members]
        check_known(f"The group {term!r}", members, columns, "coefficient")
        if taken := [name for name in members if name in term_of]:
            raise ValueError(f"groups puts {listed(taken)} in two groups.")
        term_of |= dict.fromkeys(members, str(term))
    if clashing := [name for name in columns if name not in term_of and name in term_of.values()]:
        raise ValueError(f"The group {listed(clashing)} has the name of a coefficient outside it.")
    return [term_of.get(name, name) for name in columns]


def read_columns(X: Any) -> tuple[Floats, list[str] | None]:
    """A copy of X as floats, and its labels if it has them. A tensor is read as it is now."""
    if hasattr(X, "owner"):
        X = X.eval(mode="FAST_COMPILE")
    if np.ndim(X) != 2 or len(X) < 2:
        raise ValueError(f"X must be (rows, columns) with at least 2 rows, not {np.shape(X)}.")
    table = pd.DataFrame(X)
    values = np.empty(table.shape)
    for place, (label, column) in enumerate(table.items()):
        values[:, place] = as_numbers(column, f"The column {label!r} of X")
        if (gaps := ~np.isfinite(values[:, place])).any():
            rows = describe_rows(table.index, gaps)
            raise ValueError(f"The column {label!r} of X is missing or infinite in {rows}.")
    return values, [str(label) for label in X.columns] if isinstance(X, pd.DataFrame) else None
