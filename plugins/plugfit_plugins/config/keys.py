"""Checks whose errors say where in a config the fault lies."""

import contextlib
import inspect
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import plugfit as pf
from plugfit.registry import Registry


def located(error: Exception, key: str) -> Exception:
    """The same error, opening with the key's path. It has the attributes `key` and `reason`."""
    kind = type(error) if isinstance(error, pf.PluginError) else pf.InputError
    placed = kind(f"{key}: {error}")
    vars(placed).update(key=key, reason=str(error))
    return placed


def fault(key: str, reason: str) -> Exception:
    """An InputError about this key, to be raised."""
    return located(pf.InputError(reason), key)


@contextlib.contextmanager
def at(key: str) -> Iterator[None]:
    """Blame this key for what goes wrong inside, unless a deeper one has been blamed."""
    try:
        yield
    except (pf.PluginError, TypeError, ValueError, OverflowError, OSError) as error:
        if hasattr(error, "key"):
            raise
        raise located(error, key) from error.__cause__


def section(key: str, given: Any, known: Collection[str] | None = None) -> dict[str, Any]:
    """A table of named entries, without those left empty."""
    if not isinstance(given, Mapping):
        raise fault(key, f"Give a table of names and values, not {given!r:.100}.")
    for name in given:
        if isinstance(name, str) and (known is None or name in known):
            continue
        path = f"{key}.{name}".removeprefix(".")
        if not isinstance(name, str):
            raise fault(path, "A key must be text. Put it in quotes.")
        raise fault(path, f"There is no such key. {pf.suggest(name, known or ())}")
    return {name: value for name, value in given.items() if value is not None}


def numeric(key: str, given: Any) -> Any:
    """A number, or nested lists of them. Text such as "inf" counts, since JSON has no infinity."""
    if type(given) in (float, int):
        return given
    if isinstance(given, list | tuple):
        kind = tuple if isinstance(given, tuple) else list
        return kind(
            item if type(item) is float or item is None else numeric(f"{key}[{place}]", item)
            for place, item in enumerate(given)
        )
    if isinstance(given, str):
        with contextlib.suppress(ValueError):
            return float(given)
    if isinstance(given, str | bool | Mapping):
        raise fault(key, f"Give a number, not {given!r:.100}.")
    return given


def whole_number(given: Any) -> Any:
    """1e4 as the whole number that it means."""
    if isinstance(given, bool):
        raise pf.InputError(f"Give a whole number, not {given}.")
    return int(given) if isinstance(given, float) and given.is_integer() else given


def check_options(
    key: str, registry: Registry, given: Any, skip: int = 0, also: Collection[str] = ()
) -> None:
    """Check a plugin's name and those of its options, which follow `skip` other arguments."""
    name = given.get("name") if isinstance(given, Mapping) else given
    if isinstance(name, str):
        with at(key if name is given else f"{key}.name"):
            options = list(inspect.signature(registry[name]).parameters.values())[skip:]
        if name is not given and all(option.kind is not option.VAR_KEYWORD for option in options):
            section(key, given, ("name", *also, *(option.name for option in options)))
