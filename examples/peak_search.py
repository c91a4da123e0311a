"""A search for a narrow peak of unknown mass, in events on a falling background."""

import numpy as np
from scipy import stats

import plugfit as pf


def spectrum(x, signal, mass, width, background, slope):
    peak = np.exp(-0.5 * ((x - mass) / width) ** 2) / (width * np.sqrt(2 * np.pi))
    return signal * peak + background / slope * np.exp(-(x - 100) / slope)


rng = np.random.default_rng(4)
events = np.append(100 + rng.exponential(40, 250), rng.normal(125, 1.5, 25))
events = events[events < 160]
common = {"objective": {"name": "unbinned", "extended": True}, "support": (100, 160)}
start = {"signal": 10, "background": 200, "slope": 30}

result = pf.fit(
    spectrum,
    events,
    start=start | {"mass": 124},
    bounds={"mass": (105, 155)},
    priors={"width": stats.norm(1.5, 0.1)},  # the resolution, from a calibration
    **common,
)
significance = result.significance("signal")
print(result, significance, sep="\n\n")

elsewhere = pf.fit(spectrum, events, start=start, fixed={"mass": 145, "width": 1.5}, **common)
limit = elsewhere.upper_limit("signal", seed=1)
print("\nAt a mass of 145:", limit, sep="\n")
result.plot().savefig("peak_search.png")
