"""XGBoost, from its JSON or UBJSON model. The library need not be installed."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from msgspec import structs

from tree2code.analysis.labels import positive_class
from tree2code.caller import is_command
from tree2code.errors import Tree2CodeError
from tree2code.importers.boundaries import cutoff_where, float32_at_most, float32_below
from tree2code.importers.hints import Hints
from tree2code.importers.imported import (
    Imported,
    codes_up_to,
    plain_features,
    plain_labels,
    provenance_of,
    refuse,
    with_absent_as_missing,
)
from tree2code.importers.libraries import ubjson
from tree2code.importers.pipelines.derived import Continuous, Derived, category_codes
from tree2code.importers.pipelines.folding import fold
from tree2code.ir import Bools, Feature, Floats, Label, Link, Model, Tree
from tree2code.ir.builder import build_tree
from tree2code.ir.json_text import parse_json
from tree2code.ir.limits import check_limit
from tree2code.ir.links import LinkName

_LOSSES = ("squarederror", "linear", "absoluteerror", "pseudohubererror", "squaredlogerror", "quantileerror")
_LINKS: dict[str, LinkName] = {
    **dict.fromkeys((f"reg:{loss}" for loss in _LOSSES), "identity"),
    **dict.fromkeys(("rank:pairwise", "rank:ndcg", "rank:map", "binary:logitraw"), "identity"),
    **dict.fromkeys(("count:poisson", "reg:gamma", "reg:tweedie", "survival:cox", "survival:aft"), "exp"),
    **dict.fromkeys(("binary:logistic", "reg:logistic"), "sigmoid"),
    **dict.fromkeys(("multi:softprob", "multi:softmax"), "softmax"),
}
_ONE = np.float32(1)


def from_object(fitted: Any, hints: Hints) -> Imported:
    """Like their own `predict`, a Booster uses all its trees, and a wrapper stops at the best round."""
    if hasattr(fitted, "save_raw"):
        return from_document(_document(fitted), hints, stop_early=False)
    if getattr(fitted, "_Booster", None) is None:
        raise Tree2CodeError(f"This {type(fitted).__name__} is not fitted. Call fit first.")
    wrapper = {"missing": fitted.missing, "classes_": getattr(fitted, "classes_", ())}
    return from_document(_document(fitted.get_booster()), hints, wrapper=wrapper)


def _document(booster: Any) -> dict[str, Any]:
    with suppress(TypeError):  # before 1.6 there is no UBJSON
        return dict(ubjson.loads(bytes(booster.save_raw("ubj"))))
    with TemporaryDirectory(prefix="tree2code-") as scratch:
        booster.save_model(str(Path(scratch, "model.json")))
        document = dict(parse_json(Path(scratch, "model.json").read_bytes()))
    document["learner"].setdefault("feature_names", booster.feature_names)  # before 1.4 only the object has them
    return document


def wrapper_settings(attribute: str | None) -> dict[str, Any]:
    """What a wrapper of XGBoost 1.x saved in the attribute `scikit_learn`: `missing`, `classes_` and more."""
    return dict(parse_json(attribute or "{}"))


def missing_value(wrapper: Mapping[str, Any]) -> float:
    return np.nan if wrapper.get("missing") is None else float(wrapper["missing"])


def _missing_range(missing: float, drops_zeros: bool) -> tuple[float, float] | None:
    """The float64 values that XGBoost takes for missing, besides NaN."""
    if np.isnan(missing):
        return (0.0, 0.0) if drops_zeros else None
    if drops_zeros and missing != 0:
        refuse(f"missing={missing} on a sparse matrix", "Pass sparse_threshold=0, or leave `missing` alone.")
    return float(np.nextafter(float32_below(missing), np.inf)), float(float32_at_most(np.float32(missing)))


def from_document(
    document: dict[str, Any], hints: Hints, stop_early: bool = True, wrapper: Mapping[str, Any] | None = None
) -> Imported:
    """`wrapper` has the settings of the scikit-learn wrapper. By default they are those that the document holds."""
    learner = document["learner"]
    settings, objective, booster = (
        learner["learner_model_param"],
        learner["objective"]["name"],
        learner["gradient_booster"],
    )
    if booster["name"] == "gblinear":
        refuse("XGBoost's linear booster", "It has no trees. Use booster='gbtree'.")
    if objective not in _LINKS:
        refuse(f"the XGBoost objective {objective}", f"Use one of {', '.join(_LINKS)}.")
    if int(settings.get("num_target", 1)) > 1:
        refuse("a model with several targets or quantiles", "Fit one model for each.")
    link, scores, count = (
        Link(_LINKS[objective]),
        max(1, int(settings["num_class"])),
        int(settings["num_feature"]),
    )
    check_limit("The model", scores, "classes")
    check_limit("The model", count, "inputs")
    classes: tuple[Label, ...] = tuple(range(max(scores, 2))) if objective == "binary:logistic" or scores > 1 else ()
    if wrapper is not None:
        classes = plain_labels(wrapper["classes_"])
    else:
        wrapper = wrapper_settings(learner.get("attributes", {}).get("scikit_learn"))
        classes = classes and plain_labels(wrapper.get("classes_", classes))
    if (classes or scores > 1) and (link.name not in ("sigmoid", "softmax") or not classes):
        refuse(
            f"the objective {objective} in this estimator",
            "Convert its get_booster(), or use its default objective.",
        )

    forest = booster.get("gbtree", booster)["model"]
    _check_indexes(forest)
    weights = _float32(booster.get("weight_drop", forest.get("weight_drop", [1] * len(forest["trees"]))))
    kept = _trees_to_best_round(learner, forest, scores) if stop_early else len(forest["trees"])
    dumps = forest["trees"][:kept]
    names = learner.get("feature_names") or None
    types = learner.get("feature_types", ())
    missing_between = _missing_range(missing_value(wrapper), hints.drops_zeros)
    features = _features(plain_features(names, count), types, dumps, missing_between)
    provenance = provenance_of(f"XGBoost {'.'.join(map(str, document['version']))}", features, _gains(dumps, count))
    if kept < len(forest["trees"]):
        notice = f"Kept the {kept:,} trees up to the best round, of {len(forest['trees']):,}."
        provenance = structs.replace(provenance, notices=(notice,))
    base = _margins(_float32([float(each) for each in settings["base_score"].strip("[]").split(",")]), link)
    model = Model(
        tuple(features),
        tuple(_tree(dump, features, weights[at], int(forest["tree_info"][at])) for at, dump in enumerate(dumps)),
        base=tuple(np.broadcast_to(base, scores).tolist()),
        link=link,
        classes=classes,
        positive=positive_class(classes),
        cutoff=cutoff_where(_first_class) if classes and scores == 1 else None,
        named=names is not None,
        provenance=provenance,
    )
    imported = Imported(model, sums_in_float32=True, lacks_missing_value="missing" not in wrapper)
    encodings = forest.get("cats", {}).get("enc", ())
    # A frame gives its columns names, and types such as "float". The type "q" is given by hand, beside codes.
    if names and "q" not in types and not encodings:
        columns = [_given_column(at, model, hints.categories) for at in range(count)]
    else:
        columns = list(_columns(encodings, features))
    if not all(isinstance(each, Continuous) for each in columns):
        imported = fold(imported, columns, names, count)
    return with_absent_as_missing(imported)


def _check_indexes(forest: dict[str, Any]) -> None:
    """XGBoost follows these unchecked when it is asked to compare, and would crash."""

    def spans(edges: Any, total: int) -> list[tuple[int, int]]:
        edges = list(map(int, edges))
        if edges and (edges != sorted(edges) or (edges[0], edges[-1]) != (0, total)):
            raise ValueError("an index of rounds or categories is out of range")
        return list(pairwise(edges))

    names = forest.get("cats", {})
    order = list(map(int, names.get("sorted_idx", ())))
    spans(forest.get("iteration_indptr", ()), len(forest["trees"]))
    for texts in names.get("enc", ()):
        spans(texts.get("offsets", ()), len(texts.get("values", ())))
    for start, end in spans(names.get("feature_segments", ()), len(order)):
        if sorted(order[start:end]) != list(range(end - start)):
            raise ValueError("the order of its category names is out of range")


def _float32(numbers: Any) -> Any:
    """Decimal text that was read as float64 would round twice, but only where it fell on a tie."""
    wide = np.asarray(numbers, np.float64)
    with np.errstate(over="ignore", invalid="ignore"):
        narrow = wide.astype(np.float32)
        other = np.nextafter(narrow, np.where(narrow < wide, np.inf, -np.inf).astype(np.float32))
        ties = (narrow != wide) & (narrow.astype(np.float64) + other == 2 * wide)
    for at in np.flatnonzero(ties):
        if written_above := Decimal(repr(float(wide[at]))).compare(Decimal(wide[at])):
            narrow[at] = (max if written_above > 0 else min)(narrow[at], other[at])
    return narrow


def _margins(base: Any, link: Link) -> Any:
    with np.errstate(all="ignore"):
        if link.name == "sigmoid":
            return (-np.log(_ONE / np.clip(base, 1e-6, 1 - 1e-6) - _ONE, dtype=np.float64)).astype(np.float32)
        return np.log(base, dtype=np.float64).astype(np.float32) if link.name == "exp" else base


def _first_class(raw: Floats) -> Bools:
    """XGBoost asks whether the probability, in float32, is above a half. That is not `raw > 0`."""
    return np.asarray(_ONE / (np.exp(-raw.astype(np.float32), dtype=np.float64).astype(np.float32) + _ONE) <= 0.5)


def _trees_to_best_round(learner: dict[str, Any], forest: dict[str, Any], scores: int) -> int:
    if (best := learner.get("attributes", {}).get("best_iteration")) is None:
        return len(forest["trees"])
    if "iteration_indptr" in forest:
        return int(forest["iteration_indptr"][min(int(best) + 1, len(forest["iteration_indptr"]) - 1)])
    if "num_parallel_tree" in forest["gbtree_model_param"]:
        return (int(best) + 1) * scores * int(forest["gbtree_model_param"]["num_parallel_tree"])
    # Before 1.6 only this limit shows that a round is a forest of several trees.
    return int(learner["attributes"].get("best_ntree_limit", int(best) + 1)) * scores


def _sets(dump: dict[str, Any]) -> Iterator[tuple[int, list[int]]]:
    """Each categorical split, and the codes that go right."""
    keys = ("categories_nodes", "categories_segments", "categories_sizes")
    for node, start, size in zip(*(map(int, dump.get(key, ())) for key in keys), strict=True):
        members = list(map(int, dump["categories"][start : start + size]))
        if len(members) != size or min(node, start, *members) < 0 or dump["split_type"][node] != 1:
            raise ValueError("a split's categories are out of range")
        yield node, members


def _features(
    plain: list[Feature],
    types: list[str],
    dumps: list[dict[str, Any]],
    missing_between: tuple[float, float] | None,
) -> list[Feature]:
    codes: dict[int, set[int]] = {at: set() for at, kind in enumerate(types) if kind == "c"}
    for dump in dumps:
        for node, members in _sets(dump):
            codes.setdefault(int(dump["split_indices"][node]), set()).update(members)
    for at, used in codes.items():
        plain[at] = replace(plain[at], kind="code", categories=codes_up_to(used), rounding="float32_down")
    return [replace(feature, missing_between=missing_between) for feature in plain]


def _gains(dumps: list[dict[str, Any]], count: int) -> Floats:
    gains = np.zeros(count)
    for dump in dumps:
        splits = np.asarray(dump["left_children"]) >= 0
        np.add.at(gains, np.asarray(dump["split_indices"])[splits], np.asarray(dump["loss_changes"])[splits])
    return gains


def _tree(dump: dict[str, Any], features: list[Feature], weight: np.float32, score: int) -> Tree:
    if int(dump["tree_param"].get("size_leaf_vector", 1)) > 1:
        refuse("XGBoost's vector leaves", "Use multi_strategy='one_output_per_tree'.")
    conditions, tested = _float32(dump["split_conditions"]), np.asarray(dump["split_indices"], np.intp)
    left, right = np.array(dump["left_children"], np.intp), np.array(dump["right_children"], np.intp)
    missing_left, threshold = np.array(dump["default_left"], bool), float32_below(conditions)
    sets = {}
    for node, members in _sets(dump):
        sets[node] = frozenset(features[tested[node]].codes.searchsorted(members).tolist()), False
    # Our sets go left, where XGBoost's go right. And nothing is below -inf, so there only presence matters.
    turned = np.isin(np.arange(len(left)), list(sets)) | (conditions == -np.inf)
    threshold[conditions == -np.inf] = np.inf
    left, right = np.where(turned, right, left), np.where(turned, left, right)
    value = np.where(left < 0, conditions, np.float32(0)) * weight
    return build_tree(tested, threshold, left, right, missing_left != turned, value, sets=sets, first_score=score)


def _columns(encodings: list[dict[str, Any]], features: list[Feature]) -> Iterator[Derived]:
    """Since 3.1 the model holds the names of a frame's categories."""
    for at, feature in enumerate(features):
        encoding = encodings[at] if at < len(encodings) else {}
        values = np.asarray(encoding.get("values", ())).tolist()
        offsets = np.asarray(encoding.get("offsets", ())).tolist()
        if offsets and not all(0 <= byte < 128 for byte in values):
            refuse(
                f"the categories of {feature.name!r}, as XGBoost saves names outside ASCII corrupt,",
                "Rename them in ASCII, or use integer codes, and fit again.",
            )
        names = [bytes(values[start:end]).decode() for start, end in pairwise(offsets)] or values
        yield category_codes(at, names, True) if names else Continuous(at)


def _given_column(at: int, model: Model, categories: Mapping[str, Sequence[Any]]) -> Derived:
    """Before 3.1 the model holds only the positions of a frame's categories, so the user must give them."""
    feature = model.features[at]
    if not feature.is_categorical:
        return Continuous(at)
    given = list(categories.get(feature.name, ()))
    if not given and at not in model.used_features:
        return category_codes(at, [], True)
    if not given:
        raise Tree2CodeError(
            f"This XGBoost model holds only the positions of the categories of {feature.name!r}. Give the categories "
            f"as pandas ordered them in fitting: {_how_to_give_categories(feature.name)}."
        )
    needed = int(max(feature.categories, default=0)) + 1
    if len(set(given)) < max(len(given), needed):
        raise Tree2CodeError(
            f"The model was fitted on {needed} or more categories of {feature.name!r}, and {len(set(given))} "
            "different ones were given. Give each of them once, as pandas ordered them in fitting."
        )
    return category_codes(at, given, True)


def _how_to_give_categories(column: str) -> str:
    if is_command.get():
        return f"`import --categories {shlex.quote(f'{column}=A,B,C')}`"
    return f"`data=` with the training frame, or `categories={{{column!r}: [...]}}`"
