"""erf and erfc on vectors, right to a few units in the last place, in the tails too.

SciPy's loops take one number at a time, and would take most of the time of a fit.

For a ≥ 0, the function (1 + 2a)·exp(a²)·erfc(a) stays between 1 and 1.3, and is smooth in
t = (a − 4)/(a + 4). The transformation is that of Shepherd and Laframboise (1981).
"""

import math

from ...vectors import Vector
from .elementary import exp, polynomial

_CENTRE = 4.0
_LARGEST = 28.0  # beyond it erfc underflows to 0
_SMALL = 0.5  # below it 1 - erfc would cancel, and the Taylor series of erf is short

# That function less 1, lowest power of t first: `mpmath.chebyfit` with 22 terms, for a up to 28.
_SCALED = (
    0.23299511862555256, -0.13962111684056255, 0.015379652102606133, 0.06809705425470212,
    -0.10103906603558063, 0.09373283499798463, -0.06633036582729279, 0.03716751554242076,
    -0.016197733895959854, 0.005031969952329153, -0.0007577743061693371, -0.00019925669640425623,
    0.00015062567141369432, -2.4398609353512906e-05, -1.1232086023404734e-05, 5.706827475068264e-06,
    3.0994402010831546e-07, -8.187662562915786e-07, 5.883230632914435e-08, 1.0181247475149971e-07,
    -9.456271524915692e-09, -8.906208663934622e-09,
)  # fmt: skip
_TAYLOR = tuple(
    2 / math.sqrt(math.pi) * (-1) ** n / (math.factorial(n) * (2 * n + 1)) for n in range(13)
)


def _tail(x: Vector) -> Vector:
    """erfc |x|."""
    a = x.apply("fabs")
    a = (a > _LARGEST).choose(_LARGEST, a)
    scaled = (polynomial(_SCALED, (a - _CENTRE) / (a + _CENTRE)) + 1.0) / a.times_plus(2.0, 1.0)
    # The exponential would magnify the rounding of a², so what that lost is put back.
    exponent = a * a * -1.0
    lost = a.exactly_times_plus(a, exponent)
    return (scaled * -1.0).times_plus(lost, scaled) * exp(exponent)


def erfc(x: Vector) -> Vector:
    """1 − erf x."""
    tail = _tail(x)
    return (x < 0.0).choose(2.0 - tail, tail)


def erf(x: Vector) -> Vector:
    """The error function."""
    near_zero = x * polynomial(_TAYLOR, x * x)
    return (x.apply("fabs") < _SMALL).choose(near_zero, (1.0 - _tail(x)).apply("copysign", x))
