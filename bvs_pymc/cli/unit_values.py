"""Flags that give a value for each unit of a long file."""

from typing import Any

from .options import Names
from .reader import Long
from .specifications import parse_pairs, parse_spend


def by_unit(long: Long, flag: str, texts: Names) -> dict[Any, str]:
    """Read flags such as ``Austin=2006-01``, by the table's own labels."""
    pairs = parse_pairs(flag, texts)
    return dict(zip(long.units(flag, pairs), pairs.values(), strict=True))


def amounts(long: Long, flag: str, texts: Names) -> Any:
    """One number, the name of a column, or a number for each unit. None if the flag is absent."""
    if not texts:
        return None
    if len(texts) == 1 and (texts[0] in long.data or "=" not in texts[0]):
        return parse_spend(texts[0], long.data, flag)
    numbers = {}
    for unit, text in by_unit(long, flag, texts).items():
        try:
            numbers[unit] = float(text)
        except ValueError:
            raise ValueError(
                f"{flag} gives {text!r} for {str(unit)!r}, which is not a plain number."
            ) from None
    return numbers
