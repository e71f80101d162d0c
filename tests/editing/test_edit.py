"""An edit changes what it is asked to, gives real rates, and refuses what would make the tree unsound."""

import datetime
import shlex
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from books import book, breaks_a_direction, cells, node_of, policy, probabilities, real_rates, train
from msgspec import structs

import tree2code
from tree2code import Tree2CodeError
from tree2code.analysis.sample import EncodedTable, Sample

slow = pytest.mark.slow


@pytest.fixture(scope="module")
def loans():
    return book()


@pytest.fixture(scope="module")
def model(loans):
    """The nodes 0, 1 and 2 are splits, and 3 to 6 are rules."""
    model = train(loans, special=[-7, -8])
    assert model.only_tree.leaves.tolist() == [3, 4, 5, 6] and model.features[model.only_tree.feature[0]].name == "debt"
    return model


@pytest.fixture(scope="module")
def one_rule(model, loans):
    return tree2code.edit(model, loans, prune=0)


def same_side(model, frame, expected):
    return pd.crosstab(model.rule_id(frame), expected).to_numpy().nonzero()[0].tolist() == [0, 1]


def test_edits_of_one_call_use_the_old_numbers_and_give_real_rates(model, loans):
    edited = tree2code.edit(model, loans, prune=[1], threshold={0: 45}, split={6: "job:Sales"})
    rules = edited.rule_id(loans)
    assert edited.n_leaves == 4
    assert set(rules[loans.debt <= 45]) == {1} and 1 not in rules[loans.debt > 45]
    in_node_6 = (node_of(model, loans) == 6) & (loans.debt > 45)
    assert same_side(edited, loans[in_node_6], loans.job[in_node_6] == "Sales")
    np.testing.assert_allclose(probabilities(edited, loans), real_rates(edited, loans))


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("job:sales", "job == 'Sales'"),
        ('job:"Trades, other",Office', "job != 'Sales'"),
        (["job", "Trades, other"], "job == 'Trades, other'"),
        ("score:-8", "score == -8"),
        ("score:-7,missing", "score == -7 or score != score"),
        ("score:600,-7", "score == -7 or 0 < score <= 600"),
        ("score:600", "score == -8 or score != score or 0 < score <= 600"),  # the risky codes join the low scores
        ("opened:2024-03-31", "opened <= '2024-03-31'"),
    ],
)
def test_the_forms_of_a_split(one_rule, loans, written, expected):
    edited = tree2code.edit(one_rule, loans, split={0: written})
    assert same_side(edited, loans, loans.eval(expected, engine="python"))


def test_the_best_split_of_a_column_is_that_of_brute_force(one_rule, loans):
    def entropy_after(is_low):
        rates = loans.bad.groupby(is_low).transform("mean")
        return -np.log(np.where(loans.bad, rates, 1 - rates)).sum()

    best = min((0, 1, 2), key=lambda most: entropy_after(loans.arrears <= most))
    assert same_side(tree2code.edit(one_rule, loans, split={0: "arrears"}), loans, loans.arrears <= best)


def test_a_moved_threshold_keeps_codes_and_missing_values_on_their_sides(one_rule, loans):
    frame = loans.assign(score=loans.score.replace(-7, 650.5))
    start = tree2code.edit(train(frame, special=[650.5, -8]), frame, split={0: "score:600,missing,-8"})
    moved = tree2code.edit(start, frame, threshold={0: 700})
    assert same_side(moved, frame, frame.score.isna() | ((frame.score <= 700) & (frame.score != 650.5)))


@slow
def test_a_date_is_given_as_a_date(one_rule, loans):
    start = tree2code.edit(one_rule, loans, split={0: "opened"})
    for day in (datetime.date(2024, 5, 1), pd.Timestamp("2024-05-01"), np.datetime64("2024-05-01"), "2024-05-01"):
        assert same_side(tree2code.edit(start, loans, threshold={0: day}), loans, loans.opened <= "2024-05-01")
    with pytest.raises(Tree2CodeError, match="'opened' holds dates"):
        tree2code.edit(start, loans, threshold={0: 19800})


