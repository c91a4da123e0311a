"""Describe the installed plugins."""

import inspect
import textwrap
from collections.abc import Iterable
from typing import Any

import plugfit as pf


def listing(kinds: Iterable[str]) -> str:
    """A line for each plugin of these kinds, and one for each that failed to load."""
    lines = []
    for kind in kinds:
        registry, rows = pf.REGISTRIES[kind], []
        for name in registry:
            try:
                rows.append((name, registry.package(name), ", ".join(_options(kind, name))))
            except pf.PluginError as error:
                rows.append((name, "unusable", str(error).partition("\n")[0] * (name in registry)))
        widths = [max((len(row[place]) for row in rows), default=0) for place in (0, 1)]
        lines += [
            kind,
            *(f"  {a:{widths[0]}}  {b:{widths[1]}}  {c}".rstrip() for a, b, c in rows),
            "",
        ]
    if errors := pf.load_errors():
        lines += ["failed to load", *(f"  {plugin}: {why}" for plugin, why in errors.items())]
    return "\n".join(lines).rstrip()


def description(name: str) -> str:
    """The docstring and the options of every plugin of this name."""
    kinds = [kind for kind, registry in pf.REGISTRIES.items() if name in registry]
    if not kinds:
        known = {*pf.REGISTRIES, *(n for registry in pf.REGISTRIES.values() for n in registry)}
        broken = "".join(
            f"\n{plugin} failed to load: {e}" for plugin, e in pf.load_errors().items()
        )
        raise pf.InputError(
            f"There is no plugin {name!r}. {pf.suggest(name, sorted(known))}{broken}"
        )
    return "\n\n".join(_described(kind, name) for kind in kinds)


def _described(kind: str, name: str) -> str:
    registry = pf.REGISTRIES[kind]
    # A base class of its own package documents the options that it brings.
    texts = [
        inspect.cleandoc(base.__doc__)
        for base in registry[name].__mro__
        if base.__doc__ and (base is registry[name] or "Options:" in base.__doc__)
    ]
    texts.append(f"Defaults: {', '.join(_options(kind, name)) or 'it has no options'}")
    body = textwrap.indent("\n\n".join(texts), "  ")
    return f"{name}: {kind.removesuffix('s')} from {registry.package(name)}\n\n{body}"


def _options(kind: str, name: str) -> list[str]:
    arguments = list(inspect.signature(pf.REGISTRIES[kind][name]).parameters.values())
    return [_option(a) for a in arguments[2 if kind == "objectives" else 0 :]]  # model and data


def _option(argument: Any) -> str:
    is_required = argument.default is argument.empty
    return argument.name if is_required else f"{argument.name}={argument.default!r}"
