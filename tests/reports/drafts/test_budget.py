"""A draft says which tree it was tried on."""

import numpy as np
import pytest

import tree2code


@pytest.mark.parametrize(
    ("max_rules", "tree"), [(None, "`build` grows WITHOUT --max-rules"), (2, "`build --max-rules 2` grows")]
)
def test_the_top_of_a_draft_names_its_budget(tmp_path, max_rules, tree):
    debt = np.arange(80) % 20
    tree2code.init({"debt": debt, "bad": (debt > 14) * 1}, "bad", max_rules=max_rules, output=tmp_path / "draft.toml")
    top, _ = (tmp_path / "draft.toml").read_text().split("format = 1")
    assert f"It is for the tree that {tree}." in top
    assert "`init --max-rules N`" in top
