"""A parameter with no start gets 1. If the model fails there, find values where it does not."""

import numpy as np

import plugfit as pf
from plugfit.inputs import ByName, Parameters, data_of, members_of, named_predictors
from plugfit.kernels import Floats

from ..kit.solvers import giving_up_in_time

_TRIES = 200  # a few milliseconds of plain calls
_DECADES = 12  # to each side of 1


def plain_cost(objective: pf.Objective, parameters: Parameters, vector: Floats) -> float:
    """By a plain call; inf where that fails."""
    values = parameters.values(vector)
    try:
        own = ByName({name: values[name] for name in objective.parameters})
        terms = np.asarray(objective.terms(own))
        total = np.sum(np.abs(terms) ** 2 if objective.kind == "residuals" else terms)
        return float(total) if np.isfinite(total) else np.inf
    except Exception:  # if it fails everywhere, the fit itself shows why
        return np.inf


def _data_scales(objective: pf.Objective) -> Floats:
    """Places in, beside and across the predictors, and the inverse of their spread."""
    found = [1.0]
    data = data_of(members_of(objective)[0].objective)
    for x in named_predictors(None if data is None else data.x).values():
        if x.dtype.kind == "f" and (span := np.ptp(x)):
            found += [x.min() - span, x.mean(), x.max() + span, span, 1 / span]
    return np.array(found)


def with_finite_start(objective: pf.Objective, parameters: Parameters) -> Parameters:
    """The parameters; if the cost fails at their start, moved to the best of some random ones."""
    start, (lower, upper) = parameters.start, parameters.limits
    is_open = np.isin(parameters.names, parameters.unstarted)
    if not is_open.any():
        return parameters
    objective = giving_up_in_time(objective)
    if plain_cost(objective, parameters, start) < np.inf:
        return parameters
    rng, shape = np.random.default_rng(0), (_TRIES, len(start))
    anywhere = rng.choice([-1, 1, 1], shape) * 10 ** rng.uniform(-_DECADES, _DECADES, shape)
    # Each value is kept, of any size, or (twice as often) one of the data's own scales.
    scales = rng.choice(_data_scales(objective), shape)
    trials = np.choose(rng.integers(4, size=shape), [start, anywhere, scales, scales])
    trials = np.where(is_open & (lower < trials) & (trials < upper), trials, start)
    costs = [plain_cost(objective, parameters, trial) for trial in trials]
    return parameters.moved(trials[np.argmin(costs)]) if min(costs) < np.inf else parameters
