"""Words how a model treats the groups of protected columns, for the rule sheet and for `evaluate`.

It states figures. Whether they are lawful is for the reader to judge, so nothing here passes or fails.
"""

from collections.abc import Collection, Iterator, Sequence

from tree2code.ir import Model
from tree2code.ir.fairness import (
    BLANK_GROUP,
    FEWEST_COMPARED_ROWS,
    MOST_COMPARED,
    SMALL_GROUP_ROWS,
    Bounds,
    Count,
    Fairness,
    GapLine,
    ProtectedGroup,
    Ratio,
)
from tree2code.ir.regions import regions
from tree2code.wording import words
from tree2code.wording.conditions import condition_in_words, if_lines
from tree2code.wording.section import Section

_MOST_PROXIES = 15
_MOST_MISJUDGED = 3  # groups that page one names
_FOUR_FIFTHS = 0.8
_VERBS = {"decline": "declines", "refer": "refers"}


def fairness_section(model: Model, fairness: Sequence[Fairness]) -> Section:
    """Return the section "Fair lending". It explains the figures once, and has a subsection for each column."""
    columns = [_column_section(model, column) for column in fairness]
    return Section("Fair lending", list(_explanations(model, fairness)), subsections=columns)


def fairness_headlines(model: Model, fairness: Sequence[Fairness]) -> list[str]:
    """Return what stands out, for the sheet's first page: each ratio under four fifths, and each misjudged risk."""
    headlines, unremarkable = [], []
    for column in fairness:
        ratios = [group.to_reference.value for group in column.groups[1:] if group.to_reference]
        if ratios and min(ratios) >= _FOUR_FIFTHS:
            unremarkable.append((min(ratios), words.name(column.column)))
        else:
            headlines.append(f"{_column_title(column)}: {_headline(model, column)}.")
    if unremarkable:
        names = words.listing(list(dict.fromkeys(name for _, name in unremarkable)), "and")
        comparisons = "other comparisons" if headlines else "comparisons"
        rates = "approval rates" if model.decisions else "approval rates, by the cut-off alone,"
        headlines.append(f"In the {comparisons} by {names}, the lowest ratio of {rates} is {min(unremarkable)[0]:.3f}.")
    misjudged = [
        f"{words.name(column.column)} {_name(group)} ({column.sample})"
        for column in fairness
        for group in column.groups
        if group.outcomes and group.outcomes.side_of_expected
    ]
    if misjudged:
        more = [f"{len(misjudged) - _MOST_MISJUDGED:,} more"] if len(misjudged) > _MOST_MISJUDGED else []
        groups = words.listing([*misjudged[:_MOST_MISJUDGED], *more], "and")
        headlines.append(f"The bad rate differs clearly from what the model expects in {groups}.")
    return headlines


def _headline(model: Model, fairness: Fairness) -> str:
    reference, *others = fairness.groups
    if not others:
        return f"every row is in one group, {_name(reference)}, so there is nothing to compare"
    approves = "the model approves" if model.decisions else "the cut-off alone approves"
    lowest = min([group for group in others if not group.is_small] or others, key=lambda group: group.approval_rate)
    if lowest.to_reference is None:
        return f"{approves} no row of any group with a stated value"

    clauses = [
        f"{approves} {_rate_with_counts(fairness, lowest)} and {_rate_with_counts(fairness, reference)}, "
        f"a ratio of {_ratio_cell(lowest.to_reference, '95% interval ')}"
    ]
    if lowest.to_reference.value < _FOUR_FIFTHS:
        clauses.append("that is under the customary four fifths")
    if small := [_name(group) for group in (lowest, reference) if group.is_small]:
        clauses.append(f"{_group_list(small)} {'is' if len(small) == 1 else 'are'} small")
    if lowest.to_benchmark and lowest.to_benchmark.interval:
        benchmark = _rate_with_counts(fairness, fairness.benchmark_group)
        clauses.append(f"against {benchmark} the ratio is {_ratio_cell(lowest.to_benchmark)}")
    if n_lower := sum(group.approval_rate < lowest.approval_rate for group in others):
        clauses.append(f"the rate is lower still in {words.count_of(n_lower, 'small group')}")
    return "; ".join(clauses)


