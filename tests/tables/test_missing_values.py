"""Numbers and dates that the user calls missing: any set of them, and nothing that lies between."""

import io
from datetime import date

import numpy as np
import pandas as pd
import pytest
from by_hand import report

import tree2code
from tree2code.ir import Feature
from tree2code.tables.encoding import encode

CODES = [-9, -7, 50, 999]
DATES = ["1900-01-01", "2020-06-15", "9999-12-31"]
MARKS = ",".join(map(str, CODES + DATES))


@pytest.fixture
def tables(run):
    """coded.csv has codes below, among and above the real values. blank.csv has empty cells in their place."""
    rng = np.random.default_rng(0)
    score = rng.choice([*CODES, -8, 10, 49, 51, 90], 600)
    opened = rng.choice([*DATES, "2019-01-01", "2020-06-14", "2020-06-16"], 600)
    bad = np.isin(score, [*CODES, 90]) & np.isin(opened, [*DATES, "2019-01-01"])
    coded = pd.DataFrame({"score": score, "opened": opened, "bad": bad.astype(int)})
    coded.to_csv("coded.csv", index=False)
    coded.mask(coded.isin(CODES + DATES)).to_csv("blank.csv", index=False)
    run("train", "blank.csv", "--target", "bad", "--max-depth", 4, "--ccp-alpha", 0, "-o", "blank.json")
    return coded


def test_training_with_marks_is_training_on_blanks(run, tables):
    run("train", "coded.csv", "--target", "bad", "--max-depth", 4, "--ccp-alpha", 0, "--missing", MARKS, "-o", "m.json")
    model = tree2code.load("m.json")
    assert model.features[0].missing_values == (-9, -7, 50, 999)
    assert model.features[0].seen_range == (-8, 90)
    assert run("predict", "m.json", "coded.csv").stdout == run("predict", "blank.json", "blank.csv").stdout
    sheet = tree2code.emit(model, "rules")
    assert "Counts as missing: the numbers -9, -7, 50 and 999\n" in sheet
    assert "Counts as missing: the dates 1900-01-01, 2020-06-15 and 9999-12-31\n" in sheet
    verified = tree2code.verify(model, "coded.csv", to=["python", "sql", "rules"])
    assert verified.ok, str(verified)


def test_marks_that_are_given_later_hold_however_the_cells_are_typed_or_written(run, tables):
    expected = run("predict", "blank.json", "blank.csv").stdout
    assert run("predict", "blank.json", "coded.csv").stdout != expected
    written = tables.assign(score=tables.score.map("{}.0".format), opened=tables.opened + " 00:00:00")
    written.to_csv("written.csv", index=False)
    typed = tables.assign(opened=tables.opened.map(date.fromisoformat))
    typed.to_parquet("typed.parquet")
    for table in ("coded.csv", "written.csv", "typed.parquet"):
        assert run("predict", "blank.json", table, "--missing", MARKS).stdout == expected
    predicted = tree2code.predict("blank.json", typed, missing=CODES + DATES)
    assert predicted.rule_id.tolist() == pd.read_csv(io.StringIO(expected)).rule_id.tolist()


@pytest.mark.slow
@pytest.mark.parametrize("command", ["monitor", "check"])
def test_reports_take_the_marks(command, tables):
    assert report(command, "blank.json", "coded.csv", "--missing", MARKS) == report(command, "blank.json", "blank.csv")


def test_a_code_says_nothing_of_the_scale_of_a_column():
    feature = Feature("use", seen_range=(5.0, 95.0), notation="1,234.5 %", special_codes=(-9.0, -1.0))
    assert encode([feature], pd.DataFrame({"use": [-1.0]})).tolist() == [[-1]]
    with pytest.raises(tree2code.Tree2CodeError, match="trained on percentages"):
        encode([feature], pd.DataFrame({"use": [-9, 0.4]}))


def test_the_range_that_training_saw_leaves_out_the_special_codes():
    frame = pd.DataFrame({"score": [-9.5, 999, 300, 850] * 20, "bad": [1, 0, 1, 0] * 20})
    [feature] = tree2code.train(frame, target="bad", special=[-9.5, 999], max_depth=1, ccp_alpha=0).features
    assert (feature.seen_range, feature.whole) == ((300, 850), True)
