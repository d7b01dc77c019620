import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from skregion._regions.engine import significance
from tests import naive


@pytest.mark.parametrize("dof", [1, 1.3, 2, 3, 9, 27, 200])
def test_log_p_values_are_chi_squareds(dof):
    evidence = np.append(0, np.geomspace(1e-6, 600, 300))
    assert_allclose(significance.log_p_values(evidence, dof), stats.chi2.logsf(2 * evidence, dof), 1e-7, 1e-12)


def test_log_p_values_do_not_underflow():
    evidence = np.geomspace(1e3, 1e15, 13)
    assert_allclose(significance.log_p_values(evidence, 2), -evidence, 1e-12)
    assert_allclose(significance.log_p_values(evidence, 4), np.log1p(evidence) - evidence, 1e-12)
    assert_allclose(significance.log_p_values(evidence, 1), np.log(2) + stats.norm.logsf(np.sqrt(2 * evidence)), 1e-12)


@pytest.mark.parametrize("dof", [1, 2, 5, 9, 27])
def test_thresholds_are_close_to_the_critical_values(dof):
    offset, slope = significance.threshold_line(dof)
    surprise = np.linspace(5, 25, 9)
    assert_allclose(offset + slope * surprise, stats.chi2.isf(np.exp(-surprise), dof) / 2, 0.03)


@pytest.mark.parametrize("sizes", [(1, 1), (3, 50), (400, 2000)])
def test_evidence_and_magic_numbers(problems, sizes):
    rng, model = np.random.default_rng(0), problems[2].model
    first, second = rng.normal(0, 1, sizes[0]), rng.normal(2, 1.5, sizes[1])
    table = np.array([[len(x), x.sum(), x @ x] for x in (first, second)])
    costs = [naive.gaussian_cost(x, model) for x in (np.append(first, second), first, second)]
    expected = costs[0] - costs[1] - costs[2]
    size_for_one_nat = 1 / (expected * (1 / sizes[0] + 1 / sizes[1]))
    rules, pairs = problems[2].rules(), np.array([[0, 1]], np.int32)
    assert_allclose(significance.border_measures(rules, table, pairs), [[expected], [size_for_one_nat]])
    papers = significance.border_measures(rules._replace(published=True, offset=0.0, slope=1.0), table, pairs)
    assert_allclose(papers[1], (12 - min(7, np.log(sizes[0]))) * size_for_one_nat)
