"""What `poisson` and `pearson` share: checks of the counts, integration over bins, p-values."""
