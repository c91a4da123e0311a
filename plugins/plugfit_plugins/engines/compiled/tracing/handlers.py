"""For each library call that has an operation, the function that is traced in its place.

The registry knows operations by dotted names, such as "scipy.fft.rfft". A name counts only once the
user has imported its library, so plugfit imports none for them.
"""

import sys
import threading
import types
from collections.abc import Callable
from typing import Any

import plugfit as pf
from plugfit.registry import plugins

Handler = Callable[..., Any]
HANDLERS: dict[Any, Handler] = {}  # by the library's own function or class

_lock = threading.RLock()
_loaded_with: dict[str, tuple[int, int]] = {}  # for a prefix: the plugins and modules there were


def _imported(name: str) -> Any:
    """What a dotted name stands for, or None if that has not been imported."""
    first, *rest = name.split(".")
    item: Any = sys.modules.get(first)
    for part in rest:
        if isinstance(item, types.ModuleType):  # whose own look-up may import
            item = vars(item).get(part) or sys.modules.get(f"{item.__name__}.{part}")
        else:
            item = getattr(item, part, None)
    return item


def load(prefix: str = "") -> None:
    """Bring HANDLERS up to date, for the names that begin so."""
    if _loaded_with.get(prefix) == (plugins.changes, len(sys.modules)):
        return
    with _lock:
        for library in [name for name in pf.operations if name.startswith(prefix)]:
            if library in sys.modules:
                plugins.offers("operations", library)
        named = ((_imported(name), name) for name in [*plugins.claims["operations"]])
        found = {call: pf.operations[name] for call, name in named if call is not None}
        HANDLERS.update(found)
        for withdrawn in HANDLERS.keys() - found.keys():
            del HANDLERS[withdrawn]
        _loaded_with[prefix] = plugins.changes, len(sys.modules)


def handler_of(item: Any) -> Handler | None:
    """The handler of a function or a class, if it has one."""
    try:
        return HANDLERS.get(item)
    except TypeError:  # it has no hash
        return None
