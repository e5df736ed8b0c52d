"""Pulse and breathing from sampled signals: arrays in, arrays out."""
