"""Exact CART in NumPy. Each split is the best of all thresholds, as in the textbook algorithm.

Four ideas make it fast and repeatable. Each module's docstring explains its own part, and this is an order to read in.

The tree grows a whole level at a time, so Python loops over levels and never over nodes.

    growing.py            the loop over levels
    frontier.py           what is known about one level
    runs.py               NumPy operations on many nodes at once
    assembling.py         turns the levels into a tree

Cells are replaced by their ranks, once for all trees, and a rank's leading bits are its histogram bin.

    ranking.py            ranks and bins
    distinct_values.py    finds a column's values, if it can without sorting

Weights and targets are scaled to integers, so sums are exact and ties do not depend on the order of additions.

    targets.py            the statistics of nodes, and the scaling
    criteria.py           gains, and upper bounds on the gain inside a bin
    split_scoring.py      applies the limits and monotone constraints to gains
    monotone.py           the bounds that monotone constraints put on a node's mean

A large node is counted into a histogram, and only the bins whose upper bound could beat the best cut are sorted.

    numeric_splits.py     chooses between the next two for each node
    sorted_cuts.py        the search of a small node
    binned_cuts.py        the search of a large node
    histograms.py         histograms, with sibling subtraction
    category_splits.py    the search for sets of categories

An input with special codes gets the same numeric search on its amounts, and each code goes to the side that suits it.

    coded_splits.py       the search
    code_scoring.py       the gain of a cut with its best assignment of the codes, and an upper bound on that
    code_assignments.py   which assignments are tried, and when the best is certain to be among them
"""
