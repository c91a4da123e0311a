"""How a TRANSFORM instruction finds its routine and its arrays.

Its word is the address of a description: the fields below, then the routine's own words, then a
place for each array of each application. A place is a buffer's offset in the workspace, the
number of an input's link with its bits inverted, or POINT. Its target is room for their addresses.
"""

from collections.abc import Sequence

import numpy as np

from plugfit.kernels import Ints, inlined

from ... import lanes
from ...lanes import store, word_at
from ...vectors import DOUBLE
from ..transforms.base import Routine
from . import layout

_ROUTINE, _APPLICATIONS, _FIRST_PLACE, _PLACE_COUNT, _WORDS = range(5)
POINT = 0  # stands for the parameters. No buffer lies there, since the scratch does


def description(routine: Routine, places: Sequence[Sequence[int]]) -> Ints:
    """`places` has, for each application, that of the result and then those of the arguments."""
    flat = [place for own in places for place in own]
    fields = [routine.address, len(places), _WORDS + len(routine.words), len(flat)]
    return np.array([*fields, *routine.words, *flat], np.int64)


@inlined
def carry_out(described: int, table: int, base: int, links: int, data_set: int, point: int) -> None:
    """All but `data_set` are addresses."""
    for number in range(word_at(described, _PLACE_COUNT)):
        place = word_at(described, word_at(described, _FIRST_PLACE) + number)
        address = base + place if place >= 0 else input_address(links, ~place, data_set)
        store(table + DOUBLE * number, point if place == POINT else address)
    arguments = table, word_at(described, _APPLICATIONS), described + DOUBLE * _WORDS
    lanes.call_kernel(word_at(described, _ROUTINE), arguments)


@inlined
def input_address(links: int, number: int, data_set: int) -> int:
    """Of an input's first row."""
    link = links + DOUBLE * layout.LINK_WORDS * number
    return word_at(link, layout.ADDRESS) + data_set * word_at(link, layout.SET_STRIDE)
