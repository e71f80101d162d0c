"""Turning the cells of one column into numbers, for files and frames alike.

column_reader.py reads a column for a feature whose type is known. It finds the distinct texts (text_column.py), looks
them up by the rules of ir/reading_rules.py, and parses the rest (number_notation.py, date_notation.py). Training uses
the same parsers, so a cell means the same when it is scored. float32.py widens 32-bit floats.
"""
