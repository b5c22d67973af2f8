"""Power, sample size and predictive success, against visits to every table."""

import copy
import pickle
from fractions import Fraction
from math import comb

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, stats

import riskratio_kb as rk
from riskratio_kb.decisions import rules

UNIFORM, JEFFREYS = rk.Beta(1, 1), rk.Beta(0.5, 0.5)
PAIR = rk.Kumaraswamy(2.3, 3.4), rk.Kumaraswamy(0.7, 1.6)
RISKS = pd.Series([0.1, 0.2], ["a", "b"])
RULES = [
    {},
    {"prior": PAIR, "threshold": 0.8, "min_probability": 0.7},
    {"prior": PAIR, "threshold": 1.3, "min_probability": 0.9, "alternative": "greater"},
    {"prior": rk.Beta(0.01, 0.01), "min_probability": 0.2, "alternative": "greater"},
    {"prior": PAIR, "measure": "odds_ratio", "threshold": 0.8, "min_probability": 0.7},
    {"prior": PAIR, "measure": "risk_difference", "threshold": -0.04, "min_probability": 0.7},
    {"measure": "odds_ratio", "threshold": 2, "alternative": "greater"},
    {"measure": "risk_difference", "threshold": -0.15, "alternative": "greater"},
    {"measure": "risk_difference"},
    {"prior": rk.LogNormal(0.8, 0.5), "min_probability": 0.8},
    {"prior": rk.LogNormal(1, 2), "measure": "odds_ratio", "alternative": "greater"},
]


def successes(
    x, n1, y, n2, min_probability=0.975, alternative="less", measure="risk_ratio", **rest
):
    threshold = rest.pop("threshold", 0 if measure == "risk_difference" else 1)
    posterior = getattr(rk, measure)(x[:, None], n1, y, n2, **rest)
    return (posterior.cdf if alternative == "less" else posterior.sf)(threshold) > min_probability


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("n1, n2", [(23, 18), (3, 60), (1, 9), (9, 1)])
def test_power_by_enumeration(rule, n1, n2):
    risks, x, y = np.array([0, 1e-9, 0.1, 0.55, 1]), np.arange(n1 + 1), np.arange(n2 + 1)
    first, second = stats.binom.pmf(x, n1, risks[:, None]), stats.binom.pmf(y, n2, risks[:, None])
    exact = first @ successes(x, n1, y, n2, **rule) @ second.T
    assert_allclose(rk.power(risks[:, None], n1, risks, n2, **rule), exact, rtol=0, atol=1e-14)


@pytest.mark.parametrize(
    "p1, n1, p2, n2, most",
    [(0.1, 1000, 0.15, 1000, 280), (0.001, 50_000, 0.001, 100_000, 220), (0.3, 700, 0.4, 300, 330)],
)
def test_power_of_large_trials_by_althams_identity(p1, n1, p2, n2, most):
    # Under uniform priors P(ratio > 1) is a hypergeometric tail, given x + y + 1 cases in all.
    x, y = np.arange(most), np.arange(min(most, n2))
    masses = np.exp(stats.hypergeom.logpmf(x[:, None], n1 + n2 + 2, n1 + 1, np.arange(2 * most)))
    doubt = masses.cumsum(axis=0)[x[:, None], x[:, None] + y + 1]
    exact = stats.binom.pmf(x, n1, p1) @ (doubt < 0.025) @ stats.binom.pmf(y, n2, p2)
    assert_allclose(rk.power(p1, n1, p2, n2, prior=UNIFORM), exact, rtol=0, atol=1e-12)


@pytest.mark.parametrize("alternative", ["less", "greater"])
@pytest.mark.parametrize("risk, total", [(0.3, 25), (0.5, 2000), (1e-8, 10**10)])
def test_a_tie_is_no_success(alternative, risk, total):
    equal = np.sum(stats.binom.pmf(np.arange(2001), total, risk) ** 2)
    rule = {"prior": PAIR[0], "min_probability": 0.5, "alternative": alternative}
    assert_allclose(rk.power(risk, total, risk, total, **rule), (1 - equal) / 2, rtol=1e-12)


