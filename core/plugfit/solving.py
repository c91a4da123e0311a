"""One fit from beginning to end: trace, optimise, refine, judge, and check the tape."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .cost import Batches, Cost
from .curvature import FAILED, UNDETERMINED
from .engine import FIRST_SET
from .errors import InputError
from .joint import Joint, Member, members_of
from .ledger import Halt, Ledger
from .model_input import check_whole_x, is_special
from .options import checked_run_options, in_data_units, prepared
from .parameters import Parameters
from .problem import Problem
from .refining import MOST_REFINEMENTS, may_refine, refined_at
from .result import Result
from .settings import moved_inside
from .strategy import LazyGenerator
from .workings import has_own_doubts, objections, own_doubts

DISAGREES = "its tape did not agree with a plain call"


def fitted(objective: Any, options: Any) -> Result:
    """The work of `minimize`, without the warning."""
    with np.errstate(all="ignore"):
        options = in_data_units(objective, options)
        objective, parameters, priors = prepared(objective, options)
        if type(objective) is Joint or hasattr(objective, "opening"):
            parameters = opened(objective, parameters, options)
        return solved(objective, parameters, priors, options)


def wants_opening(objective: Any, parameters: Parameters, options: Any) -> bool:
    is_default = options.get("optimizer", "auto") == "auto" and not options.get("max_evaluations")
    own = [member.objective for member in members_of(objective)]
    lacks_start = any(hasattr(one, "guess_from") for one in own) or bool(parameters.unstarted)
    return all(hasattr(one, "opening") for one in own) and is_default and lacks_start


def _opening(objective: Any) -> Any:
    if type(objective) is not Joint:
        return objective.opening()
    members = []
    for label, own, names in objective.members:
        simple = own.opening()
        members.append(Member(label, simple, {name: names[name] for name in simple.parameters}))
    return Joint(members)


def _guesses_after_opening(objective: Any, values: Any) -> dict[str, Any]:
    """For the objectives' own parameters. A shared one gets the median of its guesses."""
    found: dict[str, list[Any]] = {}
    for member in members_of(objective):
        if hasattr(member.objective, "guess_from"):
            for name, value in member.objective.guess_from(member.own(values)).items():
                found.setdefault(member.names[name], []).append(value)
    return {name: np.median(guesses) for name, guesses in found.items()}


def opened(objective: Any, parameters: Parameters, options: Any) -> Parameters:
    """Start from the fit of a simpler objective, which the objective itself has named."""
    if not wants_opening(objective, parameters, options):
        return parameters
    simple, (start, lower, upper) = _opening(objective), parameters.table.copy()
    own, places = parameters.restricted(simple.parameters)
    try:
        first = solved(simple, own, {}, {"engine": options.get("engine", "auto")})
    except InputError:  # the real fit will report it
        return parameters
    if first.converged and np.isfinite(first.covariance).all():
        start[places] = first.x
    stated = options.get("start") if isinstance(options.get("start"), Mapping) else {}
    for name, value in _guesses_after_opening(objective, parameters.values(start)).items():
        if name in parameters.free and name not in stated:
            j = parameters.place(name)
            start[j] = moved_inside(value, lower[j], upper[j])
    return parameters.moved(start)


def solved(
    objective: Any,
    parameters: Parameters,
    priors: Mapping[str, Any],
    options: Any,
    weights: Batches = (),
    needs_errors: bool = True,
) -> Result:
    """Without `needs_errors` it is a refit of resampled data, of which only the point is wanted."""
    strategy, cause = checked_run_options(options)
    if needs_errors and may_refine(objective):
        objective = refined_at(objective, parameters, parameters.start, cause)
    result = _attempt(
        Cost(objective, parameters, priors, weights, cause, needs_errors), strategy, options
    )
    if result is None:
        cost = Cost(objective, parameters, priors, weights, DISAGREES, needs_errors)
        result = _attempt(cost, strategy, options)
    assert result is not None
    return result


def check_enough_data(cost: Cost) -> None:
    if cost.has_residuals and cost.count < cost.k and not cost.priors:
        raise InputError(
            f"{cost.count} data points cannot determine {cost.k} free parameters. "
            "Fix some, or add data."
        )


def _attempt(cost: Cost, strategy: Any, options: Any) -> Result | None:
    """The result, or None if a tape turns out not to be the function that it was traced from."""
    get = options.get
    if cost.count < cost.k:
        check_enough_data(cost)
    # The default optimizer gives up at once on a start that fails, so that can be seen afterwards.
    is_deferred = (
        strategy == "auto" and cost.is_verified and not hasattr(cost.objective, "optimizer")
    )
    is_deferred = is_deferred and cost.has_residuals
    if not is_deferred and not cost.starts_well():
        return None
    budget = get("max_evaluations") or 50_000 * (cost.k + 1)
    ledger = Ledger(cost.parameters, budget, get("callback"), get("keep_path", False))
    problem, ledger.workers = Problem(cost, ledger), get("workers")
    rng = ledger.rng = LazyGenerator(get("seed"))
    try:
        points = problem.run(strategy, rng) if cost.k else problem.starts
        is_refined = cost.needs_errors and may_refine(cost.objective)
        for _ in range(MOST_REFINEMENTS if is_refined else 0):
            better = refined_at(cost.objective, cost.parameters, points[0], cost.forced_cause)
            if better is cost.objective:
                break
            ledger.best, ledger.best_cost = points[0], np.inf
            parameters = cost.parameters.moved(points[0])
            cost = Cost(better, parameters, cost.priors, cost.batches, cost.forced_cause)
            # An optimizer may have exploited a coarse grid; then the last start is the better one.
            both = np.array([points[0], problem.start])
            problem = Problem(cost, ledger, both[[cost.evaluator.costs(both).argmin()]])
            if cost.k:
                points = problem.run(strategy if ledger.constraint else "auto", rng)
    except Halt:
        points = ledger.best[None]
    verdicts = problem.judge(points)
    doubts, point = verdicts.doubts.item(), verdicts.points[0]
    if doubts & FAILED and is_deferred and not cost.starts_well():
        return None
    if not cost.matches_function(point, verdicts.table.item(0, -1, 0), bool(doubts & UNDETERMINED)):
        return None
    if cost.needs_errors and is_special(
        cost.objective
    ):  # the start may have hidden what the model does with x
        check_whole_x(cost.objective, cost.parameters.values(point))
    ledger.flags += objections(cost, verdicts, FIRST_SET)
    if has_own_doubts(cost) and not doubts & FAILED:
        ledger.flags += own_doubts(cost.objective, cost.parameters.values(point))
    return Result(cost, verdicts, ledger, options)
