"""The option `components` of a mixture: its checks, its parameters and their starts."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

import plugfit as pf
from plugfit.kernels import Floats

Specs = Sequence[Mapping[str, Any]]  # for each component, by role: a name, a number or an array
ROLES = ("weight", "offset", "width")

_ROUNDING = 1e-9  # in the sum of the weights
_MAD_TO_SIGMA = 1.48
_TAIL = 3  # standard deviations of the core, beyond which a residual is taken for an outlier


def fitted_names(specs: Specs, role: str) -> list[str]:
    """The parameters that have this role."""
    return [spec[role] for spec in specs if isinstance(spec.get(role), str)]


def check_components(specs: Specs, taken: Collection[str], data: pf.Data) -> None:
    """Raise InputError unless these make a mixture. The model's parameters are `taken`."""
    is_list = isinstance(specs, list | tuple)
    if not (is_list and all(isinstance(spec, Mapping) for spec in specs)):
        raise pf.InputError(
            'components must be a list of dicts, such as [{}, {"weight": 0.1, "width": 5}].'
        )
    for place, spec in enumerate(specs):
        for role, entry in spec.items():
            _check_entry(f"components[{place}][{role!r}]", role, entry, taken, data)
        if data.sigma is None and "width" not in spec:
            raise pf.InputError(f"Without sigma, components[{place}] needs a width.")
    _check_weights(specs)


def _check_entry(label: str, role: str, entry: Any, taken: Collection[str], data: pf.Data) -> None:
    if role not in ROLES:
        raise pf.InputError(f"{label} has no meaning. {pf.suggest(role, ROLES)}")
    if isinstance(entry, str):
        if entry in taken:
            raise pf.InputError(f"{label} is {entry!r}, which the model uses. Choose another name.")
        return
    if hasattr(entry, "unit") or hasattr(entry, "units"):
        raise pf.InputError(f"{label} has a unit. Give a plain number, in the unit of y.")
    numbers = np.asarray(entry)
    shapes = (), data.shape, (data.whole or data).shape
    is_sound = numbers.dtype.kind in "iuf" and numbers.shape in shapes
    is_sound = is_sound and bool(np.isfinite(numbers).all())
    if not (is_sound and (role == "offset" or np.all(numbers >= 0))):
        sign = "" if role == "offset" else "non-negative "
        raise pf.InputError(
            f"{label} must be a parameter's name, a {sign}number or one for each point."
        )


def _check_weights(specs: Specs) -> None:
    unstated = sum("weight" not in spec for spec in specs)
    weights = (spec.get("weight", 0) for spec in specs)
    total = sum(np.asarray(weight) for weight in weights if not isinstance(weight, str))
    if unstated > 1 or (not unstated and fitted_names(specs, "weight")):
        raise pf.InputError("Give a weight to every component but one, which takes the rest.")
    if np.any(total > 1 + _ROUNDING) or (not unstated and np.any(total < 1 - _ROUNDING)):
        raise pf.InputError("The weights of the components must add up to 1.")


def starts_from(specs: Specs, residuals: Floats) -> dict[str, float]:
    """The first component takes the residuals' core, and the others ever more of the tail."""
    residuals = residuals.ravel()
    sizes = np.abs(residuals)
    core = _MAD_TO_SIGMA * np.median(sizes) or 1.0
    tail = residuals[sizes >= min(_TAIL * core, np.quantile(sizes, 0.95))]
    widths = np.geomspace(core, max(np.sqrt(np.mean(tail**2)), _TAIL * core), len(specs))
    share = len(tail) / len(residuals) / max(len(specs) - 1, 1)
    starts = {}
    for place, spec in enumerate(specs):
        guess = {"weight": share, "offset": -np.mean(tail), "width": widths[place]}
        if place == 0:
            guess |= {"weight": 1 - share * (len(specs) - 1), "offset": 0.0}
        for role, name in spec.items():
            if isinstance(name, str):
                starts[name] = float(guess[role])
    return starts
