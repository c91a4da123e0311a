"""The evaluator that differentiates only the total of the terms, by reverse mode.

It serves a likelihood whose rows would be too costly to differentiate one by one, as a Gaussian
process's are; and it gives a sampler one tape for a recording with long arrays of parameters.
"""

import math

import numpy as np

from plugfit.cost import NO_BATCH, Tape, Terms
from plugfit.kernels import Floats, Ints

from ...kit.evaluators import DIFFERENCE_PRECISION, Point, by_differences
from .codegen.program import Structure
from .evaluator import CompiledEvaluator
from .nodes import LEAVES, LINEAR, PARAMETER, VECTOR, read_by
from .tracing.recorder import LinearMap, Recorder
from .tracing.traced import Traced
from .transforms.linalg import Product
from .transforms.picking import Slice, picked

_TAPES = ("terms", "costs", "gradients")
# Of a parameter's width: a central difference is then right to about eight digits, and rounding in
# an ill-conditioned matrix is not magnified more than need be.
_STEP = 1e-4
_LEEWAY, _MOST_TRIES = 10.0, 4  # the factor by which a step may miss that, and the tries at it


class ReverseEvaluator(CompiledEvaluator):
    """Its gradients are exact. Its other derivatives are differences, which suffice for a fit that
    is no sum of squares."""

    precision = DIFFERENCE_PRECISION

    def __init__(self, structure: Structure, recorder: Recorder, size: int) -> None:
        super().__init__(*_with_vector(structure, recorder), size)

    def prepare(self, terms: Terms) -> None:
        self._limits = terms.parameters.limits

    def tape(self, name: str) -> Tape | None:
        return super().tape(name) if name in _TAPES else None

    def jacobians(self, points: Floats, sets: Ints = NO_BATCH) -> Floats:
        out = np.full((len(points), self._k + 1, self.count), math.nan)
        out[:, -1] = self.terms(points, sets)
        for item, rows in enumerate(out):
            at = Point(points[item], sets[item : item + 1], rows[-1].sum())
            rows[:-1] = self._slopes_of("terms", at, rows[-1])
        return out

    def expansions(self, points: Floats, sets: Ints = NO_BATCH) -> Floats:
        k = self._k
        out = np.zeros((len(points), 2 * k + 1, k + 1))
        for item, both in enumerate(self.gradients(points, sets)):
            at = Point(points[item], sets[item : item + 1], both[k])
            hessian = self._central_hessian(at)
            if hessian is None:
                hessian = self._slopes_of("gradients", at, both)[:, :k]
            out[item, k, k], out[item, k + 1 :, k] = at.cost, both[:k] / 2
            out[item, k + 1 :, :k] = (hessian + hessian.T) / 4
        return out

    def _central_hessian(self, at: Point) -> Floats | None:
        """With steps that follow from its own diagonal, which is much quicker than a search for
        them. None beside a bound, or where the cost fails or has no curvature."""
        x, k, (lower, upper) = at.x, self._k, self._limits
        hessian, steps, pending = np.empty((k, k)), _STEP * np.where(x, abs(x), 1.0), np.arange(k)
        for _ in range(_MOST_TRIES):
            ends, own = np.tile(x, (2, len(pending), 1)), (np.arange(len(pending)), pending)
            ends[0][own] += steps[pending]
            ends[1][own] -= steps[pending]
            if not ((lower <= ends) & (ends <= upper)).all():
                return None
            found = self.gradients(ends.reshape(-1, k), at.data_set.repeat(2 * len(pending)))
            ahead, behind = found.reshape(2, len(pending), k + 1)
            hessian[pending] = (ahead - behind)[:, :k] / (ends[0][own] - ends[1][own])[:, None]
            suited = _STEP / np.sqrt(np.abs(hessian.diagonal()))
            if not (np.isfinite(found).all() and np.isfinite(suited).all()):
                return None
            pending = np.flatnonzero((suited > _LEEWAY * steps) | (steps > _LEEWAY * suited))
            if not len(pending):
                return hessian
            steps[pending] = suited[pending]
        return None

    def _slopes_of(self, method: str, at: Point, values: Floats) -> Floats:
        """Of what that method gives, which is `values` at the point."""
        if not math.isfinite(at.cost):
            return np.full((self._k, len(values)), math.nan)

        def changes(ends: Floats, sets: Ints) -> Floats:
            return getattr(self, method)(ends, sets) - values

        return by_differences(self, at, changes, len(values), self._limits)


def _with_vector(structure: Structure, old: Recorder) -> tuple[Structure, Recorder]:
    """The same recording, with each long array as transforms of the vector of all parameters."""
    new, k = old.for_part(0, {}), structure.k
    new.sizes = list(old.sizes)
    # A tape can load only what a transform has stored, so this is a copy.
    vector = Slice(((k,),), (k,), 0)(Traced(new, new.add((VECTOR, 0)), (k,)))
    numbers: dict[int, int] = {}
    for node in read_by(old.nodes, [*structure.outputs, structure.domain], whole=True):
        operation, *arguments = old.nodes[node]
        if operation is LINEAR:
            numbers[node] = _mapped(old.linear_maps[arguments[0]], old, vector).node
        elif operation in LEAVES:
            numbers[node] = new.add(old.nodes[node])
        else:
            numbers[node] = new.add((operation, *map(numbers.__getitem__, arguments)))
    rewritten = structure._replace(
        nodes=tuple(new.nodes),
        outputs=tuple(numbers[node] for node in structure.outputs),
        domain=numbers[structure.domain],
        sizes=tuple(new.sizes),
        is_reverse=True,
    )
    return rewritten, new


def _mapped(linear_map: LinearMap, old: Recorder, vector: Traced) -> Traced:
    matrix, members, rows = linear_map
    if matrix is None:
        return _elements(members[rows.ravel()], old, vector)
    # Long rows make the best use of vector instructions, and most matrices of data are tall.
    columns = np.ascontiguousarray(matrix[rows.ravel()].T)
    times = Product(((1, len(members)), columns.shape), (1, rows.size), are_finite=True)
    return times(_elements(members, old, vector), columns)


def _elements(members: Ints, old: Recorder, vector: Traced) -> Traced:
    """An array of these nodes of the old recording, which are free or fixed parameters."""
    distinct, which = np.unique(members, return_inverse=True)
    places, fixed = np.full(len(distinct), -1), np.zeros(len(distinct))
    for index, member in enumerate(distinct.tolist()):
        operation, number = old.nodes[member]
        if operation is PARAMETER:
            places[index] = number
        else:
            fixed[index] = old.constants[number]
    free = picked(vector, places[which])
    return free + fixed[which] if fixed.any() else free
