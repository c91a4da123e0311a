"""The evaluator that runs a recorded function as tapes, on as many threads as pay."""

from collections.abc import Iterable, Sequence
from typing import NoReturn, Protocol

import numpy as np

from plugfit.cost import NO_BATCH, Evaluator, Tape, Template, Terms
from plugfit.kernels import Floats, Ints, machine_code_of, threads

from ..vectors import DOUBLE
from .codegen.interpreter import OVERHEAD
from .codegen.layout import ADDRESS, LINK_WORDS, SET_STRIDE
from .codegen.machine import address_of, run
from .codegen.program import Program, Structure, cached_program
from .large import LARGE, run_large
from .tracing.recorder import Recorder

_THREAD_WORK = 3_000_000  # instructions times rows that make a thread worth waking
_TASK_WORK = 200_000_000  # and that a thread finishes well within a second
# The runs for each data set that a kernel is likely to make with a tape that it is lent.
_RUNS_WHEN_LENT = {"factors": 6, "expansions": 6, "costs": 200, "gradients": 30}


def extremes(table: Floats) -> Ints:
    """The fits that have the least and the greatest value in each column, and the first."""
    columns = np.ascontiguousarray(table.T)
    return np.array(sorted({0, *columns.argmin(axis=1).tolist(), *columns.argmax(axis=1).tolist()}))


class Screen(Protocol):
    """A quicker check than a plain call at every point. The methods are `Evaluator`'s."""

    def suspects(self, terms: Terms, points: Floats, sets: Ints) -> Sequence[int]: ...

    def extremes_suffice(self, terms: Terms) -> bool: ...


class Translation(Evaluator):
    """What the compiled engine's evaluators share.

    Attributes:
        is_analytic: the recording has no choices, not even any that the data alone make.
        has_looked: the values of the data have steered it.
    """

    compiled = True
    program: Program
    is_analytic: bool
    has_looked: bool
    screen: Screen | None = None

    @property
    def is_verified(self) -> bool:
        """It is kept with the program, so a model is checked at its start only once."""
        return self.program.verified

    @is_verified.setter
    def is_verified(self, is_verified: bool) -> None:
        self.program.verified = is_verified

    def prepare(self, terms: Terms) -> None:
        """Take what it needs from the terms of one fit. A trace may serve many."""

    def suspects(self, terms: Terms, points: Floats, sets: Ints) -> Sequence[int]:
        return self.screen.suspects(terms, points, sets) if self.screen else range(len(points))

    def extremes_suffice(self, terms: Terms) -> bool:
        return bool(self.screen and self.screen.extremes_suffice(terms))

    def __reduce__(self) -> NoReturn:
        raise TypeError("a compiled evaluator holds addresses; trace again instead of copying it")


