"""The samplers of a survey in groups and of two tests, against sums that use none of their code."""

import pickle
from functools import reduce

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats
from scipy import special, stats

import riskratio_kb as rk
from riskratio_kb import Beta, Kumaraswamy
from riskratio_kb.core.risks import from_logit
from riskratio_kb.mcmc import NotMixedWarning, metropolis, survey, surveys, two_tests
from riskratio_kb.mcmc.draws import as_run
from riskratio_kb.mcmc.paired_tests import NAMES
from riskratio_kb.mcmc.prevalences import log_prior

TEST = {"sensitivity": Beta(90, 10), "specificity": Beta(970, 30)}
GOOD, VAGUE = (Beta(90, 10), Beta(95, 5)), (Beta(2, 1), Beta(1, 1))
TABLE = rk.diagnostic(90, 5, 10, 95)


def assert_mean(values, expected):
    assert abs(values.mean() - expected) < 4 * array_stats.mcse(values)


def summed_survey(A, N, sensitivity, specificity, eta_range=(0, 1), zeta_range=(0, 1)):
    """The means of the prevalences and both accuracies under uniform priors, on a grid."""
    A, N, middles = np.array(A), np.array(N), (np.arange(301) + 0.5) / 301
    eta = np.interp(middles, [0, 1], eta_range)[:, None, None]
    zeta = np.interp((np.arange(300) + 0.5) / 300, [0, 1], zeta_range)[:, None]
    area, first = (
        special.betainc(A + k, N - A + 1, eta) - special.betainc(A + k, N - A + 1, 1 - zeta)
        for k in (1, 2)
    )
    J = eta + zeta - 1
    with np.errstate(all="ignore"):
        mass = np.nan_to_num(np.prod(area / J, axis=-1, keepdims=True))
        pi = np.nan_to_num((first / area * (A + 1) / (N + 2) - 1 + zeta) / J).clip(0, 1)
    for prior, x in (sensitivity, eta), (specificity, zeta):
        mass = mass * stats.beta.pdf(x, prior.alpha, prior.beta)
    return [(mass * each).sum(axis=(0, 1)) / mass.sum() for each in (pi, eta, zeta)]


@pytest.mark.parametrize(
    ("A", "N", "sensitivity", "specificity", "ranges"),
    [
        ([0, 3, 12], [10, 20, 12], Beta(8, 2), Beta(9, 2), ()),
        ([20, 50], [100, 100], Beta(3, 2), Beta(2, 2), ()),  # both images have weight
        ([160, 170], [10**4, 10**4], Beta(2, 1), Beta(97, 3), ((0, 1), (0.9, 1))),
        ([5e4, 2e5, 3], [1e6, 1e6, 9], *TEST.values(), ((0.7, 1), (0.94, 1))),
        ([2e4, 9e4], [2e6, 1e6], *TEST.values(), ((0.7, 1), (0.989, 0.997))),
        (np.arange(2, 26), np.full(24, 60), *TEST.values(), ((0.5, 1), (0.93, 1))),
    ],
    ids=["small", "mirror", "funnel", "millions", "edge", "many"],
)
def test_a_survey_against_the_sum_over_both_accuracies(A, N, sensitivity, specificity, ranges):
    weights = np.arange(len(A)) + 2
    test = {"sensitivity": sensitivity, "specificity": specificity}
    draws = survey(A, N, **test, weights=weights, prior=Beta(1, 1), rng=1)
    pi, eta, zeta = summed_survey(A, N, sensitivity, specificity, *ranges)
    assert draws["prevalence"].shape == (4, 4000, len(A))
    assert min(found.ess_bulk for found in draws.diagnostics.values()) > 3000
    for group, mean in enumerate(pi):
        assert_mean(draws["prevalence"][..., group], mean)
    assert_mean(draws["overall"], np.average(pi, weights=weights))
    assert_mean(draws["sensitivity"], eta[0])
    assert_mean(draws["specificity"], zeta[0])


