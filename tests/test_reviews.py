"""Rates, reported ratios, I², funnel plots, and subgroups that are many or that fail."""

import json
import pickle
from concurrent.futures import ThreadPoolExecutor

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, optimize, special, stats

import riskratio_kb as rk
from riskratio_kb.app.cli import main
from riskratio_kb.io.counts import COUNTS
from riskratio_kb.pooling import distributions

pytestmark = pytest.mark.filterwarnings("error")
BCG = rk.datasets.load("bcg")
TIMES = ["exposed_cases", "exposed_time", "control_cases", "control_time"]
RATES = pd.DataFrame([(7, 3.1, 15, 2.9), (0, 0.4, 3, 0.5), (41, 12.5, 44, 9.75)], columns=TIMES)
RATIOS = pd.DataFrame(
    [("Ash", 0.72, 0.55, 0.94), ("Elm", 1.1, 0.62, 1.95), ("Oak", 0.45, 0.27, 0.75)],
    columns=["study", "estimate", "lower", "upper"],
)
MIXED = pd.concat([BCG[:2].drop(columns=["year", "latitude"]), RATIOS], ignore_index=True)
DELTA = np.linspace(-16, 16, 1601)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def rate_curves(frame):
    x, t1, y, t2 = frame[TIMES].to_numpy().T
    return stats.binom.pmf(x, x + y, special.expit(DELTA[:, None] + np.log(t1 / t2)))


def normal_curves(frame):
    errors = np.log(frame.upper / frame.lower) / (2 * stats.norm.ppf(0.975))
    return stats.norm.pdf(DELTA[:, None], np.log(frame.estimate), errors)


def table_curves(frame):
    x, n1, y, n2 = frame[list(COUNTS)].to_numpy(int).T
    return stats.nchypergeom_fisher.pmf(x, n1 + n2, n1, x + y, np.exp(DELTA[:, None]))


@pytest.mark.parametrize(
    "frame, measure, curves",
    [
        (RATES, "rate_ratio", lambda: rate_curves(RATES)),
        (RATIOS, "hazard_ratio", lambda: normal_curves(RATIOS)),
        (MIXED, "odds_ratio", lambda: np.c_[table_curves(BCG[:2]), normal_curves(RATIOS)]),
    ],
)
def test_every_kind_of_study_agrees_with_a_plain_sum(frame, measure, curves):
    fit, mu, taus = rk.pool(frame, measure=measure), DELTA[300:1101:2], np.arange(0.02, 3.3, 0.04)
    likelihoods = curves()
    joint = [(stats.norm.pdf(DELTA, mu[:, None], tau) @ likelihoods).prod(axis=1) for tau in taus]
    joint = joint * stats.norm.pdf(mu, 0, 2) * stats.norm.pdf(taus[:, None], 0, 0.5)
    joint /= joint.sum()
    assert_allclose(0.04 * np.exp(mu) * fit.effect.pdf(np.exp(mu)), joint.sum(0), rtol=0, atol=1e-8)
    assert_allclose(0.04 * fit.heterogeneity.pdf(taus), joint.sum(1), rtol=0, atol=1e-8)


def test_the_warfarin_trials():
    strokes = [[9, 8, 3, 6, 7, 20], [413, 263, 487, 237, 489, 507]]
    strokes += [[19, 19, 13, 9, 23, 50], [398, 245, 435, 241, 483, 405]]
    fit = rk.pool(pd.DataFrame(np.transpose(strokes), columns=TIMES), measure="rate_ratio")
    assert_allclose(fit.effect.ppf([0.5, 0.025, 0.975]), [0.35987, 0.24153, 0.53609], atol=5e-6)
    found = fit.effect.cdf(0.5), fit.heterogeneity.cdf(0.3)
    assert_allclose(found, [0.9514018, 0.7499190], rtol=0, atol=1e-7)


@pytest.mark.parametrize("unit", [1e-20, 365.25, 1e20])
def test_the_unit_of_time_does_not_matter(unit):
    other = RATES.assign(**{name: RATES[name] * unit for name in TIMES[1::2]})
    found = [rk.pool(each, measure="rate_ratio").effect.cdf(0.6) for each in (RATES, other)]
    assert_allclose(*found, rtol=0, atol=1e-9)


