"""Measures how a model treats the groups of a protected column, such as sex or age. wording/fairness.py words it.

groups.py      reads `--protected`, and puts each row in a group
causes.py      decides each row, and finds the rule, override or reason that keeps it from approval
measuring.py   each group's rates, ratios and outcomes, and the parts of its gap
ratios.py      the interval of a ratio of two rates
proxies.py     how well each input tells two groups apart
facts.py       the result as plain data
"""

from tree2code.reports.fairness.facts import group_facts
from tree2code.reports.fairness.groups import Protected, parse_protected
from tree2code.reports.fairness.measuring import measure_fairness

__all__ = ["Protected", "group_facts", "measure_fairness", "parse_protected"]
