"""Two fluorescence lifetimes from photon counts, through the instrument's measured response."""

import numpy as np

import plugfit as pf

rng = np.random.default_rng(1)
edges = np.linspace(0, 25, 1001)  # ns
flashes = 2 + rng.gamma(4, 0.06, 2_500_000)  # when the instrument records a prompt photon
response = np.histogram(flashes[500_000:], edges)[0]
delays = rng.exponential(np.repeat([0.4, 3.5], [150_000, 350_000]))
counts = np.histogram(flashes[:500_000] + 0.03 + delays, edges)[0] + rng.poisson(5, 1000)

model = pf.models["convolved"]("exponential + exponential", response, shift=True) + "constant"
result = pf.fit(model, edges[:-1], counts, objective="poisson")
print(result)
result.plot(xlabel="time (ns)", ylabel="counts", yscale="log").savefig("reconvolved_lifetime.png")
