"""Sampling an sd that may be 0, by giving it a sign."""

from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform
from pymc.step_methods.hmc.quadpotential import QuadPotentialDiagAdapt
from pytensor.tensor import TensorVariable as Tensor

from bvs_pymc.support.arrays import Flags, Floats


class Signed(Transform):
    """NUTS moves a signed sd. The likelihood sees only its square, so it is smooth through 0.

    In logs, an sd that may be 0 has a long tail on one side and a wall on the other, and two sds
    that share a variance have a corner. Here they have a circle.
    """

    name = "signed"

    def forward(self, value: Tensor, *inputs: Any) -> Tensor:
        return value

    def backward(self, value: Tensor, *inputs: Any) -> Tensor:
        return pt.abs(value)

    def log_jac_det(self, value: Tensor, *inputs: Any) -> Tensor:
        return pt.zeros_like(value)


class UnsignedAdaptation(QuadPotentialDiagAdapt):
    """NUTS's mass matrix, learned without the sign of the `signed` entries.

    A chain that once crossed 0 would else take the gap between two mirrored modes for their width,
    and diverge ever after.
    """

    def __init__(self, means: Floats, sds: Floats, signed: Flags) -> None:
        super().__init__(len(means), means, sds**2, initial_weight=10)
        self.signed = signed

    def update(self, sample: Floats, grad: Floats, tune: bool) -> None:
        """Learn from one draw."""
        if tune:
            super().update(np.where(self.signed, np.abs(sample), sample), grad, tune)
