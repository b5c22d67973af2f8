"""Names, digits, several thresholds, and the tables and figures that go into a paper."""

import copy
import io
import json
import pickle
import re
import warnings

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import riskratio_kb as rk
from riskratio_kb.app.cli import main
from riskratio_kb.io.counts import COUNTS
from riskratio_kb.report.density_plots import tagged
from riskratio_kb.report.formatting import format_probability

EOLIA, SCEPTIC = (44, 124, 57, 125), rk.LogNormal(1, 0.24)
BELOW_1, BELOW_08 = 0.91441409161, 0.361619630918  # by a double integral of the model
NAMES = rk.Names("ECMO", "usual care", outcome="death", better="lower")
AWKWARD = rk.Names("<b>$5 or $6^", r"$\nope$ control", outcome="_a & {b}", better="higher")
PRIORS = {"Jeffreys": rk.Beta(0.5, 0.5), "sceptic": SCEPTIC, "keen": rk.LogNormal(0.67, 0.25)}


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def words(ax):
    return [re.sub("[\u2007\u200a]", "", text.get_text()) for text in ax.texts]


def curve(ax, label):
    return next(line for line in ax.lines if line.get_label() == label).get_data()


@pytest.mark.parametrize("prior", [rk.Beta(1, 1), SCEPTIC])
def test_names_reach_every_line_and_survive_copies(prior):
    posterior = rk.risk_ratio(0, 20, 6, 20, prior=prior, names=NAMES)
    for twin in posterior, pickle.loads(pickle.dumps(posterior)), copy.deepcopy(posterior):
        summary = twin.summary()
        assert summary.sentence.startswith("The risk of death is lower in the ECMO arm than in")
        assert "ECMO: 0/20" in summary.heading and not re.search("exposed|control", str(summary))
    assert "efficacy against death" in posterior.efficacy().summary().heading
    assert "exposed: 0/20" in posterior.named(None).summary().heading and posterior.names == NAMES


def test_the_notes_of_an_array_are_named():
    notes = rk.risk_ratio([0, 9], 20, [[5], [0]], 20, names=NAMES).summary().note
    assert "the ECMO arm has no cases" in notes[0, 0] and "usual care arm" in notes[1, 1]


def test_names_stay_text():
    posterior = rk.risk_ratio(*EOLIA, prior=SCEPTIC, names=AWKWARD)
    table = rk.compare_priors(*EOLIA, priors={"<i>$x^$": SCEPTIC, "b": SCEPTIC}, names=AWKWARD)
    for page in posterior.summary()._repr_html_(), table._repr_html_():
        assert "&lt;b&gt;$5 or $6^" in page and "<b>$5" not in page and "<i>" not in page
    for ax in posterior.plot(), posterior.plot(label=r"_$\nope$"), rk.forest_plot(table):
        with warnings.catch_warnings(action="error"):
            ax.figure.savefig(io.BytesIO(), format="pdf")  # fails if read as a formula
        assert words(ax)[-2:] == [f"← favours {AWKWARD.control}", f"favours {AWKWARD.exposed} →"]


def test_no_side_is_favoured_unless_the_user_has_said_which_risk_is_better():
    names = rk.Names("ECMO", "usual care", outcome="death")
    assert not words(rk.risk_ratio(*EOLIA, names=names).plot())
    assert not words(rk.risk_ratio(*EOLIA, names=NAMES).efficacy().plot())
    frame = pd.DataFrame([EOLIA], columns=COUNTS).assign(better="lower")
    cures = rk.Names("ECMO", "usual care", outcome="cure", better="higher")
    stacked = pd.concat([rk.summarize(frame, names=each) for each in (NAMES, cures)])
    for result in rk.summarize(frame, names=names), stacked:
        assert "favours" not in "".join(words(rk.forest_plot(result)))
    assert words(rk.risk_difference(*EOLIA, names=NAMES).plot())[0] == "← favours ECMO"


