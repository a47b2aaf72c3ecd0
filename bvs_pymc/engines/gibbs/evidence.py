"""How a model's fit counts in its log posterior, with the coefficients integrated out."""

from typing import NamedTuple

from bvs_pymc.support.compiled import inlined, log

UNKNOWN_VARIANCE, KNOWN_VARIANCE, EMPIRICAL = range(3)


class Evidence(NamedTuple):
    """The score of a model with k columns, in which S = offset + shrink × residual.

    Attributes
    ----------
    kind : int
        With the noise variance integrated out, the score is -weight log S - k column_cost. Given
        the variance, it is -weight S - k column_cost. Under empirical Bayes each model has its
        own g, and `offset` is the total sum of squares.
    weight : float
        Half the degrees of freedom, or 1/(2σ²).
    """

    kind: int
    weight: float
    offset: float = 0.0
    shrink: float = 1.0
    column_cost: float = 0.0


@inlined
def known_variance(variance: float) -> Evidence:
    """The evidence given σ². The slab's precision must be multiplied by σ² in the matrix."""
    return Evidence(KNOWN_VARIANCE, 0.5 / variance, 0.0, 1.0, 0.0)


@inlined
def fit_score(evidence: Evidence, residual: float, columns: int) -> float:
    """The score, apart from the determinants of a slab that is no g-prior."""
    residual = max(residual, 1e-300)
    if evidence.kind == EMPIRICAL:
        slack = empirical_slack(evidence, residual, columns)
        squares = residual + slack * (evidence.offset - residual)
        return 0.5 * columns * log(slack) - evidence.weight * log(squares)
    squares = evidence.offset + evidence.shrink * residual
    misfit = squares if evidence.kind == KNOWN_VARIANCE else log(squares)
    return -evidence.weight * misfit - evidence.column_cost * columns


@inlined
def empirical_slack(evidence: Evidence, residual: float, columns: int) -> float:
    """1/(1 + g) at the model's own best g, max(F - 1, 0)."""
    explained = (evidence.offset - residual) * (2 * evidence.weight - columns)
    return 1 / min(max(explained / (max(columns, 1) * residual), 1.0), 1e300)
