"""Compares a batch of new rows with the baselines that a model holds, and raises alerts where they differ.

Rows are first reduced to totals, such as how many fall in each bin of an input. Everything after that reads only
totals, so a model stores no rows, a file can be streamed, and a table need not leave its database.

    totals.py           the bins, and how rows are counted in them
    baselines.py        chooses a model's bins, and counts its own rows
    counting_sql.py     the same counting as one SQL query
    periods.py          totals by day or month
    significance.py     the G-test, the test of means, the Bonferroni limit and the PSI
    shifts.py           which tests are run, and how each is worded
    drift.py            turns the tests into alerts, and gathers the figures
    sections.py         the report's tables
    charts.py           the report's charts
"""
