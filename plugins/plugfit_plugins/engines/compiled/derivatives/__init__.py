"""Differentiate a recording."""
