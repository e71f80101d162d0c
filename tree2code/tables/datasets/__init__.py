"""A table as a Dataset to train on. The cells show what kind of input each column is."""
