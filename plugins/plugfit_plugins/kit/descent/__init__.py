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

This file joins the loop to a `Problem`.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

import plugfit as pf
from plugfit.kernels import Floats, Ints

from .loop import NOT_STARTED, ROWS, iterate, new_state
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
]

Tape = tuple[int, Ints, Ints, Floats]  # the leading arguments of `plugfit.kernels.run_tape`
# ((tape, evaluations allowed), start) -> (best point, evaluations made or 0 if they ran out)
RepeatedDescent = Callable[[tuple[Tape, int], Floats], tuple[Floats, int]]

TOLERANCE = 1e-7  # in standard errors; the verdict needs 0.01
_PYTHON_TOLERANCE = 1e-5  # finite differences cannot resolve less
_FEW_POINTS, _MOST_LOOSENING = 200, 100  # see `_python_tolerance`
_LINEAR_MISS = 0.01  # of a predicted fall in cost: a parameter that misses by less seems linear

_NO_SETS = np.zeros(0, np.int64)
_NO_TAPE: Tape = (0, np.zeros((0, 0), np.int64), np.zeros(0, np.int64), np.zeros(0))
_NO_LOAN = (_NO_TAPE, _NO_SETS, 0)
_NO_MODELS, _NO_CEILINGS = np.zeros((0, 0, 0)), np.zeros(0)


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
    common = rule, tolerance, steps or default_steps(k), problem.unit_rule
    settings = pack_settings(*common, problem.linear)
    records, best_models, queue = new_state(count, k)
    trials, ceilings, best = problem.starts.copy(), np.empty(count), np.empty((count, k))
    unfinished, models = NOT_STARTED, _NO_MODELS
    while unfinished:
        # With a loan the kernel evaluates the trials itself. Without one, that is done here.
        loan = None if exact else problem.lend()
        if not loan and unfinished == NOT_STARTED:
            models = problem.quadratics(trials, np.arange(count), None, exact)
            if rule == TRUST_REGION and count == 1 and not (problem.compiled or exact):
                settings = pack_settings(*common, _seemingly_linear(problem, models[0]))
        elif not loan:
            rows = queue[ROWS, :unfinished]
            models = problem.quadratics(trials[:unfinished], rows, ceilings, exact)
        (address, code, links, constants), sets, allowed = loan or _NO_LOAN
        unfinished, spent = iterate(
            address, code, links, constants, sets, allowed, models, unfinished, trials, queue,
            ceilings, records, best_models, best, limits, settings, problem.precision,
        )  # fmt: skip
        if spent:
            problem.settle(spent, best, best_models[:, k, k])  # the cost is a model's last entry
    return best


def for_repeats(
    problem: pf.Problem, rule: int, tolerance: float, steps: int | None = None
) -> RepeatedDescent:
    """`descend` for one start, set up once for any compiled fit of the same form."""
    k, limits, precision = len(problem.names), problem.limits, problem.precision
    steps = steps or default_steps(k)
    settings = pack_settings(rule, tolerance, steps, problem.unit_rule, problem.linear)
    spare: list[tuple[Floats, Floats, Ints]] = []  # states; a thread takes one while it runs

    def solve(loan: tuple[Tape, int], start: Floats) -> tuple[Floats, int]:
        (address, code, links, constants), allowed = loan
        try:
            records, best_models, queue = state = spare.pop()
            records.fill(0.0)
        except IndexError:
            records, best_models, queue = state = new_state(1, k)
        trials, best = start.copy(), np.empty((1, k))
        unfinished, spent = iterate(
            address, code, links, constants, _NO_SETS, allowed, _NO_MODELS, NOT_STARTED,
            trials, queue, _NO_CEILINGS, records, best_models, best, limits, settings, precision,
        )  # fmt: skip
        spare.append(state)
        return best, 0 if unfinished else spent

    return solve


def _python_tolerance(tolerance: float, points: int) -> float:
    """Calls are dear, and many points make the errors small: about as many digits are kept."""
    loosening = min(max(points / _FEW_POINTS, 1), _MOST_LOOSENING)
    return tolerance * (loosening * _PYTHON_TOLERANCE / TOLERANCE)


def _seemingly_linear(problem: pf.Problem, model: Floats) -> tuple[int, ...]:
    """Where the start is far too small, the parameters that the residuals seem linear in.

    No graph shows them in a Python function. But for them a long step lands where it is predicted.
    """
    x, triangle, cost = problem.starts[0], model[:-1, :-1], model[-1, -1]
    squares = np.einsum("ij,ij->j", triangle, triangle)
    if not (problem.has_residuals and squares @ x**2 < LEAST_FIRST_RADIUS**2 * cost):
        return ()
    slopes = model[:-1, -1] @ triangle
    falls, moves = slopes**2 / squares, np.nan_to_num(-slopes / squares)
    misses = np.abs(cost - problem.costs(x + np.diag(moves)) - falls)
    return tuple(np.flatnonzero(misses < _LINEAR_MISS * falls).tolist())
