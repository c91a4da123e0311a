"""Patterns such as "*_height", and a joint fit's plain names, as keys of start, bounds or such."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import plugfit as pf
from plugfit.inputs import Renamed, Roles

from .names import Names, Scope

# An exact name in one of these roles takes a parameter out of a pattern's in the first.
_OVERRULED_BY = {
    "start": ("fixed", "tied"),
    "bounds": ("fixed",),
    "fixed": ("tied", "priors"),
    "tied": ("fixed", "priors"),
    "priors": ("fixed", "tied"),
}


def _is_pattern(key: object) -> bool:
    return isinstance(key, str) and "*" in key


def matching(pattern: object, names: Iterable[str]) -> list[str]:
    """Those that a name or a pattern stands for."""
    regex = re.compile(re.escape(str(pattern)).replace(r"\*", ".*"))
    return [name for name in names if regex.fullmatch(name)]


def _matches(names: Names, role: str, pattern: str) -> Iterator[tuple[str, Scope]]:
    """The parameters that match; or if none does, the derived names. Brackets are an index."""
    stem, bracket, index = pattern.partition("[")
    for is_derived in False, True:
        found: dict[str, Scope] = {}
        for scope in names.scopes(is_derived):
            for own, name in scope.items():
                if matching(stem, (own, name)):
                    found.setdefault(name + bracket + index, scope)
        if found:
            yield from found.items()
            return
    known = pf.listed([*names.parameters, *names.derived], 12)
    raise pf.InputError(f"{role} has the pattern {pattern!r}, which matches none of {known}.")


def _in_scope(names: Names, role: str, value: Any, scope: Scope) -> Any:
    """In a joint fit, the plain names in a tie are those of the same data set."""
    return Renamed(value, scope) if role == "tied" and names.is_joint else value


def _exact(names: Names, role: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """The keys that are no patterns, with a plain derived name standing for each data set's own."""
    spread, exact = {}, {}
    for key, value in given.items():
        if names.is_joint and names.is_plain_derived(key):
            for scope in (scope for scope in names.scopes(True) if key in scope):
                spread[scope[key]] = _in_scope(names, role, value, scope)
        elif not _is_pattern(key):
            exact[key] = value
    return spread | exact


def spelled_out(names: Names, roles: Roles) -> dict[str, dict[str, Any]]:
    """With a key for each name that a pattern matches. A later pattern overrules an earlier."""
    exact = {role: _exact(names, role, given) for role, given in roles.items()}
    found = {}
    for role, given in roles.items():
        taken = {name for other in _OVERRULED_BY[role] for name in exact.get(other, ())}
        matched = {}
        for pattern in filter(_is_pattern, given):
            for name, scope in _matches(names, role, pattern):
                value = _in_scope(names, role, given[pattern], scope)
                is_own_source = role == "tied" and name in names.tie(name, value, roles).names
                if name not in taken and not is_own_source:
                    matched[name] = value
        found[role] = matched | exact[role]
    return found
