"""The schema of a policy.

The structs mirror the policy file, key for key, and docs/policy.md describes the keys. A policy is stored in its model,
which is why the schema is here. The `policy` package reads, checks and applies it.
"""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field
from msgspec.structs import replace

from tree2code.ir.features import Feature

GOAL_KEYS = ("tune", "recall", "approval_rate", "bad_rate", "cost_ratio")  # what a cut-off can be tuned to
CUTOFF_KEYS = ("cutoff", *GOAL_KEYS)  # a policy gives at most one of them

Share = Annotated[float, Meta(ge=0, le=1)]
Text = Annotated[str, Meta(min_length=1, pattern=r"^[^\x00]*$")]
CalibrationMethod = Literal["platt", "isotonic"]
Verdict = Literal["approve", "decline", "refer"]  # a decision, whatever word a policy has for it
VERDICTS: tuple[Verdict, ...] = ("approve", "refer", "decline")  # from the mildest to the hardest


class _PolicyTable(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A table of a policy file. An unknown key is an error, and a key that holds its default is not written."""


class InputPolicy(_PolicyTable, frozen=True):
    """What a policy says about one input: the table `[inputs.COLUMN]`."""

    label: Text | None = None
    unit: Text | None = None
    special: dict[float, Text] = field(default_factory=dict)  # numbers that are codes, and what each means
    direction: Literal["up", "down"] | None = None  # how the probability may move as the input rises
    is_age: bool = False
    group: Text | None = None  # inputs of one group are one factor, and give one reason
    code: Text | None = None  # the reason's code
    reason: Text | None = None  # the usual wording, when the input is a reason to decline
    when_missing: Literal["refer", "reason"] = "refer"
    missing_reason: Text | None = None
    reason_for: Literal["high", "low", "any"] | None = None  # which amounts the `reason` is true of
    special_reasons: dict[float, Text] = field(default_factory=dict)  # a special code without one is referred
    special_referrals: dict[float, Text] = field(default_factory=dict)  # how the referral of a code is worded


class DecisionPolicy(_PolicyTable, frozen=True):
    """How probabilities become decisions: the table `[decision]`."""

    calibration: CalibrationMethod | None = None
    # The cut-off itself, or else one goal to tune it to
    cutoff: Share | None = None
    tune: Literal["f1"] | None = None
    recall: Share | None = None
    approval_rate: Share | None = None
    bad_rate: Share | None = None
    cost_ratio: Annotated[float, Meta(gt=0, le=1e9)] | None = None
    # The referral band, which runs from this probability up to the cut-off
    refer_above: Share | None = None
    refer_reason: Text = "The risk is close to the cut-off"
    # The rows that a rule is compared with, to rank its reasons
    reference: Literal["all", "marginal"] = "all"
    # The word for each decision
    approve: Text = "APPROVE"
    decline: Text = "DECLINE"
    refer: Text = "REFER"

    @property
    def sets_cutoff(self) -> bool:
        """Whether it gives a cut-off, or a goal to tune one to."""
        return any(getattr(self, key) is not None for key in CUTOFF_KEYS)

    def overruled_by(self, options: "DecisionPolicy") -> "DecisionPolicy":
        """Return a copy that takes its calibration and its cut-off from `options`, where that sets them."""
        changes = {}
        if options.sets_cutoff:
            changes = {key: getattr(options, key) for key in CUTOFF_KEYS}
        if options.calibration:
            changes["calibration"] = options.calibration
        return replace(self, **changes)


class ScorePolicy(_PolicyTable, frozen=True):
    """How probabilities become points: the table `[score]`."""

    base: Annotated[float, Meta(ge=-100_000, le=100_000)]  # the points at `odds`
    odds: Annotated[float, Meta(ge=1e-6, le=1e6)]  # good to one bad
    pdo: Annotated[float, Meta(ge=1, le=200)]  # the points that double the odds


class OverrideTest(_PolicyTable, frozen=True):
    """One test of an override: bounds on a number or a date, or a list of categories or of special codes.

    A missing value passes only with `missing = true`.
    """

    column: str
    above: float | str | None = None  # a date is ISO text
    at_most: float | str | None = None
    one_of: tuple[str | float, ...] | None = None
    missing: bool = False

    @property
    def has_bounds(self) -> bool:
        """Whether it gives `above` or `at_most`."""
        return self.above is not None or self.at_most is not None


class Override(_PolicyTable, frozen=True):
    """A hand-written rule that decides the rows which pass all its tests: one of the tables `[[overrides]]`."""

    when: Annotated[tuple[OverrideTest, ...], Meta(min_length=1)]
    decision: Verdict
    reason: Text | None = None
    code: Text | None = None  # of the reason
    owner: Text | None = None
    rationale: Text | None = None


class Policy(_PolicyTable, frozen=True):
    """A credit policy: it turns a model's probabilities into decisions, each with its reasons.

    Pass it as `policy=` to `train`, `build`, `convert` or `load`. It is checked then, and stored in the model, where
    `model.policy` holds it and `model.decision(X)` applies it. Its keys are those of a policy file, with dicts for
    the tables:

        policy = tree2code.Policy(
            decision={"calibration": "platt", "approval_rate": 0.8},
            inputs={
                "debt_ratio": {"label": "Debt ratio", "direction": "up", "reason": "Debts are too high"},
                "arrears": {"reason": "Accounts are in arrears"},
            },
            overrides=[{"when": [{"column": "arrears", "above": 3}], "decision": "decline", "reason": "In arrears"}],
        )

    `policy=` also takes the path of a policy file, or a dict. So to change a file's policy in Python, read it with
    `tomllib` and edit the dict. `tree2code.init` drafts a policy from data.

    The keys, which docs/policy.md describes in full:

        name, version, purpose   Text for the rule sheet.
        outcome                  What the positive class means, for the rule sheet.
        owner, sample_window,    More for the sheet's first page: who answers for the model, when its rows are from,
        exclusions, limitations, what was left out of them, what it is not fit for, and when it is next reviewed.
        review_date              `exclusions` and `limitations` are a text, or a list of texts.
        positive                 The label of the adverse class, which is what gets declined.
        banned                   Columns to leave out of training.
        decision                 `calibration`: "platt" or "isotonic". One of `cutoff`, `approval_rate`, `bad_rate`,
                                 `recall`, `cost_ratio` and `tune`. `refer_above`, with its `refer_reason`. The
                                 `reference` group for reasons. The words for `approve`, `decline` and `refer`.
        score                    Points: `base` of them at `odds` good to one bad, and `pdo` more to double the odds.
        grades                   The highest probability of each grade, by its name.
        inputs                   By column: `label`, `unit`, `direction`, `is_age` and `special` codes. For its
                                 reasons: `reason`, `code`, `group`, `reason_for`, `special_reasons`,
                                 `special_referrals`, `when_missing` and `missing_reason`. An input that makes a rule
                                 decline needs a `reason`.
        overrides                Rules that are asked in order, before the model. Each has `when`, `decision`,
                                 `reason`, `code`, `owner` and `rationale`. `when` lists tests that must all hold: a
                                 `column`, with `above`, `at_most`, `one_of` or `missing`.

    Decisions need a model with two classes. Other models take the labels, directions and bans.
    """

    format: Literal[1] = 1
    name: Text | None = None
    version: Text | None = None
    purpose: Text | None = None
    outcome: Text | None = None
    positive: Text | bool | int | float | None = None
    banned: tuple[str, ...] = ()
    decision: DecisionPolicy = DecisionPolicy()
    inputs: dict[str, InputPolicy] = field(default_factory=dict)
    overrides: tuple[Override, ...] = ()
    score: ScorePolicy | None = None
    grades: dict[Text, Share] = field(default_factory=dict)
    owner: Text | None = None
    sample_window: Text | None = None
    exclusions: Text | tuple[Text, ...] = ()
    limitations: Text | tuple[Text, ...] = ()
    review_date: Text | None = None  # a date of TOML becomes ISO text

    @property
    def words_reasons(self) -> bool:
        """Whether some input has a `reason`."""
        return any(input_policy.reason for input_policy in self.inputs.values())

    @property
    def asks_for_decisions(self) -> bool:
        """Whether it does more than describe, direct and ban inputs."""
        has_rules = self.decision != DecisionPolicy() or self.overrides or self.score or self.grades
        return bool(has_rules) or self.words_reasons

    def for_input(self, column: str) -> InputPolicy:
        """Return what the policy says about an input, which is all defaults if it does not list it."""
        return self.inputs.get(column) or InputPolicy()


def override_columns(policy: Policy) -> list[str]:
    """Return the columns that a policy's overrides test, each once, in the order of their first test."""
    return list(dict.fromkeys(test.column for override in policy.overrides for test in override.when))


def label_of(policy: Policy | None, feature: Feature) -> str:
    """Return the policy's label for an input, or the input's name if it has none."""
    if policy is None:
        return feature.name
    return policy.for_input(feature.name).label or feature.name


def special_codes_of(policy: Policy | None, feature: Feature) -> dict[float, str | None]:
    """Return an input's special codes, from the policy and from training, each with its meaning if it has one.

    A number that counts as missing is missing, and no code.
    """
    if feature.kind != "number":
        return {}
    meanings = policy.for_input(feature.name).special if policy else {}
    codes = [*meanings, *feature.special_codes]
    return {code: meanings.get(code) for code in codes if not feature.counts_as_missing(code)}
