"""The observed variable of a user's model, as a function of the draws of its parameters."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
from pytensor.graph import graph_replace
from pytensor.tensor import TensorVariable as Tensor
from scipy.special import ndtri

from bvs_pymc.results.response import evenly
from bvs_pymc.support.arrays import Floats

_MOST_DRAWS = 2000


class OwnResponse:
    """A model's one observed vector.

    Attributes
    ----------
    variable : tensor
        The observed variable, on the `parameters`.
    parameters : dict
        By name, a placeholder for each free variable.
    y : (row,) array
    labels : Index
        The coordinates of its dimension, or else the rows' positions, named as PyMC does.
    """

    def __init__(self, model: Any, purpose: str) -> None:
        if [variable.ndim for variable in model.observed_RVs] != [1]:
            raise ValueError(
                f"{purpose} needs a model with one observed variable, which is a vector. Use "
                "pm.sample_posterior_predictive on fit.idata."
            )
        [observed] = model.observed_RVs
        self.name, self.y = observed.name, model.rvs_to_values[observed].eval(mode="FAST_COMPILE")
        if observed.shape[0].eval(mode="FAST_COMPILE") != len(self.y):
            raise ValueError(
                f"pm.set_data has left {self.name!r} with other rows than its {len(self.y):,} "
                "observations. Set the data back."
            )
        self.parameters = {variable.name: variable.type() for variable in model.free_RVs}
        stand_ins = dict(zip(model.free_RVs, self.parameters.values(), strict=True))
        self.variable = graph_replace(observed, stand_ins, strict=False)
        [dim] = model.named_vars_to_dims.get(self.name) or [None]
        labels = model.coords.get(dim)
        self.labels = pd.Index(range(len(self.y)) if labels is None else labels)
        if self.labels.nlevels == 1:
            self.labels.name = dim or f"{self.name}_dim_0"

    @property
    def log_density(self) -> Tensor:
        """That of each row."""
        return pm.logp(self.variable, self.y)

    def draws(self, posterior: Any, most: int = _MOST_DRAWS) -> list[tuple[Any, ...]]:
        """Evenly spread draws from a labelled posterior, each with a value for every parameter."""
        values = [posterior[name].to_numpy() for name in self.parameters]
        values = [each.reshape(-1, *each.shape[2:]) for each in values]
        return list(zip(*(each[evenly(len(each), most)] for each in values), strict=True))

    def compiled(self, outputs: Any, inputs: Sequence[Tensor] = ()) -> Callable[..., Any]:
        """A function of one draw, and then of any `inputs`. Its random numbers are always the same.

        A few thousand calls take less time to interpret than to compile.
        """
        options = {"random_seed": 0, "mode": "FAST_COMPILE", "on_unused_input": "ignore"}
        return pm.compile([*self.parameters.values(), *inputs], outputs, **options)

    def replicates(self, posterior: Any) -> Iterator[Floats]:
        """New responses for the same rows, from one draw after another."""
        replicate = self.compiled(self.variable)
        try:
            yield from (replicate(*draw) for draw in self.draws(posterior))
        except NotImplementedError:
            raise ValueError(
                f"PyMC cannot draw from {self.name!r}, so it has no predictions. Give a CustomDist "
                "its random= or dist=, or use fit.loo()."
            ) from None

    def residuals(self, posterior: Any) -> pd.DataFrame:
        """Randomised quantile residuals, from each row's rank among its replicates.

        Unlike a distribution function, those exist for any likelihood that PyMC can draw from.
        """
        sums = np.zeros((4, len(self.y)))
        for replicate in self.replicates(posterior):
            sums += [np.ones(len(self.y)), replicate, replicate < self.y, replicate == self.y]
        count, total, below, tied = sums
        share = np.random.default_rng(0).uniform(size=len(self.y))
        # The outer half of each end's rank is left out, so that no residual is extreme by luck.
        rank = (below + share * (tied + 1)).clip(0.5, count + 0.5)
        columns = {"predicted": total / count, "residual": ndtri(rank / (count + 1))}
        return pd.DataFrame(columns, self.labels)
