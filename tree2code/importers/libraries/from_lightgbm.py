"""Importing LightGBM models, from their text format. The library need not be installed.

The text is a header, a block of parallel arrays for each tree, and a tail with the training parameters:

    Tree=0
    num_leaves=3
    split_feature=1 0
    threshold=42.95 0.5
    decision_type=2 2
    left_child=1 -1
    right_child=-2 -3
    leaf_value=0.1 0.7 0.4

Splits and leaves are numbered apart, and the child -1 is leaf 0, -2 is leaf 1, and so on. `decision_type` holds flags:
whether the split is categorical, whether missing values go left, and what counts as missing.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tree2code.analysis.labels import positive_class
from tree2code.importers.boundaries import cutoff_where
from tree2code.importers.imported import (
    Imported,
    integer_categories,
    left_set,
    not_fitted_error,
    provenance_of,
    python_labels,
    refuse,
)
from tree2code.importers.pipelines.derived import ContinuousColumn, category_codes
from tree2code.importers.pipelines.folding import fold
from tree2code.ir import LEAF, Feature, Floats, Ints, Label, Link, Model, Tree
from tree2code.ir.builder import build_tree
from tree2code.ir.json_text import parse_json
from tree2code.ir.links import LinkName

_NEAR_ZERO = 1.0000000180025095e-35  # LightGBM reads anything this small as 0
# The two lowest bits of `decision_type`.
_IS_CATEGORICAL = 1
_DEFAULT_LEFT = 2
# The values of its next two bits. A third says that NaN alone is missing.
_NOTHING_IS_MISSING = 0  # and NaN is compared as if it were 0
_ZERO_IS_MISSING = 1

_LINK_OF_OBJECTIVE: dict[str, LinkName] = {
    **dict.fromkeys(("regression", "regression_l1", "huber", "fair", "quantile", "mape"), "identity"),
    **dict.fromkeys(("lambdarank", "rank_xendcg", "custom"), "identity"),
    **dict.fromkeys(("poisson", "gamma", "tweedie"), "exp"),
    **dict.fromkeys(("binary", "cross_entropy", "multiclassova"), "sigmoid"),
    "multiclass": "softmax",
}


def from_object(fitted: Any) -> Imported:
    """Import a Booster, or a fitted estimator of LightGBM's scikit-learn interface."""
    if hasattr(fitted, "model_to_string"):
        return from_text(fitted.model_to_string())
    if not getattr(fitted, "fitted_", False):
        raise not_fitted_error(type(fitted).__name__)
    if str(fitted.get_params().get("pred_early_stop")).lower() in ("true", "+", "1"):
        refuse(
            "LightGBM's pred_early_stop, which skips trees for some rows,",
            "Call set_params(pred_early_stop=False) first.",
        )
    return from_text(fitted.booster_.model_to_string(), python_labels(getattr(fitted, "classes_", ())))