@pytest.mark.parametrize(
    ("edits", "message"),
    [
        ({}, "nothing to do"),
        ({"prune": 7}, "no node 7"),
        ({"prune": -1}, "no node -1"),
        ({"prune": 3}, "Node 3 is a rule"),
        ({"threshold": {3: 1}}, "Node 3 is a rule"),
        ({"threshold": {0: "high"}}, "'debt' holds numbers"),
        ({"threshold": {0: np.nan}}, "'debt' holds numbers"),
        (
            {"threshold": {0: 500}},
            "`threshold=` at node 0 would leave a rule empty: R., at node 5.*prune node 2",
        ),
        ({"split": {3: "debt:70"}}, "`split=` at node 3 would leave a rule empty: the conditions above that node"),
        ({"split": {3: "debt:-1"}}, "`split=` at node 3 would leave a rule empty: the one where debt"),
        ({"prune": 1, "threshold": {1: 2}}, "conflict at node 1"),
        ({"prune": 1, "regrow": 1}, "conflict at node 1"),
        ({"regrow": 0, "split": {4: "job"}}, "at node 4 conflicts with `regrow=` at node 0"),
        ({"split": {3: "jobs"}}, "no column 'jobs'. The nearest name is 'job'"),
        ({"split": {3: "job:Sale"}}, "no category 'Sale'. The nearest name is 'Sales'"),
        ({"split": {3: "job:"}}, "has no value"),
        ({"split": {3: "debt:1,2"}}, "2 values that are not special codes"),
        ({"prune": 1, "max_rules": 5}, "limits what is regrown"),
        ({"regrow": 3, "max_rules": 4}, "no room in a budget of 4"),
        ({"prune": 1, "suggest": 1}, "changes nothing"),
    ],
)
def test_what_is_refused(model, loans, edits, message, tmp_path):
    with pytest.raises(Tree2CodeError, match=message):
        tree2code.edit(model, loans, output=tmp_path / "new.json", **edits)
    assert not list(tmp_path.iterdir())


def test_a_split_that_breaks_a_direction_is_refused():
    frame = cells({(0, 0): (100, 20), (1, 0): (100, 10), (2, 0): (100, 60)})
    for label, direction in ((1, "up"), (0, "down")):
        model = train(frame, monotone={"x": direction}, positive=label)
        for regrow in (None, 1):
            with pytest.raises(Tree2CodeError, match=f"node 1 would break the direction of 'x', which is {direction}"):
                tree2code.edit(model, frame, split={1: "x:0.5"}, regrow=regrow)


@pytest.fixture(scope="module")
def clipped():
    """A tree whose rule for x = 0 and z > 0 has a rate of 50%, and is clipped to stay under the 40% of x = 1."""
    groups = {(0, 0): (600, 30), (0, 1): (50, 30), (0, 2): (50, 20), (1, 0): (1000, 400), (1, 1): (500, 200)}
    frame = cells(groups)
    model = train(frame, monotone={"x": "up"}, ccp_alpha=1e-4)
    assert model.n_leaves == 3 and not np.allclose(probabilities(model, frame), real_rates(model, frame))
    return model, frame


def test_a_reversal_that_training_clipped_is_not_blamed_on_an_edit(clipped):
    model, frame = clipped
    [high_x] = set(node_of(model, frame[frame.x == 1]))
    edited = tree2code.edit(model, frame, split={int(high_x): "z:0.5"})
    np.testing.assert_array_equal(probabilities(edited, frame), probabilities(model, frame))

    moved_past_no_row = tree2code.edit(model, frame, threshold={0: 0.9})
    np.testing.assert_array_equal(probabilities(moved_past_no_row, frame), probabilities(model, frame))

    [held] = set(node_of(model, frame[(frame.x == 0) & (frame.z > 0)]))
    edited = tree2code.edit(model, frame, split={int(held): "z:1.5"})
    rows = pd.DataFrame({"x": [0, 0, 0, 1], "z": [0, 1, 2, 1]})
    assert probabilities(edited, rows).tolist() == [0.05, 0.4, 0.4, 0.4]  # 60% gives way to the untouched 40%


def test_a_rule_that_cannot_be_regrown_is_named(model, loans, caplog):
    assert tree2code.edit(model, loans, regrow=3).n_leaves == 4
    assert "No split of node 3 keeps within the model's limits" in caplog.text


def test_a_regrown_branch_is_pruned_back_until_it_keeps_a_direction():
    frame = cells({(0, 0): (400, 8), (0, 1): (400, 80), (0, 2): (50, 30), (1, 0): (200, 80), (1, 1): (200, 80)})
    stump = train(frame, monotone={"x": "up"}, max_depth=1)
    regrown = tree2code.edit(stump, frame, regrow=1, max_rules=4)
    assert regrown.n_leaves == 3  # z = 2, at 60%, cannot stand alone under the 40% of x = 1
    np.testing.assert_allclose(probabilities(regrown, frame), real_rates(regrown, frame))


