"""Which of two classes is the positive one, and whether their words show which is the adverse outcome."""

import re
from collections.abc import Sequence
from typing import Literal

from tree2code.errors import Tree2CodeError, nearest_hint
from tree2code.ir.model import Label
from tree2code.ir.values import category_text

Sense = Literal["adverse", "good"]

_NO_AND_YES = [("0", "1"), ("-1", "1"), ("false", "true"), ("no", "yes"), ("n", "y"), ("f", "t")]
# Words that are adverse whatever the other class is called. The rest need a good word against them.
_WORST = re.compile(r"bads?|default(s|ed|ers?|ing)?|fraud(s|ulent|sters?)?|(charged?|writ(e|ten))offs?|bankrupt(cy)?")
_ADVERSE = re.compile(
    rf"{_WORST.pattern}|delinquen(t|cy)|delinq|dlq(in)?|arrears|late|overdue|pastdue|foreclos(ed|ure)|chargebacks?"
    r"|declined?|reject(ed)?|denied|deny|refused?|fail(ed|ure)?|risky|highrisk|churn(ed)?|spam|scam"
)
_GOOD = re.compile(
    r"goods?|(re)?paid|approved?|approval|accept(ed)?|granted|current|performing|ontime|settled|solvent|creditworthy"
    r"|eligible|legit(imate)?|genuine|valid|ok(ay)?|pass(ed)?|safe|lowrisk|retained|cured|cleared|avoided|prevented"
)
_NEGATIONS = {"no", "non", "not", "never", "without", "isnt", "didnt", "wont"}
_NEGATING_PREFIXES = ("non", "not", "no", "un", "dis", "in", "il")
_FILLERS = {"a", "an", "in", "be", "been", "is", "yet", "fully", "ever"}  # as in "not fully paid"
_TWO_WORD_TERMS = re.compile(r"\b(charged?|writ(?:e|ten)|past|high|low|on) (offs?|due|risk|time)\b")


def positive_class(
    classes: Sequence[Label], rows: Sequence[float] | None = None, wanted: Label | None = None
) -> int | None:
    """The wanted class; else the one that the labels show; else the rarer; else the second."""
    if len(classes) != 2:
        if wanted is not None:
            raise Tree2CodeError("A positive class needs a target with exactly two classes. Leave it out.")
        return None
    if wanted is not None:
        return _position(classes, wanted)
    if (shown := class_shown_by_labels(classes)) is not None:
        return shown
    return 0 if rows is not None and rows[0] < rows[1] else 1


def class_shown_by_labels(classes: Sequence[Label]) -> int | None:
    """Of two classes: 1, true or yes of such a pair, or else the plainly adverse one. None if neither holds."""
    yes = _yes_class(classes)
    return adverse_class(classes) if yes is None else yes


def adverse_class(classes: Sequence[Label], target: str | None = None) -> int | None:
    """Which of two classes is the bad outcome, where words leave no doubt.

    Labels such as 0 and 1 say nothing themselves, so there the target's name must be adverse, as `defaulted` is.
    """
    if (yes := _yes_class(classes)) is not None:
        return yes if sense_of(target or "") == "adverse" else None
    texts = [category_text(label) for label in classes]
    senses = [sense_of(text) for text in texts]
    if senses.count("adverse") != 1:
        return None
    adverse = senses.index("adverse")
    is_worst = any(_WORST.fullmatch(word) for word in _words(texts[adverse]))
    return adverse if "good" in senses or is_worst else None


def reads_as_good(classes: Sequence[Label], target: str | None, index: int) -> bool:
    """Whether words suggest that one of two classes is the good outcome, as 1 is in a target named `approved`."""
    if index == _yes_class(classes):
        return sense_of(target or "") == "good"
    return adverse_class(classes, target) == 1 - index


def sense_of(text: str) -> Sense | None:
    """Whether a label or a name speaks of a bad outcome or of a good one. None if of neither, or of both."""
    words = _words(text)
    senses, negated = set[Sense](), False
    for word, following in zip(words, [*words[1:], ""], strict=False):
        if word in _NEGATIONS:
            negated = not negated
        elif sense := _sense_of_word(word):
            senses.add(_opposite(sense) if negated != (following == "free") else sense)
            negated = False
        elif negated and word not in _FILLERS:
            return None  # "no_of_defaults", "does not meet policy: paid": what is negated is unclear
    return senses.pop() if len(senses) == 1 and not negated else None


def _words(text: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).casefold().replace("'", "")
    return _TWO_WORD_TERMS.sub(r"\1\2", " ".join(re.findall(r"[^\W\d_]+", spaced))).split()


def _sense_of_word(word: str) -> Sense | None:
    for prefix in ("", "is", *_NEGATING_PREFIXES):
        stem = word.removeprefix(prefix)
        sense: Sense | None = "adverse" if _ADVERSE.fullmatch(stem) else "good" if _GOOD.fullmatch(stem) else None
        if sense == "adverse" and prefix == "in":  # "indefault" is no negation, as "insolvent" is
            return sense
        if sense:
            return _opposite(sense) if prefix in _NEGATING_PREFIXES else sense
    return None


def _opposite(sense: Sense) -> Sense:
    return "good" if sense == "adverse" else "adverse"


def _yes_class(classes: Sequence[Label]) -> int | None:
    folded = [category_text(label).casefold() for label in classes]
    for no, yes in _NO_AND_YES:
        if set(folded) == {no, yes}:
            return folded.index(yes)
    return None


def _position(classes: Sequence[Label], wanted: Label) -> int:
    texts, text = [category_text(label) for label in classes], category_text(wanted)
    folded = [each.casefold() for each in texts]
    if text.casefold() not in folded:
        raise Tree2CodeError(f"The target has no class {text!r}. {nearest_hint(text, texts)}")
    return texts.index(text) if text in texts else folded.index(text.casefold())
