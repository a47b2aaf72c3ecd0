"""The scores of held-out rows, gathered from the folds."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bvs_pymc.results.display import Printed, Section, leading_rows
from bvs_pymc.support.arrays import Floats
from bvs_pymc.validation.folds import Cases, Fold

METHODS = ("selection", "no selection", "intercept only")


@dataclass(frozen=True, repr=False)
class CrossValidation(Printed):
    """How well a model predicts rows that it has not seen.

    Attributes
    ----------
    scores : DataFrame
        For "selection", "no selection" and "intercept only": the ``rmse``; the ``log_score``, which
        is the mean log predictive density; and the ``difference`` of that from selection's, with
        its standard ``difference_error``.
    predictions, log_scores : DataFrame
        By held-out row: its ``fold``, and a column for each of the three. The predictions also have
        the ``observed`` response.
    inclusion : DataFrame
        By term, with a column for each fold.
    notes : tuple of str
    """

    scores: pd.DataFrame
    predictions: pd.DataFrame
    log_scores: pd.DataFrame
    inclusion: pd.DataFrame
    notes: tuple[str, ...]

    @property
    def verdict(self) -> str:
        """The outcome, in a sentence. A difference counts if it is over two standard errors."""
        parts = []
        for name, row in self.scores.dropna().iloc[1:].iterrows():
            word = "better than" if row["difference"] < 0 else "worse than"
            is_clear = abs(row["difference"]) > 2 * row["difference_error"]
            parts.append(f"{word if is_clear else 'about as well as'} {name}")
        return f"By the log score, selection predicts {', and '.join(parts)}."

    def _sections(self) -> list[Section]:
        table = self.inclusion.agg(["mean", "min", "max"], axis=1).add_suffix("_inclusion")
        stability = leading_rows(table, table["mean_inclusion"]) if len(table) else []
        return [self.scores, self.verdict, *stability, *self.notes]


class Outcome(NamedTuple):
    """A fold's (prediction or log score, method, row) values, its inclusion, and its notes."""

    values: Floats
    inclusion: pd.Series
    notes: list[str]


def collected(
    cases: Cases, folds: list[Fold], clusters: Any, outcomes: list[Outcome]
) -> CrossValidation:
    """The result. `clusters` number the rows whose scores are not independent."""
    held = [np.flatnonzero(fold.held_out) for fold in folds]
    places, labels = np.concatenate(held), pd.Index([fold.label for fold in folds], name="fold")
    counts = np.concatenate([fold.held_out[rows] for fold, rows in zip(folds, held, strict=True)])
    survey = cases.per_row.get("survey_weights", np.ones(len(cases.y)))[places]
    predicted, scores = np.concatenate([outcome.values for outcome in outcomes], axis=2)
    observed, share = cases.y[places], counts * survey / (counts @ survey)
    gains = scores - scores[0]
    away = (gains - (gains @ share)[:, None]) * share
    if clusters is None:
        units, squares = counts.sum(), (away**2 / counts).sum(axis=1)
    else:
        sums = pd.DataFrame(away.T).groupby(clusters[places]).sum(min_count=1).to_numpy()
        units, squares = len(sums), (sums**2).sum(axis=0)
    table = {
        "rmse": np.sqrt((predicted - observed) ** 2 @ share),
        "log_score": scores @ share,
        "difference": gains @ share,
        "difference_error": np.sqrt(squares * units / max(units - 1, 1)),
    }

    def by_row(values: Floats, **others: Any) -> pd.DataFrame:
        fold = labels.repeat(list(map(len, held)))
        columns = {"fold": fold, **others, **dict(zip(METHODS, values, strict=True))}
        return pd.DataFrame(columns, cases.rows.index[places]).iloc[places.argsort(kind="stable")]

    return CrossValidation(
        pd.DataFrame(table, pd.Index(METHODS, name="method")),
        by_row(predicted, observed=observed),
        by_row(scores),
        pd.concat([outcome.inclusion for outcome in outcomes], axis=1).set_axis(labels, axis=1),
        tuple(dict.fromkeys(note for outcome in outcomes for note in outcome.notes)),
    )
