"""Check an engine against plain calls of the function: for one fit, a batch or a quantity."""

import contextlib
import math
from collections.abc import Callable, Sequence
from typing import Any

import attrs
import numpy as np

from ..inputs.parameters import Parameters
from ..kernels import Floats, Ints, dot
from ..protocols import Values
from ..registry.lookup import tools
from .engine import MISTRANSLATED, EngineChoice, evaluator_for
from .evaluator import NO_BATCH, Evaluator
from .part import CostPart
from .terms import Terms, terms_of
from .total import Cost

_ROUNDING = 1e-9  # of a cost or a quantity: a gap this small needs no second look
_SOLVER_ROUNDING, _SOLVER_GAP = 1e-5, 1e-3  # the same, and the most, where equations are solved
_CANCELLING = 1e-2  # of the terms' sizes: the cost at which a sum that cancels to 0 is judged
_UNCHANGED = 1e-3  # of the cost that one error is worth
_EXPLORED = 10  # errors from a fit, beyond which a profile or a chain seldom goes
_ASIDE = 0.37  # of a natural step; not round, so as to miss any symmetry


def agrees(
    cost: Cost, points: Floats, sets: Ints, costs: Floats | None = None, closely: bool = False
) -> bool:
    """Whether compiled parts give what plain calls give, at the points and if `closely` near them.

    `costs` are the whole cost's at those points, if they are known.
    """
    users_terms = (part for part in cost.priors if part.objective.is_users)
    for part in (*cost.parts, *cost.penalties, *users_terms):
        if not part.evaluator.compiled:
            continue
        own = part.own_points(points)
        # What an engine shows by a shortcut for one fit holds only at its point.
        fits = [0] if closely and not len(sets) else part.evaluator.suspects(part.terms, own, sets)
        for fit in fits:
            known = costs.item(fit) if costs is not None and cost.is_one_part else None
            data_set = sets[fit : fit + 1] if len(sets) else sets
            if not _agrees_at(part, own[fit], data_set, known, closely):
                part.evaluator.is_verified = False
                return False
    return True


def batch_agrees(cost: Cost, points: Floats, sets: Ints) -> bool:
    """A few fits stand for the rest, so look at them closely; unless they repeat a checked fit."""
    return not len(points) or agrees(cost, points, sets, closely=cost.spec.needs_errors)


def _agrees_at(
    part: CostPart, point: Floats, data_set: Ints, cost: float | None, closely: bool
) -> bool:
    terms = part.terms.for_set(data_set[0]) if len(data_set) else part.terms
    terms = part.evaluator.reference(terms)
    rounding, tolerance = _ROUNDING, part.can.difference_error
    if part.evaluator.tolerance:
        rounding, tolerance = _SOLVER_ROUNDING, max(tolerance, _SOLVER_GAP)
    if cost is None:
        cost = part.evaluator.costs(point[None], data_set)[0]
    gap, size = _gap(terms, point, cost)
    if gap <= rounding * size and not closely:
        return True

    def costs(points: Floats) -> Floats:
        return part.evaluator.costs(points, data_set.repeat(len(points)))

    # A cost of almost 0 is mostly rounding, so measure against one nearby. The rounding of a sum
    # of squares grows with its root.
    nearby = _nearby(costs, terms.parameters, point, cost)
    near_gap, near_size = _gap(terms, nearby, costs(nearby[None])[0])
    larger = max(size, near_size)
    between = math.sqrt(size) * math.sqrt(larger) + tolerance * larger
    between += 0 if terms.squared else _CANCELLING * larger
    return near_gap <= tolerance * larger and gap <= tolerance * between


def _gap(terms: Terms, point: Floats, cost: float) -> tuple[float, float]:
    """How far an engine's cost is from a plain call's, and the size of the latter's terms."""
    plain = size = math.inf
    if (found := terms(point)) is not None:
        plain = dot(found, found) if terms.squared else found.sum()
        size = plain if terms.squared else np.abs(found).sum()
    if not math.isfinite(size):
        return (0.0 if cost == math.inf else math.inf), 0.0
    return abs(plain - cost), size


