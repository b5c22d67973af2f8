"""Designs with interim looks, against visits to every table and against published values."""

import copy
import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import riskratio_kb as rk

UNIFORM, JEFFREYS = rk.Beta(1, 1), rk.Beta(0.5, 0.5)
PAIR = rk.Kumaraswamy(2.3, 3.4), rk.Kumaraswamy(0.7, 1.6)
LOOKS = [40, 80, 120]
TWO = {"exposed": [4, 9, 9, 15], "control": [3, 3, 8, 12]}
ONE = {"exposed": [3, 10, 11, 25], "threshold": 0.3}
GREATER = {"alternative": "greater"}
TWO_PEAKS = rk.Mixture([rk.Beta(200, 800), rk.Beta(900, 100)], weights=[0.7, 0.3])
DESIGNS = [
    TWO | {"min_probability": [0.99, 1, 0.95, 0.9], "futility": 0.31, "min_predictive": 0.1},
    TWO | GREATER | {"prior": PAIR, "threshold": 1.3, "min_predictive": [0.05, 0, 0.6]},
    TWO | {"prior": PAIR, "measure": "odds_ratio", "threshold": 2, "futility": [0.2, 0.4, 0]},
    TWO | GREATER | {"measure": "risk_difference", "threshold": -0.15, "min_predictive": 0.2},
    TWO | {"prior": rk.Beta(0.01, 0.01), "min_probability": 0.8, "min_predictive": 0.3},
    TWO | {"prior": rk.LogNormal(0.8, 0.6), "min_probability": 0.85, "futility": 0.45},
    TWO | GREATER | {"prior": rk.LogNormal(1, 0.3), "threshold": 0.55, "futility": 0.9},
    TWO | GREATER | {"prior": rk.LogNormal(1, 3), "measure": "odds_ratio", "futility": 0.2},
    TWO | {"prior": rk.risk_ratio(3, 12, 5, 11), "futility": 0.6},
    {"exposed": [5, 20], "control": [0, 0], "prior": (UNIFORM, rk.Beta(30, 30)), "futility": 0.4},
    ONE | {"min_probability": 0.9, "futility": 0.1, "min_predictive": 0.05},
    ONE | GREATER | {"prior": PAIR[0], "min_probability": [1, 1, 0.99, 0.9], "min_predictive": 0.1},
    TWO | {"prior": TWO_PEAKS, "min_probability": 0.8, "min_predictive": 0.1},
    TWO | GREATER | {"prior": (JEFFREYS, TWO_PEAKS), "futility": 0.2, "min_predictive": 0.1},
    ONE | {"prior": rk.proportion(2, 9, prior=PAIR[0]), "min_predictive": 0.1},
]


def verdicts(design):
    """Yield each look's totals, with the tables that succeed there and those that are futile."""
    count, less = len(design.exposed), design.alternative == "less"
    totals = list(zip(design.exposed, design.control or [0] * count, strict=True))
    priors = design.prior if isinstance(design.prior, tuple) else [design.prior] * 2

    def claims(n1, n2):
        x, y = np.arange(n1 + 1)[:, None], np.arange(n2 + 1)
        if design.control is None:
            posterior = rk.proportion(x, n1, prior=design.prior)
        else:
            posterior = getattr(rk, design.measure)(x, n1, y, n2, prior=design.prior)
        return (posterior.cdf if less else posterior.sf)(design.threshold)

    def ahead(prior, n, final):
        x = np.arange(n + 1)[:, None]
        return rk.proportion(x, n, prior=prior).predictive(final - n).pmf(np.arange(final + 1) - x)

    bars = np.broadcast_to(design.min_probability, count)
    low, unlikely = (
        [*np.broadcast_to(limit or 0, count - 1), 0]
        for limit in (design.futility, design.min_predictive)
    )
    for k, (n1, n2) in enumerate(totals):
        chances = claims(n1, n2)
        success, futile = (chances > bars[k]) & (bars[k] < 1), chances < low[k]
        if unlikely[k]:
            first, second = map(ahead, priors, totals[k], totals[-1])
            futile |= first @ (claims(*totals[-1]) > bars[-1]) @ second.T < unlikely[k]
        yield n1, n2, success, futile & ~success


def forwards(looks, p1, p2):
    """Carry the probability of every table from look to look, removing what stops."""
    running, stopped = np.ones((1, 1)), []
    for n1, n2, success, futile in looks:
        first, second = (
            stats.binom.pmf(np.arange(n + 1)[:, None] - np.arange(old), n + 1 - old, p)
            for n, old, p in zip((n1, n2), running.shape, (p1, p2), strict=True)
        )
        running = first @ running @ second.T
        stopped.append([running[success].sum(), running[futile].sum()])
        running[success | futile] = 0
    return np.transpose(stopped)


