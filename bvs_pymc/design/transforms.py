"""The fixed list of transforms that a saved formula may use.

formulaic evaluates an expression as Python. So one from a file is used only if it is made wholly of
the data's columns, constants, arithmetic, comparisons and the functions named here, and only if
its cost is bounded. To know that, its constant parts are worked out, each after a check of size.
"""

import ast
import operator
from collections.abc import Callable
from enum import Enum, auto
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from bvs_pymc.design.formula import Factor, alias
from bvs_pymc.design.table import holds_numbers

_ELEMENTWISE = frozenset(
    {"abs", "sqrt", "log", "log2", "log10", "exp", "exp2", "exp10"}
    | {f"np.{name}" for name in ("log", "log2", "log10", "log1p", "exp", "expm1", "sqrt", "abs")}
    | {f"np.{name}" for name in ("square", "sin", "cos", "tanh", "minimum", "maximum")}
)
_SCALINGS = frozenset({"center", "scale", "standardize"})
_BASES = frozenset({"bs", "cc", "cr", "cs", "poly"})
_CODINGS = frozenset(
    {"C", "Treatment", "Sum", "Helmert", "Diff", "Poly"}
    | {f"contr.{name}" for name in ("treatment", "sum", "helmert", "diff", "poly")}
)
FUNCTIONS = _ELEMENTWISE | _SCALINGS | _BASES | _CODINGS | {"I"}

_LARGEST_CONSTANT = 4096
"""The most bits in a number, or characters in a text or a list, that arithmetic may make."""

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.LShift: operator.lshift,
    ast.RShift: operator.rshift,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
    ast.UAdd: operator.pos,
    ast.USub: operator.neg,
    ast.Invert: operator.invert,
    ast.Not: operator.not_,
}


class _Kind(Enum):
    """What stands for a value that is no constant."""

    NUMBERS = auto()
    TEXT = auto()
    BASIS = auto()
    CODING = auto()


class _UnlistedError(Exception):
    """The expression may be honest, but it is not known to be harmless."""


def is_listed(factor: Factor, rows: pd.DataFrame, width: int) -> bool:
    """Whether an expression is a harmless use of the listed transforms, on the columns of `rows`.

    Raises a ValueError if it cannot be part of a formula that was fitted and made `width` columns.
    """
    names = {alias(name): _kind_of(rows[name]) for name in factor.columns(rows.columns)}
    try:
        _value(ast.parse(factor.code, mode="eval").body, {"np.pi": np.pi, **names}, width)
    except _UnlistedError:
        return False
    except ValueError as error:
        raise ValueError(f"{factor.name[:200]} {error}") from None
    return True


def _kind_of(column: pd.Series) -> _Kind:
    bounded = holds_numbers(column.dtype) or column.dtype.kind in "mM"
    return _Kind.NUMBERS if bounded or infer_dtype(column) == "decimal" else _Kind.TEXT


def _value(node: ast.expr, names: dict[str, Any], width: int) -> Any:
    """The value of a constant part, or the kind of any other."""

    def values(*nodes: ast.expr) -> list[Any]:
        return [_value(part, names, width) for part in nodes]

    match node:
        case ast.Constant(value) if "`" not in repr(value):  # formulaic rewrites backticks
            return value
        case ast.Name() | ast.Attribute() if ast.unparse(node) in names:
            return names[ast.unparse(node)]
        case ast.Name() | ast.Attribute() if ast.unparse(node) in _CODINGS:
            return _Kind.CODING
        case ast.List(items) | ast.Tuple(items):
            return values(*items)
        case ast.BinOp(left, operation, right) if type(operation) in _OPERATORS:
            return _arithmetic(operation, values(left, right))
        case ast.UnaryOp(operation, operand):
            return _arithmetic(operation, values(operand))
        case ast.Compare(left, _, others):
            parts = values(left, *others)
            if _has_columns(parts) and all(_is_number(p) or _is_text(p) for p in parts):
                return _Kind.NUMBERS
        case ast.Call(function, arguments, keywords) if (
            name := ast.unparse(function)
        ) in FUNCTIONS:
            # formulaic pastes the text of these calls into a string in its own source code.
            if name in _SCALINGS | _BASES and {'"', "\\"} & set(ast.unparse(node)):
                raise ValueError("has a quote or a backslash inside a string.")
            given: dict[Any, Any] = dict(enumerate(values(*arguments)))
            given |= {keyword.arg: values(keyword.value)[0] for keyword in keywords}
            return _call(name, given, width)
    raise _UnlistedError


def _arithmetic(operation: ast.AST, operands: list[Any]) -> Any:
    match operation, operands:
        case ast.Pow(), [int(base), int(power)]:
            size = base.bit_length() * power
        case ast.LShift(), [int(), int(shift)]:
            size = shift
        case ast.Mult(), [int(count), other] | [other, int(count)] if _is_repeatable(other):
            size = count * len(repr(other))
        case ast.Mult(), [int(left), int(right)]:
            size = left.bit_length() + right.bit_length()
        case ast.Mod(), [str() | bytes(), _]:  # this formats text, to any width
            raise _UnlistedError
        case _:
            size = 0
    if size > _LARGEST_CONSTANT:
        raise ValueError("makes a number, a text or a list of an absurd size.")
    if not _has_columns(operands):
        return _OPERATORS[type(operation)](*operands)
    if all(map(_is_number, operands)):
        return _Kind.NUMBERS
    if _is_basis_with_constants(operands):
        return _Kind.BASIS
    if isinstance(operation, ast.Add) and all(map(_is_text, operands)):
        return _Kind.TEXT
    raise _UnlistedError


def _call(name: str, arguments: dict[Any, Any], width: int) -> Any:
    """`arguments` are by position or by keyword."""
    parts = list(arguments.values())
    if name in _CODINGS:
        return _Kind.CODING
    if name == "I" and len(parts) == 1:
        return parts[0]
    if name == "abs" and len(parts) == 1 and isinstance(parts[0], int):
        return abs(parts[0])
    if name in _BASES:
        # A spline's second and fourth arguments are df and degree; a polynomial's second is degree.
        keys = [1, "df", "degree", *[3] * (name == "bs")]
        sizes = [arguments[key] for key in keys if arguments.get(key) is not None]
        if any(isinstance(size, int | float) and size > width + 1 for size in sizes):
            raise ValueError(f"asks for more than the fit's {width:,} columns.")
        if _has_columns(sizes) or _Kind.BASIS in parts:
            raise _UnlistedError
        return _Kind.BASIS
    # NumPy would hand back a larger integer as Python's own, whose powers have no bound.
    if not any(isinstance(part, int) and part.bit_length() > 63 for part in parts):
        if all(map(_is_number, parts)):
            return _Kind.NUMBERS
        if _is_basis_with_constants(parts):
            return _Kind.BASIS
    raise _UnlistedError


def _has_columns(values: list[Any]) -> bool:
    return any(isinstance(value, _Kind) for value in values)


def _is_number(value: Any) -> bool:
    return value is _Kind.NUMBERS or isinstance(value, int | float)


def _is_text(value: Any) -> bool:
    return value is _Kind.TEXT or isinstance(value, str)


def _is_repeatable(value: Any) -> bool:
    return _is_text(value) or isinstance(value, bytes | list)


def _is_basis_with_constants(values: list[Any]) -> bool:
    return [value for value in values if not isinstance(value, int | float)] == [_Kind.BASIS]
