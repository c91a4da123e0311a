"""The gradient of one number by reverse mode, through sums and transforms too.

`Graph.gradient` differentiates each row by each parameter, which a fit needs, and takes every
parameter through a transform by itself. A sampler needs only the gradient of the total. Here that
costs a few evaluations however many parameters there are.

A node's *adjoint* is the derivative of the total by that node: one for each row, if it has rows.
"""

import heapq
import math
from typing import NamedTuple

from ..nodes import BUFFER, LEAVES, PARAMETER, STEPS, SUM, VECTOR
from ..tracing.traced import Traced
from ..transforms.base import Transform
from ..untraceable import Untraceable
from .graph import ALL_PARAMETERS, Graph


class Gradient(NamedTuple):
    """Nodes for the derivatives by the parameters. Where a parameter has both, they add up.

    Attributes:
        by_scalar: for those that the recording reads one by one, by their numbers.
        by_vector: rows, one for each parameter, for those that it reads as long arrays; or None.
    """

    by_scalar: dict[int, int]
    by_vector: int | None


def reverse_gradient(graph: Graph, total: int) -> Gradient:
    """Of a scalar node."""
    with graph.differentiating():
        return _Sweep(graph).run(total)


class _Sweep:
    """Visits each node after all that read it, and hands its adjoint on to what it reads."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._adjoints: dict[int, int] = {}
        self._domains: dict[int, int | None] = {}  # of each node's rows; None for a scalar
        self._pending: list[int] = []  # a heap, of numbers negated so that the highest comes first
        self._by_scalar: dict[int, int] = {}

    def run(self, total: int) -> Gradient:
        graph, by_vector = self._graph, None
        self._add(total, graph.one, None)
        while self._pending:
            node = -heapq.heappop(self._pending)
            adjoint, (operation, *arguments) = self._adjoints[node], graph.nodes[node]
            if operation is PARAMETER:
                self._add_to_parameter(arguments[0], adjoint)
            elif operation is VECTOR:
                by_vector = adjoint
            elif operation is SUM:
                self._add(arguments[0], graph.product(adjoint, graph.shares(node)), arguments[1])
            elif operation is BUFFER:
                self._add(arguments[0], adjoint, arguments[1])
            elif isinstance(operation, Transform):
                self._through_transform(node, adjoint)
            elif operation not in LEAVES and operation not in STEPS:
                for argument, partial in graph.partials(node, by_rows=False):
                    self._add(argument, graph.product(adjoint, partial), self._domains[node])
        return Gradient(self._by_scalar, by_vector)

    def _add(self, node: int, share: int, domain: int | None) -> None:
        """Add to a node's adjoint. A scalar that all the rows of a domain read gets their sum."""
        graph = self._graph
        if share == graph.zero or not graph.depends[node]:
            return
        if domain is not None and not graph.is_rows[node] and graph.nodes[node][0] is not BUFFER:
            share, domain = graph.summed(share, domain), None
        if node not in self._adjoints:
            heapq.heappush(self._pending, -node)
        self._adjoints[node] = graph.plus(self._adjoints.get(node, graph.zero), share)
        self._domains[node] = domain

    def _add_to_parameter(self, number: int, share: int) -> None:
        so_far = self._by_scalar.get(number, self._graph.zero)
        self._by_scalar[number] = self._graph.plus(so_far, share)

    def _through_transform(self, node: int, adjoint: int) -> None:
        graph = self._graph
        transform, *stored = graph.nodes[node]
        weights, result = Traced(graph, adjoint), Traced(graph, node)
        arguments = [Traced(graph, graph.unbuffered(argument)) for argument in stored]
        places = [place for place, argument in enumerate(stored) if graph.depends[argument]]
        shares = [transform.adjoint(place, weights, result, arguments) for place in places]
        if any(share is None for share in shares):
            self._by_forward_mode(node, adjoint)
            return
        for place, share in zip(places, shares, strict=True):
            domain = graph.domain(math.prod(transform.shapes[place]))
            self._add(stored[place], graph.operand(share).node, domain)

    def _by_forward_mode(self, node: int, adjoint: int) -> None:
        """For a transform with no rule for its adjoint, such as a solver."""
        graph, domain = self._graph, self._domains[node]
        if graph.depends[node] == ALL_PARAMETERS:
            raise Untraceable("it mixes the rows of a model that has a long array of parameters")
        assert domain is not None
        for number, slope in graph.gradient(node).items():
            self._add_to_parameter(number, graph.summed(graph.product(adjoint, slope), domain))
