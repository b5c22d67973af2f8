"""The samplers, against exact answers, and what they say when they fail."""

import copy
import pickle

import matplotlib.pyplot as plt
import numpy as np
import pytest
from arviz_stats.base import array_stats
from numpy.testing import assert_array_equal
from scipy import special, stats

import riskratio_kb as rk
from riskratio_kb import Beta, Kumaraswamy
from riskratio_kb.mcmc import NotMixedWarning, gibbs, metropolis
from riskratio_kb.mcmc.diagnostics import diagnose

RUN = {"draws": 2500, "burn_in": 200, "rng": 1}
ERRORS = 4  # how many Monte Carlo standard errors an estimate may be off
SCREENING = {"positives": 49, "total": 1000, "sensitivity": 0.99, "specificity": 0.97}
UNIFORM = Beta(1, 1)
short_runs = pytest.mark.filterwarnings("ignore::riskratio_kb.mcmc.NotMixedWarning")


def errors_off(values, expected):
    values = values.astype(float)
    return abs(values.mean() - expected) / array_stats.mcse(values)


def assert_follows(values, exact):
    for q in 0.1, 0.5, 0.9:
        below, up_to = values < exact.ppf(q), values <= exact.ppf(q)  # draws may round to it
        assert below.mean() < q < up_to.mean() or errors_off(up_to, q) < ERRORS


def small_survey_errors_off(method):
    """The worst of the five means of a survey so small that every count matters."""
    A, B, X, Y = 5, 7, *np.mgrid[:6, :8]
    shapes = {
        "prevalence": (X + Y + 2, A + B - X - Y + 3),
        "sensitivity": (X + 6, Y + 2),
        "specificity": (B - Y + 7, A - X + 1.5),
    }
    weights = special.comb(A, X) * special.comb(B, Y)
    weights *= np.prod([special.beta(*pair) for pair in shapes.values()], axis=0)
    means = {name: a / (a + b) for name, (a, b) in shapes.items()}
    means |= {"true_positives": X, "false_negatives": Y}
    accuracy = {"sensitivity": Beta(6, 2), "specificity": Beta(7, 1.5)}
    draws = rk.mcmc.prevalence(A, A + B, **accuracy, prior=Beta(2, 3), method=method, **RUN)
    return max(errors_off(draws[n], np.average(m, weights=weights)) for n, m in means.items())


@pytest.mark.parametrize("method", ["metropolis", "gibbs"])
def test_a_small_survey_against_every_table(method):
    assert small_survey_errors_off(method) < ERRORS


@pytest.mark.parametrize(
    ("name", "altered"),
    [
        ("truly_ill", lambda f: lambda n, t, *rest: f(n, t + 0.2 * (n == 5), *rest)),
        ("truly_ill", lambda f: lambda n, t, *rest: f(n, t + 0.2 * (n == 7), *rest)),
        ("risk_update", lambda f: lambda ill, well, *rest: f(ill, well + 1, *rest)),
        ("next_accuracy", lambda f: lambda p, k, *rest: f(p, k + (p.alpha == 6), *rest)),
        ("next_accuracy", lambda f: lambda p, k, *rest: f(p, k + (p.alpha == 7), *rest)),
    ],
    ids=["X", "Y", "prevalence", "sensitivity", "specificity"],
)
def test_an_altered_conditional_is_noticed(monkeypatch, name, altered):
    monkeypatch.setattr(gibbs, name, altered(getattr(gibbs, name)))
    assert small_survey_errors_off("gibbs") > ERRORS


@pytest.mark.parametrize(
    "change",
    [
        {},
        {"prior": Kumaraswamy(2, 400)},
        {"prior": Kumaraswamy(0.7, 9), "specificity": Beta(970, 10)},
        {"positives": 0, "prior": Beta(0.01, 0.01), "specificity": 1},
        {"positives": 10**9, "total": 10**10, "sensitivity": 1, "specificity": 1},
        {"positives": 0, "total": 5, "sensitivity": 0, "specificity": 1},
    ],
    ids=str,
)
@short_runs
def test_gibbs_follows_the_exact_posterior(change):
    draws = rk.mcmc.prevalence(**SCREENING | change, method="gibbs", **RUN)
    assert_follows(draws["prevalence"], rk.prevalence(**SCREENING | change))


