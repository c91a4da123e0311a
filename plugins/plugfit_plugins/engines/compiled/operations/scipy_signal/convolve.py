"""The convolutions and correlations, in any number of dimensions."""

from typing import Any

import numpy as np

from ...untraceable import Untraceable
from ..arguments import as_stand_ins
from ..declare import traces
from ..linear_maps import padded
from ..numpy_calls.convolve import convolved

_BOUNDARIES = {"fill": "constant", "wrap": "wrap", "symm": "symmetric"}  # as np.pad names them


@traces("scipy.signal.convolve")
def _convolve(in1: Any, in2: Any, mode: str = "full", method: str = "auto") -> Any:
    a, b = as_stand_ins(in1, in2)
    return convolved(a, b, mode)


@traces("scipy.signal.fftconvolve", "scipy.signal.oaconvolve")
def _fftconvolve(in1: Any, in2: Any, mode: str = "full", axes: Any = None) -> Any:
    a, b = as_stand_ins(in1, in2)
    others = set() if axes is None else {*range(a.ndim)} - {*np.atleast_1d(axes) % a.ndim}
    if any(min(a.shape[axis], b.shape[axis]) > 1 for axis in others):
        raise Untraceable("it convolves each line of an array with a kernel of its own")
    return convolved(a, b, mode)


@traces("scipy.signal.correlate")
def _correlate(in1: Any, in2: Any, mode: str = "full", method: str = "auto") -> Any:
    a, b = as_stand_ins(in1, in2)
    return convolved(a, np.flip(np.conj(b)), mode)


@traces("scipy.signal.convolve2d")
def _convolve2d(
    in1: Any, in2: Any, mode: str = "full", boundary: str = "fill", fillvalue: Any = 0
) -> Any:
    a, b = as_stand_ins(in1, in2)
    if mode == "valid":
        return convolved(a, b, mode)
    widths = [(n - 1, n - 1) if mode == "full" else (n // 2, (n - 1) // 2) for n in b.shape]
    return convolved(padded(a, widths, _BOUNDARIES[boundary], fillvalue), b, "valid")
