"""The short way to give plain data their weights, variances, trials or censoring."""

from typing import Any

import numpy as np

from plugfit.inputs import PER_ROW, frozen, repeated

from .validity import broken_rules

_NAMES = PER_ROW[PER_ROW.index("weights") :]


def added_quickly(fields: dict[str, Any], *inputs: Any) -> bool:
    """Add those that are given to the fields of a `Data`, if each is a number or a plain array of
    sound values. If not, this gives False and the long way says what is wrong."""
    shape, (arrays, seen), added = fields["shape"], fields["_layout"], {"y": fields["y"]}
    for name, given in zip(_NAMES, inputs, strict=True):
        if given is None:
            continue
        if type(given) in (int, float) and abs(given) < 1e308:
            added[name], seen = repeated(float(given), shape), (*seen, name, given)
        elif type(given) is np.ndarray and given.shape == shape and given.dtype.kind in "fiu":
            added[name], seen = frozen(given.astype(float)), (*seen, name)
            if not np.isfinite(added[name]).all():
                return False
        else:
            return False
        arrays.append(added[name])
    fields.update(added, _layout=(arrays, seen))
    return not any(is_broken.any() for _, is_broken in broken_rules(added))
