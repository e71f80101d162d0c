"""Words how quality moves with the number of rules, for `train` and for the rule sheet."""

from tree2code.ir import Model
from tree2code.ir.metadata import Figures
from tree2code.wording.words import rounded


def leading_figures(figures: Figures) -> dict[str, float]:
    """Return the two figures by which sizes are compared, by name, the more telling one first."""
    measures = {"R-squared": figures.r2, "RMSE": figures.rmse, "AUC": figures.auc}
    if figures.auc is None:
        measures["Accuracy"] = figures.accuracy
    measures["Brier score"] = figures.brier
    return {name: value for name, value in measures.items() if value is not None}


def size_table(model: Model) -> list[tuple[str, ...]]:
    """Return a header, and a row for each budget that was measured. It is empty if the model has no such figures."""
    curve, settings = model.provenance.size_curve, model.provenance.settings
    if curve is None or settings is None:
        return []
    table = [("Rules", *leading_figures(curve.sizes[0].figures))]
    for size in curve.sizes:
        rules = f"{size.rules:,} (chosen)" if size.rules == settings.max_leaf_nodes else f"{size.rules:,}"
        table.append((rules, *map(rounded, leading_figures(size.figures).values())))
    return table
