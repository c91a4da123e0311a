"""Conformance checks for plugin authors. One call is the whole of a test."""

from typing import Any

from .inputs.data import Data
from .inputs.model import ModelLike
from .protocols import Choice
from .registry.lookup import tools


def check_optimizer(optimizer: Any, within: float = 0.05) -> None:
    """Raise AssertionError, with every check that failed, unless an optimizer behaves as it should.

    It must find known minima on both engines, in any units, on a bound and beside a region where
    the model fails; keep to the budget; and repeat under a seed. What its `needs` rule out is left
    out.

    Args:
        optimizer: a class, an instance, a name, or a dict of a name and options.
        within: how many errors from a minimum count as having found it.
    """
    tools["conformance.check_optimizer"](optimizer, within)


def check_sampler(sampler: Any, draws: int = 10_000) -> None:
    """The same for a resampler that draws from the posterior. So many draws must follow exactly
    known ones: correlated, skew, bounded, and with an unknown σ."""
    tools["conformance.check_sampler"](sampler, draws)


def check_objective(
    objective: Choice, model: ModelLike | None = None, data: Data | None = None, **options: Any
) -> None:
    """The same for an objective. A fit, by default of a decay to counts, must give one answer by
    every route, and errors that match any simulations. The `options` are those of `fit`."""
    tools["conformance.check_objective"](objective, model, data, options)
