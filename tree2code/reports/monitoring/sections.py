"""The sections of the monitoring report, which the text, the HTML page and a notebook all show."""

from collections import defaultdict
from collections.abc import Callable

from tree2code.backends.rendering import one_line, summary
from tree2code.ir.document import model_id
from tree2code.ir.metadata import WatchedInput
from tree2code.reports.monitoring.baselines import baselines_of
from tree2code.reports.monitoring.causes import Cause
from tree2code.reports.monitoring.drift import FigurePair
from tree2code.reports.monitoring.figure_tables import figures_section
from tree2code.reports.monitoring.setting import Setting
from tree2code.reports.monitoring.shifts import Shift
from tree2code.reports.monitoring.totals import ROWS, input_bins
from tree2code.reports.monitoring.verdict import cause_title, new_categories_in_words, verdict_section
from tree2code.wording import words
from tree2code.wording.section import Section


def lead_line(setting: Setting) -> str:
    """Return the sentences that say which rows were compared with which model."""
    model = setting.model
    names = [one_line(setting.model_file)] if setting.model_file else []
    if model.policy and model.policy.name:
        names.append(words.quoted(model.policy.name))
    name = ", ".join([*names, f"model {model_id(model)}"])
    description, _ = summary(model)
    rows = words.count_of(setting.drift.rows, "row")
    return f"Monitoring of {one_line(setting.origin.name)} ({rows}) against the baseline of {name}. {description}"


def drift_sections(setting: Setting) -> list[Section]:
    """Return the verdict, the figures, the alerts, and each input's figures and special codes."""
    sections = [verdict_section(setting), figures_section(setting), _alerts_section(setting), _inputs_section(setting)]
    if any(figures.special_codes for figures in setting.drift.inputs):
        sections.append(_codes_section(setting))
    return sections


def _alerts_section(setting: Setting) -> Section:
    drift = setting.drift
    method = [
        f"{words.count_of(drift.tests, 'test')} were run. A shift's strength is how many times larger it is than the "
        f"usual difference by chance, its standard error. One of over {drift.limit:.1f} is an alert."
    ]
    if drift.alerts and len(drift.trend) > 1:
        part = "period" if drift.by_time else "group"
        method.append(f"Where one thing moved in more than one {part}, its line gives the strongest alert.")
    by_cause = [
        Section(f"Of cause {number}: {cause_title(setting, cause)}", table=_alerts_table(setting, cause))
        for number, cause in enumerate(drift.causes, 1)
    ]
    return Section("Alerts", method, subsections=by_cause)


def _alerts_table(setting: Setting, cause: Cause) -> list[list[str]]:
    drift = setting.drift
    by_subject: defaultdict[str, list[Shift]] = defaultdict(list)
    for position in cause.alerts:
        by_subject[drift.alerts[position].subject].append(drift.alerts[position])
    table = [["", "Strength", "What moved"]]
    for alerts in sorted(by_subject.values(), key=lambda alerts: -max(alert.strength for alert in alerts)):
        strongest = max(alerts, key=lambda alert: alert.strength)
        periods = [alert.period for alert in alerts if alert.period is not None]
        message = strongest.message
        if strongest.period is not None:
            message = f"{setting.part_name(strongest.period)}: {message}"
        if len(periods) > 1:
            message += f" ({words.count_of(len(periods), 'alert')}: {setting.parts_in_words(periods)}.)"
        table.append(["ALERT", f"{strongest.strength:.1f}", message])
    return table


def _inputs_section(setting: Setting) -> Section:
    drift = setting.drift
    table = [["Input", "Column", "PSI", "Blank", "Mean", "Spread", "Rows new or out of range"]]
    notes = ["From the baseline to all these rows. The spread is the standard deviation."]
    for figures in drift.inputs:
        label, column = setting.label(figures.input), words.name(figures.input)
        row = [
            label,
            "" if column == label else column,
            f"{drift.psi[figures.input]:.3f}",
            _describe_change(figures.missing, words.percent),
            _describe_change(figures.mean, words.rounded),
            _describe_change(figures.spread, words.rounded),
            f"{figures.new_or_out_of_range:,}",
        ]
        table.append(row)
        if new := new_categories_in_words(setting, figures.input):
            notes.append(f"New in {label}: {new}.")
    if not any(column for _, column, *_ in table[1:]):
        table = [[label, *figures] for label, _, *figures in table]
    alerted = {alert.input for alert in drift.alerts if alert.kind in ("values", "new_categories")}
    moved_categories = [
        _categories_section(setting, watched)
        for watched in baselines_of(setting.model).watched
        if not watched.edges and setting.model.features[watched.input].name in alerted
    ]
    return Section("Inputs", notes, table, moved_categories)


def _categories_section(setting: Setting, watched: WatchedInput) -> Section:
    """Return the share of the rows in each of an input's categories, with those that moved most first."""
    model = setting.model
    categories = model.features[watched.input].categories
    names = [*(words.literal(categories[code]) for code in watched.categories), "Rarer ones", "New ones", "Blank"]
    before, after = (
        input_bins(watched).read(totals) / totals[ROWS] for totals in (baselines_of(model).totals, setting.totals)
    )
    shares = [line for line in zip(names, before.tolist(), after.tolist(), strict=True) if line[1] or line[2]]
    table = [("Category", "Baseline", "These rows")]
    for name, old, new in sorted(shares, key=lambda line: -abs(line[2] - line[1])):
        table.append((name, words.percent(old), words.percent(new)))
    return Section(f"Share of the rows by {words.input_name(model, watched.input)}", table=table)


def _codes_section(setting: Setting) -> Section:
    table = [("Input", "Code", "Share of the rows")]
    for figures in setting.drift.inputs:
        for code, shares in figures.special_codes.items():
            table.append((setting.label(figures.input), code, _describe_change(shares, words.percent)))
    note = "From the baseline to all these rows. No code counts toward a mean, a spread or a range."
    return Section("Special codes", [note], table)


def _describe_change(pair: FigurePair | None, format_figure: Callable[[float], str]) -> str:
    """Return a pair of figures as in "28 to 43.75", or nothing if the input has no such figures."""
    if pair is None:
        return ""
    return " to ".join("none" if figure is None else format_figure(figure) for figure in pair)
