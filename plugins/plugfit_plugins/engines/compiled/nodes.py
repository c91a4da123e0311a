"""What a recording is made of. Tracing, derivatives and code generation all speak of these.

A recording is a list of nodes, and a node's number is its place in that list. A node is a tuple:
an operation, then the numbers of the nodes that it reads. A leaf has one plain number in their
place. An operation is a ufunc, a `Transform`, or one of the names here.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from scipy import special

from .transforms.base import Transform

# Plain tuples, since a model's every operation makes one, and a cache hashes them all.
Node = tuple[Any, ...]
Operation = np.ufunc | Transform | str

PARAMETER = "parameter"  # an entry of the parameter vector
CONSTANT = "constant"  # a number that may differ between uses of one tape
LITERAL = "literal"  # a number that is part of the structure
LOAD = "load"  # an array with one value per row
STACK = "stack"  # an array of scalar nodes
LINEAR = "linear"  # a long array that is a linear map of parameters: picked from them, or X @ b
VECTOR = "vector"  # all the parameters as one array, which only a transform may read
DOMAIN = "domain"  # a set of rows: the place of its size in the links, or the size, negated
PLACEHOLDER = "placeholder"  # a number that a solver gives to its inner function
LEAVES = (PARAMETER, CONSTANT, LITERAL, LOAD, STACK, LINEAR, VECTOR, DOMAIN, PLACEHOLDER)

WHERE = "where"  # (condition, a, b)
PRODUCT = "product"  # (a, b): a·b, where 0 times anything is 0
QUOTIENT = "quotient"  # (a, 1/b, b): a/b by a product, but differentiated with no square of 1/b
SUM = "sum"  # (summand, domain)
LARGEST = "largest"  # (a): a SUM of this node is its largest row, in place of their total
BUFFER = "buffer"  # (a, domain): all the rows of a, stored for a transform to read
STAIRS = "stairs"  # (x, first, count): how many of those rising constants are at or below x
TAKE = "take"  # (index, first): the constant at first + index
WOFZ_REAL = "wofz.real"  # (a, b): the real part of the Faddeeva function w(a + ib)
WOFZ_IMAG = "wofz.imag"  # (that node): the imaginary part
UNFINISHED = "unfinished"  # (a): an array that a loop over rows is filling; nothing may read it
MARK = "mark"  # (a, tag): a itself, as something to differentiate by
SLOPE = "slope"  # (f, mark): the derivative of f by a MARK node

# These jump, so their derivative is 0 wherever there is one.
STEPS: set[Operation] = {np.less, np.less_equal, np.equal, np.not_equal, np.floor, np.rint}
STEPS |= {np.trunc, np.floor_divide, STAIRS, TAKE}
# A function that holds one of these is not smooth.
KINKS = STEPS | {np.absolute, np.minimum, np.maximum, np.remainder, np.fmod, np.copysign, LARGEST}
# These give truth values.
BOOLEANS: set[Operation] = {np.less, np.less_equal, np.greater, np.greater_equal, np.equal}
BOOLEANS |= {np.not_equal, np.logical_and, np.logical_or, np.logical_xor, np.logical_not, np.invert}
BOOLEANS |= {np.bitwise_and, np.bitwise_or, np.bitwise_xor, np.isnan, np.isinf, np.isfinite}
# A function that holds one of these is not analytic.
CHOICES = KINKS | BOOLEANS | {WHERE, np.ceil, np.sign, np.heaviside, np.fmin, np.fmax, np.fabs}
# The engine sums these itself.
SERIES: set[Operation] = {np.exp, np.log, np.log1p, np.logaddexp, np.sin, np.cos}
SERIES |= {special.erf, special.erfc, special.erfcx, special.log_ndtr}
# Cheap enough to redo on every pass. Other functions of the data alone are computed once.
CHEAP = KINKS | BOOLEANS | {np.add, np.subtract, np.multiply, np.divide, np.negative, np.square}
CHEAP |= {np.positive, np.sqrt, *SERIES, WHERE, PRODUCT, QUOTIENT, MARK, SLOPE}


def mixes_rows(operation: Operation) -> bool:
    """Whether it reads all the rows of its arguments, which may belong to another domain."""
    return operation is SUM or operation is BUFFER or isinstance(operation, Transform)


def read_by(nodes: Sequence[Node], outputs: Iterable[int], whole: bool = False) -> list[int]:
    """The outputs and the nodes that they are computed from, in order. Unless `whole`, that stops
    at what mixes rows."""
    found = set(outputs)
    pending = list(found)
    while pending:
        operation, *arguments = nodes[pending.pop()]
        if operation not in LEAVES and (whole or not mixes_rows(operation)):
            pending += [argument for argument in arguments if argument not in found]
            found.update(arguments)
    return sorted(found)
