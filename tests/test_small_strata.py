"""A pooled risk ratio holds for strata of any size, and an empty arm says nothing."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import riskratio_kb as rk
from riskratio_kb.core.measures import RISK_RATIO
from riskratio_kb.distributions.log_ratios import from_log_ratio
from riskratio_kb.pooling.small_strata import scaling_of, study_likelihoods

pytestmark = pytest.mark.filterwarnings("error")

COLUMNS = ["exposed_cases", "exposed_total", "control_cases", "control_total"]
EMPTY = [(1, 1, 0, 0), (0, 0, 7, 9), (400, 500, 0, 0), (0, 0, 0, 0)]


def pool(tables, **options):
    return rk.pool(pd.DataFrame(tables, columns=COLUMNS), **options)


def strata(rng, ratio, *blocks):
    """Draw tables; each block is their number, the two arms' sizes and the control risk."""
    n1, n2, risk = np.repeat([b[1:] for b in blocks], [b[0] for b in blocks], axis=0).T
    x, y = rng.binomial(np.array([n1, n2], dtype=int), [ratio * risk, risk])
    return np.array([x, n1, y, n2])


DESIGNS = {
    "pairs": (0.8, (150, 1, 1, 0.5)),
    "high risks": (0.96, (25, 8, 8, 0.99)),
    "a tiny exposed arm": (1.3, (30, 2, 150, 0.7)),
    "a tiny control arm": (0.6, (30, 80, 2, 0.95)),
    "large and tiny": (0.95, (3, 400, 400, 0.98), (60, 2, 2, 0.4)),
    "three strata": (0.9, (3, 15, 15, 0.97)),
}


@pytest.mark.parametrize("name", DESIGNS)
@np.errstate(all="ignore")
def test_intervals_cover_a_fixed_truth(name):
    rng, covered = np.random.default_rng(5), 0
    delta = np.log(DESIGNS[name][0]) + np.arange(-99.5, 100)[:, None] / 150
    for _ in range(200):
        counts = strata(rng, *DESIGNS[name])
        _, each, copies = np.unique(counts, axis=1, return_index=True, return_counts=True)
        studies = study_likelihoods(RISK_RATIO, counts, scaling_of(RISK_RATIO, counts))
        kernel = studies.relative_to(from_log_ratio(0.0 * each), each)
        logs = kernel(from_log_ratio(delta + 0 * each), np.arange(len(each))) @ copies
        below = special.softmax(logs + stats.norm.logpdf(delta[:, 0], 0, 2))[:100].sum()
        covered += 0.025 < below < 0.975
    assert covered >= 180


def test_pairs_agree_with_the_textbook_interval_of_a_paired_ratio():
    pairs = np.repeat(
        [(1, 1, 1, 1), (1, 1, 0, 1), (0, 1, 1, 1), (0, 1, 0, 1)], [500, 90, 150, 60], 0
    )
    expected = 590 / 650 * np.exp(np.sqrt(240 / 590 / 650) * np.array([-1.96, 0, 1.96]))
    assert_allclose(pool(pairs, heterogeneity=0).effect.ppf([0.025, 0.5, 0.975]), expected, 0.0025)


def test_only_a_fit_with_the_scaled_likelihood_names_it():
    small, large = (
        [(4, 5, 5, 5), (3, 4, 6, 6), (7, 7, 5, 6)],
        [(4, 123, 11, 139), (6, 306, 29, 303)],
    )
    assert "scaled conditional" in pool(small, heterogeneity=0).summary().heading
    assert "scaled conditional" not in pool(large, heterogeneity=0).summary().heading
    assert "scaled conditional" not in repr(pool(small, measure="odds_ratio"))
    assert "scaled conditional" not in repr(pool(small[:1]))


@pytest.mark.parametrize("heterogeneity", [0, None])
def test_leaving_out_equals_a_refit_even_where_the_likelihood_changes(heterogeneity):
    tables = np.array([(30, 100, 41, 100), (22, 90, 30, 95), (20, 20, 20, 20)], dtype=float)
    rests = [np.delete(tables, i, axis=0) for i in range(3)]
    assert [scaling_of(RISK_RATIO, rest.T) is None for rest in rests] == [False, False, True]
    found = pool(tables, heterogeneity=heterogeneity).leave_one_out()[["lower", "upper"]]
    refits = [pool(rest, heterogeneity=heterogeneity).effect.interval() for rest in rests]
    assert_allclose(found, refits, rtol=1e-6)


def test_leaving_out_one_of_many_strata_gives_few_scalings():
    counts = strata(np.random.default_rng(2), 0.9, (300, 4, 4, 0.8))
    assert len({scaling_of(RISK_RATIO, np.delete(counts, i, axis=1)) for i in range(300)}) < 10


def test_exchanging_the_arms_inverts_the_ratio():
    tables = strata(np.random.default_rng(3), 0.8, (12, 2, 9, 0.9), (3, 40, 25, 0.6)).T
    one, other = (pool(t, heterogeneity=0).effect for t in (tables, tables[:, [2, 3, 0, 1]]))
    assert_allclose(one.interval(), 1 / np.flip(other.interval()), rtol=1e-8)


@pytest.mark.parametrize("n", [10**3, 10**6, 10**9])
def test_large_studies_of_only_cases_put_the_ratio_within_a_few_subjects_of_one(n):
    lower, upper = pool([(n, n, n, n), (n - 1, n, 2 * n, 2 * n)], heterogeneity=0).effect.interval()
    assert 1 - 4 / n < lower < 1 < upper < 1 + 4 / n


@pytest.mark.parametrize("heterogeneity", [0, None])
@pytest.mark.parametrize("tables", [[(15, 200, 31, 210)], [(4, 5, 5, 5), (3, 4, 6, 6)]])
def test_empty_arms_change_no_pooled_result(tables, heterogeneity):
    plain, padded = (pool(t, heterogeneity=heterogeneity) for t in (tables, tables + EMPTY))
    assert_allclose(padded.effect.interval(), plain.effect.interval(), rtol=1e-6)
    assert_allclose(padded.bayes_factor(), plain.bayes_factor(), rtol=1e-6)
    assert padded.summary().notes == plain.summary().notes
    assert not padded.table()["weight"].dropna().iloc[len(tables) :].any()


@pytest.mark.parametrize("measure", ["risk_ratio", "odds_ratio"])
@pytest.mark.parametrize("table", EMPTY)
def test_an_empty_arm_leaves_a_prior_on_the_effect_as_it_is(table, measure):
    analyse, prior = getattr(rk, measure), rk.LogNormal(0.8, 0.7)
    for before in prior, analyse(15, 200, 31, 210, prior=prior):
        assert_allclose(analyse(*table, prior=before).interval(), before.interval(), rtol=1e-9)
    for side in "two-sided", "less":
        assert_allclose(rk.bayes_factor(*table, prior=prior, measure=measure, alternative=side), 1)
    row = rk.summarize(pd.DataFrame([table], columns=COLUMNS), measure=measure, prior=prior).iloc[0]
    assert_allclose(row["median"], 0.8)
    assert row["note"].startswith("Prior only")


def test_the_sampler_draws_from_the_prior_if_an_arm_is_empty():
    draws = rk.mcmc.risk_ratio(9, 9, 0, 0, prior=rk.LogNormal(0.8, 0.7), rng=1)
    assert (
        stats.kstest(np.log(draws["risk_ratio"]).ravel(), "norm", (np.log(0.8), 0.7)).pvalue > 0.01
    )
