"""`toeplitz` and `circulant`, by which a convolution is written as a matrix."""

from typing import Any

import numpy as np
from scipy import linalg

from ..arguments import as_stand_ins
from ..declare import traces


@traces("scipy.linalg.toeplitz")
def _toeplitz(c: Any, r: Any = None) -> Any:
    c, r = as_stand_ins(c, np.conj(c) if r is None else r)
    places = linalg.toeplitz(np.arange(len(c)), len(c) + np.arange(len(r)))
    return np.concatenate([c, r])[places]


@traces("scipy.linalg.circulant")
def _circulant(c: Any) -> Any:
    (c,) = as_stand_ins(c)
    return c[linalg.circulant(np.arange(len(c)))]
