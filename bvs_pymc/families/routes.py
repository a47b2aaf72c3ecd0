"""Choosing a route for a model, running it, and putting its output in the data's units."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from bvs_pymc.engines.compound import MOST_COLUMNS
from bvs_pymc.engines.exact.models import LONGEST_SECONDS
from bvs_pymc.engines.modes.search import Modes
from bvs_pymc.engines.outputs import Chains, Enumeration, ModelList, Variables
from bvs_pymc.families.family import Family
from bvs_pymc.results.compare import compare
from bvs_pymc.results.diagnostics import alarms
from bvs_pymc.results.fit import Fit
from bvs_pymc.results.posterior import Lazy, Posterior, Record, sampled_posterior
from bvs_pymc.results.stopping import sample_until_precise
from bvs_pymc.results.tables import moments_if_included
from bvs_pymc.support.arrays import Flags, Floats
from bvs_pymc.support.parallel import Run, Tick, run_task

CHECK_SECONDS = 1.0
"""``method="auto"`` also enumerates, if that is estimated to take less than this."""

_LONG_SAMPLING = 10.0
_EXACT_DRAWS = 4000
_LARGEST_GAP = 0.03


class Routes:
    """The ways to one model's posterior. Times are estimated from sizes alone, for two cores, so
    that no choice depends on the machine.
    """

    def __init__(self, model: Family, record: Record) -> None:
        self.model, self.record, self.regression = model, record, model._regression

    def fit(self, method: str, run: Run) -> Fit:
        """Run a route, or with "auto" choose one and check it."""
        if method == "auto":
            return self._checked(run)
        if method == "exact":
            return self._fit_of(self._exact(run), method)
        if method == "gibbs":
            sample = partial(self.model._part("gibbs").sample, self.regression, run=run)
        else:
            sampler = self.compound(run)
            if sampler.has_other_data:  # pm.set_data changed the model that the user holds.
                sampler = self._declare(run)
            sample = partial(sampler.sample, run=run)
        return sample_until_precise(
            sample, partial(self.modes, run), partial(self._sampled, method, run), run
        )

    @property
    def quickest(self) -> str:
        """The method to use where only the answer matters."""
        return "exact" if self._enumeration_seconds <= CHECK_SECONDS else "gibbs"

    def modes(self, run: Run, seen: Sequence[Flags] = ()) -> Modes:
        """Where chains should start and jump, given any models in which some have ended."""

        def search(tick: Tick) -> Modes:
            return self.model._part("search").mode_search(self.regression).run(tick, seen)

        if len(self.regression.space.free) < 2:
            return Modes.unsearched(self.regression.space)
        if seen:
            return run_task(search, "Looking for modes", run)
        return self._kept("modes", partial(run_task, search, "Looking for modes", run))

    def compound(self, run: Run) -> Any:
        """The `CompoundSampler`, which holds the PyMC model."""
        return self._kept("compound", partial(self._declare, run))

    def _kept[T](self, name: str, make: Callable[[], T]) -> T:
        if name not in self.model._prepared:
            self.model._prepared[name] = make()
        return self.model._prepared[name]

    def _declare(self, run: Run) -> Any:
        if not 0 < (columns := self.regression.X.shape[1]) <= MOST_COLUMNS:
            raise ValueError(
                f"The compound route takes 1 to {MOST_COLUMNS} columns, and this model has "
                f"{columns:,}. Use method='gibbs'."
            )
        return self.model._part("declaration").compound_sampler(self.model, self.modes(run), run)

    @cached_property
    def _enumeration_seconds(self) -> float:
        return self.model._part("exact.route").estimated_seconds(self.regression)

    @property
    def _gibbs_seconds(self) -> float:
        """That of a first round, if every term is in."""
        widths = self.regression.widths.astype(float)
        cubes = 2 * (widths[self.regression.space.free] ** 3).sum() + widths.sum() ** 3
        return 2200 * (1.2e-10 * cubes + self.model._iteration_seconds())

    def _checked(self, run: Run) -> Fit:
        sampling, enumerating = self._gibbs_seconds, self._enumeration_seconds
        if sampling > _LONG_SAMPLING and enumerating < min(sampling / 2, LONGEST_SECONDS):
            return self.fit("exact", run)
        small = self.regression.X.shape[1] > 0 and self.model._suits_compound()
        fit = self.fit("compound" if small else "gibbs", run)
        if enumerating > CHECK_SECONDS:
            return fit
        exact = self.fit("exact", replace(run, draws=None))
        fit.check = exact.check = check = compare({"exact": exact, fit.method: fit})
        troubled = alarms(fit.posterior, fit.layout, fit.method)
        if check.agree and check.largest_difference <= _LARGEST_GAP and not troubled:
            return fit
        fault = "diverged or stuck" if troubled else f"was off by {check.largest_difference:.3f}"
        note = f"The {fit.method} sampler {fault} in its check, so this is the exact result."
        exact.record = replace(exact.record, notes=(*exact.notes, note))
        return exact

    def _fit_of(self, posterior: Posterior, method: str, **settings: str) -> Fit:
        record = replace(self.record, method=method, settings={**self.record.settings, **settings})
        return self.model.fit_type(posterior, self.model._layout, record, self.model)

    def _sampled(self, method: str, run: Run, chains: Chains) -> Fit:
        if method == "gibbs":
            rng = run.generators(run.chains + 2)[-1]  # The chains have the earlier streams.
            chains = replace(chains, variables=self._in_data_units(chains.variables, rng))
        posterior = sampled_posterior(chains, self.model._layout, self.model._scorer)
        return self._fit_of(posterior, method, run=str(chains))

    def _in_data_units(self, working: Variables, rng: np.random.Generator) -> Variables:
        beta = self.model.design.basis.to_data(working["beta"])
        beta *= self.model._response_scale
        gamma = self.model._layout.spread(working["gamma"])
        return {"gamma": gamma, "beta": beta, **self.model._other_variables(working, rng)}

    def _exact(self, run: Run) -> Posterior:
        result = self.model._part("exact.route").enumerate_models(self.regression, run)
        layout = self.model._layout
        # Exact results are the same at every call, unless a seed asks for other draws.
        rng = np.random.default_rng(0) if run.random_seed is None else run.generators(1)[0]
        return Posterior(
            layout.spread(result.inclusion),
            layout.spread(np.where(layout.space.forced, 0.0, result.error)),
            layout.spread_sizes(result.size),
            Lazy(self._exact_draws, result, run.draws or _EXACT_DRAWS, rng),
            Lazy.of(ModelList(layout.spread(result.models.members), result.models.probability)),
            self._coefficient_moments(result) | self.model._exact_moments(result),
        )

    def _exact_draws(self, result: Enumeration, count: int, rng: np.random.Generator) -> Variables:
        return self._in_data_units(result.draw(count, rng), rng)

    def _coefficient_moments(self, result: Enumeration) -> dict[str, Floats]:
        design = self.model.design
        to_data = self.model._response_scale * design.basis.to_data(np.eye(len(result.mean)))
        variance = (result.covariance @ to_data * to_data).sum(axis=0)
        beta = np.array([result.mean @ to_data, np.sqrt(np.maximum(variance, 0))])
        if self.regression.slab.spike_sd:  # What is out is not 0, so only draws can tell the rest.
            return {"beta": beta}
        inclusion = self.model._layout.spread(result.inclusion)[design.term_of_column]
        return {"beta": beta, "beta_if_included": moments_if_included(beta, inclusion)}
