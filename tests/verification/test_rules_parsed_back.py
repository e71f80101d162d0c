"""The printed rules score as the model does, and any slip in them is found by running the file."""

import math
import re
from dataclasses import replace

import numpy as np
import pytest
from random_models import FEATURES, SHAPES, random_model, random_rows

import tree2code
from tree2code.analysis.counting import count_rows
from tree2code.backends import Options
from tree2code.errors import Tree2CodeError
from tree2code.ir import Cutoff, Feature, Model, Tree
from tree2code.verification import verify_files
from tree2code.verification.runners.sheet import RulesRunner, runners
from tree2code.verification.sheet_reader import rule_index

AWKWARD = [
    *("a", "a is at most 3", "a\n    and a is missing", " a", "a ", "A", "\u0430", 'x" or "y', "missing", ""),
    *(
        "any new value",
        "RULES",
        "back\\slash",
        "\u2028",
        "\x7f\U000e0001",
        "1 for class 2; 3",
        "a, or missing",
    ),
]


def run_text(model, text, folder):
    (folder / "rules.txt").write_bytes(text.encode())
    return verify_files(model, folder, ["rules"], Options(all_rules=True)).outcomes[0]


def assert_agrees(model):
    report = tree2code.verify(model, random_rows(0, model), to=["rules"], all_rules=True)
    assert report.ok, str(report)


def with_counts(model):
    rows = random_rows(1, model)
    target = np.random.default_rng(0).integers(len(model.classes) or 9, size=len(rows))
    counts = [count_rows(model, rows, target, at) for at in range(len(model.trees))]
    trees = [replace(tree, counts=each, holdout=each) for tree, each in zip(model.trees, counts, strict=True)]
    return replace(model, trees=tuple(trees))


