"""Priors on which terms are in. Forced terms stand outside them."""

from dataclasses import KW_ONLY, dataclass, fields

from bvs_pymc.priors.by_term import ByTerm, checked
from bvs_pymc.support.arguments import check_choice, check_count, check_number, check_share


@dataclass(frozen=True, repr=False)
class Inclusion:
    """The limits that any inclusion prior may set.

    A model that breaks one has probability 0, and the others keep their odds.

    Parameters
    ----------
    max_size : int, optional
        The most free terms that a model may hold.
    heredity : bool
        Allow an interaction only beside its lower-order terms.
    """

    _: KW_ONLY
    max_size: int | None = None
    heredity: bool = False

    def __post_init__(self) -> None:
        check_choice("heredity", self.heredity, (False, True))
        if self.max_size is not None:
            check_count("max_size", self.max_size, least=1)

    def __repr__(self) -> str:
        def short(value: object) -> str:
            return f"{value:g}" if isinstance(value, float) else repr(value)

        shown = [
            f"{field.name}={short(getattr(self, field.name))}"
            for field in sorted(fields(self), key=lambda field: field.kw_only is True)
            if not field.kw_only or getattr(self, field.name) != field.default
        ]
        return f"{type(self).__name__}({', '.join(shown)})"


@dataclass(frozen=True, repr=False)
class Bernoulli(Inclusion):
    """Each term is in with a given probability, independently of the others.

    Parameters
    ----------
    probability : float or mapping, optional
        One probability, or one by term, in which 1 forces a term in and 0 removes it. The default,
        which terms left out get too, is min(1/2, 5/p) for p free terms. In `SpikeSlab` it may be a
        random variable.
    max_size : int, optional
        The most free terms that a model may hold.
    heredity : bool
        Allow an interaction only beside its lower-order terms.
    """

    probability: ByTerm | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.probability is not None and not hasattr(self.probability, "owner"):
            probability = checked("probability", self.probability, check_share)
            object.__setattr__(self, "probability", probability)


@dataclass(frozen=True, repr=False)
class ExpectedSize(Inclusion):
    """Each of p free terms is in with probability min(1, m/p).

    It takes the ``max_size`` and ``heredity`` of `Bernoulli`.
    """

    m: float

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("The expected size", self.m)


@dataclass(frozen=True, repr=False)
class BetaBinomial(Inclusion):
    """The terms share one unknown inclusion probability, which is Beta(a, b).

    It takes the ``max_size`` and ``heredity`` of `Bernoulli`.

    Parameters
    ----------
    a, b : float
        With both 1, the default, every model size is equally likely.
    expected_size : float, optional
        In place of b, the prior mean m of the number of free terms in: b = a (p - m)/m.
    """

    a: float = 1.0
    b: float | None = None
    _: KW_ONLY
    expected_size: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("a", self.a)
        if self.b is not None and self.expected_size is not None:
            raise ValueError("BetaBinomial takes b or expected_size, not both.")
        for name in ("b", "expected_size"):
            if getattr(self, name) is not None:
                check_number(name, getattr(self, name))
