"""The options of every reader of cells."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, ClassVar

import attrs
import numpy as np

from ..kit import options
from .cells import MISSING_MARKS, Row
from .dates import ORDERS
from .numbers import parsed_alone

_SAME_NUMBER = 1e-14  # relative; a spreadsheet, like the option missing, keeps 15 digits


def _one_or_more(given: Any) -> Any:
    items = given if isinstance(given, list | tuple) else [given]
    return tuple(f"{item:.15g}" if options.is_number(item) else str(item) for item in items)


@attrs.frozen(kw_only=True, slots=False)
class CellReader:
    """Finds one table of numbers among titles, remarks and footers.

    Options:
        header: the number of the line that holds the names, from 1; or 0 if none does.
        skip, footer: ignore this many lines at the top, or non-blank ones at the bottom.
        table: which of several tables to read, from 1; or "all" to join them.
        decimal: "." or ",". The other one may group thousands.
        dates: "dmy", "mdy" or "ymd".
        missing: further marks for a missing value, such as -999. A number matches in any spelling.
        text: columns to keep as text.
    """

    header: int | None = options.whole(None, least=0)
    skip: int = options.whole(0, least=0)
    footer: int | None = options.whole(None, least=0)
    table: int | str | None = options.checked(
        None, lambda value: value == "all" or (type(value) is int and value > 0), '1, 2... or "all"'
    )
    decimal: str | None = options.one_of(None, ".", ",")
    dates: str | None = options.one_of(None, *ORDERS)
    missing: Sequence[str] = attrs.field(default=(), converter=_one_or_more)
    text: Sequence[str] = attrs.field(default=(), converter=_one_or_more)
    noun: ClassVar[str] = "line"

    @cached_property
    def marks(self) -> frozenset[str]:
        return frozenset((*MISSING_MARKS, *(mark.strip().lower() for mark in self.missing)))

    @cached_property
    def missing_numbers(self) -> list[float]:
        numbers = (parsed_alone(mark.strip()) for mark in self.missing)
        return [number for number in numbers if not np.isnan(number)]

    def without_missing(self, values: Any) -> Any:
        """The numbers, with NaN for those that the option missing names."""
        for number in self.missing_numbers:
            values = np.where(np.isclose(values, number, _SAME_NUMBER, atol=0), np.nan, values)
        return values

    @property
    def has_delimiter(self) -> bool:
        """Whether cells are marked off, so that a row of several is no mere sentence."""
        return True

    @property
    def may_align(self) -> bool:
        """Whether an empty cell could be there only to line up the next one."""
        return False

    @property
    def may_group_with_points(self) -> bool:
        """Whether 1.234 could mean 1234."""
        return False

    def spellings(self, row: Row) -> list[Sequence[Any]]:
        """The ways in which a row might be a header."""
        return [row.cells]
