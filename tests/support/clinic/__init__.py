"""A clinic day with mishaps, shared by tests/clinic and benchmarks/clinic_day.py."""
