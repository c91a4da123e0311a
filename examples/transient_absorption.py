"""Global analysis of a time-by-wavelength matrix: three decays, seen through a Gaussian pulse.

Give it an .npz file with the arrays time and signal (a row for each wavelength); or none, for a
simulated measurement.
"""

import sys

import numpy as np
from scipy.special import log_ndtr

import plugfit as pf


def decays(t, a1, a2, a3, k1, k2, k3, zero, pulse):
    def blurred(k):
        late = log_ndtr((t - zero) / pulse - k * pulse)
        return np.exp(-k * (t - zero) + (k * pulse) ** 2 / 2 + late)

    return a1 * blurred(k1) + a2 * blurred(k2) + a3 * blurred(k3)


def simulated():
    t, nm = np.r_[np.linspace(0, 3, 100), np.geomspace(3.1, 900, 150)], np.arange(380, 700)[:, None]
    bands = [0.02 * np.exp(-(((nm - at) / 45) ** 2)) for at in (450, 520, 610)]
    signal = decays(t, -bands[0], bands[1], bands[2], 5, 0.06, 0.015, 1.2, 0.15)
    return {"time": t, "signal": signal + np.random.default_rng(0).normal(0, 3e-4, signal.shape)}


data = np.load(sys.argv[1]) if sys.argv[1:] else simulated()
start = {"k1": 1, "k2": 0.1, "k3": 0.002, "zero": 1.2, "pulse": 0.1}
result = pf.fit_joint(decays, data["time"], data["signal"], shared=list(start), start=start)
print(result)
print(f"The slowest lifetime: {result.derive('1/min(k2, k3)'):.2uS} ps")
result.plot().savefig("transient_absorption.png")
