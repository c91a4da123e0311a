"""plugfit's exceptions and its warning, and the pieces that their messages share."""

import difflib
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

_FROM_USER = "_raised_by_users_function"


class InputError(ValueError):
    """Bad input. The message names the argument, the rows and the remedy."""


class PluginError(Exception):
    """A plugin is missing, broken or in a clash with another."""


class UnknownPlugin(PluginError, InputError, KeyError):
    """No plugin has this name: a slip of the user's, or a package that is not installed."""

    __str__ = Exception.__str__


class ModelFailure(Exception):
    """Raise this in a model that cannot be evaluated at these values. The fit steps back."""


class FitWarning(UserWarning):
    """A result is not `ok`."""


def mark_as_users(error: Exception) -> None:
    """Have an exception from the user's own function pass through every plugin unchanged."""
    setattr(error, _FROM_USER, True)


def is_users(error: BaseException) -> bool:
    """Whether the user's own function raised it."""
    return _FROM_USER in vars(error)


def warn_unless_ok(flags: Sequence[str], stacklevel: int) -> None:
    """Warn of any flags. `stacklevel` counts from the caller, as `warnings.warn` does."""
    if flags:
        warnings.warn(" ".join(flags), FitWarning, stacklevel=stacklevel + 1)


def suggest(name: object, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest match, and the choices."""
    known = list(known)
    by_lower = {choice.lower(): choice for choice in known}
    near = difflib.get_close_matches(str(name)[:200].lower(), by_lower, n=1, cutoff=0.5)
    hint = f"Did you mean {by_lower[near[0]]!r}? " if near else ""
    return f"{hint}The choices are {listed(known, 30)}." if known else "There are none to choose."


def listed(items: Iterable[object], most: int = 6) -> str:
    """'a, b and c', cut short if long."""
    words = [str(item) for item in items]
    if len(words) > most:
        return f"{', '.join(words[:most])} and {len(words) - most} more"
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def counted(count: int, noun: str) -> str:
    """'1 row' or '3 rows'."""
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def rows_where(bad: ArrayLike) -> str:
    """'rows 3 and 7 (counting from 0)', for a boolean array."""
    count, first = np.count_nonzero(bad), np.argwhere(np.atleast_1d(bad))[:6].tolist()
    places = [place[0] if len(place) == 1 else tuple(place) for place in first]
    text = listed(places) if count <= 6 else f"{', '.join(map(str, places))} and {count - 6} more"
    return f"{'row' if count == 1 else 'rows'} {text} (counting from 0)"


def shown(values: Mapping[str, Any]) -> str:
    """'amp=5, tau=2'."""
    pairs = (f"{name}={np.asarray(v).tolist()}".removesuffix(".0") for name, v in values.items())
    return ", ".join(pairs)[:1000]
