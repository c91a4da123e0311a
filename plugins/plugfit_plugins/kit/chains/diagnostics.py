"""Split R-hat and effective sample sizes, on ranks.

As defined by Vehtari, Gelman, Simpson, Carpenter and Bürkner, "Rank-normalization, folding, and
localization: an improved R-hat for assessing convergence of MCMC" (2021).
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import fft, special

from plugfit.kernels import Floats, In1, IntsIn1, IntsOut1, Out1, kernel


class Diagnosis(NamedTuple):
    """One entry for each quantity: NaN if it never changes, or has under four draws to a chain."""

    ess: Floats
    rhat: Floats
    tail_ess: Floats


@kernel
def _score(ascending: In1, order: IntsIn1, table: In1, scores: Out1) -> None:
    """Give each value the normal score of its rank. Equal values share their mean rank."""
    first = 0
    for last in range(len(order)):
        if last + 1 == len(order) or ascending[last + 1] != ascending[last]:
            for place in range(first, last + 1):
                scores[order[place]] = table[first + last]
            first = last + 1


@kernel
def _fold(ascending: In1, order: IntsIn1, distances: Out1, folded_order: IntsOut1) -> None:
    """Sort by distance from the median, by merging the two sorted halves."""
    above = len(order) // 2
    below = above - 1
    median = (ascending[below] + ascending[above]) / 2
    for place in range(len(order)):
        down = median - ascending[below] if below >= 0 else math.inf
        up = ascending[above] - median if above < len(order) else math.inf
        goes_down = above == len(order) or (below >= 0 and down < up)
        distances[place] = min(down, up)
        folded_order[place] = order[below if goes_down else above]
        below -= goes_down
        above += not goes_down


def _variances(halves: Floats) -> tuple[float, float]:
    """The variance within a chain, and the estimate of the whole variance."""
    n, means = halves.shape[1], halves.sum(axis=1) / halves.shape[1]
    within = np.einsum("ij,ij->", halves, halves) / halves.size - means @ means / len(means)
    means -= means.sum() / len(means)
    return max(within, 0.0) * n / (n - 1), within + means @ means / (len(means) - 1)


def _rhat(halves: Floats) -> float:
    within, whole = _variances(halves)
    return math.sqrt(whole / within) if within else math.inf


def _ess(halves: Floats) -> float:
    """Sums the autocorrelations by Geyer's initial monotone sequence."""
    n, (within, whole) = halves.shape[1], _variances(halves)
    if not whole > 0:
        return 0.0
    length = fft.next_fast_len(2 * n, real=True)
    spectra = fft.rfft(halves - halves.mean(axis=1, keepdims=True), length).view(float)
    power = np.einsum("ij,ij->j", spectra, spectra)
    rho = 1 - (within - fft.irfft(power[::2] + power[1::2], length)[:n] / halves.size) / whole
    rho[0] = 1
    pairs = (rho[:-1:2] + rho[1::2])[: max((n - 1) // 2, 1)]
    end = int(np.argmax(pairs <= 0)) if pairs.min() <= 0 else len(pairs) - 1
    last = rho[2 * end] if pairs[end] >= 0 else max(rho[2 * end], 0)
    time = 2 * np.minimum.accumulate(pairs[:end]).sum() - 1 + last
    return halves.size / max(time, 1 / math.log10(halves.size))


def diagnose(chains: Floats, tails: bool = False) -> Diagnosis:
    """From draws of shape (chains, draws, quantities). `tail_ess` is NaN unless asked for."""
    count, length, quantities = chains.shape
    found, half = Diagnosis(*np.full((3, quantities), math.nan)), length // 2
    if half < 2:
        return found
    size = 2 * count * half
    table = special.ndtri((np.arange(size) / 2 + 0.625) / (size + 0.25))
    table = np.concatenate([table, -table[-2::-1]])
    scores, distances, folded_order = np.empty(size), np.empty(size), np.empty(size, np.int64)
    halves = scores.reshape(-1, half)
    for j in range(quantities):
        values = np.concatenate([chains[:, :half, j], chains[:, -half:, j]]).ravel()
        ascending = values.take(order := values.argsort())
        if not ascending[0] < ascending[-1]:
            continue
        _score(ascending, order, table, scores)
        found.ess[j], bulk = _ess(halves), _rhat(halves)
        _fold(ascending, order, distances, folded_order)
        _score(distances, folded_order, table, scores)
        found.rhat[j] = max(bulk, _rhat(halves))
        if tails:
            edges = np.quantile(chains[:, :, j], [0.05, 0.95])
            found.tail_ess[j] = min(_ess(1.0 * (values <= e).reshape(-1, half)) for e in edges)
    return found
