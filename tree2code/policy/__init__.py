"""Turns a model's probabilities into decisions and their reasons, as a policy asks.

A tree says that an applicant has a 41% risk of default. A policy makes that "DECLINE, because debts are too high for
the income". The terms used throughout:

    rule             a leaf of the tree, with the conditions that lead to it
    positive class   the adverse outcome, such as a default. A rule that predicts it declines
    override         a hand-written rule that is asked before the tree
    referral         the decision to pass a row to a person, as when no reason to decline would be true of it

Before there is a model:

    files.py         reads and checks a policy. Its schema is in ir/policy.py
    adverse.py       settles which class is the positive one
    training.py      trains a tree under the policy's directions

`applying.apply_policy` then takes a single tree with two classes through these steps:

    calibration.py   maps the leaves' probabilities to the rates that were observed
    cutoffs.py       sets the probability above which a rule declines. tuning.py finds it from a goal
    overrides.py     checks the overrides, and finds the rows that each one decides
    grounds.py       ranks the inputs that raise each rule's probability, which gives the order of its reasons
    profiles.py      measures each input's range and its riskier side
    claims.py        works out which values a wording such as "Income is too low" is true of
    reasons.py       gives each rule its decision, its worded reasons, and the exceptions to them
    lowering.py      folds all of that into one more tree, whose leaves are decisions with their reasons
    scales.py        restates the grades and the points on the raw score

An ensemble takes the same steps. It has no rules to work them out for, so two of them differ:

    ensemble_cutoffs.py   fits a curve that follows the sum of the trees, and puts the cut-off on that sum
    by_score.py           gives each score its verdict and each input its wordings. Reasons are ranked row by row

ir/decisions.py describes the result. docs/policy.md and docs/reasons.md are the user's guides.
"""
