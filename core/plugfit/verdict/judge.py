"""The verdict, in three stages.

1. Measure: from derivatives, the distance to the minimum, the errors and the goodness of fit.
2. Settle convergence by probing the cost, where derivatives cannot. Only this may clear a doubt.
3. Run the named checks. They are independent, and only add doubts.
"""

from collections.abc import Callable

from ..cost.total import Cost
from ..kernels import Floats, Ints
from ..registry.lookup import tools
from .checks import run_checks
from .measure import Constraint, measure
from .plan import Plan
from .verdicts import Verdicts


def judge(
    cost: Cost,
    plan: Plan,
    points: Floats,
    sets: Ints,
    at_start: Callable[[], tuple[Floats, float]],
    constraint: Constraint | None = None,
) -> Verdicts:
    """The verdict on each point; point i belongs to data set `sets[i]`."""
    verdicts = measure(cost, plan, points, sets, at_start, constraint)
    if not plan.trusts_derivatives or verdicts.has_doubts:
        tools["convergence.settle"](cost, verdicts, sets)
    if plan.checks:
        run_checks(plan.checks, cost, verdicts, sets)
    return verdicts
