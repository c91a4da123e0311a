"""What the fits of a batch share, and how any one of them is made alone."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ..cost import Batches
from ..engine.jit import Floats, Ints
from ..joint import Joint, members_of
from ..objective import rebuilt
from ..parameters import Parameters
from ..result import Result
from ..solving import opened, solved


class Chunk(NamedTuple):
    """Some data sets. `doubts` is 0 for those to be fitted, and says why not for the others.

    `fixed` has the fixed parameters that differ between them.
    """

    first: int
    batches: Batches
    starts: Floats
    doubts: Ints
    fixed: Mapping[str, Floats] = {}


class Outcome(NamedTuple):
    """By fit. `x` and `errors` end with the elements of any tied parameters."""

    x: Floats
    errors: Floats
    costs: Floats
    dofs: Floats
    p_values: Floats
    doubts: Ints
    interval_dofs: Floats  # of Student's t, laid out as `x`; empty unless the job needs them

    @classmethod
    def blank(cls, count: int, job: "Job") -> "Outcome":
        width = job.width
        x, errors = (np.full((count, width), np.nan) for _ in range(2))
        costs, dofs, p_values = (np.full(count, np.nan) for _ in range(3))
        interval_dofs = np.full((count, width * job.needs_dofs), np.inf)
        return cls(x, errors, costs, dofs, p_values, np.zeros(count, np.int64), interval_dofs)


class Job(NamedTuple):
    """What the fits share.

    A refit starts from a fit of like data. With `omits`, a row of weight 0 is absent altogether.
    """

    objective: Any
    parameters: Parameters
    priors: Mapping[str, Any]
    options: Mapping[str, Any]
    entropy: int
    is_refit: bool = False
    needs_errors: bool = True
    omits: bool = False
    needs_dofs: bool = False

    @property
    def tied_shapes(self) -> dict[str, tuple[int, ...]]:
        with np.errstate(all="ignore"):
            values = self.parameters.values(self.parameters.start)
        return {name: np.shape(values[name]) for name in self.parameters.tied}

    @property
    def width(self) -> int:
        return len(self.parameters.names) + sum(int(np.prod(s)) for s in self.tied_shapes.values())


def objective_for_set(
    objective: Any, batches: Batches, index: int, omits: bool = False
) -> tuple[Any, Batches]:
    """The objective for one data set, and that set's row weights."""
    members, weights = list(members_of(objective)), []
    for place, (member, batch) in enumerate(zip(members, batches, strict=True)):
        if omits or batch.keys() - {"weights"}:
            data = member.objective.data.for_set(batch, index, omits)
            members[place] = member._replace(objective=rebuilt(member.objective, data))
        is_weighted = "weights" in batch and not omits
        weights.append({"weights": batch["weights"][index : index + 1]} if is_weighted else {})
    return objective.with_members(members) if type(objective) is Joint else members[
        0
    ].objective, weights


def solve_one(job: Job, chunk: Chunk, index: int) -> Result:
    objective, weights = objective_for_set(job.objective, chunk.batches, index, job.omits)
    parameters = job.parameters.fixing(chunk.fixed, index).moved(chunk.starts[index])
    seed = np.random.SeedSequence(job.entropy, spawn_key=(chunk.first + index,))
    if not job.is_refit:
        parameters = opened(objective, parameters, job.options)
    return solved(
        objective,
        parameters,
        job.priors,
        {**job.options, "seed": seed, "workers": 1},
        weights,
        job.needs_errors,
    )
