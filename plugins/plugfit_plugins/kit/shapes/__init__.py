"""Bases for models that add, multiply, take a prefix and guess their own start."""

from .base import Shape
from .curves import Columns, Curves
from .origin import Anchored
from .peak import Peak
from .step import Step

__all__ = ["Anchored", "Columns", "Curves", "Peak", "Shape", "Step"]