@pytest.mark.parametrize(
    ("A", "N", "sensitivity", "specificity", "prior"),
    [
        ([460], [4000], Beta(99, 1), Beta(9700, 300), Kumaraswamy(0.1, 200)),
        ([20_000], [400_000], *TEST.values(), Beta(0.5, 0.5)),
        ([3], [50], Beta(9, 1), 1, Beta(0.01, 0.01)),
        ([460, 0, 4000], [4000] * 3, 0.99, 0.97, Kumaraswamy(0.1, 200)),
        ([0, 10**8, 7], [0, 10**10, 7], 0.8, 0.97, Kumaraswamy(2, 0.5)),
        ([0, 2], [10**6, 30], 1, 1, Beta(0.05, 3)),
    ],
    ids=str,
)
def test_one_group_or_a_known_test_gives_the_plain_prevalence(
    A, N, sensitivity, specificity, prior
):
    given = {"sensitivity": sensitivity, "specificity": specificity, "prior": prior}
    draws = survey(A, N, **given, rng=1)["prevalence"]
    for group, counts in enumerate(zip(A, N, strict=True)):
        for level, point in zip(
            (0.2, 0.6), rk.prevalence(*counts, **given).ppf([0.2, 0.6]), strict=True
        ):
            assert_mean(1.0 * (draws[..., group] <= point), level)


def test_groups_are_named_printed_plotted_and_judged_one_by_one():
    positives = pd.Series(np.arange(45) % 9, index=[f"${i}_^$" for i in range(45)])
    draws = survey(positives, 100, sensitivity=0.9, specificity=0.99, draws=1000, burn_in=10, rng=1)
    text = repr(pickle.loads(pickle.dumps(draws)))
    assert "prevalence[$44_^$]" in text and "(22 more)" in text and "chains agree" in text
    for name in None, "prevalence[$3_^$]":
        figure = draws.plot(name)[0].figure
        figure.canvas.draw()
        plt.close(figure)
    with pytest.raises(ValueError, match="exact needs one group"):
        draws.plot(exact=Beta(1, 1))
    draws["prevalence"][0, :, 20] += 0.05
    assert not draws.mixed and not draws.diagnostics["prevalence"].passed
    assert "prevalence[$20_^$]" in repr(draws).split("WARNING")[1]


def simulated(groups, total, shapes):
    rng = np.random.default_rng(2)
    truth = rng.beta(*shapes, groups)
    return truth, rng.binomial(total, 0.84 * truth + 0.007 * (1 - truth))


UNSURE = {"sensitivity": Beta(104, 20), "specificity": Beta(400, 3)}
KNOWN = {"sensitivity": 0.84, "specificity": 0.993}


def summed_hierarchy(A, N, sensitivity, specificity, mu_range):
    """The means of the prevalences and the heterogeneity, with one accuracy at most uncertain."""
    levels = (np.arange(60) + 0.5) / 60
    mu, tau, level, z = np.ix_(
        np.linspace(*mu_range, 50), np.arange(0.06, 4.5, 0.12), levels, np.arange(-36, 37) / 7
    )
    eta, zeta = (
        stats.beta.ppf(level, each.alpha, each.beta) if isinstance(each, Beta) else each
        for each in (sensitivity, specificity)
    )
    pi = special.expit(mu + tau * z)
    q = eta * pi + (1 - zeta) * (1 - pi)
    logs, means = (stats.logistic.logpdf(mu) - tau**2 / 2)[..., 0], []
    pairs, index, repeats = np.unique([A, N], axis=1, return_inverse=True, return_counts=True)
    for (a, n), count in zip(pairs.T, repeats, strict=True):
        f = np.exp(-(z**2) / 2) * q**a * (1 - q) ** (n - a) + 1e-300
        logs = logs + count * np.log(f.sum(axis=-1))
        means.append((pi * f).sum(axis=-1) / f.sum(axis=-1))
    mass = special.softmax(logs)
    return np.array([(mass * mean).sum() for mean in means])[index], (mass * tau[..., 0]).sum()


