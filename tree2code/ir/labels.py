"""Which of two classes is the positive one."""

from collections.abc import Sequence

from tree2code.errors import Tree2CodeError, nearest_hint
from tree2code.ir.encoding import category_text
from tree2code.ir.model import Label

_PAIRS = [("0", "1"), ("-1", "1"), ("false", "true"), ("no", "yes"), ("n", "y"), ("f", "t")]


def positive_class(
    classes: Sequence[Label], rows: Sequence[float] | None = None, wanted: Label | None = None
) -> int | None:
    """The wanted class; else 1, true or yes of such a pair; else the rarer; else the second."""
    if len(classes) != 2:
        if wanted is not None:
            raise Tree2CodeError("A positive class needs a target with exactly two classes. Leave it out.")
        return None
    texts = [category_text(label) for label in classes]
    folded = [text.casefold() for text in texts]
    if wanted is not None:
        text = category_text(wanted)
        if text.casefold() not in folded:
            raise Tree2CodeError(f"The target has no class {text!r}. {nearest_hint(text, texts)}")
        return texts.index(text) if text in texts else folded.index(text.casefold())
    for pair in _PAIRS:
        if set(folded) == set(pair):
            return folded.index(pair[1])
    return 0 if rows is not None and rows[0] < rows[1] else 1
