"""Words the sheet's section History, and what its other sections must say of an edited or refreshed tree."""

from tree2code.analysis.counting import sample_role
from tree2code.ir import Model
from tree2code.wording import words
from tree2code.wording.history import history_lines
from tree2code.wording.section import Section


def history_section(model: Model) -> Section | None:
    """Return the section, or None if the model has never been edited or refreshed."""
    if not model.provenance.history:
        return None
    return Section("History", history_lines(model))


def history_in_brief(model: Model) -> list[str]:
    """Return the summary's sentences about the history, which say what it means for the rest of the sheet."""
    kinds = [revision.kind for revision in model.provenance.history]
    sentences = []
    if "edit" in kinds:
        sentences.append(
            "The tree has been edited, as History lists. Its source and settings are those of the tree before that."
        )
        if model.evaluation.holdout:
            sentences.append("No edit was fitted to the holdout, but trying many and keeping the best flatters it.")
    if "refresh" in kinds:
        sentences.append("The rules have been refreshed, as History lists.")
    if model.rule_leaves and list(model.rule_leaves) != model.leaves_by_output.tolist():
        sentences.append("They keep the numbers that they had before, so they are not in order of their values.")
    if sample_role(model) == "refresh":
        sentences.append("The inputs' ranges may be those of an earlier table.")
    return [" ".join(sentences)] if sentences else []


def recount_sentence(model: Model) -> str | None:
    """Return how the rules' outputs relate to their counts, if an edit or a refresh counted them on those rows."""
    provenance = model.provenance
    if not provenance.is_recounted_on_data:
        return None
    assert provenance.data
    calibration = provenance.calibration
    causes = []
    if provenance.data.weight:
        causes.append(f"the weights in {words.name(provenance.data.weight)}")
    if provenance.weighting and provenance.weighting.class_factors and calibration is None:
        causes.append("the class weights")
    if calibration and calibration.method != "refresh":
        causes.append("calibration")
    output, figure = ("probability", "rate") if model.classes else ("prediction", "mean")
    sentence = f"A rule's {output} is its {figure} in the {sample_role(model)} rows"
    if causes:
        sentence += f" after {words.listing(causes, 'and')}"
    return f"{sentence}, unless it has a note that says otherwise." if recount_notes(model) else f"{sentence}."


def recount_notes(model: Model) -> dict[int, str]:
    """Return a note for each leaf to which an edit or a refresh did not give its counted rate."""
    provenance = model.provenance
    recount = provenance.recount
    if recount is None or not provenance.is_recounted_on_data:
        return {}
    output, figure = ("probability", "rate") if model.classes else ("prediction", "mean")
    thin = f"it has fewer than {recount.min_rows:,} rows, so its {output} is a blend of their {figure} and its old one"
    pooled = f"its {output} is held off its {figure} to keep a direction"
    return dict.fromkeys(recount.thin, thin) | dict.fromkeys(recount.pooled, pooled)
