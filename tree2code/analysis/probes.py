"""Rows derived from a model: they reach each split, and sit on and beside its boundary."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date

import numpy as np

from tree2code.analysis.user_values import spellings
from tree2code.ir import LEAF, UNSEEN, Feature, Floats, Ints, Model, Tree
from tree2code.ir.regions import Condition, Interval, Members, Region, regions
from tree2code.ir.values import days_of

_CELLS_PER_BATCH = 1_000_000
_FIRST_DAY, _LAST_DAY = days_of(date(1000, 1, 1)), days_of(date.max)  # what SQL engines hold


@dataclass(frozen=True, eq=False)
class Probes:
    rows: Floats  # encoded
    nodes: Ints  # the node that each row was built for


class Prober:
    """Builds probes for one model. Inputs that a path does not test take seeded, varied values."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._inputs = [_Input(feature) for feature in model.features]
        self._typical = self._typical_rows()

    def at_splits(self, tree: int) -> Iterator[Probes]:
        """For each split: the threshold, the next float, missing, each category and an unseen one."""
        return self._batches(tree, self._split_plans(self._model.trees[tree]))

    def at_rule_edges(self, tree: int) -> Iterator[Probes]:
        """For each leaf: both sides of every edge of its region."""
        return self._batches(tree, self._leaf_plans(self._model.trees[tree]))

    def _split_plans(self, tree: Tree) -> Iterator[tuple[int, Region, int, list[float]]]:
        tested, thresholds = tree.feature.tolist(), tree.threshold.tolist()
        if len(tree) == 1:
            yield 0, {}, 0, [math.nan]
        for node, region in regions(self._model.features, tree):
            if (at := tested[node]) != LEAF:
                source, reaching = self._inputs[at], region.get(at)
                values = source.around(thresholds[node]) + source.specials
                if reaching is not None:
                    values = [value for value in values if source.meets(value, reaching)]
                yield node, region, at, values or source.inside(reaching)

    def _leaf_plans(self, tree: Tree) -> Iterator[tuple[int, Region, int, list[float]]]:
        is_leaf = (tree.feature == LEAF).tolist()
        for node, region in regions(self._model.features, tree):
            for at, condition in region.items() if is_leaf[node] else ():
                source = self._inputs[at]
                edges = (condition.above, condition.at_most) if isinstance(condition, Interval) else ()
                near = [value for edge in edges if edge is not None for value in source.around(edge)]
                yield node, region, at, near + source.specials

    def _batches(self, tree: int, plans: Iterator[tuple[int, Region, int, list[float]]]) -> Iterator[Probes]:
        rng = np.random.default_rng(tree)
        nodes: list[int] = []
        paths: list[list[float]] = []
        varied: list[int] = []
        values: list[list[float]] = []
        cells = 0

        def batch() -> Probes:
            plan = np.repeat(np.arange(len(nodes)), [len(each) for each in values])
            rows = np.array(paths)[plan]
            rows[np.arange(len(rows)), np.array(varied)[plan]] = np.concatenate(values)
            return Probes(rows, np.array(nodes)[plan])

        typical, path, last_region = self._typical, None, None
        for node, region, at, chosen in plans:
            if region is not last_region:
                path, last_region = self.reach(region, typical[rng.integers(len(typical))]), region
            if path is None:
                continue
            nodes.append(node)
            paths.append(path)
            varied.append(at)
            values.append(chosen)
            cells += len(chosen) * len(path)
            if cells >= _CELLS_PER_BATCH:
                yield batch()
                nodes, paths, varied, values, cells = [], [], [], [], 0
        if nodes:
            yield batch()

    def reach(self, region: Region, start: list[float] | None = None) -> list[float] | None:
        """A row inside the region, or None if no row is."""
        row = (start or self._typical[0]).copy()
        for at, condition in region.items():
            if not (inside := self._inputs[at].inside(condition)):
                return None
            row[at] = inside[0]
        return row

    def _typical_rows(self) -> list[list[float]]:
        rng = np.random.default_rng(0)
        count = max(4, min(512, _CELLS_PER_BATCH // len(self._inputs)))
        tested = np.concatenate([tree.feature for tree in self._model.trees])
        thresholds = np.concatenate([tree.threshold for tree in self._model.trees])
        columns = []
        for at, feature in enumerate(self._model.features):
            if feature.is_categorical:
                pool = feature.codes
            else:
                pool = thresholds[(tested == at) & (np.abs(thresholds) < 1e30)]
            column = rng.choice(pool, count) if len(pool) else np.zeros(count)
            if not feature.is_categorical:
                column = column + rng.normal(size=count) * (np.std(column) or 1) / 2
            columns.append(np.clip(column.round(), _FIRST_DAY, _LAST_DAY) if feature.kind == "date" else column)
        return [row.tolist() for row in np.column_stack(columns)]


class _Input:
    """The values worth trying on one input."""

    def __init__(self, feature: Feature) -> None:
        self._feature = feature
        self._gap = feature.missing_between or (math.inf, -math.inf)
        values = [math.nan]
        if feature.missing_between:
            low, high = feature.missing_between
            if feature.kind == "date":
                values += [day for day in (low - 1, low, high, high + 1) if _FIRST_DAY <= day <= _LAST_DAY]
            else:
                values += [math.nextafter(low, -math.inf), low, high, math.nextafter(high, math.inf)]
        if feature.is_categorical:
            codes = feature.codes.tolist()
            largest = max(codes, default=0.0)
            values += [*codes, UNSEEN if feature.kind == "category" else largest + max(1.0, abs(largest))]
            if feature.kind == "code":
                values += [-1.0, -0.5, -1e-50, 0.5, largest + 0.75, largest - 1e-12, largest - 1e-3, 2.0**31]
        # A value is repeated once for each of its spellings, which `user_values` gives out by turns.
        self.specials = [value for value in values for _ in spellings(feature, value)]
        prepared = feature.prepare(np.array(values)).tolist()
        self._position = {
            v: int(at) for v, at in zip(values, prepared, strict=True) if feature.is_categorical and at == at
        }
        self._example = {at: value for value, at in reversed(self._position.items())}

    def around(self, threshold: float) -> list[float]:
        if self._feature.is_categorical:
            return []
        if self._feature.kind == "date":
            day = math.floor(min(max(threshold, _FIRST_DAY), _LAST_DAY - 1))
            return [float(day), day + 1.0]
        if math.isinf(threshold):
            return [threshold, math.nextafter(threshold, 0.0), 0.0]
        return [threshold, math.nextafter(threshold, math.inf)]

    def meets(self, value: float, condition: Condition) -> bool:
        if value != value or self._gap[0] <= value <= self._gap[1]:
            return condition.missing
        if isinstance(condition, Members):
            position = self._position[value]
            return position in condition.positions or (position == len(self._feature.categories) and condition.unseen)
        return (condition.above is None or condition.above < value) and value <= condition.at_most

    def inside(self, condition: Condition | None) -> list[float]:
        """A value that meets the condition, clear of its edges if it can be. Empty if there is none."""
        assert condition is not None
        if isinstance(condition, Members):
            positions = [*condition.positions, *[len(self._feature.categories)] * condition.unseen]
            found = next(([self._example[at]] for at in positions if at in self._example), [])
            return found or [math.nan] * condition.missing
        low, high = condition.above, condition.at_most
        if low is None or low < -1e30:
            middle = 0.0 if high > 1e30 else high - max(1.0, abs(high) / 8)
        else:
            middle = low + max(1.0, abs(low) / 8) if high > 1e30 else low / 2 + high / 2
        if self._feature.kind == "date":
            middle = self.around(middle)[0]
        if self.meets(middle, condition) and not self._gap[0] <= middle <= self._gap[1]:
            return [middle]
        candidates = [
            *self.around(high),
            *self.around(-math.inf if low is None else low),
            *self.specials[::-1],
        ]
        return [value for value in candidates if self.meets(value, condition)][:1]