def _rate_with_counts(fairness: Fairness, group: ProtectedGroup) -> str:
    counts = f"{_amount(fairness, group.approved)} of {_amount(fairness, group.size)}"
    by_weight = " by weight" if fairness.weighted else ""
    return f"{words.percent(group.approval_rate)} of group {_name(group)} ({counts}{by_weight})"


def _explanations(model: Model, fairness: Sequence[Fairness]) -> Iterator[str]:
    yield (
        "These figures compare the groups of each protected column. They show where the groups' results differ. "
        "They do not show whether a difference is justified or lawful. Each table is taken whole, with any rows that "
        "the model was trained on."
    )
    if model.decisions:
        yield "Approval is the final decision, after overrides. A referred row is not approved."
    else:
        adverse = words.literal(model.classes[model.positive or 0])
        yield (
            "The model has no policy that decides, so approval is by the cut-off alone: a row counts as approved "
            f"unless the model predicts that {words.target(model)} is {adverse}."
        )
    yield (
        "A group's ratio is its approval rate divided by the highest. By custom a ratio under 0.8, or four fifths, "
        "is looked into. That is a custom only, and a higher ratio settles nothing. Ranges are 95% intervals."
    )
    if any(column.weighted for column in fairness):
        yield (
            "Where the rows are weighted, rates are shares of the weight. Intervals then rest on the effective rows: "
            "as many rows of equal weight as would be the same evidence."
        )


def _column_title(fairness: Fairness) -> str:
    return f"Groups by {words.name(fairness.column)} ({fairness.sample})"


def _column_section(model: Model, fairness: Fairness) -> Section:
    compared = [group for group in fairness.groups if group.gap is not None]
    parts = [_refusals_section(fairness)] if any(group.referred.rows for group in fairness.groups) else []
    parts.append(_calibration_section(fairness))
    parts += [_gap_section(model, fairness, group) for group in compared]
    if rules := {line.cause.number for group in compared for line in group.gap or () if line.cause.kind == "rule"}:
        parts.append(_rules_section(model, rules))
    if compared and fairness.inputs:
        parts.append(_proxies_section(model, fairness, compared))
    return Section(_column_title(fairness), list(_column_notes(fairness)), _approval_table(fairness), parts)


def _column_notes(fairness: Fairness) -> Iterator[str]:
    reference, benchmark = fairness.reference, fairness.benchmark_group
    if len(fairness.groups) == 1:
        yield "Every row is in one group, so there is nothing to compare."
    elif not reference.approval_rate:
        yield "No group with a stated value has an approval, so there are no ratios."
    else:
        among = " of the groups with a value" if fairness.groups[-1].name == BLANK_GROUP else ""
        yield f"Group {_name(reference)} has the highest approval rate{among}."
    if fairness.own_input:
        yield "The model uses this column as an input."
    rows = "effective rows" if fairness.weighted else "rows"
    if any(group.is_small for group in fairness.groups):
        yield f"A group that is marked small has under {SMALL_GROUP_ROWS} {rows}, so its figures are rough."
    if benchmark is not reference:
        why = "the largest" if benchmark.is_small else "the one with the highest rate of those that are not small"
        yield (
            f"Group {_name(reference)} is small, and may be on top by chance. So the groups are also compared with "
            f"{why}, {_name(benchmark)}. The gaps and the stand-ins below are against that group."
        )
    if len(fairness.groups) > 1 and fairness.groups[-1].name == BLANK_GROUP:
        yield f"{BLANK_GROUP} holds the rows with no value. It never counts as the highest, so its ratio can exceed 1."
    if n_left_out := sum(group.gap is None and group is not benchmark for group in fairness.groups):
        yield (
            f"Gaps and stand-ins are not given for {words.count_of(n_left_out, 'group')}. They are given for up to "
            f"{MOST_COMPARED} groups of {FEWEST_COMPARED_ROWS} {rows} or more: those with the lowest rates that are "
            "not small, and then the largest."
        )
    if fairness.weightless_rows:
        yield f"Left out for having no weight: {words.count_of(fairness.weightless_rows, 'row')}."


