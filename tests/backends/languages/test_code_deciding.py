"""Decisions, reasons, scores, leaves and contributions in the C and the Python."""

import ast
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from random_models import FEATURES, deciding_model, random_model, random_rows, random_tree, walk_one_row

import tree2code
from tree2code import Tree2CodeError, emit
from tree2code.analysis.sample import EncodedTable
from tree2code.backends import Options
from tree2code.backends.languages import size_limit
from tree2code.derivation import derive
from tree2code.engines.compilers import find_compiler
from tree2code.ir import Feature
from tree2code.policy.files import validate_policy
from tree2code.verification import verify_model

CODE = ["c", "c-fast", "python"]
EXTRAS = ("reason_code_1", "override_id", "contributions")
STRICT = ["-std=c99", "-Wall", "-Wextra", "-Wshadow", "-Werror", "-pedantic", "-O1", "-S", "-o", "-"]


def derived(model, policy=None):
    rows = random_rows(0, model, 300)
    target = model.raw_scores(rows)[:, -1] + np.random.default_rng(0).normal(size=len(rows))
    if model.classes:
        target = (target > np.median(target)).astype(float)
    policy = policy and validate_policy(policy)
    table = EncodedTable(rows, target, None, "loans", None)
    return derive(replace(model, positive_stated=bool(model.classes)), table, policy, policy and policy.decision)


def check(model, outputs=()):
    report = verify_model(model, CODE, Options(outputs=outputs), [random_rows(0, model)])
    assert report.ok, str(report)
    for backend in ("c", "c-fast"):
        source = emit(model, backend, outputs=outputs).encode()
        subprocess.run([*find_compiler(), *STRICT, "-xc", "-"], input=source, check=True, stdout=subprocess.DEVNULL)


@pytest.mark.slow
def test_an_ensemble_decides_alike_in_every_file():
    check(deciding_model(1, trees=3, splits=4))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(8))
def test_random_policies_agree_and_compile_cleanly(seed):
    shape, trees = [("logistic", 5), ("logistic", 14), ("shares", 14), ("shares", 1)][seed // 2]
    check(deciding_model(seed, shape, trees, splits=8), EXTRAS)


@pytest.mark.slow
@pytest.mark.parametrize(("shape", "trees"), [("regression", 1), ("poisson", 4), ("logistic", 70)])
def test_contributions_need_no_policy(shape, trees):
    check(derived(random_model(1, shape, trees)), ("contributions",))


@pytest.mark.slow
@pytest.mark.parametrize(("n_inputs", "splits", "is_dense"), [(1, 12, True), (41, 30, True), (120, 5, False)])
def test_a_bare_cutoff_on_few_inputs_and_on_many(n_inputs, splits, is_dense):
    features = tuple(Feature(f"x{index}") for index in range(n_inputs))
    model = derived(random_model(0, "logistic", 70, splits, features), {"decision": {"cutoff": 0.5}})
    if is_dense:
        assert "model_leaf_amounts" in emit(model, "c-fast")
    check(model)


@pytest.mark.slow
@pytest.mark.parametrize("trees_that_split", [0, 1])
def test_trees_without_a_split(trees_that_split):
    model = random_model(0, "logistic", 3, splits=0)
    splitting = [random_tree(np.random.default_rng(0), FEATURES, 4)] * trees_that_split
    check(derived(replace(model, trees=(*model.trees, *splitting)), {"decision": {"cutoff": 0.5}}))


@pytest.mark.slow
@pytest.mark.parametrize("trees", [1, 12])
def test_inputs_may_be_named_like_the_codes_own_words(trees):
    names = (
        "score scores decision reasons grade leaves decide contributions inputs numbers values raising base "
        "bisect collections outcome Outcome rule_id raw_scores 1 _tree_1 override_id"
    )
    model = random_model(0, "shares", trees, 40, tuple(map(Feature, names.split())))
    overrides = [{"when": [{"column": "inputs", "above": 1}], "decision": "refer", "reason": "High"}]
    policy = {"decision": {"cutoff": 0.5, "reference": "marginal"}, "overrides": overrides}
    policy["inputs"] = {name: {"reason": f"High {name}"} for name in names.split()}
    check(derived(model, policy | {"score": {"base": 600, "odds": 50, "pdo": 20}, "grades": {"A": 0.4, "B": 1}}))


@pytest.fixture(scope="module")
def tree():
    return deciding_model(4, "shares", trees=1, splits=4)


@pytest.mark.parametrize("backend", CODE)
def test_a_single_tree_has_its_extras_only_on_request(tree, backend):
    words = ("reason_code", "override_id", "contribution")
    assert not any(word in emit(tree, backend) for word in words)
    for asked, word in zip(EXTRAS, words, strict=True):
        source = emit(tree, backend, outputs=asked)
        assert [other for other in words if other in source] == [word]
    with pytest.raises(Tree2CodeError, match="no output 'reason_cod_1'"):
        emit(tree, backend, outputs="reason_cod_1")


def test_python_gives_plain_values_and_imports_only_the_standard_library():
    model = deciding_model(0, "shares", trees=3, splits=4)
    source, module = emit(model, "python"), {}
    exec(source, module)
    imported = {node.names[0].name for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Import)}
    assert imported <= sys.stdlib_module_names
    row = dict.fromkeys(module["INPUTS"]) | {"arrears": 9}
    outcome = module["decide"](row)
    assert outcome[:4] == ("DECLINE", ("In arrears",), ("P",), 1)
    assert type(outcome.score) is int
    total = module["CONTRIBUTION_BASE"] + sum(module["contributions"](row).values())
    assert total == pytest.approx(outcome.raw_score, abs=1e-12)


