"""Words the section that shows why a node asks its question: each input's best split, with the arithmetic of its gain.

The sheet has this section for the root, and `explain --node` prints it for any split.
"""

from tree2code.backends.rendering import one_line
from tree2code.ir import Model
from tree2code.ir.metadata import CompetingQuestions, Group, Question
from tree2code.ir.regions import anything
from tree2code.wording import words
from tree2code.wording.conditions import condition_in_words
from tree2code.wording.section import Section

_IMPURITIES = {
    "gini": "Gini impurity: 1 less the sum of each class's squared share",
    "entropy": "entropy: minus the sum of each class's share times its logarithm to base 2",
    "squared_error": "variance: the mean squared distance from the mean",
}


def first_question_section(model: Model) -> Section | None:
    """Return the sheet's section about the root, or None if the model does not record its competing questions."""
    competition = model.evaluation.first_question
    if competition is None:
        return None
    return questions_section(model, competition, "Why the first question is first")


def questions_section(model: Model, competition: CompetingQuestions, title: str) -> Section:
    """Return the section that shows the gain of each question that competed at a node."""
    paragraphs = [
        _describe_node(model, competition),
        "Below are the leading inputs, each with its best question. A question's gain is that impurity, less the "
        "impurity of each answer times that answer's share.",
    ]
    tree_question = _question_at(model, competition.node)
    if not competition.questions or competition.questions[0].question != tree_question:
        paragraphs.append(
            f"The tree itself asks whether {tree_question}, which is not the top question. {_why_not_the_top(model)}"
        )
    table = [("Question", "Yes", "No", "Gain")]
    for question in competition.questions:
        text = one_line(question.question)
        if question.question == tree_question:
            text += " [asked]"
        yes, no = _size_text(model, question.yes), _size_text(model, question.no)
        table.append((text, yes, no, _gain_arithmetic(competition, question)))
    return Section(title, paragraphs, table)


def _why_not_the_top(model: Model) -> str:
    settings = model.provenance.settings
    is_guided = settings is not None and settings.search == "guided"
    if is_guided and not model.provenance.history:
        return "The guided search judges a question by the whole tree that follows from it, and prefers round numbers."
    search = "the guided search that grew the tree" if is_guided else "another library's way of growing trees"
    return f"Weights, direction constraints, other rows, many categories, an edit or {search} can cause that."


def _describe_node(model: Model, competition: CompetingQuestions) -> str:
    size = _size_text(model, competition)
    if competition.weighted:
        rows = f"The rows at node {competition.node}, with a weight of {size},"
    else:
        rows = f"The {size} rows at node {competition.node}"
    measure = _IMPURITIES[competition.criterion]
    sentences = [f"{rows} have an impurity of {words.rounded(competition.impurity)}, measured as {measure}."]
    if model.classes:
        sentences.append(f"In brackets are the counts of rows of class {words.class_list(model)}.")
    if competition.weighted:
        sentences.append("Impurities and shares are weighted.")
    return " ".join(sentences)


def _question_at(model: Model, node: int) -> str:
    """Return the condition that sends a row left at the node."""
    tree = model.only_tree
    feature_index = int(tree.feature[node])
    goes_left, _ = anything(model.features[feature_index]).split(tree, node)
    return condition_in_words(model, feature_index, goes_left)


def _size_text(model: Model, rows: Group | CompetingQuestions) -> str:
    """Return the weight of some rows, and then the count of each class: "12 (7+5)"."""
    weight = _weight_text(rows.weight)
    if not model.classes:
        return weight
    class_counts = "+".join(f"{count:,.0f}" for count in rows.totals)
    return f"{weight} ({class_counts})"


def _gain_arithmetic(competition: CompetingQuestions, question: Question) -> str:
    """Return a sum such as "0.5 - 4/10 x 0.375 - 6/10 x 0.4444 = 0.08333"."""
    terms = [words.rounded(competition.impurity)]
    for side in (question.yes, question.no):
        terms.append(f"{_weight_text(side.weight)}/{_weight_text(competition.weight)} x {words.rounded(side.impurity)}")
    return f"{' - '.join(terms)} = {words.rounded(question.gain)}"


def _weight_text(weight: float) -> str:
    return f"{weight:,.0f}" if float(weight).is_integer() else words.rounded(weight)
