"""Nobody is counted twice unasked, and a coincidence blocks nobody."""

import json

import numpy as np
import pandas as pd
import pytest

import riskratio_kb as rk
from riskratio_kb.app.cli import main
from riskratio_kb.io.counts import COUNTS
from riskratio_kb.io.reshaping import pair_arms
from riskratio_kb.io.studies import read_studies
from riskratio_kb.io.sums import sum_rows

BCG = rk.datasets.load("bcg")
PINE, OAK, ELM = (9, 84, 17, 81), (5, 41, 8, 43), (21, 203, 30, 197)


def frame_of(*tables, **others):
    columns = COUNTS if len(tables[0]) == 4 else ["cases", "total"]
    return pd.DataFrame(tables, columns=columns).assign(**others)


def read(frame, **options):
    names = COUNTS if "control_cases" in frame else ["cases", "total"]
    return read_studies(frame, {name: name for name in names}, **options)


def tables(frame, **options):
    return [tuple(row) for row in read(frame, **options).groups[None].tables.tolist()]


DOSES = frame_of(PINE, OAK, (7, 86, 17, 81), study=["Pine", "Oak", "Pine"], dose=[10, 10, 20])
TRIALS = frame_of(PINE, OAK, ELM, study=["Pine", "Oak", "Elm"])
RASH = TRIALS.assign(exposed_cases=[30, 12, 55], control_cases=[11, 6, 41])
OUTCOMES = pd.concat([TRIALS.assign(what="death"), RASH.assign(what="rash")])
ARMS = pd.DataFrame(
    [("Pine", "low", 9, 84), ("Oak", "placebo", 8, 43), ("Pine", "placebo", 17, 81)]
    + [("Oak", "high", 5, 41), ("Pine", "high", 7, 86)],
    columns=["study", "arm", "cases", "total"],
)


@pytest.mark.parametrize(
    "names",
    [["Pine", "Oak", "Pine"], ["Pine ", "Oak", "pine"], ["Pine 2015a", "Oak 2011", "Pine 2015b"]]
    + [["Pine (low dose)", "Oak", "Pine (high dose)"], ["Pine 10 mg", "Oak", "Pine 20 mg"], None],
)
def test_a_shared_control_arm_stops_the_fit_until_it_is_merged(names):
    frame = DOSES.assign(study=names) if names else DOSES[list(COUNTS)]
    with pytest.raises(ValueError, match=r'rows 1, 3 of 3 .*same control arm.*repeated="merge"'):
        rk.pool(frame)
    assert tables(frame, repeated="merge") == [(16, 170, 17, 81), OAK]
    assert len(tables(frame, repeated="separate")) == 3


def test_merging_gives_the_fit_of_the_summed_arms():
    merged, summed = rk.pool(DOSES, repeated="merge"), rk.pool(frame_of((16, 170, 17, 81), OAK))
    assert merged.effect.cdf(1) == summed.effect.cdf(1)
    assert list(merged.leave_one_out().index) == [0, 1]


def test_a_shared_exposed_arm_and_both_at_once():
    frame = frame_of(PINE, (9, 84, 12, 79), study="Pine")
    with pytest.raises(ValueError, match="same exposed arm"):
        rk.pool(frame)
    assert tables(frame, repeated="merge") == [(9, 84, 29, 160)]
    for n in 84, 86:
        both = frame_of(PINE, (9, 84, 12, 81), (7, n, 17, 81), (7, n, 12, 81), study="Pine")
        assert tables(both, repeated="merge") == [(16, 84 + n, 29, 162)]


def test_equal_rows_are_merged_only_if_they_are_different_arms():
    twins = frame_of(PINE, PINE, study="Pine")
    assert tables(twins.assign(dose=[10, 20]), repeated="merge") == [(18, 168, 17, 81)]
    for frame in twins, pd.concat([DOSES, DOSES]), pd.concat([DOSES, DOSES])[list(COUNTS)]:
        with pytest.raises(ValueError, match="same counts"):
            tables(frame, repeated="merge")


