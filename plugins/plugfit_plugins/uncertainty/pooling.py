"""How the data sets of a joint fit share what they know about their scatter.

A short data set that fits well by luck would take all the weight if it had only its own residuals
to go by. So each variance gets an inverse-gamma prior, estimated from all the data sets (Smyth
2004). Where they agree that is nearly pooling, and where they do not each keeps its own.
"""

import collections
from collections.abc import Callable, Sequence

import numpy as np
from scipy import special

import plugfit as pf
from plugfit.cost import FitSpec
from plugfit.inputs import (
    Joint,
    Member,
    Parameters,
    ScatterPrior,
    all_free,
    data_of,
    element_name,
    name_and_index,
    offers,
)
from plugfit.kernels import Floats

from ..refining import refined_at
from .variance_prior import EVIDENCE, fit_variance_prior

ENOUGH = 30  # points, from which a data set's own variance costs under 4% in precision
SETTLED = 3e-3  # a relative change in the weights that moves no value by a hundredth of its error
_MEDIAN_EFFICIENCY = 0.37  # a median residual is worth this share of the degrees of freedom
_MAD_TO_SIGMA = 1 / special.ndtri(0.75)


def moderating_priors(
    squares: Floats, dofs: Floats, counts: Floats, sizes: Callable[[], Floats]
) -> ScatterPrior:
    """For each data set, what the others tell about its variance: the fields are arrays.

    `counts` are their numbers of points, and `sizes` gives the variance of each one's curve.
    """
    found = fit_variance_prior(squares, dofs, np.ones(len(squares)))
    are_unequal = found.are_unequal
    # In different units the scatters differ as the curves do, and agree beside those.
    if are_unequal and np.all((of_curves := sizes()) > 0):
        relative = fit_variance_prior(squares, dofs, of_curves)
        if relative.log_likelihood > found.log_likelihood + EVIDENCE:
            found = relative
    borrowed = np.minimum(np.minimum(np.maximum(ENOUGH - counts, 0), found.dof), dofs.sum() - dofs)
    return ScatterPrior(borrowed, borrowed * found.variances, are_unequal)


def each_prior(priors: ScatterPrior) -> list[ScatterPrior]:
    """From those arrays, one for each data set."""
    pairs = zip(priors.dof.tolist(), priors.squares.tolist(), strict=True)
    return [ScatterPrior(dof, squares, priors.are_unequal) for dof, squares in pairs]


def _priors(
    members: Sequence[Member], values: pf.Values, squares: Floats, dofs: Floats
) -> list[ScatterPrior]:
    def sizes() -> Floats:
        if not all(isinstance(member.objective, pf.DataObjective) for member in members):
            return np.zeros(len(members))
        return np.array([np.var(m.objective.predict(m.own(values))) for m in members])

    counts = np.array([_points(member) for member in members])
    return each_prior(moderating_priors(squares, dofs, counts, sizes))


def _points(member: Member) -> int:
    data = member.objective.data
    return len(data) * (2 if data.y.dtype.kind == "c" else 1)


def _spent(joint: Joint, members: Sequence[Member], parameters: Parameters) -> Floats:
    """About how many free parameters each data set determines: a part of each that it shares."""
    uses = collections.Counter(name for member in joint.members for name in member.names.values())
    free = collections.Counter(
        element_name(name, index[:axes])
        for name, index in map(name_and_index, parameters.free)
        for axes in range(len(index) + 1)
    )
    shares = {name: free[name] / count for name, count in uses.items()}
    return np.array([sum(shares[name] for name in member.names.values()) for member in members])


def _least_squares(joint: Joint) -> list[Member]:
    members = (member for member in joint.members if offers(member.objective).unknown_scatter)
    return [member for member in members if data_of(member.objective) is not None]


def _robust(joint: Joint) -> list[Member]:
    return [member for member in joint.members if offers(member.objective).lacks_scale]


