"""Results, batches and samples as plain data, ready for the archive."""

import contextlib
import math
import operator
from collections.abc import Callable, Mapping
from importlib.metadata import version
from typing import Any

import attrs
import numpy as np

import plugfit as pf
from plugfit.cost import CostPart
from plugfit.inputs import (
    DERIVED,
    Member,
    all_free,
    data_of,
    elements,
    members_of,
    model_of,
    offers,
)
from plugfit.kernels import Floats
from plugfit.optimizing import RunState

from ..bands import grid_for, propagated_curve
from ..inputs.row_layout import RowLayout
from ..kit.provenance import provenance_of
from . import for_plots
from .fields import BATCH_FIELDS, DATA_FIELDS, ESTIMATE_FIELDS, RESULT_FIELDS, SAMPLE_FIELDS
from .model_specs import spec_of
from .saved_result import SavedResult

_NO_CURVES = dict.fromkeys(("smooth_x", "at_data", "smooth"))  # if the function has changed


def content_of(item: pf.Result | pf.Fits | pf.Samples) -> dict[str, Any]:
    """All that its file holds."""
    content: dict[str, Any] = {"provenance": _provenance(item)}
    if isinstance(item, pf.Fits):
        return content | {"kind": "fits", "fits": _fits_content(item)}
    result = item if isinstance(item, pf.Result) else item.result
    samples = item.samples if isinstance(item, pf.Result) else item
    return content | {
        "kind": "result" if item is result else "samples",
        "result": None if result is None else _result_content(result),
        "samples": None if samples is None else _samples_content(samples),
    }


def _provenance(item: pf.Result | pf.Fits | pf.Samples | None) -> Mapping[str, Any]:
    if isinstance(item, pf.Samples):
        return {**_provenance(item.result), "seed": item.seed}
    known: Mapping[str, Any] = getattr(item, "provenance", {})
    if isinstance(item, pf.Result) and item.has_solution:
        run = item.solution.run
        known = provenance_of(item.objective, run.options, _seed_used(run))
    versions = {name: version(name) for name in ("plugfit", "numpy", "scipy", "numba")}
    return {"versions": versions, **known}


def _seed_used(run: RunState) -> object:
    """Without a stated seed, the entropy that NumPy drew repeats the run just as well."""
    seed = run.rng and run.rng.seed
    if isinstance(seed, np.random.Generator):
        return getattr(seed.bit_generator.seed_seq, "entropy", None)
    return seed


def _fits_content(fits: pf.Fits) -> dict[str, Any]:
    content = {name: getattr(fits, name) for name in BATCH_FIELDS}
    content |= {"values": _plain(fits.values), "errors": _plain(fits.errors)}
    with contextlib.suppress(pf.InputError):  # the data may be gone or have changed
        content["interval_dofs"] = {n: _compact(own) for n, own in fits.interval_dofs.items()}
    # Labels keep their types in a list, as they would not in an array.
    coords = [[axis, None if fits.labels else own] for axis, own in fits.coords.items()]
    return content | {"labels": fits.labels, "coords": coords, "log_scaled": fits.log_scaled}


def _compact(dofs: Floats) -> Any:
    """One number, if all are the same."""
    return np.min(dofs) if np.all(dofs == np.min(dofs)) else dofs


def _samples_content(samples: pf.Samples) -> dict[str, Any]:
    deletions = samples.deletions and attrs.asdict(samples.deletions, recurse=False)
    return {name: getattr(samples, name) for name in SAMPLE_FIELDS} | {"deletions": deletions}


def _result_content(result: pf.Result) -> dict[str, Any]:
    if isinstance(result, SavedResult):
        return result.content
    content = {name: getattr(result, name) for name in RESULT_FIELDS}
    content["root"], content["flat"] = (matrices[0] for matrices in result.propagator.covariance)
    content |= {"interval_dofs": result.interval_dofs, "log_scaled": result.log_scaled}
    content |= {"values": _plain(result.values), "errors": _plain(result.errors)}
    content |= {"datasets": [], "path": None}
    content["derived"] = {
        name: [getattr(estimate, field) for field in ESTIMATE_FIELDS]
        for name, estimate in result.derived.items()
    }
    if result.has_solution:
        has_curves = _or_none(result.solution.has_changed) is False
        for member, part in zip(
            members_of(result.objective), result.solution.cost.parts, strict=True
        ):
            data = data_of(member.objective)
            if data is not None and model_of(member.objective) is not None:
                curves = _curves_content(result, part) if has_curves else _NO_CURVES
                content["datasets"].append(_dataset_content(result, member, data) | curves)
        content["path"] = None if result.solution.run.path is None else result.path
        are_all_free_in_order = all_free(content["values"]).names == result.names
        content["slopes"] = None if are_all_free_in_order else _slopes_of_all(result)
    if layout := getattr(result, "row_layout", None):  # of a global fit
        content["rows"] = _rows_content(layout)
    return content


