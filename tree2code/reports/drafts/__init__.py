"""Drafts a policy file from a table, for a person to read and edit.

draft.py      what a draft says, and its text
guessing.py   the first draft, from the table alone
revising.py   tries it on the tree that `build` would grow, or on an imported model, and mends what would fail a check
"""

from tree2code.analysis.sample import Sample
from tree2code.ir import Label, Model
from tree2code.reports.drafts.guessing import first_draft, with_likely_codes
from tree2code.reports.drafts.revising import revise_for_imported, revise_for_training
from tree2code.tables import Dataset
from tree2code.training.plan import Plan


def draft_for_training(data: Dataset, name: str | None, positive: Label | None, max_rules: int | None) -> str:
    """Return the text of a draft for the tree that `build` will grow. `positive` is the bad outcome, if it is named."""
    data = with_likely_codes(data)
    draft = first_draft(data, name, positive)
    if draft.positive is not None:
        draft = revise_for_training(draft, data, Plan(max_rules=max_rules))
    return draft.to_toml()


def draft_for_imported(data: Dataset, name: str | None, positive: Label | None, model: Model, sample: Sample) -> str:
    """Return the text of a draft for a model that is already fitted. `sample` is the table, as the model reads it."""
    return revise_for_imported(first_draft(with_likely_codes(data), name, positive), model, sample).to_toml()