def test_several_thresholds_add_a_last_axis():
    cases, limits = np.array([[1, 2, 3], [4, 5, 6]]), [0.3, 0.1, 0.2]
    summary = rk.proportion(cases, 20).summary(threshold=limits)
    exact = stats.beta(cases[..., None] + 0.5, 20.5 - cases[..., None])
    assert_allclose([summary.p_below, summary.p_above], [exact.cdf(limits), exact.sf(limits)])
    one = rk.risk_ratio(*EOLIA)
    assert one.summary(threshold=[1]).p_below.shape == (1,)
    assert isinstance(one.summary(threshold=np.array(1)).p_below, float)


def test_digits_round_only_the_printing():
    summary = rk.risk_ratio(*EOLIA, prior=SCEPTIC).summary(digits=3)
    assert "0.648 to 1.08\n" in str(summary) and summary.sentence.endswith(" 0.914.")
    assert summary.p_below == pytest.approx(BELOW_1, rel=1e-10)


@pytest.mark.parametrize(
    "value, digits, decimals, text",
    [
        (4e-7, 6, 6, "< 0.000001"),
        (1.26e-5, 3, 6, "0.000013"),
        (0.0123456789, 10, 6, "0.012346"),
        (1 - 4e-7, 10, 6, "> 0.999999"),
        (0.0996, 2, 2, "0.10"),
        (0.996, 2, None, "> 0.99"),
        (3e-30, 1, None, "3e-30"),
    ],
)
def test_probabilities_claim_no_more_digits_than_they_have(value, digits, decimals, text):
    assert format_probability(value, digits, decimals) == text


@pytest.mark.parametrize(
    "call, error, message",
    [
        (lambda d: d.summary(digits=0), ValueError, "digits .* got 0"),
        (lambda d: d.plot(digits=2.5), ValueError, "digits .* got 2.5"),
        (lambda d: d.summary(threshold=[]), ValueError, "threshold .* shape"),
        (lambda d: d.summary(threshold=[[1]]), ValueError, "threshold .* shape"),
        (lambda d: d.plot(threshold=[1, -1]), ValueError, "threshold .* got -1 at index 1"),
        (lambda d: d.named(("a", "b")), TypeError, "names must be like"),
        (lambda d: rk.Names("a", "a"), ValueError, "must differ"),
        (lambda d: rk.Names("a\nb"), ValueError, "exposed must be one line"),
        (lambda d: rk.Names(outcome=3), TypeError, "outcome must be text"),
        (
            lambda d: rk.compare_priors(*EOLIA, priors=PRIORS, measure="risk_difference"),
            ValueError,
            r"priors\['sceptic'\].*absolute_effect",
        ),
    ],
)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=message):
        call(rk.risk_ratio(*EOLIA))
    assert not plt.get_fignums()


@pytest.mark.parametrize("threshold, side", [(0.7, "<"), (1.1, ">")])
def test_the_shaded_area_is_the_printed_probability(threshold, side):
    posterior = rk.odds_ratio(*EOLIA, prior=rk.LogNormal(1, 0.5))
    ax, chance = posterior.plot(threshold=threshold), posterior.cdf(threshold)
    chance = chance if side == "<" else 1 - chance
    x, y = tagged(ax.collections, "shade")[0].get_paths()[0].vertices.T
    assert abs(np.diff(np.log(x)) @ (y[1:] + y[:-1]) / 2) == pytest.approx(chance, abs=0.002)
    assert f"P(odds ratio {side} {threshold}) = {chance:#.3g}" in legend(ax)


@pytest.mark.parametrize(
    "posterior",
    [
        rk.risk_ratio(*EOLIA, prior=SCEPTIC),
        rk.risk_ratio(8, 18198, 162, 18325, prior=rk.LogNormal(1, 0.35)),
        rk.odds_ratio(*EOLIA, prior=rk.LogNormal(1, 10)),
        rk.proportion(2, 200, prior=rk.Beta(30, 30)),
        rk.proportion(8, 18198, prior=rk.Beta(2, 5)),
    ],
)
def test_the_prior_is_drawn_whole(posterior):
    ax = posterior.plot()
    panel, (low, high) = [ax, *ax.child_axes][-1], posterior.prior.interval(0.99)
    x, y = panel.lines[0].get_data() if ax.child_axes else curve(ax, "prior")
    assert panel.get_xlim()[0] <= x[0] <= low and high <= x[-1] <= panel.get_xlim()[1]
    assert y.max() < panel.get_ylim()[1] and "likelihood" in legend(ax)


