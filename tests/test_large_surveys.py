"""Surveys too large for the polynomial, against it and against closed forms."""

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

import riskratio_kb as rk
from riskratio_kb import Beta
from riskratio_kb.core.risks import from_logit
from riskratio_kb.diagnosis.large_surveys import LargeSurvey
from riskratio_kb.diagnosis.uncertain_accuracy import likelihood

ACCURACIES = [
    (Beta(104, 20), Beta(400, 3)),
    (Beta(0.01, 0.01), Beta(0.01, 0.01)),
    (Beta(9, 0.5), 0.9999),  # a steep drop inside a stretch
    (1.0, Beta(30, 2)),
    (Beta(3, 0.2), 1.0),
    (Beta(1e10, 0.01), Beta(9.7e9, 3e8)),
]


@pytest.mark.parametrize("positives", [0, 140, 900, 15_010, 30_000])
@pytest.mark.parametrize("accuracy", ACCURACIES, ids=str)
def test_both_methods_give_one_likelihood(accuracy, positives):
    risk = from_logit(np.array([-200, -50, *np.linspace(-15, 15, 301), 50, 200]))
    with np.errstate(all="ignore"):
        found = LargeSurvey(positives, 30_000, *accuracy).log_at(risk)
        expected = likelihood(positives, 30_000, *accuracy).log_at(risk)
    top = expected.argmax()
    assert_allclose(found - found[top], expected - expected[top], rtol=1e-14, atol=2e-9)


@pytest.mark.parametrize(
    ("positives", "total"), [(28_000, 70_000), (160_000, 400_000), (499_000, 10**7)]
)
def test_uniform_accuracies_in_closed_form(positives, total):
    """The chance of a positive then has a trapezoid for its density, and the posterior corners."""
    a, b = positives + 1, total - positives + 1
    share, (nodes, weights) = a / (a + b), special.roots_sh_legendre(12)
    near = share + np.sqrt(share / total) * np.linspace(-12, 12, 25)
    edges = np.unique([*np.linspace(0, 0.5, 201), *near])
    pi = edges[:-1, None] + np.diff(edges)[:, None] * nodes
    mean_of_min = share * special.betainc(a + 1, b, pi) + pi * special.betaincc(a, b, pi)
    mass = mean_of_min / (pi * (1 - pi)) * np.diff(edges)[:, None] * weights
    mass /= 2 * mass.sum()

    posterior = rk.prevalence(positives, total, sensitivity=Beta(1, 1), specificity=Beta(1, 1))
    assert_allclose(posterior.cdf(edges[1:]), mass.sum(axis=1).cumsum(), rtol=2e-9)
    assert_allclose(posterior.mean(), 0.5, rtol=1e-9)
    assert_allclose(posterior.var(), 2 * (mass * (pi - 0.5) ** 2).sum(), rtol=2e-9)


def test_the_far_tails_with_one_known_accuracy_and_a_shape_below_one():
    positives, total, flagged = 2_000_000, 10**7, 1 - 0.97

    def likelihood_at(pi):  # in u = sqrt(1 - sensitivity), the prior Beta(90, 0.5) has no pole
        def integrand(u):
            tau = pi * (1 - u * u) + (1 - pi) * flagged
            log = positives * mpmath.log(5 * tau) + (total - positives) * mpmath.log(
                1.25 * (1 - tau)
            )
            return mpmath.exp(log + 89 * mpmath.log(1 - u * u) + 200)

        misses = 1 - (0.2 + 1.3e-4 * np.arange(-24, 25, 2) - (1 - float(pi)) * flagged) / float(pi)
        return mpmath.quad(
            integrand,
            np.unique(np.sqrt(np.maximum(misses, 0))),
            method="gauss-legendre",
            maxdegree=3,
        )

    points = [0.173, 0.175, 0.1753, 0.2, 0.9]
    with mpmath.workdps(25):
        expected = np.array([float(likelihood_at(mpmath.mpf(pi))) for pi in points])
    found = rk.prevalence(positives, total, sensitivity=Beta(90, 0.5), specificity=0.97).pdf(points)
    assert found[0] < 1e-50 and found[-1] < 1e-50
    assert_allclose(found / found[2], expected / expected[2], rtol=2e-9)


def test_an_array_may_mix_sizes():
    accuracy = {"sensitivity": Beta(2, 1), "specificity": Beta(2, 1)}
    counts = [(9, 300), (40_000, 10**6)]
    together = rk.prevalence(*np.transpose(counts), **accuracy).median()
    assert_allclose(together, [rk.prevalence(*c, **accuracy).median() for c in counts], rtol=1e-9)


@pytest.mark.parametrize(
    ("positives", "total", "cases", "others"), [(235_000, 10**6, 5, 6), (3_220_000, 10**7, 4, 3)]
)
def test_a_survey_keeps_its_corners_as_a_prior(positives, total, cases, others):
    """The order in which two samples are taken cannot matter."""
    test = {"sensitivity": Beta(2, 1), "specificity": Beta(3, 1)}
    found = rk.proportion(cases, cases + others, prior=rk.prevalence(positives, total, **test))
    expected = rk.prevalence(positives, total, **test, prior=Beta(1 + cases, 1 + others))
    points = np.linspace(0.005, 0.995, 200)
    assert_allclose(found.sf(points), expected.sf(points), rtol=2e-9)
    assert_allclose(found.var(), expected.var(), rtol=2e-9)
