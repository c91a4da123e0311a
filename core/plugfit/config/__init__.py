"""Run a whole analysis from a config: check all of it, fit, resample and write the outputs."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..arrays import named_predictors
from ..errors import InputError
from ..fitting import fit_joint, minimize
from ..options import objective_for
from ..part import FROM_USER
from ..registry import objectives
from ..result import Result
from ..table import existing_file
from . import source
from .datasets import DATA_KEYS, sources
from .keys import at, check_options, fault, located, section
from .models import built_model, check_model, is_users_code
from .options import FIT_KEYS, fit_options, resample_options
from .outputs import Outputs

_KEYS = ("model", "data", "objective", "shared", "resample", "output", *FIT_KEYS, *DATA_KEYS)
# How the messages of `fit` about one parameter open.
_ABOUT_PARAMETER = re.compile(r"(start|bounds|fixed|tied|priors)(?: names |\[)'([^']*)'")


def run(config: str | os.PathLike[str] | Mapping[str, Any], /, **changes: Any) -> Result:
    """Fit as a config says, and return the Result, with any resampling in `.samples`.

    Args:
        config: a TOML, YAML or JSON file, whose paths are relative to itself, or a dict.
        changes: keys to set for this run. A dict is merged into the config's own `start`,
            `bounds`, `fixed`, `tied`, `priors` or `output`.
    """
    folder, inputs = Path(), []
    if not isinstance(config, Mapping):
        path = existing_file(config, source.MAX_BYTES)
        config, folder, inputs = source.load(path), path.parent, [path]
        if not isinstance(config, Mapping):
            raise InputError(f"{path.name} must hold keys such as model and data.")
    source.check_size([dict(config), changes])
    entries = section("", config, _KEYS)
    for key, change in section("", changes, _KEYS).items():
        is_merged = key in ("start", "bounds", "fixed", "tied", "priors", "output")
        entries[key] = (
            section(key, entries[key]) | section(key, change)
            if is_merged and key in entries
            else change
        )
    return _run(entries, folder, inputs)


def _run(config: Mapping[str, Any], folder: Path, inputs: list[Path]) -> Result:
    if "model" not in config:
        raise fault("model", 'It is missing. Give a formula such as "a*exp(-x/tau)", or a name.')
    check_model(config["model"])
    check_options("objective", objectives, objective := config.get("objective"), skip=2)
    options = fit_options(config)
    if "resample" in config:
        resampler, keywords = resample_options(config["resample"], options)
    outputs = Outputs(config.get("output", {}), folder)
    found = sources(config, folder)
    shared = _shared(config, is_joint="" not in found)

    datasets = {label: one.load() for label, one in found.items()}
    first = next(iter(datasets.values()))
    for label, one in datasets.items():
        if named_predictors(one.data.x).keys() != named_predictors(first.data.x).keys():
            raise fault(f"{found[label].key}.x", "Give every data set the same predictors.")
    with at("model"):
        model = built_model(config["model"], first, folder, inputs)
    outputs.protect([*inputs, *(one.file for one in found.values() if one.file)])
    with at("objective"):
        built = [objective_for(objective, model, one.data) for one in datasets.values()]
    try:
        if "" in datasets:
            result = minimize(built[0], **options)
        else:
            data = {label: one.data for label, one in datasets.items()}
            result = fit_joint(model, data, shared=shared, objective=objective, **options)
    except InputError as error:
        if about := _ABOUT_PARAMETER.match(str(error)):
            raise located(error, ".".join(about.groups())) from None
        raise
    except (ValueError, TypeError, IndexError) as error:
        if hasattr(error, FROM_USER) and not is_users_code(config["model"]):
            raise fault("model", f"It cannot take these parameters and data: {error}") from error
        raise
    if "resample" in config:
        result = result.with_samples(result.resample(resampler, **keywords))
    outputs.write(result, first.labels)
    return result


def _shared(config: Mapping[str, Any], is_joint: bool) -> list[str]:
    shared = config.get("shared", [])
    shared = [shared] if isinstance(shared, str) else shared
    if not isinstance(shared, list | tuple) or not all(isinstance(name, str) for name in shared):
        raise fault("shared", f"Give a list of parameters' names, not {shared!r:.100}.")
    if shared and not is_joint:
        raise fault("shared", "There is only one data set. Give several, or remove this key.")
    return list(shared)
