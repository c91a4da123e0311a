"""Conformance checks for plugin authors. One call is the whole of a test."""

from typing import Any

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
