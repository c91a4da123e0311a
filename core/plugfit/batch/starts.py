"""Where each fit of a batch starts."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..arrays import as_numbers
from ..curvature import FAILED
from ..engine.jit import Floats
from ..errors import InputError, rows_where
from ..parameters import Parameters, elements
from ..settings import moved_inside
from .job import data_for_set
from .rows import Rows


class Starts:
    """Each fit's start: shared, given for each fit, or guessed from its data."""

    def __init__(self, rows: Rows, options: Mapping[str, Any]) -> None:
        self._rows, self.own = rows, {}
        start, axes = options.get("start"), len(rows.shape)
        for role in ("start", "fixed"):
            for name, value in (
                given.items() if isinstance(given := options.get(role), Mapping) else ()
            ):
                if axes and np.shape(value)[:axes] == rows.shape:
                    if role == "fixed":
                        raise InputError(
                            f"fixed[{name!r}] must be the same for all fits. Pass it within x."
                        )
                    self.own[name] = as_numbers(f"start[{name!r}]", value)
        self.template = start
        if self.own:
            flat = {n: v.reshape(rows.count, *v.shape[axes:]) for n, v in self.own.items()}
            self.template = {**start, **{n: _first_finite(v) for n, v in flat.items()}}  # type: ignore[dict-item]
        self._stated = start if isinstance(start, Mapping) else None if start is not None else {}

    def settle(self, objective: Any, parameters: Parameters) -> None:
        self._parameters, self._objective = parameters, objective
        self._places = {
            name: [
                (i, parameters.place(e))
                for i, e in enumerate(elements(name, shape))
                if e in parameters.free
            ]
            for name, shape in parameters.shapes.items()
        }
        for name, values in self.own.items():
            for element, j in self._places[name]:
                column = values.reshape(*self._rows.shape, -1)[..., element]
                if (
                    outside := (column < parameters.table[1, j]) | (column > parameters.table[2, j])
                ).any():
                    raise InputError(
                        f"start[{name!r}] is outside its bounds in {rows_where(outside)}."
                    )
        can_guess = self._stated is not None and hasattr(objective.model, "guess")
        self._guessed = [
            n
            for n, at in self._places.items()
            if at and can_guess and n not in (self._stated or ())
        ]

    def load(self, first: int, last: int, batch: Mapping[str, Any], doubts: Any) -> Floats:
        start, lower, upper = self._parameters.table
        starts = np.tile(start, (last - first, 1))
        guesses = self._guesses(batch, doubts) if self._guessed else {}
        for name in guesses.keys() & self._guessed:
            for element, j in self._places[name]:
                guess = np.reshape(guesses[name], (len(starts), -1))[:, element]
                guess = np.where(np.isfinite(guess), guess, start[j])
                is_inside = (lower[j] <= guess) & (guess <= upper[j])
                starts[:, j] = (
                    guess
                    if is_inside.all()
                    else np.where(is_inside, guess, moved_inside(guess, lower[j], upper[j]))
                )
        for name, values in self.own.items():
            for element, j in self._places[name]:
                starts[:, j] = self._rows.take(values, first, last).reshape(len(starts), -1)[
                    :, element
                ]
            doubts[~np.isfinite(starts).all(axis=1) & (doubts == 0)] = FAILED
        return starts

    def _guesses(self, batch: Mapping[str, Any], doubts: Any) -> Mapping[str, Any]:
        model, data = self._objective.model, self._objective.data
        is_whole = "weights" not in batch or batch["weights"].all(
            axis=tuple(range(1, 1 + len(data.shape)))
        )
        guesses = {
            n: np.full((len(doubts), *self._parameters.shapes[n]), np.nan) for n in self._guessed
        }
        singly = doubts == 0
        if hasattr(model, "guess_many") and "x" not in batch:
            guesses |= {
                n: np.array(v, float) for n, v in model.guess_many(data, batch["y"]).items()
            }
            singly &= ~np.asarray(is_whole)
        for index in np.flatnonzero(singly).tolist():
            for name, value in model.guess(data_for_set(data, batch, index, True)).items():
                if name in guesses:
                    guesses[name][index] = value
        return guesses


def _first_finite(values: Any) -> Any:
    finite = np.isfinite(values).reshape(len(values), -1).all(axis=1)
    return values[finite.argmax()]
