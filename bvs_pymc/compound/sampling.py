"""Setting up PyMC's steps for a declared model, and running them from dispersed starts."""

import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import cloudpickle
import numpy as np
import pymc as pm
from pymc.backends import NDArray

from bvs_pymc.arrays import Ints
from bvs_pymc.compound.processes import interruptible, process_options
from bvs_pymc.compound.swap import Swap
from bvs_pymc.outputs import BATCHES, Chains, Variables
from bvs_pymc.work import PREPARING, Progress, Run, Tick, run_task, run_tasks

DRAWS, TUNE = 2500, 400

_FLIP_CHANCE = 0.95
"""Nearly always offer the flip, which is antithetic. A certain one could make a cycle."""

_ONE_FIT_AT_A_TIME = threading.Lock()
"""Fits of one model share compiled functions, whose inputs two threads would overwrite."""


@dataclass(frozen=True)
class Declaration:
    """A PyMC model, and what its steps must know.

    Attributes
    ----------
    model : pm.Model
    free : mapping
        For each indicator variable by name, the entries that may flip.
    swaps : mapping
        For each indicator variable that needs a `Swap` step, the sets to flip together.
    nuts : mapping
        Arguments for NUTS.
    """

    model: Any
    free: Mapping[str, Ints]
    swaps: Mapping[str, Sequence[Ints]] = field(default_factory=dict)
    nuts: Mapping[str, Any] = field(default_factory=dict)
    _data: list[Any] = field(init=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "_data", self._current_data())

    @property
    def has_other_data(self) -> bool:
        """Whether ``pm.set_data`` has replaced the rows with which the model was declared."""
        pairs = zip(self._data, self._current_data(), strict=True)
        return not all(np.array_equal(*pair, equal_nan=True) for pair in pairs)

    def _current_data(self) -> list[Any]:
        return [variable.get_value(borrow=True) for variable in self.model.data_vars]

    @cached_property
    def initial_point(self) -> dict[str, Any]:
        """The model's own, which gives every variable's shape."""
        return self.model.initial_point(0)

    def logp(self, point: Mapping[str, Any]) -> float:
        """The log density at a point."""
        return float(self._flips[0].fs[0](point))

    def completed(self, start: Mapping[str, Any]) -> dict[str, Any]:
        """A chain's initial values, with the model's own for the variables that it leaves out.

        Sent to another process, a ``pm.CustomDist`` forgets its own, and draws from its prior.
        """
        names = {rv.name: self.model.rvs_to_values[rv].name for rv in self.model.free_RVs}
        lacking = [value for name, value in names.items() if not {name, value} & set(start)]
        return {**{name: self.initial_point[name] for name in lacking}, **start}

    def steps(self) -> list[Any]:
        """New step objects, ready for ``pm.sample(step=...)``."""
        # PyMC compiles with the settings of the innermost model, which may be the user's.
        with self.model as model:
            start, steps = self.initial_point, [*map(copy, self._flips)]
            nuts = {"logp_dlogp_func": self._gradient, "initial_point": start, **self.nuts}
        steps.append(pm.NUTS(model.continuous_value_vars, model=model, **nuts))
        for name, sets in self.swaps.items():
            options = {"free": self.free[name], "sets": sets, "logp": steps[0].fs[0]}
            steps.append(Swap([model[name]], model=model, **options))
        return steps

    def compile(self, tick: Tick) -> "_Trace":
        """Compile what sampling calls, and return an empty store for the draws.

        numba compiles or loads a function at its first call, which each forked chain would repeat.
        """
        point = self.initial_point
        self.logp(point)
        tick(0.3)
        continuous = [point[value.name].ravel() for value in self.model.continuous_value_vars]
        self._gradient.set_extra_values(point)
        self._gradient(np.concatenate(continuous))
        tick(0.5)
        return self._trace

    @cached_property
    def _trace(self) -> "_Trace":
        return _Trace(model=self.model, test_point=self.initial_point)

    @cached_property
    def _gradient(self) -> Any:
        options = {"ravel_inputs": True, "initial_point": self.initial_point, "trust_input": True}
        return self.model.logp_dlogp_function(**options)

    @cached_property
    def _flips(self) -> list[Any]:
        steps = []
        for name, free in self.free.items():
            flips = pm.BinaryGibbsMetropolis(
                [self.model[name]],
                transit_p=_FLIP_CHANCE,
                model=self.model,
                initial_point=self.initial_point,
                compile_kwargs={"trust_input": True},
            )
            flips.shuffle_dims, flips.order = False, free.tolist()  # forced terms cost no logp
            steps.append(flips)
        return steps


