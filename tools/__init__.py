"""After collection: aligning, checking, exporting and models."""
