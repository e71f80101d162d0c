"""The gain of a split by the textbook's formulas, as an oracle for the trainer."""

import numpy as np

TASKS = [("gini", 2), ("entropy", 2), ("gini", 4), ("entropy", 4), ("squared_error", 0)]


def weighted_impurities(members, y, w, criterion, classes):
    """Weight times impurity, for each row of the Boolean matrix `members`."""
    weight = members @ w
    if not classes:
        return members @ (w * y**2) - (members @ (w * y)) ** 2 / weight
    shares = members @ (w[:, None] * (y[:, None] == np.arange(classes))) / weight[:, None]
    terms = shares * (1 - shares) if criterion == "gini" else -shares * np.log2(shares + (shares == 0))
    return weight * terms.sum(axis=1)


def gains_of(lefts, y, w, criterion, classes):
    parent, left, right = (
        weighted_impurities(members, y, w, criterion, classes) for members in (lefts[:1] | True, lefts, ~lefts)
    )
    return parent - left - right
