"""Splits with exceptions for special codes: how each backend writes them, and that no slip in one goes unnoticed."""

import math
import re
from dataclasses import replace

import msgspec
import numpy as np
import pytest
from random_models import FEATURES, random_model, random_rows

import tree2code
from tree2code.analysis.sample import EncodedTable
from tree2code.analysis.shapley import shapley_values
from tree2code.backends.sheet.region_table import regions_section
from tree2code.backends.sheet.rules import describe_rules
from tree2code.derivation import derive
from tree2code.importers.tidying import tidy_thresholds
from tree2code.ir import Feature, Model
from tree2code.ir.builder import ROOT, TreeBuilder
from tree2code.ir.policy import Policy
from tree2code.ir.regions import Interval, meets
from tree2code.policy import question_graph

SCORE = Feature("score", special_codes=(-9.0, -8.0, -7.0, 999.0))
MEANINGS = {"inputs": {"score": {"special": {-9: "No record", -8: "No trades"}}}}


def goes_left(threshold, *exceptions, missing=False):
    return Interval(at_most=threshold, missing=missing, exceptions=frozenset(exceptions))


def chain(*conditions, feature=SCORE, policy=None):
    """A tree that predicts n for the rows that first meet the nth condition."""
    builder, place = TreeBuilder(), ROOT
    for number, condition in enumerate(conditions, 1):
        left, place = builder.add_split(place, 0, condition)
        builder.add_leaf(left, [number])
    builder.add_leaf(place, [len(conditions) + 1])
    return Model((feature,), (builder.build(),), (0.0,), policy=policy and msgspec.convert(policy, Policy))


def phrases(model):
    return [rule.clauses[0].phrase for rule in describe_rules(model)]


@pytest.mark.parametrize(
    ("condition", "sql", "python"),
    [
        (goes_left(600.5, -9), "score <= 600.5 AND score <> -9", "score <= 600.5 and score != -9.0"),
        (
            goes_left(600.5, -8, -7, missing=True),
            "score > 600.5 OR score IN (-8, -7)",
            "score > 600.5 or score in {-8.0, -7.0}",
        ),
        (
            goes_left(600.5, -9, 999),
            "(score <= 600.5 AND score <> -9) OR score = 999",
            "(score <= 600.5 and score != -9.0) or score == 999.0",
        ),
        (goes_left(math.inf, -9, missing=True), "score = -9", "score == -9.0"),
        (goes_left(math.inf, -9), "score <> -9", "score == -9.0 or math.isnan(score)"),
    ],
)
def test_a_test_reads_as_a_person_would_write_it(condition, sql, python, tmp_path):
    (tmp_path / "table.sql").write_text("CREATE TABLE data (score INT)")
    model = chain(condition)
    assert f"WHEN {sql} THEN" in tree2code.emit(model, "sql", dialect="duckdb", types=tmp_path / "table.sql")
    assert f"if {python}:" in tree2code.emit(model, "python")


def test_a_code_that_cannot_reach_a_split_is_not_mentioned_there():
    source = tree2code.emit(chain(goes_left(500.5, -9), goes_left(600.5, -9, -8, -7)), "python")
    assert "score <= 600.5 and score != -9.0:" in source
    assert "-8.0" not in source


def test_a_rule_names_each_code_by_its_meaning_or_else_by_its_number():
    model = chain(goes_left(600.5, -9, -8, 999), goes_left(math.inf, -9, -8, missing=True), policy=MEANINGS)
    assert phrases(model) == [
        "is at most 600.5, or code -7, or code 999 (not missing)",
        "is more than 600.5, or missing",
        'is "No record" or "No trades" (not missing)',
    ]
    assert phrases(chain(goes_left(math.inf, -9, 999), policy=MEANINGS)) == [
        'is any ordinary value, or "No trades", or code -7 (not missing)',
        'is "No record" or code 999, or missing',
    ]
    assert phrases(chain(goes_left(math.inf, -9, missing=True), policy=MEANINGS))[1] == (
        'is exactly -9, which means "No record"'
    )


@pytest.mark.parametrize("meanings", [("None", "None"), ("code -8", 'a, or "b" (code -9)'), ("missing", "not blank")])
def test_meanings_that_are_alike_or_awkward_still_tell_the_codes_apart(meanings):
    policy = {"inputs": {"score": {"special": dict(zip((-9, -8), meanings, strict=True))}}}
    model = chain(goes_left(600.5, -9, 999), goes_left(math.inf, -9), policy=policy)
    report = tree2code.verify(model, to="rules")
    assert report.ok, str(report)


def test_a_range_of_whole_numbers_never_ends_at_a_code():
    feature = Feature("score", whole=True, seen_range=(-9.0, 850.0))
    model = chain(goes_left(-7.5), feature=feature, policy=MEANINGS)
    assert phrases(model) == [
        'is at most -7.5, or "No record", or "No trades" (not missing)',
        "is -7 or more, or missing",
    ]
    sheet = tree2code.emit(model, "rules")
    assert "from -9" not in sheet
    assert "below -9" not in sheet


def test_a_rules_key_depends_on_its_codes_and_not_on_how_the_tree_sets_them_apart():
    def keys(*conditions):
        return [rule.key for rule in describe_rules(chain(*conditions))]

    assert set(keys(goes_left(600.5, -9))).isdisjoint(keys(goes_left(600.5, -8)))
    sets_apart = goes_left(math.inf, -9, missing=True)
    assert keys(sets_apart)[-1] == keys(goes_left(5, -9), sets_apart)[-1]


