"""Thin command-line shells. Each imports heavy libraries only once it runs."""
