"""The fixed list of transforms that a saved formula may use.

formulaic evaluates an expression as Python. So one from a file is used only if it is made wholly of
the data's columns, constants, arithmetic, comparisons and the functions named here.
"""

import ast
from collections.abc import Collection

from bvs_pymc.design.formula import Factor, alias

FUNCTIONS = frozenset(
    {"C", "I", "bs", "cc", "cr", "cs", "poly", "center", "scale", "standardize", "abs", "sqrt"}
    | {"log", "log2", "log10", "exp", "exp2", "exp10"}
    | {f"np.{name}" for name in ("log", "log2", "log10", "log1p", "exp", "expm1", "sqrt", "abs")}
    | {f"np.{name}" for name in ("square", "sin", "cos", "tanh", "minimum", "maximum")}
    | {f"contr.{name}" for name in ("treatment", "sum", "helmert", "diff", "poly")}
    | {"Treatment", "Sum", "Helmert", "Diff", "Poly"}
)


def is_listed(factor: Factor, columns: Collection[str]) -> bool:
    """Whether an expression uses only the listed transforms, on the given columns."""
    try:
        tree = ast.parse(factor.code, mode="eval")
    except SyntaxError:
        return False
    return _is_listed(tree.body, {alias(name) for name in columns})


def _is_listed(node: ast.expr, columns: set[str]) -> bool:
    parts: list[ast.expr]
    match node:
        case ast.Constant(value):  # formulaic rewrites backticks before it evaluates
            return "`" not in repr(value)
        case ast.Name() | ast.Attribute():
            return ast.unparse(node) in columns | FUNCTIONS | {"np.pi"}
        case ast.Call(function, arguments, keywords) if ast.unparse(function) in FUNCTIONS:
            parts = [*arguments, *(keyword.value for keyword in keywords)]
        case ast.BinOp(left, _, right):
            parts = [left, right]
        case ast.UnaryOp(_, operand):
            parts = [operand]
        case ast.Compare(left, _, others):
            parts = [left, *others]
        case ast.List(items) | ast.Tuple(items):
            parts = items
        case _:
            return False
    return all(_is_listed(part, columns) for part in parts)
