"""A base for objectives that can draw new data."""

import attrs
import numpy as np

import plugfit as pf
from plugfit.kernels import Floats


@attrs.frozen
class Generative(pf.DataObjective):
    """A subclass writes `draw`, for many data sets at once, and gets `simulate`."""

    def draw(self, values: pf.Values, rng: np.random.Generator, count: int) -> dict[str, Floats]:
        """The columns that change, each with the `count` data sets along its first axis."""
        raise NotImplementedError

    def simulate(self, values: pf.Values, rng: np.random.Generator) -> pf.Data:
        """One new data set, drawn from the model at these values."""
        columns = {name: column[0] for name, column in self.draw(values, rng, 1).items()}
        present = columns.pop("weights", None)  # marks the padding of a varying number of events
        if present is not None:
            columns = {name: column[present > 0] for name, column in columns.items()}
        return self.data.replace(**columns)

    def require_real(self) -> None:
        """For `check`: raise InputError if y is complex."""
        if self.data.y.dtype.kind == "c":
            name = pf.objectives.label(self)
            raise pf.InputError(f'The objective {name!r} needs real y. For complex y use "chi2".')
