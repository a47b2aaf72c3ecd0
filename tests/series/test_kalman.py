"""The filter and the smoother, against a dense Gaussian and against statsmodels."""

import numpy as np
import pytest
from scipy import linalg, stats

from bvs_pymc.families.series.components import (
    Autoregressive,
    DampedTrend,
    LocalLevel,
    LocalLinearTrend,
    Seasonal,
    TrigonometricSeasonal,
)
from bvs_pymc.families.series.exact.covariance import DenseCovariance
from bvs_pymc.families.series.kalman import filter as kalman
from bvs_pymc.families.series.kalman import smoother as kalman_smoother
from bvs_pymc.families.series.kalman.system import make_system, set_parameters
from bvs_pymc.families.series.space import StateSpace

pytestmark = pytest.mark.slow

STATES = {
    "level": [LocalLevel()],
    "linear": [LocalLinearTrend()],
    "damped": [DampedTrend(), Autoregressive()],
    "constant": [Autoregressive(3)],
    "seasons": [LocalLevel(), Seasonal(4), Seasonal(3, duration=5)],
    "waves": [TrigonometricSeasonal(6, 3), DampedTrend(), TrigonometricSeasonal(17.5, 2)],
    "settling waves": [Autoregressive(2), Seasonal(7), TrigonometricSeasonal(5, 2, decay=1)],
}
TIMES = 160


class Case:
    def __init__(self, components, gaps=True):
        self.rng = np.random.default_rng(5)
        self.space = StateSpace(components, TIMES)
        self.values = self.rng.uniform(0.2, 0.8, 1 + len(self.space.parameters))
        self.present = np.ones(TIMES, dtype=bool)
        if gaps:
            # The long run lets the filter settle before it meets a gap.
            self.present[[0, 7, 8, 9, 140, 141, *range(155, TIMES)]] = False
        self.series = self.rng.normal(size=TIMES).cumsum() * self.present
        self.system = make_system(self.space, TIMES)
        self.dense = DenseCovariance(self.space, np.flatnonzero(self.present))
        self.gains = kalman.make_gains(self.system)
        set_parameters(self.system, self.values)
        kalman.find_gains(self.system, self.present, self.gains)

    def dense_density(self, values):
        return stats.multivariate_normal(cov=self.dense(values)).logpdf(self.series[self.present])

    def density(self):
        terms = kalman_smoother.log_densities(self.system, self.present, self.values, self.series)
        return terms.sum()

    def smoothed(self):
        components = np.zeros((len(self.space.blocks), TIMES))
        kalman_smoother.smooth(self.system, self.gains, self.series, components)
        return components

    def dense_state(self):
        """The mean and covariance of the state's sum at every time, given the series."""
        state = DenseCovariance(self.space, np.arange(TIMES))(np.r_[0, self.values[1:]])
        weights = linalg.solve(self.dense(self.values), state[self.present]).T
        return weights @ self.series[self.present], state - weights @ state[self.present]


@pytest.fixture(params=STATES)
def case(request):
    return Case(STATES[request.param])


def test_leave_one_out_densities_are_the_dense_conditionals(case):
    precision = linalg.inv(case.dense(case.values))
    error = precision @ case.series[case.present] / np.diag(precision)
    [found] = kalman_smoother.leave_one_out_densities(
        case.system, case.present, case.values[None], case.series[None]
    )
    expected = stats.norm.logpdf(error, scale=np.diag(precision) ** -0.5)
    np.testing.assert_allclose(found[case.present], expected, rtol=1e-6)


def test_density_is_the_dense_one(case):
    assert case.density() == pytest.approx(case.dense_density(case.values), abs=1e-6)


def test_whitening_solves_by_the_dense_cholesky_factor(case):
    columns = kalman.with_padding(case.rng.normal(size=(TIMES, 11)))
    whitened = np.empty_like(columns)
    kalman.whiten(case.system, case.gains, columns, whitened)
    factor = np.linalg.cholesky(case.dense(case.values))
    expected = linalg.solve_triangular(factor, columns[case.present], lower=True)
    np.testing.assert_allclose(whitened[case.present], expected, atol=1e-7)
    assert not whitened[~case.present].any()


def test_gradient_is_that_of_the_dense_density(case):
    by_value, by_series = kalman_smoother.gradient(
        case.system, case.present, case.values, case.series
    )
    expected = [
        (case.dense_density(case.values + step) - case.dense_density(case.values - step)) / 2e-4
        for step in 1e-4 * np.eye(len(case.values))
    ]
    np.testing.assert_allclose(by_value, expected, rtol=1e-4, atol=1e-3)
    inverse = np.linalg.inv(case.dense(case.values))
    np.testing.assert_allclose(
        by_series[case.present], -inverse @ case.series[case.present], atol=1e-7
    )


