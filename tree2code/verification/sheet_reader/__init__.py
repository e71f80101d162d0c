"""Reads a rule sheet back into rules that can be run.

This package is written from the sheet's English alone. It must not use the code that writes a sheet, reads a cell
or walks a tree, because a mistake that both sides shared would pass verification.

    formats.py       converts HTML and Markdown to the lines of rules.txt, and csv_format.py the CSV
    parser.py        parses those lines, section by section, with the help of:
      lines.py         a cursor over the lines, and their literals
      statements.py    the cut-off, the referral band and the table of reasons
      inputs.py        the declaration of an input
      rules.py         the rules of each tree
      outline.py       the picture of a single tree
      conditions.py    the conditions of a rule, and phrases.py for the values that each one admits
      classes.py       class labels, and amounts by class
      ensemble.py      how an ensemble's trees add up to its outputs, and score_bands.py for its tables by raw score
      policy_steps.py  how an ensemble decides, grades and gives points, and wordings.py for its reasons
      decisions.py     a rule's decision and reasons, and policy rules
    cells.py         reads users' values as the sheet says to
    rule_index.py    finds the rule that each row meets
"""
