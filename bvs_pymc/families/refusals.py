"""Arguments that several families refuse alike."""

from typing import Any


def refuse_precision_weights(weights: Any) -> None:
    """R's ``weights`` has several meanings, which give different answers, so none is guessed."""
    if weights is not None:
        raise ValueError(
            "weights= are precision weights, which only Linear takes. Use survey_weights= for "
            "sampling weights, frequencies= for repeated rows, or in a binomial GLM trials=."
        )
