"""One model fitted to each of a dict of data sets, which may differ in length."""

import contextlib
import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np

import plugfit as pf
from plugfit.errors import counted
from plugfit.inputs import Options, column_key, frozen, objective_for, rebuilt
from plugfit.kernels import Floats, Ints
from plugfit.verdict import BAD_DATA, TOO_FEW_POINTS

from ..inputs.labels import for_each_label
from ..inputs.parameter_units import require_like_units, with_plain_parameters
from ..tables.deferred import filled_in
from ..tables.groups import Groups
from ..tables.splitting import Joined
from .answers import BatchAnswers, as_fits
from .chunks import solve_parts
from .job import BatchPart, Job
from .refitter import BatchRefitter
from .setup import Run, check_origin, explain_if_all_failed, first_accepted, started
from .stacks import Stack, stacks_of
from .starts import Starts

_SAME_CURVE = 1e-9  # of its size: a difference that is only rounding
_COMPARED = 3  # fits of a padded stack whose curves are also worked out without the padding


def fit_groups(model: Any, objective: Any, datasets: Groups, run: Run) -> pf.Fits:
    """For `plugfit.fit_many`."""
    labels, members = tuple(datasets), list(datasets.values())
    options = _by_place(run.options, labels)
    if (table := datasets.joined) is None and any(data.units.x for data in members):
        require_like_units({repr(label): data.units for label, data in datasets.items()})
    if table is None:
        _require_like_inputs(datasets)
    options = with_plain_parameters(options, [members[0].units])
    with np.errstate(all="ignore"):
        groups = _Groups.of(model, objective, datasets, table, run._replace(options=options))
        parts, answers, engine = groups.solved(table)
    explain_if_all_failed(answers.doubts, None, parts)
    refitter = BatchRefitter(parts, groups.alone)
    fits = as_fits(groups.job, answers, (len(labels),), engine, groups.starts.fixed, refitter)
    coords: dict[Hashable, Any] = {datasets.by: np.fromiter(labels, object, len(labels))}
    return attrs.evolve(fits, coords=coords, labels=labels, known_p_values=frozen(answers.p_values))


def _require_like_inputs(datasets: Groups) -> None:
    """The fits share one objective and one list of parameters, which these inputs decide."""
    kinds: dict[tuple[str, ...], Hashable] = {}
    for label, data in datasets.items():
        names = ["trials"] * (data.trials is not None)
        if data.censored is not None:
            names += ["censored"] if data.sigma is None else ["censored", "sigma"]
        kinds.setdefault((*names, *map(column_key, sorted(data.columns))), label)
    if len(kinds) > 1:
        (own, label), (others, other), *_ = kinds.items()
        raise pf.InputError(
            f"The data sets {label!r} and {other!r} differ in whether they have "
            f"{pf.listed(sorted({*own} ^ {*others}))}. Give all of them the same inputs, such as "
            "censored=0 for one without limits, or fit them apart."
        )


def _by_place(options: Options, labels: Sequence[Hashable]) -> Any:
    """A start or a fixed value for each label, as a dict or a Series, becomes an array."""
    changed: dict[str, Any] = dict(options)
    for role in "start", "fixed":
        if isinstance(given := options.get(role), Mapping):
            changed[role] = {
                name: for_each_label(role, name, value, labels) or value
                for name, value in given.items()
            }
    return changed


def _usable_lengths(members: Sequence[pf.Data], table: Joined | None) -> Ints:
    """The points that count in each data set, or 0 if it has a fault. None is cut out for this."""
    lengths = table.lengths.copy() if table else np.zeros(len(members), np.int64)
    for place in filled_in(members) if table else range(len(members)):
        data = members[place]
        lengths[place] = 0 if data.fault else math.prod(data.shape)
    return lengths


def _extents(members: Sequence[pf.Data]) -> tuple[Floats, Floats]:
    """The lowest and the highest x of each data set that has one plain predictor."""
    xs = [data.x.ravel() for data in members if type(data.x) is np.ndarray]
    joined, firsts = np.concatenate([[], *xs]), np.cumsum([0, *map(len, xs)])[:-1]
    return np.minimum.reduceat(joined, firsts), np.maximum.reduceat(joined, firsts)


