"""exp, log, sin and cos on vectors, right to about one unit in the last place.

Each reduces its argument to a short interval and sums a Taylor series there. These and
the error function are hot enough to earn code of their own. Every other function is NumPy's or
SciPy's loop (see `loops`).
"""

import math
from collections.abc import Sequence

from ...vectors import Vector

_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
_HALF_PI = (1.5707963267948966, 6.123233995736766e-17, -1.4973849048591698e-33)
_LARGEST_ANGLE = 1e15  # beyond it neighbouring doubles are a tenth of a radian apart
_EXP_RANGE = (-746.0, 710.0)  # outside it, the result is 0 or infinite

# Adding this rounds a number to an integer, which then stands in the sum's last bits.
_ROUNDER = 1.5 * 2.0**52
_ROUNDER_BITS, _ROOT_HALF_BITS = 0x4338000000000000, 0x3FE6A09E667F3BCD
_FRACTION_BITS, _SIGN_BIT, _EXPONENT_BIAS = 52, 63, 1023  # the layout of a double

# The series after their leading terms, lowest power first.
_EXP = tuple(1 / math.factorial(n) for n in range(2, 14))
_ATANH = tuple(2 / (2 * n + 1) for n in range(1, 11))
_SIN = tuple((-1) ** n / math.factorial(2 * n + 1) for n in range(1, 9))
_COS = tuple((-1) ** n / math.factorial(2 * n) for n in range(2, 9))


def polynomial(coefficients: Sequence[float], x: Vector) -> Vector:
    """By Estrin's scheme, whose steps need not wait for each other as those of Horner's do."""
    terms = [x.code.vector(coefficient) for coefficient in coefficients]
    while len(terms) > 1:
        pairs = zip(terms[::2], terms[1::2], strict=False)
        unpaired = terms[-1:] if len(terms) % 2 else []
        terms = [high.times_plus(x, low) for low, high in pairs] + unpaired
        x = x * x
    return terms[0]


def exp(x: Vector) -> Vector:
    """eˣ, as a power of 2 times the series for what is left."""
    least, greatest = _EXP_RANGE
    x = (x < least).choose(least, x)
    x = (x > greatest).choose(greatest, x)
    # That power is taken as two factors, so as to reach both subnormals and overflow.
    both = x.times_plus(1 / math.log(2), _ROUNDER + 2 * _EXPONENT_BIAS)
    first = x.times_plus(0.5 / math.log(2), _ROUNDER + _EXPONENT_BIAS)
    second = both.on_bits("sub", first)
    twos = both - (_ROUNDER + 2 * _EXPONENT_BIAS)
    rest = twos.times_plus(-_LN2_LOW, twos.times_plus(-_LN2_HIGH, x))
    series = polynomial(_EXP, rest).times_plus(rest * rest, rest) + 1.0
    return series * first.on_bits("shl", _FRACTION_BITS) * second.on_bits("shl", _FRACTION_BITS)


def log(x: Vector) -> Vector:
    """ln x, from the binary exponent and the series of atanh for the rest."""
    is_small = x < 1.0
    moved = x * is_small.choose(2.0**64, 1.0)  # so that no subnormal is left
    # The power of 2 that leaves a fraction between √½ and √2, as an integer.
    exponent = moved.on_bits("sub", _ROOT_HALF_BITS).on_bits("ashr", _FRACTION_BITS)
    f = moved.on_bits("sub", exponent.on_bits("shl", _FRACTION_BITS)) - 1.0
    twos = exponent.on_bits("add", _ROUNDER_BITS) - is_small.choose(_ROUNDER + 64, _ROUNDER)
    s = f / (2.0 + f)
    square, half_square = s * s, 0.5 * f * f
    series = polynomial(_ATANH, square).times_plus(square, half_square)
    value = twos.times_plus(_LN2_HIGH, f - (half_square - s.times_plus(series, twos * _LN2_LOW)))
    value = (x < math.inf).choose(value, x)
    return (x <= 0.0).choose(x.equals(0.0).choose(-math.inf, math.nan), value)


def log1p(x: Vector) -> Vector:
    """ln(1 + x): the logarithm of the rounded sum, corrected for what the rounding lost."""
    rounded = 1.0 + x
    is_regular = (rounded > 0.0) & (rounded < math.inf)
    return log(rounded) + is_regular.choose((x - (rounded - 1.0)) / rounded, 0.0)


def logaddexp(a: Vector, b: Vector) -> Vector:
    """ln(eᵃ + eᵇ), as the larger and a correction that cannot overflow."""
    is_second = a < b
    gap = a.equals(b).choose(0.0, is_second.choose(a - b, b - a))  # equal infinities have none
    return is_second.choose(b, a) + log1p(exp(gap))


def sine(x: Vector, quarter_turns: int) -> Vector:
    """sin(x + quarter_turns·π/2)."""
    rounded = x.times_plus(2 / math.pi, _ROUNDER)
    turns, rest = rounded - _ROUNDER, x
    for part in _HALF_PI:
        rest = turns.exactly_times_plus(-part, rest)
    square = rest * rest
    odd = polynomial(_SIN, square).times_plus(rest * square, rest)
    even = polynomial(_COS, square).times_plus(square, -0.5).times_plus(square, 1.0)
    # The quadrant's last bit chooses the series, and the one before it the sign.
    quadrant = rounded.on_bits("add", quarter_turns)
    sign = quadrant.on_bits("lshr", 1).on_bits("shl", _SIGN_BIT)
    value = quadrant.is_last_bit_set().choose(even, odd).on_bits("xor", sign)
    return (x.apply("fabs") < _LARGEST_ANGLE).choose(value, math.nan)
