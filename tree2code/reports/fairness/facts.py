"""Gives the figures of protected groups as plain data, for `--json`. docs/fair-lending.md lists the keys."""

from collections.abc import Sequence
from typing import Any

from tree2code.ir.fairness import Fairness, GapLine, GroupOutcomes, ProtectedGroup, Ratio


def group_facts(fairness: Sequence[Fairness]) -> list[dict[str, Any]]:
    """Return a dict for each group of each column in each sample. Every one has the same keys."""
    return [_facts_of_group(column, group) for column in fairness for group in column.groups]


def _facts_of_group(fairness: Fairness, group: ProtectedGroup) -> dict[str, Any]:
    to_benchmark = group.to_benchmark if fairness.benchmark else group.to_reference
    return {
        "sample": fairness.sample,
        "column": fairness.column,
        "group": group.name,
        "rows": group.size.rows,
        "weight": group.size.weight,
        "effective_rows": group.effective_rows,
        "small": group.is_small,
        "approved": group.approved.rows,
        "referred": group.referred.rows,
        "declined": group.declined.rows,
        "approval_rate": group.approval_rate,
        "approval_rate_interval": list(group.interval),
        "referral_rate": group.share(group.referred),
        "decline_rate": group.share(group.declined),
        "reference": fairness.reference.name,
        **_ratio_facts("impact_ratio", group, fairness.reference, group.to_reference),
        "benchmark": fairness.benchmark_group.name,
        **_ratio_facts("benchmark_ratio", group, fairness.benchmark_group, to_benchmark),
        "calibration": None if group.outcomes is None else _outcome_facts(group.outcomes),
        "gap": None if group.gap is None else [_line_facts(fairness, group, line) for line in group.gap],
        "proxies": None if group.proxy_aucs is None else _proxy_facts(fairness, group.proxy_aucs),
    }


def _ratio_facts(key: str, group: ProtectedGroup, other: ProtectedGroup, ratio: Ratio | None) -> dict[str, Any]:
    return {
        key: None if ratio is None else group.approval_rate / other.approval_rate,  # in full, as the rates are
        f"{key}_interval": list(ratio.interval) if ratio and ratio.interval else None,
    }


def _outcome_facts(outcomes: GroupOutcomes) -> dict[str, Any]:
    return {
        "rows": outcomes.known.rows,
        "bad": outcomes.bad.rows,
        "expected_rate": outcomes.expected_rate,
        "actual_rate": outcomes.actual_rate,
        "actual_rate_interval": list(outcomes.interval),
    }


def _line_facts(fairness: Fairness, group: ProtectedGroup, line: GapLine) -> dict[str, Any]:
    return {
        "kind": line.cause.kind,
        "number": line.cause.number,
        "name": line.cause.name,
        "decisions": list(line.verdicts),
        "rows": line.in_group.rows,
        "benchmark_rows": line.in_benchmark.rows,
        "part": fairness.gap_share(group, line),
    }


def _proxy_facts(fairness: Fairness, aucs: Sequence[float]) -> list[dict[str, Any]]:
    strongest_first = sorted(zip(fairness.inputs, aucs, strict=True), key=lambda pair: -pair[1])
    return [{"input": name, "auc": auc} for name, auc in strongest_first]
