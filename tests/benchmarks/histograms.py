"""Binned likelihoods against iminuit's cost classes with numba-stats, errors included.

Each fit of a race gets new counts, as in a study of toys, and builds its own cost.
"""

import functools
import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from iminuit import Minuit, cost
from numba_stats import expon, norm
from scipy import special

import plugfit as pf

from .harness import Table, agree, race

TOYS = 16
SPAN = 2.0
CDF = {"name": "poisson", "cdf": True}
WITHIN = 0.1  # errors. Ours are from the Fisher information, and iminuit's from the Hessian
SIZES = (20, 2_000), (100, 20_000), (1_000, 500_000)  # bins, events


def spectrum(x, signal, background, mu, sigma, tau):
    return signal * special.ndtr((x - mu) / sigma) + background * (1 - np.exp(-x / tau))


def peer_spectrum(x, signal, background, mu, sigma, tau):
    return signal * norm.cdf(x, mu, sigma) + background * expon.cdf(x, 0.0, tau)


def two_peaks(x, signal, background, mu, sigma, tau, signal2, mu2, sigma2):
    second = signal2 * special.ndtr((x - mu2) / sigma2)
    return spectrum(x, signal, background, mu, sigma, tau) + second


def peer_two_peaks(x, signal, background, mu, sigma, tau, signal2, mu2, sigma2):
    second = signal2 * norm.cdf(x, mu2, sigma2)
    return peer_spectrum(x, signal, background, mu, sigma, tau) + second


def shape(x, share, mu, sigma, tau):
    return spectrum(x, share, 1 - share, mu, sigma, tau)


def peer_shape(x, share, mu, sigma, tau):
    """BinnedNLL needs a CDF that rises by 1 across the bins."""
    below = peer_spectrum(x, share, 1 - share, mu, sigma, tau)
    return below / (below[-1] - below[0])


def plane(x, signal, background, mu, sigma, tau):
    peak = special.ndtr((x[0] - mu) / sigma) * (1 - np.exp(-x[1] / tau))
    return signal * peak + background * x[0] * x[1] / SPAN**2


def peer_plane(x, signal, background, mu, sigma, tau):
    peak = norm.cdf(x[0], mu, sigma) * expon.cdf(x[1], 0.0, tau)
    return signal * peak + background * x[0] * x[1] / SPAN**2


def plane_density(x, signal, background, mu, sigma, tau):
    peak = np.exp(-0.5 * ((x[0] - mu) / sigma) ** 2 - x[1] / tau) / (sigma * tau)
    return signal / np.sqrt(2 * np.pi) * peak + background / SPAN**2


def peak(x, signal, mu, sigma):
    return signal * special.ndtr((x - mu) / sigma)


def peer_peak(x, signal, mu, sigma):
    return signal * norm.cdf(x, mu, sigma)


def truth(events):
    return {"signal": 0.3 * events, "background": 0.7 * events, "mu": 1, "sigma": 0.15, "tau": 0.8}


def start_near(values):
    return {n: v * (1.03 if n.startswith("mu") else 0.8) for n, v in values.items()}


def read(result):
    assert result.ok and result.engine == "compiled", (result.flags, result.engine_cause)
    return result.x, np.sqrt(result.covariance.diagonal())


def minuit(objective, start):
    fitter = Minuit(objective, *start.values())
    fitter.strategy = 0  # which is quickest, and as good when HESSE follows
    fitter.migrad().hesse()
    assert fitter.valid
    return np.array(fitter.values), np.array(fitter.errors)


def run(table, label, toys, ours, theirs, same=None):
    """`same` is the fit that has the peer's likelihood, if the default one has not."""
    for toy in toys[:3]:
        agree(read((same or ours)(toy)), theirs(toy), WITHIN)
    mine, peers = itertools.cycle(toys), itertools.cycle(toys)
    times, _ = race(lambda: read(ours(next(mine))), lambda: theirs(next(peers)), seconds=0.6)
    table.row(label, times)


def counted(means, seed=0, count=TOYS):
    return np.random.default_rng(seed).poisson(means, (count, *means.shape)).astype(float)


