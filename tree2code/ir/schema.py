"""The schema of model.json, and the translation between it and a `Model`.

`validate` checks the types in a parsed file against the structs here, and `read_model` makes a `Model` of the result,
which checks that the parts fit together. For writing, `feature_fields` and `tree_fields` give plain data to
document.py. docs/model-format.md describes the keys.
"""

import math
from itertools import chain
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Meta, Struct, field, structs

from tree2code.ir.arrays import Floats
from tree2code.ir.decisions import ByScore, Decisions, Outcome, Wording
from tree2code.ir.features import Feature, Kind, Rounding
from tree2code.ir.links import Link, LinkName
from tree2code.ir.metadata import Conversion, Evaluation, Grounds, Provenance
from tree2code.ir.model import Cutoff, Label, Model
from tree2code.ir.policy import Policy, Verdict
from tree2code.ir.score_scales import Bands, Curve, Linear
from tree2code.ir.tree import NODE_ARRAYS, Counts, Tree

# Arrays are tuples, which the garbage collector need not walk: a large ensemble has millions of entries.
Matrix = tuple[tuple[float, ...], ...]
Int32 = Annotated[int, Meta(ge=-(2**31), le=2**31 - 1)]
Int64 = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]


class FeatureEntry(Struct, forbid_unknown_fields=True):
    """One input, as the file holds it."""

    name: str
    kind: Kind = "number"
    categories: tuple[Any, ...] = ()  # `Feature` checks that they fit the kind
    spellings: dict[str, str | None] = field(default_factory=dict)
    missing_between: tuple[float, float] | None = None
    missing_values: tuple[float, ...] = ()
    rounding: Rounding | None = None
    loose: bool = False
    float32_as_written: bool = False
    absent_is_missing: bool = False
    special_codes: tuple[float, ...] = ()
    whole: bool = False
    seen_range: tuple[float, float] | None = None
    notation: str | None = None


class CountsEntry(Struct):
    """The rows that reached each node, as the file holds them."""

    rows: tuple[Int64, ...]
    totals: Matrix | None
    missing: tuple[Int64, ...] | None


class TreeEntry(Struct):
    """One tree, as the file holds it."""

    feature: tuple[Int32, ...]
    threshold: tuple[float, ...]
    left: tuple[Int32, ...]
    right: tuple[Int32, ...]
    missing_left: tuple[bool, ...]
    unseen_left: tuple[bool, ...]
    value: Matrix
    left_categories: list[tuple[int, frozenset[int]]]
    first_score: int
    counts: CountsEntry | None
    holdout: CountsEntry | None
    exceptions: list[tuple[int, frozenset[float]]] = field(default_factory=list)


class ByScoreEntry(Struct, forbid_unknown_fields=True):
    """How an ensemble decides, as the file holds it."""

    verdicts: Bands[Verdict]
    band_reason: str
    factors: tuple[tuple[int, ...], ...]
    wordings: tuple[Wording, ...]
    wording_trees: list[tuple[int, TreeEntry]]
    no_reason: str


class DecisionsEntry(Struct):
    """The lowered policy, as the file holds it."""

    outcomes: tuple[Outcome, ...]
    tree: TreeEntry
    by_score: ByScoreEntry | None = None
    points: Linear | Bands[int] | None = None
    grades: Bands[str] | None = None


class LinkEntry(Struct):
    """The link, as the file holds it."""

    name: LinkName
    scale: float


class CutoffEntry(Struct):
    """The cut-off, as the file holds it."""

    score: int
    threshold: float
    above: int


class Metadata(Struct):
    """The keys that `metadata_sha256` covers. Each is the field of `Model` that has its name."""

    positive_stated: bool = False
    rule_leaves: tuple[int, ...] = ()
    table_name: str | None = None
    converted_for: Conversion = field(default_factory=Conversion)
    grounds: Grounds = field(default_factory=Grounds)
    provenance: Provenance = field(default_factory=Provenance)
    evaluation: Evaluation = field(default_factory=Evaluation)


class Document(Metadata, kw_only=True, forbid_unknown_fields=True):
    """A whole model.json."""

    format: str
    version: int
    target: str | None
    classes: tuple[Label, ...]
    positive: int | None
    cutoff: CutoffEntry | None
    base: tuple[float, ...]
    divisor: float
    link: LinkEntry
    calibration: Curve | None = None
    named: bool
    metadata_sha256: str | None = None
    seal: dict[str, str] | None = None
    policy: Policy | None
    decisions: DecisionsEntry | None
    features: list[FeatureEntry]
    trees: list[TreeEntry]


def validate(data: Any) -> Document:
    """Return parsed JSON as a document, or raise an error that says where it departs from the schema."""
    # Not strict, so that "inf" is a number, 1 is true, and 2.0 is a whole number.
    return msgspec.convert(data, Document, strict=False, str_keys=True)