def _plain(by_name: Mapping[str, Any]) -> dict[str, Any]:
    """With NumPy's arrays in place of xarray's."""
    return {name: np.asarray(own) if np.ndim(own) else own for name, own in by_name.items()}


def _rows_content(layout: RowLayout) -> dict[str, Any]:
    return {
        "shape": layout.shape,
        "fitted": layout.sets,
        "given_axes": layout.given_axes,
        "coords": [[str(axis), own] for axis, own in layout.coords.items()],
    }


def _slopes_of_all(result: pf.Result) -> Floats:
    """The derivatives of every parameter's elements by the free ones."""
    parameters, columns = result.propagator.parameters, []
    places = {name: place for place, name in enumerate(result.names)}
    for name, shape in parameters.shapes.items():
        if name in parameters.tied:
            propagator, tie, used = result.propagator.narrowed(operator.itemgetter(name))
            _, (slopes,), _ = propagator.linearised(tie)
            columns.append(own := np.zeros((len(places), slopes.shape[1])))
            own[used] = slopes
        else:
            columns.append(own := np.zeros((len(places), math.prod(shape))))
            for column, element in enumerate(elements(name, shape)):
                if element in places:
                    own[places[element], column] = 1.0
    return np.hstack(columns)


def _dataset_content(result: pf.Result, member: Member, data: pf.Data) -> dict[str, Any]:
    label, objective, names = member
    model, measure = model_of(objective), offers(objective).measure
    # The curve of a fit to events is the model over its integral, which a file cannot work out.
    is_normalised = measure in ("events", "counts given their total") and offers(objective).integral
    inputs = {name: own for name, own in data.per_row.items() if not name.startswith(DERIVED)}
    stated = {*data.given, "omitted"} if data.omitted else data.given
    if callable(data.sigma_formula):  # code is not saved
        stated = {*stated} - {"sigma_formula"}
    return {
        "label": label,
        "names": names,
        "objective": pf.objectives.label(objective),
        "measure": measure or None,
        "model": spec_of(model),
        "model_parameters": model.parameters,
        "divisor": objective.integral(member.own(result.values)) if is_normalised else 1.0,
        # Such a curve is averaged over the events' own columns or errors.
        "is_averaged": not getattr(objective, "is_plain_density", True),
        "x": data.x,
        "x_is_tuple": isinstance(data.x, tuple),
        "shape": data.shape,
        "labels": dict(data.labels),
        "data": inputs | {name: getattr(data, name) for name in DATA_FIELDS if name in stated},
        "whole": data.whole and data.whole._asdict(),
    }


def _curves_content(result: pf.Result, part: CostPart) -> dict[str, Any]:
    """A data set's fitted curve, at its own x and on a fine grid."""
    grid = _or_none(lambda: grid_for(part.objective))
    smooth = None if grid is None else _or_none(lambda: _curve_content(result, part, grid))
    return {
        "smooth_x": None if smooth is None else grid,
        "at_data": _or_none(lambda: _curve_content(result, part, None)),
        "smooth": smooth,
        "for_plots": _or_none(
            lambda: for_plots.content_of(part.objective, result.solution.values_for(part))
        ),
    }


def _curve_content(result: pf.Result, part: CostPart, x: Floats | None) -> list[Any]:
    """The curve's value, error and degrees of freedom: one number, if all points have the same."""
    value, error, dofs = propagated_curve(result, part, x)
    return [value, error, _compact(dofs)]


def _or_none(function: Callable[[], Any]) -> Any:
    """A model need not accept other x, and saving must not fail for that."""
    with contextlib.suppress(Exception):
        return function()
    return None
