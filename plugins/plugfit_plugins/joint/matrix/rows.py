"""The rows of a global fit, and the parameters that each of them has."""

import itertools
from collections.abc import Collection, Mapping
from functools import cached_property
from typing import Any

import attrs
import numpy as np

import plugfit as pf
from plugfit.cost import FitSpec
from plugfit.errors import counted
from plugfit.inputs import (
    Joint,
    Options,
    Parameters,
    check_run_options,
    element_name,
    members_of,
    name_and_index,
    offers,
    with_scatter,
)
from plugfit.kernels import Bools, Floats, Ints
from plugfit.verdict import BAD_DATA, CONSTANT, FAILED

from ...batches.cubes import coordinates_of
from ...batches.job import Chunk, Job
from ...batches.many import batch_of
from ...inputs.dimensions import dims_of
from ...inputs.row_layout import RowLayout
from ..labelled import shared_among

_STRONGEST = 0.25  # the share of the rows, those that vary most, whose guesses count if shared
_OF_THE_WHOLE = ("scatter", "max_evaluations", "callback", "keep_path", "optimizer")


@attrs.frozen(eq=False, slots=False)
class Matrix(RowLayout):
    """m rows that share some parameters.

    Attributes:
        job: the fit of any one row. Its free parameters are the row's own, and then the shared.
        chunk: the data and the starts of all the rows.
        options: the user's keywords.
        cube: ys with the axes of x last, if it came from xarray.
        constraints: those of one row that are no tie or bound. The job's parameters lack them.
    """

    job: Job
    chunk: Chunk
    shared: Collection[str]
    options: Options
    cube: Any
    constraints: Any

    @classmethod
    def of(
        cls,
        model: Any,
        objective: Any,
        x: Any,
        ys: Any,
        inputs: Mapping[str, Any],
        omit: bool,
        shared: Collection[str],
        options: Options,
    ) -> "Matrix":
        """Check the input as `fit_many` does. Any fault in a row stops a joint fit."""
        check_run_options(options)
        columns = {name: value for name, value in inputs.items() if name != "ranges"}
        general: Any = {key: own for key, own in options.items() if key not in _OF_THE_WHOLE}
        batch = batch_of(
            model, objective, x, ys, columns, {"ranges": inputs["ranges"]}, omit, general
        )
        arrays, parameters = batch.arrays, batch.job.spec.parameters
        if not arrays.shape:
            raise pf.InputError("ys is one data set. Use plugfit.fit, or give it a row for each.")
        shared = shared_among(shared, parameters.shapes)
        if options.get("scatter") is not None:
            with_scatter(Joint([*members_of(batch.job.spec.objective)] * 2), options["scatter"])
        _check_roles(parameters, shared, batch.starts.fixed)
        chunk = batch.starts.load(0, arrays.count)
        is_left_out = _are_left_out(batch.job.spec, chunk, arrays.shape)
        if batch.refusal:
            raise batch.refusal
        order = sorted(parameters.names, key=lambda name: name_and_index(name)[0] in shared)
        starts = chunk.starts[:, [parameters.place(name) for name in order]]
        is_shared = np.array([name_and_index(name)[0] in shared for name in order], bool)
        sets = np.flatnonzero(~is_left_out)
        starts[:, is_shared] = _shared_start(
            starts[sets][:, is_shared], chunk.batches[0]["y"][sets]
        )
        limits = (parameters.free[name][1:] for name in order)
        free = {n: (v, *ends) for n, v, ends in zip(order, starts[sets[0]], limits, strict=True)}
        ordered = Parameters(
            parameters.shapes, free, parameters.fixed, parameters.tied, parameters.unstarted
        )
        job = batch.job._replace(spec=batch.job.spec._replace(parameters=ordered))
        chunk = chunk._replace(starts=np.ascontiguousarray(starts), doubts=BAD_DATA * is_left_out)
        cube, shape = batch.cube, arrays.shape
        given_axes = None if cube is None else tuple(map(dims_of(cube).index, dims_of(ys)))
        coords = {} if cube is None else coordinates_of(cube, len(shape))
        rest = shared, options, cube, parameters.constraints
        return cls(shape, sets, given_axes, coords, job, chunk, *rest)

    @property
    def parameters(self) -> Parameters:
        """Those of one row."""
        return self.job.spec.parameters

    @cached_property
    def own_count(self) -> int:
        """How many of a row's free elements are its own."""
        return sum(self.is_own(name) for name in self.parameters.names)

    def is_own(self, name: str) -> bool:
        """Whether each row has its own value of this parameter or element."""
        return name_and_index(name)[0] not in self.shared

    def name_in(self, row: int, element: str) -> str:
        """What the whole fit calls one row's parameter or element."""
        name, index = name_and_index(element)
        return element_name(name, self.indices[row] + index) if self.is_own(name) else element

    @cached_property
    def places(self) -> Ints:
        """For each row that takes part, where its free parameters lie among those of the whole
        fit. Those run array by array, and the shared ones come last."""
        count, p, names = len(self.sets), self.own_count, self.parameters.names
        places, first = np.empty((count, len(names)), np.int64), 0
        for _, run in itertools.groupby(range(p), lambda j: name_and_index(names[j])[0]):
            own = list(run)
            places[:, own] = first + np.arange(count * len(own)).reshape(count, -1)
            first += count * len(own)
        places[:, p:] = first + np.arange(len(names) - p)
        return places

    def in_order(self, by_row: Any) -> Any:
        """From an entry for each row's free parameters, one for each of the whole fit's."""
        whole = np.empty(self.places.max(initial=-1) + 1, by_row.dtype)
        whole[self.places] = by_row
        return whole

    @cached_property
    def free_names(self) -> tuple[str, ...]:
        """Those of the whole fit."""
        names, rows = self.parameters.names, self.sets.tolist()
        table = np.tile(np.array(names, object), (len(rows), 1))
        for j, (name, index) in enumerate(map(name_and_index, names[: self.own_count])):
            table[:, j] = [element_name(name, self.indices[row] + index) for row in rows]
        return tuple(self.in_order(table))

    def objective_of(self, row: int) -> pf.Objective:
        """One row's, without the points that it lacks."""
        return self.job.spec_for(self.chunk).for_set(row).objective

    def rows_where(self, flags: Bools) -> str:
        """Such as "rows 3 and 7 (counting from 0)", from a flag for each of the `sets`."""
        return pf.rows_where(self.spread(flags, False))

    @property
    def notes(self) -> list[str]:
        """For the report."""
        shared = [name for name in self.parameters.shapes if name in self.shared]
        found = [
            f"{counted(len(self.sets), 'row')} share {pf.listed(shared, 12) or 'no parameter'}."
        ]
        if len(self.sets) < len(self.indices):
            rows = pf.rows_where(self.chunk.doubts.reshape(self.shape) != 0)
            found.append(f"Left out {rows}, with no points or a y that never changes.")
        return found