def _nearby(
    costs: Callable[[Floats], Floats], parameters: Parameters, point: Floats, cost: float
) -> Floats:
    lower, upper = parameters.limits
    steps = tools["scales.natural_steps"](costs, point, cost, lower, upper, 0.0).steps
    steps = np.maximum(steps, 1e-3 * np.abs(point - parameters.start))
    return parameters.clip(point + _ASIDE * np.where(point + steps <= upper, steps, -steps))


def starts_well(cost: Cost) -> bool:
    """False if an engine is wrong at the start. Raises InputError if the model fails there."""
    start = cost.parameters.start[None]
    costs = cost.evaluator.costs(start)
    if costs[0] == np.inf or not cost.evaluator.is_verified:
        if not agrees(cost, start, NO_BATCH, costs):
            return False
        for part in cost.parts:
            part.evaluator.is_verified = part.evaluator.compiled
    if costs[0] == np.inf:
        for part in cost.all_parts:
            if part.evaluator.costs(own := part.own_points(start))[0] == np.inf:
                raise part.evaluator.reference(part.terms).start_error(own[0])
    return True


def for_exploring(cost: Cost, point: Floats, covariance: Callable[[], Floats]) -> Cost:
    """The cost for profiles and samplers, which go far from the fit's point. If a local
    translation does not hold that far, the same on the Python engine."""
    if not any(part.evaluator.is_local for part in cost.all_parts):
        return cost
    matrix = covariance()
    moves = _EXPLORED * matrix / np.sqrt(matrix.diagonal())[:, None]
    far = cost.parameters.clip(point + np.vstack([moves, -moves]))
    with np.errstate(all="ignore"), contextlib.suppress(Exception):  # the function may raise there
        if np.isfinite(far).all() and all(agrees(cost, one[None], NO_BATCH) for one in far):
            return cost
    return Cost(cost.spec._replace(engine=MISTRANSLATED, parameters=cost.parameters.moved(point)))


def has_changed(cost: Cost, point: Floats, part_costs: Sequence[float]) -> bool:
    """Whether the function no longer gives the costs that its data sets had at this point."""
    for part, then in zip(cost.parts, part_costs, strict=True):
        if not part.evaluator.compiled:  # a translation remembers the function as it was
            unit = then / part.evaluator.count if part.can.unknown_scatter else 1.0
            allowed = _UNCHANGED * (abs(then) if cost.is_bare else unit) + _ROUNDING * abs(then)
            terms = part.evaluator.reference(part.terms)
            if not _gap(terms, part.own_points(point), then)[0] <= allowed:
                return True
    return not agrees(cost, point[None], NO_BATCH)


@attrs.frozen
class _Quantity:
    """A function of all the parameters, shaped as an objective so that an engine takes it."""

    terms: Callable[[Values], Any]
    parameters: tuple[str, ...]
    kind = "residuals"


def checked_evaluator(
    function: Callable[[Values], Any], parameters: Parameters, engine: EngineChoice, points: Floats
) -> Evaluator:
    """An evaluator for any function of the parameters, which is right at these points."""
    quantity = _Quantity(function, tuple(parameters.shapes))
    terms = Terms(quantity, parameters, terms_of, True, None, {}, "")
    evaluator = evaluator_for(terms, engine)[0]
    if evaluator.compiled:
        suspects = points[[*evaluator.suspects(terms, points, NO_BATCH)]]
        pairs = zip(evaluator.terms(suspects), suspects, strict=True)
        plain = evaluator.reference(terms)
        share = _SOLVER_ROUNDING if evaluator.tolerance else _ROUNDING
        if not all(_are_close(translated, plain(point), share) for translated, point in pairs):
            return evaluator_for(terms, MISTRANSLATED)[0]
    return evaluator


def _are_close(translated: Floats, plain: Floats | None, share: float) -> bool:
    if plain is None or plain.shape != translated.shape:
        return not np.isfinite(translated).any()
    is_finite = np.isfinite(plain)
    allowed = share * np.abs(plain).max(where=is_finite, initial=0)
    is_close = np.abs(translated - plain) <= allowed
    return bool(np.where(is_finite, is_close, ~np.isfinite(translated)).all())
