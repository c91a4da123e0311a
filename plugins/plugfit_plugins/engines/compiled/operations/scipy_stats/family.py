"""What has to be said of a distribution for all its methods to be traced."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

Formula = Callable[..., Any]  # of the standard variable (or a probability), then the shapes


class Family(NamedTuple):
    """A distribution with loc 0 and scale 1. Its formulas need hold only inside the support."""

    formulas: dict[str, Formula]  # by the name of SciPy's method
    support: Callable[..., tuple[Any, Any]]  # of the shapes
    check: Formula  # of the shapes: 0 where they are valid, and NaN elsewhere
    is_open: bool  # whether the density's formula fails at the lower end itself

    @property
    def is_discrete(self) -> bool:
        """Whether it is of whole numbers."""
        return "logpmf" in self.formulas

    def formula(self, method: str) -> Formula | None:
        """The one that was given, or else one made from its logarithm or its exponential."""
        if method in self.formulas:
            return self.formulas[method]
        if logarithm := self.formulas.get(f"log{method}"):
            return lambda *arguments: np.exp(logarithm(*arguments))
        if plain := self.formulas.get(method.removeprefix("log")):
            return lambda *arguments: np.log(plain(*arguments))
        return None


FAMILIES: dict[str, Family] = {}  # by the name in scipy.stats


# These checks make no comparison, which would mark the parameter as one that reaches a kink.
def positive(*values: Any) -> Any:
    """0 if they are all above 0, or else NaN."""
    return sum(0 / np.sqrt(value) for value in values)


def not_negative(*values: Any) -> Any:
    """0 if they are all finite and at least 0, or else NaN."""
    return sum(0 * np.sqrt(value) for value in values)


def family(
    name: str,
    support: tuple[float, float] | Callable[..., tuple[Any, Any]] = (-math.inf, math.inf),
    *,
    check: Formula = positive,
    is_open: bool = False,
    is_symmetric: bool = False,
    **formulas: Formula,
) -> None:
    """Declare one. If it is symmetric about 0, its upper tail follows from its lower."""
    if is_symmetric:
        lower = dict(formulas)
        if "cdf" in lower:
            formulas["sf"] = lambda z, *shapes: lower["cdf"](-z, *shapes)
        if "logcdf" in lower:
            formulas["logsf"] = lambda z, *shapes: lower["logcdf"](-z, *shapes)
        if "ppf" in lower:
            formulas["isf"] = lambda q, *shapes: -lower["ppf"](q, *shapes)
    ends = support if callable(support) else lambda *_: support
    FAMILIES[name] = Family(formulas, ends, check, is_open)
