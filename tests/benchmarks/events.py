"""Unbinned fits beside iminuit, errors included; and whether their intervals cover.

iminuit gets each density normalised in closed form, from numba-stats where that has it and else
compiled by numba; in its own cost class, and in a sum written by hand. plugfit gets
plain NumPy, and finds the normalisation itself.
"""

import functools
import itertools
import math
import statistics
import warnings
from typing import NamedTuple

import numba
import numpy as np
from iminuit import Minuit, cost
from numba_stats import expon, norm, truncexpon, truncnorm
from scipy import special

import plugfit as pf

from .densities import bell
from .event_kinds import s_weighted
from .harness import Table, agree, race
from .likelihoods import read, read_minuit

SIZES = (1_000, 10_000, 100_000)
EXTENDED = {"name": "unbinned", "extended": True}
ROOT_2, ROOT_2PI = math.sqrt(2), math.sqrt(2 * math.pi)
compiled = numba.njit(fastmath=True, error_model="numpy")


class Race(NamedTuple):
    """`inputs` are those of `pf.fit` beside the start and the bounds."""

    model: object
    inputs: dict
    peers: tuple  # costs for iminuit, whose parameters are in the order of the start
    start: dict
    bounds: dict
    log_density: object = None  # with weights: of each event, for the sandwich

    def ours(self):
        inputs = {"objective": "unbinned", **self.inputs}
        return read(pf.fit(self.model, **inputs, start=self.start, bounds=self.bounds))

    def theirs(self, peer):
        fitter = Minuit(peer, *self.start.values())
        fitter.limits = [self.bounds.get(name, (None, None)) for name in self.start]
        assert fitter.migrad().hesse().valid
        values, errors = read_minuit(fitter)
        if self.log_density is None:
            return values, errors
        steps, logs = np.diag(1e-3 * errors), self.log_density
        slopes = [
            (logs(*values + step) - logs(*values - step)) / (2 * step.sum()) for step in steps
        ]
        influences = np.array(fitter.covariance) @ (slopes * self.inputs["weights"])
        return values, np.linalg.norm(influences, axis=1)


def as_cost(function):
    """From -ln L."""
    function.errordef = Minuit.LIKELIHOOD
    return function


def plain_costs(x, density, log=False):
    """iminuit's own, which sorts the terms before it adds them; and a plain sum."""
    x, logs = np.array(x), (lambda heights: heights) if log else np.log
    by_hand = as_cost(lambda *values: -logs(density(x, *values)).sum())
    return cost.UnbinnedNLL(x, density, log=log), by_hand


def extended_costs(x, intensity):
    def by_hand(*values):
        total, heights = intensity(x, *values)
        return total - np.log(heights).sum()

    return cost.ExtendedUnbinnedNLL(x, intensity), as_cost(by_hand)


def mixed(rng, share, signal, background):
    """Each event from the first of two samples with this chance."""
    return np.where(rng.random(np.shape(signal)[-1]) < share, signal, background)


def falling(rng, tau, end, count):
    return -tau * np.log1p(rng.random(count) * np.expm1(-end / tau))


def decay_in_sidebands(rng, count):
    x = falling(rng, 3, 10, 2 * count)
    x = x[(x < 4) | (x > 6)][:count]

    def log_density(x, tau):
        shares = expon.cdf(np.array([4.0, 6.0, 10.0]), 0, tau)
        return expon.logpdf(x, 0, tau) - math.log(shares @ [1, -1, 1])

    inputs = {"x": x, "support": [(0, 4), (6, 10)]}
    peers = plain_costs(x, log_density, log=True)
    return Race(lambda x, tau: np.exp(-x / tau), inputs, peers, {"tau": 2.0}, {"tau": (0.1, 50)})


def peak_on_decay(x, signal, background, mid, width, tau):
    return signal * bell(x, mid, width) + background * np.exp(-x / tau) / tau


PEAK_BOUNDS = {"signal": (0, None), "background": (0, None), "width": (0.01, 5), "tau": (0.1, 50)}


def peak_start(count):
    return {"signal": 0.25 * count, "background": 0.9 * count, "mid": 2.1, "width": 0.4, "tau": 2.5}