def _is_moderated(joint: Joint) -> bool:
    """Whether the variances are to get a prior: by default, if some data set is short."""
    members = _least_squares(joint)
    return joint.scatter is None and len(members) > 1 and min(map(_points, members)) < ENOUGH


def _with_scatter_priors(joint: Joint, parameters: Parameters, values: pf.Values) -> Joint | None:
    """The same fit with priors that suit the residuals at these values, or None if it has them."""
    members = _least_squares(joint)
    counts = np.array([_points(member) for member in members])
    squares = np.array([np.sum(np.abs(m.objective.terms(m.own(values))) ** 2) for m in members])
    if not (np.isfinite(squares).all() and squares.any()):
        return None
    dofs = np.maximum(counts - _spent(joint, members, parameters), 0.1)
    labels = [member.label for member in members]
    priors = dict(zip(labels, _priors(members, values, squares, dofs), strict=True))

    def variances(known: dict[str, ScatterPrior]) -> Floats:
        prior_dofs, prior_squares, _ = np.array([known[label] for label in labels]).T
        return (squares + prior_squares) / (counts + prior_dofs)

    if joint.scatter_priors:
        if np.abs(variances(priors) / variances(joint.scatter_priors) - 1).max() < SETTLED:
            return None
    return Joint(joint.members, joint.scatter, priors)


def _with_robust_scales(joint: Joint, parameters: Parameters, values: pf.Values) -> Joint | None:
    """The same for robust losses, whose scales come from the median residual."""
    if len(members := _robust(joint)) < 2:
        return None
    sizes = [np.sort(m.objective.absolute_residuals(m.own(values))) for m in members]
    spent = _spent(joint, members, parameters)
    # A robust fit passes close to as many points as it has parameters, so leave those out.
    sizes = [own[min(int(count), len(own) - 1) :] for own, count in zip(sizes, spent, strict=True)]
    variances = np.array([(_MAD_TO_SIGMA * np.median(own)) ** 2 for own in sizes])
    if not np.isfinite(variances).all():
        return None
    if joint.scatter == "pooled":
        variances[:] = (_MAD_TO_SIGMA * np.median(np.concatenate(sizes))) ** 2
    elif joint.scatter is None:
        dofs = np.maximum(_MEDIAN_EFFICIENCY * np.array([len(own) for own in sizes]), 1.0)
        prior_dofs, prior_squares, _ = np.array(_priors(members, values, dofs * variances, dofs)).T
        variances = (dofs * variances + prior_squares) / (dofs + prior_dofs)
    scales = np.sqrt(variances)
    if np.abs(scales / [m.objective.estimate for m in members] - 1).max() < SETTLED:
        return None
    rescaled = {
        member.label: member._replace(objective=member.objective.with_scale(scale))
        for member, scale in zip(members, scales.tolist(), strict=True)
    }
    members = [rescaled.get(member.label, member) for member in joint.members]
    return Joint(members, joint.scatter, joint.scatter_priors)


def refined_joint(spec: FitSpec, point: Floats) -> pf.Objective:
    """A joint objective with each member refined at this point, and their scatters shared."""
    joint, parameters = spec.objective, spec.parameters
    assert isinstance(joint, Joint)
    values, members = parameters.values(point), list(joint.members)
    are_scaled_together = len(_robust(joint)) > 1
    for place, member in enumerate(members):
        can = offers(member.objective)
        if can.refined and not (are_scaled_together and can.lacks_scale):
            own = FitSpec(member.objective, all_free(member.own(values)), engine=spec.engine)
            members[place] = member._replace(objective=refined_at(own, own.parameters.start))
    if any(a.objective is not b.objective for a, b in zip(members, joint.members, strict=True)):
        joint = Joint(members, joint.scatter, joint.scatter_priors)
    if _is_moderated(joint):
        joint = _with_scatter_priors(joint, parameters, values) or joint
    return _with_robust_scales(joint, parameters, values) or joint
