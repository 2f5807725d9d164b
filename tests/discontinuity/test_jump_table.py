"""The jumps in the summary of a fit with `breaks`."""

from numpy.testing import assert_allclose
from samples import frame

import statsmodels_kernsmooth as smk


def test_the_interval_stands_beside_the_estimate_that_it_is_built_on():
    res = smk.local_linear("y ~ s(x)", frame(), breaks=[2, 4]).fit(bw=0.5)
    rows, jumps = res.summary().tables[-1].source.rows, res.jumps()
    assert [row[1] for row in rows] == ["conventional", "bias-corrected"] * 2
    plain = [[float(cell) for cell in row[2:] if cell] for row in rows[::2]]
    assert_allclose(plain, jumps[["jump", "jump_se"]], atol=5e-4)
    corrected = [[float(cell) for cell in row[2:]] for row in rows[1::2]]
    names = ["jump_bc", "jump_bc_se", "ci_lower", "ci_upper", "pvalue"]
    assert_allclose(corrected, jumps[names], atol=5e-4)
