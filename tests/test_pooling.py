"""What users of `pool` see: its checks, notes, tables, plots and command."""

import copy
import json
import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special

import riskratio_kb as rk
from riskratio_kb.app.cli import main
from riskratio_kb.io.counts import COUNTS

BCG = rk.datasets.load("bcg")
BCG["zone"] = np.where(BCG.latitude < 30, "tropical", "temperate")
ARMS = pd.DataFrame({"cases": [23, 12, 19, 0, 39], "total": [107, 44, 51, 9, 139]})


def studies(*tables):
    return pd.DataFrame(tables, columns=COUNTS)


@pytest.fixture(scope="module")
def fit():
    return rk.pool(BCG, names=rk.Names("vaccine", "placebo", "tuberculosis", "lower"))


@pytest.fixture(scope="module")
def zones():
    return rk.pool(BCG, by="zone")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def test_other_layouts_of_the_counts_give_the_same_fit():
    x, n1, y, n2 = (BCG[name] for name in COUNTS)
    frame = pd.DataFrame({"a": x, "b": n1 - x, "c": y.astype(str) + "/" + n2.astype(str)})
    other = rk.pool(
        frame, exposed_cases="a", exposed_noncases="b", control_cases="c", heterogeneity=0
    )
    assert_allclose(other.effect.cdf(0.62), 0.4252481, atol=1e-7)


