"""The splines and tables of `scipy.interpolate`, in one dimension."""

from typing import Any

import plugfit as pf

from ..declare import declared
from . import bspline as bspline
from . import fitpack as fitpack
from . import interp1d as interp1d
from . import linear as linear
from . import ppoly as ppoly


@pf.hookimpl
def plugfit_operations() -> dict[str, Any]:
    return declared("scipy.interpolate")
