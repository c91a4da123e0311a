"""Save and load results, batches and samples. docs/saving.md describes the format."""

from collections.abc import Callable, Mapping
from importlib.metadata import version
from typing import Any

import attrs
import numpy as np

import plugfit as pf
from plugfit import Deletions, Fits, InputError, PluginError, Result, Samples
from plugfit.optimizing import RunState
from plugfit.protocols import FilePath

from ..kit.provenance import provenance_of
from . import archive
from .migration import migrated
from .rehearsal import rehearse
from .saved_result import SavedResult, content_of

_BATCH_FIELDS = (
    *("shape", "names", "engine", "values", "errors", "x", "x_errors"),
    *("doubts", "cost", "chi2", "dof", "p_value"),
)
_SAMPLE_FIELDS = (
    *("draws", "method", "rule", "estimates", "names", "chain_count", "costs", "ess", "rhat"),
    *("failures", "flags", "notes", "details", "seed"),
)


def _provenance(item: Result | Fits | Samples | None) -> Mapping[str, Any]:
    if isinstance(item, Samples):
        return {**_provenance(item.result), "seed": item.seed}
    known: Mapping[str, Any] = getattr(item, "provenance", {})
    if isinstance(item, Result) and item.has_solution:
        run = item.solution.run
        known = provenance_of(item.objective, run.options, _seed_used(run))
    versions = {name: version(name) for name in ("plugfit", "numpy", "scipy", "numba")}
    return {"versions": versions, **known}


def _seed_used(run: RunState) -> Any:
    """Without a stated seed, the entropy that NumPy drew repeats the run just as well."""
    seed = run.rng and run.rng.seed
    if isinstance(seed, np.random.Generator):
        return getattr(seed.bit_generator.seed_seq, "entropy", None)
    return seed


def _samples_content(samples: Samples | None) -> dict[str, Any] | None:
    if samples is None:
        return None
    deletions = samples.deletions and attrs.asdict(samples.deletions, recurse=False)
    return {name: getattr(samples, name) for name in _SAMPLE_FIELDS} | {"deletions": deletions}


def save(item: Result | Fits | Samples, path: Any) -> None:
    content: dict[str, Any] = {"provenance": _provenance(item)}
    with np.errstate(all="ignore"):
        if isinstance(item, Fits):
            content |= {
                "kind": "fits",
                "fits": {name: getattr(item, name) for name in _BATCH_FIELDS},
            }
        else:
            result, samples = (
                (item, item.samples) if isinstance(item, Result) else (item.result, item)
            )
            content["kind"] = "result" if item is result else "samples"
            content |= {
                "result": result and content_of(result),
                "samples": _samples_content(samples),
            }
    archive.write(path, content)


def _built(content: dict[str, Any], model: Any) -> Any:
    if content["kind"] == "fits":
        fields = {name: content["fits"][name] for name in _BATCH_FIELDS}
        fields |= {"shape": tuple(fields["shape"]), "names": tuple(fields["names"])}
        p_values = np.asarray(fields.pop("p_value"))
        return Fits(**fields, known_p_values=p_values, provenance=content["provenance"])
    result = None if content["result"] is None else SavedResult(content["result"], model)
    if (samples := content["samples"]) is not None:
        fields = {name: samples[name] for name in _SAMPLE_FIELDS} | {
            "names": tuple(samples["names"])
        }
        samples = Samples(
            **fields,
            deletions=None if samples["deletions"] is None else Deletions(**samples["deletions"]),
            result=result,
        )
    if result:
        vars(result).update(
            provenance=content["provenance"],
            samples=samples if content["kind"] == "result" else None,
        )
    return {"result": result, "samples": samples}[content["kind"]]


def load(path: FilePath, model: Any) -> Result | Fits | Samples:
    """For `plugfit.load`."""
    try:
        content = migrated(archive.read(path))
        item = _built(content, model)
        vars(item)["provenance"] = content["provenance"]
        with np.errstate(all="ignore"):
            rehearse(item)
    except (InputError, PluginError):
        raise
    except PermissionError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    except Exception as error:
        raise InputError(
            f"{path} is damaged, or is not a file that plugfit saved ({type(error).__name__}: "
            f"{error})."
        ) from error
    return item


@pf.hookimpl
def plugfit_tools() -> dict[str, Callable[..., Any]]:
    return {"saving.load": load, "saving.save": save}
