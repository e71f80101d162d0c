"""Users' names, categories and labels stay text in every backend."""

from dataclasses import replace

import numpy as np
import pytest
from random_models import random_model, random_rows

import tree2code
from tree2code.ir import Feature

PIECES = [
    *("'", '"', "`", "\\", "\n", "\r", "\t", " ", "*/", "/*", "??/", "??=", "--", ";", "%s", "{x}", "{{ 1 }}", "#"),
    *(
        "<script>",
        "</td>",
        "&amp;",
        "=1+1",
        "@",
        "|",
        ",",
        '"""',
        "\\u0041",
        "é",
        "日本",
        "\u202e",
        "\u2028",
        "😀",
        "a",
    ),
]


def texts(rng, count):
    return [f"{''.join(rng.choice(PIECES, rng.integers(1, 4)))}{index}{rng.choice(PIECES)}" for index in range(count)]


@pytest.mark.parametrize("seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 8))])
def test_random_text_goes_through_every_backend(seed, tmp_path):
    rng = np.random.default_rng(seed)
    features = tuple(
        Feature(name, "category", tuple(texts(rng, 6))) if index % 2 else Feature(name)
        for index, name in enumerate(texts(rng, 5))
    )
    model = random_model(seed, "many shares", 1 + seed % 2, 20, features)
    replace(model, classes=tuple(sorted(texts(rng, 3))), target=texts(rng, 1)[0]).save(tmp_path / "m.json")
    model = tree2code.load(tmp_path / "m.json")
    report = tree2code.verify(model, random_rows(seed, model))
    assert report.ok, str(report)


def test_names_that_collide_as_identifiers_stay_apart():
    names = [
        "debt ratio",
        "debt-ratio",
        "debt_ratio",
        "debt_ratio_2",
        "日本",
        "中国",
        "1",
        "_1",
        "int",
        "row",
        "x",
        "select",
    ]
    features = (*map(Feature, names), Feature("job", "category", ("a b", "a-b", "A B", "a_b_2", "é", "è")))
    report = tree2code.verify(random_model(0, "shares", 1, 80, features))
    assert report.ok, str(report)
