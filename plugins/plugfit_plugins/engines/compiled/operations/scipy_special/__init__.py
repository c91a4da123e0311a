"""The functions of `scipy.special` that need more than a line in `derivatives/rules.py`."""

from typing import Any

import plugfit as pf

from ..declare import declared
from . import bessel as bessel
from . import elliptic as elliptic
from . import exponentials as exponentials
from . import fresnel as fresnel
from . import gamma as gamma
from . import hypergeometric as hypergeometric
from . import lambertw as lambertw
from . import polynomials as polynomials


@pf.hookimpl
def plugfit_operations() -> dict[str, Any]:
    return declared("scipy.special")
