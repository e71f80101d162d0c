"""Calibration, cut-offs, bands, points and grades, for one tree and for many: against scikit-learn and brute force."""

import io
import json

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import f1_score
from sklearn.tree import DecisionTreeClassifier

import tree2code
from tree2code import Tree2CodeError

REASONS = {name: {"reason": f"Reason {name}", "code": name.upper()} for name in "abcd"}
SCALES = {"score": {"base": 600, "odds": 50, "pdo": 20}, "grades": {"D": 1, "C": 0.4, "B": 0.15, "A": 0.05}}
OVERRIDES = [
    {"when": [{"column": "d", "above": 1.5}], "decision": "decline", "reason": "Over the limit", "code": "P01"},
    {"when": [{"column": "c", "above": 1.2}], "decision": "approve"},
]
FITTERS = {
    "boosted": lambda: lightgbm.LGBMClassifier(n_estimators=12, num_leaves=6, learning_rate=0.3, verbose=-1),
    "forest": lambda: RandomForestClassifier(6, max_depth=4, random_state=0),
    "softmax": lambda: lightgbm.LGBMClassifier(n_estimators=6, objective="multiclass", num_class=2, verbose=-1),
    "tree": lambda: DecisionTreeClassifier(max_leaf_nodes=12, random_state=0),
}


def applicants(seed, rows=1200):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(rows, 4)).round(2), columns=list("abcd"))
    return X, rng.random(rows) < 1 / (1 + np.exp(2 - 1.3 * X.a - 0.8 * X.b + 0.4 * X.c).to_numpy())


class Case:
    """A fitted model, and other rows to decide. With the labels "bad" and "good", the adverse class is the first."""

    def __init__(self, kind, labels):
        X, is_bad = applicants(0)
        self.labels = labels
        self.fitted = FITTERS[kind]().fit(X, np.where(is_bad, *labels))
        self.X, self.is_bad = applicants(1)
        self.frame = self.X.assign(outcome=np.where(self.is_bad, *labels))
        self.column = list(self.fitted.classes_).index(labels[0])
        self.risks = self.fitted.predict_proba(self.X)[:, self.column]

    def convert(self, weight=None, **policy):
        policy = {"positive": self.labels[0], "inputs": REASONS, **policy}
        policy["decision"] = {"reference": "marginal", **policy.get("decision", {})}
        frame = self.frame if weight is None else self.frame.assign(weight=weight)
        options = {} if weight is None else {"weight": "weight"}
        return tree2code.convert(self.fitted, frame, target="outcome", policy=policy, **options)

    def decide(self, outputs=None, **policy):
        return tree2code.predict(self.convert(**policy), self.X, outputs=outputs)


KINDS = [("boosted", (1, 0)), ("boosted", ("bad", "good")), ("forest", ("bad", "good")), ("tree", (1, 0))]


@pytest.fixture(scope="module", params=KINDS, ids=lambda kind: f"{kind[0]}-{kind[1][0]}")
def case(request):
    return Case(*request.param)


@pytest.fixture(scope="module", params=KINDS[:3], ids=lambda kind: f"{kind[0]}-{kind[1][0]}")
def ensemble(request):
    return Case(*request.param)


@pytest.fixture(scope="module")
def boosted():
    return Case("boosted", (1, 0))


@pytest.mark.parametrize("method", ["platt", "isotonic"])
def test_calibration_is_scikit_learns_and_leaves_the_raw_scores(ensemble, method):
    model = ensemble.convert(decision={"calibration": method, "cutoff": 0.3})
    raw = tree2code.convert(ensemble.fitted).predict_raw(ensemble.X)
    np.testing.assert_array_equal(model.predict_raw(ensemble.X), raw)

    class Scores(RandomForestClassifier):  # a classifier whose decision function is the raw score
        classes_ = np.array([False, True])

        def decision_function(self, X):
            return model.risk_sign * model.predict_raw(X)[:, model.deciding_score]

        def __sklearn_is_fitted__(self):
            return True

        def predict(self, X):
            return self.decision_function(X) > 0

    oracle = CalibratedClassifierCV(FrozenEstimator(Scores()), method=method.replace("platt", "sigmoid"))
    expected = oracle.fit(ensemble.X, ensemble.is_bad).predict_proba(ensemble.X)[:, 1]
    np.testing.assert_allclose(model.predict_proba(ensemble.X)[:, ensemble.column], expected, atol=1e-5)


