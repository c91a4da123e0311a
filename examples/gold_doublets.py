"""The 4f doublets of gold's bulk and surface atoms, on a Shirley background.

Give it a CSV file with the columns energy and counts, or it simulates such a spectrum.
"""

import sys

import numpy as np
from scipy.special import voigt_profile

import plugfit as pf

if sys.argv[1:]:
    table = pf.read_table(sys.argv[1])
    energy, counts = table["energy"], table["counts"]
else:
    energy = np.linspace(84, 96, 294)
    areas = {88.55: 30e3, 88.85: 12e3, 92.22: 40e3, 92.52: 16e3}
    peaks = sum(area * voigt_profile(energy - at, 0.13, 0.17) for at, area in areas.items())
    step = 0.04 * (peaks.sum() - peaks.cumsum()) * (energy[1] - energy[0])
    counts = np.random.default_rng(1).poisson(peaks + step + 3000)

model = ["voigt"] * 4 + [{"name": "shirley", "side": "left"}, "constant"]
tied = {f"voigt{n}_{width}": f"voigt1_{width}" for n in (2, 3, 4) for width in ("sigma", "gamma")}
tied["voigt2_center"] = "voigt1_center + voigt4_center - voigt3_center"  # one surface shift
tied["voigt2_height"] = "voigt1_height * voigt4_height / voigt3_height"  # one branching ratio
start = {"voigt1_center": 88.5, "voigt3_center": 92.2, "voigt4_center": 92.5}
result = pf.fit(model, energy, counts, np.sqrt(counts), tied=tied, start=start)
shift = result.derive("voigt4_center - voigt3_center")
print(result, f"Surface shift: {shift} eV", sep="\n\n")
result.plot(xlabel="kinetic energy (eV)", ylabel="counts").savefig("gold_doublets.png")
