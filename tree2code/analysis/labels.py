"""Choosing the positive class of a binary target, and telling from words which class is the adverse outcome.

A policy declines the adverse outcome, so taking the wrong class for it would decline the best applicants. Words
therefore decide only where they leave no doubt:

    classes                        target       adverse class
    "Fully Paid", "Charged Off"    any          "Charged Off"
    "paid", "not paid"             any          "not paid"
    0, 1                           defaulted    1
    0, 1                           outcome      unknown
"""

import re
from collections.abc import Sequence
from typing import Literal

from tree2code.errors import Tree2CodeError, nearest_hint
from tree2code.ir.model import Label
from tree2code.ir.values import category_text

Sentiment = Literal["adverse", "good"]

_NO_AND_YES = [("0", "1"), ("-1", "1"), ("false", "true"), ("no", "yes"), ("n", "y"), ("f", "t")]
# Words that are adverse whatever the other class is called. The rest count only against a good word.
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
# Words that may stand between a negation and what it negates, as in "not fully paid".
_FILLERS = {"a", "an", "in", "be", "been", "is", "yet", "fully", "ever"}
_TWO_WORD_TERMS = re.compile(r"\b(charged?|writ(?:e|ten)|past|high|low|on) (offs?|due|risk|time)\b")


def positive_class(
    classes: Sequence[Label], rows: Sequence[float] | None = None, wanted: Label | None = None
) -> int | None:
    """Return the index of the positive class, or None unless there are exactly two classes.

    It is the class that the user `wanted`, or else the one that the labels show. Failing both, it is the rarer class
    by `rows`, which counts the rows of each, or else the second.
    """
    if len(classes) != 2:
        if wanted is not None:
            raise Tree2CodeError("A positive class needs a target with exactly two classes. Leave it out.")
        return None
    if wanted is not None:
        return _find_class(classes, wanted)
    shown = class_shown_by_labels(classes)
    if shown is not None:
        return shown
    return 0 if rows is not None and rows[0] < rows[1] else 1


def class_shown_by_labels(classes: Sequence[Label]) -> int | None:
    """Return the index of the class that two labels show to be the positive one, or None if they do not.

    That is the 1, true or yes of such a pair, or else a label that is plainly adverse.
    """
    yes = _yes_class(classes)
    return adverse_class(classes) if yes is None else yes


def adverse_class(classes: Sequence[Label], target: str | None = None) -> int | None:
    """Return the index of the class that is the bad outcome, or None if the words leave doubt.

    Labels such as 0 and 1 say nothing themselves, so there the target's name must be adverse, as `defaulted` is.
    """
    yes = _yes_class(classes)
    if yes is not None:
        return yes if _sentiment(target or "") == "adverse" else None
    texts = [category_text(label) for label in classes]
    sentiments = [_sentiment(text) for text in texts]
    if sentiments.count("adverse") != 1:
        return None
    adverse = sentiments.index("adverse")
    is_worst = any(_WORST.fullmatch(word) for word in _split_words(texts[adverse]))
    return adverse if "good" in sentiments or is_worst else None


def looks_like_good_class(classes: Sequence[Label], target: str | None, index: int) -> bool:
    """Return whether words suggest that the class at `index` is the good outcome, as 1 is in a target `approved`."""
    if index == _yes_class(classes):
        return _sentiment(target or "") == "good"
    return adverse_class(classes, target) == 1 - index


def _sentiment(text: str) -> Sentiment | None:
    """Return whether a label or a name speaks of a bad outcome or of a good one. Neither, or both, gives None."""
    words = _split_words(text)
    found: set[Sentiment] = set()
    is_negated = False
    for word, next_word in zip(words, [*words[1:], ""], strict=False):
        if word in _NEGATIONS:
            is_negated = not is_negated
        elif sentiment := _word_sentiment(word):
            if next_word == "free":  # as in "default free"
                is_negated = not is_negated
            found.add(_opposite(sentiment) if is_negated else sentiment)
            is_negated = False
        elif is_negated and word not in _FILLERS:
            return None  # "no_of_defaults", "does not meet policy: paid": what is negated is unclear
    return found.pop() if len(found) == 1 and not is_negated else None


def _split_words(text: str) -> list[str]:
    """Return the words in lower case, with each term of two words joined: "isChargedOff" gives is, chargedoff."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text)
    words = re.findall(r"[^\W\d_]+", spaced.casefold().replace("'", ""))
    return _TWO_WORD_TERMS.sub(r"\1\2", " ".join(words)).split()


def _word_sentiment(word: str) -> Sentiment | None:
    """Return the sentiment of one word, which may have a prefix, as "isbad" and "unpaid" have."""
    for prefix in ("", "is", *_NEGATING_PREFIXES):
        stem = word.removeprefix(prefix)
        negates = prefix in _NEGATING_PREFIXES
        if _ADVERSE.fullmatch(stem):
            # The "in" of "indefault" is no negation, as that of "insolvent" is.
            return "good" if negates and prefix != "in" else "adverse"
        if _GOOD.fullmatch(stem):
            return "adverse" if negates else "good"
    return None


def _opposite(sentiment: Sentiment) -> Sentiment:
    return "good" if sentiment == "adverse" else "adverse"


def _yes_class(classes: Sequence[Label]) -> int | None:
    """Return the index of the 1, true or yes, if the classes are such a pair."""
    folded = [category_text(label).casefold() for label in classes]
    for no, yes in _NO_AND_YES:
        if set(folded) == {no, yes}:
            return folded.index(yes)
    return None


def _find_class(classes: Sequence[Label], wanted: Label) -> int:
    """Return the index of the class with this label. Letter case counts only where it tells two classes apart."""
    texts = [category_text(label) for label in classes]
    wanted_text = category_text(wanted)
    if wanted_text in texts:
        return texts.index(wanted_text)
    folded = [text.casefold() for text in texts]
    if wanted_text.casefold() not in folded:
        raise Tree2CodeError(f"The target has no class {wanted_text!r}. {nearest_hint(wanted_text, texts)}")
    return folded.index(wanted_text.casefold())
