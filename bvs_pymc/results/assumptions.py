"""Whether the model suits the data, in plain words, with what to do if it does not."""

from dataclasses import dataclass

from bvs_pymc.results.display import Printed, Section
from bvs_pymc.support.arguments import listed


class AssumptionWarning(UserWarning):
    """The data break an assumption of the model, and that changes which terms are chosen."""


@dataclass(frozen=True)
class Fault:
    """One way in which the data break the model's assumptions.

    Attributes
    ----------
    kind : str
        "outliers", "influence", "curvature", "uneven noise", "overdispersion", "not parallel",
        "autocorrelation" or "two values".
    message : str
        What was found, what it changes, and what to do.
    rows : tuple
        The labels of the rows that it names.
    terms : tuple of str
        The terms along which it shows.
    changes : tuple of str
        The terms that are in or out because of it.
    """

    kind: str
    message: str
    rows: tuple = ()
    terms: tuple[str, ...] = ()
    changes: tuple[str, ...] = ()


@dataclass(frozen=True, repr=False)
class Assumptions(Printed):
    """The checks on a model.

    Attributes
    ----------
    faults : tuple of Fault
    scope : str
        A sentence on what was looked for, which is printed if nothing was found.
    """

    faults: tuple[Fault, ...]
    scope: str

    @property
    def ok(self) -> bool:
        """Whether no fault was found."""
        return not self.faults

    @property
    def messages(self) -> tuple[str, ...]:
        """One for each fault, and so none for a sound model."""
        return tuple(fault.message for fault in self.faults)

    @property
    def alarms(self) -> tuple[str, ...]:
        """The messages of the faults that change which terms are chosen."""
        return tuple(fault.message for fault in self.faults if fault.changes)

    @property
    def paragraphs(self) -> tuple[str, ...]:
        """What a printed fit says: the messages, or else the scope."""
        return self.messages or (self.scope,)

    def _sections(self) -> list[Section]:
        return list(self.paragraphs)


def found_none(*faults: str) -> str:
    """The scope of checks that looked for these faults."""
    return f"The model's checks found no {', '.join(faults[:-1])} or {faults[-1]}."


def consequence(remedy: str, changes: dict[str, bool]) -> str:
    """A sentence on the terms that a remedy would bring in (True) or put out (False)."""
    sides = {
        side: [term for term, comes_in in changes.items() if comes_in == (side == "in")]
        for side in ("out", "in")
    }
    parts = [f"{listed(terms)} would be {side}" for side, terms in sides.items() if terms]
    return f"{remedy}, {' and '.join(parts) or 'much the same terms would be chosen'}."
