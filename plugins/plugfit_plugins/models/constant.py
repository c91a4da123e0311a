"""One number."""

from typing import Any, ClassVar

import attrs
import numpy as np

import plugfit as pf

from ..kit.shapes import Shape


@attrs.frozen
class Constant(Shape):
    """offset, whatever x is. Add it to a peak, decay, wave or step to give that a baseline."""

    linear: ClassVar = ("offset",)
    dimensions: ClassVar = 0

    def curve(self, x: Any, offset: Any) -> Any:
        """The offset, as one number whatever x is."""
        return offset

    def __call__(self, x: Any, /, **values: Any) -> Any:
        offset = super().__call__(x, **values)
        is_vector = type(x) is list or getattr(x, "ndim", 0) == 1
        return offset + np.zeros(len(x)) if is_vector else offset


@pf.hookimpl
def plugfit_models() -> dict[str, type]:
    return {"constant": Constant}
