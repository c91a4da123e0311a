"""What each of the Evaluator's methods has to compute, as nodes of a graph."""

import functools
import itertools
import math
from typing import NamedTuple

import numpy as np

from ..derivatives.graph import Graph
from ..derivatives.reverse import reverse_gradient
from ..nodes import PRODUCT, SUM, WHERE
from .passes import Request

Scalars = list[tuple[int, int]]  # pairs of a place in the output and a node


class Requests(NamedTuple):
    """For the terms of one recording.

    Attributes:
        columns: for each output, its derivative by each parameter, and then itself. Without the
            derivatives, only its terms, costs and gradients can be asked for.
    """

    graph: Graph
    columns: list[list[int]]
    domain: int
    squared: bool
    k: int

    def for_method(self, name: str, by_normal_equations: bool) -> Request:
        """With normal equations, the upper triangle of [J r]ᵀ[J r] stands in the factor's place."""
        graph, k, columns = self.graph, self.k, self.columns
        if name == "terms":
            return Request(self.domain, stores=[column[-1] for column in columns])
        if name == "jacobians":
            return Request(self.domain, stores=[c[j] for j in range(k + 1) for c in columns])
        if name == "curvatures":
            return Request(
                self.domain, stores=[*itertools.chain(*self.second_derivatives().values())]
            )
        if name == "costs":
            return Request(self.domain, [(0, self._cost())])
        if name == "gradients" and graph.sizes:  # it has transforms
            return self._by_reverse_mode()
        if name == "gradients":
            slopes = [graph.product(graph.constant(2), self._half_slope(j)) for j in range(k)]
            return Request(self.domain, list(enumerate([*slopes, self._cost()])))
        scalars = self._weighted_curvatures() if name == "expansions" else []
        if name == "expansions" and not self.squared:
            scalars += [(self._place(k + 1 + j, k), self._half_slope(j)) for j in range(k)]
            return Request(self.domain, [*scalars, (self._place(k, k), self._cost())])
        if by_normal_equations:
            return Request(self.domain, scalars + self._normal_equations())
        return Request(self.domain, scalars, folds=columns)

    def _place(self, row: int, column: int) -> int:
        """In a flattened factor or expansion."""
        return row * (self.k + 1) + column

    def _weighted_sum(self, derivatives: list[int]) -> int:
        """Half the cost's share of a derivative of each output, summed over the rows."""
        graph = self.graph
        weights = [column[-1] if self.squared else graph.constant(0.5) for column in self.columns]
        products = functools.reduce(graph.plus, map(graph.product, weights, derivatives))
        return graph.zero if products == graph.zero else graph.summed(products, self.domain)

    def _half_slope(self, j: int) -> int:
        return self._weighted_sum([column[j] for column in self.columns])

    def _by_reverse_mode(self) -> Request:
        graph, k = self.graph, self.k
        by_scalar, by_vector = reverse_gradient(graph, self._total())
        scalars = [*by_scalar.items(), (k, self._cost())]
        if by_vector is None:
            return Request(self.domain, scalars)
        return Request(graph.domain(k), scalars, stores=[by_vector], added=range(k))

    def _total(self) -> int:
        graph, outputs = self.graph, [column[-1] for column in self.columns]
        terms = [graph.add((PRODUCT, t, t)) if self.squared else t for t in outputs]
        return graph.add((SUM, functools.reduce(graph.plus, terms), self.domain))

    def _cost(self) -> int:
        """The total, with inf where it is not finite."""
        graph, cost = self.graph, self._total()
        infinity = graph.constant(math.inf)
        finite = graph.add((np.less, graph.add((np.absolute, cost)), infinity))
        return graph.add((WHERE, finite, cost, infinity))

    def second_derivatives(self) -> dict[tuple[int, int], list[int]]:
        """Those of each output, for the pairs i ≤ j that have any."""
        graph, found = self.graph, {}
        for i in range(self.k):
            rows = [graph.gradient(column[i]) for column in self.columns]
            for j in sorted({j for row in rows for j in row if j >= i}):
                found[i, j] = [row.get(j, graph.zero) for row in rows]
        return found

    def _weighted_curvatures(self) -> Scalars:
        """S, which lies under the factor in an expansion."""
        first_row, scalars = self.k + 1, []
        for (i, j), derivatives in self.second_derivatives().items():
            entry = self._weighted_sum(derivatives)
            scalars += [(self._place(first_row + a, b), entry) for a, b in {(i, j), (j, i)}]
        return scalars

    def _normal_equations(self) -> Scalars:
        """The columns keep their scalar factors, without which their squares could overflow."""
        graph, scalars = self.graph, []
        for i, j in itertools.combinations_with_replacement(range(self.k + 1), 2):
            products = (graph.add((np.multiply, c[i], c[j])) for c in self.columns)
            summand = functools.reduce(lambda a, b: graph.add((np.add, a, b)), products)
            scalars.append((self._place(i, j), graph.add((SUM, summand, self.domain))))
        return scalars
