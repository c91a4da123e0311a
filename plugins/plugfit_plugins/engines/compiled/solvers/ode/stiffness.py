"""When to change from the explicit method to the stiff one, and back.

If the explicit steps keep being as long as the fastest decay's time scale, they are held back by
that and not by the solution. With far to go, the stiff method then takes over. It hands back if its
steps do not grow longer, and each change makes the next try wait twice as long.
"""

from typing import NamedTuple

from plugfit.kernels import helper

from ..duals import value_bytes
from .dormand_prince import fastest_rate
from .system import System

_STIFF_STEP = 1.5  # times the fastest time scale, where a solution that follows it takes under 1
_FIRST_PATIENCE = 6  # steps like that, after which the method changes
_WORTH_CHANGING = 150  # such steps to the end
_TRIAL_OF_STIFF = 25  # steps in a row that are shorter than the explicit ones were


class Method(NamedTuple):
    """Which one is in use, and the case for the other."""

    is_stiff: bool
    evidence: int  # recent steps that speak for the other
    patience: int  # how many of them the explicit method withstands
    explicit_step: float  # its latest


@helper
def at_first() -> Method:
    """The explicit one."""
    return Method(False, 0, _FIRST_PATIENCE, 0.0)


@helper
def after_step(
    system: System, method: Method, taken: float, step: float, left: float, is_of_tangents: bool
) -> Method:
    """For the next step, of length `step`, with the time `left` to go."""
    is_stiff, evidence, patience, explicit_step = method
    if is_stiff:
        evidence = evidence + 1 if step < explicit_step else 0
    elif left > _WORTH_CHANGING * step:
        length = system.length if is_of_tangents else value_bytes(system.inner.size)
        is_held_back = taken * fastest_rate(system, length) > _STIFF_STEP
        evidence, explicit_step = evidence + 1 if is_held_back else max(evidence - 1, 0), taken
    if evidence >= (_TRIAL_OF_STIFF if is_stiff else patience):
        return Method(not is_stiff, 0, 2 * patience, explicit_step)
    return Method(is_stiff, evidence, patience, explicit_step)
