"""`scipy.integrate`, for samples of a curve, integrals and ODEs."""

from typing import Any

import plugfit as pf

from ..declare import declared
from . import odeint as odeint
from . import quad as quad
from . import simpson as simpson
from . import solve_ivp as solve_ivp
from . import trapezoid as trapezoid


@pf.hookimpl
def plugfit_operations() -> dict[str, Any]:
    return declared("scipy.integrate")
