"""Where each fit of a batch starts, and the fixed values that differ between the fits."""

import collections
import contextlib
import copy
from collections.abc import Mapping
from typing import Any, cast

import numpy as np

import plugfit as pf
from plugfit.cost import Batch
from plugfit.inputs import (
    ModelCapabilities,
    Options,
    Parameters,
    as_numbers,
    can_guess,
    data_of,
    elements,
    guessed,
    guesser,
    model_of,
    moved_inside,
    named_predictors,
    offers,
    prepared,
    rebuilt,
)
from plugfit.kernels import Floats, Ints
from plugfit.verdict import BAD_DATA, FAILED

from ..constraints.building import parameters_behind, spelled_out_options
from ..inputs.model_input import MISSING_X, check_pointwise
from .job import Chunk, Rows

_ROLES = ("start", "fixed")

_Given = Mapping[tuple[str, str], Floats]  # arrays from the options, by role and name


def _free_places(parameters: Parameters, name: str) -> list[tuple[int, int]]:
    """For each free element of a parameter: its place in that, and in the vector."""
    members = enumerate(elements(name, parameters.shapes[name]))
    return [(i, parameters.place(element)) for i, element in members if element in parameters.free]


class Starts:
    """Each fit's start: shared, given for each fit, or guessed from its data.

    `objective`, `parameters` and `priors` are those of a typical fit. `own` holds, by role and
    name, the values that were given for each fit.
    """

    def __init__(self, arrays: Rows, objective: pf.Objective, options: Options) -> None:
        self._arrays, axes = arrays, len(arrays.shape)
        options = spelled_out_options(objective, options)
        given = {r: own for r in _ROLES if isinstance(own := options.get(r), Mapping)}
        candidates = {
            (role, name): as_numbers(f"{role}[{name!r}]", value)
            for role, values in given.items()
            for name, value in values.items()
            if axes and np.shape(value)[:axes] == arrays.shape
        }
        shared = self._shared_arrays(objective, options, candidates) if candidates else []
        self.own = {key: values for key, values in candidates.items() if key not in shared}
        self.objective, self.parameters, self.priors = self._typical(objective, options, self.own)
        parameters = self.parameters
        self._places = {name: _free_places(parameters, name) for name in parameters.shapes}
        self._check_own()
        stated = [name for values in given.values() for name in values if name in self._places]
        typical = parameters.values(parameters.start)
        common = {*stated, *parameters.fixed} - {name for _, name in self.own}
        stated += parameters_behind(self.objective, parameters, given.get("start", ()))
        self._known = {name: typical[name] for name in typical if name in common}
        is_listed = options.get("start") is not None and "start" not in given
        guesses = not is_listed and can_guess(self.objective)
        self._guessed = [n for n, at in self._places.items() if at and guesses and n not in stated]

    def for_arrays(self, arrays: Rows, objective: pf.Objective) -> "Starts":
        """For a part of the same batch, whose objective has data of another shape."""
        twin = copy.copy(self)
        twin._arrays, twin.objective, arrays.are_counts = arrays, objective, self._arrays.are_counts
        return twin

    def _typical(
        self, objective: pf.Objective, options: Options, own: _Given
    ) -> tuple[pf.Objective, Parameters, pf.Values]:
        """The checked fit, with the first finite one of the values that differ."""
        changed: dict[str, Any] = dict(options)
        for (role, name), values in own.items():
            flat = values.reshape(self._arrays.count, *values.shape[len(self._arrays.shape) :])
            finite = np.isfinite(flat).reshape(len(flat), -1).all(axis=1)
            changed[role] = {**changed[role], name: flat[finite.argmax()]}
        return prepared(objective, cast(Options, changed))

    def _shared_arrays(
        self, objective: pf.Objective, options: Options, candidates: _Given
    ) -> list[tuple[str, str]]:
        """Array parameters that only happen to be as long as the batch: one number will not do."""
        for shared in [], *([key] for key in candidates), list(candidates):
            own = {key: values for key, values in candidates.items() if key not in shared}
            with contextlib.suppress(Exception):  # if none will do, the fit itself shows why
                checked, parameters, _ = self._typical(objective, options, own)
                values = parameters.values(parameters.start)
                with contextlib.suppress(ArithmeticError, RuntimeError):
                    checked.terms({name: values[name] for name in checked.parameters})
                return shared
        return []

    def _check_own(self) -> None:
        lower, upper = self.parameters.limits
        for (role, name), values in self.own.items():
            if name not in self._places:
                raise pf.InputError(
                    f"{role}[{name!r}] differs between the fits, which only a whole parameter can. "
                    "Make that an argument of its own."
                )
            if role == "fixed" and values.shape != self._arrays.shape:
                raise pf.InputError(
                    f"fixed[{name!r}] is an array for each fit. Give one number for each, and "
                    "split the parameter if need be."
                )
            for element, j in self._places[name]:
                column = values.reshape(*self._arrays.shape, -1)[..., element]
                if (outside := (column < lower[j]) | (column > upper[j])).any():
                    raise pf.InputError(
                        f"start[{name!r}] is outside its bounds in {pf.rows_where(outside)}."
                    )

    @property
    def fixed(self) -> dict[str, Floats]:
        """The fixed values that differ between the fits, by name."""
        return {name: values for (role, name), values in self.own.items() if role == "fixed"}

    def load(self, first: int, last: int) -> Chunk:
        """The data, starts and fixed values of the fits from the first to before the last."""
        arrays = self._arrays
        batch, doubts = arrays.load(first, last)
        starts = np.tile(self.parameters.start, (last - first, 1))
        fixed = {name: np.array(arrays.take(own, first, last)) for name, own in self.fixed.items()}
        for column in fixed.values():
            doubts[~np.isfinite(column)] |= BAD_DATA
        if self._guessed:
            self._put_guesses(self._guesses(batch, doubts, first), starts)
        for (_, name), values in self.own.items():
            columns = arrays.take(values, first, last).reshape(len(starts), -1)
            for element, j in self._places[name]:
                starts[:, j] = columns[:, element]
            doubts[~np.isfinite(starts).all(axis=1) & (doubts == 0)] = FAILED
        if arrays.has_missing_x and len(sound := np.flatnonzero(doubts == 0)):
            check_pointwise(self.objective, self.parameters.values(starts[sound[0]]), MISSING_X)
        return Chunk(first, [batch], starts, doubts, fixed)

    def _put_guesses(self, guesses: pf.Values, starts: Floats) -> None:
        """Write those that are finite into the starts, within the bounds."""
        lower, upper = self.parameters.limits
        for name in guesses.keys() & self._guessed:
            for element, j in self._places[name]:
                guess = np.reshape(guesses[name], (len(starts), -1))[:, element]
                guess = np.where(np.isfinite(guess), guess, self.parameters.start[j])
                is_inside = (lower[j] <= guess) & (guess <= upper[j])
                if not is_inside.all():
                    guess = np.where(is_inside, guess, moved_inside(guess, lower[j], upper[j]))
                starts[:, j] = guess

    def _guesses(self, batch: Batch, doubts: Ints, first: int) -> pf.Values:
        """For all the fits with the same x at once if the model can, and otherwise one by one."""
        objective, data = self.objective, data_of(self.objective)
        assert data is not None
        guesses = {
            n: np.full((len(doubts), *self.parameters.shapes[n]), np.nan) for n in self._guessed
        }
        model, sound = guesser(model_of(objective), self._known), np.flatnonzero(doubts == 0)
        guess_many = ModelCapabilities(model).guess_many
        if offers(objective).guess or "y" not in batch:
            guess_many = None
        for rows in _with_same_x(batch, sound) if guess_many else sound[:, None]:
            with contextlib.suppress(pf.InputError):  # such data are flagged by their own fit
                own = self._arrays.given(first + rows[0]) or data.for_set(batch, rows[0], True)
                if guess_many and (len(rows) > 1 or not offers(objective).adjusted):
                    found = guess_many(model, own, _counted(batch, rows))
                else:
                    found = guessed(rebuilt(objective, own), self._known)
                for name in found.keys() & guesses.keys():
                    guesses[name][rows] = found[name]
        return guesses


def _with_same_x(batch: Batch, fits: Ints) -> list[Ints]:
    """These fits, in groups that have the same x and lack the same points."""
    varying = [a for a in named_predictors(batch.get("x")).values() if a.shape == batch["y"].shape]
    varying += [batch["weights"]] if "weights" in batch else []
    if not (varying and len(fits)):
        return [fits] if len(fits) else []
    alike = collections.defaultdict(list)
    for fit, pattern in zip(fits.tolist(), np.stack(varying, axis=1)[fits], strict=True):
        alike[pattern.tobytes()].append(fit)
    return [np.array(own) for own in alike.values()]


def _counted(batch: Batch, fits: Ints) -> Floats:
    """The y of fits that lack the same points, without those."""
    ys = batch["y"][fits]
    if "weights" not in batch or (present := batch["weights"][fits[0]] > 0).all():
        return ys
    return ys[:, present]
