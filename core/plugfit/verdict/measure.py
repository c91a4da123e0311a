"""The verdict's first stage: the distance to the minimum, the errors and the goodness of fit."""

from collections.abc import Callable

from ..cost.total import Cost
from ..kernels import Floats, Ints, threads
from ..registry.lookup import tools
from .curvature import examine
from .doubts import NOT_PARABOLIC, TOO_HIGH, TOO_LOW
from .plan import ANY_COST, IMPOSSIBLE, Plan
from .verdicts import Verdicts

Constraint = Callable[[Floats], Floats]  # the normals of the constraints that bind at a point

_LEAST_FOR_THREAD = 500  # points, which take about as long as waking it
_EXACT, _BY_DIFFERENCES = 1e-12, 1e-3  # the relative error of residuals' second derivatives


def examined(
    cost: Cost,
    expansions: Floats,
    points: Floats,
    weakest: float,
    unit: float = 1.0,
    believable: tuple[float, float] = ANY_COST,
) -> Verdicts:
    """What factorised expansions say about their points. `examine` describes the arguments."""
    evaluator, limits, verdicts = cost.evaluator, cost.parameters.limits, Verdicts(points)
    is_exact = evaluator.compiled and not evaluator.tolerance
    blur = _EXACT if is_exact or not evaluator.squared else _BY_DIFFERENCES
    settings = (float(cost.count) if cost.scaled else 0.0, unit, weakest, blur, *believable)
    table, doubts = verdicts.table, verdicts.doubts
    if len(points) == 1:
        examine(expansions, points, limits, *settings, table, doubts)
    else:
        threads.for_parts(
            lambda s: examine(expansions[s], points[s], limits, *settings, table[s], doubts[s]),
            len(points),
            _LEAST_FOR_THREAD,
        )
    return verdicts


def measure(
    cost: Cost,
    plan: Plan,
    points: Floats,
    sets: Ints,
    at_start: Callable[[], tuple[Floats, float]],
    constraint: Constraint | None,
) -> Verdicts:
    """`at_start` gives the start's natural steps and cost, which only a bare cost needs."""
    expansions, valleys, unit = cost.evaluator.expansions(points, sets), None, 1.0
    if not cost.evaluator.squared:
        valleys = tools["uncertainty.factorize_hessians"](cost, expansions, points, sets)
    weakest = valleys.weakest_pivot if valleys else cost.weakest_pivot
    if constraint:
        normals = constraint(points[0])
        tools["uncertainty.project_gradient"](
            normals, expansions[0], points[0], cost.parameters.limits
        )
    if cost.is_bare:
        value = expansions[0, cost.k, cost.k]
        steps, unit = tools["scales.bare_scales"](cost, points[0], value, *at_start())
    verdicts = examined(cost, expansions, points, weakest, unit, plan.believable)
    if valleys:
        verdicts.has_valleys = bool(valleys.are_remeasured.any())
    if plan.has_own_statistics:
        tools["uncertainty.complete"](cost, verdicts, sets, expansions)
        if (p_values := verdicts.known_p_values) is not None:
            verdicts.doubts |= TOO_HIGH * (p_values < IMPOSSIBLE)
            verdicts.doubts |= TOO_LOW * (p_values > 1 - IMPOSSIBLE)
    if valleys:
        verdicts.doubts |= NOT_PARABOLIC * (valleys.are_rough & ~verdicts.undetermined)
    if constraint:
        verdicts.is_constrained = True
        tools["uncertainty.constrain_errors"](cost, verdicts, normals)
    if cost.is_bare:
        verdicts.widths[:] = steps
    return verdicts
