"""Pooled probabilities are within 1e-7 of reference values, and of a sum that shares no code."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, interpolate, special, stats

import riskratio_kb as rk
from riskratio_kb.posteriors.predictions import Predictive

pytestmark = pytest.mark.filterwarnings("error")

COLUMNS = ["exposed_cases", "exposed_total", "control_cases", "control_total"]
STEPS = np.array([-12, -8, -5, -2.5, 0, 2.5, 5, 8, 12])
WIDE = np.array([-150, -80, -40, -20, *STEPS, -1, 1, 20, 40, 80, 150])


def pool(tables, measure="risk_ratio", scale=0.5, prior=(1, 2)):
    frame = pd.DataFrame(tables, columns=["cases", "total"] if measure == "proportion" else COLUMNS)
    tau = rk.HalfNormal(scale) if scale else 0
    return rk.pool(frame, measure=measure, prior=rk.LogNormal(*prior), heterogeneity=tau)


def gauss(edges, order=8):
    """Nodes and weights of a Gauss-Legendre rule on each panel, along the last axis."""
    z, w = np.polynomial.legendre.leggauss(order)
    edges = np.sort(edges)
    half, shape = np.diff(edges)[..., None] / 2, (*edges.shape[:-1], -1)
    return (edges[..., :-1, None] + half * (1 + z)).reshape(shape), (half * w).reshape(shape)


def log_likelihood(measure, table, delta):
    """Each likelihood as a sum of positive terms."""
    if measure == "proportion":
        return table[0] * special.log_expit(delta) + (table[1] - table[0]) * special.log_expit(
            -delta
        )
    x, n1, y, n2 = table
    if x + y == 0:
        return 0 * delta
    if measure == "odds_ratio":
        k = np.arange(max(0, x + y - n2), min(n1, x + y) + 1)[:, None]
        ways = -sum(special.gammaln(cell + 1) for cell in (k, n1 - k, x + y - k, n2 - x - y + k))
        return -special.logsumexp(ways + (k - x) * delta, axis=0)
    if delta.mean() > 0:
        return log_likelihood(measure, (y, n2, x, n1), -delta)
    k = np.arange(n1 - x + 1)[:, None]  # expand 1 - rθ as (1 - θ) + (1 - r)θ
    terms = special.betaln(x + y + k, n1 - x - k + n2 - y + 1) + special.xlogy(k, -np.expm1(delta))
    ways = -np.log(n1 - x + 1) - special.betaln(k + 1, n1 - x - k + 1)
    return x * delta + special.logsumexp(terms + ways, axis=0)


class Study:
    """A likelihood, tabulated on each side of 0, and its integral against a normal density."""

    def __init__(self, measure, table):
        cases, rest = np.add(table[::2], 0.5), np.subtract(table[1::2], table[::2]) + 0.5
        logs = np.log(cases / (cases + rest if measure == "risk_ratio" else rest))
        self.place = logs[0] - logs[1:].sum()
        self.width = np.sqrt(
            (1 / cases + (-1 / (cases + rest) if measure == "risk_ratio" else 1 / rest)).sum()
        )
        grid, self.sides = 0.02 * np.sinh(np.linspace(0, 11, 500)), []
        for side in -grid[::-1], grid:
            logs = log_likelihood(measure, table, side)
            self.sides.append(interpolate.PPoly.from_spline(interpolate.splrep(side, logs, k=5)))

    def smoothed(self, mu, tau, point):
        """The log of the integral, and the share of it that lies below the point."""
        mu, variance = mu[:, None], self.width**2 + tau**2
        peak = (self.width**2 * mu + tau**2 * self.place) / variance
        own = self.place + self.width * WIDE
        edges = [mu + tau * STEPS, peak + self.width * tau / variance**0.5 * STEPS]
        ends = (
            np.hstack(edges).min(axis=1, keepdims=True),
            np.hstack(edges).max(axis=1, keepdims=True),
        )
        delta, w = gauss(np.hstack([*edges, np.clip([0, point, *own], *ends)]))
        logs = -(((delta - mu) / tau) ** 2) / 2
        for side, where in zip(self.sides, [delta < 0, delta >= 0], strict=True):
            logs[where] += side(delta[where])
        top = logs.max(axis=1)
        terms = w * np.exp(logs - top[:, None])
        return top + np.log(terms.sum(1) / tau), (terms * (delta < point)).sum(1) / terms.sum(1)


def brute_force(tables, measure, scale, prior, point, taus):
    """P(effect, new study, each study < exp(point)), and P(τ < each edge in `taus`)."""
    studies, rows = [Study(measure, table) for table in tables], []
    places = np.array([study.place for study in studies] + [np.log(prior[0])])
    for tau, tau_weight in zip(*gauss(np.array(taus)), strict=True):
        weights = np.array([1 / (study.width**2 + tau**2) for study in studies] + [prior[1] ** -2])
        centre, sd = weights @ places / weights.sum(), weights.sum() ** -0.5
        edges = centre + sd * WIDE
        special_points = np.add.outer([0, point], tau * np.array([-6, -2.5, 0, 2.5, 6])).ravel()
        mu, w = gauss(np.unique([*edges, *special_points.clip(edges.min(), edges.max())]))
        logs, below = np.array([study.smoothed(mu, tau, point) for study in studies]).swapaxes(0, 1)
        logs = logs.sum(0) + stats.norm.logpdf(mu, places[-1], prior[1]) + np.log(w * tau_weight)
        events = np.array([mu < point, special.ndtr((point - mu) / tau), *below])
        rows.append(
            [special.logsumexp(logs) - (tau / scale) ** 2 / 2, *events @ special.softmax(logs)]
        )
    rows = np.array(rows)
    shares = special.softmax(rows[:, 0])
    return shares @ rows[:, 1:], shares.cumsum()[7::8]


USUAL = [0, 0.05, 0.3, 1, 2, 3.5]
AWKWARD = {
    "one study": ([(4, 123, 11, 139)], "risk_ratio", 0.5, (1, 2), -0.5, USUAL),
    "zero cells": ([(0, 30, 4, 30), (0, 9, 1, 12)], "odds_ratio", 0.5, (1, 2), -1, USUAL),
    "kinks": (
        [(10, 10, 28, 28), (0, 3, 0, 2)],
        "risk_ratio",
        0.5,
        (0.1, 10),
        -0.05,
        [0, 0.01, 0.04, 0.12, 0.4, 1, 2, 3.5],
    ),
    "huge and tiny": (
        [(3 * 10**5, 10**6), (0, 3), (2, 2)],
        "proportion",
        1,
        (1, 5),
        -0.8,
        [0, 0.003, 0.015, 0.06, 0.3, 1, 2, 4, 7],
    ),
    "contradiction": (
        [(20, 2000, 900, 2000), (800, 2000, 30, 2000)],
        "risk_ratio",
        0.1,
        (1, 2),
        0.2,
        [0.3, 0.5, 0.6, 0.7, 0.8, 0.95, 1.3],
    ),
    "tiny scale": (
        [(5, 40, 9, 40), (12, 30, 8, 33)],
        "odds_ratio",
        1e-4,
        (1, 2),
        0.1,
        [0, 1.5e-4, 3.5e-4, 7e-4],
    ),
    "large scale": (
        [(0, 20), (7, 25), (30, 31)],
        "proportion",
        5,
        (1, 5),
        -1,
        [0, 0.7, 1.5, 3, 6, 12, 20, 35],
    ),
    "two peaks": (
        [(3000, 10**4), (3000, 10**4), (3001, 10**4), (19, 25)],
        "proportion",
        1,
        (1, 5),
        -0.83,
        [0, 0.01, 0.03, 0.1, 0.25, 0.5, 1, 2, 3.5, 7],
    ),
}


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_sets_against_brute_force(name):
    tables, measure, scale, prior, point, taus = AWKWARD[name]
    expected, expected_taus = brute_force(*AWKWARD[name])
    fit = pool(tables, measure, scale, prior)
    at = special.expit(point) if measure == "proportion" else np.exp(point)
    found = [fit.effect.cdf(at), fit.new_study.cdf(at), *fit.studies.cdf(at)]
    assert_allclose(found, expected, rtol=0, atol=1e-7)
    assert_allclose(fit.heterogeneity.cdf(taus[1:]), expected_taus, rtol=0, atol=1e-7)


def test_the_heterogeneity_can_have_two_peaks():
    tables, measure, scale, prior, *_ = AWKWARD["two peaks"]
    at_zero, between, further = pool(tables, measure, scale, prior).heterogeneity.pdf([0, 0.1, 0.7])
    assert between < min(at_zero, further) / 5


def test_the_bundled_sets_against_plain_quadrature():
    bcg, magnesium = (rk.pool(rk.datasets.load(name)) for name in ("bcg", "magnesium"))
    rosiglitazone = rk.pool(rk.datasets.load("rosiglitazone"), measure="odds_ratio")
    pairs = [
        (bcg.effect.cdf(0.5), 0.5524129),
        (bcg.heterogeneity.cdf(0.5), 0.3160756),
        (bcg.new_study.cdf(1), 0.8852107),
        (bcg.studies.cdf(1)[0], 0.9802269),
        (rk.pool(rk.datasets.load("bcg"), heterogeneity=0).effect.cdf(0.62), 0.4252481),
        (magnesium.effect.cdf(0.5), 0.5949805),
        (magnesium.heterogeneity.cdf(0.5), 0.4363790),
        (rosiglitazone.effect.cdf(1.3), 0.2841720),
        (rosiglitazone.heterogeneity.cdf(0.5), 0.9035368),
    ]
    assert_allclose(*np.transpose(pairs), rtol=0, atol=1e-7)


PLACEBO = [(23, 107), (12, 44), (19, 51), (9, 39), (39, 139), (6, 20), (9, 78), (10, 35)]


def test_a_pooled_risk_predicts_future_cases():
    new = pool(PLACEBO, "proportion", 1).new_study
    assert_allclose(new.cdf(0.25), 0.5091807, rtol=0, atol=1e-7)
    logits, weights = gauss(np.linspace(-20, 20, 161))
    risks, counts = special.expit(logits), np.arange(13)
    masses = weights * risks * (1 - risks) * new.pdf(risks)
    expected = stats.binom.pmf(counts[:, None], 12, risks) @ masses
    future = Predictive(new, np.array(12.0))
    assert_allclose(future.pmf(counts), expected, rtol=0, atol=1e-7)
    assert_allclose(future.cdf(counts), expected.cumsum(), rtol=0, atol=1e-7)
    assert_allclose(future.var(), np.cov(counts, aweights=expected, ddof=0), rtol=1e-7)


@pytest.mark.parametrize("measure", ["risk_ratio", "odds_ratio"])
def test_studies_without_cases_return_the_priors(measure):
    fit = pool([(0, 10, 0, 12), (0, 10**9, 0, 5)], measure)
    new = integrate.quad(
        lambda tau: stats.halfnorm.pdf(tau, scale=0.5) * special.ndtr(1 / np.hypot(2, tau)), 0, 5
    )[0]
    found = [fit.effect.cdf(np.e), fit.heterogeneity.sf(0.5), fit.new_study.cdf(np.e)]
    expected = [special.ndtr(0.5), 2 * special.ndtr(-1), new, new, new, 1]
    assert_allclose([*found, *fit.studies.cdf(np.e), fit.bayes_factor()], expected, 0, 1e-7)


def normal_model(places, variances, scale, sigma, order=0):
    """Nodes in τ, their log masses, and μ's means and variances, for normal likelihoods."""
    u, w = gauss(np.linspace(0, 30, 601))
    tau = 1e-7 * np.sinh(u)
    each = 1 / (variances + tau[:, None] ** 2)
    precision = each.sum(1) + sigma**-2
    mean = each @ places / precision
    squares = (each * (places - mean[:, None]) ** 2).sum(1) + (mean / sigma) ** 2
    logs = np.log(each).sum(1) - np.log(precision) - squares - tau**2 * (scale**-2 - order**2)
    return tau, logs / 2 + np.log(w * np.cosh(u)), mean, 1 / precision


