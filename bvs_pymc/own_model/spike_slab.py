"""Declaring coefficients with a spike-and-slab prior in any PyMC model."""

import math
import warnings
from collections.abc import Collection, Sequence
from itertools import product
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable as Tensor

from bvs_pymc.arguments import check_count, check_number, listed
from bvs_pymc.compound.coordinates import SlabPrior
from bvs_pymc.compound.indicators import column_mask, indicators
from bvs_pymc.compound.priors import slab_prior
from bvs_pymc.models.builder import MOST_COMPOUND_COLUMNS, DataWarning
from bvs_pymc.own_model.block import Block
from bvs_pymc.own_model.terms import Terms, make_terms, read_columns, read_groups
from bvs_pymc.priors import slabs
from bvs_pymc.priors.inclusion import Bernoulli, Inclusion
from bvs_pymc.priors.resolved import GaussianSlab, GMixture, needs_full_rank, resolve_slab


def SpikeSlab(
    name: str,
    slab: slabs.Slab | None = None,
    inclusion: Inclusion | None = None,
    *,
    dims: str | Sequence[str] | None = None,
    shape: int | Sequence[int] | None = None,
    X: Any = None,
    groups: Any = None,
    always: Collection[str] = (),
    scale: Any = 1.0,
) -> Tensor:
    """Declare coefficients that are each exactly 0, or else drawn from a slab.

    Call it inside ``with pm.Model():``, as often as you have blocks of coefficients, and fit the
    model with `sample`. The model gains the indicators ``{name}_gamma``, the slab's values
    ``{name}_slab``, and the deterministic `name`.

    Parameters
    ----------
    name : str
    slab : slab, optional
        With `X`, it is ``NormalSlab(1.0)`` by default. Without `X`, it must be stated. Its sd may
        be a random variable: one for all, or one for each term. The g-priors need `X`.
    inclusion : Bernoulli, ExpectedSize or BetaBinomial, optional
        By default, each of p free terms is in with probability min(1/2, 5/p). The probability of
        `Bernoulli` may be a random variable. Heredity reads ``"a:b"`` as an interaction.
    dims : str or sequence of str, optional
        The model's dimensions, whose coordinates label the coefficients.
    shape : int or sequence of int, optional
        In place of `dims`. The labels are then those of `X`, or x0, x1 and so on.
    X : (row, column) array, DataFrame or pm.Data, optional
        The columns that the coefficients multiply. The slab is then stated as in the builders, for
        columns with an sd of 1, made orthogonal within a group, and the coefficients still apply to
        X as it is. X is read once, so new data never change them. Without it, the slab is in your
        own units.
    groups : sequence or mapping, optional
        Coefficients that go in or out together, as one term: a label for each coefficient, or a
        mapping from a term's name to its coefficients' labels.
    always : collection of str
        Terms that are in every model.
    scale : float or scalar tensor
        It multiplies the slab's sd. For a g-prior in a linear model, pass the noise sd σ.

    Returns
    -------
    tensor
        The coefficients.
    """
    model = _current_model(name)
    values, headers = (None, None) if X is None else read_columns(X)
    dims = (dims,) if isinstance(dims, str) else None if dims is None else tuple(dims)
    columns, shape = _label_columns(model, dims, shape, values, headers)
    probability = _random_probability(inclusion)
    stated = inclusion if probability is None else Bernoulli(0.5)
    terms = make_terms(columns, read_groups(groups, columns, shape), stated, always, values)
    # Everything is checked before the first variable is declared, so an error leaves no trace.
    slab, resolved, sd = _resolve(slab, terms)
    scale = _checked_scale(scale)
    if probability is not None:
        probability = _by_term("The inclusion probability", probability, terms, shape)
        if needs_full_rank(resolved) and terms.dependent:
            raise ValueError(
                "X has dependent columns, so a g-prior takes no random inclusion probability. Use "
                "BetaBinomial(), or ShrunkGPrior()."
            )
    if sd is not None:
        sd = column_mask(_by_term("The slab's sd", sd, terms, shape), terms.widths)
    for note in terms.notes:
        warnings.warn(note, DataWarning, stacklevel=2)

    gram = None if terms.factor is None else terms.factor.T @ terms.factor
    prior = slab_prior(resolved, gram, g_name=f"{name}_g")
    if sd is not None:
        prior = prior._replace(precision=sd**-2)
    gamma = _declare_indicators(model, name, terms, dims, probability, prior.checks_rank)
    mask, precision, mean = _slab_parameters(prior, column_mask(gamma, terms.widths), scale)
    working = _declare_slab(f"{name}_slab", mask, precision, mean)
    selected = _in_data_units(pt.where(mask, working, 0.0), terms)
    beta = pm.Deterministic(name, selected.reshape(shape), dims=dims)
    shown = terms.candidates.prior if probability is None else inclusion
    settings = {"slab": repr(slab), "inclusion": repr(shown)}
    tensors = mask, precision, mean, probability
    names = beta.name, gamma.name, working.name
    Block(*names, terms, *tensors, prior.checks_rank, settings).attach(model)
    return beta


