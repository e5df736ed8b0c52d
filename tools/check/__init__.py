"""The quality check of a take: rates, verdict and report."""
