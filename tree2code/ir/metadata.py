"""What a model records besides its trees, grouped by when it goes stale.

    Provenance   how the model was made       stale when a split, a leaf or an input is edited
    Evaluation   what was measured on rows    stale when the trees, the cut-off, the policy or the rows change
    Grounds      what the reasons rest on     stale with the evaluation
    Conversion   what an import assumed       never stale

Provenance and evaluation only describe: no prediction, decision or reason depends on them.
Grounds decide the reasons, and the conversion decides how the verifier asks the source library.

A field's default is None, False or empty, and a field that holds its default is left out of the file.
"""

from typing import Literal

from msgspec import field

from tree2code.ir.evidence import BandKind, InputBands, OverrideEffect
from tree2code.ir.policy import CalibrationMethod, Verdict
from tree2code.ir.records import Record
from tree2code.ir.validation import Validation

Criterion = Literal["gini", "entropy", "squared_error"]
Search = Literal["cart", "guided"]  # how the splits are found
# What a table's rows are to a model: it was fitted on them, calibrated on them, given its rates by them, or only
# measured on them.
Role = Literal["training", "calibration", "refresh", "sample"]
Action = Literal["threshold", "prune", "split", "regrow"]
Severity = Literal["failure", "warning", "note"]
Side = Literal["high", "low"]
Totals = dict[str, float]  # what monitoring has counted, by the name of the cell


# Provenance


class Settings(Record, frozen=True):
    """The limits that our trainer grew and pruned the tree with. Names and meanings are scikit-learn's."""

    criterion: Criterion
    max_depth: int | None
    min_samples_split: int
    min_samples_leaf: int
    min_weight_fraction_leaf: float
    min_impurity_decrease: float
    monotonic: tuple[int, ...] | None
    ccp_alpha: float
    seed: int
    max_leaf_nodes: int | None = None  # the rule budget
    search: Search = "cart"


class Weighting(Record, frozen=True):
    """How the training rows were weighted."""

    class_weight: dict[str, float] | Literal["balanced"] | None = None  # as the user gave it
    class_factors: tuple[float, ...] = ()  # what that multiplied each class's weights by
    column: str | None = None  # of row weights


class Candidate(Record, frozen=True):
    """One setting that cross-validation tried. Its leaves and losses are means over the folds."""

    min_samples_leaf: int
    max_depth: int | None
    ccp_alpha: float
    leaves: float
    loss: float
    training_loss: float


class Selection(Record, frozen=True):
    """What cross-validation chose, and the curves that it chose from."""

    measure: str
    folds: int
    chosen: Candidate
    best: Candidate
    by_depth: list[Candidate]  # unpruned, at the chosen leaf size
    by_alpha: list[Candidate]  # at the chosen leaf size and depth


class SizeTried(Record, frozen=True):
    """How well trees of one size did on rows that they were not grown on. The figures are means over the folds."""

    rules: int
    figures: "Figures"


class SizeCurve(Record, frozen=True):
    """How quality moves with the number of rules, by cross-validation on the training rows."""

    folds: int
    sizes: tuple[SizeTried, ...]


class Calibration(Record, frozen=True):
    """How the probabilities were calibrated. A format 1 file gives only the method."""

    method: CalibrationMethod | Literal["refresh"]  # a refresh puts the real rates in the place of a fitted curve
    out_of_fold: bool = False
    table: str | None = None
    before: tuple[float, ...] | None = None  # the second class's probability at each node of a single tree


class Tuning(Record, frozen=True):
    """The cut-off that tuning found, and the one goal that it was tuned for."""

    tuned_cutoff: float
    tune: Literal["f1"] | None = None
    recall: float | None = None
    approval_rate: float | None = None
    cost_ratio: float | None = None
    bad_rate: float | None = None


class Grouping(Record, frozen=True):
    """The column whose ids kept rows on one side of the holdout and of every fold."""

    column: str
    blank_rows: int = 0  # each was a group of its own
    missing: tuple[str, ...] = ()  # the user's further texts for a blank


class HoldoutAfter(Record, frozen=True):
    """The boundary of a holdout that is not random: it is the rows whose `column` is after `value`."""

    column: str
    value: str  # the last day of training, as in 2024-06-30, or a number
    is_date: bool
    notation: str | None = None  # how the column was written: its dates' pattern, or its decimal mark