def peak_in_sidebands(rng, count):
    x = mixed(rng, 0.3, rng.normal(2, 0.3, 2 * count), falling(rng, 3, 10, 2 * count))
    x, ends = x[(x > 0) & ((x < 4) | (x > 6))][:count], np.array([0.0, 4.0, 6.0, 10.0])

    def intensity(x, signal, background, mid, width, tau):
        below = signal * norm.cdf(ends, mid, width) + background * expon.cdf(ends, 0, tau)
        heights = signal * norm.pdf(x, mid, width) + background * expon.pdf(x, 0, tau)
        return below @ [-1, 1, -1, 1], heights

    inputs = {"x": x, "support": [(0, 4), (6, 10)], "objective": EXTENDED}
    peers = extended_costs(x, intensity)
    return Race(peak_on_decay, inputs, peers, peak_start(count), PEAK_BOUNDS)


def mass_and_time(rng, count):
    signal = rng.normal(5, 0.4, count), falling(rng, 1.5, 10, count)
    x = mixed(rng, 0.4, signal, (falling(rng, 6, 10, count), falling(rng, 0.5, 10, count)))

    def model(x, signal, background, mid, width, tau, slope, short):
        def fall(x, tau):
            return np.exp(-x / tau) / (tau * (1 - np.exp(-10 / tau)))

        peak = signal * bell(x[0], mid, width) * fall(x[1], tau)
        return peak + background * fall(x[0], slope) * fall(x[1], short)

    def intensity(x, signal, background, mid, width, tau, slope, short):
        peak = truncnorm.pdf(x[0], 0, 10, mid, width) * truncexpon.pdf(x[1], 0, 10, 0, tau)
        rest = truncexpon.pdf(x[0], 0, 10, 0, slope) * truncexpon.pdf(x[1], 0, 10, 0, short)
        return signal + background, signal * peak + background * rest

    start = {"signal": 0.3 * count, "background": 0.7 * count, "mid": 5.1, "width": 0.5}
    start |= {"tau": 1.2, "slope": 5.0, "short": 0.6}
    inputs = {"x": tuple(x), "support": ((0, 10), (0, 10)), "objective": EXTENDED}
    bounds = PEAK_BOUNDS | {"slope": (0.1, 50), "short": (0.1, 50)}
    return Race(model, inputs, extended_costs(x, intensity), start, bounds)


def correlated_pair(rng, count):
    x = rng.multivariate_normal([1, 2], [[1, 1.6], [1.6, 4]], count).T.copy()

    def model(x, mid_x, mid_y, width_x, width_y, rho):
        u, v = (x[0] - mid_x) / width_x, (x[1] - mid_y) / width_y
        return np.exp(-0.5 * (u * u - 2 * rho * u * v + v * v) / (1 - rho * rho))

    def log_density(x, mid_x, mid_y, width_x, width_y, rho):
        rest = x[1] - rho * width_y / width_x * (x[0] - mid_x)
        given = norm.logpdf(rest, mid_y, width_y * math.sqrt(1 - rho * rho))
        return norm.logpdf(x[0], mid_x, width_x) + given

    start = {"mid_x": 0.8, "mid_y": 2.3, "width_x": 1.2, "width_y": 1.7, "rho": 0.6}
    bounds = {"width_x": (0.01, 50), "width_y": (0.01, 50), "rho": (-0.999, 0.999)}
    inputs = {"x": tuple(x), "support": ((None, None), (None, None))}
    return Race(model, inputs, plain_costs(x, log_density, log=True), start, bounds)


def cluster_in_box(rng, count):
    x = mixed(rng, 0.4, rng.normal([[4], [5], [6]], 0.6, (3, count)), 10 * rng.random((3, count)))

    def model(x, share, mid_x, mid_y, mid_z, width):
        squares = (x[0] - mid_x) ** 2 + (x[1] - mid_y) ** 2 + (x[2] - mid_z) ** 2
        peak = np.exp(-0.5 * squares / width**2) / (ROOT_2PI * width) ** 3
        return share * peak + (1 - share) / 1000

    def density(x, share, mid_x, mid_y, mid_z, width):
        pairs = zip(x, (mid_x, mid_y, mid_z), strict=True)
        logs = sum(truncnorm.logpdf(own, 0, 10, mid, width) for own, mid in pairs)
        return share * np.exp(logs) + (1 - share) / 1000

    start = {"share": 0.3, "mid_x": 4.2, "mid_y": 4.8, "mid_z": 6.2, "width": 0.8}
    inputs, bounds = {"x": tuple(x), "support": [(0, 10)] * 3}, {"share": (0, 1), "width": (0.1, 5)}
    return Race(model, inputs, plain_costs(x, density), start, bounds)


