"""Setting up PyMC's steps for a model with blocks, and running them from dispersed starts.

The steps are driven here, and not by ``pm.sample``, so that a chain can go on where it stopped.
"""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import copy, deepcopy
from functools import cached_property, partial
from typing import Any, NamedTuple

import cloudpickle
import numpy as np
import pymc as pm
from pymc.step_methods import CompoundStep

from bvs_pymc.engines.compound.block import find_blocks
from bvs_pymc.engines.compound.coordinates import Expansion, change_coordinates
from bvs_pymc.engines.compound.processes import run_in_processes
from bvs_pymc.engines.compound.signed import Signed, UnsignedAdaptation
from bvs_pymc.engines.compound.swap import Swap
from bvs_pymc.engines.modes.search import Modes
from bvs_pymc.engines.outputs import BATCHES, Chains
from bvs_pymc.engines.rounds import run_rounds
from bvs_pymc.support.arrays import Flags
from bvs_pymc.support.parallel import Run, Tick, run_task, run_tasks

_LENGTHS = 400, 640, 10_240
"""The draws to tune, those of the first round, and the most in all."""

_FLIP_CHANCE = 0.95
"""Nearly always offer the flip, which is antithetic. A certain one could make a cycle."""

_ATTEMPTS = 50
_ARVIZ_NAMES = {
    "model_logp": "lp",
    "mean_tree_accept": "acceptance_rate",
    "depth": "tree_depth",
    "tree_size": "n_steps",
}
_ONE_FIT_AT_A_TIME = threading.Lock()
"""Fits of one model share compiled functions, whose inputs two threads would overwrite."""

type Point = dict[str, Any]


class CompoundSampler:
    """A model in changed coordinates, and its steps.

    Parameters
    ----------
    plain : pm.Model
    expansion : Expansion
    recorded : sequence of str, optional
        The variables to keep. By default, those that the new model samples or derives.
    target_accept : float
    """

    def __init__(
        self,
        plain: Any,
        expansion: Expansion,
        recorded: Sequence[str] | None = None,
        target_accept: float = 0.8,
    ) -> None:
        self._blocks, self._target_accept = find_blocks(plain), target_accept
        self.model = model = change_coordinates(plain, self._blocks, expansion)
        every = [variable.name for variable in model.unobserved_RVs if variable.name != "u"]
        self._recorded, self._data = recorded or every, self._current_data()
        self._gammas = [model.named_vars[block.gamma] for block in self._blocks]
        self._live = np.concatenate([block.live for block in self._blocks])
        forced = np.concatenate([block.selection.space.forced for block in self._blocks])
        self._free = np.flatnonzero(self._live)[~forced]
        self._typical, self._sds, self._signed = {}, {}, []
        for variable in model.free_RVs:
            value = model.rvs_to_values[variable]
            typical, sd = expansion.others.get(variable.name) or (
                np.zeros(value.type.shape or ()),
                1.0,
            )
            self._typical[value.name] = np.array(typical, dtype=value.dtype)
            if value.dtype.startswith("float"):
                self._sds[value.name] = np.zeros(np.shape(typical)) + sd
                is_signed = isinstance(model.rvs_to_transforms[variable], Signed)
                self._signed.append(np.full(np.size(typical), is_signed))

    @property
    def has_other_data(self) -> bool:
        """Whether ``pm.set_data`` has replaced the rows with which the model was declared."""
        pairs = zip(self._data, self._current_data(), strict=True)
        return not all(np.array_equal(*pair, equal_nan=True) for pair in pairs)

    def _current_data(self) -> list[Any]:
        return [variable.get_value(borrow=True) for variable in self.model.data_vars]

    def steps(self, modes: Modes) -> list[Any]:
        """New step objects, ready for ``pm.sample(step=...)``."""
        model, point = self.model, self._typical
        means, sds = (np.concatenate([d[n].ravel() for n in self._sds]) for d in (point, self._sds))
        # PyMC compiles with the settings of the innermost model, which may be the user's.
        with model:
            nuts = pm.NUTS(
                model.continuous_value_vars,
                logp_dlogp_func=self._gradient,
                initial_point=point,
                potential=UnsignedAdaptation(means, sds, np.concatenate(self._signed)),
                target_accept=self._target_accept,
            )
            steps = [copy(self._flips), nuts]
            sets = [
                np.flatnonzero(self._live)[terms] for terms in (*modes.twins, *modes.jumps.sets)
            ]
            if sets or any(_may_be_full(block.selection) for block in self._blocks):
                steps.append(Swap(self._gammas, self._free, sets, self._flips.fs[0]))
            for variable in model.free_RVs:
                if not (variable.dtype.startswith("float") or variable in self._gammas):
                    steps.append(_step_for(variable)([variable], initial_point=point))
        return steps

    def sample(self, modes: Modes, run: Run) -> Iterator[Chains]:
        """The rounds of `run_rounds`."""
        first, *streams = run.generators(run.chains + 1)
        with _ONE_FIT_AT_A_TIME:
            chain = run_task(partial(self._compile, modes), "Preparing", run)
            models = modes.starts(
                run.chains, first, lambda model: self._has_density(self._at(model))
            )
            starts = [self._start(model, modes, first) for model in models]
            fresh = chain.step.sampling_state
            positions = [
                _Position(start, fresh, rng) for start, rng in zip(starts, streams, strict=True)
            ]
            if run.executor is not None:
                advance = partial(_advance_pickled, cloudpickle.dumps(chain))
                return run_rounds(advance, positions, run, _LENGTHS, run_tasks)
        return run_rounds(chain.advance, positions, run, _LENGTHS, _run_alone)

    def _compile(self, modes: Modes, tick: Tick) -> _Chain:
        """numba compiles or loads a function at its first call, which each fork would repeat."""
        point = self._at(modes.best)
        self._has_density(point)
        tick(0.3)
        self._gradient.set_extra_values(point)
        self._gradient(np.concatenate([point[name].ravel() for name in self._sds]))
        tick(0.5)
        self._record(point)
        names = [gamma.name for gamma in self._gammas]
        return _Chain(
            CompoundStep(self.steps(modes)), self._record, self._recorded, names, self._live
        )

    def _at(self, model: Flags) -> Point:
        """The typical point, in a given model over the live terms."""
        gamma = np.zeros(len(self._live), np.int64)
        gamma[self._live] = model
        ends = np.cumsum([len(block.live) for block in self._blocks])[:-1]
        names = (block.gamma for block in self._blocks)
        return self._typical | dict(zip(names, np.split(gamma, ends), strict=True))

    def _has_density(self, point: Point) -> bool:
        return bool(np.isfinite(self._flips.fs[0](point)))

    def _start(self, model: Flags, modes: Modes, rng: np.random.Generator) -> Point:
        for attempt in range(_ATTEMPTS):
            point = self._at(model)
            for name, sd in self._sds.items():
                point[name] = np.array(
                    point[name] + sd * rng.uniform(-1, 1, sd.shape) * 0.7**attempt
                )
            if self._has_density(point):
                return point
            if attempt > 2:  # A likelihood with a boundary may need more terms, or others.
                model = modes.space.repair(rng.random(len(model)) > rng.random() ** 3, rng)
        raise ValueError(
            f"None of {_ATTEMPTS} starting points had a finite log density. Check that the model "
            "allows coefficients of 0."
        )

    @cached_property
    def _gradient(self) -> Any:
        options = {"ravel_inputs": True, "initial_point": self._typical, "trust_input": True}
        with self.model:
            return self.model.logp_dlogp_function(**options)

    @cached_property
    def _flips(self) -> Any:
        options = {"initial_point": self._typical, "compile_kwargs": {"trust_input": True}}
        with self.model:
            flips = pm.BinaryGibbsMetropolis(self._gammas, transit_p=_FLIP_CHANCE, **options)
        flips.shuffle_dims, flips.order = False, self._free.tolist()  # Forced terms cost no logp.
        return flips

    @cached_property
    def _record(self) -> Callable[[Point], list[Any]]:
        model = self.model
        outputs = model.replace_rvs_by_values([model.named_vars[name] for name in self._recorded])
        options = {"on_unused_input": "ignore", "trust_input": True}
        return model.compile_fn(outputs, inputs=model.value_vars, **options)


