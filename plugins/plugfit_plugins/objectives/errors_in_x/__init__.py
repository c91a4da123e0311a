"""What `xy` and `mixture` share: distances from a curve, and the bias that its bends cause."""
