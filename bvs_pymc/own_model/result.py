"""The draws of a user's model as the usual result."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, reduce
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
from pymc.backends.arviz import dict_to_dataset_drop_incompatible_coords as labelled
from pymc.backends.arviz import find_constants, find_observations
from scipy.linalg import block_diag

from bvs_pymc.engines.compound.block import Block
from bvs_pymc.engines.compound.coordinates import Expansion
from bvs_pymc.engines.outputs import Chains, Variables
from bvs_pymc.own_model.assumptions import examine, log_likelihood
from bvs_pymc.own_model.effects import OwnEffects
from bvs_pymc.own_model.graph import ModelGraph
from bvs_pymc.own_model.response import OwnResponse
from bvs_pymc.own_model.search import joint_space
from bvs_pymc.results.assumptions import Assumptions
from bvs_pymc.results.credible_sets import ColumnFactor
from bvs_pymc.results.fit import Fit
from bvs_pymc.results.leave_one_out import arviz_loo
from bvs_pymc.results.posterior import Layout, Record, sampled_posterior
from bvs_pymc.support.arrays import Floats

_MOST_REPORTED = 1000
"""A variable with more entries than this is in ``idata`` only, and in no table."""

_PRIOR_DRAWS = 4000


class OwnFit(Fit):
    """A `Fit` of a user's own model, which it holds until it is pickled or saved."""

    _pymc_model: Any = None
    _data: Sequence[Any] = ()

    @cached_property
    def assumptions(self) -> Assumptions:
        """Whether some rows decide too much. Any other check of the model is its author's."""
        if self._pymc_model is None:
            return super().assumptions
        try:
            return examine(self, self._pymc_model)
        except Exception as error:  # PyMC samples some models that it has no log likelihood for.
            return Assumptions((), f"The model's assumptions could not be checked: {error!r}.")

    def loo(self, **options: Any) -> Any:
        """Leave-one-out cross-validation by ``arviz.loo``, which takes the `options`."""
        return arviz_loo(log_likelihood(self.idata, self._as_fitted("loo")), **options)

    def residuals(self) -> pd.DataFrame:
        """By row of the observed variable, its ``predicted`` value and its ``residual``.

        Both come from up to 2,000 replicates of the response, so no residual passes about ±3.5.
        """
        return OwnResponse(self._as_fitted("residuals"), "residuals").residuals(
            self.idata.posterior
        )

    def marginal_effects(
        self,
        predictors: Sequence[str] | str | None = None,
        ci_prob: float = 0.95,
        *,
        over: Any = None,
    ) -> pd.DataFrame:
        """The average effect of columns of ``X=`` on the mean of the observed variable.

        Each column changes alone, but for the dummies of one term. The rows are the fitted ones.
        """
        if over is not None:
            raise ValueError(
                "In your own model, effects are over the fitted rows. Leave out over=."
            )
        return self._effects.marginal(predictors, ci_prob)

    @property
    def likeliest_predictors(self) -> list[str]:
        """The columns of ``X=`` that have marginal effects, by their terms' inclusion."""
        effects, inclusion = self._effects, self.summary()["inclusion"]
        # Blocks that share one X have its bare labels, which are then no rows of the summary.
        names = [name for name in effects.columns if effects.moves_alone(name)]
        return sorted(names, key=lambda name: -inclusion.get(name, 0.0))

    @property
    def _effects(self) -> OwnEffects:
        return OwnEffects(self._as_fitted("marginal_effects"), self.idata.posterior)

    @property
    def _mean_label(self) -> str:
        return f"mean of {self._effects.response.name}"

    def _as_fitted(self, purpose: str) -> Any:
        """The model, if it is here and still has the fitted data."""
        if self._pymc_model is None:
            raise ValueError(f"{purpose} needs the PyMC model, which a pickled fit does not hold.")
        pairs = zip(self._data, self._pymc_model.data_vars, strict=False)
        if not all(np.array_equal(old, now.get_value(), equal_nan=True) for old, now in pairs):
            raise ValueError(
                "pm.set_data has changed the model's data since this fit. Set it back."
            )
        return self._pymc_model

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_pymc_model": None, "_data": ()}


