"""From the model that the controls share to the response's columns and priors."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from bvs_pymc.families.series.components import Autoregressive, Component, DampedTrend
from bvs_pymc.families.series.priors import BetaCorrelation, LogStudentSd, is_sd, rounded
from bvs_pymc.families.series.seasons import period_of
from bvs_pymc.impact.pooling.estimate import PooledModel
from bvs_pymc.impact.pooling.likelihood import ROUNDING
from bvs_pymc.impact.pooling.peers import Peers
from bvs_pymc.support.arrays import Floats

MOST_FACTORS = 10
_LEAST_GAIN = 0.1
"""A factor is kept if its prior variance adds this share to the noise along it."""

_NEAREST = 0.1
"""No control counts as nearer to the response than this share of the median squared distance."""

_OUTSIDE = 2.0
"""The sds, of the prior and of the estimate, beyond which a loading is of another kind."""

_SPREAD, _WORTH = 0.3, 10.0
"""Among series of one kind: the spread of a log sd, and the rows that a correlation is worth."""

_MANY_CYCLES = 8
_UNLIKE = 0.2
"""The prior chance that the response's level wanders far more than the controls' do."""

_OWN_LEVEL_SDS = 0.1 * 2.0 ** np.arange(6)
_PRIOR_CONTROLS, _EM_STEPS = 3, 30


class Shared(NamedTuple):
    """The controls' mean and their main factors, and the response's regression on them.

    Attributes
    ----------
    weights : (control, 1 + factor) float
        What makes the mean, and then each factor, from the aligned controls.
    means, sds : (1 + factor,) float
        The normal prior on each coefficient.
    likeness : (control,) float
        How near each has kept to the response, with a mean square of 1.
    values : dict
        The sds, in the response's units, and the correlations, about which its priors lie.
    scale : float
        What the controls' sds were multiplied by.
    doubt : float
        The sd of the log of the level's sd, as far as the response may wander unlike the controls.
    """

    weights: Floats
    means: Floats
    sds: Floats
    likeness: Floats
    values: dict[str, float]
    scale: float
    doubt: float


class _Fitted(NamedTuple):
    """The response under given sds and correlations."""

    scale: float
    loading_sd: float
    log_likelihood: float


def shared_regression(
    model: PooledModel, peers: Peers, response: Floats, mix: Floats, one_kind: bool
) -> Shared:
    """Treat the response as one more control. It is NaN wherever it is not to be fitted.

    `mix` is the model's `error_mix` for the post-period's sum.
    """
    seen, count = ~np.isnan(response), len(peers.spreads)
    loading, loading_sd, ridge_sd = model.regression
    ridge_sd *= np.sqrt(len(model.peers.spreads) / count)
    likeness = _likeness(model, peers, response)
    to_gaps = (np.eye(count) - peers.weights[:, None]) * likeness / peers.spreads
    # Some directions must be left over, or no single control could add anything.
    most = min(MOST_FACTORS, count - 2, int(seen.sum()) // 2 - 1)
    directions = _directions(ridge_sd * model.whiten(peers.values @ to_gaps), mix, most)
    weights, factors = np.c_[peers.weights, to_gaps @ directions], directions.shape[1]

    columns = peers.values @ weights
    left = response - loading * columns[:, 0]
    data = np.nan_to_num(np.c_[columns, left - left[seen].mean()])

    def fitted(level_sd: float) -> _Fitted:
        white, height = model.whiten_with(data, seen, {**model.values, "level_sd": level_sd})
        return _fit(white, height, model.typical_scale, loading_sd, ridge_sd)

    level_sd, doubt = _own_wandering(*_wandering_prior(model, one_kind), fitted)
    scale, loading_sd, _ = fitted(level_sd)
    # A short series' own scale is rough, and may move toward the controls' by its standard error.
    error = (2 * seen.sum()) ** -0.5
    pull = error**2 / (error**2 + model.scale_spread**2) * np.log(model.typical_scale / scale)
    scale *= np.exp(np.clip(pull, -error, error))
    values = {**model.values, "level_sd": level_sd}
    values |= {name: scale * value for name, value in values.items() if is_sd(name)}
    sds = np.r_[loading_sd, np.full(factors, ridge_sd * scale)]
    means = np.r_[loading, np.zeros(factors)]
    return Shared(weights, means, sds, likeness, values, scale, doubt)


def _likeness(model: PooledModel, peers: Peers, response: Floats) -> Floats:
    """The inverse of each control's distance from the response, with a mean square of 1.

    One that has kept close to the response is the likeliest to share its later shocks.
    """
    seen = ~np.isnan(response)
    gaps = response[:, None] - peers.values
    white, _ = model.whiten_with(np.nan_to_num(gaps - gaps[seen].mean(axis=0)), seen, model.values)
    squares = np.sum(white**2, axis=0) + ROUNDING * np.mean(peers.spreads**2)
    shares = (squares + _NEAREST * np.median(squares)) ** -0.5
    return shares / np.sqrt(np.mean(shares**2))


def _directions(gaps: Floats, mix: Floats, most: int) -> Floats:
    """(control, factor): the few directions of a ridge on (row, control) columns that matter.

    A ridge on every control is the same as one on their principal components, of which only the
    first few can be told from noise. What the others add to the forecast's sum is one direction.
    """
    before = len(gaps) - len(mix)
    _, singular, components = np.linalg.svd(gaps[:before], full_matrices=False)
    first = components[: min(np.count_nonzero(singular**2 > _LEAST_GAIN), most - 1)].T
    rest = mix @ gaps[before:]
    rest -= first @ (rest @ first)
    return np.c_[first, rest / np.linalg.norm(rest)] if rest @ rest > _LEAST_GAIN / 10 else first


def _fit(white: Floats, height: float, scale: float, loading_sd: float, ridge_sd: float) -> _Fitted:
    """From the whitened mean, factors and response, and the controls' scale and prior."""
    X, y, least = white[:, :-1], white[:, -1], 1e-6 * scale

    def solved(relative_sd: float) -> tuple[Floats, Floats, Floats, float]:
        precision = np.r_[relative_sd**-2, np.full(X.shape[1] - 1, ridge_sd**-2)]
        covariance = np.linalg.inv(X.T @ X + np.diag(precision + ROUNDING * np.sum(X**2, axis=0)))
        slopes = covariance @ X.T @ y
        form = np.sum((y - X @ slopes) ** 2) + precision @ slopes**2
        return precision, covariance, slopes, max(np.sqrt(form / (len(y) - 1)), least)

    # A response that is no single series of their kind, such as a sum, has another loading. Its
    # prior widens only where the data put it well outside.
    _, covariance, slopes, own = solved(1 / least)
    clear = np.sqrt(max((slopes[0] / own) ** 2 - _OUTSIDE**2 * covariance[0, 0], 0)) / _OUTSIDE
    relative_sd = max(loading_sd / scale, clear)
    precision, covariance, _, own = solved(relative_sd)
    determinant = np.linalg.slogdet(covariance * precision).logabsdet / 2
    return _Fitted(own, relative_sd * own, height + determinant - (len(y) - 1) * np.log(own))


