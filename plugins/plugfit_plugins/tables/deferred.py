"""A group whose rows are cut from its table only when somebody looks at it.

`fit_many` reads its groups' rows from the table itself. Cutting out each would take longer than
fitting them all.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import plugfit as pf

FieldsOf = Callable[[int], Mapping[str, Any]]  # a group's attributes, from its place
_SOURCE = "_source"


class DeferredData(pf.Data):
    """The first use of any attribute fills it in, and makes it a plain `Data`."""

    def __getattribute__(self, name: str) -> Any:
        if source := object.__getattribute__(self, "__dict__").get(_SOURCE):
            fields_of, place = source  # if there is none, another thread has just filled it in
            object.__setattr__(self, "__dict__", vars(pf.Data.unchecked(fields_of(place))))
        object.__setattr__(self, "__class__", pf.Data)
        return getattr(self, name)


def deferred(fields_of: FieldsOf, count: int) -> list[pf.Data]:
    """So many data sets, whose attributes have been checked and are yet to be made."""
    members: list[pf.Data] = [*map(object.__new__, [DeferredData] * count)]
    set_attribute = object.__setattr__  # a `Data` is immutable
    for place, data in enumerate(members):
        set_attribute(data, _SOURCE, (fields_of, place))
    return members


def filled_in(members: Iterable[pf.Data]) -> list[int]:
    """The places of those that are not deferred, or no longer."""
    return [place for place, kind in enumerate(map(type, members)) if kind is not DeferredData]
