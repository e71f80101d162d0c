"""Words the two models' figures side by side, and their swap sets: at their own cut-offs, and at one approval rate."""

from collections.abc import Iterator

from tree2code.reports.changes.phrases import CountColumns, bad_rate_text, has_outcomes, share_text
from tree2code.reports.changes.results import Changes, Counts, EqualApproval, total
from tree2code.wording import words
from tree2code.wording.section import Section


def figure_sections(changes: Changes) -> Iterator[Section]:
    """Yield the figures of two-class models that were compared on rows."""
    rows = changes.rows
    if not (rows and rows.old and rows.new and rows.at_equal_approval):
        return
    approval = changes.answers[0]
    everyone = total(move.counts for move in changes.moves)
    before = total(move.counts for move in changes.moves if move.old == approval.old)
    now = total(move.counts for move in changes.moves if move.new == approval.new)
    table = [
        ["Figure", "Before", "Now"],
        ["Approval rate", *(share_text(approved.weight, everyone.weight) for approved in (before, now))],
    ]
    if has_outcomes(changes):
        aucs = ["not known" if auc is None else words.rounded(auc) for auc in (rows.old.auc, rows.new.auc)]
        table += [["Bad rate of the approved", bad_rate_text(before), bad_rate_text(now)], ["AUC", *aucs]]
    notes = []
    if not changes.has_decisions:
        notes.append(
            f"Neither model has a policy, so a row is approved if it is predicted as {words.literal(approval.new)}."
        )
    yield Section("Figures side by side", notes, table)

    swap_ins = total(move.counts for move in changes.moves if move.old != approval.old and move.new == approval.new)
    swap_outs = total(move.counts for move in changes.moves if move.old == approval.old and move.new != approval.new)
    groups = {"Swap-ins, now approved": swap_ins, "Swap-outs, no longer approved": swap_outs}
    yield Section("Swap sets", table=_groups_table(changes, groups))
    yield _equal_approval_section(changes, before, rows.at_equal_approval, rows.old.approval_rate)


def _groups_table(changes: Changes, groups: dict[str, Counts]) -> list[list[str]]:
    columns = CountColumns(changes)
    return [["Group", *columns.names], *([name, *columns.cells(counts)] for name, counts in groups.items())]


def _equal_approval_section(changes: Changes, before: Counts, equal: EqualApproval, rate: float) -> Section:
    paragraphs = [
        "A model can have the lower bad rate only because it approves fewer.",
        f"So here the new model approves its safest rows, up to the old approval rate of {words.percent(rate)}.",
    ]
    if equal.overrides_set_aside:
        paragraphs.append("The new model's overrides put that rate out of reach, so here they are set aside.")
    if equal.tied_rows > 1 and equal.tied_fraction is not None:
        tie = f"{equal.tied_rows:,} rows tie at the last score"
        paragraphs.append(f"{tie}, and each counts as {words.percent(equal.tied_fraction)} approved.")
    without = "no overrides or referral band" if equal.overrides_set_aside else "no referral band"
    paragraphs.append(
        f"With a cut-off of {words.exact_percent(equal.cutoff)} and {without}, the new model approves "
        f"{words.percent(equal.approval_rate_at_cutoff)}."
    )
    groups = {
        "Approved before": before,
        "Approved now, at that rate": equal.approved_counts,
        "Swap-ins at that rate": equal.swap_in_counts,
        "Swap-outs at that rate": equal.swap_out_counts,
    }
    return Section("At an equal approval rate", paragraphs, _groups_table(changes, groups))
