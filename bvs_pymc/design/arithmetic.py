"""Arithmetic in a formula that means the same on every dtype.

In NumPy True + True is True and exp(True) has three digits, and in pandas "1" + "2" is "12". So
each operand is made a float first. Logical operators still see the booleans.
"""

import ast
from typing import Any

import numpy as np
import pandas as pd

_LOGICAL = (ast.BitAnd, ast.BitOr, ast.BitXor, ast.Invert, ast.Not)


def with_float_operands(tree: ast.AST) -> ast.AST:
    """Wrap the operands of an expression's arithmetic, in place. Evaluate it with `FUNCTIONS`."""

    def wrapped(operand: ast.expr) -> ast.expr:
        if isinstance(operand, ast.Constant):
            return operand
        return ast.Call(ast.Name(_as_floats.__name__), [operand], [])

    for node in list(ast.walk(tree)):
        match node:
            case ast.BinOp(left, operator, right) if not isinstance(operator, _LOGICAL):
                node.left, node.right = wrapped(left), wrapped(right)
            case ast.BinOp(left, ast.BitXor(), ast.Constant()):
                node.left = wrapped(left)  # This is R's power. On floats it fails, with advice.
            case ast.UnaryOp(sign, operand) if not isinstance(sign, _LOGICAL):
                node.operand = wrapped(operand)
            case ast.Call(function, arguments) if _is_arithmetic(ast.unparse(function)):
                node.args = [wrapped(argument) for argument in arguments]
    return tree


def _is_arithmetic(name: str) -> bool:
    """Whether a function is one of NumPy's that take floats, such as ``exp`` or ``np.add``."""
    function = getattr(np, name.removeprefix("np."), None)
    return name == "exp10" or (isinstance(function, np.ufunc) and "d" in "".join(function.types))


def _as_floats(values: Any) -> Any:
    """Booleans, and numbers held as text, objects or categories, as floats. Others are kept."""
    if isinstance(values, np.ndarray) and values.dtype == bool:
        return values.astype(float)
    if isinstance(values, pd.Series) and values.dtype.kind in "bOU":
        numbers = pd.to_numeric(values.astype(object), errors="coerce")
        if numbers.count() == values.count():
            return numbers.astype(float)
    return values


def _log(x: Any, base: Any = np.e) -> Any:
    return np.log(x) / np.log(base)


def _exp10(x: Any) -> Any:
    return 10.0**x


FUNCTIONS = {_as_floats.__name__: _as_floats, "log": _log, "exp10": _exp10}
"""These replace formulaic's, whose ``exp10(x)`` is x¹⁰ and whose ``log(x, z)`` overwrites z."""
