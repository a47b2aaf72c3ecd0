"""Formulas: from text to a response and terms, each term a product of factors."""

import ast
import keyword
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

from bvs_pymc.arguments import check_known

# A string, which is left alone; a name in backticks; or a name with dots, as R allows.
_NAMES = re.compile(r"""("[^"]*"|'[^']*')|`([^`]*)`|(?<![\w.])([^\W\d]\w*(?:\.\w+)+)""")
_ALIASES = re.compile(r"_x((?:[0-9a-f]{2})*)_quoted")


@dataclass(frozen=True)
class Factor:
    """A column of the data, or an expression in columns such as ``log(dose)``."""

    name: str
    is_column: bool = True

    @cached_property
    def code(self) -> str:
        """The expression as Python, with an alias for each name in backticks."""
        return _with_aliases(self.name, ())

    @property
    def names(self) -> set[str]:
        """Every name in the expression's code."""
        return {node.id for node in ast.walk(ast.parse(self.code)) if isinstance(node, ast.Name)}

    def columns(self, available: Collection[str]) -> list[str]:
        """The columns of the data that it reads."""
        if self.is_column:
            return [self.name]
        nodes = list(ast.walk(ast.parse(self.code, mode="eval")))
        called = {id(node.func) for node in nodes if isinstance(node, ast.Call)}
        names = [n.id for n in nodes if isinstance(n, ast.Name) and id(n) not in called]
        return [name for name in dict.fromkeys(map(_unaliased, names)) if name in available]


type Term = tuple[Factor, ...]


@dataclass(frozen=True)
class Formula:
    """A parsed formula.

    Attributes
    ----------
    response : Factor
    terms : tuple of terms
    intercept : bool
        False if the text removed it.
    centre_numbers : bool
        Whether a number is centred in an interaction whose margins are terms too. It is False for
        a fit from a file of format 1, whose coefficients belong to the uncentred products.
    """

    response: Factor
    terms: tuple[Term, ...]
    intercept: bool = True
    centre_numbers: bool = True

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The name of each term."""
        return tuple(":".join(factor.name for factor in term) for term in self.terms)

    @property
    def expressions(self) -> list[Factor]:
        """The factors that are more than a column."""
        factors = (self.response, *(factor for term in self.terms for factor in term))
        return [factor for factor in factors if not factor.is_column]

    def predictors(self, available: Collection[str]) -> list[str]:
        """The columns of the data that the terms read."""
        factors = (factor for term in self.terms for factor in term)
        return list(dict.fromkeys(name for f in factors for name in f.columns(available)))

    def __str__(self) -> str:
        response, *terms = (
            ":".join(_quoted(f.name) if f.is_column else f.name for f in term)
            for term in ((self.response,), *self.terms)
        )
        return f"{response} ~ {' + '.join(terms) or 1}"


def parse_formula(text: str, columns: Sequence[str], reserved: Collection[str] = ()) -> Formula:
    """Parse ``response ~ terms`` for data with the given columns. Nothing is evaluated.

    A "." stands for every column but the response's and the reserved ones.
    """
    if not isinstance(text, str):
        raise ValueError(f"The formula must be text such as 'y ~ .', not {type(text).__name__}.")
    known = dict.fromkeys(columns)
    candidates = [name for name in columns if name not in reserved]
    response, _, right = (part.strip() for part in text.partition("~"))
    if response in known and right == ".":  # spares the command line the import of formulaic
        others = tuple((Factor(name),) for name in candidates if name != response)
        return Formula(Factor(response), others)
    formula = _parse(text, known, candidates)
    factors = [formula.response, *(factor for term in formula.terms for factor in term)]
    check_known("The formula", [f.name for f in factors if f.is_column], known, "column")
    if (formula.response,) in formula.terms:
        raise ValueError(f"The response {formula.response.name!r} is also a term of the formula.")
    return formula


def _parse(text: str, columns: Collection[str], candidates: Sequence[str]) -> Formula:
    import formulaic

    context = {"__formulaic_variables_available__": [alias(name) for name in candidates]}
    try:
        parsed = formulaic.Formula.from_spec(
            _with_aliases(text, columns), ordering="none", context=context
        )
    except (formulaic.errors.FormulaicError, SyntaxError) as error:
        reason = _restored(str(error).splitlines()[0])
        raise ValueError(
            f"Cannot read the formula {text!r}: {reason} Put `backticks` around an unusual name."
        ) from None
    sides = [getattr(parsed, side, None) for side in ("lhs", "rhs")]
    if not all(isinstance(side, formulaic.SimpleFormula) for side in sides) or len(parsed.lhs) != 1:
        raise ValueError(f"The formula must be 'response ~ terms', such as 'y ~ .', not {text!r}.")
    written = [term for term in (*parsed.lhs, *parsed.rhs) if term != "1"]
    if any(f.eval_method.value == "literal" for term in written for f in term.factors):
        raise ValueError(f"The formula {text!r} has a bare number. Put arithmetic in I(...).")
    response, *terms = (
        tuple(
            Factor(_unaliased(f.expr))
            if f.eval_method.value == "lookup"
            else Factor(_restored(f.expr), is_column=False)
            for f in term.factors
        )
        for term in written
    )
    if len(response) != 1:
        raise ValueError(f"The response of {text!r} must be one column or one expression.")
    # "." leaves out the response's own column, but formulaic misses one inside a stateful call.
    hidden = {(Factor(name),) for name in response[0].columns(columns)}
    if re.search(r"~(.*[\s+(])?\.(?![\w.])", text):
        terms = [term for term in terms if term not in hidden]
    return Formula(response[0], tuple(terms), intercept="1" in list(parsed.rhs))


def alias(name: str) -> str:
    """A Python identifier for any name. formulaic takes a column named 1 for the intercept."""
    return name if _is_plain(name) else f"_x{name.encode().hex()}_quoted"


def _is_plain(name: str) -> bool:
    return name.isidentifier() and not keyword.iskeyword(name)


def _quoted(name: str) -> str:
    return name if _is_plain(name) else f"`{name}`"


def _with_aliases(text: str, columns: Collection[str]) -> str:
    def substitute(match: re.Match[str]) -> str:
        _, quoted, dotted = match.groups()
        if quoted is not None:
            return alias(quoted)
        return alias(dotted) if dotted in columns else match[0]

    return _NAMES.sub(substitute, text)


def _unaliased(name: str) -> str:
    return _ALIASES.sub(lambda match: bytes.fromhex(match[1]).decode(), name)


def _restored(text: str) -> str:
    return _ALIASES.sub(lambda match: _quoted(_unaliased(match[0])), text)