def test_a_likelihood_that_is_level_on_one_side_has_its_shape():
    ax = rk.odds_ratio(0, 30, 4, 25, prior=rk.LogNormal(1, 1)).plot()
    x, y = curve(ax, "likelihood, rescaled")
    exact = stats.nchypergeom_fisher.pmf(0, 55, 30, 4, x)
    assert_allclose(y / y[0], exact / exact[0], rtol=1e-4)
    assert exact[0] > 0.9 and exact[-1] < 0.01


def test_five_posteriors_are_told_apart_and_the_legend_hides_none():
    ax = None
    for sigma in 0.1, 0.2, 0.3, 0.5, 1:
        ax = rk.risk_ratio(*EOLIA, prior=rk.LogNormal(1, sigma)).plot(ax, label=str(sigma))
    ax.figure.draw_without_rendering()
    curves = tagged(ax.lines, "density")
    assert len({each.get_color() for each in curves}) == len(legend(ax)) == 5
    highest = max(ax.transData.transform(each.get_xydata())[:, 1].max() for each in curves)
    assert highest < ax.get_legend().get_window_extent().y0 and not ax.collections


def test_summarize_takes_a_prior_on_the_ratio_on_any_number_of_workers():
    frame = pd.DataFrame([EOLIA, *([k, 1100, 9, 90] for k in range(1030))], columns=COUNTS)
    options = {"prior": SCEPTIC, "threshold": [1, 0.8], "names": NAMES}
    result = rk.summarize(frame, **options)
    chances = result.loc[0, ["p_below", "p_below_1", "p_below_0.8", "p_above_0.8"]].tolist()
    assert_allclose(chances, [BELOW_1, BELOW_1, BELOW_08, 1 - BELOW_08], rtol=1e-10)
    assert result["prior"][0] == "LogNormal(1, 0.24)"
    assert result.equals(rk.summarize(frame, **options, workers=2))


def test_earlier_results_as_priors_are_described():
    priors = {
        "ratio": rk.risk_ratio(9, 30, 14, 30, prior=SCEPTIC),
        "risk": (rk.Beta(1, 1), rk.proportion(14, 30)),
        "mixed": rk.Mixture([rk.Beta(9, 11), rk.Beta(1, 1)], weights=[0.8, 0.2]),
    }
    stated = rk.compare_priors(*EOLIA, priors=priors)["posterior_prior"]
    assert "9/30" in stated[0] and "14/30" in stated[1] and "Beta(9, 11)" in stated[2]
    assert "<" not in "".join(stated)


@pytest.mark.parametrize("way", ["csv", "xlsx", "pickle"])
def test_a_comparison_shows_probabilities_wherever_it_goes(tmp_path, way):
    table = rk.compare_priors(*EOLIA, priors=PRIORS, threshold=[1, 0.8], names=NAMES)
    if way == "pickle":
        again = pickle.loads(pickle.dumps(table))
        assert str(again) == str(table)
    else:
        rk.write_table(table, tmp_path / f"table.{way}")
        again = rk.read_table(tmp_path / f"table.{way}")
    row = ["sceptic", "0.838 (0.648 to 1.08)", "0.914", "0.362", "LogNormal(1, 0.24)"]
    assert rk.report_table(again).iloc[1, :5].tolist() == row
    for text in str(table), table._repr_html_(), " ".join(words(rk.forest_plot(again))):
        assert text.count("44/124") == 1 and "0.914" in text and "0.362" in text
        assert "usual care" in text


def test_a_comparison_is_an_ordinary_frame_underneath():
    table = rk.compare_priors(*EOLIA, priors=PRIORS)
    assert table[list(COUNTS)].iloc[2].tolist() == list(EOLIA)
    assert "p_below" in str(table[["prior", "p_below"]])
    table["mine"] = 7
    assert "mine" in table._repr_html_()


