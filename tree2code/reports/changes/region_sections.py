"""Words the regions in which two trees differ: who is newly declined, who is newly referred, and so on.

Every region is either listed, or counted in a sentence that says how many rows it leaves out.
"""

from collections.abc import Iterator, Sequence

from tree2code.reports.changes.phrases import (
    ALL_IN_JSON,
    CountColumns,
    adverse_answer,
    answer_text,
    capitalized,
    conditions_cell,
    newly,
)
from tree2code.reports.changes.results import ChangedRegion, Changes, total
from tree2code.wording import words
from tree2code.wording.section import Section

MAX_REGIONS_LISTED = 500
_Regions = Sequence[ChangedRegion]


def regions_section(changes: Changes) -> Section | None:
    """Return the regions, or None for models that have none."""
    if changes.regions is None:
        return None
    paragraphs = [*_describe_regions(changes, changes.regions), *_describe_other_readings(changes)]
    n_before = 0
    subsections = []
    for title, regions in _groups(changes, changes.regions):
        if regions:
            subsections.append(_group_section(changes, title, regions, n_before))
            n_before += len(regions)
    return Section("Who is affected", paragraphs, subsections=subsections)


def _is_empty(region: ChangedRegion) -> bool:
    return region.counts is not None and not region.counts.rows


def _groups(changes: Changes, regions: _Regions) -> Iterator[tuple[str, _Regions]]:
    """Yield the regions to list, by title. Of those that hold no row, only the newly declining ones are listed."""
    filled = [region for region in regions if not _is_empty(region)]
    if not changes.answers:
        yield "Another value", filled
    for answer in reversed(changes.answers):
        yield capitalized(newly(changes, answer)), [region for region in filled if region.new == answer.new]
    if adverse := adverse_answer(changes):
        title = f"{capitalized(newly(changes, adverse))}, with no row in the data"
        yield title, [region for region in regions if _is_empty(region) and region.new == adverse.new]


def _describe_regions(changes: Changes, regions: _Regions) -> Iterator[str]:
    if not regions:
        equivalent = "The two trees are equivalent: they decide alike on every possible row."
        yield equivalent if changes.same_outputs else f"{equivalent} Their probabilities differ."
        return
    yield f"The two trees decide differently in {words.count_of(len(regions), 'region')}, and nowhere else."
    yield "A row is in a region if it meets every line of its conditions. No row is in two."
    if changes.rounds_fractions:
        yield (
            "In a condition on whole numbers, a fraction counts as the nearest one, and a half rounds down. "
            "A value below all that were seen counts as the lowest."
        )
    adverse = adverse_answer(changes)
    n_unlisted = sum(_is_empty(region) and not (adverse and region.new == adverse.new) for region in regions)
    if n_unlisted:
        unlisted = f"{words.count_of(n_unlisted, 'region')}, with 0 rows"
        if adverse:
            unlisted += f", where no one would be {newly(changes, adverse)}"
        yield f"Not listed: {unlisted}. {ALL_IN_JSON}"


def _describe_other_readings(changes: Changes) -> Iterator[str]:
    if changes.read_otherwise:
        names = words.listing([words.name(name) for name in changes.read_otherwise], "and")
        yield (
            f"That holds for cells which both read alike. Some spellings of {names} (padded, in another "
            "letter case, or a mark for a gap) are known to only one of them."
        )
    if changes.outside_regions:
        rows = words.count_of(changes.outside_regions, "row")
        yield f"In no region: {rows} that moved because the two models read a cell differently."


def _group_section(changes: Changes, title: str, regions: _Regions, n_before: int) -> Section:
    """Return a group's regions as a table. They are numbered on from the `n_before` of the earlier groups."""
    room = max(MAX_REGIONS_LISTED - n_before, 0)
    paragraphs = [f"{_size_text(changes, regions)}."]
    if left_out := regions[room:]:
        paragraphs.append(
            f"Not listed, past the limit of {MAX_REGIONS_LISTED} regions in all: {_size_text(changes, left_out)}. "
            + ALL_IN_JSON
        )
    columns = CountColumns(changes)
    names = [] if _is_empty(regions[0]) else columns.names
    lines = []
    for number, region in enumerate(regions[:room], n_before + 1):
        counts = columns.cells(region.counts) if names else []
        lines.append([str(number), *_move_of(changes, region), *counts, conditions_cell(region.where)])
    return Section(title, paragraphs, [["Region", "From", "To", *names, "Conditions"], *lines] if lines else [])


def _move_of(changes: Changes, region: ChangedRegion) -> tuple[str, str]:
    was, now = answer_text(changes, region.old), answer_text(changes, region.new)
    if not changes.answers and was == now:  # two values that differ only in later digits
        now = "slightly more" if float(region.new) > float(region.old) else "slightly less"
    return was, now


def _size_text(changes: Changes, regions: _Regions) -> str:
    text = words.count_of(len(regions), "region")
    if changes.rows is None:
        return text
    return f"{text}, with {words.count_of(total(region.counts for region in regions).rows, 'row')}"
