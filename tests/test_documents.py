"""Written reports say what the results say, reproduce themselves, and give nothing away."""

import re
import sys
import zipfile

import docx
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup

import riskratio_kb as rk
from riskratio_kb.app.cli import main
from riskratio_kb.documents import reviews, writing
from riskratio_kb.io.counts import COUNTS

DEATH = rk.Names("drug", "placebo", "death", "lower")
MARKED = rk.Names("<script>x</script> {0} $5", "a'b\"c \\ $1 &amp;", "<b>{x}</b>", "higher")
TRIALS = pd.DataFrame(
    [(12, 100, 20, 100), (9, 80, 15, 82), (30, 210, 33, 200), (4, 50, 9, 48)], columns=COUNTS
).assign(study=["Lark", "<i>Wren</i>", "Kite'); 1/0 #", "Tern"], site=["a", "a", "b", "b"])
RATES = TRIALS.rename(columns=lambda name: name.replace("total", "time"))
REPORTED = pd.DataFrame({"estimate": [0.8, 0.7], "lower": [0.6, 0.45], "upper": [1.07, 1.09]})
DOSED = TRIALS.assign(dose=[1, 4, 2, 3.5], kind=pd.Categorical([2, 1, 1, 2], [2, 1]))
SCEPTIC = rk.LogNormal.from_quantiles({0.5: 1, 0.05: 0.67})
ROBUST = rk.Mixture([rk.Beta(11, 32), rk.Beta(1, 1)], weights=[0.8, 0.2])
PATIENTS = pd.DataFrame(
    {"name": [f"Patient{i}" for i in range(120)], "ward": ["Kestrel", "Osprey", "Merlin"] * 40}
).assign(rx=[0, 1] * 60, died=np.random.default_rng(5).binomial(1, 0.3, 120))
ARMS = {"group": "rx", "exposed": 1, "outcome": "died", "case": 1}
ROUND = {"cases": [10, 20, 30, 60], "total": [101, 203, 307, 611]}

RESULTS = {
    "marked": lambda: rk.risk_ratio(12, 100, 20, 100, names=MARKED),
    "difference": lambda: rk.risk_difference(0, 30, 0, 31, prior=(rk.Kumaraswamy(2, 3), ROBUST)),
    "earlier trial": lambda: rk.odds_ratio(
        3, 9, 5, 8, prior=rk.odds_ratio(1, 9, 4, 9, prior=SCEPTIC)
    ),
    "earlier review": lambda: rk.risk_ratio(3, 19, 5, 18, prior=rk.pool(TRIALS).new_study),
    "earlier study": lambda: rk.risk_ratio(
        3, 19, 5, 18, prior=rk.pool(TRIALS, heterogeneity=0).studies[1]
    ),
    "empty arm": lambda: rk.risk_ratio(0, 0, 2, 10),
    "rates": lambda: rk.rate_ratio(8, 221.4, 16, 222.25, names=MARKED),
    "pairs": lambda: rk.paired(30, 12, 5, 40, names=MARKED),
    "paired ratio": lambda: rk.paired(3, 0, 0, 4, names=DEATH).risk_ratio,
    "reported": lambda: rk.reported_ratio(0.8, 0.66, 0.97, measure="hazard_ratio", level=0.9),
    "proportion": lambda: rk.proportion(2, 20).named(MARKED),
    "prevalence": lambda: rk.prevalence(49, 500, sensitivity=rk.Beta(104, 20), specificity=0.97),
    "priors": lambda: rk.compare_priors(
        12, 100, 20, 100, priors={"<u>{}": SCEPTIC, "flat": rk.Beta(1, 1)}, threshold=0.8, level=0.9
    ),
    "pooled": lambda: rk.pool(TRIALS, names=MARKED, prior=SCEPTIC),
    "subgroups": lambda: rk.pool(TRIALS, by="site", measure="odds_ratio", heterogeneity=0),
    "moderators": lambda: rk.pool(DOSED, moderators=["dose", "kind"], heterogeneity=0, names=DEATH),
    "same subjects": lambda: rk.pool(pd.concat([TRIALS[:2]] * 2), repeated="separate"),
    "a sum": lambda: rk.pool(pd.DataFrame(ROUND), measure="proportion", allow_sums=True),
    "pooled rates": lambda: rk.pool(RATES, measure="rate_ratio", heterogeneity=0),
    "mixed rows": lambda: rk.pool(pd.concat([TRIALS[:2], REPORTED]), heterogeneity=0),
    "hazards": lambda: rk.pool(REPORTED, measure="hazard_ratio", heterogeneity=0),
    "adjusted": lambda: rk.adjust(PATIENTS, **ARMS, covariates=["ward"], names=MARKED),
    "design": lambda: rk.Design([15, 30], [15, 30], futility=0.3),
    "assurance": lambda: rk.Design([10, 20], threshold=0.2).operating_characteristics(ROBUST),
}


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def undrawn(monkeypatch):
    """Spare a test that reads only the text from rendering the figures."""
    monkeypatch.setattr(plt.Figure, "savefig", lambda *_, **__: None)


