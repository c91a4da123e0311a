"""From what the user has said of the parameters, in any of the ways allowed, to `Parameters`."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

import plugfit as pf
from plugfit.inputs import (
    Expression,
    Options,
    Parameters,
    Renamed,
    Roles,
    build_parameters,
    checked_limits,
    checked_value,
    members_of,
    offers,
)

from ..priors.stated import StatedPriors
from .eliminating import whole
from .feasible import feasible_start
from .forms import Form
from .isolating import solved_everywhere
from .names import Names
from .parsing import Comparison, comparisons
from .patterns import spelled_out
from .recording import Recorder, each_of
from .reducing import Reduction
from .relations import Constraint, bounds_on, by_element


class _Stated(NamedTuple):
    """A comparison with its two sides read, for one data set of a joint fit if need be."""

    comparison: Comparison
    sides: list[Expression]
    source: str


def _read(names: Names, roles: Roles, comparison: Comparison) -> Iterator[_Stated]:
    """In a joint fit, one with a plain name holds for each data set."""
    known, texts = names.known(roles), (comparison.left, comparison.right)
    title, source = f"The constraint {comparison.text!r}", f'the constraint "{comparison.text}"'
    used = {name for text in texts for name in pf.tools["formulas.parse"](text).names}
    plain = used - {*names.parameters, *names.derived}
    scopes = zip(names.members, names.whole_scopes, strict=True) if plain else ()
    if not (own := [(member, scope) for member, scope in scopes if plain & scope.keys()]):
        yield _Stated(comparison, [Expression.of(text, known, title) for text in texts], source)
    for member, scope in own:
        sides = [Expression.of(Renamed(text, scope), known, title) for text in texts]
        yield _Stated(comparison, sides, f"{source} of {member.label}")


def _pairs(left: Any, right: Any, title: str) -> list[tuple[Form, Form]]:
    """Arrays are compared element by element."""
    if isinstance(left, Form) and isinstance(right, Form):
        return [(left, right)]
    try:
        both = np.broadcast_arrays(np.asarray(left, object), np.asarray(right, object))
    except ValueError:
        shapes = f"{np.shape(left)} and {np.shape(right)}"
        raise pf.InputError(f"The two sides of {title} have the shapes {shapes}.") from None
    return list(zip(*map(each_of, both), strict=True))


class _Request:
    """The roles, split into the `ordinary` ones and those that are constraints in effect."""

    def __init__(
        self, names: Names, roles: Roles, constraints: object, penalised: set[str]
    ) -> None:
        self._names, self.penalised = names, penalised
        self.ordinary = {role: dict(given) for role, given in roles.items()}
        self._ties = {n: names.tie(n, source, roles) for n, source in roles["tied"].items()}
        self._stated = [own for one in comparisons(constraints) for own in _read(names, roles, one)]
        self._starts, self._fixed = self._take("start"), self._take("fixed")
        self._take(
            "tied", {n for n, tie in self._ties.items() if any(map(self._is_derived, tie.names))}
        )
        self._ties = {n: tie for n, tie in self._ties.items() if n not in self.ordinary["tied"]}
        self._bounds = self._take("bounds", self.ordinary["tied"])
        for name in self._ties:
            if not (name in names.parameters or self._is_derived(name)):
                raise _unknown(names, "tied", name)
            if name in roles["fixed"] or name in roles["priors"]:
                other = "fixed" if name in roles["fixed"] else "priors"
                raise pf.InputError(f"{name} is in both tied and {other}. Remove it from one.")

    def _is_derived(self, name: str) -> bool:
        return name not in self._names.parameters and whole(str(name)) in self._names.derived

    def _take(self, role: str, also: Collection[str] = ()) -> dict[str, Any]:
        given = self.ordinary[role]
        return {n: given.pop(n) for n in list(given) if n in also or self._is_derived(n)}

    @property
    def is_ordinary(self) -> bool:
        """Whether there is nothing else."""
        return not (self._ties or self._stated or self._starts or self._fixed or self._bounds)

    @property
    def used(self) -> set[str]:
        """The names in the formulas and the penalties."""
        sides = (side for stated in self._stated for side in stated.sides)
        return self.penalised.union(*(one.names for one in (*self._ties.values(), *sides)))

    def _quantity(self, recorder: Recorder, role: str, name: str) -> Any:
        try:
            return recorder.named(name)
        except KeyError:
            raise _unknown(self._names, role, name) from None

    def _values(self, recorder: Recorder, role: str, given: pf.Values) -> Iterator[Constraint]:
        for name, value in given.items():
            title, number = f"{role}[{name!r}]", checked_value(role, name, value)
            for form, target in _pairs(self._quantity(recorder, role, name), number, title):
                source = f"the {role} value of {name} ({target.constant:g})"
                yield Constraint.of(form, target.constant, target.constant, source)

    def starts(self, recorder: Recorder) -> list[Constraint]:
        """The derived quantities' starts, as equalities."""
        return list(self._values(recorder, "start", self._starts))

    def ties(self, recorder: Recorder) -> Iterator[tuple[Constraint, Collection[str]]]:
        """The fixed and the tied quantities, each with the parameters that are to give way."""
        for equality in self._values(recorder, "fixed", self._fixed):
            yield equality, equality.form.names
        for name, tie in self._ties.items():
            title = f"tied[{name!r}]"
            sides = self._quantity(recorder, "tied", name), recorder.of(tie, title)
            for left, right in _pairs(*sides, title):
                equality = Constraint.of(left - right, 0.0, 0.0, f"the tie of {name}")
                yield equality, left.names - right.names or left.names

    def constraints(self, recorder: Recorder) -> Iterator[Constraint]:
        """The bounds of derived and tied quantities, and the constraints as such."""
        for name, pair in self._bounds.items():
            forms = self._quantity(recorder, "bounds", name)
            limits = checked_limits(name, pair, np.shape(forms))
            for form, (low, high) in zip(each_of(forms), limits, strict=True):
                yield bounds_on(form, name, low, high)
        for comparison, sides, source in self._stated:
            title = f"The constraint {comparison.text!r}"
            lefts, rights = (recorder.of(side, title) for side in sides)
            for left, right in _pairs(lefts, rights, source):
                yield Constraint.of(left - right, comparison.low, comparison.high, source)


