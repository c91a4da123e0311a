"""The account of one run: evaluations spent, the best point so far, and what the report needs."""

import math
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from ..errors import mark_as_users
from ..inputs.options import Options, Seed
from ..inputs.parameters import Parameters
from ..kernels import Floats
from ..verdict.measure import Constraint

_BUDGET = 50_000  # evaluations for each parameter and one more: enough for any local search

STOP_FLAGS = {
    "budget": "The budget was spent, so this is the best point so far. Raise max_evaluations.",
    "callback": "The callback stopped the fit, so this is the best point so far.",
}


class StopRun(BaseException):
    """Ends an optimizer's run. Not an Exception, so that no `except Exception` swallows it."""


@attrs.frozen
class Progress:
    """What a callback gets, each time that the best point improves.

    `values` has every parameter by name, and `x` the free ones as a vector.
    """

    values: dict[str, Any]
    x: Floats
    cost: float
    evaluations: int


class LazyGenerator:
    """Stands in for a random generator until one is used: making it takes a fifth of a fit."""

    def __init__(self, seed: Seed) -> None:
        self.seed = seed

    def made(self) -> np.random.Generator:
        """The real generator; the same one each time."""
        if not isinstance(self.seed, np.random.Generator):
            self.seed = np.random.default_rng(self.seed)
        return self.seed

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # as pickle asks, before there is a seed
            raise AttributeError(name)
        return getattr(self.made(), name)


class RunState:
    """By default a run has no budget and no watcher, and sends no work to other processes."""

    spent = 0
    budget: float = math.inf
    best_cost = math.inf
    options: Options = {}  # noqa: RUF012 - the user's keywords, which are only read
    workers: int | None = 1
    rng: Any = None
    callback: Callable[[Progress], bool | None] | None = None
    path: list[Floats] | None = None
    constraint: Constraint | None = None
    stopped: str | None = None  # by the "budget" or the "callback"
    # What was raised through the optimizer. One that calls back from C may not pass it on.
    interruption: BaseException | None = None

    def __init__(self, parameters: Parameters) -> None:
        self.parameters, self.best = parameters, parameters.start
        self.ran: dict[type, object] = {}  # the optimizers, in order
        self.notes: list[str] = []
        self.flags: list[str] = []
        self.details: dict[str, Any] = {}

    @classmethod
    def of(cls, parameters: Parameters, options: Options) -> "RunState":
        """As the user's keywords ask."""
        run = cls(parameters)
        run.budget = options.get("max_evaluations") or _BUDGET * (len(parameters.names) + 1)
        run.callback, run.workers = options.get("callback"), options.get("workers")
        run.path = [] if options.get("keep_path") else None
        run.rng = LazyGenerator(options.get("seed"))
        run.options = {**options, "callback": None} if run.callback else options  # to be pickled
        return run

    def stop(self, why: str) -> StopRun:
        """The exception to raise. From now on every evaluation raises it again."""
        self.stopped, self.budget = self.stopped or why, self.spent
        return StopRun()

    def improve(self, point: Floats, cost: float) -> None:
        """Note a new best point, and show it to the callback."""
        self.best_cost, self.best = cost, point.copy()
        if self.path is not None:
            self.path.append(self.best)
        if self.callback is None:
            return
        values = self.parameters.values(self.best)
        try:
            wants_stop = self.callback(Progress(values, point.copy(), float(cost), self.spent))
        except StopIteration:
            wants_stop = True
        except Exception as error:
            mark_as_users(error)
            self.interruption = error
            raise
        if wants_stop:
            raise self.stop("callback")
