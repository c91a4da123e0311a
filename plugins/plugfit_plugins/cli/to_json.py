"""Results as strict JSON."""

import json
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

import plugfit as pf

_FIELDS = (
    "values errors names converged cost chi2 dof p_value aic bic points "
    "scatter_is_estimated evaluations optimizers engine notes"
).split()
_MOST_NAMES = 1000  # with more, the covariance would be tens of megabytes of text


def flags_of(result: pf.Result | pf.Fits) -> list[str]:
    """Of a fit and its samples together, or of all the fits."""
    if isinstance(result, pf.Fits):
        return [] if result.ok.all() else [result.summary()]
    return [*result.flags, *(() if result.samples is None else result.samples.flags)]


def summary(result: pf.Result | pf.Fits) -> dict[str, Any]:
    """What `--json` prints."""
    verdict: dict[str, Any] = {"ok": not (flags := flags_of(result)), "flags": flags}
    if isinstance(result, pf.Fits):
        return verdict | {"labels": result.labels, "fits": result.columns()}
    samples = result.samples
    fields = verdict | {name: getattr(result, name) for name in _FIELDS}
    fields["covariance"] = result.covariance if len(result.names) <= _MOST_NAMES else None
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