class LeftOut(Record, frozen=True):
    """The rows that came after the holdout's boundary but whose group was in training. They are on neither side."""

    rows: int
    table_sha256: str  # of the table with them, in any order


class DataOrigin(Record, frozen=True):
    """The table that a model's counts and evaluation come from."""

    name: str | None
    sha256: str  # of its values, whatever the form of the file
    rows: int
    role: Role
    file_sha256: str | None = None
    unordered_sha256: str | None = None  # the same for the same rows in any order
    repeats: int | None = None  # rows that copy an earlier row's inputs, if the holdout kept copies together
    weight: str | None = None  # the column of row weights, if an import named one
    holdout: float | None = None  # the share that our trainer held out, if it grew the tree on this table
    group: Grouping | None = None
    holdout_after: HoldoutAfter | None = None
    division_sha256: str | None = None  # of what those two columns said of each row
    left_out: LeftOut | None = None  # `rows` and the hashes of the values are without them

    @property
    def dividing_columns(self) -> list[str]:
        """The columns of `group` and `holdout_after`."""
        return [record.column for record in (self.group, self.holdout_after) if record]


class Change(Record, frozen=True):
    """One edit of one node. It is in words, which stay true when nodes and rules are numbered afresh."""

    action: Action
    where: tuple[str, ...]  # the conditions that lead to the node, in the edited tree
    old_question: str | None  # None at a leaf
    new_question: str | None
    old_rules: int  # how many lie under the node
    new_rules: int


class Revision(Record, frozen=True):
    """One run of `edit` or `refresh`."""

    kind: Literal["edit", "refresh"]
    previous: str  # the `model_id` of the model that it started from
    table: str | None
    rows: int  # those that the rates were counted on
    changes: tuple[Change, ...] = ()
    why: tuple[str, ...] = ()
    max_rules: int | None = None  # the rule budget, if the edit set a new one
    recounted_all: bool = False  # even the rules that it left alone took their rates from the table
    thin_rules: int = 0  # how many had too few rows, and so kept some of their old rates
    pooled_rules: int = 0  # how many were moved off their rates, to keep a direction


class Recount(Record, frozen=True):
    """Where the leaves' values come from, once an edit or a refresh has counted them."""

    sha256: str  # of the table's values, as in `DataOrigin`
    min_rows: int  # a leaf with fewer rows is thin
    thin: tuple[int, ...] = ()  # leaves whose value is a blend of their rate and their old value
    pooled: tuple[int, ...] = ()  # leaves that were moved off their rates, to keep a direction


class Provenance(Record, frozen=True):
    """How a model was made."""

    source: str | None = None  # None for a tree that is as our trainer grew it
    settings: Settings | None = None
    weighting: Weighting | None = None  # the estimators do not record it
    selection: Selection | None = None
    size_curve: SizeCurve | None = None  # under a rule budget
    importances: dict[str, float] | None = None  # each input's share of the gain
    calibration: Calibration | None = None
    lists_no_calibration: bool = False  # format 1 could show "calibration: none" among the settings
    tuning: Tuning | None = None
    data: DataOrigin | None = None
    measured_before: bool = False  # it has had another table, so the next rows are not its training rows
    notices: tuple[str, ...] = ()  # what the user should know about how the table or the source was read
    history: tuple[Revision, ...] = ()  # oldest first; it outlasts every later change
    recount: Recount | None = None

    @property
    def records_holdout(self) -> bool:
        """Whether our trainer divided `data` into training rows and a holdout, which may be empty."""
        return self.data is not None and self.data.holdout is not None

    @property
    def is_recounted_on_data(self) -> bool:
        """Whether an edit or a refresh counted the leaves' values on `data`."""
        return self.data is not None and self.recount is not None and self.recount.sha256 == self.data.sha256


# Evaluation


class Figures(Record, frozen=True):
    """How well a model fits some rows. A figure that they cannot give, as the AUC of one class, is None."""

    rows: int
    weighted: bool = False
    r2: float | None = None
    rmse: float | None = None
    mae: float | None = None
    auc: float | None = None
    accuracy: float | None = None
    brier: float | None = None


class DecisionRate(Record, frozen=True):
    """The rows that get one decision: how many, their share, and the rate of the positive class among them."""

    rows: int
    share: float
    rate: float | None