@pytest.mark.parametrize(
    ("A", "N", "sensitivity", "specificity", "mu_range"),
    [
        ([2] * 25, [150] * 25, 0.84, Beta(400, 3), (-13, -3)),
        ([0, 0, 9, 27], [0, 40, 30, 30], Beta(45, 5), 0.97, (-7, 6)),
        ([20] * 6 + [17], [20] * 7, Beta(90, 3), 0.9, (0, 13)),
        ([1] * 11 + [8], [100] * 12, 0.9, 0.99, (-15, -2)),  # the last group has two peaks
        ([0] * 270 + [1] * 30, [1] * 300, 0.9, 0.98, (-9, -1)),
    ],
    ids=["rare", "different", "common", "outlier", "singles"],
)
def test_the_default_against_a_sum_over_the_shared_unknowns(
    A, N, sensitivity, specificity, mu_range
):
    weights, test = np.arange(len(A)) + 2, {"sensitivity": sensitivity, "specificity": specificity}
    draws = survey(A, N, **test, weights=weights, draws=4000 if len(A) < 99 else 800, rng=1)
    pi, tau = summed_hierarchy(A, N, sensitivity, specificity, mu_range)
    for group in 0, 1, -1:
        assert_mean(draws["prevalence"][..., group], pi[group])
    assert_mean(draws["overall"], np.average(pi, weights=weights))
    assert_mean(draws["heterogeneity"], tau)


def test_the_default_agrees_with_jags_when_both_accuracies_are_uncertain():
    draws = survey([5, 3, 4, 6, 2, 4, 3, 5, 4, 4], 100, **UNSURE, weights=[1] * 10, rng=1)
    points = np.quantile(draws["overall"], [0.025, 0.5, 0.975])
    assert np.allclose(points, [0.0198, 0.0394, 0.0580], atol=1e-3)  # from 40,000 of its draws


def test_a_default_run_that_does_not_mix_is_fitted_again(monkeypatch):
    monkeypatch.setattr(surveys, "QUICK", (0, 0))
    assert survey([7_000, 90_000], 10**6, **UNSURE, rng=1).mixed


@np.errstate(all="ignore")
def test_a_proposal_that_names_no_point_leaves_the_others_alone():
    risks, prior = from_logit(np.array([1e4, np.nan])), Kumaraswamy(0.1, 200)
    assert np.isclose(log_prior(risks, prior)[0], -200 * 1e4 + 199 * np.log(0.1))
    test = {"sensitivity": Beta(99, 1), "specificity": Beta(9700, 300)}
    assert survey([460], [4000], **test, prior=prior, draws=1000, rng=2).mixed


def test_one_group_has_the_uniform_prior():
    draws = survey([50], [3330], **UNSURE, rng=1)
    assert "heterogeneity" not in draws
    assert_mean(draws["prevalence"][..., 0], rk.prevalence(50, 3330, **UNSURE).mean())


@pytest.mark.parametrize(
    ("A", "N", "test"),
    [
        ([0] * 5, 10**7, UNSURE),
        ([0, 0], 0, UNSURE),
        ([70_100, 78_000, 4_230_000, 8_150_000, 8_400_000], 10**7, UNSURE),
        ([23_660_000, 23_663_000, 23_655_000], 10**9, UNSURE),
        ([0, 2, 10**6], [10**6, 30, 10**6], {"sensitivity": 1, "specificity": 1}),
        ([160, 170], 10**4, {"sensitivity": Beta(2, 1), "specificity": Beta(97, 3)}),
        ([703_946, 11_898_464], [881_125, 14_904_952], {"sensitivity": 0.8, "specificity": 0.95}),
        ([124, 237_186], [11_862, 21_381_451], UNSURE),
    ],
    ids=["zeros", "empty", "edges", "alike", "perfect", "mirror", "funnel", "one huge group"],
)
def test_the_default_mixes_at_the_ends_of_its_domain(A, N, test):
    assert survey(A, N, **test, rng=1).mixed


@pytest.mark.parametrize(
    ("groups", "total", "shapes", "test"),
    [(40, 500, (2, 30), UNSURE), (30, 500, (30, 2), UNSURE), (100, 20, (2, 30), KNOWN)],
)
def test_the_default_finds_an_overall_prevalence_that_uniform_priors_miss(
    groups, total, shapes, test
):
    truth, positives = simulated(groups, total, shapes)
    overall = survey(positives, total, **test, weights=np.ones(groups), draws=1000, rng=1)[
        "overall"
    ]
    assert abs(overall.mean() - truth.mean()) < 2 * overall.std()


