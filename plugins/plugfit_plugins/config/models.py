"""The `model` key. An import path is the only way for a config to run Python."""

import contextlib
import functools
import importlib
import re
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

import plugfit as pf

from ..formulas.model import in_terms_of_x
from ..readers.table import existing_file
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
        with at(key):
            pf.as_model(given)


def built_model(given: Any, dataset: LabelledData, folder: Path, inputs: list[Path]) -> Any:
    """The model. Files of code that it comes from are added to `inputs`."""
    if isinstance(given, list):
        given = [_resolved(part, dataset, folder, inputs) for part in given]
    model, data = _resolved(given, dataset, folder, inputs), dataset.data
    return pf.as_model(model, data.x) if isinstance(data, pf.Data) else model


def _resolved(given: Any, dataset: LabelledData, folder: Path, inputs: list[Path]) -> Any:
    if path := _import_path(given):
        module = _imported(path["module"], folder)
        if file := getattr(module, "__file__", None):
            inputs.append(Path(file))
        return functools.reduce(_member, path["name"].split("."), module)
    return in_terms_of_x(given, dataset.x_names) if isinstance(given, str) else given


def is_users_code(given: Any) -> bool:
    """Whether any part of the model is the user's Python, whose errors should show as they are."""
    parts = given if isinstance(given, list) else [given]
    return any(callable(part) or _import_path(part) for part in parts)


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
