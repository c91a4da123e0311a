"""Judge any sampler's chains, by split R-hat and effective sample sizes on ranks.

As defined by Vehtari, Gelman, Simpson, Carpenter and Bürkner, "Rank-normalization, folding, and
localization: an improved R-hat for assessing convergence of MCMC" (2021).
"""

import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy import special

import plugfit as pf
from plugfit.kernels import (
    Floats,
    In1,
    In2,
    IntsIn1,
    IntsOut1,
    Out1,
    kernel,
    summing_kernel,
    threads,
)
from plugfit.results import Draws, plain

from .missed_mass import probed

MOST_RHAT, LEAST_ESS = 1.01, 400  # as that paper recommends
_FIRST_LAGS = 32  # enough for most chains, and much quicker to sum than all are by an FFT
_LEAST_TO_SHARE = 16  # elements of a parameter, for each thread


class Diagnosis(NamedTuple):
    """Of one parameter, in its shape. NaN for an element that never changes."""

    ess: float | Floats
    rhat: float | Floats
    tail_ess: float | Floats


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


@summing_kernel
def _first_products(offsets: In2, sums: Out1) -> None:
    """For the first few lags, the sum over the chains of the products of values so far apart."""
    sums[:] = 0.0
    for chain in range(len(offsets)):
        for lag in range(len(sums)):
            earlier, later, total = offsets[chain], offsets[chain, lag:], 0.0
            for i in range(len(later)):
                total += earlier[i] * later[i]
            sums[lag] += total


def _all_products(offsets: Floats) -> Floats:
    """The same for every lag."""
    from scipy import fft  # only slow chains need it, and it is slow to import

    n = offsets.shape[1]
    spectra = fft.rfft(offsets, length := fft.next_fast_len(2 * n, real=True)).view(float)
    power = np.einsum("ij,ij->j", spectra, spectra)
    return fft.irfft(power[::2] + power[1::2], length)[:n]


