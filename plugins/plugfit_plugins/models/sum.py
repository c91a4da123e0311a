"""The sum of models, which `+` makes."""

import functools
import operator
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import attrs
import numpy as np

import plugfit as pf

from ..kit.shapes import Columns, Curves, Shape
from ..kit.shapes.stepwise import estimate
from .combining.composite import Composite
from .combining.follower import Follower

_ORDERED_BY = ("center", "center_x", "frequency", "tau", "exponent", "ec50", "log_ec50")


def _estimate_with_followers(parts: Sequence[Shape], curves: Curves) -> Columns:
    """Find the leaders beside a stand-in for each follower, and then all of the background."""
    followers = [part for part in parts if isinstance(part, Follower)]
    others = [part for part in parts if not isinstance(part, Follower)]
    stand_ins = [term for follower in followers for term in follower.stand_ins(curves)]
    values = estimate(others, curves.with_background(stand_ins))
    if not followers:
        return values
    found = [part for part in followers if not any(leader.is_opaque for leader in part.leaders)]
    background = [part for part in others if len(part.linear) == len(part.names)]
    terms = [term for part in background for term in part.terms(curves.x, {})]
    if terms := terms + [part.following(curves.x, values) for part in found]:
        shaped = sum(
            curves.projected(p.at(curves.x, values)) for p in others if p not in background
        )
        coefficients = attrs.evolve(curves, target=curves.target - shaped).coefficients(terms)
        names = [name for part in background + found for name in part.parameters]
        values |= zip(names, coefficients.T[..., None], strict=True)
    return values


@attrs.frozen
class Sum(Composite):
    """Adds its parts. Parts of one kind start in rising order of center, frequency or tau."""

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        parts = (p.among(self.parts) if isinstance(p, Follower) else p for p in self.parts)
        object.__setattr__(self, "parts", tuple(parts))

    @cached_property
    def linear(self) -> tuple[str, ...]:
        """The amplitudes of all the parts."""
        return tuple(name for part in self.parts for name in part.amplitudes)

    def curve(self, x: Any, /, **values: Any) -> Any:
        """The sum of the parts at x."""
        return functools.reduce(operator.add, (part.at(x, values) for part in self.parts))

    def components(self, x: Any, /, **values: Any) -> dict[str, Any]:
        """Each part's curve, by its prefix or else its kind."""
        x, own = np.array(x, float) if type(x) is list else x, self.own(values)
        curves = np.broadcast_arrays(*(part.at(x, own) for part in self.parts))
        return {label: curve.copy() for label, curve in zip(self.labels, curves, strict=True)}

    def search(self, curves: Curves) -> list[Columns]:
        found = self._ordered_estimate(self.parts, curves)
        return [{name: column for name, column in found.items() if name not in self.linear}]

    def estimate(self, curves: Curves) -> Columns:
        known = [part for part in self.parts if not part.is_opaque]
        if self.is_opaque and all(len(part.linear) < len(part.names) for part in known):
            # A line stands in for the background that cannot be searched for.
            curves = curves.with_background([1.0, *np.atleast_2d(curves.x)])
        return self.prefixed(self._ordered_estimate(known, curves))

    def uses_known(self, part: Shape, known: pf.Values) -> bool:
        """Parts of one kind are told apart by their order, unless their place is known."""
        has_its_like = sum(type(other) is type(part) for other in self.parts) > 1
        return not has_its_like or any(part.prefix + name in known for name in _ORDERED_BY)

    @staticmethod
    def _ordered_estimate(parts: Sequence[Shape], curves: Curves) -> Columns:
        """Every value of these parts, with those of equal parts sorted by `_ORDERED_BY`."""
        values = _estimate_with_followers(parts, curves)
        for kind in {type(part) for part in parts}:
            alike = [part for part in parts if type(part) is kind]
            keys = [name for name in _ORDERED_BY if name in alike[0].names]
            if keys and len(alike) > 1 and len({attrs.evolve(p, prefix="") for p in alike}) == 1:
                order = np.argsort([values[part.prefix + keys[0]] for part in alike], axis=0)
                for name in alike[0].names:
                    own = [part.prefix + name for part in alike]
                    columns = np.take_along_axis(np.array([values[n] for n in own]), order, 0)
                    values |= zip(own, columns, strict=True)
        return values

    def __str__(self) -> str:
        return self.text("+")


@pf.hookimpl
def plugfit_models() -> dict[str, type]:
    return {"sum": Sum}
