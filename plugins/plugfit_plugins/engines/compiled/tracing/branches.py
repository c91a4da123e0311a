"""Follow both sides of every `if` on a parameter, and join what they give by `np.where`.

Python takes one side at a time, so the code is run once for each *path*: a list of answers.
"""

import functools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..untraceable import Untraceable
from .standin import StandIn

_MOST_PATHS = 32  # every one of them is computed at every point


class _Decision(NamedTuple):
    condition: Any
    answer: bool


class Branches:
    """The paths through one call of a function, or through the body of one loop."""

    def __init__(self) -> None:
        self._waiting: list[list[bool]] = [[]]  # the answers with which a path begins
        self._count = 1  # of the paths found so far
        self._given: list[bool] = []
        self._decisions: list[_Decision] = []

    def paths(self) -> Iterator[None]:
        """Run the code once for each. The first answer to a new question is yes."""
        while self._waiting:
            self._given, self._decisions = self._waiting.pop(), []
            yield

    @property
    def has_decided(self) -> bool:
        """Whether there is more than one path."""
        return self._count > 1

    def repeat_first_path(self) -> None:
        """For one more run, after all the paths."""
        self._given, self._decisions, self._count = [], [], 1

    def decide(self, condition: Any) -> bool:
        """The answer on this path."""
        for decision in self._decisions:
            if decision.condition.is_same(condition):
                return decision.answer
        answers = [decision.answer for decision in self._decisions]
        if len(answers) < len(self._given):
            answer = self._given[len(answers)]
        else:
            answer = True
            self._waiting.append([*answers, False])
            self._count += 1
            if self._count > _MOST_PATHS:
                raise Untraceable(f"it branches on parameters in more than {_MOST_PATHS} ways")
        self._decisions.append(_Decision(condition, answer))
        return answer

    def condition(self) -> Any:
        """Where this path is taken, if no earlier one is. Those cover each answer of no."""
        held = [decision.condition for decision in self._decisions if decision.answer]
        return functools.reduce(np.logical_and, held) if held else True


def merged(conditions: Sequence[Any], values: Sequence[Any]) -> Any:
    """For each row, the value of the first path whose condition holds."""
    first, kind = values[0], type(values[0])
    if all(value is first for value in values):
        return first
    if all(type(value) is kind and isinstance(value, tuple | list | dict) for value in values):
        return _merged_members(conditions, values)
    if not all(
        isinstance(v, StandIn | np.ndarray | np.number | int | float | complex) for v in values
    ):
        raise Untraceable("it branches on a parameter, to choose what is not a number")
    result = values[-1]
    for condition, value in zip(conditions[-2::-1], values[-2::-1], strict=True):
        result = np.where(condition, value, result)
    return result


def _merged_members(conditions: Sequence[Any], values: Sequence[Any]) -> Any:
    first = values[0]
    if any(len(value) != len(first) for value in values):
        raise Untraceable("it branches on a parameter, to choose the length of a list")
    if isinstance(first, dict):
        return {key: merged(conditions, [value[key] for value in values]) for key in first}
    members = [merged(conditions, member) for member in zip(*values, strict=True)]
    return getattr(first, "_make", type(first))(members)
