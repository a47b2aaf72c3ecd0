"""Whether a sampled fit can be trusted, in plain words, with what to do if it cannot.

R-hat and the effective sample size come from ArviZ. Neither can tell an indicator that never moves
because the data settle it from one that is stuck, so each term's chains are compared too. They
start from different models, so chains that end in agreement did move.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bvs_pymc.engines.outputs import WIDEST_SPREAD
from bvs_pymc.results.display import Printed, Section
from bvs_pymc.results.posterior import Layout, Posterior
from bvs_pymc.results.tables import scalar_draws
from bvs_pymc.support.arguments import listed
from bvs_pymc.support.arrays import Flags, Floats

LARGEST_ERROR = 0.025
LARGEST_R_HAT = 1.05
FEWEST_EFFECTIVE_DRAWS = 100

_MOST_DIAGNOSED = 100
_OTHER_REMEDY = {
    "compound": "use method='gibbs', which moves more freely",
    "gibbs": "fit fewer candidates with method='exact'",
    "own": "merge terms that stand in for each other into a group",
}


class ConvergenceWarning(UserWarning):
    """The chains of a fit disagree or diverged, so its numbers may be wrong."""


@dataclass(frozen=True, repr=False)
class Diagnostics(Printed):
    """The checks on a fit.

    Attributes
    ----------
    problems : tuple of str
        Each with what to do next.
    findings : tuple of str
        What was checked and found sound.
    terms : DataFrame
        By term: the Monte Carlo ``error`` of its inclusion, the ``spread`` between the chains'
        estimates, its number of ``switches``, its ``ess`` and ``r_hat``, and its ``status``.
    parameters : DataFrame
        The ``ess`` and ``r_hat`` of the other parameters, and of the likely terms' coefficients.
    divergences : int
    """

    problems: tuple[str, ...]
    findings: tuple[str, ...]
    terms: pd.DataFrame
    parameters: pd.DataFrame
    divergences: int = 0

    @property
    def ok(self) -> bool:
        """Whether no problem was found."""
        return not self.problems

    @property
    def messages(self) -> tuple[str, ...]:
        """The problems, and then the findings."""
        return self.problems + self.findings

    def _sections(self) -> list[Section]:
        return [*self.messages, *(table for table in (self.terms, self.parameters) if len(table))]


def alarms(posterior: Posterior, layout: Layout, method: str) -> list[str]:
    """The grave problems, which are found at no cost and so are looked for in every fit."""
    problems = []
    if (stuck := _stuck(posterior)).any():
        problems.append(
            f"The chains disagree on {_names(layout, stuck)}, so they are stuck in different "
            f"models and the probabilities are unreliable. Raise draws and tune, or "
            f"{_OTHER_REMEDY[method]}."
        )
    if divergences := _divergences(posterior):
        problems.append(
            f"NUTS diverged in {divergences:,} draws, so it may have missed part of the "
            f"posterior. Raise {'target_accept' if method == 'own' else 'tune'}, or choose "
            "narrower priors."
        )
    return problems


def diagnose(posterior: Posterior, layout: Layout, method: str) -> Diagnostics:
    """Run every check."""
    if posterior.chain_inclusion is None:
        finding = "Every model was scored, so there are no chains to check."
        if posterior.error.any():
            finding += f" Inclusion has a standard error of at most {posterior.error.max():.1g}."
        return Diagnostics((), (finding,), pd.DataFrame(), pd.DataFrame())
    terms, parameters = _term_table(posterior, layout), _parameter_table(posterior, layout)
    problems, chains = alarms(posterior, layout, method), len(posterior.chain_inclusion)
    worst = terms["error"].max() if len(terms) else 0.0
    if (rough := (posterior.error > LARGEST_ERROR) & ~_stuck(posterior)).any():
        problems.append(
            f"The inclusion of {_names(layout, rough)} has a Monte Carlo error of up to "
            f"{worst:.2f}. Run about {np.ceil((worst / 0.01) ** 2):.0f} times as many draws to "
            "bring it to 0.01."
        )
    slow = (parameters["r_hat"] > LARGEST_R_HAT) | (parameters["ess"] < FEWEST_EFFECTIVE_DRAWS)
    if slow.any():
        problems.append(
            f"The chains have not mixed for {listed(parameters.index[slow])}: the lowest effective "
            f"sample size is {parameters['ess'].min():.0f}. Raise draws and tune."
        )
    if chains == 1:
        problems.append("One chain cannot show that it is stuck. Run at least two.")
    findings = []
    if not problems:
        bound = np.ceil(max(worst, 1e-3) * 1000) / 1000
        findings.append(f"The {chains} chains agree. Inclusion is good to about ±{bound:.3f}.")
        if (always := (terms["status"] == "always in").to_numpy()).any():
            findings.append(
                f"Every chain, from its own start, kept {_names(layout, always)} in throughout: "
                "that is strong evidence, and no sign of a stuck chain."
            )
    return Diagnostics(tuple(problems), tuple(findings), terms, parameters, _divergences(posterior))


def _stuck(posterior: Posterior) -> Flags:
    if posterior.chain_inclusion is None:
        return np.zeros(len(posterior.inclusion), dtype=bool)
    return np.ptp(posterior.chain_inclusion, axis=0) > WIDEST_SPREAD


def _divergences(posterior: Posterior) -> int:
    return int(np.sum(posterior.stats.get("diverging", 0)))


def _names(layout: Layout, chosen: Flags) -> str:
    return listed(layout.terms[term] for term in np.flatnonzero(chosen))


def _term_table(posterior: Posterior, layout: Layout) -> pd.DataFrame:
    gamma = posterior.draws.value["gamma"]
    switches = (gamma[:, 1:] != gamma[:, :-1]).sum(axis=(0, 1))
    doubt = np.minimum(posterior.inclusion, 1 - posterior.inclusion) * (switches > 0)
    moving = np.argsort(-doubt)[: min(_MOST_DIAGNOSED, np.count_nonzero(doubt))]
    ess, r_hat = np.full((2, len(layout.terms)), np.nan)
    draws = np.moveaxis(gamma[:, :, moving], 2, 0).astype(float)
    ess[moving], r_hat[moving] = _convergence(draws, "mean", "split")
    status = np.select(
        [layout.forced, ~layout.live, _stuck(posterior), switches > 0, posterior.inclusion > 0.5],
        ["forced", "left out", "stuck", "mixing", "always in"],
        "always out",
    )
    assert posterior.chain_inclusion is not None
    spread = np.ptp(posterior.chain_inclusion, axis=0)
    columns = {"error": posterior.error, "spread": spread, "switches": switches}
    index = pd.Index(layout.terms, name="term", dtype=str)
    return pd.DataFrame({**columns, "ess": ess, "r_hat": r_hat, "status": status}, index=index)


def diagnosed_draws(posterior: Posterior, layout: Layout) -> dict[str, Floats]:
    """The (chain, draw) values of the other parameters, and of the likely terms' coefficients."""
    draws, beta = dict(scalar_draws(posterior, layout)), posterior.draws.value["beta"]
    likely = np.flatnonzero(posterior.inclusion[layout.term_of_column] > 0.5)[:_MOST_DIAGNOSED]
    draws |= {f"beta[{layout.columns[column]}]": beta[:, :, column] for column in likely}
    return {name: values for name, values in draws.items() if np.ptp(values.astype(float)) > 0}


def _parameter_table(posterior: Posterior, layout: Layout) -> pd.DataFrame:
    draws = diagnosed_draws(posterior, layout)
    ess, r_hat = _convergence(np.array(list(draws.values()), dtype=float), "bulk", "rank")
    return pd.DataFrame({"ess": ess, "r_hat": r_hat}, index=pd.Index(draws, name="parameter"))


def _convergence(draws: Floats, ess: str, r_hat: str) -> tuple[Floats, Floats]:
    """For (variable, chain, draw) values, by the named methods of ArviZ."""
    if not len(draws):
        return np.empty(0), np.empty(0)
    from arviz_stats.base import array_stats

    with np.errstate(invalid="ignore", divide="ignore"):  # a chain may be constant
        return array_stats.ess(draws, method=ess), array_stats.rhat(draws, method=r_hat)
