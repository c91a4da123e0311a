import numpy as np
import pytest
from scipy import stats

import plugfit as pf

X, Y = np.arange(1.0, 7), np.array([1.0, 3, 2, 5, 4, 7])
EVENTS = {"y": None, "objective": "unbinned"}


def line(x, a, b):
    return a + b * x


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": Y - 2, "objective": "poisson"}, "negative in row 0"),
        ({"sigma": 1, "objective": "poisson"}, "does not use sigma"),
        (
            {"objective": "poisson", "start": {"a": -3, "b": 1}},
            "zero or negative counts in rows 0, 1 and 2",
        ),
        ({"covariance": np.ones((6, 6))}, "not positive definite"),
        ({"sigma": 1, "sigma_x": 1, "rho": 1.2}, r"rho is outside \[-1, 1\]"),
        ({"sigma_x": 1}, "needs sigma"),
        ({"sigma": 1, "rho": 0.5}, "does not use rho"),
        ({"sigma": 1, "sigma_x": 1, "objective": "huber"}, "does not use sigma_x"),
        ({**EVENTS, "support": (0, 5)}, "outside the support .* in row 5"),
        ({**EVENTS, "support": (0, 9), "start": {"a": 7, "b": -1}}, "density is negative at x = 7"),
        (EVENTS, "needs support"),
        ({"objective": "unbinned", "support": (0, 9)}, "does not use y"),
        ({"y": None}, "needs y.*unbinned"),
        ({"x": np.ones((9, 2)), "y": None, "support": [(0, 9), (0, 9)]}, "give x.T"),
        ({"y": None, "sigma": 1, "objective": "unbinned", "support": (0, 9)}, "as sigma_x="),
        ({"priors": {"bb": stats.norm()}}, "Did you mean 'b'"),
        ({"priors": {"b": stats.norm}}, "frozen"),
        ({"priors": {"b": stats.norm()}, "objective": "huber"}, "mixture"),
        ({"sigma": 1, "objective": {"name": "huber", "scale": 2}}, "give one"),
        ({"objective": {"name": "huber", "threshold": -1}}, "positive"),
        (
            {"objective": {"name": "mixture", "components": [{"width": 1}, {"width": 2}]}},
            "weight to every",
        ),
        ({"objective": {"name": "mixture", "components": [{"widht": 1}]}}, "Did you mean 'width'"),
        ({"objective": {"name": "scatter", "parameter": "a"}}, "already has a parameter 'a'"),
        ({"y": Y * 1j, "objective": "l1"}, "real y"),
        ({"x": np.arange(7.0)}, "x has length 7, but y has length 6"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(pf.InputError, match=message):
        pf.fit(line, **{"x": X, "y": Y, **arguments})


def test_a_density_that_cannot_be_integrated_is_flagged():
    events = np.random.default_rng(0).exponential(1, 200)
    with pytest.warns(pf.FitWarning, match="too slowly"):
        pf.fit("exp(-x/tau) + 1e-9", events, objective="unbinned", support=(0, None))
