"""What `mcmc`, `metropolis` and `tempering` share. The chains themselves are in `kit.chains`."""