def metadata_of(source: Model | Document) -> dict[str, Any]:
    """Return the fields that `Metadata` lists, by name."""
    return {name: getattr(source, name) for name in Metadata.__struct_fields__}


def read_model(document: Document) -> Model:
    """Return the model that a document describes, with the document's seal."""
    return Model(
        features=tuple(Feature(**structs.asdict(entry)) for entry in document.features),
        trees=tuple(map(_read_tree, document.trees)),
        base=document.base,
        divisor=document.divisor,
        link=Link(document.link.name, document.link.scale),
        curve=document.calibration,
        classes=document.classes,
        positive=document.positive,
        cutoff=Cutoff(**structs.asdict(document.cutoff)) if document.cutoff else None,
        target=document.target,
        named=document.named,
        policy=document.policy,
        decisions=_read_decisions(document.decisions) if document.decisions else None,
        seal=document.seal or {},
        **metadata_of(document),
    )


def _read_decisions(entry: DecisionsEntry) -> Decisions:
    by_score = None
    if entry.by_score:
        fields = structs.asdict(entry.by_score)
        fields["wording_trees"] = {index: _read_tree(tree) for index, tree in entry.by_score.wording_trees}
        by_score = ByScore(**fields)
    return Decisions(_read_tree(entry.tree), entry.outcomes, by_score, entry.points, entry.grades)


def _read_tree(entry: TreeEntry) -> Tree:
    return Tree(
        **{name: getattr(entry, name) for name in NODE_ARRAYS if name != "value"},
        value=_read_matrix(entry.value),
        left_categories=dict(entry.left_categories),
        first_score=entry.first_score,
        counts=_read_counts(entry.counts),
        holdout=_read_counts(entry.holdout),
        exceptions=dict(entry.exceptions),
    )


def _read_matrix(rows: Matrix) -> Floats:
    """Return the rows as a matrix. Flattening them first is several times as quick as `np.array`."""
    if len(set(map(len, rows))) != 1:
        raise ValueError("a table has no rows, or rows of different lengths")
    return np.fromiter(chain.from_iterable(rows), np.float64).reshape(len(rows), -1)


def _read_counts(entry: CountsEntry | None) -> Counts | None:
    if entry is None:
        return None
    return Counts(
        np.array(entry.rows, np.int64),
        None if entry.totals is None else _read_matrix(entry.totals),
        None if entry.missing is None else np.array(entry.missing, np.int64),
    )


def feature_fields(feature: Feature) -> dict[str, Any]:
    """Return what the file holds of an input: its name, and the fields that are not false or empty."""
    fields: dict[str, Any] = {"name": feature.name}
    for name in FeatureEntry.__struct_fields__:
        value = getattr(feature, name)
        if not value:
            continue
        if name in ("missing_between", "seen_range"):
            value = _spell_infinities([float(bound) for bound in value])
        fields[name] = value
    return fields


def tree_fields(tree: Tree) -> dict[str, Any]:
    """Return what the file holds of a tree."""
    fields = {
        "feature": tree.feature.tolist(),
        "threshold": _spell_infinities(tree.threshold.tolist()),
        "left": tree.left.tolist(),
        "right": tree.right.tolist(),
        "missing_left": tree.missing_left.view(np.int8).tolist(),
        "unseen_left": tree.unseen_left.view(np.int8).tolist(),
        "value": tree.value,
        "left_categories": [[node, sorted(members)] for node, members in tree.left_categories.items()],
        "first_score": tree.first_score,
        "counts": tree.counts,
        "holdout": tree.holdout,
    }
    if tree.exceptions:
        fields["exceptions"] = [[node, sorted(codes)] for node, codes in tree.exceptions.items()]
    return fields


def decisions_fields(decisions: Decisions) -> dict[str, Any]:
    """Return what the file holds of a lowered policy."""
    fields = {"outcomes": decisions.outcomes, "tree": tree_fields(decisions.tree)}
    if by_score := decisions.by_score:
        wording_trees = [[index, tree_fields(tree)] for index, tree in by_score.wording_trees.items()]
        fields["by_score"] = vars(by_score) | {"wording_trees": wording_trees}
    scales = {"points": decisions.points, "grades": decisions.grades}
    return fields | {name: scale for name, scale in scales.items() if scale}


def _spell_infinities(numbers: list[float]) -> list[float] | list[float | str]:
    """Return the numbers with each infinity as the text "inf" or "-inf", since JSON has none."""
    if math.isfinite(sum(numbers)):  # a quick way to see that there is none
        return numbers
    return [str(number) if math.isinf(number) else number for number in numbers]
