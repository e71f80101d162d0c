"""Words the decision regions: which rule applies over two important inputs, with the others held at typical values.

Each input is divided into bands, inside which the tree treats all values alike.
"""

from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from tree2code.ir import LEAF, Floats, Model
from tree2code.ir.policy import special_codes_of
from tree2code.ir.regions import anything, meets
from tree2code.wording import words
from tree2code.wording.conditions import range_phrase
from tree2code.wording.section import Section

_INPUTS_TRIED = 4
_MOST_COLUMNS = 6
_MOST_ROWS = 30
_MOST_CATEGORIES_NAMED = 6  # in one band


class _Bands(NamedTuple):
    input: int
    values: Floats  # an encoded value inside each band
    names: list[str]


def regions_section(model: Model) -> Section | None:
    """Return the section for the most important pair of inputs whose bands fit a page, or None if no pair does."""
    if not model.is_single_tree or model.evaluation.typical is None:
        return None
    leading = [_bands(model, feature_index) for feature_index in _features_by_importance(model)[:_INPUTS_TRIED]]
    for pair in combinations(leading, 2):
        across, down = sorted(pair, key=lambda bands: len(bands.names))
        if len(across.names) <= _MOST_COLUMNS and len(down.names) <= _MOST_ROWS:
            return _section(model, down, across)
    return None


def _section(model: Model, down: _Bands, across: _Bands) -> Section:
    cells = list(product(down.values, across.values))
    rows = np.tile(np.array(model.evaluation.typical, np.float64), (len(cells), 1))
    rows[:, [down.input, across.input]] = cells
    rules = model.rule_numbers[model.walker.leaves(rows)].reshape(len(down.values), -1).tolist()
    down_name, across_name = words.input_name(model, down.input), words.input_name(model, across.input)
    paragraph = (
        f"The rule for each value of {down_name}, down the side, and of {across_name}, across the top. "
        "Every other input is at its median, or at its commonest category."
    )
    table = [[name, *(f"R{number}" for number in numbers)] for name, numbers in zip(down.names, rules, strict=True)]
    return Section("Decision regions", [paragraph], [[down_name, *across.names], *table])


def _features_by_importance(model: Model) -> list[int]:
    """Return the features that the tree tests, from the most important down."""
    importances = model.provenance.importances or {}
    tested = set(model.only_tree.feature.tolist()) - {LEAF}
    return sorted(tested, key=lambda index: (-importances.get(model.features[index].name, 0), index))


def _bands(model: Model, feature_index: int) -> _Bands:
    is_categorical = model.features[feature_index].is_categorical
    values, names = (_category_bands if is_categorical else _number_bands)(model, feature_index)
    return _Bands(feature_index, np.array([*values, np.nan]), [*names, "missing"])


def _category_bands(model: Model, feature_index: int) -> tuple[list[float], list[str]]:
    """Return a band for each set of categories that no split parts."""
    tree, feature = model.only_tree, model.features[feature_index]
    positions = np.arange(len(feature.categories), dtype=np.float64)
    splits = np.flatnonzero(tree.feature == feature_index).tolist()
    sides = np.column_stack([meets(anything(feature).split(tree, node)[0], feature, positions) for node in splits])
    alike: dict[bytes, list[int]] = {}
    for position, of_category in enumerate(sides):
        alike.setdefault(of_category.tobytes(), []).append(position)

    names = []
    for members in alike.values():
        listed = [words.literal(feature.categories[position]) for position in members[:_MOST_CATEGORIES_NAMED]]
        if len(members) > len(listed):
            listed.append(f"{len(members) - len(listed):,} more")
        names.append(words.listing(listed, "or"))
    return [feature.codes[members[0]] for members in alike.values()], names


def _number_bands(model: Model, feature_index: int) -> tuple[list[float], list[str]]:
    """Return a band for each stretch between the tree's thresholds, and for each special code."""
    tree, feature = model.only_tree, model.features[feature_index]
    thresholds = np.unique(tree.threshold[(tree.feature == feature_index) & np.isfinite(tree.threshold)])
    codes = special_codes_of(model.policy, feature)
    # A threshold lies in the band below it.
    amounts = np.append(thresholds, thresholds[-1] + 1 + abs(thresholds[-1]) / 8 if len(thresholds) else 0)
    is_no_amount = np.isin(amounts, [*codes, *feature.missing_values])
    amounts = np.where(is_no_amount, np.nextafter(amounts, -np.inf), amounts)
    edges = thresholds.tolist()
    names = [
        range_phrase(feature, above, at_most) for above, at_most in zip([None, *edges], [*edges, None], strict=True)
    ]
    return [*amounts.tolist(), *codes], [*names, *(words.special_code(code, codes) for code in codes)]