def test_pruning_back_removes_only_the_rule_that_is_out_of_order():
    frame = cells({(0, 0): (400, 8), (0, 1): (400, 32), (0, 2): (100, 60), (1, 0): (600, 300), (1, 1): (300, 150)})
    stump = train(frame, monotone={"x": "up"}, max_depth=1)
    regrown = tree2code.edit(stump, frame, regrow=1, max_rules=4)  # z = 2 is split off first, and z = 0 below that
    assert probabilities(regrown, pd.DataFrame({"x": 0, "z": [0, 1, 2]})).tolist() == [0.02, 0.184, 0.184]


def test_the_two_sides_of_a_forced_split_are_regrown_as_one_branch():
    frame = cells({(0, 0): (400, 8), (0, 1): (100, 60), (1, 0): (400, 120), (1, 1): (100, 50)})
    model = train(frame, monotone={"x": "up"}, max_depth=1)
    regrown = tree2code.edit(model, frame, split={0: "x:0.5"}, regrow=0, max_rules=4)
    rows = pd.DataFrame({"x": [0, 0, 1, 1], "z": [0, 1, 0, 1]})
    assert probabilities(regrown, rows) == pytest.approx([0.02, 0.55, 0.3, 0.55])


@slow
@pytest.mark.parametrize("options", [{}, {"max_rules": 6, "search": "cart"}, {"max_rules": 6}])
def test_regrowing_the_root_gives_the_trained_tree(loans, options):
    model = tree2code.train(loans, "bad", special=[-7, -8], **options)
    regrown = tree2code.edit(model, loans, regrow=0)
    np.testing.assert_array_equal(probabilities(regrown, loans), probabilities(model, loans))


@slow
def test_regrowing_keeps_to_the_budget_and_to_a_forced_split(loans):
    forced = tree2code.edit(train(loans), loans, split={0: "job:Sales"}, regrow=0, max_rules=6)
    assert forced.n_leaves == 6
    assert set(forced.rule_id(loans[loans.job == "Sales"])).isdisjoint(forced.rule_id(loans[loans.job != "Sales"]))
    larger = tree2code.edit(forced, loans, regrow=[1, 2], max_rules=9)
    assert 6 < larger.n_leaves <= 9
    assert tree2code.edit(larger, loans, regrow=0).n_leaves > 6  # the new budget lasts


@slow
def test_a_branch_may_use_the_rules_that_the_trained_budget_leaves(loans):
    model = tree2code.train(loans, "bad", max_rules=6, holdout=0)
    assert model.provenance.size_curve
    regrown = tree2code.edit(model, loans, prune=1, regrow=2)
    assert regrown.n_leaves == 6 and regrown.provenance.size_curve is None
    np.testing.assert_allclose(probabilities(regrown, loans), real_rates(regrown, loans))


@slow
def test_the_holdout_stays_apart_and_chooses_nothing(loans):
    model = train(loans, holdout=0.25)
    sample = Sample.of_table(model, EncodedTable(model.encode(loans), loans.bad.to_numpy(float)))
    training_rows = loans[~sample.out_of_sample]
    edits = {"split": {0: "score"}, "regrow": 0}
    edited = tree2code.edit(model, loans, **edits)
    assert (edited.evaluation.training.rows, edited.evaluation.holdout.rows) == (900, 300)
    np.testing.assert_allclose(probabilities(edited, training_rows), real_rates(edited, training_rows))
    without_holdout = tree2code.edit(model, training_rows, **edits)
    np.testing.assert_allclose(probabilities(edited, loans), probabilities(without_holdout, loans))
    with pytest.raises(Tree2CodeError, match="another order"):
        tree2code.edit(model, loans[::-1], **edits)


@slow
@pytest.mark.parametrize("calibration", [None, "platt", "isotonic"])
def test_untouched_rules_keep_their_probabilities_and_the_cutoff_stays(loans, calibration):
    goal = policy(cutoff=None, approval_rate=0.7, calibration=calibration)
    model = train(loans, policy=goal, holdout=0.25, class_weight="balanced")
    edited = tree2code.edit(model, loans, prune=1)
    untouched = ~np.isin(node_of(model, loans), [model.only_tree.left[1], model.only_tree.right[1]])
    np.testing.assert_allclose(probabilities(edited, loans[untouched]), probabilities(model, loans[untouched]), 1e-12)
    assert (edited.cutoff, edited.policy) == (model.cutoff, model.policy)
    assert edited.provenance.tuning == model.provenance.tuning
    assert calibration is None or edited.provenance.calibration.out_of_fold


