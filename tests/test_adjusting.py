"""The adjusted risk ratio: against independent values, under changes of form, and on bad input."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

import riskratio_kb as rk
from riskratio_kb.adjusting.covariates import strata_in
from riskratio_kb.adjusting.model import standardised
from riskratio_kb.adjusting.posterior import QUANTITIES, Posterior, blocks_of, peak_of, share_apart
from riskratio_kb.io.counts import COUNTS

LABELS = {"group": "drug", "exposed": 1, "outcome": "ill", "case": 1}
LEVELS = np.array([0.025, 0.25, 0.5, 0.75, 0.975])


def study(size=400, seed=3):
    """Return subjects among whom the old are more often treated, and more often ill."""
    rng = np.random.default_rng(seed)
    age, ward = rng.integers(30, 90, size), rng.choice(["east", "north", "west"], size)
    drug = rng.random(size) < special.expit((age - 60) / 20)
    ill = rng.random(size) < special.expit((age - 70) / 15 + 0.5 * (ward == "west") - 0.6 * drug)
    return pd.DataFrame({"age": age, "ward": ward, "drug": 1 * drug, "ill": 1 * ill})


def adjust(frame, covariates=("age", "ward"), **options):
    return rk.adjust(frame, **(LABELS | options), covariates=covariates, rng=1)


def tables(*rows, **columns):
    return pd.DataFrame(rows, columns=COUNTS).assign(**columns)


@pytest.fixture(scope="module")
def result():
    return adjust(study())


def assert_matches(distribution, values, weights):
    """Compare quantiles with a weighted grid, within four errors of 4,000 draws."""
    shares = [weights[values < point].sum() / weights.sum() for point in distribution.ppf(LEVELS)]
    assert (abs(shares - LEVELS) < 4 * np.sqrt(LEVELS * (1 - LEVELS) / 4000)).all(), shares


@pytest.mark.parametrize(
    "table", [(12, 90, 25, 85), (0, 30, 7, 30), (20, 20, 0, 20), (299_995, 300_000, 9_990, 10_000)]
)
def test_one_table_gives_the_posterior_of_a_grid(table):
    x, n1, y, n2 = table
    found = rk.adjust(tables(table), rng=2)
    centres = special.logit([(x + 0.5) / (n1 + 1), (y + 0.5) / (n2 + 1)])
    line = np.sinh(np.linspace(-3, 3, 1501))
    t1, t2 = centres[0] + line[:, None], centres[1] + line
    p1, p2 = np.broadcast_arrays(special.expit(t1), special.expit(t2))
    weights = stats.binom.pmf(x, n1, p1[:, :1]) * stats.binom.pmf(y, n2, p2[:1])
    weights *= np.exp(-(((t1 + t2) / 10) ** 2) / 2 - ((t1 - t2) / 2) ** 2 / 2)
    weights *= np.outer(np.gradient(line), np.gradient(line))
    for name, values in zip(QUANTITIES, [p1 / p2, p1 - p2, np.exp(t1 - t2), p1, p2], strict=True):
        assert_matches(getattr(found, name), values, weights)


def test_clusters_give_the_posterior_of_importance_sampling():
    cases, rng = np.array([2, 7, 4, 9, 3]), np.random.default_rng(1)
    rows = [(x, 15, 0, 0) for x in cases[:3]] + [(0, 0, y, 15) for y in cases[3:]]
    found = rk.adjust(tables(*rows, clinic=[*"abcde"]), cluster="clinic", rng=1)
    guess = stats.t(5, [[-0.6], [-0.4]], [[0.7], [1.1]])
    (c, e), tau = (drawn := guess.rvs((2, 60_000), rng)), abs(rng.normal(size=60_000))
    weights = stats.norm.pdf(c, 0, 5) * stats.norm.pdf(e, 0, 2) / guess.pdf(drawn).prod(axis=0)
    z = np.linspace(-5, 5, 41)[:, None]
    shares = special.softmax(-(z[:, 0] ** 2) / 2)
    risks = [special.expit(c + u * e + tau * z) for u in (0.5, -0.5)]
    for x, arm in zip(cases, [0, 0, 0, 1, 1], strict=True):
        weights *= shares @ (risks[arm] ** x * (1 - risks[arm]) ** (15 - x))
    assert_matches(found.risk_ratio, (shares @ risks[0]) / (shares @ risks[1]), weights)
    assert_matches(found.draws.distribution("heterogeneity"), tau, weights)


@pytest.mark.parametrize("prior", [rk.LogNormal(1, 0.2), rk.LogNormal(2, 0.05)])
def test_a_prior_on_the_ratio_gives_what_it_gives_for_one_table(prior):
    table = (60, 400, 95, 410)
    found, exact = rk.adjust(tables(table), prior=prior, rng=1), rk.risk_ratio(*table, prior=prior)
    assert_allclose(exact.cdf(found.risk_ratio.ppf(LEVELS)), LEVELS, atol=0.03)


def test_the_verdict_on_a_narrow_prior_does_not_depend_on_the_seed():
    frame = tables((60, 200, 60, 200))  # the log ratio is 0, with a standard error of 0.15
    for seed in range(4):
        for median, contradicted in (0.5, True), (0.85, False):
            found = rk.adjust(frame, prior=rk.LogNormal(median, 0.02), rng=seed)
            assert ("contradict" in found.risk_ratio.summary().note) == contradicted


def test_a_narrow_prior_holds_the_standardised_ratio_and_not_a_coefficient():
    found = adjust(study(), prior=rk.LogNormal(0.5, 0.02))
    assert_allclose(found.risk_ratio.median(), 0.5, rtol=0.02)
    assert "The data contradict the prior" in found.risk_ratio.summary().note
    assert "Driven by the prior" in repr(adjust(study(), prior=rk.LogNormal(0.8, 0.1)).risk_ratio)


def test_large_strata_give_direct_standardisation_although_the_ratios_differ():
    rows = np.array([(100, 2000, 800, 8000), (7200, 8000, 1000, 2000), (900, 1000, 900, 1000)])
    found = rk.adjust(tables(*rows, band=[*"abc"]), covariates="band", rng=1)
    direct = np.average(rows[:, ::2] / rows[:, 1::2], axis=0, weights=[10, 10, 2])
    assert_allclose([found.exposed_risk.median(), found.control_risk.median()], direct, atol=0.003)
    assert_allclose(found.crude.median(), 8200 / 2700, rtol=1e-3)


@pytest.mark.parametrize("bend", [lambda x: x**2 - 1, lambda x: 1.5 * np.sin(2.5 * x)])
def test_a_confounder_may_bend(bend):
    rng = np.random.default_rng(5)
    x = rng.normal(size=3000)
    drug, ill = rng.random((2, 3000)) < special.expit([bend(x), bend(x) - 1])
    found = adjust(pd.DataFrame({"x": np.exp(x), "drug": 1 * drug, "ill": 1 * ill}), ["x"])
    low, high = found.risk_ratio.interval(0.99)
    assert low < 1 < high < found.crude.ppf(1e-4)


def test_every_result_has_4000_effective_draws(result):
    assert result.draws.mixed and [*result.draws] == [*QUANTITIES]
    assert all(min(d.ess_bulk, d.ess_tail) >= 4000 for d in result.draws.diagnostics.values())


@pytest.mark.parametrize(
    "change",
    [
        {"age": lambda f: f.age * 365.25 + 1e6},
        {"age": lambda f: f.age * 1e-200},
        {"age": lambda f: f.age.astype(str)},
        {"age": lambda f: f.age.astype("Int64")},
        {"age": lambda f: pd.Timestamp(2000, 1, 1) + pd.to_timedelta(f.age, "D")},
        {"age": lambda f: pd.to_datetime(f.age, unit="D").dt.date},
        {"ward": lambda f: pd.Categorical(f.ward, ["west", "unused", "north", "east"])},
        {"ward": lambda f: f.ward.map({"east": "z", "north": "m", "west": "a"})},
    ],
)
def test_units_and_labels_change_no_draw(result, change):
    found = adjust(study().assign(**change))
    assert_allclose(found.draws["risk_ratio"], result.draws["risk_ratio"], rtol=1e-4)


def test_reversing_a_number_the_rows_or_the_arms_changes_only_the_random_error(result):
    found = adjust(study().assign(age=lambda f: 2020 - f.age)[::-1], exposed=0)
    assert_allclose(result.risk_ratio.sf(1 / found.risk_ratio.ppf(LEVELS)), LEVELS, atol=0.04)


def test_the_three_layouts_agree_and_leave_the_frame_alone():
    subjects = study().sort_values("ward")
    before = subjects.copy()
    expected = adjust(subjects).draws["risk_ratio"]
    pd.testing.assert_frame_equal(subjects, before)
    counted = subjects.groupby(["ward", "age", "drug", "ill"]).size().reset_index(name="n")
    assert_array_equal(adjust(counted, weight="n").draws["risk_ratio"], expected)
    strata = rk.count_cases(subjects, **LABELS, by=["ward", "age"])
    strata = strata.rename(columns={"exposed_cases": "x"})
    found = rk.adjust(strata, covariates=["age", "ward"], exposed_cases="x", rng=1)
    assert_array_equal(found.draws["risk_ratio"], expected)
    with pytest.raises(ValueError, match="frequency table; give weight='n'"):
        adjust(counted)


def test_separation_gives_a_proper_answer():
    found = adjust(study().assign(ill=lambda f: 1 * (f.age > 60)))
    low, high = found.risk_ratio.interval()
    assert 0.8 < low < 1 < high < 1.25
    found = adjust(study().assign(ill=lambda f: f.ill * (1 - f.drug)))
    assert 0 < found.risk_ratio.ppf(0.025) < found.risk_ratio.ppf(0.975) < 0.2
    assert "the exposed arm has no cases" in found.risk_ratio.summary().note


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["Süd", "Su\u0308d", "Nord", "Ost"], "spells one category as"),
        (["north", "north.", "east", "west"], "spells one category as"),
        (["28,5", "31", "22,25", "19,0"], "a comma in 300 of 400 rows.*decimal point"),
    ],
)
def test_a_slip_of_typing_makes_no_new_category(cells, cause):
    with pytest.raises(ValueError, match=cause):
        adjust(study().assign(ward=cells * 100))


def test_a_copy_in_disguise_is_refused():
    frame = study()
    frame["dose"], frame["days ill"] = frame.drug * frame.age, frame.ill * frame.age
    frame["severity"] = frame.ward.where(frame.ill == 1, "none at all")
    for name, role in [("dose", "arm"), ("days ill", "outcome"), ("severity", "outcome")]:
        with pytest.raises(ValueError, match=f"'{name}' is a copy of the {role}"):
            adjust(frame, [name])


@pytest.mark.parametrize("categories", [False, True])
def test_confounding_by_a_product_is_removed(categories):
    rng = np.random.default_rng(8)
    x, y = rng.choice([-1, 1], (2, 3000)) if categories else rng.normal(size=(2, 3000))
    drug, ill = 1 * (rng.random((2, 3000)) < special.expit([0.8 * x * y, 0.8 * x * y - 1]))
    found = adjust(pd.DataFrame({"x": x, "y": y, "drug": drug, "ill": ill}), ["x", "y"])
    low, high = found.risk_ratio.interval(0.99)
    assert low < 1 < high < found.crude.ppf(0.01)


def small_studies(size, covariates, frailty_of):
    """Yield the blocks of 25 studies of a drug that does nothing."""
    rng = np.random.default_rng(4)
    for z in rng.normal(size=(25, covariates, size)):
        drug, ill = 1 * (rng.random((2, size)) < special.expit(frailty_of(z) - np.c_[[0, 1]]))
        frame = pd.DataFrame(z.T).assign(drug=drug, ill=ill)
        yield blocks_of(strata_in(frame, range(covariates), None, LABELS, {}))


def test_the_priors_leave_no_confounding_in_a_small_study():
    logs = []
    for blocks in small_studies(200, 8, lambda z: z[0] * z[1]):
        peak = peak_of(Posterior(blocks, 0, None))[0]
        (exposed, _), (control, _) = standardised(blocks, peak.coefficients, peak.tau)
        logs.append(np.log(exposed / control))
    assert abs(np.mean(logs)) < 0.17  # three standard errors


def test_the_effect_in_those_usually_treated_is_not_credited_to_everyone():
    strata = [["severe", 16, 105, 98, 195], ["mild", 12, 24, 83, 276]]
    found = rk.adjust(pd.DataFrame(strata, columns=["kind", *COUNTS]), covariates="kind", rng=1)
    assert abs(found.exposed_risk.mean() - (16 / 105 + 12 / 24) / 2) < 0.025  # half its sd


@pytest.mark.parametrize(("size", "covariates"), [(20, 3), (60, 10)])
def test_the_arms_of_a_small_randomised_trial_overlap(size, covariates):
    assert max(map(share_apart, small_studies(size, covariates, lambda z: 0))) <= 0.1


def test_poor_overlap_is_noted_and_ordinary_confounding_is_not(result):
    apart = adjust(study().assign(drug=lambda f: 1 * (f.age > 60)))
    assert "hardly overlap" in repr(apart.summary())
    assert "hardly overlap" in apart.risk_difference.summary().note
    assert "overlap" not in repr(result.summary())


def test_the_summary_and_the_plot_set_the_crude_result_beside_the_adjusted():
    found = adjust(study(), names=rk.Names("drug", "placebo", "relapse", better="lower"))
    summary = found.summary(0.9)
    assert summary.risk_ratio.upper == found.risk_ratio.interval(0.9)[1]
    assert summary.crude.median == pytest.approx(found.crude.median())
    for word in ["crude", "90% interval", "relapse", "placebo", "age and ward"]:
        assert word in repr(summary) and word in summary._repr_html_()
    assert [label.get_text() for label in found.plot().get_yticklabels()] == ["Crude", "Adjusted"]
    plt.close("all")


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (lambda f: f.age.mask(f.index < 7), "'x' has a missing value in 7 of 400 rows"),
        (lambda f: f.ward.mask(f.index < 3, " "), "'x' has a missing value in 3 of 400"),
        (lambda f: f.ward.mask(f.index < 2, "NA").astype("category"), "missing value in 2 of"),
        (lambda f: f.ward.mask(f.index < 2).mask(f.index == 9, "NA"), "missing value in 3 of"),
        (lambda f: f.age.astype(str).mask(f.index == 5, "<30"), "no finite number in 1 of.*<30"),
        (lambda f: (f.age / 10).astype(str).str.replace(".", ","), "a comma in 400"),
        (lambda f: f.age.mask(f.index == 5, np.inf), "no finite number in 1 of"),
        (lambda f: f.ward.mask(f.index == 5, "West "), "spells one category as"),
        (lambda f: 7, "'x' is constant"),
        (lambda f: 20 * f.drug, "'x' is a copy of the arm"),
        (lambda f: f.ward + f.drug.astype(str), "'x' is a copy of the arm.*cluster="),
        (lambda f: f.ill.map({0: "home", 1: "hospital"}), "'x' is a copy of the outcome"),
        (lambda f: 1000 + f.index + 500 * (f.index > 99), "'x' looks like an identifier"),
        (lambda f: "P" + f.index.astype(str), "'x' looks like an identifier"),
        (lambda f: "P" + (f.index // 2).astype(str), "limit is 200 coefficients"),
    ],
)
def test_a_column_that_cannot_be_a_covariate_is_named(column, message):
    with pytest.raises(ValueError, match=message):
        adjust(study().sample(frac=1, random_state=1).assign(x=column), ["age", "x"])


def test_whole_numbers_that_all_differ_are_not_always_an_identifier():
    incomes = np.random.default_rng(1).choice(90_000, 400, replace=False)
    assert adjust(study().assign(income=incomes), ["income"]).draws.mixed
    with pytest.raises(ValueError, match="identifier"):
        adjust(study().assign(patient_id=incomes), ["patient_id"])


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"covariates": ["drug"]}, ValueError, "'drug' is the arm"),
        ({"covariates": ["ill"]}, ValueError, "'ill' is the outcome"),
        ({"covariates": ["Age"]}, ValueError, "no column is called 'Age'"),
        ({"covariates": ["age", "age"]}, ValueError, "only once"),
        ({"cluster": "ward"}, ValueError, "only once"),
        ({"cluster": "row"}, ValueError, "no two subjects share"),
        ({"cluster": "town"}, ValueError, "only one cluster in each arm"),
        ({"case": None}, TypeError, "case must be given"),
        ({"clusters": "town"}, TypeError, "no argument called 'clusters'"),
        ({"weight": "many"}, ValueError, "limit is 1,000,000 subjects"),
        ({"weight": "drug_only"}, ValueError, "control arm has no subjects"),
        ({"prior": rk.Beta(1, 1)}, TypeError, "LogNormal"),
    ],
)
def test_bad_arguments_are_refused(options, error, message):
    frame = study().assign(row=np.arange(400), town=lambda f: f.drug, many=2501)
    with pytest.raises(error, match=message):
        adjust(frame.assign(drug_only=frame.drug), **options)


def test_a_frame_of_tables_has_no_total_and_no_faulty_row():
    rows = (3, 40, 5, 41), (7, 50, 9, 52), (10, 90, 14, 93)
    with pytest.raises(ValueError, match="a total in 1 of 3 rows"):
        rk.adjust(tables(*rows, band=["young", "old", "Total"]), covariates=["band"])
    assert rk.adjust(tables(*rows, care=["combined", "oral", "none"]), covariates=["care"], rng=1)
    with pytest.raises(ValueError, match=r"1 of 2 rows hold no table.*more than"):
        rk.adjust(tables(rows[0], (60, 50, 9, 52), band=["young", "old"]), covariates=["band"])
    with pytest.raises(ValueError, match="give group, exposed, outcome and case"):
        rk.adjust(study(), covariates=["age"])
