"""In a joint fit of an array's rows, priors name the parameters of one row and hold for each."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

from plugfit.inputs import element_name, name_and_index

from .correlated import is_multivariate
from .independent import Independent
from .penalty import Penalty
from .prior import Key, names_in
from .stated import counted_repeatedly

if TYPE_CHECKING:
    from ..joint.matrix.rows import Matrix


def priors_of_all_rows(matrix: "Matrix") -> dict[Key, Any]:
    """`FitSpec.priors` of the whole fit."""
    found: dict[Key, Any] = {}
    for key, given in matrix.job.spec.priors.items():
        names = given.names.values() if isinstance(given, Penalty) else names_in(key)
        if not any(map(matrix.is_own, names)):
            found[key] = given
        elif isinstance(given, Penalty):
            for row in matrix.sets.tolist():
                in_row = {own: matrix.name_in(row, name) for own, name in given.names.items()}
                found[f"{key} of row {row}"] = attrs.evolve(given, names=in_row)
        elif is_multivariate(given):
            if not all(map(matrix.is_own, names)):
                raise counted_repeatedly(f"priors[{key!r}]")
            for row in matrix.sets.tolist():
                found[tuple(matrix.name_in(row, name) for name in names)] = given
        else:
            found.update(_independent(matrix, key, given))
    return found


def _independent(matrix: "Matrix", name: str, distribution: Any) -> Iterator[tuple[str, Any]]:
    """One for the whole array, if every row takes part; otherwise one for each element."""
    is_element = bool(name_and_index(name)[1])
    if not (is_element or matrix.chunk.doubts.any()):
        yield name, distribution
        return
    shape = () if is_element else matrix.parameters.shapes[name]
    for index in np.ndindex(shape):
        element = element_name(name, index)
        if element == name or element not in matrix.job.spec.priors:
            own = Independent(distribution).of_element(index, shape)
            yield from ((matrix.name_in(row, element), own) for row in matrix.sets.tolist())