@slow
def test_rates_are_weighted_as_the_models_were(loans):
    frame = loans.assign(weight=np.random.default_rng(1).integers(0, 4, len(loans)))
    model = train(frame, weight="weight", class_weight={1: 3})
    edited = tree2code.edit(model, frame, threshold={0: 50})
    weights = frame.weight * np.where(frame.bad, 3, 1)
    np.testing.assert_allclose(probabilities(edited, frame), real_rates(edited, frame, weights))
    with pytest.raises(Tree2CodeError, match="weighted by 'weight'"):
        tree2code.edit(model, loans, prune=1)

    model = train(frame, weight="weight")
    origin = structs.replace(model.provenance.data, weight=None)
    as_format_1 = replace(model, provenance=structs.replace(model.provenance, weighting=None, data=origin))
    with pytest.raises(Tree2CodeError, match="row weights that it does not name"):
        tree2code.edit(as_format_1, frame, prune=1)
    edited = tree2code.edit(as_format_1, frame, prune=1, weight="weight")
    np.testing.assert_allclose(probabilities(edited, frame), real_rates(edited, frame, frame.weight))


@slow
@pytest.mark.parametrize("class_weight", ["balanced", {1: 3}])
def test_class_weights_hold_without_their_recorded_factors(loans, class_weight):
    """A format 1 file records only what the user asked for."""
    model = train(loans, class_weight=class_weight, holdout=0.25)
    weighting = structs.replace(model.provenance.weighting, class_factors=())
    as_format_1 = replace(model, provenance=structs.replace(model.provenance, weighting=weighting))
    later = book(seed=1, shift=1)
    for revise in (partial(tree2code.edit, data=loans, prune=1), partial(tree2code.refresh, data=later)):
        np.testing.assert_allclose(probabilities(revise(as_format_1), loans), probabilities(revise(model), loans))


@slow
def test_a_regression_and_many_classes(loans):
    amounts = loans.assign(bad=loans.debt * 10 + loans.bad * 100.5)
    edited = tree2code.edit(train(amounts), amounts, threshold={0: 40}, regrow=2)
    np.testing.assert_allclose(edited.predict(amounts), real_rates(edited, amounts))

    grades = loans.assign(bad=np.array(["A", "B", "C"])[loans.bad + (loans.debt > 60)])
    edited = tree2code.edit(train(grades), grades, split={1: "arrears:1"})
    for column, grade in enumerate("ABC"):
        expected = real_rates(edited, grades, outcome=grades.bad == grade)
        np.testing.assert_allclose(edited.predict_proba(grades)[:, column], expected)


@slow
def test_imported_trees_take_real_rates_and_ensembles_are_refused(loans):
    from lightgbm import LGBMClassifier
    from sklearn.tree import DecisionTreeClassifier

    inputs = loans[["debt", "arrears"]]
    one_tree = LGBMClassifier(n_estimators=1, num_leaves=4, verbose=-1)
    for fitted in (DecisionTreeClassifier(max_depth=2), one_tree):
        imported = tree2code.convert(fitted.fit(inputs, loans.bad))
        edited = tree2code.edit(imported, loans, target="bad", threshold={0: 45}, regrow=2)
        np.testing.assert_allclose(probabilities(edited, loans), real_rates(edited, loans))
        np.testing.assert_array_equal(edited.predict(loans), probabilities(edited, loans) > 0.5)
        assert tree2code.verify(edited, loans, to=["python", "rules"]).ok

    boosted = tree2code.convert(one_tree.set_params(n_estimators=3).fit(inputs, loans.bad))
    for revise in (tree2code.edit, tree2code.refresh):
        with pytest.raises(Tree2CodeError, match="an ensemble of 3 trees"):
            revise(boosted, loans)


@slow
def test_an_imported_tree_follows_the_codes_and_bans_of_its_policy(loans):
    from sklearn.tree import DecisionTreeClassifier

    fitted = DecisionTreeClassifier(max_depth=2).fit(loans[["score", "arrears"]], loans.bad)
    rules = {"banned": ["arrears"], "decision": {"cutoff": 0.99}, "inputs": {"score": {"special": {-8: "No file"}}}}
    model = tree2code.convert(fitted, data=loans, target="bad", policy=rules)
    edited = tree2code.edit(model, loans, split={0: "score:-8"})
    assert same_side(edited, loans, loans.score == -8) and tree2code.verify(edited, loans, to="rules").ok
    assert tree2code.edit(model, loans, regrow=0).used_features == (0,)
    assert [suggestion.input for suggestion in tree2code.edit(model, loans, suggest=0).suggestions] == ["score"]
    with pytest.raises(Tree2CodeError, match="bans 'arrears'"):
        tree2code.edit(model, loans, split={0: "arrears"})