class _Groups(NamedTuple):
    """The data sets, with what their fits share. `doubts` says which of them cannot be fitted."""

    members: Sequence[pf.Data]
    doubts: Ints
    job: Job
    starts: Starts
    workers: int | None

    @classmethod
    def of(
        cls, model: Any, objective: Any, datasets: Groups, table: Joined | None, run: Run
    ) -> "_Groups":
        """The longest data set stands for all, while the options are checked."""
        labels, members = list(datasets), list(datasets.values())
        lengths = _usable_lengths(members, table)
        longest = np.argsort(-lengths, kind="stable").tolist()
        try:
            place, template = first_accepted(
                lambda place: objective_for(objective, model, members[place]), longest
            )
        except pf.InputError as error:
            if not members[longest[0]].fault:
                raise
            raise pf.InputError(f"In the data set {labels[longest[0]]!r}: {error}") from None
        job, starts = started(template, Stack(members, np.array([place]), pads=False), run)
        doubts = BAD_DATA * (lengths == 0)
        if template.kind == "residuals" and not starts.priors:
            points = lengths * (2 if np.iscomplexobj(members[place].y) else 1)
            doubts[(points < len(starts.parameters.names)) & (lengths > 0)] = TOO_FEW_POINTS
        if doubts.all():
            raise pf.InputError(
                f"The longest data set has {counted(lengths.max(), 'point')}, which cannot "
                f"determine {len(starts.parameters.names)} free parameters. Fix some, or add data."
            )
        check_origin(model, lambda: _extents([members[i] for i in np.flatnonzero(doubts == 0)]))
        return cls(members, doubts, job, starts, run.workers)

    def _part(self, stack: Stack) -> BatchPart:
        """Raises InputError if the objective refuses the data sets that it is tried on."""
        typical, count = self.job.spec.objective, len(stack.places)
        objective = first_accepted(lambda i: rebuilt(typical, stack.data(i)), range(count))[1]
        spec = self.job.spec._replace(objective=objective, omits=stack.omits)
        load = self.starts.for_arrays(stack, objective).load
        return BatchPart(self.job._replace(spec=spec), load, stack.places)

    def alone(self, place: int) -> BatchPart:
        """One data set just as it was given. Raises InputError if it cannot be fitted."""
        if fault := self.members[place].fault:
            raise pf.InputError(fault)
        return self._part(Stack(self.members, np.array([place]), pads=False))

    def solved(self, table: Joined | None) -> tuple[list[BatchPart], BatchAnswers, str]:
        """With padding, unless that turns out to change the model's curve."""
        sound = np.flatnonzero(self.doubts == 0)
        stacks = list(stacks_of(self.members, sound, True, table))
        typical = np.tile(self.starts.parameters.start, (len(self.members), 1))
        if all(self._ignores_padding(stack, typical, 1) for stack in stacks):
            parts, answers, engine = self._solved_in(stacks)
            # The start may have hidden what the model does with x.
            if all(self._ignores_padding(stack, answers.x, _COMPARED) for stack in stacks):
                return parts, answers, engine
        return self._solved_in(stacks_of(self.members, sound, pads=False))

    def _solved_in(self, stacks: Iterable[Stack]) -> tuple[list[BatchPart], BatchAnswers, str]:
        parts = []
        for stack in stacks:
            try:
                parts.append(self._part(stack))
            except pf.InputError:
                for place in stack.places.tolist():
                    with contextlib.suppress(pf.InputError):  # it is left as invalid data
                        parts.append(self.alone(place))
        answers, engine = solve_parts(parts, len(self.members), self.workers)
        answers.doubts[self.doubts != 0] = self.doubts[self.doubts != 0]
        return parts, answers, engine

    def _ignores_padding(self, stack: Stack, points: Floats, count: int) -> bool:
        """Whether so many data sets, those that padding changes most, still get their curves."""
        if not stack.is_padded:
            return True
        typical, parameters = self.job.spec.objective, self.starts.parameters
        points = points[stack.places, : len(parameters.names)]
        padding = stack.lengths.max() - stack.lengths + stack.omitted
        changes = padding * np.isfinite(points).all(axis=1)
        for index in np.argsort(-changes)[:count].tolist():
            values, own = parameters.values(points[index]), stack.given(index)
            values = {name: values[name] for name in typical.parameters}
            if changes[index] and not _has_same_terms(typical, own, stack.data(index), values):
                return False
        return True


def _has_same_terms(typical: Any, own: pf.Data, padded: pf.Data, values: pf.Values) -> bool:
    try:
        expected = np.ravel(rebuilt(typical, own).terms(values))
    except Exception:  # the fit itself shows why
        return True
    try:
        found = np.ravel(rebuilt(typical, padded).terms(values))[: len(own)]
    except Exception:  # a solver may refuse an x that comes twice
        return False
    size = np.abs(expected).max(where=np.isfinite(expected), initial=0)
    is_same = np.isclose(found, expected[: len(own)], 0, _SAME_CURVE * size, equal_nan=True)
    return len(expected) == len(own) and bool(is_same.all())
