"""What one fit leaves behind, and the statistics that follow from it."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from .cost import Cost, has_penalty
from .curvature import AT_LOWER, AT_UPPER, FAILED, UNDETERMINED
from .engine import FIRST_SET
from .engine.jit import Floats, Ints
from .errors import InputError
from .joint import ScatterPrior, members_of
from .ledger import Ledger
from .objective import has_unknown_scatter
from .parameters import Parameters
from .part import Minimum, Part
from .protocols import Values
from .skewness import effective_dofs, is_skew
from .uncertainty import has_sandwich
from .verdict import Verdicts

CHANGED = (
    "The function no longer gives what it gave in the fit: something that it reads has changed, "
    "such as a loop variable or a global. Bind that value, as functools.partial does, or fit again."
)
_UNCHANGED = 1e-3  # of the cost that one error is worth


def objections(cost: Cost, verdicts: Verdicts, sets: Ints) -> dict[str, Any]:
    """What the objectives' `checks` and `irregular` say against fits: for each flag, which."""
    found: dict[str, Any] = {}
    if verdicts.part_costs is None or verdicts.part_dofs is None:
        return found
    is_judged = (verdicts.doubts & (FAILED | UNDETERMINED)) == 0
    for place, part in enumerate(cost.parts):
        own = {}
        if hasattr(part.objective, "irregular") and verdicts.known_p_values is not None:
            is_inside = (verdicts.doubts & (AT_LOWER | AT_UPPER)) == 0
            is_regular = is_inside & (verdicts.ranks < cost.count)
            own[part.objective.irregular] = is_regular & np.isnan(verdicts.known_p_values)
        if hasattr(part.objective, "checks"):
            minimum = Minimum(part, verdicts.points, sets, verdicts.part_costs[:, place])
            minimum.dof = verdicts.part_dofs[:, place]
            minimum.roots = part.own_roots(verdicts.roots)
            own |= part.objective.checks(minimum)
        for sentence, which in own.items():
            found[sentence] = found.get(sentence, False) | (is_judged & which)
    return {sentence: which for sentence, which in found.items() if which.any()}


def own_doubts(objective: Any, values: Values) -> list[str]:
    """What the objectives' `doubts` say against one fit."""
    doubters = (member for member in members_of(objective) if hasattr(member.objective, "doubts"))
    return [flag for member in doubters for flag in member.objective.doubts(member.own(values))]


def has_own_doubts(cost: Cost) -> bool:
    return any(hasattr(part.objective, "doubts") for part in cost.parts)


def noise_dofs(cost: Cost, verdicts: Verdicts) -> Floats:
    """For each fit and parameter, the degrees of freedom of the noise estimate in its error."""
    if verdicts.known_dofs is not None:
        return verdicts.known_dofs
    dofs = cost.count - verdicts.ranks if verdicts.part_dofs is None else verdicts.part_dofs[:, 0]
    return np.full(verdicts.points.shape, dofs[:, None] if cost.scaled else math.inf)


def interval_dofs(cost: Cost, verdicts: Verdicts, sets: Ints) -> Floats:
    """Those of Student's t for symmetric intervals, which allow for a skew likelihood too."""
    return np.minimum(noise_dofs(cost, verdicts), effective_dofs(cost, verdicts, sets))


def _laid_out(detail: Any, part: Part) -> Any:
    """A value for each point lines up with the y that was given, with NaN where it has none."""
    whole = getattr(getattr(part.objective, "data", None), "whole", None)
    has_rows = whole and isinstance(detail, np.ndarray) and detail.shape[-1:] == whole.rows.shape
    return whole.spread(detail) if whole and has_rows else detail


