"""A straight line."""

from typing import Any, ClassVar

import attrs

import plugfit as pf
from plugfit.kernels import Floats

from ..kit.shapes import Anchored, Value


@attrs.frozen
class Line(Anchored):
    """slope·(x - origin) + intercept. The origin is 0 unless stated, however far off x lies."""

    linear: ClassVar = ("slope", "intercept")
    at_origin: ClassVar = ()

    def curve(self, x: Floats, slope: Value, intercept: Value) -> Floats:
        """The line at x. It equals intercept at the origin."""
        return slope * self.since_origin(x) + intercept

    def anchored(self, x: Any) -> "Line":
        return self


@pf.hookimpl
def plugfit_models() -> dict[str, type]:
    return {"line": Line}
