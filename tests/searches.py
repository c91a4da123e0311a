"""Searches for a signal, written once for plugfit and once for pyhf."""

import warnings

import numpy as np
from scipy import stats

import plugfit as pf

EXTENDED = {"name": "unbinned", "extended": True}
X = np.linspace(0, 10, 40)


def quietly(function, *arguments, **options):
    """A fit that ends on a bound is flagged, and most searches do."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pf.FitWarning)
        return function(*arguments, **options)


def fit(*arguments, **options):
    return quietly(pf.fit, *arguments, **options)


def density(x, s, b, m, w):
    """s events in a peak on b that are spread over 0 to 10."""
    return b / 10 + s * np.exp(-0.5 * ((x - m) / w) ** 2) / (w * np.sqrt(2 * np.pi))


def counting(count, background, error=None, **options):
    """One bin, whose background is known or has a Gaussian error."""
    options = {"bounds": {"s": (0, None)}, "objective": "poisson"} | options
    if error is None:
        options |= {"fixed": {"b": background}, "start": {"s": 1}}
    else:
        options |= {"priors": {"b": stats.norm(background, error)}, "start": {"s": 1, "b": 1}}
    return fit("s + b + 0*x", [0.0], [count], **options)


def events_of(rng, s, b, m=5, w=0.3):
    return np.append(rng.uniform(0, 10, rng.poisson(b)), rng.normal(m, w, rng.poisson(s)))


def channel(x, mu, scale):
    signal, background = x
    return mu * signal + scale * background


class Channel:
    """Bins whose backgrounds each have an error: Gaussian, or from a count in a control region."""

    def __init__(self, counts, signal, background, errors, kind="staterror"):
        self.counts, self.signal, self.background, self.errors = (
            np.array(own, float) for own in (counts, signal, background, errors)
        )
        self.kind = kind

    def fit(self):
        shares = self.errors / self.background
        if self.kind == "staterror":
            prior = stats.norm(1, shares)
        else:
            prior = stats.gamma(shares**-2 + 1, scale=shares**2)
        return fit(
            channel,
            (self.signal, self.background),
            self.counts,
            objective="poisson",
            start={"mu": 1, "scale": np.ones(len(shares))},
            bounds={"mu": (0, None), "scale": (0, None)},
            priors={"scale": prior},
        )

    def for_pyhf(self):
        """The data and the model."""
        import pyhf

        strength = {"name": "mu", "type": "normfactor", "data": None}
        errors = {"name": "scale", "type": self.kind, "data": self.errors.tolist()}
        samples = [
            {"name": "signal", "data": self.signal.tolist(), "modifiers": [strength]},
            {"name": "background", "data": self.background.tolist(), "modifiers": [errors]},
        ]
        model = pyhf.Model({"channels": [{"name": "search", "samples": samples}]}, poi_name="mu")
        return [*self.counts, *model.config.auxdata], model


def spectrum(bins, level, strength, seed=0):
    """A peak on a falling background that is known to 10% in each bin."""
    x = np.linspace(0, 1, bins)
    background = level * np.exp(-x)
    signal = np.sqrt(level) * np.exp(-0.5 * ((x - 0.5) / 0.1) ** 2)
    counts = np.random.default_rng(seed).poisson(background + strength * signal)
    return Channel(counts, signal, background, 0.1 * background)


def simulated_cls(search, mu, toys):
    """pyhf's CLs from so many data sets for each hypothesis, and its numerator."""
    import pyhf

    np.random.seed(1)  # noqa: NPY002 - pyhf draws from NumPy's global generator
    calculator = pyhf.infer.calculators.ToyCalculator(
        *search.for_pyhf(), ntoys=toys, track_progress=False
    )
    with_signal, _, cls = calculator.pvalues(
        calculator.teststatistic(mu), *calculator.distributions(mu)
    )
    return float(cls), float(with_signal)
