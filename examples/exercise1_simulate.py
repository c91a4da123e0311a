"""Simulate 50 points on y = x with errors of 0.2, and plot them with that line."""

import numpy as np

import plugfit as pf

x = np.linspace(0, 1, 50)
y = np.random.default_rng(0).normal(x, 0.2)

truth = pf.fit("line", x, y, sigma=0.2, fixed={"slope": 1, "intercept": 0})
print(truth)  # χ² should be 50 ± 10
truth.plot(band=False, label="y = x").savefig("exercise1.png")
