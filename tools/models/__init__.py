"""Learned pulse models: scoring with them, training them and evaluating them."""