def column_factor(blocks: Sequence[Block], expansion: Expansion) -> ColumnFactor:
    """The correlations within each block: of its columns, or else as the likelihood sees them."""
    factors, first = [], 0
    for block in blocks:
        X = block.selection.X
        own = slice(first, first := first + X.shape[1])
        if not len(X):
            values, vectors = np.linalg.eigh(expansion.precision[own, own])
            X = (vectors * np.sqrt(values.clip(1e-300))).T
        factors.append(X)
    return ColumnFactor(
        block_diag(*factors), np.concatenate([b.labels.terms.widths for b in blocks])
    )


def make_fit(graph: ModelGraph, chains: Chains) -> Fit:
    """The chains hold the user's variables, by their own names."""
    blocks, model, draws = graph.blocks, graph.model, dict(chains.variables)
    joined = {
        "gamma": np.concatenate([draws[block.gamma] for block in blocks], axis=-1),
        "beta": np.concatenate([_by_column(draws[block.labels.name]) for block in blocks], axis=-1),
    }
    if [block.labels.name for block in blocks] == ["beta"] and draws["beta"].ndim == 3:
        del draws["beta"]
    keys = {name: _key(name, draws) for name in draws}
    chains = replace(chains, variables={**joined, **{keys[name]: draws[name] for name in draws}})
    layout = _layout(graph, draws, keys)
    settings = {
        (label if len(blocks) == 1 else f"{label} of {block.labels.name}"): text
        for block in blocks
        for label, text in block.labels.settings.items()
    }
    settings["run"] = str(chains)
    notes = tuple(
        f"{block.labels.name}: {note}" if len(blocks) > 1 else note
        for block in blocks
        for note in block.labels.terms.notes
    )
    title = f"Your own PyMC model, with {len(layout.terms):,} terms"
    fit = OwnFit(
        sampled_posterior(chains, layout), layout, Record(title, "compound", settings, notes)
    )
    fit._pymc_model, fit._data = model, [variable.get_value() for variable in model.data_vars]
    _add_data(fit.idata, model)
    return fit


def _by_column(values: Any) -> Any:
    return values.reshape(*values.shape[:2], -1)


def _key(name: str, draws: Variables) -> str:
    """A result has its own meaning for gamma, for beta, and for a scalar called intercept."""
    taken = name in ("gamma", "beta") or (name == "intercept" and draws[name].ndim > 2)
    return _unused(name, draws) if taken else name


def _unused(name: str, taken: Any) -> str:
    while name in taken:
        name += "_"
    return name


def _label(blocks: Sequence[Block], block: Block, label: str) -> str:
    return label if len(blocks) == 1 else f"{block.labels.name}[{label}]"


def _layout(graph: ModelGraph, draws: Variables, keys: dict[str, str]) -> Layout:
    blocks, model = graph.blocks, graph.model
    terms = tuple(
        _label(blocks, block, name) for block in blocks for name in block.labels.terms.names
    )
    columns = tuple(
        _label(blocks, block, name) for block in blocks for name in block.labels.terms.columns
    )
    firsts = np.cumsum([0, *(len(block.labels.terms.names) for block in blocks[:-1])])
    owners = [
        b.labels.terms.term_of_column + first for b, first in zip(blocks, firsts, strict=True)
    ]
    dims = {keys[name]: _dims(model, name, values) for name, values in draws.items()}
    if "beta" in model.named_vars_to_dims and "beta" not in draws:
        dims["beta"] = _dims(model, "beta", np.empty((0, 0, 0)))
    used = {dim for axes in dims.values() for dim in axes}
    coords = {d: _index(v) for d, v in model.coords.items() if v is not None and d in used}
    names = {key: name for name, key in keys.items() if key != name}
    for key, dim, labels in (("gamma", "term", terms), ("beta", "column", columns)):
        if key in draws or key in model.coords:
            names[key] = _unused(f"all_{key}", draws)
        if key not in dims:
            same = dim in coords and tuple(map(str, coords[dim])) == labels
            dim = dim if same else _unused(dim, {*model.coords, *draws})
            dims[key], coords[dim] = (dim,), coords.get(dim, labels)
    for dim in {"term", "column"} & used - set(coords):  # the user's, with a length and no labels
        coords[dim] = np.arange(int(model.dim_lengths[dim].eval(mode="FAST_COMPILE")))
    return Layout(
        terms,
        columns,
        np.concatenate(owners),
        np.concatenate([block.live for block in blocks]),
        joint_space(blocks),
        tuple(keys[name] for name in _reported(graph, draws)),
        dims,
        coords,
        idata_names=names,
        prior_margins=_prior_margins(blocks),
    )


