"""Descend on quadratic models of the cost, for one problem or a million in lockstep.

`lm`, `gauss-newton`, `newton` and `linear` are all this descent, which profiles and the global
searches use too. optimizers/lm.py explains the method.

    iteration.py      one iteration, step by step: read it first
    trust_region.py   accepting a trial, and the size of the region
    damping.py        the damping that fits a step to the region
    bounded_step.py   that step within the bounds
    convergence.py    when to stop
    state.py          the records that these work on
    loop.py           the compiled loop over many problems
    descents.py       the arrays that the loop works on
    frugal.py         one descent of a Python function, on estimated Jacobians where they serve

This file joins the loop to a `Problem`.
"""

import functools
import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

import plugfit as pf
from plugfit.cost import NO_BATCH
from plugfit.inputs import members_of, offers
from plugfit.kernels import Floats, In1, In2, Ints, kernel, threads

from .descents import Descents, Tape
from .frugal import descend_frugally
from .state import LINE_SEARCH, LINEAR, TRUST_REGION, pack_settings
from .trust_region import LEAST_FIRST_RADIUS

__all__ = [
    "LINEAR",
    "LINE_SEARCH",
    "TOLERANCE",
    "TRUST_REGION",
    "RepeatedDescent",
    "default_steps",
    "descend",
    "for_repeats",
    "has_plain_hessian",
]

# ((tape, evaluations allowed), start) -> (best point, evaluations made or 0 if they ran out)
RepeatedDescent = Callable[[tuple[Tape, int], Floats], tuple[Floats, int]]

TOLERANCE = 1e-7  # in standard errors; the verdict needs 0.01
_PYTHON_TOLERANCE = 1e-5  # finite differences cannot resolve less
_SOLVER_TOLERANCE, _TO_ROUNDING = 1e-4, 1e-12  # nor can a model that solves equations less well
_FEW_POINTS, _MOST_LOOSENING = 200, 100  # see `_python_tolerance`
# Descents that take about as long as waking a thread; or fewer, if one pass of each takes so long.
_LEAST_FOR_THREAD, _WAKING_SECONDS = 100, 5e-5
_LINEAR_MISS = 0.01  # of a predicted fall in cost: a parameter that misses by less seems linear


def default_steps(k: int) -> int:
    """The trial points after which a descent in k parameters gives up, unless told otherwise."""
    return 300 * (k + 1)


def descend(
    problem: pf.Problem,
    rule: int = TRUST_REGION,
    tolerance: float = TOLERANCE,
    steps: int | None = None,
    exact: bool = False,
    held: NDArray[np.bool_] | None = None,
) -> Floats:
    """The best point from each of the problem's starts. A start that fails is returned as it is.

    Args:
        rule: how a step that is too long gets shortened: TRUST_REGION, LINE_SEARCH or LINEAR.
        tolerance: stop this many errors from the minimum.
        steps: give up after this many trial points.
        exact: use the whole Hessian, and not only JᵀJ.
        held: of the starts' shape, true for entries that must not move.
    """
    count, k = problem.starts.shape
    limits = problem.limits
    if held is not None:
        limits = np.where(held[:, None], problem.starts[:, None], limits)
    if not problem.compiled:
        tolerance = _python_tolerance(tolerance, problem.points)
    elif problem.solver_tolerance > _TO_ROUNDING:
        tolerance = max(tolerance, _SOLVER_TOLERANCE)
    common = (
        rule,
        tolerance,
        steps or default_steps(k),
        problem.unit_rule,
        exact and problem.compiled,
    )
    settings = pack_settings(*common, problem.linear)
    best = np.empty((count, k))
    if exact:
        loan = problem.lend("expansions") if count == 1 and has_plain_hessian(problem) else None
    else:
        loan = problem.lend()
    if (
        loan
        and count > 1
        and count >= 2 * _least_for_thread(problem)
        and problem.remaining == math.inf
    ):
        _descend_on_threads(problem, limits, settings, best)
        return best
    descents = Descents(problem.starts, limits, best)
    if rule == TRUST_REGION and count == 1 and not (problem.compiled or exact):
        models = problem.quadratics(problem.starts)
        settings = pack_settings(*common, _seemingly_linear(problem, models[0]))
        descend_frugally(problem, descents, models, settings)
        return best
    while descents.unfinished:
        # With a loan the kernel evaluates the trials itself. Without one, that is done here.
        if loan:
            spent = descents.run(*loan, settings, problem.precision)
            problem.settle(spent, best, descents.best_costs)
        else:
            models = problem.quadratics(*descents.waiting(), exact)
            descents.step(models, settings, problem.precision)
        loan = problem.lend() if loan and descents.unfinished and not exact else None
    return best


