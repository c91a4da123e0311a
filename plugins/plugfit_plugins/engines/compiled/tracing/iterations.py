"""Iterations that stop on a tolerance, such as Newton's for Kepler's equation.

A tape has no loops, and a further turn does such an iteration no harm. So it is recorded for a
fixed number of turns: twice those that it takes at the start of the fit, and a few more.
"""

from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any

import numpy as np

from ..nodes import CONSTANT, LEAVES
from ..untraceable import Untraceable
from . import bytecode
from .rows import all_rows

_LOOKS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64)  # each look costs a small compilation
_SPARE_TURNS = 2
_LARGEST_TOLERANCE = 1e-2
_DEPTH = 6  # operations between a condition and its tolerance, as in all(abs(step) < tol * size)
_SIZES = {np.absolute, np.fabs, np.square}


def _is_tolerance(condition: Any) -> bool:
    """Whether it compares the size of something with a small number."""
    recorder, level = condition.recorder, {condition.node}
    has_size = has_small_number = False
    for _ in range(_DEPTH):
        nodes = [recorder.nodes[node] for node in level]
        numbers = (recorder.constants[node[1]] for node in nodes if node[0] is CONSTANT)
        has_small_number |= any(0 < number <= _LARGEST_TOLERANCE for number in numbers)
        has_size |= any(node[0] in _SIZES for node in nodes)
        level = {argument for node in nodes if node[0] not in LEAVES for argument in node[1:]}
    return has_size and has_small_number


class Iterations:
    """Counts the turns of such loops. `at_start` gives a stand-in's values at the fit's start."""

    def __init__(self, at_start: Callable[[Any], Any]) -> None:
        self._at_start = at_start
        self._turns: dict[tuple[FrameType, int], int] = {}  # so far, of each run of a loop
        self._enough: dict[tuple[CodeType, int], int] = {}  # for every run of it

    def decide(self, condition: Any, frame: FrameType) -> bool | None:
        """The answer to a condition in this frame; None unless it ends such a loop."""
        condition = all_rows(condition)
        leaving = bytecode.answer_that_leaves_loop(frame.f_code, frame.f_lasti)
        if leaving is None or not _is_tolerance(condition):
            return None
        run, site = (frame, frame.f_lasti), (frame.f_code, frame.f_lasti)
        turn = self._turns[run] = self._turns.get(run, 0) + 1
        if site not in self._enough:
            if turn > _LOOKS[-1]:
                raise Untraceable(f"it iterates more than {_LOOKS[-1]} times")
            if turn in _LOOKS and np.all(self._at_start(condition) == leaving):
                self._enough[site] = 2 * turn + _SPARE_TURNS
        if turn < self._enough.get(site, np.inf):
            return not leaving
        del self._turns[run]
        return leaving
