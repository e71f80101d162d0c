"""A sample keeps the raw scores that it has computed."""

from dataclasses import replace

import numpy as np
from random_models import deciding_model, random_rows

from tree2code.analysis.sample import Sample
from tree2code.ir.walker import Walker


def test_scores_are_computed_once_for_the_same_trees_and_follow_a_subset(monkeypatch):
    model = deciding_model(1)
    rows = random_rows(0, model, 50)
    others = [replace(model, trees=model.trees[::-1][1:], decisions=None), replace(model, base=(3.0,))]
    expected = [one.raw_scores(rows) for one in (model, *others)]
    walks, sums = [], Walker.sums
    monkeypatch.setattr(Walker, "sums", lambda *arguments: walks.append(1) or sums(*arguments))

    sample = Sample(rows, None, np.ones(50, bool))
    kept = np.arange(50) % 3 == 0
    assert np.array_equal(sample.raw_scores(model), expected[0])
    assert np.array_equal(sample.subset(kept).raw_scores(replace(model, curve=None)), expected[0][kept])
    assert len(walks) == 1
    for other, scores in zip(others, expected[1:], strict=True):
        assert np.array_equal(sample.raw_scores(other), scores)
