"""Everything that follows from the structure of a recording: derivatives and tapes, made once."""

import functools
import math
import threading
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from plugfit.kernels import Ints

from ..derivatives.graph import Graph
from ..nodes import CHOICES, DOMAIN, LOAD, PRODUCT, SUM, WHERE, Node
from . import tape
from .tape import Request

MULTIPLIERS = -1  # inputs from here down weight each term's curvature, in place of the term


class Stage(NamedTuple):
    code: Ints
    is_largest: list[bool]  # for each of its sums
    folds: bool


class Program:
    """The terms `outputs` (two nodes for complex ones) of k parameters, over one domain."""

    def __init__(
        self,
        nodes: tuple[Node, ...],
        outputs: tuple[int, ...],
        k: int,
        squared: bool,
        mixed: bool,
        varying: tuple[int, ...],
    ) -> None:
        self.graph = graph = Graph()
        self.k, self.squared = k, squared
        *self.outputs, self.domain = graph.absorb(nodes, outputs)
        self.multipliers = [
            graph.add((LOAD, MULTIPLIERS - part)) if mixed else term
            for part, term in enumerate(self.outputs)
        ]
        self.inputs = [node[1] for node in graph.nodes if node[0] is LOAD]
        self._inputs = tape.Inputs(self.inputs, varying)
        self._has_no_sums = all(node[0] is not SUM for node in graph.nodes)
        self.smooth = not graph.kinked
        # Unlike `smooth`, this also rules out choices that the data alone make.
        self.is_analytic = CHOICES.isdisjoint(node[0] for node in (*nodes, *graph.nodes))
        self.columns = [
            [*(graph.gradient(term).get(j, graph.zero) for j in range(k)), term]
            for term in self.outputs
        ]
        self.linear = self._linear_parameters()
        self.verified = False
        self.tapes: dict[str, Ints] = {}
        self._staged: dict[str, list[Stage]] = {}
        self._lock = threading.Lock()

    def _linear_parameters(self) -> tuple[int, ...]:
        chosen, curved = 0, self.graph.kinked
        for j in range(self.k):
            reads = functools.reduce(int.__or__, (self.graph.depends[c[j]] for c in self.columns))
            if not (curved >> j & 1 or reads & (chosen | 1 << j)):
                chosen, curved = chosen | 1 << j, curved | reads
        return tuple(j for j in range(self.k) if chosen >> j & 1)

    def code(self, name: str) -> Ints:
        """The tape for one of the Evaluator's methods."""
        with self._lock:
            if name not in self.tapes:
                self.tapes[name] = tape.write(self.graph, self._request(name), self._inputs, {})
            return self.tapes[name]

    def staged(self, name: str) -> list[Stage]:
        """The same work as tapes of one pass each, so that threads can share the rows.

        All but the last give room for a factor and then sums, which later ones take as parameters.
        """
        with self._lock:
            if name not in self._staged:
                request, known, stages = self._request(name), dict[int, int](), []
                passes, width = tape.plan(self.graph, request), (self.k + 1) ** 2
                for domain, sums in passes:
                    folds = request.folds if self._has_no_sums else ()
                    partial = Request(domain, list(enumerate(sums, width)), folds)
                    code = tape.write(self.graph, partial, self._inputs, known)
                    stages.append(Stage(code, [*map(self.graph.is_largest, sums)], bool(folds)))
                    known |= {node: self.k + len(known) + i for i, node in enumerate(sums)}
                if request.folds and not (stages and stages[-1].folds):
                    partial = Request(self.domain, folds=request.folds)
                    code = tape.write(self.graph, partial, self._inputs, known)
                    stages.append(Stage(code, [], True))
                code = tape.write(self.graph, request._replace(folds=()), self._inputs, known)
                self._staged[name] = [*stages, Stage(code, [], False)]
            return self._staged[name]

    def _sum(self, a: list[int], b: list[int]) -> int:
        graph = self.graph
        products = functools.reduce(graph.plus, map(graph.product, a, b))
        return graph.zero if products == graph.zero else graph.summed(products, self.domain)

    def _cost(self) -> int:
        graph = self.graph
        terms = [graph.add((PRODUCT, t, t)) if self.squared else t for t in self.outputs]
        cost = graph.add((SUM, functools.reduce(graph.plus, terms), self.domain))
        infinity = graph.constant(math.inf)
        finite = graph.add((np.less, graph.add((np.absolute, cost)), infinity))
        return graph.add((WHERE, finite, cost, infinity))

    def _request(self, name: str) -> Request:
        graph, k, columns = self.graph, self.k, self.columns
        half = [graph.constant(0.5)] * len(columns)
        weights = self.multipliers if self.squared else half

        def half_slope(j: int) -> int:
            return self._sum(weights, [column[j] for column in columns])

        if name == "terms":
            return Request(self.domain, stores=self.outputs)
        if name == "jacobians":
            return Request(self.domain, stores=[c[j] for j in range(k + 1) for c in columns])
        if name == "costs":
            return Request(self.domain, [(0, self._cost())])
        if name == "gradients":
            slopes = [graph.product(graph.constant(2), half_slope(j)) for j in range(k)]
            return Request(self.domain, list(enumerate([*slopes, self._cost()])))
        if name == "factors":
            return Request(self.domain, folds=columns)
        scalars = []
        for i in range(k):
            rows = [graph.gradient(column[i]) for column in columns]
            for j in sorted({j for row in rows for j in row if j >= i}):
                entry = self._sum(weights, [row.get(j, graph.zero) for row in rows])
                scalars += [((k + 1 + a) * (k + 1) + b, entry) for a, b in {(i, j), (j, i)}]
        if self.squared:
            return Request(self.domain, scalars, columns)
        scalars += [((k + 1 + j) * (k + 1) + k, half_slope(j)) for j in range(k)]
        return Request(self.domain, [*scalars, (k * (k + 1) + k, self._cost())])


cached_program: Callable[..., Program] = functools.lru_cache(maxsize=256)(Program)


@functools.lru_cache(maxsize=64)
def folding_code(width: int) -> Ints:
    """A tape that folds `width` stored columns into a factor."""
    graph = Graph()
    columns = [graph.add((LOAD, j)) for j in range(width)]
    return tape.write(
        graph, Request(graph.add((DOMAIN, 0)), folds=[columns]), tape.Inputs([*range(width)]), {}
    )
