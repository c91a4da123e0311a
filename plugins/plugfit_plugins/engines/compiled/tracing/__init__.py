"""Record what a function does, by calling it with stand-ins."""
