"""The default: pick an optimizer by the problem, and search further if the verdict is bad.

subsample.py             a large fit's first descent, on a few of its rows
budget.py                what a second attempt may cost, by its chance of success
second_attempt.py        rounds of other starts, and whether what they find is better
candidates.py            those starts, drawn partly from data_scales.py
explorers.py             from a round's starts to one minimum, by variable_projection.py
symmetries.py            of minima that give the same curve, the one that the user would expect
"""

import attrs
import numpy as np
from numpy.typing import NDArray

import plugfit as pf
from plugfit.cost import Evaluator
from plugfit.inputs import Joint, data_of, members_of, offers
from plugfit.kernels import Floats, Ints

from ...kit import descent, options
from ..shared.lockstep import Lockstep
from .budget import BRIEF_ROUND, budgets, is_crowded, lacks_minimum
from .explorers import explorer_for
from .second_attempt import SecondAttempt
from .subsample import fit_from_subsample

_LARGE = 20_000  # data points, above which a sample of them may stand in for a while
_FEW, _MOST_LOOSENING = 1000, 100  # points; and the factor on the tolerance of a large fit
_WRONG_SIZE = 1000  # a start that is off by this factor says nothing of the right basin
_LARGE_LIKELIHOOD_TOLERANCE = 3e-4  # errors
_NEWTON_STEPS = 150  # after `lm` has stalled
_FIRST_NEWTON_STEPS = 20  # before `lm`; from a fair start it needs about six
_REACHED = 1e-4  # errors: further from the minimum, the Hessian has lost digits that `lm` keeps
_MOST_FOR_SIMPLEX = 50  # parameters; with more it crawls for minutes and gains nothing


def _named_by(objective: pf.Objective) -> str | None:
    """The optimizer that the objective asks for, or that any member of a sum does."""
    if not isinstance(objective, Joint):
        return offers(objective).optimizer or None
    members = objective.members
    return next(filter(None, (_named_by(member.objective) for member in members)), None)


def _choice(problem: pf.Problem) -> list[str]:
    """The optimizer for this problem, and those that take over if it stalls."""
    if named := _named_by(problem.objective):
        return [named]
    if problem.has_residuals:
        return ["linear" if len(problem.linear) == len(problem.names) else "lm"]
    if not problem.compiled:
        return ["bfgs", "simplex"]
    # Where only the gradient is exact, each Hessian takes several of those for every parameter.
    is_by_reverse_mode = problem.precision > Evaluator.precision and not problem.solver_tolerance
    return ["bfgs", "newton", "simplex"] if is_by_reverse_mode else ["newton", "bfgs", "simplex"]


