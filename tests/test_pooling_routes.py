"""The grid, the adaptive rule and division by a study agree, under priors of any shape."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import riskratio_kb as rk
from riskratio_kb.io.counts import COUNTS
from riskratio_kb.pooling.adaptive import joint_of
from riskratio_kb.pooling.grid import grid_of

pytestmark = pytest.mark.filterwarnings("error")


def pool(*tables, **options):
    frame = pd.DataFrame(tables, columns=COUNTS)
    return rk.pool(frame, allow_sums=True, repeated="separate", **options)


def two_peaks():
    """A prior of the risk ratio with narrow peaks near 0.8 and 3."""
    exposed = rk.Mixture([rk.Beta(160, 840), rk.Beta(600, 400)], weights=[0.7, 0.3])
    return rk.risk_ratio(0, 0, 0, 0, prior=(exposed, rk.Beta(400, 1600)))


def assert_rows_are_refits(tables, omitted, **options):
    table = pool(*tables, **options).leave_one_out()
    for i in omitted:
        row, rest = table.iloc[i], pool(*np.delete(tables, i, axis=0), **options)
        found = rest.effect.cdf([row["lower"], row["median"], row["upper"], 1])
        assert_allclose(found, [0.025, 0.5, 0.975, row["p_below"]], rtol=0, atol=1e-7)
        assert row["note"] == rest.summary().effect.note
        if rest.heterogeneity:
            assert_allclose(rest.new_study.cdf(row["new_study_lower"]), 0.025, rtol=0, atol=1e-7)
            assert_allclose(rest.heterogeneity.cdf(row["heterogeneity"]), 0.5, rtol=0, atol=1e-7)


@pytest.mark.parametrize("tau", [0, rk.HalfNormal(0.1), None])
def test_leaving_one_out_equals_a_refit_under_a_prior_with_two_peaks(tau):
    tables = [(800, 5000, 1000, 5000), (58, 200, 20, 200), (45, 150, 16, 150)]
    assert_rows_are_refits(tables, [0], prior=two_peaks(), heterogeneity=tau)


@pytest.mark.parametrize("tau", [0, None])
def test_leaving_out_a_small_stratum_equals_a_refit(tau):
    x, y = np.random.default_rng(3).binomial(6, [[0.7], [0.85]], (2, 24))
    tables = np.transpose([x, 6 + 0 * x, y, 6 + 0 * x])
    assert "scaled conditional" in pool(*tables).summary().heading
    assert_rows_are_refits(tables, range(0, 24, 4), heterogeneity=tau)


def test_leaving_out_a_huge_study_in_conflict_loses_no_digits():
    tables = [(2 * 10**8, 10**9, 10**8, 10**9), (10**8, 10**9, 3 * 10**8, 10**9), (5, 90, 9, 80)]
    assert_rows_are_refits(tables, range(3), heterogeneity=0, measure="odds_ratio")


@pytest.mark.parametrize("size", [40_000, 4_000_000])
def test_a_prediction_with_a_narrow_core_is_a_prior(size):
    prior = pool(*[(size // 8, size, size // 8, size)] * 4).new_study
    fit = pool((33, 280, 14, 290), (24, 310, 10, 300), prior=prior)
    flat = pool((33, 280, 14, 290), (24, 310, 10, 300), prior=rk.LogNormal(1, 1)).effect
    z = np.linspace(-7, 7, 401)  # reweight the prior's quantiles by the likelihood
    ratios = prior.ppf(special.ndtr(z))
    weights = stats.norm.pdf(z) * flat.pdf(ratios) / rk.LogNormal(1, 1).pdf(ratios)
    expected = np.average(fit.effect.cdf(ratios) ** 2, weights=weights)
    assert_allclose(expected, 1 / 3, rtol=0, atol=1e-7)
    assert fit.summary().new_study.lower < fit.effect.median()


@np.errstate(all="ignore")
def test_the_two_routes_agree_under_a_prior_with_two_peaks():
    model = pool((20, 100, 13, 100), (16, 90, 10, 80), prior=two_peaks()).analysis.model
    quick, slow, points = grid_of(model), joint_of(model, 30), np.linspace(-1, 2, 13)
    for quantity in "effect", "new_study", 1:
        found = [np.exp(route.marginal(quantity).log_f(points)) for route in (quick, slow)]
        assert_allclose(*found, rtol=0, atol=1e-7)


@np.errstate(all="ignore")
def test_many_large_studies_need_only_a_small_part_of_the_grid():
    rng = np.random.default_rng(1)
    arms = pd.DataFrame({"cases": rng.binomial(10**5, rng.beta(3, 12, 80)), "total": 10**5})
    model = rk.pool(arms, measure="proportion").analysis.model
    quick, slow = grid_of(model), joint_of(model, 30)
    assert len(quick.axes.omega) < len(quick.axes.delta) / 10 and quick.axes.u[0] > 1
    assert_allclose(quick.log_total, slow.log_total, rtol=0, atol=1e-8)
    for routes, quantities in [
        ((quick, slow), ["effect", "new_study", "heterogeneity", 7]),
        ((quick.without(3), slow.without(3)), ["effect", "heterogeneity"]),
    ]:
        for quantity in quantities:
            one, other = (route.marginal(quantity) for route in routes)
            mean, variance = one.mean_and_variance()
            points = mean + np.sqrt(variance) * np.linspace(-3, 3, 7)
            found = [special.log_softmax(each.log_f(points)) for each in (one, other)]
            assert_allclose(*found, rtol=0, atol=1e-7)


@pytest.mark.parametrize(("count", "prior_sd"), [(10, 0.02), (1000, 2)])
def test_a_prediction_is_right_when_mu_is_far_narrower_than_the_studies(count, prior_sd):
    logs, reach = 0.1 * (-1.0) ** np.arange(count), 0.1 * special.ndtri(0.975)
    frame = pd.DataFrame(np.exp(logs[:, None] + [0, -reach, reach]), columns=["hr", "from", "to"])
    columns = {"measure": "hazard_ratio", "estimate": "hr", "lower": "from", "upper": "to"}
    fit = rk.pool(frame, **columns, prior=rk.LogNormal(1, prior_sd), repeated="separate")
    tau = np.arange(0.5, 8000) / 4000  # at each tau, mu is normal with mean 0
    each = 0.01 + tau**2
    variances = 1 / (count / each + prior_sd**-2)
    shares = special.softmax(
        np.log(variances) / 2 - count / 2 * (np.log(each) + 0.01 / each) - 2 * tau**2
    )
    points = np.sqrt(variances[0]) * np.array([0.5, 1, 2, 3])
    expected = special.ndtr(points[:, None] / np.sqrt(variances + tau**2)) @ shares
    assert_allclose(fit.new_study.cdf(np.exp(points)), expected, rtol=0, atol=1e-7)


@np.errstate(all="ignore")
def test_the_grid_refuses_what_it_cannot_hold():
    with pytest.raises(rk.AccuracyError, match="no grid"):
        grid_of(pool((12, 12, 30, 30)).analysis.model)


@np.errstate(all="ignore")
def test_only_an_influential_study_costs_a_new_fit():
    joint = joint_of(rk.pool(rk.datasets.load("magnesium")).analysis.model, 30)
    for route in grid_of(joint.model), joint:
        assert len(route.without(0).model.studies.places) == 15
    with pytest.raises(rk.AccuracyError, match="without this study"):
        joint.without(15)


@pytest.mark.parametrize(
    "cases, words",
    [
        ([3, 250, 920], "differ more than it expected"),
        ([4, 880], "differ more than it expected"),
        ([30, 300, 700], "clearly differ"),
        ([280, 310], "say little"),
    ],
)
def test_studies_that_plainly_differ_are_not_said_to_say_little(cases, words):
    fit = rk.pool(pd.DataFrame({"cases": cases, "total": 1000}), measure="proportion")
    assert words in fit.summary().heterogeneity.note