@pytest.mark.parametrize("tau", [0, None])
@pytest.mark.parametrize(
    "frame, measure", [(RATES, "rate_ratio"), (RATIOS, "hazard_ratio"), (MIXED, "risk_ratio")]
)
def test_all_that_a_fit_does_works_for_every_kind(frame, measure, tau):
    fit = pickle.loads(pickle.dumps(rk.pool(frame, measure=measure, heterogeneity=tau)))
    rest, without = rk.pool(frame[:-1], measure=measure, heterogeneity=tau), fit.leave_one_out()
    assert_allclose(rest.effect.cdf(without["lower"].iloc[-1]), 0.025, rtol=0, atol=1e-7)
    assert_allclose(fit.bayes_factor(), rk.LogNormal(1, 2).pdf(1) / fit.effect.pdf(1), rtol=1e-5)
    assert_allclose(fit.effect.prior.cdf(2), rk.LogNormal(1, 2).cdf(2), atol=1e-7)
    assert np.isfinite(fit.studies.mean()).all() and np.isclose(fit.table()["weight"].sum(), 1)
    assert measure.replace("_", " ") in rk.forest_plot(without).get_xlabel().lower()
    assert len(rk.report_table(fit.table())) == len(fit.table())
    for ax in fit.plot(), fit.plot_funnel():
        ax.figure.canvas.draw()


def test_a_result_says_which_studies_were_approximated():
    fit = rk.pool(MIXED.fillna({"estimate": 9, "lower": 8, "upper": 10}))  # counts come first
    assert fit.effect.cdf(0.5) == rk.pool(MIXED).effect.cdf(0.5)
    assert fit.summary().approximated == ("Ash", "Elm", "Oak") and "'Ash', 'Elm'" in str(fit)
    alone = fit.table().query("quantity == 'study alone'")
    assert alone["model"].str.contains("normal approximation").tolist() == [0, 0, 1, 1, 1]
    assert_allclose(alone[["median", "lower", "upper"]][2:], RATIOS.iloc[:, 1:], rtol=1e-14)
    assert "normal approximation" in " ".join(text.get_text() for text in fit.plot().texts)


@pytest.mark.parametrize(
    "frame, options, message",
    [
        (RATIOS.assign(estimate=[0.72, 2.1, 0.45]), {}, r"row 2 .*'Elm'.*2.1 is outside"),
        (RATIOS.assign(upper=[9.4, 1.95, 0.75]), {}, r"row 1 .*'Ash'.*too far from the middle"),
        (RATIOS.assign(lower=[0.55, 0.62, 0]), {}, r"row 3 .*'Oak'.*not a ratio above 0"),
        (RATIOS.assign(lower=RATIOS.upper, upper=RATIOS.lower), {}, "lower limit must be below"),
        (RATIOS.assign(study=["Ash", "Elm", "Overall"]), {}, "'Overall'.* named as a total"),
        (pd.concat([RATIOS] * 2), {}, "rows 1, 4 of 6.*same subjects"),
        (RATIOS, {"estimate": "hr"}, "estimate: no column is called 'hr'"),
        (RATIOS, {"measure": "proportion", "estimate": "estimate"}, "one arm"),
        (MIXED.assign(exposed_cases=[400, 6, None, None, None]), {}, "row 1 .*more than"),
        (MIXED.assign(estimate=[None, None, None, 1.1, 0.45]), {}, "row 3 .*estimate is blank"),
        (MIXED, {"measure": "hazard_ratio"}, "row 1 .*estimate is blank"),
        (BCG, {"measure": "hazard_ratio", "exposed_total": "year"}, "cannot come from counts"),
        (BCG, {"measure": "hazard_ratio"}, "cannot come from counts"),
        (BCG, {"exposed_time": "year"}, "needs the measure 'rate_ratio'"),
        (RATES.assign(control_time=[2.9, 0, 9]), {"measure": "rate_ratio"}, "row 2 .*time"),
        (pd.concat([RATES] * 2), {"measure": "rate_ratio"}, "same counts"),
    ],
)
def test_a_wrong_row_is_named(frame, options, message):
    with pytest.raises(ValueError, match=message):
        rk.pool(frame, **options)


def test_unnamed_ratios_among_many_rows_may_agree_by_chance():
    frame = pd.concat([BCG[list(COUNTS)][:5], RATIOS, RATIOS[:1]], ignore_index=True)
    assert len(rk.pool(frame.drop(columns="study")).studies) == 9