@attrs.frozen
class Auto(Lockstep):
    """Runs `linear` or `lm` on residuals, and otherwise `newton`, or `bfgs` on the Python engine.
    If those stall, as at kinks or in noise, `bfgs` and then `simplex` take over. An objective may
    name its own optimizer instead.

    Where the fit has not converged, leaves a parameter undetermined or misses the data, it makes
    a second attempt from starts over many decades and at the data's own scales, on a budget that
    grows with its chance of success. It keeps the first answer unless another is clearly better.

    Options:
        tolerance: passed on to the optimizer that it picks.
        retry: whether to make the second attempt.
    """

    tolerance: float | None = options.positive(None)
    retry: bool = options.switch(True)

    def _tuned(self, name: str) -> str | dict[str, object]:
        """That optimizer, with this one's tolerance if it has one."""
        return name if self.tolerance is None else {"name": name, "tolerance": self.tolerance}

    def minimize_many(self, problem: pf.Problem, rng: np.random.Generator) -> Floats:
        """The best point found from each start, which is never worse than that start."""
        name, *others = _choice(problem)
        if name == "linear":
            return problem.run(self._tuned(name), rng)
        if name == "lm" and (found := self._by_newton(problem, rng)) is not None:
            return found
        best = self._first_attempt(problem, name, rng)
        verdicts = problem.judge(best)
        if verdicts.are_all_ok and (
            problem.has_residuals or not _in_doubt(problem, verdicts).any()
        ):
            return best
        best = _no_worse_than_start(problem, best)
        for other in others:
            best = self._continued(problem, best, other, rng)
        if not (self.retry and _may_search(problem)):
            return best
        if name == "lm":
            best = _continued_by_newton(problem, best)
        best = self._second_attempt(problem, best, name, rng)
        if name == "lm" and not problem.smooth:
            best = self._continued(problem, best, "simplex", rng)
        return best

    def for_repeats(self, problem: pf.Problem) -> descent.RepeatedDescent | None:
        """The first attempt alone, for repeats of a small fit."""
        if _named_by(problem.objective) or problem.points > _LARGE:
            return None
        if problem.points > _FEW and hasattr(type(problem.objective), "has_large_residuals"):
            return None  # its data decide on the method
        if not problem.has_residuals and not _is_settled_by_verdict(problem.objective):
            return None
        chosen = pf.optimizers.create(self._tuned(_choice(problem)[0]))
        return chosen.for_repeats(problem) if "for_repeats" in vars(type(chosen)) else None

    def _by_newton(self, problem: pf.Problem, rng: np.random.Generator) -> Floats | None:
        """The minimum of a sum of squares that suits this method, if it is found at once."""
        if self.tolerance is not None or not _suits_newton(problem):
            return None
        newton = {"name": "newton", "tolerance": _tolerance_of_large_fit(problem)}
        best = fit_from_subsample(problem, newton, rng) if problem.points > _LARGE else None
        if best is None:
            best = problem.run(newton | {"steps": _FIRST_NEWTON_STEPS}, rng)
        verdicts = problem.judge(best)
        return best if verdicts.are_all_ok and verdicts.distances.item() < _REACHED else None

    def _first_attempt(self, problem: pf.Problem, name: str, rng: np.random.Generator) -> Floats:
        # A refit's resampler names its tolerance, and the jackknife needs every digit.
        may_loosen = problem.compiled and self.tolerance is None and not problem.is_refit
        tuned = self._tuned(name)
        if problem.points > _LARGE and name in ("lm", "newton") and len(problem.starts) == 1:
            if may_loosen:
                tuned = {"name": name, "tolerance": _tolerance_of_large_fit(problem)}
            if (best := fit_from_subsample(problem, tuned, rng)) is not None:
                return best
        return problem.run(tuned, rng)

    def _continued(
        self, problem: pf.Problem, best: Floats, name: str, rng: np.random.Generator
    ) -> Floats:
        """Hand the points that have not converged to another optimizer."""
        if name == "simplex" and len(problem.names) > _MOST_FOR_SIMPLEX:
            return best
        if len(rows := _stalled(problem.judge(best))):
            best[rows] = problem.restart(best[rows], rows).run(self._tuned(name), rng)
        return best

    def _second_attempt(
        self, problem: pf.Problem, best: Floats, name: str, rng: np.random.Generator
    ) -> Floats:
        """Search from other starts for the fits that are in doubt, and say so in the report."""

        def finish(points: Floats, rows: Ints) -> Floats:
            return problem.restart(points, rows).run(self._tuned(name), rng)

        first = problem.judge(best)
        if not len(rows := np.flatnonzero(_in_doubt(problem, first))):
            return best
        allowed = budgets(problem, first, rows)
        if not len(rows := np.flatnonzero(allowed >= BRIEF_ROUND)):
            problem.note(
                "No second attempt was made from other starts, since the curve follows nearly all "
                "of the data's variation and its parameters are well determined."
            )
            return best
        attempt = SecondAttempt(problem, first, finish, allowed)
        if problem.points > _LARGE and len(best) == 1 and (sample := problem.thinned()):
            attempt.search(explorer_for(sample), rows)
            rows = rows[lacks_minimum(attempt.verdicts)[rows]]
        if len(rows):
            attempt.search(explorer_for(problem), rows)
        attempt.note_outcome(first)
        return attempt.verdicts.points.copy()


