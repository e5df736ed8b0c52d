"""Writing takes as training data."""
