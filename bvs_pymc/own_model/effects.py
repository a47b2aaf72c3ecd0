"""The marginal effects of the columns that a user's model selects from."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pytensor
import pytensor.tensor as pt
from pymc.distributions.moments.means import mean
from pymc.exceptions import UndefinedMomentException
from pytensor.graph import graph_inputs, graph_replace
from pytensor.tensor import TensorVariable as Tensor

from bvs_pymc.engines.compound.block import find_blocks
from bvs_pymc.own_model.response import OwnResponse
from bvs_pymc.own_model.terms import BlockTerms, digest
from bvs_pymc.results.effects import SUMMARY, summarise
from bvs_pymc.support.arguments import check_known, check_number, listed
from bvs_pymc.support.arrays import Floats

_MOST_DRAWS = 1000


class _Matrix(NamedTuple):
    """A block's X, the placeholder that takes its place in the mean, and its columns' labels."""

    terms: BlockTerms
    values: Floats
    placeholder: Tensor
    labels: list[str]

    def siblings(self, column: int) -> Any:
        """The columns of the same term."""
        return self.terms.term_of_column == self.terms.term_of_column[column]

    def is_dummy(self, column: int) -> bool:
        """Whether its term's columns mark the levels of a factor."""
        own = self.values[:, self.siblings(column)]
        return bool(np.isin(own, (0, 1)).all() and own.sum(axis=1).max() <= 1)

    def moves_alone(self, column: int) -> bool:
        """Whether nothing says that it is part of a spline or of an interaction."""
        name = self.terms.names[self.terms.term_of_column[column]]
        interacts = ":" in name or any(name in t.split(":") for t in self.terms.names if ":" in t)
        return not interacts and (self.siblings(column).sum() == 1 or self.is_dummy(column))


class OwnEffects:
    """The mean of the observed variable, averaged over its rows, as a function of each X."""

    def __init__(self, model: Any, posterior: Any) -> None:
        self.response = response = OwnResponse(model, "marginal_effects")
        self.draws = response.draws(posterior, _MOST_DRAWS)
        try:
            average = pt.mean(mean(response.variable))
        except NotImplementedError, UndefinedMomentException:
            raise ValueError(
                f"PyMC knows no mean of {response.name!r}, so it has no marginal effects. Compare "
                "pm.sample_posterior_predictive on two tables."
            ) from None
        self.matrices, stand_ins = _find_matrices(model, average)
        self.average = graph_replace(average, stand_ins)
        self.columns = {
            label: (place, column)
            for place, matrix in enumerate(self.matrices)
            for column, label in enumerate(matrix.labels)
        }

    def marginal(self, predictors: Sequence[str] | str | None, ci_prob: float) -> pd.DataFrame:
        """The table of `Fit.marginal_effects`."""
        check_number("ci_prob", ci_prob, below=1)
        names = [predictors] if isinstance(predictors, str) else predictors
        names = list(self.columns if names is None else dict.fromkeys(map(str, names)))
        check_known("predictors", names, self.columns, "column")
        if tied := [name for name in names if not self.moves_alone(name)]:
            raise ValueError(
                f"{listed(tied)} cannot change alone, as part of an interaction or of a term of "
                "several columns. Name other predictors, or use a builder, which has the formula."
            )
        effects = dict(self._effects(names))
        index = pd.MultiIndex.from_tuples(effects, names=["predictor", "change"])
        draws = np.reshape(list(effects.values()), (-1, len(self.draws)))
        return pd.DataFrame(summarise(draws, ci_prob), index, SUMMARY)

    def moves_alone(self, name: str) -> bool:
        """Whether a column has an effect of its own."""
        place, column = self.columns[name]
        return self.matrices[place].moves_alone(column)

    def _effects(self, names: list[str]) -> Iterator[tuple[tuple[str, str], Floats]]:
        inputs, fitted = [m.placeholder for m in self.matrices], [m.values for m in self.matrices]
        gradients = pytensor.grad(self.average, inputs)
        slope = self.response.compiled([each.sum(axis=0) for each in gradients], inputs)
        slopes = [slope(*draw, *fitted) for draw in self.draws]
        average = self.response.compiled(self.average, inputs)

        def with_value(place: int, column: int, value: float) -> Floats:
            changed = [*fitted[:place], fitted[place].copy(), *fitted[place + 1 :]]
            changed[place][:, self.matrices[place].siblings(column)] = 0
            changed[place][:, column] = value
            return np.array([average(*draw, *changed) for draw in self.draws])

        for name in names:
            place, column = self.columns[name]
            if len(values := np.unique(fitted[place][:, column])) == 2:
                before, after = (with_value(place, column, value) for value in values)
                yield (name, f"{values[0]:g} → {values[1]:g}"), after - before
            else:
                yield (name, "per unit"), np.array([each[place][column] for each in slopes])


def _find_matrices(model: Any, average: Tensor) -> tuple[list[_Matrix], dict[Tensor, Tensor]]:
    """The blocks' columns, known by their values, and what to replace to make them inputs."""
    leaves = [
        (leaf, leaf.get_value() if hasattr(leaf, "get_value") else leaf.data)
        for leaf in graph_inputs([average])
        if getattr(leaf.type, "ndim", 0) == 2
        and (hasattr(leaf, "get_value") or hasattr(leaf, "data"))
    ]
    found, stand_ins = {}, {}
    for block in find_blocks(model):
        terms, placeholder = block.labels.terms, pt.matrix()
        for leaf, values in leaves:
            for X, tensor in ((values, placeholder), (values.T, placeholder.T)):
                # Blocks that share their columns, as in a model with extra zeros, act together.
                if leaf not in stand_ins and digest(X) == terms.digest:
                    stand_ins[leaf] = pt.specify_shape(tensor, leaf.type.shape)
                    found[block.labels.name] = terms, X.astype(float), placeholder
    if not found:
        raise ValueError(
            "marginal_effects needs the columns: give SpikeSlab as X= the very array or pm.Data "
            "that its coefficients multiply."
        )
    return [
        _Matrix(terms, X, tensor, [c if len(found) == 1 else f"{name}[{c}]" for c in terms.columns])
        for name, (terms, X, tensor) in found.items()
    ], stand_ins
