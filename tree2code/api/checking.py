"""`check`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Unpack

from tree2code.api.arguments import Data, ModelOrPath, PolicyOrPath, as_model, as_policy, as_source
from tree2code.api.measured_rows import read_sample
from tree2code.api.notices import finding_line
from tree2code.api.options import Column, ReadOptions, Switch
from tree2code.api.results import Result
from tree2code.api.validation import checks_options
from tree2code.caller import respell
from tree2code.ir.metadata import Finding
from tree2code.policy.files import match_policy_to_inputs
from tree2code.reports.checks import run_checks
from tree2code.wording.section import Section


@dataclass(frozen=True, repr=False)
class Checks(Result):
    """The findings of the checks before shipping, worst first."""

    findings: list[Finding]

    @property
    def failures(self) -> list[Finding]:
        """The findings that should stop a release."""
        return [finding for finding in self.findings if finding.level == "failure"]

    @property
    def ok(self) -> bool:
        """Whether no check failed."""
        return not self.failures

    def __str__(self) -> str:
        return "\n".join([*map(finding_line, self.findings), self._conclusion()])

    def _facts(self) -> Any:
        return {"ok": self.ok, "findings": self.findings}

    def _sections(self) -> Sequence[Section]:
        rows = [(finding.level.upper(), finding.check, respell(finding.message)) for finding in self.findings]
        return [Section("Checks", [self._conclusion()], [("Level", "Check", "Finding"), *rows] if rows else [])]

    def _conclusion(self) -> str:
        return "No check failed." if self.ok else f"{len(self.failures)} of the checks failed."


@checks_options
def check(
    model: ModelOrPath,
    data: Data,
    *,
    policy: PolicyOrPath | None = None,
    target: Column = None,
    weight: Column = None,
    trust_pickle: Switch = False,
    **options: Unpack[ReadOptions],
) -> Checks:
    """Run the checks before shipping on a table, under the model's own policy or another."""
    model = as_model(model, trust_pickle)
    other_policy = as_policy(policy)
    if other_policy is not None:
        other_policy = match_policy_to_inputs(other_policy, [feature.name for feature in model.features])
    sample = read_sample(model, as_source(data, options), target, weight)
    return Checks(run_checks(model, sample, other_policy or model.policy))