def _wandering_prior(model: PooledModel, one_kind: bool) -> tuple[Floats, Floats]:
    """Some sds for the response's level, from the shared one up, and their probabilities.

    For a response of the controls' own kind, these are the shares of the controls that have each.
    """
    shared = model.values["level_sd"]
    sds = np.r_[shared, _OWN_LEVEL_SDS[2 * shared < _OWN_LEVEL_SDS]]
    shares = prior = np.r_[1 - _UNLIKE, np.full(len(sds) - 1, _UNLIKE / len(_OWN_LEVEL_SDS))]
    if one_kind:
        heights = np.transpose(
            [model.log_likelihoods({**model.values, "level_sd": sd}) for sd in sds]
        )
        for _ in range(_EM_STEPS):
            counts = special.softmax(np.log(shares) + heights, axis=1).sum(axis=0)
            shares = (counts + _PRIOR_CONTROLS * prior) / (len(heights) + _PRIOR_CONTROLS)
    return sds, shares


def _own_wandering(
    sds: Floats, prior: Floats, fitted: Callable[[float], _Fitted]
) -> tuple[float, float]:
    """The level's sd for the response, which may have a life of its own, and the sd of its log.

    This is the mistake that would cost most, and a prior about the controls' value would hide it.
    """
    weights = special.softmax(np.log(prior) + [fitted(sd).log_likelihood for sd in sds])
    centre = weights @ np.log(sds)
    return float(np.exp(centre)), float(np.sqrt(weights @ (np.log(sds) - centre) ** 2))


def state_priors(
    shared: Shared, unit: float, state: Sequence[Component], rows: int
) -> tuple[list[Component], LogStudentSd]:
    """The default state and the noise, with priors about the shared values, in sds of `unit`.

    They are the vaguer, the fewer the controls. A season that was not pooled keeps its own.
    """
    count, values = len(shared.weights), shared.values
    worth = _WORTH * count / (count + 5)

    def sd(name: str, doubt: float = 0.0) -> LogStudentSd:
        spread = np.sqrt(_SPREAD**2 + 1 / count + doubt**2)
        return LogStudentSd(rounded(values[name] / unit), rounded(spread))

    def correlation(name: str) -> BetaCorrelation:
        a, b = (rounded(1 + worth * share) for share in (values[name], 1 - values[name]))
        return BetaCorrelation(a, b, lower=0)

    def pooled(component: Any) -> Component:
        if isinstance(component, DampedTrend):
            return DampedTrend(sd("level_sd", shared.doubt), sd("slope_sd"), correlation("damping"))
        if isinstance(component, Autoregressive):
            return Autoregressive(1, sd("ar_sd"), correlation("ar_correlation_1"))
        if f"{(name := component.resolved(1).block().name)}_sd" not in values:
            return component
        # A pattern that has repeated often needs no prior from the controls.
        known = rows > _MANY_CYCLES * period_of(component)
        initial_sd = component.initial_sd if known else sd(f"{name}_initial_sd")
        return replace(component, sd=sd(f"{name}_sd"), initial_sd=initial_sd)

    return [pooled(component) for component in state], sd("sigma")
