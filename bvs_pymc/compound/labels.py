"""The parts of a builder's PyMC model that tie it to the design's labels and units."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable as Tensor

from bvs_pymc.arrays import Floats
from bvs_pymc.design.matrix import Design


def design_coords(design: Design) -> dict[str, Any]:
    """The dimensions ``term`` and ``column``. ``row`` is left free, for new data of any length."""
    return {"term": design.terms, "column": design.columns}


def frozen(name: str, values: Floats | float) -> Tensor:
    """Numbers from the fitted rows, which ``pm.set_data`` cannot reach.

    A constant would be hashed into the key of the compiled code, so that every data set would
    compile afresh. A shared variable is not.
    """
    return pytensor.shared(np.array(values, dtype=float), name=name)


def data_coefficients(design: Design, working: Tensor) -> Tensor:
    """Declare ``beta``, by column of the data, from coefficients of the working columns."""
    transform = design.basis.to_data(np.eye(design.X.shape[1]))
    return pm.Deterministic("beta", pt.dot(working, frozen("basis", transform)), dims="column")
