"""What the fits of a batch share, and how any one of them is made alone."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

import plugfit as pf
from plugfit.cost import Batch, FitSpec
from plugfit.fitting import solve_single
from plugfit.inputs import Options, Parameters
from plugfit.kernels import Floats, Ints
from plugfit.results import Solution

from ..starts.opening import opened


class Chunk(NamedTuple):
    """Some data sets. `doubts` is 0 for those to be fitted, and says why not for the others.

    `fixed` has the fixed parameters that differ between them.
    """

    first: int
    batches: Sequence[Batch]
    starts: Floats
    doubts: Ints
    fixed: Mapping[str, Floats] = {}


Loader = Callable[[int, int], Chunk]  # gives the data sets from the first to before the last


class Rows(Protocol):
    """The data of a batch: `BatchArrays`, which describes these members, or a `Stack`."""

    shape: tuple[int, ...]
    count: int
    omits: bool
    has_missing_x: bool
    are_counts: bool

    def take(self, array: Any, first: int, last: int) -> Any:
        """Some fits' share of an array whose leading axes count the fits."""

    def given(self, index: int) -> pf.Data | None:
        """One fit's data, if the user gave them as such."""

    def load(self, first: int, last: int) -> tuple[dict[str, Any], Ints]:
        """The columns of some fits, and the doubts about each fit's data."""


class Job(NamedTuple):
    """What the fits share.

    Attributes:
        entropy: each fit's seed is made from this and its place.
        is_refit: they start from a fit of like data.
        needs_dofs: the degrees of freedom of their intervals are wanted too.
        is_checked_at_end: the engine is checked once for the whole batch, and not for each chunk.
    """

    spec: FitSpec
    options: Options
    entropy: int
    is_refit: bool = False
    needs_dofs: bool = False
    is_checked_at_end: bool = False

    @property
    def tied_shapes(self) -> dict[str, tuple[int, ...]]:
        """The shape of each tied parameter."""
        parameters = self.spec.parameters
        with np.errstate(all="ignore"):
            values = parameters.values(parameters.start)
        return {name: np.shape(values[name]) for name in parameters.tied}

    @property
    def width(self) -> int:
        """The free elements and the tied ones."""
        return len(self.spec.parameters.names) + sum(map(math.prod, self.tied_shapes.values()))

    def spec_for(self, chunk: Chunk) -> FitSpec:
        """With a chunk's data sets, and the fixed values that differ between them."""
        own = self.spec.parameters
        if chunk.fixed:
            rest = own.tied, own.unstarted, chunk.fixed, own.constraints
            own = Parameters(own.shapes, own.free, own.fixed, *rest)
        return self.spec._replace(parameters=own, batches=chunk.batches)


class BatchPart(NamedTuple):
    """Fits whose data have one shape, and their `places` among all those of the batch."""

    job: Job
    load: Loader
    places: Ints


def solve_one(job: Job, chunk: Chunk, index: int) -> Solution:
    """One fit of a chunk alone."""
    spec = job.spec_for(chunk).for_set(index)
    spec = spec._replace(parameters=spec.parameters.moved(chunk.starts[index]))
    seed = np.random.SeedSequence(job.entropy, spawn_key=(chunk.first + index,))
    if not job.is_refit:
        spec = opened(spec, job.options)
    return solve_single(spec, {**job.options, "seed": seed, "workers": 1})
