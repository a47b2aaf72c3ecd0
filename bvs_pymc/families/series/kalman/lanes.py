"""Eight floats as one value, for the Kalman filter's short rows.

A state has a dozen entries or so. LLVM's own vectorised loops spend longer on their checks and
tails than on such a row, so the filter pads its rows and names the vector operations itself. LLVM
splits them up for a processor with narrower vectors.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import impl_ret_borrowed
from numba.extending import intrinsic, models, register_model

LANES = 8

_VECTOR = ir.VectorType(ir.DoubleType(), LANES)


class _Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """That of matrix[row, column], for the first three arguments."""
    kind = signature.args[0]
    matrix = context.make_array(kind)(context, builder, arguments[0])
    row, column = (
        context.cast(builder, arguments[i], signature.args[i], types.intp) for i in (1, 2)
    )
    if context.enable_boundscheck:
        last = builder.add(column, column.type(LANES - 1))
        cgutils.get_item_pointer(context, builder, kind, matrix, [row, last], boundscheck=True)
    entry = cgutils.get_item_pointer(context, builder, kind, matrix, [row, column])
    return builder.bitcast(entry, _VECTOR.as_pointer())


def _is_matrix(kind: Any) -> bool:
    return kind.dtype == types.float64 and kind.ndim == 2 and kind.layout == "C"


def _repeated(builder: Any, number: Any) -> Any:
    first = builder.insert_element(_VECTOR(ir.Undefined), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)([0] * LANES))


@intrinsic
def load(typing: Any, matrix: Any, row: Any, column: Any) -> Any:
    """matrix[row, column:column + LANES]."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=8)

    return (_Lanes()(matrix, row, column), generate) if _is_matrix(matrix) else None


@intrinsic
def store(typing: Any, matrix: Any, row: Any, column: Any, lanes: Any) -> Any:
    """matrix[row, column:column + LANES] = lanes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[3], _address(context, builder, signature, arguments), align=8)
        return context.get_dummy_value()

    return (types.none(matrix, row, column, lanes), generate) if _is_matrix(matrix) else None


@intrinsic
def zeros(typing: Any) -> Any:
    """0 in every lane."""
    return _Lanes()(), lambda *_: _VECTOR([0.0] * LANES)


@intrinsic
def add_scaled(typing: Any, total: Any, weight: Any, lanes: Any) -> Any:
    """total + weight × lanes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        product = builder.fmul(_repeated(builder, arguments[1]), arguments[2], flags=["contract"])
        return builder.fadd(arguments[0], product, flags=["contract", "nsz"])

    return _Lanes()(total, types.float64, lanes), generate


@intrinsic
def aligned(typing: Any, matrix: Any) -> Any:
    """A matrix of zeros less its last row, moved so that no lanes span two lines of the cache."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        view = context.make_array(matrix)(context, builder, arguments[0])
        address = builder.ptrtoint(view.data, cgutils.intp_t)
        skipped = builder.and_(builder.neg(address), address.type(8 * LANES - 1))
        view.data = cgutils.pointer_add(builder, view.data, skipped)
        rows, width = cgutils.unpack_tuple(builder, view.shape)
        view.shape = cgutils.pack_array(builder, [builder.sub(rows, rows.type(1)), width])
        view.nitems = builder.sub(view.nitems, width)
        return impl_ret_borrowed(context, builder, matrix, view._getvalue())

    return (matrix(matrix), generate) if _is_matrix(matrix) else None
