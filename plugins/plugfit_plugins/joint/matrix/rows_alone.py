"""Each row as a fit of its own, with the shared parameters held."""

from collections.abc import Iterator

from plugfit.kernels import Floats
from plugfit.results import Solution
from plugfit.verdict import TOO_NARROW

from ...batches.answers import BatchAnswers
from ...batches.chunks import solve_chunk
from ...checks.narrow_intervals import advice_by_place, narrow_intervals, too_narrow
from ...intervals import log_scaled
from .rows import Matrix

_FEWEST_ROWS = (
    20  # from which the shared parameters are so well known that a row's test may hold them
)


def can_test_rows_alone(matrix: Matrix) -> bool:
    """Whether `narrow_flags` finds what the test of an ordinary joint fit would."""
    probed = advice_by_place(matrix.job.spec.objective, matrix.parameters)
    return len(matrix.sets) >= _FEWEST_ROWS or all(place >= matrix.own_count for place in probed)


def fitted_alone(matrix: Matrix, points: Floats) -> BatchAnswers:
    """As `fit_many` would fit all the rows, from these points of those that take part."""
    p = matrix.own_count
    starts = matrix.spread(points[:, :p], 0.0).reshape(-1, p)
    held = matrix.parameters.moved(points[0], matrix.parameters.names[p:])
    job = matrix.job._replace(spec=matrix.job.spec._replace(parameters=held), options={})
    return solve_chunk(job, matrix.chunk._replace(starts=starts), lockstep=True)


def narrow_flags(matrix: Matrix, reduced: Solution, points: Floats) -> Iterator[str]:
    """The test of the intervals that a model has `probed`: the shared, and then the rows' own."""
    objective, p = matrix.job.spec.objective, matrix.own_count
    advice = advice_by_place(objective, matrix.parameters)
    of_shared = {place - p: sentence for place, sentence in advice.items() if place >= p}
    for flag, _ in narrow_intervals(reduced, of_shared, log_scaled(objective)):
        yield flag
    if own := {place: sentence for place, sentence in advice.items() if place < p}:
        is_narrow = fitted_alone(matrix, points).doubts[matrix.sets] & TOO_NARROW != 0
        if is_narrow.any():
            names = " or ".join(matrix.parameters.names[place] for place in own)
            yield f"In {matrix.rows_where(is_narrow)}: {too_narrow(names, own.values())}"
