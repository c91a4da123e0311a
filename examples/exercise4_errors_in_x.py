"""Add errors of 0.2 to x. Ignoring them flattens the true slope of 1 to about 0.67."""

import numpy as np

import plugfit as pf

true_x = np.linspace(0, 1, 50)
xs, ys = np.random.default_rng(1).normal(true_x, 0.2, (2, 1000, 50))

ignored = pf.fit_many("line", xs, ys)
allowed_for = pf.fit_many("line", xs, ys, sigma=0.2, sigma_x=0.2)
print("Ignoring the errors in x:", ignored, "\nWith sigma_x:", allowed_for, sep="\n")
allowed_for[0].plot().savefig("exercise4.png")