@compiled
def log_blurred_decay(x, tau):
    """The exponentially modified Gaussian, of times and their errors."""
    logs = np.empty(x.shape[1])
    for i in range(len(logs)):
        time, error = x[0, i], x[1, i]
        onset = math.erfc((error / tau - time / error) / ROOT_2) / (2 * tau)
        logs[i] = 0.5 * (error / tau) ** 2 - time / tau + math.log(onset)
    return logs


def _lifetime(rng, count, model, errors_as):
    error = rng.uniform(0.1, 0.5, count)
    time = rng.normal(rng.exponential(1.5, count), error)
    peers = plain_costs((time, error), log_blurred_decay, log=True)
    inputs = {"x": time, "support": (-4, None), **errors_as(error)}
    return Race(model, inputs, peers, {"tau": 1.0}, {"tau": (0.1, 50)})


def lifetime_by_column(rng, count):
    def model(x, error, tau):
        return np.exp(0.5 * (error / tau) ** 2 - x / tau) * special.ndtr(x / error - error / tau)

    return _lifetime(rng, count, model, lambda error: {"columns": {"error": error}})


def lifetime_by_sigma_x(rng, count):
    objective = {"name": "unbinned", "true_support": (0, None)}

    def errors_as(error):
        return {"sigma_x": error, "objective": objective}

    return _lifetime(rng, count, lambda x, tau: np.exp(-x / tau), errors_as)


@compiled
def peak_in_window(x, share, mid, width):
    """On a flat background in (0, 5), normalised there for each event's own error."""
    heights = np.empty(x.shape[1])
    for i in range(len(heights)):
        inverse = 1 / math.sqrt(width**2 + x[1, i] ** 2)
        peak = math.exp(-0.5 * ((x[0, i] - mid) * inverse) ** 2) * inverse / ROOT_2PI
        inside = (math.erf((5 - mid) * inverse / ROOT_2) + math.erf(mid * inverse / ROOT_2)) / 2
        heights[i] = (share * peak + (1 - share) / 5) / (share * inside + 1 - share)
    return heights


def _window(rng, count, model, errors_as):
    error = rng.uniform(0.2, 0.6, 2 * count)
    x = mixed(rng, 0.5, rng.normal(1.5, np.hypot(0.5, error)), rng.uniform(0, 5, 2 * count))
    x, error = np.array([x, error])[:, x > 0][:, :count].copy()
    inputs = {"x": x, "support": (0, 5), **errors_as(error)}
    start, bounds = {"share": 0.4, "mid": 1.7, "width": 0.6}, {"share": (0, 1), "width": (0.01, 5)}
    return Race(model, inputs, plain_costs((x, error), peak_in_window), start, bounds)


def peak_by_column(rng, count):
    def model(x, error, share, mid, width):
        return share * bell(x, mid, np.sqrt(width**2 + error**2)) + (1 - share) / 5

    return _window(rng, count, model, lambda error: {"columns": {"error": error}})


def peak_by_sigma_x(rng, count):
    def model(x, share, mid, width):
        return share * bell(x, mid, width) + (1 - share) / 5

    return _window(rng, count, model, lambda error: {"sigma_x": error})


def resonance_by_sigma_x(rng, count):
    error = rng.uniform(0.5, 2.0, count)
    x = rng.normal(91.2 + 1.25 * rng.standard_cauchy(count), error)

    def density(x, mass, width):  # numba-stats takes only one error for all the events
        return special.voigt_profile(x[0] - mass, x[1], width)

    def model(x, mass, width):
        return 1 / ((x - mass) ** 2 + width**2)

    inputs = {"x": x, "sigma_x": error, "support": (None, None)}
    start, bounds = {"mass": 90.8, "width": 1.6}, {"width": (0.01, 20)}
    return Race(model, inputs, plain_costs((x, error), density), start, bounds)


def weighted_costs(weights, log_density, total=lambda *values: 0.0):
    """iminuit's unbinned costs take no weights."""
    return (as_cost(lambda *values: total(*values) - weights @ log_density(*values)),)


