"""What a report knows besides the totals: where the model and the rows came from, and what to call things."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from tree2code.backends.rendering import one_line
from tree2code.ir import Model
from tree2code.ir.metadata import Totals
from tree2code.reports.monitoring.drift import Drift
from tree2code.reports.monitoring.new_categories import NewCategories
from tree2code.reports.monitoring.periods import BLANK, timeline_of
from tree2code.wording import words

_MOST_RUNS_LISTED = 4


@dataclass(frozen=True)
class Origin:
    """Where the rows came from, and what reading them showed."""

    name: str  # in words, such as "the table loans"
    file: str | None = None  # if they are a file that another command can read
    is_totals: bool = False  # only the counting query's result was given
    has_rows: bool = False  # the rows were read here, and not in a database
    has_outcome_column: bool = False
    new_categories: Mapping[str, NewCategories] = field(default_factory=dict)  # by column


@dataclass(frozen=True)
class Setting:
    """A batch's drift, with all that is needed to put it in words."""

    model: Model
    totals: Totals  # of the whole batch
    drift: Drift
    origin: Origin
    model_file: str | None = None
    by: str | None = None
    target: str | None = None  # if the user named the column of outcomes

    def label(self, column: str) -> str:
        """Return what an input is called."""
        return words.input_name(self.model, self.model.input_positions[column])

    @property
    def part_heading(self) -> str:
        """What heads a list of the periods or the groups."""
        if self.drift.by_time:
            return "Period"
        if self.by in self.model.input_positions:
            return self.label(self.by or "")
        return words.name(self.by) if self.by else "Group"

    @property
    def timeline(self) -> list[str]:
        """The periods in the order of time. Groups have none."""
        return timeline_of([point.period for point in self.drift.trend], self.drift.by_time)

    def part_name(self, label: str) -> str:
        """Return what a period or a group is called: "2025-04", or "SEX 1"."""
        if label == BLANK:
            return "(no period)" if self.drift.by_time else f"{self.part_heading} {BLANK}"
        if self.drift.by_time and not (label.isdecimal() and len(label) < len("2025")):
            return one_line(label)
        return f"{self.part_heading} {one_line(label)}"

    def parts_in_words(self, labels: Sequence[str]) -> str:
        """Return some periods, with each unbroken run as a range, or some groups. If they are many, count the last."""
        runs = [[label] for label in labels]
        if self.drift.by_time:
            chosen = set(labels)
            runs = [list(run) for is_chosen, run in groupby(self.timeline, chosen.__contains__) if is_chosen]
            if BLANK in chosen:
                runs.append([BLANK])
        listed = [
            self.part_name(run[0]) if len(run) == 1 else f"{self.part_name(run[0])} to {self.part_name(run[-1])}"
            for run in runs[:_MOST_RUNS_LISTED]
        ]
        if n_others := sum(map(len, runs[_MOST_RUNS_LISTED:])):
            listed.append(words.count_of(n_others, "other period" if self.drift.by_time else "other group"))
        return words.listing(listed, "and")

    @property
    def is_baseline_flattering(self) -> bool:
        """Whether the baseline's outcomes are, as far as is known, of the rows that the model was fitted on."""
        data = self.model.provenance.data
        return self.model.evaluation.holdout is None and (data is None or data.role in ("training", "calibration"))
