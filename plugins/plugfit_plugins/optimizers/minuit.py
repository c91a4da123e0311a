"""A bridge to MINUIT's MIGRAD, through iminuit."""

import attrs
import numpy as np

import plugfit as pf
from plugfit.kernels import Floats

from ..kit import options
from .shared.natural_units import ScaledProblem, in_passes

_PASSES = 4  # of MIGRAD, each in the units of where the last one ended
_FAR = 1e4  # natural steps; MINUIT's mapping of a bound further off loses the parameter's digits


@attrs.frozen
class Minuit:
    """MIGRAD, for continuity with an analysis that used it. Needs the extra `plugfit[minuit]`.

    The errors and the verdict are plugfit's, as with any optimizer.

    Options:
        strategy: MINUIT's, from 0 (fewest calls) to 2 (most careful).
        tolerance: stop about this many errors from the minimum.
    """

    strategy: int = options.checked(
        1, lambda value: type(value) is int and 0 <= value <= 2, "0, 1 or 2"
    )
    tolerance: float = options.positive(1e-4)

    def minimize(self, problem: pf.Problem, rng: np.random.Generator) -> Floats:
        """MIGRAD's minimum, from a few passes if one stops short."""
        return in_passes(problem, self._migrad, _PASSES)

    def _migrad(self, scaled: ScaledProblem) -> Floats:
        try:
            import iminuit
        except ImportError as error:
            raise pf.PluginError(
                "The optimizer 'minuit' needs iminuit: pip install iminuit (the extra "
                "plugfit[minuit]). "
                'The built-in "bfgs" is of the same family.'
            ) from error
        problem = scaled.problem
        gradient = (lambda z: scaled.cost_and_gradient(z)[1]) if problem.compiled else None
        minuit = iminuit.Minuit(scaled.cost, scaled.origin, grad=gradient)
        minuit.errors, minuit.strategy = np.ones(len(scaled.origin)), self.strategy
        limits = np.column_stack([scaled.lower, scaled.upper])
        minuit.limits = np.where(np.abs(limits) < _FAR, limits, [-np.inf, np.inf])
        # MIGRAD stops when it expects a further fall of under 0.002·tol.
        share = problem.unit(problem.cost(problem.start)) / scaled.rise or 1e-4
        minuit.tol = self.tolerance**2 * min(share, 1.0) / 0.002
        return np.array(minuit.migrad().values)


@pf.hookimpl
def plugfit_optimizers() -> dict[str, type]:
    return {"minuit": Minuit}
