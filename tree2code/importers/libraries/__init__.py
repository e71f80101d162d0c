"""A reader for the trees of each library. Each gives a model on the columns that the estimator itself sees."""
