"""Words the sheet's section Importances."""

from tree2code.analysis.counting import sample_role
from tree2code.ir import Model
from tree2code.wording import words
from tree2code.wording.section import Section


def importances_section(model: Model) -> Section | None:
    """Return each input's share of the gain, from the largest down, unless the model lacks them or has its effects."""
    provenance = model.provenance
    if not provenance.importances or model.evaluation.effects:  # two rankings of the inputs would only confuse
        return None
    if provenance.recount:
        measure = f"the impurity that these splits remove from the {sample_role(model)} rows"
    elif provenance.source and not provenance.settings:
        measure = "the gain of the splits, as the source library measured it"
    else:
        measure = "the impurity that the splits removed when the tree was grown"
    shares = sorted(provenance.importances.items(), key=lambda item: -item[1])
    rows = [(words.input_name(model, model.input_positions[name]), f"{share:.1%}") for name, share in shares]
    bars = [share for _, share in shares]
    return Section("Importances", [f"Each input's share of {measure}."], [("Input", "Share"), *rows], bars=bars)
