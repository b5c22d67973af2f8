"""Meta-regression: its numbers against other routes, its invariances, and what it refuses."""

import json
import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import riskratio_kb as rk
from riskratio_kb.app.cli import main
from riskratio_kb.io.counts import COUNTS

BCG = rk.datasets.load("bcg").assign(kind=list("rrrraarrrssss"))
RISK = BCG.control_cases / BCG.control_total
Q = np.array([0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99])


def test_eight_slopes_of_reported_ratios_against_least_squares():
    """With normal likelihoods, the posterior is a known mixture of normals over tau."""
    rng = np.random.default_rng(4)
    z, errors = rng.normal(5, 3, (14, 8)), rng.uniform(0.05, 0.6, 14)
    y = rng.normal(0.1 * z[:, 0], np.hypot(errors, 0.3))
    ratios = np.exp(y + errors * special.ndtri([[0.5], [0.025], [0.975]]))
    frame = pd.DataFrame(z, columns=list("abcdefgh"))
    frame[["estimate", "lower", "upper"]] = ratios.T
    fit = rk.pool(frame, moderators=list("abcdefgh"), slope_prior=rk.LogNormal(1.2, 0.7))

    x = np.c_[np.ones(14), z - z.mean(axis=0)]
    units = np.r_[1, z.std(axis=0, ddof=1)]
    m, v = np.r_[0, [np.log(1.2)] * 8] / units, np.diag((np.r_[2, [0.7] * 8] / units) ** 2)
    tau = np.arange(0.005, 6, 0.01)
    spreads = [x @ v @ x.T + np.diag(errors**2 + t**2) for t in tau]
    evidence = [stats.multivariate_normal.logpdf(y, x @ m, each) for each in spreads]
    shares = special.softmax(evidence - 2 * tau**2)
    gains = v @ x.T @ np.linalg.inv(spreads)
    means, covariances = m + gains @ (y - x @ m), v - gains @ x @ v

    rows = np.eye(9)
    there, own = rows[0] + (9 - z[:, 2].mean()) * rows[3], tau**2 / (tau**2 + errors[0] ** 2)
    for found, row, factor, shift, extra in [
        (fit.effect, rows[0], 1, 0, 0),
        (fit.slopes["h"], rows[8], 1, 0, 0),
        (fit.at(c=9).new_study, there, 1, 0, tau**2),
        (fit.studies[0], x[0], 1 - own, own * y[0], own * errors[0] ** 2),
    ]:
        mean = factor * (means @ row) + shift
        variance = factor**2 * (row @ covariances @ row) + extra
        expected = stats.norm.cdf(np.log(found.ppf(Q))[:, None], mean, variance**0.5) @ shares
        assert_allclose(expected, Q, rtol=0, atol=2e-4)
        assert_allclose(found.mean(), np.exp(mean + variance / 2) @ shares, rtol=2e-3)
    assert_allclose(fit.heterogeneity.cdf(0.4), shares[:40].sum(), atol=2e-4)


def test_a_common_effect_of_rare_events_against_a_grid():
    tables = [(0, 40, 5, 41), (0, 25, 1, 22), (1, 90, 6, 88), (0, 60, 0, 60), (2, 30, 0, 31)]
    frame = pd.DataFrame(tables, columns=COUNTS).assign(dose=[8, 5, 4, 2, 1])
    fit = rk.pool(frame, measure="odds_ratio", moderators=["dose"], heterogeneity=0)
    line, z = np.arange(-11.99, 8, 0.02), stats.zscore(frame.dose.to_numpy(), ddof=1)
    mu, b = np.meshgrid(line, line, indexing="ij")
    logs = -(mu**2) / 8 - b**2 / 2
    for (x, n1, y, n2), delta in zip(tables, mu + np.multiply.outer(z, b), strict=True):
        u = np.arange(x + y + 1)[:, None, None]
        terms = np.log(special.comb(n1, u) * special.comb(n2, x + y - u)) + u * delta
        logs += terms[x] - special.logsumexp(terms, axis=0)
    masses = special.softmax(logs)
    for found, values, unit in (fit.effect, mu, 1), (fit.slopes["dose"], b, frame.dose.std()):
        cuts = np.array([-3, -2, -1, 0])
        expected = [masses[values < cut].sum() for cut in cuts]
        assert_allclose(found.cdf(np.exp(cuts / unit)), expected, rtol=0, atol=5e-4)
    square = (masses * np.exp(2 * (mu + b * z[-1]))).sum()
    assert_allclose(fit.studies[-1].moment(2), square, rtol=0.01)