def has_plain_hessian(problem: pf.Problem) -> bool:
    """Whether the compiled loop can make Newton's models. A noise formula's may need scoring."""
    members = members_of(problem.objective)
    return problem.compiled and not any(offers(own.objective).noise_at for own in members)


def _least_for_thread(problem: pf.Problem) -> int:
    if problem.pass_seconds * _LEAST_FOR_THREAD < _WAKING_SECONDS:
        return _LEAST_FOR_THREAD
    return math.ceil(_WAKING_SECONDS / problem.pass_seconds)


def _descend_on_threads(
    problem: pf.Problem, limits: Floats, settings: Floats, best: Floats
) -> None:
    """Each descent is the same wherever it runs, as long as there is no budget to share."""
    parts = threads.parts(len(best), _least_for_thread(problem))
    groups = [
        Descents(problem.starts[part], limits[part] if len(limits) > 1 else limits, best[part])
        for part in parts
    ]
    spent = [0] * len(parts)

    def run(tape: Tape, sets: Ints, allowed: int, index: int) -> None:
        spent[index] += groups[index].run(
            tape, sets[parts[index]], allowed, settings, problem.precision
        )

    while any(group.unfinished for group in groups) and (loan := problem.lend()):
        threads.for_each(functools.partial(run, *loan), len(parts))
    problem.settle(sum(spent), best, np.concatenate([group.best_costs for group in groups]))


def for_repeats(
    problem: pf.Problem, rule: int, tolerance: float, steps: int | None = None, exact: bool = False
) -> RepeatedDescent:
    """`descend` for one start, set up once for any compiled fit of the same form."""
    k, limits, precision = len(problem.names), problem.limits, problem.precision
    steps = steps or default_steps(k)
    settings = pack_settings(rule, tolerance, steps, problem.unit_rule, exact, problem.linear)
    spare: list[Descents] = []  # a thread takes one while it runs

    def solve(loan: tuple[Tape, int], start: Floats) -> tuple[Floats, int]:
        (tape, allowed), best = loan, np.empty((1, k))
        try:
            descents = spare.pop()
            descents.restart(start, best)
        except IndexError:
            descents = Descents(start, limits, best)
        spent = descents.run(tape, NO_BATCH, allowed, settings, precision)
        has_finished = not descents.unfinished
        spare.append(descents)
        return best, spent if has_finished else 0

    return solve


def _python_tolerance(tolerance: float, points: int) -> float:
    """Calls are dear, and many points make the errors small: about as many digits are kept."""
    loosening = min(max(points / _FEW_POINTS, 1), _MOST_LOOSENING)
    return tolerance * (loosening * _PYTHON_TOLERANCE / TOLERANCE)


@kernel
def _is_far_too_small(x: In1, model: In2) -> bool:
    k, squares = len(x), 0.0
    for j in range(k):
        for i in range(j + 1):
            squares += (model[i, j] * x[j]) ** 2
    return squares < LEAST_FIRST_RADIUS**2 * model[k, k]


def _seemingly_linear(problem: pf.Problem, model: Floats) -> tuple[int, ...]:
    """Where the start is far too small, the parameters that the residuals seem linear in.

    No graph shows them in a Python function. But for them a long step lands where it is predicted.
    """
    x, cost = problem.starts[0], model.item(-1)
    if not (problem.has_residuals and _is_far_too_small(x, model)):
        return ()
    triangle = model[:-1, :-1]
    squares = np.einsum("ij,ij->j", triangle, triangle)
    slopes = model[:-1, -1] @ triangle
    falls, moves = slopes**2 / squares, np.nan_to_num(-slopes / squares)
    misses = np.abs(cost - problem.costs(x + np.diag(moves)) - falls)
    return tuple(np.flatnonzero(misses < _LINEAR_MISS * falls).tolist())
