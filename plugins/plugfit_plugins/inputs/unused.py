"""Input is used or refused, never ignored."""

from collections.abc import Collection, Mapping
from typing import Any

import plugfit as pf
from plugfit.inputs import columns_taken, data_of, model_of, rebuilt

_REMEDIES = {
    "y": 'Give only the events, or choose an objective such as "chi2" or "poisson"',
    "sigma_x": 'Leave it out, or choose objective="xy" (with outliers, "mixture")',
    "sigma_formula": "Give sigma as numbers; a formula needs the default objective and no sigma_x",
    "rho": 'Leave it out, or give sigma_x and choose objective="xy"',
    "support": 'Leave it out, or choose objective="unbinned"',
    "weights": 'Leave them out, or choose objective="unbinned"',
    "variances": (
        'They are the sums of squared weights of a histogram, for objective="poisson". For other '
        "data give standard deviations, as sigma="
    ),
    "trials": 'Leave it out, or choose objective="binomial"',
    "censored": (
        'Leave it out, or choose objective="censored", which takes y with Gaussian errors or a '
        "fitted scatter. For censored lifetimes, fit their logarithm with it. A count needs no "
        "limit in its place: give the count that was seen, even 0"
    ),
}


def _about_combination(name: str, data: pf.Data, uses: Collection[str]) -> str | None:
    """Where the usual remedy for this unused input would lead nowhere."""
    if name in ("censored", "sigma_x") and not (data.censored is None or data.sigma_x is None):
        return (
            "censored and sigma_x cannot be combined. If the errors in x are small, add each one "
            "times the curve's slope to sigma, in quadrature, and leave sigma_x out."
        )
    if name == "weights" and data.y is not None:
        return (
            "weights belong to single events, which have no y. For weighted least squares give "
            "sigma=1/np.sqrt(w). For a histogram of weighted events give variances=, each bin's "
            "sum of squared weights."
        )
    if name == "sigma" and data.y is None and "sigma_x" in uses:
        return "sigma is the error of y, and events have no y. Give their errors as sigma_x=."
    return None


def check_all_used(objective: pf.Objective, data: pf.Data, uses: Collection[str]) -> None:
    """Refuse an input that is not in `uses`. Columns are left to `check_columns_read`."""
    label = pf.objectives.label(objective)
    for name in data.given:
        if name in uses or name == "columns":
            continue
        if name == "open_ends":
            raise pf.InputError(
                f"x has an infinite edge, which the objective {label!r} cannot use. Drop its bin."
            )
        if message := _about_combination(name, data, uses):
            raise pf.InputError(message)
        if name != "edges":
            remedy = _REMEDIES.get(name, "Leave it out, or choose another objective")
            raise pf.InputError(f"The objective {label!r} does not use {name}. {remedy}.")
        if isinstance(data.x, tuple):
            raise pf.InputError(
                f"x holds the edges of bins, which the objective {label!r} does not use. Choose "
                'objective="poisson", or give x for each point.'
            )
        raise data.unequal("x", data.x.shape)


class _Watched(dict[str, Any]):
    """Columns that note which of them are read."""

    def __init__(self, columns: Mapping[str, Any]) -> None:
        super().__init__(columns)
        self.read: set[str] = set()

    def __getitem__(self, name: str) -> Any:
        self.read.add(name)
        return super().__getitem__(name)

    def values(self) -> Any:
        self.read.update(self)
        return super().values()

    def items(self) -> Any:
        self.read.update(self)
        return super().items()

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self else default


def check_columns_read(objective: pf.Objective, values: pf.Values) -> None:
    """Refuse a column that the model does not take and that the objective's terms do not read.

    An objective that needs one elsewhere, as for simulations, lists "columns" in `uses`.
    """
    data = data_of(objective)
    if data is None or "columns" in getattr(objective, "uses", ()):
        return
    taken = columns_taken(model_of(objective))
    if not (others := [name for name in data.columns if name not in taken]):
        return
    watched = _Watched(data.columns)
    twin = pf.Data.unchecked(vars(data))
    vars(twin)["_columns"] = watched
    try:
        rebuilt(objective, twin).terms(values)
    except Exception:  # then nothing is known; and if it is a fault, the fit itself shows it
        return
    for name in others:
        if name not in watched.read:
            raise pf.InputError(
                f"Nothing uses columns[{name!r}]: the model has no argument of that name, and the "
                f"objective {pf.objectives.label(objective)!r} does not read it. Leave it out."
            )