def from_text(text: str, classes: tuple[Label, ...] | None = None) -> Imported:
    """Import the text of a model. It does not hold class labels, so without `classes` they are 0, 1 and so on."""
    body, end_marker, tail = text.replace("\r\n", "\n").partition("\nend of trees\n")
    if not end_marker:
        raise ValueError("it stops before its last tree ends")
    header, *blocks = map(_parse_fields, body.split("\nTree="))
    names = header["feature_names"].split(" ")
    n_scores = int(header["num_tree_per_iteration"])
    trees = [_TreeBlock(block) for block in blocks]
    if not 0 < n_scores <= len(trees) or len(trees) % n_scores or len(header["tree_sizes"].split()) != len(trees):
        raise ValueError("it has the wrong number of trees")
    # For each feature: its range, as in "[0:99]", or its codes, as in "0:2:1", or "none" if it is constant.
    feature_infos = header["feature_infos"].split(" ")
    features = _read_features(names, feature_infos, trees)
    link, classes = _link_and_classes(header.get("objective", "custom"), n_scores, classes)
    gains = sum(np.bincount(tree.feature, tree.gain, len(names)) for tree in trees)
    is_binary = bool(classes) and n_scores == 1
    model = Model(
        tuple(features),
        tuple(tree.build(features, index % n_scores) for index, tree in enumerate(trees)),
        base=(0.0,) * n_scores,
        divisor=float(len(trees) // n_scores) if "average_output" in header else 1.0,
        link=link,
        classes=classes,
        positive=positive_class(classes),
        cutoff=cutoff_where(lambda raw: link(raw) <= 1 - link(raw)) if is_binary else None,
        named=names != [f"Column_{index}" for index in range(len(names))],
        provenance=provenance_of("LightGBM", features, gains),
    )
    return _with_pandas_categories(Imported(model, decision_function_is_raw=False), feature_infos, tail)


def _parse_fields(block: str) -> dict[str, str]:
    return {key: value for key, _, value in (line.partition("=") for line in block.split("\n"))}


def _link_and_classes(
    objective: str, n_scores: int, classes: tuple[Label, ...] | None
) -> tuple[Link, tuple[Label, ...]]:
    """Return the link and the classes for an objective and its settings, such as "binary sigmoid:1"."""
    name, *settings = objective.split()
    if name not in _LINK_OF_OBJECTIVE:
        refuse(f"the LightGBM objective {name}", f"Use one of {', '.join(_LINK_OF_OBJECTIVE)}.")
    link_name = _LINK_OF_OBJECTIVE[name]
    if link_name == "identity" and "sqrt" in settings:  # it was fitted to the target's square root
        link_name = "signed_square"
    scales = [float(setting.removeprefix("sigmoid:")) for setting in settings if setting.startswith("sigmoid:")]
    link = Link(link_name, scales[0] if scales else 1.0)

    gives_probabilities = link_name in ("sigmoid", "softmax")
    n_classes = max(n_scores, 2)  # two classes may share one score
    if classes is None:
        classes = tuple(range(n_classes)) if gives_probabilities else ()
    fits = (gives_probabilities and len(classes) == n_classes) if classes else n_scores == 1
    if not fits:
        refuse(f"the objective {name} with {len(classes)} classes", "Use binary or multiclass, on two or more classes.")
    return link, classes


class _TreeBlock:
    """The arrays of one tree, as the text has them. All but `leaf_values` have an entry for each split."""

    def __init__(self, fields: dict[str, str]) -> None:
        if fields.get("is_linear", "0") != "0":
            refuse("LightGBM's linear leaves (linear_tree)", "Fit again with linear_tree=False.")

        def parse_array(key: str, dtype: type = np.int64) -> Any:
            return np.array(fields.get(key, "").split(), dtype)

        self.feature: Ints = parse_array("split_feature")
        self.decision_type: Ints = parse_array("decision_type")
        self.threshold: Floats = parse_array("threshold", np.float64)
        self.gain: Floats = parse_array("split_gain", np.float64)
        self.children: Ints = np.array([parse_array("left_child"), parse_array("right_child")])
        self.leaf_values: Floats = parse_array("leaf_value", np.float64)
        lengths = {len(self.feature), len(self.decision_type), len(self.threshold), self.children.shape[1]}
        if lengths != {len(self.leaf_values) - 1}:
            raise ValueError("a tree has arrays of different lengths")

        # The sets of categories are bitsets of 32-bit words, laid end to end. A split's threshold numbers its set.
        words = parse_array("cat_threshold", np.uint32).astype("<u4")
        bits = np.unpackbits(words.view(np.uint8), bitorder="little")
        set_starts = 32 * parse_array("cat_boundaries")
        n_sets = len(set_starts[1:])
        if (int(fields["num_leaves"]), int(fields.get("num_cat", 0))) != (len(self.leaf_values), n_sets):
            raise ValueError("a tree's counts do not match its arrays")
        self.left_codes: dict[int, list[int]] = {}  # of each categorical split
        for node in np.flatnonzero(self.decision_type & _IS_CATEGORICAL).tolist():
            set_index = int(self.threshold[node])
            self.left_codes[node] = np.flatnonzero(bits[set_starts[set_index] : set_starts[set_index + 1]]).tolist()

    def build(self, features: Sequence[Feature], score: int) -> Tree:
        """Return the tree, which adds to the raw score with this index."""
        n_splits = len(self.feature)
        nan_is_zero = _missing_type(self.decision_type) == _NOTHING_IS_MISSING
        missing_left = np.where(nan_is_zero, self.threshold >= 0, (self.decision_type & _DEFAULT_LEFT) > 0)
        missing_left &= (self.decision_type & _IS_CATEGORICAL) == 0
        # All values near zero are read as 0, so a threshold among them must keep them on one side.
        is_near_zero = (self.threshold >= -_NEAR_ZERO) & (self.threshold < _NEAR_ZERO)
        beyond_zero = np.where(self.threshold < 0, np.nextafter(-_NEAR_ZERO, -1), _NEAR_ZERO)
        threshold = np.where(is_near_zero, beyond_zero, self.threshold)

        # The leaves are numbered after the splits.
        left, right = np.where(self.children < 0, n_splits + ~self.children, self.children)
        for_leaves = np.full(n_splits + 1, LEAF)
        return build_tree(
            feature=np.append(self.feature, for_leaves),
            threshold=np.append(threshold, for_leaves),
            left=np.append(left, for_leaves),
            right=np.append(right, for_leaves),
            missing_left=np.append(missing_left, for_leaves),
            value=np.append(np.zeros(n_splits), self.leaf_values),
            sets={node: left_set(features[self.feature[node]], codes) for node, codes in self.left_codes.items()},
            first_score=score,
        )


def _missing_type(decision_type: Ints) -> Ints:
    return (decision_type >> 2) & 3


def _read_features(names: list[str], feature_infos: list[str], trees: list[_TreeBlock]) -> list[Feature]:
    split_features = np.concatenate([tree.feature for tree in trees])
    decision_types = np.concatenate([tree.decision_type for tree in trees])
    codes_in_splits: list[set[int]] = [set() for _ in names]
    for tree in trees:
        for node, codes in tree.left_codes.items():
            codes_in_splits[tree.feature[node]].update(codes)

    features = []
    for index, (name, info) in enumerate(zip(names, feature_infos, strict=True)):
        if info != "none" and not info.startswith("["):
            codes_in_training = {code for code in map(int, info.split(":")) if code >= 0}
            categories = integer_categories(codes_in_splits[index] | codes_in_training)
            features.append(Feature(name, "code", categories, rounding="toward_zero"))
            continue
        zero_is_missing = _missing_type(decision_types[split_features == index]) == _ZERO_IS_MISSING
        if zero_is_missing.any() and not zero_is_missing.all():
            refuse(
                f"{name!r}, in which only some trees take zero for missing,",
                "Keep zero_as_missing the same throughout.",
            )
        features.append(Feature(name, missing_between=(-_NEAR_ZERO, _NEAR_ZERO) if zero_is_missing.any() else None))
    return features


def _with_pandas_categories(imported: Imported, feature_infos: list[str], tail: str) -> Imported:
    """Return the import with splits on the categories themselves, where a pandas frame gave LightGBM their codes."""
    last_line = re.search(r"^pandas_categorical:(.*)$", tail, re.MULTILINE)
    if last_line is None and "pandas_cat" in tail:
        raise ValueError("its last line is cut short")
    category_lists = parse_json(last_line[1]) if last_line else None
    if not category_lists:
        return imported

    model = imported.model
    categorical = {index for index, feature in enumerate(model.features) if feature.is_categorical}
    if parameter := re.search(r"^\[categorical_feature: ([\d,]*)\]$", tail, re.MULTILINE):
        categorical |= {int(index) for index in parameter[1].split(",") if index}
    categories_of = dict(
        zip(_match_category_lists(category_lists, feature_infos, categorical), category_lists, strict=True)
    )
    columns = [
        category_codes(index, categories_of[index], as_pandas_category=True)
        if index in categories_of
        else ContinuousColumn(index)
        for index in range(len(model.features))
    ]
    folded = fold(imported, columns, [feature.name for feature in model.features], len(columns))
    return replace(folded, model=replace(folded.model, named=model.named))


def _match_category_lists(
    category_lists: list[list[Any]], feature_infos: list[str], categorical: set[int]
) -> list[int]:
    """Return the feature that each list of pandas categories belongs to. The file gives only their order."""

    def could_be_codes(index: int, categories: list[Any]) -> bool:
        info = feature_infos[index]
        values = [] if info == "none" else [float(value) for value in info.strip("[]").split(":")]
        lowest = -1 if index in categorical else 0  # a categorical feature lists -1 for missing
        return all(value.is_integer() and lowest <= value < len(categories) for value in values)

    def match_greedily(candidates: Iterable[int], lists: Iterable[list[Any]]) -> list[int]:
        """Give each list the first fitting feature after that of the list before, or -1 if there is none."""
        remaining = iter(candidates)
        return [next((index for index in remaining if could_be_codes(index, listed)), -1) for listed in lists]

    declared = sorted(categorical)
    if len(declared) == len(category_lists) and all(map(could_be_codes, declared, category_lists)):
        return declared
    # Some categories are ordered, which LightGBM splits as numbers, or some codes were never categories in pandas.
    # The match is certain only if matching from the front and from the back agree.
    candidates = declared if len(declared) > len(category_lists) else list(range(len(feature_infos)))
    from_front = match_greedily(candidates, category_lists)
    from_back = match_greedily(candidates[::-1], category_lists[::-1])[::-1]
    if from_front != from_back or -1 in from_front:
        refuse(
            "a LightGBM model that does not say which columns its pandas categories belong to",
            "Make every categorical column an unordered pandas category, or none of them, and fit again.",
        )
    return from_front