@pytest.mark.parametrize(
    ("table", "prior"),
    [
        ((2, 20, 3, 11), (Kumaraswamy(2.3, 3.4), Kumaraswamy(0.7, 1.6))),
        ((0, 105, 0, 101), Beta(0.01, 0.01)),
        ((5, 5, 0, 0), Kumaraswamy(0.01, 0.01)),
        ((10**9, 10**10, 3, 10**10), Beta(1, 1)),
        ((0, 1000, 2, 1000), Kumaraswamy(5, 1e30)),
    ],
    ids=str,
)
def test_the_ratio_follows_the_exact_posterior(table, prior):
    draws = rk.mcmc.risk_ratio(*table, prior=prior, **RUN)
    assert_follows(draws["risk_ratio"], rk.risk_ratio(*table, prior=prior))
    assert draws.mixed and "nan" not in repr(draws)


@pytest.mark.parametrize(
    ("positives", "total", "sensitivity", "specificity", "prior"),
    [
        (49, 1000, 0.99, 0.97, UNIFORM),
        (3, 30, Beta(0.02, 0.01), Beta(0.05, 0.01), Beta(0.01, 0.01)),
        (0, 0, Beta(3, 1), 0.9, Kumaraswamy(2, 3)),
        (0, 5, 0, 1, UNIFORM),
        (1600, 3330, 0.55, 0.55, UNIFORM),
        (0, 1000, 0.99, 1, Beta(0.01, 0.01)),
        (10**8, 10**10, 0.9, 0.97, UNIFORM),
        (10**10, 10**10, 0.9, 0.97, Kumaraswamy(0.5, 2)),
        (7 * 10**8, 10**10, 0.8, 0.99, Kumaraswamy(3, 40)),
        (0, 8000, Beta(90, 10), Beta(970, 30), UNIFORM),
        (2000, 10_000, Beta(1, 1), Beta(1, 1), UNIFORM),
        (100, 10_000, Beta(8, 2), Beta(9700, 300), UNIFORM),
        (150, 10_000, Beta(3, 2), Beta(970, 30), UNIFORM),
        (460, 4000, 0.99, 0.97, Kumaraswamy(0.1, 200)),
        (460, 4000, Beta(99, 1), Beta(9700, 300), Kumaraswamy(0.1, 200)),
        (30, 1000, Beta(9e9, 1e9), Beta(9.7e9, 3e8), Kumaraswamy(5, 1e30)),
    ],
    ids=str,
)
def test_the_default_follows_the_exact_posterior(positives, total, sensitivity, specificity, prior):
    given = {"sensitivity": sensitivity, "specificity": specificity, "prior": prior}
    draws = rk.mcmc.prevalence(positives, total, **given, rng=1)
    assert_follows(draws["prevalence"], rk.prevalence(positives, total, **given))
    found = draws.diagnostics["prevalence"]
    assert found.r_hat < 1.003 and min(found.ess_bulk, found.ess_tail) > 5000


def test_a_survey_of_100_000_does_not_stick_in_the_mirrored_peak():
    draws = rk.mcmc.prevalence(
        5000, 10**5, sensitivity=Beta(90, 10), specificity=Beta(970, 30), rng=1
    )
    assert draws["prevalence"].mean() == pytest.approx(0.0230, abs=2e-4)
    assert np.quantile(draws["prevalence"], [0.025, 0.975]) == pytest.approx(
        [0.00995, 0.0341], abs=4e-4
    )


@pytest.mark.parametrize(
    ("q", "eta", "zeta"),
    [(0.05, (90, 10), (970, 30)), (0.2, (2, 1), (3, 1)), (0.02, (2, 2), (97, 3))],
)
def test_ten_billion_subjects_against_the_limit(q, eta, zeta):
    """With q known, the accuracies fix the prevalence and have the weight 1 / |Youden's index|."""
    levels = (np.arange(1500) + 0.5) / 1500
    sensitivity, specificity = stats.beta(*eta).ppf(levels)[:, None], stats.beta(*zeta).ppf(levels)
    youden = sensitivity + specificity - 1
    pi = (q + specificity - 1) / youden
    mean = np.average(pi, weights=((pi > 0) & (pi < 1)) / np.abs(youden))
    accuracy = {"sensitivity": Beta(*eta), "specificity": Beta(*zeta)}
    draws = rk.mcmc.prevalence(round(q * 1e10), 10**10, **accuracy, rng=2)
    assert errors_off(draws["prevalence"], mean) < ERRORS
    ill = (draws["true_positives"] + draws["false_negatives"]) / 1e10
    assert np.abs(ill - draws["prevalence"]).max() < 1e-4


