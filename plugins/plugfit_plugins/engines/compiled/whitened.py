"""Residuals that end in a product with a matrix, as whitening by a covariance does."""

import numpy as np

from plugfit.cost import NO_BATCH
from plugfit.kernels import Floats, Ints

from ...kit.evaluators import costs_from, factors_from, gradients_from
from .codegen.layout import ADDRESS, LINK_WORDS
from .codegen.machine import address_of, run
from .codegen.program import MULTIPLIERS, Structure
from .evaluator import CompiledEvaluator
from .tracing.recorder import Recorder


def _multiplied(rows: Floats, matrix: Floats) -> Floats:
    return (rows.reshape(-1, len(matrix)) @ matrix.T).reshape(rows.shape)


class WhitenedEvaluator(CompiledEvaluator):
    """The terms are r = Wu. The tapes give u and its derivatives, and NumPy applies W."""

    def __init__(self, structure: Structure, recorder: Recorder, matrix: Floats) -> None:
        super().__init__(structure, recorder, matrix.shape[1])
        self._matrix = matrix

    def tape(self, name: str) -> None:
        return None

    def terms(self, points: Floats, sets: Ints = NO_BATCH) -> Floats:
        return _multiplied(super().terms(points, sets), self._matrix)

    def jacobians(self, points: Floats, sets: Ints = NO_BATCH) -> Floats:
        return _multiplied(super().jacobians(points, sets), self._matrix)

    def costs(self, points: Floats, sets: Ints = NO_BATCH) -> Floats:
        return costs_from(self.terms(points, sets), squared=True)

    def gradients(self, points: Floats, sets: Ints = NO_BATCH) -> Floats:
        return gradients_from(self.jacobians(points, sets), squared=True)

    def factors(
        self, points: Floats, sets: Ints = NO_BATCH, ceilings: Floats | None = None
    ) -> Floats:
        return factors_from(self.jacobians(points, sets))

    def expansions(self, points: Floats, sets: Ints = NO_BATCH) -> Floats:
        # Σ r·∂²r = Σ (Wᵀr)·∂²u, so the tape is given Wᵀr as one more input.
        k, out = self._k, np.empty((len(points), 2 * self._k + 1, self._k + 1))
        multipliers = _multiplied(self.terms(points, sets), self._matrix.T)
        links, size = self._links.copy(), len(self._matrix)
        code = self.program.runnable("expansions").ready_for(len(points) * size)
        for item in range(len(points)):
            for part in range(len(self.program.outputs)):
                number = self.program.inputs.index(MULTIPLIERS - part)
                links[LINK_WORDS * number + ADDRESS] = address_of(multipliers[item, part * size :])
            one = slice(item, item + 1)
            run(code, links, self._constants, points[one], sets[one], 0, out[one])
        out[:, : k + 1] = self.factors(points, sets)
        return out
