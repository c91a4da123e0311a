"""The Faddeeva function w(z), which is SciPy's `wofz`, and the Voigt profile that it gives."""

import math
from typing import Any

import numpy as np
from scipy import special

from ..nodes import WOFZ_IMAG, WOFZ_REAL
from ..tracing.complex import COMPLEX_RULES
from ..tracing.standin import recorder_of
from ..tracing.traced import Traced
from .declare import add_derivatives, add_rewrite

_ROOT_PI = math.sqrt(math.pi)


def _faddeeva(a: Any, b: Any) -> tuple[Traced, Traced]:
    """The real and imaginary parts of w(a + ib)."""
    recorder = recorder_of((a, b))
    real = recorder.apply(WOFZ_REAL, a, b)
    return real, recorder.apply(WOFZ_IMAG, real)


def _slope(a: Traced, b: Traced) -> tuple[Traced, Traced]:
    """The real and imaginary parts of w'(z) = 2i/√π - 2z·w(z)."""
    real, imag = _faddeeva(a, b)
    return 2 * (b * imag - a * real), 2 / _ROOT_PI - 2 * (a * imag + b * real)


def _voigt(x: Traced, sigma: Traced, gamma: Traced) -> Any:
    unit = 1 / (sigma * math.sqrt(2))
    profile = _faddeeva(x * unit, gamma * unit)[0] * (unit / _ROOT_PI)
    return np.where(sigma == 0, gamma / math.pi / (x * x + gamma * gamma), profile)


COMPLEX_RULES[special.wofz] = lambda z: _faddeeva(*z)
# By the Cauchy-Riemann equations.
add_derivatives(WOFZ_REAL, lambda f, a, b: _slope(a, b)[0], lambda f, a, b: -_slope(a, b)[1])
add_derivatives(WOFZ_IMAG, lambda f, a, b: _slope(a, b)[1], lambda f, a, b: _slope(a, b)[0])
add_rewrite(special.voigt_profile, _voigt)
