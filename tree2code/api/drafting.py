"""`init`."""

from dataclasses import replace
from pathlib import Path
from typing import Unpack

import numpy as np

from tree2code.api.arguments import Data, ModelOrPath, PolicyDraft, as_model, as_source, as_tuple
from tree2code.api.measured_rows import read_measured
from tree2code.api.notices import notify
from tree2code.api.options import (
    ClassLabel,
    Column,
    Names,
    ReadOptions,
    RequiredColumn,
    RuleBudget,
    SpecialCodes,
    Switch,
)
from tree2code.api.validation import checks_options
from tree2code.derivation.recounting import recount
from tree2code.errors import Tree2CodeError
from tree2code.files import StrPath, write_all
from tree2code.ir.seal import discard_derived
from tree2code.policy.files import parse_policy
from tree2code.reports.drafts import draft_for_imported, draft_for_training
from tree2code.tables import read_dataset
from tree2code.tables.source import STANDARD_INPUT
from tree2code.training.special_codes import with_special_codes


@checks_options
def init(
    data: Data,
    target: RequiredColumn,
    *,
    output: StrPath | None = None,
    positive: ClassLabel = None,
    drop: Names = None,
    weight: Column = None,
    special: SpecialCodes = None,
    max_rules: RuleBudget = None,
    model: ModelOrPath | None = None,
    trust_pickle: Switch = False,
    **options: Unpack[ReadOptions],
) -> PolicyDraft:
    """Draft a policy from a table. With `output`, write it there to be edited; an existing file is never replaced.

    `special` and `max_rules` are those that you will give `build`, so that the draft fits the tree which it grows.
    With `model`, the draft is for that model, which is already fitted.
    The draft bans the columns that look protected, such as sex and age, and a notice names them.
    """
    if output is not None and Path(output).is_file():
        raise Tree2CodeError(f"{output} exists, and may hold your edits. Move it, or choose another name.")
    if model is not None and max_rules is not None:
        raise Tree2CodeError("--max-rules is for a tree that is yet to be grown. Leave it out, or --model.")
    source = as_source(data, options)
    if model is not None and source.path == STANDARD_INPUT:
        raise Tree2CodeError("With --model the rows are read twice, so they must be in a file. Give its path.")
    dataset = read_dataset(source, target, drop=as_tuple(drop), weight=weight)
    notify(dataset.notices)
    if special is not None:
        dataset = with_special_codes(dataset, np.ravel(special).tolist())
    if model is None:
        drafted = draft_for_training(dataset, source.stem, positive, max_rules)
    else:
        fitted = replace(discard_derived(as_model(model, trust_pickle)), target=target)
        if positive is None and fitted.positive_stated:
            positive = fitted.classes[fitted.positive or 0]
        rows = read_measured(fitted, source, target, weight)
        fitted = recount(fitted, rows, calibrating=False)
        drafted = draft_for_imported(dataset, source.stem, positive, fitted, rows)
    notify(drafted.notices)
    text = drafted.to_toml()
    draft = PolicyDraft(text, parse_policy(text.encode(), "The draft"))
    if output is not None:
        write_all({Path(output): text.encode()})
    return draft
