"""Two overlapping peaks on a falling background, from Poisson counts, with a profile interval."""

import numpy as np

import plugfit as pf

rng = np.random.default_rng(1)
energies = [rng.normal(4.0, 0.3, 1500), rng.normal(4.9, 0.3, 400), rng.exponential(5, 4000)]
counts, edges = np.histogram(np.concatenate(energies), bins=100, range=(0, 10))

result = pf.fit(
    "gaussian + gaussian + exponential",
    edges,  # the model is integrated over each bin, so an area is a number of events
    counts,
    objective="poisson",
    tied={"gaussian2_sigma": "gaussian1_sigma"},  # one detector, one resolution
)
center = result.profile("gaussian2_center", level=0.95)
ratio = result.derive("gaussian2_area/gaussian1_area")
print(result, center, f"Ratio of the areas: {ratio}", sep="\n\n")
result.plot(xlabel="energy (keV)", ylabel="counts").savefig("overlapping_peaks.png")
