"""Mixtures, and posteriors as priors, against closed forms and their own components."""

import copy
import pickle

import mpmath
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

import riskratio_kb as rk

UNIFORM, JEFFREYS = rk.Beta(1, 1), rk.Beta(0.5, 0.5)
ROBUST = rk.Mixture([rk.Beta(11, 32), UNIFORM], weights=[0.8, 0.2])
MEASURES = [rk.RiskRatio, rk.OddsRatio, rk.RiskDifference]


def betas(shapes, weights=None):
    return rk.Mixture([rk.Beta(*each) for each in shapes], weights=weights)


def true_weights(shapes, weights, x, n):
    def log_beta(a, b):
        return mpmath.loggamma(a) + mpmath.loggamma(b) - mpmath.loggamma(a + b)

    with mpmath.workdps(50):
        logs = [
            mpmath.log(w) + log_beta(mpmath.mpf(a) + x, mpmath.mpf(b) + n - x) - log_beta(a, b)
            for w, (a, b) in zip(weights, mpmath.matrix(shapes).tolist(), strict=True)
        ]
        return special.softmax([float(each - max(logs)) for each in logs])


CASES = {
    "robust": ([(11, 32), (1, 1)], [0.8, 0.2], 1, 6),
    "three narrow peaks": ([(1e5, 9e7), (5e7, 5e7), (9e7, 1e3)], [0.2, 0.5, 0.3], 0, 0),
    "revived": ([(3000, 7000), (8, 2)], [1, 1e-200], 700, 900),
    "ripple on a slope": ([(2, 3), (7e7, 3e7)], [1 - 1e-8, 1e-8], 3, 10),
    "huge total": ([(11, 32), (1, 1)], [0.8, 0.2], 3 * 10**9, 10**10),
    "contradicted rivals": ([(2e8, 8e8), (8e8, 2e8)], [0.6, 0.4], 5 * 10**8 + 1, 10**9),
    "small shapes": ([(0.01, 5), (4, 0.02), (0.5, 0.5)], [0.3, 0.3, 0.4], 0, 2),
}


@pytest.mark.parametrize("shapes, weights, x, n", CASES.values(), ids=CASES)
def test_a_posterior_is_the_mixture_of_its_components(shapes, weights, x, n):
    posterior = rk.proportion(x, n, prior=betas(shapes, weights))
    expected = true_weights(shapes, weights, x, n)
    parts = [rk.proportion(x, n, prior=rk.Beta(*each)) for each in shapes]
    assert_allclose(posterior.weights, expected, rtol=1e-10, atol=1e-110)
    a, b = (np.array(shapes) + [x, n - x]).T
    assert_allclose(posterior.mean(), expected @ (a / (a + b)), rtol=1e-10)
    points = np.concatenate([each.ppf([1e-90, 1e-6, 0.4, 1 - 1e-9]) for each in parts])
    points = points[(points > 1e-300) & (points < 1)]
    for name in "cdf", "sf", "pdf":
        each = [getattr(part, name)(points) for part in parts]
        assert_allclose(getattr(posterior, name)(points), expected @ each, rtol=1e-10, atol=1e-110)


@pytest.mark.parametrize("measure", MEASURES)
@pytest.mark.parametrize("case", ["robust", "three narrow peaks", "revived", "ripple on a slope"])
def test_a_comparison_is_the_mixture_of_its_components(measure, case):
    shapes, weights, x, n = CASES[case]
    arm, other = rk.proportion(x, n, prior=betas(shapes, weights)), rk.proportion(30, 200)
    parts = [measure(other, rk.proportion(x, n, prior=rk.Beta(*each))) for each in shapes]
    points = np.concatenate([each.ppf([1e-60, 0.3, 0.999]) for each in parts])
    expected = true_weights(shapes, weights, x, n) @ [each.cdf(points) for each in parts]
    assert_allclose(measure(other, arm).cdf(points), expected, rtol=1e-10, atol=1e-110)


def test_a_tiny_weight_keeps_a_moment_infinite_and_a_zero_weight_does_not():
    shapes = [(20, 30), (0.5, 0.5)]
    tiny, none = (betas(shapes, [1, weight]) for weight in (1e-250, 0))
    assert rk.risk_ratio(3, 10, 0, 10, prior=(UNIFORM, tiny)).mean() == np.inf
    assert_allclose(rk.risk_ratio(3, 10, 0, 10, prior=(UNIFORM, none)).mean(), 59 / 57, rtol=1e-11)
    assert rk.proportion(0, 10**6, prior=none).weights.tolist() == [1, 0]