def test_rates_that_share_a_control_arm_are_merged():
    doses = pd.concat([RATES, RATES[:1].assign(exposed_cases=5, exposed_time=2.5)])
    fit = rk.pool(doses.assign(study=[*"abca"]), measure="rate_ratio", repeated="merge")
    assert fit.table().loc[0, TIMES].tolist() == [12, 5.6, 15, 2.9]


@pytest.mark.parametrize("level", [0.9, 0.95])
def test_one_reported_ratio_has_ten_digits(level):
    found = rk.reported_ratio([0.6, 3e4], [0.4, 2.9e4], [0.9, 3.1e4], level=level)
    errors = np.log([0.9 / 0.4, 3.1 / 2.9]) / (2 * stats.norm.ppf((1 + level) / 2))
    variance = 1 / (errors**-2 + 1 / 4)
    true = stats.lognorm(variance**0.5, scale=np.exp(variance * np.log([0.6, 3e4]) / errors**2))
    points = true.ppf([[1e-30], [0.3], [0.99]])
    assert_allclose(found.cdf(points), true.cdf(points), rtol=1e-10)
    assert_allclose([found.mean(), found.std()], [true.mean(), true.std()], rtol=1e-10)


def test_a_reported_ratio_takes_any_prior_on_the_ratio():
    prior = rk.risk_ratio(4, 123, 11, 139)
    found, error = (
        rk.reported_ratio(0.8, 0.5, 1.28, prior=prior),
        np.log(2.56) / 2 / special.ndtri(0.975),
    )

    def density(d):
        return prior.pdf(np.exp(d)) * np.exp(d) * stats.norm.pdf(d, np.log(0.8), error)

    below, above = (integrate.fixed_quad(density, *ends, n=80)[0] for ends in [(-3, 0), (0, 2.5)])
    assert_allclose(found.sf(1), above / (below + above), rtol=1e-10)
    with pytest.raises(ValueError, match="outside its interval"):
        rk.reported_ratio(1.4, 0.5, 1.28)
    with pytest.raises(ValueError, match="needs a risk ratio or an odds ratio"):
        rk.reported_ratio(0.8, 0.5, 1.28, measure="hazard_ratio").absolute_effect(0.1)


@pytest.mark.parametrize("separator, point", [(",", "."), ("\t", "."), (";", ",")])
def test_the_command_reads_rates_and_ratios(tmp_path, capsys, separator, point):
    ratios = RATIOS.set_axis(["study", "HR", "lo", "hi"], axis=1).assign(hi=[0.941, 1.953, 0.752])
    named = {"estimate": "HR", "lower": "lo", "upper": "hi", "measure": "hazard_ratio"}
    times = {"measure": "rate_ratio", "exposed_time": "years"}
    years = RATES.rename(columns={"exposed_time": "years"})
    for frame, options in (ratios, named), (years, times), (MIXED, {}), (RATIOS, {}):
        frame.to_csv(path := tmp_path / "a.csv", sep=separator, decimal=point, index=False)
        words = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
        assert main(["pool", str(path), "--json", *words]) == 0
        record, summary = json.loads(capsys.readouterr().out), rk.pool(frame, **options).summary()
        assert_allclose(record["effect"]["median"], summary.effect.median, rtol=1e-12)
        assert record["approximated"] == list(summary.approximated)


def test_i_squared_is_a_distribution():
    fit = rk.pool(RATIOS.assign(lower=RATIOS.estimate / 1.5, upper=RATIOS.estimate * 1.5))
    s2, shares = (np.log(1.5) / stats.norm.ppf(0.975)) ** 2, np.array([1e-6, 0.3, 0.9])
    expected = fit.heterogeneity.cdf(np.sqrt(s2 * shares / (1 - shares)))
    assert_allclose(fit.i_squared.cdf(shares), expected, rtol=0, atol=1e-9)
    mean = integrate.quad(fit.i_squared.sf, 0, 1)[0]
    assert_allclose([fit.i_squared.mean(), fit.i_squared.summary().mean], mean, atol=1e-7)
    assert_allclose(fit.summary().i_squared.median, fit.i_squared.median(), rtol=1e-9)
    assert fit.i_squared.plot().get_xlabel() == "I²"
    assert rk.pool(BCG, heterogeneity=0).i_squared is None is rk.pool(BCG[:1]).i_squared