@pytest.mark.parametrize("calibration", [None, "platt", "isotonic"])
def test_the_decision_the_points_and_the_grade_follow_from_the_probability(case, calibration):
    rows = case.decide(decision={"calibration": calibration, "cutoff": 0.35, "refer_above": 0.15}, **SCALES)
    risks = rows.probability
    assert list(rows.columns[-2:]) == ["score", "grade"]
    assert ((rows.prediction == case.labels[0]) == (risks > 0.35)).all()
    assert ((rows.decision == "APPROVE") == (risks <= 0.15)).all()
    in_band = (risks > 0.15) & (risks <= 0.35)
    assert in_band.any()
    assert ((rows.reason_1 == "The risk is close to the cut-off").fillna(False) == in_band).all()
    assert (rows.decision[in_band] == "REFER").all()
    assert (rows.decision[risks > 0.35] == "DECLINE").all()
    assert rows.grade.tolist() == pd.cut(risks, [-1, 0.05, 0.15, 0.4, 1], labels=list("ABCD")).tolist()
    clipped = risks.clip(1e-4, 1 - 1e-4)
    assert rows.score.tolist() == np.floor(600.5 + 20 * np.log2((1 - clipped) / clipped / 50)).tolist()


def test_a_softmax_of_two_decides_by_its_probability():
    case = Case("softmax", ("bad", "good"))
    rows = case.decide(decision={"cutoff": 0.3})
    np.testing.assert_allclose(rows.probability, case.risks, atol=1e-12)
    assert ((rows.decision == "APPROVE") == (case.risks <= 0.3)).all()


@pytest.mark.parametrize(
    "goal", [{"approval_rate": 0.7}, {"bad_rate": 0.11}, {"recall": 0.6}, {"cost_ratio": 3}, {"tune": "f1"}], ids=str
)
def test_tuning_finds_the_cutoff_that_brute_force_does(case, goal):
    weights = np.random.default_rng(0).integers(1, 4, len(case.X))
    model = case.convert(weights, decision=goal, overrides=OVERRIDES)
    is_bad = case.is_bad

    def approved(passes):
        return (case.X.d <= 1.5) & ((case.X.c > 1.2) | passes)

    options = [case.risks <= risk for risk in np.unique(case.risks)]
    if "approval_rate" in goal:
        best = next(passes for passes in options if np.average(approved(passes), weights=weights) >= 0.7)
    elif "bad_rate" in goal:
        best = [passes for passes in options if np.average(is_bad, weights=weights * approved(passes)) <= 0.11][-1]
    elif "recall" in goal:
        best = [passes for passes in options if np.average(~passes, weights=weights * is_bad) >= 0.6][-1]
    elif "cost_ratio" in goal:
        best = min(options, key=lambda passes: weights @ np.where(passes, 3 * is_bad, ~is_bad))
    else:
        caught = [2 * weights @ (is_bad & ~passes) / (weights @ is_bad + weights @ ~passes) for passes in options]
        best = options[np.argmax(caught)]
        assert max(caught) == pytest.approx(f1_score(is_bad, ~best, sample_weight=weights))
    assert ((model.predict(case.X) != case.labels[0]) == best).all()
    assert ((model.decision(case.X)["decision"] == "APPROVE") == approved(best)).all()


