"""The one way that every fit runs: alone, repeated or in a batch."""

from collections.abc import Callable

import numpy as np

from ..cost.agreement import agrees, batch_agrees, starts_well
from ..cost.engine import MISTRANSLATED, EngineChoice
from ..cost.evaluator import NO_BATCH
from ..cost.total import Cost, FitSpec
from ..errors import InputError
from ..inputs.joint import Joint, offers
from ..inputs.options import Options, checked_model_input
from ..kernels import Floats, Ints
from ..optimizing.problem import Problem
from ..optimizing.run_state import RunState, StopRun
from ..optimizing.strategy import stages_of
from ..protocols import Objective
from ..registry.lookup import tools
from ..results.solution import Solution
from ..verdict.doubts import FAILED, UNDETERMINED
from ..verdict.objections import objections
from ..verdict.plan import Plan
from ..verdict.verdicts import Verdicts

MOST_REFINEMENTS = 40  # a scale settles in ten or so


def solve(
    cost: Cost,
    run: RunState,
    optimize: Callable[[Problem], Floats],
    starts: Floats | None = None,
    sets: Ints = NO_BATCH,
    refines: bool = False,
    plan: Plan | None = None,
    checks_engine: bool = True,
    is_relaxed: bool = False,
) -> Solution | None:
    """Optimise, refine, judge, check the engine, and ask the objective.

    Fit i starts at `starts[i]`, and has the data set `sets[i]`; by default there is one fit.
    Gives None if the engine turns out not to compute the user's function. A caller that does
    without `checks_engine` must call `batch_agrees` itself. `is_relaxed` ignores constraints.
    """
    if cost.parameters.constraints and not is_relaxed:
        return tools["constraints.solve_within"](
            cost, run, optimize, starts, sets, refines, checks_engine
        )
    problem = Problem(cost, run, starts, sets, plan)
    try:
        points = optimize(problem) if cost.k else problem.starts
        for _ in range(MOST_REFINEMENTS if refines or cost.evaluator.tolerance else 0):
            finer = tools["refining.refined_cost"](cost, problem, points, sets) if refines else None
            if (finer := finer or tools["refining.tightened"](cost, points, sets)) is None:
                break
            cost, problem = finer, _continued(finer, run, points, problem.starts, sets)
            # Only the user's optimizer knows its constraints; otherwise a local one will do.
            if cost.k:
                points = optimize(problem) if run.constraint else problem.run("auto", run.rng)
    except StopRun:
        points = run.best[None]
    verdicts = problem.judge(points)
    if checks_engine and not _is_faithful(cost, verdicts, sets):
        return None
    return Solution(cost, verdicts, run, sets, objections(cost, verdicts, sets))


def _continued(cost: Cost, run: RunState, ends: Floats, starts: Floats, sets: Ints) -> Problem:
    """An optimizer may have exploited a coarse grid; then its start is the better one."""
    run.best, run.best_cost = ends[0], np.inf
    is_better = cost.evaluator.costs(ends, sets) <= cost.evaluator.costs(starts, sets)
    return Problem(cost, run, np.where(is_better[:, None], ends, starts), sets)


def _is_faithful(cost: Cost, verdicts: Verdicts, sets: Ints) -> bool:
    if len(sets):
        fits = np.flatnonzero(verdicts.converged)
        return batch_agrees(cost, verdicts.points[fits], sets[fits])
    # A parameter may seem to have no effect only because the engine has lost it.
    is_undetermined = bool(verdicts.doubts.item() & UNDETERMINED)
    return agrees(cost, verdicts.points, sets, verdicts.costs, closely=is_undetermined)


def may_refine(objective: Objective) -> bool:
    """Whether it has a grid or a scale to adapt to the fitted values."""
    if type(objective) is not Joint:
        return offers(objective).refined is not None
    return objective.can_share_scatter or any(may_refine(m.objective) for m in objective.members)


def solve_single(spec: FitSpec, options: Options) -> Solution:
    """One fit, with the options that steer its run. If its engine is wrong, Python takes over."""
    refines = spec.needs_errors and may_refine(spec.objective)
    if refines:
        spec = spec._replace(objective=tools["refining.refined_at"](spec, spec.parameters.start))
    solution = _attempt(spec, options, refines)
    if solution is None:
        if spec.engine.is_required:
            raise _refusal(spec, MISTRANSLATED)
        solution = _attempt(spec._replace(engine=MISTRANSLATED), options, refines)
    assert solution is not None
    if spec.needs_errors:  # the start may have hidden what the model does with x
        checked_model_input(solution.cost.objective, spec.parameters, solution.verdicts.points[0])
    return solution


def _attempt(spec: FitSpec, options: Options, refines: bool) -> Solution | None:
    """The fit on one engine. None if that turns out to be wrong."""
    strategy = options.get("optimizer", "auto")
    is_auto = isinstance(strategy, str) and strategy == "auto"
    strategy = strategy if is_auto else stages_of(strategy)  # to refuse a bad one first
    cost, run = Cost(spec), RunState.of(spec.parameters, options)
    for part in cost.parts if spec.engine.is_required else ():
        if part.engine != spec.engine:
            raise _refusal(spec, part.engine)
    check_enough_data(cost)
    # The default optimizer gives up at once on a start that fails, so a plain call there can wait.
    is_default = is_auto and not (cost.is_bare or cost.parts[0].can.optimizer)
    checks_start_later = is_default and cost.evaluator.is_verified
    if not checks_start_later and not starts_well(cost):
        return None
    solution = solve(cost, run, lambda problem: problem.run(strategy, run.rng), refines=refines)
    run.callback = None  # it may hold anything, and a result should pickle
    has_failed = solution is not None and solution.verdicts.doubts.item() & FAILED
    return None if has_failed and checks_start_later and not starts_well(cost) else solution


def _refusal(spec: FitSpec, fallback: EngineChoice) -> InputError:
    return InputError(
        f"The engine {spec.engine.name!r} cannot run this function: {fallback.cause}. Leave "
        "engine out, and it will run as plain Python."
    )


def check_enough_data(cost: Cost) -> None:
    """Refuse fewer residuals than free parameters."""
    if cost.has_residuals and cost.count < cost.k and not cost.priors:
        raise InputError(
            f"{cost.count} data points cannot determine {cost.k} free parameters. "
            "Fix some, or add data."
        )
