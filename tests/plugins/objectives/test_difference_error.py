import numpy as np
import pytest

import plugfit as pf

X = np.linspace(0, 10, 20)


def built(name, x, **errors):
    return pf.objectives[name]("a + b*x", pf.Data(x, 1 + 2 * X, sigma=0.1, **errors))


@pytest.mark.parametrize("name", ["xy", "mixture"])
@pytest.mark.parametrize(
    ("offset", "tolerance"), [(0, 1e-6), (0.9e5, 1e-6), (1.1e5, 1e-3), (-1.1e5, 1e-3)]
)
def test_slopes_are_coarse_beyond_a_million_errors_of_x(name, offset, tolerance):
    assert built(name, X + offset, sigma_x=0.1).difference_error == tolerance


def test_an_offset_does_not_matter_without_errors_in_x():
    assert built("mixture", X + 1e12).difference_error == 1e-6
