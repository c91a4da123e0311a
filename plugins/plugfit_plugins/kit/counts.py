"""A base for objectives whose data are counts."""

import functools
from typing import Any, ClassVar, Self

import attrs
import numpy as np
from scipy import special

import plugfit as pf
from plugfit.kernels import Floats

from . import options
from .generative import Generative

_MOST_NODES = 96
_NO_COUNTS = 1e-6  # expected in a bin. A peak's far tail has as few, but no leverage on the fit
_SETTLED = 1e-6  # the χ² that a finer integration may still be worth


@functools.cache
def gauss_legendre(count: int) -> tuple[Floats, Floats]:
    """Nodes and weights on (0, 1)."""
    nodes, weights = np.polynomial.legendre.leggauss(count)
    return (nodes + 1) / 2, weights / 2


@attrs.frozen
class Counts(Generative):
    """y holds counts. If x holds the n + 1 bin edges, the model is integrated over each bin."""

    nodes: int = options.whole(3)
    kind: ClassVar = "residuals"
    measure: ClassVar = "counts"
    uses: ClassVar = ("y", "edges")
    irregular: ClassVar = (
        "The fit ends where the model expects no counts in an empty bin and can go no lower, so "
        "its errors do not hold. Drop or fix a background that is absent, or bound it at 0 and "
        "quote a profile."
    )

    def check(self) -> None:
        self.require_real()
        if (negative := self.data.y < 0).any():
            raise pf.InputError(
                f"y is negative in {pf.rows_where(negative)}, and counts cannot be. If a "
                "background was subtracted, fit the raw counts with the background in the model."
            )

    def terms(self, values: pf.Values) -> Any:
        raise NotImplementedError

    def expected(self, values: pf.Values, nodes: int | None = None) -> Any:
        if self.data.edges is None:
            return self.predict(values)
        low, high = self.data.edges
        width, rule = high - low, zip(*gauss_legendre(nodes or self.nodes), strict=True)
        return sum(weight * self.predict(values, low + at * width) for at, weight in rule) * width

    @property
    def refined(self) -> Any:
        return None if self.data.edges is None else self._finer

    def coarseness(self, values: pf.Values) -> Any:
        now, finer = self.expected(values), self.expected(values, 2 * self.nodes + 1)
        return (now - finer) / np.sqrt(_SETTLED * (abs(now) + abs(finer) + 1e-3))

    def _finer(self, values: pf.Values) -> Self | None:
        return attrs.evolve(self, nodes=2 * self.nodes) if self.nodes < _MOST_NODES else None

    def curve(self, x: Any, values: pf.Values) -> Any:
        return self.expected(values) if x is None else self.evaluate(x, values)

    def information(self, values: pf.Values) -> Any:
        return 2 * np.sqrt(self.expected(values))

    def p_values(self, minimum: pf.Minimum) -> Floats:
        """NaN where the fit rests on bins in which it expects nothing."""
        rows = minimum.differentiate(Counts.expected)
        found = self.goodness(minimum, rows)
        is_empty = (rows[:, -1] < _NO_COUNTS) & (minimum.weights > 0)
        if len(some := np.flatnonzero(is_empty.any(axis=1))):
            slopes, means = rows[some, :-1], np.maximum(rows[some, -1], 1e-300)
            leverages = np.sum(slopes * (minimum.covariances[some] @ slopes), axis=1) / means
            is_pressed = np.sum(leverages, axis=1, where=is_empty[some]) > 0.1
            found[some[is_pressed | is_empty[some].all(axis=1)]] = np.nan
        return found

    def goodness(self, minimum: pf.Minimum, rows: Floats) -> Floats:
        """The p-values of regular fits. `rows` has the means' derivatives, and then the means."""
        return special.chdtrc(np.where(minimum.dof > 0.5, minimum.dof, np.nan), minimum.costs)

    def noise(self, curve: Any, sigma: Any, values: pf.Values) -> Any:
        return np.sqrt(curve) if sigma is None else sigma

    def explain(self, values: pf.Values) -> str | None:
        expected = self.expected(values)
        if (impossible := (expected < 0) | ((expected == 0) & (self.data.y > 0))).any():
            return f"The model expects zero or negative counts in {pf.rows_where(impossible)}"
        return None

    def notes(self, values: pf.Values) -> list[str]:
        if np.any(self.data.y % 1):
            return [
                "y is not in whole numbers. The errors hold only if it is in counts, not in rates."
            ]
        return []

    def normalization(self, values: pf.Values) -> float:
        y, expected = self.data.y, self.expected(values)
        full = 2 * np.sum(expected - special.xlogy(y, expected) + special.gammaln(y + 1))
        return float(full - np.sum(self.terms(values) ** 2))

    def draw(self, values: pf.Values, rng: np.random.Generator, count: int) -> dict[str, Any]:
        return {"y": rng.poisson(self.expected(values), (count, *self.data.shape)).astype(float)}
