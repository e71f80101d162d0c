"""Says what monitoring could not check, and how to have it checked."""

from collections.abc import Iterator

from tree2code.reports.monitoring.outcomes import MIN_ROWS_OF_A_CLASS
from tree2code.reports.monitoring.setting import Setting
from tree2code.wording import words

_MOST_NAMED = 5


def unchecked(setting: Setting) -> list[str]:
    """Return a few sentences on each thing that was not checked."""
    model, drift = setting.model, setting.drift
    gaps = list(_unchecked_outcomes(setting))
    watched = {figures.input for figures in drift.inputs}
    if others := [setting.label(feature.name) for feature in model.features if feature.name not in watched]:
        if len(others) > _MOST_NAMED:
            others[_MOST_NAMED:] = [words.count_of(len(others) - _MOST_NAMED, "other input")]
        gaps.append(f"{words.listing(others, 'and')}. The baseline does not watch every input.")
    if model.evaluation.decisions_outdated:
        gaps.append("Decisions. The baseline counted them as an older version made them: run `import --data` again.")
    if not drift.alerts and (points := _smallest_visible_change(setting)):
        gaps.append(
            f"Small changes. With these rows, the bad rate must move by about {points} percentage points for an alert."
        )
    if setting.by and not drift.trend:
        gaps.append(f"Changes over time. The column {words.quoted(setting.by)} has no values.")
    elif not drift.by_time:
        gaps.append("Changes over time. A short fault can hide in the whole: give --by a column of days or months.")
    return gaps


def _smallest_visible_change(setting: Setting) -> str | None:
    """Return the change of the whole batch's bad rate that would reach the limit, in percentage points."""
    performance = setting.drift.performance
    rate = performance.baseline.bad_rate
    if not rate or not performance.batch.known:
        return None
    variance = rate * (1 - rate) * (1 / performance.baseline.known + 1 / performance.batch.known)
    change = min(setting.drift.limit * variance**0.5, 1 - rate)
    return words.rounded(float(f"{100 * change:.2g}"))


def _unchecked_outcomes(setting: Setting) -> Iterator[str]:
    model, drift = setting.model, setting.drift
    performance = drift.performance
    batch = performance.batch
    if not batch.known:
        yield f"Outcomes. {_why_no_outcomes(setting)}"
        return
    if not performance.baseline.known:
        yield "Outcomes. The baseline has none: give `import --data` rows that have them."
        return
    if batch.known < batch.rows:
        lacking = [label for label, figures in performance.periods.items() if not figures.known]
        where = f" There is none in {setting.parts_in_words(lacking)}." if lacking else ""
        yield f"The outcomes of {batch.rows - batch.known:,.0f} of the {batch.rows:,.0f} rows, which are blank.{where}"
    if performance.selective_outcomes:
        yield (
            "The bad rate of all applicants. The approved rows have an outcome far more often than the others, so the "
            "bad rate and the AUC are compared only with what is expected of such rows."
        )
    if any(cause.under_feed_fault for cause in drift.causes):
        yield "How well the model itself does, in the rows whose scores a faulty feed disturbs."
    if model.positive is None:
        yield "The ranking. It is tested only for a model of two classes."
    elif not performance.ranking_tested:
        yield f"The ranking. It takes {MIN_ROWS_OF_A_CLASS} bad rows and as many good ones, here and in the baseline."


def _why_no_outcomes(setting: Setting) -> str:
    origin = setting.origin
    column = setting.target or setting.model.target
    if origin.has_outcome_column:
        return "Their column is blank in every row."
    if origin.is_totals:
        return "The totals have none: give --target with --emit-sql, and run the new query."
    if column is None:
        return "The model does not name their column: name it with --target."
    return f"There is no column {words.quoted(column)}. If it has been renamed, give its new name with --target."
