"""The choice between exact sums, the asymptotic formulas and simulation."""

import math
from typing import NamedTuple

import plugfit as pf
from plugfit.results import check_draws

from . import profile_shape, single_count
from .asymptotic import has_only_profile
from .event_counts import effective_events
from .experiments import HAND_WRITTEN, has_unvaried_prior, why_not_repeatable
from .signal import Signal
from .simulation import can_reweight

EXACT, ASYMPTOTIC, SIMULATION = "exact", "asymptotic", "simulation"

# From so many events on, the formulas give a significance to 0.1σ and a limit to 5%, even for one
# bin, where the steps between whole numbers are at their largest.
MANY_EVENTS = 40
_DRAWS = 4000  # give a limit to about 1%
_DRAWS_IN_PYTHON = 400  # where each fit takes a hundred times as long
_MOST_NUMBERS = 3_000_000  # in all the data sets together, which are held in memory
_MOST_ALGEBRA = 40_000_000  # operations for one step of all their fits, each of k³
_MOST_SECONDS = 0.05  # for one pass over them, by the engine's count; a limit takes some fifty
_WITHOUT_WEIGHTS = 4  # times as many, where each data set serves only its own value of the signal
_SEARCH_WORK = 4  # a search evaluates each data set about so many times as often as a limit
_FEWEST_DRAWS = 200
_MOST_FAILURES = 0.01  # of the simulated fits

_HAND_WRITTEN = f"Only the asymptotic formulas can be used, since {HAND_WRITTEN}."


class Choice(NamedTuple):
    """A method, the sentence that says why it was taken, and any doubt about it."""

    method: str
    reason: str
    flags: tuple[str, ...] = ()


def check_options(method: str, draws: int | None) -> None:
    """Refuse a method or a number of draws that is none."""
    if method not in (known := ("auto", ASYMPTOTIC, SIMULATION)):
        raise pf.InputError(f"method is {method!r}. {pf.suggest(method, known)}")
    if draws is not None:
        check_draws(draws)
        if method == ASYMPTOTIC:
            raise pf.InputError("The asymptotic method draws nothing. Leave draws out.")
        if draws < _FEWEST_DRAWS:
            raise pf.InputError(f"draws is {draws}. A tail needs at least {_FEWEST_DRAWS}.")


def choose(signal: Signal, asked: str) -> Choice:
    """The method that was asked for, or for "auto" the quickest that holds."""
    obstacle = why_not_repeatable(signal)
    if asked == SIMULATION and obstacle:
        raise pf.InputError(f"This test cannot be simulated, since {obstacle}.")
    if asked != "auto":
        return _simulating(signal, "") if asked == SIMULATION else Choice(asked, "")
    if single_count.applies(signal):
        return Choice(EXACT, "The data are one Poisson count, whose probabilities were summed.")
    events = effective_events(signal)
    if math.isinf(events):
        return Choice(ASYMPTOTIC, _HAND_WRITTEN if obstacle == HAND_WRITTEN else "")
    rests = f"The test rests on about {events:.{int(events < 10)}f} events"
    if events >= MANY_EVENTS:
        return Choice(ASYMPTOTIC, f"{rests}, which is enough for the asymptotic formulas.")
    rests += f", and the asymptotic formulas need {MANY_EVENTS}"
    if obstacle:
        return Choice(ASYMPTOTIC, "", (f"{rests}. It cannot be simulated, since {obstacle}.",))
    return _simulating(signal, f"{rests}.")


def _simulating(signal: Signal, reason: str) -> Choice:
    flag = (
        "A prior or penalty on several parameters is not Gaussian, so it could not fluctuate in "
        "the simulations, and this test may be too strong. Give each parameter a prior of its own."
    )
    return Choice(SIMULATION, reason, (flag,) if has_unvaried_prior(signal) else ())


def profile_flags(signal: Signal, asked: str, reach: float) -> list[str]:
    """A flag, if the formulas rest on the profile alone and it is no parabola so far from the fit.

    A hand-written likelihood may have few events, which skew it. After a deficit, a limit takes the
    signal's error from its curvature. A straight one needs neither: CLs is its likelihood ratio.
    """
    is_hand_written = why_not_repeatable(signal) == HAND_WRITTEN
    needs_curvature = has_only_profile(signal) and not signal.is_positive
    if asked != "auto" or not (is_hand_written or needs_curvature):
        return []
    shape = profile_shape.around_fit(signal, reach)
    if shape.is_straight or shape.drift <= MANY_EVENTS**-0.5:
        return []
    doubt = f"The profile of {signal.name} is too far from a parabola for the asymptotic formulas"
    if is_hand_written:
        return [
            f"{doubt}, as it is for fewer than {MANY_EVENTS} events. Give the data to plugfit.fit, "
            'which can simulate them, or accept the formulas with method="asymptotic".'
        ]
    if why_not_repeatable(signal):
        return [f"{doubt}. For a two-sided interval, use result.profile."]
    return [f'{doubt}. Give method="simulation".']


def default_draws(signal: Signal, searches: bool = False) -> int:
    """As many data sets as can be fitted quickly."""
    draws = _DRAWS if signal.cost.evaluator.compiled else _DRAWS_IN_PYTHON
    if not (searches or can_reweight(signal)):
        draws *= _WITHOUT_WEIGHTS
    seconds = sum(part.evaluator.row_seconds * part.evaluator.count for part in signal.cost.parts)
    draws = min(
        draws, _MOST_NUMBERS // max(signal.cost.count, 1), _MOST_ALGEBRA // signal.cost.k**3
    )
    if seconds * draws > _MOST_SECONDS:
        draws = int(_MOST_SECONDS / seconds)
    return max(draws // _SEARCH_WORK if searches else draws, _FEWEST_DRAWS)


def failure_flags(failures: int, draws: int) -> list[str]:
    """A flag, if so many simulated data sets could not be fitted that the tails are in doubt."""
    if failures <= _MOST_FAILURES * draws:
        return []
    return [
        f"{failures} of {draws} simulated data sets could not be fitted. Give bounds that keep the "
        "model defined."
    ]