def _current_model(name: str) -> Any:
    model = pm.Model.get_context(error_if_none=False)
    if model is None:
        raise ValueError("SpikeSlab must be called inside `with pm.Model():`.")
    if not isinstance(name, str):
        raise ValueError(f"The first argument of SpikeSlab is its name, not {name!r}.")
    wanted = [model.name_for(name + ending) for ending in ("", "_gamma", "_slab")]
    if taken := [label for label in wanted if model.named_vars.tree_contains(label)]:
        raise ValueError(f"The model has a variable {listed(taken)} already. Choose another name.")
    return model


def _label_columns(
    model: Any, dims: tuple[str, ...] | None, shape: Any, X: Any, headers: list[str] | None
) -> tuple[list[str], tuple[int, ...]]:
    """The label of each coefficient, and their shape."""
    stated = None if shape is None else tuple(np.atleast_1d(shape).tolist())
    for length in stated or ():
        check_count("shape", length, least=1)
    axes: list[Sequence[str] | None] = [headers]
    if dims is None:
        found = stated or (None if X is None else X.shape[1:])
        if found is None:
            raise ValueError("SpikeSlab needs dims=, shape= or X= to count its coefficients.")
        axes *= len(found)
    else:
        if unknown := [dim for dim in dims if dim not in model.dim_lengths]:
            raise ValueError(f"dims names {listed(unknown)}, which is not in the model's coords.")
        found = tuple(int(model.dim_lengths[dim].eval(mode="FAST_COMPILE")) for dim in dims)
        labels = [model.coords[dim] for dim in dims]
        axes = [headers if axis is None else [str(label) for label in axis] for axis in labels]
    if stated not in (None, found):
        raise ValueError(f"shape is {stated}, but dims gives {found}.")
    if X is not None and X.shape[1:] != found:
        raise ValueError(f"X has {X.shape[1]} columns, but the coefficients' shape is {found}.")
    if headers and axes[0] != headers and set(axes[0] or ()) == set(headers):
        raise ValueError("X has the labels of dims in another order. Put its columns in theirs.")
    if not 1 <= math.prod(found) <= MOST_COMPOUND_COLUMNS:
        raise ValueError(
            f"SpikeSlab takes 1 to {MOST_COMPOUND_COLUMNS} coefficients, not {math.prod(found):,}."
        )
    named = [axis or [f"x{j}" for j in range(n)] for axis, n in zip(axes, found, strict=True)]
    return [", ".join(parts) for parts in product(*named)], found


def _random_probability(inclusion: Inclusion | None) -> Tensor | None:
    if not (isinstance(inclusion, Bernoulli) and hasattr(inclusion.probability, "owner")):
        return None
    if inclusion.max_size is not None or inclusion.heredity:
        raise ValueError(
            "A random inclusion probability takes no max_size or heredity. BetaBinomial takes both."
        )
    return inclusion.probability