def verdicts_in(frame, less):
    """Yield the same as `verdicts`, from a design's frame of boundaries."""
    for _, rows in frame.groupby("look"):
        n1, x = rows.exposed_total.iloc[0], np.arange(rows.exposed_total.iloc[0] + 1)[:, None]
        names = (
            ["success_at_most", "futility_at_least"]
            if less
            else ["futility_at_most", "success_at_least"]
        )
        low, high = rows[names].to_numpy(float, na_value=np.nan).T
        yield n1, len(rows) - 1, *[x <= low, x >= high][:: 1 if less else -1]


@pytest.mark.parametrize("arguments", DESIGNS)
def test_a_design_against_every_table(arguments):
    design = rk.Design(**arguments)
    looks = list(verdicts(design))
    assert any(look[2].any() for look in looks) and any(look[3].any() for look in looks)
    frame = design.boundaries()
    for found, expected in zip(
        verdicts_in(frame, design.alternative == "less"), looks, strict=True
    ):
        for one, other in zip(found, expected, strict=True):
            assert_array_equal(one, other)
    sizes = np.array([n1 + n2 for n1, n2, *_ in looks])
    for p1, p2 in (0.15, 0.6), (0.7, 0.25), (0, 1), (1, 1), (1e-9, 0.3):
        result = design.operating_characteristics(p1, p2 if design.control else None)
        success, futility = exact = forwards(looks, p1, p2)
        assert_allclose(
            [result.success_by_look, result.futility_by_look], exact, atol=1e-13, rtol=0
        )
        assert_allclose([result.success, result.futility], exact.sum(axis=1), atol=1e-13, rtol=0)
        reaches = 1 - np.cumsum([0, *(success + futility)[:-1]])
        assert_allclose(result.expected_total, reaches @ np.diff(sizes, prepend=0), rtol=1e-12)


def test_reference_values_for_two_arms():
    result = rk.Design(LOOKS, LOOKS, prior=UNIFORM).operating_characteristics(0.3, 0.3)
    assert isinstance(result.success, float) and result.success_by_look.shape == (3,)
    assert_allclose([result.success, result.expected_total], [0.052847284984, 234.811030107], 1e-10)
    rule = {"prior": UNIFORM, "min_probability": [0.999, 0.995, 0.975], "futility": 0.3}
    result = rk.Design(LOOKS, LOOKS, **rule).operating_characteristics(0.15, 0.3)
    assert_allclose([result.success, result.futility], [0.801901082979, 0.016610000264], 1e-10)


def test_the_single_arm_design_after_lee_and_liu():
    rule = {"min_probability": [1] * 26 + [0.9], "min_predictive": 0.001, **GREATER}
    design = rk.Design(range(10, 37), prior=rk.Beta(0.2, 0.8), threshold=0.2, **rule)
    result = design.operating_characteristics([0.2, 0.4])
    found = [*result.success, result.futility[0], result.expected_total[0]]
    assert_allclose(found, [0.087779262140, 0.906181499393, 0.857116467324, 27.667668094], 1e-10)


def test_a_large_design_against_plain_convolution():
    design = rk.Design([300, 310, 900], [150, 400, 700], futility=0.2, min_predictive=0.05)
    looks = list(verdicts_in(design.boundaries(), True))
    pairs = np.array([[0.004, 0.01], [0.45, 0.5], [0.5, 0.5], [0.97, 0.99]])
    result = design.operating_characteristics(*pairs.T)
    exact = np.stack([forwards(looks, *pair) for pair in pairs], axis=1)
    assert_allclose([result.success_by_look, result.futility_by_look], exact, rtol=0, atol=1e-12)


def test_the_largest_single_arm_design_against_plain_convolution():
    totals, running, exact = np.arange(50, 5001, 50), np.ones(1), []
    for n in totals:
        running, x = np.convolve(running, stats.binom.pmf(range(51), 50, 0.49)), np.arange(n + 1)
        succeeds = stats.beta.cdf(0.5, x + 0.5, n - x + 0.5) > 0.975
        exact.append(running[succeeds].sum())
        running[succeeds] = 0
    found = rk.Design(totals, threshold=0.5).operating_characteristics(0.49).success_by_look
    assert_allclose(found.cumsum(), np.cumsum(exact), rtol=0, atol=1e-11)


