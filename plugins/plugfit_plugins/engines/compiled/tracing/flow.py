"""What a trace does when the code branches on a parameter, or loops over the rows."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from types import FrameType
from typing import TYPE_CHECKING, Any

from ..untraceable import Untraceable
from .packages import package_of

if TYPE_CHECKING:
    from .standin import StandIn
    from .traced import Traced

FEWEST_ROWS = 16  # a shorter loop is just Python, and is unrolled


class Flow:
    """Refuses branches and unrolls loops, which needs no copy of the code. `Exploring` does more.

    Attributes:
        has_rows: a loop over rows has been recorded as arrays.
        is_approximate: an iteration has been recorded for a fixed number of turns.
    """

    is_approximate = has_rows = explores = False

    def decide(self, condition: StandIn) -> bool:
        """The truth of a condition that depends on a parameter."""
        raise Untraceable("it branches on a parameter")

    def elements_of(self, array: StandIn) -> Iterator[Any]:
        """What a loop over the array gets."""
        return (array[index] for index in range(len(array)))

    def note_row_read(self) -> None:
        """A single element has been read from an array of rows."""

    def note_boxing(self, caller: FrameType) -> None:
        """An array is about to go into a NumPy array as one object, which hides its shape. That
        misleads SciPy, but for its sparse matrices, which then leave the product to it."""
        module = caller.f_globals.get("__name__", "")
        if package_of(caller) == "scipy" and not module.startswith("scipy.sparse"):
            raise Untraceable("it copies a parameter into a plain array")

    def note_write(self, array: Traced) -> None:
        """An array is about to be changed in place."""

    def collected(self, item: Any) -> Any:
        """The array for a list that a loop over rows has filled. Anything else stays as it is."""
        return item

    def apart(self) -> contextlib.AbstractContextManager[None]:
        """For the call of a function that a solver is given."""
        return contextlib.nullcontext()

    def finish(self) -> None:
        """Raise `Untraceable` if the trace has left a loop in doubt."""


class Cautious(Flow):
    """Gives up at once on what a copy of the code records better: loops over rows, and boxing."""

    _rows_read = 0

    def note_boxing(self, caller: FrameType) -> None:
        raise Untraceable("it copies a parameter into a plain array")

    def note_row_read(self) -> None:
        self._rows_read += 1
        if self._rows_read > 2 * FEWEST_ROWS:
            raise Untraceable("it loops over the rows")