def test_weights_have_a_last_axis_and_follow_nesting():
    nested = rk.Mixture([ROBUST, JEFFREYS, rk.proportion(5, 9, prior=ROBUST)], [0.5, 0.3, 0.2])
    x, n = np.arange(1200).reshape(2, -1) % 21, 20
    inner = true_weights([(11, 32), (1, 1)], [0.8, 0.2], 5, 9)
    chances = [
        0.5 * (0.8 * stats.betabinom.pmf(x, n, 11, 32) + 0.2 / 21),
        0.3 * stats.betabinom.pmf(x, n, 0.5, 0.5),
        0.2 * stats.betabinom.pmf(x[..., None], n, [16, 6], [36, 5]) @ inner,
    ]
    expected = np.stack(chances / sum(chances), axis=-1)
    assert_allclose(rk.proportion(x, n, prior=nested).weights, expected, rtol=1e-10)
    assert_allclose(
        rk.proportion(0, 0, prior=nested).predictive(n).pmf(x[0, :21]),
        sum(chances)[0, :21],
        rtol=1e-10,
    )
    assert not hasattr(rk.proportion(1, 6), "weights")


@pytest.mark.parametrize("sensitivity", [0.9, rk.Beta(90, 10)])
def test_a_prevalence_takes_a_mixture(sensitivity):
    def survey(prior):
        return rk.prevalence(30, 100, sensitivity=sensitivity, specificity=0.95, prior=prior)

    prior = rk.Mixture([rk.Kumaraswamy(3, 200), rk.Beta(400, 600)], weights=[0.3, 0.7])
    likelihood = survey(UNIFORM).pdf
    t, w = special.roots_sh_legendre(600)
    mass = (
        w
        * likelihood(t)
        * [0.3 * 600 * t**2 * (1 - t**3) ** 199, 0.7 * stats.beta.pdf(t, 400, 600)]
    )
    assert_allclose(survey(prior).weights, mass.sum(axis=1) / mass.sum(), rtol=1e-9)
    assert_allclose(survey(prior).mean(), (mass @ t).sum() / mass.sum(), rtol=1e-9)


@pytest.mark.parametrize("table", [(14, 23, 1, 6), (9000, 10**4, 100, 10**4)])
def test_a_bayes_factor_averages_over_the_components(table):
    def log_chance(x, n):
        a, b = np.array([[11, 1], [32, 1]])
        return special.logsumexp(
            special.betaln(a + x, b + n - x) - special.betaln(a, b), b=[0.8, 0.2]
        )

    x, n1, y, n2 = table
    expected = log_chance(x, n1) + log_chance(y, n2) - log_chance(x + y, n1 + n2)
    both, *sides = (
        rk.bayes_factor(*table, prior=ROBUST, log=True, alternative=each)
        for each in ("two-sided", "less", "greater")
    )
    assert_allclose([both, np.logaddexp(*sides) - np.log(2)], expected, rtol=1e-11)


def test_power_counts_every_table():
    x, y, priors = np.arange(13)[:, None], np.arange(6), (JEFFREYS, ROBUST)
    wins = rk.risk_ratio(x, 12, y, 5, prior=priors).sf(1) > 0.975
    expected = (wins * stats.binom.pmf(x, 12, 0.7) * stats.binom.pmf(y, 5, 0.3)).sum()
    assert_allclose(rk.power(0.7, 12, 0.3, 5, prior=priors, alternative="greater"), expected)


def test_the_mode_can_be_a_narrow_peak_of_little_weight():
    prior = betas([(20, 80), (7e7, 3e7)], [0.998, 0.002])
    assert_allclose(prior.mode(), 0.7, rtol=1e-7)
    for measure, mode in zip(MEASURES, [1.4, 7 / 3, 0.2], strict=True):
        spiked = betas([(20, 80), (7e9, 3e9)], [0.998, 0.002])
        assert_allclose(measure(spiked, rk.Beta(5e9, 5e9)).mode(), mode, rtol=1e-6)


@pytest.mark.parametrize("first", [JEFFREYS, rk.Kumaraswamy(2, 5), ROBUST])
def test_a_long_chain_equals_one_update(first):
    running = first
    for i in range(1500):
        running = rk.proportion(i % 3, 4, prior=running)
    running = pickle.loads(pickle.dumps(running))
    assert_allclose(
        running.interval(), rk.proportion(1500, 6000, prior=first).interval(), rtol=1e-10
    )
    assert len(running.summary().heading) < 150