def test_one_look_is_power_at_the_largest_size():
    exposed, control = np.array([0.001, 0.47, 0.9]), np.array([0.003, 0.5, 0.91])
    found = rk.Design(5000, 4000).operating_characteristics(exposed, control).success
    assert_allclose(found, rk.power(exposed, 5000, control, 4000), rtol=0, atol=1e-11)


def test_risks_broadcast_and_long_lists_are_split():
    design, risks = rk.Design(**DESIGNS[0]), np.linspace(0, 1, 51)
    grid = design.operating_characteristics(risks[:, None], risks)
    assert grid.success_by_look.shape == (51, 51, 4) and grid.expected_total.shape == (51, 51)
    one = design.operating_characteristics(risks[7], risks[40])
    assert_allclose(grid.futility_by_look[7, 40], one.futility_by_look, rtol=1e-12)
    assert design.operating_characteristics([], 0.3).success.shape == (0,)


def test_assurance_is_the_average_of_the_power():
    # The power is a polynomial in each risk, so these Gauss rules are exact.
    design, (nodes, weights) = rk.Design(**DESIGNS[0]), np.polynomial.legendre.leggauss(20)
    risks = (nodes + 1) / 2
    grid = design.operating_characteristics(risks[:, None], risks)
    exposed = rk.proportion([[1], [4]], 9, prior=UNIFORM)
    first = weights / 2 * stats.beta.pdf(risks, [[2], [5]], [[9], [6]])
    second = weights / 2 * rk.Kumaraswamy(2, 3).pdf(risks)
    both = design.operating_characteristics(exposed, rk.Kumaraswamy(2, 3))
    assert_allclose(both.success[:, 0], first @ grid.success @ second, rtol=1e-11)
    assert_allclose(both.expected_total[:, 0], first @ grid.expected_total @ second, rtol=1e-11)
    mixed = design.operating_characteristics(exposed, risks)
    assert_allclose(mixed.futility, first @ grid.futility, rtol=1e-11)


def test_assurance_under_a_firm_belief_follows_only_the_likely_counts():
    x, totals = np.arange(3001), [1000, 3000]
    design = rk.Design(totals, threshold=0.31, min_probability=[1, 0.975])
    succeeds = stats.beta.cdf(0.31, x + 0.5, 3000.5 - x) > 0.975
    found = design.operating_characteristics(rk.Beta(600, 1400)).success
    assert_allclose(found, stats.betabinom.pmf(x, 3000, 600, 1400) @ succeeds, rtol=0, atol=1e-11)


def test_a_design_that_borrows_from_earlier_control_arms():
    controls = pd.DataFrame({"r": [23, 12, 19], "n": [107, 44, 51]})
    history = rk.pool(controls, measure="proportion", cases="r", total="n")
    robust = rk.Mixture([history.new_study, UNIFORM], weights=[0.8, 0.2])
    rule = {"prior": (JEFFREYS, robust), "min_predictive": 0.05, **GREATER}
    test_a_design_against_every_table({"exposed": [12, 24], "control": [3, 6], **rule})
    # With one control, the power is a straight line in the control risk.
    design = rk.Design(24, 1, **rule)
    for risk in history.new_study, history.studies:
        found, expected = (design.operating_characteristics(0.7, r) for r in (risk, risk.mean()))
        assert_allclose(found.success, expected.success, rtol=0, atol=1e-7)


def test_ties_stop_nothing():
    rule = {"prior": UNIFORM, "min_probability": 0.95, "futility": 0.5}
    first = rk.Design([2, 9], [2, 9], **rule).boundaries().query("look == 1")
    assert first.success_at_most.isna().all()  # 0/2 against 2/2 gives exactly 0.95
    assert first.futility_at_least.tolist() == [1, 2, pd.NA]  # equal arms give exactly 1/2
    # After 0 of 1 under the uniform prior, the second subject is a non-case with the chance 2/3.
    rule = {"prior": UNIFORM, "threshold": 0.5, "min_probability": 0.8}
    assert rk.Design([1, 2], **rule, min_predictive=2 / 3).boundaries().futility_at_least[0] == 1


