"""The built-in resamplers, one module each."""