def _suits_newton(problem: pf.Problem) -> bool:
    """With large residuals JᵀJ is far from the Hessian, and `lm` gains a digit in several steps.
    That matters in one fit of many rows."""
    is_long = problem.points > _FEW and len(problem.starts) == 1 and not problem.is_refit
    if not (is_long and problem.compiled):
        return False
    return all(offers(own.objective).has_large_residuals for own in members_of(problem.objective))


def _is_settled_by_verdict(objective: pf.Objective) -> bool:
    """Whether a good verdict ends the search. It may not for events, nor for a cost on which one
    error is not worth a rise of 1."""
    data = data_of(objective)
    is_likelihood = objective.kind != "cost" and not offers(objective).sandwich
    return is_likelihood and data is not None and data.y is not None


def _tolerance_of_large_fit(problem: pf.Problem) -> float:
    """Many points make the errors small, so a looser one keeps about as many digits of the values.

    Newton's last pass would only take a likelihood from a thousandth of an error to a billionth.
    """
    if not problem.has_residuals:
        return _LARGE_LIKELIHOOD_TOLERANCE
    return descent.TOLERANCE * min(problem.points / _FEW, _MOST_LOOSENING)


def _may_search(problem: pf.Problem) -> bool:
    """The search takes Newton's steps and compares costs as χ², which not every cost allows."""
    if not any(offers(member.objective).retry for member in members_of(problem.objective)):
        return False
    if _named_by(problem.objective):
        return problem.has_residuals
    return problem.objective.kind != "cost"


def _in_doubt(problem: pf.Problem, verdicts: pf.Verdicts) -> NDArray[np.bool_]:
    """By fit, whether it calls for a second attempt."""
    doubted = ~verdicts.converged
    if not problem.is_refit:
        if not is_crowded(problem):
            doubted |= verdicts.undetermined
        if problem.compiled or problem.points <= _LARGE:
            doubted |= verdicts.misfit
        data = data_of(problem.objective)
        if problem.compiled and data is not None and data.y is None:
            # Events leave no residuals to show a side minimum, so go by how wrong the start was.
            ratios = (np.abs(verdicts.points) + verdicts.widths) / np.abs(problem.starts)
            is_far = (ratios > _WRONG_SIZE) | (ratios < 1 / _WRONG_SIZE)
            doubted |= np.any(is_far & (problem.starts != 0), axis=1)
            doubted |= problem.lacks_start and len(problem.names) > 1
    return doubted & np.isfinite(verdicts.costs)


def _stalled(verdicts: pf.Verdicts) -> Ints:
    """The fits that have a finite cost and have not converged."""
    return np.flatnonzero(~verdicts.converged & np.isfinite(verdicts.costs))


def _no_worse_than_start(problem: pf.Problem, best: Floats) -> Floats:
    """A descent takes its last step on trust, which a jump in the cost can betray."""
    at_start = problem.costs(problem.starts, np.arange(len(best)))
    is_worse = problem.judge(best).costs > at_start + 1e-12 * np.abs(at_start)
    return np.where(is_worse[:, None], problem.starts, best)


def _continued_by_newton(problem: pf.Problem, best: Floats) -> Floats:
    """JᵀJ misses the curvature of large residuals and of saddles, and the Hessian has it."""
    verdicts = problem.judge(best)
    if len(rows := _stalled(verdicts)):
        problem.sharpen()
        again = problem.restart(best[rows] + np.nan_to_num(1e-3 * verdicts.directions[rows]), rows)
        found = descent.descend(again, steps=_NEWTON_STEPS, exact=problem.compiled)
        is_lower = problem.costs(found, rows) <= verdicts.costs[rows]
        best[rows[is_lower]] = found[is_lower]
    return best


@pf.hookimpl
def plugfit_optimizers() -> dict[str, type]:
    return {"auto": Auto}
