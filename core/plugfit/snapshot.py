"""Put a user's objects back as they were before a call with stand-ins.

A function may keep what it computes, in a cache or a log. Stand-ins must not stay there, and nor
must the half of an update that a stand-in's exception cut short.
"""

import operator
from typing import Any

import numpy as np

from .reach import MISSING, Reach, slot_value


def _contents(container: Any) -> list[Any]:
    if isinstance(container, dict):
        return [*container, *container.values()]
    return container.ravel().tolist() if isinstance(container, np.ndarray) else list(container)


def _refill(container: Any, contents: list[Any]) -> None:
    if isinstance(container, np.ndarray):
        for index, item in zip(np.ndindex(container.shape), contents, strict=True):
            container[index] = item
        return
    container.clear()
    if isinstance(container, dict):
        half = len(contents) // 2
        container.update(dict(zip(contents[:half], contents[half:], strict=True)))
    elif isinstance(container, set):
        container.update(contents)
    else:
        container.extend(contents)


def _entries(namespace: Any) -> Any:
    return vars(namespace) if isinstance(namespace, type) else namespace


def _rebind(namespace: Any, name: str, value: Any) -> None:
    is_class = isinstance(namespace, type)
    if value is MISSING:
        (delattr if is_class else operator.delitem)(namespace, name)
    else:
        (setattr if is_class else operator.setitem)(namespace, name, value)


class Snapshot:
    """A `with` block that calls the roots with stand-ins, and leaves no stand-in in their reach."""

    def __init__(self, *roots: Any) -> None:
        self._roots, reach = roots, Reach(roots)
        self._is_needed = reach.may_keep
        if not self._is_needed:
            return
        self._containers = [(each, _contents(each)) for each in reach.containers]
        self._slots = [(slot, owner, slot_value(slot, owner)) for slot, owner in reach.slots]
        self._names = [
            (namespace, name, _entries(namespace).get(name, MISSING))
            for namespace, names in reach.namespaces
            for name in names
        ]

    def __enter__(self) -> None:
        pass

    def __exit__(self, error: Any, *_: Any) -> None:
        if self._is_needed:
            self._restore(is_cut_short=error is not None)

    def _restore(self, is_cut_short: bool) -> None:
        containers = [pair for pair in self._containers if not _is_same(*pair)]
        slots = [
            (s, owner, old) for s, owner, old in self._slots if slot_value(s, owner) is not old
        ]
        names = [(n, s, old) for n, s, old in self._names if _entries(n).get(s, MISSING) is not old]
        if not (containers or slots or names):
            return
        reach = Reach(self._roots)
        if not is_cut_short and reach.is_complete and not reach.has_stand_ins:
            return
        for container, contents in containers:
            _refill(container, contents)
        for slot, owner, old in slots:
            slot.__delete__(owner) if old is MISSING else slot.__set__(owner, old)
        for namespace, name, old in names:
            if _entries(namespace).get(name, MISSING) is not old:  # it may be listed twice
                _rebind(namespace, name, old)


def _is_same(container: Any, contents: list[Any]) -> bool:
    now = _contents(container)
    return len(now) == len(contents) and all(map(operator.is_, now, contents))