def content_of(figure):
    """Return the size, the limits, the words and the points of a figure."""
    words = [each.get_text() for each in figure.findobj(plt.Text)]
    points = [figure.get_size_inches()]
    for ax in figure.findobj(plt.Axes):
        points += [ax.viewLim.extents, *(each.get_xydata() for each in ax.lines)]
        points += [each.get_verts() for each in ax.patches]
        for each in ax.collections:
            points += [each.get_offsets(), *(path.vertices for path in each.get_paths())]
    return *words, *(np.asarray(each).tobytes() for each in points)


@pytest.fixture
def drawn_once(monkeypatch):
    """Render each figure in full, but not a second figure with the same content."""
    save, images = plt.Figure.savefig, {}

    def remembering(figure, file, **options):
        if (content := content_of(figure)) in images:
            file.write(images[content])
        else:
            save(figure, file, **options)
            images[content] = file.getvalue()

    monkeypatch.setattr(plt.Figure, "savefig", remembering)


def page_of(result, **options):
    rk.write_report(result, "report.html", **options)
    with open("report.html", encoding="utf-8") as file:
        return BeautifulSoup(file, "html.parser")


def rows_of(table):
    return [[cell.text for cell in row.find_all(["th", "td"])] for row in table.find_all("tr")]


@pytest.mark.parametrize("kind", RESULTS)
def test_the_code_of_a_report_writes_the_same_file(kind, tmp_path, drawn_once):
    figures, page = plt.get_fignums(), page_of(RESULTS[kind]())
    assert plt.get_fignums() == figures
    exec(page.pre.text, {"given_1": PATIENTS} if kind == "adjusted" else {})
    assert (tmp_path / "reproduced.html").read_bytes() == (tmp_path / "report.html").read_bytes()
    assert not page.find_all(["script", "link", "a", "b", "i", "u"])
    assert all(each["src"].startswith("data:") and each["alt"] for each in page.find_all("img"))
    assert not re.search(r"\b(nan|None)\b", page.main.text.replace(page.pre.text, ""))


def test_the_options_are_reproduced(tmp_path):
    options = {"title": "A </title> trial", "level": 0.9, "threshold": [0.8], "control_risk": 0.1}
    page = page_of(result := rk.risk_ratio(12, 100, 20, 100), **options)
    exec(page.pre.text, {})
    assert (tmp_path / "reproduced.html").read_bytes() == (tmp_path / "report.html").read_bytes()
    assert page.title.text == page.h1.text == "A </title> trial"
    assert "90% credible interval {:.2f} to {:.2f}".format(*result.interval(0.9)) in page.text
    assert f"is below 0.8 with probability {result.cdf(0.8):.3f}" in page.text
    assert f"about {100 * result.median():.0f} of 1,000" in page.text


def test_word_says_what_the_page_says(drawn_once):
    page = page_of(fit := RESULTS["pooled"]())
    rk.write_report(fit, "report.docx")
    word = docx.Document("report.docx")
    tables = [[[cell.text for cell in row.cells] for row in each.rows] for each in word.tables]
    assert tables == [rows_of(each) for each in page.find_all("table")]
    texts = [each.text for each in page.find_all(["h1", "h2", "p", "aside", "figcaption", "pre"])]
    texts[-1] = texts[-1].replace("reproduced.html", "reproduced.docx")
    assert [each.text for each in word.paragraphs if each.text] == texts
    assert MARKED.exposed in texts[0] and tables[1][2][0] == "<i>Wren</i>"
    alts = [each._inline.docPr.get("descr") for each in word.inline_shapes]
    assert alts == [each["alt"] for each in page.find_all("img")]


@pytest.mark.parametrize("better", ["lower", "higher", None])
def test_benefit_is_claimed_only_in_the_known_direction(better, undrawn):
    result = rk.risk_ratio(12, 100, 20, 100, names=rk.Names("drug", "placebo", better=better))
    text = page_of(result).text
    if better is None:
        assert "favour" not in text
    else:
        claim = f"than in the placebo arm, by any amount, with probability {result.cdf(1):.3f}."
        outcome, arm = ("unwanted", "drug") if better == "lower" else ("wanted", "placebo")
        assert f"lower in the drug arm {claim}" in text
        assert f"{claim} Since this outcome is {outcome}, that would favour {arm}." in text
        assert f"below 1 (which would favour {arm})" in text and text.count("would favour") == 2
        assert f"Probability that it is {'below' if better == 'lower' else 'above'} 1" in text


