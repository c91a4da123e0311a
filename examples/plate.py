"""A plate of dose-response curves: a table of EC50s, and a test of whether they are all the same.

Give it a CSV file with the columns compound, dose and response; or none, for a simulated plate.
"""

import sys

import numpy as np
import pandas as pd

import plugfit as pf


def simulated_plate():
    rng, doses = np.random.default_rng(1), np.repeat([0, *np.geomspace(0.003, 100, 10)], 3)
    ec50s = {"A": 0.12, "B": 0.5, "C": 0.55, "D": 2.0, "E": 0.3, "F": 1.1}
    plate = pd.concat(
        pd.DataFrame({"compound": name, "dose (µM)": doses, "response (%)": doses / (doses + ec50)})
        for name, ec50 in ec50s.items()
    )
    plate["response (%)"] = 100 * plate["response (%)"] + rng.normal(0, 4, len(plate))
    return plate.sample(frac=0.95, random_state=1).sort_values("compound")  # some wells failed


plate = pd.read_csv(sys.argv[1]) if sys.argv[1:] else simulated_plate()
groups = pf.groups(plate, "compound", "dose", "response")

fits = pf.fit_many("hill", groups)
table = fits.to_pandas(level=0.95)
print(table[["ec50", "ec50_low", "ec50_high", "slope", "ok"]])
fits.plot().savefig("plate.png")

each = pf.fit_joint("hill", groups, scatter="pooled")
shared = pf.fit_joint("hill", groups, shared="ec50", scatter="pooled")
test = pf.compare(each=each, shared=shared)
print(test)
