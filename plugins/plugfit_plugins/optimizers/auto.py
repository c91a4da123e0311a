"""The default: pick an optimizer by the problem, and try once more if the verdict is bad."""

from typing import Any

import attrs
import numpy as np

import plugfit as pf
from plugfit.kernels import Floats, Ints

from ..kit import descent, options
from ..kit.starts import scattered, with_linear_solved

_CANDIDATES, _RESTARTS = 24, 4
_RETRY_STEPS = 150
_LARGE = 20_000  # data points, above which a misfit alone is not worth a search


def _named_by(objective: Any) -> Any:
    if (members := getattr(objective, "members", None)) is None:
        return getattr(objective, "optimizer", None)
    return next(filter(None, (_named_by(member.objective) for member in members)), None)


def _from_thinned(problem: pf.Problem) -> pf.Problem:
    """Start a large fit where the same fit to a few of its rows ends."""
    if len(problem.linear) == len(problem.names) or (thin := problem.thinned()) is None:
        return problem
    near = descent.descend(thin, tolerance=0.1, steps=_RETRY_STEPS)
    verdicts = thin.judge(near)
    if not np.all(verdicts.distances < 1) or verdicts.undetermined.any():
        return problem
    # A likelihood may have a parameter that counts the rows, such as a yield.
    if not problem.has_residuals and problem.cost(near[0]) > problem.cost(problem.starts[0]):
        return problem
    return problem.restart(near)


@attrs.frozen
class Auto(descent.Lockstep):
    """Runs `linear` or `lm` on residuals, and otherwise `newton`, or `bfgs` on the Python engine.
    If those stall, as at kinks or in noise, `bfgs` and then `simplex` take over. An objective may
    name its own optimizer instead.

    Where the fit has not converged, leaves a parameter undetermined or misses the data, it makes
    a bounded second attempt from a few other starts, and keeps the better. It is no global search.

    Options:
        tolerance: passed on to the optimizer that it picks.
        retry: whether to make the second attempt.
    """

    tolerance: float | None = options.positive(None)
    retry: bool = options.switch(True)

    def _tuned(self, name: str) -> Any:
        return name if self.tolerance is None else {"name": name, "tolerance": self.tolerance}

    def minimize_many(self, problem: pf.Problem, rng: np.random.Generator) -> Floats:
        if named := _named_by(problem.objective):
            return problem.run(self._tuned(named), rng)
        first = _from_thinned(problem) if problem.points > _LARGE else problem
        if not problem.has_residuals:
            name, *others = (
                ("newton", "bfgs", "simplex") if problem.compiled else ("bfgs", "simplex")
            )
        elif len(problem.linear) == len(problem.names):
            return problem.run(self._tuned("linear"), rng)
        else:
            name, others = "lm", []
        best = first.run(self._tuned(name), rng)
        if problem.judge(best).are_all_ok:
            return best
        for other in others:
            best = self._continued(problem, best, other, rng)
        if not self.retry or getattr(problem.objective, "kind", None) == "cost":
            return best
        verdicts = problem.judge(best)
        poor = ~verdicts.converged | (verdicts.misfit & (problem.points <= _LARGE))
        at_start = problem.costs(problem.starts, np.arange(len(best)))
        is_exact = problem.has_residuals & (np.abs(verdicts.costs) <= 1e-20 * at_start)
        poor |= verdicts.undetermined & ~is_exact
        if len(rows := np.flatnonzero(poor & np.isfinite(verdicts.costs))):
            best[rows] = self._second_attempt(problem, rows, verdicts, name, rng)
            if problem.has_residuals and not problem.smooth:
                best = self._continued(problem, best, "simplex", rng)
        return best

    def routine(self, problem: pf.Problem) -> descent.Routine | None:
        """The first attempt alone, for repeats of a small fit."""
        if _named_by(problem.objective) or problem.points > _LARGE or not problem.has_residuals:
            return None
        name = "linear" if len(problem.linear) == len(problem.names) else "lm"
        chosen = pf.optimizers.create(self._tuned(name))
        return chosen.routine(problem) if "routine" in vars(type(chosen)) else None

    def _continued(
        self, problem: pf.Problem, best: Floats, name: str, rng: np.random.Generator
    ) -> Floats:
        """Hand the points that have not converged to another optimizer."""
        verdicts = problem.judge(best)
        if len(rows := np.flatnonzero(~verdicts.converged & np.isfinite(verdicts.costs))):
            best[rows] = problem.restart(best[rows], rows).run(self._tuned(name), rng)
        return best

    def _second_attempt(
        self,
        problem: pf.Problem,
        rows: Ints,
        verdicts: pf.Verdicts,
        name: str,
        rng: np.random.Generator,
    ) -> Floats:
        best, costs, k = verdicts.points[rows], verdicts.costs[rows], len(problem.names)
        stalled = np.flatnonzero(~verdicts.converged[rows])
        if len(stalled) and problem.has_residuals:
            # JᵀJ misses the curvature of large residuals and of saddles, and the Hessian has it.
            problem.sharpen()
            again = problem.restart(
                best[stalled] + np.nan_to_num(1e-3 * verdicts.directions[rows[stalled]]),
                rows[stalled],
            )
            found = descent.descend(again, steps=_RETRY_STEPS, exact=problem.compiled)
            found_costs = problem.costs(found, rows[stalled])
            kept = found_costs <= costs[stalled]
            best[stalled[kept]], costs[stalled[kept]] = found[kept], found_costs[kept]

        cheap = problem.compiled and problem.points <= _LARGE
        count, restarts = (_CANDIDATES, _RESTARTS) if cheap else (_CANDIDATES // 3, _RESTARTS // 2)
        owners = np.repeat(rows, count)
        starts = scattered(problem, problem.starts[rows], count).reshape(-1, k)
        starts = with_linear_solved(problem.restart(starts, owners))
        order = (
            problem.costs(starts, owners)
            .reshape(-1, count)
            .argsort(axis=1, kind="stable")[:, :restarts]
        )
        chosen = (order + count * np.arange(len(rows))[:, None]).ravel()
        found = descent.descend(problem.restart(starts[chosen], owners[chosen]), steps=_RETRY_STEPS)
        found_costs = problem.costs(found, owners[chosen]).reshape(-1, restarts)
        found = found.reshape(-1, restarts, k)[np.arange(len(rows)), found_costs.argmin(axis=1)]
        units = np.array([problem.unit(cost) for cost in costs])
        better = np.flatnonzero(found_costs.min(axis=1) < costs - 1e-3 * units)
        if len(better):
            best[better] = problem.restart(found[better], rows[better]).run(self._tuned(name), rng)
        problem.note(
            "The first attempt was in doubt, so a second was made from other starts; "
            f"it {'found a' if len(better) else 'found no'} better minimum."
        )
        return best


@pf.hookimpl
def plugfit_optimizers() -> dict[str, type]:
    return {"auto": Auto}
