"""Which way a peak leans, and how much. A fit stalls at the symmetric peak, and cannot cross it."""

from typing import NamedTuple

import numpy as np

from plugfit.kernels import Floats

from ...kit.shapes import Curves

_PASSES = 2  # the skewness means little until the Gaussian is in its place
_LONGEST_SHIFT, _MOST_STRETCH = 0.7, 0.4  # in one pass: in sigmas, and in the logarithm of sigma


class Leaning(NamedTuple):
    """The Gaussian that fits a peak best, and the skewness of what it leaves."""

    center: Floats
    sigma: Floats
    skewness: Floats


# Near symmetry, the shape changes only as the cube of the parameter that skews it.
NEARLY_SYMMETRIC = (
    "The data hardly tell this peak from a symmetric one, and a slight skew looks like a shift. "
    'Quote its mode, fwhm and area, or fit a "gaussian".'
)


def leaning(curves: Curves, center: Floats, sigma: Floats) -> Leaning:
    """From a rough Gaussian, by fitting the first four terms of the Gram-Charlier series."""
    for _ in range(_PASSES):
        z = (curves.x - center) / sigma
        squares = z * z
        bell = np.exp(-0.5 * squares)
        terms = [bell, z * bell, (squares - 1) * bell, z * (squares - 3) * bell]
        coefficients = curves.coefficients(terms)
        shift, stretch, third = np.nan_to_num(coefficients[:, 1:] / coefficients[:, :1]).T[
            ..., None
        ]
        center = center + sigma * (shift - 1.5 * third).clip(-_LONGEST_SHIFT, _LONGEST_SHIFT)
        sigma = sigma * np.exp(stretch.clip(-_MOST_STRETCH, _MOST_STRETCH))
    return Leaning(center, sigma, 6 * third)