def _may_be_full(selection: Any) -> bool:
    """Whether a term may be unable to enter until another leaves."""
    return not selection.all_possible or selection.space.largest < len(selection.space.free)


def _step_for(discrete: Any) -> Any:
    if isinstance(discrete.owner.op, pm.Categorical):
        return pm.CategoricalGibbsMetropolis
    return (
        pm.BinaryGibbsMetropolis if isinstance(discrete.owner.op, pm.Bernoulli) else pm.Metropolis
    )


class _Position(NamedTuple):
    """What a chain goes on from. Only a new one has a generator: the steps then keep their own."""

    point: Point
    step_state: Any
    rng: np.random.Generator | None = None


class _Chain(NamedTuple):
    """The steps, and what to record after each draw."""

    step: Any
    record: Callable[[Point], list[Any]]
    names: Sequence[str]
    gammas: Sequence[str]
    live: Flags

    def advance(
        self, position: _Position, tune: int, draws: int, tick: Tick
    ) -> tuple[_Position, Chains]:
        point, self.step.sampling_state, rng = deepcopy(position)
        if rng is not None:
            self.step.setup_chain(rng, tune, draws)
        values, stats = [], []
        for draw in range(-tune, draws):
            if draw == 0:
                self.step.stop_tuning()
            point, statistics = self.step.step(point)
            tick(1 / (tune + draws))
            if draw >= 0:
                values.append(self.record(point))
                stats.append(statistics[1])  # NUTS is the second step.
        variables = {
            n: np.array([v]) for n, v in zip(self.names, zip(*values, strict=True), strict=True)
        }
        variables |= {name: variables[name].astype(np.int8) for name in self.gammas}
        gamma = np.concatenate([variables[name] for name in self.gammas], axis=2)[..., self.live]
        batches = [part.mean(axis=1) for part in np.array_split(gamma, min(BATCHES, draws), axis=1)]
        chains = Chains(
            variables, np.stack(batches, axis=1), gamma[:, -1] > 0, tune, _numeric(stats)
        )
        return _Position(point, self.step.sampling_state), chains


def _numeric(stats: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    names = (name for name in stats[0] if name != "warning")
    return {_ARVIZ_NAMES.get(name, name): np.array([[s[name] for s in stats]]) for name in names}


def _run_alone(tasks: Sequence[Any], label: str, run: Run) -> list[Any]:
    with _ONE_FIT_AT_A_TIME:
        return list(run_in_processes(tasks, label, run))


def _advance_pickled(chain: bytes, *arguments: Any) -> tuple[_Position, Chains]:
    return cloudpickle.loads(chain).advance(*arguments)
