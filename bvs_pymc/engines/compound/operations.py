"""The kernels of `whitening` as PyTensor operations, with the gradient written by hand.

As a graph of Cholesky factors and solves, the same map takes seconds to differentiate and rewrite.
"""

from collections.abc import Callable, Sequence
from hashlib import sha256
from typing import Any, ClassVar

import numpy as np
import pytensor.tensor as pt
from pytensor.compile import SharedVariable
from pytensor.gradient import DisconnectedType, grad_not_implemented
from pytensor.graph import Apply, Constant, Op, graph_inputs
from pytensor.link.numba.dispatch.basic import register_funcify_and_cache_key
from pytensor.tensor import TensorVariable as Tensor

from bvs_pymc.engines.compound import whitening
from bvs_pymc.support import compiled
from bvs_pymc.support.compiled import source_digest
from bvs_pymc.support.linking import callee


class _Kernel(Op):
    """An operation on floats whose first input is the mask of included columns."""

    ranks: ClassVar[tuple[int, ...]]

    def make_node(self, *inputs: Any) -> Apply:
        tensors = [pt.cast(pt.as_tensor(value), "float64") for value in inputs]
        shapes = {0: (), 1: tensors[0].type.shape, 2: (None, None)}
        return Apply(
            self, tensors, [pt.tensor(dtype="float64", shape=shapes[r]) for r in self.ranks]
        )

    def infer_shape(self, node: Apply, shapes: Sequence[Any]) -> list[Any]:
        return [shapes[0] if rank else () for rank in self.ranks]

    def perform(self, node: Apply, inputs: Sequence[Any], outputs: Sequence[list[Any]]) -> None:
        results = self.function(lambda plain: plain)(*inputs)
        for output, values in zip(outputs, results if len(outputs) > 1 else [results], strict=True):
            output[0] = values

    def function(self, decorate: Callable[[Any], Any]) -> Callable[..., Any]:
        """The call of the kernel, for Python or for numba to run."""
        raise NotImplementedError


@compiled.kernel
def _plain(values: Any) -> Any:
    """A writable copy in C order, so that a kernel is compiled for one signature only."""
    return values.copy()


class Coefficients(_Kernel):
    """From (mask, H, h, Ω, b, s, u), β and the log density of u."""

    __props__ = ("checks_rank",)
    ranks = (1, 0)

    def __init__(self, checks_rank: bool) -> None:
        self.checks_rank = checks_rank

    def function(self, decorate: Callable[[Any], Any]) -> Callable[..., Any]:
        checks = self.checks_rank

        def call(mask: Any, H: Any, h: Any, omega: Any, b: Any, s: Any, u: Any) -> Any:
            arrays = _plain(mask), _plain(H), _plain(h), _plain(omega), _plain(b)
            beta, density = whitening.coefficients(*arrays, s.item(), _plain(u), checks)
            return beta, np.array(density)

        return decorate(call)

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[False, False], *[[True, True]] * 6]

    def pullback(
        self, inputs: Sequence[Tensor], outputs: Sequence[Tensor], cotangents: Sequence[Tensor]
    ) -> list[Tensor]:
        slopes = [
            pt.zeros_like(output) if isinstance(slope.type, DisconnectedType) else slope
            for output, slope in zip(outputs, cotangents, strict=True)
        ]
        matrices = any(
            root.dtype.startswith("float") and not isinstance(root, Constant | SharedVariable)
            for root in graph_inputs([inputs[1], inputs[3]])
            if isinstance(root, Tensor)
        )
        result = [DisconnectedType()(), *_PullBack(matrices)(*inputs, *slopes)]
        if not matrices:
            for place in (1, 3):
                result[place] = grad_not_implemented(self, place, inputs[place])
        return result


class _PullBack(_Kernel):
    __props__ = ("matrices",)
    ranks = (2, 1, 2, 1, 0, 1)

    def __init__(self, matrices: bool) -> None:
        self.matrices = matrices

    def infer_shape(self, node: Apply, shapes: Sequence[Any]) -> list[Any]:
        return list(shapes[1:7])

    def function(self, decorate: Callable[[Any], Any]) -> Callable[..., Any]:
        matrices = self.matrices

        def call(
            mask: Any, H: Any, h: Any, omega: Any, b: Any, s: Any, u: Any, on_beta: Any, on_log: Any
        ) -> Any:
            arrays = _plain(mask), _plain(H), _plain(h), _plain(omega), _plain(b)
            on_H, on_h, on_omega, on_b, on_s, on_u = whitening.pull_back(
                *arrays, s.item(), _plain(u), _plain(on_beta), on_log.item(), matrices
            )
            return on_H, on_h, on_omega, on_b, np.array(on_s), on_u

        return decorate(call)


class Coordinates(_Kernel):
    """From (mask, H, h, Ω, b, s, β), u."""

    __props__ = ()
    ranks = (1,)

    def function(self, decorate: Callable[[Any], Any]) -> Callable[..., Any]:
        def call(mask: Any, H: Any, h: Any, omega: Any, b: Any, s: Any, beta: Any) -> Any:
            arrays = _plain(mask), _plain(H), _plain(h), _plain(omega), _plain(b)
            return whitening.coordinates(*arrays, s.item(), _plain(beta))

        return decorate(call)


class Product(_Kernel):
    """A matrix times a vector. PyTensor's own product takes four seconds to compile."""

    __props__ = ("transposed",)
    ranks = (1,)

    def __init__(self, transposed: bool = False) -> None:
        self.transposed = transposed

    def make_node(self, matrix: Any, vector: Any) -> Apply:
        tensors = [pt.cast(value, "float64") for value in (matrix, vector)]
        return Apply(self, tensors, [pt.vector(shape=(matrix.type.shape[self.transposed],))])

    def infer_shape(self, node: Apply, shapes: Sequence[Any]) -> list[Any]:
        return [(shapes[0][self.transposed],)]

    def function(self, decorate: Callable[[Any], Any]) -> Callable[..., Any]:
        transposed = self.transposed

        def call(matrix: Any, vector: Any) -> Any:
            return _product(matrix, _plain(vector), transposed)

        return decorate(call)

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Tensor]:
        (matrix, vector), [slope] = inputs, cotangents
        on_matrix = pt.outer(vector, slope) if self.transposed else pt.outer(slope, vector)
        return [on_matrix, Product(not self.transposed)(matrix, slope)]


dot = Product()


@compiled.kernel
def _product(matrix: Any, vector: Any, transposed: bool) -> Any:
    if len(vector) != matrix.shape[0 if transposed else 1]:
        raise ValueError("X has another number of columns than the model was declared with.")
    rows = np.ascontiguousarray(matrix)
    result = np.zeros(rows.shape[1 if transposed else 0])
    for i in range(len(rows)):
        if transposed:
            for j in range(len(result)):
                result[j] += rows[i, j] * vector[i]
        else:
            result[i] = compiled.dot(rows[i], vector)
    return result


@register_funcify_and_cache_key(_Kernel)
def _for_numba(op: _Kernel, **_: Any) -> tuple[Any, str]:
    return op.function(callee), sha256(f"{op} {source_digest(__name__)}".encode()).hexdigest()
