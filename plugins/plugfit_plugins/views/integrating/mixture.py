"""A mixture of multivariate t distributions, fitted to weighted points by EM."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from plugfit.kernels import Floats, Ints
from plugfit.protocols import Bools

# Tails heavy enough to bound the weights of most posteriors, at a loss of under half the draws on
# a Gaussian in 50 dimensions.
DOF = 8.0
_NUMBERS_AT_ONCE = 200_000  # so that the work stays in the processor's cache
_SLIGHT_SHARE = 1e-3  # of a point; a component with less of it need not look at it
_FEWEST_POINTS = 2.0  # of a component that is kept


class Shares(NamedTuple):
    """How the components account for some points. The first two have shape (components, points)."""

    shares: Floats  # which sum to 1 for each point
    squares: Floats  # the squared Mahalanobis distances
    log_density: Floats


class Mixture:
    """Attributes:
    weights, means: of the components.
    roots: of their shape matrices, as columns.
    """

    def __init__(self, weights: Floats, means: Floats, roots: Floats) -> None:
        self.weights, self.means, self.roots = weights / weights.sum(), means, roots
        self.k = k = means.shape[1]
        self._whiteners = np.linalg.inv(roots)
        self._centres = (self._whiteners @ means[:, :, None]).reshape(-1, 1)
        constant = gammaln((DOF + k) / 2) - gammaln(DOF / 2) - k / 2 * math.log(DOF * math.pi)
        self._log_peaks = np.log(self.weights) - np.linalg.slogdet(roots)[1] + constant

    def __len__(self) -> int:
        return len(self.weights)

    @classmethod
    def standard(cls, k: int) -> "Mixture":
        """One component, which is like the priors."""
        return cls(np.ones(1), np.zeros((1, k)), np.eye(k)[None])

    @classmethod
    def joined(cls, mixtures: Sequence["Mixture"], weights: Sequence[float] | Floats) -> "Mixture":
        """A mixture of mixtures."""
        return cls(
            np.concatenate([w * own.weights for own, w in zip(mixtures, weights, strict=True)]),
            np.concatenate([own.means for own in mixtures]),
            np.concatenate([own.roots for own in mixtures]),
        )

    def shares(self, points: Floats) -> Shares:
        """The density at the points, with each component's part in it."""
        squares = np.empty((len(self), len(points)))
        step = _NUMBERS_AT_ONCE // (len(self) * self.k) + 64
        for first in range(0, len(points), step):
            whitened = self._whiteners.reshape(-1, self.k) @ points[first : first + step].T
            whitened -= self._centres
            whitened = whitened.reshape(len(self), self.k, -1)
            squares[:, first : first + step] = np.einsum("ckn,ckn->cn", whitened, whitened)
        shares = np.log(1 + squares / DOF)
        shares *= -(DOF + self.k) / 2
        shares += self._log_peaks[:, None]
        shares -= (highest := shares.max(axis=0))
        np.exp(shares, out=shares)
        shares /= (total := shares.sum(axis=0))
        return Shares(shares, squares, highest + np.log(total))

    def log_density(self, points: Floats) -> Floats:
        """At each row."""
        step = _NUMBERS_AT_ONCE // len(self)
        pieces = (points[first : first + step] for first in range(0, len(points), step))
        return np.concatenate([self.shares(piece).log_density for piece in pieces])

    def noise(self, components: Ints, rng: np.random.Generator) -> Floats:
        """For each of these components, a normal draw with its shape matrix as the covariance."""
        noise = rng.standard_normal((len(components), self.k))
        for c, root in enumerate(self.roots):
            own = np.flatnonzero(components == c)
            noise[own] = noise[own] @ root.T
        return noise

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        """Independent points."""
        components = rng.choice(len(self), count, p=self.weights)
        sizes = np.sqrt(DOF / rng.chisquare(DOF, count))
        return self.means[components] + sizes[:, None] * self.noise(components, rng)

    def refitted(self, points: Floats, counts: Floats) -> "Mixture":
        """After one step of EM. `counts` are the points' weights, and sum to their effective
        number. A component that has almost none of them is dropped."""
        shares, squares, _ = self.shares(points)
        totals = shares @ counts
        kept = np.flatnonzero(totals >= min(_FEWEST_POINTS, totals.max()))
        means, roots = [], []
        for c in kept.tolist():
            own = np.flatnonzero(shares[c] > _SLIGHT_SHARE * shares[c].max())
            pulls = shares[c, own] * counts[own] * (DOF + self.k) / (DOF + squares[c, own])
            mean, root = self._refitted(c, points[own], pulls * (totals[c] / pulls.sum()))
            means.append(mean)
            roots.append(root)
        return Mixture(totals[kept], np.array(means), np.array(roots))

    def _whitened(self, c: int, points: Floats) -> Floats:
        return (points - self.means[c]) @ self._whiteners[c].T

    def _refitted(self, c: int, points: Floats, counts: Floats) -> tuple[Floats, Floats]:
        """One component's mean and root. Working where it is round keeps a thin valley's digits.

        The shape is shrunk toward the old one (Ledoit and Wolf), as far as its change could be
        noise. The old size counts as one more point, so that repeated points cannot collapse it.
        """
        whitened, total, identity = self._whitened(c, points), counts.sum(), np.eye(self.k)
        whitened -= (shift := counts @ whitened / total)
        scatter = (whitened.T * counts) @ whitened / total
        size = scatter.trace() / self.k
        change = np.sum((scatter - size * identity) ** 2)
        noise = self.k * (self.k + 1) * size**2 / total
        shrinkage = min(max(noise / (change + 1e-300), self.k / (self.k + total)), 1.0)
        shape = (1 - shrinkage) * scatter + shrinkage * size * identity
        root = np.linalg.cholesky((total * shape + identity) / (total + 1))
        return self.means[c] + self.roots[c] @ shift, self.roots[c] @ root

    def split(self, components: Ints, points: Floats, shares: Floats) -> "Mixture":
        """With each of these components cut in two, where its equally weighted points best part."""
        weights, means, roots = self.weights.tolist(), [*self.means], [*self.roots]
        owners = shares.argmax(axis=0)
        for c in components.tolist():
            own = points[owners == c]
            if len(own) < 4 * (self.k + 2):
                continue
            is_first = _best_cut(self._whitened(c, own))
            (mean, root), (means[c], roots[c]) = (
                self._refitted(c, half, np.ones(len(half)))
                for half in (own[is_first], own[~is_first])
            )
            weights.append(weights[c] * is_first.mean())
            weights[c] -= weights[-1]
            means.append(mean)
            roots.append(root)
        return Mixture(np.array(weights), np.array(means), np.array(roots))


