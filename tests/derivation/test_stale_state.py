"""An edited model is refused, with the way to derive its figures again. An unedited one opens."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from random_models import random_model

import tree2code
from tree2code import Tree2CodeError
from tree2code.analysis.sample import EncodedTable
from tree2code.cli import main
from tree2code.derivation import derive
from tree2code.importers.model_json.opening import from_document
from tree2code.ir import Cutoff
from tree2code.ir.document import to_json
from tree2code.ir.metadata import Evaluation, Provenance

FORMAT_1 = Path(__file__).parents[1] / "importers" / "model_json" / "format_1"
THE_WAY = r"tree2code.load\(FILE, data=DATA\)"
THE_COMMAND = "tree2code import FILE --data DATA"


@pytest.fixture(scope="module")
def saved(loans, tmp_path_factory):
    path = tmp_path_factory.mktemp("example") / "model.json"
    options = ["--target", "defaulted", "--policy", str(loans.with_name("policy.toml")), "-o", str(path)]
    CliRunner().invoke(main, ["train", str(loans), *options], catch_exceptions=False)
    return path


def edited(path, edit):
    document = json.loads(path.read_text())
    edit(document)
    return document


def first_threshold(document):
    document["trees"][0]["threshold"][0] = 60


def leaf_value(document):
    tree = document["trees"][0]
    tree["value"][tree["feature"].index(-1)] = [0.45, 0.55]


def cutoff(document):
    document["cutoff"]["threshold"] = 0.5


def policy_cutoff(document):
    document["policy"]["decision"]["cutoff"] = 0.5


def wording(document):
    document["policy"]["inputs"]["debt_ratio"]["reason"] = "Too much debt"


def override(document):
    del document["policy"]["overrides"][0]


def positive(document):
    document["positive"] = 0


def outcome(document):
    document["decisions"]["outcomes"][0][0] = "APPROVE!"


def pruning(document):
    stump = {"feature": [-1], "left": [-1], "right": [-1], "threshold": [0], "missing_left": [0], "unseen_left": [0]}
    document["trees"][0] |= stump | {"value": [[0.9, 0.1]], "left_categories": []}


def categories(document):
    next(each for each in document["features"] if each["name"] == "job")["categories"].reverse()


def count(document):
    document["trees"][0]["counts"]["rows"][1] += 1


def no_seal(document):
    del document["seal"]


def factor(document):
    next(factors for factors in document["grounds"]["factors"].values() if len(factors) > 1).reverse()


def finding(document):
    document["evaluation"]["findings"].pop(0)


def seed(document):
    document["provenance"]["settings"]["seed"] += 1


def table_name(document):
    document["table_name"] = "other"


EDITS = [first_threshold, leaf_value, cutoff, policy_cutoff, wording, override, positive, outcome, pruning, categories]


@pytest.mark.parametrize("edit", [*EDITS, count, no_seal, factor, finding, seed, table_name])
def test_an_edited_file_is_refused(saved, edit):
    with pytest.raises(Tree2CodeError, match=f"^m.json was edited .*{THE_WAY}"):
        from_document(edited(saved, edit), "m.json")


# The release itself saved files in which only `positive` was changed, so those open.
@pytest.mark.parametrize("edit", [edit for edit in EDITS if edit is not positive])
def test_an_edited_format_1_file_is_refused(edit):
    with pytest.raises(Tree2CodeError, match=f"^m.json was edited .*{THE_WAY}"):
        from_document(edited(FORMAT_1 / "decisions.json", edit), "m.json")


@pytest.mark.parametrize("edit", [first_threshold, leaf_value, cutoff])
def test_a_format_1_file_without_decisions_shows_an_edit_too(edit):
    document = edited(FORMAT_1 / "decisions.json", lambda document: document.update(policy=None, decisions=None))
    assert from_document(document, "m.json").decisions is None
    edit(document)
    with pytest.raises(Tree2CodeError, match=THE_WAY):
        from_document(document, "m.json")


@pytest.mark.parametrize(
    ("edit", "threshold", "cut"), [(first_threshold, 60, 0.3), (cutoff, 42.95, 0.5), (policy_cutoff, 42.95, 0.5)]
)
def test_import_derives_an_edited_model_again(run, saved, loans, edit, threshold, cut):
    Path("edited.json").write_text(json.dumps(document := edited(saved, edit)))
    assert THE_COMMAND in run("compile", "edited.json", "-o", "out", status=2).stderr
    run("import", "edited.json", "--data", loans, "-o", "new.json")
    model, table = tree2code.load("new.json"), pd.read_csv(loans)
    tree = model.only_tree
    assert (tree.threshold[0], model.probability_cutoff, model.policy.decision.cutoff) == (threshold, cut, cut)
    assert tree.value[tree.leaves].tolist() == np.array(document["trees"][0]["value"])[tree.leaves].tolist()
    counts = [each.rows[tree.left[0]] for each in (tree.counts, tree.holdout) if each]
    assert sum(counts) == (table.debt_ratio <= threshold).sum()
    assert len(counts) == (1 if edit is first_threshold else 2)  # an edited tree has no holdout
    decided = model.decision(table)["decision"]
    plain = (table.job.notna() & table.debt_ratio.notna()).to_numpy()
    assert np.array_equal((decided == "DECLINE")[plain], (model.predict_proba(table)[:, 1] > cut)[plain])


def test_two_cut_offs_that_disagree_are_not_chosen_between():
    with pytest.raises(Tree2CodeError, match=r"cut-off is 0\.5, and its policy's is 0\.3"):
        from_document(edited(FORMAT_1 / "decisions.json", cutoff), "m.json", for_deriving=True)


def as_integer(text):
    return int(float(text)) if float(text).is_integer() else float(text)


@pytest.mark.parametrize("numbers", [{}, {"parse_int": float}, {"parse_float": as_integer}])
@pytest.mark.parametrize("is_old", [False, True])
def test_a_file_that_went_through_a_json_tool_opens(run, saved, loans, numbers, is_old):
    path, rows = (FORMAT_1 / "decisions.json", FORMAT_1 / "rows.csv") if is_old else (saved, loans)
    Path("m.json").write_text(json.dumps(json.loads(path.read_text(), **numbers), indent=4, sort_keys=True))
    assert run("predict", "m.json", rows).stdout.splitlines() == run("predict", path, rows).stdout.splitlines()
    assert tree2code.emit(tree2code.load("m.json"), "rules").endswith("END\n")


def test_an_edited_model_with_nothing_derived_opens(saved):
    document = edited(saved, first_threshold) | {"decisions": None}
    for key in ("table_name", "grounds", "provenance", "evaluation"):
        del document[key]
    document["trees"][0] |= {"counts": None, "holdout": None}
    model = from_document(document | {"policy": None}, "m.json")
    assert model.only_tree.threshold[0] == 60
    assert "is at most 60" in tree2code.emit(model, "rules")
    with pytest.raises(Tree2CodeError, match=THE_WAY):
        from_document(document, "m.json")


def test_an_edit_drops_an_imported_models_importances():
    provenance = Provenance("LightGBM", importances={"income": 1.0})
    document = json.loads(to_json(replace(random_model(0, trees=2), provenance=provenance)))
    assert from_document(document, "m.json").provenance == provenance
    leaf_value(document)
    assert from_document(document, "m.json").provenance == Provenance("LightGBM, edited by hand")


def test_a_model_changed_in_python_is_refused_until_its_figures_are_dropped(saved, tmp_path):
    model = tree2code.load(saved)
    moved = replace(model.only_tree, threshold=np.append(60, model.only_tree.threshold[1:]))
    row = np.zeros((1, len(model.features)))
    for changed in (replace(model, trees=(moved,)), replace(model, cutoff=Cutoff(1, 0.5, 1))):
        for use in (lambda m: m.save(tmp_path / "m.json"), lambda m: m.decision(row), lambda m: tree2code.emit(m, "c")):
            with pytest.raises(Tree2CodeError, match="without_figures"):
                use(changed)
        changed.without_figures().save(tmp_path / "m.json")
        bare = from_document(json.loads((tmp_path / "m.json").read_text()), "m.json", for_deriving=True)
        assert np.array_equal(bare.only_tree.threshold, changed.only_tree.threshold)
        assert bare.policy.decision.cutoff == changed.probability_cutoff
        assert (bare.only_tree.counts, bare.decisions, bare.evaluation) == (None, None, Evaluation())


def test_derive_counts_a_model_changed_in_python_again_and_keeps_no_old_figure(saved, loans):
    model, table = tree2code.load(saved), pd.read_csv(loans)
    rows = EncodedTable(model.encode(table), table.defaulted.to_numpy(float), name="loans")
    assert to_json(derive(model, rows, model.policy)) == saved.read_bytes()
    moved = replace(model.only_tree, threshold=np.append(60, model.only_tree.threshold[1:]))
    derived = derive(replace(model, trees=(moved,)), rows)
    tree = derived.only_tree
    assert (tree.counts.rows[tree.left[0]], tree.holdout) == ((table.debt_ratio <= 60).sum(), None)
    assert (derived.decisions, derived.grounds.profiles, derived.provenance.selection) == (None, {}, None)
    assert (derived.evaluation.holdout, derived.evaluation.outcomes, derived.evaluation.decision_counts) == (None,) * 3
    assert derived.evaluation.training.accuracy == (derived.predict(table) == table.defaulted).mean()


def test_an_edited_model_keeps_its_positive_class_and_calls_its_new_rows_a_sample(run, loans):
    run("train", loans, "--target", "defaulted", "--positive", 0, "--ccp-alpha", 0.003, "-o", "m.json")
    document = edited(Path("m.json"), first_threshold)
    document["positive_stated"] = False
    Path("edited.json").write_text(json.dumps(document))
    run("import", "edited.json", "--data", loans, "-o", "new.json")
    model = tree2code.load("new.json")
    assert model.positive == 0
    assert "    Sample: defaulted is 0 in " in tree2code.emit(model, "rules")


@pytest.mark.slow
def test_a_policy_without_decisions_is_refused_until_they_are_derived(run, saved, loans):
    model = tree2code.load(saved)
    bare = model.without_figures()
    for backend in ("c", "c-fast", "python", "sql", "rules"):
        with pytest.raises(Tree2CodeError, match=THE_WAY):
            tree2code.emit(bare, backend)
    bare.save("bare.json")
    for command in (["predict", "bare.json", loans], ["compile", "bare.json", "-o", "out"]):
        error = run(*command, status=2).stderr
        assert "bare.json has a policy that has not been applied" in error
        assert THE_COMMAND in error
    run("import", "bare.json", "--data", loans, "-o", "new.json")
    rows = pd.read_csv(loans)
    assert np.array_equal(tree2code.load("new.json").decision(rows)["decision"], model.decision(rows)["decision"])


@pytest.mark.slow
def test_a_tidied_tree_of_ours_names_no_other_library(run, saved, loans):
    run("import", saved, "--data", loans, "--tidy", "-o", "same.json")
    assert tree2code.load("same.json").provenance.source is None  # its thresholds were short already
    rows = pd.read_csv(loans)
    rows["debt_ratio"] += 0.013
    fitted = tree2code.TreeClassifier(max_depth=2).fit(rows[["debt_ratio"]], rows["defaulted"])
    tree2code.convert(fitted).save("fitted.json")
    rows[:50].to_csv("few.csv", index=False)
    run("import", "fitted.json", "--data", "few.csv", "--tidy", "-o", "tidy.json")
    sheet = tree2code.emit(tree2code.load("tidy.json"), "rules")
    assert "A tree that tree2code trained, with tidied thresholds" in sheet
    assert "source library" not in sheet


@pytest.mark.slow
@pytest.mark.parametrize("edit", [cutoff, policy_cutoff])
def test_either_cutoff_of_a_model_without_figures_may_be_edited(run, saved, loans, edit):
    tree2code.load(saved).without_figures().save("bare.json")
    Path("edited.json").write_text(json.dumps(edited(Path("bare.json"), edit)))
    run("import", "edited.json", "--data", loans, "-o", "new.json")
    model = tree2code.load("new.json")
    assert (model.probability_cutoff, model.policy.decision.cutoff) == (0.5, 0.5)


@pytest.mark.slow
def test_another_positive_class_needs_rows_to_replace_the_figures(run, loans):
    run("train", loans, "--target", "defaulted", "--ccp-alpha", 0.003, "-o", "m.json")
    assert "Pass --data" in run("import", "m.json", "--positive", 0, "-o", "new.json", status=2).stderr
    assert not Path("new.json").exists()
