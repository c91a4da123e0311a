"""The evaluator for a recording with long arrays of parameters."""

import functools
import itertools
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from plugfit.cost import NO_BATCH, Tape
from plugfit.inputs import Shape
from plugfit.kernels import Floats, Ints

from ....kit.evaluators import costs_from
from ..codegen.program import Structure
from ..evaluator import Translation
from ..nodes import read_by
from ..reverse import ReverseEvaluator
from ..tracing.recorder import Recorder
from ..transforms.base import Transform
from ..transforms.matrices import ForwardSubstitution
from ..untraceable import RowsTooCostly
from .inputs import add_pair, add_to_jacobian
from .stages import Stage, Stages

_MOST_NUMBERS = 2**17  # in the rows' derivatives for the points that are taken together
_BLOCK_NUMBERS = 2**21  # in a block of a dense Jacobian
_MANY_POINTS = 16  # of one data set, as a sampler or a search asks for and a descent never does


class _Rows(NamedTuple):
    """A stage at some points, which lie along the first axis. Then come outputs and rows."""

    stage: Stage
    values: Floats
    slopes: Floats  # by each input, along a second axis

    @property
    def shares(self) -> Floats:
        """The derivative of its sum by each row. Rows that tie for the largest share it."""
        if not self.stage.is_largest:
            return np.ones(self.values.shape)
        is_top = self.values == self.values.max(axis=(1, 2), keepdims=True)
        shares: Floats = is_top / is_top.sum(axis=(1, 2), keepdims=True)
        return shares

    def pull_back(self, weights: Floats, totals: Floats) -> None:
        """Add the derivatives of the rows' weighted sum by the variables."""
        weighted = _weighted(self.slopes, weights)
        for place, source in enumerate(self.stage.inputs):
            source.pull_back(weighted[:, place], totals)


def _weighted(derivatives: Floats, weights: Floats) -> Floats:
    """Summed over the outputs. As in every derivative here, 0 times anything is 0."""
    products = derivatives * weights[:, None]
    if not np.isfinite(products.sum()):
        products[(derivatives == 0) | (weights[:, None] == 0)] = 0.0
    return products.sum(axis=2) if products.shape[2] > 1 else products[:, :, 0]


def _in_groups(
    method: Callable[[Floats, Ints], Floats], points: Floats, sets: Ints, size: int, shape: Shape
) -> Floats:
    """Apply a method to so many points at a time. `shape` is that of its answer for each."""
    with np.errstate(all="ignore"):
        if 0 < len(points) <= size:
            return np.ascontiguousarray(method(points, sets))
        out = np.empty((len(points), *shape))
        for first in range(0, len(points), size):
            group = slice(first, first + size)
            out[group] = method(points[group], sets[group])
    return out


def _before_whitening(structure: Structure, recorder: Recorder) -> tuple[Structure, Floats | None]:
    """The one transform allowed is the last step of whitening.
    Gives the structure of what goes into that, and the matrix that it amounts to."""
    nodes, outputs, matrix = structure.nodes, structure.outputs, None
    if structure.squared and all(type(nodes[node][0]) is ForwardSubstitution for node in outputs):
        from scipy.linalg import lapack

        _, _, entries, _ = nodes[outputs[0]]
        outputs = tuple(nodes[node][1] for node in outputs)
        matrix = lapack.dtrtri(recorder.arrays[nodes[entries][1]], lower=True)[0]
    if any(isinstance(nodes[n][0], Transform) for n in read_by(nodes, outputs, whole=True)):
        raise RowsTooCostly("it mixes the rows of a model that has a long array of parameters")
    return structure._replace(outputs=outputs), matrix


