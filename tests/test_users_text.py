"""A user's text stays text: in every page, in every figure, and in any terminal."""

import io
import re
from contextlib import redirect_stdout
from html.parser import HTMLParser
from types import SimpleNamespace

import matplotlib.pyplot as plt
import pandas as pd
import pytest
from matplotlib.mathtext import MathTextParser
from matplotlib.text import Text

import riskratio_kb as rk
from riskratio_kb.app.cli import main
from riskratio_kb.io.counts import COUNTS

MARKED = "_$5 + 10% <i>off</i> & $1", r"\(x\) $2^$ \$"
TEST = {"sensitivity": 0.9, "specificity": 0.99, "prior": rk.Beta(1, 1)}
TABLES = [(12, 100, 20, 100), (9, 80, 15, 82), (30, 210, 33, 200), (4, 50, 9, 48)]


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def results(first, second):
    """Return a result of each kind, with the two texts as its names and labels."""
    names = rk.Names(first, second, outcome=first, better="lower")
    frame = pd.DataFrame(TABLES, columns=COUNTS)
    frame = frame.assign(study=[f"{first} {k}" for k in range(4)], zone=[first, second] * 2)
    fit, groups = rk.pool(frame, names=names), rk.pool(frame, by="zone", names=names)
    priors = {first: rk.Beta(1, 1), second: rk.Beta(2, 8)}
    rows = rk.summarize(frame, names=names, measure="risk_difference")
    subjects = pd.DataFrame({"arm": [0, 1], "ill": [0, 1], "zone": first})
    return {
        "ratio": (ratio := rk.risk_ratio(*TABLES[0], names=names)),
        "efficacy": ratio.efficacy(),
        "needed": rk.risk_difference(*TABLES[0], names=names).number_needed_to_treat(),
        "draws": (draws := rk.mcmc.survey(pd.Series([5, 9], [first, second]), 50, **TEST, rng=1)),
        "sampled": draws.distribution(f"prevalence[{first}]"),
        "adjusted": rk.adjust(
            frame.rename(columns={"zone": first}), covariates=[first], names=names, rng=1
        ),
        "fit": fit,
        "findings": rk.summary_of_findings({first: fit, second: ratio}),
        "regression": (
            line := rk.pool(
                frame.rename(columns={"zone": second}), moderators=[second], names=names
            )
        ),
        "slope": line.slopes[second],
        "groups": groups,
        "reported": rk.reported_ratio(0.7, 0.5, 0.98, names=names),
        "summary": ratio.summary(),
        "pooled summary": fit.summary(),
        "subgroup summary": groups.summary(),
        "summarize": rows,
        "sorted": rows.sort_values("median").head(2),
        "report_table": rk.report_table(rows),
        "table": fit.table(),
        "subgroup table": groups.table(),
        "leave_one_out": fit.leave_one_out(),
        "compare_priors": (compared := rk.compare_priors(*TABLES[0], priors=priors, names=names)),
        "some columns": compared[["prior", "median"]],
        "compare_arms": rk.compare_arms([5, 9], [50, 50], names=[first, second], better="lower"),
        "count_cases": rk.count_cases(
            subjects, group="arm", exposed=1, outcome="ill", case=1, by="zone"
        ),
    }


@pytest.fixture(scope="module")
def marked():
    return results(*MARKED)


class Page(HTMLParser):
    """The text of a page, and the part of it that MathJax would search for formulas."""

    def __init__(self, html):
        super().__init__()
        self.ignoring, self.text, self.searched = [], "", ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        assert tag != "i"
        classes = set(dict(attributes).get("class", "").split())
        self.ignoring += [classes >= {"tex2jax_ignore", "mathjax_ignore"}] * (tag != "br")

    def handle_endtag(self, tag):
        self.ignoring.pop()

    def handle_data(self, data):
        self.text += data
        self.searched += "" if any(self.ignoring) else data


def test_pages(marked):
    pages = {k: Page(v._repr_html_()) for k, v in marked.items() if hasattr(v, "_repr_html_")}
    assert len(pages) >= 13
    assert [kind for kind, page in pages.items() if MARKED[0] not in page.text] == []
    assert [kind for kind, page in pages.items() if re.search(r"[$\\]", page.searched)] == []


FIGURES = {
    "density": lambda r: r["ratio"].plot(),
    "legend": lambda r: rk.risk_ratio(*TABLES[1]).plot(label=MARKED[0]),
    "efficacy": lambda r: r["ratio"].efficacy().plot(),
    "forest": lambda r: rk.forest_plot(r["summarize"]),
    "priors": lambda r: rk.forest_plot(r["compare_priors"]),
    "adjusted": lambda r: r["adjusted"].plot(),
    "pooled": lambda r: r["fit"].plot(),
    "pooled density": lambda r: r["fit"].effect.plot(),
    "heterogeneity": lambda r: r["fit"].plot_heterogeneity(),
    "bubbles": lambda r: r["regression"].plot_moderator(MARKED[1]),
    "regression": lambda r: r["regression"].plot(),
    "slope": lambda r: r["slope"].plot(),
    "subgroups": lambda r: r["groups"].plot(),
    "between subgroups": lambda r: r["groups"].compare(*MARKED).plot(),
    "arms": lambda r: rk.plot_arms(r["compare_arms"]),
}


@pytest.mark.parametrize("kind", FIGURES)
def test_figures(marked, kind, monkeypatch):
    formulas, parse = [], MathTextParser.parse

    def noting(self, text, *rest, **options):
        formulas.append(text)
        return parse(self, text, *rest, **options)

    monkeypatch.setattr(MathTextParser, "parse", noting)
    FIGURES[kind](marked)
    plt.gcf().savefig(io.BytesIO())
    assert [text for text in formulas if re.search(r"off|\(x", text)] == []
    drawn = " ".join(text.get_text() for text in plt.gcf().findobj(Text)).replace(r"\$", "$")
    assert MARKED[0] in " ".join(drawn.split())


def windows_output():
    return redirect_stdout(io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True))


def test_our_own_words_print_in_windows_1252():
    everything = pd.option_context("display.max_columns", None, "display.max_colwidth", None)
    with everything:
        text = "\n".join(map(str, results("drug", "placebo").values()))
    assert b"heterogeneity tau" in text.encode("cp1252")


def test_a_users_letters_print_in_windows_1252():
    with windows_output() as output:
        found = results("HbA1c ≥ 7", "Müller")
        print(*found.values())
    assert b"HbA1c \\u2265 7 over M\xfcller" in output.buffer.getvalue()
    assert "HbA1c ≥ 7 over Müller" in str(found["summary"])


@pytest.mark.parametrize(
    "line", ["compare 2/20 3/11 --outcome ≥7", "rates 8/221 16/222 --outcome ≥7", "pool --help"]
)
def test_the_command_prints_in_windows_1252(line):
    with windows_output() as output:
        try:
            status = main(line.split())
        except SystemExit as stop:
            status = stop.code
    assert status == 0 and re.search(rb"\\u22657|usage", output.buffer.getvalue())


def test_windows_gets_no_more_than_61_workers(monkeypatch):
    from riskratio_kb.io import frames

    monkeypatch.delattr("os.sched_getaffinity", raising=False)
    monkeypatch.setattr("os.cpu_count", lambda: 128)
    for platform, processes in ("linux", 128), ("win32", 61):
        monkeypatch.setattr(frames, "sys", SimpleNamespace(platform=platform))
        assert frames._processes(-1, 1000) == frames._processes(128, 1000) == processes
