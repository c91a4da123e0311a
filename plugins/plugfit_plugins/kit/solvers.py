"""For a plugin that calls a fit's model itself, and should get the curve that was fitted."""

from typing import TypeVar

from plugfit.cost import Evaluator

Item = TypeVar("Item")


def as_fitted(item: Item, evaluator: Evaluator) -> Item:
    """A model or an objective, whose solvers are accurate if the evaluator's were."""
    if not evaluator.tolerance:
        return item
    from ..engines.compiled.solvers.reference import accurate

    return accurate(item)
