"""The components of a model, put together."""

from collections import Counter
from collections.abc import Sequence

from bvs_pymc.families.series.components import MOST_STATES, Component, LocalLevel
from bvs_pymc.support.arguments import listed


class StateSpace:
    """The state of a series of some length.

    Attributes
    ----------
    components : tuple of Component
        With their defaults filled in. If none has a level, a constant one comes first.
    blocks : tuple of StateBlock
    parameters : list of Parameter
        Those of each block in turn.
    initial_mean : float
        The prior mean of the level, and so of the state at any time.
    """

    def __init__(self, components: Component | Sequence[Component], rows: int) -> None:
        given = list(components) if isinstance(components, list | tuple) else [components]
        chosen = [component for component in given if isinstance(component, Component)]
        if len(chosen) < len(given):
            raise ValueError(
                "state must be a list of components, such as [LocalLevel(), Seasonal(7)], "
                f"not {components!r}."
            )
        levels = [component for component in chosen if isinstance(component, LocalLevel)]
        if len(levels) > 1:
            raise ValueError(f"state can hold one level or trend, but has {listed(levels)}.")
        if not levels:
            levels = [LocalLevel(sd=0.0)]
            chosen = [*levels, *chosen]
        self.initial_mean = levels[0].initial_mean
        self.components = tuple(component.resolved(rows) for component in chosen)
        self.blocks = tuple(component.block() for component in self.components)
        self.parameters = [parameter for block in self.blocks for parameter in block.parameters]
        counts = Counter(block.name for block in self.blocks)
        if repeated := [name for name, count in counts.items() if count > 1]:
            raise ValueError(f"state holds {listed(repeated)} twice.")
        if self.size > MOST_STATES:
            raise ValueError(
                f"state has {self.size} dimensions, and the limit is {MOST_STATES}. For a long "
                "cycle, use TrigonometricSeasonal with a few harmonics."
            )

    @property
    def size(self) -> int:
        """The state's dimension."""
        return sum(len(block.transition) for block in self.blocks)
