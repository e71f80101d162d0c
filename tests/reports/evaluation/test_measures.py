"""The figures of `evaluate`, against scikit-learn, SciPy and pandas."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier, RandomForestRegressor
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import tree2code
from tree2code.derivation import validating

INPUTS = ["a", "b"]
POLICY = {
    "decision": {"cutoff": 0.5, "refer_above": 0.2},
    "inputs": {"a": {"reason": "A is high"}, "b": {"reason": "B is high"}},
    "overrides": [{"when": [{"column": "b", "at_most": -1.05}], "decision": "decline", "reason": "B is under -1"}],
}


def table(seed, n_rows=400):
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame(rng.normal(size=(n_rows, 2)).round(1), columns=INPUTS)
    amount = rows.a + rows.b / 2 + rng.normal(size=n_rows)
    kind = np.array(["high", "low", "middle"])[np.digitize(amount, [-0.7, 0.7])]
    return rows.assign(amount=amount, bad=(amount > 0.7).astype(int), kind=kind, w=rng.integers(1, 5, n_rows))


def fitted(estimator, target, **options):
    rows = table(0)
    return tree2code.convert(estimator.fit(rows[INPUTS], rows[target]), data=rows, target=target, **options)


def only_sample(model, rows, **options):
    [sample] = tree2code.evaluate(model, rows, **options).to_dict()["samples"]
    return sample


def assert_figures(sample, **expected):
    assert {name: sample[name] for name in expected} == pytest.approx(expected, abs=1e-12)
    for name in expected:
        low, high = sample["intervals"][name]
        assert low < sample[name] < high, name


@pytest.fixture(scope="module", params=["tree", "ensemble"])
def deciding(request):
    tree, boosted = DecisionTreeClassifier(max_depth=3), GradientBoostingClassifier(n_estimators=8, max_depth=2)
    estimator = tree if request.param == "tree" else boosted
    return fitted(estimator.set_params(random_state=0), "bad", policy=POLICY)


def test_two_classes_with_weights_and_rows_that_have_no_outcome(deciding):
    everyone = table(1)
    scores = tree2code.predict(deciding, everyone)
    everyone = everyone.assign(p=scores.probability, approved=scores.decision == "APPROVE")
    everyone.loc[everyone.a > 1.2, "bad"] = np.nan
    everyone.loc[:4, "w"] = 0
    assert {"APPROVE", "REFER", "DECLINE"} == set(scores.decision)
    sample = only_sample(deciding, everyone, weight="w")

    everyone = everyone[everyone.w > 0]
    known = everyone.dropna()
    repeated = known.loc[known.index.repeat(known.w)]
    auc = metrics.roc_auc_score(known.bad, known.p, sample_weight=known.w)
    assert_figures(
        sample,
        auc=auc,
        gini=2 * auc - 1,
        ks=stats.ks_2samp(repeated.p[repeated.bad == 1], repeated.p[repeated.bad == 0], method="asymp").statistic,
        brier=metrics.brier_score_loss(known.bad, known.p, sample_weight=known.w),
        bad_rate=repeated.bad.mean(),
        approval_rate=np.average(everyone.approved, weights=everyone.w),
        approved_bad_rate=repeated.bad[repeated.approved].mean(),
    )
    assert (sample["rows"], sample["rows_without_weight"]) == (395, 5)
    assert sample["rows_without_outcome"] == len(everyone) - len(known) > 0
    assert sample["expected"] == pytest.approx(repeated.p.mean())
    for band in sample["gains"]:
        so_far = repeated.p >= band["lowest"]
        inside = so_far & (repeated.p <= band["highest"])
        assert band["lift"] == pytest.approx(repeated.bad[inside].mean() / repeated.bad.mean())
        assert band["rows_so_far"] == pytest.approx(so_far.mean())
        assert band["bads_so_far"] == pytest.approx(so_far[repeated.bad == 1].mean())
        assert band["goods_so_far"] == pytest.approx(so_far[repeated.bad == 0].mean())


def test_expected_against_actual_marks_the_groups_that_moved(deciding):
    rows = table(2)
    rows.loc[rows.a < -0.5, "bad"] = 1
    scores = tree2code.predict(deciding, rows)
    report = tree2code.evaluate(deciding, rows)
    groups = report.to_dict()["samples"][0]["expected_against_actual"]
    for group in groups:
        if deciding.is_single_tree:
            inside = scores.rule_id == group["rule"]
        else:
            inside = scores.probability.between(group["above"] or 0, group["at_most"] or 1, inclusive="right")
        low, high = stats.binomtest(rows.bad[inside].sum(), inside.sum()).proportion_ci(method="wilson")
        expected = scores.probability[inside].mean()
        assert [group["expected"], *group["actual_interval"]] == pytest.approx([expected, low, high])
        assert group["outside"] == ("above" if low > expected else "below" if high < expected else None)
    assert sum(group["rows"] for group in groups) == len(rows)
    assert str(report).count("HIGHER than expected") == [group["outside"] for group in groups].count("above") > 0


def test_the_first_class_may_be_the_bad_one_and_without_a_policy_the_cutoff_approves():
    model, rows = fitted(GradientBoostingClassifier(n_estimators=5), "bad", positive=0), table(1)
    report = tree2code.evaluate(model, rows)
    assert_figures(
        report.to_dict()["samples"][0],
        auc=metrics.roc_auc_score(rows.bad == 0, model.predict_proba(rows)[:, 0]),
        approval_rate=np.mean(model.predict(rows) == 1),
    )
    assert "Approval rate, by the cut-off" in str(report)


@pytest.mark.parametrize("estimator", [DecisionTreeRegressor(max_depth=2), RandomForestRegressor(4, max_depth=3)])
def test_regression(estimator):
    model, rows = fitted(estimator.set_params(random_state=0), "amount"), table(1)
    predicted = model.predict(rows)
    sample = only_sample(model, rows, weight="w")
    assert_figures(
        sample,
        r2=metrics.r2_score(rows.amount, predicted, sample_weight=rows.w),
        rmse=metrics.root_mean_squared_error(rows.amount, predicted, sample_weight=rows.w),
        mae=metrics.mean_absolute_error(rows.amount, predicted, sample_weight=rows.w),
        mean_error=np.average(predicted - rows.amount, weights=rows.w),
    )
    assert sample["auc"] is sample["gini"] is sample["ks"] is None
    first = sample["expected_against_actual"][0]
    inside = model.rule_id(rows) == 1 if model.is_single_tree else predicted <= first["at_most"]
    assert first["actual"] == pytest.approx(np.average(rows.amount[inside], weights=rows.w[inside]))
    assert first["expected"] == pytest.approx(np.average(predicted[inside], weights=rows.w[inside]))


@pytest.mark.parametrize("estimator", [DecisionTreeClassifier(max_depth=4), RandomForestClassifier(4, max_depth=3)])
def test_many_classes(estimator):
    model, rows = fitted(estimator.set_params(random_state=0), "kind"), table(1)
    predicted, probabilities = model.predict(rows), model.predict_proba(rows)
    sample = only_sample(model, rows, weight="w")
    assert_figures(
        sample,
        accuracy=metrics.accuracy_score(rows.kind, predicted, sample_weight=rows.w),
        log_loss=metrics.log_loss(rows.kind, probabilities, sample_weight=rows.w),
        macro_auc=metrics.roc_auc_score(rows.kind, probabilities, multi_class="ovr", sample_weight=rows.w),
    )
    precision, recall, *_ = metrics.precision_recall_fscore_support(rows.kind, predicted, sample_weight=rows.w)
    assert [each["precision"] for each in sample["classes"]] == pytest.approx(precision)
    assert [each["recall"] for each in sample["classes"]] == pytest.approx(recall)
    confusion = pd.DataFrame(sample["confusion"]).pivot_table("total", "actual", "predicted", fill_value=0)
    assert (
        confusion.to_numpy().tolist() == metrics.confusion_matrix(rows.kind, predicted, sample_weight=rows.w).tolist()
    )


def test_the_mistakes_among_a_dozen_classes_are_listed_and_add_up():
    rows = table(1).assign(kind=np.arange(400) % 12)
    model = tree2code.convert(DecisionTreeClassifier(max_depth=6, random_state=0).fit(rows[INPUTS], rows.kind))
    listing = str(tree2code.evaluate(model, rows, target="kind")).partition("Mistakes in data\n")[2].splitlines()[1:]
    assert "rarer pairs" in listing[-1]
    assert sum(int(line.split()[-1]) for line in listing) == np.sum(model.predict(rows) != rows.kind)


def test_a_large_tree_is_compared_by_band(monkeypatch):
    monkeypatch.setattr(validating, "MAX_RULES_COMPARED", 20)
    model = fitted(DecisionTreeRegressor(max_leaf_nodes=21, random_state=0), "amount")
    assert len(model.evaluation.validation.samples[0].fit) <= 10
    assert "The tree has 21 rules, which are too many" in str(tree2code.evaluate(model, table(1)))


@pytest.mark.parametrize(
    ("change", "absent", "why"),
    [
        (lambda rows: rows.drop(columns="bad"), "bad_rate", "No row has a value of bad"),
        (lambda rows: rows.assign(bad=np.nan), "brier", "No row has a value of bad"),
        (lambda rows: rows.assign(bad=0), "auc", "No row is bad"),
        (lambda rows: rows.assign(bad=1), "ks", "All rows are bad"),
        (lambda rows: rows[rows.b < -1], "approved_bad_rate", "No row with an outcome is approved"),
        (lambda rows: rows.head(1), "gini", "There is no interval for: Brier score"),
    ],
)
def test_a_figure_that_the_rows_cannot_give_is_none_and_the_report_says_why(deciding, change, absent, why):
    report = tree2code.evaluate(deciding, change(table(1)))
    [sample] = report.to_dict()["samples"]
    assert sample[absent] is sample["intervals"][absent] is None
    assert sample["approval_rate"] is not None
    assert why in str(report) and why in report._repr_html_()
