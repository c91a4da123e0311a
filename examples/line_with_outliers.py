"""A line through points with errors in x and y, of which some are outliers."""

import numpy as np

import plugfit as pf

rng = np.random.default_rng(1)
true_x = np.linspace(0, 10, 80)
x, y = rng.normal(true_x, 0.4), rng.normal(2 * true_x + 1, 0.5)
y[::8] += rng.normal(0, 15, 10)

result = pf.fit("line", x, y, sigma=0.5, sigma_x=0.4, objective="mixture")
outliers = np.flatnonzero(result.details["outlier_probability"] > 0.5)
print(result, f"Outliers: rows {outliers}", sep="\n\n")
result.plot().savefig("line_with_outliers.png")
