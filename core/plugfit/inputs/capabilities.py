"""Read the optional members of an objective, a model or an optimizer into a record.

`plugfit.protocols` says what each member means. What a plugin lacks gets a neutral default here, so
no other code need ask whether it is there.
"""

import functools
import inspect
from collections.abc import Collection, Hashable
from typing import Any, TypeVar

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


class _Record:
    """Its class holds the neutral defaults, of which None marks a method."""

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"Capabilities are immutable; {name} cannot be set.")


class ObjectiveCapabilities(_Record):
    """What an objective offers."""

    # Starting
    bounds: Values = _NONE
    optimizer: str = ""
    retry: bool = True
    guess: Method | None = None
    adjusted: Method | None = None
    opening: Method | None = None
    guess_from: Method | None = None
    # ScaleFree
    relative: Collection[str] = ()
    largest: Method | None = None
    # Likelihood
    unknown_scatter: bool = False
    measure: str = ""
    irregular: str = ""
    normalization: Method | None = None
    penalty: Method | None = None
    p_values: Method | None = None
    # OwnErrors
    noise_parameters: Collection[str] = ()
    has_kinks: bool = False
    difference_error: float = 1e-6  # far above rounding, and far below any slip in a trace
    information: Method | None = None
    sandwich: Method | None = None
    noise_weights: Method | None = None
    slope_noise: Method | None = None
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
    noise: Method | None = None
    # Reporting
    curve: Method | None = None
    doubts: Method | None = None
    checks: Method | None = None
    explain: Method | None = None
    details: Method | None = None
    notes: Method | None = None

    @property
    def has_own_statistics(self) -> bool:
        """Whether errors, goodness of fit or flags need more than the cost and its curvature."""
        hooks = self.information or self.sandwich or self.slope_noise or self.noise_parameters
        return bool(hooks or self.p_values or self.checks)


class ModelCapabilities(_Record):
    """What a model offers."""

    bounds: Values = _NONE
    measured_at_origin: Collection[str] = ()
    identity: Hashable = ()
    guess: Method | None = None
    guess_many: Method | None = None
    given: Method | None = None
    anchored: Method | None = None
    derived: Method | None = None


class Defaults(_Record):
    """What a model or an objective offers as starts: apart, as they may be slow to find."""

    defaults: Values = _NONE


class OptimizerCapabilities(_Record):
    """What an optimizer offers."""

    needs: Collection[str] = ()
    is_deterministic: bool = False
    minimize_many: Method | None = None
    for_repeats: Method | None = None


Record = TypeVar("Record", bound=_Record)


@functools.lru_cache(maxsize=256)
def _declared(cls: Any, record: Any) -> tuple[dict[str, Method], set[str], Values]:
    """A class's plain methods, the members each instance must be asked for, and the defaults.

    Asking every instance for every name would slow a small fit by a tenth.
    """
    names, is_open = set(record.__annotations__), hasattr(cls, "__getattr__")  # as a wrapper is
    neutral = {name: vars(record)[name] for name in names}
    members = {name: getattr(cls, name) for name in names if hasattr(cls, name)}
    methods = {name: _method(name) for name in members if inspect.isfunction(members[name])}
    return methods, names if is_open else members.keys() - methods, neutral


def read_capabilities(plugin: object, record: type[Record]) -> Record:
    """The record of what this plugin offers. A member that is None counts as absent."""
    cls: Any = type(plugin)
    methods, to_ask, neutral = _declared(cls, record)  # type: ignore[arg-type]
    found = vars(offered := record())
    found.update(methods)
    for name in to_ask | (neutral.keys() & getattr(plugin, "__dict__", ())):
        member = getattr(plugin, name, None)
        if neutral[name] is None:  # an option may have the name of a method
            found[name] = _method(name) if callable(member) else None
        elif member is not None:
            found[name] = member
    return offered
