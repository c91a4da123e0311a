"""Look for a clearly better minimum than the first, in rounds of starts from elsewhere.

Most fits that come here have an imperfect model and are at their best minimum already. The search
ends when the budget is spent, or many descents have returned to that minimum. Once it has found a
better one, its budget has no limit.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

import plugfit as pf
from plugfit.kernels import Floats, Ints

from .budget import lacks_minimum
from .candidates import Candidates
from .explorers import Explorer, Findings
from .symmetries import canonical

# Falls in cost, in units of χ².
_EQUAL = 1e-3  # less is no difference
_CLEAR = 9.0  # three errors: less does not justify leaving the minimum that the start led to
_DECISIVE = 50.0  # more than noise gives to a spike that is free to go anywhere

_RETURNED = 1e-4  # a descent that comes within this share of a minimum's cost has found it
_ROUNDING, _PYTHON_ROUNDING = 1e-13, 1e-10  # how closely a descent can place a value
_SHORT, _NOISY = 1e-3, 1e-2  # a move in errors, and a change in cost that no slope gives over it
_MOST_ROUNDS = 24  # however many of them find something better
_MOST_NUMBERS = 2**20  # in the candidates' quadratic models at one time


class SecondAttempt:
    """Holds the verdict on each fit's best point so far.

    `finish(points, rows)` runs the optimizer of the first attempt from there. `budgets` are by fit,
    as multiples of a usual first attempt.
    """

    def __init__(
        self,
        problem: pf.Problem,
        verdicts: pf.Verdicts,
        finish: Callable[[Floats, Ints], Floats],
        budgets: Floats,
    ) -> None:
        self._problem, self.verdicts, self._finish = problem, verdicts, finish
        self._budgets, self.rounds = budgets, 0

    def search(self, explorer: Explorer, rows: Ints) -> None:
        """Go on with each fit until its best point has withstood enough rounds, or all that its
        budget buys. One that cannot afford a whole round gets a brief one.

        The explorer's problem is the real one, or a sample of its rows.
        """
        if explorer.is_linear.all():
            return
        candidates = Candidates(self._problem, rows, np.flatnonzero(~explorer.is_linear))
        count = explorer.candidate_count(candidates.families)
        is_brief = self._budgets[rows] < explorer.first_attempts(count)
        if is_brief.any():  # and if that finds something, whole ones follow
            self._rounds(explorer, candidates, explorer.FEWEST, rows[is_brief], most=1)
        is_affordable = self._budgets[rows] >= explorer.first_attempts(count)
        self._rounds(explorer, candidates, count, rows[is_affordable], _MOST_ROUNDS)

    def note_outcome(self, first: pf.Verdicts) -> None:
        """Say in the report how it ended, if it made any round."""
        if self.rounds:
            outcome = "a" if (self.verdicts.costs < first.costs).any() else "no clearly"
            self._problem.note(
                "The first attempt was in doubt, so a second was made from other starts; "
                f"it found {outcome} better minimum."
            )

    def _rounds(
        self, explorer: Explorer, candidates: Candidates, count: int, rows: Ints, most: int
    ) -> None:
        unknowns, price = candidates.families, explorer.first_attempts(count)
        enough_returns = max(unknowns**3, 3)  # the best basin's share shrinks with each unknown
        fruitless, returns = np.zeros((2, len(self.verdicts.costs)), int)
        for number in range(most):
            if not len(rows) or self._problem.remaining < explorer.price(count) * len(rows):
                break
            self.rounds += 1
            findings = self._explored(explorer, candidates, number, count, rows)
            has_gained, returned = self._compare(explorer, candidates, findings, rows)
            fruitless[rows] = np.where(has_gained, 0, fruitless[rows] + 1)
            returns[rows] = np.where(has_gained, 0, returns[rows] + returned)
            is_unproven = fruitless < explorer.patience(unknowns, lacks_minimum=False)
            is_unproven &= returns < enough_returns
            # A better minimum may look sound and still not be the best, so go on if that is cheap.
            is_unproven &= self.verdicts.misfit | self._problem.compiled
            is_hopeful = fruitless < explorer.patience(unknowns, lacks_minimum=True)
            goes_on = np.where(lacks_minimum(self.verdicts), is_hopeful, is_unproven)
            self._budgets[rows] = np.where(has_gained, np.inf, self._budgets[rows] - price)
            rows = rows[(goes_on & (self._budgets >= price))[rows]]

    def _explored(
        self, explorer: Explorer, candidates: Candidates, number: int, count: int, rows: Ints
    ) -> Findings:
        """One round, for as many fits at a time as memory allows."""
        best = self.verdicts.points
        size = _MOST_NUMBERS // (count * (best.shape[1] + 1) ** 2) + 1
        groups = (rows[first : first + size] for first in range(0, len(rows), size))
        parts = [explorer.explore(candidates.drawn(number, count, g, best[g]), g) for g in groups]
        return Findings(*map(np.vstack, zip(*parts, strict=True)))

    def _compare(
        self, explorer: Explorer, candidates: Candidates, findings: Findings, rows: Ints
    ) -> tuple[NDArray[np.bool_], Ints]:
        """Adopt what is better. By fit: whether it gained, and how many descents came back."""
        problem, best = explorer.problem, self.verdicts.points[rows]
        costs = problem.costs(findings.points, rows)
        is_sample, units = problem is not self._problem, _units(problem, costs)
        falls = (problem.costs(best, rows) if is_sample else self.verdicts.costs[rows]) - costs
        # A sample's own minimum is lower by luck, by about 1 for each parameter.
        clear = (_CLEAR + 2 * best.shape[1] * is_sample) * units
        is_better = falls > np.where(lacks_minimum(self.verdicts)[rows], _EQUAL * units, clear)
        if len(some := np.flatnonzero(is_better)):
            found, own = findings.points[some], rows[some]
            rounding = _rounding(problem, found, own, costs[some])
            ceilings = (costs + _EQUAL * units)[some] + rounding
            found = canonical(explorer, found, own, candidates.spacings(own), ceilings)
            is_better[some] = is_real = falls[some] > rounding
            if is_real.any():
                is_better[some[is_real]] = self._adopt(found[is_real], own[is_real])
        gaps = np.abs(findings.descent_costs / costs[:, None] - 1)
        returned = np.sum(gaps < _RETURNED, axis=1) * (np.abs(falls) < clear)
        return is_better & (falls > clear), returned

    def _adopt(self, found: Floats, rows: Ints) -> NDArray[np.bool_]:
        """Finish from these points on the real problem. Returns which of them replace the best."""
        problem, old = self._problem, self.verdicts
        points = old.points.copy()
        points[rows] = self._finish(found, rows)
        new = problem.judge(points)
        needed = np.where(lacks_minimum(old), _EQUAL, _CLEAR)
        is_less_sound = (old.converged & ~new.converged) | (
            lacks_minimum(new) & ~lacks_minimum(old)
        )
        # A likelihood may fall without end, as a width shrinks onto one event.
        needed[is_less_sound] = _DECISIVE if problem.has_residuals else np.inf
        is_better = old.costs - new.costs > needed * _units(problem, new.costs)
        if not problem.has_residuals:
            is_better[rows] &= ~_is_noisy(problem, new, rows)
        self.verdicts = problem.judge(np.where(is_better[:, None], points, old.points))
        return is_better[rows]


def _is_noisy(problem: pf.Problem, verdicts: pf.Verdicts, rows: Ints) -> NDArray[np.bool_]:
    """Far out, a likelihood's terms may cancel to noise, which has minima of its own."""
    points, k = verdicts.points[rows], verdicts.k
    steps = _SHORT * np.nan_to_num(verdicts.widths[rows], posinf=0)[:, None] * np.eye(k)
    moved = np.clip(points[:, None] + np.hstack([steps, -steps]), problem.lower, problem.upper)
    costs = problem.costs(moved.reshape(-1, k), np.repeat(rows, 2 * k)).reshape(-1, 2 * k)
    return np.any(np.abs(costs - verdicts.costs[rows, None]) > _NOISY, axis=1)


def _units(problem: pf.Problem, costs: Floats) -> Floats:
    """What a χ² of 1 is worth: the residuals' own variance, whatever errors were stated."""
    cap, freedom = problem.unit_rule
    return costs / freedom if freedom else np.full(len(costs), cap)


def _rounding(problem: pf.Problem, points: Floats, rows: Ints, costs: Floats) -> Floats:
    """The cost that the last digits of the values can leave, even where the data are exact."""
    k, share = points.shape[1], _ROUNDING if problem.compiled else _PYTHON_ROUNDING
    moved = np.clip(points[:, None] * (1 + share * np.eye(k)), problem.lower, problem.upper)
    rises = problem.costs(moved.reshape(-1, k), np.repeat(rows, k)).reshape(-1, k) - costs[:, None]
    return k * np.abs(rises).sum(axis=1, where=np.isfinite(rises))