def test_the_region_table_has_a_band_for_each_code():
    model = random_model(1, features=(SCORE, Feature("y")), splits=6)
    model = derive(model, EncodedTable(random_rows(0, model)), None, Policy().decision)
    header, *lines = regions_section(replace(model, policy=msgspec.convert(MEANINGS, Policy))).table
    assert (header[0], header[-1]) == ("score", "missing")
    assert [line[0] for line in lines[-5:]] == ['"No record"', '"No trades"', "code -7", "code 999", "missing"]
    rows = np.array([[code, np.nan] for code in SCORE.special_codes])
    assert [line[-1] for line in lines[-5:-1]] == [f"R{n}" for n in model.rule_numbers[model.walker.leaves(rows)]]


def test_tidying_moves_thresholds_past_codes_and_leaves_each_code_on_its_side():
    feature = Feature("score", special_codes=(100.5, 104.0))
    model = chain(goes_left(101.123456), feature=feature)
    rows = np.array([[20.0], [100.5], [130.0]])
    tidied = tidy_thresholds(model, rows)
    assert tidied.only_tree.threshold[0] == 100
    assert tidied.predict([[20], [100.5], [104], [130]]).tolist() == [1, 1, 2, 2]


@pytest.mark.parametrize("seed", range(3))
def test_shapley_values_follow_the_codes(seed):
    model = random_model(seed, "regression", features=FEATURES[-2:])
    rows = random_rows(seed, model, 40)
    for row in rows[:5]:
        only_first, only_second = np.where([True, False], row, rows), np.where([False, True], row, rows)
        both, first, second, neither = (
            model.predict(mixed).mean() for mixed in (row[None], only_first, only_second, rows)
        )
        expected = [(first - neither + both - second) / 2, (second - neither + both - first) / 2]
        tree = model.only_tree
        assert shapley_values(model, tree, tree.value[:, 0], row[None], rows, [0, 1])[0] == pytest.approx(expected)


def test_a_policy_can_ask_about_any_interval():
    rng = np.random.default_rng(0)
    model, codes = chain(goes_left(0)), [-9.0, -8.0, 5.0, 999.0]  # 5 is no code of the input's own
    values = np.array([*codes, np.nan, -10, -8.5, 0, 4, 6, 1e3])
    for _ in range(300):
        above, at_most = rng.choice([None, -9, 0, 5, math.inf]), rng.choice([-9, 0, 5, math.inf])
        exceptions = frozenset(code for code in codes if rng.random() < 0.3)
        condition = Interval(above, float(at_most), bool(rng.integers(2)), exceptions)
        graph = question_graph.ask_region(model, {0: condition}, "in", "out")
        tree = question_graph.expand_to_tree(model, graph, {"out": 0, "in": 1})
        is_inside = (replace(model, trees=(tree,)).predict(values[:, None]) == 1).tolist()
        assert is_inside == meets(condition, SCORE, values).tolist(), condition


SLIPS = {
    "model.py": ("python", r"(?:(?<=[=!]= )|(?<=\{)|(?<=\.0, ))-?\d+\.0\b(?=.*:$)"),
    "model.c": ("c", r"(?<=[=!]= )-?\d+\.0\b"),
    "model_fast.c": ("c-fast", r"(?<=value == )-?\d+\.0\b"),
    "model.sqlite.sql": ("sql", r"(?:(?<=bureau = )|(?<=bureau <> )|(?<=IN \()|(?<=\.0, ))-?\d+\.0\b"),
    "rules.txt": ("rules", r"(?<=code )-?\d+"),
}


@pytest.mark.slow
@pytest.mark.parametrize("file_name", SLIPS)
def test_the_verifier_finds_any_code_that_is_moved_or_mistyped(file_name, tmp_path):
    features = (Feature("bureau", special_codes=(-9.0, -8.0, 999.0), missing_values=(-1.0, 7.0)), FEATURES[0])
    model = random_model(4, "regression", splits=8, features=features)
    backend, pattern = SLIPS[file_name]
    tree2code.compile(model, tmp_path, to=backend, **({"dialect": "sqlite"} if backend == "sql" else {}))
    path = tmp_path / file_name
    text = path.read_text(encoding="utf-8")
    places = list(re.finditer(pattern, text, re.MULTILINE))
    assert len(places) >= 3
    for found in np.random.default_rng(0).permutation(np.array(places, object))[:10]:
        slip = "-8" if float(found[0]) == -9 else "-9"
        path.write_text(text[: found.start()] + slip + text[found.end() :], encoding="utf-8")
        outcome = tree2code.verify(tmp_path).outcomes[0]
        assert outcome.mismatches, (outcome.failure, text[found.start() - 60 : found.end()])


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_thresholds_on_and_beside_codes_agree_everywhere(seed):
    features = (*FEATURES[-2:], Feature("x", special_codes=(-1e300, 0.0, 1e-7), missing_values=(-9.0, 4.0)))
    model = random_model(seed, "regression", trees=(1, 1, 3, 9)[seed % 4], splits=14, features=features)
    pool = [-math.inf, math.inf, -9, math.nextafter(-9, -math.inf), -8.5, -7.5, -6.5, 0, 3.5, 4, 4.5, 99, 999]
    rng = np.random.default_rng(seed)
    trees = [
        replace(tree, threshold=np.where(tree.feature < 0, 0, rng.choice(pool, len(tree)))) for tree in model.trees
    ]
    report = tree2code.verify(replace(model, trees=tuple(trees)), random_rows(seed, model))
    assert report.ok, str(report)
