"""Explains the field's terms. A page's glossary has those that the page uses."""

import re
from collections.abc import Iterable

from tree2code.wording.section import Section

# Each term, the pattern that finds it on a page, and what it means
_TERMS = (
    ("95% interval", r"95%|[Ii]nterval", "The range in which the true figure very likely lies. Fewer rows widen it."),
    ("Accuracy", r"[Aa]ccuracy", "The share of rows whose predicted class is the right one."),
    (
        "AUC",
        r"AUC",
        "The chance that a row which went bad is given a higher probability than one which did not. "
        "0.5 is no better than chance, and 1 is perfect.",
    ),
    ("Bad rate", r"[Bb]ad rate", "The share of rows that had the adverse outcome. Those rows are called bad."),
    ("Baseline", r"[Bb]aseline", "The figures of the rows that the model was made with, which it keeps."),
    ("Brier score", r"Brier", "The mean squared gap between the probability and what happened. Lower is better."),
    (
        "Calibration",
        r"[Cc]alibrat",
        "How well the probabilities match the rates that were seen. To calibrate is to adjust them so that they do.",
    ),
    ("CART", r"CART", "The usual way to grow a tree: one split at a time, each the best by itself."),
    ("Class", r"\b[Cc]lass(es)?\b", "One of the outcomes that the model tells apart."),
    ("Contribution", r"[Cc]ontribution", "How much one input adds to a row's raw score, or takes from it."),
    (
        "Cross-validation",
        r"[Cc]ross-validat|out.of.fold|\bfolds?\b",
        "Testing without new rows. The training rows are divided into parts, called folds, and each part is scored by "
        "a tree that was grown without it. Those scores are out of fold.",
    ),
    ("Cut-off", r"[Cc]ut-off", "The probability above which the model predicts the adverse outcome, and declines."),
    (
        "Direction constraint",
        r"[Dd]irection",
        "A demand that the prediction may only rise, or only fall, as one input rises.",
    ),
    ("Ensemble", r"[Ee]nsemble", "A model of many trees, whose answers are added up."),
    ("F1 score", r"\bF1\b", "One figure that balances precision and recall. 1 is perfect."),
    ("Gini", r"Gini(?! impurity)", "The AUC on another scale: twice the AUC, less 1. 0 is chance, and 1 is perfect."),
    (
        "Holdout",
        r"[Hh]oldout",
        "Rows that were kept back when the model was made. They show how it does on rows that it has not seen.",
    ),
    ("Impurity", r"[Ii]mpurity", "How mixed the outcomes of some rows are. A good question lowers it."),
    ("Input", r"\b[Ii]nputs?\b", "A fact about an applicant that the model reads. It is a column of the table."),
    ("Isotonic", r"[Ii]sotonic", "A calibration that follows the rates that were seen, in rising steps."),
    ("Key", r"\b[Kk]ey\b", "A fingerprint of a rule's conditions. It stays the same in a new version if they do."),
    (
        "KS",
        r"\bKS\b",
        "The Kolmogorov-Smirnov statistic: the widest gap, at any cut-off, between the share of bad rows and the "
        "share of good rows above it. 0 is chance, and 1 is perfect.",
    ),
    ("Lift", r"\b[Ll]ift\b", "The bad rate of some rows, divided by that of all rows."),
    ("Log loss", r"[Ll]og.loss", "An error that punishes confident mistakes most. Lower is better."),
    ("MAE", r"\bMAE\b", "The mean absolute error: how far a prediction is off, on average."),
    ("Node", r"\b[Nn]odes?\b", "A place in the tree: a question, or a rule. The first is node 0."),
    (
        "Percentage points",
        r"[0-9] points|[Pp]ercentage points",
        "The difference between two percentages. From 15% to 40% is +25 points. A score's points are another scale.",
    ),
    ("Platt scaling", r"[Pp]latt", "A calibration that fits one smooth curve to the rates that were seen."),
    (
        "Policy rule",
        r"[Pp]olicy rule|[Oo]verride",
        "A rule that people wrote, which is asked before the model. It is also called an override.",
    ),
    ("Precision", r"[Pp]recision", "Of the rows that are given a class, the share that really have it."),
    ("Pruning", r"[Pp]runing|ccp_alpha", "Cutting off the splits that gain less than a set amount, its ccp_alpha."),
    (
        "PSI",
        r"\bPSI\b|stability index",
        "The population stability index: how far the mix of rows has moved. 0 is no move at all. By custom, over 0.10 "
        "is worth a look, and over 0.25 is large.",
    ),
    ("R-squared", r"R-squared", "The share of the outcome's variation that the model explains. 1 is perfect."),
    ("Raw score", r"[Rr]aw score", "The sum of the trees, before it is turned into a probability or a prediction."),
    ("Recall", r"[Rr]ecall", "Of the rows that really have a class, the share that are given it."),
    ("Referral", r"\b[Rr]efer(red|rals?|s)?\b|REFER", "Passing an application to a person, who decides it."),
    ("RMSE", r"\bRMSE\b", "The root mean squared error. It is like the MAE, but large errors count for more."),
    ("Row", r"\b[Rr]ows?\b", "One line of the table, such as one application."),
    ("SHA-256", r"SHA-256", "A fingerprint of a file. Any change to the file gives another."),
    (
        "Shapley value",
        r"Shapley",
        "An input's fair part of the gap between one prediction and the average. The parts add up to the gap.",
    ),
    ("Special code", r"[Ss]pecial code", 'A number that is no amount, such as -9 for "no record".'),
    ("Split", r"\b[Ss]plits?\b", "A question in the tree, which sends each row one of two ways."),
    ("Swap set", r"[Ss]wap", "The rows that one version approves and the other does not."),
    (
        "Training rows",
        r"[Tt]raining",
        "The rows that the model learned from. They flatter it, since it has seen their outcomes.",
    ),
    ("Weight", r"[Ww]eighted|[Ww]eights", "How many applicants one row stands for, where the rows are a sample."),
)


def glossary_section(sections: Iterable[Section], other_texts: Iterable[str] = ()) -> Section:
    """Return the glossary of the terms that these sections, and any other texts of their page, use."""
    page = "\n".join({text for section in sections for text in section.texts()}.union(other_texts))
    rows = [(term, meaning) for term, pattern, meaning in _TERMS if re.search(pattern, page)]
    return Section("Glossary", table=[("Term", "Meaning"), *rows])
