"""Sample a spike-and-slab model as PyMC's users write one by hand, for comparison."""

from typing import Any

import pymc as pm

from .measure import Timed, timed


def sample_textbook(
    model: pm.Model, *, seed: int, draws: int, tune: int, chains: int = 4, **nuts: Any
) -> Timed[Any]:
    """Time BinaryGibbsMetropolis on the variable ``gamma`` and NUTS on the rest, on two cores."""

    def sample() -> Any:
        with model:
            rest = [variable for variable in model.free_RVs if variable.name != "gamma"]
            return pm.sample(
                draws,
                tune=tune,
                chains=chains,
                cores=2,
                step=[pm.BinaryGibbsMetropolis([model["gamma"]]), pm.NUTS(rest, **nuts)],
                random_seed=seed,
                quiet=True,
                compute_convergence_checks=False,
            )

    return timed(sample)
