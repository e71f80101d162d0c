"""A finding's fact is for a reader of no code, and its remedy is for the modeller."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier

import tree2code
from tree2code.ir.metadata import Finding

INPUTS = ["debt", "late", "age"]
CODE = re.compile(r"--\w|[=`{\[]|\w_\w")


@pytest.fixture(scope="module")
def book():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.integers(20, 80, (12_000, 3)), columns=INPUTS)
    risk = 0.5 * (table.debt < 30) + 0.4 * (table.late < 30) + 0.1 * (table.age > 65)
    return table.assign(bad=(rng.random(len(table)) < risk).astype(int))


def policy(**decision):
    inputs = {name: {"reason": name} for name in INPUTS}
    inputs["age"]["is_age"] = True
    return {"decision": decision, "inputs": inputs}


@pytest.fixture(scope="module")
def tree(book):
    return tree2code.train(
        book, "bad", policy=policy(cutoff=0.3, refer_above=0.29), max_depth=3, ccp_alpha=0, holdout=0
    )


@pytest.fixture(scope="module")
def ensemble(book):
    rows = book[:1500]
    fitted = HistGradientBoostingClassifier(max_iter=10, max_depth=3, learning_rate=0.3).fit(rows[INPUTS], rows.bad)
    return tree2code.convert(fitted, rows, target="bad", policy=policy(approval_rate=0.7))


@pytest.mark.parametrize("name", ["tree", "ensemble"])
def test_a_fact_is_short_and_free_of_code_and_the_remedy_follows_it(request, name):
    findings = request.getfixturevalue(name).evaluation.findings
    assert {"blanking", "age"} <= {finding.check for finding in findings}
    assert any(CODE.search(finding.remedy or "") for finding in findings)
    for finding in findings:
        assert not CODE.search(finding.fact)
        assert len(finding.fact.partition(". ")[0]) <= 200
        assert finding.message == " ".join(filter(None, [finding.fact, finding.remedy]))


def test_a_check_on_a_part_of_the_rows_says_so(tree):
    facts = {finding.check: finding.fact for finding in tree.evaluation.findings}
    assert facts["referral band"].endswith("holds none of 5,000 rows drawn at random from the 12,000 training rows.")
    assert "10,000 rows drawn at random from the 12,000 training rows" in facts["stability"]


def test_a_remedy_outlasts_saving(tree, tmp_path):
    tree.save(tmp_path / "model.json")
    assert tree2code.load(tmp_path / "model.json").evaluation.findings == tree.evaluation.findings


def test_a_finding_that_was_stored_without_a_remedy_is_all_fact():
    assert Finding("note", "leak", "It leaks. Leave it out.").fact == "It leaks. Leave it out."