def _resolve(
    slab: slabs.Slab | None, terms: Terms
) -> tuple[slabs.Slab, GaussianSlab | GMixture, Any]:
    """The slab with its defaults filled in, as numbers, and its sd if that is a tensor."""
    if slab is None and terms.factor is None:
        raise ValueError(
            "SpikeSlab has neither X= nor a slab, and no default slab suits columns in unknown "
            "units. Pass the columns as X=, or state a slab in their units, as NormalSlab(sd)."
        )
    slab = slabs.NormalSlab() if slab is None else slab
    if isinstance(slab, slabs.BIC | slabs.EmpiricalBayes):
        raise ValueError(f"{slab!r} is a score and no prior, so it has no place in a PyMC model.")
    on_columns = slabs.GPrior | slabs.ShrunkGPrior | slabs.HyperG | slabs.ZellnerSiow
    if terms.factor is None and isinstance(slab, on_columns):
        raise ValueError(f"{slab!r} is built from the columns. Pass them to SpikeSlab as X=.")
    sd = slab.sd if isinstance(slab, slabs.NormalSlab) and hasattr(slab.sd, "owner") else None
    squares = np.ones(terms.widths.sum()) if terms.factor is None else (terms.factor**2).sum(0)
    fixed = slab if sd is None else slabs.NormalSlab()
    filled, resolved = resolve_slab(fixed, terms.names, terms.widths, squares, terms.rows)
    assert isinstance(resolved, GaussianSlab | GMixture)
    if needs_full_rank(resolved) and not terms.has_full_rank(terms.candidates.space.forced):
        raise ValueError(
            f"The forced terms have linearly dependent columns, so {slab!r} does not exist. "
            "Drop one, or use ShrunkGPrior()."
        )
    return filled if sd is None else slab, resolved, sd


def _checked_scale(scale: Any) -> Tensor:
    if not hasattr(scale, "owner"):
        check_number("scale", scale)
    elif scale.ndim:
        raise ValueError("scale must be one number. For an sd by term, use NormalSlab(sd).")
    return pt.cast(pt.as_tensor(scale), "float64")


def _by_term(what: str, values: Tensor, terms: Terms, shape: tuple[int, ...]) -> Tensor:
    """A tensor that has one value, or one for each term, as a vector over the terms."""
    count, found = len(terms.names), tuple(values.shape.eval(mode="FAST_COMPILE").tolist())
    values = pt.cast(values, "float64")
    if found == (count,):
        return pt.specify_shape(values, count)
    if math.prod(found) == 1:
        return pt.full(count, values.reshape(()))
    if found == shape and count == len(terms.columns):
        return values.reshape((count,))
    raise ValueError(f"{what} needs one value, or one for each of {count} terms, not {found}.")


def _declare_indicators(
    model: Any,
    name: str,
    terms: Terms,
    dims: tuple[str, ...] | None,
    probability: Tensor | None,
    checks_rank: bool,
) -> Tensor:
    live, space = terms.candidates.live, terms.candidates.space
    if dims is not None and len(dims) == 1 and terms.names == terms.columns:
        [dim] = dims
    else:
        dim = model.name_for(f"{name}_term")
        model.add_coord(dim, terms.names)
    if probability is None:
        possible = terms.has_full_rank if checks_rank and terms.dependent else None
        return indicators(f"{name}_gamma", space, live, dim, possible)
    forced = np.zeros(len(live))
    forced[live] = space.forced
    return pm.Bernoulli(
        f"{name}_gamma", pt.where(live & (forced == 0), probability, forced), dims=dim
    )


def _slab_parameters(prior: SlabPrior, included: Tensor, scale: Tensor) -> list[Tensor]:
    """The mask of the coefficients that are not exactly 0, the precision, and the mean."""
    mask, precision = pt.cast(included, "float64"), pt.as_tensor(prior.precision)
    if prior.spike_precision is not None:
        mask, precision = pt.ones(mask.type.shape), pt.where(mask, precision, prior.spike_precision)
    return [mask, precision / scale**2, pt.as_tensor(np.zeros(mask.type.shape) + prior.mean)]


def _declare_slab(name: str, mask: Tensor, precision: Tensor, mean: Tensor) -> Tensor:
    """The values of the terms that are in. Each of the others is independent of all the rest."""
    if precision.ndim == 1:
        return pm.Normal(name, mean, precision**-0.5, shape=mask.type.shape)
    linked = pt.maximum(pt.outer(mask, mask), np.eye(mask.type.shape[0]))
    return pm.MvNormal(name, mean, tau=linked * precision, shape=mask.type.shape)


def _in_data_units(working: Tensor, terms: Terms) -> Tensor:
    transform = terms.to_data
    if len(transform) == len(terms.columns) and not np.any(transform - np.diag(np.diag(transform))):
        return working * np.diag(transform)
    return working @ transform
