"""Files that a released version saved open whole. format_1/ holds synthetic rows, models and their predictions."""

import csv
import hashlib
import io
import json
import re
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd
import pytest

import tree2code
from tree2code.importers.model_json.opening import from_document
from tree2code.policy.files import read_policy
from tree2code.wording.metadata_summary import metadata_summary

FORMAT_1 = Path(__file__).with_name("format_1")
MODELS = ["decisions", "classes", "regression", "lightgbm", "xgboost"]


def holds(new, old):
    """Whether all that the old JSON says is in the new."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


@pytest.mark.parametrize("name", ["lightgbm", "xgboost"])
def test_a_format_1_ensemble_predicts_as_it_did(run, name):
    """The last digits of `exp` depend on the processor, within the 4 ulp that the docs allow."""
    predicted = run("predict", FORMAT_1 / f"{name}.json", FORMAT_1 / "rows.csv").stdout
    new = pd.read_csv(io.StringIO(predicted), float_precision="round_trip")
    old = pd.read_csv(FORMAT_1 / f"{name}.csv", float_precision="round_trip")
    assert list(new) == list(old)
    for column in old:
        if column.startswith("probability"):
            np.testing.assert_array_max_ulp(new[column].to_numpy(), old[column].to_numpy(), 4)
        else:
            assert new[column].equals(old[column])


@pytest.mark.parametrize("name", ["decisions", "classes", "regression"])
def test_a_format_1_model_predicts_as_it_did(run, name):
    predicted = run("predict", FORMAT_1 / f"{name}.json", FORMAT_1 / "rows.csv").stdout
    old_lines = (FORMAT_1 / f"{name}.csv").read_text().splitlines()
    with (FORMAT_1 / "rows.csv").open() as file:
        scores = [row["bureau_score"] for row in csv.DictReader(file)]
    for line, score in enumerate(scores, 1):
        if score == "-9" and "Bureau score is too low" in old_lines[line]:  # untrue of the code for no record
            old_lines[line] = old_lines[line].partition("REJECT")[0] + "REFER,bureau_score: no bureau record,,,"
    assert predicted.splitlines() == old_lines


@pytest.mark.parametrize("name", MODELS)
def test_a_format_1_model_loses_nothing_when_saved_again(tmp_path, name):
    old = json.loads((FORMAT_1 / f"{name}.json").read_text())
    assert old["version"] == 1
    tree2code.load(FORMAT_1 / f"{name}.json").save(tmp_path / "model.json")
    new = json.loads((tmp_path / "model.json").read_text())
    for key in old.keys() - {"version", "record", "record_sha256", "decisions"}:
        assert holds(new[key], old[key]), key


@pytest.mark.parametrize("path", sorted(FORMAT_1.glob("*.json")), ids=lambda path: path.stem)
def test_every_field_of_a_format_1_record_is_in_the_saved_model(tmp_path, path):
    record = json.loads(path.read_text())["record"]
    tree2code.load(path).save(tmp_path / "model.json")
    model = tree2code.load(tmp_path / "model.json")
    unprinted = {
        "factors": model.grounds.factors,
        "typical": model.evaluation.typical,
        "baselines": model.evaluation.baselines,
    }
    migrated = metadata_summary(model) | json.loads(msgspec.json.encode(unprinted))
    migrated.get("data", {}).pop("role", None)  # format 1 did not say what its rows were
    for key, value in record.items():
        assert migrated[key] == value, key
    assert model.table_name == record.get("data", {}).get("name")


def test_a_format_1_record_that_was_edited_is_refused():
    document = json.loads((FORMAT_1 / "regression.json").read_text())
    document["record"]["holdout"]["r2"] += 1e-9
    with pytest.raises(tree2code.Tree2CodeError, match="checksum"):
        from_document(document, "m.json")


def with_new_checksum(document):
    canonical = json.dumps(json.loads(json.dumps(document["record"]), parse_int=float), sort_keys=True)
    return document | {"record_sha256": hashlib.sha256(canonical.encode()).hexdigest()}


def test_a_format_1_record_whose_sums_overflowed_opens_without_them():
    document = json.loads((FORMAT_1 / "regression.json").read_text())
    document["record"]["baselines"]["outcomes"]["hitsquares_1"] = None
    evaluation = from_document(with_new_checksum(document), "m.json").evaluation
    assert evaluation.baselines is None
    assert evaluation.first_question.node == 0


def test_a_format_1_checksum_holds_for_any_text_and_number():
    document = json.loads((FORMAT_1 / "xgboost.json").read_text())
    importances = {'Köln "\\\n\x7f\U0001f600': 1e-7, "z": 1e22, "A": -0.0, "b": 3.0}
    document["record"]["importances"] = importances
    assert from_document(with_new_checksum(document), "m.json").provenance.importances == importances


@pytest.mark.parametrize("name", MODELS)
def test_a_format_1_model_compiles_and_verifies(run, name):
    run("compile", FORMAT_1 / f"{name}.json", "-o", "out")
    assert "Verified" in run("verify", "out", "--data", FORMAT_1 / "rows.csv").stdout


@pytest.mark.parametrize(
    ("name", "loose", "as_written", "absent_is_missing"),
    [("decisions", True, True, False), ("lightgbm", False, False, False), ("xgboost", False, False, True)],
)
def test_a_format_1_model_reads_cells_as_its_origin_did(name, loose, as_written, absent_is_missing):
    for feature in tree2code.load(FORMAT_1 / f"{name}.json").features:
        assert feature.loose == loose
        assert feature.float32_as_written == as_written
        assert feature.absent_is_missing == absent_is_missing


def test_a_format_1_policy_opens_whole():
    assert read_policy(FORMAT_1 / "policy.toml") == tree2code.load(FORMAT_1 / "decisions.json").policy


def sheet_of(name):
    model = tree2code.load(FORMAT_1 / f"{name}.json")
    assert tree2code.verify(model, to=["rules"]).ok
    return tree2code.emit(model, "rules")


def test_a_format_1_override_that_no_row_can_meet_is_shown_as_such():
    assert "P1\n    No row can meet this policy rule." in sheet_of("impossible_override")


@pytest.mark.parametrize(("name", "sample"), [("calibrated_import", "Calibration"), ("imported_again", "Sample")])
def test_the_rows_of_a_format_1_import_are_one_sample(name, sample):
    sheet = sheet_of(name)
    assert f"    {sample}: defaulted is 1 in " in sheet
    assert not any(word in sheet for word in ("Training:", "Holdout:", "Decisions on"))
    assert ("parted these rows into training rows and a holdout" in sheet) == (name == "imported_again")


def test_format_1_counts_of_decisions_are_not_shown_once_a_reason_has_become_a_referral():
    sheet = sheet_of("decisions")
    assert "Decisions on the training rows" not in sheet
    assert "Data SHA-256" not in sheet
    assert "SHA-256 of the data's values" in sheet


def write_flipped_model():
    document = json.loads((FORMAT_1 / "decisions.json").read_text())
    Path("flipped.json").write_text(json.dumps(document | {"positive": 0}))  # all that `import --positive 0` changed


def test_a_format_1_model_whose_positive_class_was_changed_keeps_its_decisions(run):
    write_flipped_model()
    flipped, model = tree2code.load("flipped.json"), tree2code.load(FORMAT_1 / "decisions.json")
    rows = pd.read_csv(FORMAT_1 / "rows.csv")
    assert flipped.positive == 0
    assert pd.DataFrame(flipped.decision(rows)).equals(pd.DataFrame(model.decision(rows)))


@pytest.mark.parametrize("path", ["flipped.json", "saved_again.json"])
def test_the_sheet_of_a_flipped_model_is_refused_with_a_remedy_that_works(run, path):
    write_flipped_model()
    tree2code.load("flipped.json").save("saved_again.json")
    error = run("compile", path, "--to", "rules", "-o", "out", status=2).stderr
    assert "positive class is 0, but its policy declines 1" in error

    remedy = re.search("Run `tree2code (.*)` with (.*) to change it back", error)
    files = {"FILE": path, "DATA": FORMAT_1 / "rows.csv", "NEW": "mended.json"}
    run(*(files.get(word, word) for word in f"{remedy[1]} {remedy[2]}".split()))
    run("import", FORMAT_1 / "decisions.json", "--positive", 1, "--data", files["DATA"], "-o", "never_flipped.json")
    mended, never_flipped = tree2code.load("mended.json"), tree2code.load("never_flipped.json")
    assert tree2code.emit(mended, "rules") == tree2code.emit(never_flipped, "rules")
    assert tree2code.verify(mended, to=["rules"]).ok


def test_a_flipped_model_is_not_flipped_back_without_rows(run):
    write_flipped_model()
    with pytest.raises(tree2code.Tree2CodeError, match=r"policy declines 1.*data=DATA"):
        tree2code.load("flipped.json", positive=1)


def test_a_format_1_override_that_earlier_ones_cover_opens():
    document = json.loads((FORMAT_1 / "decisions.json").read_text())
    overrides = document["policy"]["overrides"]
    overrides.append(overrides[0])
    assert len(from_document(document, "m.json").policy.overrides) == len(overrides)