def test_the_default_prior_seldom_claims_harm_in_a_tiny_arm():
    design = 0.004, 3, 0.004, 3353
    assert round(rk.power(*design, alternative="greater"), 3) == 0.012
    assert round(rk.power(*design, alternative="greater", prior=UNIFORM), 3) == 0.968


def test_the_rule_is_applied_as_stated_to_a_table_with_no_cases():
    assert rk.power(0, 10, 0, [6000, 7000], alternative="greater").tolist() == [0, 1]
    assert rk.predictive_success(0, 10, 0, 7000, remaining=(0, 0), alternative="greater") == 1


def test_a_small_arm_against_a_known_risk():
    x = np.arange(101)
    exact = stats.binom.pmf(x, 100, 0.4) @ (stats.beta.cdf(0.5, x + 0.5, 100.5 - x) > 0.975)
    found = rk.power(0.4, 100, 0.5, 10**10), rk.power(0.5, 10**10, 0.6, 100)
    assert isinstance(found[0], float)
    assert_allclose(found, exact, rtol=1e-12)


def agrees(x, n1, y, n2, measure="risk_ratio", threshold=1, alternative="less", **_):
    """Return whether the observed risks satisfy the claim, in exact arithmetic."""
    p, q, c = Fraction(x, n1), Fraction(y, n2), Fraction(str(threshold))
    left, right = {
        "risk_ratio": (p, c * q),
        "odds_ratio": (p * (1 - q), c * q * (1 - p)),
        "risk_difference": (p - q, c),
    }[measure]
    return left < right if alternative == "less" else left > right


def earned_power_and_error(risks, null_risk, n1, n2, rule):
    x, y = np.arange(n1 + 1), np.arange(n2 + 1)
    wins = successes(x, n1, y, n2, **rule)
    earned = wins & [[agrees(i, n1, j, n2, **rule) for j in range(n2 + 1)] for i in range(n1 + 1)]
    hoped, null = stats.binom.pmf(x, n1, [[risks[0]], [null_risk]])
    return np.array([hoped @ earned, null @ wins]) @ stats.binom.pmf(y, n2, risks[1])


HOPEFUL = rk.Beta(1, 2.5), rk.Beta(2, 1.5)
GAIN = {"measure": "risk_difference", "alternative": "greater"}


