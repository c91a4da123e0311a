"""Cut a recording at its sums. Each stage is then a function of a few inputs, row by row."""

from typing import NamedTuple

import numpy as np

from plugfit.kernels import Floats, Ints

from ..codegen.program import Structure
from ..evaluator import CompiledEvaluator
from ..nodes import CONSTANT, DOMAIN, LARGEST, LEAVES, LINEAR, LOAD, PARAMETER, SUM, read_by
from ..tracing.recorder import Recorder
from .inputs import Gather, Input, Product, Scalar


class Stage(NamedTuple):
    """The rows of one sum, or the terms themselves.

    Attributes:
        rows: their evaluator, whose parameters are the `inputs`. One that is an array enters as
            data, plus a parameter of 0, the derivative by which is that by each row's own value.
        arrays: the recorder's number for the data of each such input. They come first.
        is_largest: its sum stands for its largest row.
    """

    rows: CompiledEvaluator
    inputs: list[Input]
    arrays: list[int]
    is_largest: bool

    def evaluate(self, name: str, variables: Floats, sets: Ints) -> Floats:
        """Its terms, jacobians or curvatures, in the shape (points, which, outputs, rows)."""
        count, rows = len(variables), self.rows
        points, own = np.zeros((count, len(self.inputs))), {}
        for place, source in enumerate(self.inputs):
            if isinstance(source, Scalar):
                points[:, place] = variables[:, source.places]
            else:
                own[self.arrays[place]] = source.values(variables)
        found = getattr(rows.for_each_point(own, sets, count), name)(points, np.arange(count))
        outputs = len(rows.program.outputs)
        return found.reshape(count, -1, outputs, rows.count // outputs)


class Stages:
    """Those of a recording: `sums`, of which each reads only earlier ones, and then `terms`.

    `fixed` holds the last of the variables.
    """

    def __init__(self, recorder: Recorder, structure: Structure) -> None:
        self._recorder, nodes = recorder, recorder.nodes
        needed = read_by(nodes, structure.outputs, whole=True)
        sums = [node for node in needed if nodes[node][0] is SUM]
        self._places = {node: structure.k + place for place, node in enumerate(sums)}
        self._first_fixed = structure.k + len(sums)
        self.fixed: list[float] = []
        self.sums = [self._of_sum(*nodes[node][1:]) for node in sums]
        self.terms = self._stage(list(structure.outputs), structure.domain, is_largest=False)

    def _of_sum(self, summand: int, domain: int) -> Stage:
        operation, *arguments = self._recorder.nodes[summand]
        is_largest = operation is LARGEST
        return self._stage(arguments if is_largest else [summand], domain, is_largest)

    def _place_of(self, node: int) -> int:
        """Among the variables: of a parameter, a sum or a fixed element."""
        operation, number, *_ = self._recorder.nodes[node]
        if operation is CONSTANT and node not in self._places:
            self._places[node] = self._first_fixed + len(self.fixed)
            self.fixed.append(self._recorder.constants[number])
        return int(number) if operation is PARAMETER else self._places[node]

    def _input(self, node: int) -> Input:
        operation, number, *_ = self._recorder.nodes[node]
        if operation is not LINEAR:
            return Scalar(self._place_of(node))
        matrix, members, rows = self._recorder.linear_maps[number]
        places, rows = np.array([*map(self._place_of, members.tolist())]), rows.ravel()
        if matrix is None:
            return Gather(places[rows])
        is_whole = np.array_equal(rows, np.arange(len(matrix)))
        return Product(matrix if is_whole else matrix[rows], places)

    def _inputs(self, order: list[int]) -> tuple[list[Input], dict[int, int]]:
        """The different inputs among these nodes, arrays first; and for each node, its own."""
        nodes, by_key, places = self._recorder.nodes, {}, {}
        inputs: list[Input] = []
        arrays = [node for node in order if nodes[node][0] is LINEAR]
        for node in arrays + [node for node in order if nodes[node][0] in (PARAMETER, SUM)]:
            source = self._input(node)
            key = source.places.tobytes() if isinstance(source, Gather) else node
            if key not in by_key:
                by_key[key] = len(inputs)
                inputs.append(source)
            places[node] = by_key[key]
        return inputs, places

    def _stage(self, outputs: list[int], domain: int, is_largest: bool) -> Stage:
        old = self._recorder
        order, size = read_by(old.nodes, outputs), old.sizes[old.nodes[domain][1]]
        inputs, places = self._inputs(order)
        count = sum(not isinstance(source, Scalar) for source in inputs)
        arrays = list(range(len(old.arrays), len(old.arrays) + count))
        own = old.for_part(size, dict.fromkeys(arrays, np.zeros((1, size))))
        new: dict[int, int] = {}
        for node in order:
            operation, *arguments = copied = old.nodes[node]
            if operation is LINEAR:
                values, offset = own.add((LOAD, arrays[places[node]])), (PARAMETER, places[node])
                copied = (np.add, values, own.add(offset))
            elif node in places:
                copied = (PARAMETER, places[node])
            elif operation not in LEAVES:
                copied = (operation, *map(new.__getitem__, arguments))
            new[node] = own.add(copied)
        structure = Structure(
            domain=own.add((DOMAIN, 0)),
            nodes=tuple(own.nodes),
            outputs=tuple(new[node] for node in outputs),
            k=len(inputs),
            squared=True,  # only its rows are asked for
            varying=tuple(own.batches),
        )
        return Stage(CompiledEvaluator(structure, own, size), inputs, arrays, is_largest)
