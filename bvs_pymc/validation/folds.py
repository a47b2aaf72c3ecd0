"""Splitting a model's rows into folds: at random, by group, by time, or as the user says."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bvs_pymc.support.arguments import check_count
from bvs_pymc.support.arrays import Floats, Ints

MOST_FOLDS = 1000

_MOST_STRATA = 10


class Cases(NamedTuple):
    """What is split: a model's rows, their responses, and any weights of theirs by argument."""

    rows: pd.DataFrame
    y: np.ndarray
    per_row: Mapping[str, Floats]
    in_time_order: bool = False


class Fold(NamedTuple):
    """A fold's label, and how many of each row's observations it fits, and holds out."""

    label: Any
    training: Floats
    held_out: Floats


def make_folds(
    cases: Cases, folds: Any, groups: Any, time: Any, rng: np.random.Generator
) -> tuple[list[Fold], Ints | None]:
    """The folds, and each row's cluster, if the rows' scores are not independent."""
    counts = cases.per_row.get("frequencies", np.ones(len(cases.y)))
    is_given = isinstance(folds, str) or np.ndim(folds) > 0
    if is_given + (groups is not None) + (time is not None) > 1:
        raise ValueError("Give only one of groups, time, and a label for each row's fold.")
    if cases.in_time_order:
        if is_given or groups is not None or time is not None:
            raise ValueError("A time series is always split by its own times. Give only a number.")
        time = np.arange(len(counts))
    if is_given:
        codes, labels = _coded(cases.rows, folds, "folds")
        _check_folds(len(labels), len(labels), "labels")
        return [_fold(label, counts, codes == k) for k, label in enumerate(labels)], None
    if time is not None:
        codes, times = _coded(cases.rows, time, "time")
        _check_folds(folds, len(times) // 2, "times in the later half")
        codes = (codes - (len(times) + 1) // 2) * folds // (len(times) // 2)
        return [Fold(k, counts * (codes < k), counts * (codes == k)) for k in range(folds)], codes
    if groups is not None:
        codes, labels = _coded(cases.rows, groups, "groups")
        _check_folds(folds, len(labels), "groups")
        dealt = _deal_groups(np.bincount(codes, counts), folds, rng)[codes]
        return [_fold(k, counts, dealt == k) for k in range(folds)], codes
    _check_folds(folds, int(counts.sum()), "rows")
    held_out = _deal_rows(cases.y, counts, folds, rng)
    return [Fold(k, counts - held, held) for k, held in enumerate(held_out)], None


def _fold(label: Any, counts: Floats, held_out: Any) -> Fold:
    return Fold(label, counts * ~held_out, counts * held_out)


def _check_folds(folds: Any, available: int, kind: str) -> None:
    check_count("The number of folds", folds, least=2)
    if folds > MOST_FOLDS:
        raise ValueError(f"{folds:,} folds pass the limit of {MOST_FOLDS:,}. Use fit.loo().")
    if folds > available:
        raise ValueError(f"folds is {folds:,}, but there are only {available:,} {kind}.")


def _deal_rows(y: Any, counts: Floats, folds: int, rng: np.random.Generator) -> list[Floats]:
    """Deal the observations in turn. If the response has few values, each is spread evenly."""
    order = rng.permutation(len(y))
    if len(np.unique(y)) <= _MOST_STRATA:
        order = order[np.argsort(y[order], kind="stable")]
    dealt, back = np.r_[0, np.cumsum(counts[order])], np.argsort(order)
    return [np.diff((dealt + folds - 1 - k) // folds)[back] for k in range(folds)]


def _deal_groups(sizes: Floats, folds: int, rng: np.random.Generator) -> Ints:
    """Give each group, from the largest, to the fold that has the fewest rows so far."""
    order, totals, dealt = rng.permutation(len(sizes)), np.zeros(folds), np.empty(len(sizes), int)
    for group in order[np.argsort(-sizes[order], kind="stable")]:
        dealt[group] = totals.argmin()
        totals[dealt[group]] += sizes[group]
    return dealt


def _coded(rows: pd.DataFrame, values: Any, name: str) -> tuple[Ints, pd.Index]:
    """Each fitted row's place among the distinct values, and those values, in order."""
    if isinstance(values, str):
        if values not in rows and values not in rows.index.names:
            raise ValueError(
                f"{name} names {values!r}, but a model keeps only the columns that its formula "
                f"reads. Pass the column itself: {name}=data[{values!r}]."
            )
        values = rows[values] if values in rows else rows.index.get_level_values(values)
    if isinstance(values, pd.Series) and values.index.is_unique:
        values = values.loc[rows.index] if rows.index.isin(values.index).all() else values
    if np.shape(values) != (len(rows),):
        raise ValueError(
            f"{name} needs a value for each of the {len(rows):,} fitted rows, or a Series with "
            "their labels."
        )
    codes, labels = pd.factorize(pd.Series(values), sort=True)
    if (gaps := codes < 0).any():
        raise ValueError(f"{name} is missing in row {rows.index[gaps][0]}.")
    if name == "time" and labels.inferred_type == "string" and labels.dtype != "category":
        raise ValueError(
            "time holds text, which has no sure order. Convert it with pd.to_datetime."
        )
    return codes, labels
