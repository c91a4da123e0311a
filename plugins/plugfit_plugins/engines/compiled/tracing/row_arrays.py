"""A plain array that the code has from elsewhere than its arguments, as the traced code sees it."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from .flow import FEWEST_ROWS
from .standin import StandIn


class RowArray(np.ndarray[Any, Any]):
    """A view that a loop can go through by rows, and that a stand-in can index.

    Only the view itself has a `recorder`. What is computed from it is plain.
    """

    recorder: Any = None

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return np.asarray(array)[()] if return_scalar else np.asarray(array)

    def __getitem__(self, key: Any) -> Any:
        first = key[0] if type(key) is tuple and key else key
        if isinstance(first, StandIn) and first.is_variable():
            return first.recorder.operand(self)[key]
        return self.view(np.ndarray)[key]

    def __iter__(self) -> Iterator[Any]:
        if self.recorder and self.recorder.flow.takes_as_rows(len(self)):
            return iter(self.recorder.operand(self))
        return iter(self.view(np.ndarray))


def as_row_array(array: np.ndarray[Any, Any], recorder: Any) -> Any:
    """The view, of a vector or of an array so long that a loop over it is recorded as arrays."""
    is_long = bool(array.ndim) and len(array) >= FEWEST_ROWS
    if not ((is_long or array.ndim == 1) and array.dtype.kind in "fiuc"):
        return array
    if is_long:
        recorder.flow.note_lengths(array.shape)
    view = array.view(RowArray)
    view.recorder = recorder
    return view