class Workings(NamedTuple):
    """The core's own view of a `Result`. One that was loaded has none."""

    cost: Cost
    verdicts: Verdicts
    ledger: Ledger
    options: Mapping[str, Any]

    @property
    def point(self) -> Floats:
        return self.verdicts.points[0].copy()

    @property
    def parameters(self) -> Parameters:
        """The fit's parameters, starting from the fitted point."""
        return self.cost.parameters.moved(self.point)

    def values_for(self, part: Part) -> Values:
        """The fitted values under one data set's own names."""
        return part.values(part.own_points(self.point[None])[0])

    @property
    def part_costs(self) -> list[float]:
        """Each data set's own cost, without the priors."""
        known = self.verdicts.part_costs
        return [float(self.verdicts.costs[0])] if known is None else known[0].tolist()

    @property
    def undetermined(self) -> Any:
        """The places of the free parameters that the data do not determine."""
        return np.flatnonzero(self.verdicts.marks[0] & UNDETERMINED)

    def has_changed(self) -> bool:
        """Whether the user's function no longer gives what it gave in the fit."""
        cost, point = self.cost, self.point
        with np.errstate(all="ignore"):
            if not math.isfinite(self.verdicts.costs[0]):
                return False
            for part, then in zip(cost.parts, self.part_costs, strict=True):
                if part.cause is None:  # its tape remembers the function as it was
                    continue
                terms = part.plain_terms(part.own_points(point[None])[0])
                now = math.nan if terms is None else np.sum(terms**2 if part.squared else terms)
                unit = then / part.evaluator.count if has_unknown_scatter(part.objective) else 1.0
                allowed = _UNCHANGED * (abs(then) if cost.kind == "cost" else unit)
                if not abs(now - then) <= allowed + 1e-9 * abs(then):
                    return True
            return not cost.matches_function(point)

    def require_unchanged(self) -> None:
        if self.has_changed():
            raise InputError(CHANGED)

    def covariance(self) -> Floats:
        covariance, unknown = self.verdicts.covariances[0].copy(), self.undetermined
        covariance[unknown] = covariance[:, unknown] = math.nan
        covariance[unknown, unknown] = math.inf
        if self.cost.kind == "cost":
            covariance[:] = math.nan
        return covariance

    def p_value(self, dof: int | None) -> float | None:
        if self.verdicts.part_costs is not None:
            known = self.verdicts.known_p_values
            return None if known is None or math.isnan(known[0]) else float(known[0])
        if not self.cost.has_residuals or self.cost.scaled or not dof:
            return None
        return float(special.chdtrc(dof, self.verdicts.costs[0]))

    def variances(self, unbiased: bool) -> dict[Part, float]:
        """Of each data set whose scatter is unknown: by maximum likelihood, or unbiased."""
        cost, verdicts, found = self.cost, self.verdicts, dict[Part, float]()
        counts = np.array([part.evaluator.count for part in cost.parts], float)
        if unbiased and verdicts.part_dofs is not None:
            counts = verdicts.part_dofs[0]
        elif unbiased:
            counts -= verdicts.ranks[0]
        own = dict(zip(cost.parts, zip(self.part_costs, counts.tolist(), strict=True), strict=True))
        for parts, prior in [(cost.parts, ScatterPrior())] if cost.scaled else cost.noise_groups:
            squares, count = (sum(column) for column in zip(*map(own.get, parts), strict=True))
            variance = (squares + prior.squares) / (count + prior.dof or math.nan) + 1e-300
            found |= dict.fromkeys(parts, variance)
        return found

    def estimated_scatters(self) -> int:
        """How many there are in effect. Data sets that share theirs in part count in part."""
        groups = self.cost.noise_groups
        if len(groups) < 2:
            return len(groups) + self.cost.scaled
        counts = np.array([parts[0].evaluator.count for parts, _ in groups])
        own_shares = counts / (counts + [prior.dof for _, prior in groups])
        return round(1 + (len(groups) - 1) * own_shares.mean())

    def interval_dofs(self) -> Floats:
        if is_skew(self.cost) and self.cost.evaluator.cause:
            self.require_unchanged()
        return interval_dofs(self.cost, self.verdicts, FIRST_SET)[0]

    def log_likelihood(self) -> float | None:
        if self.cost.kind == "cost" or has_sandwich(self.cost):
            return None
        if any(has_penalty(part.objective) for part in self.cost.parts):
            self.require_unchanged()
        total = 0.0
        variances = self.variances(unbiased=False)
        for part, own in zip(self.cost.parts, self.part_costs, strict=True):
            if (variance := variances.get(part)) is not None:
                own = own / variance + part.evaluator.count * math.log(2 * math.pi * variance)
            for extra in ("normalization", "penalty"):
                if callable(function := getattr(part.objective, extra, None)):
                    own += float(function(self.values_for(part)))
            total += own
        return -total / 2

    def details(self) -> dict[str, Any]:
        details = dict(self.ledger.details)
        if any(hasattr(part.objective, "details") for part in self.cost.parts):
            self.require_unchanged()
        for part in self.cost.parts:
            if hasattr(part.objective, "details"):
                with np.errstate(all="ignore"):
                    own = part.objective.details(self.values_for(part))
                prefix = f"{part.label}_" if part.label else ""
                details |= {
                    f"{prefix}{name}": _laid_out(value, part) for name, value in own.items()
                }
        return details
