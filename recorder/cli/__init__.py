"""Thin command-line shells over the recorder."""
