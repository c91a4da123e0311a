"""NumPy's rules for booleans and integers, on a machine that has only doubles.

Each node has the dtype that NumPy would give it. An operation on such nodes is recorded only if
doubles give NumPy's own answer.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from ..derivatives.rules import KNOWN
from ..nodes import BOOLEANS, Operation
from ..untraceable import Untraceable
from .standin import DOUBLE, on_values
from .traced import Traced

if TYPE_CHECKING:
    from .recorder import Recorder

_ON_BOOLEANS: dict[Operation, Operation] = {
    np.add: np.logical_or,
    np.maximum: np.logical_or,
    np.fmax: np.logical_or,
    np.multiply: np.logical_and,
    np.minimum: np.logical_and,
    np.fmin: np.logical_and,
} | {ufunc: ufunc for ufunc in (*BOOLEANS, np.absolute)}
_ON_INTEGERS = {np.add, np.subtract, np.multiply, np.negative, np.positive, np.absolute, np.sign}
_ON_INTEGERS |= {np.square, np.maximum, np.minimum, np.fmax, np.fmin}
_HIGHEST_POWER = 3  # of an integer; a higher one may wrap round


def is_double(item: Any) -> bool:
    """Whether it is a real stand-in that NumPy would hold as doubles."""
    return type(item) is Traced and item.node not in item.recorder.dtypes


def _is_exact_on_integers(ufunc: np.ufunc, operands: list[Any]) -> bool:
    last = operands[-1]
    if ufunc is np.power:
        return 0 <= last <= _HIGHEST_POWER if type(last) is int else bool(last.dtype == bool)
    if ufunc in (np.floor_divide, np.remainder):  # an integer divided by 0 is 0
        return type(last) is int and last != 0
    return ufunc in _ON_INTEGERS


def typed_call(recorder: Recorder, ufunc: np.ufunc, inputs: tuple[Any, ...]) -> Any:
    """Record a ufunc whose result need not be a double."""
    if ufunc in KNOWN:
        operands = [i if type(i) in (int, float) else recorder.operand(i) for i in inputs]
        dtypes = (getattr(operand, "dtype", type(operand)) for operand in operands)
        dtype = ufunc.resolve_dtypes((*dtypes, None))[-1]
        if dtype == DOUBLE:
            return recorder.call_on_doubles(ufunc, *operands)
        if dtype.kind == "b" and ufunc in _ON_BOOLEANS:
            return recorder.typed(recorder.apply(_ON_BOOLEANS[ufunc], *operands), dtype)
        if dtype == np.int64 and _is_exact_on_integers(ufunc, operands):
            return recorder.typed(recorder.call_on_doubles(ufunc, *operands), dtype)
        if any(map(recorder.is_variable, operands)):
            raise Untraceable(f"it computes {ufunc.__name__} in {dtype}")
    return recorder.operand(on_values(ufunc, inputs, {}))
