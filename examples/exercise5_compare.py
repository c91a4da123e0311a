"""Simulate a sine; fit a line, a quadratic and a sine; and compare them."""

import numpy as np

import plugfit as pf

x, rng = np.linspace(0, 1, 50), np.random.default_rng(1)
y = rng.normal(np.sin(2 * np.pi * x), 0.2)

comparison = pf.compare(
    line=pf.fit("line", x, y, sigma=0.2),  # warns: its χ² is impossible for these errors
    quadratic=pf.fit("polynomial", x, y, sigma=0.2),  # so does this
    sine=pf.fit("sine", x, y, sigma=0.2),
)
print(comparison)

# Over this range sin(x/2π) is a straight line, which fixes only amplitude times frequency.
y = rng.normal(np.sin(x / (2 * np.pi)), 0.2)
slow = pf.fit("amplitude*sin(2*pi*frequency*x)", x, y, sigma=0.2, start={"frequency": 0.025})
print("", slow, sep="\n")