def test_overrides_and_codes_have_columns_of_their_own(case):
    outputs = ["decision", "reason_1", "reason_code_1", "reason_2", "reason_code_2", "override_id"]
    model = case.convert(decision={"cutoff": 0.35}, overrides=OVERRIDES)
    rows = tree2code.predict(model, case.X, outputs=outputs)
    assert rows.override_id.fillna(0).tolist() == np.select([case.X.d > 1.5, case.X.c > 1.2], [1, 2]).tolist()
    assert set(rows.reason_code_1[case.X.d > 1.5]) == {"P01"}
    by_model = rows[rows.override_id.isna() & (rows.decision == "DECLINE")]
    for number in (1, 2):
        given = by_model.dropna(subset=f"reason_{number}")
        inputs = given[f"reason_{number}"].str.removeprefix("Reason ").str[0]
        assert len(given) and (given[f"reason_code_{number}"] == inputs.str.upper()).all()
    assert rows.reason_code_1[rows.decision == "APPROVE"].isna().all()

    assert tree2code.predict(model, pl.from_pandas(case.X), outputs=outputs).schema["override_id"] == pl.Int64
    stream = io.BytesIO()
    tree2code.predict(model, case.X, outputs=outputs, output=stream)
    assert stream.getvalue().decode() == rows.to_csv(index=False, lineterminator="\n")


def test_the_leaves_are_the_librarys(boosted):
    ours = boosted.decide(outputs=["leaves"])
    theirs = boosted.fitted.predict(boosted.X, pred_leaf=True)
    assert list(ours.columns) == [f"leaf_{number}" for number in range(1, 13)]
    for name, library_leaves in zip(ours, theirs.T, strict=True):
        pairs = set(zip(ours[name], library_leaves, strict=True))
        assert sorted(leaf for leaf, _ in pairs) == [1, 2, 3, 4, 5, 6] and len({leaf for _, leaf in pairs}) == 6


def test_a_saved_model_decides_alike_and_so_does_one_measured_again(ensemble, tmp_path):
    model = ensemble.convert(decision={"calibration": "platt", "bad_rate": 0.1}, overrides=OVERRIDES, **SCALES)
    model.save(tmp_path / "model.json")
    outputs = ["probability", "decision", "reason_1", "score", "grade", "contributions"]
    expected = tree2code.predict(model, ensemble.X, outputs=outputs)
    pd.testing.assert_frame_equal(tree2code.predict(tmp_path / "model.json", ensemble.X, outputs=outputs), expected)
    later = tree2code.load(tmp_path / "model.json", ensemble.frame[:300], target="outcome")
    assert (later.curve, later.cutoff, later.decisions.points) == (model.curve, model.cutoff, model.decisions.points)


@pytest.mark.parametrize(("key", "before", "after"), [("cutoff", 0.3, 0.5), ("approval_rate", 0.6, 0.9)])
@pytest.mark.slow
def test_a_policy_that_is_edited_in_the_file_must_be_derived_again(ensemble, tmp_path, key, before, after):
    path = tmp_path / "model.json"
    ensemble.convert(decision={key: before}).save(path)
    document = json.loads(path.read_text(encoding="utf-8"))
    document["policy"]["decision"][key] = after
    path.write_text(json.dumps(document), encoding="utf-8")
    with pytest.raises(Tree2CodeError, match="edited after it was saved"):
        tree2code.load(path)
    assert (
        tree2code.load(path, ensemble.frame, target="outcome").cutoff == ensemble.convert(decision={key: after}).cutoff
    )


@pytest.mark.slow
def test_the_source_is_compared_with_the_trees_whatever_the_policy(ensemble):
    model = ensemble.convert(decision={"calibration": "isotonic", "cutoff": 0.3})
    report = tree2code.verify(model, ensemble.X[:50], to="python", source=ensemble.fitted)
    assert report.ok and "before its calibration and cut-off" in str(report)
    other = clone(ensemble.fitted).fit(ensemble.X, ensemble.frame.outcome)
    assert not tree2code.verify(model, ensemble.X[:50], to="python", source=other).ok


