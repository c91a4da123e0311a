"""Searches for a starting value that several models share: a frequency, a rate of growth."""