def test_a_table_for_cures_gives_the_probability_of_more_cases():
    names = rk.Names(better="higher")
    table = rk.report_table(rk.compare_priors(*EOLIA, priors=PRIORS, names=names))
    assert table["P(ratio > 1)"][1] == f"{1 - BELOW_1:.3f}"


def test_the_command(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    options = "--prior lognormal:1,0.24 --threshold 1 --threshold 0.8 --exposed-name ECMO"
    options += " --outcome death --better lower --digits 2 --plot f.pdf"
    assert main(f"compare 44/124 57/125 {options}".split()) == 0
    assert "lower in the ECMO arm than in the control arm with probability 0.91." in (
        capsys.readouterr().out
    )
    assert main(f"compare 44/124 57/125 {options} --json".split()) == 0
    record = json.loads(capsys.readouterr().out)
    assert_allclose(record["p_below"], [BELOW_1, BELOW_08], rtol=1e-10)
    assert (record["threshold"], record["prior"]) == ([1, 0.8], "LogNormal(1, 0.24)")
    pd.DataFrame([EOLIA], columns=COUNTS).to_csv("in.csv", index=False)
    assert main(f"batch in.csv {options} --output out.csv".split()) == 0
    row = rk.read_table("out.csv").iloc[0]
    assert row["p_below_0.8"] == pytest.approx(BELOW_08, rel=1e-10) and "ECMO" in row["named_as"]


@pytest.mark.parametrize(
    "line, cause",
    [
        ("compare 2/20 3/11 --prior lognormal:1,0", "sigma must be positive"),
        ("compare 2/20 3/11 --prior lognormal:1,1 --measure risk-difference", "absolute_effect"),
        ("compare 2/20 3/11 --control-prior lognormal:1,1", "give it as --prior"),
        ("compare 2/20 3/11 --digits 0", "digits"),
        ("prevalence 4/90 --sensitivity 0.9 --specificity 1 --prior lognormal:1,1", "of a risk"),
    ],
)
def test_a_mistake_in_the_command_gets_one_line(capsys, line, cause):
    assert main(line.split()) == 2
    out, err = capsys.readouterr()
    assert not out and cause in err and len(err.splitlines()) == 1


@pytest.mark.parametrize("options", [{}, {"figsize": (3.5, 3), "layout": "constrained"}])
def test_the_name_of_the_axis_stays_on_the_page(options):
    figure, ax = plt.subplots(**options)
    rk.risk_ratio(*EOLIA, prior=SCEPTIC, names=NAMES).plot(ax, threshold=1, title="")
    figure.draw_without_rendering()
    box = ax.xaxis.label.get_window_extent()
    assert figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max)
    assert ax.get_xlabel().replace("\n", " ") == "risk ratio for death, ECMO over usual care"


@pytest.mark.parametrize(
    ("measure", "counts"),
    [
        (rk.risk_ratio, (0, 100, 0, 100)),
        (rk.odds_ratio, (3, 50, 0, 40)),
        (rk.rate_ratio, (2, 9, 0, 7)),
    ],
)
@pytest.mark.parametrize("prior", [None, True])
def test_a_heavy_tail_does_not_crush_an_efficacy(measure, counts, prior):
    efficacy = measure(*counts).efficacy()
    ax = efficacy.plot(prior=prior)
    (left, right), (low, high) = ax.get_xlim(), efficacy.ppf([0.25, 0.75])
    assert left < low and high < right and right - left < 10 * (high - low)
    assert efficacy.interval()[0] < left and [text.xy for text in ax.texts] == [(0, 0.5)]


def test_an_ordinary_efficacy_shows_its_whole_interval():
    efficacy = rk.risk_ratio(2, 20, 3, 11).efficacy()
    ax = efficacy.plot()
    assert ax.get_xlim()[0] < efficacy.interval()[0] and not ax.texts


def test_a_plot_refuses_a_prior_that_it_would_not_use():
    with pytest.raises(TypeError, match=r"prior must be True or False.*got Beta\(2, 9\)"):
        rk.proportion(3, 14).plot(prior=rk.Beta(2, 9))
