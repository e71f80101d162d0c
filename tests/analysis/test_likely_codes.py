"""Which numbers of a column look like special codes."""

import numpy as np
import pytest

from tree2code.analysis.special_codes import likely_codes, undeclared_codes_notices
from tree2code.ir import Feature
from tree2code.tables.datasets.training_ranges import with_training_ranges


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([-9, -8, -7, 0, 1, 83, np.nan], [-9, -8, -7]),
        ([-8, 0, 1, 2], [-8]),
        ([-1, 0, 30, 400], [-1]),
        ([0, 1, 13, 96, 98], [96, 98]),
        ([300, 850, 9997, 9998, 9999], [9997, 9998, 9999]),
        ([-999, -2.5, 0, 3.1], [-999]),
        ([-9, -2, -1, 0, 8], [-9]),
        (range(-2, 9), []),  # months of delay, of which some are early
        (range(-9, 10), []),
        (range(101), []),
        ([-1, 0, 1], []),
        ([-120, -99, -8, 5, 4000], []),
        ([-9, 99], []),
        ([np.nan], []),
    ],
)
def test_likely_codes(values, expected):
    assert likely_codes(np.array(values, float)) == expected


def test_one_notice_names_the_codes_that_nobody_declared():
    encoded = np.array([[-9, -8, 1, -7], [0, 0, 2, 0], [5, 5, 3, 5]], float)
    features = [Feature("a"), Feature("b"), Feature("c"), Feature("d", special_codes=(-7.0,))]
    features = with_training_ranges(features, encoded)
    [notice] = undeclared_codes_notices(features, encoded)
    assert notice.startswith("2 columns, such as 'a', hold")
    assert notice.endswith("pass --special=-9,-8.")
    assert undeclared_codes_notices(features[2:], encoded[:, 2:]) == []
