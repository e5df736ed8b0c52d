"""Devices that speak the real bytes over a real transport, and fail on request."""