def _approval_table(fairness: Fairness) -> list[list[str]]:
    header = ["Group", "Rows", "Approved", "Approval rate", "Ratio to the highest"]
    if fairness.weighted:
        header[2:3] = ["Effective rows", "Weight", "Approved weight"]
    if fairness.benchmark:
        header.append(f"Ratio to {_name(fairness.benchmark_group)}")
    table = [header]
    for group in fairness.groups:
        row = [f"{_name(group)}, small" if group.is_small else _name(group), f"{group.size.rows:,}"]
        if fairness.weighted:
            row += [f"{group.effective_rows:,.0f}", _amount(fairness, group.size)]
        row += [_amount(fairness, group.approved), _rate_with_interval(group.approval_rate, group.interval)]
        row.append(_ratio_cell(group.to_reference))
        if fairness.benchmark:
            row.append(_ratio_cell(group.to_benchmark))
        if fairness.weighted:  # the table is wide, so each interval goes under its figure
            row[1:] = [cell.replace(" (", "\n(") for cell in row[1:]]
        table.append(row)
    return table


def _refusals_section(fairness: Fairness) -> Section:
    table = [["Group", "Weight" if fairness.weighted else "Rows", "Referred", "Declined"]]
    for group in fairness.groups:
        parts = [_part_cell(fairness, group, part) for part in (group.referred, group.declined)]
        table.append([_name(group), _amount(fairness, group.size), *parts])
    return Section("Referred and declined", table=table)


def _calibration_section(fairness: Fairness) -> Section:
    title = "Calibration by group"
    unit = "Weight" if fairness.weighted else "Rows"
    table = [["Group", f"{unit} with an outcome", "Expected bad", "Actual bad", "Expected rate", "Actual rate"]]
    too_high, too_low, without_outcomes = [], [], []
    for group in fairness.groups:
        outcomes = group.outcomes
        if outcomes is None:
            without_outcomes.append(_name(group))
            continue
        expected = words.rounded(outcomes.expected_bad) if fairness.weighted else _expected_rows(outcomes.expected_bad)
        counts = [_amount(fairness, outcomes.known), expected, _amount(fairness, outcomes.bad)]
        rates = [words.percent(outcomes.expected_rate), _rate_with_interval(outcomes.actual_rate, outcomes.interval)]
        table.append([_name(group), *counts, *rates])
        if outcomes.side_of_expected == "above":
            too_high.append(_name(group))
        elif outcomes.side_of_expected == "below":
            too_low.append(_name(group))
    if len(table) == 1:
        return Section(title, ["The rows have no outcomes, so this cannot be measured."])

    paragraphs = []
    for names, verb, side in ((too_high, "overstates", "above"), (too_low, "understates", "below")):
        if names:
            paragraphs.append(
                f"The model {verb} the risk of {_group_list(names)}: the expected bad rate is {side} the interval of "
                "the actual one."
            )
    if not paragraphs:
        paragraphs.append("Each group's expected bad rate lies within the interval of its actual one.")
    if without_outcomes:
        paragraphs.append(f"No row of {_group_list(without_outcomes)} has an outcome.")
    return Section(title, paragraphs, table)


def _expected_rows(amount: float) -> str:
    return f"{amount:.1f}" if amount < 999.95 else f"{amount:,.0f}"


def _gap_section(model: Model, fairness: Fairness, group: ProtectedGroup) -> Section:
    benchmark = fairness.benchmark_group
    title = f"What drives the gap between {_name(group)} and {_name(benchmark)}"
    if not group.gap:
        return Section(title, ["Every row of both groups is approved, so there is no gap."])
    gap = benchmark.approval_rate - group.approval_rate
    side = "below" if gap > 0 else "above"
    comparison = f"{abs(100 * gap):.1f} points {side}" if gap else "the same as"
    paragraph = (
        f"The approval rate of {_name(group)} is {comparison} that of {_name(benchmark)}. Each line gives the share "
        "of each group that it keeps from approval. The differences add up to the gap, apart from rounding."
    )
    table = [["Not approved by", f"Of {_name(group)}", f"Of {_name(benchmark)}", "Difference in points"]]
    for line in group.gap:
        shares = [_part_cell(fairness, group, line.in_group), _part_cell(fairness, benchmark, line.in_benchmark)]
        table.append([_line_name(model, line), *shares, _points(fairness.gap_share(group, line))])
    totals = [_part_cell(fairness, each, _not_approved(each)) for each in (group, benchmark)]
    return Section(title, [paragraph], [*table, ["All", *totals, _points(gap)]])


def _not_approved(group: ProtectedGroup) -> Count:
    return Count(group.referred.rows + group.declined.rows, group.referred.weight + group.declined.weight)