@pytest.mark.parametrize(
    "frame, options, message",
    [
        (BCG, {"measure": "risk_difference"}, "absolute_effect"),
        (BCG, {"prior": rk.Beta(1, 1)}, "prior must be on the typical risk ratio"),
        (BCG, {"prior": (rk.Beta(1, 1), rk.Beta(1, 1))}, "prior must be on the typical"),
        (ARMS, {"measure": "proportion", "prior": rk.Beta(1, 1)}, "typical odds"),
        (BCG, {"heterogeneity": 0.5}, "HalfNormal.* or 0 .* got 0.5"),
        (BCG, {"heterogeneity": False}, "heterogeneity must"),
        (BCG[:0], {}, "no rows"),
        (BCG.to_dict(), {}, "DataFrame"),
        (BCG, {"by": "place"}, "by: no column is called 'place'"),
        (BCG.assign(zone=[*"aabb", None, *"abababab"]), {"by": "zone"}, "row 5 .* no subgroup"),
        (BCG.assign(control_cases=[140, *BCG.control_cases[1:]]), {}, "Aronson 1948.* no table"),
        (ARMS, {"cases": "cases"}, "measure='proportion'"),
        (BCG, {"measure": "proportion", "exposed_cases": "year"}, "one arm"),
        (BCG, {"allow_sums": "no"}, "allow_sums must"),
        (pd.concat([BCG] * 77), {}, "at most 1,000 studies.* got 1,001"),
        (BCG.iloc[[0] * 20_001], {"heterogeneity": 0}, "20,000 with one common effect"),
    ],
)
def test_bad_input_is_named(frame, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        rk.pool(frame, **options)


def test_a_sum_stops_the_fit_unless_it_is_allowed():
    frame = studies((12, 310, 25, 305), (40, 820, 61, 811), (7, 150, 9, 160), (59, 1280, 95, 1276))
    with pytest.raises(ValueError, match="row 4 of 4 .*sum of the 3 rows above.*allow_sums"):
        rk.pool(frame)
    assert rk.pool(frame, allow_sums=True).studies.shape == (4,)
    assert rk.pool(studies((1, 5, 1, 5), (0, 5, 1, 5), (1, 10, 2, 10))).studies.shape == (3,)


def test_a_sum_is_found_among_the_scattered_rows_of_a_subgroup():
    total = BCG[BCG.zone == "tropical"][list(COUNTS)].sum().to_dict()
    frame = pd.concat([BCG, pd.DataFrame([total | {"study": "Tropics", "zone": "tropical"}])])
    with pytest.warns(rk.NotComputedWarning, match="Tropics.* in its subgroup"):
        assert list(rk.pool(frame, by="zone")) == ["temperate"]


def test_what_has_no_answer_says_so():
    with pytest.raises(ValueError, match="proportion has no such value"):
        rk.pool(ARMS, measure="proportion").bayes_factor()
    with pytest.raises(ValueError, match="no heterogeneity to plot"):
        rk.pool(BCG, heterogeneity=0).plot_heterogeneity()
    with pytest.raises(ValueError, match="2 to 1,000 studies; got 1"):
        rk.pool(BCG[:1]).leave_one_out()


@pytest.mark.parametrize(
    "twin", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)
def test_results_are_copied_whole(fit, zones, twin):
    assert str(twin(fit).summary()) == str(twin(fit.summary())) == str(fit.summary())
    ratio = zones.compare("tropical", "temperate")
    assert twin(zones).compare("tropical", "temperate").sf(1) == twin(ratio).sf(1) == ratio.sf(1)


def test_subgroups_are_fits_of_their_own_rows(zones):
    assert list(zones) == ["temperate", "tropical"] and "polar" not in zones
    assert zones["tropical"].effect.sf(1) == rk.pool(BCG[BCG.latitude < 30]).effect.sf(1)
    with pytest.raises(KeyError, match="'temperate', 'tropical'"):
        zones.compare("polar", "tropical")


def test_the_summary_of_subgroups_ends_with_the_overall_fit(zones):
    summary = zones.summary(threshold=0.5, digits=4)
    assert_allclose(summary.overall.effect.p_below, 0.5524129, atol=1e-7)
    assert summary.table[-4][0] == "overall (13 studies)" and summary.table[-3][3] == "0.5524"
    outcomes = pd.concat([BCG[:3].assign(o="a"), BCG[:3].assign(o="b", exposed_cases=1)])
    assert "overall" not in str(rk.pool(outcomes, by="o", heterogeneity=0))


@pytest.mark.parametrize(
    "frame, options",
    [
        (studies((0, 9, 3, 9), (10**6, 10**8, 2 * 10**6, 10**8)), {"heterogeneity": 0}),
        (studies((20, 20, 20, 20), (9, 10, 10, 10)), {"heterogeneity": 0}),
        (studies((1, 30, 6, 30), (90, 900, 80, 900)), {"measure": "odds_ratio"}),
        (ARMS[2:4], {"measure": "proportion"}),
    ],
)
def test_the_chance_of_a_difference_is_the_mean_of_a_cdf(frame, options):
    groups = rk.pool(frame.assign(g=[1, 2]), by="g", **options)
    z = np.linspace(-6, 6, 2401)
    chances = groups[1].effect.cdf(groups[2].effect.ppf(special.ndtr(z)))
    expected = np.average(chances, weights=np.exp(-(z**2) / 2))
    found = [groups.compare(1, 2).cdf(1), groups.compare(2, 1).sf(1)]
    assert_allclose(found, expected, rtol=0, atol=1e-7)


def test_the_moments_of_a_difference_agree_with_its_quantiles(zones):
    ratio, z = zones.compare("temperate", "tropical"), np.linspace(-6, 6, 241)
    values, weights = ratio.ppf(special.ndtr(z)), np.exp(-(z**2) / 2)
    assert_allclose(ratio.mean(), np.average(values, weights=weights), rtol=1e-6)
    assert_allclose(ratio.var(), np.cov(values, aweights=weights, ddof=0), rtol=1e-3)


def test_the_summary_has_the_numbers_of_the_distributions(fit):
    summary = fit.summary(0.9, [1, 0.5])
    assert_allclose(
        [summary.effect.p_below[1], summary.new_study.p_below[0]], [0.5524129, 0.8852107], atol=1e-7
    )
    tau = summary.heterogeneity
    assert_allclose([tau.lower, tau.upper], fit.heterogeneity.interval(0.9), rtol=1e-12)
    for words in "vaccine over placebo", "HalfNormal(0.5)", "LogNormal(1, 2)", "new study":
        assert words in str(summary) and words in summary._repr_html_()


def test_a_tiny_probability_is_not_printed_beyond_its_accuracy():
    common = rk.pool(BCG, heterogeneity=0)
    assert "< 0.000001" in str(common.summary()) and "< 0.000001" in str(common.effect.summary())


@pytest.mark.parametrize(
    "frame, start",
    [
        (BCG, ""),
        (BCG[:3], "Driven by the prior"),
        (studies(*[(1, 900 + i, 0, 500) for i in range(15)]), "Driven by the prior"),
        (
            studies((900, 10**5, 10**4, 10**5), (10**4, 10**5, 90, 10**5), (500, 9000, 500, 9001)),
            "The data contradict",
        ),
    ],
)
def test_the_note_on_the_heterogeneity(frame, start):
    note = rk.pool(frame, measure="odds_ratio").summary().heterogeneity.note
    assert note.startswith(start) and bool(note) == bool(start)


@pytest.mark.parametrize("tau", [0, None])
@pytest.mark.parametrize(
    "frame, prior, words",
    [
        (studies((0, 50, 0, 9), (0, 70, 0, 8)), rk.LogNormal(0.5, 0.2), "Prior only"),
        (studies((0, 50, 4, 50), (0, 70, 2, 80)), None, "one side only"),
        (BCG[:4], rk.LogNormal(5, 0.2), "contradict the prior: the pooled"),
        (BCG[:1], rk.LogNormal(0.8, 0.2), "clearly different interval"),
    ],
)
def test_the_note_on_the_effect(frame, prior, words, tau):
    pooled = rk.pool(frame, prior=prior, heterogeneity=tau)
    assert words in pooled.summary().notes[0] and words in pooled.effect.summary().note
    assert bool(pooled.summary().sentences) == (words != "Prior only")


def test_a_subgroup_without_cases_is_not_said_to_differ():
    frame = studies((0, 50, 0, 50), (2, 500, 90, 500)).assign(g=["a", "b"])
    assert "cannot tell 'a' and 'b' apart" in str(rk.pool(frame, by="g", heterogeneity=0).summary())


@pytest.mark.parametrize(
    "frame, options",
    [
        (BCG[3:8], {}),
        (rk.datasets.load("magnesium")[11:], {"measure": "odds_ratio", "heterogeneity": 0}),
        (
            studies((9, 10, 10, 10), (20, 20, 20, 20), (0, 5, 0, 5), (3, 9, 5, 9)),
            {"heterogeneity": 0},
        ),
        (ARMS[:3], {"measure": "proportion"}),
    ],
)
def test_leaving_one_out_equals_pooling_the_rest(frame, options):
    table = rk.pool(frame, **options).leave_one_out(threshold=0.5)
    for index, row in table.iterrows():
        rest = rk.pool(frame.drop(index), **options)
        found = [
            *rest.effect.cdf([row["lower"], row["median"], row["upper"]]),
            rest.effect.cdf(0.5),
        ]
        expected = [0.025, 0.5, 0.975, row["p_below"]]
        if rest.heterogeneity:
            found += [
                rest.new_study.sf(row["new_study_upper"]),
                rest.heterogeneity.cdf(row["heterogeneity"]),
            ]
            expected += [0.025, 0.5]
        assert_allclose(found, expected, rtol=0, atol=1e-7)


def test_the_forest_plot_draws_the_fit(fit):
    ax = fit.plot()
    squares = [line for line in ax.lines if line.get_marker() == "s"]
    areas = np.array([line.get_markersize() ** 2 for line in squares])
    assert_allclose(areas / areas.sum(), fit.table()["weight"][:13])
    assert_allclose([line.get_xdata()[0] for line in squares], rk.summarize(BCG)["median"])
    dots = [line.get_xdata()[0] for line in ax.lines if line.get_marker() == "o"]
    assert_allclose(dots, fit.studies.median())
    assert_allclose(ax.lines[-1].get_xdata(), fit.new_study.interval())
    texts = " ".join(text.get_text() for text in ax.texts)
    assert all(words in texts for words in ("favours vaccine", "Placebo", "HalfNormal(0.5)"))


def test_a_study_without_cases_has_no_square_and_no_weight():
    pooled = rk.pool(studies((0, 9, 0, 9), (0, 9, 3, 9), (4, 20, 8, 20)), heterogeneity=0)
    faces = [line.get_mfc() for line in pooled.plot().lines if line.get_marker() == "s"]
    assert len(faces) == 2 and faces[0] == "white" != faces[1]
    assert pooled.table()["weight"][0] == 0 < pooled.table()["weight"][1]


def test_a_users_text_stays_text():
    text = r"$\oops$ <b>"
    frame, names = BCG[:3].assign(study=text, zone=[text, text, "b"]), rk.Names(text, outcome=text)
    groups = rk.pool(frame, by="zone", names=names, label="study")
    assert "$ <b>" not in groups.summary()._repr_html_()
    for ax in groups.plot(shrunken=False), groups[text].plot_heterogeneity():
        ax.figure.canvas.draw()


def test_the_command_saves_rows_that_keep_their_meaning(tmp_path, capsys, zones):
    BCG.to_csv(source := tmp_path / "bcg.csv", index=False)
    output, plot = tmp_path / "out.xlsx", tmp_path / "forest.pdf"
    words = ["pool", source, "--by", "ZONE", "--json", "--output", output, "--plot", plot]
    assert main(list(map(str, words))) == 0 and plot.read_bytes().startswith(b"%PDF")
    record, saved = json.loads(capsys.readouterr().out), rk.read_table(output)
    chance = zones.compare("temperate", "tropical").cdf(1)
    assert_allclose(
        [record["differences"][0]["ratio"]["p_below"], saved["p_below"].iloc[-1]], chance
    )
    assert record["subgroups"]["tropical"]["heterogeneity_prior"] == "HalfNormal(0.5)"
    pooled = saved[saved["quantity"] == "pooled"]
    assert_allclose(pooled["median"], [each.effect.median() for each in zones.values()])
    assert pooled["prior"].str.contains("HalfNormal").all() and saved["prior"].notna().all()
    assert saved["exposed_total"].sum() == BCG["exposed_total"].sum()


@pytest.mark.parametrize("text", ["Cases,Total\n2,20\n9,30\n", "id,cases\na,2/20\nb,9/30\n"])
def test_the_command_pools_proportions(tmp_path, capsys, text):
    (source := tmp_path / "arms.csv").write_text(text)
    assert main(["pool", str(source), "--measure=proportion", "--heterogeneity=0", "--json"]) == 0
    summed = rk.pool(
        pd.DataFrame({"cases": [11], "total": [50]}), measure="proportion", heterogeneity=0
    )
    assert_allclose(json.loads(capsys.readouterr().out)["effect"]["median"], summed.effect.median())


@pytest.mark.parametrize(
    "words, message",
    [
        ([], "--allow-sums"),
        (["--heterogeneity", "0.5"], "halfnormal:SCALE"),
        (["--prior", "jeffreys"], "lognormal:1,0.5"),
        (["--measure", "risk-difference"], "absolute_effect"),
        (["--allow-sums", "--level", "95"], "level must"),
        (["--output", "in.csv"], "is the input file"),
    ],
)
def test_the_command_writes_nothing_after_a_mistake(tmp_path, monkeypatch, capsys, words, message):
    monkeypatch.chdir(tmp_path)
    studies(*BCG[list(COUNTS)].to_numpy(), BCG[list(COUNTS)].sum().to_numpy()).to_csv("in.csv")
    assert main(["pool", "in.csv", "--plot", "forest.png", *words]) == 2
    printed = capsys.readouterr()
    assert message in printed.err and not printed.out
    assert [path.name for path in tmp_path.iterdir()] == ["in.csv"]


@pytest.mark.parametrize("heterogeneity", [rk.HalfNormal(0.5), 0])
def test_studies_can_be_picked_out(heterogeneity):
    studies = rk.pool(BCG[:4], heterogeneity=heterogeneity, names=rk.Names(outcome="TB")).studies
    assert len(studies) == 4
    assert_allclose([each.median() for each in studies], studies.median(), rtol=1e-9)
    assert_allclose(studies[1:][[2, 0]].mean(), studies.mean()[[3, 1]], rtol=1e-9)
    last = pickle.loads(pickle.dumps(studies[-1]))
    assert "in study 4" in str(last.summary()) and "TB" in last.summary().sentence
    assert_allclose(rk.risk_ratio(0, 0, 0, 0, prior=last).cdf(0.3), studies.cdf(0.3)[3], atol=1e-7)
    plt.close(last.plot().figure)
    with pytest.raises(IndexError, match="among 4 studies; got 4"):
        studies[4]
    with pytest.raises(TypeError, match="one distribution"):
        last[0]


def test_single_arms_without_their_measure_are_pointed_to_it(tmp_path, capsys):
    for analyse in (rk.pool, rk.summarize):
        with pytest.raises(ValueError, match="the measure is 'proportion'"):
            analyse(ARMS)
    ARMS.to_csv(path := tmp_path / "arms.csv", index=False)
    for command in ("pool", "batch"):
        assert main([command, str(path)]) == 2
        assert "the measure is 'proportion'" in capsys.readouterr().err


def test_a_summary_keeps_a_bound_on_one_line():
    for letters in range(1, 12):
        fit = rk.pool(BCG[:4], heterogeneity=0, names=rk.Names(outcome="x" * (letters + 6)))
        assert "probability > 0.999" in " ".join(str(fit.summary()).split())
        assert ">\n" not in str(fit.summary())


def test_a_fits_switches_are_checked():
    with pytest.raises(TypeError, match="log must be True or False"):
        rk.pool(BCG[:2]).bayes_factor(log="no")
    with pytest.raises(TypeError, match="shrunken must be True or False"):
        rk.pool(BCG[:2]).plot(shrunken="no")


def test_a_fits_tables_are_drawn_as_what_they_are():
    fit = rk.pool(ARMS, measure="proportion", names=rk.Names(outcome="response"))
    assert rk.forest_plot(fit.leave_one_out()).get_xlabel().startswith("Risk of response")
    for measure in (None, "proportion"):
        with pytest.raises(ValueError, match="mixes the measures 'proportion', 'heterogeneity'"):
            rk.forest_plot(fit.table(), measure=measure)
    plt.close("all")


def test_a_total_that_no_longer_adds_up_is_refused():
    total = pd.DataFrame([ARMS.sum().to_dict() | {"study": "Total"}])
    stale = pd.concat([ARMS.assign(study=list("abcde")).drop(1), total])
    with pytest.raises(ValueError, match=r"row 5 of 5 \('Total'\) is named as a total"):
        rk.pool(stale, measure="proportion")
    assert len(rk.pool(stale, measure="proportion", allow_sums=True).studies) == 5