def test_the_funnel_plot_has_the_studies_and_the_contours():
    ax = rk.pool(RATIOS).plot_funnel()
    errors = np.log(RATIOS.upper / RATIOS.lower) / 2 / stats.norm.ppf(0.975)
    assert_allclose(ax.lines[-1].get_data(), [RATIOS.estimate, errors])
    for band, p in zip(ax.collections, [0.01, 0.05, 0.1], strict=True):
        x, y = band.get_paths()[0].vertices.T
        assert_allclose(np.abs(np.log(x)), stats.norm.isf(p / 2) * y, atol=1e-12)


def test_the_overall_fit_and_its_diamond():
    zones = rk.pool(BCG.assign(zone=BCG.latitude < 30), by="zone")
    assert_allclose(zones.overall.studies.median(), rk.pool(BCG).studies.median(), rtol=1e-12)
    diamond = zones.plot(shrunken=False).patches[-1].get_xy()[:, 0]
    assert_allclose([diamond.min(), diamond.max()], zones.overall.effect.interval())
    both = pd.concat([BCG[:3].assign(outcome="a"), BCG[:3].assign(outcome="b", exposed_cases=1)])
    outcomes = rk.pool(both, by="outcome", heterogeneity=0)
    assert len(outcomes.plot().patches) == 2
    with pytest.raises(ValueError, match="share subjects"):
        _ = outcomes.overall


def many(ratios, seed=1):
    rng, rho = np.random.default_rng(seed), np.repeat(ratios, 3)
    n = rng.integers(800, 1200, len(rho))
    frame = pd.DataFrame(
        np.c_[rng.binomial(n, 0.2 * rho), n, rng.binomial(n, 0.2), n], None, COUNTS
    )
    return frame.assign(group=[f"g{k // 3}" for k in range(len(rho))])


@pytest.mark.parametrize(
    "ratios, words",
    [([0.8] * 6, "do not show that the sub"), ([0.8] * 5 + [0.2], "differ by more")],
)
def test_five_or_more_subgroups_are_said_to_differ_or_not(ratios, words):
    frame = many(ratios)
    summary = rk.pool(frame, by="group", heterogeneity=0, repeated="separate").summary()
    assert words in str(summary)
    assert_allclose(summary.equality.q, cochran_q(frame, summary), rtol=0.05)


def cochran_q(frame, summary, allowance=True):
    """Cochran's Q of the subgroups' common effects, with a generous τ² by root finding."""
    x, n1, y, n2 = (frame[list(COUNTS)].to_numpy() + [0.5, 1, 0.5, 1]).T.reshape(4, -1, 3)
    d, v = np.log(x / n1 * n2 / y), 1 / x - 1 / n1 + 1 / y - 1 / n2

    def excess(t):
        means = np.average(d, 1, 1 / (v + t), keepdims=True)
        return ((d - means) ** 2 / (v + t)).sum() - stats.chi2.ppf(0.25, 2 * len(d))

    t = optimize.brentq(excess, 0, 10) if allowance and excess(0) > 0 else 0
    means, low, high = np.log([own.effect.numbers for own in summary.subgroups.values()]).T
    weights = 1 / (((high - low) / 3.92) ** 2 + t * (v**-2).sum(1) / (1 / v).sum(1) ** 2)
    return weights @ (means - np.average(means, weights=weights)) ** 2


def test_scatter_among_studies_is_not_taken_for_a_difference_of_subgroups():
    frame = many([0.8] * 6)
    rng = np.random.default_rng(0)
    frame["exposed_cases"] = rng.binomial(frame["exposed_total"], rng.lognormal(-2, 0.5, 18))
    for tau in rk.HalfNormal(0.05), 0:
        summary = rk.pool(frame, by="group", heterogeneity=tau, repeated="separate").summary()
        assert "do not show that the subgroups differ" in str(summary)
    assert_allclose(summary.equality.q, cochran_q(frame, summary), rtol=0.05)
    assert stats.chi2.sf(cochran_q(frame, summary, allowance=False), 5) < 1e-4


def test_results_fit_a_screen_and_start_with_the_estimate():
    frame = many([0.8] * 70)
    groups = rk.pool(frame, by="group", repeated="separate", heterogeneity=0)
    for result in groups, groups.summary(), groups.overall, groups.overall.summary():
        lines = repr(result).splitlines()
        assert len(lines) <= 25 and max(map(len, lines)) <= 110 and "0." in "".join(lines[:4])


