"""Pearson's χ² for counts."""

from typing import Any, ClassVar

import attrs
import numpy as np

import plugfit as pf

from ..kit.counts import Counts


@attrs.frozen
class Pearson(Counts):
    """Σ (y - ν)²/ν, the limit of `poisson` for many counts. It fits about half a count per bin too
    high, so choose it only to match an analysis that used it.

    Options:
        nodes: as for `poisson`.
    """

    is_pure: ClassVar = True

    def terms(self, values: pf.Values) -> Any:
        y, root = self.data.y, np.sqrt(self.expected(values))
        return np.where(y > 0, y / root, np.where(y < 0, np.nan, 0.0)) - root


@pf.hookimpl
def plugfit_objectives() -> dict[str, type]:
    return {"pearson": Pearson}
