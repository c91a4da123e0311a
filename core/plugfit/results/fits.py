"""The outcome of many fits, as arrays."""

from collections.abc import Hashable, Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol

import attrs
import numpy as np
from scipy import special

from ..errors import InputError, suggest
from ..inputs.element_names import ByName
from ..kernels import Floats, Ints
from ..protocols import Array, Bools, FilePath, OfParameters
from ..registry.lookup import tools, views
from ..verdict.doubts import DOUBTS, UNCONVERGED, UNDETERMINED, UNFITTED
from .propagation import ONE_SIGMA, Estimate, Propagated, check_level
from .result import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame


class Refitter(Protocol):
    """What a batch that still has its data can do. Covariances are not kept, so both fit again."""

    def result(self, fits: "Fits", index: tuple[int, ...]) -> Result:
        """One fit in full."""

    def derive(self, fits: "Fits", function: OfParameters) -> Propagated:
        """A formula or function of the parameters, in every fit."""

    def interval_dofs(self, fits: "Fits") -> dict[str, Any]:
        """Those of Student's t in every fit, laid out as `Fits.values`."""

    def derived_names(self) -> tuple[str, ...]:
        """The quantities that the model offers."""


@attrs.frozen(eq=False, slots=False, repr=False)
class Fits:
    """Arrays with one entry for each fit, of the leading `shape` of the data. Immutable.

    A fit that did not converge shows NaN in `values` and `errors`. Indexing gives any one fit as a
    full `Result`, by fitting its data again: by its label if there are `labels`.

    Attributes:
        names: of the free parameters, which lie along a last axis of `x` and `x_errors`.
        values, errors: every parameter by name.
        doubts: each fit's flags as the bits of one number; `flags` spells them out.
        cost, dof, log_scaled: as for a `Result`.
        chi2: the cost where that is a sum of squares alone, and otherwise None.
        known_p_values: those of `p_value`, or None if they follow from `chi2`.
        engine: the name of the one that was used; "python" if any fit fell back to that.
        provenance: the seed, options and objectives that made these fits.
        labels: of the data sets, in order, if they came as a dict; otherwise None.
        coords: for such data sets or an xarray cube, each leading axis's name and its labels.
    """

    shape: tuple[int, ...]
    names: tuple[str, ...]
    values: dict[str, Any]
    errors: dict[str, Any]
    x: Floats
    x_errors: Floats
    doubts: Ints
    cost: Floats
    dof: Floats
    chi2: Floats | None
    known_p_values: Floats | None
    engine: str
    provenance: Mapping[str, Any]
    _refitter: Refitter | None = None
    labels: tuple[Hashable, ...] | None = None
    coords: Mapping[Hashable, Array] = attrs.field(factory=dict)
    log_scaled: tuple[str, ...] = ()

    def __attrs_post_init__(self) -> None:
        for name in "values", "errors":
            vars(self)[name] = ByName.of_many(vars(self)[name], len(self.shape))

    @cached_property
    def ok(self) -> Bools:
        """Which fits have no flag."""
        return self.doubts == 0

    @cached_property
    def converged(self) -> Bools:
        """Which fits ended at a minimum."""
        return (self.doubts & (UNCONVERGED | UNFITTED)) == 0

    @cached_property
    def determined(self) -> Bools:
        """Which fits have a finite error for every parameter."""
        return (self.doubts & UNDETERMINED) == 0

    @cached_property
    def flags(self) -> dict[str, Bools]:
        """For each kind of doubt that occurs, which fits have it."""
        seen = np.bitwise_or.reduce(self.doubts, axis=None)
        return {d.title: (self.doubts & bits) != 0 for bits, d in DOUBTS.items() if seen & bits}

    @cached_property
    def p_value(self) -> Floats:
        """The chance of a worse fit if the model and the errors are right; NaN if there is none."""
        if self.known_p_values is not None:
            return self.known_p_values
        return special.chdtrc(np.where(self.dof > 0, self.dof, np.nan), self.cost)

    def derive(self, function: OfParameters, level: float = ONE_SIGMA) -> Estimate:
        """A formula or function of the parameters, or a quantity that the model offers such as
        "area", with arrays in `.value` and `.error`. Covariances are not kept, so this fits again.
        """
        check_level(level)
        if function in self.log_scaled:
            return self.interval(str(function), level)
        return self._with_data().derive(self, function).estimate(level)

    def interval(self, name: str, level: float = ONE_SIGMA) -> Estimate:
        """As `Result.interval`, with an array for each of `.low` and `.high`."""
        return tools["publishing.interval_of_fits"](self, name, level)

    @cached_property
    def interval_dofs(self) -> dict[str, Any]:
        """By parameter, the degrees of freedom of Student's t in its intervals."""
        return self._with_data().interval_dofs(self)

    @property
    def derived_names(self) -> tuple[str, ...]:
        """The quantities that the model offers to `derive`; none once the fits have been loaded."""
        return self._refitter.derived_names() if self._refitter else ()

    def __len__(self) -> int:
        return self.shape[0] if self.shape else 1

    def __iter__(self) -> Iterator[Result]:
        return (self._with_data().result(self, index) for index in np.ndindex(self.shape))

    def __contains__(self, label: object) -> bool:
        return label in (self.labels or ())

    def __getitem__(self, index: Any) -> Result:
        if self.labels is not None:
            if index not in self.labels:
                raise KeyError(
                    f"There is no data set {index!r}. {suggest(index, map(str, self.labels))}"
                )
            index = self.labels.index(index)
        index = index if isinstance(index, tuple) else (index,)
        if len(index) != len(self.shape) or not all(isinstance(i, int | np.integer) for i in index):
            raise IndexError(f"Give one whole number for each axis of the shape {self.shape}.")
        index = tuple(range(length)[i] for length, i in zip(self.shape, index, strict=True))
        return self._with_data().result(self, index)

    def _with_data(self) -> Refitter:
        if self._refitter is None:
            raise InputError(
                "These fits come without their data, so none can be had as a full result."
            )
        return self._refitter

    def summary(self) -> str:
        """The counts by flag, with the labels of such fits and why any could not be made."""
        return tools["report.summary"](self)

    def columns(self) -> dict[str, Any]:
        """Flat arrays by name: each parameter and its error, the statistics and the verdict."""
        return tools["export.columns_of_fits"](self)

    def plot(self, **options: Any) -> "Figure":
        """A map of each parameter. Returns the figure."""
        return views.create("plot-batch")(self, **options)

    def save(self, path: FilePath) -> None:
        """Write a file for `plugfit.load`. It holds the answers, and not the data."""
        tools["saving.save"](self, path)

    def to_csv(self, path: FilePath) -> None:
        """Write `columns`, with a row for each fit."""
        tools["export.to_csv"](self, path)

    def to_pandas(self, level: float | None = None, derived: Any = False) -> "DataFrame":
        """A row for each fit. A `level` adds intervals; `derived` is True, or lists formulas."""
        return tools["publishing.table_of_fits"](self, level, derived)

    def to_latex(
        self, path: FilePath | None = None, level: float | None = None, derived: Any = False
    ) -> str:
        """The same as a `tabular`, rounded to the errors; written to `path` if given."""
        return tools["publishing.to_latex"](self, path, level, derived)

    def __str__(self) -> str:
        return tools["report.text"](self)

    __repr__ = __str__
