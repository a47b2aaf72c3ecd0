"""The collapsed Gibbs sampler for a structural time series.

The state is never drawn. Given the sds and correlations θ, the Kalman filter whitens y and X, and
what is left is a regression for the shared sweep. Given the model, θ moves by Metropolis steps
with β integrated out as well. Most steps are independent draws from a mixture, which short pilot
chains fit to θ's posterior before the real ones start. It is fitted again between their rounds.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from bvs_pymc.engines.gibbs.chains import GibbsSampler
from bvs_pymc.engines.gibbs.gram import Gram, for_one_chain, make_gram
from bvs_pymc.engines.gibbs.model_state import (
    ModelState,
    make_model_state,
)
from bvs_pymc.engines.modes.search import Modes
from bvs_pymc.engines.outputs import Chains, Variables
from bvs_pymc.families.series import proposals
from bvs_pymc.families.series.kalman.filter import make_gains, with_padding
from bvs_pymc.families.series.kalman.system import make_system
from bvs_pymc.families.series.latent import advance_counts, with_latent
from bvs_pymc.families.series.mixture import Mixture, fit_mixture, make_mixture
from bvs_pymc.families.series.regression import SeriesRegression
from bvs_pymc.families.series.updates import SeriesArrays, State, advance
from bvs_pymc.support.arrays import Flags
from bvs_pymc.support.parallel import Run

_SHORT_TUNE = 40
_DRAWS_PER_POINT = 10
"""So many draws count as one independent point, since an overfitted mixture has thin tails."""

_AFFORDABLE, _LEAST_EFFORT = 30_000, 0.16


def sample(regression: SeriesRegression, modes: Modes, run: Run) -> Iterator[Chains]:
    """Draw γ, β and the free parameters."""
    sampler, size = replace(plain_sampler(regression), jumps=modes.jumps), len(regression.free)
    effort, ridge_steps = _effort(regression, modes), sampler.arrays.ridge_steps
    if regression.is_long:  # Its ridges are short and nearly straight, so a mixture follows them.
        ridge_steps = min(ridge_steps, 1)
    # Each pilot's mixture speeds up the next, which can then fit more components.
    for seed, components in enumerate((1, 2 if effort < 0.5 else 3)):
        chains = 2 if effort < 0.5 and not seed else 4
        settings = replace(run, draws=None, tune=None, chains=chains, random_seed=seed)
        tune = int(_SHORT_TUNE * effort ** (seed or 0.25))
        pilot = next(sampler.sample(modes, settings, tune, int((80 + 70 * seed) * effort**0.5)))
        arrays = sampler.arrays._replace(
            mixture=_proposal(pilot, components),
            independent_steps=(size + 1) // 2,
            ridge_steps=ridge_steps,
        )
        sampler = replace(sampler, arrays=arrays)
    for drawn in sampler.sample(modes, run, int(100 * effort), 20 * round(50 * effort)):
        yield replace(drawn, variables=_named(regression, arrays, drawn.variables))
        # If the run goes on, the pilots may have missed a tail in which the chains then stick.
        for part, better in zip(arrays.mixture, _proposal(drawn, components), strict=True):
            part[:] = better


def _proposal(chains: Chains, components: int) -> Mixture:
    """A mixture like the posterior of θ that some chains have seen."""
    points = np.concatenate(chains.variables["point"])
    weights = np.full(len(points), 1 / len(points))
    return fit_mixture(points, weights, components, worth=len(points) / _DRAWS_PER_POINT)


def _effort(regression: SeriesRegression, modes: Modes) -> float:
    """The share of the usual lengths at which to start, which is less where a draw costs much.

    A run that is then too short for its diagnostics goes on.
    """
    (times, columns), inside = regression.X.shape, regression.columns_of(modes.best).sum()
    work = regression.filtering_work + times * inside * (inside + columns) / 50
    return float(np.clip(_AFFORDABLE / work, _LEAST_EFFORT, 1))


def short_tune(regression: SeriesRegression) -> int:
    """The draws in which a rough chain settles. A long series pulls it in sooner."""
    return _SHORT_TUNE // (2 if regression.is_long else 1)


def rough_draws(
    regression: SeriesRegression, draws: int, rng: np.random.Generator, modes: Modes | None = None
) -> Variables:
    """One short chain with no pilots, for where a rough idea of the posterior is enough."""
    sampler, modes = plain_sampler(regression), modes or Modes.unsearched(regression.space)
    run = Run(chains=1, random_seed=rng, progressbar=False)
    chains = next(sampler.sample(modes, run, short_tune(regression), draws))
    return _named(regression, sampler.arrays, chains.variables)


def plain_sampler(regression: SeriesRegression) -> GibbsSampler:
    """The sampler before any pilot run: it takes small steps only."""
    size = len(regression.free)
    unused = make_mixture(np.ones(1), np.zeros((1, size)), np.eye(size)[None])
    priors = proposals.tabulate(regression.parameters)
    rough = int(np.count_nonzero(priors["roughness"]))
    arrays = SeriesArrays(
        regression.present, priors, regression.scale_position, unused, 0, rough * (rough > 2)
    )
    sampler = GibbsSampler(
        advance,
        arrays,
        partial(_model_state, regression, make_gram(regression.prior_rows)),
        partial(_first_parameters, regression, arrays),
        {"point": (size,)},
    )
    if regression.bounds is None:
        return sampler
    return replace(
        sampler,
        kernel=advance_counts,
        first_parameters=partial(with_latent, sampler.first_parameters, regression.bounds),
        others={**sampler.others, "latent": (int(regression.present.sum()),)},
    )


def _model_state(regression: SeriesRegression, prior_gram: Gram, model: Flags) -> ModelState:
    slab = regression.slab
    stacked = np.vstack([regression.X, np.sqrt(slab.gram_weight) * regression.prior_rows])
    return make_model_state(
        model,
        regression.space,
        regression.starts,
        make_gram(stacked, constant=False),
        slab,
        for_one_chain(prior_gram),
        rank=int(regression.present.sum()) if slab.needs_full_rank else None,
    )


def _first_parameters(
    regression: SeriesRegression, arrays: SeriesArrays, rng: np.random.Generator
) -> State:
    point, values = proposals.dispersed_point(arrays.priors, rng), regression.fixed_values.copy()
    system = make_system(regression.state, len(regression.y), regression.least_noise)
    gains = make_gains(system), make_gains(system)
    data = with_padding(np.c_[regression.X, regression.y])
    return State(point, values, np.ones(len(point)), system, *gains, data, np.empty_like(data))


def _named(regression: SeriesRegression, arrays: SeriesArrays, variables: Variables) -> Variables:
    """The draws, with each free parameter by name in place of the coordinates."""
    points = variables["point"]
    flat = np.ascontiguousarray(points.reshape(-1, points.shape[-1]))
    values, _ = proposals.values_at(arrays.priors, flat, regression.fixed_values)
    values = values.reshape(*points.shape[:-1], -1)
    others = {regression.parameters[k].name: values[..., k] for k in regression.free}
    return {name: draws for name, draws in variables.items() if name != "point"} | others
