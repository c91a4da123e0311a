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
HANDLERS: dict[int, Handler] = {}  # by the id of the library's function, which may have no hash

_calls: dict[int, Any] = {}  # those functions, so that their ids stay theirs
_lock = threading.RLock()
_loaded_with: dict[str, tuple[int, int]] = {}  # for a prefix: the plugins and modules there were


def _imported(name: str) -> Any:
    """What a dotted name stands for, or None if that has not been imported."""
    first, *rest = name.split(".")
    item: Any = sys.modules.get(first)
    for part in rest:
        if isinstance(item, types.ModuleType):  # whose own look-up may import
            item = vars(item).get(part, sys.modules.get(f"{item.__name__}.{part}"))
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
        found = {}
        for name in [*plugins.claims["operations"]]:
            if (call := _imported(name)) is not None:
                _calls[id(call)], found[id(call)] = call, pf.operations[name]
        HANDLERS.update(found)
        for withdrawn in HANDLERS.keys() - found.keys():
            del HANDLERS[withdrawn], _calls[withdrawn]
        _loaded_with[prefix] = plugins.changes, len(sys.modules)