def test_a_sensitivity_that_the_groups_pull_down_is_pointed_out():
    arguments = {"sensitivity": Beta(18, 2), "specificity": 0.99, "draws": 500, "rng": 1}
    assert "pull the sensitivity" in repr(survey([5] * 20, 100, **arguments, prior=Beta(1, 1)))
    assert "pull" not in repr(survey([5] * 20, 100, **arguments, prior=Beta(2, 40)))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"positives": [3, 50]}, r"positives must be at most totals \(40\); got 50 at index 1"),
        ({"positives": [3, 4, 5]}, r"positives \(3,\), totals \(2,\)"),
        ({"positives": 3, "totals": 9}, "one count a group"),
        ({"positives": [], "totals": []}, "number of groups must be from 1 to 1,000; got 0"),
        ({"totals": [20, 40.5]}, "totals must be a whole number"),
        ({"sensitivity": [0.9, 0.8]}, "sensitivity must be one number or one Beta"),
        ({"specificity": 97}, "specificity must be from 0 to 1"),
        ({"specificity": 0.03}, "swapped"),
        ({"weights": [1]}, "weights must be 2 numbers"),
        ({"weights": [1, -1]}, "weights must be finite, and 0 or more; got -1"),
        ({"weights": [0, 0]}, "weights must be above 0"),
        ({"positives": pd.Series([3, 4]), "weights": pd.Series([1, 2], [1, 0])}, "labels"),
        ({"prior": rk.LogNormal(1, 1)}, "Kumaraswamy or a Beta"),
        ({"positives": [1] * 999, "totals": 9, "draws": 10**5}, "at most 100,000,000"),
    ],
)
def test_a_bad_survey_is_refused(change, message):
    with pytest.raises((ValueError, TypeError), match=message):
        survey(**{"positives": [3, 4], "totals": [20, 40], **TEST} | change)


def summed_two_tests(counts, given):
    """The posterior means of the five chances, summed over the ill in each cell."""
    k = np.ix_(*(np.arange(n + 1) for n in counts))
    w = [n - ill for n, ill in zip(counts, k, strict=True)]
    tallies = [(sum(k), sum(w)), (k[0] + k[1], k[2] + k[3]), (w[2] + w[3], w[0] + w[1])]
    tallies += [(k[0] + k[2], k[1] + k[3]), (w[1] + w[3], w[0] + w[2])]
    logs, means = np.log(reduce(np.multiply, map(special.comb, counts, k))), {}
    for name, each, (a, b) in zip(NAMES, given, tallies, strict=True):
        if isinstance(each, Beta):
            logs = logs + special.betaln(each.alpha + a, each.beta + b)
            means[name] = (each.alpha + a) / (each.alpha + a + each.beta + b)
        else:
            logs = logs + special.xlogy(a, each) + special.xlogy(b, 1 - each)
    weights = special.softmax(logs)
    return {name: (weights * mean).sum() for name, mean in means.items()}


@pytest.mark.parametrize(
    ("counts", "first", "second"),
    [
        ((4, 1, 7, 9), VAGUE, VAGUE),
        ((5, 45, 45, 5), GOOD, GOOD),  # nearly all are ill, or hardly any
        ((0, 0, 0, 300), GOOD, VAGUE),
        ((38, 2, 87, 35), (Beta(4, 13), 1), (0.9, Beta(4, 2))),
        ((38, 0, 87, 35), (Beta(4, 13), 1), (1, Beta(4, 2))),
        ((9, 4, 6, 30), (0.8, 0.9), (0.7, 0.95)),
    ],
    ids=str,
)
def test_two_tests_against_the_sum_over_the_latent_counts(counts, first, second):
    draws = two_tests(*counts, first=first, second=second, prior=Beta(1, 1.5), rng=1)
    means = summed_two_tests(counts, [Beta(1, 1.5), *first, *second])
    assert [*draws] == [*means]
    for name, mean in means.items():
        assert_mean(draws[name], mean)