def _dims(model: Any, name: str, values: Any) -> tuple[str, ...]:
    stated = model.named_vars_to_dims.get(name) or [None] * (values.ndim - 2)
    return tuple(dim or f"{name}_dim_{axis}" for axis, dim in enumerate(stated))


def _index(labels: Sequence[Any]) -> Any:
    """Coordinates as a file can hold them: numbers, dates without a time zone, or text."""
    index = pd.Index(labels, tupleize_cols=False)
    plain = isinstance(index.dtype, np.dtype) and index.dtype.kind in "biufmM"
    return index if plain else tuple(map(str, labels))


def _reported(graph: ModelGraph, draws: Variables) -> list[str]:
    """The user's free variables, and those deterministics that are one number."""
    own = {name for block in graph.blocks for name in (block.labels.name, block.gamma, block.slab)}
    own |= {f"{block.labels.name}_g_growth" for block in graph.blocks}
    free = {variable.name for variable in graph.model.free_RVs}
    return [
        name
        for name, values in draws.items()
        if name not in own and 0 < values[0, 0].size <= (_MOST_REPORTED if name in free else 1)
    ]


def _prior_margins(blocks: Sequence[Block]) -> tuple[Floats, Floats] | None:
    """Each live term's prior inclusion, and the prior of the number of free terms in."""
    random = [block for block in blocks if block.probability is not None]
    if len(blocks) == 1 and not random:
        return None
    drawn = dict(
        zip((block.labels.name for block in random), _drawn_probabilities(random), strict=True)
    )
    inclusions, size = [], np.ones((_PRIOR_DRAWS if random else 1, 1))
    for block in blocks:
        live, space = block.live, block.selection.space
        if block.probability is None:
            inclusions.append(space.margins[0])
            size = np.array([np.convolve(row, space.margins[1]) for row in size])
        else:
            chances = drawn[block.labels.name][:, live]
            inclusions.append(np.where(space.forced, 1.0, chances.mean(axis=0)))
            size = reduce(_with_one_more, chances.T[space.free], size)
    return np.concatenate(inclusions), size.mean(axis=0)


def _drawn_probabilities(blocks: Sequence[Block]) -> list[Floats]:
    if not blocks:
        return []
    try:
        return pm.draw([block.probability for block in blocks], _PRIOR_DRAWS, random_seed=0)
    except NotImplementedError:  # an improper prior, under which there is no prior inclusion
        return [np.full((_PRIOR_DRAWS, len(block.labels.terms.names)), np.nan) for block in blocks]


def _with_one_more(size: Floats, chance: Floats) -> Floats:
    """The (draw, size) probabilities after one more term, which is in with a chance by draw."""
    inside = size * chance[:, None]
    return np.pad(size - inside, [(0, 0), (0, 1)]) + np.pad(inside, [(0, 0), (1, 0)])


def _add_data(idata: Any, model: Any) -> None:
    """The groups by which LOO finds the observations, and PyMC sees which data have changed."""
    coords = {dim: _index(labels) for dim, labels in model.coords.items() if labels is not None}
    coords = {dim: np.array(labels) for dim, labels in coords.items()}
    dims = {name: list(axes) for name, axes in model.named_vars_to_dims.items()}
    groups = {"observed_data": find_observations(model), "constant_data": find_constants(model)}
    for group, values in groups.items():
        if values:
            idata[group] = labelled(values, coords=coords, dims=dims, sample_dims=[])
