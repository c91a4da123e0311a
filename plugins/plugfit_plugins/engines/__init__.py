"""Ways to evaluate an objective and its derivatives."""
