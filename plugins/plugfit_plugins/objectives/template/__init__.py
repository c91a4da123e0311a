"""A histogram as a sum of templates that have statistical errors of their own.

Barlow and Beeston (1993) give every bin of every template a parameter for its true content. Here
each bin has one, a factor β on the sum ν of the templates, whose variance is V. That sum counts as
a Poisson measurement of k = ν²/V events, so the best factor is β = (y + k)/(ν + k), and the cost is
the deviance of both y and k (Dembinski and Abdelmotteleb 2022).
"""

from typing import Any, ClassVar

import attrs
import numpy as np
from scipy.special import xlogy

import plugfit as pf
from plugfit.kernels import Bools, Floats

from ..counting.base import Counts
from ..counting.dispersion import dispersion_p_values
from ..counting.effective import where_counted
from .influences import Influence, influences_of
from .sparse import sparse_templates
from .sums import LEAST_MEAN, LEAST_WEIGHT, TemplateSum


@attrs.frozen
class Template(TemplateSum):
    """For a histogram that is a sum of other histograms, such as simulated signal and background.

    Each template is normalised and gets a parameter of its own name: its yield. The model is None,
    or a further component: a density, as for `poisson`. A model may instead name templates, as in
    "mu*signal + background". It then gets them as they are, and must be linear in them.

    Options:
        templates: by name, each one's counts in the shape of y; or for a weighted one the pair
            (sums of weights, sums of squared weights). Names of columns may stand for the arrays.
        nodes, fractions, cdf, plain: as for `poisson`.
    """

    kind: ClassVar = "deviance"
    is_pure: ClassVar = True

    def terms(self, values: pf.Values) -> Floats:
        """The deviance of each bin's count and of its templates' k events."""
        y, (means, weights) = self.counts, self.means_and_weights(values)
        growth = weights * (y - means) / (means * (1 + weights))  # β - 1
        return 2 * (xlogy(y, y / (means * (1 + growth))) - means / weights * np.log1p(growth))

    def pulls(self, values: pf.Values) -> Floats:
        """The signed roots of the bins' deviances."""
        roots = np.sqrt(np.maximum(self.terms(values), 0))
        return np.sign(self.data.y - self.expected(values)) * roots

    def variances_at(self, values: pf.Values) -> Floats:
        means, weights = self.means_and_weights(values)
        return super().variances_at(values) + self.scales**2 * means * weights

    def normalization(self, values: pf.Values) -> float:
        """The constant of the data's Poisson distribution. The templates' part of ln L is measured
        from its peak, so it vanishes as they become exact."""
        return self.saturated()

    def p_values(self, minimum: pf.Minimum) -> Floats:
        """From how each bin's events are shared between the data and the templates."""
        rows = minimum.differentiate(Counts.mean_counts)
        y, means = self.counts_of(minimum), np.maximum(rows[:, -1], 0) + LEAST_MEAN
        weights, squares = minimum.evaluate(_weights), minimum.evaluate(_squared_weights)
        spreads = means + weights * y  # the variance of y - ν, given the events in both
        excesses = ((y - means) ** 2 - squares) / spreads
        pairs = np.maximum(1 - weights / spreads, 0)
        events = spreads / (1 + weights) ** 2
        leverages = np.sum((minimum.roots @ rows[:, :-1]) ** 2, axis=1) / spreads
        excesses, events, leverages, pairs = (
            where_counted(minimum, own) for own in (excesses, events, leverages, pairs)
        )
        can_test = (minimum.dof > 0.5) & (self.fractions != "allow")
        return np.where(can_test, dispersion_p_values(excesses, events, leverages, pairs), np.nan)

    def checks(self, minimum: pf.Minimum) -> dict[str, Bools]:
        """Also flags for templates that have too few events for the approximation."""
        return super().checks(minimum) | sparse_templates(self, minimum)

    def template_influences(self, minimum: pf.Minimum) -> list[Influence]:
        """For the check of templates that data sets share."""
        return influences_of(self, minimum)


def _weights(objective: Template, values: pf.Values) -> Floats:
    """V/ν, with each template's bin filled up to one typical event. Otherwise it would be small
    just where a template happens to be low, and the p-value too low."""
    means, weights = objective.means_and_weights(values)
    if not any(own.is_weighted for own in objective.templates):
        return weights
    sizes = means + objective.hidden(values)
    variances: Any = 0.0
    for factor, parts in objective.multiplied(values):
        filled = (parts.means + parts.hidden + parts.lacking) ** 2
        variances = variances + factor**2 * np.where(parts.lacking > 0, filled, parts.variances)
        sizes = sizes + abs(factor) * parts.lacking / objective.scales
    return variances / objective.scales**2 / sizes + LEAST_WEIGHT


def _squared_weights(objective: Template, values: pf.Values) -> Floats:
    """Of all the events of the data and the templates, in effective counts."""
    own = objective.data.variances if objective.is_weighted else objective.data.y
    theirs = sum(factor**2 * parts.squares for factor, parts in objective.multiplied(values))
    return (own + theirs) / objective.scales**2


@pf.hookimpl
def plugfit_objectives() -> dict[str, type]:
    return {"template": Template}
