"""Compares new rows with the baselines that a model holds."""
