"""Modes, shortest intervals, losses and moments: the short ways against the long ones and SciPy."""

from fractions import Fraction
from math import comb, prod

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import riskratio_kb as rk
from riskratio_kb import Beta, Kumaraswamy
from riskratio_kb.distributions import modes

TABLES = np.array(
    [
        [4, 123, 11, 139],
        [0, 20, 3000, 100_000],
        [7, 30, 0, 25],
        [0, 10, 0, 40],
        [12, 12, 30, 30],
        [5, 20, 5, 20],
        [0, 0, 500, 1000],
        [3 * 10**7, 10**8, 2 * 10**7, 10**8],
    ]
)


@pytest.mark.parametrize("prior", [Beta(0.5, 0.5), Beta(1, 1), Kumaraswamy(1.1, 1.1)], ids=str)
@pytest.mark.parametrize("measure", [rk.risk_ratio, rk.odds_ratio, rk.risk_difference])
def test_the_short_searches_agree_with_the_scans(measure, prior):
    posterior, rows = measure(*TABLES.T, prior=prior), np.arange(len(TABLES))
    level = np.resize([0.95, 0.5, 0.999], len(rows))
    width = np.diff(posterior.interval(0.5), axis=0)[0]
    with np.errstate(all="ignore"):
        evaluator = posterior._whole_evaluator
        mode = modes.modes_by_scan(evaluator, rows)
        ends = modes.intervals_by_scan(evaluator, level, rows)
        assert evaluator.is_unimodal(rows[:3]).all()
        assert np.isfinite(modes.modes_of_one_peak(evaluator, rows[:3])).all()
        assert np.isfinite(modes.intervals_of_one_peak(evaluator, level[:3], rows[:3])).all()
    assert_allclose(posterior.mode() / width, mode / width, rtol=0, atol=1e-6)
    assert_allclose(posterior.hdi(level) / width, ends / width, rtol=1e-9, atol=1e-8)


@pytest.mark.parametrize("level", [0.01, 0.5, 0.95, 0.999999])
def test_a_beta_against_scipy(level):
    beta = stats.beta(3.5, 17.5)

    def ends(below):
        return beta.ppf(below), beta.isf(1 - level - below)

    def gap(below):
        return np.subtract(*beta.logpdf(ends(below)))

    below = optimize.brentq(gap, 1e-30, (1 - level) * (1 - 1e-9), xtol=1e-40)
    assert_allclose(rk.proportion(3, 20).hdi(level), ends(below), rtol=1e-9)
    assert_allclose(rk.proportion(3, 20).mode(), 2.5 / 19, rtol=1e-7)


def test_ties_and_flat_densities():
    assert rk.risk_difference(5, 20, 5, 20).mode() == 0
    assert rk.risk_difference(0, 0, 0, 0, prior=Beta(1, 1)).mode() == 0
    assert Beta(1, 1).mode() == Beta(7, 7).mode() == 0.5
    assert_allclose(Beta(1, 1).hdi(0.9), [0.05, 0.95], rtol=1e-10)


def test_the_higher_of_two_peaks_wins():
    survey = rk.prevalence(200, 10_000, sensitivity=Beta(1.2, 1), specificity=Beta(2, 1))
    for posterior in survey, rk.risk_difference(0, 0, 300, 1000, prior=Beta(0.6, 0.5)):
        with np.errstate(all="ignore"):
            assert not posterior._whole_evaluator.is_unimodal(np.arange(1)).any()
        grid = posterior.ppf(np.linspace(0.001, 0.999, 200))
        assert posterior.pdf(posterior.mode()) >= posterior.pdf(grid).max()


def test_a_pole_of_negligible_mass_is_the_mode_but_is_outside_the_interval():
    survey = rk.prevalence(300, 1000, sensitivity=0.9, specificity=0.95, prior=Beta(0.5, 0.5))
    lower, upper = survey.hdi()
    assert survey.mode() == 0 and lower > 0.2
    assert_allclose(survey.pdf(lower), survey.pdf(upper), rtol=1e-8)


@pytest.mark.parametrize(("x", "n"), [(1, 11), (60, 100), (300, 400)])
def test_expected_loss_beside_a_very_narrow_arm(x, n):
    """Given the control risk t, the loss is a difference of two incomplete Beta functions."""
    control, (nodes, weights) = stats.beta(199_237, 19_800_765), special.roots_legendre(200)
    t = control.mean() + 3e-4 * nodes
    a, b, weights = x + 1, n - x + 1, weights * control.pdf(t)
    given = t * special.betainc(a, b, t) - a / (a + b) * special.betainc(a + 1, b, t)
    loss = rk.risk_difference(x, n, 199_236, 2e7, prior=Beta(1, 1)).expected_loss("lower")
    assert_allclose(loss.control, weights @ given / weights.sum(), rtol=1e-10, atol=1e-305)
    assert_allclose(loss.exposed - loss.control, a / (a + b) - control.mean(), rtol=1e-12)


def test_an_interval_that_overflows_is_not_the_shortest():
    posterior = rk.odds_ratio(50, 50, 10, 100, prior=Beta(0.01, 0.01))
    with np.errstate(all="ignore"):
        ends = modes.intervals_by_scan(posterior._whole_evaluator, np.array([1e-5]), np.arange(1))
    assert ends[0, 0] < posterior.mode() < ends[1, 0] < np.inf


@pytest.mark.parametrize("shape", [Fraction(1, 64), Fraction(1, 2), Fraction(3)], ids=str)
def test_the_moments_of_a_difference_in_exact_fractions(shape):
    def raw(x, n, k):
        return prod((int(x) + shape + j) / (int(n) + 2 * shape + j) for j in range(k))

    def moment(x, n1, y, n2, k):
        terms = (comb(k, j) * raw(x, n1, k - j) * (-1) ** j * raw(y, n2, j) for j in range(k + 1))
        return float(sum(terms))

    tables = np.vstack([TABLES, [10**9, 10**9, 10**8 - 3, 10**8], [0, 10**10, 1, 10**9]])
    difference = rk.risk_difference(*tables.T, prior=Beta(float(shape), float(shape)))
    for k in 3, 4:
        expected = [moment(*table, k) for table in tables]
        assert_allclose(difference.moment(k), expected, rtol=1e-10)
