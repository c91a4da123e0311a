"""`lfilter` and `sosfilt`, from rest. Their coefficients may hold parameters."""

from typing import Any

import numpy as np

from ...tracing.complex import is_complex
from ...transforms.convolution import Convolution, Recursion
from ...untraceable import Untraceable
from ..arguments import as_stand_ins
from ..declare import traces
from ..linear_maps import by_parts


@traces("scipy.signal.lfilter")
def _lfilter(b: Any, a: Any, x: Any, axis: int = -1, zi: None = None) -> Any:
    b, a, x = map(np.atleast_1d, as_stand_ins(b, a, x))
    if zi is not None or x.ndim > 1 or is_complex(a):
        raise Untraceable("it calls scipy.signal.lfilter with zi, on many lines or with complex a")
    u = b[0] * x if len(b) == 1 else by_parts(Convolution((b.shape, x.shape), x.shape, 0), b, x)
    return u / a[0] if len(a) == 1 else by_parts(Recursion((a.shape, x.shape), x.shape), a, u)


@traces("scipy.signal.sosfilt")
def _sosfilt(sos: Any, x: Any, axis: int = -1, zi: None = None) -> Any:
    for section in range(len(sos)):
        x = _lfilter(sos[section][:3], sos[section][3:], x, axis, zi)
    return x
