"""The state of a time series, which the routes integrate out, drawn again given their draws."""

from collections.abc import Callable
from functools import partial

import numpy as np

from bvs_pymc.engines.outputs import Variables
from bvs_pymc.families.series import counts
from bvs_pymc.families.series.data import Rows, Series
from bvs_pymc.families.series.kalman.smoother import (
    draw_components,
    draw_forecasts,
    leave_one_out_densities,
    one_step_errors,
)
from bvs_pymc.families.series.kalman.system import System, make_system
from bvs_pymc.support.arrays import Floats, Ints
from bvs_pymc.support.parallel import Run, Tick, run_tasks

MOST_VALUES = 250_000_000

_CHUNK_WORK = 3_000_000
_LARGEST_CHUNK = 250
_FILTERING_WORK, _FEWEST_FILTERED = 15_000_000, 300


class States:
    """A series with draws of its parameters, which are in the data's units.

    Parameters
    ----------
    series : Series
    variables : variables
    most : int, optional
        Thin the draws to this many.
    """

    def __init__(self, series: Series, variables: Variables, most: int | None = None) -> None:
        values = series.working_values(variables)
        kept = np.linspace(0, len(values) - 1, min(most or len(values), len(values))).astype(int)
        self.series, self.values = series, values[kept]
        self.beta = variables["beta"].reshape(len(values), variables["beta"].shape[-1])[kept]
        self._fitted = series.rows(None).X / series.scale
        latent = variables.get("latent")
        self._latent = None if latent is None else latent.reshape(len(values), -1)[kept]

    def components(self, run: Run) -> Floats:
        """(draw, component, time): each part of the state, with the series' mean in the trend."""
        series = self.series
        draws = series.scale * self._in_chunks(self._draw, len(series.regression.y), run)
        names = [block.name for block in series.regression.state.blocks]
        draws[:, names.index("trend")] += series.shift
        return draws

    def predictions(self, rows: Rows, run: Run, noise: bool = True) -> Floats:
        """(draw, row): new observations, given all of the fitted ones."""
        times = max(len(self.series.regression.y), int(rows.steps.max()) + 1)
        return self._in_chunks(partial(self._predict, rows, noise), times, run)

    def forecasts(self, rows: Rows, run: Run) -> Floats:
        """(draw, row): observations after the fitted ones, on the model's scale.

        Where filtering is slow, a few neighbouring draws share the parameters of the first, and
        differ in their surprises.
        """
        times, count = int(rows.steps.max()) + 1, len(self.values)
        work = self.series.regression.filtering_work
        repeats = int(np.clip(count * work // _FILTERING_WORK, 1, count // _FEWEST_FILTERED or 1))
        return self._in_chunks(partial(self._forecast, rows, repeats), times, run, repeats)[:count]

    def errors(self) -> tuple[Floats, Floats]:
        """The one-step errors and their variances, both (draw, fitted row)."""
        series = self.series
        both = self._in_chunks(self._filter, len(series.regression.y), Run())[..., series.steps]
        return series.scale * both[:, 0], (series.scale / both[:, 1]) ** 2

    def leave_one_out(self) -> Floats:
        """(draw, fitted row): each observation's log density, given all of the others."""
        series = self.series
        densities = self._in_chunks(self._interpolate, len(series.regression.y), Run())
        return densities[:, series.steps] - np.log(series.scale)

    def _inputs(self, part: slice, times: int) -> tuple[System, np.ndarray, Floats, Floats]:
        """What the kernels take, for some of the draws."""
        regression, steps, beta = self.series.regression, self.series.steps, self.beta[part]
        residuals = np.zeros((len(beta), times))
        y = regression.y[steps]
        if self._latent is not None:
            y = (self._latent[part] - self.series.shift) / self.series.scale
        residuals[:, _as_slice(steps)] = y - beta @ self._fitted.T
        present = np.pad(regression.present, (0, times - len(regression.y)))
        system = make_system(regression.state, times, regression.least_noise)
        return system, present, np.ascontiguousarray(self.values[part]), residuals

    def _filter(self, part: slice, times: int, rng: np.random.Generator, tick: Tick) -> Floats:
        return np.stack(one_step_errors(*self._inputs(part, times)), axis=1)

    def _interpolate(self, part: slice, times: int, rng: np.random.Generator, tick: Tick) -> Floats:
        return leave_one_out_densities(*self._inputs(part, times))

    def _draw(self, part: slice, times: int, rng: np.random.Generator, tick: Tick) -> Floats:
        return draw_components(*self._inputs(part, times), rng)

    def _predict(
        self, rows: Rows, noise: bool, part: slice, times: int, rng: np.random.Generator, tick: Tick
    ) -> Floats:
        series, state = self.series, self._draw(part, times, rng, tick).sum(1)
        sd = np.sqrt(self.values[part, :1] ** 2 + series.regression.least_noise)
        if noise:
            state += sd * rng.standard_normal(state.shape)
        values = series.shift + series.scale * state[:, rows.steps] + self.beta[part] @ rows.X.T
        if not series.counts:
            return values
        return counts.rounded(values) if noise else counts.expected(values, series.scale * sd)

    def _forecast(
        self, rows: Rows, repeats: int, part: slice, times: int, rng: np.random.Generator, _: Tick
    ) -> Floats:
        series, firsts = self.series, slice(part.start, part.stop, repeats)
        system, present, values, residuals = self._inputs(firsts, times)
        first = len(series.regression.y)
        present[first:] = True
        surprises = rng.standard_normal((len(values), repeats, times - first))
        draws = draw_forecasts(system, present, values, residuals, surprises)
        draws = draws[..., _as_slice(rows.steps - first)]
        draws *= series.scale
        draws += (series.shift + self.beta[firsts] @ rows.X.T)[:, None]
        return draws.reshape(-1, len(rows.steps))

    def _in_chunks(
        self, compute: Callable[..., Floats], times: int, run: Run, repeats: int = 1
    ) -> Floats:
        if len(self.values) * times > MOST_VALUES:
            raise ValueError(
                f"{len(self.values):,} draws of {times:,} times pass the limit of "
                f"{MOST_VALUES:,} values. Fit with fewer draws, or use coarser times."
            )
        # The chunks settle the random streams, and so the predictions that a saved fit gives.
        each = times * (self.series.regression.state.size + 2) ** 2
        size = repeats * int(np.clip(_CHUNK_WORK // each, 1, _LARGEST_CHUNK))
        parts = [slice(first, first + size) for first in range(0, len(self.values), size)]
        streams = zip(parts, run.generators(len(parts)), strict=True)
        tasks = [partial(compute, part, times, rng) for part, rng in streams]
        here = Run(progressbar=run.progressbar, cores=run.cores)
        return np.concatenate(list(run_tasks(tasks, "Drawing the state", here)))


def _as_slice(steps: Ints) -> slice | Ints:
    """Most rows are the first steps in order, and a slice of them is much quicker to use."""
    return slice(len(steps)) if np.array_equal(steps, np.arange(len(steps))) else steps
