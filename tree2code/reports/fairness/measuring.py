"""Measures each group's approval rate, ratios and outcomes, and the parts of its gap to the benchmark."""

from collections.abc import Sequence

import numpy as np
from msgspec import structs

from tree2code.analysis.metrics import effective_rows, wilson_interval
from tree2code.analysis.sample import EncodedTable
from tree2code.errors import Tree2CodeError
from tree2code.ir import Floats, Ints, Model
from tree2code.ir.fairness import (
    BLANK_GROUP,
    FEWEST_COMPARED_ROWS,
    MOST_COMPARED,
    Bounds,
    Cause,
    Count,
    Fairness,
    GapLine,
    GroupOutcomes,
    ProtectedGroup,
    Ratio,
)
from tree2code.ir.policy import special_codes_of
from tree2code.ir.records import brief
from tree2code.reports.fairness.causes import APPROVED, DECLINED, REFERRED, VERDICTS, decide
from tree2code.reports.fairness.groups import Protected, group_rows
from tree2code.reports.fairness.proxies import input_cells, proxy_aucs
from tree2code.reports.fairness.ratios import SeenRate, ratio_interval
from tree2code.tables import Source
from tree2code.tables.column_names import loose_name

_MOST_GAP_LINES = 7


def measure_fairness(
    model: Model, rows: EncodedTable, protected: Sequence[Protected], sample_name: str, source: Source | None = None
) -> tuple[Fairness, ...]:
    """Return how the model treats the groups of each protected column, whose cells are in `rows.carried`.

    `source` is where the rows came from. It names the file in errors, and has the user's marks for a missing value.
    """
    if not protected:
        return ()
    if not model.can_decide:
        kind = f"has {len(model.classes)} classes" if model.classes else "is a regression"
        raise Tree2CodeError(
            f"--protected compares approval rates, which takes a model with two classes, and this one {kind}. "
            "Leave it out. `tree2code evaluate --by COLUMN` gives the fit in each group."
        )
    counted = rows if rows.weights is None else rows.only_rows(rows.weights > 0)
    if not len(counted.encoded):
        raise Tree2CodeError(f"{sample_name} has no rows with a weight above 0, and so no groups to compare.")
    meter = _GroupMeter(model, counted)
    n_weightless = len(rows.encoded) - len(counted.encoded)
    source = source or Source(rows.name or sample_name)
    return tuple(
        structs.replace(meter.measure(column, sample_name, source), weightless_rows=n_weightless)
        for column in protected
    )