class DecisionCounts(Record, frozen=True):
    """How the development rows are decided. Counts are keyed by the policy's word for each decision."""

    overall: dict[str, int]
    override_hits: tuple[int, ...]  # the rows that each override decides
    weighted_shares: dict[str, float] | None = None
    by_leaf: dict[int, dict[str, int]] = field(default_factory=dict)
    by_missing_input: dict[str, dict[str, int]] = field(default_factory=dict)  # of the rows that lack each input


class Group(Record, frozen=True):
    """The rows on one side of a `Question`."""

    weight: float
    totals: tuple[float, ...]  # the rows of each class, or the sum of the target
    impurity: float


class Question(Record, frozen=True):
    """An input's best split of a node, worded as a question, with the rows that answer yes and no."""

    input: str
    question: str
    gain: float
    yes: Group
    no: Group
    chosen: bool  # the tree splits this node on this input


class CompetingQuestions(Record, frozen=True):
    """A node's rows, and the leading inputs' best splits of them, by gain."""

    node: int
    criterion: Criterion
    weighted: bool
    weight: float
    totals: tuple[float, ...]
    impurity: float
    questions: tuple[Question, ...]


class WatchedInput(Record, frozen=True):
    """The bins, or cells, that monitoring counts one input's values in.

    A number has a cell for the values up to each edge, and one for those above the last. The first and last edges
    bound the range of the amounts that were seen. The cells of its special codes follow. A category has a cell for each
    listed one, one for the other known ones, and one for unseen ones. Both end with a cell for missing values.
    """

    input: int  # its position among the model's features
    edges: list[float]
    categories: list[int]  # their positions among the input's
    centre: float  # sums are taken from here, to keep their precision
    codes: list[list[float]] = field(default_factory=list)  # the special codes in each of their cells

    @property
    def value_cells(self) -> int:
        """The number of cells for amounts or for categories, which come first."""
        return len(self.edges) + 1 if self.edges else len(self.categories) + 2

    @property
    def cells(self) -> int:
        """The number of cells."""
        return self.value_cells + len(self.codes) + 1


class Baselines(Record, frozen=True):
    """What monitoring compares new rows with."""

    watched: list[WatchedInput]
    score_edges: list[float]
    totals: Totals  # of all the rows
    outcomes: Totals  # of the holdout if there is one, since a tree flatters the rows that it was grown on


class Finding(Record, frozen=True):
    """What a check reports. A failure stops a release; a warning should be read; a note is a fact."""

    level: Severity
    check: str
    message: str  # the fact, and then any remedy
    remedy: str | None = None  # what the modeller should do, with any options and keys of the policy

    @property
    def fact(self) -> str:
        """What was found, in plain words: the message without its remedy."""
        return self.message.removesuffix(f" {self.remedy}") if self.remedy else self.message


class ReasonAgreement(Record, frozen=True):
    """How an ensemble's reasons, which are looked up by leaf, compare with each row's own exact Shapley values."""

    rows: int  # those that were compared: their scores decline, and the look-up was not fitted on them
    same_first: float  # the share whose first reason is their exact first factor
    first_among_four: float  # the share whose exact first factor is one of their reasons


class Tally(Record, frozen=True, array_like=True):
    """What an ensemble predicts for some of the rows, and how they turned out. All but `rows` count by weight."""

    rows: int
    share: float
    # Each is a rate of the positive class, or a mean of the target. With more classes, it is the rate of being right.
    predicted: float
    actual: float | None  # None if the rows have no outcomes


class ScoreBand(Record, frozen=True):
    """The rows whose prediction is in `above < x <= at_most`. An end that is open is None."""

    above: float | None
    at_most: float | None
    tally: Tally
    points: tuple[int, int] | None = None  # the fewest and the most that its rows get


class CutoffLine(Record, frozen=True):
    """The rows that one cut-off would pass."""

    probability: float | None  # None for the model's own cut-off
    passed: Tally


class DecisionRoute(Record, frozen=True):
    """The rows that get one decision in one way. The cause "reason" refers a row whose score would decline it."""

    verdict: Verdict
    cause: Literal["score", "reason", "override"]
    tally: Tally


class ScoreTables(Record, frozen=True):
    """An ensemble's rows, grouped by what it gives them. A group with no rows is left out."""

    overall: Tally
    bands: tuple[ScoreBand, ...]
    cutoffs: tuple[CutoffLine, ...] = ()
    routes: tuple[DecisionRoute, ...] = ()
    grades: dict[str, Tally] = field(default_factory=dict)