@pytest.mark.parametrize(
    "arguments, control, null",
    [
        (DESIGNS[0], [0.2, 0.5], [0.2, 0.5]),
        (DESIGNS[3], [0.4, 0.9], [0.25, 0.75]),
        (DESIGNS[5], 0.4, 0.4),
        (DESIGNS[11], None, 0.3),
    ],
)
def test_calibration_finds_the_lowest_bar(arguments, control, null):
    design = rk.Design(**arguments)
    before, new = repr(design), design.calibrated(type_1_error=0.06, control_risk=control)
    bars, kept = np.array(new.min_probability), np.equal(design.min_probability, 1)
    factors = stats.norm.ppf(bars[~kept]) / stats.norm.ppf(np.array(design.min_probability)[~kept])
    assert repr(design) == before and np.ptp(factors) < 1e-5
    assert_array_equal(bars == 1, kept)

    def error(bars):
        looks = list(verdicts(rk.Design(**arguments | {"min_probability": bars})))
        return max(forwards(looks, *pair)[0].sum() for pair in np.broadcast(null, control or 0))

    assert error(np.where(kept, 1, bars - 2e-8)) > 0.06 >= error(bars)
    assert_allclose(np.max(new.operating_characteristics(null, control).success), error(bars))


@pytest.mark.parametrize("bars", [[0.9995, 0.99, 0.96], [1 - 1e-10, 1, 0.97], [0.9, 0.99, 0.999]])
def test_calibration_keeps_the_shape_of_the_bars(bars):
    design = rk.Design([15, 30, 45], [15, 30, 45], min_probability=bars, futility=0.2)
    new = design.calibrated(type_1_error=0.02, control_risk=0.4)
    before, after = stats.norm.ppf([bars, new.min_probability])
    assert_allclose(after, before * after.min() / before.min(), rtol=1e-4)
    lower = stats.norm.cdf(after * (1 - 1e-6))
    lower = rk.Design([15, 30, 45], [15, 30, 45], min_probability=lower, futility=0.2)
    errors = [each.operating_characteristics(0.4, 0.4).success for each in (new, lower)]
    assert errors[0] <= 0.02 < errors[1]


def test_unequal_bars_without_a_positive_score_cannot_be_calibrated():
    design = rk.Design([10, 20], threshold=0.3, min_probability=[0.9, 0.5], prior=rk.Beta(1, 1))
    with pytest.raises(ValueError, match="above 0.5 at every look"):
        design.calibrated(type_1_error=0.05)


def test_a_success_without_evidence_needs_a_named_prior():
    lopsided = {"exposed": [5, 6], "control": [50, 5000], **GREATER}
    with pytest.raises(ValueError, match="default prior a trial with no cases.*look 2"):
        rk.Design(**lopsided)
    named = rk.Design(**lopsided | {"control": [50, 500]}, prior=UNIFORM)
    assert "no cases would succeed at look 2" in repr(named)
    assert named.operating_characteristics(0, 0).success == 1
    assert "no cases" not in repr(rk.Design(50, threshold=0.1))  # there, no cases are evidence


def test_a_design_prints_its_rule_and_survives_copying():
    design = rk.Design(**DESIGNS[1])
    result = design.operating_characteristics(rk.Beta(6, 4), [0.2, 0.3])
    for words in "risk ratio > 1.3", "Kumaraswamy(0.7, 1.6)", "futility if Q <", "0.975":
        assert words in str(design) and words in design.boundaries().attrs["design"]
    assert set(str(design).splitlines()) < set(str(result).splitlines())
    assert "drawn from Beta(6, 4)" in str(result)
    for again in pickle.loads(pickle.dumps(result)), copy.deepcopy(result):
        assert repr(again) == repr(result) and again.design.boundaries().equals(design.boundaries())
    with pytest.raises(AttributeError):
        design.min_probability = 0.9


def test_the_plots_show_the_numbers():
    design, risks = rk.Design(**DESIGNS[0]), np.array([0.5, 0.1, 0.3])
    result = design.operating_characteristics(risks[:, None], [0.4, 0.6])
    assert_array_equal(result.plot().lines[2].get_ydata(), result.success[[1, 2, 0], 1])
    assert design.operating_characteristics(risks, risks).plot().get_xlabel().endswith("both arms")
    assert design.plot(exposed_risk=0.2, control_risk=risks).get_xlabel() == "true control risk"
    assert len(design.plot(control_risk=[0.2, 0.4]).lines) == 4
    assert rk.Design(**DESIGNS[9]).plot().get_xlabel() == "subjects so far"
    assert len(rk.Design([5, 20], [0, 20]).plot().lines) == 2
    single = rk.Design(**DESIGNS[11])
    counts = single.boundaries().futility_at_most.to_numpy(float, na_value=np.nan)
    assert_array_equal(single.plot().lines[1].get_ydata(), counts)
    plt.close("all")