def weighted(means, count=TOYS):
    """Pairs of sums and variances, for weights that are 0.6 or 1.4."""
    light, heavy = counted(means / 2, 0, count), counted(means / 2, 1, count)
    return np.stack([0.6 * light + 1.4 * heavy, 0.36 * light + 1.96 * heavy], axis=-1)


class Spectrum(NamedTuple):
    label: str
    edges: np.ndarray
    means: np.ndarray
    model: Callable
    peer: Callable
    start: dict


def spectra():
    for bins, events in SIZES:
        edges, values = np.linspace(0, SPAN, bins + 1), truth(events)
        means = np.diff(spectrum(edges, **values))
        yield Spectrum(f"{bins:,} bins", edges, means, spectrum, peer_spectrum, start_near(values))
    edges = np.linspace(0, SPAN, 201)
    values = truth(50_000) | {"signal2": 5000, "mu2": 1.5, "sigma2": 0.08}
    means, start = np.diff(two_peaks(edges, **values)), start_near(values)
    yield Spectrum("200 bins, two peaks", edges, means, two_peaks, peer_two_peaks, start)


def from_a_cdf():
    table = Table("Binned fits from a CDF, against ExtendedBinnedNLL", "iminuit")
    for own in spectra():
        run(
            table,
            own.label,
            counted(own.means),
            lambda y, s=own: pf.fit(s.model, s.edges, y, objective=CDF, start=s.start),
            lambda y, s=own: minuit(cost.ExtendedBinnedNLL(y, s.edges, s.peer), s.start),
        )
    table.close()


def of_shape_alone():
    table = Table("Binned fits of shape alone, against BinnedNLL", "iminuit")
    objective = CDF | {"extended": False}
    start = {"share": 0.2, "mu": 1.03, "sigma": 0.12, "tau": 1}
    for own in itertools.islice(spectra(), len(SIZES)):
        run(
            table,
            own.label,
            counted(own.means),
            lambda y, s=own: pf.fit(shape, s.edges, y, objective=objective, start=start),
            lambda y, s=own: minuit(cost.BinnedNLL(y, s.edges, peer_shape), start),
        )
    table.close()


def with_weights():
    table = Table("Weighted histograms, against ExtendedBinnedNLL", "iminuit")
    for own in spectra():

        def ours(y, objective=CDF, s=own):
            options = {"objective": objective, "start": s.start}
            return pf.fit(s.model, s.edges, y[:, 0], variances=y[:, 1], **options)

        def theirs(y, s=own):
            return minuit(cost.ExtendedBinnedNLL(y, s.edges, s.peer), s.start)

        plain = functools.partial(ours, objective=CDF | {"plain": True})
        run(table, own.label, weighted(own.means), ours, theirs, same=plain)
    table.close()


def in_two_dimensions():
    table = Table("Histograms with two axes, against ExtendedBinnedNLL with a CDF", "iminuit")
    for bins, events in (12, 5_000), (30, 50_000), (100, 500_000):
        edges, values = (np.linspace(0, SPAN, bins + 1),) * 2, truth(events)
        corners, start = plane(np.meshgrid(*edges, indexing="ij"), **values), start_near(values)
        for label, model, objective in ("CDF", plane, CDF), ("density", plane_density, "poisson"):
            run(
                table,
                f"{bins} × {bins} bins, {label}",
                counted(np.diff(np.diff(corners, axis=0), axis=1)),
                lambda y, e=edges, s=start, m=model, o=objective: pf.fit(
                    m, e, y, objective=o, start=s
                ),
                lambda y, e=edges, s=start: minuit(cost.ExtendedBinnedNLL(y, e, peer_plane), s),
            )
    table.close()


