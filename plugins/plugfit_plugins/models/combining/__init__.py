"""What the models that are made of other models need: parts of any kind, and a response."""
