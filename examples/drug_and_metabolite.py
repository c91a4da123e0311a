"""A drug and its metabolite in plasma, after three tablets, for a low and a high dose.

The drug's clearance saturates, so the two doses together determine what neither does alone.
"""

import numpy as np
from scipy.integrate import odeint

import plugfit as pf

TABLET_TIMES = [0, 8, 16]  # hours
VOLUME = 30  # litres


def plasma(t, dose, absorption, vmax, km, excretion):
    """A row for the drug and one for its metabolite, in mg/L."""

    def flows(amounts, _):
        gut, drug, metabolite = amounts
        converted = vmax * drug / (km + drug / VOLUME) / VOLUME
        return [-absorption * gut, absorption * gut - converted, converted - excretion * metabolite]

    amounts, pieces = np.zeros(3), []
    for taken, following in zip(TABLET_TIMES, [*TABLET_TIMES[1:], 48], strict=True):
        amounts[0] += dose
        sampled = t[(t >= taken) & (t < following)]
        solution = odeint(flows, amounts, np.concatenate([[taken], sampled, [following]]))
        pieces.append(solution[1:-1, 1:])
        amounts = solution[-1]
    return np.concatenate(pieces).T / VOLUME


truth = {"absorption": 1.2, "vmax": 45, "km": 4, "excretion": 0.25}
t, rng, doses = np.arange(0.5, 36, 1.5), np.random.default_rng(2), {"low": 100, "high": 300}
datasets = {}
for label, dose in doses.items():
    sigma = dose / 1000
    datasets[label] = pf.Data(t, rng.normal(plasma(t, dose, **truth), sigma), sigma)

result = pf.fit_joint(
    plasma,
    datasets,
    shared=list(truth),
    start={"absorption": 1, "vmax": 30, "km": 2, "excretion": 0.4},
    fixed={f"{label}_dose": dose for label, dose in doses.items()},
)
print(result)
print("Clearance at low levels, in L/h:", result.derive("vmax/km"))
figure = result.plot(curves=["drug", "metabolite"], xlabel="time (h)", ylabel="level (mg/L)")
figure.savefig("drug_and_metabolite.png")
