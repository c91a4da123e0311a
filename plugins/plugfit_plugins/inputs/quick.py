"""The short way to make a `Data` of a histogram, or of points with trials, censoring and so on."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from plugfit.inputs import PER_ROW, are_sound, frozen, repeated

from .bins import bins_of
from .validity import broken_rules

_LARGEST = 1e308


def checked_quickly(x: Any, inputs: Sequence[Any]) -> dict[str, Any] | None:
    """The fields of the `Data`, if x and y are plain vectors, each of the other `inputs` is one too
    or is a number, and all are sound. Otherwise None, and the long way says what is wrong."""
    y = inputs[0]
    if (x := _sound_vector(x)) is None or type(y) is not np.ndarray or y.size < 2:
        return None
    shape, found = y.shape, {}
    for name, given in zip(PER_ROW, inputs, strict=True):
        if given is None:
            continue
        if type(given) in (int, float) and abs(given) < _LARGEST:
            found[name] = repeated(float(given), shape)
        elif (vector := _sound_vector(given)) is not None and vector.shape == shape:
            found[name] = vector
        else:
            return None
    if any(np.count_nonzero(is_broken) for _, is_broken in broken_rules(found)):
        return None
    places = {"x": x} if x.shape == shape else bins_of(x, shape)
    return places and found | places | {"shape": shape, "_columns": {}}


def _sound_vector(given: Any) -> Any:
    """A read-only copy in doubles; None unless it is a vector of finite numbers."""
    if type(given) is not np.ndarray or given.ndim != 1 or given.dtype.kind not in "fiu":
        return None
    vector = given.astype(float)
    return frozen(vector) if are_sound(vector[None]) else None
