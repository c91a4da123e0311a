"""Results as strict JSON."""

import json
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

import plugfit as pf

_FIELDS = (
    "values errors names covariance converged cost chi2 dof p_value aic bic points "
    "scatter_is_estimated evaluations optimizers engine notes"
).split()


def summary(result: pf.Result) -> dict[str, Any]:
    """`ok` and `flags` speak for the fit and its samples together."""
    samples = result.samples
    flags = [*result.flags, *(() if samples is None else samples.flags)]
    fields = {"ok": not flags, "flags": flags} | {name: getattr(result, name) for name in _FIELDS}
    fields["derived"] = {n: {"value": e.value, "error": e.error} for n, e in result.derived.items()}
    return fields | {"samples": None if samples is None else _samples(samples)}


def _samples(samples: pf.Samples) -> dict[str, Any]:
    intervals = {name: samples.interval(name) for name in samples.errors}
    return {
        "ok": samples.ok,
        "flags": samples.flags,
        "errors": samples.errors,
        "intervals": {name: [ends.low, ends.high] for name, ends in intervals.items()},
    }


def strict(value: Any) -> str:
    """JSON has no NaN or infinity, so they become null."""
    return json.dumps(_plain(value), indent=2, allow_nan=False)


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {name: _plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if hasattr(value, "isoformat"):
        return value.isoformat()
    return None if isinstance(value, float) and not math.isfinite(value) else value
