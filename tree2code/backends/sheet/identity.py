"""Words the sheet's section Identity: what the model predicts, and where it came from."""

from collections.abc import Iterator

from tree2code.backends.sheet.listings import Entry, Listing
from tree2code.ir import Model
from tree2code.ir.document import fingerprint
from tree2code.wording import words
from tree2code.wording.section import Fact


def identity_listing(model: Model, name: str) -> Listing:
    """Return the section. `name` is the one that the generated code uses."""
    return Listing("Identity", [], [Entry(f"{label}: {text}") for label, text in _facts(model, name)], "facts")


def _facts(model: Model, name: str) -> Iterator[Fact]:
    yield "Name", name
    yield "Target", words.target(model)
    if model.classes:
        yield "Classes", words.class_list(model)
    if model.positive is not None:
        yield "Positive class", words.literal(model.classes[model.positive])
    yield "Model SHA-256", fingerprint(model)
    provenance = model.provenance
    if provenance.source:
        yield "Source", words.quoted(provenance.source)
    if data := provenance.data:
        rows = words.count_of(data.rows, "row")
        yield "Data", f"{rows} of {words.quoted(data.name)}" if data.name else rows
    yield from _direction_facts(model)


def _direction_facts(model: Model) -> Iterator[Fact]:
    """Yield the inputs that the tree was grown with a monotone constraint on, with the direction of each."""
    settings = model.provenance.settings
    if settings is None or not settings.monotonic:
        return
    output = (
        "prediction" if model.positive is None else f"probability of {words.literal(model.classes[model.positive])}"
    )
    upward_sign = -1 if model.positive == 0 else 1  # the settings' signs are about the second class
    for sign, movement in ((upward_sign, "fall"), (-upward_sign, "rise")):
        names = [words.input_name(model, index) for index, own in enumerate(settings.monotonic) if own == sign]
        if names:
            yield "Direction", f"the {output} may not {movement} as {words.listing(names, 'or')} rises"
