"""Draws of the parameters."""


class Samples:
    """Draws of the parameters."""
