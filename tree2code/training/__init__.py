"""Trains a decision tree on a table.

The commands start in plan.py and the estimators in fitting.py. From the outside in:

    plan.py           the steps of `tree2code train`: drop identifiers, draw the holdout, fit, record
    fitting.py        from a table and settings to a pruned model
    selection.py      chooses the leaf size, depth and alpha by cross-validation, using losses.py
    pruning.py        minimal cost-complexity pruning
    cart/             grows the tree

Besides those, identifiers.py and leaks.py find columns that should not be learned from. regrowing.py lets checks
and calibration grow a tree as a model's own was grown, and parameter_checks.py checks the estimators' parameters.
"""
