"""The built-in objectives, one module each."""
