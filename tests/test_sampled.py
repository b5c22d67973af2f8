"""Sampled quantities as distributions, against the exact posteriors."""

import pickle
import re

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate

import riskratio_kb as rk
from riskratio_kb.core.measures import RISK
from riskratio_kb.mcmc.sampled import sampled
from riskratio_kb.report.descriptions import Description

Q = np.array([0.025, 0.25, 0.5, 0.75, 0.975])


@pytest.mark.parametrize("table", [(7, 40, 12, 38), (0, 60, 4, 55), (300, 3000, 400, 3000)])
def test_each_quantity_agrees_with_its_exact_posterior(table):
    draws, ratio = rk.mcmc.risk_ratio(*table, rng=2), rk.risk_ratio(*table)
    draws["risk_difference"] = draws["exposed_risk"] - draws["control_risk"]
    for found, exact in [
        (draws.distribution("risk_ratio"), ratio),
        (draws.distribution("control_risk"), rk.proportion(*table[2:])),
        (draws.distribution("risk_difference"), rk.risk_difference(*table)),
        (draws.distribution().efficacy(), ratio.efficacy()),
    ]:
        x, width = exact.ppf(Q), np.ptp(exact.interval())
        assert (abs(found.ppf(Q) - x) < 4 * found.monte_carlo_error(Q)).all()
        assert_allclose([found.cdf(x), 1 - found.sf(x)], [Q, Q], atol=0.01)
        assert_allclose(found.cdf(found.ppf(Q)), Q, rtol=1e-9)
        assert_allclose(found.pdf(x), exact.pdf(x), rtol=0.15)
        assert_allclose([*found.hdi(), found.mode()], [*exact.hdi(), exact.mode()], atol=width / 20)
        assert_allclose([found.mean(), found.std()], [exact.mean(), exact.std()], rtol=0.15)
        assert_allclose(found.rvs(4000, rng=1).mean(), exact.mean(), atol=width / 30)


def test_the_error_is_the_spread_from_seed_to_seed():
    noise = np.random.default_rng(3).normal(size=(60, 4, 1000))
    for step in range(1, 1000):
        noise[..., step] += 0.7 * noise[..., step - 1]
    runs = sampled(np.moveaxis(1 / (1 + np.exp(noise)), 0, -1), Description(RISK))
    for q in 0.1, 0.5:
        assert_allclose(runs.monte_carlo_error(q).mean(), runs.ppf(q).std(), rtol=0.25)


def test_a_density_with_two_peaks_keeps_them_apart():
    exact = rk.Mixture([rk.Beta(30, 170), rk.Beta(120, 80)], weights=[0.6, 0.4])
    found, x = sampled(exact.rvs((4, 5000), rng=1), Description(RISK)), np.linspace(0, 1, 2001)
    assert_allclose(integrate.trapezoid(found.pdf(x), x), 1, rtol=1e-3)
    assert_allclose(found.pdf([0.15, 0.6]), exact.pdf([0.15, 0.6]), rtol=0.1)
    assert found.pdf(0.37) < 0.02 * found.pdf(0.15)


def test_a_ratio_has_an_absolute_effect_and_keeps_its_names():
    table, names = (30, 200, 60, 200), rk.Names("drug", "placebo", "death")
    ratio = pickle.loads(
        pickle.dumps(rk.mcmc.risk_ratio(*table, rng=1).distribution().named(names))
    )
    found, exact = (each.absolute_effect([0.1, 0.3]) for each in (ratio, rk.risk_ratio(*table)))
    assert_allclose(found.interval(), exact.interval(), rtol=0.03)
    assert_allclose(found.number_needed_to_treat().median, -1 / exact.median(), rtol=0.01)
    assert "drug: 30/200" in repr(found.summary())


def test_a_mean_that_does_not_exist_is_infinite():
    ratio = rk.mcmc.risk_ratio(5, 50, 0, 50, rng=1).distribution()
    assert ratio.mean() == ratio.std() == -ratio.efficacy().mean() == np.inf
    assert_allclose(ratio.moment(-1), rk.risk_ratio(5, 50, 0, 50).moment(-1), rtol=0.05)


