"""What each instruction that works lane by lane computes.

This is the only definition. The interpreter and the generator both write their code from it, and
so give the same numbers to the last bit.
"""

from collections.abc import Callable

from ...vectors import Truths, Vector
from . import opcodes as op
from .elementary import exp, log, log1p, logaddexp, sine
from .error_function import erf, erfc, erfcx, log_ndtr


def _neither_is_zero(a: Vector, b: Vector) -> Truths:
    return a.differs(0.0) & b.differs(0.0)


def _product(a: Vector, b: Vector) -> Vector:
    """a·b, but 0 times inf or NaN is 0."""
    return _neither_is_zero(a, b).choose(a * b, 0.0)


# Functions of the operands. A truth is 1.0 or 0.0, and a NaN spreads as it does in NumPy.
ELEMENTWISE: dict[int, Callable[..., Vector]] = {
    op.ADD: lambda a, b: a + b,
    op.SUBTRACT: lambda a, b: a - b,
    op.MULTIPLY: lambda a, b: a * b,
    op.DIVIDE: lambda a, b: a / b,
    op.PRODUCT: _product,
    op.MULTIPLY_ADD: lambda a, b, c: a * b + c,
    op.MULTIPLY_MULTIPLY: lambda a, b, c: a * b * c,
    op.SUBTRACT_MULTIPLY: lambda a, b, c: (a - b) * c,
    op.PRODUCT_ADD: lambda a, b, c: _product(a, b) + c,
    op.PRODUCT_PRODUCT: lambda a, b, c: _product(_product(a, b), c),
    op.SQRT: lambda a: a.apply("sqrt"),
    op.EXP: exp,
    op.LOG: log,
    op.LOG1P: log1p,
    op.LOGADDEXP: logaddexp,
    op.SIN: lambda a: sine(a, quarter_turns=0),
    op.COS: lambda a: sine(a, quarter_turns=1),
    op.ERF: erf,
    op.ERFC: erfc,
    op.ERFCX: erfcx,
    op.LOG_NDTR: log_ndtr,
    op.COPY: lambda a: a,
    op.ABSOLUTE: lambda a: a.apply("fabs"),
    op.FLOOR: lambda a: a.apply("floor"),
    op.MINIMUM: lambda a, b: a.differs(a).choose(a, (a < b).choose(a, b)),
    op.MAXIMUM: lambda a, b: a.differs(a).choose(a, (b < a).choose(a, b)),
    op.LESS: lambda a, b: (a < b).choose(1.0, 0.0),
    op.LESS_EQUAL: lambda a, b: (a <= b).choose(1.0, 0.0),
    op.EQUAL: lambda a, b: a.equals(b).choose(1.0, 0.0),
    op.NOT_EQUAL: lambda a, b: a.differs(b).choose(1.0, 0.0),
    op.WHERE: lambda condition, a, b: condition.differs(0.0).choose(a, b),
}

# Functions of the two operands and the sum so far. Each lane has a sum of its own, which starts
# at 0 in each block of rows.
SUMMING: dict[int, Callable[[Vector, Vector, Vector], Vector]] = {
    op.DOT: lambda a, b, so_far: a.times_plus(b, so_far),
    op.PRODUCT_DOT: lambda a, b, so_far: _neither_is_zero(a, b).choose(
        a.times_plus(b, so_far), so_far
    ),
}


def operand_count(opcode: int) -> int:
    """How many operands an instruction of either table reads."""
    return 2 if opcode in SUMMING else ELEMENTWISE[opcode].__code__.co_argcount
