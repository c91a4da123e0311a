"""One model fitted to several data sets together: `fit_joint`."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

import plugfit as pf
from plugfit.inputs import Options, omits_bad_rows

from ..tables.groups import are_groups, checked_groups
from .labelled import fit_labelled


def fit_joint(
    model: Any,
    objective: Any,
    x: Any,
    ys: Any,
    inputs: Mapping[str, Any],
    nan_policy: str,
    shared: Collection[str],
    options: Options,
) -> pf.Result:
    """For `plugfit.fit_joint`. `inputs` are its sigma, mask and ranges."""
    shared = [shared] if isinstance(shared, str) else list(shared)
    if not are_groups(x, ys):
        if ys is None:
            raise pf.InputError(
                'Give a dict such as {"run1": plugfit.Data(x, y, sigma)}; or x, and ys with a row '
                "for each data set."
            )
        from .matrix import fit_matrix  # which imports all that batches need

        omit = omits_bad_rows(nan_policy)
        return fit_matrix(model, objective, x, ys, inputs, omit, shared, options)
    datasets = checked_groups(x, {"ys": ys, **inputs}, nan_policy)
    return fit_labelled(model, objective, datasets, shared, options)


@pf.hookimpl
def plugfit_tools() -> dict[str, Callable[..., Any]]:
    return {"joint.fit_joint": fit_joint}
