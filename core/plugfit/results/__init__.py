"""Result, Fits and Samples, and the propagation of errors. These names are for plugin authors."""

from .covariance import Covariance, quantile
from .fits import Refitter
from .propagation import Propagated, Propagator, Quantity, check_level, plain
from .quantities import by_element, expression_of, offered_by_models
from .samples import Draws, check_draws
from .solution import CHANGED, Solution