def test_smoother_gives_the_dense_conditional_mean(case):
    np.testing.assert_allclose(case.smoothed().sum(0), case.dense_state()[0], atol=1e-6)


def test_draws_have_the_dense_conditional_distribution(case):
    count = 4000
    draws = kalman_smoother.draw_components(
        case.system,
        case.present,
        np.tile(case.values, (count, 1)),
        np.tile(case.series, (count, 1)),
        case.rng,
    ).sum(1)
    mean, covariance = case.dense_state()
    sd = np.sqrt(np.diag(covariance))
    assert np.abs((draws.mean(0) - mean) / sd).max() < 4.5 / np.sqrt(count)
    error = (np.cov(draws.T) - covariance) / np.outer(sd, sd)
    assert np.abs(error).max() < 4.5 * np.sqrt(2 / count)


def test_simulated_series_have_the_dense_covariance(case):
    count, scratch = 4000, np.zeros((len(case.space.blocks), TIMES))
    draws = np.array(
        [kalman_smoother.simulate(case.system, case.rng, scratch) for _ in range(count)]
    )
    factor = np.linalg.cholesky(case.dense(case.values))
    white = linalg.solve_triangular(factor, draws[:, case.present].T, lower=True)
    assert np.abs(np.cov(white) - np.eye(len(white))).max() < 4.5 * np.sqrt(2 / count)


def test_filter_and_smoother_equal_statsmodels():
    from statsmodels.tsa.arima_process import arma_acovf
    from statsmodels.tsa.statespace.structural import UnobservedComponents

    case = Case([LocalLinearTrend(), Seasonal(4), TrigonometricSeasonal(10, 2), Autoregressive(2)])
    *sds, ar_sd, first, second = np.delete(case.values, [4, 6])  # less the seasons' first sds
    coefficients = np.array([first * (1 - second), second])
    step_variance = ar_sd**2 / arma_acovf(np.r_[1, -coefficients], [1], nobs=1)[0]
    theirs = UnobservedComponents(
        np.where(case.present, case.series, np.nan),
        level="local linear trend",
        seasonal=4,
        freq_seasonal=[{"period": 10, "harmonics": 2}],
        autoregressive=2,
    )
    parameters = np.r_[np.square(sds), step_variance, coefficients]
    theirs.update(parameters)
    # Their autoregression has another companion form, and so another stationary covariance.
    stationary = linalg.solve_discrete_lyapunov(
        theirs["transition"][-2:, -2:], np.diag([step_variance, 0])
    )
    initial = linalg.block_diag(case.system.initial[:-2, :-2], stationary)
    theirs.ssm.initialize_known(np.zeros(len(initial)), initial)
    result = theirs.ssm.smooth()
    assert case.density() == pytest.approx(result.llf_obs.sum(), abs=1e-6)
    states = result.smoothed_state
    expected = [states[0], states[2], states[5] + states[7], states[9]]
    np.testing.assert_allclose(case.smoothed(), expected, atol=1e-6)


def test_forecasts_have_the_dense_conditional_distribution(case):
    later, seen = 5, np.flatnonzero(case.present)
    present = np.r_[case.present[:-later], np.ones(later, dtype=bool)]
    surprises = np.vstack([np.zeros(later), np.eye(later)])[None]
    inputs = case.values[None], case.series[None], surprises
    [[mean, *moved]] = kalman_smoother.draw_forecasts(case.system, present, *inputs)
    joint = DenseCovariance(case.space, np.flatnonzero(present))(case.values)
    slopes = np.linalg.solve(joint[:-later, :-later], joint[:-later, -later:])
    np.testing.assert_allclose(mean, case.series[seen] @ slopes, atol=1e-5)
    covariance = joint[-later:, -later:] - joint[-later:, :-later] @ slopes
    np.testing.assert_allclose((moved - mean).T @ (moved - mean), covariance, rtol=1e-5)


@pytest.mark.parametrize("count", [1, 4, 8, 9, 21])
def test_inner_products_fill_the_lower_triangle(count):
    columns = kalman.with_padding(np.random.default_rng(0).normal(size=(13, count)))
    found = np.zeros((columns.shape[1],) * 2)
    kalman.inner_products(columns, count, found)
    np.testing.assert_allclose(np.tril(found), np.tril(columns.T @ columns))
