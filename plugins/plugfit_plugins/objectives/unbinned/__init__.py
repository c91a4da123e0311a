"""The likelihood of single events, plain or extended."""

import functools
import math
from collections.abc import Callable
from typing import Any, ClassVar

import attrs
import numpy as np

import plugfit as pf
from plugfit.kernels import Floats

from ...kit import options
from ..generative import Generative
from . import panels
from .goodness import binned_p_value

_IMPOSSIBLE = 1e-6  # a p-value, as for χ²
_MOST_IN_LAST_PANEL = 1e-4  # of the integral; more shows that a tail goes on beyond the panels
_CELLS = 128  # of even density to a panel, that events are drawn from


@attrs.frozen(eq=False)
class Unbinned(Generative):
    """For events x, observed within `support`. The model is their density up to a factor: it is
    normalised over the support, which may be open.

    Options:
        extended: the model is the expected number of events per unit of x, so that its size is
            fitted too.
        breaks: the ends of the integration's panels. By default they follow the events, and are
            split as needed.
    """

    extended: bool = options.switch(False)
    breaks: Any = attrs.field(default=None, repr=False)
    kind: ClassVar = "deviance"
    uses: ClassVar = ("support",)
    requires: ClassVar = ("support",)

    @property
    def measure(self) -> str:
        """What the likelihood is of. An extended one cannot be compared with a plain one."""
        return "events and their number" if self.extended else "events"

    def check(self) -> None:
        events, (low, high) = self.data.x, self._support
        if not isinstance(events, np.ndarray) or events.ndim != 1 or events.dtype != float:
            raise pf.InputError("For an unbinned fit, x must be one array of real events.")
        if self._sample[0] < low or self._sample[-1] > high:
            outside = (events < low) | (events > high)
            raise pf.InputError(
                f"x is outside the support ({low:g}, {high:g}) in {pf.rows_where(outside)}. "
                "Drop those events, or widen the support."
            )
        given = self.breaks
        breaks = (
            panels.first_breaks(self._sample, (low, high)) if given is None else np.unique(given)
        )
        object.__setattr__(self, "breaks", breaks)

    @functools.cached_property
    def _sample(self) -> Floats:
        return panels.sample_of(self.data.x)

    @property
    def _support(self) -> tuple[float, float]:
        return self.data.support or (-math.inf, math.inf)

    @property
    def relative(self) -> tuple[str, ...]:
        """Normalising divides out a common factor of a built-in model's amplitudes."""
        are_relative = not (self.extended or getattr(self.model, "is_opaque", True))
        return self.model.amplitudes if are_relative else ()

    def largest(self, values: pf.Values) -> str:
        """The amplitude that carries the most events, and so cannot turn out to be 0."""
        absent = dict.fromkeys(self.relative, 0.0)

        def share(name: str) -> float:
            alone = {**values, **absent, name: values[name]}
            return np.abs(panels.integrals(self._density(alone), self.breaks)).sum()

        return max(self.relative, key=share)

    def adjusted(self, guesses: pf.Values, known: pf.Values) -> pf.Values:
        """Guesses count events. Scale them to a known amplitude, or the largest to 1."""
        values = {**known, **guesses}
        if not self.relative or values.keys() != set(self.parameters):
            return guesses
        name = next((n for n in self.relative if known.get(n)), None) or self.largest(values)
        factor = np.abs(np.divide(known.get(name) or 1.0, guesses[name]))
        return {n: value * factor if n in self.relative else value for n, value in guesses.items()}

    def _density(self, values: pf.Values) -> panels.Density:
        """The model as a function of x alone, with a value for each x even if it is constant."""

        def density(x: Floats) -> Floats:
            found = self.evaluate(x, values)
            return found if getattr(found, "shape", None) == x.shape else found * np.ones(x.shape)

        return density

    def integral(self, values: pf.Values) -> float:
        """Of the model over the support. It is NaN if the model is negative anywhere."""
        nodes, weights = panels.rule(self.breaks[:-1], self.breaks[1:])
        density = self._density(values)(nodes.ravel())
        # The square root gives that NaN. A comparison would look like a kink in the likelihood.
        return np.sum((density + 0.0 * np.sqrt(density)) * weights.ravel())

    def terms(self, values: pf.Values) -> Floats:
        """-2 ln of the density at each event."""
        terms = -2 * np.log(self.predict(values))
        # Kept apart, the integral adds nothing to the work of each event's derivatives.
        return terms if self.extended else terms + 2 * np.log(self.integral(values))

    @property
    def penalty(self) -> Callable[[pf.Values], float] | None:
        """Gives twice the expected number of events, if the fit is extended; otherwise None."""
        return (lambda values: 2 * self.integral(values)) if self.extended else None

    def refined(self, values: pf.Values) -> "Unbinned | None":
        """The objective with more panels, if the density at these values needs them."""
        breaks = panels.finer_breaks(self._density(values), self.breaks, self._sample)
        return None if breaks is None else attrs.evolve(self, breaks=breaks)

    def curve(self, x: Floats | None, values: pf.Values) -> Floats:
        """The density at x, or at the events; normalised, unless the fit is extended."""
        density = self.evaluate(self.data.x if x is None else x, values)
        return density if self.extended else density / self.integral(values)

    def explain(self, values: pf.Values) -> str | None:
        """Where the density is negative, zero at an event, or cannot be integrated."""
        nodes, _ = panels.rule(self.breaks[:-1], self.breaks[1:])
        places = np.concatenate([self.data.x, nodes.ravel()])
        density = self._density(values)(places)
        if (negative := density < 0).any():
            return f"The density is negative at x = {places[negative][0]:g}"
        if (zero := density[: len(self.data)] == 0).any():
            return f"The density is zero for the events in {pf.rows_where(zero)}"
        if not np.isfinite(density[len(self.data) :]).all():
            return "The density cannot be integrated over the support"
        return None

    def doubts(self, values: pf.Values) -> list[str]:
        """Flags for a density that has no finite integral, or that plainly misses the events."""
        if self._falls_too_slowly(values):
            return [
                "The density falls too slowly to be integrated over an open support. Give a "
                "finite one."
            ]
        if binned_p_value(self._density(values), self.breaks, self.data.x) < _IMPOSSIBLE:
            return [
                "The density plainly misses the events. The model is wrong, or this is a side "
                "minimum: look at the plot, or try another start."
            ]
        return []

    def _falls_too_slowly(self, values: pf.Values) -> bool:
        """Whether a last panel, toward an open end of the support, holds much of the integral."""
        if not (is_open := np.isinf(self._support)).any():
            return False
        shares = panels.integrals(self._density(values), self.breaks)
        return bool(np.any(shares[[0, -1]][is_open] > _MOST_IN_LAST_PANEL * shares.sum()))

    def details(self, values: pf.Values) -> dict[str, float]:
        """The model's integral over the support."""
        return {"integral": float(self.integral(values))}

    def notes(self, values: pf.Values) -> list[str]:
        """How the model was normalised, where that changes what its amplitudes mean."""
        total = self.integral(values)
        if self.extended:
            return [
                f"The model gives {total:.6g} events in the support; {len(self.data)} were seen."
            ]
        if self.relative:
            return [
                "The model is normalised, so its amplitudes and areas are only relative to the one "
                'that is held. To count events, use {"name": "unbinned", "extended": True}.'
            ]
        if abs(total - 1) < 1e-3:
            return []
        return [
            f"The model integrates to {total:.4g} over the support, not 1, and was divided by "
            "that. A coefficient is a share of the events only if its component is itself "
            "normalised."
        ]

    def normalization(self, values: pf.Values) -> float:
        """The 2 ln n! that an extended cost lacks of -2 ln L."""
        return 2 * math.lgamma(len(self.data) + 1) if self.extended else 0.0

    def draw(self, values: pf.Values, rng: np.random.Generator, count: int) -> dict[str, Floats]:
        lows = np.linspace(self.breaks[:-1], self.breaks[1:], _CELLS, endpoint=False).T
        cells = np.append(lows, self.breaks[-1])
        masses = self._density(values)((cells[:-1] + cells[1:]) / 2) * np.diff(cells)
        below = np.append(0, masses).cumsum()
        if self.extended:
            sizes = rng.poisson(self.integral(values), count)
        else:
            sizes = np.full(count, len(self.data))
        events = np.interp(rng.uniform(0, below[-1], (count, max(sizes.max(), 1))), below, cells)
        if not self.extended:
            return {"x": events}
        return {"x": events, "weights": (np.arange(events.shape[1]) < sizes[:, None]) * 1.0}


@pf.hookimpl
def plugfit_objectives() -> dict[str, type]:
    return {"unbinned": Unbinned}