def weighted_decay(rng, count):
    x, weights = falling(rng, 3, 10, count), rng.normal(1, 0.8, count)

    def logs(tau):
        return truncexpon.logpdf(x, 0, 10, 0, tau)

    inputs = {"x": x, "weights": weights, "support": (0, 10)}
    fit = {"tau": 2.0}, {"tau": (0.1, 50)}
    return Race(lambda x, tau: np.exp(-x / tau), inputs, weighted_costs(weights, logs), *fit, logs)


def weighted_peak(rng, count):
    x = np.abs(mixed(rng, 0.3, rng.normal(2, 0.3, count), falling(rng, 3, 10, count)))
    weights, ends = rng.normal(1, 0.8, count), np.array([0.0, 10.0])

    def logs(signal, background, mid, width, tau):
        return np.log(signal * norm.pdf(x, mid, width) + background * expon.pdf(x, 0, tau))

    def total(signal, background, mid, width, tau):
        below = signal * norm.cdf(ends, mid, width) + background * expon.cdf(ends, 0, tau)
        return below[1] - below[0]

    inputs = {"x": x, "weights": weights, "support": (0, 10), "objective": EXTENDED}
    peers = weighted_costs(weights, logs, total)
    return Race(peak_on_decay, inputs, peers, peak_start(count), PEAK_BOUNDS, logs)


RACES = {
    "Sidebands": (decay_in_sidebands, peak_in_sidebands),
    "Two and three dimensions": (mass_and_time, correlated_pair, cluster_in_box),
    "Each event's error as a column": (lifetime_by_column, peak_by_column),
    "Each event's error as sigma_x": (lifetime_by_sigma_x, peak_by_sigma_x, resonance_by_sigma_x),
    "Weighted events": (weighted_decay, weighted_peak),
}


def events():
    for title, makers in RACES.items():
        names = ["by hand"] if title == "Weighted events" else ["cost class", "by hand"]
        table, to_classes = Table(f"{title}, against iminuit", *names), []
        for make, count in itertools.product(makers, SIZES):
            both = make(np.random.default_rng(0), count)
            peers = [functools.partial(both.theirs, peer) for peer in both.peers]
            (own,), (ours,) = race(both.ours, seconds=0.2)
            # A peer's fit of the most events takes seconds, and was compiled on the fewest.
            times, answers = race(*peers, seconds=0.1, least=1 if count == SIZES[-1] else 2)
            for theirs in answers:
                agree(ours, theirs, 0.05)
            table.row(f"{make.__name__.replace('_', ' ')}, {count:,}", [own, *times])
            to_classes.append(times[0] / own)
        table.close()
        if len(names) > 1:
            print(
                f"{'against the cost class alone':34}{statistics.geometric_mean(to_classes):.1f}×"
            )


def weighted_coverage(trials=300):
    """The calibration table has the other kinds of event, and positive weights."""
    print("\nsWeights: % of the fits flagged; and of the others, missed by a 95% interval")
    print(f"{'signal':>7}{'events':>8}{'flagged':>9}{'tau':>7}{'yield':>7}{'profile':>9}")
    for share, mean in (0.5, 100), (0.5, 1000), (0.15, 1000):
        rng, missed = np.random.default_rng(mean), []
        for _ in range(trials):
            x, weights = s_weighted(rng, rng.poisson(mean), share)
            options = {"objective": EXTENDED, "support": (0, None), "start": [share * mean, 1.2]}
            with warnings.catch_warnings(action="ignore", category=pf.FitWarning):
                result = pf.fit("n/tau*exp(-x/tau)", x, weights=weights, **options)
                if result.ok:
                    ends = [result.interval(name, 0.95) for name in ("tau", "n")]
                    pairs = zip(
                        [*ends, result.profile("tau", 0.95)], (1, share * mean, 1), strict=True
                    )
                    missed.append([not own.low < truth < own.high for own, truth in pairs])
        tau, size, profile = 100 * np.mean(missed, axis=0)
        flagged = 100 * (1 - len(missed) / trials)
        print(f"{share:7.0%}{mean:8}{flagged:9.1f}{tau:7.1f}{size:7.1f}{profile:9.1f}", flush=True)


BENCHMARKS = [events, weighted_coverage]
