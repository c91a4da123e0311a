"""x in any form as flat columns, with one value for each point."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from plugfit.inputs import Shape
from plugfit.kernels import Floats


def flat(array: ArrayLike, shape: Shape) -> Floats:
    """With one value for each point of a y of this shape."""
    array = np.asarray(array)
    return (array if array.size == math.prod(shape) else np.broadcast_to(array, shape)).ravel()


def numeric_columns(x: Any, shape: Shape) -> dict[str, Floats]:
    """By name, each real column of x, beside a y of this shape."""
    if isinstance(x, Mapping):
        members = {str(name): member for name, member in x.items()}
    elif isinstance(x, tuple):
        names = getattr(x, "_fields", [f"x[{place}]" for place in range(len(x))])
        members = dict(zip(names, x, strict=True))
    else:
        members = {} if x is None else {"x": x}
    found: dict[str, Floats] = {}
    for name, member in members.items():
        if member.dtype.kind == "c":
            found |= _columns(f"Re {name}", member.real, shape)
            found |= _columns(f"Im {name}", member.imag, shape)
        elif member.dtype.kind in "fb":
            found |= _columns(name, member.astype(float, copy=False), shape)
    return found


def _columns(name: str, member: Floats, shape: Shape) -> dict[str, Floats]:
    own = member.shape
    fits = len(own) <= len(shape) and all(
        a in (1, b) for a, b in zip(own[::-1], shape[::-1], strict=False)
    )
    if fits or member.size == math.prod(shape):
        return {name: flat(member, shape)}
    if own == shape[: len(own)]:
        return {name: flat(member.reshape(own + (1,) * (len(shape) - len(own))), shape)}
    if shape in (own[1:], own[:-1]):
        stack = member if own[1:] == shape else np.moveaxis(member, -1, 0)
        return {f"{name}[{place}]": column.ravel() for place, column in enumerate(stack)}
    return {}