@pytest.mark.parametrize("repeated", [None, "merge"])
@pytest.mark.parametrize(
    "frame, message",
    [
        (pd.concat([BCG, BCG]), "rows 1, 14 of 26 .*Aronson.*entered twice"),
        (pd.concat([BCG, BCG])[list(COUNTS)], "rows 1, 14 of 26 .*entered twice"),
        (pd.concat([BCG, BCG[3:4].assign(study="Hart")]), "rows 4, 14 of 14 .*entered twice"),
        (frame_of(*[(3, 20, 5, 20), (4, 50, 9, 50), (8, 100, 9, 100)] * 2), "entered twice"),
        (OUTCOMES, "rows 1, 4 of 6 .*several outcomes.*by='what'"),
        (OUTCOMES.assign(study=OUTCOMES.what + " in " + OUTCOMES.study), "outcomes.*by='what'"),
        (OUTCOMES.drop(columns="study"), "several outcomes.*by='what'"),
        (OUTCOMES.assign(exposed_total=[84, 41, 203, 82, 40, 199]), "outcomes.*by='what'"),
        (frame_of(PINE, (4, 60, 17, 81), study="Pine", outcome=["a", "b"]), "by='outcome'"),
        (frame_of(PINE, (17, 81, 20, 90), study="Pine"), "both as exposed and as control"),
    ],
)
def test_what_cannot_be_merged_is_refused(frame, message, repeated):
    with pytest.raises(ValueError, match=message):
        rk.pool(frame, repeated=repeated)


@pytest.mark.parametrize(
    "frame",
    [
        rk.datasets.load("magnesium").drop(columns="year"),
        frame_of(PINE, OAK, study="Smith"),
        frame_of((3, 50, 6, 50), (4, 50, 6, 50), study="Smith", year=[1999, 2004]),
        frame_of((3, 50, 6, 50), (4, 50, 9, 50), study=["Smith 2001a", "Smith 2001b"]),
        frame_of(PINE, (7, 86, 17, 81), OAK, study=["Pine", "Fir", "Oak"]),
        frame_of((2, 30, 2, 30), (2, 30, 2, 30), OAK, study=["Pine", "Fir", "Oak"]),
        frame_of(*[(1, 1, 0, 2)] * 90, *[(0, 1, 1, 2)] * 40, study="Pine"),
        frame_of(*[(4, 5, 5, 5)] * 17, *[(5, 5, 4, 5)] * 9, sex=["f", "m"] * 13),
        frame_of(*[(k % 4, 40, k % 3, 40) for k in range(24)], study="Pine", centre=range(24)),
        frame_of(*[(35 + k % 4, 40, 28 + k % 4, 40) for k in range(32)]),
        frame_of(*[(5000, 50000, 5000, 50000)] * 4),
        frame_of((1, 20), (2, 30), (2, 50), (5, 100)),
        frame_of((4, 37), (4, 37), (9, 52), study=["Pine", "Fir", "Oak"]),
        frame_of((4, 37), (6, 45), (9, 52), study=["Pine", "Pine", "Oak"], group=[*"mfm"]),
    ],
)
def test_namesakes_matched_sets_and_coincidences_pass(frame):
    assert len(tables(frame)) == len(tables(frame, repeated="merge")) == len(frame)


def test_single_arms():
    twice = frame_of((17, 81), (8, 43), (17, 81), study=["Pine", "Oak", "Pine"])
    with pytest.raises(ValueError, match="rows 1, 3 of 3 .*same counts"):
        rk.pool(twice, measure="proportion")
    assert tables(twice, repeated="merge") == [(17, 81), (8, 43)]
    with pytest.raises(ValueError, match="several outcomes"):
        tables(twice.assign(cases=[17, 8, 30]), repeated="merge")


