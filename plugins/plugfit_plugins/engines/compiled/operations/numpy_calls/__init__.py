"""NumPy's functions, but for the ufuncs, which are in `derivatives/rules.py`."""

from typing import Any

import plugfit as pf

from ..declare import declared
from . import arrays as arrays
from . import choices as choices
from . import closeness as closeness
from . import complex_parts as complex_parts
from . import convolve as convolve
from . import cumsum as cumsum
from . import diff as diff
from . import eigh as eigh
from . import einsum as einsum
from . import fft as fft
from . import gradient as gradient
from . import interp as interp
from . import joining as joining
from . import linalg as linalg
from . import pad as pad
from . import polyval as polyval
from . import products as products
from . import ranges as ranges
from . import rearranging as rearranging
from . import reductions as reductions
from . import roll as roll
from . import rounding as rounding
from . import sinc as sinc
from . import trapezoid as trapezoid
from . import ufunc_methods as ufunc_methods
from . import vectorize as vectorize


@pf.hookimpl
def plugfit_operations() -> dict[str, Any]:
    return declared("numpy")
