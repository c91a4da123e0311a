"""The likelihood of single events, plain or extended."""

import math
from typing import Any, ClassVar

import attrs
import numpy as np
from scipy import special

import plugfit as pf
from plugfit.kernels import Floats

from ...kit import options
from ..counting.base import gauss_legendre
from ..generative import Generative

_ORDER = 8
_MOST_PANELS = 1500
_SETTLED, _AIM = 1e-8, 1e-10  # relative errors of the integral: to leave alone, and to refine to
_IMPOSSIBLE = 1e-6  # a p-value, as for χ²
_MOST_BINS, _LEAST_IN_BIN = 16, 10
_MOST_TESTED = 2000  # events: enough to see a lost peak, and too few to object to a good model


def _rule(lows: Floats, highs: Floats) -> tuple[Floats, Floats]:
    """Gauss-Legendre nodes and weights over panels, one panel to a row."""
    nodes, weights = gauss_legendre(_ORDER)
    widths = (highs - lows)[:, None]
    return lows[:, None] + widths * nodes, widths * weights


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
        return "events and their number" if self.extended else "events"

    def check(self) -> None:
        events, (low, high) = self.data.x, self._support
        if not isinstance(events, np.ndarray) or events.ndim != 1 or events.dtype != float:
            raise pf.InputError("For an unbinned fit, x must be one array of real events.")
        if (outside := (events < low) | (events > high)).any():
            raise pf.InputError(
                f"x is outside the support ({low:g}, {high:g}) in {pf.rows_where(outside)}. "
                "Drop those events, or widen the support."
            )
        breaks = self._first_breaks() if self.breaks is None else np.unique(self.breaks)
        object.__setattr__(self, "breaks", breaks)

    @property
    def _support(self) -> tuple[float, float]:
        return self.data.support or (-math.inf, math.inf)

    @property
    def relative(self) -> tuple[str, ...]:
        """Normalising divides out a common factor of a built-in model's amplitudes."""
        is_blind = not (self.extended or getattr(self.model, "is_opaque", True))
        return self.model.amplitudes if is_blind else ()

    def largest(self, values: pf.Values) -> str:
        """The amplitude that carries the most events, and so cannot turn out to be 0."""
        absent = dict.fromkeys(self.relative, 0.0)

        def share(name: str) -> float:
            alone = {**values, **absent, name: values[name]}
            return np.abs(self._panels(self.breaks[:-1], self.breaks[1:], alone)).sum()

        return max(self.relative, key=share)

    def adjusted(self, guesses: pf.Values, known: pf.Values) -> pf.Values:
        """Guesses count events. Scale them to a known amplitude, or the largest to 1."""
        values = {**known, **guesses}
        if not self.relative or values.keys() != set(self.parameters):
            return guesses
        name = next((n for n in self.relative if known.get(n)), None) or self.largest(values)
        factor = np.abs(np.divide(known.get(name) or 1.0, guesses[name]))
        return {n: value * factor if n in self.relative else value for n, value in guesses.items()}

    def _first_breaks(self) -> Floats:
        events, (low, high) = self.data.x, self._support
        few = np.sort(events[:: len(events) // 1000 + 1])
        first, last = events.min(), events.max()
        outward = ((last - first) or abs(first) or 1.0) * 4.0 ** np.arange(-3, 20)
        pieces = (
            few[:: len(few) // 16 + 1],
            np.linspace(first, last, 17),
            first - outward,
            last + outward,
        )
        return np.unique(np.clip(np.concatenate(pieces), low, high))

    def _density(self, x: Any, values: pf.Values) -> Any:
        return self.evaluate(x, values) * np.ones(np.shape(x))

    def integral(self, values: pf.Values) -> Any:
        nodes, weights = _rule(self.breaks[:-1], self.breaks[1:])
        density = self._density(nodes.ravel(), values)
        return np.sum(np.where(density < 0, np.nan, density) * weights.ravel())

    def terms(self, values: pf.Values) -> Any:
        density = self.predict(values)
        return -2 * np.log(density if self.extended else density / self.integral(values))

    @property
    def penalty(self) -> Any:
        return (lambda values: 2 * self.integral(values)) if self.extended else None

    def _panels(self, lows: Floats, highs: Floats, values: pf.Values) -> Floats:
        nodes, weights = _rule(lows, highs)
        return np.sum(self._density(nodes.ravel(), values).reshape(nodes.shape) * weights, axis=1)

    def _missed_peaks(self, values: pf.Values) -> Floats:
        """Breaks that close in on any event where the density is far above its panel's nodes."""
        events = self.data.x[:: len(self.data) // 4000 + 1]
        nodes, _ = _rule(self.breaks[:-1], self.breaks[1:])
        panels = np.clip(np.searchsorted(self.breaks, events) - 1, 0, len(nodes) - 1)
        seen = self._density(nodes.ravel(), values).reshape(nodes.shape).max(axis=1)
        excess = self._density(events, values) / seen[panels]
        if not excess.max() > 1.5:
            return self.breaks
        event, panel = events[excess.argmax()], panels[excess.argmax()]
        gaps = (self.breaks[panel + 1] - self.breaks[panel]) * 0.25 ** np.arange(1, 8)
        around = event + np.concatenate([-gaps, gaps])
        return np.union1d(self.breaks, np.clip(around, self.breaks[0], self.breaks[-1]))

    def _split_where_coarse(self, breaks: Floats, values: pf.Values) -> Floats:
        lows, highs = breaks[:-1], breaks[1:]
        for level in range(50):
            middles = (lows + highs) / 2
            ends = np.concatenate([lows, lows, middles]), np.concatenate([highs, middles, highs])
            whole, left, right = self._panels(*ends, values).reshape(3, -1)
            errors = np.abs(left + right - whole)
            if not level:
                total = abs(whole.sum())
            coarse = errors > _AIM * total
            is_unsettled = coarse.any() if level else errors.sum() > _SETTLED * total
            if not is_unsettled or len(breaks) > _MOST_PANELS:
                break
            breaks = np.union1d(breaks, middles[coarse])
            lows = np.append(lows[coarse], middles[coarse])
            highs = np.append(middles[coarse], highs[coarse])
        return breaks

    def refined(self, values: pf.Values) -> "Unbinned | None":
        if len(self.breaks) > _MOST_PANELS:
            return None
        breaks = self._split_where_coarse(self._missed_peaks(values), values)
        if len(breaks) == len(self.breaks):
            return None
        # Let the panels grow only gradually, so that a peak stays resolved as it moves and widens.
        least = 1e-7 * np.abs(np.ptp(self.data.x) or breaks[-1])
        while len(breaks) < _MOST_PANELS:
            widths = np.diff(breaks)
            neighbours = np.minimum(np.append(widths[1:], np.inf), np.append(np.inf, widths[:-1]))
            if not (abrupt := widths > 4.5 * np.maximum(neighbours, least)).any():
                break
            breaks = np.union1d(breaks, (breaks[:-1] + widths / 2)[abrupt])
        return attrs.evolve(self, breaks=breaks)

    def curve(self, x: Any, values: pf.Values) -> Any:
        density = self.evaluate(self.data.x if x is None else x, values)
        return density if self.extended else density / self.integral(values)

    def explain(self, values: pf.Values) -> str | None:
        nodes = _rule(self.breaks[:-1], self.breaks[1:])[0].ravel()
        places = np.concatenate([self.data.x, nodes])
        density = self._density(places, values)
        if (negative := density < 0).any():
            return f"The density is negative at x = {places[negative][0]:g}"
        if (zero := density[: len(self.data)] == 0).any():
            return f"The density is zero for the events in {pf.rows_where(zero)}"
        if not np.isfinite(density[len(self.data) :]).all():
            return "The density cannot be integrated over the support"
        return None

    def doubts(self, values: pf.Values) -> list[str]:
        shares = self._panels(self.breaks[:-1], self.breaks[1:], values)
        beyond = shares[[0, -1]][np.isinf(self._support)]
        if np.any(beyond > 1e-4 * shares.sum()):
            return [
                "The density falls too slowly to be integrated over an open support. Give a "
                "finite one."
            ]
        if self._chance_of_misfit(values) < _IMPOSSIBLE:
            return [
                "The density plainly misses the events. The model is wrong, or this is a side "
                "minimum: look at the plot, or try another start."
            ]
        return []

    def _chance_of_misfit(self, values: pf.Values) -> float:
        """By the deviance of a few bins of about equal counts.

        They end halfway between distinct events, so that rounded events fall where they belong.
        """
        events = np.sort(self.data.x[:: len(self.data) // _MOST_TESTED + 1])
        bins, distinct = min(len(events) // _LEAST_IN_BIN, _MOST_BINS), np.unique(events)
        places = np.searchsorted(distinct, events[np.arange(1, bins) * len(events) // bins])
        if len(places := np.unique(places[places > 0])) < 2:
            return 1.0
        ends = (distinct[places - 1] + distinct[places]) / 2
        breaks = np.union1d(self.breaks, ends)
        shares = self._panels(breaks[:-1], breaks[1:], values)
        expected = np.add.reduceat(shares, [0, *np.searchsorted(breaks, ends)])
        seen = np.diff([0, *np.searchsorted(events, ends), len(events)])
        deviance = 2 * special.kl_div(seen, expected * (len(events) / shares.sum())).sum()
        return float(special.chdtrc(len(ends), deviance))

    def details(self, values: pf.Values) -> dict[str, Any]:
        return {"integral": float(self.integral(values))}

    def notes(self, values: pf.Values) -> list[str]:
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
        return 2 * math.lgamma(len(self.data) + 1) if self.extended else 0.0

    def draw(self, values: pf.Values, rng: np.random.Generator, count: int) -> dict[str, Any]:
        lows = np.linspace(self.breaks[:-1], self.breaks[1:], 128, endpoint=False).T
        cells = np.append(lows, self.breaks[-1])
        masses = self._density((cells[:-1] + cells[1:]) / 2, values) * np.diff(cells)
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
