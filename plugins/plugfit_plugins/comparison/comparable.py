"""Likelihoods can be ranked only if they are of the same observations, measured alike."""

from collections.abc import Mapping
from typing import Any

import numpy as np

import plugfit as pf
from plugfit.inputs import data_of, named_predictors, offers

from ..saving.saved_dataset import SavedDataset


def check_comparable(results: Mapping[str, pf.Result]) -> None:
    """Raise InputError unless these are results whose likelihoods can be ranked."""
    for name, result in results.items():
        if not isinstance(result, pf.Result):
            raise pf.InputError(
                f"compare takes results of fits, and {name} is a {type(result).__name__}."
            )
        if result.aic is None:
            raise pf.InputError(
                f'{name} has no likelihood, so it cannot be compared. For outliers use "mixture".'
            )
    (first_name, first), *others = results.items()
    for name, result in others:
        mine, theirs = _observations(first), _observations(result)
        if len(mine) != len(theirs) or not all(map(np.array_equal, mine, theirs)):
            raise pf.InputError(
                f"{first_name} and {name} are fits to different data, so they cannot be compared."
            )
        measures, other_measures = _measures(first), _measures(result)
        if measures != other_measures:
            raise pf.InputError(
                f"{first_name} has a likelihood of {pf.listed(measures)} and {name} one of "
                f"{pf.listed(other_measures)}. These cannot be ranked: use objectives of one kind."
            )


def _observations(result: pf.Result) -> list[Any]:
    found: list[Any] = []
    for objective, _ in result.datasets:
        if (data := data_of(objective)) is None:
            found.append(result.points)
        elif data.y is None:
            found += [*named_predictors(data.x).values(), data.support]
        else:
            found += data.y, data.trials, data.censored
    return found


def _class_of(objective: object) -> type:
    """A loaded result has only the name of its objective."""
    if isinstance(objective, SavedDataset):
        name = objective.content["objective"].partition(" (from ")[0]
        return pf.objectives.get(name, SavedDataset)
    return type(objective)


def _measures(result: pf.Result) -> list[str]:
    """What each data set's likelihood is of."""
    found = []
    for objective, _ in result.datasets:
        can = offers(objective)
        kind = _class_of(objective)
        usual = "values of y" if hasattr(kind, "normalization") else kind.__name__
        found.append(can.measure or usual)
    return found
