"""Start from the fit of a simpler objective, which the objective itself has named."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

import plugfit as pf
from plugfit.cost import FitSpec
from plugfit.fitting import solve_single
from plugfit.inputs import Joint, Member, Options, Parameters, members_of, moved_inside, offers
from plugfit.kernels import Floats

from .finite_start import plain_cost

SLIGHT = 1e-3  # of a guess


def wants_opening(objective: pf.Objective, parameters: Parameters, options: Options) -> bool:
    """Whether every objective names one, a start is lacking, and the user steers nothing."""
    is_default = options.get("optimizer", "auto") == "auto" and not options.get("max_evaluations")
    own = [member.objective for member in members_of(objective)]
    lacks_start = any(offers(one).guess_from for one in own) or bool(parameters.unstarted)
    return all(offers(one).opening for one in own) and is_default and lacks_start


def openings(objective: pf.Objective) -> list[pf.Objective]:
    """The simpler objectives, in the order in which to try them."""
    choices = []
    for label, own, names in members_of(objective):
        offered = own.opening()
        listed = offered if isinstance(offered, list) else [offered]
        choices.append([Member(label, o, {n: names[n] for n in o.parameters}) for o in listed])
    if type(objective) is not Joint:
        return [member.objective for member in choices[0]]
    turns = range(max(map(len, choices)))
    return [Joint([own[min(turn, len(own) - 1)] for own in choices]) for turn in turns]


def _guesses_after_opening(objective: pf.Objective, values: pf.Values) -> Iterator[dict[str, Any]]:
    """For the objectives' own parameters. A shared one gets the median of its guesses.

    Then come the same with each in turn made slight. In cv*model + floor, the usual cv leaves σ
    negative where the curve is, and a slight one does not.
    """
    found: dict[str, list[Any]] = {}
    own_names: dict[str, str] = {}
    for member in members_of(objective):
        if guess_from := offers(member.objective).guess_from:
            for own, value in guess_from(member.objective, member.own(values)).items():
                if not np.isnan(value).any():
                    found.setdefault(member.names[own], []).append(value)
                    own_names[member.names[own]] = own
    guesses = {name: np.median(own) if len(own) > 1 else own[0] for name, own in found.items()}
    yield guesses
    for slight in dict.fromkeys(own_names.values()):
        yield guesses | {n: SLIGHT * guesses[n] for n, own in own_names.items() if own == slight}


def opened(spec: FitSpec, options: Options) -> FitSpec:
    """The same fit from that start, if it wants one.

    Where the cost is finite after no opening, the model keeps the start that it had.
    """
    objective, parameters = spec.objective, spec.parameters
    if not wants_opening(objective, parameters, options):
        return spec
    stated = options["start"] if isinstance(options.get("start"), Mapping) else {}
    for simple in [*openings(objective), None]:
        try:
            start = parameters.start.copy() if simple is None else _after_fit(spec, simple)
        except pf.InputError:  # the real fit will report it
            return spec
        for guesses in _guesses_after_opening(objective, parameters.values(start)):
            for name, value in guesses.items():
                if name in parameters.free and name not in stated:
                    j = parameters.place(name)
                    start[j] = moved_inside(value, *parameters.limits[:, j])
            if plain_cost(objective, parameters, start) < np.inf:
                return spec._replace(parameters=parameters.moved(start))
    return spec


def _after_fit(spec: FitSpec, simple: pf.Objective) -> Floats:
    """The start, with the values that a fit of the simpler objective gives, if that succeeds."""
    start, (own, places) = (
        spec.parameters.start.copy(),
        spec.parameters.restricted(simple.parameters),
    )
    first = pf.Result(solve_single(FitSpec(simple, own, engine=spec.engine), {}))
    if first.converged and np.isfinite(first.covariance).all():
        start[places] = first.x
    return start
