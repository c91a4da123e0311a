"""Find where one fit's likelihood equals another's, whatever their parameters are called."""

import itertools
from collections.abc import Callable, Iterator, Mapping

import numpy as np
from scipy import optimize

import plugfit as pf
from plugfit.cost import CostPart
from plugfit.kernels import Floats

SAME_COST = 1e-4  # of -2 ln L; two grids of integration differ by less
_NEGLIGIBLE = 1e-4  # of an error: a value this near to 0 or to a bound is there
_SPARE_ROWS = 3  # beyond the number of parameters, so that rows cannot all match by chance
_MOST_STEPS = 60  # of one search; an exact match is found in ten or so
_MOST_SUBSTITUTIONS = 200
_DEGENERATE = 1e-3  # of the weakest combination's effect at the richer fit's own minimum
_ROUNDING = 1e-10  # of the cost


def _parts(result: pf.Result) -> list[CostPart]:
    """Those of the likelihood, without the priors."""
    return [*result.solution.cost.parts, *result.solution.cost.penalties]


def deviances(result: pf.Result, points: Floats) -> Floats:
    """The cost at each point, without the priors."""
    return np.sum([part.evaluator.costs(part.own_points(points)) for part in _parts(result)], 0)


def _rows(result: pf.Result, point: Floats) -> Floats:
    """Each term's derivatives and then the terms themselves, of shape (k + 1, n)."""
    cost, found = result.solution.cost, []
    for part in _parts(result):
        (own,) = part.evaluator.jacobians(part.own_points(point[None]))
        found.append(np.zeros((cost.k + 1, own.shape[1])))
        found[-1][[*cost.places_of(part), -1]] = own
    return np.hstack(found)


def has_rows(result: pf.Result) -> bool:
    """Whether its likelihood comes as enough separate terms to tell models apart by."""
    return result.points >= len(result.names) + _SPARE_ROWS


def _errors(result: pf.Result) -> Floats:
    """Or the parameters' natural steps, where they are undetermined."""
    errors = np.sqrt(result.covariance.diagonal())
    return (
        errors
        if np.isfinite(errors).all()
        else np.where(errors < np.inf, errors, result.problem.scale)
    )


def snapped(result: pf.Result, point: Floats, errors: Floats) -> Floats:
    """With what is nearly 0, or nearly on a bound, put exactly there."""
    parameters = result.solution.cost.parameters
    for special_value in 0.0, *parameters.limits:
        point = np.where(np.abs(point - special_value) < _NEGLIGIBLE * errors, special_value, point)
    return parameters.clip(point)


def _solved(
    misses: Callable[[Floats], Floats],
    slopes: Callable[[Floats], Floats] | str,
    start: Floats,
    limits: Floats,
    errors: Floats,
) -> Floats | None:
    """Where the misses all vanish; None if that is not found from this start."""
    if len(start) and np.isfinite(misses(start)).all():
        try:
            start = optimize.least_squares(
                misses, start, slopes, tuple(limits), "dogbox", 1e-14, 1e-14, None, errors,
                max_nfev=_MOST_STEPS,
            ).x  # fmt: skip
        except (ValueError, np.linalg.LinAlgError):  # the derivatives are not finite
            return None
    return start if np.linalg.norm(misses(start)) < SAME_COST else None


def by_rows(small: pf.Result, large: pf.Result, starts: list[Floats]) -> Floats | None:
    """The point at which the richer fit gives each observation the simpler one's likelihood."""
    layouts = [[(p.evaluator.count, p.terms.squared) for p in _parts(r)] for r in (small, large)]
    if layouts[0] != layouts[1]:
        return None
    wanted, errors = _rows(small, small.x)[-1], _errors(large)
    limits = large.solution.cost.parameters.limits

    def misses(point: Floats) -> Floats:
        terms = [part.evaluator.terms(part.own_points(point[None]))[0] for part in _parts(large)]
        return np.concatenate(terms) - wanted

    for start in starts:
        found = _solved(misses, lambda point: _rows(large, point)[:-1].T, start, limits, errors)
        if found is not None:
            return snapped(large, found, errors)
    return None


def by_substitution(small: pf.Result, large: pf.Result) -> Floats | None:
    """For a likelihood that is one number. Parameters of equal name are taken to be the same. Each
    other one of the richer fit is tried as a constant, and as equal to each of the simpler's."""
    rng, count = np.random.default_rng(0), len(large.names) + 2 * _SPARE_ROWS
    probes = small.x + _errors(small) * rng.uniform(-1, 1, (count, len(small.x)))
    probes = small.solution.cost.parameters.clip(np.vstack([small.x, probes]))
    probes = probes[np.isfinite(deviances(small, probes))]
    wanted, errors = deviances(small, probes), _errors(large)
    limits = large.solution.cost.parameters.limits
    # The cost takes a given value on both sides of its minimum, and only one may be a match.
    starts = [np.clip(own, *limits) for own in (0, 1, large.x - 3 * errors, large.x + 3 * errors)]
    for sources in itertools.islice(_substitutions(small, large), _MOST_SUBSTITUTIONS):
        points = np.zeros((len(probes), len(large.names)))
        points[:, [*sources]] = probes[:, [*sources.values()]]
        rest = [j for j in range(len(large.names)) if j not in sources]

        def misses(constants: Floats, points: Floats = points, rest: list[int] = rest) -> Floats:
            points[:, rest] = constants
            return deviances(large, points) - wanted

        for start in starts:
            found = _solved(misses, "3-point", start[rest], limits[:, rest], errors[rest])
            if found is not None:
                points[0, rest] = found
                return snapped(large, points[0], errors)
    return None


def _substitutions(small: pf.Result, large: pf.Result) -> Iterator[Mapping[int, int]]:
    """Each maps places in the richer fit to places in the simpler, all of which it uses."""
    same = {j: small.place(name) for j, name in enumerate(large.names) if name in small.names}
    others = [j for j in range(len(large.names)) if j not in same]
    choices = itertools.product([None, *range(len(small.names))], repeat=len(others))
    for choice in itertools.islice(choices, _MOST_SUBSTITUTIONS**2):
        sources = same | {j: own for j, own in zip(others, choice, strict=True) if own is not None}
        if len(set(sources.values())) == len(small.names):
            yield sources


def is_degenerate(result: pf.Result, point: Floats) -> bool:
    """Whether some parameter, or some combination of them, has no effect at this point."""
    if has_rows(result):
        return not _weakest_effect(result, point) > _DEGENERATE * _weakest_effect(result, result.x)
    moves = np.diag(_errors(result))
    around = result.solution.cost.parameters.clip(point + np.vstack([moves, -moves]))
    (middle,) = deviances(result, point[None])
    is_same = np.abs(deviances(result, around) - middle) <= _ROUNDING * (1 + abs(middle))
    return bool(is_same.reshape(2, -1).all(axis=0).any())


def _weakest_effect(result: pf.Result, point: Floats) -> float:
    slopes = np.nan_to_num(_rows(result, point)[:-1], posinf=0.0, neginf=0.0)
    lengths = np.linalg.norm(slopes, axis=1, keepdims=True)
    return float(np.linalg.svd(slopes / lengths, compute_uv=False)[-1]) if lengths.all() else 0.0
