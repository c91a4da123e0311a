"""Put a user's objects back as they were before a call with stand-ins.

A function may keep what it computes, in a cache or a log. Stand-ins must not stay there, and nor
must the half of an update that a stand-in's exception cut short.
"""

import functools
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from plugfit.inputs import Symbolic

from .reach import MISSING, Reach, contents_of, slot_value


class _Holder(NamedTuple):
    """Something that holds objects, with the ways to list them and to put such a list back."""

    read: Callable[[], list[Any]]
    write: Callable[[list[Any]], None]


def _refill(container: Any, contents: list[Any]) -> None:
    if isinstance(container, np.ndarray):
        for index, item in zip(np.ndindex(container.shape), contents, strict=True):
            container[index] = item
    elif isinstance(container, dict):
        half = len(contents) // 2
        container.clear()
        for key, value in zip(contents[:half], contents[half:], strict=True):
            container[key] = value
    else:
        container.clear()
        (container.update if isinstance(container, set) else container.extend)(contents)


def _container(container: Any) -> _Holder:
    return _Holder(functools.partial(contents_of, container), functools.partial(_refill, container))


def _slots(pairs: list[tuple[Any, Any]]) -> _Holder:
    def write(values: list[Any]) -> None:
        for (slot, owner), value in zip(pairs, values, strict=True):
            if slot_value(slot, owner) is not value:
                slot.__delete__(owner) if value is MISSING else slot.__set__(owner, value)

    return _Holder(lambda: [slot_value(*pair) for pair in pairs], write)


def _namespace(owner: Any, names: list[str]) -> _Holder:
    is_class = isinstance(owner, type)
    entries = vars(owner) if is_class else owner

    def write(values: list[Any]) -> None:
        for name, value in zip(names, values, strict=True):
            if entries.get(name, MISSING) is value:
                continue
            if value is MISSING:
                (delattr if is_class else operator.delitem)(owner, name)
            else:
                (setattr if is_class else operator.setitem)(owner, name, value)

    return _Holder(lambda: [entries.get(name, MISSING) for name in names], write)


def _holders(reach: Reach) -> list[_Holder]:
    namespaces = (_namespace(owner, list(names)) for owner, names in reach.namespaces)
    return [*map(_container, reach.containers), _slots(reach.slots), *namespaces]


def _has_stand_ins(now: list[Any], before: list[Any]) -> bool:
    known = set(map(id, before))
    return Reach([item for item in now if id(item) not in known], thorough=True).has_stand_ins


def _holds_stand_ins(table: Any) -> bool:
    """For one of pandas'."""
    columns = (column for _, column in table.items()) if table.ndim > 1 else [table]
    cells = (cell for column in columns if column.dtype == object for cell in column.tolist())
    return any(isinstance(cell, Symbolic) for cell in cells)


class Snapshot:
    """A `with` block that calls the roots with stand-ins, and leaves no stand-in in their reach."""

    kept_stand_ins = False  # whether the call had left any

    def __init__(self, *roots: Any) -> None:
        self.reach = reach = Reach(roots)
        self._saved = [(h, h.read()) for h in _holders(reach)] if reach.may_keep else []
        self._tables = [(table, table.copy()) for table in reach.tables_at_risk]

    def __enter__(self) -> "Snapshot":
        return self

    def __exit__(self, error: Any, *_: Any) -> None:
        changed, tainted = [], []
        for holder, before in self._saved:
            if len(now := holder.read()) != len(before) or any(map(operator.is_not, now, before)):
                changed.append((holder, before))
                if _has_stand_ins(now, before):
                    tainted.append((holder, before))
        self.kept_stand_ins = bool(tainted)
        # Code that was not read may have changed more than was seen, so undo no more than needed.
        undoes_all = (error or tainted) and not self.reach.has_unknown_code
        for holder, before in changed if undoes_all else tainted:
            holder.write(before)
        for table, before in self._tables:
            if _holds_stand_ins(table):
                table._update_inplace(before)
                self.kept_stand_ins = True
        for cache in self.reach.caches:  # these cannot be put back, but they fill again
            if Reach([cache], thorough=True).has_stand_ins:
                cache.cache_clear()
                self.kept_stand_ins = True
