"""Take the part of a recording that reads placeholders, and rewrite it in single numbers.

A right-hand side may be written in arrays, as `rates @ y` is. Its elements are few, so each gets
its own formula, in which the zeros of a sparse matrix cost nothing.
"""

import functools
import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..nodes import (
    CONSTANT,
    LARGEST,
    LEAVES,
    LINEAR,
    LITERAL,
    LOAD,
    MARK,
    PARAMETER,
    STACK,
    STAIRS,
    SUM,
    TAKE,
    WHERE,
    Operation,
)
from ..tracing.recorder import Recorder
from ..tracing.traced import Traced
from ..transforms.base import Shape, Transform
from ..transforms.linalg import Product
from ..transforms.matrix_of import matrix_of
from ..transforms.picking import Pick, Search
from ..untraceable import Untraceable

Element = Traced | float  # of the inner function; or a number that no parameter goes into

# Arrays made by these are followed outside the inner function too, to find their zeros.
_KEEPING_ZEROS = {np.add, np.subtract, np.multiply, np.negative, WHERE, STACK}


class Elements:
    """Writes the `inner` recording, whose first parameters are these placeholders.

    Attributes:
        captured: what its further parameters stand for, each in the shape of the `rows`.
        tables: the numbers that its STAIRS and TAKE nodes look up.
    """

    def __init__(self, outer: Recorder, placeholders: Sequence[Traced], rows: Shape) -> None:
        self._outer, self._rows, self.inner = outer, rows, Recorder()
        self.inner.most_nodes = 4 * outer.most_nodes
        self.captured: list[Traced] = []
        self.tables: list[float] = []
        self.parameter_count = 0
        self._wholes: dict[int, Element] = {own.node: self._parameter() for own in placeholders}
        self._elements: dict[tuple[int, int], Element] = {}
        self._matrices: dict[int, Any] = {}
        self._inside = set(self._wholes)  # the nodes that read a placeholder
        self._arrays: set[int] = set()  # and those that are not one number
        for node, (operation, *arguments) in enumerate(outer.nodes):
            read = arguments
            if operation in LEAVES:
                read = outer.stacks[arguments[0]].ravel().tolist() if operation is STACK else []
            if not self._inside.isdisjoint(read):
                self._inside.add(node)
            is_array = operation in (LOAD, STACK, LINEAR) or isinstance(operation, Transform)
            if is_array or (operation is not SUM and not self._arrays.isdisjoint(read)):
                self._arrays.add(node)

    def _parameter(self) -> Traced:
        self.parameter_count += 1
        return Traced(self.inner, self.inner.add((PARAMETER, self.parameter_count - 1)))

    def all_of(self, array: Traced) -> list[Element]:
        """The elements of an array, flattened."""
        return self._all(array.node, array.size)

    def _all(self, node: int, size: int) -> list[Element]:
        return [self._element(node, place, size) for place in range(size)]

    def whole(self, node: int) -> Element:
        """For a node that is one number in each of the problems."""
        if node not in self._wholes:
            self._wholes[node] = (
                self._inside_whole(node) if node in self._inside else self._outside(node)
            )
        return self._wholes[node]

    def _outside(self, node: int) -> Element:
        operation, number, *_ = self._outer.nodes[node]
        own = Traced(self._outer, node, self._rows)
        if operation is LITERAL:  # an exponent, which has to stay part of the structure
            return Traced(self.inner, self.inner.add((LITERAL, number)))
        if operation is CONSTANT:
            return float(self._outer.constants[number])
        if node not in self._arrays and not own.is_variable():
            return float(self._outer.value(node, ()))
        self.captured.append(own)
        return self._parameter()

    def _inside_whole(self, node: int) -> Element:
        operation, *arguments = self._outer.nodes[node]
        if operation is MARK:
            return self.whole(arguments[0])
        if operation is SUM and not self._rows:
            summand, domain = arguments
            size = self._outer.sizes[self._outer.nodes[domain][1]]
            is_largest = self._outer.nodes[summand][0] is LARGEST
            terms = self._all(self._outer.nodes[summand][1] if is_largest else summand, size)
            return functools.reduce(
                functools.partial(self._apply, np.maximum if is_largest else np.add), terms
            )
        if operation in (SUM, STACK) or isinstance(operation, Transform):
            raise Untraceable("it mixes the rows of the problems that it hands to a solver")
        return self._apply(operation, *map(self.whole, arguments))

    def _element(self, node: int, place: int, size: int) -> Element:
        if node not in self._arrays:
            return self.whole(node)
        if (node, place) not in self._elements:
            self._elements[node, place] = self._new_element(node, place, size)
        return self._elements[node, place]

    def _new_element(self, node: int, place: int, size: int) -> Element:
        outer = self._outer
        operation, *arguments = outer.nodes[node]
        if operation is STACK:
            return self.whole(int(outer.stacks[arguments[0]].flat[place]))
        if node not in self._inside and operation not in _KEEPING_ZEROS:
            own = outer.rearranged(Traced(outer, node, (size,)), operator.itemgetter(place))
            return self.whole(own.node) if isinstance(own, Traced) else float(own)
        if isinstance(operation, Transform):
            return self._of_transform(node, place)
        if operation is WHERE:
            condition = self._element(arguments[0], place, size)
            if isinstance(condition, float):
                return self._element(arguments[1 if condition else 2], place, size)
        return self._apply(operation, *(self._element(each, place, size) for each in arguments))

    def _apply(self, operation: Operation, *operands: Element) -> Element:
        zeros = [isinstance(operand, float) and operand == 0 for operand in operands]
        if isinstance(operation, np.ufunc) and all(isinstance(each, float) for each in operands):
            return float(operation(*operands))
        if operation is np.multiply and any(zeros):
            return 0.0
        if operation is np.add and any(zeros):
            return operands[zeros[0]]
        if operation in (STAIRS, TAKE) and not self.tables:
            self.tables = [*self._outer.constants]  # among which the node's own table lies
        return self.inner.apply(operation, *operands)

    def _sum_of_products(self, pairs: Any) -> Element:
        products = (self._apply(np.multiply, *pair) for pair in pairs)
        return functools.reduce(functools.partial(self._apply, np.add), [0.0, *products])

    def _of_transform(self, node: int, place: int) -> Element:
        transform, *nodes = self._outer.nodes[node]
        arrays = [Traced(self._outer, *pair) for pair in zip(nodes, transform.shapes, strict=True)]
        variable = [at for at, array in enumerate(arrays) if array.is_variable()]

        def element(at: int, flat_place: Any) -> Element:
            return self._element(nodes[at], int(flat_place), arrays[at].size)

        if len(variable) == 1 and variable[0] in transform.linear_in:
            if node not in self._matrices:
                self._matrices[node] = matrix_of(transform, arrays, variable[0])
            row = self._matrices[node][place]
            return self._sum_of_products(
                (float(row[column]), element(variable[0], column)) for column in np.flatnonzero(row)
            )
        if type(transform) is Product:
            *stack, row, column = np.unravel_index(place, transform.shape)
            left, right = (np.arange(a.size).reshape(a.shape)[*stack] for a in arrays)
            pairs = zip(left[row], right[:, column], strict=True)
            return self._sum_of_products((element(0, i), element(1, j)) for i, j in pairs)
        if type(transform) is Search:
            edges, value = self.all_of(arrays[0]), element(1, place)
            return self._sum_of_products((1.0, self._apply(np.less_equal, e, value)) for e in edges)
        if type(transform) is Pick:
            return self._looked_up(arrays[0], element(1, place))
        raise Untraceable("it solves a problem, or mixes rows, inside what it hands to a solver")

    def _looked_up(self, table: Traced, index: Element) -> Element:
        """table[index], and NaN beyond its end."""
        if table.is_variable():
            found: Element = math.nan
            for place, entry in enumerate(self.all_of(table)):
                found = self._apply(WHERE, self._apply(np.equal, index, float(place)), entry, found)
            return found
        size = float(table.size)
        safe = self._apply(WHERE, self._apply(np.less, index, size), index, size)
        self.tables = self.tables or [*self._outer.constants]
        first = float(len(self.tables))
        self.tables += [*np.ravel(table.value()).tolist(), math.nan]
        return self._apply(TAKE, self._apply(np.maximum, safe, 0.0), first)
