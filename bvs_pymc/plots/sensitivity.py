"""Inclusion under each of a set of priors."""

import pandas as pd
from matplotlib.figure import Figure

from .choice import Terms
from .dots import plot_dots


def plot_sensitivity(table: pd.DataFrame, *, terms: Terms = None, count: int = 20) -> Figure:
    """Plot how each term's inclusion probability moves with the prior.

    Parameters
    ----------
    table : DataFrame
        The result of `sensitivity`: by term, with a column for each prior.
    terms, count
        As in `plot_inclusion`. A term ranks by the prior that favours it most.

    Returns
    -------
    matplotlib.figure.Figure
    """
    if not isinstance(table, pd.DataFrame) or table.columns.empty:
        raise ValueError("plot_sensitivity takes the table that sensitivity(model, ...) returns.")
    return plot_dots(table, None, "Inclusion under each prior", terms, count)
