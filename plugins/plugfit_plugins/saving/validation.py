"""Use a loaded object once in each way, so that a malformed file is refused at once."""

import contextlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import plugfit as pf

from .restoring import SavedSamples
from .saved_dataset import SavedDataset
from .saved_result import SavedResult

_Uses = Iterator[Callable[[], Any]]


def _evaluate(dataset: SavedDataset, result: SavedResult) -> None:
    content = dataset.content
    if not isinstance(content["label"], str) or not np.isscalar(content["divisor"] + 0.0):
        raise TypeError("a data set's label or divisor is of the wrong type")
    if not {*content["model_parameters"]} <= content["names"].keys():
        raise KeyError("a model's parameter is not one of the fit's")
    if dataset.given_model is None:  # one that was given is no part of the file
        np.asarray(dataset.at()(result.values), complex)


def _uses_of_result(result: SavedResult) -> _Uses:
    yield lambda: (result.aic, result.bic, result.correlation)
    yield lambda: result.derive(lambda **values: sum(map(np.sum, values.values())))
    for name in dict.fromkeys([*result.names, *result.values]):
        yield partial(result.interval, name)
    for dataset, _ in result.datasets:
        yield partial(result.smooth_band, dataset=dataset.content["label"])
        yield partial(result.band, dataset=dataset.content["label"])
        yield partial(_evaluate, dataset, result)
    if result.samples is not None:
        yield from _uses_of_samples(result.samples)


def _uses_of_samples(samples: pf.Samples) -> _Uses:
    yield partial(str, samples)
    yield lambda: (samples.covariance, samples.errors)
    yield lambda: samples.chains


def validate(item: pf.Fits | SavedResult | SavedSamples) -> None:
    """Raises anything if the item is malformed. What it properly refuses to do is no fault."""
    dict(**item.provenance)
    str(item)
    uses: list[Callable[[], Any]] = []
    if isinstance(item, pf.Fits):
        uses += [partial(len, item), item.columns, lambda: np.broadcast_to(item.ok, item.shape)]
        uses += [lambda: [value[item.ok] for value in item.values.values()]]
    elif isinstance(item, pf.Samples):
        uses += _uses_of_samples(item)
    if isinstance(result := item.result if isinstance(item, pf.Samples) else item, SavedResult):
        uses += _uses_of_result(result)
    for use in uses:
        with contextlib.suppress(pf.InputError, pf.PluginError):
            use()
