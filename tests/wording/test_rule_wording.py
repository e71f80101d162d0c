"""What the sheet says, on trees small enough to check by eye."""

import math
import re
from dataclasses import replace

import numpy as np
import pytest
from random_models import random_model
from scipy.stats import binomtest

import tree2code
from tree2code.analysis.metrics import wilson_interval
from tree2code.backends.sheet.rules import describe_rules
from tree2code.ir import Counts, Feature, Model, Tree
from tree2code.ir.metadata import DataOrigin, Provenance
from tree2code.ir.regions import Interval, Members
from tree2code.wording import words
from tree2code.wording.conditions import condition_phrase

NUMBER = Feature("x")
WHOLE = Feature("x", whole=True, seen_range=(0.0, 9.0))
DATE = Feature("x", "date")
JOB = Feature("Job", "category", ("Manager", "Office", "missing"))


def loans():
    return Model(
        (Feature("Debt ratio"), JOB, Feature("Age")),
        (
            Tree(
                feature=[0, 1, -1, -1, -1],
                threshold=[44.2, 0, 0, 0, 0],
                left=[1, 3, -1, -1, -1],
                right=[2, 4, -1, -1, -1],
                missing_left=[False, True, False, False, False],
                unseen_left=[False] * 5,
                value=[[0.5, 0.5], [0.5, 0.5], [0.125, 0.875], [0.75, 0.25], [0.625, 0.375]],
                left_categories={1: frozenset({0, 1})},
                counts=Counts(
                    np.array([2000, 1900, 100, 1797, 103]),
                    np.array([[1840, 160], [1800, 100], [40, 60], [1707, 90], [93, 10]], float),
                    np.array([7, 0, 0, 0, 0]),
                ),
                holdout=Counts(
                    np.array([786, 786, 0, 785, 1]),
                    np.array([[736, 50], [736, 50], [0, 0], [735, 50], [1, 0]], float),
                ),
            ),
        ),
        base=(0.0, 0.0),
        classes=(0, 1),
        positive=1,
        target="BAD",
        provenance=Provenance(data=DataOrigin("a\nb.csv", "0f", 2000, "training")),
    )


def test_a_small_tree_reads_in_full():
    text = re.sub("key [0-9a-f]{12}", "key K", tree2code.emit(loans(), "rules"))
    assert text[text.index("R1  key") : text.index("\nCUT-OFF TABLE")] == (
        """R1  key K
    If Debt ratio is at most 44.2 (not missing)
    and Job is "Manager" or "Office", or missing (assumed)
    then predict that BAD is 0
    Probability: 25% for class 1
    Training: BAD is 1 in 90 of 1,797 rows (5.0%)
    Holdout: BAD is 1 in 50 of 785 rows (6.4%; 95% interval 4.9% to 8.3%)

R2  key K
    If Debt ratio is at most 44.2 (not missing)
    and Job is "missing" or any new value (not missing)
    then predict that BAD is 0
    Probability: 37.5% for class 1
    Training: BAD is 1 in 10 of 103 rows (9.7%)
    Holdout: BAD is 1 in 0 of 1 row (0.0%; 95% interval 0.0% to 79.3%)
    Note: the route for new values of Job is assumed

R3  key K
    If Debt ratio is more than 44.2, or missing
    then predict that BAD is 1
    Probability: 87.5% for class 1
    Training: BAD is 1 in 60 of 100 rows (60.0%)
    Holdout: 0 rows
"""
    )
    data = 'Data: 2,000 rows of "a\\nb.csv"'
    assert {"Not used: Age", "Positive class: 1", data} <= {*text.split("\n")}
    assert tree2code.verify(loans(), to=["rules"]).ok


