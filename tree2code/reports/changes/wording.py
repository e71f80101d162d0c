"""The changes between two models in sentences, as `diff` prints them and the rule sheet lists them."""

from collections.abc import Iterator, Sequence

from tree2code.reports.changes.results import (
    ApprovalFigures,
    ChangedRegion,
    Changes,
    EqualApproval,
    RowChanges,
    SwapSet,
)
from tree2code.wording import words

_MAX_LISTED = 50  # of each kind; the JSON has them all


def describe_changes(changes: Changes) -> Iterator[str]:
    """Yield the lines that say where the models differ, which rules changed, and what that does to real rows."""
    yield from changes.notes
    if changes.regions is not None:
        yield from _describe_regions(changes.regions, changes.same_outputs)
    if changes.read_otherwise:
        names = words.listing([words.name(name) for name in changes.read_otherwise], "and")
        yield (
            f"That holds for cells which both read alike. Some spellings of {names} (padded, in another "
            "letter case, or a mark for a gap) are known to only one of them."
        )
    if changes.rules is not None:
        yield from _first_few([f"Added {rule}." for rule in changes.rules.added])
        yield from _first_few([f"Removed {rule}." for rule in changes.rules.removed])
        yield from _first_few([f"Altered {rule}." for rule in changes.rules.altered])
    if changes.rows is not None:
        yield from _describe_rows(changes.rows)
    elif changes.regions is None:
        yield "Who is decided differently was not measured: an ensemble can be compared only on rows."


def _first_few(lines: Sequence[str]) -> Iterator[str]:
    yield from lines[:_MAX_LISTED]
    if len(lines) > _MAX_LISTED:
        yield f"... and {len(lines) - _MAX_LISTED:,} more."


def _describe_regions(regions: Sequence[ChangedRegion], same_outputs: bool) -> Iterator[str]:
    if not regions:
        equivalent = "The two trees are equivalent: they decide alike on every possible row."
        yield equivalent if same_outputs else f"{equivalent} Their probabilities differ."
        return
    yield f"The two trees decide differently in {words.count_of(len(regions), 'region')}, and nowhere else."
    yield from _first_few([_describe_region(region) for region in regions])


def _describe_region(region: ChangedRegion) -> str:
    has_choice = any(", or " in condition for condition in region.where[:-1])  # "a, or b and c" reads two ways
    where = ("; and " if has_choice else " and ").join(region.where) or "anything holds"
    return f"{words.literal(region.old)} becomes {words.literal(region.new)} where {where}."


def _describe_rows(changes: RowChanges) -> Iterator[str]:
    yield f"{changes.changed:,} of {changes.rows:,} rows are decided differently."
    if changes.opposite_orders:
        yield "The two models rank the rows in opposite orders. Check that their classes mean the same."
    if changes.weighted:
        yield "The rates and the AUCs are weighted. The numbers of rows are not."
    if changes.swap_ins and changes.swap_outs:
        yield f"Swap-ins, now approved: {_describe_swap_set(changes.swap_ins)}."
        yield f"Swap-outs, no longer approved: {_describe_swap_set(changes.swap_outs)}."
    old, new = changes.old, changes.new
    if old and new:
        yield f"Approval rate: {_figure(old.approval_rate)} before, {_figure(new.approval_rate)} now."
        yield f"Bad rate of the approved: {_figure(old.bad_rate)} before, {_figure(new.bad_rate)} now."
        yield f"AUC: {_figure(old.auc, '.4f')} before, {_figure(new.auc, '.4f')} now."
    if old and changes.at_equal_approval:
        yield from _describe_equal_approval(old, changes.at_equal_approval)


def _describe_equal_approval(old: ApprovalFigures, equal: EqualApproval) -> Iterator[str]:
    rate = f"{old.approval_rate:.1%}"
    yield f"At the old model's approval rate of {rate}, with the new model approving its safest scores:"
    if equal.overrides_set_aside:
        yield "The new model's overrides put that rate out of reach, so here they are set aside."
    yield f"Swap-ins at that rate: {_describe_swap_set(equal.swap_ins)}."
    yield f"Swap-outs at that rate: {_describe_swap_set(equal.swap_outs)}."
    yield f"Bad rate of the approved at that rate: {_figure(old.bad_rate)} before, {_figure(equal.bad_rate)} now."
    if equal.tied_rows > 1:
        tie = f"{equal.tied_rows:,} rows tie at the last score"
        yield f"{tie}, and each counts as {equal.tied_fraction:.1%} approved."
    without = "no overrides or referral band" if equal.overrides_set_aside else "no referral band"
    yield (
        f"With a cut-off of {words.number(equal.cutoff)} and {without}, the new model approves "
        f"{equal.approval_rate_at_cutoff:.1%}."
    )


def _describe_swap_set(swap_set: SwapSet) -> str:
    rows = words.count_of(swap_set.rows, "row")
    return rows if swap_set.rate is None else f"{rows}, with a bad rate of {swap_set.rate:.1%}"


def _figure(value: float | None, format_spec: str = ".1%") -> str:
    return "not known" if value is None else format(value, format_spec)
