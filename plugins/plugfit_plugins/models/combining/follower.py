"""The base of a background that is made from other parts of its sum."""

from collections.abc import Sequence
from typing import Any, Self

import attrs

import plugfit as pf
from plugfit.kernels import Floats

from ...kit.shapes import Curves, Shape


@attrs.frozen(slots=False)
class Follower(Shape):
    """A part of a sum that is its one parameter times a curve that its `leaders` determine.

    The sum fills in the leaders. A subclass writes `follows`, `following` and `stand_ins`.
    """

    leaders: tuple[Shape, ...] = attrs.field(default=(), init=False)

    def follows(self, part: Shape) -> bool:
        """Whether this other part of the sum is a leader."""
        raise NotImplementedError

    def following(self, x: Any, values: pf.Values) -> Any:
        """What the parameter multiplies, for these values of the leaders' parameters."""
        raise NotImplementedError

    def stand_ins(self, curves: Curves) -> list[Floats]:
        """Terms that can take its place while the leaders are searched for."""
        raise NotImplementedError

    def among(self, parts: Sequence[Shape]) -> Self:
        """The same, with its leaders from these parts."""
        follower = attrs.evolve(self)
        object.__setattr__(follower, "leaders", tuple(filter(self.follows, parts)))
        return follower

    def at(self, x: Any, values: pf.Values) -> Any:
        (name,) = self.parameters
        return values[name] * self.following(x, values)
