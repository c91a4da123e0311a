"""Whether p-values hold without a signal, and upper limits cover one."""

import numpy as np
from scipy import stats

from tests.searches import EXTENDED, X, counting, density, events_of, fit, quietly


def _one_bin(rng, s):
    return counting(rng.poisson(s + 3), rng.normal(3, 0.7), 0.7)


def _binned(level):
    def search(rng, s):
        y, fixed = rng.poisson(density(X, s, level, 5, 0.4)), {"m": 5, "w": 0.4}
        options = {"start": {"s": 1, "b": level}, "bounds": {"s": (0, None), "b": (0, None)}}
        return fit(density, X, y, objective="poisson", fixed=fixed, **options)

    return search


def _unbinned(level):
    def search(rng, s):
        options = {"start": {"s": 1, "b": level}, "bounds": {"s": (0, None), "b": (0, None)}}
        options |= {"objective": EXTENDED, "support": (0, 10), "fixed": {"m": 5, "w": 0.3}}
        return fit(density, events_of(rng, s, level), **options)

    return search


def _without_sigma(rng, s):
    x = np.linspace(0, 10, 7)
    return fit(density, x, rng.normal(density(x, s, 10, 5, 1), 0.3), fixed={"m": 5, "w": 1})


def _anywhere(rng, s):
    """It starts from the highest excess, as a search should."""
    y = rng.normal(density(X, s, 10, 5, 0.4), 0.3)
    options = {"fixed": {"w": 0.4}, "bounds": {"s": (0, None), "m": (0, 10)}}
    heights = [(y - y.mean()) @ (own := density(X, 1, 0, m, 0.4)) / own.std() for m in X]
    start = {"s": 0.3, "b": 10, "m": X[np.argmax(heights)]}
    return fit(density, X, y, 0.3, start=start, **options)


def _free_shape(rng, s):
    y = rng.normal(density(X, s, 10, 5, 0.4), 0.3)
    bounds = {"s": (0, None), "m": (0, 10), "w": (0.2, 1)}
    return fit(density, X, y, 0.3, start={"s": 1, "b": 10, "m": 5, "w": 0.4}, bounds=bounds)


def _templates(rng, s):
    edges = np.linspace(0, 10, 11)
    peak, flat = np.diff(stats.norm.cdf(edges, 5, 0.7)), np.full(10, 0.1)
    templates = {"s": rng.poisson(200 * peak), "b": rng.poisson(200 * flat)}
    objective = {"name": "template", "templates": templates}
    return fit(None, edges, rng.poisson(s * peak + 30 * flat), objective=objective)


def _binomial(rng, s):
    x = np.linspace(0, 1, 5)
    options = {"start": {"s": 0.05, "b": 0.05}, "bounds": {"s": (0, 0.5), "b": (0, 0.5)}}
    return fit("b + s*x", x, rng.binomial(30, 0.05 + s * x), trials=30, **options)


# Each has a search, and two true signals: near the expected limit, and well above it.
TRIALS = {
    "1 bin, 3 ± 0.7 expected": (_one_bin, 5, 12),
    "40 bins of 0.3 counts": (_binned(3), 1.2, 3),
    "40 bins of 10 counts": (_binned(100), 4, 10),
    "20 events": (_unbinned(20), 5, 12),
    "500 events": (_unbinned(500), 16, 40),
    "7 points without σ": (_without_sigma, 2, 5),
    "a peak anywhere": (_anywhere, 0.5, 1.2),
    "a peak of any width too": (_free_shape, 0.6, 1.2),
    "templates of 200 events": (_templates, 8, 20),
    "5 times 30 trials": (_binomial, 0.12, 0.25),
}


def calibration(trials=400, labels=TRIALS):
    """About ten minutes. CLs errs on the safe side for a small signal, by design."""
    print(
        f"\nPer cent of {trials} trials{'p < 0.1':>22}{'p < 0.02':>10}   90% limit below the truth"
    )
    for label in labels:
        search, *signals = TRIALS[label]
        rng = np.random.default_rng(0)
        nulls = (search(rng, 0) for _ in range(trials))
        p_values = np.array(
            [quietly(own.significance, "s", draws=400, seed=rng).p_value for own in nulls]
        )
        counts = [(np.count_nonzero(p_values < size), size) for size in (0.1, 0.02)]
        for s in signals:
            fits = (search(rng, s) for _ in range(trials))
            found = [quietly(own.upper_limit, "s", 0.9, rng, draws=400).value for own in fits]
            counts.append((np.count_nonzero(np.array(found) < s), 0.1))
        print(f"{label:32}" + "".join(f"{100 * n / trials:>10.1f}" for n, _ in counts), flush=True)
        assert all(stats.binom.sf(n - 1, trials, size) > 1e-3 for n, size in counts), label


BENCHMARKS = [calibration]
