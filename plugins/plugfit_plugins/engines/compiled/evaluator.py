"""Evaluators that run a recorded function as tapes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from plugfit.cost import FIRST_SET, Evaluator, Tape, Template, Terms, finite_or_inf
from plugfit.kernels import Floats, Ints, threads

from .codegen.machine import address_of, machine_address, run
from .codegen.program import MULTIPLIERS, cached_program, folding_code
from .nodes import MATVEC, SUM
from .tracing.complex import TracedComplex
from .tracing.recorder import Recorder
from .untraceable import Untraceable

_CHUNK = 16_384  # rows; fixed, so that the order of every sum is the same on any number of threads
_LARGE = 3 * _CHUNK
_THREAD_WORK = 3_000_000  # instructions times rows that make a thread worth waking
_TASK_WORK = 200_000_000  # and that a thread finishes well within a second
_NO_NUMBERS = np.zeros(0)
_NO_POINTS = np.zeros((1, 0))


def fold(columns: Floats) -> Floats:
    """The factor [[R, q], [0, r·r]] of a stored Jacobian, given as the rows of [J r]ᵀ."""
    width, size = columns.shape
    columns = np.ascontiguousarray(columns)
    first, out = address_of(columns.reshape(-1)), np.empty((1, width, width))
    links = [word for j in range(width) for word in (first + 8 * size * j, 0)]
    run(folding_code(width), np.array([*links, size]), _NO_NUMBERS, _NO_POINTS, FIRST_SET, 0, out)
    return out[0]


def compile_terms(recorder: Recorder, terms: Any, k: int, squared: bool) -> "Compiled":
    """An evaluator for what a function of k parameters returned when called with stand-ins."""
    terms = recorder.operand(terms)
    parts = (terms.real, terms.imag) if type(terms) is TracedComplex else (terms.gathered(),)
    outputs, size, matrix = [part.node for part in parts], parts[0].size, None
    if squared and all(recorder.nodes[node][0] is MATVEC for node in outputs):
        matrix = recorder.arrays[recorder.nodes[recorder.nodes[outputs[0]][2]][1]]
        outputs, size = [recorder.nodes[node][1] for node in outputs], matrix.shape[1]
    if recorder.stacks:
        outputs = [recorder.without_stacks(node) for node in outputs]
    outputs.append(recorder.domain(size))
    is_mixed, varying = matrix is not None, tuple(recorder.batches)
    key = (tuple(recorder.nodes), tuple(outputs), k, squared, is_mixed, varying)
    bound = (key, recorder.constants, recorder.arrays, recorder.batches, recorder.sizes, size)
    compiled = Compiled(*bound) if matrix is None else Mixed(*bound, matrix)
    compiled.has_looked = recorder.has_looked
    return compiled


class Compiled(Evaluator):
    compiled = True
    has_looked: bool  # as its recorder had
    reused: Template | None = None  # the earlier trace that it was bound from
    model_recording: "Compiled | None" = None  # which is quicker to check, in a large fit

    def __init__(
        self,
        key: tuple[Any, ...],
        constants: list[float],
        arrays: list[Any],
        batches: dict[int, Any],
        sizes: list[int],
        size: int,
    ) -> None:
        self.key = key
        self.program = program = cached_program(*key)
        self.squared, self.smooth, self.linear = program.squared, program.smooth, program.linear
        self.count, self._size = size * len(program.outputs), max(sizes)
        self._tapes, self._k = program.tapes, program.k
        self._constants = np.array(constants, float)
        self._held: list[Floats] = []  # the tapes read these arrays by address
        links: list[int] = []
        for index in program.inputs:
            source = _NO_NUMBERS if index <= MULTIPLIERS else batches.get(index, arrays[index])
            self._held.append(array := np.ascontiguousarray(source, float).ravel())
            links += address_of(array), 8 * arrays[index].size if index in batches else 0
        self._links = np.array(links + sizes)

    @property
    def is_verified(self) -> bool:
        return self.program.verified

    @is_verified.setter
    def is_verified(self, is_verified: bool) -> None:
        self.program.verified = is_verified

    def template(self) -> Template | None:
        return self.reused

    def suspects(self, terms: Terms, points: Floats, sets: Ints) -> Sequence[int]:
        if len(points) == 1 and self.model_recording is None:
            return (0,)
        from .screening import suspects  # which traces, and so makes evaluators

        return suspects(self, terms, points, sets)

    def rebound(self, arrays: list[Floats], order: list[int]) -> "Compiled":
        """The same tapes on other C-contiguous arrays of the same sizes: input i is order[i]."""
        twin = object.__new__(Compiled)
        twin.__dict__ = self.__dict__.copy()
        twin._held, twin._links = [arrays[place] for place in order], self._links.copy()
        for link, place in enumerate(order):
            twin._links[2 * link] = address_of(arrays[place].ravel())
        return twin

    def on_rows(self, rows: Ints | slice) -> "Compiled | None":
        """Some of one data set's terms, or None if a sum ties each term to all the rows.

        Whatever was computed from the data while tracing, such as x.mean(), stays as it was.
        """
        nodes, outputs, *_, is_mixed, varying = self.key
        domain, parts = nodes[outputs[-1]], len(self.program.outputs)
        if is_mixed or varying or any(n[0] is SUM and nodes[n[2]] == domain for n in nodes):
            return None
        size = self.count // parts
        arrays = [a.ravel()[rows] if a.size == size else a for a in self._held]
        twin, first_size = self.rebound(arrays, [*range(len(arrays))]), 2 * len(arrays)
        kept = len(range(size)[rows] if isinstance(rows, slice) else rows)
        twin._links[first_size + domain[1]] = kept
        twin.count, twin._size = kept * parts, int(twin._links[first_size:].max())
        return twin

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError("a compiled evaluator holds addresses; trace again instead of copying it")

    def _run(self, name: str, points: Floats, sets: Ints, rows: int, width: int) -> Floats:
        count = len(points)
        out = np.empty((count, rows, width))
        if self._size > _LARGE:
            for item in range(count):
                self._run_large(name, points[item], sets[item] if len(sets) else 0, out[item])
            return out
        code = self._tapes.get(name)
        if code is None:
            code = self.program.code(name)
        work = count * len(code) * (self._size + 40)
        if count == 1 or work < _THREAD_WORK:
            run(code, self._links, self._constants, points, sets, 0, out)
            return out
        share = -(-count // max(2 * threads.cores(), work // _TASK_WORK))

        def task(index: int) -> None:
            part = slice(index * share, (index + 1) * share)
            run(code, self._links, self._constants, points[part], sets[part], 0, out[part])

        threads.for_each(task, -(-count // share))
        return out

    def tape(self, name: str) -> Tape | None:
        if self._size > _LARGE:
            return None
        code = self._tapes.get(name)
        if code is None:
            code = self.program.code(name)
        most = _TASK_WORK // (len(code) * (self._size + 40)) + 1
        return (machine_address(), code, self._links, self._constants), most

    def _run_large(self, name: str, point: Floats, data_set: int, out: Floats) -> None:
        """One point, with its rows shared among the threads."""
        links, inputs = self._links.copy(), 2 * len(self.program.inputs)
        links[0:inputs:2] += data_set * links[1:inputs:2]
        chunks, k = np.arange(-(-self._size // _CHUNK)), self._k
        share = min(-(-len(chunks) // (2 * threads.cores())), 64)

        def by_chunks(code: Ints, shape: tuple[int, ...]) -> Floats:
            parts, points = np.empty((len(chunks), *shape)), np.tile(point, (share, 1))

            def task(index: int) -> None:
                part = slice(index * share, (index + 1) * share)
                run(code, links, self._constants, points, chunks[part], _CHUNK, parts[part])

            threads.for_each(task, -(-len(chunks) // share))
            return parts

        *stages, last = self.program.staged(name)
        factor, width = None, (k + 1) ** 2
        for stage in stages:
            parts = by_chunks(stage.code, (1, width + len(stage.is_largest)))[:, 0]
            sums = parts[:, width:]
            point = np.append(point, np.where(stage.is_largest, sums.max(axis=0), sums.sum(axis=0)))
            if stage.folds:
                factor = fold(parts[:, : width - k - 1].reshape(-1, k + 1).T)
                factor[k, k] = parts[:, width - 1].sum()
        run(last.code, links, self._constants, point[None], FIRST_SET, 0, out[None])
        if factor is not None:
            out[: k + 1] = factor

    def terms(self, points: Floats, sets: Ints = FIRST_SET) -> Floats:
        return self._run("terms", points, sets, 1, self.count)[:, 0]

    def jacobians(self, points: Floats, sets: Ints = FIRST_SET) -> Floats:
        return self._run("jacobians", points, sets, self._k + 1, self.count)

    def costs(self, points: Floats, sets: Ints = FIRST_SET) -> Floats:
        return self._run("costs", points, sets, 1, 1).ravel()

    def gradients(self, points: Floats, sets: Ints = FIRST_SET) -> Floats:
        return self._run("gradients", points, sets, 1, self._k + 1)[:, 0]

    def factors(
        self, points: Floats, sets: Ints = FIRST_SET, ceilings: Floats | None = None
    ) -> Floats:
        return self._run("factors", points, sets, self._k + 1, self._k + 1)

    def expansions(self, points: Floats, sets: Ints = FIRST_SET) -> Floats:
        return self._run("expansions", points, sets, 2 * self._k + 1, self._k + 1)


class Mixed(Compiled):
    """Residuals that end in a product with a matrix, as whitening by a covariance does."""

    def __init__(self, *arguments: Any) -> None:
        *bound, self._matrix = arguments
        super().__init__(*bound)
        if self._matrix.shape[0] != self._matrix.shape[1]:
            raise Untraceable("it ends in a product with a matrix that is not square")

    def tape(self, name: str) -> None:
        return None

    def _mix(self, rows: Floats, matrix: Floats) -> Floats:
        return (rows.reshape(-1, len(matrix)) @ matrix.T).reshape(rows.shape)

    def terms(self, points: Floats, sets: Ints = FIRST_SET) -> Floats:
        return self._mix(super().terms(points, sets), self._matrix)

    def jacobians(self, points: Floats, sets: Ints = FIRST_SET) -> Floats:
        return self._mix(super().jacobians(points, sets), self._matrix)

    def costs(self, points: Floats, sets: Ints = FIRST_SET) -> Floats:
        return finite_or_inf(np.square(self.terms(points, sets)).sum(axis=1))

    def gradients(self, points: Floats, sets: Ints = FIRST_SET) -> Floats:
        rows = self.jacobians(points, sets)
        products: Floats = np.einsum("mjn,mn->mj", rows, rows[:, -1])
        products[:, :-1] *= 2
        products[:, -1] = finite_or_inf(products[:, -1])
        return products

    def factors(
        self, points: Floats, sets: Ints = FIRST_SET, ceilings: Floats | None = None
    ) -> Floats:
        return np.array([fold(rows) for rows in self.jacobians(points, sets)])

    def expansions(self, points: Floats, sets: Ints = FIRST_SET) -> Floats:
        k, out = self._k, np.empty((len(points), 2 * self._k + 1, self._k + 1))
        multipliers = self._mix(self.terms(points, sets), self._matrix.T)
        code, links, size = self.program.code("expansions"), self._links.copy(), len(self._matrix)
        for item in range(len(points)):
            for part in range(len(self.program.outputs)):
                place = self.program.inputs.index(MULTIPLIERS - part)
                links[2 * place] = address_of(multipliers[item, part * size :])
            one = slice(item, item + 1)
            run(code, links, self._constants, points[one], sets[one], 0, out[one])
        out[:, : k + 1] = self.factors(points, sets)
        return out
