"""Where each fit of a batch starts, and the fixed values that differ between the fits."""

import contextlib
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
    offers,
    prepared,
    rebuilt,
)
from plugfit.kernels import Floats, Ints
from plugfit.verdict import BAD_DATA, FAILED

from ..inputs.model_input import MISSING_X, check_pointwise
from .arrays import BatchArrays
from .job import Chunk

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

    def __init__(self, arrays: BatchArrays, objective: pf.Objective, options: Options) -> None:
        self._arrays, axes = arrays, len(arrays.shape)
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
        self._known = {name: typical[name] for name in typical if name in common}
        is_listed = options.get("start") is not None and "start" not in given
        guesses = not is_listed and can_guess(self.objective)
        self._guessed = [n for n, at in self._places.items() if at and guesses and n not in stated]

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
                    "Make that element an argument of its own."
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
            self._put_guesses(self._guesses(batch, doubts), starts)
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

    def _guesses(self, batch: Batch, doubts: Ints) -> pf.Values:
        """For all the fits at once if the model can, and otherwise for each alone."""
        objective, data = self.objective, data_of(self.objective)
        assert data is not None
        guesses = {
            n: np.full((len(doubts), *self.parameters.shapes[n]), np.nan) for n in self._guessed
        }
        singly, model = doubts == 0, guesser(model_of(objective), self._known)
        guess_many = ModelCapabilities(model).guess_many
        if guess_many and "x" not in batch and not offers(objective).guess:
            for name, guess in guess_many(model, data, batch["y"]).items():
                guesses[name] = np.array(guess, float)
            # Only the fits that lack some points are left.
            singly &= "weights" in batch and ~batch["weights"].reshape(len(doubts), -1).all(axis=1)
        for index in np.flatnonzero(singly).tolist():
            with contextlib.suppress(pf.InputError):  # such data are flagged by their own fit
                own = rebuilt(objective, data.for_set(batch, index, omits=True))
                for name, value in guessed(own, self._known).items():
                    if name in guesses:
                        guesses[name][index] = value
        return guesses