def test_the_same_on_every_run_and_in_any_unit():
    fit = rk.pool(BCG, moderators=["latitude"])
    copy = pickle.loads(pickle.dumps(fit.at(latitude=40)))
    assert copy.effect.cdf(0.4) == fit.at(latitude=40).effect.cdf(0.4)
    for unit in 1e-3, -1e6:
        other = rk.pool(BCG.assign(z=unit * (BCG.latitude + 1000)), moderators=["z"])
        assert_allclose(other.slopes["z"].median() ** unit, fit.slopes["latitude"].median(), 1e-5)
        assert_allclose(other.at(z=unit * 1040).effect.cdf(0.4), copy.effect.cdf(0.4), atol=2e-4)


def test_two_categories_are_zero_and_one():
    far = BCG.latitude > 30
    frame = BCG.assign(word=far.map({True: "a", False: "b"}), flag=far, number=far * 1)
    word, flag, number = (rk.pool(frame, moderators=[n]).slopes[n] for n in frame.columns[-3:])
    assert_allclose([word.sf(2), flag.cdf(0.5)], number.cdf(0.5), atol=2e-4)


def test_the_table_and_the_plots_hold_the_slopes():
    fit = rk.pool(BCG, moderators=["kind", "latitude"])
    medians = [each.median() for each in fit.slopes.values()]
    assert_allclose(fit.table()["median"].tail(4), medians)
    line = fit.plot_moderator("kind").lines[0].get_ydata()
    assert_allclose(line, [fit.at(kind=each).effect.median() for each in "ars"])
    assert "Extrapolated" in fit.at(latitude=60).summary().notes[0]
    assert not fit.at(latitude=55).effect.summary().note
    plt.close("all")


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (BCG.latitude.mask(BCG.year == 1980), "row 8 .* lacks a moderator: .*z.* is blank"),
        ([*BCG.latitude[:12], "3O"], "row 13 .*3O.* not a number"),
        ([*BCG.kind[:12], "NA"], "row 13 .* has no category in 'z'"),
        ([*BCG.kind[:12], "S"], "spell one category"),
        (0.1, "'z' is the same in every study"),
        ("a", "'z' is the same in every study"),
        (BCG.study, "too many coefficients"),
        (BCG.year - 1900, "'z' follows from those before it"),
        (BCG.control_cases, "holds the cases"),
        (RISK.round(3), "observed control risk"),
        (special.logit((BCG.control_cases + 0.5) / (BCG.control_total + 1)), "control risk"),
        (-(RISK**3), "observed control risk"),
        (pd.qcut(RISK, 3), "observed control risk"),
    ],
)
def test_bad_moderators(values, message):
    with pytest.raises(ValueError, match=message):
        rk.pool(BCG.assign(z=values), moderators=["year", "z"])


def test_subgroups_are_not_formed_by_the_control_risk():
    with pytest.raises(ValueError, match="observed control risk"):
        rk.pool(BCG.assign(z=np.where(RISK.median() < RISK, "x", "y")), by="z")


def test_age_is_a_moderator_although_it_orders_the_risks():
    bands = pd.DataFrame({"age": range(25, 90, 10), "exposed_total": 130, "control_total": 120})
    bands["exposed_cases"], bands["control_cases"] = (
        [3, 4, 14, 27, 51, 90, 120],
        [2, 4, 7, 19, 40, 92, 118],
    )
    assert rk.pool(bands, moderators=["age"]).slopes["age"].median() < 1


def test_merged_arms_must_agree():
    tables = [(5, 50, 12, 51), (7, 48, 12, 51), (9, 90, 15, 88), (20, 200, 31, 207), (3, 30, 9, 33)]
    frame = pd.DataFrame(tables, columns=COUNTS).assign(study=list("AABCD"), dose=[1, 2, 3, 4, 9])
    with pytest.raises(ValueError, match="merged with an arm that has another 'dose'"):
        rk.pool(frame, moderators=["dose"], repeated="merge")
    frame.loc[0, "dose"] = 2
    merged = rk.pool(frame, moderators=["dose"], repeated="merge")
    frame.loc[1, ["exposed_cases", "exposed_total"]] = 12, 98
    assert merged.effect.median() == rk.pool(frame[1:], moderators=["dose"]).effect.median()


