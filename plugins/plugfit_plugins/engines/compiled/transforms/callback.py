"""Call a transform's NumPy code from inside a running tape."""

import ctypes
import math
from typing import Any

import numpy as np

from plugfit.kernels import Floats, borrow, give_back, kernel, machine_code_of

from ...lanes import call_address, start_of, store, word_at
from ...vectors import DOUBLE
from .base import Routine, Shape, Transform

# The words: the Python function, then these functions of Python's C interface.
_NAMES = ["PyGILState_Ensure", "PyGILState_Release", "PyLong_FromLongLong", "PyObject_CallOneArg"]
_NAMES += ["Py_DecRef", "PyErr_Clear", "PyErr_SetInterrupt"]
_FUNCTION, _LOCK, _UNLOCK, _INTEGER, _CALL, _DROP, _CLEAR, _INTERRUPT = range(8)


@kernel
def _call_python(table: int, count: int, words: int) -> None:
    """ctypes would swallow a Ctrl-C that came during the call. Here it is sent again."""
    pair = borrow((2,))
    store(start_of(pair), table)
    store(start_of(pair) + DOUBLE, count)
    state = call_address(word_at(words, _LOCK), (np.int64(0),))
    argument = call_address(word_at(words, _INTEGER), (start_of(pair),))
    answer = call_address(word_at(words, _CALL), (word_at(words, _FUNCTION), argument))
    if not answer:
        call_address(word_at(words, _CLEAR), (answer,))
        call_address(word_at(words, _INTERRUPT), (answer,))
    call_address(word_at(words, _DROP), (argument,))
    call_address(word_at(words, _DROP), (answer,))
    call_address(word_at(words, _UNLOCK), (state,))
    give_back(pair)


def _array_at(address: int, shape: Shape) -> Floats:
    memory: Any = (ctypes.c_double * math.prod(shape)).from_address(address)
    return np.ndarray(shape, float, memory)


def _stacked(addresses: list[int], shape: Shape) -> Floats:
    if len(set(addresses)) == 1:
        return _array_at(addresses[0], (1, *shape))
    return np.array([_array_at(address, shape) for address in addresses])


def routine_for(transform: Transform) -> Routine:
    """One that calls its `compute`. Where that fails, the results are NaN."""
    width = 1 + len(transform.shapes)

    def carry_out(call: int) -> None:
        table, count = (ctypes.c_int64 * 2).from_address(call)
        addresses = (ctypes.c_int64 * (count * width)).from_address(table)[:]
        columns = (addresses[place::width] for place in range(1, width))
        try:
            with np.errstate(all="ignore"):
                results = transform.compute(*map(_stacked, columns, transform.shapes))
        except Exception:  # a singular matrix, say
            results = np.full(1, math.nan)
        for row, address in enumerate(addresses[::width]):
            _array_at(address, transform.shape)[...] = results[row % len(results)]

    functions = (getattr(ctypes.pythonapi, name) for name in _NAMES)
    addresses = (ctypes.cast(function, ctypes.c_void_p).value or 0 for function in functions)
    return Routine(machine_code_of(_call_python), [id(carry_out), *addresses], carry_out)
