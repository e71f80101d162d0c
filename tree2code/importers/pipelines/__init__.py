"""Folds a scikit-learn pipeline's steps into the splits of its trees."""
