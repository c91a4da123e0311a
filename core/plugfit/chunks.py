"""Solve many data sets of one model, a chunk at a time: in lockstep if possible, or one by one."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from . import parallel
from .arrays import each_predictor, named_predictors
from .cost import Batches, Cost
from .curvature import FAILED, UNCONVERGED
from .engine import Untraceable, threads
from .engine.jit import Floats, Ints
from .errors import InputError
from .flags import OTHER
from .joint import Joint, members_of
from .ledger import Ledger
from .objective import rebuilt
from .options import checked_run_options
from .parameters import Parameters
from .part import Part
from .problem import Problem
from .progress import ProgressBar
from .propagation import Quantity
from .result import Result
from .solving import check_enough_data, opened, refined_at, solved, wants_opening
from .strategy import LazyGenerator, stages_of

_LOCKSTEP_VALUES, _LOCKSTEP_FITS = 250_000, 4096  # in a chunk: a few milliseconds of work
_SINGLE_FITS = 8
_ONE_BY_ONE = frozenset(("max_evaluations", "callback", "keep_path"))


class Chunk(NamedTuple):
    """Some data sets. `doubts` is 0 for those to be fitted, and says why not for the others."""

    first: int
    batches: Batches
    starts: Floats
    doubts: Ints


class Outcome(NamedTuple):
    """By fit. `x` and `errors` end with the elements of any tied parameters."""

    x: Floats
    errors: Floats
    costs: Floats
    dofs: Floats
    p_values: Floats
    doubts: Ints

    @classmethod
    def blank(cls, count: int, width: int) -> "Outcome":
        tables = (np.full(shape, np.nan) for shape in [(count, width)] * 2 + [count] * 3)
        return cls(*tables, np.zeros(count, np.int64))  # type: ignore[call-arg, arg-type]


class Job(NamedTuple):
    """What the fits share.

    A refit starts from a fit of like data. With `omits`, a row of weight 0 is absent altogether.
    """

    objective: Any
    parameters: Parameters
    priors: Mapping[str, Any]
    options: Mapping[str, Any]
    entropy: int
    is_refit: bool = False
    needs_errors: bool = True
    omits: bool = False

    @property
    def tied_sizes(self) -> dict[str, tuple[int, ...]]:
        with np.errstate(all="ignore"):
            values = self.parameters.values(self.parameters.start)
        return {name: np.shape(values[name]) for name in self.parameters.tied}

    @property
    def width(self) -> int:
        return len(self.parameters.names) + sum(int(np.prod(s)) for s in self.tied_sizes.values())


def _own_row(template: Any, batch: Any, index: int) -> Any:
    dimensions = (array.ndim for array in named_predictors(template).values())
    return each_predictor(
        batch, lambda array: array[index] if array.ndim > next(dimensions) else array
    )


def objective_for_set(job: Job, batches: Batches, index: int, omits: bool) -> tuple[Any, Batches]:
    """The objective with one data set's columns as its data, and that set's row weights."""
    members, weights = list(members_of(job.objective)), []
    for place, batch in enumerate(batches):
        data = original = getattr(members[place].objective, "data", None)
        columns = {name: batch[name][index] for name in batch.keys() - {"weights", "x"}}
        if "x" in batch:
            columns["x"] = _own_row(data.x, batch["x"], index)  # type: ignore[union-attr]
        if columns:
            data = data.replace(**columns)  # type: ignore[union-attr]
        own = {"weights": batch["weights"][index : index + 1]} if "weights" in batch else {}
        if own and omits:
            present = np.flatnonzero(own.pop("weights"))
            data = data.take(present) if len(present) < len(data) else data  # type: ignore[union-attr, arg-type]
        if data is not original:
            members[place] = members[place]._replace(
                objective=rebuilt(members[place].objective, data)
            )  # type: ignore[arg-type]
        weights.append(own)
    return Joint(members) if type(job.objective) is Joint else members[0].objective, weights


def solve_one(job: Job, chunk: Chunk, index: int) -> Result:
    objective, weights = objective_for_set(job, chunk.batches, index, job.omits)
    parameters = job.parameters.moved(chunk.starts[index])
    seed = np.random.SeedSequence(job.entropy, spawn_key=(chunk.first + index,))
    if not job.is_refit:
        parameters = opened(objective, parameters, job.options)
    return solved(
        objective, parameters, job.priors, {**job.options, "seed": seed}, weights, job.needs_errors
    )


def _one_by_one(job: Job, chunk: Chunk, outcome: Outcome) -> None:
    for index in np.flatnonzero(chunk.doubts == 0).tolist():
        try:
            result = solve_one(job, chunk, index)
        except InputError:  # if every fit fails so, the caller shows why
            outcome.doubts[index] = FAILED
            continue
        errors, values = result.errors, result.values
        for table, free, tied in (
            (outcome.x, result.x, values),
            (outcome.errors, result._verdicts.errors[0], errors),
        ):
            table[index] = np.concatenate(
                [free, *(tied[name] for name in job.parameters.tied)], axis=None
            )
        outcome.costs[index], outcome.dofs[index] = result.cost, result.dof or 0
        outcome.p_values[index] = np.nan if result.p_value is None else result.p_value
        outcome.doubts[index] = result._verdicts.doubts[0] or OTHER * (not result.ok)


def _traced(job: Job, chunk: Chunk, objective: Any) -> Cost:
    batch = chunk.batches[0]
    if len(chunk.batches) > 1 or ("x" in batch and objective.data.y is None):
        # Events come in varying numbers, and the trace takes its sizes from the template.
        objective = objective_for_set(job._replace(objective=objective), chunk.batches, 0, False)[0]
    return Cost(objective, job.parameters, job.priors, chunk.batches, None, job.needs_errors)


def _agrees(job: Job, chunk: Chunk, cost: Cost, index: int, point: Floats) -> bool:
    """Whether the tape gives what plain calls give for one data set, at its fit and beside it."""
    objective, weights = objective_for_set(
        job._replace(objective=cost.objective), chunk.batches, index, False
    )
    _, lower, upper = job.parameters.table
    beside = np.clip(
        point + 1e-4 * np.abs(point) + 0.1 * (chunk.starts[index] - point), lower, upper
    )
    points = np.array([point, beside])
    plain = Cost(
        objective, job.parameters.moved(point), job.priors, weights, "a check"
    ).evaluator.costs(points)
    ours = cost.evaluator.costs(points, np.full(2, index))
    size = np.abs(plain[np.isfinite(plain)]).max(initial=0) + (not cost.has_residuals) * cost.count
    return bool(np.allclose(ours, plain, 1e-6, 1e-9 * size))


def _in_lockstep(job: Job, chunk: Chunk, outcome: Outcome) -> bool:
    """False if these data sets have to be fitted one by one after all."""
    rows, objective, parameters = np.flatnonzero(chunk.doubts == 0), job.objective, job.parameters
    strategy, rng = checked_run_options(job.options)[0], LazyGenerator(job.entropy)
    cost = _traced(job, chunk, objective)
    starts = chunk.starts if len(rows) == len(chunk.starts) else chunk.starts[rows]
    while True:
        problem = Problem(cost, Ledger(parameters, np.inf), starts, rows)
        verdicts = problem.judge(problem.run(strategy, rng) if cost.k else starts)
        good = np.flatnonzero(verdicts.converged)
        if job.is_refit or not getattr(objective, "refined", None):
            break
        coarse = objective
        for place in good[:: len(good) // 8 + 1]:
            own = objective_for_set(
                job._replace(objective=objective), chunk.batches, rows[place], job.omits
            )[0]
            if (finer := refined_at(own, parameters, verdicts.points[place])) is not own:
                objective = rebuilt(finer, objective.data)
        if objective is coarse:
            break
        cost = _traced(job, chunk, objective)
    if len(good) and not _agrees(job, chunk, cost, rows[good[0]], verdicts.points[good[0]]):
        return False

    k = cost.k
    place = slice(None) if len(rows) == len(chunk.starts) else rows
    outcome.x[place, :k], outcome.costs[place], outcome.doubts[place] = (
        verdicts.points,
        verdicts.costs,
        verdicts.doubts,
    )
    if job.needs_errors:
        outcome.errors[place, :k] = verdicts.errors
        is_plain = verdicts.part_dofs is None or cost.priors
        outcome.dofs[place] = (
            cost.count - verdicts.ranks if is_plain else verdicts.part_dofs.sum(axis=1)
        )  # type: ignore[union-attr]
        if verdicts.known_p_values is not None:
            outcome.p_values[place] = verdicts.known_p_values
    for name in parameters.tied:
        quantity = Quantity(functools.partial(_item, name), tuple(parameters.shapes))
        both = Part(quantity, parameters.moved(starts[0]), {}).evaluator.jacobians(verdicts.points)
        slopes, span = both[:, :-1], slice(k, k := k + both.shape[2])
        variances = np.einsum("min,mij,mjn->mn", slopes, verdicts.covariances, slopes)
        is_unknown = np.any((slopes != 0) & np.isinf(verdicts.errors)[:, :, None], axis=1)
        outcome.x[place, span], outcome.errors[place, span] = (
            both[:, -1],
            np.where(is_unknown, np.inf, np.sqrt(variances)),
        )
    return True


def _item(name: str, values: Mapping[str, Any]) -> Any:
    return values[name]


def solve_chunk(job: Job, chunk: Chunk, lockstep: bool) -> Outcome:
    outcome = Outcome.blank(len(chunk.starts), job.width)
    outcome.doubts[:] = chunk.doubts
    with np.errstate(all="ignore"):
        if not chunk.doubts.all() and not (lockstep and _in_lockstep(job, chunk, outcome)):
            _one_by_one(job, chunk, outcome)
    lost = np.flatnonzero(outcome.doubts & UNCONVERGED | chunk.doubts)
    outcome.x[lost] = outcome.errors[lost] = np.nan
    return outcome


def _abilities(job: Job, chunk: Chunk) -> tuple[bool, bool]:
    """Whether the model is compiled, and whether the fits can go in lockstep."""
    strategy, cause = checked_run_options(job.options)
    try:
        cost = _traced(job, chunk, job.objective)
    except (Untraceable, InputError):
        return False, False
    check_enough_data(cost)
    if cause or cost.evaluator.cause:
        return False, False
    objective, asked = job.objective, (name for name in _ONE_BY_ONE if job.options.get(name))
    is_fussy = wants_opening(objective, job.parameters, job.options) or getattr(
        objective, "refines_each_fit", False
    )
    is_fussy = (is_fussy and not job.is_refit) or any(asked)
    return True, not is_fussy and all(
        hasattr(stage, "minimize_many") for stage in stages_of(strategy)
    )


def solve_all(
    job: Job, count: int, load: Callable[[int, int], Chunk], workers: int | None
) -> tuple[Outcome, bool]:
    """Fit `count` data sets, of which load(first, last) gives some. Also: whether it was compiled.

    The chunks do not depend on the workers, and so neither do the answers.
    """
    with np.errstate(all="ignore"):
        is_compiled, lockstep = _abilities(job, load(0, 2 if count > 1 else 1))
    size = sum(len(getattr(member.objective, "data", "x")) for member in members_of(job.objective))
    share = (
        min(max(_LOCKSTEP_VALUES // size, 1), _LOCKSTEP_FITS, count // 4 + 250)
        if lockstep
        else _SINGLE_FITS
    )
    share = min(share, count // 32 + 1) if not lockstep else share
    firsts, whole = range(0, count, share), Outcome.blank(count, job.width)

    def task(first: int) -> Callable[[], Outcome]:
        with np.errstate(all="ignore"):
            return functools.partial(
                solve_chunk, job, load(first, min(first + share, count)), lockstep
            )

    with ProgressBar(count, "fits") as bar:

        def store(first: int, outcome: Outcome) -> None:
            for table, part in zip(whole, outcome, strict=True):
                table[first : first + share] = part
            bar.advance(len(outcome.doubts))

        if parallel.has_backend() if lockstep else parallel.wants_processes(workers):
            answers = parallel.in_processes(map(task, firsts), workers)
            for first, outcome in zip(firsts, answers, strict=True):
                store(first, outcome)
        else:
            limit = (None if workers == -1 else workers) if lockstep else 1
            threads.for_each(lambda i: store(firsts[i], task(firsts[i])()), len(firsts), limit)
    return whole, is_compiled
