"""Save and load results, batches and samples. docs/saving.md describes the format."""

from collections.abc import Mapping
from importlib.metadata import version
from typing import Any

import attrs
import numpy as np

from ..batch.fits import Fits
from ..errors import InputError, PluginError
from ..joint import members_of
from ..registry import objectives
from ..result import Result
from ..samples import Deletions, Samples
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


def _options_of(objective: Any) -> dict[str, Any]:
    fields = attrs.fields(type(objective))[2:] if attrs.has(type(objective)) else ()
    return {
        "name": objectives.label(objective),
        **{f.name: getattr(objective, f.name) for f in fields},
    }


def _seed_used(result: Result) -> Any:
    """Without a stated seed, the entropy that NumPy drew repeats the run just as well."""
    seed = getattr(result._ledger.rng, "_seed", None)
    return (
        getattr(seed.bit_generator.seed_seq, "entropy", None)
        if isinstance(seed, np.random.Generator)
        else seed
    )


def _provenance(item: Result | Fits | Samples | None) -> Mapping[str, Any]:
    if isinstance(item, Samples):
        return {**_provenance(item.result), "seed": item.seed}
    if item is not None and "provenance" in vars(item):
        return vars(item)["provenance"]
    found: dict[str, Any] = {
        "versions": {n: version(n) for n in ("plugfit", "numpy", "scipy", "numba")}
    }
    if isinstance(item, Fits):
        options, objective, seed = item._job.options, item._job.objective, item._job.entropy
    elif item is not None and "_cost" in vars(item):
        options, objective, seed = item._options, item.objective, _seed_used(item)
    else:
        return found
    own = [_options_of(member.objective) for member in members_of(objective)]
    return found | {"seed": seed, "options": dict(options), "objectives": own}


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
        fits, fields = object.__new__(Fits), {name: content["fits"][name] for name in _BATCH_FIELDS}
        vars(fits).update(
            fields, shape=tuple(fields["shape"]), names=tuple(fields["names"]), _load=None
        )
        return fits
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


def load(path: Any, model: Any = None) -> Any:
    """The Result, Fits or Samples that `save` wrote. No code in the file is ever run.

    `.provenance` has the seed, the options and the versions that made it. A result whose model was
    a Python function predicts at new x only if that function is given as `model`.
    """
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