def sample_compound(
    declaration: Declaration,
    starts: Callable[[int, np.random.Generator], Sequence[Mapping[str, Any]]],
    run: Run,
) -> tuple[Variables, Variables]:
    """The draws of every variable, and the sampler's statistics.

    `starts` gives initial values for a number of chains. They must differ, or R-hat is blind.
    """
    [rng] = run.generators(1)
    seed = int(rng.integers(2**62))
    draws, tune = run.draws or DRAWS, TUNE if run.tune is None else run.tune
    with _ONE_FIT_AT_A_TIME:
        trace = run_task(declaration.compile, PREPARING, run)
        initial = [declaration.completed(start) for start in starts(run.chains, rng)]
        sample = partial(_sample, trace, declaration.steps(), seed, draws=draws, tune=tune)
        if run.executor is None:
            return _sample_here(partial(sample, initial), draws + tune, run)
        pickled = cloudpickle.dumps(sample)
    tasks = [partial(_sample_one, pickled, *chain) for chain in enumerate(initial)]
    variables, stats = (
        {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        for parts in zip(*run_tasks(tasks, "Sampling", run), strict=True)
    )
    return variables, stats


def _sample_here[T](sample: Callable[..., T], iterations: int, run: Run) -> T:
    with ExitStack() as stack, interruptible():
        progress = Progress("Sampling", run.chains, run.progressbar, stack)

        def advance(trace: Any, draw: Any) -> None:
            if draw.draw_idx % 16 == 0:
                progress.done[draw.chain] = draw.draw_idx / iterations
                progress.refresh()

        return sample(callback=advance, **process_options(run.workers))


def as_chains(variables: Variables, stats: Variables, run: Run) -> Chains:
    """Draws that hold a ``gamma``, with inclusion estimated by its frequency."""
    gamma = variables["gamma"].astype(np.int8)
    parts = np.array_split(gamma, min(BATCHES, gamma.shape[1]), axis=1)
    inclusion = np.stack([part.mean(axis=1) for part in parts], axis=1)
    tune = TUNE if run.tune is None else run.tune
    return Chains({**variables, "gamma": gamma}, inclusion, tune, stats)


class _Trace(NDArray):
    """A store of draws whose copies, one for each chain, share the function that records them."""

    def __copy__(self) -> NDArray:
        shared = {name: getattr(self, name) for name in ("model", "vars", "fn")}
        return NDArray(**shared, var_shapes=self.var_shapes, var_dtypes=self.var_dtypes)


def _sample(
    trace: _Trace,
    steps: list[Any],
    seed: int,
    initial: list[Any],
    first: int = 0,
    **options: Any,
) -> tuple[Variables, Variables]:
    """Run the chains from `first` on. Each has the stream that it would have among all of them."""
    idata = pm.sample(
        step=steps,
        model=trace.model,
        trace=trace,
        chains=len(initial),
        initvals=initial,
        random_seed=np.random.default_rng(np.random.SeedSequence(seed, n_children_spawned=first)),
        progressbar=False,
        quiet=True,
        compute_convergence_checks=False,
        **options,
    )
    return (
        {str(name): values.to_numpy() for name, values in idata.posterior.data_vars.items()},
        {str(name): values.to_numpy() for name, values in idata.sample_stats.data_vars.items()},
    )


def _sample_one(
    pickled: bytes, chain: int, initial: Mapping[str, Any], tick: Tick
) -> tuple[Variables, Variables]:
    return cloudpickle.loads(pickled)([initial], chain, **process_options(1))