def _check_roles(parameters: Parameters, shared: Collection[str], varying: Collection[str]) -> None:
    for name in shared:
        if name in varying:
            raise pf.InputError(f"{name} is shared, but is fixed at a value for each row.")
        if name in parameters.tied:
            free = {
                name_and_index(element)[0] for element in parameters.restricted([name])[0].names
            }
            if own := sorted({*free, *parameters.tied[name].names} & {*free, *varying} - {*shared}):
                raise pf.InputError(
                    f"{name} is shared, but is tied to {pf.listed(own)}, which is not."
                )


def _are_left_out(spec: FitSpec, chunk: Chunk, shape: tuple[int, ...]) -> Bools:
    """Which rows have nothing to tell. Refuses those with invalid data."""
    (batch,), doubts = chunk.batches, chunk.doubts
    is_empty = np.zeros(len(doubts), bool)
    if "weights" in batch:
        is_empty = ~batch["weights"].reshape(len(doubts), -1).any(axis=1)
    if (is_invalid := (doubts & (BAD_DATA | FAILED) != 0) & ~is_empty).any():
        raise pf.InputError(
            f"In {pf.rows_where(is_invalid.reshape(shape))} of ys, a value or a start is not "
            "finite, a sigma is not positive, or there are more successes than trials. Correct "
            'them, or pass nan_policy="omit".'
        )
    # With no scatter at all, a dead channel would take all the weight.
    can = offers(spec.objective)
    is_dead = (doubts & CONSTANT != 0) & bool(can.unknown_scatter or "counts" in can.measure)
    if np.all(is_empty | is_dead):
        raise pf.InputError("No rows are left: each has no points, or a y that never changes.")
    return is_empty | is_dead


def _shared_start(starts: Floats, ys: Floats) -> Floats:
    """From each row's guess, which means little where there is hardly a signal."""
    if np.all(starts == starts[0]):
        return starts[0]
    spreads = np.var(ys.reshape(len(ys), -1), axis=1)
    return np.median(starts[spreads >= np.quantile(spreads, 1 - _STRONGEST)], axis=0)
