"""Measures a model on samples, side by side, for `evaluate` and for the rule sheet.

    samples.py     scores a table, and divides it into samples: by what the model has seen, or by a column
    values.py      reads the column that `--by` names
    exposure.py    looks for signs that the model has seen a table which is not its own
    measuring.py   the figures of one sample
    facts.py       the figures as JSON data
    charts.py      the figures as pictures

ir/validation.py holds the results, and wording/validation.py words them.
"""
