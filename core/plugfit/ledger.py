"""The account of one run: evaluations spent, the best point so far, and what the report needs."""

import math
from collections.abc import Callable
from typing import Any

import attrs

from .engine.jit import Floats
from .parameters import Parameters
from .part import FROM_USER


class Halt(BaseException):
    """Ends an optimizer's run. Not an Exception, so that no `except Exception` swallows it."""


@attrs.frozen
class Progress:
    """What a callback gets, each time that the best point improves."""

    values: dict[str, Any]
    x: Floats
    cost: float
    evaluations: int


class Ledger:
    spent = 0
    best_cost = math.inf
    workers: int | None = 1  # within a batch or a worker, a fit must not send out work itself
    rng: Any = None
    constraint: Callable[[Floats], Floats] | None = None
    halted: str | None = None  # "budget" or "callback"

    def __init__(
        self,
        parameters: Parameters,
        budget: float,
        callback: Callable[[Progress], Any] | None = None,
        keep_path: bool = False,
    ) -> None:
        self.parameters, self.budget, self.callback = parameters, budget, callback
        self.best, self.is_watched = parameters.start, callback is not None or keep_path
        self.path: list[tuple[Floats, float]] | None = [] if keep_path else None
        self.ran: dict[type, Any] = {}  # the optimizers, in order
        self.notes: list[str] = []
        self.flags: list[str] = []
        self.details: dict[str, Any] = {}

    def halt(self, why: str) -> Halt:
        self.halted = why
        return Halt()

    def improve(self, point: Floats, cost: float) -> None:
        self.best_cost, self.best = cost, point.copy()
        if self.path is not None:
            self.path.append((self.best, float(cost)))
        if self.callback is not None:
            progress = Progress(
                self.parameters.values(self.best), point.copy(), float(cost), self.spent
            )
            try:
                answer = self.callback(progress)
            except StopIteration:
                answer = True
            except Exception as error:
                setattr(error, FROM_USER, True)
                raise
            if answer:
                raise self.halt("callback")
