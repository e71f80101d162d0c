"""The link function, which turns raw scores into probabilities or values.

Generated code repeats these operations, in this order: backends/lowering.py writes them as formulas.
"""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from tree2code.errors import Tree2CodeError
from tree2code.ir.arrays import Floats

LinkName = Literal["identity", "sigmoid", "softmax", "exp", "signed_square"]


@dataclass(frozen=True)
class Link:
    """A link function. Call it on raw scores, which have a row for each row of data."""

    name: LinkName = "identity"
    scale: float = 1.0  # sigmoid and softmax multiply the raw scores by this first

    def __post_init__(self) -> None:
        takes_a_scale = self.name in ("sigmoid", "softmax")
        scale_fits = 0 < self.scale < np.inf if takes_a_scale else self.scale == 1
        if self.name not in get_args(LinkName) or not scale_fits:
            raise Tree2CodeError(f"The link {self.name!r} with scale {self.scale!r} is not known.")

    @property
    def uses_exp(self) -> bool:
        """Whether it calls `exp`, whose last bit may differ between platforms."""
        return self.name in ("sigmoid", "softmax", "exp")

    def __call__(self, raw: Floats) -> Floats:
        with np.errstate(over="ignore"):
            match self.name:
                case "identity":
                    return raw
                case "sigmoid":
                    return 1.0 / (1.0 + np.exp(-(self.scale * raw)))
                case "softmax":
                    scaled = self.scale * raw
                    terms: Floats = np.exp(scaled - scaled.max(axis=1, keepdims=True))
                    return terms / np.cumsum(terms, axis=1)[:, -1:]  # `sum` would add out of order
                case "exp":
                    return np.exp(raw)
                case "signed_square":
                    return raw * np.abs(raw)
