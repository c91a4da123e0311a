"""Read the optional members of an objective, a model or an optimizer into a record.

`plugfit.protocols` says what each member means. What a plugin lacks gets a neutral default here, so
no other code need ask whether it is there.
"""

import functools
from collections.abc import Collection, Hashable
from typing import Any

import attrs

from ..protocols import Values

_NONE: Values = {}


@attrs.frozen(eq=False)
class Method:
    """An optional method, called as `method(owner, ...)`. It is not bound, since an engine calls it
    on a twin of the objective."""

    name: str

    def __call__(self, owner: object, /, *arguments: Any, **keywords: Any) -> Any:
        return getattr(owner, self.name)(*arguments, **keywords)


_method = functools.cache(Method)  # one for each name, as traces are cached by it


def _usable(member: object, name: str, neutral: object) -> Any:
    """A neutral default of None marks a method. A member that is None counts as absent, and so
    does one of the wrong type, since an option may have the name of a member."""
    if neutral is None:
        return _method(name) if callable(member) else None
    is_absent = member is None or (isinstance(member, bool) and not isinstance(neutral, bool))
    return neutral if is_absent else member


class _OnDemand:
    """Each default in a subclass becomes a property that asks the plugin: some take time."""

    def __init__(self, plugin: object) -> None:
        self._plugin = plugin

    def __init_subclass__(cls) -> None:
        def reader(name: str, neutral: object) -> property:
            return property(lambda self: _usable(getattr(self._plugin, name, None), name, neutral))

        for name in cls.__annotations__:
            setattr(cls, name, reader(name, vars(cls)[name]))


class ObjectiveCapabilities:
    """What an objective offers."""

    # Starting
    bounds: Values = _NONE
    optimizer: str = ""
    retry: bool = True
    has_large_residuals: bool = False
    guess: Method | None = None
    adjusted: Method | None = None
    opening: Method | None = None
    guess_from: Method | None = None
    guess_many_from: Method | None = None
    # ScaleFree
    relative: Collection[str] = ()
    largest: Method | None = None
    integral: Method | None = None
    # Likelihood
    unknown_scatter: bool = False
    measure: str = ""
    irregular: str = ""
    given_totals: int = 0
    derived_columns: Method | None = None
    normalization: Method | None = None
    penalty: Method | None = None
    p_values: Method | None = None
    # OwnErrors
    noise_parameters: Collection[str] = ()
    has_kinks: bool = False
    no_likelihood: str = ""
    difference_error: float = 1e-6  # far above rounding, and far below any slip in a trace
    information: Method | None = None
    sandwich: Method | None = None
    noise_weights: Method | None = None
    slope_noise: Method | None = None
    noise_at: Method | None = None
    # Refining
    refines_each_fit: bool = False
    lacks_scale: bool = False
    refined: Method | None = None
    coarseness: Method | None = None
    absolute_residuals: Method | None = None
    with_scale: Method | None = None
    # Simulating
    simulate: Method | None = None
    draw: Method | None = None
    redraw: Method | None = None
    noise: Method | None = None
    standardised: Method | None = None
    with_residuals: Method | None = None
    # Reporting
    curve: Method | None = None
    pulls: Method | None = None
    expected_counts: Method | None = None
    doubts: Method | None = None
    checks: Method | None = None
    explain: Method | None = None
    details: Method | None = None
    notes: Method | None = None

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"Capabilities are immutable; {name} cannot be set.")

    @property
    def has_own_statistics(self) -> bool:
        """Whether errors, goodness of fit or flags need more than the cost and its curvature."""
        hooks = self.information or self.sandwich or self.slope_noise or self.noise_parameters
        return bool(hooks or self.noise_at or self.p_values or self.checks)


class ModelCapabilities(_OnDemand):
    """What a model offers."""

    bounds: Values = _NONE
    measured_at_origin: Collection[str] = ()
    log_scaled: Collection[str] = ()
    probed: Values = _NONE
    identity: Hashable = ()
    guess: Method | None = None
    guess_many: Method | None = None
    given: Method | None = None
    anchored: Method | None = None
    derived: Method | None = None


class Defaults(_OnDemand):
    """What a model or an objective offers as starts."""

    defaults: Values = _NONE


class OptimizerCapabilities(_OnDemand):
    """What an optimizer offers."""

    needs: Collection[str] = ()
    is_deterministic: bool = False
    minimize_many: Method | None = None
    for_repeats: Method | None = None


def objective_capabilities(objective: object) -> ObjectiveCapabilities:
    """All read at once, so that the record can be kept without the objective and its data."""
    offered, neutral = ObjectiveCapabilities(), vars(ObjectiveCapabilities)
    for name in ObjectiveCapabilities.__annotations__:
        if (member := getattr(objective, name, None)) is not None:
            vars(offered)[name] = _usable(member, name, neutral[name])
    return offered
