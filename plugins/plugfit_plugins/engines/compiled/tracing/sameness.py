"""Whether two nodes of a recording are the same computation."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

import numpy as np

from ..nodes import CONSTANT, LEAVES, LOAD, STACK

if TYPE_CHECKING:
    from .recorder import Recorder


def are_same(recorder: Recorder, a: int, b: int) -> bool:
    """Their constants and arrays count by value."""
    pairs, seen = [(a, b)], set[tuple[int, int]]()
    while pairs:
        (kind, *first), (other, *second) = (recorder.nodes[node] for node in pairs.pop())
        if kind != other or (kind in LEAVES and not _are_equal(recorder, kind, *first, *second)):
            return False
        new = () if kind in LEAVES else set(zip(first, second, strict=True)) - seen
        pairs += [pair for pair in new if pair[0] != pair[1]]
        seen.update(new)
    return True


def _are_equal(recorder: Recorder, kind: str, a: int, b: int) -> bool:
    """For two leaves of this kind, with these numbers."""
    if a == b or kind not in (CONSTANT, LOAD, STACK):
        return a == b
    if kind is LOAD:
        if a in recorder.batches or b in recorder.batches:
            return False
        recorder.has_looked = True
        recorder.looked_at |= {a, b}
    if kind is STACK:
        members = recorder.stacks[a].ravel().tolist(), recorder.stacks[b].ravel().tolist()
        return len(members[0]) == len(members[1]) and all(
            map(functools.partial(are_same, recorder), *members)
        )
    table: Any = recorder.constants if kind is CONSTANT else recorder.arrays
    return np.array_equal(table[a], table[b], equal_nan=True)