def test_an_end_that_is_known_only_roughly_keeps_its_first_digit():
    draws = rk.mcmc.risk_ratio(0, 20, 0, 11, prior=rk.Beta(0.01, 0.01), draws=600, rng=1)
    ends = re.search(r"interval +(\S+) to (\S+)", repr(summary := draws.summary())).groups()
    assert_allclose([*map(float, ends)], [summary.lower, summary.upper], rtol=0.5)


def test_no_probability_is_a_certainty():
    summary = rk.mcmc.risk_ratio(100, 1000, 200, 1000, rng=1).summary()
    assert 0 < summary.p_above < 1e-4 and "> 0.99" in repr(summary) and "< 0.0" in repr(summary)


def test_groups_are_an_array_and_counts_stay_whole():
    test = {"sensitivity": 0.9, "specificity": 0.99}
    draws = rk.mcmc.survey([21, 48, 3], [400, 500, 100], **test, weights=[1, 2, 3], rng=1)
    medians = np.median(draws["prevalence"], axis=(0, 1))
    assert_allclose(draws.distribution("prevalence").median(), medians, rtol=1e-6)
    assert_allclose(draws.distribution("prevalence[2]").median(), medians[2], rtol=1e-6)
    assert_allclose(draws.summary().median, np.median(draws["overall"]), rtol=1e-6)
    draws = rk.mcmc.prevalence(9, 200, **test, rng=1)
    missed, counts = draws.distribution("false_negatives"), draws["false_negatives"]
    assert_allclose(missed.ppf([0.01, 0.5]), np.quantile(counts, [0.01, 0.5]), atol=1e-12)
    assert_allclose(missed.cdf(1), (counts <= 1).mean(), atol=1e-4)


def test_what_has_no_distribution_is_refused():
    draws = rk.mcmc.Draws(fixed=np.ones((4, 100)), few=np.eye(4))
    for name, words in ("fixed", "every draw"), ("few", "at least 8"), ("other", "one of"):
        with pytest.raises(ValueError, match=words):
            draws.distribution(name)


@pytest.mark.parametrize("count", [1000, 100_000])
def test_the_last_printed_digit_is_that_of_the_error(count):
    exact = rk.risk_difference(12, 50, 13, 52)  # its median is near 0, and has few good digits
    found = sampled(exact.rvs((4, count // 4), rng=1), Description(exact.measure))
    errors, truths = found.monte_carlo_error([0.5, 0.025, 0.975]), exact.ppf([0.5, 0.025, 0.975])
    legend = found.plot().get_legend().get_texts()[0].get_text().replace("−", "-")
    for text in repr(found.summary()), repr(found), legend:
        printed = re.findall(r"-?\d+\.\d+", text)[:3]
        for number, error, truth in zip(printed, errors, truths, strict=True):
            unit = 10.0 ** -len(number.partition(".")[2])
            assert error < 10 * unit and abs(float(number) - truth) < 4 * error + unit
    assert "Monte Carlo error" in repr(found.summary())


def test_a_distribution_repeats_the_warnings_of_its_draws():
    with pytest.warns(rk.mcmc.NotMixedWarning):
        short = rk.mcmc.risk_ratio(2, 20, 3, 11, draws=30, rng=1)
    assert (
        "not mixed" in repr(short.distribution().efficacy()) and "not mixed" in short.summary().note
    )
    empty = rk.mcmc.risk_ratio(0, 20, 0, 11, prior=rk.LogNormal(1, 1), rng=1)
    assert empty.summary().note.startswith("Prior only")


def test_every_result_shows_its_estimate_in_a_notebook():
    arm = rk.exact.proportion(1, 1, prior=rk.Beta(1, 1))  # the density is twice the risk
    assert "<b>Median 0.707107, 95% interval 0.158114 to 0.987421" in arm._repr_html_()
    assert "<b>Mean 6.66667 cases" in arm.predictive(10)._repr_html_()
    assert ">97</td>" in rk.sample_size(0.4, 0.6)._repr_html_()
    values = np.random.default_rng(1).random((2, 300, 1000))
    draws = rk.mcmc.Draws(prevalence=values, overall=values.mean(axis=2))
    lines = repr(draws).splitlines()
    assert len(lines) < 36 and lines[3].split()[0] == "overall"
    assert len(repr(draws.distribution().summary()).splitlines()) < 36
