"""Some descents between two calls of the compiled loop."""

import math

import numpy as np

from plugfit.cost import NO_BATCH
from plugfit.kernels import Floats, Ints, Out1, kernel

from .loop import NOT_STARTED, ROWS, iterate
from .records import as_records
from .state import HISTORY, HISTORY_SIZE, PARAMETER_SIZE

Tape = tuple[int, Ints, Ints, Floats]  # the leading arguments of `plugfit.kernels.run_tape`

_NO_TAPE: Tape = (0, np.zeros((0, 0), np.int64), np.zeros(0, np.int64), np.zeros(0))
_NO_MODELS = np.zeros((0, 0, 0))


@kernel
def _standing(records: Out1) -> tuple[float, float, bool]:
    history = as_records(records[:HISTORY_SIZE], HISTORY)[0]
    cost = history.cost if history.radius else math.inf
    return cost, history.predicted, history.was_full


class Descents:
    """One from each start, whose best point so far is kept in `best`.

    `unfinished` is their number, or NOT_STARTED.
    """

    def __init__(self, starts: Floats, limits: Floats, best: Floats) -> None:
        count, k = starts.shape
        self._records = np.empty(count * (HISTORY_SIZE + k * PARAMETER_SIZE))
        self._best_models, self._queue = np.empty((count, k + 1, k + 1)), np.empty((2, count), int)
        self._limits, self._ceilings = limits, np.empty(count)
        self.restart(starts, best)

    def restart(self, starts: Floats, best: Floats) -> None:
        """Begin again, from as many other starts."""
        self._trials, self._best, self.unfinished = starts.copy(), best, NOT_STARTED

    @property
    def best_costs(self) -> Floats:
        """The cost at each best point."""
        return self._best_models[:, -1, -1]

    def waiting(self) -> tuple[Floats, Ints, Floats | None]:
        """The trials to evaluate, the rows of their starts, and the costs above which they fail."""
        if self.unfinished == NOT_STARTED:
            return self._trials, np.arange(len(self._trials)), None
        some = slice(self.unfinished)
        return self._trials[some], self._queue[ROWS, some], self._ceilings[some]

    def saved(self) -> tuple[Floats, ...]:
        """What `take_back` needs to undo the later steps of a single unfinished descent."""
        return self._records.copy(), self._best_models.copy(), self._trials.copy()

    def take_back(self, saved: tuple[Floats, ...]) -> Floats:
        """Wait again for the model at that time's trial, which it returns."""
        (self._records, self._best_models, self._trials), self.unfinished = saved, 1
        return self._trials

    def standing(self) -> tuple[float, float, bool]:
        """Of a single descent: its best cost, or inf until it has a point to go on from; the fall
        that its waiting trial should bring; and whether that is the model's minimum."""
        return _standing(self._records)

    def step(self, models: Floats, settings: Floats, precision: float) -> None:
        """Make one iteration, given the quadratic models at those trials."""
        self.run(_NO_TAPE, NO_BATCH, 0, settings, precision, models)

    def run(
        self,
        tape: Tape,
        sets: Ints,
        allowed: int,
        settings: Floats,
        precision: float,
        models: Floats = _NO_MODELS,
    ) -> int:
        """Make as many iterations as a loan of the tape allows. Returns the evaluations made."""
        address, code, links, constants = tape
        self.unfinished, spent = iterate(
            address, code, links, constants, sets, allowed, models, self.unfinished, self._trials,
            self._queue, self._ceilings, self._records, self._best_models, self._best,
            self._limits, settings, precision,
        )  # fmt: skip
        return spent
