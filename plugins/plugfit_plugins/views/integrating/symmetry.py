"""Modes that are copies of each other: by the sign of a parameter, or by switching labels.

Five like peaks give 120 copies, too many to find one by one. So the integral is taken over the part
of the space where the signs are positive and the labels in order, and multiplied by their number.
"""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from plugfit.kernels import Floats, Ints
from plugfit.protocols import Bools

from .integrand import Integrand

_BARRIER = 10.0  # in ln L, half way to its copy, from which a mode counts as separate
_ROUNDING = 1e-11  # of ln L, and of the values that are exchanged
_TRIALS = 16  # points from the priors, and as many near the mode, that test a symmetry
_ON_A_BOUND = 8.0  # the score that stands for an infinite one
_COMMON, _NUDGES = 0.21, (0.37, -0.29)  # scores that are not round, so as to meet no other symmetry


class Fold(NamedTuple):
    """The priors in that part of the space, as a normalised density.

    Attributes:
        flips: the places of the scores whose sign does not matter.
        families: each has a row of places for each block of parameters that can be exchanged, such
            as a peak's. The blocks are put in order of their first column.
    """

    k: int
    flips: tuple[int, ...] = ()
    families: tuple[Ints, ...] = ()

    @property
    def copies(self) -> int:
        """Of each mode."""
        return 2 ** len(self.flips) * math.prod(math.factorial(len(f)) for f in self.families)

    def folded(self, scores: Floats) -> Floats:
        """The copy of each point that lies in that part."""
        scores = scores.copy()
        scores[:, self.flips] = np.abs(scores[:, self.flips])
        for blocks in self.families:
            order = np.argsort(scores[:, blocks[:, 0]], axis=1)
            scores[:, blocks] = np.take_along_axis(scores[:, blocks], order[:, :, None], axis=1)
        return scores

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        """Independent points."""
        return self.folded(rng.standard_normal((count, self.k)))

    def log_density(self, points: Floats) -> Floats:
        """It is -inf outside that part."""
        found = -0.5 * np.einsum("nk,nk->n", points, points)
        found += math.log(self.copies) - self.k / 2 * math.log(2 * math.pi)
        for place in self.flips:
            found[points[:, place] < 0] = -math.inf
        for blocks in self.families:
            found[(np.diff(points[:, blocks[:, 0]]) < 0).any(axis=1)] = -math.inf
        return found


class _Trials:
    """Tests of a change of the scores, which is a matrix of signs or a permutation."""

    def __init__(self, integrand: Integrand, mode: Floats, rng: np.random.Generator) -> None:
        self._integrand, self.mode = integrand, mode
        noise = rng.standard_normal((2, _TRIALS, len(mode)))
        nearby = mode + noise[1] * np.logspace(-4, 0, _TRIALS)[:, None]
        self._points = np.vstack([mode, noise[0], nearby])
        self._heights = integrand(self._points)

    def separates(self, change: Floats) -> bool:
        """Whether the mode and its image are separate, and the change is a symmetry."""
        halfway = self._integrand((self.mode + self.mode @ change)[None] / 2)[0]
        if not halfway < self._heights[0] - _BARRIER:
            return False
        changed = self._integrand(self._points @ change)
        return bool(np.isclose(changed, self._heights, rtol=1e-8, atol=1e-5).all())


def fold_of(integrand: Integrand, mode: Floats, rng: np.random.Generator) -> Fold:
    """By the symmetries that give this mode separate copies. Others would only add walls."""
    mode = mode.clip(-_ON_A_BOUND, _ON_A_BOUND)
    k, trials = len(mode), _Trials(integrand, mode, rng)
    signs = (np.diag(np.where(np.arange(k) == place, -1.0, 1.0)) for place in range(k))
    flips = tuple(place for place, change in enumerate(signs) if trials.separates(change))
    trials = _Trials(integrand, Fold(k, flips).folded(mode[None])[0], rng)
    families: list[Ints] = []
    for alike in _alike(integrand):
        taken = {place for blocks in families for place in blocks.ravel().tolist()}
        blocks = _family(integrand, trials, [place for place in alike if place not in taken])
        if blocks is not None and taken.isdisjoint(blocks.ravel().tolist()):
            is_flipped = np.isin(blocks, flips)
            if (is_flipped == is_flipped[0]).all():
                families.append(blocks)
    return Fold(k, flips, tuple(families))