def test_no_positives_in_ten_billion_against_the_closed_form():
    """The likelihood is exp(-n π η - n (1 - ζ)), so n π η is exponential and η loses one case."""
    draws = rk.mcmc.prevalence(0, 10**10, sensitivity=Beta(9, 3), specificity=Beta(97, 3), rng=3)
    assert_follows(1e10 * draws["prevalence"] * draws["sensitivity"], stats.expon())
    assert_follows(1e10 * (1 - draws["specificity"]), stats.gamma(3))
    assert_follows(draws["sensitivity"], stats.beta(8, 3))


@pytest.mark.parametrize("memory", [0, 0.5, 0.97])
@pytest.mark.parametrize("shape", [np.exp, np.round])
def test_the_diagnostics_are_those_of_arviz(memory, shape):
    series = np.random.default_rng(4).normal(size=(4, 3001))
    for step in range(1, 3001):
        series[:, step] += memory * series[:, step - 1]
    values = shape(series)
    found = diagnose(values)
    assert found.r_hat == pytest.approx(array_stats.rhat(values), abs=1e-6)
    assert found.ess_bulk == pytest.approx(array_stats.ess(values), rel=0.01)
    assert found.ess_tail == pytest.approx(
        array_stats.ess(values, method="tail", prob=0.05), rel=0.01
    )
    assert found.mcse == pytest.approx(array_stats.mcse(values, method="median"), rel=0.05)


def test_unmixed_draws_warn_at_the_callers_line():
    accuracy = {"sensitivity": Beta(90, 10), "specificity": Beta(970, 30)}
    with pytest.warns(NotMixedWarning, match="not mixed for prevalence") as caught:
        draws = rk.mcmc.prevalence(5000, 100_000, **accuracy, method="gibbs", rng=1)
    assert caught[0].filename == __file__ and not draws.mixed and "not mixed" in repr(draws)
    with pytest.warns(NotMixedWarning, match="risk_ratio"):
        rk.mcmc.risk_ratio(2, 20, 3, 11, draws=50, rng=1)


def test_a_default_run_that_has_not_mixed_raises(monkeypatch):
    monkeypatch.setattr(metropolis, "visited", lambda logs, rng: np.zeros(len(logs), int))
    with pytest.raises(rk.AccuracyError, match="not mixed"):
        rk.mcmc.prevalence(**SCREENING, rng=1)


def test_other_priors_are_sent_to_the_quadrature_route():
    for other in rk.proportion(3, 10), rk.risk_ratio(2, 20, 3, 11):
        for prior in other, (UNIFORM, other):
            with pytest.raises(TypeError, match="sampling route.*quadrature route"):
                rk.mcmc.risk_ratio(2, 20, 3, 11, prior=prior)
        with pytest.raises(TypeError, match="sampling route.*quadrature route"):
            rk.mcmc.prevalence(**SCREENING, prior=other)


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, rk.mcmc.Draws.copy, lambda d: pickle.loads(pickle.dumps(d))]
)
def test_a_copy_keeps_its_meaning(clone):
    draws = rk.mcmc.risk_ratio(3, 9, 0, 9, draws=500, burn_in=0, rng=1)
    assert repr(clone(draws)) == repr(draws) and "Jeffreys" in repr(draws)
    assert clone(draws).measure == draws.measure and clone(draws).measure.log_axis


@short_runs
def test_a_ratio_beyond_the_doubles_prints():
    prior = Beta(1, 1), Kumaraswamy(0.01, 1e200)
    draws = rk.mcmc.risk_ratio(1, 1, 40, 300, prior=prior, draws=50, burn_in=50, rng=1)
    assert np.isposinf(draws["risk_ratio"]).all() and "nan" not in repr(draws)


@short_runs
def test_an_infinite_mean_is_named():
    assert (
        "mean and variance are infinite" in rk.mcmc.risk_ratio(3, 9, 0, 9, draws=9, burn_in=0).note
    )
    assert rk.mcmc.risk_ratio(3, 9, 2, 9, draws=9, burn_in=0).note == ""


@pytest.mark.parametrize(("chains", "draws"), [(1, 1), (1, 9), (3, 50)])
@short_runs
def test_short_runs_are_reproducible_and_print(chains, draws):
    first, again, other = (
        rk.mcmc.prevalence(**SCREENING, chains=chains, draws=draws, burn_in=0, rng=rng)
        for rng in (5, np.random.default_rng(5), 6)
    )
    assert list(first) == ["prevalence", "true_positives", "false_negatives"]
    assert {values.shape for values in first.values()} == {(chains, draws)}
    assert_array_equal(first["prevalence"], again["prevalence"])
    assert not np.isin(first["prevalence"], other["prevalence"]).any()
    assert "have not mixed" in repr(first) and "nan" not in repr(first)


