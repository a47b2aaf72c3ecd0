"""Declaring PyMC variables that keep PyMC's forward sampling right, and quiet."""

from collections.abc import Callable, Sequence
from typing import Any

import numba
import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.compile import SharedVariable
from pytensor.graph import Apply, Op, ancestors, graph_replace
from pytensor.link.numba.dispatch.basic import get_numba_type, numba_funcify, numba_njit
from pytensor.tensor import TensorVariable as Tensor


def parents_of(tensors: Sequence[Tensor]) -> list[Tensor]:
    """The free variables of the current model on which some tensors depend directly."""
    free = pm.modelcontext(None).free_RVs
    reached = set(ancestors(tensors, blockers=free))
    return [variable for variable in free if variable in reached]


def derived_variable(
    name: str,
    parameters: Sequence[Any],
    *,
    logp: Callable[..., Tensor],
    draw: Callable[..., Tensor],
    start: Any,
    **options: Any,
) -> Tensor:
    """Declare a vector or scalar whose parameters mix the model's variables with frozen numbers.

    PyMC takes any shared variable above a free one for data that may have changed, and warns in
    every posterior predictive run. So this variable's only inputs are the model's variables, and
    the frozen numbers are put in when its density or its draw is built.

    Parameters
    ----------
    name : str
    parameters : sequence of tensors
    logp : callable
        From the value and the parameters, the log density as a scalar.
    draw : callable
        From the parameters, a prior draw as a graph.
    start : array
        The initial value, which gives the shape too.
    **options
        For ``pm.CustomDist``.
    """
    tensors, start = [pt.as_tensor(parameter) for parameter in parameters], np.asarray(start)
    parents = parents_of(tensors)
    shared = [v for v in ancestors(tensors, blockers=parents) if isinstance(v, SharedVariable)]

    def given(values: Sequence[Tensor], fixed: Sequence[Tensor] = ()) -> list[Tensor]:
        changes = dict(zip(parents, values, strict=False))
        changes |= {variable: pt.constant(variable.get_value()) for variable in fixed}
        return graph_replace(tensors, changes, strict=False)

    axes = [",".join(f"d{i}_{j}" for j in range(v.ndim)) for i, v in enumerate(parents)]
    return pm.CustomDist(
        name,
        *parents,
        dist=lambda *values: pt.specify_shape(draw(*given(values, shared)), start.shape),
        logp=lambda value, *values: logp(value, *given(values)),
        support_point=lambda *_: pt.as_tensor(start),
        signature=f"{','.join(f'({a})' for a in axes)}->({'k' * start.ndim})",
        **options,
    )


def python_draw(function: Callable[[np.random.Generator], Any], like: Any) -> Tensor:
    """A random tensor that Python code draws, with the shape and the dtype of an example."""
    seed = pm.Uniform.dist(0, 2.0**53)
    return _PythonDraw(function, pt.as_tensor(np.asarray(like)).type)(seed)


class _PythonDraw(Op):
    def __init__(self, function: Callable[[np.random.Generator], Any], kind: Any) -> None:
        self.function, self.kind = function, kind

    def make_node(self, seed: Tensor) -> Apply:
        return Apply(self, [seed], [self.kind()])

    def infer_shape(self, node: Apply, shapes: Sequence[Any]) -> list[Any]:
        return [self.kind.shape]

    def perform(self, node: Apply, inputs: Sequence[Any], outputs: Sequence[list[Any]]) -> None:
        outputs[0][0] = self.draw(inputs[0])

    def draw(self, seed: Any) -> Any:
        return np.asarray(self.function(np.random.default_rng(int(seed))), self.kind.dtype)


@numba_funcify.register(_PythonDraw)
def _for_numba(op: _PythonDraw, **_: Any) -> Any:
    """Object mode, chosen on purpose: PyTensor's own fallback would warn the user of it."""
    result_type, in_python = get_numba_type(op.kind), op.draw

    @numba_njit
    def draw(seed: Any) -> Any:
        with numba.objmode(result=result_type):
            result = in_python(seed)
        return result  # noqa: RET504 (numba forbids a return inside the block)

    return draw
