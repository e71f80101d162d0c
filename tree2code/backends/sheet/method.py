"""Words the sheet's section on how the model was made: its holdout, its search, its calibration and its settings."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tree2code.analysis.counting import sample_role
from tree2code.backends.charts import Chart
from tree2code.backends.sheet.calibration_chart import calibration_chart
from tree2code.backends.sheet.settings import settings_table
from tree2code.backends.sheet.validation_curves import validation_curves
from tree2code.ir import Model
from tree2code.ir.metadata import Calibration
from tree2code.wording import words
from tree2code.wording.holdout import holdout_sentence
from tree2code.wording.section import Section
from tree2code.wording.sizes import size_table

_CALIBRATIONS = {"platt": "Platt scaling", "isotonic": "isotonic regression"}
_METHODS = {
    "guided": (
        "The splits were found by a guided search. A boosted model was first fitted to the training rows, to tell "
        "pattern from chance. The search then tried several splits at each node, finished the tree after each, and "
        "kept the tree that did best against that model's estimates. The boosted model saw no holdout row. It is no "
        "part of these rules, and none of their figures comes from it."
    ),
    "cart": "The splits were found by CART, which each time split the rule whose best split gained most.",
}


@dataclass(frozen=True)
class ChartedSection(Section):
    """A section that in HTML ends with charts."""

    charts: Sequence[Chart] = ()


def method_section(model: Model) -> Section | None:
    """Return the section, or None if the model records nothing of how it was made."""
    paragraphs, settings = list(_sentences(model)), settings_table(model)
    budget = _budget_section(model)
    charts = [*validation_curves(model), calibration_chart(model)] if model.is_single_tree else []
    if not (paragraphs or settings or any(charts)):
        return None
    subsections = [budget] if budget else []
    return ChartedSection(
        "How the model was made", paragraphs, settings, subsections, charts=list(filter(None, charts))
    )


def _sentences(model: Model) -> Iterator[str]:
    if holdout := holdout_sentence(model):
        yield holdout
    if model.provenance.calibration:
        yield _calibration_sentence(model, model.provenance.calibration)


def _calibration_sentence(model: Model, calibration: Calibration) -> str:
    if calibration.method == "refresh":
        table = words.quoted(calibration.table) if calibration.table else "the rows of a refresh"
        return f"The rules' own rates in {table} have taken the place of calibration."
    if calibration.out_of_fold:
        rows = "out-of-fold predictions for the rows that the tree was grown on"
    elif sample_role(model) == "calibration" or model.provenance.is_recounted_on_data:
        rows = f"the {sample_role(model)} rows, so the figures on those rows flatter its fit"
    elif calibration.before or sample_role(model) == "sample":
        rows = words.quoted(calibration.table) if calibration.table else "earlier rows"
    else:  # only in a format 1 file
        rows = "the holdout, which flatters its fit"
    return f"Probabilities were calibrated, by {_CALIBRATIONS[calibration.method]}, on {rows}."


def _budget_section(model: Model) -> Section | None:
    """Return how the tree was found and how other budgets would do, or None if it was not grown to a budget."""
    settings = model.provenance.settings
    if settings is None or settings.max_leaf_nodes is None:
        return None
    limits = (
        f"The tree was asked to have at most {settings.max_leaf_nodes:,} rules, "
        f"each with at least {words.count_of(settings.min_samples_leaf, 'training row')}."
    )
    paragraphs = [f"{limits} {_METHODS[settings.search]}"]
    if model.provenance.history:
        paragraphs.append("That was before the changes in its history.")
    if curve := model.provenance.size_curve:
        paragraphs.append(
            f"The table compares budgets. For each, the search was run again without some of the training rows, and "
            f"measured on those: {curve.sizes[0].figures.rows:,} rows in {words.count_of(curve.folds, 'fold')}. These "
            "trees learn from fewer rows than the real one, and have no calibration, so their figures are not its own."
        )
    return Section("How the tree was found", paragraphs, size_table(model))
