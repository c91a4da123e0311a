"""The `output` key: check where files will go before the fit, and write them after it."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import plugfit as pf

from ..kit.writing import atomically
from .datasets import beside
from .keys import at, fault, section

_FILES = ("save", "csv", "latex", "html", "plot")
_LABELS = ("xlabel", "ylabel")


class Outputs:
    """The files that a config asks for. Making it checks that each can be written."""

    def __init__(self, given: Any, folder: Path) -> None:
        given = section("output", given, (*_FILES, *_LABELS, "plot_options"))
        self._labels = {key: given[key] for key in _LABELS if key in given}
        for key, label in self._labels.items():
            if not isinstance(label, str) or "plot" not in given:
                raise fault(f"output.{key}", "A label must be text, and needs a plot to go on.")
        self._options = _plot_options(given)
        self._paths: dict[str, Path] = {}
        for key in (key for key in _FILES if key in given):
            with at(f"output.{key}"):
                path = beside(folder, given[key])
                _check_writable(path)
                if key == "plot":
                    _check_picture_format(path)
                if any(_are_one(path, other) for other in self._paths.values()):
                    raise pf.InputError(f"Another output goes to {path} too. Choose another name.")
                self._paths[key] = path

    def protect(self, inputs: Iterable[Path]) -> None:
        """Refuse an output that would overwrite one of these files."""
        for source in inputs:
            for key, path in self._paths.items():
                if _are_one(path, source):
                    raise fault(
                        f"output.{key}", f"It would overwrite the input {source}. Rename it."
                    )

    def write(self, result: pf.Result | pf.Fits, columns: Mapping[str, str]) -> None:
        """Write them all. `columns` names those of x and y, for the axes of a plot."""
        labels = {f"{axis}label": columns[axis] for axis in "xy" if axis in columns} | self._labels
        for key, path in self._paths.items():
            with at(f"output.{key}"):
                if key == "plot":
                    figure = self._figure(result, labels)
                    with atomically(path) as file:
                        figure.savefig(file, format=path.suffix[1:].lower())
                elif key == "html":
                    assert isinstance(result, pf.Result)
                    result.html(path, **labels | self._options)
                elif key == "csv":
                    result.to_csv(path)
                elif key == "latex":
                    _write_latex(result, path)
                else:
                    result.save(path)

    def _figure(self, result: pf.Result | pf.Fits, labels: Mapping[str, str]) -> Any:
        from ..views.plot_batch import asks_for_parameters

        if asks_for_parameters(self._options):  # whose axes are not those of the data
            labels = self._labels
        return result.plot(pyplot=False, **{**labels, **self._options})


def _plot_options(given: Mapping[str, Any]) -> dict[str, Any]:
    """Checked before the fit, as far as they can be."""
    if "plot_options" not in given:
        return {}
    from ..views.drawing.fit_options import FitOptions
    from ..views.plot_batch import BatchOptions, asks_for_parameters

    options = given["plot_options"]
    with at("output.plot_options"):
        if not isinstance(options, Mapping) or not given.keys() & {"plot", "html"}:
            raise pf.InputError('Give options such as {kind = "bode"}, and a plot for them.')
        for name in options.keys() & {"ax", "pyplot"}:
            raise pf.InputError(f"{name} is for a figure in Python. Leave it out.")
        if asks_for_parameters(options):
            BatchOptions.of({name: own for name, own in options.items() if name != "kind"})
        else:
            FitOptions.of(options)
    return dict(options)


def _write_latex(result: pf.Result | pf.Fits, path: Path) -> None:
    """With the derived quantities, and the intervals of any samples that were asked for."""
    if isinstance(result, pf.Fits):
        result.to_latex(path, derived=result.derived_names)
    else:
        result.to_latex(path, intervals="symmetric" if result.samples is None else "samples")


def _are_one(a: Path, b: Path) -> bool:
    return a.samefile(b) if a.exists() and b.exists() else a.resolve() == b.resolve()


def _check_writable(path: Path) -> None:
    if not path.parent.is_dir():
        raise pf.InputError(f"There is no folder {str(path.parent)!r}. Create it first.")
    if path.is_dir():
        raise pf.InputError(f"{path} is a folder. Give the name of a file.")
    if not os.access(path.parent, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
        raise pf.InputError(f"There is no permission to write {path}. Choose another place.")


def _check_picture_format(path: Path) -> None:
    from matplotlib.backend_bases import FigureCanvasBase

    suffixes = [f".{name}" for name in FigureCanvasBase.get_supported_filetypes()]
    if path.suffix.lower() not in suffixes:
        hint = pf.suggest(path.suffix, suffixes)
        raise pf.InputError(f"The suffix of {path.name} names no picture format. {hint}")
