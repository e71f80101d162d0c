"""Words the sheet's section Monitoring limits: how high the population stability index (PSI) can get by chance.

If nothing has drifted, the PSI over the rules is about (1 / batch rows + 1 / counted rows) times a chi-squared
variable, whose degrees of freedom are one fewer than the rules.
"""

from statistics import NormalDist

from tree2code.analysis.counting import sample_role
from tree2code.ir import Model
from tree2code.wording.section import Section

_BATCH_SIZES = (200, 2000, 20_000)


def monitoring_section(model: Model) -> Section | None:
    """Return the section for a single tree with counts and more than one rule, and otherwise None."""
    if not model.is_single_tree:
        return None
    tree = model.only_tree
    if tree.counts is None or len(tree.leaves) < 2:
        return None
    n_counted = tree.counts.rows[0]
    chi_squared = _chi_squared_95(len(tree.leaves) - 1)
    rows = []
    for batch_size in _BATCH_SIZES:
        limit = (1 / batch_size + 1 / max(1, n_counted)) * chi_squared
        rows.append((f"{batch_size:,}", f"{limit:.3f}"))
    paragraph = (
        "The customary limits on the population stability index (PSI) over the rules are 0.10 and 0.25. They ignore "
        f"the size of a batch. Against the {n_counted:,} {sample_role(model)} rows, chance alone exceeds the index "
        "below about one time in twenty, if the batch has several rows in each rule. The monitor command allows for "
        "size, and also watches missing values, new values and decision rates."
    )
    return Section("Monitoring limits", [paragraph], [("Rows in the batch", "PSI"), *rows])


def _chi_squared_95(degrees_of_freedom: int) -> float:
    """Return the 95th percentile of the chi-squared distribution, by Wilson and Hilferty's approximation."""
    variance = 2 / (9 * degrees_of_freedom)
    return float(degrees_of_freedom * (1 - variance + NormalDist().inv_cdf(0.95) * variance**0.5) ** 3)