def test_an_informative_prior_is_stated_in_the_summary(undrawn):
    assert "also rests on a prior" not in page_of(rk.risk_ratio(12, 100, 20, 100)).text
    text = page_of(rk.risk_ratio(12, 100, 20, 100, prior=rk.LogNormal(0.5, 0.2))).text
    summary = text.partition("Table 1")[0]
    assert "expected the ratio to be about 0.50 (95% interval 0.34 to 0.74)" in summary


def test_data_that_say_nothing_claim_nothing(undrawn):
    result = rk.risk_ratio(0, 10, 0, 1000, names=DEATH)
    text = page_of(result).text
    assert result.summary().note in text and "do not answer" in text
    assert "favour" not in text and "Across the priors" not in text
    difference = rk.risk_difference(0, 500, 0, 500)
    assert (
        f"limit the difference to between −{-difference.ppf(0.025):.4f}" in page_of(difference).text
    )


def test_a_paired_ratio_keeps_its_thresholds(undrawn):
    ratio = rk.paired(30, 12, 5, 40).risk_ratio
    text = page_of(ratio, threshold=1.2).text
    assert f"The risk ratio is above 1.2 with probability {ratio.sf(1.2):.3f}." in text


def test_only_a_difference_of_its_own_is_called_so(undrawn):
    result = rk.risk_ratio(12, 100, 20, 100)
    assert "estimated on its own" in page_of(result).text
    assert "estimated on its own" not in page_of(result, control_risk=0.1).text


def test_a_report_speaks_only_of_what_there_is(undrawn):
    text = page_of(RESULTS["hazards"]()).text
    assert "its own hazard ratio (as it was reported)" in text and "Jeffreys" not in text
    assert "Chance of stopping for futility" not in page_of(rk.Design(20, threshold=0.2)).text


@pytest.mark.parametrize(
    ("result", "options", "expected"),
    [
        (lambda: rk.risk_ratio(0, 3000, 12, 3000), {}, "0.019 (0.000040 to 0.23)"),
        (lambda: rk.odds_ratio(30, 30, 0, 30), {}, "27,115 (447 to > 1,000,000)"),
        (lambda: rk.risk_difference(2, 10**7, 9, 10**7), {"threshold": 1e-6}, "(0.00002%)"),
        (lambda: rk.Design(20, 20, min_probability=0.99999), {"control_risk": 5e-5}, "0.00005"),
    ],
)
def test_no_number_has_an_exponent(result, options, expected, undrawn):
    text = page_of(result(), **options).main.text.partition("Python code")[0]
    assert expected in text and not re.search(r"\de[-+]\d", text)


def test_a_comparison_of_priors_says_nothing_twice(undrawn):
    priors = {"flat": rk.Beta(1, 1), "a": SCEPTIC, "b": rk.LogNormal(0.5, 0.1)}
    text = page_of(rk.compare_priors(12, 100, 20, 100, priors=priors)).text
    assert text.count("The interval includes 1") == text.count("apply the ratio") == 1
    assert "Under 'flat', 'a': The interval includes 1" in text
    assert "Under 'a', 'b': The figures" in text and "'flat' says very little" in text


def test_subgroups_open_with_all_studies_unless_they_share_subjects(undrawn):
    page = page_of(RESULTS["subgroups"]())
    whole = page_of(rk.pool(TRIALS, measure="odds_ratio", heterogeneity=0))
    assert page.find_all("p")[:4] == whole.find_all("p")[:4] and page.table == whole.table
    assert whole.find_all("table")[-1] in page.find_all("table")
    twice = pd.concat([TRIALS.assign(site="a"), TRIALS.assign(site="b")])
    text = page_of(rk.pool(twice, by="site", heterogeneity=0)).text
    assert "8 studies" not in text and "all the studies together" not in text


def test_each_row_of_priors_is_that_analysis(undrawn):
    rows = dict(each[:2] for each in rows_of(page_of(rk.pool(TRIALS)).find_all("table")[-1]))
    for label, options in [
        ("Sceptical (0.5 to 2)", {"prior": rk.LogNormal(1, 0.35)}),
        ("Studies expected to differ more", {"heterogeneity": rk.HalfNormal(1)}),
    ]:
        quantiles = rk.pool(TRIALS, **options).effect.ppf([0.5, 0.025, 0.975])
        assert rows[label] == "{:.2f} ({:.2f} to {:.2f})".format(*quantiles)


def test_no_patient_is_in_an_adjusted_report():
    result = rk.adjust(PATIENTS, **ARMS, covariates=["ward"], rng=1)
    rk.write_report(result, "report.docx")
    with zipfile.ZipFile("report.docx") as packed:
        text = b"".join(packed.read(name) for name in packed.namelist() if "xml" in name).decode()
    assert "adjusted for ward" in text and not re.search(r"Patient\d|Kestrel|Osprey|Merlin", text)


