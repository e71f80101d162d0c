"""Trees and tables that are small enough to work out by hand, written as the files that the commands take.

    write_model(Split("debt", 40, 0.1, 0.8))          the risk is 0.1 up to a debt of 40, and 0.8 above it
    write_rows(group(90, bad=9, debt=20), group(10, bad=8, debt=60))

The files go to the working folder, which the `run` fixture makes a scratch folder.
"""

import csv
import io
import json
from pathlib import Path
from typing import NamedTuple

from click.testing import CliRunner

import tree2code
from tree2code.cli import main

MODEL = "model.json"
MEASURED = "measured.json"
ROWS = "rows.csv"
POLICY = "policy.toml"
LEAF = -1


class Split(NamedTuple):
    """A row goes left if its value is at most `test`, or is in it if that is a list. A leaf is a number."""

    name: str
    test: float | list[str]
    left: "Split | float"
    right: "Split | float"
    missing_left: bool = False
    unseen_left: bool = False


def nodes_of(tree):
    """The nodes in preorder, each with the positions of its children."""
    if not isinstance(tree, Split):
        return [(tree, LEAF, LEAF)]
    left, right = nodes_of(tree.left), nodes_of(tree.right)
    nodes = [(tree, 1, 1 + len(left))]
    for offset, branch in ((1, left), (1 + len(left), right)):
        for node, first, second in branch:
            nodes.append((node, first + offset, second + offset) if isinstance(node, Split) else (node, LEAF, LEAF))
    return nodes


def write_model(*trees, inputs=None, classes=(0, 1), positive=1, cutoff=None, target="bad", path=MODEL):
    """Write the mean of the trees, whose leaves are the positive class's probability, or values if there is no class.

    `inputs` gives more keys by input, such as its categories, and may name inputs that no split tests.
    """
    tested = [node.name for tree in trees for node, _, _ in nodes_of(tree) if isinstance(node, Split)]
    features = [{"name": name, "kind": "number"} for name in dict.fromkeys([*(inputs or ()), *tested])]
    for feature in features:
        feature |= (inputs or {}).get(feature["name"], {})
        if feature["kind"] == "number" and "categories" in feature:
            feature["kind"] = "category"
    document = {
        "format": "tree2code-model",
        "version": 1,
        "target": target,
        "classes": classes,
        "positive": positive if len(classes) == 2 else None,
        "cutoff": None if cutoff is None else {"score": positive, "threshold": cutoff, "above": positive},
        "base": [0.0] * max(len(classes), 1),
        "divisor": len(trees),
        "link": {"name": "identity", "scale": 1.0},
        "named": True,
        "record": {},
        "policy": None,
        "decisions": None,
        "features": features,
        "trees": [_tree_document(tree, features, classes, positive) for tree in trees],
    }
    Path(path).write_text(json.dumps(document).replace("Infinity", '"inf"'))


def _tree_document(tree, features, classes, positive):
    names = [feature["name"] for feature in features]
    keys = ("feature", "threshold", "left", "right", "missing_left", "unseen_left", "value")
    rows, left_categories = [], []
    for position, (node, left, right) in enumerate(nodes_of(tree)):
        risk = _mean_leaf(node)
        value = [risk]
        if classes:
            value = [(1 - risk) / (len(classes) - 1)] * len(classes)
            value[positive] = risk
        if not isinstance(node, Split):
            rows.append((LEAF, 0.0, LEAF, LEAF, 0, 0, value))
            continue
        feature_index, threshold = names.index(node.name), node.test
        if isinstance(node.test, list):
            left_categories.append([position, [features[feature_index]["categories"].index(c) for c in node.test]])
            threshold = 0.0
        rows.append((feature_index, threshold, left, right, int(node.missing_left), int(node.unseen_left), value))
    arrays = dict(zip(keys, zip(*rows, strict=True), strict=True))
    return {**arrays, "left_categories": left_categories, "first_score": 0, "counts": None, "holdout": None}


def _mean_leaf(node):
    return (_mean_leaf(node.left) + _mean_leaf(node.right)) / 2 if isinstance(node, Split) else node


def group(size, bad=None, **values):
    """Rows that share their values. `bad` of them have the outcome 1; without it, they have no outcome."""
    if bad is None:
        return [dict(values) for _ in range(size)]
    return [{**values, "bad": int(row < bad)} for row in range(size)]


def spread(size, bad=None, *, debt, **values):
    """A group whose debts differ in their decimals, so that no row is a copy of another."""
    return [{"debt": debt + number / 10_000, **row} for number, row in enumerate(group(size, bad, **values))]


def write_rows(*groups, path=ROWS):
    """Write the groups as one table. None is a blank."""
    rows = [row for rows in groups for row in rows]
    with Path(path).open("w", newline="") as file:
        writer = csv.DictWriter(file, list(dict.fromkeys(name for row in rows for name in row)))
        writer.writeheader()
        writer.writerows(rows)


def write_policy(text):
    Path(POLICY).write_text(text)


def _invoke(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def report(*arguments):
    """What a command prints under --json. Its exit status must be 1 if the report is not ok, and else 0."""
    result = _invoke(*arguments, "--json")
    assert result.exit_code in (0, 1), result.output
    printed = json.loads(result.stdout)
    assert result.exit_code == (0 if printed.get("ok", True) else 1)
    return printed


def findings(check, *options, model=MODEL, rows=ROWS):
    """The findings of one check, each as "level: message"."""
    found = report("check", model, rows, *options)["findings"]
    return [f"{finding['level']}: {finding['message']}" for finding in found if finding["check"] == check]


def levels(check, *options, **files):
    return [finding.partition(":")[0] for finding in findings(check, *options, **files)]


def measure(*options):
    """Import the model with the rows as measured.json, and return what the command reports of it."""
    return report("import", MODEL, "--data", ROWS, "-o", MEASURED, *options)["model"]


def apply_policy(text, *options):
    write_policy(text)
    return measure("--policy", POLICY, *options)


def refusal(text, *options):
    """The error with which `import` refuses the policy."""
    write_policy(text)
    result = _invoke("import", MODEL, "--data", ROWS, "--policy", POLICY, "-o", MEASURED, *options)
    assert result.exit_code == 2, result.output
    return result.stderr.splitlines()[-1]


def train(*options):
    """Train on the rows as model.json, with no pruning and no search for settings, and return the report."""
    fixed = ("--ccp-alpha", 0, "--min-samples-leaf", 1)
    return report("train", ROWS, "--target", "bad", "-o", MODEL, *fixed, *options)


def rule_sheet():
    """The measured model's rule sheet as text, with each run of white space as one space."""
    return " ".join(tree2code.emit(tree2code.load(MEASURED), "rules").split())


def decisions(*rows, model=MEASURED):
    """For each row, its decision and then its reasons."""
    write_rows([{"key": 1, **row} for row in rows], path="applicants.csv")
    result = _invoke("predict", model, "applicants.csv")
    assert result.exit_code == 0, result.output
    columns = ("decision", "reason_1", "reason_2", "reason_3", "reason_4")
    return [[row[name] for name in columns if row[name]] for row in csv.DictReader(io.StringIO(result.stdout))]
