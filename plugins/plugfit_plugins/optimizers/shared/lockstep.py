"""The base of the optimizers that advance many starts together."""

import abc

import numpy as np

import plugfit as pf
from plugfit.kernels import Floats


class Lockstep(abc.ABC):
    """Treats one start as a batch of one, so that a subclass need only write `minimize_many`."""

    is_deterministic = True

    def minimize(self, problem: pf.Problem, rng: np.random.Generator) -> Floats:
        """The best point from the problem's one start."""
        return self.minimize_many(problem, rng)[0]

    @abc.abstractmethod
    def minimize_many(self, problem: pf.Problem, rng: np.random.Generator) -> Floats:
        """The best point from each row of `problem.starts`."""
