"""The derivatives of an inner function, by forward mode, and the places at which it jumps."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..derivatives.graph import Graph
from ..nodes import LEAVES, LITERAL, PARAMETER, PRODUCT, STAIRS, STEPS, Node, Operation, read_by
from ..tracing.traced import Traced
from .inner import InnerFunction

# The groups of an inner graph's parameters, in their order. A seed is the derivative of an input.
STATE, CAPTURED, DIRECTION, STATE_SEEDS, CAPTURED_SEEDS = range(5)

# Their derivatives are finite, so 0 times one of them needs no test.
_POLYNOMIAL = (np.add, np.subtract, np.multiply)

# These become roundings of a quotient, which are quick and have switches.
_BY_ROUNDING: dict[Operation, Any] = {
    np.floor_divide: lambda a, b: np.floor(a / b),
    np.remainder: lambda a, b: a - b * np.floor(a / b),
    np.fmod: lambda a, b: a - b * np.trunc(a / b),
}

# For each operation that is not smooth, from its result f and its arguments: a step function that
# changes where it is not, and a smooth function whose value is the same at each such change.
_JUMPS: dict[Operation, Any] = {
    np.less: lambda f, a, b: (f, a - b),
    np.less_equal: lambda f, a, b: (f, a - b),
    np.floor: lambda f, a: (f, a),
    np.rint: lambda f, a: (f, a),
    np.trunc: lambda f, a: (f, a),
    STAIRS: lambda f, a, *_: (f, a),
    np.copysign: lambda f, a, b: (b < 0, b),
}
_CORNERS: dict[Operation, Any] = {
    np.minimum: lambda f, a, b: (a < b, a - b),
    np.maximum: lambda f, a, b: (a < b, a - b),
    np.absolute: lambda f, a: (a < 0, a),
}


class Switch(NamedTuple):
    """A place at which a function is not smooth. The fields are nodes."""

    step: int  # changes there
    level: int  # is smooth, and always has the same value there
    is_jump: bool  # or else the function is continuous


class InnerGraph(Graph):
    """Attributes:
    outputs: the nodes of the function's values.
    switches: all those that its state or a captured value moves.
    """

    def __init__(self, function: InnerFunction) -> None:
        self._rough: list[int] = []
        super().__init__()
        size, captured = function.state_size, function.captured_size
        self.group_sizes = size, captured, size + 1, size, captured
        self.constant_count = function.constant_count
        self.outputs = self.absorb(function.nodes, function.outputs)
        self.switches = [self._switch_at(node) for node in self._rough.copy()]

    def _intern(self, node: Node) -> int:
        is_new, number = len(self.nodes), super()._intern(node)
        is_rough = node[0] in _JUMPS or node[0] in _CORNERS
        if number == is_new and is_rough and self.depends[number] and not self._differentiating:
            self._rough.append(number)
        return number

    def _simplified(self, node: Node) -> int:
        operation, *arguments = node
        if operation in _BY_ROUNDING:
            return int(_BY_ROUNDING[operation](*(Traced(self, each) for each in arguments)).node)
        if operation is np.power and self.nodes[arguments[1]][0] is not LITERAL:
            return self._real_power(*(Traced(self, argument) for argument in arguments))
        return super()._simplified(node)

    def _switch_at(self, node: int) -> Switch:
        operation, *arguments = self.nodes[node]
        rule = _JUMPS.get(operation) or _CORNERS[operation]
        if operation is np.floor and self.nodes[arguments[0]][0] is STAIRS:  # a table of steps
            arguments = [self.nodes[arguments[0]][1]]
        step, level = rule(*(Traced(self, each) for each in (node, *arguments)))
        # A STAIRS by itself picks a piece of a curve, which is continuous.
        return Switch(step.node, level.node, operation in _JUMPS and operation is not STAIRS)

    def numbers_of(self, group: int) -> range:
        """Those of a group's parameters."""
        first = sum(self.group_sizes[:group])
        return range(first, first + self.group_sizes[group])

    def reads(self, node: int, numbers: range) -> bool:
        """Whether a node depends on any of these parameters."""
        return bool(self.depends[node] >> numbers.start & (1 << len(numbers)) - 1)

    def tangents(self, nodes: Sequence[int]) -> list[int]:
        """Their derivatives along the seeds."""
        inputs = [*self.numbers_of(STATE), *self.numbers_of(CAPTURED)]
        seeds = [*self.numbers_of(STATE_SEEDS), *self.numbers_of(CAPTURED_SEEDS)]
        return self._along(nodes, dict(zip(inputs, seeds, strict=True)))

    def along_direction(self, nodes: Sequence[int]) -> list[int]:
        """Their derivatives along the direction, which is one of the state and then the time."""
        inputs = [*self.numbers_of(STATE), self.numbers_of(CAPTURED).start]
        return self._along(nodes, dict(zip(inputs, self.numbers_of(DIRECTION), strict=True)))

    def _along(self, nodes: Sequence[int], seeds: dict[int, int]) -> list[int]:
        """`seeds` has, for the number of a parameter, the number of the one that is its slope."""
        slopes: dict[int, int] = {}
        for node in read_by(self.nodes, nodes):
            operation, *arguments = self.nodes[node]
            if operation is PARAMETER and arguments[0] in seeds:
                slopes[node] = self.add((PARAMETER, seeds[arguments[0]]))
            elif operation not in LEAVES and operation not in STEPS:
                if terms := self._chain_rule(node, slopes):
                    slopes[node] = functools.reduce(lambda a, b: self.add((np.add, a, b)), terms)
        return [slopes.get(node, self.zero) for node in nodes]

    def _chain_rule(self, node: int, slopes: dict[int, int]) -> list[int]:
        with self.differentiating():
            partials = self.partials(node, by_rows=False)
        times = np.multiply if self.nodes[node][0] in _POLYNOMIAL else PRODUCT
        return [
            self.add((times, partial, slopes[argument]))
            for argument, partial in partials
            if argument in slopes and partial != self.zero
        ]


@functools.lru_cache(maxsize=256)
def graph_of(function: InnerFunction) -> InnerGraph:
    """Made once for each."""
    return InnerGraph(function)
