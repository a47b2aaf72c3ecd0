"""The one rule by which columns count as linearly dependent.

Columns are dependent if the others leave less than `DEPENDENT` of any one's sum of squares, so
that its variance inflation factor reaches 1/DEPENDENT. The rule does not depend on their
order, and taking a column away never makes the rest dependent. Compiled code applies it by updates.
"""

from typing import Any

import numpy as np

from bvs_pymc.support.arrays import Floats

DEPENDENT = 1e-10


def has_full_rank(X: Floats) -> bool:
    """Whether the columns of a (row, column) matrix are independent."""
    return X.shape[1] <= len(X) and bool(are_independent(np.linalg.qr(X, mode="r")))


def are_independent(factors: Floats) -> Any:
    """The same for each of some (..., column, column) triangular factors of the columns."""
    unit = factors / np.linalg.norm(factors, axis=-2, keepdims=True)
    shares = np.linalg.diagonal(unit) ** 2
    independent = np.array((shares > DEPENDENT).all(axis=-1))
    # No variance inflation is above the inverse of the shares' product.
    doubtful = independent & (shares.prod(axis=-1) <= DEPENDENT)
    inflation = (np.linalg.inv(unit[doubtful]) ** 2).sum(axis=-1)
    independent[doubtful] = (DEPENDENT * inflation < 1).all(axis=-1)
    return independent
