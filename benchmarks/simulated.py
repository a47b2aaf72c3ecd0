"""Simulated data that several benchmarks use."""

from typing import NamedTuple

import numpy as np
import pandas as pd

CORRELATION = 0.8


class Simulated(NamedTuple):
    """A table with the response ``y`` and the columns ``x0``, ``x1``, ..., and the real ones."""

    data: pd.DataFrame
    signals: list[str]


def correlated(rows: int, columns: int, signals: int, seed: int) -> Simulated:
    """Draw a regression on standard normal columns with the correlation 0.8^|i - j|.

    The noise has unit variance. Each signal has a random place and sign, and the size
    2 sqrt(log p / n) × U(1, 3).
    """
    generator = np.random.default_rng(seed)
    predictors = generator.standard_normal((columns, rows))
    for column in range(1, columns):
        predictors[column] *= np.sqrt(1 - CORRELATION**2)
        predictors[column] += CORRELATION * predictors[column - 1]
    places = np.sort(generator.choice(columns, signals, replace=False))
    sizes = 2 * np.sqrt(np.log(columns) / rows) * generator.uniform(1, 3, signals)
    coefficients = sizes * generator.choice([-1, 1], signals)
    response = coefficients @ predictors[places] + generator.standard_normal(rows)
    return _named(predictors.T, response, places)


def controls(periods: int, count: int, seed: int) -> Simulated:
    """Draw a series that follows the first three of `count` controls.

    Each control is 100 + a random walk of step sd 0.3 + unit noise. The response is 1.2, 0.6 and
    -0.4 times the first three, + a random walk of step sd 0.1 + unit noise.
    """
    generator = np.random.default_rng(seed)

    def noisy_walk(step_sd: float, *shape: int) -> np.ndarray:
        return generator.normal(0, step_sd, shape).cumsum(axis=0) + generator.standard_normal(shape)

    series = 100 + noisy_walk(0.3, periods, count)
    return _named(series, series[:, :3] @ [1.2, 0.6, -0.4] + noisy_walk(0.1, periods), np.arange(3))


def _named(predictors: np.ndarray, response: np.ndarray, places: np.ndarray) -> Simulated:
    data = pd.DataFrame(predictors, copy=False).add_prefix("x")
    data.insert(0, "y", response)
    return Simulated(data, [f"x{place}" for place in places])


def standardized(data: pd.DataFrame) -> pd.DataFrame:
    """Centre each column and divide it by its sd, for peers that do not."""
    return (data - data.mean()) / data.std()
