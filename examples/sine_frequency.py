"""A sine's frequency from few, uneven points: a global search, and then its posterior by MCMC."""

import numpy as np

import plugfit as pf


def wave(t, amplitude, frequency, phase):
    return amplitude * np.sin(2 * np.pi * frequency * t + phase)


rng = np.random.default_rng(1)
t = rng.uniform(-10, 10, 60)
y = rng.normal(wave(t, 1.0, 2.37, 0.8), 0.5)

bounds = {"amplitude": (0, 5), "frequency": (0.1, 5), "phase": (-np.pi, np.pi)}
result = pf.fit(wave, t, y, sigma=0.5, bounds=bounds, optimizer="multistart", seed=1)
posterior = result.resample("mcmc", seed=1)
print(result, posterior, f"Period: {posterior.derive('1/frequency')}", sep="\n\n")
posterior.plot().savefig("sine_frequency.png")
