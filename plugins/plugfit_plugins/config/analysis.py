"""The steps of an analysis, in order. Every key is checked before any data are read."""

import contextlib
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, cast

import plugfit as pf
from plugfit.errors import is_users
from plugfit.inputs import named_predictors, objective_for
from plugfit.protocols import FilePath

from ..readers.table import existing_file
from . import files
from .datasets import DATA_KEYS, DataEntry, LabelledData, data_entries
from .keys import at, check_options, fault, located, section
from .many import LongTable, WideTable
from .models import built_model, check_model, columns_used_by, is_users_code
from .options import FIT_KEYS, fit_options, resample_options
from .outputs import Outputs

_KEYS = ("model", "data", "objective", "shared", "resample", "output", *FIT_KEYS, *DATA_KEYS)
_MERGED_KEYS = ("start", "bounds", "fixed", "tied", "priors", "output")  # a change adds to these
# How the messages of `fit` about one parameter open.
_ABOUT_PARAMETER = re.compile(r"(start|bounds|fixed|tied|priors)(?: names |\[)'([^']*)'")


def run(config: FilePath | Mapping[str, Any], changes: Mapping[str, Any]) -> Any:
    """For `plugfit.run`."""
    folder, inputs = Path(), []
    if not isinstance(config, Mapping):
        path = existing_file(config, files.MAX_BYTES)
        config, folder, inputs = files.load(path), path.parent, [path]
        if not isinstance(config, Mapping):
            raise pf.InputError(f"{path.name} must hold keys such as model and data.")
    files.check_size([dict(config), changes])
    entries = section("", config, _KEYS)
    for key, change in section("", changes, _KEYS).items():
        if key in _MERGED_KEYS and key in entries:
            change = section(key, entries[key]) | section(key, change)
        entries[key] = change
    return _run(entries, folder, inputs)


def _run(config: Mapping[str, Any], folder: Path, inputs: list[Path]) -> Any:
    if "model" not in config:
        raise fault("model", 'It is missing. Give a formula such as "a*exp(-x/tau)", or a name.')
    check_model(config["model"])
    check_options("objective", pf.objectives, objective := config.get("objective"), skip=2)
    options = fit_options(config)
    if "resample" in config:
        resampler, keywords = resample_options(config["resample"], options)
    outputs = Outputs(config.get("output", {}), folder)
    found = data_entries(config, folder)
    with at("model"):
        of_model = columns_used_by(config["model"])
    shared, datasets = _shared(config), _loaded(found, of_model)
    first = next(iter(datasets.values()))
    is_one_fit = bool(shared) or isinstance(first.data, pf.Data)
    if shared and "" in datasets and isinstance(first.data, pf.Data):
        raise fault("shared", "There is only one data set. Give several, or remove this key.")
    if not is_one_fit:
        _refuse_for_many_fits(config)
    with at("model"):
        model = built_model(config["model"], [*datasets.values()], folder, inputs)
    outputs.protect([*inputs, *(one.file for one in found.values() if one.file)])
    with _locating_faults(config["model"]):
        result = _fitted(model, objective, datasets, shared, options)
    if "resample" in config:
        result = result.with_samples(result.resample(resampler, **keywords))
    outputs.write(result, first.labels)
    return result


def _fitted(
    model: Any,
    objective: Any,
    datasets: Mapping[str, LabelledData],
    shared: list[str],
    options: dict[str, Any],
) -> Any:
    data = {label: one.data for label, one in datasets.items()}
    if isinstance(table := data.get(""), LongTable | WideTable):
        return table.fit(model, shared, options | {"objective": objective})
    with at("objective"):
        built = [objective_for(objective, model, cast(pf.Data, one)) for one in data.values()]
    if "" in data:
        return pf.minimize(built[0], **options)
    return pf.fit_joint(model, data, shared=shared, objective=objective, **options)


def _refuse_for_many_fits(config: Mapping[str, Any]) -> None:
    reason = "It is for one fit, and here each data set has its own. Remove it, or give shared."
    for key in {"resample", "scatter"} & config.keys():
        raise fault(key, reason)
    if config.get("output", {}).get("html"):
        raise fault("output.html", reason)


def _loaded(entries: Mapping[str, DataEntry], of_model: list[str | int]) -> dict[str, LabelledData]:
    datasets = {label: entry.load(of_model) for label, entry in entries.items()}
    predictors = None
    for label, (data, *_) in datasets.items() if "" not in datasets else ():
        if not isinstance(data, pf.Data):
            raise fault(entries[label].key, "A table of many data sets must be the only one.")
        if (own := named_predictors(data.x).keys()) != (predictors := predictors or own):
            raise fault(f"{entries[label].key}.x", "Give every data set the same predictors.")
    return datasets


@contextlib.contextmanager
def _locating_faults(model: Any) -> Iterator[None]:
    """Have an error of the fit itself name the key that caused it, where that can be told."""
    try:
        yield
    except pf.InputError as error:
        if about := _ABOUT_PARAMETER.match(str(error)):
            raise located(error, ".".join(about.groups())) from None
        raise
    except (ValueError, TypeError, IndexError) as error:
        if is_users(error) and not is_users_code(model):
            raise fault("model", f"It cannot take these parameters and data: {error}") from error
        raise


def _shared(config: Mapping[str, Any]) -> list[str]:
    shared = config.get("shared", [])
    shared = [shared] if isinstance(shared, str) else shared
    if not isinstance(shared, list | tuple) or not all(isinstance(name, str) for name in shared):
        raise fault("shared", f"Give a list of parameters' names, not {shared!r:.100}.")
    return list(shared)
