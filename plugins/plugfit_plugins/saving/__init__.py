"""Save and load results, batches and samples. docs/saving.md describes the format."""

from collections.abc import Callable
from typing import Any

import numpy as np

import plugfit as pf
from plugfit.protocols import FilePath

from . import archive
from .content import content_of
from .migration import migrated
from .restoring import restored
from .validation import validate


def save(item: pf.Result | pf.Fits | pf.Samples, path: FilePath) -> None:
    """For the method `save` of each."""
    with np.errstate(all="ignore"):
        content = content_of(item)
    archive.write(path, content)


def load(path: FilePath, model: Any) -> pf.Result | pf.Fits | pf.Samples:
    """For `plugfit.load`."""
    try:
        item = restored(migrated(archive.read(path)), model)
        with np.errstate(all="ignore"):
            validate(item)
    except (pf.InputError, pf.PluginError):
        raise
    except PermissionError as error:
        raise pf.InputError(f"{path} cannot be read: {error.strerror}.") from None
    except Exception as error:
        raise pf.InputError(
            f"{path} is damaged, or is not a file that plugfit saved ({type(error).__name__}: "
            f"{error})."
        ) from error
    return item


@pf.hookimpl
def plugfit_tools() -> dict[str, Callable[..., Any]]:
    return {"saving.load": load, "saving.save": save}
