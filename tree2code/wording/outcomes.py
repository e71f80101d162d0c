"""Words how some rows turned out, as cells of a table. Each rate stands beside the counts that give it."""

from collections.abc import Iterable
from dataclasses import dataclass

from tree2code.ir import Model
from tree2code.ir.evidence import Outcomes
from tree2code.wording import words


def has_weights(model: Model) -> bool:
    """Return whether the rows that a model was measured on have weights."""
    data, figures = model.provenance.data, model.evaluation.training
    return bool((figures and figures.weighted) or (data and data.weight))


def combined(parts: Iterable[Outcomes]) -> Outcomes:
    """Return the outcomes of several groups of rows together."""
    parts = list(parts)
    totals = [part.total for part in parts if part.total is not None]
    total = sum(totals) if len(totals) == len(parts) else None
    return Outcomes(sum(part.rows for part in parts), sum(part.weight for part in parts), total)


@dataclass(frozen=True)
class OutcomeColumns:
    """The columns Rows, Share, Bad and Bad rate, for the parts of a `whole`. Weights and regressions have their own."""

    model: Model
    whole: Outcomes
    is_weighted: bool

    @property
    def names(self) -> list[str]:
        """The columns' names."""
        names = ["Rows", "Weight", "Share"] if self.is_weighted else ["Rows", "Share"]
        if self.whole.total is None:
            return names
        if not self.model.classes:
            return [*names, "Actual"]
        if self.model.positive is None:
            return [*names, "Right", "Accuracy"]
        return [*names, "Bad weight" if self.is_weighted else "Bad", "Bad rate"]

    @property
    def weighting_note(self) -> str:
        """The sentence that says that weights count, with a space before it, or "" if the rows have none."""
        return " Shares and rates are of the rows' weights." if self.is_weighted else ""

    def cells(self, part: Outcomes) -> list[str]:
        """Return a cell for each of the columns."""
        cells = [f"{part.rows:,}"]
        if self.is_weighted:
            cells.append(words.rounded(part.weight))
        cells.append(words.percent(part.weight / self.whole.weight))
        if self.whole.total is None:
            return cells
        total = part.total or 0.0
        if not self.model.classes:
            return [*cells, words.rounded(total / part.weight) if part.weight else "none"]
        count = words.rounded(total) if self.is_weighted else f"{total:,.0f}"
        return [*cells, count, words.percent(total / part.weight) if part.weight else "none"]
