"""Where each fit of a batch starts, and the fixed values that differ between the fits."""

import contextlib
from collections.abc import Mapping
from typing import Any, cast

import numpy as np

from plugfit import InputError, rows_where
from plugfit.inputs import (
    Options,
    Parameters,
    as_numbers,
    can_guess,
    elements,
    guessed,
    guesser,
    moved_inside,
    prepared,
    rebuilt,
)
from plugfit.kernels import Floats
from plugfit.verdict import BAD_DATA, FAILED

from ..inputs.model_input import MISSING_X, check_pointwise
from .job import Chunk
from .rows import Rows

_ROLES = ("start", "fixed")


def _free_places(parameters: Parameters, name: str) -> list[tuple[int, int]]:
    """For each free element of a parameter: its place in that, and in the vector."""
    members = enumerate(elements(name, parameters.shapes[name]))
    return [(i, parameters.place(element)) for i, element in members if element in parameters.free]


class Starts:
    """Each fit's start: shared, given for each fit, or guessed from its data.

    `objective`, `parameters` and `priors` are those of a typical fit. `own` holds, by role and
    name, the values that were given for each fit.
    """

    def __init__(self, rows: Rows, objective: Any, options: Mapping[str, Any]) -> None:
        self._rows, axes = rows, len(rows.shape)
        given = {r: options[r] for r in _ROLES if isinstance(options.get(r), Mapping)}
        fitting = {
            (role, name): as_numbers(f"{role}[{name!r}]", value)
            for role, values in given.items()
            for name, value in values.items()
            if axes and np.shape(value)[:axes] == rows.shape
        }
        arrays = self._shared_arrays(objective, options, fitting) if fitting else []
        self.own = {key: values for key, values in fitting.items() if key not in arrays}
        self.objective, self.parameters, self.priors = self._typical(objective, options, self.own)
        parameters = self.parameters
        self._places = {name: _free_places(parameters, name) for name in parameters.shapes}
        self._check_own()
        stated = [name for values in given.values() for name in values if name in self._places]
        typical = parameters.values(parameters.start)
        shared = {*stated, *parameters.fixed} - {name for _, name in self.own}
        self._known = {name: typical[name] for name in typical if name in shared}
        is_listed = options.get("start") is not None and "start" not in given
        guesses = not is_listed and can_guess(self.objective)
        self._guessed = [n for n, at in self._places.items() if at and guesses and n not in stated]

    def _typical(
        self, objective: Any, options: Mapping[str, Any], own: Mapping[tuple[str, str], Any]
    ) -> tuple[Any, Parameters, Mapping[str, Any]]:
        options = dict(options)
        for (role, name), values in own.items():
            flat = values.reshape(self._rows.count, *values.shape[len(self._rows.shape) :])
            finite = np.isfinite(flat).reshape(len(flat), -1).all(axis=1)
            options[role] = {**options[role], name: flat[finite.argmax()]}
        return prepared(objective, cast(Options, options))

    def _shared_arrays(
        self, objective: Any, options: Mapping[str, Any], fitting: Mapping[tuple[str, str], Any]
    ) -> list[tuple[str, str]]:
        """Array parameters that only happen to be as long as the batch: one number will not do."""
        for arrays in [], *([key] for key in fitting), list(fitting):
            own = {key: values for key, values in fitting.items() if key not in arrays}
            with contextlib.suppress(Exception):  # if none will do, the fit itself shows why
                checked, parameters, _ = self._typical(objective, options, own)
                values = parameters.values(parameters.start)
                with contextlib.suppress(ArithmeticError, RuntimeError):
                    checked.terms({name: values[name] for name in checked.parameters})
                return arrays
        return []

    def _check_own(self) -> None:
        lower, upper = self.parameters.limits
        for (role, name), values in self.own.items():
            if role == "fixed" and values.shape != self._rows.shape:
                raise InputError(
                    f"fixed[{name!r}] is an array for each fit. Give one number for each, and "
                    "split the parameter if need be."
                )
            for element, j in self._places[name]:
                column = values.reshape(*self._rows.shape, -1)[..., element]
                if (outside := (column < lower[j]) | (column > upper[j])).any():
                    raise InputError(
                        f"start[{name!r}] is outside its bounds in {rows_where(outside)}."
                    )

    @property
    def fixed(self) -> dict[str, Floats]:
        return {name: values for (role, name), values in self.own.items() if role == "fixed"}

    def load(self, first: int, last: int) -> Chunk:
        batch, doubts = self._rows.load(first, last)
        start, (lower, upper) = self.parameters.start, self.parameters.limits
        starts = np.tile(start, (last - first, 1))
        fixed = {n: np.array(self._rows.take(v, first, last)) for n, v in self.fixed.items()}
        for column in fixed.values():
            doubts[~np.isfinite(column)] |= BAD_DATA
        guesses = self._guesses(batch, doubts) if self._guessed else {}
        for name in guesses.keys() & self._guessed:
            for element, j in self._places[name]:
                guess = np.reshape(guesses[name], (len(starts), -1))[:, element]
                guess = np.where(np.isfinite(guess), guess, start[j])
                is_inside = (lower[j] <= guess) & (guess <= upper[j])
                if not is_inside.all():
                    guess = np.where(is_inside, guess, moved_inside(guess, lower[j], upper[j]))
                starts[:, j] = guess
        for (_, name), values in self.own.items():
            columns = self._rows.take(values, first, last).reshape(len(starts), -1)
            for element, j in self._places[name]:
                starts[:, j] = columns[:, element]
            doubts[~np.isfinite(starts).all(axis=1) & (doubts == 0)] = FAILED
        if self._rows.has_missing_x and len(sound := np.flatnonzero(doubts == 0)):
            values = self.parameters.values(starts[sound[0]])
            check_pointwise(self.objective, values, MISSING_X)
        return Chunk(first, [batch], starts, doubts, fixed)

    def _guesses(self, batch: Mapping[str, Any], doubts: Any) -> Mapping[str, Any]:
        objective, data = self.objective, self.objective.data
        guesses = {
            n: np.full((len(doubts), *self.parameters.shapes[n]), np.nan) for n in self._guessed
        }
        singly, model = doubts == 0, guesser(objective.model, self._known)
        if hasattr(model, "guess_many") and "x" not in batch and not hasattr(objective, "guess"):
            for name, guess in model.guess_many(data, batch["y"]).items():
                guesses[name] = np.array(guess, float)
            # Only the fits that lack some points are left.
            singly &= "weights" in batch and ~batch["weights"].reshape(len(doubts), -1).all(axis=1)
        for index in np.flatnonzero(singly).tolist():
            with contextlib.suppress(InputError):  # such data are flagged by their own fit
                own = rebuilt(objective, data.for_set(batch, index, omits=True))
                for name, value in guessed(own, self._known).items():
                    if name in guesses:
                        guesses[name][index] = value
        return guesses
