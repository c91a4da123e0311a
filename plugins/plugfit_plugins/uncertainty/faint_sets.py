"""Errors of shared parameters, where many data sets each have a faint signal.

A data set's information on a shared rate grows as the square of its amplitude, and a fitted
amplitude's square is too large by its variance. Over many data sets that excess does not average
out (Neyman and Scott 1948). It is noise in the slopes, and is allowed for as such.
"""

import collections
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

import plugfit as pf
from plugfit.cost import NO_BATCH, CostPart, Evaluator
from plugfit.kernels import Bools, Floats, Ints

from .contributions import Contribution
from .noisy_slopes import MOST_NOISE, SLIGHT_NOISE, widened_for_noise

FEWEST_SETS = 5  # with fewer, a faint signal is the same trouble as in one fit
_SAMPLED = 12  # data sets. For amplitudes the excess is the same in all, whatever their signal.
_SIGNIFICANT = 3.0  # errors by which the true information must exceed none, to be known at all
_WEAKEST = 1e-7  # of the strongest: an own direction that is weaker is not determined

TOO_FAINT = (
    "The data sets are too faint to tell their signal from the noise in their own parameters, so "
    "the errors of the shared ones do not hold. Add up neighbouring data sets, or share more."
)


def sample_of(count: int) -> Ints:
    """The places of a few data sets that stand for all."""
    return np.unique(np.linspace(0, count - 1, _SAMPLED).round().astype(np.int64))


class DataSet(NamedTuple):
    """One of a joint fit's, at the fit."""

    information: Evaluator  # whose JᵀJ is the Fisher information, for a variance of 1
    sets: Ints  # its place in that evaluator's batch, if there is one
    variance: float
    point: Floats
    limits: Floats
    is_own: Bools

    def _factors(self, points: Floats) -> Floats:
        """Triangular ones with the own parameters first."""
        factors = self.information.factors(points, self.sets.repeat(len(points)))
        ordered = factors[:, :-1, np.argsort(~self.is_own, kind="stable")] / np.sqrt(self.variance)
        return np.asarray(np.linalg.qr(np.nan_to_num(ordered, posinf=0, neginf=0), mode="r"))

    def excess(self) -> Floats:
        """How much its information on the shared parameters rises, on average, as its own
        parameters scatter by their errors."""
        p, point, (lower, upper) = np.count_nonzero(self.is_own), self.point, self.limits
        (at_fit,) = self._factors(point[None])
        sizes = np.linalg.norm(at_fit[:p, :p], axis=0) + 1e-300
        moves = np.zeros((p, len(point)))
        moves[:, self.is_own] = np.linalg.pinv(at_fit[:p, :p] / sizes, _WEAKEST).T / sizes
        ends = point + np.array([moves, -moves])
        ends = ends[:, np.all((lower <= ends) & (ends <= upper), axis=(0, 2))]
        if not ends.size:
            return np.zeros_like(at_fit[p:, p:])
        moved, still = self._factors(ends.reshape(-1, len(point)))[:, p:, p:], at_fit[p:, p:]
        return np.sum(moved.mT @ moved - still.T @ still, axis=0) / 2


def information_of(part: CostPart) -> Evaluator:
    """For `DataSet.information`."""
    information = part.can.information
    return part.evaluator_of(information, weighted=True) if information else part.evaluator


class Widened(NamedTuple):
    """Errors with the allowance."""

    roots: Floats  # of the covariance
    in_curvature: Floats  # the factor on each variance that the cost's own curvature shows
    is_too_faint: bool  # for even these errors to hold


def widened_for_excess(roots: Floats, shared: Ints, excess: Floats, count: int) -> Widened | None:
    """`excess` is that of all the `count` data sets. None if it is negligible."""
    of_shared = np.nan_to_num(roots[..., shared], posinf=0, neginf=0)
    shares = np.nan_to_num(of_shared[0].T @ of_shared[0] @ excess, posinf=0, neginf=0)
    share = np.linalg.eigvals(shares).real.max(initial=0)
    if share < SLIGHT_NOISE:
        return None
    wider, plain = widened_for_noise(of_shared @ excess @ of_shared.mT, roots)
    shown = np.nan_to_num(np.square(plain).sum(axis=1) / np.square(roots).sum(axis=1), nan=1)
    signal = count * (1 - share) / share  # the noncentrality of a χ² of `count` degrees of freedom
    is_known = share < MOST_NOISE and signal > _SIGNIFICANT * np.sqrt(2 * count + 4 * signal)
    return Widened(wider, shown, not is_known)


def allow_for_faint_sets(
    verdicts: pf.Verdicts, data: Sequence[Contribution], variances: Mapping[CostPart, Floats]
) -> None:
    """For one joint fit. `variances` are those of the data sets that have an unknown one."""
    uses = collections.Counter(place for own in data for place in own.places.tolist())
    shared = np.array(sorted(place for place, count in uses.items() if count > 1), np.int64)
    excess, sample = np.zeros((len(shared),) * 2), sample_of(len(data))
    for own in (data[place] for place in sample):
        part, is_own = own.part, ~np.isin(own.places, shared)
        if is_own.any() and not is_own.all():
            variance = variances[part].item() if part in variances else 1.0
            point, limits = own.minimum.points[0], part.terms.parameters.limits
            one = DataSet(information_of(part), NO_BATCH, variance, point, limits, is_own)
            at = np.searchsorted(shared, own.places[~is_own])
            excess[np.ix_(at, at)] += one.excess() * (len(data) / len(sample))
    if found := widened_for_excess(verdicts.roots, shared, excess, len(data)):
        # A profile's threshold goes by the ratio of the variances to those of the plain roots.
        before = verdicts.roots if verdicts.plain_roots is None else verdicts.plain_roots
        verdicts.plain_roots = before * np.sqrt(found.in_curvature)[:, None]
        verdicts.roots[:] = found.roots
        verdicts.objections = {**verdicts.objections, TOO_FAINT: np.array([found.is_too_faint])}
