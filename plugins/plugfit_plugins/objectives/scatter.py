"""A fitted intrinsic scatter."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar

import attrs
import numpy as np

import plugfit as pf

from ..kit import options
from .generative import Generative


@attrs.frozen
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
        return (*self.model.parameters, self.parameter)

    @property
    def noise_parameters(self) -> Sequence[str]:
        return (self.parameter,)

    @property
    def bounds(self) -> dict[str, Any]:
        return {self.parameter: (0, None)}

    @property
    def defaults(self) -> dict[str, float]:
        return {self.parameter: float(np.std(self.data.y)) or 1.0}

    def opening(self) -> Any:
        return pf.objectives["chi2"](self.model, self.data, rescale=True)

    def guess_from(self, values: pf.Values) -> dict[str, float]:
        return {self.parameter: float(np.sqrt(np.mean((self.data.y - self.predict(values)) ** 2)))}

    def noise(self, curve: Any, sigma: Any, values: pf.Values) -> Any:
        return np.hypot(0.0 if sigma is None else sigma, values[self.parameter])

    def terms(self, values: pf.Values) -> Any:
        data, variance = self.data, values[self.parameter] ** 2
        if data.sigma is not None:
            variance = variance + data.sigma**2
        return (data.y - self.predict(values)) ** 2 / variance + np.log(variance)

    def normalization(self, values: pf.Values) -> float:
        return len(self.data) * math.log(2 * math.pi)

    def draw(self, values: pf.Values, rng: np.random.Generator, count: int) -> dict[str, Any]:
        noise = rng.standard_normal((count, *self.data.shape))
        return {"y": self.predict(values) + noise * self.noise(None, self.data.sigma, values)}


@pf.hookimpl
def plugfit_objectives() -> dict[str, type]:
    return {"scatter": Scatter}
