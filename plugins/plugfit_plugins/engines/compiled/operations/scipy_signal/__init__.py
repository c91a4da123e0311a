"""`scipy.signal`: convolutions and linear filters."""

from typing import Any

import plugfit as pf

from ..declare import declared
from . import convolve as convolve
from . import lfilter as lfilter
from . import savgol as savgol


@pf.hookimpl
def plugfit_operations() -> dict[str, Any]:
    return declared("scipy.signal")
