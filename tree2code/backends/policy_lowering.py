"""Lowers a model's decisions into its `Program`: as look-ups for a single tree, and as `Deciding` for an ensemble."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict

from tree2code.backends.formulas import Banded, Call, Formula, Operation, RawScore
from tree2code.backends.program import Answer, Deciding, Lookup, PolicyOutput, ProgramTree
from tree2code.backends.simplifying import simplify
from tree2code.ir import Model, Tree
from tree2code.ir.decisions import CODE_COLUMNS, REASON_COLUMNS, Outcome
from tree2code.ir.score_scales import Bands, Linear

_DECISION = PolicyOutput("decision", "the policy's decision", ("decision",))
_REASONS = PolicyOutput(
    "reasons", "the reasons for the decision, the weightiest first", REASON_COLUMNS, "reason", is_optional=True
)
_CODES = PolicyOutput(
    "reason_codes", "the codes of the reasons, in their order", CODE_COLUMNS, "reason_code", is_optional=True
)
_OVERRIDE = PolicyOutput(
    "override_id", "the number of the override that decides", ("override_id",), kind="integer", is_optional=True
)
_POINTS = PolicyOutput("score", "the score in points", ("score",), kind="integer")
_GRADE = PolicyOutput("grade", "the grade", ("grade",))


def policy_lookups(model: Model, with_codes: bool, with_override: bool) -> Iterator[Lookup]:
    """Yield the outputs of a single tree's policy. Each has a tree of its own, with only the splits that change it."""
    decisions = model.decisions
    if decisions is None or not model.is_single_tree:
        return

    def by_outcome(output: PolicyOutput, answer_of: Callable[[Outcome], Answer]) -> Lookup:
        tree = decisions.tree
        answers = {leaf: answer_of(decisions.outcomes[int(tree.value[leaf, 0])]) for leaf in tree.leaves.tolist()}
        return _lookup(model, output, tree, answers)

    def by_rule(output: PolicyOutput, scale: Linear | Bands[int] | Bands[str]) -> Lookup:
        tree = model.only_tree
        answers = scale(model.node_scores[tree.leaves, model.deciding_score]).tolist()
        return _lookup(model, output, tree, dict(zip(tree.leaves.tolist(), answers, strict=True)))

    yield by_outcome(_DECISION, lambda outcome: outcome.decision)
    yield by_outcome(_REASONS, lambda outcome: outcome.reasons)
    if with_codes:
        yield by_outcome(_CODES, _codes)
    if with_override:
        yield by_outcome(_OVERRIDE, lambda outcome: outcome.override)
    if decisions.points:
        yield by_rule(_POINTS, decisions.points)
    if decisions.grades:
        yield by_rule(_GRADE, decisions.grades)


def _codes(outcome: Outcome) -> tuple[str | None, ...]:
    """Return a code, or None, for each of an outcome's reasons."""
    return outcome.codes or (None,) * len(outcome.reasons)


def _lookup(model: Model, output: PolicyOutput, tree: Tree, leaf_answers: Mapping[int, Answer]) -> Lookup:
    simplified, answers = simplify(model.features, tree, leaf_answers)
    return Lookup(**asdict(output), tree=ProgramTree(simplified, model.features), answers=answers)


def lower_deciding(model: Model) -> Deciding | None:
    """Return how an ensemble decides, or None for a single tree and for a model without decisions."""
    decisions = model.decisions
    if decisions is None or decisions.by_score is None or model.policy is None:
        return None
    by_score = decisions.by_score
    words = model.policy.decision
    score = RawScore(model.deciding_score)
    outputs = [_DECISION, _REASONS, _CODES, _OVERRIDE]
    if decisions.points:
        outputs.append(_POINTS)
    if decisions.grades:
        outputs.append(_GRADE)
    return Deciding(
        outputs=tuple(outputs),
        overrides=ProgramTree(decisions.tree, model.features),
        override_outcomes=tuple(
            outcome._replace(codes=_codes(outcome)) if outcome.override else None for outcome in decisions.outcomes
        ),
        verdict=Banded("verdict", score, by_score.verdicts),
        words={"approve": words.approve, "refer": words.refer, "decline": words.decline},
        band_reason=by_score.band_reason,
        risk_sign=model.risk_sign,
        factors=by_score.factors,
        wording_trees={index: ProgramTree(tree, model.features) for index, tree in by_score.wording_trees.items()},
        wordings=by_score.wordings,
        no_reason=by_score.no_reason,
        points=_points_formula(decisions.points, score) if decisions.points else None,
        grade=Banded("grade", score, decisions.grades) if decisions.grades else None,
    )


def _points_formula(points: Linear | Bands[int], score: RawScore) -> Formula:
    if isinstance(points, Bands):
        return Banded("points", score, points)
    lost = Operation("/", (score, abs(points.step)))
    return Call("floor", Operation("-" if points.step > 0 else "+", (points.intercept, lost)))
