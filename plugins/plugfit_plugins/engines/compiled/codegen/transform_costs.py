"""Refuse the transforms whose exact derivatives would cost more than the Python engine's.

Those of a large Cholesky factor, say, take dozens of products of matrices, where a difference takes
one more factorisation.
"""

import math
from collections.abc import Iterable

from ...vectors import DOUBLE
from ..derivatives.graph import Graph
from ..nodes import read_by
from ..transforms.base import Transform
from ..untraceable import RowsTooCostly

_MOST_BUFFER_BYTES = 2**31
# In multiplications: what a plain call spends in Python, and on each element that it transforms.
_CALL_WORK, _ELEMENT_WORK = 400_000, 50
CALLS_PER_PARAMETER = 2  # that the Python engine makes, for each of the compiled engine's steps


def transforms_for(graph: Graph, nodes: Iterable[int]) -> list[Transform]:
    """Those that these nodes need."""
    operations = (graph.nodes[node][0] for node in read_by(graph.nodes, nodes, whole=True))
    return [operation for operation in operations if isinstance(operation, Transform)]


def check_memory(first_order: list[Transform], k: int) -> None:
    """Each takes about two buffers, and the second derivatives k/2 times as many."""
    if DOUBLE * (k + 2) * sum(math.prod(each.shape) for each in first_order) > _MOST_BUFFER_BYTES:
        raise RowsTooCostly("it mixes so many rows that their derivatives would fill the memory")


def check_work(for_values: list[Transform], for_step: list[Transform], calls: int) -> None:
    """Compare the transforms of one step of a fit with so many plain calls."""
    elements = sum(math.prod(each.shapes[0]) for each in for_values)
    call = _CALL_WORK + _ELEMENT_WORK * elements + sum(each.work for each in for_values)
    if sum(each.work for each in for_step) > calls * call:
        raise RowsTooCostly("its matrices are so large that differences are quicker")
