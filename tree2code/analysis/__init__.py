"""Computations on a model and on rows: counts, metrics, samples, Shapley values and derived rows."""