class _GroupMeter:
    """Decides some rows once, and measures any groups of them. Its methods take a group as its rows' positions."""

    def __init__(self, model: Model, rows: EncodedTable) -> None:
        self._model = model
        self._rows = rows
        self._weights = np.ones(len(rows.encoded)) if rows.weights is None else rows.weights
        self._decided = decide(model, rows.encoded)

    def measure(self, protected: Protected, sample_name: str, source: Source) -> Fairness:
        """Return all the figures of one protected column."""
        model = self._model
        used_inputs = tuple(model.features[feature_index].name for feature_index in model.used_features)
        own_input = _input_named(model, protected.column)
        cells = self._rows.carried[protected.column].tolist()
        grouping = group_rows(protected, cells, source, _non_amounts(model, own_input))
        members = {name: np.flatnonzero(grouping.of_row == position) for position, name in enumerate(grouping.names)}
        groups = sorted((self._group(name, positions) for name, positions in members.items()), key=_listing_order)
        reference, benchmark = groups[0], _choose_benchmark(groups)

        compared = [group.name for group in _choose_compared(groups, benchmark)]
        aucs = self._proxy_aucs([members[name] for name in compared], members[benchmark.name])
        finished = [
            structs.replace(
                group,
                to_reference=_ratio(group, reference),
                to_benchmark=None if benchmark is reference else _ratio(group, benchmark),
                gap=self._gap(members[group.name], members[benchmark.name]) if group.name in compared else None,
                proxy_aucs=aucs[compared.index(group.name)] if group.name in compared else None,
            )
            for group in groups
        ]
        return Fairness(
            sample=sample_name,
            column=protected.column,
            groups=tuple(finished),
            benchmark=groups.index(benchmark),
            inputs=used_inputs if compared else (),
            own_input=own_input if own_input in used_inputs else None,
            weighted=self._rows.weights is not None,
        )

    def _count(self, members: Ints) -> Count:
        return Count(len(members), brief(float(self._weights[members].sum())))

    def _group(self, name: str, members: Ints) -> ProtectedGroup:
        verdicts = self._decided.verdicts[members]
        size, approved = self._count(members), self._count(members[verdicts == APPROVED])
        n_effective = effective_rows(self._weights[members])
        return ProtectedGroup(
            name=name,
            size=size,
            effective_rows=brief(n_effective),
            approved=approved,
            referred=self._count(members[verdicts == REFERRED]),
            declined=self._count(members[verdicts == DECLINED]),
            interval=_rate_interval(approved.weight / size.weight, n_effective),
            outcomes=self._outcomes(members),
        )

    def _outcomes(self, members: Ints) -> GroupOutcomes | None:
        target = self._rows.target
        if target is None or np.isnan(target[members]).all():
            return None
        members = members[~np.isnan(target[members])]
        weights = self._weights[members]
        known, bad = self._count(members), self._count(members[target[members] == self._model.positive])
        return GroupOutcomes(
            known=known,
            bad=bad,
            expected_bad=brief(float((weights * self._decided.probabilities[members]).sum())),
            interval=_rate_interval(bad.weight / known.weight, effective_rows(weights)),
        )

    def _gap(self, group: Ints, benchmark: Ints) -> tuple[GapLine, ...]:
        """Return a line for each cause with the largest parts of the gap, from the widening to the narrowing ones."""
        decided = self._decided
        refused_in_group = group[decided.verdicts[group] != APPROVED]
        refused_in_benchmark = benchmark[decided.verdicts[benchmark] != APPROVED]

        def shares(refused: Ints, members: Ints) -> Floats:
            by_cause = np.bincount(decided.cause_of_row[refused], self._weights[refused], len(decided.causes))
            return np.asarray(by_cause / self._weights[members].sum())

        def line(cause: Cause, positions: Sequence[int]) -> GapLine:
            in_group = refused_in_group[np.isin(decided.cause_of_row[refused_in_group], positions)]
            in_benchmark = refused_in_benchmark[np.isin(decided.cause_of_row[refused_in_benchmark], positions)]
            verdicts = np.union1d(decided.verdicts[in_group], decided.verdicts[in_benchmark]).tolist()
            decisions = tuple(VERDICTS[verdict] for verdict in reversed(verdicts))
            return GapLine(cause, decisions, self._count(in_group), self._count(in_benchmark))

        of_group, of_benchmark = shares(refused_in_group, group), shares(refused_in_benchmark, benchmark)
        parts = of_group - of_benchmark
        by_size = sorted(np.flatnonzero(of_group + of_benchmark).tolist(), key=lambda cause: -abs(parts[cause]))
        n_listed = len(by_size) if len(by_size) <= _MOST_GAP_LINES else _MOST_GAP_LINES - 1
        listed, others = sorted(by_size[:n_listed], key=lambda cause: -parts[cause]), by_size[n_listed:]
        lines = [line(decided.causes[cause], [cause]) for cause in listed]
        if others:
            lines.append(line(Cause("others", len(others)), others))
        return tuple(lines)

    def _proxy_aucs(self, groups: Sequence[Ints], benchmark: Ints) -> list[tuple[float, ...]]:
        """Return, for each group, the AUC of each input in use."""
        if not groups:
            return []
        by_input = []
        for feature_index in self._model.used_features:
            cells = input_cells(self._model, feature_index, self._rows.encoded, self._weights)
            by_input.append(proxy_aucs(cells, self._weights, groups, benchmark))
        return [tuple(brief(aucs[position]) for aucs in by_input) for position in range(len(groups))]


def _input_named(model: Model, column: str) -> str | None:
    if column in model.input_positions:
        return column
    return {loose_name(name): name for name in model.input_positions}.get(loose_name(column))


def _non_amounts(model: Model, input_name: str | None) -> list[float]:
    """Return the numbers that the model knows to be codes, or marks for a missing value, in one of its inputs."""
    if input_name is None:
        return []
    feature = model.features[model.input_positions[input_name]]
    return [*special_codes_of(model.policy, feature), *feature.missing_values]


def _listing_order(group: ProtectedGroup) -> tuple[bool, float, float, str]:
    return group.name == BLANK_GROUP, -group.approval_rate, -group.size.weight, group.name


def _choose_benchmark(groups: Sequence[ProtectedGroup]) -> ProtectedGroup:
    """Return the group with the highest rate among those that are not small, or if all are small the largest."""
    stated = [group for group in groups if group.name != BLANK_GROUP] or groups
    large = [group for group in stated if not group.is_small]
    return large[0] if large else max(stated, key=lambda group: group.effective_rows)


def _choose_compared(groups: Sequence[ProtectedGroup], benchmark: ProtectedGroup) -> list[ProtectedGroup]:
    """Return the groups to compare in detail: those with the lowest rates, and then the largest of the small ones."""
    others = [group for group in groups if group is not benchmark]
    large = sorted((group for group in others if not group.is_small), key=lambda group: group.approval_rate)
    small = sorted((group for group in others if group.is_small), key=lambda group: -group.effective_rows)
    with_enough_rows = [group for group in [*large, *small] if group.effective_rows >= FEWEST_COMPARED_ROWS]
    return with_enough_rows[:MOST_COMPARED] or small[:1]


def _ratio(group: ProtectedGroup, other: ProtectedGroup) -> Ratio | None:
    if not other.approval_rate:
        return None
    if group is other:
        return Ratio(1.0, None)
    low, high = ratio_interval(
        SeenRate(group.approval_rate, group.effective_rows), SeenRate(other.approval_rate, other.effective_rows)
    )
    return Ratio(brief(group.approval_rate / other.approval_rate), (brief(low), brief(high)))


def _rate_interval(rate: float, n_effective: float) -> Bounds:
    low, high = wilson_interval(rate * n_effective, n_effective)
    return brief(low) if rate > 0 else 0.0, brief(high)