def _unknown(names: Names, role: str, name: str) -> pf.InputError:
    hint = pf.suggest(name, [*names.parameters, *names.derived])
    return pf.InputError(f"{role} names {name!r}, which is no parameter. {hint}")


def _started(
    parameters: Parameters, starts: list[Constraint], stated: Collection[str]
) -> Parameters:
    """Moved to where the derived quantities have their starts. What has its own start stays."""
    held = [name for name in parameters.names if name in stated or whole(name) in stated]
    movable = parameters.moved(parameters.start, held)
    values = by_element(movable, movable.start)
    moved: set[str] = set()
    for start in sorted(starts, key=lambda own: len(own.form.names)):  # a width before an area
        names, zero = [n for n in movable.names if n not in moved], start.form - start.low.value
        if solved := solved_everywhere(zero, names, values, lambda n: movable.free[n][1] > -np.inf):
            values[solved.pivot] = solved.form.at(values)
            moved.add(solved.pivot)
    point = movable.clip(np.array([values[name] for name in movable.names]))
    movable = movable.moved(np.where(np.isfinite(point), point, movable.start))
    values = by_element(movable, feasible_start(starts, movable))
    used = frozenset().union(*(start.form.names for start in starts))
    started = parameters.moved(np.array([values[name] for name in parameters.names]))
    started.unstarted = [name for name in parameters.unstarted if name not in used]
    return started


def _stated_values(roles: Roles) -> dict[str, Any]:
    return {**roles.get("start", {}), **roles.get("fixed", {})}


def build(objective: pf.Objective, roles: Roles, options: Options) -> tuple[Parameters, pf.Values]:
    """The parameters and the priors, with patterns, derived names and constraints resolved."""
    names = Names(objective, _stated_values(roles))
    roles = spelled_out(names, roles)
    priors = StatedPriors(objective, names, roles, options.get("penalty"))
    roles = {**roles, "priors": priors.marginals}
    request = _Request(names, roles, options.get("constraints"), priors.in_penalties)
    parameters = _parameters(objective, names, request)
    return parameters, priors.checked(parameters)


def _parameters(objective: pf.Objective, names: Names, request: _Request) -> Parameters:
    roles = request.ordinary
    for role in "start", "bounds", "fixed":  # here the hint can offer the derived names too
        for name in roles[role] if names.derived and not roles["tied"] else ():
            if whole(str(name)) not in names.parameters and name not in request.used:
                raise _unknown(names, role, name)
    parameters = build_parameters(objective, roles, request.used, request.penalised)
    if request.is_ordinary:
        return parameters
    if any(offers(member.objective).relative for member in members_of(objective)):
        parameters = _with_size_from_equalities(objective, names, request, parameters)
    recorder = Recorder(names, parameters)
    if starts := request.starts(recorder):
        parameters = _started(parameters, starts, roles["start"])
    reduction = Reduction(parameters, list(request.constraints(recorder)), roles["priors"])
    for equality, movable in request.ties(recorder):
        reduction.tie(equality, movable)
    return reduction.finished()


def _with_size_from_equalities(
    objective: pf.Objective, names: Names, request: _Request, parameters: Parameters
) -> Parameters:
    """Where the cost is blind to the model's size, an amplitude has been held. An equality that
    changes with that size, as "a + b == 1" does and "a == 2*b" does not, sets it instead."""
    recorder, values = Recorder(names, parameters), by_element(parameters, parameters.start)
    members = members_of(objective)
    sizes = {m.names[own] for m in members for own in offers(m.objective).relative or ()}
    doubled = {name: value * (2 if whole(name) in sizes else 1) for name, value in values.items()}
    setters: set[str] = set()
    for one in (*request.constraints(recorder), *(tie for tie, _ in request.ties(recorder))):
        ratio = (one.form.at(doubled) - one.low.value) / (one.form.at(values) - one.low.value)
        is_homogeneous = np.isclose(np.log2(ratio), np.round(np.log2(ratio)), rtol=0, atol=1e-9)
        both_met = not (one.is_broken(values) or one.is_broken(doubled))
        if one.is_equality and not (is_homogeneous or both_met):
            setters |= {whole(name) for name in one.form.names}
    if not setters:
        return parameters
    return build_parameters(objective, request.ordinary, request.used, setters | request.penalised)


def spelled_out_options(objective: pf.Objective, options: Mapping[str, Any]) -> Any:
    """The keywords of a fit, with their patterns spelled out."""
    keys = ("start", "bounds", "fixed", "tied", "priors")
    roles = {key: options[key] for key in keys if isinstance(options.get(key), Mapping)}
    return {**options, **spelled_out(Names(objective, _stated_values(roles)), roles)}


def parameters_behind(
    objective: pf.Objective, parameters: Parameters, keys: Collection[str]
) -> set[str]:
    """Those that the derived quantities among these names depend on."""
    if all(whole(str(key)) in parameters.shapes for key in keys):
        return set()
    names = Names(objective, parameters.values(parameters.start))
    recorder = Recorder(names, parameters)
    derived = (key for key in keys if key not in parameters.shapes and key in names.derived)
    return {
        whole(n) for key in derived for form in each_of(recorder.named(key)) for n in form.names
    }