@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        ({"draws": 10**9}, ValueError, "at most 10,000,000"),
        ({"draws": 0}, ValueError, "draws must be 1 or more"),
        ({"burn_in": -1}, ValueError, "burn_in must be a whole number"),
        ({"chains": 2.5}, ValueError, "chains must be a whole number"),
        ({"chains": 0}, ValueError, "chains must be from 1"),
        ({"method": "slice"}, ValueError, "method must be one of 'metropolis', 'gibbs'"),
        ({"method": np.array(["gibbs", "slice"])}, ValueError, "method must be one of"),
        ({"rng": "seed"}, TypeError, "rng must be a seed"),
        ({"rng": -1}, ValueError, "rng must be a seed"),
        ({"positives": [1, 2]}, TypeError, "single numbers"),
    ],
)
def test_bad_runs(change, error, words):
    with pytest.raises(error, match=words):
        rk.mcmc.prevalence(**SCREENING | change)


@short_runs
def test_plots():
    table, prior = (0, 5, 0, 5), Beta(0.01, 0.01)
    wild = rk.mcmc.risk_ratio(*table, prior=prior, draws=500, burn_in=0, rng=1)
    traces, histogram = wild.plot(exact=rk.risk_ratio(*table, prior=prior))
    assert len(traces.lines) == 4 and histogram.get_xscale() == "log"
    counts = rk.mcmc.prevalence(**SCREENING, draws=200, burn_in=50, rng=1)
    heights, edges, _ = counts.plot("false_negatives")[1].patches[0].get_data()
    assert edges[0] == -0.5 and heights[0] == np.mean(counts["false_negatives"] == 0)
    with pytest.raises(ValueError, match="name must be one of 'prevalence'"):
        counts.plot("risk_ratio")
    with pytest.raises(TypeError, match="axes must be a pair"):
        counts.plot(axes=traces)
    with pytest.raises(ValueError, match="exact must be one distribution"):
        counts.plot(exact=rk.proportion([1, 2], 9))
    with pytest.raises(TypeError, match="pass the result of rk.risk_ratio"):
        wild.plot(exact=rk.exact.risk_ratio(*table))
    assert counts.plot(exact=stats.beta(20, 980))[1].get_xscale() == "linear"
    pair = plt.subplots(1, 2)[1]
    assert counts.plot(axes=pair) == tuple(pair)
    plt.close("all")


@pytest.mark.parametrize(
    "table",
    [
        (1, 1, 0, 1),
        (0, 5, 0, 5),
        (0, 0, 3, 9),
        (7, 7, 2, 2),
        (1, 10**10, 0, 3),
        (10**10, 10**10, 10**10, 10**10),
        (10**8, 10**10, 10**9, 10**10),
    ],
    ids=str,
)
@pytest.mark.parametrize(
    "prior", [rk.LogNormal(0.7, 0.4), rk.LogNormal(3, 1e-4), rk.LogNormal(1, 50)], ids=str
)
def test_a_prior_on_the_ratio_against_the_quadrature_route(table, prior):
    draws = rk.mcmc.risk_ratio(*table, prior=prior, rng=2)
    assert_follows(draws["risk_ratio"], rk.risk_ratio(*table, prior=prior))
    assert repr(prior) in repr(draws) and ("Prior only" in repr(draws)) == (len(draws) == 1)


def test_a_ratio_known_to_be_1_pools_the_arms():
    draws = rk.mcmc.risk_ratio(2, 9, 3, 6, prior=rk.LogNormal(1, 1e-4), rng=1)
    for name in "exposed_risk", "control_risk":
        assert_follows(draws[name], Beta(5, 11))


def test_each_route_names_the_one_that_takes_a_prior_on_the_ratio():
    sceptic = rk.LogNormal(1, 0.24)
    earlier = rk.risk_ratio(44, 124, 57, 125, prior=sceptic)
    for route, prior in (rk.mcmc.risk_ratio, earlier), (rk.exact.risk_ratio, sceptic):
        with pytest.raises(TypeError, match=r"quadrature route: .*rk\.risk_ratio"):
            route(2, 20, 3, 11, prior=prior)
