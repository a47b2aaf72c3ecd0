"""Inclusion by several routes, such as the exact answer beside a sampler's."""

from matplotlib.figure import Figure

from bvs_pymc.results.compare import Comparison
from bvs_pymc.results.fit import Fit

from .choice import Terms
from .dots import plot_dots


def plot_comparison(
    comparison: Comparison | Fit, *, terms: Terms = None, count: int = 30
) -> Figure:
    """Plot several fits' inclusion probabilities side by side, with their errors.

    Parameters
    ----------
    comparison : Comparison or Fit
        The result of `compare`, or a fit that ``method="auto"`` checked by enumeration.
    terms, count
        As in `plot_inclusion`.

    Returns
    -------
    matplotlib.figure.Figure
    """
    checked = comparison.check if isinstance(comparison, Fit) else comparison
    if not isinstance(checked, Comparison):
        raise ValueError(
            "There is nothing to compare with. Pass compare(exact=exact, sampled=fit)."
        )
    title = f"Inclusion differs by at most {checked.largest_difference:.3f}"
    return plot_dots(checked.inclusion, checked.error, title, terms, count)
