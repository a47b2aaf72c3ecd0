"""The tables of coefficients and of other parameters."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from bvs_pymc.results.intervals import interval
from bvs_pymc.results.posterior import Layout, Posterior
from bvs_pymc.support.arrays import Floats, Ints

_BLOCK_CELLS = 2_000_000


def flat_draws(posterior: Posterior, name: str) -> np.ndarray:
    """A variable's draws, with the chains end to end."""
    values = posterior.draws.value[name]
    return values.reshape(values.shape[0] * values.shape[1], *values.shape[2:])


def column_blocks(posterior: Posterior) -> Iterator[tuple[Ints, Floats]]:
    """The columns that are ever nonzero, a few at a time, with their (column, draw) values."""
    beta = flat_draws(posterior, "beta")
    used, step = np.flatnonzero(beta.any(axis=0)), max(1, _BLOCK_CELLS // len(beta))
    for first in range(0, len(used), step):
        columns = used[first : first + step]
        yield columns, np.ascontiguousarray(beta[:, columns].T)


def coefficient_table(posterior: Posterior, layout: Layout) -> pd.DataFrame:
    """Each column's mean and sd, averaged over models and given that its term is in."""
    moments = posterior.moments
    if not {"beta", "beta_if_included"} <= set(moments):
        moments = {**_drawn_moments(posterior, layout), **moments}
    return pd.DataFrame(
        np.r_[moments["beta"], moments["beta_if_included"]].T,
        index=pd.Index(layout.columns, name="column", dtype=str),
        columns=["mean", "sd", "mean_if_included", "sd_if_included"],
    )


def _drawn_moments(posterior: Posterior, layout: Layout) -> dict[str, Floats]:
    averaged, given = np.zeros((2, len(layout.columns))), np.full((2, len(layout.columns)), np.nan)
    gamma = flat_draws(posterior, "gamma")
    for columns, beta in column_blocks(posterior):
        averaged[:, columns] = beta.mean(axis=1), beta.std(axis=1, ddof=1)
        inside = gamma[:, layout.term_of_column[columns]].T
        count = inside.sum(axis=1)
        with np.errstate(invalid="ignore", divide="ignore"):  # a term seen once has no sd
            mean = (beta * inside).sum(axis=1) / count
            squares = ((beta - mean[:, None]) ** 2 * inside).sum(axis=1)
            given[:, columns] = mean, np.sqrt(squares / (count - 1))
    return {"beta": averaged, "beta_if_included": given}


def moments_if_included(moments: Floats, inclusion: Floats) -> Floats:
    """The mean and sd given inclusion, from those of a coefficient that is 0 when it is out."""
    mean, sd = moments
    share = np.where(inclusion > 0, inclusion, np.nan)
    variance = sd**2 / share - np.where(share < 1 - 1e-14, 1 - share, 0) * (mean / share) ** 2
    return np.array([mean / share, np.sqrt(np.maximum(variance, 0))])


def summary_table(
    posterior: Posterior, layout: Layout, coefficients: pd.DataFrame, ci_prob: float
) -> pd.DataFrame:
    """The intercept, if there is one, and every column."""
    ends = np.array(interval(np.zeros((len(layout.columns), 1)), ci_prob))
    for columns, beta in column_blocks(posterior):
        ends[:, columns] = interval(beta, ci_prob)
    table = coefficients.copy()
    table.insert(0, "inclusion", posterior.inclusion[layout.term_of_column])
    table.insert(1, "inclusion_error", posterior.error[layout.term_of_column])
    table.insert(4, "lower", ends[0])
    table.insert(5, "upper", ends[1])
    if "intercept" not in layout.parameters:
        return table
    mean, sd, lower, upper = parameter_table(posterior, layout, ci_prob).loc["intercept"]
    name = "(Intercept)" if "Intercept" in layout.columns else "Intercept"
    row = pd.DataFrame([[1.0, 0.0, mean, sd, lower, upper, mean, sd]], [name], table.columns)
    return pd.concat([row, table]).rename_axis("column")


def scalar_draws(posterior: Posterior, layout: Layout) -> Iterator[tuple[str, Floats]]:
    """Each entry of each reported parameter, by name, with its (chain, draw) values."""
    for name in layout.parameters:
        values = posterior.draws.value[name]
        dims = layout.dims.get(name, [""] * (values.ndim - 2))
        axes = [layout.coords.get(d, range(n)) for d, n in zip(dims, values.shape[2:], strict=True)]
        for place in np.ndindex(values.shape[2:]):
            label = ", ".join(str(axis[i]) for axis, i in zip(axes, place, strict=True))
            yield f"{name}[{label}]" if place else name, values[(..., *place)]


def parameter_table(posterior: Posterior, layout: Layout, ci_prob: float) -> pd.DataFrame:
    """The mean, sd and interval of each reported parameter."""
    rows = {
        name: [
            *posterior.moments.get(name, (values.mean(), values.std(ddof=1))),
            *map(float, interval(values.ravel(), ci_prob)),
        ]
        for name, values in scalar_draws(posterior, layout)
    }
    table = pd.DataFrame.from_dict(rows, orient="index", columns=["mean", "sd", "lower", "upper"])
    return table.rename_axis("parameter")
