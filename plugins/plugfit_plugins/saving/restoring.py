"""From a file's content to the result, batch or samples that it was made of."""

from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

import plugfit as pf

from .fields import BATCH_FIELDS, SAMPLE_FIELDS, as_tuples
from .saved_matrix import SavedMatrixResult
from .saved_result import SavedResult


@attrs.frozen(eq=False, slots=False, repr=False)
class SavedSamples(pf.Samples):
    """Samples that were loaded, with the `provenance` of their file."""

    provenance: Mapping[str, Any] = attrs.field(kw_only=True)


def restored(content: Mapping[str, Any], model: Any) -> SavedResult | pf.Fits | SavedSamples:
    """`model` stands in for one that was code. Raises anything if the content is malformed."""
    kind, provenance = content["kind"], content["provenance"]
    if kind == "fits":
        return _fits(content["fits"], provenance)
    result = samples = None
    if content["result"] is not None:
        result_type = SavedMatrixResult if "rows" in content["result"] else SavedResult
        result = result_type(content["result"], provenance, model)
    if content["samples"] is not None:
        samples = _samples(content["samples"], provenance, result)
    if kind == "samples" and samples is not None:
        return samples
    if kind == "result" and result is not None:
        return result if samples is None else result.with_samples(samples)
    raise ValueError(f"it holds nothing of the kind {kind!r}")


def _fits(saved: Mapping[str, Any], provenance: Mapping[str, Any]) -> pf.Fits:
    fields = {name: saved[name] for name in BATCH_FIELDS}
    fields |= {"shape": tuple(fields["shape"]), "names": tuple(fields["names"])}
    fields["log_scaled"] = tuple(saved.get("log_scaled", ()))  # which older files lack
    p_values = np.asarray(fields.pop("p_value"))
    coords = {as_tuples(axis): own for axis, own in saved.get("coords", ())}
    if (labels := saved.get("labels")) is not None:
        fields["labels"] = labels = as_tuples(labels)
        coords = dict.fromkeys(coords, np.fromiter(labels, object, len(labels)))
    fits = pf.Fits(**fields, known_p_values=p_values, provenance=provenance, coords=coords)
    if dofs := saved.get("interval_dofs"):  # which older files lack
        shapes = {name: np.shape(own) for name, own in fits.values.items()}
        vars(fits)["interval_dofs"] = {
            name: np.broadcast_to(np.asarray(dofs[name], float), shape)
            for name, shape in shapes.items()
        }
    return fits


def _samples(
    saved: Mapping[str, Any], provenance: Mapping[str, Any], result: pf.Result | None
) -> SavedSamples:
    saved = {"divergences": None, **saved}  # which older files lack
    fields = {name: saved[name] for name in SAMPLE_FIELDS}
    fields["names"] = tuple(fields["names"])
    deletions = None if saved["deletions"] is None else pf.Deletions(**saved["deletions"])
    return SavedSamples(**fields, deletions=deletions, result=result, provenance=provenance)
