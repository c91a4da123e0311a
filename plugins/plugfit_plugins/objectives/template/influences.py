"""How the noise in each bin of a template moves a fit."""

import functools
import math
from collections.abc import Callable, Hashable
from typing import NamedTuple

import numpy as np

import plugfit as pf
from plugfit.kernels import Floats

from ..counting.base import Counts
from ..counting.effective import where_counted
from .sums import TemplateSum


class Influence(NamedTuple):
    """How far one standard deviation of each of a template's bins moves each of m fits, in errors,
    along axes that are uncorrelated. The arrays have the shape (m, axes, bins), with all the bins.

    Attributes:
        name: of the template.
        sample: equal for templates that hold the same events, however they are scaled.
        assumed: as the errors take it.
        actual: less any change in the template's total, if it is normalised.
    """

    name: str
    sample: Hashable
    assumed: Floats
    actual: Floats


@functools.cache  # so that its trace is kept
def _deviations(place: int) -> Callable[[TemplateSum, pf.Values], Floats]:
    return lambda objective, values: objective.deviations(values, place)


def _precisions(objective: TemplateSum, values: pf.Values) -> Floats:
    """1 over the variance of y - ν."""
    means, weights = objective.means_and_weights(values)
    return 1 / (means * (1 + weights))


def influences_of(objective: TemplateSum, minimum: pf.Minimum) -> list[Influence]:
    """For each template that has errors."""
    data, found = objective.data, []
    size = math.prod((data.whole or data).shape)
    fitted = data.whole.rows if data.whole else slice(None)
    precisions = where_counted(minimum, minimum.evaluate(_precisions))
    gains = minimum.roots @ minimum.differentiate(Counts.mean_counts)[:, :-1] * precisions[:, None]
    for place, template in enumerate(objective.templates):
        sums, squares = (own.ravel() for own in objective.all_bins_of(template))
        if not squares.any():
            continue
        assumed = actual = np.zeros((*gains.shape[:2], size))
        assumed[:, :, fitted] = gains * minimum.evaluate(_deviations(place))[:, None]
        errors = np.sqrt(squares)
        significances = np.divide(sums, errors, out=np.zeros(size), where=errors > 0)
        if not objective.is_in_model(template):
            actual = assumed - (assumed @ significances)[:, :, None] * errors / sums.sum()
        sample = significances.astype(np.float32).tobytes()  # which rounds off any scaling
        found.append(Influence(template.name, sample, assumed, actual))
    return found
