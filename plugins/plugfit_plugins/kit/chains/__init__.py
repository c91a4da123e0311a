"""What Markov chain samplers share: the density, moves, warm-up and the run itself."""
