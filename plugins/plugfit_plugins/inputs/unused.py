"""Input is used or refused, never ignored."""

from collections.abc import Collection

import plugfit as pf
from plugfit.inputs import columns_taken, model_of

_REMEDIES = {
    "y": 'Give only the events, or choose an objective such as "chi2" or "poisson"',
    "sigma_x": 'Leave it out, or choose objective="xy" (with outliers, "mixture")',
    "sigma_formula": "Give sigma as numbers; a formula needs the default objective and no sigma_x",
    "rho": 'Leave it out, or give sigma_x and choose objective="xy"',
    "support": 'Leave it out, or choose objective="unbinned"',
    "weights": (
        'Weights belong to single events, with objective="unbinned". For a histogram of weighted '
        "events give variances=, and for weighted least squares give sigma="
    ),
    "variances": (
        'They are the sums of squared weights of a histogram, for objective="poisson". For other '
        "data give standard deviations, as sigma="
    ),
    "trials": 'Leave it out, or choose objective="binomial"',
    "censored": 'Leave it out, or choose objective="censored"',
}


def check_all_used(objective: pf.Objective, data: pf.Data, uses: Collection[str]) -> None:
    """Refuse an input that is not in `uses`, unless it is a column that the model takes."""
    label = pf.objectives.label(objective)
    for name in data.given:
        if name in uses or name == "columns":
            continue
        if name == "open_ends":
            raise pf.InputError(
                f"x has an infinite edge, which the objective {label!r} cannot use. Drop its bin."
            )
        if name != "edges":
            remedy = _REMEDIES.get(name, "Leave it out, or choose another objective")
            raise pf.InputError(f"The objective {label!r} does not use {name}. {remedy}.")
        if isinstance(data.x, tuple):
            raise pf.InputError(
                f"x holds the edges of bins, which the objective {label!r} does not use. Choose "
                'objective="poisson", or give x for each point.'
            )
        raise data.unequal("x", data.x.shape)
    taken = columns_taken(model_of(objective))
    unused = [name for name in data.columns if name not in taken]
    if unused and "columns" not in uses:
        raise pf.InputError(
            f"Nothing uses columns[{unused[0]!r}]: the model has no argument of that name, and "
            f'the objective {label!r} does not list "columns" in `uses`. Leave it out.'
        )
