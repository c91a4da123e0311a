"""Everything that follows from the structure of a recording: derivatives and tapes, made once."""

import functools
import itertools
import threading
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ....kit.allocator import keep_freed_memory
from ...cholesky import MOST_PARAMETERS
from ..derivatives.graph import Graph
from ..nodes import CHEAP, CHOICES, LOAD, SERIES, SUM, Node
from ..transforms.base import Transform
from . import tape, transform_costs
from .layout import LINK_WORDS
from .passes import Request, plan
from .requests import Requests
from .runnable import Runnable, Thresholds

# For one row: a sum or a product, and in such steps exp or the like, and a call of a ufunc's loop.
_STEP_SECONDS, _SERIES_STEPS, _CALL_STEPS = 2e-11, 25, 500


class Structure(NamedTuple):
    """A recording without its constants and data. Equal ones share a `Program`."""

    nodes: tuple[Node, ...]
    outputs: tuple[int, ...]  # the terms; for complex ones, their real and imaginary parts
    domain: int  # of their rows
    k: int  # the number of parameters
    squared: bool
    varying: tuple[int, ...]  # the arrays that differ between data sets
    sizes: tuple[int, ...] = ()  # of the domains, if it has transforms, whose buffers need room
    is_reverse: bool = False  # only the total is differentiated, and not each row


class Stage(NamedTuple):
    """A tape of one pass over the rows."""

    runnable: Runnable
    domain_link: int  # where the links hold the number of its rows
    is_largest: list[bool]  # for each of its sums
    folds: bool  # whether it also gives a factor
    stores: bool  # or rows


