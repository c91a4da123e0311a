"""The parts of a complex number. Its arithmetic is in `tracing/complex.py`."""

import operator
from typing import Any

import numpy as np

from ...tracing.complex import TracedComplex, is_complex
from ...tracing.traced import Traced
from ..declare import traces

traces("numpy.real")(operator.attrgetter("real"))
traces("numpy.imag")(operator.attrgetter("imag"))
traces("numpy.iscomplexobj")(is_complex)


@traces("numpy.angle")
def _angle(z: Traced | TracedComplex, deg: bool = False) -> Any:
    return np.arctan2(z.imag, z.real) * (180 / np.pi if deg else 1)
