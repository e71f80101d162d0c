"""Divides a training table into training rows and a holdout: at random, by group, or after a date.

With both `--group` and `--holdout-after`, a customer may have rows on either side of the date. The later ones cannot
train the tree, which must not see that period. Nor can they test it, since it knows the customer. So they are left out.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from msgspec import structs

from tree2code.analysis.counting import describe_data, division_hash, first_rows, unordered_hash
from tree2code.analysis.groups import later_rows_of_earlier_groups, link_groups, linked_groups
from tree2code.analysis.repeats import repeat_groups
from tree2code.analysis.sampling import draw_holdout
from tree2code.errors import Tree2CodeError
from tree2code.ir import Bools, Ints
from tree2code.ir.metadata import DataOrigin, LeftOut
from tree2code.ir.values import category_text
from tree2code.tables.datasets.dataset import Dataset
from tree2code.training.folds import FOLDS
from tree2code.wording import words

DEFAULT_HOLDOUT = 0.25
_MIN_ROWS_FOR_A_HOLDOUT = 200
_SHARE_OF_REPEATS_WORTH_A_NOTICE = 0.01
_LARGEST_GROUP_SHARE = 0.5


class Division(NamedTuple):
    """A table, divided into training rows and a holdout."""

    data: Dataset  # without any rows that are on neither side
    copies: Ints | None  # for each row, the first row that it is a copy of; None if no row is a copy
    groups: Ints | None  # for each row, the first row that an id or a copy links it to
    fraction: float
    is_held_out: Bools
    left_out: LeftOut | None


def divide(data: Dataset, fraction: float | None, seed: int) -> Division:
    """Hold out the table's later rows if it marks any, or else about this share of its groups, at random."""
    _check_group_sizes(data)
    data, left_out = _without_later_rows_of_earlier_groups(data)
    copies = repeat_groups(data.features, data.encoded, data.target)
    groups = link_groups(data.group_ids, copies)
    if data.is_later is not None:
        is_held_out = data.is_later
        fraction = float(f"{is_held_out.mean():.4g}")  # it only describes this holdout
        _check_earlier_and_later_rows(data, is_held_out)
    else:
        if fraction is None:
            fraction = DEFAULT_HOLDOUT if len(data.target) >= _MIN_ROWS_FOR_A_HOLDOUT else 0.0
        is_held_out = draw_holdout(data.target, fraction, seed, by_class=bool(data.classes), groups=groups)
    if is_held_out.all():
        raise Tree2CodeError(f"A holdout of {fraction} leaves no rows to train on. Give a smaller --holdout.")
    division = Division(data, copies, groups, fraction, is_held_out, left_out)
    _check_groups_on_each_side(division)
    return division


def _check_group_sizes(data: Dataset) -> None:
    if data.grouping is None or data.group_ids is None:
        return
    column, n_rows = data.grouping.column, len(data.target)
    sizes = np.bincount(data.group_ids)
    n_ids = int(np.count_nonzero(sizes)) - data.grouping.blank_rows
    if n_ids < FOLDS:
        raise Tree2CodeError(
            f"{column!r} has only {words.count_of(n_ids, 'id')}, and the holdout and the folds need at least {FOLDS}. "
            "Give --group a column that tells customers or households apart."
        )
    if sizes.max() > _LARGEST_GROUP_SHARE * n_rows:
        raise Tree2CodeError(
            f"{sizes.max():,} of {n_rows:,} rows have the same {column!r}, so the groups cannot be divided evenly. "
            "If that value stands for no id, pass it to --missing. Otherwise give --group another column."
        )


def _without_later_rows_of_earlier_groups(data: Dataset) -> tuple[Dataset, LeftOut | None]:
    if data.grouping is None or data.holdout_after is None:
        return data, None
    groups = linked_groups(data.features, data.encoded, data.target, data.group_ids)
    assert groups is not None and data.is_later is not None
    is_left_out = later_rows_of_earlier_groups(groups, data.is_later)
    if not is_left_out.any():
        return data, None
    if (is_left_out == data.is_later).all():
        raise Tree2CodeError(
            f"Every row after {data.holdout_after.value} is of a {data.grouping.column!r} that also has an earlier "
            "row, so no new one is left for the holdout. Give --holdout-after an earlier value, or leave out --group."
        )
    left_out = LeftOut(int(is_left_out.sum()), unordered_hash(data.encoded, data.target))
    return data.only_rows(np.flatnonzero(~is_left_out)), left_out


