"""What `sum` and `product` share: parts of any kind, with names that do not clash."""
