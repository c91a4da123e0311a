"""What Markov chain samplers share: the density, moves, warm-up, diagnostics and the run itself."""
