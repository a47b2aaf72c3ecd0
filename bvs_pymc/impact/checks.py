"""Placebos and power: running the analysis where nothing happened."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import singledispatch
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd

from bvs_pymc.design.dates import show
from bvs_pymc.impact.arguments import make_study
from bvs_pymc.impact.backtest import backtests, margins, outcome, rough_analyses
from bvs_pymc.impact.result import CausalImpact
from bvs_pymc.impact.study import Study
from bvs_pymc.results.display import Printed, Section
from bvs_pymc.support.arguments import check_count, check_number
from bvs_pymc.support.parallel import Run

_SURPRISING = 0.05


@dataclass(frozen=True, repr=False, eq=False)
class Placebos(Printed):
    """Analyses of places or times at which nothing happened, beside the real one.

    Attributes
    ----------
    table : DataFrame
        For each placebo, the columns of the average in `CausalImpact.summary`, its ``p_value``,
        whether it is ``significant``, and its ``score``: the effect over its sd.
    real : Series
        The same for the real analysis.
    ci_prob : float
    """

    table: pd.DataFrame
    real: pd.Series
    ci_prob: float

    SHOWN = ("effect", "effect_lower", "effect_upper", "relative_effect", "p_value", "score")

    @property
    def false_alarm_rate(self) -> float:
        """The share of placebos with a significant effect. It should be near 1 - ci_prob."""
        return float(self.table["significant"].mean())

    @property
    def p_value(self) -> float:
        """The real analysis' rank by the size of its score, as a share of all the analyses."""
        return (1 + self._as_large) / (1 + len(self.table))

    @property
    def _as_large(self) -> int:
        return int((self.table["score"].abs() >= abs(self.real["score"])).sum())

    @property
    def verdict(self) -> str:
        """What the placebos say about the intervals, and about the real effect."""
        from scipy.special import bdtrc

        count, alarms = len(self.table), int(self.table["significant"].sum())
        chance = bdtrc(alarms - 1, count, 1 - self.ci_prob) if alarms else 1.0
        conclusion = "That is in line with the intervals."
        if chance < _SURPRISING:
            conclusion = "That is too many: the intervals are too narrow for these data."
        return (
            f"{alarms} of {count} placebos show a significant effect, where chance alone gives "
            f"{count * (1 - self.ci_prob):.1f}. {conclusion} The real effect is "
            f"{abs(self.real['score']):.1f} sds from zero, and {self._as_large} of the placebos "
            "are as far."
        )

    def _sections(self) -> list[Section]:
        return [self.table[list(self.SHOWN)].rename(index=show), self.verdict]


def placebo_in_time(
    impact: Any,
    count: int = 10,
    *,
    length: int | None = None,
    random_seed: int | np.random.Generator | None = None,
    progressbar: bool = True,
    cores: int | None = None,
    executor: Executor | None = None,
) -> Placebos:
    """Pretend that the intervention came earlier, and analyse the pre-period alone.

    Parameters
    ----------
    impact : CausalImpact or PanelImpact
    count : int
        The most false starts to try. They are spread evenly over the pre-period, after its first
        third. Those that overlap tend to agree.
    length : int, optional
        The rows in each false post-period. By default, as many as in the real one. For a panel,
        where every start moves alike, they are fewer if the history is short.
    random_seed, progressbar, cores, executor
        As in ``fit``. An executor runs the placebos side by side.

    Returns
    -------
    Placebos
        By the first time of each false post-period.
    """
    run = Run(random_seed=random_seed, progressbar=progressbar, cores=cores, executor=executor)
    return in_time(impact, count, length, run)


@singledispatch
def in_time(impact: Any, count: int, length: int | None, run: Run) -> Placebos:
    """What `placebo_in_time` does for one series. Other kinds of result register their own."""
    study = _study_of(impact)
    length = len(study.table) - study.post_start if length is None else length
    table = backtests(study, study.post_start - study.pre_rows, length, count, run)
    return Placebos(table, _real(impact), study.ci_prob)


