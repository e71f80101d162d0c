"""Rows with outcomes, parted into those that a model was grown on and those that it was not."""

from dataclasses import dataclass

import numpy as np

from tree2code.errors import Tree2CodeError
from tree2code.ir import Bools, Floats, Model
from tree2code.ir.counting import describe_data
from tree2code.training.sampling import holdout_of


@dataclass(frozen=True, eq=False)
class Sample:
    encoded: Floats
    target: Floats | None
    fresh: Bools  # the model was not grown on these

    @classmethod
    def of(cls, model: Model, encoded: Floats, target: Floats | None) -> "Sample":
        """If these are the model's own rows, its holdout is found again. Any other rows are all fresh."""
        if target is not None and (known := ~np.isnan(target)).any():
            encoded, target = (encoded, target) if known.all() else (encoded[known], target[known])
        else:
            target = None
        if not len(encoded):
            raise Tree2CodeError("The data has no rows. Give some.")
        fresh, settings = np.ones(len(encoded), bool), model.record.get("settings", {})
        if describe_data(None, encoded, target)["sha256"] == model.record.get("data", {}).get("sha256"):
            fresh[:] = False
            if target is not None and settings.get("holdout"):
                fresh = holdout_of(target, settings["holdout"], settings["seed"], by_class=bool(model.classes))
        return cls(encoded, target, fresh)

    @property
    def development(self) -> "Sample":
        """The rows that it was grown on; or all, if none of those is here."""
        return self if self.fresh.all() else self.part(~self.fresh)

    def part(self, kept: Bools) -> "Sample":
        return Sample(self.encoded[kept], None if self.target is None else self.target[kept], self.fresh[kept])

    def at_most(self, rows: int) -> "Sample":
        if len(self.encoded) <= rows:
            return self
        return self.part(np.random.default_rng(0).permutation(len(self.encoded)) < rows)