def huge_studies(count, spread):
    """Odds ratios from such large, balanced tables that their likelihoods are normal."""
    places = np.random.default_rng(count).normal(-0.2, spread, count)
    x = np.round(1e10 * special.expit(places / 2))
    tables = np.transpose([x, 1e10 + 0 * x, 1e10 - x, 1e10 + 0 * x]).astype(np.int64)
    return tables, 2 * special.logit(x / 1e10), 2 / x + 2 / (1e10 - x)


@pytest.mark.parametrize(("count", "spread"), [(2, 0.5), (4, 0.3), (1000, 0.3)])
def test_huge_studies_that_disagree_follow_the_normal_model(count, spread):
    tables, places, variances = huge_studies(count, spread)
    tau, logs, mean, variance = normal_model(places, variances, 0.5, 2)
    fit, shares = pool(tables, "odds_ratio"), special.softmax(logs)
    expected = [special.ndtr((-0.2 - mean) / np.sqrt(variance + new * tau**2)) for new in (0, 1)]
    found = [fit.effect.cdf(np.exp(-0.2)), fit.new_study.cdf(np.exp(-0.2))]
    assert_allclose(found, expected @ shares, rtol=0, atol=1e-7)
    assert_allclose(fit.heterogeneity.mean(), tau @ shares, rtol=1e-7)
    at_zero = special.logsumexp(stats.norm.logpdf(0, mean, np.sqrt(variance)), b=shares)
    assert_allclose(fit.bayes_factor(log=True), stats.norm.logpdf(0, 0, 2) - at_zero, 0, 1e-6)


