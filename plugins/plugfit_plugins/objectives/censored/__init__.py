"""Gaussian measurements of which some are only limits."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, ClassVar

import attrs
import numpy as np
from scipy import special

import plugfit as pf
from plugfit.kernels import Floats
from plugfit.protocols import Bools

from ...kit import options
from ..generative import Generative
from .goodness import censored_p_values
from .limits import ABOVE, BELOW, drawn_limits

_NOTHING_MEASURED = (
    "Every point is a limit on the same side, so nothing holds the model on the other, and the "
    "errors do not hold. Bound its size and quote the limit from result.profile, or give a prior."
)


_FEW_MEASURED = (
    "The curve can pass through every point that was measured, so the scatter rests on the limits "
    "alone, and its error does not hold. Give sigma, or add data."
)


def _column_name(name: object) -> bool:
    return isinstance(name, str)


@attrs.frozen(slots=False)
class Censored(Generative):
    """For Gaussian errors, where `censored` marks the points that are only limits: -1 if the
    measurement fell below y, and +1 if above. Without sigma the scatter is fitted (Tobit's model).

    Options:
        scatter: whether to fit a scatter s, so that each variance is σ² + s². By default it is
            fitted only if there is no sigma.
        parameter: the name of s.
        floor, ceiling: for simulations, the names of the columns that hold each row's limits of
            detection. By default those are drawn from the limits that were seen.
    """

    scatter: bool | None = options.checked(None, lambda v: isinstance(v, bool), "true or false")
    parameter: str = options.checked("scatter", lambda name: str(name).isidentifier(), "a name")
    floor: str | None = options.checked(None, _column_name, "the name of a column")
    ceiling: str | None = options.checked(None, _column_name, "the name of a column")
    kind: ClassVar = "deviance"
    measure: ClassVar = "values and limits"
    is_pure: ClassVar = True
    uses: ClassVar = ("y", "sigma", "censored")
    requires: ClassVar = ("y", "censored")

    def check(self) -> None:
        self.require_real()
        if self.scatter is False and self.data.sigma is None:
            raise pf.InputError("With no sigma, the scatter must be fitted. Give sigma.")
        if self.noise_parameters and self.parameter in self.model.parameters:
            raise pf.InputError(
                f"The model already has a parameter {self.parameter!r}. Rename the fitted scatter: "
                'objective={"name": "censored", "parameter": "s"}.'
            )
        for name in filter(None, (self.floor, self.ceiling)):
            if self.data.columns.get(name) is None:
                known = pf.suggest(name, self.data.columns)
                raise pf.InputError(f"There is no column {name!r} for the limits. {known}")

    # The likelihood

    @property
    def noise_parameters(self) -> Sequence[str]:
        """The scatter, if it is fitted. Its estimate is biased low, as a variance's is."""
        return (self.parameter,) if self.scatter or self.data.sigma is None else ()

    @property
    def parameters(self) -> Sequence[str]:
        """The model's, and then any scatter."""
        return (*self.model.parameters, *self.noise_parameters)

    @property
    def bounds(self) -> dict[str, tuple[float, None]]:
        """The scatter is not negative."""
        return dict.fromkeys(self.noise_parameters, (0, None))

    def noise(self, curve: Floats | None, sigma: Floats | None, values: pf.Values) -> Any:
        """The standard deviation of a measurement: σ and any scatter together."""
        if not self.noise_parameters:
            return sigma
        scatter = values[self.parameter]
        return scatter if sigma is None else np.sqrt(sigma**2 + scatter**2)

    def terms(self, values: pf.Values) -> Floats:
        """Each point's -2 ln L, but for ln 2π and a stated σ."""
        z, sides = _over_sigma(self, values), self.data.censored
        measured = z * z
        if self.noise_parameters:
            measured = measured + 2 * np.log(self.noise(None, self.data.sigma, values))
        return np.where(sides == 0, measured, -2 * special.log_ndtr(-sides * z))

    def normalization(self, values: pf.Values) -> float:
        """What the measured points' terms lack of -2 ln L."""
        is_measured = self.data.censored == 0
        constant = np.count_nonzero(is_measured) * math.log(2 * math.pi)
        if self.noise_parameters:
            return float(constant)
        return float(constant + 2 * np.log(self.data.sigma[is_measured]).sum())

    # Starting

    @cached_property
    def defaults(self) -> dict[str, float]:
        """A start for the scatter that is seldom too small: the standard deviation of y."""
        return {name: float(np.std(self.data.y)) or 1.0 for name in self.noise_parameters}

    def opening(self) -> pf.Objective:
        """Least squares with the limits taken for values, to fit first if a start is lacking."""
        return pf.objectives["chi2"](self.model, self.data.without("censored"), rescale=True)

    def guess_many_from(self, minimum: pf.Minimum) -> dict[str, Floats]:
        """In a batch, each fit's scatter starts at the standard deviation of its own y."""
        spreads = np.std(minimum.column("y"), axis=1)
        return dict.fromkeys(self.noise_parameters, np.where(spreads > 0, spreads, np.nan))

    # The verdict

    def standardised(self, values: pf.Values) -> Floats:
        """The residuals over σ; for a limit, the mean of that beyond it. They show patterns."""
        z, sides = _over_sigma(self, values), self.data.censored
        beyond = np.exp(-0.5 * z * z - special.log_ndtr(-sides * z)) / math.sqrt(2 * math.pi)
        return np.where(sides == 0, z, sides * beyond)

    pulls = standardised  # what a plot shows of the residuals

    @property
    def noise_weights(self) -> Callable[[pf.Values], Floats] | None:
        """A fitted scatter rests on the measured points, and a little on limits near the curve."""
        return self._shares_in_scatter if self.noise_parameters else None

    def _shares_in_scatter(self, values: pf.Values) -> Floats:
        """A limit counts by the chance that its row would have been measured."""
        sides = self.data.censored
        return np.where(sides == 0, 1.0, special.ndtr(sides * _over_sigma(self, values)))

    def p_values(self, minimum: pf.Minimum) -> Floats:
        """Whether the points scatter as their errors say."""
        sides = minimum.column("censored")
        return censored_p_values(minimum.evaluate(_over_sigma), sides, minimum)

    def checks(self, minimum: pf.Minimum) -> dict[str, Bools]:
        """Flags a fitted scatter that no measured point is left to show."""
        if not self.noise_parameters or self.data.sigma is not None:
            return {}
        is_limit = (minimum.column("censored") != 0) & (minimum.weights > 0)
        return {_FEW_MEASURED: is_limit.any(axis=1) & (minimum.dof - is_limit.sum(axis=1) < -0.5)}

    def causes(self, minimum: pf.Minimum) -> dict[str, Bools]:
        """For the check "no-maximum": the fits that have nothing but limits on one side."""
        sides, is_counted = minimum.column("censored"), minimum.weights > 0
        rows = sides.shape[1] if is_counted is True else is_counted.sum(axis=1)
        return {_NOTHING_MEASURED: abs(sides.sum(axis=1, where=is_counted)) == rows}

    # Simulating

    def draw(self, values: pf.Values, rng: np.random.Generator, count: int) -> dict[str, Floats]:
        data = self.data
        noise = rng.standard_normal((count, *data.shape)) * self.noise(None, data.sigma, values)
        y, sides = self.predict(values) + noise, np.zeros(noise.shape)
        for side, column in (BELOW, self.floor), (ABOVE, self.ceiling):
            limits = data.columns[column] if column else drawn_limits(data, side, rng, count)
            is_beyond = (side * (y - limits) > 0) & (sides == 0)
            y, sides = np.where(is_beyond, limits, y), np.where(is_beyond, side, sides)
        return {"y": y, "censored": sides}


def _over_sigma(objective: Censored, values: pf.Values) -> Floats:
    data = objective.data
    return (data.y - objective.predict(values)) * (1 / objective.noise(None, data.sigma, values))


@pf.hookimpl
def plugfit_objectives() -> dict[str, type]:
    return {"censored": Censored}
