"""The outcome of many fits, as arrays."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from .. import flags, report
from ..arrays import frozen
from ..covariance import quantile
from ..curvature import BAD_DATA, CONSTANT, UNCONVERGED, UNDETERMINED
from ..errors import InputError, listed
from ..joint import members_of
from ..parameters import Parameters, elements
from ..propagation import ONE_SIGMA, Estimate, check_level
from ..quantities import expression_of, offered
from ..registry import views
from ..result import Result
from ..uncertainty import HOOKS
from ..writing import write_csv
from .chunks import solve_all
from .job import Chunk, Job, Outcome, solve_one

_UNFITTED = UNCONVERGED | BAD_DATA | CONSTANT
_CHANGED = "These fits' data or model have changed since they were made. Fit again."
_SAME, _ROUNDING = 0.5, 1e-7  # of an error, and of a value: two routes to one answer agree so far
_DERIVED = "the derived quantity"  # no parameter can have this name


class Fits:
    """Arrays with one entry for each fit, of the leading `shape` of the data. Immutable.

    A fit that did not converge shows NaN in `values` and `errors`. Indexing gives any one fit as a
    full `Result`, by fitting its data again.
    """

    shape: tuple[int, ...]
    names: tuple[str, ...]
    engine: str
    _job: Job
    _outcome: Outcome
    _fixed: Mapping[str, Any]
    _load: Callable[[int, int], Chunk] | None

    def __init__(
        self,
        job: Job,
        outcome: Outcome,
        shape: tuple[int, ...],
        load: Callable[[int, int], Chunk] | None,
        is_compiled: bool,
        fixed: Mapping[str, Any] | None = None,
    ) -> None:
        for table in outcome:
            frozen(table)
        engine = "compiled" if is_compiled else "python"
        self.__dict__.update(shape=shape, names=job.parameters.names, engine=engine)
        self.__dict__.update(_job=job, _outcome=outcome, _load=load, _fixed=fixed or {})

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"Fits are immutable; {name} cannot be set.")

    def _shaped(self, table: Any) -> Any:
        return frozen(table.reshape(self.shape + table.shape[1:]))

    def _named(self, table: Any, fixed: bool) -> dict[str, Any]:
        table, parameters, place = self._shaped(table), self._job.parameters, len(self.names)
        found = parameters.columns(table, fixed)
        for name, shape in self._job.tied_shapes.items():
            size = math.prod(shape)
            found[name] = table[..., place : place + size].reshape(self.shape + shape)
            place += size
        return {name: found[name] for name in parameters.shapes}

    @cached_property
    def values(self) -> dict[str, Any]:
        varying = {name: frozen(column) for name, column in self._fixed.items()}
        return self._named(self._outcome.x, fixed=True) | varying

    @cached_property
    def errors(self) -> dict[str, Any]:
        return self._named(self._outcome.errors, fixed=False)

    @cached_property
    def x(self) -> Any:
        """The free parameters, along a last axis."""
        return self._shaped(self._outcome.x[:, : len(self.names)])

    @cached_property
    def x_errors(self) -> Any:
        return self._shaped(self._outcome.errors[:, : len(self.names)])

    @cached_property
    def determined(self) -> Any:
        return (self.doubts & UNDETERMINED) == 0

    @cached_property
    def doubts(self) -> Any:
        """Each fit's flags as the bits of one number; `flags` spells them out."""
        return self._shaped(self._outcome.doubts)

    @cached_property
    def ok(self) -> Any:
        return self.doubts == 0

    @cached_property
    def converged(self) -> Any:
        return (self.doubts & _UNFITTED) == 0

    @cached_property
    def flags(self) -> dict[str, Any]:
        """For each kind of doubt that occurs, which fits have it."""
        seen = np.bitwise_or.reduce(self.doubts, axis=None)
        return {
            title: (self.doubts & bits) != 0 for bits, title in flags.TITLES.items() if seen & bits
        }

    @cached_property
    def cost(self) -> Any:
        return self._shaped(self._outcome.costs)

    @cached_property
    def chi2(self) -> Any:
        """The cost where that is a sum of squares alone, and otherwise None."""
        objective = self._job.objective
        is_chi2 = objective.kind == "residuals" and not hasattr(objective, "sandwich")
        return self.cost if is_chi2 and not self._job.priors else None

    @cached_property
    def dof(self) -> Any:
        return self._shaped(self._outcome.dofs)

    @cached_property
    def p_value(self) -> Any:
        """NaN where there is none."""
        objective, known = self._job.objective, self._shaped(self._outcome.p_values)
        has_hooks = any(hasattr(objective, hook) for hook in HOOKS)
        is_own = has_hooks or getattr(objective, "unknown_scatter", False)
        if self.chi2 is None or is_own or np.isfinite(known).any():
            return known
        return special.chdtrc(np.where(self.dof > 0, self.dof, np.nan), self.cost)

    def derive(self, function: Any, level: float = ONE_SIGMA) -> Estimate:
        """A formula or function of the parameters, or a quantity that the model offers such as
        "area", with arrays in `.value` and `.error`. Covariances are not kept, so this fits again.
        """
        load, job, level = self._loader(), self._job, check_level(level)
        own = job.parameters
        with np.errstate(all="ignore"):
            typical = own.values(own.start)
        tie = expression_of(function, typical, offered(members_of(job.objective), typical))
        wider = Parameters(
            {**own.shapes, _DERIVED: ()},
            own.free,
            own.fixed,
            {**own.tied, _DERIVED: tie},
            own.unstarted,
        )
        job = job._replace(parameters=wider, needs_dofs=True)
        outcome = solve_all(job, self.ok.size, self._from_answers(load), None)[0]
        again = Fits(job, outcome, self.shape, None, False)
        if self._has_moved(again.x, ...).any():
            raise InputError(_CHANGED)
        value, error = again.values[_DERIVED], again.errors[_DERIVED]
        reach = quantile(again._named(outcome.interval_dofs, fixed=False)[_DERIVED], level) * error
        return Estimate(value, error, value - reach, value + reach, level)

    def __len__(self) -> int:
        return self.shape[0] if self.shape else 1

    def __iter__(self) -> Iterator[Result]:
        return (self[index] for index in np.ndindex(self.shape))

    def __getitem__(self, index: Any) -> Result:
        index = index if isinstance(index, tuple) else (index,)
        if len(index) != len(self.shape) or not all(isinstance(i, int | np.integer) for i in index):
            raise IndexError(f"Give one whole number for each axis of the shape {self.shape}.")
        row = 0
        for length, place in zip(self.shape, index, strict=True):
            row = row * length + range(length)[place]
        with np.errstate(all="ignore"):
            result = self._refitted(self._loader(), row)
            if self._has_moved(result.x, index):  # perhaps only to a twin of equal cost
                result = self._refitted(self._from_answers(self._loader()), row)
        if self._has_moved(result.x, index):
            raise InputError(_CHANGED)
        return result

    def _has_moved(self, x: Any, index: Any) -> Any:
        """Whether fits that were ok have another answer now that they have been made again."""
        errors = self.x_errors[index]
        allowed = _SAME * errors + _ROUNDING * np.abs(self.x[index])
        has_moved = ~np.all(np.abs(x - self.x[index]) <= allowed, axis=-1)
        return self.ok[index] & has_moved

    def _loader(self) -> Callable[[int, int], Chunk]:
        if self._load is None:
            raise InputError(
                "These fits come without their data, so none can be had as a full result."
            )
        return self._load

    def _from_answers(self, load: Callable[[int, int], Chunk]) -> Callable[[int, int], Chunk]:
        """The same data, with each fit starting where it ended."""

        def moved(first: int, last: int) -> Chunk:
            chunk, answers = load(first, last), self._outcome.x[first:last, : len(self.names)]
            return chunk._replace(starts=np.where(np.isnan(answers), chunk.starts, answers))

        return moved

    def _refitted(self, load: Callable[[int, int], Chunk], row: int) -> Result:
        chunk = load(row, row + 1)
        doubts = int(chunk.doubts[0])
        if not doubts & ~CONSTANT:
            try:
                result = solve_one(self._job, chunk, 0)
                return result.doubting(flags.SENTENCES[CONSTANT]) if doubts else result
            except InputError as error:
                return Result.unfitted(self._job.parameters, str(error))
        return Result.unfitted(self._job.parameters, flags.SENTENCES[doubts & BAD_DATA or doubts])

    def summary(self) -> str:
        """One sentence with the counts by flag."""
        total, good = self.ok.size, np.count_nonzero(self.ok)
        if good == total:
            return f"All {total:,} fits are ok."
        counts = [f"{np.count_nonzero(which):,} {title}" for title, which in self.flags.items()]
        verdict = f"{total - good:,} of {total:,} fits are not ok"
        return f"{verdict}: {listed(counts, 20)}. See .ok and .flags."

    def columns(self) -> dict[str, Any]:
        """Flat arrays by name: each parameter and its error, the statistics and the verdict."""
        found = {}
        for name, values in self.values.items():
            names = elements(name, values.shape[len(self.shape) :])
            for place, element in enumerate(names):
                found[element] = values.reshape(-1, len(names))[:, place]
                found[f"{element}_error"] = self.errors[name].reshape(-1, len(names))[:, place]
        kinds, which = np.unique(self.doubts.ravel(), return_inverse=True)
        words = ["; ".join(t for bits, t in flags.TITLES.items() if kind & bits) for kind in kinds]
        extras = {"cost": self.cost, "dof": self.dof, "p_value": self.p_value, "ok": self.ok}
        extras["flags"] = np.array(words, object)[which]
        for name, column in extras.items():
            found[f"fit_{name}" if name in found else name] = column.ravel()
        return found

    def plot(self, **options: Any) -> Any:
        """A map of each parameter. Returns the figure."""
        return views.create("plot-batch")(self, **options)

    def save(self, path: Any) -> None:
        from ..saving import save

        save(self, path)

    def to_csv(self, path: Any) -> None:
        write_csv(path, self.columns())

    def to_pandas(self) -> Any:
        """A table with a row for each fit."""
        import pandas

        index = None
        if len(self.shape) > 1:
            index = pandas.MultiIndex.from_product(map(range, self.shape))
        return pandas.DataFrame(self.columns(), index)

    def __str__(self) -> str:
        lines = report.wrapped([self.summary()])
        if self.ok.any():
            columns, good = self.columns(), self.ok.ravel()
            rows = [["", "median", "  16%", "  84%", "  median error", ""]]
            for name in (name for name in columns if f"{name}_error" in columns):
                numbers = [
                    *np.quantile(columns[name][good], [0.5, 0.16, 0.84]),
                    np.median(columns[f"{name}_error"][good]),
                ]
                rows.append([name, *(f"  {number:.5g}" for number in numbers), ""])
            lines += ["", "Over the fits that are ok:", *report.table(rows)]
        return "\n".join([*lines, "", f"Shape {self.shape}, {self.engine} engine."])

    __repr__ = __str__
