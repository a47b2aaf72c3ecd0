"""Checks on the arguments that users pass. Each error names the argument."""

import difflib
import math
from collections.abc import Collection, Iterable
from datetime import date
from numbers import Integral, Number, Real


def check_number(name: str, value: object, above: float = 0.0, below: float = math.inf) -> None:
    """Refuse anything but a finite number strictly between two bounds."""
    if isinstance(value, Real) and not isinstance(value, bool) and above < float(value) < below:
        return
    bounds = [f" above {above:g}"] * (above > -math.inf) + [f" below {below:g}"] * (
        below < math.inf
    )
    raise ValueError(f"{name} must be a finite number{' and'.join(bounds)}, not {value!r}.")


def check_share(name: str, value: object) -> None:
    """Refuse anything but a number from 0 to 1, ends included."""
    if not (isinstance(value, Real) and 0 <= float(value) <= 1):
        raise ValueError(f"{name} must be a number from 0 to 1, not {value!r}.")


def check_count(name: str, value: object, least: int) -> None:
    """Refuse anything but a whole number of at least `least`."""
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}.")


def check_choice(name: str, value: object, choices: tuple[object, ...]) -> None:
    """Refuse anything but one of a few choices."""
    if value not in choices:
        raise ValueError(f"{name} must be one of {listed(choices)}, not {value!r}.")


def check_known(place: str, names: Iterable[str], known: Collection[str], kind: str) -> None:
    """Refuse the first name that is not known, and suggest the nearest one that is."""
    lookup = set(known)
    for name in names:
        if name not in lookup:
            folded = {other.casefold(): other for other in known}
            near = difflib.get_close_matches(str(name).casefold(), folded, n=1)
            hint = f"Did you mean {folded[near[0]]!r}?" if near else f"There are {listed(known)}."
            raise ValueError(f"{place} names {name!r}, which is not a {kind}. {hint}")


def listed(items: Iterable[object], most: int = 8) -> str:
    """Items for a message, quoted, and cut short if there are many."""
    shown = [_shown(item) for item in items]
    rest = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest or "none"


def _shown(item: object) -> str:
    """The repr of a NumPy number or of a date names its type, which a user need not see."""
    if isinstance(item, str):
        return repr(str(item))
    is_plain = isinstance(item, Number | date) or type(item).__module__ == "numpy"
    return str(item).removesuffix(" 00:00:00") if is_plain else repr(item)
