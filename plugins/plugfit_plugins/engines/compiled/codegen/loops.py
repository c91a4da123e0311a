"""Addresses of the C loops inside NumPy's and SciPy's ufuncs, for the machine to call."""

import ctypes
import functools

import numpy as np

from ..untraceable import Untraceable


class _UfuncHead(ctypes.Structure):
    """The start of PyUFuncObject, as NumPy's C API documents it."""

    _fields_ = (
        ("object", ctypes.c_char * object.__basicsize__),
        ("nin", ctypes.c_int),
        ("nout", ctypes.c_int),
        ("nargs", ctypes.c_int),
        ("identity", ctypes.c_int),
        ("functions", ctypes.POINTER(ctypes.c_void_p)),
        ("data", ctypes.POINTER(ctypes.c_void_p)),
        ("ntypes", ctypes.c_int),
    )


@functools.cache
def loop_address(ufunc: np.ufunc, letter: str = "d") -> tuple[int, int]:
    """The loop for doubles ("d") or complex doubles ("D"), and the extra pointer that it takes."""
    head = _UfuncHead.from_address(id(ufunc))
    signature = f"{letter * ufunc.nin}->{letter}"
    as_documented = (head.nin, head.nargs, head.ntypes) == (ufunc.nin, ufunc.nargs, ufunc.ntypes)
    if as_documented and signature in ufunc.types:
        index = ufunc.types.index(signature)
        if head.functions[index]:
            return head.functions[index], (head.data[index] or 0) if head.data else 0
    raise Untraceable(f"{ufunc.__name__} has no loop for doubles")