def test_rows_that_share_the_cutoffs_probability_are_told_that_the_raw_score_decides(ensemble):
    model = ensemble.convert(decision={"calibration": "isotonic", "approval_rate": 0.5})
    scored = tree2code.predict(model, ensemble.X)
    tied = scored[np.isclose(scored.probability, model.probability_cutoff)].drop_duplicates("decision")
    assert len(tied) == 2
    for position in tied.index:
        assert "so the raw score decides" in str(tree2code.explain(model, ensemble.X, row=position + 1))
    assert "raw score decides" not in str(tree2code.explain(model, ensemble.X, row=scored.probability.argmax() + 1))
    sentence = "Many rows have just that probability"
    assert sentence in tree2code.emit(model, "rules")
    assert sentence not in tree2code.emit(ensemble.convert(decision={"calibration": "isotonic"}), "rules")


def test_the_rows_that_tune_an_ensemble_are_not_called_its_training_rows(boosted):
    shown = str(tree2code.show(boosted.convert(decision={"bad_rate": 0.1}), trees=0))
    assert "Calibration: 1,200 rows" in shown and "Training" not in shown


def test_a_target_in_words_for_a_model_fitted_on_numbers_is_told_the_classes(boosted):
    frame = boosted.X.assign(outcome=np.where(boosted.is_bad, "bad", "good"))
    with pytest.raises(Tree2CodeError, match=r"The names are '0', '1'\. If the labels were numbered"):
        tree2code.convert(boosted.fitted, frame, target="outcome")


def test_an_unknown_output_is_told_all_the_others(boosted):
    with pytest.raises(Tree2CodeError, match=r"'override_id'.*'raw_score', 'leaves', 'contributions'\.$"):
        boosted.decide(outputs="pts", **SCALES)


def test_a_policy_that_only_describes_inputs_gives_an_ensemble_no_decisions(boosted):
    model = tree2code.convert(boosted.fitted, boosted.frame, target="outcome", policy={"inputs": {"a": {"label": "A"}}})
    assert list(tree2code.predict(model, boosted.X).columns) == ["prediction", "probability"]


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        ({"decision": {"cutoff": 0.3, "refer_above": 0.3}}, "refer_above is 0.3, which is not below the cut-off"),
        ({"decision": {"approval_rate": 0.8, "refer_above": 0.1}}, "both say who is approved"),
        ({"decision": {"bad_rate": 0.1, "refer_above": 0.1}}, "refer_above and bad_rate both say"),
        ({"grades": {"A": 0.3, "B": 0.15, "C": 1}}, "out of order: A = 0.3, B = 0.15, C = 1"),
        ({"decision": {"cutoff": 0.3, "bad_rate": 0.1}}, "more than one way"),
        ({"decision": {"bad_rate": 0.001}, "overrides": OVERRIDES}, "the lowest is .*Raise bad_rate"),
        ({"grades": {"A": 0.1, "B": 0.5}}, "above 0.5. Give the last one 1"),
        ({"grades": {"A": 1, "B": 1}}, "same highest probability"),
        ({"score": {"base": 600, "odds": 50}}, "pdo"),
        ({"inputs": {"a": REASONS["a"], "d": REASONS["d"]}}, "because of 'b', 'c'"),
        ({"decision": {"calibration": "platt"}, "positive": 0, "flip": True}, "cannot be calibrated"),
    ],
)
def test_a_policy_that_cannot_hold_is_refused(boosted, policy, message):
    frame = boosted.frame
    if policy.pop("flip", False):
        frame = frame.assign(outcome=1 - frame.outcome)
    with pytest.raises(Tree2CodeError, match=message):
        tree2code.convert(boosted.fitted, frame, target="outcome", policy={"positive": 1, **policy})