def _check_earlier_and_later_rows(data: Dataset, is_later: Bools) -> None:
    assert data.holdout_after
    boundary = f"{data.holdout_after.column!r} is after {data.holdout_after.value}"
    has_weight = data.row_weights() > 0
    if not has_weight[is_later].any():
        raise Tree2CodeError(f"Every row whose {boundary} has a weight of 0. Give --holdout-after an earlier value.")
    for index, label in enumerate(data.classes):
        if is_later[data.target == index].all():
            raise Tree2CodeError(
                f"{boundary} in every row of class {category_text(label)!r}, so training would see none of them. "
                "Give --holdout-after a later value."
            )


def _check_groups_on_each_side(division: Division) -> None:
    data, is_held_out = division.data, division.is_held_out
    if data.grouping is None or division.groups is None:
        return
    column = data.grouping.column
    n_training = len(np.unique(division.groups[~is_held_out & (data.row_weights() > 0)]))
    if n_training < 2:
        remedy = "a smaller --holdout" if data.is_later is None else "--holdout-after a later value"
        raise Tree2CodeError(f"Too few groups of {column!r} are left for training: the folds need two. Give {remedy}.")
    if division.fraction and not is_held_out.any():
        raise Tree2CodeError(f"{column!r} has too few groups to hold any out. Give a larger --holdout, or 0 for none.")


def data_origin(division: Division, name: str | None) -> DataOrigin:
    """Return what a model records of its table, by which it can divide the same rows in the same way again."""
    data = division.data
    is_by_columns = data.grouping is not None or data.holdout_after is not None
    return structs.replace(
        describe_data(name, data.encoded, data.target, data.file_sha256),
        unordered_sha256=unordered_hash(data.encoded, data.target),
        repeats=None if division.copies is None else _count_copies(division.copies),
        holdout=float(division.fraction),
        group=data.grouping,
        holdout_after=data.holdout_after,
        left_out=division.left_out,
        division_sha256=division_hash(data.group_ids, data.is_later) if is_by_columns else None,
    )


def _count_copies(copies: Ints) -> int:
    return int(np.count_nonzero(copies != np.arange(len(copies))))


def division_notices(division: Division) -> Iterator[str]:
    """Yield what the user should know about how the rows were divided."""
    data = division.data
    if data.grouping and data.group_ids is not None:
        column = data.grouping.column
        if data.grouping.blank_rows:
            blank_rows = words.count_of(data.grouping.blank_rows, "row")
            yield f"{column!r} is blank in {blank_rows}. Each is a group of its own."
        if not _count_copies(first_rows(data.group_ids)) and not division.left_out:
            yield f"No two rows have the same {column!r}, so --group keeps none together."
        if division.left_out and data.holdout_after:
            yield (
                f"Left out {words.count_of(division.left_out.rows, 'row')} after {data.holdout_after.value} whose "
                f"{column!r} is also in training, since a test on a group that the tree has seen would flatter it. "
                f"The holdout is the other {words.count_of(int(division.is_held_out.sum()), 'later row')}."
            )
    if notice := _notice_of_copies(division):
        yield notice


def _notice_of_copies(division: Division) -> str | None:
    copies, groups, is_held_out = division.copies, division.groups, division.is_held_out
    if copies is None or groups is None or _count_copies(copies) < _SHARE_OF_REPEATS_WORTH_A_NOTICE * len(copies):
        return None
    count = f"{_count_copies(copies):,} of {len(copies):,} rows repeat the inputs of an earlier row."
    if (groups != groups[copies]).any():
        return f"{count} That links so many groups that it must be chance, so only the ids keep rows together."
    if n_seen := int(later_rows_of_earlier_groups(copies, is_held_out).sum()):
        remedy = "" if division.data.grouping else " If they are the same customers, pass --group."
        return f"{count} In the holdout, {n_seen:,} repeat a training row, which may flatter the tree.{remedy}"
    return f"{count} Each stays on that row's side of the holdout and the folds."
