"""A fitted intrinsic scatter."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar

import attrs
import numpy as np

import plugfit as pf
from plugfit.kernels import Floats

from ..kit import options
from .generative import Generative


@attrs.frozen(slots=False)
class Scatter(Generative):
    """For points that scatter about the model by more than their errors. Each variance is
    σ² + s², and s is one more parameter.

    Options:
        parameter: the name of s.
    """

    parameter: str = options.checked("scatter", lambda name: str(name).isidentifier(), "a name")
    kind: ClassVar = "deviance"
    is_pure: ClassVar = True

    def check(self) -> None:
        self.require_real()
        if self.parameter in self.model.parameters:
            raise pf.InputError(
                f"The model already has a parameter {self.parameter!r}. Rename the intrinsic "
                'scatter: objective={"name": "scatter", "parameter": "s"}.'
            )

    @property
    def parameters(self) -> Sequence[str]:
        """The model's, and then the scatter."""
        return (*self.model.parameters, self.parameter)

    @property
    def noise_parameters(self) -> Sequence[str]:
        """The scatter, whose estimate is biased low as a variance's is."""
        return (self.parameter,)

    @property
    def bounds(self) -> dict[str, tuple[float, None]]:
        """The scatter is not negative."""
        return {self.parameter: (0, None)}

    @cached_property
    def defaults(self) -> dict[str, float]:
        """A start for the scatter, should the first fit fail: the standard deviation of y."""
        return {self.parameter: float(np.std(self.data.y)) or 1.0}

    def opening(self) -> pf.Objective:
        """Least squares, which is fitted first for a start."""
        return pf.objectives["chi2"](self.model, self.data, rescale=True)

    def guess_from(self, values: pf.Values) -> dict[str, float]:
        """The scatter starts at the root mean square of that fit's residuals."""
        return {self.parameter: float(np.sqrt(np.mean((self.data.y - self.predict(values)) ** 2)))}

    def noise(self, curve: Floats | None, sigma: Floats | None, values: pf.Values) -> Floats:
        """The standard deviation of a new point: σ and the scatter together."""
        return np.hypot(0.0 if sigma is None else sigma, values[self.parameter])

    def terms(self, values: pf.Values) -> Floats:
        """Each point's -2 ln L, but for ln 2π."""
        data, variance = self.data, values[self.parameter] ** 2
        if data.sigma is not None:
            variance = variance + data.sigma**2
        return (data.y - self.predict(values)) ** 2 / variance + np.log(variance)

    def normalization(self, values: pf.Values) -> float:
        """The n·ln 2π that the cost lacks of -2 ln L."""
        return len(self.data) * math.log(2 * math.pi)

    def draw(self, values: pf.Values, rng: np.random.Generator, count: int) -> dict[str, Floats]:
        noise = rng.standard_normal((count, *self.data.shape))
        return {"y": self.predict(values) + noise * self.noise(None, self.data.sigma, values)}


@pf.hookimpl
def plugfit_objectives() -> dict[str, type]:
    return {"scatter": Scatter}
