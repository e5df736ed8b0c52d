"""Counting and decoding the frames of a video."""
