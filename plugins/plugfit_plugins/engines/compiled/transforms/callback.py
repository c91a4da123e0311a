"""Call a transform's NumPy code from inside a running tape."""

import ctypes
import math
from typing import Any

import numpy as np

from plugfit.kernels import borrow, give_back, inlined, kernel, machine_code_of

from ....kit.addresses import address_of_function
from ...lanes import call_address, copy_rows, start_of, store, word_at
from ...vectors import DOUBLE
from .base import Routine, Transform, entry

# The words: the Python function, these functions of Python's C interface, the width of the table,
# and then the size of the result and of each argument.
_NAMES = ["PyGILState_Ensure", "PyGILState_Release", "PyLong_FromLongLong", "PyObject_CallOneArg"]
_NAMES += ["Py_DecRef", "PyErr_Clear", "PyErr_SetInterrupt"]
_FUNCTION, _LOCK, _UNLOCK, _INTEGER, _CALL, _DROP, _CLEAR, _INTERRUPT, _WIDTH, _SIZES = range(10)


@kernel
def _by_python(table: int, count: int, words: int) -> None:
    """Python gets one block of memory: for each column of the table the number of its arrays, and
    then all those arrays. An argument that is the same throughout is there only once."""
    width, total = word_at(words, _WIDTH), 0
    for column in range(width):
        total += 1 + _arrays_in(table, count, width, column) * word_at(words, _SIZES + column)
    block = borrow((total,))
    at = results = start_of(block) + DOUBLE * width
    for column in range(width):
        size, arrays = word_at(words, _SIZES + column), _arrays_in(table, count, width, column)
        store(start_of(block) + DOUBLE * column, arrays)
        for item in range(arrays if column else 0):
            copy_rows(entry(table, width, item, column), at + DOUBLE * item * size, size)
        at += DOUBLE * arrays * size
    _call_python(words, start_of(block))
    size = word_at(words, _SIZES)
    for item in range(count):
        copy_rows(results + DOUBLE * item * size, entry(table, width, item, 0), size)
    give_back(block)


@inlined
def _arrays_in(table: int, count: int, width: int, column: int) -> int:
    arrays = 1
    for item in range(count):
        if entry(table, width, item, column) != entry(table, width, 0, column):
            arrays = count
    return arrays


@inlined
def _call_python(words: int, address: int) -> None:
    """ctypes would swallow a Ctrl-C that came during the call. Here it is sent again."""
    state = call_address(word_at(words, _LOCK), (address,))
    argument = call_address(word_at(words, _INTEGER), (address,))
    answer = call_address(word_at(words, _CALL), (word_at(words, _FUNCTION), argument))
    if not answer:
        call_address(word_at(words, _CLEAR), (answer,))
        call_address(word_at(words, _INTERRUPT), (answer,))
    call_address(word_at(words, _DROP), (argument,))
    call_address(word_at(words, _DROP), (answer,))
    call_address(word_at(words, _UNLOCK), (state,))


def routine_for(transform: Transform) -> Routine:
    """One that calls its `compute`. Where that fails, the results are NaN."""
    shapes = transform.shape, *transform.shapes
    sizes, header = [*map(math.prod, shapes)], ctypes.c_int64 * len(shapes)

    @np.errstate(all="ignore")
    def carry_out(address: int) -> None:
        counts, address, arrays = header.from_address(address), address + ctypes.sizeof(header), []
        for count, shape, size in zip(counts, shapes, sizes, strict=True):
            memory: Any = (ctypes.c_double * (count * size)).from_address(address)
            arrays.append(np.ndarray((count, *shape), float, memory))
            address += DOUBLE * count * size
        results, *arguments = arrays
        try:
            results[...] = transform.compute(*arguments)
        except Exception:  # a singular matrix, say
            results[...] = math.nan

    functions = (getattr(ctypes.pythonapi, name) for name in _NAMES)
    addresses = map(address_of_function, functions)
    words = [id(carry_out), *addresses, len(shapes), *sizes]
    return Routine(machine_code_of(_by_python), words, carry_out)
