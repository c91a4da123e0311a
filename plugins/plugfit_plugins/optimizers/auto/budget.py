"""What a second attempt may cost, by its chance of finding a better minimum.

Most real fits have an imperfect model, so their χ² is too high at the best minimum that there is.
A side minimum looks different in one of three ways. It leaves much of the data's variation
*unexplained*. Or it has lost some component, however faint, whose parameters are then *loose*: they
do less for the fit than the residuals leave undone. Or its χ² is so *excessive* that no
imperfection of the model is likely to account for it.
"""

import contextlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

import plugfit as pf
from plugfit.inputs import can_guess, members_of, offers, rebuilt
from plugfit.kernels import Bools, Floats, Ints

# From either of these on, nothing is spared. That was so for all of 1,100 side minima: of NIST's
# problems, of other common models, and with a lost peak or ripple down to a 300th of the curve.
_MUCH_UNEXPLAINED, _LOOSE = 0.05, 3.0
_EXCESSIVE = 1000.0  # likewise, χ² for each point: misses of 30 stated errors
_WIDEST = 1000.0  # first attempts: up to there, the budget grows by equal factors from 1 to this
BRIEF_ROUND = 4.0  # first attempts: about what the fewest candidates cost. Less buys nothing.
_TOO_MANY = 24  # parameters, for random starts to be likely to beat a model's own search
_SAME_EFFECT = 1e-6  # the share by which finite differences may miss a column's length


def lacks_minimum(verdicts: pf.Verdicts) -> Bools:
    """By fit, whether it is at no proper minimum at all."""
    return ~verdicts.converged | verdicts.undetermined


def is_crowded(problem: pf.Problem) -> bool:
    """Whether the model makes its own search, in too many parameters for random starts to."""
    return len(problem.names) > _TOO_MANY and can_guess(problem.objective)


def budgets(
    problem: pf.Problem, verdicts: pf.Verdicts, rows: Ints, unexplained: Floats | None = None
) -> Floats:
    """By fit, as a multiple of a usual first attempt: inf for no limit, and 0 outside these rows.

    It depends on nothing but that fit's data and verdict, so it is the same alone and in a batch.
    `unexplained` is each fit's cost over that of a constant, where the problem cannot tell.
    """
    found = np.zeros(len(verdicts.points))
    found[rows] = np.inf
    if problem.has_residuals and len(rows := rows[~lacks_minimum(verdicts)[rows]]):
        excess = _squares(problem, verdicts, rows)[:, 0] / problem.points / _EXCESSIVE
        shares = _unexplained(problem, verdicts, rows) if unexplained is None else unexplained[rows]
        chances = np.maximum(shares / _MUCH_UNEXPLAINED, excess)
        loose = _looseness(problem, verdicts, rows) / _LOOSE
        # A baseline may rightly be near 0. To tell one takes a pass, so only where it matters.
        matters = _budget(loose.max(axis=1)) >= np.maximum(_budget(chances), BRIEF_ROUND)
        if len(some := np.flatnonzero(matters & (chances < 1))):
            loose[some] = np.where(_are_baselines(problem, verdicts, rows[some]), 0, loose[some])
        found[rows] = _budget(np.maximum(chances, loose.max(axis=1)))
    return np.minimum(found, BRIEF_ROUND) if is_crowded(problem) else found


def _budget(chances: Floats) -> Floats:
    return np.where(chances < 1, _WIDEST**chances, np.inf)


def _squares(problem: pf.Problem, verdicts: pf.Verdicts, rows: Ints) -> Floats:
    """The residuals' sum of squares in units of an error's worth, with shape (fits, 1)."""
    members, is_sum = members_of(problem.objective), not problem.unit_rule[1]
    if is_sum and any(offers(member.objective).unknown_scatter for member in members):
        return np.full((len(rows), 1), float(problem.points))  # the cost is a sum of logarithms
    return (verdicts.costs / verdicts.units)[rows, None]


def _looseness(problem: pf.Problem, verdicts: pf.Verdicts, rows: Ints) -> Floats:
    """By fit and parameter: that sum over its rise if the value were 0, to judge by its error.

    Unlike a relative error, this does not shrink with more data. A position that is rightly near 0
    makes it large too, which errs towards a search.
    """
    variances = np.square(verdicts.roots[rows]).sum(axis=1)
    return _squares(problem, verdicts, rows) * variances / verdicts.points[rows] ** 2


def _are_baselines(problem: pf.Problem, verdicts: pf.Verdicts, rows: Ints) -> Bools:
    """By fit and parameter, whether its effect stays the same when every parameter moves."""
    points, widths = verdicts.points[rows], verdicts.widths[rows]
    moves = widths * np.sqrt(_squares(problem, verdicts, rows))  # each as far as the residuals
    moved = np.where(points + moves <= problem.upper, points + moves, points - moves)
    if problem.remaining > 2 * (points.size + len(rows)):
        with contextlib.suppress(Exception):  # the user never asked for this point
            triangles = problem.quadratics(np.fmax(moved, problem.lower), rows)[:, :-1, :-1]
            effects = np.linalg.norm(np.triu(triangles), axis=1) * widths
            return np.abs(effects / np.sqrt(verdicts.units[rows, None]) - 1) < _SAME_EFFECT
    return np.zeros(points.shape, bool)


def _unexplained(problem: pf.Problem, verdicts: pf.Verdicts, rows: Ints) -> Floats:
    """The cost over that of a constant, in the data set where that is most; NaN if unknown."""
    members = members_of(problem.objective)
    costs = verdicts.costs[:, None] if verdicts.part_costs is None else verdicts.part_costs
    of_constants = [
        [
            _cost_of_constant(member.objective, data)
            for member, data in zip(members, problem.data_of(row), strict=True)
        ]
        for row in rows
    ]
    return np.max(costs[rows] / np.array(of_constants), axis=1)


class _Constant(NamedTuple):
    """Stands in for a model, so that the objective can price a flat line without calling that."""

    level: Floats
    parameters: Sequence[str] = ()

    def __call__(self, x: Any, /, **values: Any) -> Floats:
        return self.level


def _cost_of_constant(objective: pf.Objective, data: pf.Data | None) -> float:
    if data is None or data.y is None or not isinstance(objective, pf.DataObjective):
        return np.nan
    weights = np.ones(data.shape) if data.sigma is None else data.sigma**-2.0
    level = np.full((data.whole or data).shape, np.vdot(weights, data.y) / weights.sum())
    try:
        flat = rebuilt(objective, data, _Constant(level))
        terms = np.ravel(flat.terms({}))
    except Exception:  # an objective may have parameters of its own, or need more of its model
        return np.nan
    return float(np.vdot(terms, terms).real)
