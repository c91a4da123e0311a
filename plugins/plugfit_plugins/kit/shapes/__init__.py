"""Bases for models that add, multiply, take a prefix and guess their own start.

Subclass `Peak` or `Step`; or `Shape` for any other curve, `Anchored` if it needs an origin.
A guess goes through these modules:

    preparation           turns the data into `Curves`, many data sets at once
    stepwise              asks each shape of a sum to `search`, and picks among the proposals
    variable_projection   improves them, solving for the amplitudes at every step
    crowd, crowd_fit      take the place of those two for a sum of many peaks
    positivity            keeps a start for counts above zero
"""

from .base import Shape
from .curves import Columns, Curves, Value
from .origin import Anchored
from .peak import Peak, TailedPeak
from .step import Step

__all__ = ["Anchored", "Columns", "Curves", "Peak", "Shape", "Step", "TailedPeak", "Value"]
