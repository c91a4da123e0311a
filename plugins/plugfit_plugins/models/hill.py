"""The four-parameter dose-response curve."""

import math
from functools import cached_property
from typing import Any, ClassVar

import attrs
import numpy as np

import plugfit as pf
from plugfit.kernels import Floats

from ..kit import options
from ..kit.shapes import Columns, Curves, Shape, Value
from .logistic import logistic
from .searches.domain import positive_range, refuse_negative_x

_LN10 = math.log(10)
_PLATEAU = 300.0  # a logit at which the curve has reached its plateau, to the last bit
_TOO_FEW_DOSES = "Fix a plateau or the slope if it is known, or measure more doses."

# Candidates: where the EC50 lies in the range of log dose, and the logits that this range spans.
_COUNTS = (5, 9, 15, 23)
_PLACES = np.concatenate([(np.arange(count) + 0.5) / count for count in _COUNTS])[:, None]
_LOGITS = np.repeat([3.5, 7.0, 14.0, 28.0], _COUNTS)[:, None]


@attrs.frozen(slots=False)
class Hill(Shape):
    """bottom + (top - bottom)/(1 + (ec50/x)**slope), for doses x that may include 0.

    A response that falls with the dose has a negative slope, and its ec50 is the IC50.
    Derived: `log_ec50`, to base 10.

    Options:
        log_dose: x is log10 of the dose. Then `log_ec50` is the parameter, and `ec50` is derived.
    """

    log_dose: bool = options.switch(False)
    linear: ClassVar = ("top", "bottom")
    logarithmic: ClassVar = ("ec50",)
    search_order: ClassVar = 1

    @cached_property
    def names(self) -> tuple[str, ...]:
        return "bottom", "top", "log_ec50" if self.log_dose else "ec50", "slope"

    @property
    def fragile(self) -> dict[str, str]:
        """The EC50, which hangs on a plateau that the doses may not reach."""
        return {"log_ec50" if self.log_dose else "ec50": _TOO_FEW_DOSES}

    def limits(self) -> dict[str, tuple[float, float]]:
        return {} if self.log_dose else {"ec50": (0.0, math.inf)}

    def curve(self, x: Floats, bottom: Value, top: Value, **shape: Value) -> Floats:
        """The response at x."""
        return bottom + (top - bottom) * logistic(self._logit(x, shape))

    def _logit(self, x: Floats, shape: Columns) -> Floats:
        slope = shape["slope"]
        if self.log_dose:
            return (x - shape["log_ec50"]) * (_LN10 * slope)
        # The logarithm never sees a zero dose, so that every derivative there is 0.
        dosed = slope * (np.log(np.where(x == 0, 1.0, x)) - np.log(shape["ec50"]))
        return np.where(x == 0, np.where(slope < 0, _PLATEAU, -_PLATEAU), dosed)

    def quantities(self, values: pf.Values) -> dict[str, Any]:
        if self.log_dose:
            return {"ec50": np.exp(_LN10 * values["log_ec50"])}
        return {"log_ec50": np.log10(values["ec50"])}

    def candidates(self, curves: Curves) -> Columns:
        """Rising curves of several slopes, with their EC50s spread over the doses."""
        if self.log_dose:
            low, span = curves.x[0], curves.span
            return {"log_ec50": low + span * _PLACES, "slope": _LOGITS / (_LN10 * span)}
        advice = 'If x is log10 of the dose, use {"name": "hill", "log_dose": True}.'
        refuse_negative_x(curves, "A dose-response curve", advice)
        low, high = positive_range(curves)
        span = math.log(high / low) or math.nan
        return {"ec50": low * np.exp(span * _PLACES), "slope": _LOGITS / span}

    def search(self, curves: Curves) -> list[Columns]:
        """The best candidate, with the sign of slope that puts `top` above `bottom`."""
        candidates = self.candidates(curves)
        rises = logistic(self._logit(curves.x, candidates))
        matches = curves.with_background([1.0]).signed_scores(rises)
        best = np.abs(matches).argmax(axis=1)
        found = {name: column[best] for name, column in candidates.items()}
        found["slope"] = np.copysign(found["slope"], np.take_along_axis(matches, best[:, None], 1))
        return [found]

    def scales(self, values: Columns, curves: Curves) -> Columns:
        return {"log_ec50": 1 / np.abs(values["slope"])} if self.log_dose else {}

    def given(self, values: pf.Values) -> Shape:
        for name in "bottom", "top":
            level = values.get(self.prefix + name)
            if level is not None and not np.ndim(level):
                guesser = _KnownPlateau(self.log_dose, name, level, prefix=self.prefix)
                return Shape.given(guesser, values)
        return super().given(values)


@attrs.frozen(slots=False)
class _KnownPlateau(Hill):
    """For guesses when one `plateau` is at a known `level`, which decides the sign of the slope."""

    plateau: str = "bottom"
    level: float = 0.0

    @property
    def kind(self) -> str:
        return "hill"

    def search(self, curves: Curves) -> list[Columns]:
        both = {name: np.tile(column, (2, 1)) for name, column in self.candidates(curves).items()}
        both["slope"][len(_PLACES) :] *= -1
        logits = self._logit(curves.x, both)
        departures = logistic(logits if self.plateau == "bottom" else -logits)
        from_plateau = attrs.evolve(curves, target=curves.target - curves.projected(self.level))
        best = from_plateau.scores(departures).argmax(axis=1)
        return [{name: column[best] for name, column in both.items()}]


@pf.hookimpl
def plugfit_models() -> dict[str, type]:
    return {"hill": Hill}
