"""Start from the fit of a simpler objective, which the objective itself has named."""

from collections.abc import Mapping
from typing import Any

import numpy as np

import plugfit as pf
from plugfit.cost import FitSpec
from plugfit.fitting import solve_single
from plugfit.inputs import Joint, Member, Options, Parameters, members_of, moved_inside, offers


def wants_opening(objective: pf.Objective, parameters: Parameters, options: Options) -> bool:
    """Whether every objective names one, a start is lacking, and the user steers nothing."""
    is_default = options.get("optimizer", "auto") == "auto" and not options.get("max_evaluations")
    own = [member.objective for member in members_of(objective)]
    lacks_start = any(offers(one).guess_from for one in own) or bool(parameters.unstarted)
    return all(offers(one).opening for one in own) and is_default and lacks_start


def _opening(objective: pf.Objective) -> pf.Objective:
    members = []
    for label, own, names in members_of(objective):
        simple = own.opening()
        members.append(Member(label, simple, {name: names[name] for name in simple.parameters}))
    return Joint(members) if type(objective) is Joint else members[0].objective


def _guesses_after_opening(objective: pf.Objective, values: pf.Values) -> dict[str, Any]:
    """For the objectives' own parameters. A shared one gets the median of its guesses."""
    found: dict[str, list[Any]] = {}
    for member in members_of(objective):
        if guess_from := offers(member.objective).guess_from:
            for name, value in guess_from(member.objective, member.own(values)).items():
                found.setdefault(member.names[name], []).append(value)
    return {name: np.median(own) if len(own) > 1 else own[0] for name, own in found.items()}


def opened(spec: FitSpec, options: Options) -> FitSpec:
    """The same fit from that start, if it wants one."""
    objective, parameters = spec.objective, spec.parameters
    if not wants_opening(objective, parameters, options):
        return spec
    simple, start = _opening(objective), parameters.start.copy()
    lower, upper = parameters.limits
    own, places = parameters.restricted(simple.parameters)
    try:
        first = pf.Result(solve_single(FitSpec(simple, own, engine=spec.engine), {}))
    except pf.InputError:  # the real fit will report it
        return spec
    if first.converged and np.isfinite(first.covariance).all():
        start[places] = first.x
    stated = options["start"] if isinstance(options.get("start"), Mapping) else {}
    for name, value in _guesses_after_opening(objective, parameters.values(start)).items():
        if name in parameters.free and name not in stated:
            j = parameters.place(name)
            start[j] = moved_inside(value, lower[j], upper[j])
    return spec._replace(parameters=parameters.moved(start))