def test_subgroups_that_share_subjects_are_fitted_but_not_compared():
    others = frame_of((4, 66, 9, 71), study="Ash", what="fever")
    fits = rk.pool(pd.concat([OUTCOMES, others]), by="what", heterogeneity=0)
    assert fits.overlaps == (frozenset({"death", "rash"}),)
    assert fits["rash"].effect.cdf(1) == rk.pool(RASH, heterogeneity=0).effect.cdf(1)
    with pytest.raises(ValueError, match="share subjects"):
        fits.compare("rash", "death")
    summary = fits.summary()
    assert list(summary.differences) == [("death", "fever"), ("rash", "fever")]
    assert "share subjects" in str(summary)
    assert read(DOSES, by="dose", repeated="merge").overlaps == (frozenset({10, 20}),)
    assert not read(OUTCOMES, by="what", repeated="separate").overlaps


def test_a_refused_subgroup_does_not_hide_the_overlap_of_the_others():
    frame = pd.concat([OUTCOMES, frame_of(PINE, PINE, study="Pine", what="fever")])
    found = read(frame, by="what")
    assert list(found.failures) == ["fever"] and found.overlaps == (frozenset({"death", "rash"}),)


def test_an_error_names_its_subgroup_and_the_limit_is_for_each():
    with pytest.warns(rk.NotComputedWarning, match="'zone'.*In 'north', rows 1, 3 of 3"):
        rk.pool(DOSES.assign(zone=["north", "south", "north"]), by="zone")
    many = frame_of(*[(1, 2, 0, 2)] * 1500)
    assert len(read(many.assign(zone=[1, 2] * 750), by="zone").groups) == 2
    assert "at most 1,000" in read(many.assign(zone=[1, 2, 2, 2] * 375), by="zone").failures[2]
    with pytest.raises(ValueError, match="subgroup 2 of 'zone': .*at most 1,000"):
        rk.pool(many.assign(zone=2), by="zone")


@pytest.mark.parametrize(
    "zones, message",
    [(["a", "NA", "a"], "row 2 .*'NA' marks a missing"), (["a", "b", " A"], "as 'a', ' A'")],
)
def test_subgroups_must_be_spelt_out(zones, message):
    with pytest.raises(ValueError, match=message):
        rk.pool(TRIALS.assign(zone=zones), by="zone")


@pytest.mark.parametrize("dropped", [0, 7])
@pytest.mark.parametrize(
    "label",
    ["TOTAL", "Total (95% CI)", "Pooled", "All studies", "All 13 trials", "Overall (I² = 92%)"]
    + ["Subtotal", "Grand total:", "Random effects model", "Combined", "Summary", "Gesamt"],
)
def test_a_total_that_no_longer_adds_up(label, dropped):
    total = pd.DataFrame([BCG[list(COUNTS)].sum().to_dict() | {"study": label}])
    with pytest.raises(ValueError, match="row 13 of 13 .* is named as a total"):
        rk.pool(pd.concat([BCG.drop(dropped), total]))


def test_a_trial_may_be_called_total():
    assert len(tables(BCG.drop(columns="year").replace({"Rosenthal et al": "TOTAL"}))) == 13


def test_round_totals_do_not_add_up_by_accident():
    rng = np.random.default_rng(2)
    for totals in [20, 30, 50, 100], [50, 50, 100], [100, 100, 200, 400], [25, 25, 50, 100]:
        for cases in rng.binomial(totals, 0.1, (100, len(totals))):
            assert not sum_rows(np.column_stack([cases, totals]).astype(float))


def test_arms_are_paired():
    paired = pair_arms(ARMS.assign(zone=[*"nsnsn"], note=[*"abcde"]), control="placebo")
    assert paired.values.tolist() == [["Pine", "n", 16, 170, 17, 81], ["Oak", "s", *OAK]]
    high = pair_arms(ARMS, control="placebo", exposed="high")
    assert high.values.tolist() == [["Pine", 7, 86, 17, 81], ["Oak", *OAK]]