@pytest.mark.parametrize(
    "risks, null_risk, ratio, rule, most",
    [
        ((0.3, 0.7), 0.7, (1, 1), {}, 26),
        ((0.1, 0.5), 0.4, (1, 2), RULES[1], 14),
        ((0.8, 0.3), 0.39, (3, 2), RULES[2], 14),
        ((0.95, 0.95), 0.76, (1, 1), {"threshold": 0.8, "alternative": "greater"}, 26),
        ((0.1, 0.6), 0.6, (1, 1), {"prior": HOPEFUL}, 24),
        ((0.02, 0.2), 0.2, (8, 1), {"prior": UNIFORM, "min_probability": 0.88}, 14),
        ((0.1, 0.6), 0.6, (1, 1), {"prior": (JEFFREYS, rk.Beta(60, 40))}, 12),
        ((0.2, 0.7), 0.7, (1, 1), {"prior": rk.LogNormal(1, 0.7)}, 20),
        ((0.9, 0.25), 0.25, (3, 2), RULES[10], 12),
        ((0.9, 0.25), 0.4, (2, 3), RULES[6], 16),
        ((0.7, 0.5), 0.35, (3, 2), RULES[7], 18),
        ((0.97, 0.97), 0.77, (1, 1), {**GAIN, "threshold": -0.2, "min_probability": 0.9}, 22),
    ],
)
def test_sample_size_is_the_first_to_earn_its_power(risks, null_risk, ratio, rule, most):
    n1, n2 = (-(-np.arange(1, most + 1) * share // min(ratio)) for share in ratio)
    totals = list(zip(n1.tolist(), n2.tolist(), strict=True))
    curve, errors = np.transpose(
        [earned_power_and_error(risks, null_risk, *n, rule) for n in totals]
    )
    curve[errors > 2 * (1 - rule.get("min_probability", 0.975))] = 0
    tips = [v for i, v in enumerate(curve[:-1]) if curve[: i + 1].max() == v < curve.max()]
    targets = np.array([tips[-1] - 1e-9, tips[-1] + 1e-9])  # one tooth just reaches, or just fails
    first = np.argmax(curve >= targets[:, None], axis=1)
    found = rk.sample_size(*risks, power=targets, ratio=ratio[0] / ratio[1], **rule)
    assert_array_equal(found, [n1[first], n2[first]])
    assert_allclose(found.type_1_error, errors[first], rtol=1e-11)


@pytest.mark.parametrize(
    "risks, null_risk, ratio, rule",
    [
        ((0.001, 0.002), 0.002, 50, {"prior": UNIFORM}),
        ((0.001, 0.001), 0.002, 25, {"threshold": 2, "min_probability": 0.9}),
        ((0.001, 0.001), 0.01, 25, {"threshold": 10, "min_probability": 0.9}),
        ((0.0004, 0.0001), 0.0001, 0.001, {"alternative": "greater"}),
        ((0.999, 0.998), 0.998, 50, {"prior": UNIFORM, **GAIN}),  # it is non-cases that are rare
    ],
)
def test_an_empty_table_does_not_win_the_trial(risks, null_risk, ratio, rule):
    n1, n2 = size = rk.sample_size(*risks, ratio=ratio, **rule)
    hoped, error = rk.power([risks[0], null_risk], n1, risks[1], n2, **rule)
    empty = np.prod(np.maximum(risks, 1 - np.array(risks)) ** [n1, n2])
    assert hoped - empty >= 0.8 - 1e-9 and empty < 1e-6
    assert_allclose(size.type_1_error, error, rtol=1e-10)
    assert error <= 2 * (1 - rule.get("min_probability", 0.975))


def test_a_table_with_no_cases_can_bound_a_difference():
    rule = {"measure": "risk_difference", "threshold": 0.05}
    n = rk.sample_size(0, 0, **rule).exposed_total
    assert rk.risk_difference(0, n, 0, n).cdf(0.05) > 0.975
    assert 0.95**n <= 0.05 < 0.95 ** (n - 1)


def test_an_optimistic_prior_is_refused_unless_its_error_is_accepted():
    prior = rk.Beta(20, 180), rk.Beta(30, 170)
    with pytest.raises(ValueError, match="prior would win.*405 exposed.*type I error of 0.0894"):
        rk.sample_size(0.1, 0.15, prior=prior)
    assert rk.sample_size(0.1, 0.15, prior=prior, max_type_1_error=0.1) == (405, 405)
    assert rk.power(0.1, 404, 0.15, 404, prior=prior) < 0.8


@pytest.mark.parametrize(
    "risks, rule, null",
    [
        ((0.2, 0.2), {"threshold": 6}, (1, 1 / 6)),
        ((0.1, 0.1), {**GAIN, "threshold": -0.2}, (0, 0.2)),
    ],
)
def test_a_margin_past_the_possible_risks(risks, rule, null):
    n1, n2 = size = rk.sample_size(*risks, **rule)
    assert_allclose(size.type_1_error, rk.power(null[0], n1, null[1], n2, **rule), rtol=1e-10)


def test_sample_size_with_certain_outcomes():
    # 0/n against n/n leaves the doubt 1 / C(2n + 2, n + 1): 1/20 for n = 2, and 1/70 for n = 3.
    assert rk.sample_size(0, 1, prior=UNIFORM) == (3, 3)
    assert rk.sample_size(0, 1, prior=UNIFORM, min_probability=0.95) == (3, 3)
    assert rk.sample_size(1, 0, prior=UNIFORM, min_probability=0.94, alternative="greater") == (
        2,
        2,
    )


def test_a_sample_size_is_a_pair_that_keeps_its_error():
    size = rk.sample_size(0.1, 0.7)
    assert type(size.control_total) is int and type(size.type_1_error) is float
    assert size._asdict() == {"exposed_total": size[0], "control_total": size[1]}
    assert repr(size).split()[-3:] == [*map(str, size), f"{size.type_1_error:.3g}"]
    assert str(size) == repr(size)
    for again in pickle.loads(pickle.dumps(size)), copy.copy(size), copy.deepcopy(size):
        assert again == size == tuple(size) and again.type_1_error == size.type_1_error > 0


def test_sample_size_up_to_the_limit(monkeypatch):
    # At 683 an arm and a risk of 0.15 the likely counts span 188; the search's range goes further.
    monkeypatch.setattr(rules, "MAX_ROWS", 191)
    assert rk.sample_size(0.1, 0.15, prior=UNIFORM) == (683, 683)


def test_an_overwhelming_prior_is_refused_after_few_posteriors(monkeypatch):
    sizes, posterior = [], rules.posterior_of

    def counted(measure, *table, prior):
        sizes.append(np.broadcast(*table).size)
        return posterior(measure, *table, prior=prior)

    monkeypatch.setattr(rules, "posterior_of", counted)
    with pytest.raises(ValueError, match="under this prior, power 0.8 is out of reach"):
        rk.sample_size(0.1, 0.15, prior=(rk.Beta(2e8, 8e8), rk.Beta(1e8, 9e8)))
    assert 0 < sum(sizes) < 200


def predictive_masses(prior, cases, total, more):
    def mass(x, m):
        a, b = prior.alpha, prior.beta
        return integrate.quad(
            lambda t: t ** (x + a - 1) * (1 - t) ** m * (1 - t**a) ** (b - 1), 0, 1, epsabs=0
        )[0]

    masses = [comb(more, k) * mass(cases + k, total - cases + more - k) for k in range(more + 1)]
    return np.array(masses) / mass(cases, total - cases)


@pytest.mark.parametrize("rule", RULES[1:3] + RULES[4:6])
@pytest.mark.parametrize("r1, r2", [(19, 22), (0, 30), (30, 0), (2, 40)])
def test_predictive_success_by_enumeration(rule, r1, r2):
    wins = successes(5 + np.arange(r1 + 1), 20 + r1, 3 + np.arange(r2 + 1), 11 + r2, **rule)
    exact = predictive_masses(PAIR[0], 5, 20, r1) @ wins @ predictive_masses(PAIR[1], 3, 11, r2)
    assert 0 < exact < 0.5
    assert_allclose(
        rk.predictive_success(5, 20, 3, 11, remaining=(r1, r2), **rule), exact, rtol=1e-8
    )


def test_predictive_success_with_rare_events():
    k, n = np.arange(60), 10**6
    wins = successes(1 + k[:45], 3 * n, 6 + k, 3 * n, prior=UNIFORM)
    exact = (
        stats.betabinom.pmf(k[:45], n, 2, 2 * n) @ wins @ stats.betabinom.pmf(k, n, 7, 2 * n - 5)
    )
    found = rk.predictive_success(1, 2 * n, 6, 2 * n, remaining=(n, n), prior=UNIFORM)
    assert_allclose(found, exact, rtol=1e-7)  # SciPy's masses are no better


def test_with_nobody_remaining_the_verdict_is_in():
    assert_array_equal(rk.predictive_success([2, 12], 100, 19, 100, remaining=(0, 0)), [1, 0])
    assert rk.predictive_success(7, 30, 7, 30, remaining=(0, 0), min_probability=0.5) == 0


@pytest.mark.parametrize(
    "call, error, message",
    [
        (lambda: rk.power(0.4, 36, 0.2, 0), ValueError, "no control subjects.*Design"),
        (lambda: rk.power(0.4, [0, 9], 0.2, 9), ValueError, "no exposed subjects.*Design"),
        (lambda: rk.power(0.4, 36, None, None), TypeError, "single-arm.*Design"),
        (lambda: rk.sample_size(0.1, 0.2, ratio=np.inf), ValueError, "single-arm.*Design"),
        (lambda: rk.predictive_success(3, 9, 0, 0, remaining=(9, 0)), ValueError, "Design"),
        (
            lambda: rk.predictive_success(1, 9, 2, 9, remaining=(5, 5), prior=rk.LogNormal(1, 1)),
            ValueError,
            "no posterior of the baseline",
        ),
        (lambda: rk.power(0.1, 9, 0.2, 9, **GAIN, prior=rk.LogNormal(1, 1)), ValueError, "ratio"),
        (lambda: rk.power(10, 100, 15, 100), ValueError, "exposed_risk must be from 0 to 1"),
        (lambda: rk.power(0.1, 9.5, 0.2, 9), ValueError, "exposed_total must be a whole number"),
        (lambda: rk.power(0.1, 9, 0.2, 9, threshold=0), ValueError, "threshold must be"),
        (lambda: rk.power(0.1, 9, 0.2, 9, min_probability=95), ValueError, "min_probability"),
        (lambda: rk.power(0.1, 9, 0.2, 9, alternative="two-sided"), ValueError, "alternative"),
        (lambda: rk.power(0.4, 10**10, 0.5, 10**10), ValueError, "at most 20,000"),
        (lambda: rk.power(0.1, 9, 0.2, 9, measure="ratio"), ValueError, "measure must be one of"),
        (lambda: rk.power(0.1, 9, 0.2, 9, **GAIN, threshold=1), ValueError, "between -1 and 1"),
        (lambda: rk.power(RISKS, 9, RISKS[::-1], 9), ValueError, "labels"),
        (lambda: rk.sample_size(RISKS / 2, RISKS[::-1]), ValueError, "labels"),
        (lambda: rk.sample_size(0.3, 0.2, **GAIN, threshold=0.1), ValueError, "difference above"),
        (lambda: rk.sample_size(0.1, 0.2, max_type_1_error=5), ValueError, "max_type_1_error"),
        (lambda: rk.sample_size(0.2, 0.1), ValueError, "is the alternative 'greater'"),
        (lambda: rk.sample_size(0.08, 0.1, threshold=0.8), ValueError, "below the threshold, 0.8"),
        (lambda: rk.sample_size(0, 0), ValueError, "below the threshold"),
        (lambda: rk.sample_size(0.4999, 0.5), ValueError, "at most 20,000"),
        (lambda: rk.sample_size(1e-11, 2e-11), ValueError, "the limit is 1e10"),
        (
            lambda: rk.sample_size(0.1, 0.2, threshold=30, prior=UNIFORM),
            ValueError,
            "the prior alone",
        ),
        (lambda: rk.sample_size(0.1, 0.2, power=80), ValueError, "write 95% as 0.95"),
        (lambda: rk.sample_size(0.1, 0.2, ratio=0), ValueError, "ratio must be from"),
        (lambda: rk.predictive_success(1, 9, 2, 9, remaining=5), TypeError, "must be a pair"),
        (lambda: rk.predictive_success(1, 9, 2, 9, remaining=(5, -1)), ValueError, "remaining"),
        (lambda: rk.predictive_success(1, 9, 2, 9, remaining=(1e10, 1)), ValueError, "total plus"),
        (lambda: rk.predictive_success(1, 9, 2, 9, remaining=(1e6, 1e6)), ValueError, "20,000"),
    ],
)
def test_refusals(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_the_largest_type_1_error_of_equal_arms_is_as_the_chapter_says():
    risks = np.linspace(0.01, 0.5, 50)
    worst = {n: rk.power(risks, n, risks, n).max() for n in range(2, 21)}
    assert_allclose(worst.pop(2), 0.5**4, rtol=1e-9)  # only 0 of 2 against 2 of 2 succeeds
    assert max(worst, key=worst.get) == 10 and round(worst[10], 3) == 0.044