def of_templates():
    table = Table("Templates, against Template", "iminuit")
    for bins, events, count in (20, 2_000, 2), (100, 20_000, 4), (1_000, 500_000, 8):
        edges = np.linspace(0, SPAN, bins + 1)
        shapes = {"background": np.diff(1 - np.exp(-edges / 0.8))}
        for place, mu in enumerate(np.linspace(0, SPAN, count + 1)[1:-1]):
            shapes[f"signal{place}"] = np.diff(peak(edges, 1, mu, 0.15))
        simulated = [counted(5 * events * own, seed) for seed, own in enumerate(shapes.values(), 1)]
        toys = [*zip(counted(sum(shapes.values()) * events / count), *simulated, strict=True)]
        start = dict.fromkeys(shapes, events / count)

        def ours(toy, edges=edges, names=(*shapes,)):
            templates = dict(zip(names, toy[1:], strict=True))
            return pf.fit(
                None, edges, toy[0], objective={"name": "template", "templates": templates}
            )

        def theirs(toy, edges=edges, start=start):
            return minuit(cost.Template(toy[0], edges, toy[1:]), start)

        run(table, f"{bins:,} bins, {count} templates", toys, ours, theirs)

    edges, start = np.linspace(0, SPAN, 101), {"background": 12_000, "signal": 5000}
    start |= {"mu": 1.03, "sigma": 0.12}
    background = np.diff(1 - np.exp(-edges / 0.8))
    means = np.diff(spectrum(edges, **truth(20_000)))

    def with_peak(toy):
        objective = {"name": "template", "cdf": True, "templates": {"background": toy[1]}}
        return pf.fit(peak, edges, toy[0], objective=objective, start=start)

    run(
        table,
        "100 bins, a template and a peak",
        [*zip(counted(means), counted(50_000 * background, 1), strict=True)],
        with_peak,
        lambda toy: minuit(cost.Template(toy[0], edges, [toy[1], peer_peak]), start),
    )
    table.close()


def many_toys(count=200):
    table = Table(f"{count} toys of 100 bins by fit_many, against a loop", "iminuit")
    own = [*spectra()][1]
    edges, means, start = own.edges, own.means, own.start
    ys, pairs = counted(means, count=count), weighted(means, count=count)
    shapes = np.diff(peak(edges, 1, 1, 0.15)), np.diff(1 - np.exp(-edges / 0.8))
    signals, backgrounds = (counted(50_000 * shapes[i], 3 + i, count) for i in range(2))
    shape_start = {"share": 0.2, "mu": 1.03, "sigma": 0.12, "tau": 1}
    problems = {
        "CDF": (
            {"model": spectrum, "ys": ys, "objective": CDF, "start": start},
            lambda i: minuit(cost.ExtendedBinnedNLL(ys[i], edges, peer_spectrum), start),
        ),
        "shape": (
            {
                "model": shape,
                "ys": ys,
                "objective": CDF | {"extended": False},
                "start": shape_start,
            },
            lambda i: minuit(cost.BinnedNLL(ys[i], edges, peer_shape), shape_start),
        ),
        "weights, plain": (
            {"model": spectrum, "ys": pairs[..., 0], "variances": pairs[..., 1]}
            | {"objective": CDF | {"plain": True}, "start": start},
            lambda i: minuit(cost.ExtendedBinnedNLL(pairs[i], edges, peer_spectrum), start),
        ),
        "templates": (
            {"model": None, "ys": ys, "columns": {"s": signals, "b": backgrounds}}
            | {"objective": {"name": "template", "templates": ["s", "b"]}},
            lambda i: minuit(
                cost.Template(ys[i], edges, [signals[i], backgrounds[i]]), {"s": 9e3, "b": 9e3}
            ),
        ),
    }
    for label, (inputs, peer) in problems.items():
        times, (fits, answers) = race(
            lambda inputs=inputs: pf.fit_many(x=edges, workers=1, **inputs),
            lambda peer=peer: [peer(i) for i in range(count)],
            seconds=0.3,
        )
        assert fits.ok.all()
        agree((fits.x, fits.x_errors), np.swapaxes(answers, 0, 1), 2 * WITHIN)  # at the worst
        table.row(label, times)
    table.close()


BENCHMARKS = [from_a_cdf, of_shape_alone, with_weights, in_two_dimensions, of_templates, many_toys]
