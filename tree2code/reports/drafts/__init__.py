"""Drafts a policy file from a table, for a person to read and edit.

draft.py              what a draft says, and its text
guessing.py           the first draft, from the table alone
protected_columns.py  spots the columns that a draft bans, such as sex and age
revising.py           tries it on the tree that `build` would grow, or on an imported model, and mends what would fail
"""

from dataclasses import replace

from tree2code.analysis.sample import EncodedTable
from tree2code.errors import Tree2CodeError
from tree2code.ir import Label, Model
from tree2code.reports.drafts.draft import Draft
from tree2code.reports.drafts.guessing import first_draft, with_likely_codes, without_columns
from tree2code.reports.drafts.revising import revise_for_imported, revise_for_training
from tree2code.tables import Dataset
from tree2code.training.plan import Plan


def draft_for_training(data: Dataset, name: str | None, positive: Label | None, max_rules: int | None) -> Draft:
    """Return a draft for the tree that `build` will grow. `positive` is the bad outcome, if it is named."""
    data = with_likely_codes(data)
    draft = replace(first_draft(data, name, positive), max_rules=max_rules)
    if len(draft.banned) == len(data.features):
        raise Tree2CodeError(
            f"Every input may be protected: {draft.protected_list}. Add other columns, or write the policy by hand."
        )
    if draft.positive is None:
        return draft
    return revise_for_training(draft, without_columns(data, draft.banned), Plan(max_rules=max_rules))


def draft_for_imported(
    data: Dataset, name: str | None, positive: Label | None, model: Model, rows: EncodedTable
) -> Draft:
    """Return a draft for a model that is already fitted. `rows` are the table's, as the model reads them."""
    return revise_for_imported(first_draft(with_likely_codes(data), name, positive), model, rows)
