"""Settings that are one number, or a number for each term."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bvs_pymc.support.arguments import check_known
from bvs_pymc.support.arrays import Floats

type ByTerm = float | Mapping[str, float]


def checked(name: str, setting: ByTerm, check: Callable[[str, object], None]) -> ByTerm:
    """Check every number of a setting, and copy a mapping so that it cannot change later."""
    if not hasattr(setting, "items"):
        check(name, setting)
        return setting
    for term, value in setting.items():
        check(f"{name} for {term!r}", value)
    return {str(term): float(value) for term, value in setting.items()}


def spread(name: str, setting: ByTerm, terms: Sequence[str], default: float) -> Floats:
    """One value for each term. Terms that a mapping leaves out get the default."""
    if not isinstance(setting, Mapping):
        return np.full(len(terms), float(setting))
    check_known(name, setting, terms, "term")
    return np.array([setting.get(term, default) for term in terms], dtype=float)


def for_terms(prior: Any, terms: Collection[str]) -> Any:
    """A prior whose settings by term name only these terms."""
    by_term = {
        key: {term: value for term, value in setting.items() if term in terms}
        for key, setting in getattr(prior, "__dict__", {}).items()
        if isinstance(setting, dict)
    }
    return replace(prior, **by_term) if by_term else prior