def _line_name(model: Model, line: GapLine) -> str:
    cause = line.cause
    verbs = " or ".join(_VERBS[verdict] for verdict in line.verdicts)
    if cause.kind == "rule":
        return f"R{cause.number}, which {verbs}"
    if cause.kind == "override":
        assert model.policy and cause.number
        reason = model.policy.overrides[cause.number - 1].reason
        return f"Override P{cause.number}, which {verbs}" + (f"\n{words.quoted(reason)}" if reason else "")
    if cause.kind == "reason":
        return f"The model, which {verbs} with the first reason\n{words.quoted(cause.name or '')}"
    if cause.kind == "input":
        return f"The cut-off, where {_input_name(model, cause.name or '')} adds most risk"
    if cause.kind == "score":
        return "The cut-off, with no input singled out"
    return f"The {cause.number} others, together"


def _rules_section(model: Model, numbers: Collection[int | None]) -> Section:
    conditions_of_rule = {}
    for node, region in regions(model.features, model.only_tree):
        if (number := int(model.rule_numbers[node])) in numbers:
            conditions = [condition_in_words(model, index, condition) for index, condition in region.items()]
            conditions_of_rule[number] = "\n".join(if_lines(conditions)) if conditions else "Always"
    rows = [[f"R{number}", conditions_of_rule[number]] for number in sorted(conditions_of_rule)]
    return Section("The rules that are named above", table=[["Rule", "Conditions"], *rows])


def _proxies_section(model: Model, fairness: Fairness, compared: Sequence[ProtectedGroup]) -> Section:
    by_group = [group.proxy_aucs or () for group in compared]
    aucs_of_input = dict(zip(fairness.inputs, zip(*by_group, strict=True), strict=True))
    strongest_first = sorted(aucs_of_input, key=lambda name: -max(aucs_of_input[name]))
    table = [["Input", *(f"AUC for {_name(group)}" for group in compared)]]
    for name in strongest_first[:_MOST_PROXIES]:
        note = " (the column itself)" if name == fairness.own_input else ""
        table.append([_input_name(model, name) + note, *map(_decimals, aucs_of_input[name])])
    paragraphs = [
        f"How well each input, alone, tells a group from {_name(fairness.benchmark_group)}, strongest first. This AUC "
        "is about the groups and not the outcome: 0.5 means that the input says nothing of the group, and 1 that it "
        "gives the group away. Several inputs together can say more."
    ]
    if others := strongest_first[_MOST_PROXIES:]:
        highest = _decimals(max(aucs_of_input[others[0]]))
        paragraphs.append(f"Not listed: {words.count_of(len(others), 'input')} with an AUC of at most {highest}.")
    return Section(f"Inputs that stand in for {words.name(fairness.column)}", paragraphs, table)


def _input_name(model: Model, column: str) -> str:
    return words.input_name(model, model.input_positions[column])


def _name(group: ProtectedGroup) -> str:
    return group.name if group.name == BLANK_GROUP else words.quoted(group.name)


def _group_list(names: Sequence[str]) -> str:
    return f"{'group' if len(names) == 1 else 'groups'} {words.listing(names, 'and')}"


def _amount(fairness: Fairness, count: Count) -> str:
    """Return what rates are worked out from: the weight of some rows, or without weights their number."""
    return words.rounded(count.weight) if fairness.weighted else f"{count.rows:,}"


def _part_cell(fairness: Fairness, group: ProtectedGroup, part: Count) -> str:
    return f"{_amount(fairness, part)} ({words.percent(group.share(part))})"


def _rate_with_interval(rate: float, interval: Bounds) -> str:
    return f"{words.percent(rate)} ({' to '.join(map(words.percent, interval))})"


def _ratio_cell(ratio: Ratio | None, interval_label: str = "") -> str:
    if ratio is None:
        return "none"
    return "1" if ratio.interval is None else f"{_decimals(ratio.value)} ({interval_label}{_span(ratio.interval)})"


def _span(interval: Bounds) -> str:
    return " to ".join(map(_decimals, interval))


def _decimals(figure: float) -> str:
    """Return a ratio or an AUC with three decimals. One just under the customary 0.8 is not rounded up to it."""
    if 0.7995 <= figure < 0.8:
        return "0.799"
    return f"{figure:.3f}" if figure < 9.9995 else words.rounded(figure)


def _points(share: float) -> str:
    points = round(100 * share, 1)
    return f"{points:+.1f}" if points else "0.0"
