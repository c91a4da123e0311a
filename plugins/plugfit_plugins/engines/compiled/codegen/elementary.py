"""exp, log, sin and cos on lanes, right to about one unit in the last place.

Each reduces its argument to a short interval and sums a Taylor series there. Every other
function is NumPy's or SciPy's own loop (see `loops`); these four are hot enough to earn their own.
"""

import math

from plugfit.kernels import helper

from ... import lanes
from ...lanes import Lanes

_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
_HALF_PI = (1.5707963267948966, 6.123233995736766e-17, -1.4973849048591698e-33)
_LARGEST_ANGLE = 1e15  # beyond it neighbouring doubles are a tenth of a radian apart

# Highest power first.
_EXP = tuple(1 / math.factorial(n) for n in range(13, -1, -1))
_ATANH = tuple(2 / (2 * n + 1) for n in range(10, 0, -1))
_SIN = tuple((-1) ** n / math.factorial(2 * n + 1) for n in range(8, 0, -1))
_COS = tuple((-1) ** n / math.factorial(2 * n) for n in range(8, 0, -1))


@helper
def _horner(coefficients: tuple[float, ...], x: Lanes) -> Lanes:
    value = lanes.spread(coefficients[0])
    for index in range(1, len(coefficients)):
        value = lanes.fma(value, x, coefficients[index])
    return value


@helper
def exp(x: Lanes) -> Lanes:
    """eˣ, as a power of 2 times the series for what is left."""
    x = lanes.select(x < -746.0, -746.0, x)
    x = lanes.select(710.0 < x, 710.0, x)
    twos = lanes.nearest(x * (1 / math.log(2.0)))
    rest = lanes.fma(twos, -_LN2_LOW, lanes.fma(twos, -_LN2_HIGH, x))
    half = lanes.floor(twos * 0.5)  # two factors reach both subnormals and overflow
    return _horner(_EXP, rest) * lanes.power_of_two(half) * lanes.power_of_two(twos - half)


@helper
def log(x: Lanes) -> Lanes:
    """ln x, from the binary exponent and the series of atanh for the rest."""
    shift = lanes.select(x < 1.0, 64.0, -64.0)  # keeps subnormals and 2**-twos in range
    moved = x * lanes.power_of_two(shift)
    twos = lanes.binary_exponent(moved)
    f = moved * lanes.power_of_two(0.0 - twos) - 1.0
    twos = twos - shift
    s = f / (2.0 + f)
    half_square = 0.5 * f * f
    tail = lanes.fma(s, lanes.fma(s * s, _horner(_ATANH, s * s), half_square), twos * _LN2_LOW)
    value = lanes.fma(twos, _LN2_HIGH, f - (half_square - tail))
    value = lanes.select(x < math.inf, value, x)
    return lanes.select(x <= 0.0, lanes.select(x == 0.0, -math.inf, math.nan), value)


@helper
def sine(x: Lanes, quarter_turns: float) -> Lanes:
    """sin(x + quarter_turns·π/2)."""
    turns = lanes.nearest(x * (2 / math.pi))
    rest = lanes.fma(turns, -_HALF_PI[0], x)
    rest = lanes.fma(turns, -_HALF_PI[2], lanes.fma(turns, -_HALF_PI[1], rest))
    square = rest * rest
    odd = lanes.fma(rest * square, _horner(_SIN, square), rest)
    even = lanes.fma(square, _horner(_COS, square), 1.0)
    turns = turns + quarter_turns
    quadrant = turns - 4.0 * lanes.floor(turns * 0.25)
    value = lanes.select(lanes.absolute(quadrant - 2.0) == 1.0, even, odd)
    value = lanes.select(quadrant < 2.0, value, 0.0 - value)
    return lanes.select(lanes.absolute(x) < _LARGEST_ANGLE, value, math.nan)