def _best_cut(points: Floats) -> Bools:
    """Which points go into the first half.

    A bend, a funnel or a lesser mode makes them skew in some direction, and two equal modes give a
    low kurtosis. Of those cuts and the ones along the axes, this takes that with the least volume.
    """
    points = points - points.mean(axis=0)
    squares, k = np.einsum("nk,nk->n", points, points), points.shape[1]
    kurtosis_axes = np.linalg.eigh((points.T * squares) @ points)[1]
    flattest = np.argmin(np.mean(points**4, axis=0) / (np.mean(points**2, axis=0) ** 2 + 1e-300))
    along = [points @ (squares @ points), *(points @ kurtosis_axes[:, [0, -1]]).T]
    cuts = [own > 0 for own in (*along, points[:, flattest])]

    def cost(cut: Bools) -> float:
        total = 0.0
        for half in points[cut], points[~cut]:
            if len(half) < k + 2:
                return math.inf
            centred = half - half.mean(axis=0)
            volume = np.linalg.slogdet(centred.T @ centred + np.eye(k))[1]
            total += len(half) * (volume - (k + 2) * math.log(len(half)))
        return total

    cuts.append(np.argsort(np.argsort(along[0])) < len(points) // 2)  # this one is never lopsided
    return min(cuts, key=cost)