def placebo_controls(
    impact: Any,
    count: int | None = None,
    *,
    random_seed: int | np.random.Generator | None = None,
    progressbar: bool = True,
    cores: int | None = None,
    executor: Executor | None = None,
) -> Placebos:
    """Treat each control in turn as the response, over the same periods, with the rest as controls.

    The real response takes no part. Forced controls and indicators of events get no placebo.

    Parameters
    ----------
    impact : CausalImpact or PanelImpact
    count : int, optional
        Try only this many controls, those most correlated with the response. For a panel, it is the
        number of random sets of controls that take the treated units' starts: by default 20.
    random_seed, progressbar, cores, executor
        As in `placebo_in_time`.

    Returns
    -------
    Placebos
        By control.
    """
    run = Run(random_seed=random_seed, progressbar=progressbar, cores=cores, executor=executor)
    return on_controls(impact, count, run)


@singledispatch
def on_controls(impact: Any, count: int | None, run: Run) -> Placebos:
    """What `placebo_controls` does for one series. Other kinds of result register their own."""
    study = _study_of(impact)
    if count is not None:
        check_count("count", count, least=1)
    if not (names := study.peers[:count]):
        raise ValueError("There is no control series to use as a placebo. Try placebo_in_time.")
    studies = [study.of_control(name, study.usable_controls) for name in names]
    table = pd.DataFrame(rough_analyses(studies, run), index=pd.Index(names, name="control"))
    return Placebos(table, _real(impact), study.ci_prob)


def detectable_effect(
    data: Any,
    response: Any,
    length: int | Sequence[int],
    *,
    power: float = 0.8,
    count: int = 8,
    pre: Any = None,
    controls: Sequence[Any] | None = None,
    transform: str | None = None,
    ci_prob: float = 0.95,
    calibrate: bool = True,
    time: str | None = None,
    missing: str | None = None,
    random_seed: int | np.random.Generator | None = None,
    progressbar: bool = True,
    cores: int | None = None,
    executor: Executor | None = None,
    **options: Any,
) -> pd.DataFrame:
    """The smallest effect that a planned experiment would detect.

    The analysis is run on stretches of the history. An effect must pass the half-width of their
    intervals, by enough to outweigh their errors with probability `power`. The sd of those errors
    is the model's, or the one seen in the stretches if that is larger.

    Parameters
    ----------
    data, response, controls, transform, ci_prob, calibrate, time, missing, **options
        As in `causal_impact`.
    length : int or list of int
        The rows that the experiment would last.
    power : float
        The wanted probability of a significant result.
    count : int
        The number of stretches, for each length. They lie in the later half of the history.
    pre : (first, last), optional
        The history to use. By default, all of the data.
    random_seed, progressbar, cores, executor
        As in `placebo_in_time`.

    Returns
    -------
    DataFrame
        By length: the ``average``, ``cumulative`` and ``relative`` effect, and the share of the
        stretches that gave ``false_alarms``.
    """
    check_number("power", power, below=1)
    settings: dict[str, Any] = {"transform": transform, "ci_prob": ci_prob, "calibrate": calibrate}
    study = make_study(data, response, pre, None, controls, time, missing, options, **settings)
    run = Run(random_seed=random_seed, progressbar=progressbar, cores=cores, executor=executor)
    rows = {}
    for size in np.atleast_1d(length).tolist():
        table = backtests(study, 0, size, count, run, earliest=1 / 2)
        threshold, sd = margins(table)
        average = threshold + NormalDist().inv_cdf(power) * sd
        has_ratio = table["relative_effect"].notna().all()
        relative = average / table["predicted"].abs().mean() if has_ratio else np.nan
        rows[size] = average, size * average, relative, table["significant"].mean()
    columns = ["average", "cumulative", "relative", "false_alarms"]
    return pd.DataFrame.from_dict(rows, orient="index", columns=columns).rename_axis("length")


def _study_of(impact: object) -> Study:
    if not isinstance(impact, CausalImpact):
        raise ValueError(
            f"impact must come from causal_impact or panel_impact, not {type(impact).__name__}."
        )
    return impact.study


def _real(impact: CausalImpact) -> pd.Series:
    study = impact.study
    row = outcome(study, impact.forecasts[:, study.counted[study.pre_rows :]])
    return pd.Series(row, name=study.actual.name)
