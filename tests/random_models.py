"""Seeded random models that use every part of the IR, and a one-row evaluator to judge by."""

import math
from dataclasses import replace

import numpy as np

from tree2code.analysis.sample import EncodedTable
from tree2code.derivation import derive
from tree2code.ir import LEAF, Cutoff, Feature, Link, Model, Tree
from tree2code.policy.files import validate_policy

FEATURES = (
    Feature("income"),
    Feature("Debt ratio (%)", spellings={"NA": None}, missing_values=(-9.0, -0.3, 0.0, 999.0)),
    Feature("arrears", whole=True, seen_range=(0.0, 9.0)),
    Feature("balance", missing_between=(-1e-35, 1e-35)),
    Feature("opened", "date", missing_values=(19100.0, 19101.0, 19300.0)),
    Feature("job", "category", ("Manager", "Office", "Sales", "O'Neil", "Köln"), {" Sales": "Sales", "?": None}),
    Feature("branch", "code", (30, -2, 7, 2.5), missing_values=(99.0,)),
    Feature("region", "code", tuple(range(70)), rounding="toward_zero"),
    Feature("product", "code", (0, 1, 2, 3), rounding="float32_down"),
    Feature("bureau", special_codes=(-9.0, -8.0, 0.0, 0.7, 999.0)),
    Feature("months", whole=True, seen_range=(0.0, 9.0), special_codes=(-7.0, 4.0, 99.0)),
)

# name: (classes, raw scores, leaf width, link)
SHAPES = {
    "regression": ((), 1, 1, Link()),
    "poisson": ((), 1, 1, Link("exp")),
    "squared": ((), 1, 1, Link("signed_square")),
    "shares": ((0, 1), 2, 2, Link()),
    "many shares": (("a", "b", "c"), 3, 3, Link()),
    "logistic": (("bad", "good"), 1, 1, Link("sigmoid", 0.7)),
    "softmax": ((1, 2, 5), 3, 1, Link("softmax")),
    "one against all": ((1, 2, 5), 3, 1, Link("sigmoid")),
}


def random_threshold(rng, feature):
    if rng.random() < (0.25 if feature.special_codes else 0.07):
        return math.inf
    if feature.kind == "date":
        return 19000 + int(rng.integers(400)) + rng.choice([0, 0.5])
    if feature.whole:
        return int(rng.integers(9)) + rng.choice([0, 0.5])
    return rng.choice([rng.normal(), round(rng.normal(), 1), 0.0], p=[0.6, 0.35, 0.05])


def random_tree(rng, features, splits, width=1, first_score=0, shares=False, chain=False):
    size = 2 * splits + 1
    feature, left, right = (np.full(size, LEAF) for _ in range(3))
    threshold, members, exceptions, leaves = np.zeros(size), {}, {}, [0]
    for child in range(1, size, 2):
        node = leaves.pop(-1 if chain else rng.integers(len(leaves)))
        feature[node], left[node], right[node] = rng.integers(len(features)), child, child + 1
        tested = features[feature[node]]
        if tested.is_categorical:
            members[node] = frozenset(np.flatnonzero(rng.random(len(tested.categories)) < 0.5).tolist())
        else:
            threshold[node] = child if chain else random_threshold(rng, tested)
        if tested.special_codes:
            exceptions[node] = [code for code in tested.special_codes if rng.random() < 0.4]
        leaves += [child, child + 1]
    value = rng.dirichlet(np.ones(width), size) if shares else rng.normal(size=(size, width))
    missing_left = (rng.random(size) < 0.5) & (feature != LEAF)
    unseen_left = (rng.random(size) < 0.5) & np.isin(np.arange(size), list(members))
    return Tree(
        feature, threshold, left, right, missing_left, unseen_left, value, members, first_score, exceptions=exceptions
    )


def random_model(seed, shape="shares", trees=1, splits=12, features=FEATURES, chain=False):
    """With `chain`, each split hangs on the last one's right side: pass numeric features."""
    rng = np.random.default_rng(seed)
    classes, scores, width, link = SHAPES[shape]
    shares = width > 1
    return Model(
        features,
        tuple(
            random_tree(rng, features, splits, width, index * width % scores, shares, chain) for index in range(trees)
        ),
        base=(0.0,) * scores if shares else tuple(rng.normal(size=scores).tolist()),
        divisor=float(trees) if shares else 1.0,
        link=link,
        classes=classes,
        positive=int(rng.integers(2)) if len(classes) == 2 else None,
        cutoff=Cutoff(0, 0.25) if shape == "logistic" else None,
        target="outcome",
    )