def _responses(integrand: Integrand, nudged: int | None = None) -> Floats:
    """The heights where all scores are the same but for each in turn, and for that `nudged`."""
    points = _COMMON + _NUDGES[0] * np.eye(integrand.k)
    if nudged is not None:
        points[:, nudged] += _NUDGES[1]
    return integrand(points)


def _are_equal(a: Floats, b: Floats) -> Bools:
    return np.isclose(a, b, rtol=_ROUNDING, atol=_ROUNDING) & np.isfinite(a)


def _alike(integrand: Integrand) -> Iterator[list[int]]:
    """Groups of parameters that have the same effect, as the centres of like peaks do."""
    responses = _responses(integrand)
    groups = {
        tuple(np.flatnonzero(row).tolist()) for row in _are_equal(responses[:, None], responses)
    }
    return (list(group) for group in sorted(groups) if len(group) > 1)


def _exchange(integrand: Integrand, first: int, second: int) -> dict[int, int]:
    """The parameters that go with the first, each with its counterpart that goes with the second.

    With a peak's centre nudged, its height has the effect that another peak's height has when that
    one's centre is nudged.
    """
    one, other = _responses(integrand, first), _responses(integrand, second)
    pairs = {first: second}
    changed = [j for j in np.flatnonzero(~_are_equal(one, other)) if j not in (first, second)]
    apart = _responses(integrand) - integrand(np.full((1, integrand.k), _COMMON))
    nudged = integrand(_COMMON + _NUDGES[1] * np.eye(integrand.k)[[first]])
    interplay = np.abs(one - nudged - apart)  # greater within a block than between two
    for a, b in itertools.combinations(changed, 2):
        if _are_equal(one[a], other[b]) and _are_equal(one[b], other[a]):
            a, b = (a, b) if interplay[a] >= interplay[b] else (b, a)
            pairs[int(a)] = int(b)
    return pairs


def _family(integrand: Integrand, trials: _Trials, alike: list[int]) -> Ints | None:
    """The blocks to which some of these like parameters belong; None if fewer than two."""
    if len(alike) < 2:
        return None
    exchanges = [_exchange(integrand, alike[0], other) for other in alike[1:]]
    first = set(exchanges[0])
    if len(exchanges) > 1:  # what all the exchanges move is the first block
        first = set.intersection(*({*own, *own.values()} for own in exchanges))
    blocks = [sorted(first)]
    for pairs in exchanges:
        partners = pairs | {b: a for a, b in pairs.items()}
        block = [partners[place] for place in blocks[0]]
        is_new = len({*block, *itertools.chain(*blocks)}) == len(block) * (len(blocks) + 1)
        if is_new and all(trials.separates(_swap(integrand.k, block, own)) for own in blocks):
            blocks.append(block)
    if len(blocks) < 2 or not first:
        return None
    return _clearest_first(integrand, trials.mode, np.array(blocks))


def _swap(k: int, first: list[int], second: list[int]) -> Floats:
    order = np.arange(k)
    order[first + second] = second + first
    return np.eye(k)[order]


def _clearest_first(integrand: Integrand, mode: Floats, blocks: Ints) -> Ints:
    """Order the blocks by the parameter that tells them apart best, so that no wall cuts a mode."""
    lowest_falls = []
    for places in blocks.T:
        in_order = places[np.argsort(mode[places])]
        met = np.tile(mode, (len(places) - 1, 1))
        for row, pair in zip(met, itertools.pairwise(in_order), strict=True):
            row[list(pair)] = mode[list(pair)].mean()
        lowest_falls.append(integrand(met).max())
    return blocks[:, np.argsort(lowest_falls)]