def test_a_chain_of_surveys_equals_one_survey():
    test, running = {"sensitivity": 0.9, "specificity": 0.95}, ROBUST
    for i in range(100):
        running = rk.prevalence(20 + i % 2, 90, prior=running, **test)
    whole = rk.prevalence(2050, 9000, prior=ROBUST, **test)
    assert_allclose(copy.deepcopy(running).interval(), whole.interval(), rtol=1e-10)
    assert_allclose(running.weights, whole.weights, rtol=1e-10)


def test_the_order_of_updates_does_not_matter():
    test, x = {"sensitivity": rk.Beta(90, 10), "specificity": 0.95}, np.array([0, 7, 40])
    after = rk.proportion(x, 40, prior=rk.prevalence(30, 100, prior=ROBUST, **test)).cdf(0.4)
    before = [rk.prevalence(30, 100, prior=rk.proportion(k, 40, prior=ROBUST), **test) for k in x]
    assert_allclose(after, [each.cdf(0.4) for each in before], rtol=1e-9)
    with pytest.raises(ValueError, match="not independent"):
        rk.prevalence(3, 10, prior=before[0], **test)


@pytest.mark.parametrize(
    "prior, x, n, opening",
    [
        (ROBUST, 250, 1000, ""),
        (ROBUST, 750, 1000, "The data contradict the prior in part: the sample has far more"),
        (ROBUST, 40, 1000, "The data contradict the prior in part: the sample has far fewer"),
        (ROBUST, 1, 6, "Driven by the prior"),
        (betas([(100, 900), (900, 100)]), 500, 1000, "The data contradict the prior: the sample"),
        (betas([(10, 90), (90, 10)]), 500, 5000, ""),
        (
            rk.proportion(20, 200),
            120,
            400,
            "The data contradict the prior: the sample has far more",
        ),
    ],
)
def test_notes(prior, x, n, opening):
    note = rk.proportion(x, n, prior=prior).summary().note
    assert note.startswith(opening) and bool(note) == bool(opening)


@pytest.mark.parametrize(
    "components, weights, words",
    [
        ([UNIFORM, JEFFREYS], [1.2, -0.2], "weights must be finite and not negative; got -0.2"),
        ([UNIFORM, JEFFREYS], [np.nan, 1], "weights must be finite"),
        ([UNIFORM, JEFFREYS], [0, 0], "weights must add up to 1"),
        ([UNIFORM, JEFFREYS], [0.8, 0.3], "weights must add up to 1"),
        ([UNIFORM, JEFFREYS], [1], "weights must be 2 numbers"),
        ([], None, "at least one prior"),
        (UNIFORM, None, "components must be a list"),
        ([UNIFORM, (1, 1)], None, r"components\[1\] must be"),
        ([rk.LogNormal(1, 2)], None, "on a ratio"),
        ([rk.proportion([1, 2], 5)], None, "one distribution"),
    ],
)
def test_bad_mixtures_are_refused(components, weights, words):
    with pytest.raises((TypeError, ValueError), match=words):
        rk.Mixture(components, weights=weights)


@pytest.mark.parametrize("prior", [ROBUST, rk.proportion(2, 9)])
@pytest.mark.parametrize("route", ["exact", "mcmc"])
def test_the_other_routes_refuse(route, prior):
    with pytest.raises(TypeError, match="use the quadrature route"):
        getattr(rk, route).risk_ratio(2, 20, 3, 11, prior=(UNIFORM, prior))


def test_a_mixture_is_a_value():
    ROBUST.mean()
    twin = pickle.loads(pickle.dumps(ROBUST))
    assert twin == ROBUST == eval(repr(ROBUST), vars(rk) | {"Mixture": rk.Mixture})
    assert hash(twin) == hash(ROBUST) and twin != betas([(11, 32), (1, 1)])


def pooled(cases, totals):
    frame = pd.DataFrame({"r": cases, "n": totals})
    return rk.pool(frame, measure="proportion", cases="r", total="n")