@pytest.mark.parametrize(
    "changes, message",
    [
        ({"exposed": [40, 40, 40], "control": [40, 40, 40]}, "exposed must be cumulative"),
        ({"control": [40, 30, 120]}, "control must be cumulative.*30 at index 1"),
        ({"exposed": [0, 1, 2], "control": [0, 1, 2]}, "cumulative"),
        ({"control": 120}, "a total for each of 3 looks"),
        ({"exposed": []}, "1 to 100 looks; got 0"),
        ({"exposed": range(1, 102)}, "1 to 100 looks; got 101"),
        ({"exposed": [1, 2, 5001]}, "at most 5,000"),
        ({"exposed": [1, 2, 3.5]}, "whole number"),
        ({"control": [0, 0, 0]}, "for a single arm, leave control out"),
        ({"control": None}, "threshold must be given"),
        ({"control": None, "threshold": 1.2}, "between 0 and 1 for the risk"),
        ({"control": None, "threshold": 0.2, "measure": "odds_ratio"}, "compares two arms"),
        ({"min_probability": [0.99, 0.9]}, r"one for each look \(3\)"),
        ({"min_probability": 97.5}, "write 95% as 0.95"),
        ({"min_probability": 0}, "above 0"),
        ({"min_probability": 1}, "never succeed: min_probability is 1"),
        ({"exposed": 1, "control": 1}, "never succeed: even the most favourable"),
        ({"exposed": [1, 50], "control": [1, 50], "futility": 0.95}, "futility at look 1"),
        ({"futility": 0.98}, "futility must be below min_probability"),
        ({"min_predictive": 1}, "below 1"),
        ({"min_predictive": 0.1, "prior": rk.LogNormal(1, 1)}, "no posterior of the baseline"),
        ({"measure": "risk_difference", "prior": rk.LogNormal(1, 1)}, "prior on a ratio"),
        ({"alternative": "two-sided"}, "alternative"),
    ],
)
def test_a_bad_design_is_refused(changes, message):
    with pytest.raises(ValueError, match=message):
        rk.Design(**{"exposed": LOOKS, "control": LOOKS} | changes)


def test_bad_questions_are_refused():
    two, one = rk.Design(5, 5), rk.Design(10, threshold=0.3)
    risks = pd.Series([0.1, 0.2], ["a", "b"])
    for call, error, message in [
        (lambda: two.operating_characteristics(0.1), TypeError, "given for two arms"),
        (lambda: one.operating_characteristics(0.1, 0.3), TypeError, "left out"),
        (lambda: two.operating_characteristics(15, 30), ValueError, "from 0 to 1"),
        (lambda: two.operating_characteristics(rk.LogNormal(1, 1), 0.3), TypeError, "of a risk"),
        (lambda: two.operating_characteristics([0, 1], [0, 0, 1]), ValueError, "broadcast"),
        (lambda: two.operating_characteristics(risks, risks[::-1]), ValueError, "labels"),
        (lambda: two.operating_characteristics(0.1, 0.3).plot(), ValueError, "array of different"),
        (lambda: two.calibrated(type_1_error=0.025), TypeError, "control_risk must give"),
        (lambda: two.calibrated(type_1_error=1e-5, control_risk=0.5), ValueError, "no bar"),
        (lambda: one.calibrated(type_1_error=0.1, control_risk=0.2), ValueError, "claim is false"),
    ]:
        with pytest.raises(error, match=message):
            call()


def test_a_long_design_fits_a_screen_with_its_chances_first():
    design = rk.Design(np.arange(10, 110), threshold=0.3, futility=0.05)
    text = repr(design.operating_characteristics(np.linspace(0, 1, 500)))
    assert max(text.count("\n"), repr(design).count("\n")) < 36
    assert text.index("expected total") < text.index("success if P >")
    assert design.boundaries().attrs["design"].count("0.975") == 100


@pytest.mark.parametrize("error", [1e-12, 1e-20])
def test_calibration_refuses_an_error_that_no_bar_keeps(error):
    design = rk.Design([60, 120], threshold=0.5, min_probability=[0.9999, 0.975])
    with pytest.raises(ValueError, match="no bar up to"):
        design.calibrated(type_1_error=error)


def test_a_later_and_higher_predictive_limit_can_end_every_trial():
    stated = {"threshold": 0.8, "alternative": "greater", "prior": rk.Beta(1, 1)}
    needed = np.argmax(stats.beta.sf(0.8, np.arange(1, 42), np.arange(41, 0, -1)) > 0.975)
    best = stats.betabinom.sf(needed - 4, 37, 4, 1)  # after 3 cases among 3
    rk.Design([1, 2, 3, 40], min_predictive=[0.01, 0.01, best - 1e-6], **stated)
    with pytest.raises(ValueError, match="futility at look 3"):
        rk.Design([1, 2, 3, 40], min_predictive=[0.01, 0.01, best + 1e-6], **stated)
