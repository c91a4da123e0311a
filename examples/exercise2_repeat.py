"""Fit a line to 30 simulated data sets, and compare their scatter with one fit's covariance."""

import numpy as np

import plugfit as pf

x = np.linspace(0, 1, 50)
ys = np.random.default_rng(1).normal(x, 0.2, (30, 50))

fits = pf.fit_many("line", x, ys, sigma=0.2)
print(fits)
print(
    "Covariance of slope and intercept, as the first fit states it:", fits[0].covariance, sep="\n"
)
print("As seen over the 30 fits:", np.cov(fits.x.T), sep="\n")
