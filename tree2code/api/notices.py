"""What a user should know beside a result, such as a column that was left out.

Notices go to the logger "tree2code", and so to standard error unless the caller configures logging.
"""

import logging
from collections.abc import Iterable, Iterator

from tree2code.caller import respell
from tree2code.ir import Model
from tree2code.ir.metadata import Finding
from tree2code.tables import Batch

logger = logging.getLogger("tree2code")


def notify(notices: Iterable[str]) -> None:
    """Log each notice."""
    for notice in notices:
        logger.warning(respell(notice))


def with_notices(batches: Iterable[Batch]) -> Iterator[Batch]:
    """Yield the batches, and after the last one log what reading them noticed."""
    notices: Iterable[str] = ()
    for batch in batches:
        notices = batch.notices
        yield batch
    notify(notices)


def finding_line(finding: Finding) -> str:
    """Return a finding as `check` prints it."""
    return f"{finding.level.upper():8} {finding.check}: {respell(finding.message)}"


def log_findings(model: Model) -> None:
    """Log the failures and warnings of the checks that ran when the model was made."""
    for finding in model.evaluation.findings or ():
        if finding.level != "note":
            level = logging.ERROR if finding.level == "failure" else logging.WARNING
            logger.log(level, finding_line(finding), extra={"finding": finding.level})
