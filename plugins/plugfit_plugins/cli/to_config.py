"""Turn the command's options into a config, and a config's keys back into options."""

import json
import os
import re
from argparse import Namespace
from collections.abc import Callable, Iterable
from typing import Any

import plugfit as pf
from plugfit.inputs import PER_ROW

from .arguments import OUTPUTS, PARAMETERS, READING


def fit_config(arguments: Namespace) -> dict[str, Any]:
    """The config that the options of `plugfit fit` stand for."""
    given = {name: value for name, value in vars(arguments).items() if value is not None}
    data = reading(arguments) | _pick(given, *PER_ROW[1:], "mask", "nan_policy")
    data |= {
        key: given[key] if given[key][1:] else given[key][0]
        for key in _pick(given, "file", "x", "y", "by")
    }
    if "ranges" in given:
        data["ranges"] = [_range(text) for text in given["ranges"]]
    if "support" in given:
        ranges = [_range(text) for text in given["support"]]
        data["support"] = ranges if ranges[1:] else ranges[0]
    if "columns" in given:
        pairs = (text.partition("=") for text in given["columns"])
        data["columns"] = {name.strip(): (column or name).strip() for name, _, column in pairs}
    config = {"data": data, **changes(arguments)}
    config |= _pick(given, "model", "max_evaluations", "workers")
    config |= _pick(given, "constraints", "penalty", "scatter")
    if "shared" in given:
        config["shared"] = [name for names in given["shared"] for name in _split(names)]
    for role in _pick(given, *PARAMETERS):
        config[role] = _assignments(f"--{role}", given[role], _PARSERS.get(role, _value))
    if "optimizer" in given:
        config["optimizer"] = list(map(_plugin, given["optimizer"]))
    config |= {key: _plugin(given[key]) for key in _pick(given, "objective", "resample")}
    if "draws" in given:
        if "resample" not in config:
            raise pf.InputError("--draws needs --resample, such as --resample bootstrap.")
        config["resample"]["draws"] = given["draws"]
    return config


def changes(arguments: Namespace) -> dict[str, Any]:
    """The options that `run` has too. Their paths are relative to here, not to the config."""
    paths = {key: getattr(arguments, key) for key in OUTPUTS}
    output = {
        key: path and os.path.abspath(path) for key, path in paths.items() if path is not None
    }
    if arguments.plot_option:
        output["plot_options"] = _assignments("--plot-option", arguments.plot_option, _value)
    return {"seed": arguments.seed, "output": output}


def reading(arguments: Namespace) -> dict[str, Any]:
    """The keys that tell the reader how to read a file."""
    given = {key: value for key in READING if (value := getattr(arguments, key)) is not None}
    parsers = {"reader": _plugin, "table": _value}
    return {key: parsers[key](value) if key in parsers else value for key, value in given.items()}


def option_for(key: str) -> str:
    """How a message about a config's key opens on the command line."""
    name = re.sub(r"^(data|output)\b\.?", "", key).partition(".")[0].partition("[")[0]
    return "" if name in ("", "file") else f"--{name.replace('_', '-')}: "


def _pick(given: dict[str, Any], *keys: str) -> dict[str, Any]:
    return {key: given[key] for key in keys if key in given}


def _split(text: str) -> list[str]:
    """At the commas outside brackets."""
    parts, depth = [""], 0
    for character in text:
        depth += (character in "([{") - (character in ")]}")
        if character == "," and not depth:
            parts.append("")
        else:
            parts[-1] += character
    return [part.strip() for part in parts]


def _value(text: str) -> Any:
    """A number, a list, true or false, or else text."""
    for parse in json.loads, float:
        try:
            return parse(text)
        except ValueError:
            continue
    return text


def _range(text: str) -> list[Any]:
    ends = re.split(r"[:,]", text.strip("()[] "))
    if len(ends) != 2:
        raise pf.InputError(f"{text!r} is no range. Give LOW:HIGH, such as 0:10, or 0: if open.")
    return [None if end.strip().lower() in ("", "none") else end.strip() for end in ends]


def _plugin(text: str) -> dict[str, Any]:
    name, _, options = text.partition(":")
    return {"name": name.strip()} | _assignments(name, [options] if options else [], _value)


def _items(text: str, parse: Callable[[str], Any]) -> list[str]:
    """A prior's commas part its options, and a range may have one of its own."""
    if parse is _range:
        return re.split(r",(?=[^,=]*=)", text)
    return [text] if parse is _plugin else _split(text)


def _assignments(owner: str, texts: Iterable[str], parse: Callable[[str], Any]) -> dict[str, Any]:
    values = {}
    for text in texts:
        for item in _items(text, parse):
            name, sign, value = (part.strip() for part in item.partition("="))
            if not (name and sign and value):
                raise pf.InputError(f"{owner} takes NAME=VALUE, not {item!r}.")
            if name in values:
                raise pf.InputError(f"{owner} gives {name} twice. Remove one.")
            values[name] = parse(value)
    return values


_PARSERS: dict[str, Callable[[str], Any]] = {"bounds": _range, "tied": str, "priors": _plugin}
