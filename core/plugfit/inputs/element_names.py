"""The names of an array parameter's elements, such as c[0] and c[1,2]."""

import contextlib
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

_ELEMENT = re.compile(r"(.+)\[(\d+(?:,\d+)*)\]")


def element_name(name: str, index: tuple[int, ...]) -> str:
    """That of the whole parameter, if the index is empty."""
    return f"{name}[{','.join(map(str, index))}]" if index else name


def elements(name: str, shape: tuple[int, ...]) -> list[str]:
    """The names of all of a parameter's elements."""
    return [element_name(name, index) for index in np.ndindex(shape)] if shape else [name]


def name_and_index(element: str) -> tuple[str, tuple[int, ...]]:
    """The reverse of `element_name`."""
    if match := _ELEMENT.fullmatch(str(element)):
        return match[1], tuple(map(int, match[2].split(",")))
    return element, ()


class ByName(dict[str, Any]):
    """Values by parameter, which also gives an element, or a row of them, by its name."""

    _leading: tuple[slice, ...] = ()

    @classmethod
    def of_many(cls, arrays: Mapping[str, Any], axes: int) -> "ByName":
        """For arrays whose first `axes` count the fits."""
        (found := cls(arrays))._leading = (slice(None),) * axes
        return found

    def __missing__(self, element: str) -> Any:
        name, index = name_and_index(element)
        if index and name in self:
            with contextlib.suppress(IndexError, TypeError):
                return self[name][self._leading + index]
        raise KeyError(element)
