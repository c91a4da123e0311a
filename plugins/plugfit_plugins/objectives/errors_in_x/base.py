"""The base of objectives that allow for errors in x."""

from functools import cached_property

import numpy as np

from ..generative import Generative

_USUAL_TOLERANCE, _OFFSET_TOLERANCE = 1e-6, 1e-3
_LARGE_OFFSET = 1e6  # times σx: from here on, rounding x spoils a slope taken by differences


class ErrorsInX(Generative):
    """An objective that takes the model's slopes in x, if the data have `sigma_x`.

    A subclass has these two fields, and sets them itself as it is refined.

    Attributes:
        corrects: the curve bends enough for the residuals to be corrected.
        has_edge: the model's domain ends near a point.
    """

    __slots__ = ()
    corrects: bool
    has_edge: bool

    @cached_property
    def difference_error(self) -> float:
        """How far the compiled cost may be from a plain call's, relative to its size.

        A plain call takes slopes by differences, which an offset in x makes coarse.
        """
        x, sigma_x = self.data.x, self.data.sigma_x
        if sigma_x is None or not isinstance(x, np.ndarray):
            return _USUAL_TOLERANCE
        is_far = np.abs(x).max() > _LARGE_OFFSET * sigma_x.max()
        return _OFFSET_TOLERANCE if is_far else _USUAL_TOLERANCE