def test_methods_that_do_not_apply():
    fit = rk.pool(BCG, moderators=["latitude"])
    for method in fit.leave_one_out, fit.bayes_factor, fit.plot_heterogeneity:
        with pytest.raises(ValueError, match="without moderators"):
            method()
    with pytest.raises(ValueError, match="no moderator is called 'year'"):
        fit.at(year=1960)
    with pytest.raises(ValueError, match="has no moderators"):
        rk.pool(BCG).at(latitude=30)


def test_a_small_study_effect_is_a_regression_on_size():
    z = np.sqrt(1 / BCG.exposed_total + 1 / BCG.control_total)
    slope = rk.pool(BCG.assign(z=z), moderators=["z"]).slopes["z"]
    fit = rk.pool(BCG)
    for found in fit.small_study_effect(), fit.small_study_effect(z**-2):
        assert_allclose(found.interval(), np.power(slope.interval(), np.ptp(z)), rtol=1e-6)


def test_the_command(tmp_path, capsys):
    BCG.assign(latitude=BCG.latitude + 0.5).to_csv(
        tmp_path / "a.csv", sep=";", decimal=",", index=False
    )
    options = ["--moderator", "latitude", "--small-study-effect", "--json", "--bubble-plot"]
    assert main(["pool", str(tmp_path / "a.csv"), *options, str(tmp_path / "b.png")]) == 0
    found, fit = json.loads(capsys.readouterr().out), rk.pool(BCG, moderators=["latitude"])
    assert_allclose(found["slopes"]["one unit of latitude"]["median"], 0.97126, atol=1e-5)
    assert_allclose(found["small_study_effect"]["median"], fit.small_study_effect().median())
    assert (tmp_path / "b.png").stat().st_size


def test_size_is_a_moderator_although_no_control_is_a_case():
    frame = pd.DataFrame([(x, n, 0, n) for x, n in enumerate([20, 75, 31, 140])], columns=COUNTS)
    assert rk.pool(frame, moderators=["control_total"], heterogeneity=0).effect.median() > 1


def test_the_command_saves_a_funnel_plot_and_loses_no_file(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    BCG.to_csv("a.csv", index=False)
    command = ["pool", "a.csv", "--funnel-plot", "b.svg"]
    assert main([*command, "--plot", "./b.svg"]) == main([*command, "--by", "year"]) == 2
    errors = capsys.readouterr().err
    assert "--plot and --funnel-plot are both" in errors and "cannot go with --by" in errors
    assert not (tmp_path / "b.svg").exists() and main(command) == 0
    assert "standard error of the log ratio" in (tmp_path / "b.svg").read_text("utf-8")


def test_two_studies_are_too_few_for_a_small_study_effect():
    with pytest.raises(ValueError, match=r"small-study effect needs at least 3 studies.*got 2"):
        rk.pool(BCG.head(2)).small_study_effect()


def test_a_bubble_plot_has_no_ticks_between_years():
    fit = rk.pool(BCG.head(5).assign(year=range(2001, 2006)), moderators=["year"])
    assert not (fit.plot_moderator("year").get_xticks() % 1).any()


def test_a_wrong_slope_is_answered_with_the_keys():
    with pytest.raises(KeyError, match=r"'wrong'; they are 'latitude', \('kind', 'r', 'a'\)"):
        rk.pool(BCG, moderators=["latitude", "kind"]).slopes["wrong"]
    with pytest.raises(KeyError, match="no moderators"):
        rk.pool(BCG).slopes["latitude"]


def test_a_summary_prints_no_more_digits_than_are_accurate():
    fit = rk.pool(BCG, moderators=["latitude"])
    spread = fit.heterogeneity, fit.i_squared
    for each in fit.slopes["latitude"], fit.small_study_effect(), fit.effect, *spread:
        found = each.summary()
        assert f"{found.upper:#.6g}" not in str(found)
        assert_allclose(found.errors[0][0], (each.ppf(0.501) - each.ppf(0.499)) / 2, rtol=0.01)
    table = fit.summary(digits=6)
    for row, each in zip(table.table[3:], spread, strict=True):
        assert row[1] in str(each.summary()) and row[2] in str(each.summary())
    assert table.table[3][2] == "0.089 to 0.648" and "0.089 to" in repr(fit.heterogeneity)