class Program:
    """The derivatives of a structure, and its tapes, each written when it is first wanted.

    Attributes:
        inputs: the recorder's numbers of the arrays that it reads, in the order of their links.
        columns: for each output, its derivative by each parameter, and then itself.
        transform_work: the multiplications in the transforms of one step of a fit.
        verified: an evaluator of this structure has agreed with a plain call.
    """

    def __init__(self, structure: Structure) -> None:
        self.structure, nodes, k = structure, structure.nodes, structure.k
        self.graph = graph = Graph(structure.sizes)
        self.k, self.squared = k, structure.squared
        *self.outputs, self.domain = graph.absorb(nodes, (*structure.outputs, structure.domain))
        self.inputs = [node[1] for node in graph.nodes if node[0] is LOAD]
        self._has_no_sums = all(node[0] is not SUM for node in graph.nodes)
        self._has_solvers = any(getattr(node[0], "is_solver", False) for node in graph.nodes)
        self.smooth = not graph.kinked
        # Unlike `smooth`, this also rules out choices that the data alone make.
        self.is_analytic = not graph.has_choices and CHOICES.isdisjoint(node[0] for node in nodes)
        self.columns = self._columns()
        self.linear = () if structure.is_reverse else self._linear_parameters()
        self.verified = False
        self.domain_link = self._link_of(self.domain)
        self.runnables: dict[str, Runnable] = {}
        self._requests = Requests(graph, self.columns, self.domain, self.squared, k)
        self.transform_work = self._checked_transform_work() if structure.sizes else 0
        self.row_seconds = self._row_seconds()
        self._staged: dict[tuple[str, bool], list[Stage]] = {}
        self.thresholds = Thresholds()
        self._lock = threading.Lock()

    def _columns(self) -> list[list[int]]:
        graph = self.graph
        if self.structure.is_reverse:
            return [[term] for term in self.outputs]
        if not self.squared:
            graph.stop_at_logs()
        return [
            [*(graph.gradient(term).get(j, graph.zero) for j in range(self.k)), term]
            for term in self.outputs
        ]

    @functools.cached_property
    def has_separate_rows(self) -> bool:
        """Whether each term can be computed from its own row of one data set."""
        structure, nodes = self.structure, self.structure.nodes
        summed = (nodes[node[-1]] for node in nodes if node[0] is SUM)
        return not (structure.sizes or structure.varying or nodes[structure.domain] in summed)

    def _link_of(self, domain: int) -> int:
        """Where the links hold the number of a domain's rows."""
        _, number = self.graph.nodes[domain]
        return int(LINK_WORDS * len(self.inputs) + number)

    def _linear_parameters(self) -> tuple[int, ...]:
        """A set of parameters, picked in order, whose derivatives read none of that set."""
        chosen, curved = 0, self.graph.kinked
        for j in range(self.k):
            reads = functools.reduce(int.__or__, (self.graph.depends[c[j]] for c in self.columns))
            if not (curved >> j & 1 or reads & (chosen | 1 << j)):
                chosen, curved = chosen | 1 << j, curved | reads
        return tuple(j for j in range(self.k) if chosen >> j & 1)

    def _checked_transform_work(self) -> int:
        """That of one step of a fit, which for a likelihood needs the second derivatives."""
        needed = functools.partial(transform_costs.transforms_for, self.graph)
        keep_freed_memory()  # each run borrows its buffers anew
        if self.structure.is_reverse:
            step = self._requests.for_method("gradients", False).roots
            transform_costs.check_memory(needed(step), 0)
            calls = self.k + 1  # for a gradient by differences
        else:
            step = [*itertools.chain(*self.columns)]
            transform_costs.check_memory(needed(step), self.k)
            if not (self.squared or self._has_solvers):
                step += itertools.chain(*self._requests.second_derivatives().values())
            calls = transform_costs.CALLS_PER_PARAMETER * (self.k + 1)
        transform_costs.check_work(needed(self.outputs), needed(step), calls)
        return sum(transform.work for transform in needed(step))

    def _row_seconds(self) -> float:
        """For the first derivatives and their products, in machine code."""
        graph, products = self.graph, (self.k + 1) * (self.k + 2) // 2
        operations = (
            node[0] for node, rows in zip(graph.nodes, graph.is_rows, strict=True) if rows
        )
        steps = sum(
            _SERIES_STEPS if name in SERIES else 1 if name in CHEAP or name is LOAD else _CALL_STEPS
            for name in operations
            if not isinstance(name, Transform)
        )
        steps += self.transform_work // graph.size_of(self.domain) if self.transform_work else 0
        return _STEP_SECONDS * (steps / len(self.outputs) + products)

    @functools.cached_property
    def curved_pairs(self) -> list[tuple[int, int]]:
        """The pairs of parameters by which the terms have a second derivative."""
        with self._lock:
            return list(self._requests.second_derivatives())

    def has_normal_equations(self, name: str) -> bool:
        """Whether the Evaluator's method of this name gives a factor, and tries those first."""
        gives_factor = self.squared and name in ("factors", "expansions")
        # Falling back from them takes a second pass, which is too dear if that solves equations.
        return gives_factor and self.k <= MOST_PARAMETERS and not self._has_solvers

    def runnable(self, name: str) -> Runnable:
        """The tape for one of the Evaluator's methods."""
        with self._lock:
            if name not in self.runnables:
                ways = (True, False) if self.has_normal_equations(name) else (False,)
                inputs = tape.Inputs(self.inputs, self.structure.varying)
                requests = (self._requests.for_method(name, way) for way in ways)
                tapes = [tape.write(self.graph, request, inputs, {}) for request in requests]
                self.runnables[name] = Runnable(np.vstack(tapes), self.thresholds)
            return self.runnables[name]

    def staged(self, name: str, by_normal_equations: bool) -> list[Stage]:
        """The same work as tapes of one pass each, so that threads can share the rows.

        All but the last give room for a factor and then sums, which later ones take as parameters.
        """
        key = name, by_normal_equations
        with self._lock:
            if key not in self._staged:
                self._staged[key] = self._stages_for(self._requests.for_method(*key))
            return self._staged[key]

    def _stages_for(self, request: Request) -> list[Stage]:
        known: dict[int, int] = {}
        # Each row is seen once, so there are none worth keeping for another point.
        inputs, width = tape.Inputs(self.inputs, varying=self.inputs), (self.k + 1) ** 2

        def stage(part: Request, sums: list[int]) -> Stage:
            runnable = Runnable(tape.write(self.graph, part, inputs, known), self.thresholds)
            is_largest = [*map(self.graph.is_largest, sums)]
            link = self._link_of(part.domain)
            return Stage(runnable, link, is_largest, bool(part.folds), bool(part.stores))

        stages = []
        for domain, sums in plan(self.graph, request):
            assert domain is not None  # a recording with transforms is not run in stages
            folds = request.folds if self._has_no_sums else ()
            stages.append(stage(Request(domain, list(enumerate(sums, width)), folds), sums))
            known |= {node: self.k + len(known) + i for i, node in enumerate(sums)}
        if request.folds and not (stages and stages[-1].folds):
            stages.append(stage(Request(self.domain, folds=request.folds), []))
        return [*stages, stage(request._replace(folds=()), [])]


cached_program: Callable[[Structure], Program] = functools.lru_cache(maxsize=256)(Program)