class ArrayEvaluator(Translation):
    """The terms are the last stage's rows, times the `whitener` if there is one."""

    def __init__(self, structure: Structure, recorder: Recorder, size: int) -> None:
        self._recording = structure, recorder, size
        structure, whitener = _before_whitening(structure, recorder)
        stages = Stages(recorder, structure)
        self._stages, self._fixed = [*stages.sums, stages.terms], stages.fixed
        self._k, self._whitener = structure.k, whitener
        self._size = self._k + len(stages.sums) + len(stages.fixed)  # of the variables
        programs = [stage.rows.program for stage in self._stages]
        self.program, self.has_looked = stages.terms.rows.program, True
        self.squared, self.count = structure.squared, stages.terms.rows.count
        has_largest = any(stage.is_largest for stage in self._stages)
        self.smooth = all(program.smooth for program in programs) and not has_largest
        self.is_analytic = all(program.is_analytic for program in programs) and not has_largest
        self.linear = self._linear_parameters()
        numbers = sum(stage.rows.count * (len(stage.inputs) + 1) for stage in self._stages)
        self._together = _MOST_NUMBERS // max(numbers, 1) + 1
        self._last_factor: tuple[Floats, Floats | None] = np.zeros(0), None

    def _linear_parameters(self) -> tuple[int, ...]:
        """Those that enter no sum, and only inputs that the terms are linear in."""
        *sums, terms = self._stages
        curved = [
            source for place, source in enumerate(terms.inputs) if place not in terms.rows.linear
        ]
        is_linear = np.ones(self._size, bool)
        for source in itertools.chain(curved, *(stage.inputs for stage in sums)):
            is_linear[source.places] = False
        return tuple(np.flatnonzero(is_linear[: self._k]).tolist())

    def _forward(self, name: str, points: Floats, sets: Ints) -> tuple[list[_Rows], Floats]:
        """Each stage's rows, with their slopes if `name` is "jacobians"; and the variables."""
        variables, found = np.empty((len(points), self._size)), []
        variables[:, : self._k], variables[:, self._size - len(self._fixed) :] = points, self._fixed
        for place, stage in enumerate(self._stages, self._k):
            both = stage.evaluate(name, variables, sets)
            found.append(rows := _Rows(stage, both[:, -1], both[:, :-1]))
            if stage is not self._stages[-1]:
                reduce = np.max if stage.is_largest else np.sum
                variables[:, place] = reduce(rows.values, axis=(1, 2))
        return found, variables

    def _backward(self, stages: list[_Rows], weights: Floats) -> tuple[Floats, list[Floats]]:
        """The gradient of the last stage's weighted sum, and the weights of every stage's rows."""
        totals, all_weights = np.zeros((len(weights), self._size)), list[Floats]()
        for place, rows in reversed(list(enumerate(stages, self._k))):
            if all_weights:
                weights = totals[:, place, None, None] * rows.shares
            rows.pull_back(weights, totals)
            all_weights.append(weights)
        return totals[:, : self._k], all_weights[::-1]

    def _slopes_of_sums(self, stages: list[_Rows]) -> Floats:
        """By the parameters, at one point."""
        k, sums = self._k, stages[:-1]
        slopes = np.zeros((len(sums), self._size))
        for place, rows in enumerate(sums):
            rows.pull_back(rows.shares, slopes[place, None])
            slopes[place, :k] += slopes[place, k : k + place] @ slopes[:place, :k]
        return slopes[:, :k]

    def _whitened(self, rows: Floats) -> Floats:
        return rows if self._whitener is None else rows @ self._whitener.T

    def _cost_and_weights(self, rows: _Rows) -> tuple[Floats, Floats]:
        """The costs, and half their derivative by each of the last stage's rows."""
        terms = self._whitened(rows.values)
        costs = costs_from(terms.reshape(len(terms), -1), self.squared)
        if not self.squared:
            return costs, np.full(terms.shape, 0.5)
        return costs, terms if self._whitener is None else terms @ self._whitener

    def _jacobian_blocks(self, stages: list[_Rows]) -> Iterator[Floats]:
        """The rows of [J r]ᵀ at one point, for some terms at a time."""
        k, last, through_sums = self._k, stages[-1], self._slopes_of_sums(stages).T
        _, outputs, size = last.values.shape
        step = max(_BLOCK_NUMBERS // self._size, k) if self._whitener is None else size
        for output, first in itertools.product(range(outputs), range(0, size, step)):
            rows = slice(first, first + step)
            values = last.values[0, output, rows]
            block = np.zeros((self._size + 1, len(values)))
            for source, slopes in zip(last.stage.inputs, last.slopes[0, :, output], strict=True):
                add_to_jacobian(source, slopes[rows], rows, block)
            if through_sums.size:
                block[:k] += through_sums @ block[k : k + through_sums.shape[1]]
            block[k] = values
            yield self._whitened(block[: k + 1])

    def _pairs(
        self, stage: Stage, pairs: list[tuple[int, int]], weights: Floats, half: Floats
    ) -> None:
        """Add to a matrix which, with its transpose, makes the sum of Aᵀ·diag(w)·B over inputs."""
        for (a, b), own in zip(pairs, weights, strict=True):
            add_pair(stage.inputs[a], stage.inputs[b], 0.5 * own if a == b else own, half)

    def _factor(self, stages: list[_Rows], half_gradient: Floats, cost: float) -> Floats:
        """At one point. The normal equations cost only what the rows' few inputs cost."""
        from . import factors  # which imports SciPy's LAPACK

        k, last = self._k, stages[-1]
        if len(stages) == 1 and self._whitener is None:
            slopes, triangle = self._last_factor
            if not np.array_equal(slopes, last.slopes[0]):  # a linear model's never change
                slopes, half = last.slopes[0], np.zeros((self._size, self._size))
                pairs = list(itertools.combinations_with_replacement(range(len(slopes)), 2))
                products = np.array([(slopes[a] * slopes[b]).sum(axis=0) for a, b in pairs])
                self._pairs(last.stage, pairs, products, half)
                triangle = factors.cholesky(half[:k, :k] + half[:k, :k].T)
                self._last_factor = slopes, triangle
            if triangle is not None:
                factor = np.zeros((k + 1, k + 1))
                factor[:k, :k], factor[:k, k] = triangle, factors.rotated(triangle, half_gradient)
                factor[k, k] = cost
                return factor
        return factors.reflected(self._jacobian_blocks(stages), k)

    def _second_derivatives(
        self, stages: list[_Rows], weights: list[Floats], variables: Floats, sets: Ints
    ) -> Floats:
        """S at one point: each stage's own, carried to the parameters through the sums."""
        k, half = self._k, np.zeros((self._size, self._size))
        for stage, own in zip(self._stages, weights, strict=True):
            if pairs := stage.rows.program.curved_pairs:
                curvatures = stage.evaluate("curvatures", variables, sets)
                self._pairs(stage, pairs, _weighted(curvatures, own)[0], half)
        sums = slice(k, k + len(stages) - 1)
        if half[sums].any() or half[:, sums].any():
            slopes = self._slopes_of_sums(stages)
            across = half[sums, :k] + half[:k, sums].T + half[sums, sums] @ slopes
            half[:k, :k] += slopes.T @ across
        return half[:k, :k] + half[:k, :k].T

    @functools.cached_property
    def _as_one_tape(self) -> ReverseEvaluator | None:
        """It is several times quicker, but takes milliseconds to make, and most fits do without."""
        try:
            return ReverseEvaluator(*self._recording)
        except RowsTooCostly:  # its buffers would fill the memory
            return None

    def tape(self, name: str) -> Tape | None:
        if name not in ("costs", "gradients") or self._as_one_tape is None:
            return None
        return self._as_one_tape.tape(name)

    def terms(self, points: Floats, sets: Ints = NO_BATCH) -> Floats:
        def some(points: Floats, sets: Ints) -> Floats:
            stages, _ = self._forward("terms", points, sets)
            return self._whitened(stages[-1].values).reshape(len(points), self.count)

        return _in_groups(some, points, sets, self._together, (self.count,))

    def costs(self, points: Floats, sets: Ints = NO_BATCH) -> Floats:
        if len(points) >= _MANY_POINTS and not len(sets) and self._as_one_tape:
            return self._as_one_tape.costs(points)

        def some(points: Floats, sets: Ints) -> Floats:
            return costs_from(self.terms(points, sets), self.squared)

        return _in_groups(some, points, sets, self._together, ())

    def gradients(self, points: Floats, sets: Ints = NO_BATCH) -> Floats:
        if self._as_one_tape:
            return self._as_one_tape.gradients(points, sets)

        def some(points: Floats, sets: Ints) -> Floats:
            stages, _ = self._forward("jacobians", points, sets)
            costs, weights = self._cost_and_weights(stages[-1])
            return np.column_stack([2 * self._backward(stages, weights)[0], costs])

        return _in_groups(some, points, sets, self._together, (self._k + 1,))

    def jacobians(self, points: Floats, sets: Ints = NO_BATCH) -> Floats:
        def one(point: Floats, sets: Ints) -> Floats:
            stages, _ = self._forward("jacobians", point, sets)
            return np.hstack(list(self._jacobian_blocks(stages)))[None]

        return _in_groups(one, points, sets, 1, (self._k + 1, self.count))

    def factors(
        self, points: Floats, sets: Ints = NO_BATCH, ceilings: Floats | None = None
    ) -> Floats:
        def one(point: Floats, sets: Ints) -> Floats:
            stages, _ = self._forward("jacobians", point, sets)
            costs, weights = self._cost_and_weights(stages[-1])
            return self._factor(stages, self._backward(stages, weights)[0][0], costs[0])[None]

        return _in_groups(one, points, sets, 1, (self._k + 1, self._k + 1))

    def expansions(self, points: Floats, sets: Ints = NO_BATCH) -> Floats:
        k = self._k

        def one(point: Floats, sets: Ints) -> Floats:
            stages, variables = self._forward("jacobians", point, sets)
            costs, weights = self._cost_and_weights(stages[-1])
            (half_gradient,), all_weights = self._backward(stages, weights)
            out = np.zeros((2 * k + 1, k + 1))
            out[k + 1 :, :k] = self._second_derivatives(stages, all_weights, variables, sets)
            if self.squared:
                out[: k + 1] = self._factor(stages, half_gradient, costs[0])
            else:
                out[k + 1 :, k], out[k, k] = half_gradient, costs[0]
            return out[None]

        return _in_groups(one, points, sets, 1, (2 * k + 1, k + 1))