def test_two_tests_of_millions_against_the_limit():
    """An endless study fixes both margins and the covariance, and leaves two unknowns."""
    first, second = (Beta(3, 2), Beta(4, 2)), (Beta(2, 2), Beta(3, 2))
    q1, q2, c = 0.3, 0.4, 0.2 - 0.3 * 0.4
    pi, J1 = (np.arange(800)[:, None] + 0.5) / 800, (np.arange(-800, 800) + 0.5) / 800
    J2 = c / (pi * (1 - pi) * J1)
    chances = [q1 + (1 - pi) * J1, 1 - q1 + pi * J1, q2 + (1 - pi) * J2, 1 - q2 + pi * J2]
    mass = 1 / np.abs(pi * (1 - pi) * J1)
    for prior, x in zip([*first, *second], chances, strict=True):
        mass = mass * stats.beta.pdf(x, prior.alpha, prior.beta)
    draws = two_tests(2e7, 1e7, 2e7, 5e7, first=first, second=second, rng=1)
    for name, x in zip(NAMES, [pi, *chances], strict=True):
        assert_mean(draws[name], (mass * x).sum() / mass.sum())
    mirrored = draws["first_sensitivity"] + draws["first_specificity"] < 1
    assert_mean(1.0 * mirrored, mass[:, J1 < 0].sum() / mass.sum())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"both": -1}, "both must be a whole number, 0 or more; got -1"),
        ({"neither": [1, 2]}, "neither must be a single number"),
        ({"both": 10**10}, "number of subjects must be at most"),
        ({"first": Beta(9, 1)}, r"first must be a pair \(sensitivity, specificity\)"),
        ({"second": (90, 0.9)}, "sensitivity in second must be from 0 to 1"),
        ({"second": (0.9, [0.9, 0.8])}, "specificity in second must be a single number"),
        ({"first": (TABLE.specificity, 0.9)}, "sensitivity in first.*got its specificity"),
        ({"second": (0.9, TABLE.sensitivity)}, "specificity in second.*got its sensitivity"),
        ({"first": (0.9, Beta(1, 19))}, "in first must be at least 1 on average"),
        ({"first": (0.5, 1), "second": (1, 0.9)}, "first_only must be 0, as.*got 2"),
    ],
)
def test_bad_pairs_of_tests_are_refused(change, message):
    counts = {"both": 8, "first_only": 2, "second_only": 3, "neither": 20}
    with pytest.raises((ValueError, TypeError), match=message):
        two_tests(**counts | {"first": GOOD, "second": GOOD} | change)


def test_a_posterior_serves_as_the_beta_that_it_is():
    posteriors = TABLE.sensitivity, rk.proportion(95, 100)
    betas, run = (Beta(90.5, 10.5), Beta(95.5, 5.5)), {"draws": 1000, "burn_in": 0, "rng": 1}
    for sample in (
        lambda test: two_tests(8, 2, 3, 20, first=test, second=GOOD, **run),
        lambda test: rk.mcmc.prevalence(9, 40, sensitivity=test[0], specificity=test[1], **run),
    ):
        assert np.array_equal(sample(posteriors)["prevalence"], sample(betas)["prevalence"])


def test_a_short_run_warns():
    with pytest.warns(NotMixedWarning):
        survey([3, 4], [20, 40], **TEST, draws=20, rng=1)


BLIND = metropolis.first_guess([[(2, 0.01), (2, 0.01)]])


@pytest.mark.parametrize("seed", range(5))
def test_a_peak_that_the_first_guess_misses_gets_its_share(seed):
    def peaks(t):
        near, far = (-(((t - centre) / 0.01) ** 2).sum(axis=0) / 2 for centre in (2, -3))
        return np.logaddexp(near, far - np.log(4))

    points = metropolis.metropolis(peaks, BLIND, as_run(2000, 100, 4, seed))
    assert_mean(1.0 * (points[0] < 0), 0.2)


@pytest.mark.parametrize(("seed", "most_rounds"), [(0, 20), (1, 20), (2, 20), (3, 20), (8, 200)])
def test_more_peaks_than_the_search_can_find_give_no_wrong_answer(seed, most_rounds):
    """With seed 8 no new component settles on a peak, and the chains agree on two of hundreds."""

    def lattice(t):  # each coordinate is near a whole number, and those have the sd 5
        return -(((t - np.round(t)) / 0.01) ** 2 + (t / 5) ** 2).sum(axis=0) / 2

    try:
        points = metropolis.metropolis(
            lattice, BLIND, as_run(2000, 100, 4, seed), rounds=(15, most_rounds)
        )
    except rk.AccuracyError as error:
        assert "keeps finding" in str(error)
    else:
        assert np.allclose(points.std(axis=(1, 2)), 5, rtol=0.1)