class CompiledEvaluator(Translation):
    """The program of a structure, tied to one recording's constants and data.

    `size` is the number of rows that the terms have, in each of so many `data_sets`.
    """

    reused: Template | None = None  # the earlier trace that it was bound from

    def __init__(self, structure: Structure, recorder: Recorder, size: int) -> None:
        self.program = program = cached_program(structure)
        self.squared, self.smooth, self.linear = program.squared, program.smooth, program.linear
        self.row_seconds, self.is_analytic = program.row_seconds, program.is_analytic
        program.thresholds.note_new_job()
        self.has_looked = recorder.has_looked
        self.count, self._size = size * len(program.outputs), max(recorder.sizes)
        self._runnables, self._k = program.runnables, program.k
        self.data_sets = max(map(len, recorder.batches.values()), default=1)
        self._constants = np.array(recorder.constants, float)
        self.arrays: list[Floats] = []  # the tapes read these arrays by address
        arrays, batches = recorder.arrays, recorder.batches
        links: list[int] = []
        for index in program.inputs:
            source = batches.get(index, arrays[index])
            self.arrays.append(array := np.ascontiguousarray(source, float).ravel())
            set_stride = DOUBLE * arrays[index].size if index in batches else 0
            links += address_of(array), set_stride
        self._links = np.array(links + recorder.sizes)

    @property
    def _is_large(self) -> bool:
        """Whether threads share the rows of one point, which a transform does not allow."""
        return self._size > LARGE and not self.program.structure.sizes

    def template(self) -> Template | None:
        return self.reused

    def rebound(self, arrays: Iterable[tuple[int, Floats]]) -> "CompiledEvaluator":
        """The same tapes, with other arrays for the inputs at some places."""
        twin = object.__new__(type(self))  # as `copy.copy` would, but quicker
        twin.__dict__ = self.__dict__.copy()
        twin.arrays = held = self.arrays.copy()
        twin._links = links = self._links.copy()
        for place, array in arrays:
            held[place] = flat = array.ravel()  # which may be a copy, and must outlive its address
            links[LINK_WORDS * place + ADDRESS] = address_of(flat)
        return twin

    def on_rows(self, rows: Ints | slice) -> "CompiledEvaluator | None":
        """Some of one data set's terms, or None if a sum ties each term to all the rows.

        Whatever was computed from the data while tracing, such as x.mean(), stays as it was.
        """
        if not self.program.has_separate_rows:
            return None
        parts = len(self.program.outputs)
        size = self.count // parts
        arrays = [a.ravel()[rows] if a.size == size else a for a in self.arrays]
        twin = self.rebound(enumerate(arrays))
        kept = len(range(size)[rows] if isinstance(rows, slice) else rows)
        twin._links[self.program.domain_link] = kept
        sizes = twin._links[LINK_WORDS * len(arrays) :]
        twin.count, twin._size = kept * parts, int(sizes.max())
        return twin

    def for_each_point(self, own: dict[int, Floats], sets: Ints, count: int) -> "CompiledEvaluator":
        """With a data set for each of so many points: its row of the arrays that `own` has by their
        numbers, and of any others that vary its entry in `sets`."""
        arrays, chosen = [], sets if len(sets) else np.zeros(count, int)
        for number, array in zip(self.program.inputs, self.arrays, strict=True):
            if number in own:
                array = own[number]
            elif number in self.program.structure.varying:
                array = array.reshape(-1, self._size).take(chosen, axis=0)
            arrays.append(array)
        return self.rebound(enumerate(arrays))

    def _run(self, name: str, points: Floats, sets: Ints, rows: int, width: int) -> Floats:
        """Run the tape of that name, which gives `rows` by `width` numbers for each point."""
        count = len(points)
        out = np.empty((count, rows, width))
        if self._is_large:
            for item in range(count):
                links = self._links_of(sets[item] if len(sets) else 0)
                run_large(self.program, name, links, self._constants, points[item], out[item])
            return out
        work = count * (self._size + OVERHEAD)
        code = (self._runnables.get(name) or self.program.runnable(name)).ready_for(work)
        work = work * len(code) + count * self.program.transform_work
        if count == 1 or work < _THREAD_WORK:
            run(code, self._links, self._constants, points, sets, 0, out)
            return out
        share = -(-count // max(threads.available(), work // _TASK_WORK))

        def task(index: int) -> None:
            part = slice(index * share, (index + 1) * share)
            run(code, self._links, self._constants, points[part], sets[part], 0, out[part])

        threads.for_each(task, -(-count // share))
        return out

    def tape(self, name: str) -> Tape | None:
        if self._is_large:
            return None
        rows = self._size + OVERHEAD
        runnable = self._runnables.get(name) or self.program.runnable(name)
        code = runnable.ready_for(rows * self.data_sets * _RUNS_WHEN_LENT.get(name, 1))
        most = _TASK_WORK // (len(code) * rows + self.program.transform_work) + 1
        return (machine_code_of(run), code, self._links, self._constants), most

    def _links_of(self, data_set: int) -> Ints:
        """Links in which this data set is the first."""
        links, count = self._links.copy(), len(self.program.inputs)
        inputs = links[: LINK_WORDS * count].reshape(count, LINK_WORDS)
        inputs[:, ADDRESS] += data_set * inputs[:, SET_STRIDE]
        return links

    def terms(self, points: Floats, sets: Ints = NO_BATCH) -> Floats:
        return self._run("terms", points, sets, 1, self.count)[:, 0]

    def jacobians(self, points: Floats, sets: Ints = NO_BATCH) -> Floats:
        return self._run("jacobians", points, sets, self._k + 1, self.count)

    def curvatures(self, points: Floats, sets: Ints) -> Floats:
        """Shape (m, pairs, n): each term's second derivatives by `program.curved_pairs`."""
        return self._run("curvatures", points, sets, len(self.program.curved_pairs), self.count)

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
