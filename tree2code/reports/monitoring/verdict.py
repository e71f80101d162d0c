"""Words the verdict that opens the report: each cause, since when, what it did, and what to do next."""

from collections.abc import Iterator, Sequence

from tree2code.backends.charts import shorten
from tree2code.caller import respell
from tree2code.reports.monitoring.cause_findings import CauseFinding
from tree2code.reports.monitoring.causes import Cause
from tree2code.reports.monitoring.evidence import CLEAR, SUGGESTIVE
from tree2code.reports.monitoring.figure_tables import figure_cells, figure_table, headline_figures
from tree2code.reports.monitoring.next_steps import next_step, step_in_brief
from tree2code.reports.monitoring.outcome_causes import OUTCOME_TESTS
from tree2code.reports.monitoring.setting import Setting
from tree2code.reports.monitoring.unchecked import unchecked
from tree2code.wording import words
from tree2code.wording.section import Section

_MOST_NAMED = 4
_MOST_FINDINGS = 3
_LONGEST_CATEGORY = 40
_FAULT_TITLES = {
    "blank": "Blanks have risen in {}",
    "filled": "Blanks have fallen in {}",
    "special_code": "The use of a special code has changed in {}",
    "new_categories": "New categories have appeared in {}",
    "unit": "The unit of {} seems to have changed",
    "stuck": "Only one value is left in {}",
    "out_of_range": "Values of {} are outside the range that training saw",
}
_TEST_OF_FAULT = {
    "blank": "gaps",
    "filled": "gaps",
    "special_code": "code",
    "new_categories": "new_categories",
    "unit": "values",
    "stuck": "values",
    "out_of_range": "range",
}


def verdict_section(setting: Setting) -> Section:
    """Return the verdict: a line for each cause, what was not checked, and then each cause in full."""
    drift = setting.drift
    if drift.causes:
        lines = [f"{words.count_of(len(drift.alerts), 'alert')}, from {words.count_of(len(drift.causes), 'cause')}."]
    else:
        lines = ["No alerts.", "Nothing that was checked differs from the baseline by more than chance explains."]
    for number, cause in enumerate(drift.causes, 1):
        lines.append(
            f"{number}. {cause_title(setting, cause)}{_when_in_brief(setting, cause)}. {step_in_brief(setting, cause)}"
        )
    lines += headline_figures(setting)
    lines += [f"Not checked: {respell(gap)}" for gap in unchecked(setting)]
    details = [_cause_section(setting, number, cause) for number, cause in enumerate(drift.causes, 1)]
    return Section("Verdict", lines, subsections=details)


def cause_title(setting: Setting, cause: Cause) -> str:
    """Return what a cause is, in a few words."""
    if cause.kind == "groups":
        return "Some groups differ from the baseline, which is of all groups together"
    if cause.kind == "ranking" and cause.level_strength > CLEAR:
        return f"{_outcomes_title(setting, cause)}, and the ranking is weaker"
    if cause.kind == "ranking":
        return "The ranking is weaker than in the baseline"
    if cause.kind == "outcomes":
        return _outcomes_title(setting, cause)
    names = _few([setting.label(column) for column in cause.inputs], "other input")
    if cause.kind == "population":
        return f"The population has moved in {names}" if names else "The mix of scores has moved"
    return _FAULT_TITLES[cause.kind].format(names)


def _outcomes_title(setting: Setting, cause: Cause) -> str:
    figures = cause.figures
    # A faulty feed spoils what is expected, and then only the baseline's own rate is a fair measure.
    usual = setting.drift.performance.baseline.mean_outcome if cause.under_feed_fault else figures.expected_outcome
    if cause.level_strength <= SUGGESTIVE or usual is None or figures.mean_outcome is None:
        return f"Outcomes differ from those expected in some {'rules' if setting.model.is_single_tree else 'bands'}"
    than = "than in the baseline" if cause.under_feed_fault else "than expected"
    is_higher = figures.mean_outcome > usual
    if not setting.model.classes:
        return f"Outcomes are {'higher' if is_higher else 'lower'} {than}"
    is_worse = is_higher if setting.model.positive is not None else not is_higher
    return f"Outcomes are {'worse' if is_worse else 'better'} {than}"


def _few(names: Sequence[str], other: str) -> str:
    """Return some names as a list, in which those past the first few are only counted."""
    if len(names) <= _MOST_NAMED + 1:
        return words.listing(names, "and")
    return words.listing([*names[:_MOST_NAMED], words.count_of(len(names) - _MOST_NAMED, other)], "and")


