"""The training data of the bundled model."""
