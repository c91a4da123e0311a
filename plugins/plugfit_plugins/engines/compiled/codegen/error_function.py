"""erf and its relatives on vectors, right to a few units in the last place, in the tails too.

SciPy's loops take one number at a time, and would take most of the time of a fit.

For a ≥ 0, the function (1 + 2a)·exp(a²)·erfc(a) stays between 1 and 1.3, and is smooth in
t = (a − 4)/(a + 4). The transformation is that of Shepherd and Laframboise (1981).
"""

import math

from ...vectors import Vector
from .elementary import exp, log, polynomial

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
# Of √π·a·erfcx(a) in powers of 1/(2a²). Beyond _LARGEST the next term is below rounding.
_ASYMPTOTIC = (1.0, -1.0, 3.0, -15.0, 105.0, -945.0, 10395.0)
_FLAT = 40.0  # beyond it exp(x²/2) overflows, and its inverse underflows


def _tail(x: Vector) -> Vector:
    """erfc |x|."""
    a = x.apply("fabs")
    a = (a > _LARGEST).choose(_LARGEST, a)
    scaled = (polynomial(_SCALED, (a - _CENTRE) / (a + _CENTRE)) + 1.0) / a.times_plus(2.0, 1.0)
    return _times_bell(scaled, a, -1.0)


def _times_bell(factor: Vector, a: Vector, rate: float) -> Vector:
    """factor·exp(rate·a²), for a rate that is a power of 2, of either sign."""
    # The exponential would magnify the rounding of a², so what that lost is put back.
    square = a * a
    lost = a.exactly_times_plus(a, square * -1.0)
    return (factor * rate).times_plus(lost, factor) * exp(square * rate)


def _scaled_tail(a: Vector) -> Vector:
    """exp(a²)·erfc(a) for any a ≥ 0. Both of its series share the divisions."""
    is_far = a > _LARGEST
    t = is_far.choose(0.5, a - _CENTRE) / is_far.choose(a * a, a + _CENTRE)
    series = is_far.choose(polynomial(_ASYMPTOTIC, t), polynomial(_SCALED, t) + 1.0)
    return series / is_far.choose(a * math.sqrt(math.pi), a.times_plus(2.0, 1.0))


def erfcx(x: Vector) -> Vector:
    """exp(x²)·erfc(x)."""
    a = x.apply("fabs")
    tail, mirrored = _scaled_tail(a), _times_bell(x.code.vector(2.0), _held(a), 1.0)
    return (x < 0.0).choose(mirrored - tail, tail)


def log_ndtr(x: Vector) -> Vector:
    """ln Φ(x), for the normal distribution's Φ. One logarithm serves both sides of 0."""
    a, is_below = x.apply("fabs"), x < 0.0
    scaled = _scaled_tail(a * math.sqrt(0.5)) * 0.5
    tail = _times_bell(scaled, _held(a), -0.5)
    rounded = 1.0 - tail
    lost = ((1.0 - rounded) - tail) / rounded  # as in `log1p`
    return log(is_below.choose(scaled, rounded)) + is_below.choose(a * -0.5 * a, lost)


def _held(a: Vector) -> Vector:
    return (a > _FLAT).choose(_FLAT, a)


def erfc(x: Vector) -> Vector:
    """1 − erf x."""
    tail = _tail(x)
    return (x < 0.0).choose(2.0 - tail, tail)


def erf(x: Vector) -> Vector:
    """The error function."""
    near_zero = x * polynomial(_TAYLOR, x * x)
    return (x.apply("fabs") < _SMALL).choose(near_zero, (1.0 - _tail(x)).apply("copysign", x))