@pytest.mark.parametrize(
    "frame, options, message",
    [
        (ARMS.drop(1), {}, "no control arm in 'Oak'"),
        (ARMS, {"exposed": ["low"]}, "no exposed arm in 'Oak'"),
        (ARMS, {"exposed": ["high", "Low"]}, "no arm is called 'Low'"),
        (ARMS, {"exposed": "placebo"}, "must differ"),
        (pd.concat([ARMS, ARMS]), {}, "'Pine' has the arm 'low' more than once"),
        (ARMS.assign(cases=[9, 8, "NR", 5, 7]), {}, "row 3 of 5.*'NR'"),
        (ARMS.assign(study=["Pine", None, *"abc"]), {}, "row 2 of 5: study is blank"),
    ],
)
def test_arms_that_cannot_be_paired(frame, options, message):
    with pytest.raises(ValueError, match=message):
        pair_arms(frame, control="placebo", **options)


@pytest.mark.parametrize("measure", ["risk_ratio", "proportion"])
@pytest.mark.parametrize(
    "frame",
    [ARMS, ARMS.drop(columns="study"), ARMS.rename(columns={"arm": "given"})]
    + [ARMS.replace("placebo", "aspirin")],
)
def test_the_arms_of_a_trial_are_not_pooled_together(frame, measure):
    with pytest.raises(ValueError, match="one row an arm.*pair_arms"):
        rk.pool(frame, measure=measure)


def test_the_command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    DOSES.to_csv("doses.csv", index=False)
    OUTCOMES.to_csv("outcomes.csv", index=False)
    ARMS.to_csv("arms.csv", index=False)
    ARMS.assign(arm=[1, 0, 0, 2, 2]).to_csv("coded.csv", index=False)
    for words, advice in [
        ("doses.csv", "--repeated merge"),
        ("outcomes.csv", "--by 'what'"),
        ("arms.csv", "--total 'total' --control 'placebo'"),
        ("arms.csv --measure proportion", "--control 'placebo'"),
        ("arms.csv --arm arm", "need --control"),
    ]:
        assert main(["pool", *words.split()]) == 2
        assert advice in capsys.readouterr().err
    expected = rk.pool(frame_of((16, 170, 17, 81), OAK), heterogeneity=0).effect.median()
    for words in (
        "doses.csv --repeated merge",
        "arms.csv --control placebo",
        "coded.csv --control 0",
    ):
        assert main(["pool", *words.split(), "--heterogeneity=0", "--json"]) == 0
        assert json.loads(capsys.readouterr().out)["effect"]["median"] == pytest.approx(expected)


def test_reported_ratios_of_few_cases_may_agree_by_chance():
    def pool(rows):
        frame = pd.DataFrame(rows, columns=["hr", "low", "high"])
        return rk.pool(frame, measure="hazard_ratio", estimate="hr", lower="low", upper="high")

    small = [(0.5, 0.045, 5.514), (0.667, 0.111, 3.99), (0.25, 0.028, 2.237)]
    large = [(0.81, 0.66, 0.99), (0.7, 0.5, 0.98), (0.9, 0.75, 1.08)]
    assert pool([*small, small[0], small[0], small[1]]).studies.shape == (6,)
    for rows in small * 2, [*large, large[0]]:
        with pytest.raises(ValueError, match="seem to report on the same subjects"):
            pool(rows)


def test_another_study_with_the_same_arm_does_not_excuse_two_doses():
    arms = (5, 50, 0, 20), (7, 48, 0, 20), (9, 90, 0, 20), OAK, ELM
    frame = frame_of(*arms, study=list("AABCD"), dose=[1, 2, 2, 4, 9])
    with pytest.raises(ValueError, match=r"row 2 of 5 \('A'\) is merged with an arm"):
        rk.pool(frame, moderators=["dose"], repeated="merge")
