"""Words the sections that are for the people who sign the sheet: Verification and Sign-off."""

import hashlib
from collections.abc import Iterator

import msgspec

from tree2code.backends.rendering import one_line
from tree2code.ir import Model
from tree2code.ir.document import fingerprint
from tree2code.wording.section import Section

_CHECKED_OF_A_TREE = (
    "The command tree2code verify reads back the cut-off, the inputs, the policy rules, the tree, the "
    "rules with their decisions and reasons, and the wordings in the table of reasons. It scores rows by them, and "
    "compares the answers with those of the model and of the code. It does not check counts, notes or charts."
)
_CHECKED_OF_AN_ENSEMBLE = (
    "The command tree2code verify reads back the cut-off, the inputs, the steps, and any policy rules and reason "
    "wordings. It scores rows by them, and compares the answers with those of the model and of the code. It takes the "
    "contributions from the model, and the sum of the trees too unless the file lists their rules. It does not check "
    "the measured tables, notes or charts."
)
_REPORT = (
    "The result is a separate page, which names this model's SHA-256, each file and engine, and anything that was not "
    "run. The command build writes it as verification.html, and so does verify with the option -o."
)
_DISCLAIMER = "This sheet records facts about a model. Whether the model may be used is for those who sign it to judge."
_BLANK = "_" * 16


def verification_section(model: Model) -> Section:
    """Return the section that says what the verifier checks of the sheet, and what it does not."""
    checked = _CHECKED_OF_A_TREE if model.is_single_tree else _CHECKED_OF_AN_ENSEMBLE
    return Section("Verification", [f"{checked} {_REPORT}"])


def sign_off_section(model: Model) -> Section:
    """Return the section with the hashes of what is being signed, and blank lines for the signatures."""
    rows = [(role, _BLANK, _BLANK, _BLANK) for role in ("Prepared by", "Reviewed by", "Approved by")]
    return Section("Sign-off", [_DISCLAIMER, *_hash_lines(model)], [("Role", "Name", "Signature", "Date"), *rows])


def _hash_lines(model: Model) -> Iterator[str]:
    yield f"Model SHA-256: {fingerprint(model)}"
    if model.policy:
        digest = hashlib.sha256(msgspec.json.encode(model.policy)).hexdigest()
        yield f"Policy SHA-256: {digest} (of its settings as the model holds them, not of a file)"
    data = model.provenance.data
    if data and data.file_sha256:
        yield f"Data SHA-256: {one_line(data.file_sha256)}"
    elif data:
        yield f"SHA-256 of the data's values as they were read, not of a file: {one_line(data.sha256)}"
