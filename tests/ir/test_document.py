import hashlib
import json
import random
from dataclasses import fields, replace

import numpy as np
import pytest
from random_models import SHAPES, random_model, random_rows

import tree2code
from tree2code.analysis.counting import count_rows
from tree2code.importers.model_json.opening import from_document
from tree2code.ir.document import fingerprint, to_json
from tree2code.ir.metadata import Evaluation, Figures, Provenance
from tree2code.ir.schema import FeatureEntry


@pytest.mark.parametrize("shape", SHAPES)
def test_a_saved_model_comes_back_whole(shape, tmp_path):
    model = random_model(1, shape, trees=3, splits=30)
    rows = random_rows(0, model)
    counted = replace(model.trees[0], counts=count_rows(model, rows, np.zeros(len(rows), int)))
    model = replace(model, trees=(counted, *model.trees[1:]), provenance=Provenance("by hand"))
    model.save(tmp_path / "model.json")
    loaded = tree2code.load(tmp_path / "model.json")
    assert loaded.features == model.features
    assert np.array_equal(loaded.predict_raw(rows), model.predict_raw(rows))
    assert np.array_equal(loaded.predict(rows), model.predict(rows))
    assert to_json(loaded) == to_json(model)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda d: d.update(version=99), "version 99.*Upgrade"),
        (lambda d: d.pop("base"), "missing required field `base`"),
        (lambda d: d["trees"][0]["left"].__setitem__(0, 0), "cycle"),
        (
            lambda d: d["trees"][0]["left"].__setitem__(0, 1.5),
            r"Expected `int`, got `float` - at `\$.trees\[0\].left\[0\]`",
        ),
        (lambda d: d["trees"][0]["threshold"].__setitem__(0, None), r"got `null` - at `\$.trees\[0\].threshold"),
        (lambda d: d["trees"][0]["feature"].__setitem__(0, 2**32), "Expected `int` <= 2147483647"),
        (lambda d: d["evaluation"].update(holdout={"rows": "many"}), r"\$.evaluation.holdout.rows"),
        (lambda d: d.update(provenence={}), "unknown field `provenence`"),
        (lambda d: d["trees"][0]["feature"].__setitem__(0, 50), "input that it does not have"),
        (lambda d: d["trees"][0]["value"].pop(), "different lengths"),
    ],
)
def test_damage_is_named(damage, message):
    document = json.loads(to_json(random_model(0)))
    damage(document)
    with pytest.raises(tree2code.Tree2CodeError, match=f"m.json.*{message}"):
        from_document(document, "m.json")


def test_a_mangled_document_is_refused_or_still_scores():
    rng = random.Random(0)
    model = random_model(0, "logistic", trees=2, splits=4)
    rows, refused = random_rows(0, model, 20), 0
    for _ in range(1500):
        holder = document = json.loads(to_json(model))
        key = rng.choice([*document, "trees", "trees", "features"])
        while isinstance(holder[key], dict | list) and holder[key] and rng.random() < 0.85:
            holder = holder[key]
            key = rng.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
        holder[key] = rng.choice([None, -1, 0, 2**40, 1e300, 0.5, "x", "", [], [[1]], {}, True])
        try:
            loaded = from_document(document, "m.json")
        except tree2code.Tree2CodeError:
            refused += 1
        else:
            assert len(loaded.predictions(loaded.raw_scores(rows))) == 20
    assert 700 < refused < 1500


def test_edited_metadata_is_refused_but_reformatted_metadata_is_not():
    model = replace(random_model(0), table_name="Köln", evaluation=Evaluation(Figures(3000, auc=0.75, brier=-0.0)))
    document = json.loads(to_json(model))
    document["evaluation"] = {"training": {"brier": 0, "auc": 0.75, "rows": 3000.0}}
    assert from_document(document, "m.json").evaluation == model.evaluation
    document["evaluation"]["training"]["auc"] = 0.95
    with pytest.raises(tree2code.Tree2CodeError, match="checksum"):
        from_document(document, "m.json")


def test_a_model_whose_file_would_not_open_is_not_saved():
    overflowed = Evaluation(missing_shares={"income": np.inf})
    with pytest.raises(tree2code.Tree2CodeError, match="cannot be saved"):
        to_json(replace(random_model(0), evaluation=overflowed))


def test_the_fingerprint_is_the_files_hash_and_is_computed_once(monkeypatch):
    model = random_model(0)
    expected = hashlib.sha256(to_json(model)).hexdigest()
    assert fingerprint(model) == expected
    assert fingerprint(replace(model, target="other")) != expected
    monkeypatch.delattr("tree2code.ir.document.to_json")
    assert fingerprint(model) == expected


def test_the_schema_has_every_field_of_a_feature():
    assert FeatureEntry.__struct_fields__ == tuple(field.name for field in fields(tree2code.ir.Feature))


def test_models_past_the_limits_are_refused():
    with pytest.raises(tree2code.Tree2CodeError, match="10,001 levels of depth, and the limit is 10,000"):
        random_model(0, splits=10_001, features=(tree2code.ir.Feature("x"),), chain=True)
    with pytest.raises(tree2code.Tree2CodeError, match="'x' has 100,001 categories"):
        tree2code.ir.Feature("x", "code", tuple(range(100_001)))
