"""Bytes in, readings out. No decoder touches a port or a clock."""
