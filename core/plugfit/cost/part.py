"""One objective's part of a cost: a data set, a penalty or a prior."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..errors import InputError, PluginError
from ..inputs.arrays import frozen
from ..inputs.capabilities import ObjectiveCapabilities
from ..inputs.joint import offers
from ..inputs.objective import data_of, rebuilt
from ..inputs.parameters import Parameters
from ..kernels import Floats, Ints
from ..protocols import Objective
from .engine import EngineChoice, evaluator_for
from .evaluator import Evaluator
from .terms import Batch, Function, Terms, terms_of

SAMPLE_ROWS = 4096  # stand for a large fit
LARGE_FIT = 8 * SAMPLE_ROWS  # rows, from which such a sample saves time
_GOLDEN = 0.6180339887  # its multiples have the least periodic fractional parts


class CostPart:
    """Attributes:
    terms: the plain function, and `evaluator` the quick one, made by `engine`.
    can: what its objective offers.
    places: of its free parameters among the fit's; None if it has them all.
    others: what `evaluator_of` has made so far, by its arguments.
    """

    def __init__(
        self,
        terms: Terms,
        evaluator: Evaluator,
        engine: EngineChoice,
        can: ObjectiveCapabilities,
        places: Ints | None = None,
    ) -> None:
        self.terms, self.evaluator, self.engine = terms, evaluator, engine
        self.can, self.places = can, places
        self.objective: Any = terms.objective
        self.others: dict[tuple[Function, bool], Evaluator] = {}

    @classmethod
    def of(
        cls,
        objective: Objective,
        parameters: Parameters,
        engine: EngineChoice,
        batch: Batch | None = None,
        names: Mapping[str, str] | None = None,
        label: str = "",
        function: Function = terms_of,
    ) -> "CostPart":
        """With `names`, as a `Member` has them, it is one of several and takes only those."""
        places, squared = None, objective.kind == "residuals"
        if names is not None:
            parameters, places = parameters.restricted(names.values())
        elif parameters.tied:  # which may bring in parameters that the objective does not know
            names = {name: name for name in objective.parameters}
        if (can := offers(objective)).derived_columns and batch:
            batch = {**batch, **can.derived_columns(objective, batch)}
        terms = Terms(objective, parameters, function, squared, names, batch or {}, label)
        return cls(terms, *evaluator_for(terms, engine), can, places)

    def own_points(self, points: Floats) -> Floats:
        """From points of the whole fit, those of its own parameters."""
        return points if self.places is None else points.take(self.places, -1)

    def evaluator_of(self, function: Function, weighted: bool = False) -> Evaluator:
        """An evaluator for any function of the objective and its values, as a sum of squares."""
        if (evaluator := self.others.get((function, weighted))) is not None:
            return evaluator
        objective, parameters, _, _, names, batch, label = self.terms
        if batch and not weighted:
            batch = {name: column for name, column in batch.items() if name != "weights"}
        terms = Terms(objective, parameters, function, True, names, batch, label)
        evaluator = evaluator_for(terms, self.engine)[0]
        if evaluator.compiled and not evaluator.tolerance:  # any other adapts to its points
            self.others[function, weighted] = evaluator
        return evaluator

    def sample(self) -> "CostPart | None":
        """The same on a few of many rows, if each of its rows stands alone."""
        data, count = data_of(self.objective), self.evaluator.count
        if count < LARGE_FIT or self.terms.batch or data is None:
            return None
        if count not in (len(data), 2 * len(data)):  # a complex row counts twice
            return None
        if (evaluator := self.evaluator.on_rows(rows := spread_rows(len(data)))) is None:
            return None
        try:
            return _Sample(self, rows, evaluator, rebuilt(self.objective, data.sample(rows)))
        except (InputError, PluginError):
            return None


class _Sample(CostPart):
    """Some rows of a part. They are picked from its evaluators, so the model sees the whole x."""

    def __init__(self, whole: CostPart, rows: Ints, evaluator: Evaluator, own: Objective) -> None:
        super().__init__(whole.terms._replace(objective=own), evaluator, whole.engine, whole.can)
        self._whole, self._rows = whole, rows

    def evaluator_of(self, function: Function, weighted: bool = False) -> Evaluator:
        picked = self._whole.evaluator_of(function).on_rows(self._rows)
        return picked or super().evaluator_of(function)


@functools.lru_cache(maxsize=8)
def spread_rows(count: int) -> Ints:
    """A sample of rows, uneven so that it cannot fall in step with a period or an image's width."""
    places = np.arange(SAMPLE_ROWS) + np.arange(SAMPLE_ROWS) * _GOLDEN % 1
    return frozen((places * (count / SAMPLE_ROWS)).astype(np.int64))