def test_a_failing_subgroup_does_not_lose_the_rest(monkeypatch):
    frame, true = many([0.8] * 4), distributions.marginal_of
    frame.loc[4, "exposed_cases"] = 5000

    def failing(model, *which):
        if len(model.studies.places) == 2:
            raise rk.AccuracyError("too hard")
        return true(model, *which)

    monkeypatch.setattr(distributions, "marginal_of", failing)
    with pytest.warns(rk.NotComputedWarning, match="2 of 4 .*'g1', 'g3'.*row 5 of 11"):
        groups = rk.pool(frame[:-1], by="group", repeated="separate")
    assert list(groups) == ["g0", "g2"] and groups.failures["g3"] == "too hard"
    assert "g1 was not computed" in str(groups) and "g1" not in groups
    failed = groups.table().tail(2)
    assert failed["median"].isna().all() and failed["note"].str.startswith("Not computed").all()
    with pytest.raises(KeyError, match="row 5"):
        groups["g1"]
    with pytest.raises(ValueError, match="could not be pooled"):
        _ = groups.overall


def test_workers_change_nothing():
    frame = many([0.5, 0.8, 1, 1, 1])
    alone = rk.pool(frame, by="group")
    with ThreadPoolExecutor(2) as threads:
        for workers in 2, threads.map:
            groups = rk.pool(frame, by="group", workers=workers)
            assert str(groups) == str(alone)
            pd.testing.assert_frame_equal(groups.table(workers=workers), alone.table())
    with pytest.raises(ValueError, match="workers must be"):
        rk.pool(frame, by="group", workers=0)


def test_the_command_names_a_failing_subgroup_and_saves_the_rest(tmp_path, capsys):
    frame = many([0.8] * 3)
    frame.loc[0, "exposed_cases"] = 5000
    frame.to_csv(source := tmp_path / "in.csv", index=False)
    words = ["--by", "group", "--workers", "2", "--output", str(tmp_path / "out.csv")]
    assert main(["pool", str(source), *words]) == 1
    assert "'g0'" in capsys.readouterr().err
    saved = rk.read_table(tmp_path / "out.csv").query("quantity == 'pooled'")
    assert saved["subgroup"].tolist() == ["g1", "g2", "g0"]


@pytest.mark.parametrize("k", [130, 250])
def test_many_studies_that_differ_stay_on_the_grid(k, monkeypatch):
    rng = np.random.default_rng(1)
    n, p = rng.integers(50, 1000, k), rng.uniform(0.05, 0.3, k)
    cases = rng.binomial(n, p * np.exp(rng.normal(-0.3, 0.25, k))), rng.binomial(n, p)
    frame = pd.DataFrame(np.c_[cases[0], n, cases[1], n], columns=COUNTS)
    monkeypatch.setattr(distributions, "adaptive_posterior", None)
    fit = rk.pool(frame, repeated="separate")
    assert 0.15 < fit.summary().heterogeneity.median < 0.35
    others, own = rk.pool(frame[1:], repeated="separate").new_study, fit.studies[0]
    flat, ratios = rk.LogNormal(1, 1000), own.ppf([0.01, 0.5, 0.99])
    likelihood = rk.risk_ratio(*frame.iloc[0], prior=flat).pdf(ratios) / flat.pdf(ratios)
    constant = own.pdf(ratios) / (likelihood * others.pdf(ratios))
    assert_allclose(constant, constant[1], rtol=1e-7)


@pytest.mark.parametrize("size", [10**6, 10**8])
def test_huge_arms_with_almost_no_non_cases(size):
    tables = [(size - a, size, size - b, size) for a, b in [(1, 0), (3, 1), (0, 2), (2, 2)]]
    fit = rk.pool(pd.DataFrame(tables, columns=COUNTS), repeated="separate", allow_sums=True)
    found = fit.summary()
    assert "scaled conditional" in found.heading and "scaled" in fit.table()["model"].iloc[-1]
    assert 1 - 20 / size < found.effect.lower < 1 < found.effect.upper < 1 + 20 / size


def test_the_prior_of_a_pooled_proportion_has_seen_no_study():
    fit = rk.pool(pd.DataFrame({"cases": [23, 12], "total": [107, 44]}), measure="proportion")
    assert_allclose(fit.effect.prior.cdf(0.9), stats.norm.cdf(np.log(9), 0, 5), atol=1e-7)
