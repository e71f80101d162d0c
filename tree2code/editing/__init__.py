"""Edits a single tree, or refreshes its rates. Both log what they did, and end in `derive`.

table.py         the table's development rows, its weights, and what it is to the model
edits.py         what may be asked for, and which edits conflict
questions.py     a split as a user writes it, and as a tree holds it
draft.py         a tree while it is being reshaped
reshaping.py     `edit`: applies the edits to a draft, and logs them
regrowing.py     grows new branches on a draft, within the rule budget
leaf_values.py   the values of an edited tree's leaves, and the directions that they break
refreshing.py    `refresh`
rates.py         counts a tree's rates, and blends those of thin rules
directions.py    which leaves a direction orders, and pooling those that are out of order
finishing.py     puts a tree and its values into the model, and derives the rest
suggestions.py   the best splits of a node
comparison.py    before against after, which report.py words
"""
