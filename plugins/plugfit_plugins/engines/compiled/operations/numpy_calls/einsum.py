"""`np.einsum`, as a product of broadcast arrays that is then summed."""

import functools
import operator
from typing import Any

import numpy as np

from ...tracing.standin import on_values
from ...untraceable import Untraceable
from ..arguments import as_stand_ins, is_data
from ..declare import traces

_MOST_ELEMENTS = 2**20  # of that product, which NumPy never stores


@traces("numpy.einsum")
def _einsum(subscripts: str, *operands: Any, optimize: Any = False) -> Any:
    if is_data(*operands):
        return on_values(np.einsum, (subscripts, *operands), {"optimize": optimize})
    given, arrow, result = subscripts.replace(" ", "").partition("->")
    labels, arrays = given.split(","), as_stand_ins(*operands)
    if "." in subscripts or any(len({*own}) < len(own) for own in labels):
        raise Untraceable("it calls numpy.einsum with dots, or for a diagonal")
    letters = sorted({*given} - {","})
    result = result if arrow else "".join(one for one in letters if given.count(one) == 1)
    order = [*result, *(one for one in letters if one not in result)]
    factors = []
    for own, array in zip(labels, arrays, strict=True):
        array = np.transpose(array, [own.index(one) for one in order if one in own])
        factors.append(array[tuple(slice(None) if one in own else None for one in order)])
    if np.prod(np.broadcast_shapes(*(factor.shape for factor in factors))) > _MOST_ELEMENTS:
        raise Untraceable("it calls numpy.einsum on large arrays, where @ would trace")
    product = functools.reduce(operator.mul, factors)
    return np.sum(product, (*range(len(result), len(order)),)) if order != [*result] else product
