import numpy as np
import pytest

from dicomnode.analysis.terms import Kind
from dicomnode.methods.fused.outlines import without_doubles

TOOTH, IMPLANT = Kind.TOOTH, Kind.IMPLANT


def upright(top):
    return np.array([[100, 0], [160, 0], [160, 200], [100, 200]], float) + np.array([0, top])


@pytest.mark.parametrize(
    ("kinds", "shared", "kept"),
    [
        ([TOOTH, TOOTH], 0.45, [0, 1]),
        ([TOOTH, TOOTH], 0.7, [0]),
        ([TOOTH, IMPLANT], 0.45, [0, 1]),
        ([IMPLANT, TOOTH], 0.45, [0, 1]),
        ([IMPLANT, TOOTH], 0.7, [0]),
        ([IMPLANT, IMPLANT], 0.1, [0, 1]),
        ([IMPLANT, IMPLANT], 0.45, [0]),
    ],
)
def test_teeth_may_overlap_but_an_implant_is_reported_once(kinds, shared, kept):
    assert without_doubles([upright(0), upright(200 * (1 - shared))], kinds) == kept
