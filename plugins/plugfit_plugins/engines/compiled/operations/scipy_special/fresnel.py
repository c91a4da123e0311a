"""The Fresnel integrals, from the Faddeeva function."""

import math
from typing import Any

import numpy as np
from scipy import special as sp

from ...tracing.standin import StandIn, on_values
from ..declare import traces


@traces("scipy.special.fresnel")
def _fresnel(z: StandIn) -> Any:
    """C + iS = (1 + i)/2·erf(u), where u = (1 - i)·z·√π/2 and erf(u) = 1 - exp(-u²)·w(iu)."""
    if not z.is_variable() or z.dtype.kind == "c":
        return on_values(sp.fresnel, (z,), {})
    faddeeva = sp.wofz((1 + 1j) * math.sqrt(math.pi) / 2 * z)
    both = (0.5 + 0.5j) * (1 - np.exp(0.5j * math.pi * z**2) * faddeeva)
    return both.imag, both.real