@pytest.mark.parametrize(
    ("feature", "condition", "phrase"),
    [
        (NUMBER, Interval(10.0, 20.0, False), "is more than 10 and at most 20 (not missing)"),
        (NUMBER, Interval(None, 0.00002), "is at most 0.00002, or missing"),
        (NUMBER, Interval(0.1 + 0.2), "is more than 0.30000000000000004, or missing"),
        (NUMBER, Interval(missing=False), "is not blank"),
        (NUMBER, Interval(math.inf), "is missing"),
        (WHOLE, Interval(None, 0.5), "is 0, or missing"),
        (WHOLE, Interval(None, 3.5), "is 3 or less, or missing"),
        (WHOLE, Interval(1.5), "is 2 or more, or missing"),
        (WHOLE, Interval(1.5, 2.5), "is 2, or missing"),
        (WHOLE, Interval(1.5, 5.5), "is from 2 to 5, or missing"),
        (WHOLE, Interval(None, 2.0), "is at most 2, or missing"),
        (WHOLE, Interval(None, 0.5000000298023224), "is at most 0.5000000298023224, or missing"),
        (WHOLE, Interval(-0.5), "is more than -0.5, or missing"),
        (replace(WHOLE, seen_range=None), Interval(None, 0.5), "is 0 or less, or missing"),
        (DATE, Interval(0.5, 31.0), "is after 1970-01-01 and on or before 1970-02-01, or missing"),
        (DATE, Interval(3.0, 3.5), "is missing"),
        (DATE, Interval(-1e300, 1e300, False), "is not blank"),
        (JOB, Members(frozenset(), True, False), "is any new value (not missing)"),
        (JOB, Members(frozenset({0, 1, 2}), True, False), "is not blank"),
        (JOB, Members(frozenset(), False), "is missing"),
    ],
)
def test_phrases(feature, condition, phrase):
    assert condition_phrase(feature, condition) == phrase


@pytest.mark.parametrize(
    ("name", "printed"),
    [
        ("Debt ratio (%)", "Debt ratio (%)"),
        ("Größe", "Größe"),
        ("Fläche m²", "Fläche m²"),
        ("年収\uff08万円\uff09", '"年収\uff08万円\uff09"'),
        ("Доход_USD", "Доход_USD"),
        ("pro\ufb01t", '"pro\\ufb01t"'),
        ("a is at most 3", '"a is at most 3"'),
        (" a", '" a"'),
        ("a\nb", '"a\\nb"'),
        ("a\u200b", '"a\\u200b"'),
        ("\u0430ge", '"\\u0430ge"'),
        ("Ko\u0308ln", '"Ko\\u0308ln"'),
    ],
)
def test_only_plain_names_go_unquoted(name, printed):
    assert words.name(name) == printed


def test_a_key_follows_the_conditions_and_nothing_else():
    model = loans()
    keys = [rule.key for rule in describe_rules(model)]
    revalued = replace(model.only_tree, value=model.only_tree.value[:, ::-1], counts=None)
    assert [rule.key for rule in describe_rules(replace(model, trees=(revalued,)))] == keys[::-1]
    regrouped = replace(model.only_tree, left_categories={1: frozenset({0})})
    assert {rule.key for rule in describe_rules(replace(model, trees=(regrouped,)))} & {*keys} == {keys[2]}


def test_a_tree_with_no_split_has_one_rule():
    model = Model((NUMBER,), (Tree.constant(np.array([2.5])),), (0.0,), target="price")
    assert "    This rule always applies:\n    predict that price is about 2.5\n" in tree2code.emit(model, "rules")
    assert tree2code.verify(model, to=["rules"]).ok


def test_the_rules_that_no_row_reaches_are_those_that_the_verifier_cannot_reach():
    model = random_model(3, splits=150)
    listed = re.findall(r"R(\d+)  key \w+\n    No row can reach", tree2code.emit(model, "rules"))
    unreached = tree2code.verify(model, to=["rules"]).coverage.unreachable
    assert listed
    assert {f"rule {number}" for number in listed} == set(unreached)


def test_an_ensemble_says_how_its_trees_add_up():
    text = tree2code.emit(replace(random_model(0, "logistic", trees=2), base=(-1.5,)), "rules", all_rules=True)
    assert (
        """1. Start the raw score at -1.5.
2. Take the 2 trees in order. In each, add what the matching rule says.
3. Divide by 1.
4. The probability of class "good" is 1 / (1 + exp(-0.7 * raw score)). Class "bad" has the rest.
5. Predict class "good" if the raw score is more than 0.25 (probability 54.36%), and otherwise class "bad".
"""
        in text
    )


@pytest.mark.parametrize(("hits", "rows"), [(0, 1), (50, 785), (9, 9)])
def test_the_interval_is_wilsons(hits, rows):
    assert wilson_interval(hits, rows) == pytest.approx(binomtest(hits, rows).proportion_ci(method="wilson"))
