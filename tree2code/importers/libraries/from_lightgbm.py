"""LightGBM, from the text of its model. The library need not be installed."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tree2code.analysis.labels import positive_class
from tree2code.errors import Tree2CodeError
from tree2code.importers.boundaries import cutoff_where
from tree2code.importers.imported import Imported, codes_up_to, plain_labels, provenance_of, refuse
from tree2code.importers.pipelines.derived import Continuous, category_codes
from tree2code.importers.pipelines.folding import fold
from tree2code.ir import Feature, Floats, Ints, Label, Link, Model, Tree
from tree2code.ir.builder import build_tree
from tree2code.ir.json_text import parse_json
from tree2code.ir.links import LinkName

_ZERO = 1.0000000180025095e-35  # LightGBM reads anything this small as 0
_CATEGORICAL, _DEFAULT_LEFT = 1, 2
_MISSING_NONE, _MISSING_ZERO = 0, 1
_IDENTITY = (
    "regression",
    "regression_l1",
    "huber",
    "fair",
    "quantile",
    "mape",
    "lambdarank",
    "rank_xendcg",
    "custom",
)
_LINKS: dict[str, LinkName] = {
    **dict.fromkeys(_IDENTITY, "identity"),
    **dict.fromkeys(("poisson", "gamma", "tweedie"), "exp"),
    **dict.fromkeys(("binary", "cross_entropy", "multiclassova"), "sigmoid"),
    "multiclass": "softmax",
}


def from_object(fitted: Any) -> Imported:
    if hasattr(fitted, "model_to_string"):
        return from_text(fitted.model_to_string())
    if not getattr(fitted, "fitted_", False):
        raise Tree2CodeError(f"This {type(fitted).__name__} is not fitted. Call fit first.")
    if str(fitted.get_params().get("pred_early_stop")).lower() in ("true", "+", "1"):
        refuse(
            "LightGBM's pred_early_stop, which skips trees for some rows,",
            "Call set_params(pred_early_stop=False) first.",
        )
    return from_text(fitted.booster_.model_to_string(), plain_labels(getattr(fitted, "classes_", ())))


def from_text(text: str, classes: tuple[Label, ...] | None = None) -> Imported:
    """The text does not hold class labels. Without `classes`, they are 0, 1, and so on."""
    body, end, tail = text.replace("\r\n", "\n").partition("\nend of trees\n")
    if not end:
        raise ValueError("it stops before its last tree ends")
    header, *blocks = map(_fields, body.split("\nTree="))
    names, scores = header["feature_names"].split(" "), int(header["num_tree_per_iteration"])
    trees = [_Splits(block) for block in blocks]
    if not 0 < scores <= len(trees) or len(trees) % scores or len(header["tree_sizes"].split()) != len(trees):
        raise ValueError("it has the wrong number of trees")
    infos = header["feature_infos"].split(" ")
    features = list(_features(names, infos, trees))
    link, classes = _link_and_classes(header.get("objective", "custom").split(), scores, classes)
    gains = sum(np.bincount(tree.feature, tree.gain, len(names)) for tree in trees)
    model = Model(
        tuple(features),
        tuple(tree.build(features, at % scores) for at, tree in enumerate(trees)),
        base=(0.0,) * scores,
        divisor=float(len(trees) // scores) if "average_output" in header else 1.0,
        link=link,
        classes=classes,
        positive=positive_class(classes),
        cutoff=cutoff_where(lambda raw: link(raw) <= 1 - link(raw)) if classes and scores == 1 else None,
        named=names != [f"Column_{at}" for at in range(len(names))],
        provenance=provenance_of("LightGBM", features, gains),
    )
    imported = Imported(model, decision_function_is_raw=False)
    if not (found := re.search(r"^pandas_categorical:(.*)$", tail, re.MULTILINE)) and "pandas_cat" in tail:
        raise ValueError("its last line is cut short")
    if not (lists := found and parse_json(found[1])):
        return imported
    declared = re.search(r"^\[categorical_feature: ([\d,]*)\]$", tail, re.MULTILINE)
    categorical = {at for at, feature in enumerate(features) if feature.is_categorical}
    categorical |= set(map(int, filter(None, declared[1].split(",")))) if declared else set()
    owners = dict(zip(_owners(lists, infos, categorical), lists, strict=True))
    columns = [category_codes(at, owners[at], True) if at in owners else Continuous(at) for at in range(len(names))]
    folded = fold(imported, columns, names, len(names))
    return replace(folded, model=replace(folded.model, named=model.named))


def _fields(block: str) -> dict[str, str]:
    return {key: value for key, _, value in (line.partition("=") for line in block.split("\n"))}


def _link_and_classes(
    objective: list[str], scores: int, classes: tuple[Label, ...] | None
) -> tuple[Link, tuple[Label, ...]]:
    name, *settings = objective
    if name not in _LINKS:
        refuse(f"the LightGBM objective {name}", f"Use one of {', '.join(_LINKS)}.")
    scale = next((float(each.partition(":")[2]) for each in settings if each.startswith("sigmoid:")), 1.0)
    link = Link("signed_square" if "sqrt" in settings and _LINKS[name] == "identity" else _LINKS[name], scale)
    gives_probabilities = link.name in ("sigmoid", "softmax")
    if classes is None:
        classes = tuple(range(max(scores, 2))) if gives_probabilities else ()
    if (classes and not gives_probabilities) or max(scores, 2 * bool(classes)) != max(len(classes), 1):
        refuse(
            f"the objective {name} with {len(classes)} classes",
            "Use binary or multiclass, on two or more classes.",
        )
    return link, classes


class _Splits:
    """One tree, as the text has it."""

    def __init__(self, fields: dict[str, str]) -> None:
        if fields.get("is_linear", "0") != "0":
            refuse("LightGBM's linear leaves (linear_tree)", "Fit again with linear_tree=False.")

        def numbers(key: str, dtype: type = np.int64) -> Any:
            return np.array(fields.get(key, "").split(), dtype)

        self.feature: Ints = numbers("split_feature")
        self.kind: Ints = numbers("decision_type")
        self.threshold: Floats = numbers("threshold", np.float64)
        self.gain: Floats = numbers("split_gain", np.float64)
        self.children: Ints = np.array([numbers("left_child"), numbers("right_child")])
        self.leaf_values: Floats = numbers("leaf_value", np.float64)
        if {len(self.feature), len(self.kind), len(self.threshold), self.children.shape[1]} != {
            len(self.leaf_values) - 1
        }:
            raise ValueError("a tree has arrays of different lengths")
        bits = np.unpackbits(numbers("cat_threshold", np.uint32).astype("<u4").view(np.uint8), bitorder="little")
        edges = 32 * numbers("cat_boundaries")
        if (int(fields["num_leaves"]), int(fields.get("num_cat", 0))) != (len(self.leaf_values), len(edges[1:])):
            raise ValueError("a tree's counts do not match its arrays")
        self.sets = {
            node: np.flatnonzero(bits[edges[int(self.threshold[node])] : edges[int(self.threshold[node]) + 1]]).tolist()
            for node in np.flatnonzero(self.kind & _CATEGORICAL).tolist()
        }

    def build(self, features: Sequence[Feature], score: int) -> Tree:
        splits, threshold = len(self.feature), self.threshold
        compared_as_zero = (self.kind >> 2) & 3 == _MISSING_NONE
        missing_left = np.where(compared_as_zero, threshold >= 0, self.kind & _DEFAULT_LEFT > 0)
        missing_left &= self.kind & _CATEGORICAL == 0
        near_zero = (threshold >= -_ZERO) & (threshold < _ZERO)
        threshold = np.where(near_zero, np.where(threshold < 0, np.nextafter(-_ZERO, -1), _ZERO), threshold)
        left, right = np.where(self.children < 0, splits + ~self.children, self.children)
        sets = {
            node: (frozenset(features[self.feature[node]].codes.searchsorted(codes).tolist()), False)
            for node, codes in self.sets.items()
        }
        feature, threshold, left, right, missing_left = (
            np.append(each, np.full(splits + 1, -1)) for each in (self.feature, threshold, left, right, missing_left)
        )
        value = np.append(np.zeros(splits), self.leaf_values)
        return build_tree(feature, threshold, left, right, missing_left, value, sets=sets, first_score=score)


def _features(names: list[str], infos: list[str], trees: list[_Splits]) -> Iterator[Feature]:
    tested, kinds = (np.concatenate([getattr(tree, key) for tree in trees]) for key in ("feature", "kind"))
    codes: list[set[int]] = [set() for _ in names]
    for tree in trees:
        for node, members in tree.sets.items():
            codes[tree.feature[node]].update(members)
    for at, (name, info) in enumerate(zip(names, infos, strict=True)):
        if info != "none" and not info.startswith("["):
            seen = {code for code in map(int, info.split(":")) if code >= 0}
            yield Feature(name, "code", codes_up_to(codes[at] | seen), rounding="toward_zero")
            continue
        zero_is_missing = (kinds[tested == at] >> 2) & 3 == _MISSING_ZERO
        if zero_is_missing.any() != zero_is_missing.all() and len(zero_is_missing):
            refuse(
                f"{name!r}, in which only some trees take zero for missing,",
                "Keep zero_as_missing the same throughout.",
            )
        yield Feature(name, missing_between=(-_ZERO, _ZERO) if zero_is_missing.any() else None)


def _owners(lists: list[list[Any]], infos: list[str], categorical: set[int]) -> list[int]:
    """Which column each list of pandas categories belongs to. The file gives only their order."""

    def fits(at: int, size: int) -> bool:
        ends = [] if infos[at] == "none" else [float(each) for each in infos[at].strip("[]").split(":")]
        return all(end.is_integer() and -(at in categorical) <= end < size for end in ends)

    declared = sorted(categorical)
    if len(declared) == len(lists) and all(map(fits, declared, map(len, lists))):
        return declared
    # Some are ordered, which LightGBM splits as numbers, or some columns were never categories in pandas.
    # There is one reading if taking the earliest column for each list and taking the latest agree.
    columns = range(len(infos))
    readings = []
    for direction in (1, -1):
        remaining = iter((declared if len(declared) > len(lists) else columns)[::direction])
        readings.append([next((at for at in remaining if fits(at, len(each))), -1) for each in lists[::direction]])
    if readings[0] != readings[1][::-1] or -1 in readings[0]:
        refuse(
            "a LightGBM model that does not say which columns its pandas categories belong to",
            "Make every categorical column an unordered pandas category, or none of them, and fit again.",
        )
    return readings[0]
