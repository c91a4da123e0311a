"""Everything that follows from the structure of a recording: derivatives and tapes, made once."""

import functools
import math
import threading
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from plugfit.kernels import Ints

from ..derivatives.graph import Graph
from ..nodes import CHOICES, LOAD, PRODUCT, SUM, WHERE, Node
from . import tape
from .layout import LINK_WORDS
from .tape import Request

MULTIPLIERS = -1  # inputs from here down weight each term's curvature, in place of the term


class Structure(NamedTuple):
    """A recording without its constants and data. Equal ones share a `Program`."""

    nodes: tuple[Node, ...]
    outputs: tuple[int, ...]  # the terms; for complex ones, their real and imaginary parts
    domain: int  # of their rows
    k: int  # the number of parameters
    squared: bool
    is_whitened: bool  # the outputs are yet to be multiplied by a matrix
    varying: tuple[int, ...]  # the arrays that differ between data sets


class Stage(NamedTuple):
    """A tape of one pass over the rows."""

    code: Ints
    is_largest: list[bool]  # for each of its sums
    folds: bool  # whether it also gives a factor


class Program:
    """The derivatives of a structure, and its tapes, each written when it is first wanted.

    Attributes:
        inputs: the recorder's numbers of the arrays that it reads, in the order of their links.
        columns: for each output, its derivative by each parameter, and then itself.
        verified: an evaluator of this structure has agreed with a plain call.
    """

    def __init__(self, structure: Structure) -> None:
        self.structure, nodes, k = structure, structure.nodes, structure.k
        self.graph = graph = Graph()
        self.k, self.squared = k, structure.squared
        *self.outputs, self.domain = graph.absorb(nodes, (*structure.outputs, structure.domain))
        self.multipliers = [
            graph.add((LOAD, MULTIPLIERS - part)) if structure.is_whitened else term
            for part, term in enumerate(self.outputs)
        ]
        self.inputs = [node[1] for node in graph.nodes if node[0] is LOAD]
        self._inputs = tape.Inputs(self.inputs, structure.varying)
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

    @functools.cached_property
    def has_separate_rows(self) -> bool:
        """Whether each term can be computed from its own row of one data set."""
        structure, nodes = self.structure, self.structure.nodes
        summed = (nodes[node[-1]] for node in nodes if node[0] is SUM)
        return not (structure.is_whitened or structure.varying or nodes[structure.domain] in summed)

    @property
    def domain_link(self) -> int:
        """Where the links hold the number of the terms' rows."""
        _, number = self.graph.nodes[self.domain]
        return int(LINK_WORDS * len(self.inputs) + number)

    def _linear_parameters(self) -> tuple[int, ...]:
        """A set of parameters, picked in order, whose derivatives read none of that set."""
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
        """The sum over rows and outputs of a·b."""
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
        """What the Evaluator's method of this name has to compute."""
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
        # What remains is "expansions", whose lower part is [S, s].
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


cached_program: Callable[[Structure], Program] = functools.lru_cache(maxsize=256)(Program)
