"""Turn a recording into instructions, and run them."""
