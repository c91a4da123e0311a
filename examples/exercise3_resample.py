"""Get a line's errors from one data set, by bootstrap and by jackknife."""

import numpy as np

import plugfit as pf

x = np.linspace(0, 1, 50)
y = np.random.default_rng(0).normal(x, 0.2)

result = pf.fit("line", x, y, sigma=0.2)
bootstrap = result.resample("bootstrap", draws=2000, seed=1)
jackknife = result.resample("jackknife")
print(result, bootstrap, jackknife, sep="\n\n")
bootstrap.plot().savefig("exercise3.png")
