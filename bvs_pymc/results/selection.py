"""Ways to read a posterior over models: evidence, signs, pairs, and a selection."""

import numpy as np
import pandas as pd

from bvs_pymc.results.posterior import Layout, Posterior
from bvs_pymc.results.tables import column_blocks, flat_draws
from bvs_pymc.support.arguments import check_count, check_number
from bvs_pymc.support.arrays import Flags, Floats

_MOST_PAIRED = 200
_UNCERTAIN = 0.02


def bayes_factors(inclusion: pd.Series, prior: pd.Series) -> pd.Series:
    """Posterior odds of inclusion over prior odds. A forced term has none."""
    factors = inclusion / (1 - inclusion) * (1 - prior) / prior
    return factors.where((prior > 0) & (prior < 1)).rename("bayes_factor")


def sign_table(posterior: Posterior, layout: Layout) -> pd.DataFrame:
    """The probability that each coefficient is in and negative, out, or in and positive."""
    positive, gamma = np.full(len(layout.columns), 0.5), flat_draws(posterior, "gamma")
    for columns, beta in column_blocks(posterior):
        inside = gamma[:, layout.term_of_column[columns]].T == 1
        count = inside.sum(axis=1)
        positive[columns] = np.where(count, (inside & (beta > 0)).sum(axis=1), 0.5) / np.maximum(
            count, 1
        )
    inclusion = posterior.inclusion[layout.term_of_column]
    shares = {"negative": inclusion * (1 - positive), "out": 1 - inclusion}
    index = pd.Index(layout.columns, name="column", dtype=str)
    return pd.DataFrame({**shares, "positive": inclusion * positive}, index=index)


def pair_table(posterior: Posterior, layout: Layout, count: int) -> pd.DataFrame:
    """The pairs of uncertain terms whose indicators are most correlated, either way."""
    check_count("count", count, least=1)
    gamma = flat_draws(posterior, "gamma")
    doubt = np.minimum(gamma.mean(axis=0), 1 - gamma.mean(axis=0))
    terms = np.sort(np.argsort(-doubt)[: min(_MOST_PAIRED, (doubt > _UNCERTAIN).sum())])
    held = gamma[:, terms].astype(float)
    both = held.T @ held / len(held)
    alone, (first, second) = np.diag(both), np.triu_indices(len(terms), 1)
    spread = np.sqrt(alone * (1 - alone))
    correlation = ((both - np.outer(alone, alone)) / np.outer(spread, spread))[first, second]
    names = np.array(layout.terms, dtype=object)[terms]
    table = pd.DataFrame(
        {
            "first": names[first],
            "second": names[second],
            "both": both[first, second],
            "either": alone[first] + alone[second] - both[first, second],
            "correlation": correlation,
            "relation": np.select(
                [correlation > 0.1, correlation < -0.1], ["go together", "stand in"], "unrelated"
            ),
        }
    )
    return table.iloc[np.argsort(-np.abs(correlation))[:count]].reset_index(drop=True)


def discoveries(inclusion: Floats, free: Flags, fdr: float) -> pd.Series:
    """The most free terms, best first, whose expected share of false ones is at most `fdr`.

    The values are that share for the list down to each term, and the index their places.
    """
    check_number("fdr", fdr, below=1)
    order = np.flatnonzero(free)[np.argsort(-inclusion[free], kind="stable")]
    rate = np.cumsum(1 - inclusion[order]) / np.arange(1, len(order) + 1)
    return pd.Series(rate, index=order)[rate <= fdr]
