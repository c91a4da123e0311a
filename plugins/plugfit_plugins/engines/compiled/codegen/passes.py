"""What a tape is to compute, and the passes over the rows that this takes."""

import collections
import itertools
from collections.abc import Callable, Container, Iterable, Sequence
from typing import NamedTuple

from ..derivatives.graph import Graph
from ..nodes import LEAVES, mixes_rows
from ..transforms.base import Transform

Folds = Sequence[Sequence[int]]  # the columns of [J r]; a second list is for imaginary parts


class Request(NamedTuple):
    """What a tape computes. Rows are those of `domain`."""

    domain: int
    scalars: Sequence[tuple[int, int]] = ()  # (place in the output, node)
    folds: Folds = ()  # their factor starts the output
    stores: Sequence[int] = ()  # one row of the output each
    added: Container[int] = ()  # the places of scalars that are added to a stored row

    @property
    def rows(self) -> list[int]:
        """The nodes that are wanted row by row."""
        return [*itertools.chain(*self.folds), *self.stores]

    @property
    def roots(self) -> list[int]:
        """All the nodes that are wanted."""
        return [*(node for _, node in self.scalars), *self.rows]


class Pass(NamedTuple):
    """One pass over the rows of a domain, and the SUM and BUFFER nodes that it fills.

    Without a domain, the nodes are applications of one transform.
    """

    domain: int | None
    nodes: list[int]


def reach(graph: Graph, nodes: Iterable[int], stop: Callable[[int], bool]) -> list[int]:
    """The nodes and what they read, in order, without going past those for which `stop` holds."""
    found = set(nodes)
    pending = list(found)
    while pending:
        node = pending.pop()
        operation, *arguments = graph.nodes[node]
        if operation not in LEAVES and not stop(node):
            pending += [argument for argument in arguments if argument not in found]
            found.update(arguments)
    return sorted(found)


def _prerequisites(graph: Graph, request: Request, done: set[int]) -> dict[int, frozenset[int]]:
    """For each node that mixes rows, the others that it reads most directly."""
    needs: dict[int, frozenset[int]] = {}
    waiting = {}
    for node in reach(graph, request.roots, done.__contains__):
        operation, *arguments = graph.nodes[node]
        if operation in LEAVES or node in done:
            needs[node] = frozenset()
            continue
        needs[node] = frozenset().union(*(needs[argument] for argument in arguments))
        if mixes_rows(operation):
            waiting[node], needs[node] = needs[node], frozenset([node])
    return waiting


def _by_shared_argument(graph: Graph, transform: Transform, nodes: list[int]) -> list[list[int]]:
    """A product of two arrays has a derivative in each. Taken apart by the array that stays, each
    call has that only once, and takes its FFT only once."""
    choices = [[nodes]] if len(transform.linear_in) < 2 else []
    for place in transform.linear_in:
        groups = collections.defaultdict(list)
        for node in nodes:
            groups[graph.nodes[node][1 + place]].append(node)
        choices.append([*groups.values()])
    return min(choices, key=len)


def plan(graph: Graph, request: Request, known: Iterable[int] = ()) -> list[Pass]:
    """Group that work into passes, as few as its dependence on itself allows."""
    done, passes = set(known), []
    waiting = _prerequisites(graph, request, done)
    while waiting:
        # What can be done together has one domain, or one transform.
        groups = {}
        for node in waiting:
            operation, *_, last = graph.nodes[node]
            groups[node] = operation if isinstance(operation, Transform) else last
        ready = [node for node, needed in waiting.items() if needed <= done]
        unfinished = {groups[node] for node in waiting.keys() - ready}
        group = min((groups[node] for node in ready), key=unfinished.__contains__)
        nodes = [node for node in ready if groups[node] == group]
        if isinstance(group, Transform):
            passes += [Pass(None, some) for some in _by_shared_argument(graph, group, nodes)]
        else:
            passes.append(Pass(group, nodes))
        done.update(nodes)
        waiting = {node: needed for node, needed in waiting.items() if node not in done}
    return passes
