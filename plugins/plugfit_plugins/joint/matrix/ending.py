"""Where a fit by elimination ended."""

from typing import NamedTuple

from plugfit.cost import Cost
from plugfit.inputs import ScatterPrior
from plugfit.kernels import Floats
from plugfit.results import Solution

from .rows import Matrix


class Ending(NamedTuple):
    """All that its errors, its verdict and its result are made from."""

    matrix: Matrix
    rows: Cost  # of all the rows, as a batch
    solution: Solution  # of the reduced cost
    points: Floats  # each row's own values, and then the shared ones
    priors: ScatterPrior | None  # with an entry for each row, if each has a scatter of its own
