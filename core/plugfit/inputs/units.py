"""A fit runs on plain numbers, in the units of x and y. The units plugin does the converting."""

from collections.abc import Mapping
from typing import Any, NamedTuple


class Units(NamedTuple):
    """Those of a data set: by name for the predictors, and of y. None where there is none."""

    x: Mapping[str, Any]
    y: Any

    def by_name(self) -> dict[str, Any]:
        """The units that there are, by the name of their column."""
        return {name: unit for name, unit in {**self.x, "y": self.y}.items() if unit is not None}


NO_UNITS = Units({}, None)
