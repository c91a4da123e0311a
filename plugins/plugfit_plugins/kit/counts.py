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

    def check(self) -> None:
        self.require_real()
        if (negative := self.data.y < 0).any():
            raise pf.InputError(
                f"y is negative in {pf.rows_where(negative)}, and counts cannot be. If a "
                "background was subtracted, fit the raw counts with the background in the model."
            )

    def expected(self, values: pf.Values, nodes: int | None = None) -> Any:
        if self.data.edges is None:
            return self.predict(values)
        low, high = self.data.edges
        rule = zip(*gauss_legendre(nodes or self.nodes), strict=True)
        return sum(w * self.predict(values, low + at * (high - low)) for at, w in rule) * (
            high - low
        )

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
        return float(full - np.sum(self.terms(values) ** 2))  # type: ignore[attr-defined]

    def draw(self, values: pf.Values, rng: np.random.Generator, count: int) -> dict[str, Any]:
        return {"y": rng.poisson(self.expected(values), (count, *self.data.shape)).astype(float)}
