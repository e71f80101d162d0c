"""`init`."""

from pathlib import Path
from typing import Unpack

from tree2code.api.arguments import Data, PolicyDraft, as_source, as_tuple
from tree2code.api.notices import notify
from tree2code.api.options import ClassLabel, Column, Names, ReadOptions, RequiredColumn
from tree2code.api.validation import checks_options
from tree2code.errors import Tree2CodeError
from tree2code.files import StrPath, write_all
from tree2code.policy.files import parse_policy
from tree2code.reports.policy_draft import draft_policy
from tree2code.tables import read_dataset


@checks_options
def init(
    data: Data,
    target: RequiredColumn,
    *,
    output: StrPath | None = None,
    positive: ClassLabel = None,
    drop: Names = None,
    weight: Column = None,
    **options: Unpack[ReadOptions],
) -> PolicyDraft:
    """Draft a policy from a table. With `output`, write it there to be edited; an existing file is never replaced."""
    if output is not None and Path(output).is_file():
        raise Tree2CodeError(f"{output} exists, and may hold your edits. Move it, or choose another name.")
    source = as_source(data, options)
    dataset = read_dataset(source, target, drop=as_tuple(drop), weight=weight)
    notify(dataset.notices)
    text = draft_policy(dataset, source.stem, positive)
    draft = PolicyDraft(text, parse_policy(text.encode(), "The draft"))
    if output is not None:
        write_all({Path(output): text.encode()})
    return draft
