"""A term of a noise formula that the data do not need, such as a floor that ends at 0.

That is an ordinary outcome and no fault of the fit: the term is smaller than its error.
"""

import numpy as np

import plugfit as pf
from plugfit.cost import Cost
from plugfit.kernels import Floats, Ints
from plugfit.protocols import Bools
from plugfit.verdict import AT_LOWER

from .contributions import Scores

_PROBE = 1e-3  # of a parameter's width: so small that its term changes no σ
_QUADRATIC = (
    1.5  # on doubling a parameter, a slope that grows by more than this is that of a square
)
# Errors by which the data would take a term below 0. Chance gives more in one fit of 4,000, so the
# formula is then wrong, and the flag for its bound stays.
_MOST_PUSH = 3.5


def are_terms(cost: Cost) -> Bools:
    """Whether each free parameter is one of a noise formula's, with 0 as its natural bound."""
    names = {
        (part.terms.names or {}).get(name, name)
        for part in cost.parts
        if part.can.noise_at
        for name in part.can.noise_parameters
        if name in part.can.bounds
    }
    is_named = np.array([name in names for name in cost.parameters.names], bool)
    return is_named & (cost.parameters.limits[0] == 0)


def informative_points(cost: Cost, verdicts: pf.Verdicts, sets: Ints) -> Floats:
    """The points at which to take the Fisher information: the fitted ones, as a rule.

    A term that enters as its square, as in hypot(cv*model, floor), has no slope at 0 and so would
    have no error. Its information is taken no nearer 0 than where it equals its own error.
    """
    points, widths = verdicts.points, verdicts.widths
    is_small = are_terms(cost) & (points < widths) & (widths < np.inf)
    if not len(rows := np.flatnonzero(is_small.any(axis=1))):
        return points
    probes = np.where(is_small, _PROBE * widths, points)[rows]
    sets = sets[rows] if len(sets) else sets
    slopes = _root_information(cost, probes, sets)
    farther = _root_information(cost, np.where(is_small[rows], 2 * probes, probes), sets)
    is_square = is_small[rows] & (farther > _QUADRATIC * slopes)
    moved = points.copy()
    moved[rows] = np.where(is_square, np.fmax(np.sqrt(probes / slopes), points[rows]), points[rows])
    return moved


def _root_information(cost: Cost, points: Floats, sets: Ints) -> Floats:
    """About each parameter from the sizes of the residuals, with the others held."""
    total = np.zeros(points.shape)
    for part in cost.parts:
        if part.can.noise_at:
            scores = Scores.at(pf.Minimum(part, points, sets, np.zeros(len(points))))
            total[:, cost.places_of(part)] += np.square(scores.of_noise).sum(axis=2)
    return np.sqrt(total)


def excuse_absent_terms(cost: Cost, verdicts: pf.Verdicts, points: Floats, sets: Ints) -> None:
    """Take back the doubt about a term at 0, unless the data push it hard against that bound.

    `points` are those of `informative_points`.
    """
    marks = verdicts.marks
    if not (is_absent := are_terms(cost) & (marks & AT_LOWER != 0)).any():
        return
    pushes = cost.evaluator.gradients(points, sets)[:, :-1] * verdicts.errors / 2
    marks[is_absent & (pushes < _MOST_PUSH)] &= ~AT_LOWER
    verdicts.marks = marks
    verdicts.doubts &= np.where(np.any(marks & AT_LOWER, axis=1), -1, ~AT_LOWER)
