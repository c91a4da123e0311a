"""What `poisson`, `pearson` and `template` share: checks of the counts, integration over bins,
the effective counts of weighted histograms, and p-values."""
