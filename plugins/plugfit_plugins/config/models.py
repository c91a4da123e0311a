"""The `model` key. An import path is the only way for a config to run Python."""

import contextlib
import functools
import importlib
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

import plugfit as pf

from ..formulas.model import in_terms_of_x
from ..readers.table import existing_file
from .columns import numbers_in
from .datasets import LabelledData, beside
from .files import MAX_BYTES
from .keys import at, check_options

_IMPORT_PATH = re.compile(r"(?P<module>.+\.py|\w[\w.]*):(?P<name>\w[\w.]*)")


def check_model(given: Any, key: str = "model") -> None:
    """What can be checked without the data, and without running any of the user's code."""
    if isinstance(given, list) and given:
        for place, part in enumerate(given):
            check_model(part, f"{key}[{place}]")
    elif not _import_path(given):
        if isinstance(given, Mapping):
            check_options(key, pf.models, given)
            if "model" in given:  # one that wraps another, and may need a column of the data
                return check_model(given["model"], f"{key}.model")
        with at(key):
            pf.as_model(given)


def built_model(
    given: Any, datasets: Sequence[LabelledData], folder: Path, inputs: list[Path]
) -> Any:
    """The model, as `fit` takes it. Files of code that it comes from are added to `inputs`."""
    model = _resolved(given, datasets, folder, inputs)
    for dataset in datasets:  # only a check: each data set's fit adapts the model to its own x
        if isinstance(dataset.data, pf.Data):
            pf.as_model(model, dataset.data.model_x, dataset.data.columns)
    return model


def _resolved(
    given: Any, datasets: Sequence[LabelledData], folder: Path, inputs: list[Path]
) -> Any:
    if isinstance(given, list):
        return [_resolved(part, datasets, folder, inputs) for part in given]
    if isinstance(given, Mapping) and "model" in given:
        columns = {option: _column(name, datasets) for option, name in _own_columns(given).items()}
        return {**given, **columns, "model": _resolved(given["model"], datasets, folder, inputs)}
    if path := _import_path(given):
        module = _imported(path["module"], folder)
        if file := getattr(module, "__file__", None):
            inputs.append(Path(file))
        return functools.reduce(_member, path["name"].split("."), module)
    return in_terms_of_x(given, datasets[0].x_names) if isinstance(given, str) else given


def _own_columns(given: Mapping[str, Any]) -> dict[str, str | int]:
    """The options of a model that name a column, such as a measured response."""
    options = getattr(pf.models[given.get("name", "")], "column_options", ())
    return {option: given[option] for option in options if type(given.get(option)) in (str, int)}


def columns_used_by(given: Any) -> list[str | int]:
    """Those that any part of the model names."""
    if isinstance(given, list):
        return [name for part in given for name in columns_used_by(part)]
    if isinstance(given, Mapping) and "model" in given:
        return [*_own_columns(given).values(), *columns_used_by(given["model"])]
    return []


def _column(name: str | int, datasets: Sequence[LabelledData]) -> Any:
    """A column of the data's file. Several data sets have one model, so theirs must agree."""
    tables = [dataset.table for dataset in datasets if dataset.table]
    if len(tables) < len(datasets):
        raise pf.InputError(f"{name!r:.100} would name a column, but no file is given.")
    first, *others = (numbers_in(table, table.name(name)) for table in tables)
    if not all(np.array_equal(first, other, equal_nan=True) for other in others):
        raise pf.InputError(
            f"The column {name!r} differs between the data sets, which share one model."
        )
    return first


def is_users_code(given: Any) -> bool:
    """Whether any part of the model is the user's Python, whose errors should show as they are."""
    if isinstance(given, list):
        return any(map(is_users_code, given))
    if isinstance(given, Mapping):
        return is_users_code(given.get("model"))
    return bool(callable(given) or _import_path(given))


def _import_path(given: Any) -> re.Match[str] | None:
    return _IMPORT_PATH.fullmatch(given.strip()) if isinstance(given, str) else None


def _member(owner: Any, name: str) -> Any:
    if not hasattr(owner, name):
        known = [n for n in dir(owner) if not n.startswith("_") and callable(getattr(owner, n))]
        raise pf.InputError(f"There is no function {name!r} there. {pf.suggest(name, known)}")
    return getattr(owner, name)


@contextlib.contextmanager
def _importing(name: str, folder: Path) -> Iterator[None]:
    sys.path.insert(0, place := str(folder.absolute()))
    importlib.invalidate_caches()
    try:
        yield
    except (Exception, SystemExit) as error:
        raise pf.InputError(f"Importing {name} raised {type(error).__name__}: {error}") from error
    finally:
        sys.path.remove(place)


def _imported(name: str, folder: Path) -> ModuleType:
    # A module beside the config is run afresh: another config may have its own of that name.
    file = beside(folder, name if name.endswith(".py") else f"{name}.py")
    if not name.endswith(".py") and not file.is_file():
        with _importing(name, folder):
            return importlib.import_module(name)
    source = existing_file(file, MAX_BYTES).read_bytes()
    module = ModuleType(f"plugfit_config_{file.stem}")
    module.__file__ = str(file)
    with _importing(name, file.parent):
        sys.modules[module.__name__] = module  # dataclasses look themselves up there
        try:
            exec(compile(source, file, "exec"), vars(module))
        finally:
            del sys.modules[module.__name__]  # so that workers are sent the code, not its name
    return module
