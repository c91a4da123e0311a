"""Results as tables and files for other programs."""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np

import plugfit as pf
from plugfit.inputs import elements
from plugfit.protocols import FilePath
from plugfit.verdict import DOUBTS

from .kit.writing import atomically, write_csv
from .report.layout import flattened


def columns_of_fits(fits: pf.Fits) -> dict[str, Any]:
    """Flat arrays by name: each parameter and its error, the statistics and the verdict."""
    found = {}
    for name in fits.values:
        values, errors = np.asarray(fits.values[name]), np.asarray(fits.errors[name])
        names = elements(name, values.shape[len(fits.shape) :])
        for place, element in enumerate(names):
            found[element] = values.reshape(-1, len(names))[:, place]
            found[f"{element}_error"] = errors.reshape(-1, len(names))[:, place]
    return found | statistics_of_fits(fits, found)


def statistics_of_fits(fits: pf.Fits, taken: Collection[str]) -> dict[str, Any]:
    """The columns that follow the parameters', under names that are not `taken`."""
    kinds, which = np.unique(fits.doubts.ravel(), return_inverse=True)
    words = ["; ".join(d.title for bits, d in DOUBTS.items() if kind & bits) for kind in kinds]
    extras = {"cost": fits.cost, "dof": fits.dof, "p_value": fits.p_value, "ok": fits.ok}
    extras["flags"] = np.array(words, object)[which]
    return {f"fit_{n}" if n in taken else n: column.ravel() for n, column in extras.items()}


def to_csv(item: pf.Result | pf.Fits | pf.Samples, path: FilePath) -> None:
    """A row for each parameter of a result, each fit of a batch, or each draw."""
    if isinstance(item, pf.Result):
        names, values, errors = zip(*flattened(item.values, item.errors), strict=True)
        write_csv(path, {"name": names, "value": values, "error": errors})
    elif isinstance(item, pf.Fits) and item.coords:
        labels, columns = index_of(item).to_frame(), item.columns()
        named = {f"{n}_label" if n in columns else str(n): labels[n].to_numpy() for n in labels}
        write_csv(path, named | columns)
    else:
        write_csv(path, item.columns())


def index_of(fits: pf.Fits) -> Any:
    """pandas' index of the fits: their labels or coordinates, or else their places."""
    import pandas

    if fits.labels is not None:
        (by,) = fits.coords
        index = pandas.Index(fits.labels)  # of several levels, if the labels are tuples
        return index.set_names(by) if isinstance(by, tuple) or index.nlevels == 1 else index
    axes = [*fits.coords.values()] or [np.arange(length) for length in fits.shape]
    names = [*fits.coords] or None
    if len(axes) > 1:
        return pandas.MultiIndex.from_product(axes, names=names)
    return pandas.Index(axes[0], name=names[0]) if names else None


def to_pandas(samples: pf.Samples) -> Any:
    """A table with a row for each draw."""
    import pandas

    index = None
    if samples.chain_count:
        axes = range(samples.chain_count), range(len(samples) // samples.chain_count)
        index = pandas.MultiIndex.from_product(axes, names=["chain", "draw"])
    return pandas.DataFrame(samples.columns(), index)


def to_arviz(samples: pf.Samples) -> Any:
    """An xarray Dataset, which every function of ArviZ takes."""
    try:
        import arviz
    except ImportError:
        raise pf.InputError("to_arviz needs ArviZ: pip install arviz") from None
    chains = (
        samples.chains if samples.chain_count else {n: d[None] for n, d in samples.draws.items()}
    )
    dataset = arviz.convert_to_dataset({n: c for n, c in chains.items() if np.ptp(c)})
    if samples.divergences is not None:
        dataset.attrs["divergences"] = samples.divergences
    return dataset


def write_text(text: str, path: FilePath) -> None:
    """Whole or not at all, in UTF-8."""
    with atomically(path) as file:
        file.write(text.encode())


@pf.hookimpl
def plugfit_tools() -> dict[str, Callable[..., Any]]:
    return {
        "export.columns_of_fits": columns_of_fits,
        "export.to_arviz": to_arviz,
        "export.to_csv": to_csv,
        "export.to_pandas": to_pandas,
        "export.write_text": write_text,
    }
