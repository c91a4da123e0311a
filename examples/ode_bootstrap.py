"""A runaway reaction, dy/dt = rate·y^order, whose solution blows up for some trial parameters."""

import numpy as np
from scipy.integrate import solve_ivp

import plugfit as pf


def runaway(t, rate=0.1, order=1.0):
    # Where the solution fails, the optimizer takes a shorter step.
    return solve_ivp(lambda _, y: rate * y**order, (0, t[-1]), [1.0], "DOP853", t, rtol=1e-7).y[0]


t = np.linspace(0, 4, 30)
y = np.random.default_rng(1).normal(runaway(t, rate=0.25, order=1.8), 0.1)

result = pf.fit(runaway, t, y, sigma=0.1)
# Resampling the residuals keeps the last points, which say the most, in every refit.
bootstrap = result.resample({"name": "bootstrap", "variant": "residuals"}, draws=100, seed=1)
print(result, bootstrap, sep="\n\n")
result.plot().savefig("ode_bootstrap.png")
