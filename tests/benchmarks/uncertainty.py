"""The speed of profiles and of the bootstrap."""

import numpy as np
from scipy.optimize import curve_fit
from scipy.stats import iqr

import plugfit as pf

from .curves import CURVES, SETS
from .harness import Table, race
from .likelihoods import minuit

LOOPED = 200


def bootstrap():
    for title, curves in SETS.items():
        _against_a_loop(f"2,000 bootstrap refits of 100 points, {title}", curves)


def _against_a_loop(title, curves):
    table = Table(title, "curve_fit")
    for name, curve in curves.items():
        x, y, sigma = curve.data(100)
        result = pf.fit(curve.function, x, y, sigma, start=curve.start)

        def loop(f=curve.function, x=x, y=y, sigma=sigma, best=result.x):
            picks = np.random.default_rng(0).integers(100, size=(LOOPED, 100))
            return [curve_fit(f, x[rows], y[rows], best, sigma[rows])[0] for rows in picks]

        def ours(result=result):
            samples = result.resample("bootstrap", 2000, seed=0)
            assert samples.ok and samples.errors
            return samples

        times, (samples, theirs) = race(ours, loop, seconds=0.5)
        # Quartiles, as a few wild refits can rule a standard deviation. The loop's noise is 8%.
        np.testing.assert_allclose(iqr(samples.vectors, axis=0), iqr(theirs, axis=0), rtol=0.35)
        table.row(name, [times[0], times[1] * 2000 / LOOPED])
    table.close()


def profiles():
    table = Table("Profile intervals of all parameters, 100 points", "MINOS")
    for name, curve in CURVES.items():
        x, y, sigma = curve.data(100)
        result = pf.fit(curve.function, x, y, sigma, start=curve.start)

        def cost(p, f=curve.function, x=x, y=y, sigma=sigma):
            residuals = (y - f(x, *p)) / sigma
            return residuals @ residuals

        fitter = minuit(cost, curve.start)
        times, (ours, _) = race(result.profile, fitter.minos, seconds=0.3)
        for own, theirs in zip(ours.values(), fitter.merrors.values(), strict=True):
            np.testing.assert_allclose(
                [own.low - own.value, own.high - own.value], [theirs.lower, theirs.upper], rtol=0.02
            )
        table.row(name, times)
    table.close()


BENCHMARKS = [bootstrap, profiles]
