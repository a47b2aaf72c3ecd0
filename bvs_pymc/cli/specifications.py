"""Read what a flag spells: a spend, pairs, or a prior as in Python, without running it."""

import ast
import dataclasses
from collections.abc import Collection, Iterable
from typing import Any

import bvs_pymc
from bvs_pymc.support.arguments import check_known, listed


def parse_specification(flag: str, text: str | None, names: tuple[str, ...]) -> Any:
    """Build the object that `text` spells, such as ``GPrior(25)`` or ``HyperG``.

    Parameters
    ----------
    flag : str
        The option that `text` came from, for messages.
    text : str or None
        One of `names`, in any case, with literal arguments if it has any. None gives None.
    names : tuple of str
        The public classes that the flag accepts.
    """
    if text is None:
        return None
    written, bracket, rest = text.strip().partition("(")
    name = {name.lower(): name for name in names}.get(written.strip().lower(), written)
    check_known(flag, [name], names, "choice")
    kind = getattr(bvs_pymc, name)
    try:
        arguments, keywords = _literal_arguments(
            f"{name}{bracket}{rest}" if bracket else f"{name}()"
        )
    except SyntaxError, ValueError:
        raise ValueError(
            f"{flag} {text!r} cannot be read. Write {_usage(kind)}, with plain values."
        ) from None
    try:
        return kind(*arguments, **keywords)
    except TypeError:
        raise ValueError(f"{flag} {text!r} has the wrong arguments: {_usage(kind)}.") from None
    except ValueError as error:
        raise ValueError(f"{flag}: {error}") from error


def parse_spend(text: str | None, columns: Collection[str], flag: str = "--spend") -> Any:
    """The column that a flag names, or else the amount that it spells."""
    if text is None or text in columns:
        return text
    try:
        return float(text)
    except ValueError:
        raise ValueError(
            f"{flag} {text!r} is neither a plain number, such as 12500.50, nor one of the columns "
            f"{listed(columns)}."
        ) from None


def parse_pairs(flag: str, texts: Iterable[str]) -> dict[str, str]:
    """Read flags such as ``Austin=2006-01``. Only the name may hold an equals sign."""
    pairs: dict[str, str] = {}
    for text in texts:
        name, _, value = map(str.strip, text.rpartition("="))
        if not name or not value:
            raise ValueError(f"{flag} {text!r} cannot be read. Write it as UNIT=VALUE.")
        if pairs.setdefault(name, value) != value:
            raise ValueError(f"{flag} gives {name!r} both {pairs[name]} and {value}.")
    return pairs


def _literal_arguments(source: str) -> tuple[list[Any], dict[str, Any]]:
    call = ast.parse(source, mode="eval").body
    if not (isinstance(call, ast.Call) and isinstance(call.func, ast.Name)):
        raise ValueError("This is not one call.")
    keywords = {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in call.keywords}
    return [ast.literal_eval(argument) for argument in call.args], keywords


def _usage(kind: Any) -> str:
    fields = sorted(dataclasses.fields(kind), key=lambda field: bool(field.kw_only))
    return f"{kind.__name__}({', '.join(field.name for field in fields)})"