def _when_in_brief(setting: Setting, cause: Cause) -> str:
    timeline = setting.timeline
    is_in_every_group = not timeline and len(cause.periods) == len(setting.drift.trend)
    if not cause.periods or is_in_every_group or cause.kind == "groups":
        return ""
    if cause.since is not None and cause.ongoing is not False and len(timeline) > 1:
        dated = [period for period in timeline if period in cause.periods]
        first = timeline.index(cause.since)
        if dated == timeline[first : first + len(dated)]:
            return f", since {setting.part_name(cause.since)}"
    return f", in {setting.parts_in_words(cause.periods)}"


def _cause_section(setting: Setting, number: int, cause: Cause) -> Section:
    title = f"Cause {number}: {cause_title(setting, cause)}"
    step = next_step(setting, cause)
    what_to_do = Section("", [f"Next: {respell(step.advice)}", *step.how])
    facts = [_extent(setting, cause), *_facts(setting, cause)]
    if cause.kind == "groups":
        return Section(title, facts, subsections=[what_to_do])
    return Section(title, [*facts, *_shared_periods(setting, cause)], _effects(setting, cause), [what_to_do])


def _extent(setting: Setting, cause: Cause) -> str:
    drift = setting.drift
    alerts = words.count_of(len(cause.alerts), "alert")
    if not drift.trend:
        return f"{alerts}."
    if not cause.periods:
        return f"{alerts}, which only all {'periods' if drift.by_time else 'groups'} together show."
    extent = f"{alerts}. Seen in {setting.parts_in_words(cause.periods)}."
    if cause.since is None or len(drift.trend) == 1:
        return extent
    if cause.since == setting.timeline[0]:
        extent += " It may have begun before these rows."
    if cause.ongoing is None:
        extent += " The last period cannot show whether it goes on, for want of outcomes or of a sound feed."
    return extent


def _facts(setting: Setting, cause: Cause) -> Iterator[str]:
    """Yield what the counts show of a cause."""
    if cause.kind == "groups":
        yield "All the rows together do not show these differences, so the groups may always have had them."
    elif cause.kind in ("outcomes", "ranking"):
        yield from _outcome_facts(setting, cause)
    elif cause.kind == "population":
        yield from _population_facts(setting, cause)
    else:
        yield from _fault_facts(setting, cause)


def _fault_facts(setting: Setting, cause: Cause) -> Iterator[str]:
    model = setting.model
    shown = [finding for finding in cause.findings if finding.kind == _TEST_OF_FAULT[cause.kind]]
    yield from _messages(setting, cause, shown)
    if cause.kind == "new_categories":
        yield from _new_categories(setting, cause)
    if not any(model.input_positions[column] in model.used_features for column in cause.inputs):
        yield f"The model does not use {'it' if len(cause.inputs) == 1 else 'them'}, so no decision has changed by it."
    yield from _consequences(setting, cause)


def _new_categories(setting: Setting, cause: Cause) -> Iterator[str]:
    for column in cause.inputs[:_MOST_FINDINGS]:
        if names := new_categories_in_words(setting, column):
            yield f"New in {setting.label(column)}, in all the rows: {names}."
        elif not setting.origin.has_rows:
            yield (
                f"Totals do not name them. In the database, group the rows by the column {words.quoted(column)} and "
                "count them, or else monitor a file of some of the rows."
            )


def new_categories_in_words(setting: Setting, column: str) -> str:
    """Return an input's commonest new categories with their rows, or nothing if none was counted."""
    new = setting.origin.new_categories.get(column)
    if new is None:
        return ""
    at_least = "" if new.exact else "at least "
    listed = [
        f"{words.quoted(shorten(text, _LONGEST_CATEGORY))} ({at_least}{words.count_of(rows, 'row')})"
        for text, rows in new.commonest
    ]
    if n_others := new.distinct - len(listed):
        other_rows = new.rows - sum(rows for _, rows in new.commonest)
        listed.append(f"{at_least}{n_others:,} more" + (f" ({words.count_of(other_rows, 'row')})" if new.exact else ""))
    return words.listing(listed, "and")