class EffectBand(Record, frozen=True):
    """The rows that have some values of one input, and the mean of what it contributes to their raw scores."""

    kind: BandKind
    tally: Tally
    contribution: float
    above: float | None = None  # a range is `above < x <= at_most`, and an end that is open is None
    at_most: float | None = None
    value: float | None = None  # the special code, or the position of the category


class InputEffect(Record, frozen=True):
    """How one input moves an ensemble's raw score."""

    input: int  # its position among the model's features
    weight: float  # the mean size of its contribution, as a share of the sum of those of all inputs
    bands: tuple[EffectBand, ...]


class Effects(Record, frozen=True):
    """The effects of an ensemble's weightiest inputs, in order."""

    rows: int  # those that were measured, which are a sample of a large table
    inputs: tuple[InputEffect, ...]


class Evaluation(Record, frozen=True):
    """What was measured on the rows of `Provenance.data`. It is empty until a model has been given rows."""

    training: Figures | None = None  # on the development rows, whatever their role
    holdout: Figures | None = None
    # These two are of the holdout if there is one.
    weighted_totals: list[list[float]] | None = None  # the weight of each class at each node
    outcomes: dict[Verdict, DecisionRate] | None = None
    validation: Validation | None = None  # the samples side by side, and fair lending
    decision_counts: DecisionCounts | None = None
    override_effects: tuple[OverrideEffect, ...] = ()
    input_bands: tuple[InputBands, ...] = ()
    reason_agreement: ReasonAgreement | None = None
    # These two are only an ensemble's, and are of the development rows.
    score_tables: ScoreTables | None = None
    effects: Effects | None = None
    missing_shares: dict[str, float] | None = None  # by input
    typical: tuple[float | None, ...] | None = None  # each input's median, or its commonest category
    first_question: CompetingQuestions | None = None  # the inputs that competed for the root's split
    baselines: Baselines | None = None
    findings: tuple[Finding, ...] | None = None  # None if the checks have not been run
    from_format_1: bool = False  # it was read from a file of format 1, which recorded less
    decisions_outdated: bool = False  # format 1 decided some rows otherwise, and its counts are of those decisions


# What decides an output


class Factor(Record, frozen=True, array_like=True):
    """An input, or a group of inputs, that raises a rule's output above the reference, and its Shapley value."""

    inputs: tuple[str, ...]
    points: float


class Profile(Record, frozen=True):
    """What the rows showed of one input. Missing values and special codes are left out."""

    lowest: float | None = None
    highest: float | None = None
    median: float | None = None
    riskier: Side | None = None  # the side that has more of the adverse outcome
    steady: bool = False  # the risk moves that way clearly, over the whole range
    safest: int | None = None  # the position of the category that has least of the adverse outcome

    @property
    def bounds(self) -> tuple[float, float]:
        """The lowest and the highest amount, or an infinity where one is not known."""
        lowest = float("-inf") if self.lowest is None else self.lowest
        highest = float("inf") if self.highest is None else self.highest
        return lowest, highest


class NodeMeans(Record, frozen=True, array_like=True):
    """The mean Shapley values of the rows at some nodes of one tree. contributions.py fills in the other nodes."""

    base: float  # the tree's mean, which they are measured from
    decimals: int  # that they are rounded to
    inputs: tuple[int, ...]
    nodes: tuple[int, ...]  # ascending
    means: tuple[tuple[float, ...], ...]  # by node, and then by input


class Grounds(Record, frozen=True):
    """What reasons are chosen by. A rule's factors or a row's contributions order them, and the profiles word them."""

    factors: dict[int, tuple[Factor, ...]] = field(default_factory=dict)  # by leaf, largest first
    reference_mean: float | None = None  # the output that the factors are measured from
    profiles: dict[str, Profile] = field(default_factory=dict)  # by input
    flipped: bool = False  # format 1 let the positive class change, so the decisions are about the other class
    node_means: tuple[NodeMeans, ...] = ()  # by tree
    reference_contributions: tuple[float, ...] = ()  # by input: the marginal group's means, which are taken off


class Conversion(Record, frozen=True):
    """The kind of rows that a pipeline was converted for. On other rows its steps compute other values."""

    float32: tuple[int, ...] = ()  # the inputs that its scalers compute on in 32 bits
    sparse: bool = False
