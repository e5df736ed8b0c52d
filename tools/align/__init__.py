"""Putting frames and labels on one clock, verified by the pulse."""
