"""The Poisson likelihood, as deviance residuals."""

import math
from typing import ClassVar

import attrs
import numpy as np
from scipy.special import xlogy

import plugfit as pf
from plugfit.kernels import Floats

from ..counting.fitted import FittedCounts
from ..counting.single_model import ModelledCounts
from .deviance import deviance_p_values


@attrs.frozen
class Poisson(ModelledCounts):
    """For counts, however few; empty bins are fine. `result.chi2` is the deviance.

    If x holds the n + 1 bin edges, or a tuple of them for each axis, the model is a density and is
    integrated over each bin. With `variances`, y holds sums of weights. Errors come from the Fisher
    information.

    Options:
        nodes: Gauss-Legendre nodes in each bin. More are taken as they are needed.
        fractions: what to do if y is not in whole numbers: "refuse" it, "flag" the fit, or "allow"
            it, for expected counts with no noise (Asimov data).
        cdf: the model is the integral of the density, and is differenced between the edges.
        extended: if False, only the shape is fitted: the model is scaled to the total count, and
            the likelihood is multinomial.
        plain: with `variances`, scale each bin by its own weights alone, as Bohm and Zech do. That
            is biased where bins hold few events.
    """

    is_pure: ClassVar = True
    uses: ClassVar = (*ModelledCounts.uses, "variances")

    def terms(self, values: pf.Values) -> Floats:
        """The signed roots of each bin's deviance."""
        y, expected = self.counts, self.mean_counts(values)
        inverse = 1 / (y + 1e-100)  # an empty bin's logarithm is multiplied by 0
        excess, ratio = y - expected, expected * inverse
        root = np.sqrt(-2 * (excess + xlogy(y, ratio)))
        # That cancels where the two nearly agree, and its slope is 0/0 where they do.
        t = ratio - 1
        series = excess * np.sqrt(inverse) * (1 + t * (-1 / 3 + t * (7 / 36)))
        residuals = np.where(abs(t) < 3e-4, series, np.where(excess < 0, -1.0, 1.0) * root)
        return self.through_zero(residuals, expected, -math.sqrt(2))

    def tail_probabilities(self, fits: FittedCounts) -> Floats:
        return deviance_p_values(fits)


@pf.hookimpl
def plugfit_objectives() -> dict[str, type]:
    return {"poisson": Poisson}
