"""A base for objectives that can draw new data."""

from typing import Any

import attrs
import numpy as np

import plugfit as pf


@attrs.frozen
class Generative(pf.DataObjective):
    """A subclass writes `draw`, for many data sets at once, and gets `simulate`."""

    def draw(self, values: pf.Values, rng: np.random.Generator, count: int) -> dict[str, Any]:
        """The columns that change, each with the `count` data sets along its first axis."""
        raise NotImplementedError

    def simulate(self, values: pf.Values, rng: np.random.Generator) -> pf.Data:
        columns = {name: column[0] for name, column in self.draw(values, rng, 1).items()}
        present = columns.pop("weights", None)  # marks the padding of a varying number of events
        if present is not None:
            columns = {name: column[present > 0] for name, column in columns.items()}
        return self.data.replace(**columns)

    def require_real(self) -> None:
        if self.data.y.dtype.kind == "c":
            name = pf.objectives.label(self)
            raise pf.InputError(f'The objective {name!r} needs real y. For complex y use "chi2".')
