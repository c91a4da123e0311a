"""Compass search, as a plugfit optimizer."""

import attrs
import numpy as np

import plugfit as pf


@attrs.frozen
class Compass:
    """For a few parameters and a cost without derivatives. It tries a step each way along each
    axis, and takes the best; if none is better it halves the step.

    Options:
        step: the first step, in natural steps.
        smallest: the step at which to stop.
    """

    step: float = attrs.field(default=1.0, validator=attrs.validators.gt(0))
    smallest: float = attrs.field(default=1e-9, validator=attrs.validators.gt(0))

    def minimize(self, problem: pf.Problem, rng: np.random.Generator) -> np.ndarray:
        x, cost, step = problem.start, problem.cost(problem.start), self.step
        moves = np.vstack([np.diag(problem.scale), -np.diag(problem.scale)])
        while step > self.smallest:
            trials = np.clip(x + step * moves, problem.lower, problem.upper)
            costs = problem.costs(trials)
            if costs.min() < cost:
                x, cost, step = trials[costs.argmin()], costs.min(), 1.5 * step
            else:
                step /= 2
        return x


@pf.hookimpl
def plugfit_optimizers() -> dict[str, type]:
    return {"compass": Compass}