def _ess(halves: Floats) -> float:
    """Sums the autocorrelations by Geyer's initial monotone sequence."""
    n, (within, whole) = halves.shape[1], _variances(halves)
    if not whole > 0:
        return 0.0

    def correlations(products: Floats) -> tuple[Floats, Floats]:
        rho = 1 - (within - products / halves.size) / whole
        rho[0] = 1
        return rho, (rho[:-1:2] + rho[1::2])[: max((n - 1) // 2, 1)]

    offsets, products = halves - halves.mean(axis=1, keepdims=True), np.empty(min(n, _FIRST_LAGS))
    _first_products(offsets, products)
    rho, pairs = correlations(products)
    if pairs.min() > 0 and len(products) < n:  # the sequence has not ended yet
        rho, pairs = correlations(_all_products(offsets))
    end = int(np.argmax(pairs <= 0)) if pairs.min() <= 0 else len(pairs) - 1
    last = rho[2 * end] if pairs[end] >= 0 else max(rho[2 * end], 0)
    time = 2 * np.minimum.accumulate(pairs[:end]).sum() - 1 + last
    return halves.size / max(time, 1 / math.log10(halves.size))


def _diagnosed(chains: Floats, table: Floats) -> Diagnosis:
    """Of one quantity's draws, of shape (chains, draws). `table` is from `_normal_scores`."""
    half = chains.shape[1] // 2
    values = np.concatenate([chains[:, :half], chains[:, -half:]]).ravel()
    ascending = values.take(order := values.argsort())
    if not ascending[0] < ascending[-1]:
        return Diagnosis(math.nan, math.nan, math.nan)
    scores, distances = np.empty((2, len(values)))
    halves, folded_order = scores.reshape(-1, half), np.empty_like(order)
    _score(ascending, order, table, scores)
    ess, bulk_rhat = _ess(halves), _rhat(halves)
    _fold(ascending, order, distances, folded_order)
    _score(distances, folded_order, table, scores)
    if chains.size > len(values):  # the halves lack each chain's middle draw
        ascending = np.sort(chains, axis=None)
    # No value lies between a quantile and the draw below it, so that draw will do.
    tails = (values <= ascending[int(share * (chains.size - 1))] for share in (0.05, 0.95))
    tail_ess = min(_ess(1.0 * is_below.reshape(-1, half)) for is_below in tails)
    return Diagnosis(float(ess), max(bulk_rhat, _rhat(halves)), float(tail_ess))


def _each_diagnosed(draws: Floats, table: Floats) -> Floats:
    """A `Diagnosis` in each row, for draws of shape (chains, draws, elements)."""
    rows = np.empty((draws.shape[2], len(Diagnosis._fields)))

    def fill(part: slice) -> None:
        with np.errstate(all="ignore"):  # each thread has its own
            for first in range(part.start, part.stop, _LEAST_TO_SHARE):
                some = slice(first, min(first + _LEAST_TO_SHARE, part.stop))
                elements = np.ascontiguousarray(np.moveaxis(draws[:, :, some], 2, 0), float)
                rows[some] = [_diagnosed(element, table) for element in elements]

    threads.for_parts(fill, len(rows), _LEAST_TO_SHARE)
    return rows


def _normal_scores(size: int) -> Floats:
    """For the ranks of that many values, in steps of a half."""
    lower_half = special.ndtri((np.arange(size) / 2 + 0.625) / (size + 0.25))
    return np.concatenate([lower_half, -lower_half[-2::-1]])


def diagnose(chains: Draws) -> dict[str, Diagnosis]:
    """For each parameter that varies, from its draws of shape (chains, draws, ...)."""
    count, length = next(iter(chains.values())).shape[:2]
    if length < 4:  # each half of a chain needs a variance
        return {}
    found, table = {}, _normal_scores(2 * count * (length // 2))
    for name, draws in chains.items():
        rows = _each_diagnosed(draws.real.reshape(count, length, -1), table)
        if not np.isnan(rows).all():
            found[name] = Diagnosis(*(plain(row.reshape(draws.shape[2:])) for row in rows.T))
    return found


def convergence_flags(found: Mapping[str, Diagnosis], free: Iterable[Floats]) -> list[str]:
    """What is wrong with the chains, if anything.

    `free` has the draws of each number that should vary, of shape (chains, draws).
    """
    spans = [np.ptp(chains, axis=1).max() for chains in free if chains.size]
    if not np.isfinite(spans).all():
        return ["Some draws are not finite. Check the sampler, and give bounds or priors."]
    if not found or not all(spans):
        return ["The chains are too short to judge, or did not move. Take more draws."]
    rhats = {name: np.nanmax(own.rhat) for name, own in found.items()}
    sizes = {name: np.nanmin([own.ess, own.tail_ess]) for name, own in found.items()}
    if apart := [name for name, rhat in rhats.items() if rhat > MOST_RHAT]:
        return [
            f"The chains have not converged: R-hat is up to {max(rhats.values()):.3f} for "
            f"{pf.listed(apart)}, above {MOST_RHAT}. Take more draws. If that does not help, the "
            'posterior may have several modes (use "tempering") or no end (give bounds or priors).'
        ]
    if few := [name for name, size in sizes.items() if size < LEAST_ESS]:
        return [
            f"The draws of {pf.listed(few)} are worth as few as {min(sizes.values()):.0f} "
            f"independent ones, and {LEAST_ESS} are needed. Take more draws."
        ]
    return []


def chain_verdict(samples: pf.Samples) -> dict[str, Any]:
    """The fields that come of judging chains, whichever resampler made them."""
    if (count := samples.chain_count) is None:
        return {"ess": None, "rhat": None}
    if not isinstance(count, int | np.integer) or count < 1 or len(samples) % count:
        raise pf.InputError(f"{len(samples)} draws cannot be {count!r} chains of one length.")
    with np.errstate(all="ignore"):
        found, columns = diagnose(samples.chains), samples.columns()
        names = samples.names or [name for name, own in columns.items() if np.any(own != own[:1])]
        flags = convergence_flags(found, (columns[n].real.reshape(count, -1) for n in names))
        least_ess = min((np.nanmin([own.ess, own.tail_ess]) for own in found.values()), default=0)
        fields = probed(samples, least_ess, flags)
    return fields | {
        "ess": {name: own.ess for name, own in found.items()},
        "rhat": {name: own.rhat for name, own in found.items()},
        "flags": tuple(dict.fromkeys([*samples.flags, *fields["flags"]])),
    }
