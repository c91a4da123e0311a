"""The parametric bootstrap: new data from the fitted model, fitted again."""

import functools
from typing import Any, NamedTuple

import attrs
import numpy as np

import plugfit as pf
from plugfit.inputs import data_of, offers
from plugfit.kernels import Floats
from plugfit.results import Propagated

from ..intervals import on_own_scale
from ..kit.solvers import as_fitted
from .refitting import refits
from .refitting.refits import Variations

_LEVELS = (pf.ONE_SIGMA, 0.95)
_TIED = 1e-4  # in cost, to which a fit has converged. Few counts often repeat the data exactly


class _Simulations(NamedTuple):
    """The usable refits so far, one to a row, and the number of the others."""

    vectors: Floats
    errors: Floats
    costs: Floats
    failures: int


@attrs.frozen
class Simulate:
    """Shows what the fit does if the model and its errors are right.

    Beside the draws it gives `pulls`, (refit - truth)/error by name; `coverage`, by level and name,
    of the fit's own symmetric intervals; `bias`; and `p_value`, the share of simulations that fit
    as badly, where the cost measures that. If none does, `p_value_limit` is the upper limit that
    this sets, and `p_value` is the fit's own if that lies below it, or else None.
    """

    def resample(self, result: pf.Result, draws: int, rng: np.random.Generator) -> pf.Samples:
        """Fit so many simulated data sets. Every objective must have `simulate`."""
        datasets = result.datasets
        for objective, _ in datasets:
            if not offers(objective).simulate:
                is_weighted = getattr(data_of(objective), "weights", None) is not None
                raise pf.InputError(
                    f"With {refits.label(objective)} there is no model of how "
                    f"{'the weights' if is_weighted else 'data'} arise, so it cannot simulate. "
                    'Use "bootstrap".'
                )
        result.rise(pf.ONE_SIGMA)  # refuses a fit that has no scatter to draw from

        def vary(own: np.random.Generator, first: int, last: int) -> list[Variations]:
            return [_drawn(result, *dataset, own, last - first) for dataset in datasets]

        def extended(earlier: _Simulations, count: int) -> pf.Samples:
            fits = result.refit(count, vary, rng, errors=True, tolerance=refits.TOLERANCE)
            good = refits.usable(fits)
            done = _Simulations(
                np.vstack([earlier.vectors, refits.with_priors(result, fits.x, rng)[good]]),
                np.vstack([earlier.errors, fits.x_errors[good]]),
                np.append(earlier.costs, fits.cost[good]),
                earlier.failures + int(np.count_nonzero(~good)),
            )
            return pf.Samples.from_vectors(
                result,
                done.vectors,
                method="simulation",
                failures=done.failures,
                flags=refits.failure_flags(result, done.failures, len(done.costs) + done.failures),
                notes=refits.prior_notes(result),
                details=_checks(result, done) if len(done.costs) else {},
                more=functools.partial(extended, done),
            )

        no_rows = np.empty((0, len(result.names)))
        return extended(_Simulations(no_rows, no_rows, np.empty(0), 0), draws)


def _drawn(
    result: pf.Result, objective: Any, values: pf.Values, rng: np.random.Generator, count: int
) -> Variations:
    """So many simulated data sets: at once if the objective can `draw`, and else one by one."""
    fitted = as_fitted(objective, result.solution.cost.evaluator)
    if offers(objective).draw:
        return fitted.draw(values, rng, count)
    drawn = [fitted.simulate(values, rng) for _ in range(count)]
    if not isinstance(drawn[0], pf.Data):
        return {"y": np.array(drawn) * 1.0}
    first, names = drawn[0], []
    if isinstance(first.x, np.ndarray) and not np.array_equal(first.x, objective.data.x):
        names.append("x")
    if first.y is not None:
        names.append("y")
    return {name: np.array([getattr(data, name) for data in drawn]) for name in names}


def _checks(result: pf.Result, done: _Simulations) -> dict[str, Any]:
    """The pulls, coverage, bias and p-value, for `Samples.details`."""
    vectors, errors, costs, _ = done
    pulls = dict(zip(result.names, ((vectors - result.x) / errors).T, strict=True))
    return {
        "pulls": pulls,
        "coverage": {
            level: {name: _coverage(result, name, level, done) for name in result.names}
            for level in _LEVELS
        },
        "bias": dict(zip(result.names, (vectors.mean(axis=0) - result.x).tolist(), strict=True)),
        **_goodness(result, costs),
    }


def _coverage(result: pf.Result, name: str, level: float, done: _Simulations) -> float:
    """Each parameter has its own scale and quantile: Student's, where the noise was estimated."""
    place = result.place(name)
    vectors, errors, _, _ = done
    refitted = Propagated(vectors[:, place], errors[:, place], result.interval_dofs[place])
    low, high = on_own_scale(result, name, refitted.estimate(level))
    return float(np.mean((low <= result.x[place]) & (result.x[place] <= high)))


def _goodness(result: pf.Result, costs: Floats) -> dict[str, float | None]:
    if result.p_value is None:
        return {"p_value": None, "p_value_limit": None}
    if worse := np.count_nonzero(costs >= result.cost - _TIED):
        return {"p_value": (1 + int(worse)) / (1 + len(costs)), "p_value_limit": None}
    # The simulation gives only a limit, at 95%. The fit's own p-value can say how far below it.
    limit = 1 - 0.05 ** (1 / len(costs))
    return {"p_value": result.p_value if result.p_value < limit else None, "p_value_limit": limit}


@pf.hookimpl
def plugfit_resamplers() -> dict[str, type]:
    return {"simulate": Simulate}
