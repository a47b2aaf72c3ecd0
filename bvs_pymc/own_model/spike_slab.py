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

from bvs_pymc.design.matrix import DataWarning
from bvs_pymc.design.selection import Selection
from bvs_pymc.engines.compound import MOST_COLUMNS
from bvs_pymc.engines.compound.indicators import indicators
from bvs_pymc.engines.compound.spike_slab import spike_and_slab
from bvs_pymc.own_model.terms import BlockLabels, BlockTerms, make_terms, read_columns, read_groups
from bvs_pymc.priors.inclusion import Bernoulli, Inclusion
from bvs_pymc.priors.resolved import Columns
from bvs_pymc.priors.slabs import NormalSlab, Slab, resolve_slab
from bvs_pymc.support.arguments import check_count, check_number, listed


def SpikeSlab(
    name: str,
    slab: Slab | None = None,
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
    slab, selection, sd = _resolve(slab, terms)
    scale = _checked_scale(scale)
    if probability is not None:
        probability = _by_term("The inclusion probability", probability, terms, shape)
        if not selection.all_possible:
            raise ValueError(
                "X has dependent columns, so a g-prior takes no random inclusion probability. Use "
                "BetaBinomial(), or ShrunkGPrior()."
            )
    if sd is not None:
        sd = _by_term("The slab's sd", sd, terms, shape)
    for note in terms.notes:
        warnings.warn(note, DataWarning, stacklevel=2)

    shown = terms.candidates.prior if probability is None else inclusion
    settings = {"slab": repr(slab), "inclusion": repr(shown)}
    working = spike_and_slab(
        (f"{name}_slab", f"{name}_g"),
        _declare_indicators(name, terms, selection, dims, probability),
        selection,
        terms.candidates.live,
        scale,
        sd=sd,
        probability=probability,
        labels=BlockLabels(model.name_for(name), terms, settings),
    )
    return pm.Deterministic(name, _in_data_units(working, terms).reshape(shape), dims=dims)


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
    if not 1 <= math.prod(found) <= MOST_COLUMNS:
        raise ValueError(
            f"SpikeSlab takes 1 to {MOST_COLUMNS} coefficients, not {math.prod(found):,}."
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


def _resolve(slab: Slab | None, terms: BlockTerms) -> tuple[Slab, Selection, Any]:
    """The slab with its defaults filled in, the block as numbers, and the sd if it is a tensor."""
    if slab is None and not terms.rows:
        raise ValueError(
            "SpikeSlab has neither X= nor a slab, and no default slab suits columns in unknown "
            "units. Pass the columns as X=, or state a slab in their units, as NormalSlab(sd)."
        )
    if not terms.rows and getattr(slab, "needs_columns", False):
        raise ValueError(f"{slab!r} is built from the columns. Pass them to SpikeSlab as X=.")
    sd = getattr(slab, "sd", None)
    sd = sd if hasattr(sd, "owner") else None
    columns = Columns.of(terms.factor, terms.names, terms.widths, terms.rows)
    filled, resolved = resolve_slab(slab if slab and sd is None else NormalSlab(), columns)
    if resolved.score:
        raise ValueError(f"{slab!r} is a score and no prior, so it has no place in a PyMC model.")
    selection = terms.selection(resolved)
    selection.check_forced(filled, np.array(terms.names)[terms.candidates.live])
    return slab if slab and sd is not None else filled, selection, sd


def _checked_scale(scale: Any) -> Tensor:
    if not hasattr(scale, "owner"):
        check_number("scale", scale)
    elif scale.ndim:
        raise ValueError("scale must be one number. For an sd by term, use NormalSlab(sd).")
    return pt.cast(pt.as_tensor(scale), "float64")


def _by_term(what: str, values: Tensor, terms: BlockTerms, shape: tuple[int, ...]) -> Tensor:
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
    name: str,
    terms: BlockTerms,
    selection: Selection,
    dims: tuple[str, ...] | None,
    probability: Tensor | None,
) -> Tensor:
    model, live, space = pm.modelcontext(None), terms.candidates.live, selection.space
    if dims is not None and len(dims) == 1 and terms.names == terms.columns:
        [dim] = dims
    else:
        dim = model.name_for(f"{name}_term")
        model.add_coord(dim, terms.names)
    if probability is None:
        return indicators(f"{name}_gamma", selection, live, dim)
    forced = np.zeros(len(live))
    forced[live] = space.forced
    probability = pt.where(live & (forced == 0), probability, forced)
    return pm.Bernoulli(f"{name}_gamma", probability, shape=len(live), dims=dim)


def _in_data_units(working: Tensor, terms: BlockTerms) -> Tensor:
    transform = terms.to_data
    if len(transform) == len(terms.columns) and not np.any(transform - np.diag(np.diag(transform))):
        return working * np.diag(transform)
    return working @ transform