def _population_facts(setting: Setting, cause: Cause) -> Iterator[str]:
    of_inputs = [finding for finding in cause.findings if finding.input]
    yield from _messages(setting, cause, of_inputs or cause.findings)
    if not cause.inputs:
        yield "No input has moved enough by itself to account for this."
    elif len(cause.inputs) == 1:
        yield "No other input has moved with it, so a change in how it is measured would look the same."
    if of_inputs:
        yield from _consequences(setting, cause)


def _consequences(setting: Setting, cause: Cause) -> Iterator[str]:
    """Yield a sentence on the alerts that follow from a change in the inputs, and then the one on decisions."""
    alerts = [setting.drift.alerts[position] for position in cause.alerts]
    kinds = {alert.kind for alert in alerts}
    rules = [f"R{rule}" for rule in sorted({alert.rule for alert in alerts if alert.rule})]
    shifted: list[str] = [kind for kind in ("scores", "predictions", "decisions") if kind in kinds]
    if rules:
        shifted.append(f"the use of rules ({_few(rules, 'other')})")
    if kinds & OUTCOME_TESTS:
        shifted.append("the outcomes" if cause.kind == "population" else "how well the scores fit the outcomes")
    if shifted:
        decisions = [_message(setting, cause, finding) for finding in cause.findings if finding.kind == "decisions"]
        yield " ".join([f"With it go shifts in {words.listing(shifted, 'and')}.", *decisions])


def _outcome_facts(setting: Setting, cause: Cause) -> Iterator[str]:
    findings = [finding for finding in cause.findings if finding.kind != "ranking"]
    if cause.under_feed_fault:
        yield from _messages(setting, cause, [finding for finding in findings if finding.kind == "outcomes"])
        if cause.kind == "ranking":
            yield "The AUC has fallen further than the faulty feed took it in the periods before."
        yield (
            "A faulty feed disturbs the scores in these rows, but does not account for this. "
            "Until it is fixed, the expected figures and the AUC do not measure the model alone."
        )
        return
    if ranking := cause.ranking:
        aucs = f"the AUC is {ranking.auc:.3f}, against {ranking.expected:.3f} expected of such rows"
        if cause.kind == "ranking":
            yield f"The model tells bad rows from good ones less well: {aucs}."
        elif ranking.strength <= SUGGESTIVE:
            yield f"The ranking holds, as far as these rows show: {aucs}."
        else:
            yield f"The ranking may have weakened too, but the rows are too few to tell: {aucs}."
    yield from _messages(setting, cause, findings)


def _message(setting: Setting, cause: Cause, finding: CauseFinding) -> str:
    """Return a finding's message, with the periods that it is about unless they are the cause's."""
    if finding.period is None:
        return finding.message if list(finding.periods) == cause.periods else f"In all the rows: {finding.message}"
    message = f"In {setting.part_name(finding.period)}: {finding.message}"
    if others := [period for period in finding.periods if period != finding.period]:
        message += f" It moved the same way in {setting.parts_in_words(others)}."
    return message


def _messages(setting: Setting, cause: Cause, findings: Sequence[CauseFinding]) -> Iterator[str]:
    yield from (_message(setting, cause, finding) for finding in findings[:_MOST_FINDINGS])
    if len(findings) > _MOST_FINDINGS:
        yield f'The section "Alerts" has {len(findings) - _MOST_FINDINGS:,} more.'


def _shared_periods(setting: Setting, cause: Cause) -> Iterator[str]:
    numbers = [
        str(number)
        for number, other in enumerate(setting.drift.causes, 1)
        if other is not cause and other.kind != "groups" and other.overlaps(cause)
    ]
    if numbers:
        others = f"{'cause' if len(numbers) == 1 else 'causes'} {words.listing(numbers, 'and')}"
        yield f"Some of the same rows are touched by {others}, so the figures are not the work of this cause alone."


def _effects(setting: Setting, cause: Cause) -> list[list[str]]:
    """Return a cause's figures under the baseline's, and those of the period before it if another cause acted there."""
    drift = setting.drift
    lines = [("Baseline", drift.performance.baseline)]
    dated = setting.timeline
    if cause.since is not None and cause.since != dated[0]:
        before = dated[dated.index(cause.since) - 1]
        if any(before in other.periods for other in drift.causes):
            lines.append((f"Just before, in {setting.part_name(before)}", drift.performance.periods[before]))
    lines.append((setting.parts_in_words(cause.periods) or "All rows", cause.figures))
    return figure_table("", [(name, figure_cells(setting, figures)) for name, figures in lines])
