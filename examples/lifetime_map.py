"""A lifetime for each pixel of an image of photon counts, with dead and saturated pixels."""

import numpy as np

import plugfit as pf

rng, t = np.random.default_rng(1), np.linspace(0, 12, 48)
rows, columns = np.mgrid[-1:1:64j, -1:1:64j]
true_tau = 1.5 + 1.5 * np.exp(-4 * (rows**2 + columns**2))
counts = rng.poisson(200 * np.exp(-t / true_tau[..., None]) + 5)
counts[10, 20:30], counts[40:43, 50] = 0, 4095

# One warning counts the bad pixels. They are NaN in fits.values and False in fits.ok.
fits = pf.fit_many("exponential + constant", t, counts, objective="poisson")
print(fits)
fits.plot().savefig("lifetime_map.png")