def test_the_effective_sample_size_is_predictively_consistent():
    history, x = pooled([23, 12, 19, 9, 39], [107, 44, 51, 39, 139]).new_study, np.arange(5)
    survey = rk.prevalence(49, 1000, sensitivity=0.99, specificity=0.97)
    smooth = [betas([(0.5, 0.5), (5, 20), (40, 3)]), rk.Kumaraswamy(3, 5), survey]
    for prior in [*smooth, history, rk.Mixture([history, JEFFREYS], [0.8, 0.2])]:
        chances = rk.proportion(0, 0, prior=prior).predictive(4).pmf(x)
        after = [rk.proportion(k, 4, prior=prior).effective_sample_size() for k in x]
        tolerance = 1e-8 if prior in smooth else 1e-4
        assert_allclose(chances @ after, prior.effective_sample_size("elir") + 4, rtol=tolerance)


@pytest.mark.parametrize("a, b", [(0.01, 0.5), (1, 1), (3, 1e9), (11, 32)])
def test_the_effective_sample_size_of_a_beta_in_any_form(a, b):
    perfect = rk.prevalence(0, 5, sensitivity=1, specificity=1, prior=rk.Beta(a, b))
    assert_allclose(betas([(a, b), (a, b)]).effective_sample_size(), a + b, rtol=1e-11)
    assert_allclose(perfect.effective_sample_size(), a + b + 5, rtol=1e-6)


def test_the_effective_sample_size_agrees_with_the_scale_of_the_risk():
    w, a, b = np.array([[0.7, 0.3], [12, 3], [30, 4]])

    def integrand(p):  # f (log f)'' = f'' - f'^2 / f
        f, slope = w * stats.beta.pdf(p, a, b), (a - 1) / p - (b - 1) / (1 - p)
        second = f @ (slope**2 - (a - 1) / p**2 - (b - 1) / (1 - p) ** 2)
        return ((f @ slope) ** 2 / f.sum() - second) * p * (1 - p)

    expected = integrate.quad(integrand, 0, 1, epsrel=1e-12)[0]
    assert_allclose(betas(zip(a, b, strict=True), w).effective_sample_size(), expected, rtol=1e-10)


def test_an_effective_sample_size_that_does_not_exist_is_refused():
    for prior in rk.Mixture([UNIFORM, JEFFREYS]), rk.Kumaraswamy(0.3, 2):
        with pytest.raises(ValueError, match="method='moment'"):
            prior.effective_sample_size("elir")
    with pytest.raises(ValueError, match="method must be"):
        ROBUST.effective_sample_size("morita")
    with pytest.raises(ValueError, match="one distribution"):
        rk.proportion([1, 2], 5).effective_sample_size()


@pytest.mark.parametrize("cases", [[23, 12, 19, 9], [0, 1, 0, 2], [105, 44, 50, 39]])
def test_an_approximation_states_its_true_error(cases):
    target = pooled(cases, [107, 44, 51, 39]).new_study
    fit, grid = rk.Mixture.approximate(target), special.expit(np.linspace(-20, 20, 20_001))
    below = fit.weights @ [stats.beta.cdf(grid, beta.alpha, beta.beta) for beta in fit.components]
    # Where both tails are under 1e-4 so is the error, and the largest error lies elsewhere.
    low, high = target.ppf([1e-4, 1 - 1e-4])
    inside = ((grid > low) | (below > 1e-4)) & ((grid < high) | (below < 1 - 1e-4))
    assert_allclose(fit.largest_error, abs(below[inside] - target.cdf(grid[inside])).max(), 1e-3)
    assert 1e-4 < fit.largest_error < 0.01 and f"{fit.largest_error:.2g}" in repr(fit)
    assert fit == rk.Mixture.approximate(target)
    assert copy.deepcopy(fit).largest_error == fit.largest_error


@pytest.mark.parametrize("components", [0, 2.5, 100, "3"])
def test_a_bad_number_of_components_is_refused(components):
    with pytest.raises((TypeError, ValueError), match="components must be"):
        rk.Mixture.approximate(ROBUST, components=components)


def test_the_robust_prior_from_the_spondylitis_trials():
    frame = pd.DataFrame({"r": [23, 12, 19, 9, 39, 6, 9, 10]})
    frame["n"] = [107, 44, 51, 39, 139, 20, 78, 35]
    fit = rk.pool(frame, measure="proportion", cases="r", total="n", prior=rk.LogNormal(1, 2))
    robust = pickle.loads(pickle.dumps(rk.Mixture([fit.new_study, UNIFORM], weights=[0.8, 0.2])))
    assert_allclose(robust.cdf(0.25), 0.8 * 0.5091807 + 0.2 * 0.25, atol=1e-7, rtol=0)
    assert_allclose(rk.proportion(1, 6, prior=robust).weights, [0.903, 0.097], atol=5e-4)
