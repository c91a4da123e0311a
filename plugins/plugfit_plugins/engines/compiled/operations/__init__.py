"""The library calls that can be recorded."""

from . import functions as functions