def test_a_bad_path_is_refused_before_any_work(monkeypatch):
    monkeypatch.setattr(writing, "draft_of", None)
    with pytest.raises(ValueError, match=r"\.html or \.docx; got a\.pdf"):
        rk.write_report(rk.proportion(2, 20), "a.pdf")
    with pytest.raises(OSError, match="cannot write"):
        rk.write_report(rk.proportion(2, 20), "nowhere/a.html")
    monkeypatch.setitem(sys.modules, "docx", None)
    with pytest.raises(ImportError, match="pip install python-docx"):
        rk.write_report(rk.proportion(2, 20), "a.docx")


@pytest.mark.parametrize(
    ("result", "options", "message"),
    [
        (lambda: rk.risk_ratio([1, 2], 10, 3, 10), {}, "got an array"),
        (lambda: rk.risk_ratio(1, 10, 3, 10).efficacy(), {}, "its ratio"),
        (lambda: rk.LogNormal(1, 1), {}, "got a LogNormal"),
        (lambda: TRIALS, {}, "got a DataFrame"),
        (lambda: RESULTS["priors"]().head(1), {}, "compare_priors"),
        (lambda: RESULTS["design"](), {"level": 0.9}, "its own level"),
        (lambda: rk.proportion(2, 20), {"control_risk": 0.1}, "two independent arms"),
        (lambda: rk.risk_ratio(9, 10, 3, 10), {"control_risk": 0.9}, "past 1"),
    ],
)
def test_a_refusal_leaves_the_old_file(result, options, message, tmp_path):
    (tmp_path / "report.html").write_text("old")
    with pytest.raises((TypeError, ValueError), match=message):
        page_of(result(), **options)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


def test_too_many_rows_are_neither_listed_nor_drawn(monkeypatch):
    monkeypatch.setattr(reviews, "MAX_SUBGROUPS", 1)
    with pytest.raises(ValueError, match="1 subgroups at most"):
        page_of(RESULTS["subgroups"]())
    counts = np.random.default_rng(2).binomial(500, [0.2, 1, 0.3, 1], (301, 4))
    page = page_of(
        rk.pool(pd.DataFrame(counts, columns=COUNTS), heterogeneity=0, repeated="separate")
    )
    assert "a frame of the 301 rows" in page.pre.text and not page.img


@pytest.mark.parametrize(
    "line",
    [
        "compare 12/100 20/100",
        "pairs 12 5 --both 30 --neither 40",
        "pool trials.csv --heterogeneity 0",
        "adjust trials.csv",
    ],
)
def test_the_commands_write_reports(line, tmp_path, capsys, undrawn):
    rk.write_table(TRIALS, "trials.csv")
    assert main([*line.split(), "--report", "a.txt"]) == 2
    assert ".html or .docx" in capsys.readouterr().err
    assert main([*line.split(), "--report", "a.html", "--level", "0.9"]) == 0
    assert "90% credible interval" in (tmp_path / "a.html").read_text(encoding="utf-8")
    assert "90% interval" in capsys.readouterr().out


def test_the_summary_of_findings():
    results = {"fit": rk.pool(TRIALS), "odds": rk.odds_ratio(12, 100, 20, 100)}
    results |= {"rates": RESULTS["rates"](), "none": rk.risk_ratio(3, 50, 0, 50)}
    assert rk.summary_of_findings({"a": RESULTS["mixed rows"]()})["subjects"].isna().all()
    table = rk.summary_of_findings(results, {"odds": 0.4}).set_index("outcome")
    assert table["studies"].tolist() == [4, 1, 1, 1] and table["subjects"]["fit"] == 870
    risks = table.filter(like="risk_with").astype(float)
    for name, ratio, risk in (
        ("fit", results["fit"].effect, 77 / 430),
        ("odds", results["odds"], 0.4),
    ):
        changes = [0, *ratio.absolute_effect(risk).ppf([0.5, 0.025, 0.975])]
        assert risks.loc[name].tolist() == pytest.approx(1000 * (risk + np.array(changes)))
    assert risks.loc[["rates", "none"]].isna().all(axis=None)
    assert "none: Driven by the prior" in repr(rk.summary_of_findings(results))


def test_the_summary_of_findings_names_what_is_wrong():
    with pytest.raises(TypeError, match="'death' must compare two arms"):
        rk.summary_of_findings({"death": rk.proportion(2, 20)})
    with pytest.raises(ValueError, match="names 'deaht'"):
        rk.summary_of_findings({"death": rk.risk_ratio(1, 9, 2, 9)}, {"deaht": 0.1})
    with pytest.raises(ValueError, match="for 'death', control_risk must"):
        rk.summary_of_findings({"death": rk.risk_ratio(1, 9, 2, 9)}, 50)