@slow
def test_importances_are_those_of_the_edited_tree(loans):
    for frame in (loans, loans.assign(bad=loans.debt + 30.5 * loans.bad + 1e6)):
        model = tree2code.train(frame, "bad", max_depth=3)
        unchanged = tree2code.edit(model, frame, threshold={0: float(model.only_tree.threshold[0])})
        assert unchanged.provenance.importances == pytest.approx(model.provenance.importances)
        edited = tree2code.edit(model, frame, split={0: "job"})
        assert edited.provenance.importances == {"job": 1.0}
        assert model.provenance.selection and not edited.provenance.selection


@slow
def test_suggestions_can_be_pasted(run, loans, tmp_path):
    frame = loans.rename(columns={"debt": "debt: a=b", "arrears": "debt"})
    frame.to_csv("loans.csv", index=False)
    model = train("loans.csv", special=[-7, -8], output="model.json")
    for node in (0, 6):
        listed = run("edit", "model.json", "loans.csv", "--suggest", node).stdout.splitlines()[3:]
        suggestions = tree2code.edit(model, frame, suggest=node).suggestions
        assert len(listed) == len(suggestions) == 5
        for line, suggestion in zip(listed, suggestions, strict=True):
            run("edit", "model.json", "loans.csv", *shlex.split(line.split("  ")[0]), "-o", "new.json")
            tree = tree2code.load("new.json").only_tree
            sizes = tree.counts.rows[[tree.left[node], tree.right[node]]]
            assert sorted(sizes) == sorted([suggestion.yes.rows, suggestion.no.rows])
    assert {path.name for path in tmp_path.iterdir()} == {"loans.csv", "model.json", "new.json"}


@slow
@pytest.mark.parametrize("seed", range(4))
def test_random_edits_leave_a_sound_tree_whose_code_agrees(seed):
    rng = np.random.default_rng(seed)
    frame = book(1500, seed)
    budget = 8 if seed % 2 else None
    model = train(frame, policy=policy(), special=[-7, -8], max_depth=4, min_samples_leaf=20, max_rules=budget)
    n_made = 0
    while n_made < 8:
        node = int(rng.integers(len(model.only_tree)))
        edits = [
            {"prune": node},
            {"regrow": node},
            {"threshold": {node: float(model.only_tree.threshold[node] * rng.uniform(0.8, 1.2))}},
            {"split": {node: str(rng.choice(["debt", "job", "score:-8", "score:550", "arrears:0", "debt:30"]))}},
        ][rng.integers(4)]
        try:
            model = tree2code.edit(model, frame, **edits)
        except Tree2CodeError:
            continue
        n_made += 1
        assert not breaks_a_direction(model)
        is_free = ~np.isin(node_of(model, frame), model.provenance.recount.pooled)
        np.testing.assert_allclose(probabilities(model, frame)[is_free], real_rates(model, frame)[is_free])
        assert len(set(model.rule_id(frame))) == model.n_leaves
    assert len(model.provenance.history) == 8
    assert tree2code.verify(model, frame).ok


def test_a_gap_that_no_row_has_joins_the_side_that_is_larger_with_its_codes():
    frame = cells({(0, 0): (100, 50), (1, 0): (40, 4), (-9, 0): (200, 20)})
    edited = tree2code.edit(train(frame, special=-9, max_depth=1), frame, split={0: "x:0.5"})
    assert probabilities(edited, pd.DataFrame({"x": [np.nan], "z": [0]})) == pytest.approx([0.1])


def test_a_threshold_that_stays_is_not_logged_as_moved(model, loans):
    edited = tree2code.edit(model, loans, threshold={0: float(model.only_tree.threshold[0])})
    sheet = tree2code.emit(edited, "rules")
    assert "Kept a threshold" in sheet and "Moved a threshold" not in sheet


def test_regrowing_says_when_it_leaves_some_of_the_budget(model, loans, caplog):
    edited = tree2code.edit(model, loans, regrow=2, max_rules=60)
    assert f"The tree has {edited.n_leaves} of the 60 rules allowed" in caplog.text
