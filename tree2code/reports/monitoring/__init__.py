"""Compares a batch of new rows with the baselines that a model holds, and raises alerts where they differ.

Rows are first reduced to totals, such as how many fall in each bin of an input. Everything after that reads only
totals, so a model stores no rows, a file can be streamed, and a table need not leave its database.

    totals.py           the bins, and how rows are counted in them
    baselines.py        chooses a model's bins, and counts its own rows
    counting_sql.py     the same counting as one SQL query
    periods.py          totals by day, month or group
    new_categories.py   the names of new categories, which totals do not keep

The totals are tested, and the alerts are traced to their causes:

    significance.py     the G-test, the test of means, the Bonferroni limit and the PSI
    outcomes.py         the expected outcomes, the AUC and the test of the ranking
    figures.py          the approval rate, the bad rate and the AUC of some totals
    shifts.py           which tests are run, and how each is worded
    drift.py            turns the tests into alerts, and gathers the figures
    evidence.py         every test's result, by period
    faults.py           which inputs have a fault in their feed
    outcome_causes.py   which periods' outcomes have a cause of their own
    causes.py           gives each alert its cause
    cause_findings.py   chooses the figures that show a cause

And that is put in words:

    setting.py          the names of the files, inputs and periods
    verdict.py          the causes, with next_steps.py and unchecked.py
    figure_tables.py    the figures, by cause and by period
    sections.py         the whole report
    charts.py           the report's charts
"""
