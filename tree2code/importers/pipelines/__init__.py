"""Folding the steps of a scikit-learn pipeline into the splits of its trees, so that the model takes the raw columns.

    step              the estimator's split      becomes
    StandardScaler    scaled_income <= 0.5       income <= 61250.3
    OneHotEncoder     job_Sales <= 0.5           job is not Sales
    SimpleImputer     debt <= 40, median 35      debt <= 40, or missing

sklearn_steps.py describes each column that the estimator sees as a function of one raw input, in the terms of
derived.py. raw_inputs.py decides from those what kind of feature each input is, folding.py translates each split, and
rewriting.py puts the new splits into the trees. converting.py runs it all.

The boosting libraries use the same folding to turn splits on a category's code into splits on the category.
"""
