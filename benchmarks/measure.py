"""Timing, checking an answer, and printing the figures."""

import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from statistics import median
from typing import Any, NamedTuple

import numpy as np
import pandas as pd


class Timed[T](NamedTuple):
    """What a call returned, and the seconds that it took."""

    value: T
    seconds: float


def timed[T](work: Callable[..., T], *arguments: Any, **keywords: Any) -> Timed[T]:
    """Time one call by the wall clock."""
    start = time.perf_counter()
    value = work(*arguments, **keywords)
    return Timed(value, time.perf_counter() - start)


def median_seconds(runs: Iterable[Timed[Any]]) -> float:
    """Return the median time of several runs."""
    return median(run.seconds for run in runs)


def worst_ess(draws: np.ndarray) -> float:
    """Return the least effective sample size of the means of (chain, draw, quantity) draws.

    A quantity that never moves says nothing about mixing, and is passed over.
    """
    from arviz_stats.base import array_stats

    moving = draws[..., draws.std(axis=(0, 1)) > 0].astype(float)
    return float(array_stats.ess(moving, chain_axis=0, draw_axis=1, method="mean").min())


def precisions(runs: list[Timed[pd.Series]], peer: pd.DataFrame) -> dict[str, float]:
    """Compare repeated estimates of inclusion. The peer's have a row each, with its ``seconds``.

    Precision a second is 1 / (seconds a run × the sum over terms of the variance across runs). The
    gap is the most by which a term's two means differ, beyond five standard errors.
    """
    ours = pd.DataFrame([run.value for run in runs])
    theirs, seconds = peer[ours.columns], (median_seconds(runs), peer["seconds"].median())
    own, other = 1 / (seconds[0] * ours.var().sum()), 1 / (seconds[1] * theirs.var().sum())
    error = np.sqrt((ours.var() + theirs.var()) / len(runs))
    gaps = (ours.mean() - theirs.mean()).abs() - 5 * error
    return {
        "bvs_pymc": own,
        "peer": other,
        "ratio": own / other,
        "our seconds": seconds[0],
        "peer's seconds": seconds[1],
        "gap beyond error": gaps.clip(lower=0).max(),
    }


def median_and_range(figures: Iterable[dict[str, float]]) -> dict[str, Any]:
    """Return the figures that have the median ``ratio``, with the range of all the ratios."""
    ranked = sorted(figures, key=lambda each: each["ratio"])
    ends = (_figure(each["ratio"]) for each in (ranked[0], ranked[-1]))
    return {**ranked[len(ranked) // 2], "range of ratios": " to ".join(ends)}


def ratio_and_range(ours: Iterable[float], theirs: Iterable[float]) -> str:
    """Return the median ratio of paired speeds, with the least and the greatest."""
    ratios = sorted(own / other for own, other in zip(ours, theirs, strict=True))
    return f"{_figure(median(ratios))} ({_figure(ratios[0])} to {_figure(ratios[-1])})"


def check_close(what: str, found: Any, expected: Any, tolerance: float) -> float:
    """Return the largest difference, or stop: the speed of a wrong answer is worth nothing."""
    difference = float(np.abs(np.asarray(found) - np.asarray(expected)).max())
    if not difference <= tolerance:
        raise SystemExit(f"Wrong answer: {what} is off by {difference:.3g}, over {tolerance:g}.")
    return difference


def workers() -> ProcessPoolExecutor:
    """A process for each core, for many small analyses that are not timed."""
    return ProcessPoolExecutor(mp_context=get_context("spawn"))


def print_table(title: str, rows: Iterable[Mapping[str, Any]]) -> None:
    """Print rows of figures as a Markdown table."""
    rows = list(rows)
    cells = [list(rows[0]), *([_figure(value) for value in row.values()] for row in rows)]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    print(f"\n{title}\n")
    for line in cells:
        print(f"| {' | '.join(map(str.ljust, line, widths, strict=True))} |", flush=True)


def _figure(value: Any) -> str:
    if isinstance(value, str):
        return value
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
