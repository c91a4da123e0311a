"""What `profile` and `contour` share: the profiled cost, and where it crosses a threshold."""
