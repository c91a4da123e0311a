"""Many fits of one model: `fit_many`, and the refits of the resamplers."""