def test_leaves_are_counted_from_the_left():
    model, module = random_model(3, "regression", 4, features=tuple(map(Feature, "abc"))), {}
    exec(emit(model, "python"), module)

    def from_the_left(tree, node=0):
        children = (tree.left[node], tree.right[node])
        return [node] if node in tree.leaves else [leaf for child in children for leaf in from_the_left(tree, child)]

    for row in random_rows(0, model, 20):
        expected = tuple(from_the_left(tree).index(walk_one_row(model, tree, row)) + 1 for tree in model.trees)
        assert module["leaves"](dict(zip("abc", row.tolist(), strict=True))) == expected


def test_an_input_that_only_an_override_tests_does_not_slow_the_scores():
    model = random_model(0, "logistic", 12, 6, tuple(map(Feature, "ab")))
    override = {"when": [{"column": "age", "above": 1}], "decision": "refer", "reason": "Old"}
    model = replace(model, features=(*model.features, Feature("age")))
    source = emit(derived(model, {"decision": {"cutoff": 0.5}, "overrides": [override]}), "c-fast")
    scoring, _, deciding = source.partition("} model_override;")
    assert "x[MODEL_INPUT_AGE]" in deciding
    assert "x[MODEL_INPUT_AGE]" not in scoring


def test_tables_past_the_limit_are_refused_with_the_remedy(tree, monkeypatch):
    ensemble = deciding_model(0, trees=2, splits=4)
    monkeypatch.setattr(size_limit, "MOST_CONTRIBUTIONS", 5)
    for backend in CODE:
        with pytest.raises(Tree2CodeError, match=r"reasons would hold \d+ numbers.*limit is 5\. Fit fewer"):
            emit(ensemble, backend)
        with pytest.raises(Tree2CodeError, match="leave contributions out"):
            emit(tree, backend, outputs="contributions")
        assert "DECLINE" in emit(tree, backend)
    rows = random_rows(0, ensemble, 5)
    assert np.array_equal(tree2code.Scorer(ensemble).predict_raw(rows), ensemble.predict_raw(rows))