def random_rows(seed, model, count=200):
    """Encoded rows, with gaps, special codes, unseen categories and fractional codes."""
    rng = np.random.default_rng(seed)
    columns = []
    for feature in model.features:
        if feature.kind == "category":
            column = rng.integers(-1, len(feature.categories), count).astype(float)
        elif feature.kind == "code":
            column = rng.choice([*feature.codes, -1, 99], count) + rng.choice([0, 0, 0, -0.5, -1e-9], count)
        elif feature.kind == "date":
            column = rng.integers(19000, 19400, count).astype(float)
        elif feature.whole:
            column = rng.integers(0, 10, count).astype(float)
        else:
            column = rng.normal(size=count).round(1)
        if feature.special_codes:
            column = np.where(rng.random(count) < 0.4, rng.choice(feature.special_codes, count), column)
        columns.append(np.where(rng.random(count) < 0.1, np.nan, column))
    return np.column_stack(columns)


def walk_one_row(model, tree, row):
    """The leaf of one encoded row, by the plainest reading of the IR."""
    node = 0
    while tree.feature[node] != LEAF:
        feature, x = model.features[tree.feature[node]], row[tree.feature[node]]
        low, high = feature.missing_between or (1, 0)
        if math.isnan(x) or low <= x <= high or x in feature.missing_values:
            left = tree.missing_left[node]
        elif feature.is_categorical:
            x = {None: x, "toward_zero": np.trunc(x), "float32_down": np.floor(np.float32(x))}[feature.rounding]
            codes = feature.codes.tolist()
            left = codes.index(x) in tree.left_categories[node] if x in codes else tree.unseen_left[node]
        else:
            left = x <= tree.threshold[node]
            if x in tree.exceptions.get(node, ()):
                left = not left
        node = tree.left[node] if left else tree.right[node]
    return node


def random_policy(seed, features=FEATURES):
    """A policy that uses every key which changes an output, on the inputs of FEATURES."""
    rng = np.random.default_rng(seed)
    inputs = {
        feature.name: {"reason": f"{feature.name} is too {rng.choice(['high', 'low'])}", "code": f"C{index}"}
        for index, feature in enumerate(features)
    }
    inputs["income"] |= {"when_missing": "reason", "missing_reason": 'No "income" is stated'}
    inputs["job"] = {"reason": "=Job's kind; -- Köln */ \\"}  # no code, and text that must stay text
    inputs["bureau"] |= {
        "special": {-9: "no record", -8: "frozen"},
        "special_reasons": {-9: "There is no credit file"},
        "special_referrals": {-8: "Ask for the file to be opened"},
    }
    for name in ("arrears", "months", "bureau") if seed % 2 else ():
        inputs[name]["group"] = "history"
    for name in ("Debt ratio (%)", "balance", "opened", "region", "product", "branch"):
        inputs[name] |= {"when_missing": "reason", "missing_reason": f"No {name}"}
    return {
        "decision": {
            "calibration": [None, "platt", "isotonic"][seed % 3],
            "cutoff": 0.5,
            "refer_above": 0.45,
            "reference": "marginal" if seed % 5 == 4 else "all",
        },
        "score": {"base": 600, "odds": 50, "pdo": 20},
        "grades": {"A": 0.3, "B'": 0.48, "C": 0.7, "D": 1},
        "inputs": inputs,
        "overrides": [
            {"when": [{"column": "arrears", "above": 8}], "decision": "decline", "reason": "In arrears", "code": "P"},
            {
                "when": [{"column": "income", "above": 1.5}, {"column": "job", "one_of": ["Sales"]}],
                "decision": "approve",
            },
            {
                "when": [{"column": "bureau", "at_most": -2}, {"column": "months", "above": 7}],
                "decision": "refer",
                "reason": "Thin",
            },
        ],
    }


def deciding_model(seed, shape="logistic", trees=6, splits=12):
    """A random two-class model, derived under `random_policy`. The seed picks its calibration, groups and reference."""
    model = random_model(seed, shape, trees, splits)
    rows = random_rows(seed, model, 600)
    if model.link.name == "sigmoid":  # about half the rows should be on each side of the cut-off
        model = replace(model, base=(model.base[0] - float(np.median(model.raw_scores(rows))),))
    chances = model.outputs(model.raw_scores(rows))[:, 1]
    target = np.random.default_rng(seed).random(len(rows)) < (chances.argsort().argsort() / len(rows))
    policy = random_policy(seed)
    if trees == 1:  # a rule that declines must be riskier than its reference group
        policy["decision"]["reference"] = "marginal"
    policy = validate_policy(policy)
    model = replace(model, positive_stated=True)
    return derive(model, EncodedTable(rows, target.astype(float), None, "loans", None), policy, policy.decision)
