"""The evaluator that runs a recorded function as tapes, on as many threads as pay."""

from collections.abc import Callable, Sequence
from typing import NoReturn

import numpy as np

from plugfit.cost import NO_BATCH, Evaluator, Tape, Template, Terms
from plugfit.kernels import Floats, Ints, threads

from ..lanes import DOUBLE
from ..qr import triangular_factor
from .codegen.layout import ADDRESS, LINK_WORDS, SET_STRIDE
from .codegen.machine import address_of, machine_address, run
from .codegen.program import MULTIPLIERS, Structure, cached_program
from .tracing.recorder import Recorder

_CHUNK = 16_384  # rows; fixed, so that the order of every sum is the same on any number of threads
_LARGE = 3 * _CHUNK  # rows, above which threads share those of one point
_MOST_CHUNKS = 64  # in one task
_THREAD_WORK = 3_000_000  # instructions times rows that make a thread worth waking
_TASK_WORK = 200_000_000  # and that a thread finishes well within a second
_OVERHEAD = 40  # rows that take as long as interpreting an instruction
_NO_NUMBERS = np.zeros(0)

Screen = Callable[[Terms, Floats, Ints], Sequence[int]]  # as `Evaluator.suspects`


class CompiledEvaluator(Evaluator):
    """The program of a structure, tied to one recording's constants and data.

    `size` is the number of rows that the terms have.
    """

    compiled = True
    reused: Template | None = None  # the earlier trace that it was bound from
    screen: Screen | None = None  # a quicker check than a plain call at every point

    def __init__(self, structure: Structure, recorder: Recorder, size: int) -> None:
        self.program = program = cached_program(structure)
        self.squared, self.smooth, self.linear = program.squared, program.smooth, program.linear
        self.has_looked = recorder.has_looked
        self.count, self._size = size * len(program.outputs), max(recorder.sizes)
        self._tapes, self._k = program.tapes, program.k
        self._constants = np.array(recorder.constants, float)
        self._held: list[Floats] = []  # the tapes read these arrays by address
        arrays, batches = recorder.arrays, recorder.batches
        links: list[int] = []
        for index in program.inputs:
            source = _NO_NUMBERS if index <= MULTIPLIERS else batches.get(index, arrays[index])
            self._held.append(array := np.ascontiguousarray(source, float).ravel())
            set_stride = DOUBLE * arrays[index].size if index in batches else 0
            links += address_of(array), set_stride
        self._links = np.array(links + recorder.sizes)

    @property
    def is_verified(self) -> bool:
        """It is kept with the program, so a model is checked at its start only once."""
        return self.program.verified

    @is_verified.setter
    def is_verified(self, is_verified: bool) -> None:
        self.program.verified = is_verified

    def template(self) -> Template | None:
        return self.reused

    def suspects(self, terms: Terms, points: Floats, sets: Ints) -> Sequence[int]:
        return self.screen(terms, points, sets) if self.screen else range(len(points))

    def rebound(self, arrays: list[Floats], order: Sequence[int]) -> "CompiledEvaluator":
        """The same tapes on other C-contiguous arrays of the same sizes: input i is order[i]."""
        twin = object.__new__(CompiledEvaluator)  # as `copy.copy` would, but quicker
        twin.__dict__ = self.__dict__.copy()
        twin._held = held = [arrays[place] for place in order]
        twin._links = links = self._links.copy()
        for number, array in enumerate(held):
            links[LINK_WORDS * number + ADDRESS] = address_of(array.ravel())
        return twin

    def on_rows(self, rows: Ints | slice) -> "CompiledEvaluator | None":
        """Some of one data set's terms, or None if a sum ties each term to all the rows.

        Whatever was computed from the data while tracing, such as x.mean(), stays as it was.
        """
        if not self.program.has_separate_rows:
            return None
        parts = len(self.program.outputs)
        size = self.count // parts
        arrays = [a.ravel()[rows] if a.size == size else a for a in self._held]
        twin = self.rebound(arrays, range(len(arrays)))
        kept = len(range(size)[rows] if isinstance(rows, slice) else rows)
        twin._links[self.program.domain_link] = kept
        sizes = twin._links[LINK_WORDS * len(arrays) :]
        twin.count, twin._size = kept * parts, int(sizes.max())
        return twin

    def __reduce__(self) -> NoReturn:
        raise TypeError("a compiled evaluator holds addresses; trace again instead of copying it")

    def _run(self, name: str, points: Floats, sets: Ints, rows: int, width: int) -> Floats:
        """Run the tape of that name, which gives `rows` by `width` numbers for each point."""
        count = len(points)
        out = np.empty((count, rows, width))
        if self._size > _LARGE:
            for item in range(count):
                self._run_large(name, points[item], sets[item] if len(sets) else 0, out[item])
            return out
        code = self._tapes.get(name)
        if code is None:
            code = self.program.code(name)
        work = count * len(code) * (self._size + _OVERHEAD)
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
        most = _TASK_WORK // (len(code) * (self._size + _OVERHEAD)) + 1
        return (machine_address(), code, self._links, self._constants), most

    def _run_large(self, name: str, point: Floats, data_set: int, out: Floats) -> None:
        """One point, with its rows shared among the threads."""
        links, count = self._links.copy(), len(self.program.inputs)
        inputs = links[: LINK_WORDS * count].reshape(count, LINK_WORDS)
        inputs[:, ADDRESS] += data_set * inputs[:, SET_STRIDE]
        chunks, k = np.arange(-(-self._size // _CHUNK)), self._k
        share = min(-(-len(chunks) // (2 * threads.cores())), _MOST_CHUNKS)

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
            # Each chunk gives a flattened factor, then its share of each sum.
            parts = by_chunks(stage.code, (1, width + len(stage.is_largest)))[:, 0]
            sums = parts[:, width:]
            point = np.append(point, np.where(stage.is_largest, sums.max(axis=0), sums.sum(axis=0)))
            if stage.folds:
                factor = triangular_factor(parts[:, : width - k - 1].reshape(-1, k + 1).T)
                factor[k, k] = parts[:, width - 1].sum()
        run(last.code, links, self._constants, point[None], NO_BATCH, 0, out[None])
        if factor is not None:
            out[: k + 1] = factor

    def terms(self, points: Floats, sets: Ints = NO_BATCH) -> Floats:
        return self._run("terms", points, sets, 1, self.count)[:, 0]

    def jacobians(self, points: Floats, sets: Ints = NO_BATCH) -> Floats:
        return self._run("jacobians", points, sets, self._k + 1, self.count)

    def costs(self, points: Floats, sets: Ints = NO_BATCH) -> Floats:
        return self._run("costs", points, sets, 1, 1).ravel()

    def gradients(self, points: Floats, sets: Ints = NO_BATCH) -> Floats:
        return self._run("gradients", points, sets, 1, self._k + 1)[:, 0]

    def factors(
        self, points: Floats, sets: Ints = NO_BATCH, ceilings: Floats | None = None
    ) -> Floats:
        return self._run("factors", points, sets, self._k + 1, self._k + 1)

    def expansions(self, points: Floats, sets: Ints = NO_BATCH) -> Floats:
        return self._run("expansions", points, sets, 2 * self._k + 1, self._k + 1)