@pytest.mark.parametrize("trees", [1, 4])
@pytest.mark.parametrize("shape", SHAPES)
def test_random_models_agree(shape, trees):
    seed = list(SHAPES).index(shape)
    assert_agrees(random_model(seed, shape, trees, splits=40 // trees))
    assert_agrees(with_counts(random_model(seed + 100, shape, trees, splits=2)))


def test_a_cutoff_on_one_of_two_scores_agrees():
    assert_agrees(replace(random_model(0, "shares", 3), cutoff=Cutoff(0, 0.3, 0), classes=(False, True)))


@pytest.mark.parametrize("seed", range(6))
def test_extreme_thresholds_agree(seed):
    features = (FEATURES[0], FEATURES[2], FEATURES[3], FEATURES[4], Feature("n", whole=True))
    model = random_model(seed, features=features, splits=25)
    pool = [-math.inf, math.inf, 1.7976931348623157e308, 5e-324, -0.0, -0.5, 0.5, -2.5, 1e-7, 2.0**52 - 0.5]
    pool += [0.49999999999999994, -0.49999999999999994, 1e22, 1e-35, -1e-35]
    tree = model.only_tree
    threshold = np.where(tree.feature < 0, 0, np.random.default_rng(seed).choice(pool, len(tree)))
    assert_agrees(replace(model, trees=(replace(tree, threshold=threshold),)))


@pytest.mark.parametrize("trees", [1, 2])
def test_awkward_text_stays_text(trees):
    features = tuple(
        Feature(name, "category", tuple(AWKWARD), {'"': None, "\t": "a"}) if at % 2 else Feature(name)
        for at, name in enumerate(AWKWARD)
    )
    model = random_model(0, "many shares", trees, splits=60 // trees, features=features)
    model = with_counts(replace(model, classes=tuple(sorted(AWKWARD[-3:])), target=AWKWARD[2]))
    assert all(line.isprintable() for line in tree2code.emit(model, "rules", all_rules=True).split("\n"))
    assert_agrees(model)


@pytest.mark.slow
def test_depth_1000():
    assert_agrees(random_model(0, "regression", splits=1000, features=(Feature("x"),), chain=True))


@pytest.mark.parametrize("seed", range(4))
def test_dividing_the_rules_changes_no_answer_even_where_they_overlap(seed, tmp_path, monkeypatch):
    model, path = random_model(seed, splits=80), tmp_path / "rules.txt"
    rng, rows = np.random.default_rng(seed), random_rows(seed, model, 2000)
    lines = tree2code.emit(model, "rules", all_rules=True).split("\n")
    kept = [line for line in lines if not (line.startswith("    and ") and rng.random() < 0.03)]
    path.write_bytes("\n".join(kept).encode())
    undivided = RulesRunner(model, path).run(rows).rule_ids
    monkeypatch.setattr(rule_index, "_RULES_TESTED_AT_ONCE", 2)
    assert (RulesRunner(model, path).run(rows).rule_ids == undivided).all()
    assert 0 < (undivided == -1).sum() < len(rows)


def moved(direction):
    return lambda found: repr(math.nextafter(float(found[0]), direction))


THRESHOLD = r"(?:(?<=income is at most )|(?<=income is more than ))-?[\d.]+"
LEAF = r"(?:(?<=then add )|(?<=\nR\d: )|(?<=\nR\d\d: ))-?[\d.]+"
MUTATIONS = {
    "threshold up": (THRESHOLD, moved(math.inf)),
    "threshold down": (THRESHOLD, moved(-math.inf)),
    "whole number": (r"(?<=arrears is )\d", lambda found: str(int(found[0]) + 1)),
    "missing added": (r" \(not missing\)", ", or missing"),
    "missing removed": (r"(?<!present), or missing", " (not missing)"),
    "category dropped": (r'(?<=job is )"\w+"(, (?=")| or )', ""),
    "leaf up": (LEAF, moved(math.inf)),
    "leaf down": (LEAF, moved(-math.inf)),
}


@pytest.mark.parametrize("trees", [1, 2])
@pytest.mark.parametrize("mutation", MUTATIONS)
def test_one_slip_in_one_rule_is_a_mismatch(mutation, trees, tmp_path):
    model = random_model(2, "regression", trees, 12 // trees, (FEATURES[0], FEATURES[2], FEATURES[5]))
    text, (form, change) = tree2code.emit(model, "rules", all_rules=True), MUTATIONS[mutation]
    unreachable = re.findall(r"\nR(\d+)  key \w+\n    No row", text) if trees == 1 else []
    outputs_of_no_row = [text.index(f"\nR{rule}: ") + len(f"\nR{rule}: ") for rule in unreachable]
    places = re.compile(form).finditer(text, text.index("\nRULES\n"))
    places = [found for found in places if found.start() not in outputs_of_no_row]
    assert places
    for found in places:
        slip = change(found) if callable(change) else change
        outcome = run_text(model, text[: found.start()] + slip + text[found.end() :], tmp_path)
        assert outcome.mismatches, (outcome.failure, text[found.start() - 60 : found.end()])


@pytest.mark.parametrize(
    ("trees", "old", "new"),
    [
        (1, '" Sales" counts as "Sales"', '" Sales" counts as "Office"'),
        (1, 'a blank, "?", "NA", "N/A", "n/a"', 'a blank, "NA", "N/A", "n/a"'),
        (1, '"N/A", "n/a", "<NA>"', '"N/A", "<NA>"'),
        (1, "from -1e-35 to 1e-35", "from 0 to 0"),
        (1, "    Rounding: a fraction is dropped\n", ""),
        (1, 'predict that outcome is "bad"', 'predict that outcome is "good"'),
        (3, "Divide by 1.", "Divide by 2."),
        (3, "exp(-0.7", "exp(-0.8"),
        (3, "the raw score is more than 0.25", "the raw score is more than 0.5"),
    ],
)
def test_inputs_and_outputs_come_from_the_text(trees, old, new, tmp_path):
    model = random_model(2, "logistic", trees, splits=60 // trees)
    text = tree2code.emit(model, "rules", all_rules=True).replace(" (probability 54.36%)", "")  # which shows slips too
    assert run_text(model, text.replace(old, new, 1), tmp_path).mismatches


@pytest.mark.parametrize(
    ("shape", "form"), [("logistic", r"(?<=Probability: )[\d.]+"), ("regression", r"(?<=outcome is about )-?[\d.]+")]
)
def test_a_rounded_output_must_be_the_exact_one(shape, form, tmp_path):
    model = random_model(2, shape, splits=3)
    text = tree2code.emit(model, "rules")
    slipped = re.sub(form, lambda found: f"{float(found[0]) * 1.002:.6f}", text, count=1)
    assert "to four digits" in run_text(model, slipped, tmp_path).failure


@pytest.mark.parametrize(
    ("form", "slip"),
    [
        (r"(?:(?<=at most )|(?<=more than ))[\d.]+", moved(math.inf)),
        (r", or missing", lambda found: " (not missing)"),
        (r"(?<=  R)\d", lambda found: str(int(found[0]) + 1)),
    ],
)
def test_one_slip_in_the_picture_of_the_tree_is_a_mismatch(form, slip, loan_model, tmp_path):
    model = tree2code.load(loan_model)
    text = tree2code.emit(model, "rules")
    places = list(re.compile(form).finditer(text, text.index("\nTHE TREE\n"), text.index("\nRULES\n")))
    assert len(places) > 1
    for found in places:
        assert run_text(model, text[: found.start()] + slip(found) + text[found.end() :], tmp_path).mismatches


def test_if_not_must_lead_to_the_other_branch(loan_model, tmp_path):
    model = tree2code.load(loan_model)
    text = re.sub(r"(?<=  line )\d+", "3", tree2code.emit(model, "rules"), count=1)
    assert 'is not where "If not" leads from line 2' in run_text(model, text, tmp_path).failure


def test_a_damaged_line_is_named(tmp_path):
    model = random_model(0)
    lines = tree2code.emit(model, "rules", all_rules=True).split("\n")
    at = next(at for at, line in enumerate(lines) if line.startswith("    and "))
    lines[at] += " or so"
    assert f"rules.txt, line {at + 1} " in run_text(model, "\n".join(lines), tmp_path).failure


@pytest.mark.parametrize(
    ("feature", "old", "new", "message"),
    [
        (Feature("x"), '"?", ', "", "rules.txt gives no meaning to a value of 'x'"),
        (Feature("x", "date"), '"?", ', "", "rules.txt gives no meaning to a value of 'x'"),
        (Feature("x", "date", missing_between=(19000, 19010)), "from 2022-01", "from 2022-13", "does not exist"),
        (Feature("x", "category", ("a", "b")), 'Values: "a"', r'Values: "\ud800"', "should be its values"),
    ],
)
def test_a_damaged_declaration_of_an_input_is_refused(feature, old, new, message, tmp_path):
    model = random_model(2, features=(feature,))
    assert (
        message
        in run_text(model, tree2code.emit(model, "rules", all_rules=True).replace(old, new, 1), tmp_path).failure
    )


def test_an_absent_file_does_not_agree(tmp_path):
    assert "cannot be read" in verify_files(random_model(0), tmp_path, ["rules"], Options()).outcomes[0].failure


@pytest.mark.parametrize(("shape", "trees"), [("shares", 1), ("logistic", 2), ("softmax", 3)])
@pytest.mark.slow
def test_random_damage_scores_or_is_refused_in_one_line(shape, trees, tmp_path):
    model, path = with_counts(random_model(4, shape, trees, splits=6 // trees)), tmp_path / "rules.txt"
    lines = tree2code.emit(model, "rules", all_rules=True).splitlines(keepends=True)
    pieces = re.findall(r"\w+|\W", "".join(lines))
    is_prose = np.array([bool(re.match(r"  [^ 0-9]", line)) for line in lines for _ in re.findall(r"\w+|\W", line)])
    rng, rows, refusals = np.random.default_rng(0), random_rows(0, model, 10), []
    for _ in range(200):
        at, other = rng.choice(np.flatnonzero(~is_prose), size=2)
        damaged = pieces[:at] + pieces[other : other + rng.integers(3)] + pieces[at + rng.choice([0, 1, 40]) :]
        path.write_bytes("".join(damaged).encode())
        try:
            runners(model, tmp_path, Options(all_rules=True))["rules.txt"]().run(rows)
        except Tree2CodeError as error:
            refusals.append(str(error))
    assert len(refusals) > 100
    assert all(refusal.startswith("rules.txt") and "\n" not in refusal for refusal in refusals)


@pytest.mark.slow
def test_a_split_on_thousands_of_categories_is_read_back(run):
    categories = tuple(f"a branch with a long name, number {at}" for at in range(8000))
    left = {0: frozenset(range(4000))}
    tree = Tree([0, -1, -1], [0, 0, 0], [1, -1, -1], [2, -1, -1], [0, 0, 0], [0, 0, 0], [[0], [1], [2]], left)
    Model((Feature("branch", "category", categories),), (tree,), (0.0,)).save("m.json")
    run("compile", "m.json", "--to", "rules", "-o", "out")
    assert "rules.csv" in run("verify", "out").stdout