@cache
def huge_fit(count):
    return pool(huge_studies(count, 0.3)[0], "odds_ratio")


@pytest.mark.parametrize(("count", "order"), [(2, 1), (2, 2), (2, -2), (3, 2), (6, 1.9), (6, 2)])
def test_moments_up_to_the_border_follow_the_normal_model(count, order):
    _, places, variances = huge_studies(count, 0.3)
    total = special.logsumexp(normal_model(places, variances, 0.5, 2)[1])
    fit = huge_fit(count)
    for new, distribution in enumerate([fit.effect, fit.new_study]):
        tau, logs, mean, variance = normal_model(places, variances, 0.5, 2, new * order)
        terms = np.exp(logs + order * mean + order**2 * variance / 2 - total)
        beyond = terms[-8:].sum() / np.expm1(0.05 * (count - 1))  # the panels fall geometrically
        assert_allclose(distribution.moment(order), terms.sum() + beyond, rtol=1e-6)
    assert fit.new_study.moment(2.001) == np.inf


@pytest.mark.parametrize(
    ("tables", "measure", "scale", "prior"),
    [
        (
            [(142, 156, 13, 431), (94581657, 6382444548, 315823011, 5728623204)],
            "odds_ratio",
            0.5,
            (3, 1e-4),
        ),
        (
            [
                (366774840, 464369952, 417715020, 952522687),
                (6422426, 3189363632, 929925331, 4849062953),
            ],
            "odds_ratio",
            0.5,
            (1, 2),
        ),
        (
            [
                (31195001, 31229403),
                (152691, 157575),
                (463563001, 637368205),
                (2152797882, 2407050509),
            ],
            "proportion",
            1,
            (1, 5),
        ),
        ([(9, 12, 5, 5), (19, 20, 20, 20), (9, 9, 12, 12), (8, 8, 3, 3)], "risk_ratio", 10, (1, 2)),
    ],
)
def test_the_order_of_hard_studies_does_not_matter(tables, measure, scale, prior):
    one, other = (pool(each, measure, scale, prior) for each in (tables, tables[::-1]))
    for name in "effect", "heterogeneity":
        assert_allclose(getattr(other, name).cdf(getattr(one, name).median()), 0.5, 0, 1e-7)


EARLIER = [(100, 1000, 200, 1000), (110, 1000, 205, 1000), (90, 900, 190, 950)] * 2


@pytest.mark.parametrize("scale", [0.5, 0.05])
def test_a_prediction_as_the_prior_of_a_contradicting_study_equals_pooling_it(scale):
    prior = pool(EARLIER, "odds_ratio", scale).new_study
    for table in (900, 1000, 20, 1000), (0, 10**5, 5000, 10**5):
        last = rk.odds_ratio(*table, prior=prior)
        together = pool([*EARLIER, table], "odds_ratio", scale).studies[-1]
        assert_allclose(together.cdf(last.ppf(0.3)), 0.3, rtol=0, atol=1e-7)


def test_a_contradiction_beyond_the_computed_tail_is_refused():
    prior = pool(EARLIER, "odds_ratio", 0.01).new_study
    with pytest.raises(rk.AccuracyError, match="pool these data together"):
        rk.odds_ratio(900, 1000, 20, 1000, prior=prior).median()
