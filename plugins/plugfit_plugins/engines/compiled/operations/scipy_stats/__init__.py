"""The distributions of `scipy.stats`. To add one, give its standard form to `family`."""

from typing import Any

import plugfit as pf

from ..declare import declared
from . import bounded as bounded
from . import crystalball as crystalball
from . import discrete as discrete
from . import frozen as frozen
from . import half_line as half_line
from . import methods as methods
from . import multivariate_normal as multivariate_normal
from . import skewnorm as skewnorm
from . import whole_line as whole_line


@pf.hookimpl
def plugfit_operations() -> dict[str, Any]:
    return declared("scipy.stats")
