"""χ² of each data set, also where the cost is more than a sum of squares."""

import numpy as np

from plugfit.results import Solution


def chi2s(solution: Solution) -> list[float] | None:
    """With a formula for a known σ, the cost has ln σ too, and χ² has not. None unless every data
    set has a χ² and the fit a p-value."""
    parts, found = solution.cost.parts, solution.part_costs
    if solution.verdicts.known_p_values is None:
        return None
    for place, part in enumerate(parts):
        if part.can.noise_at and part.can.standardised:
            residuals = part.evaluator_of(part.can.standardised, weighted=True)
            terms = residuals.terms(part.own_points(solution.verdicts.points))
            found[place] = float(np.square(terms).sum())
        elif not (part.terms.squared or part.can.measure.startswith("counts")):
            return None
    return found
