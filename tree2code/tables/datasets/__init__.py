"""Building the Dataset that a tree is trained on, which includes deciding what kind of feature each column is.

from_table.py reads a Table, and guesses the kinds from the cells: see column_types.py, with missing_marks.py and
categories.py. from_arrays.py takes the kinds from the types of a frame or an array, and guesses nothing.
"""
