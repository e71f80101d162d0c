"""Words the sheet's section on how a tree with a budget of rules was found, and how other budgets would do."""

from tree2code.ir import Model
from tree2code.wording import words
from tree2code.wording.section import Section
from tree2code.wording.sizes import size_table

_METHODS = {
    "guided": (
        "The splits were found by a guided search. A boosted model was first fitted to the training rows, to tell "
        "pattern from chance. The search then tried several splits at each node, finished the tree after each, and "
        "kept the tree that did best against that model's estimates. The boosted model saw no holdout row. It is no "
        "part of these rules, and none of their figures comes from it."
    ),
    "cart": "The splits were found by CART, which each time split the rule whose best split gained most.",
}


def method_section(model: Model) -> Section | None:
    """Return the section, or None if the tree was not grown to a budget."""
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
