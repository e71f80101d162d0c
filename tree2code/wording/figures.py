"""Words the figures that say how well a model fits some rows."""

from tree2code.ir.metadata import Figures
from tree2code.wording.words import rounded


def figures_text(figures: Figures) -> str:
    """Return the figures on one line, as in "1,000 rows, AUC 0.8125, accuracy 0.9, Brier score 0.08"."""
    rows = f"{figures.rows:,} weighted rows" if figures.weighted else f"{figures.rows:,} rows"
    measures = {
        "R-squared": figures.r2,
        "RMSE": figures.rmse,
        "MAE": figures.mae,
        "AUC": figures.auc,
        "accuracy": figures.accuracy,
        "Brier score": figures.brier,
    }
    return ", ".join([rows, *(f"{name} {rounded(value)}" for name, value in measures.items() if value is not None)])
