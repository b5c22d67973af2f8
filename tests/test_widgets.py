"""The sliders: their callbacks directly, and the whole in JupyterLab."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from html import escape
from pathlib import Path

import nbformat
import pytest
from browsing import chromium_page
from matplotlib import pyplot as plt
from matplotlib.mathtext import MathTextParser
from nbformat.v4 import new_code_cell, new_notebook
from scipy import stats

import riskratio_kb as rk

NBS = Path(__file__).parents[1] / "nbs"


def move(explorer, **values):
    """Move controls; return the picture, if one shows, and the text."""
    for name, value in values.items():
        explorer.controls[name].value = value
    return explorer._png, explorer._text


def test_counts_priors_and_measure_reach_the_posterior():
    figures = plt.get_fignums()
    explorer = rk.explore(
        exposed_cases=8, exposed_total=18198, prior=(rk.Beta(2, 3), rk.Kumaraswamy(0.5, 7))
    )
    before, _ = move(explorer)
    after, text = move(
        explorer, control_cases=5, exposed_family=rk.Kumaraswamy, measure="risk_difference"
    )
    priors = rk.Kumaraswamy(2, 3), rk.Kumaraswamy(0.5, 7)
    assert explorer.summary.median == rk.risk_difference(8, 18198, 5, 11, prior=priors).median()
    assert before != after and after.startswith(b"\x89PNG") and "lower in the exposed" in text
    assert plt.get_fignums() == figures


def type_in(explorer, **texts):
    for name, text in texts.items():
        explorer.controls[name].box.value = text
    return explorer._text


def test_typed_values_are_used_as_typed():
    explorer = rk.explore()
    type_in(explorer, exposed_total="123", control_total="9876543210", exposed_alpha="18")
    type_in(explorer, control_beta="0.012345", exposed_beta="1.2589254117941673")
    priors = rk.Beta(18, 10**0.1), rk.Beta(0.5, 0.012345)
    assert explorer.summary.median == rk.risk_ratio(2, 123, 3, 9876543210, prior=priors).median()
    explorer = rk.explore("prevalence")
    type_in(explorer, total="3330", positives=" 300", sensitivity="0.4321", specificity="0.99951")
    exact = rk.prevalence(300, 3330, sensitivity=0.4321, specificity=0.99951)
    assert explorer.summary.median == exact.median()


def test_bad_typing_is_refused_with_a_word_and_the_slider_mends_it():
    explorer = rk.explore()
    for name, texts in [
        ("exposed_total", ["20.5", "-3", "", "1,000", "<b>", "nan", "inf", "1e11", "1e304"]),
        ("control_alpha", ["0", "-1", "0.001", "half", "1e-320", "1e304"]),
    ]:
        before = str(explorer.controls[name].value)
        for text in texts:
            message = type_in(explorer, **{name: text})
            assert explorer.summary is None and name.split("_")[1] in message
            assert "<b>" not in message
        type_in(explorer, **{name: before})
    type_in(explorer, exposed_cases="two")
    explorer.controls["exposed_cases"].slider.value += 1
    assert explorer.summary.median == rk.risk_ratio(3, 20, 3, 11).summary().median


def test_the_arguments_and_defaults_are_those_of_the_function():
    for name in "risk_ratio", "odds_ratio", "risk_difference":
        assert repr(rk.explore(name).summary) == repr(getattr(rk, name)(2, 20, 3, 11).summary())
    survey = {"positives": 50, "total": 3330, "sensitivity": 0.8, "specificity": rk.Beta(400, 3)}
    explorer = rk.explore("prevalence", **survey)
    assert repr(explorer.summary) == repr(rk.prevalence(**survey).summary())
    move(explorer, sensitivity_family=rk.Beta, sensitivity_alpha=104, sensitivity_beta=20)
    survey["sensitivity"] = rk.Beta(104, 20)
    assert explorer.summary.median == rk.prevalence(**survey).median()


@pytest.mark.parametrize(
    "quantity, start",
    [
        ("risk_ratio", {"exposed_cases": 0, "control_cases": 0, "prior": rk.Beta(0.01, 0.01)}),
        ("risk_difference", {"exposed_cases": 10**10, "exposed_total": 10**10}),
        ("risk_ratio", {"exposed_cases": 0, "control_cases": 0, "prior": rk.LogNormal(1, 1000)}),
        ("odds_ratio", {"exposed_total": 10**10, "prior": rk.LogNormal(1e30, 1e-4)}),
        ("prevalence", {"positives": 0, "total": 0, "sensitivity": 0, "specificity": 1}),
        ("prevalence", {"positives": 0, "prior": rk.Kumaraswamy(0.01, 1e300)}),
    ],
)
def test_extreme_starts_are_drawn(quantity, start):
    assert move(rk.explore(quantity, **start))[0]


def test_a_redrawn_picture_is_the_same_as_a_new_one():
    explorer = rk.explore()
    picture, _ = move(explorer, measure="risk_difference", exposed_cases=7)
    assert picture == move(rk.explore("risk_difference", exposed_cases=7))[0]
    assert move(explorer, measure="odds_ratio") == move(rk.explore("odds_ratio", exposed_cases=7))


def test_a_prior_on_the_ratio_is_slid_typed_and_switched():
    explorer = rk.explore("odds_ratio", prior=rk.LogNormal(0.81234, 0.24))
    type_in(explorer, ratio_sigma="0.35791", exposed_cases="0")
    typed = rk.odds_ratio(0, 20, 3, 11, prior=rk.LogNormal(0.81234, 0.35791))
    assert repr(explorer.summary) == repr(typed.summary())
    assert explorer.controls["exposed_alpha"].layout.display == "none"
    assert "sigma must be positive" in type_in(explorer, ratio_sigma="0")
    assert "absolute_effect" in move(explorer, ratio_sigma=1, measure="risk_difference")[1]
    explorer.controls["ratio_family"].label = "on each arm"
    assert explorer.summary.median == rk.risk_difference(0, 20, 3, 11).summary().median
    assert explorer.controls["exposed_alpha"].layout.display is None
    explorer = rk.explore()
    assert move(explorer, ratio_family=rk.LogNormal) == move(rk.explore(prior=rk.LogNormal(1, 0.5)))


def test_a_posterior_as_the_prior_is_held_as_given():
    earlier = rk.risk_ratio(44, 124, 57, 125)
    explorer = rk.explore(prior=earlier)
    assert move(explorer, exposed_cases=5)[0]
    assert explorer.summary.median == rk.risk_ratio(5, 20, 3, 11, prior=earlier).median()


def test_names_and_a_validation_study_are_taken_as_the_functions_take_them():
    assert (
        "ECMO"
        in move(rk.explore(names=rk.Names("ECMO", "usual care", "death")), exposed_cases=1)[1]
    )
    validated = rk.proportion(103, 122, prior=rk.Beta(1, 1))
    assert (
        rk.explore("prevalence", sensitivity=validated).controls["sensitivity_alpha"].value == 104
    )


def test_a_mixture_is_held_as_given():
    robust = rk.Mixture([rk.Beta(20, 60), rk.Beta(1, 1)], weights=[0.8, 0.2])
    explorer = rk.explore(prior=(rk.Beta(1, 1), robust))
    assert move(explorer, control_cases=9)[0]
    assert (
        explorer.summary.median
        == rk.risk_ratio(2, 20, 9, 11, prior=(rk.Beta(1, 1), robust)).median()
    )


def test_the_priors_of_a_meta_analysis_reach_the_fit():
    frame = rk.datasets.load("bcg").head(3)
    explorer = rk.explore("pool", frame=frame, measure="odds_ratio")
    text = type_in(explorer, heterogeneity_scale="0.777", ratio_sigma="1.5")
    given = {"measure": "odds_ratio", "prior": rk.LogNormal(1, 1.5)}
    fit = rk.pool(frame, **given, heterogeneity=rk.HalfNormal(0.777))
    assert explorer.summary.median == pytest.approx(fit.effect.median(), rel=1e-12)
    assert f"New study: median {fit.new_study.median():#.3g}" in text
    assert f"τ: median {fit.heterogeneity.median():#.3g}" in text
    assert "scale must be positive" in type_in(explorer, heterogeneity_scale="0")
    explorer.controls["heterogeneity_family"].index = 1
    assert move(explorer) == move(rk.explore("pool", frame=frame, **given, heterogeneity=0))
    assert explorer.summary.median == pytest.approx(
        rk.pool(frame, **given, heterogeneity=0).effect.median(), rel=1e-12
    )


def test_the_notes_of_a_meta_analysis_are_all_shown_once():
    frame = rk.datasets.load("bcg").head(2)
    notes, text = rk.pool(frame).summary().notes, move(rk.explore("pool", frame=frame))[1]
    assert any("τ" in note for note in notes)
    assert [text.count(escape(note)) for note in notes] == [1] * len(notes)


@pytest.mark.parametrize("arms", [("$5 voucher", "$1 voucher"), ("$5 + 10% off", "<b>$1")])
@pytest.mark.parametrize("quantity", ["risk_ratio", "risk_difference", "pool"])
def test_names_stay_text(quantity, arms, monkeypatch):
    parse = MathTextParser.parse

    def refuse_names(self, text, *more, **options):
        assert "$5" not in text
        return parse(self, text, *more, **options)

    monkeypatch.setattr(MathTextParser, "parse", refuse_names)
    start = {"frame": rk.datasets.load("bcg").head(3)} if quantity == "pool" else {}
    picture, text = move(rk.explore(quantity, names=rk.Names(*arms), **start))
    assert picture and all(escape(arm) in text for arm in arms)


def test_pooled_proportions_take_their_columns_and_their_defaults():
    frame = rk.datasets.load("bcg").head(3)
    given = {"measure": "proportion", "cases": "control_cases", "total": "control_total"}
    explorer = rk.explore("pool", frame=frame, **given)
    assert explorer.summary.median == pytest.approx(
        rk.pool(frame, **given).effect.median(), rel=1e-12
    )


def test_an_impossible_state_gives_a_message_and_passes():
    explorer = rk.explore("odds_ratio")
    picture, text = move(explorer, exposed_total=0)
    assert picture is None and explorer.summary is None and "exposed_cases" in text
    picture, text = move(explorer, exposed_cases=0)
    assert picture and "no subjects" in text and explorer.summary.label == "odds ratio"


def test_a_prevalence_follows_the_accuracy_down_to_chance():
    explorer = rk.explore("prevalence", sensitivity=1, specificity=0.4)
    move(explorer, specificity=1)
    assert explorer.summary.median == pytest.approx(stats.beta(50, 952).median(), rel=1e-10)
    explorer = rk.explore("prevalence", sensitivity=0.6, specificity=0.4)
    assert "useless" in move(explorer)[1]
    picture, text = move(explorer, sensitivity=0.5)
    assert picture is None and "sensitivity" in text


@pytest.mark.parametrize(
    "quantity, start, message",
    [
        ("pool", {"by": "year"}, "one subgroup"),
        ("pool", {"scale": 1}, "scale"),
        ("ratio", {}, "quantity must be one of"),
        ("risk_ratio", {"exposed_cases": 2.5}, "exposed_cases"),
        ("risk_ratio", {"control_cases": [1, 2]}, "control_cases"),
        ("risk_ratio", {"prior": "uniform"}, "prior"),
        ("prevalence", {"specificity": 97}, "specificity"),
        ("prevalence", {"sensitivity": [0.9, 0.99]}, "sensitivity"),
    ],
)
def test_a_bad_start_is_refused(quantity, start, message):
    with pytest.raises((ValueError, TypeError), match=message):
        rk.explore(quantity, **start)


def test_without_ipywidgets_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "ipywidgets", None)
    monkeypatch.delitem(sys.modules, "riskratio_kb.app.widgets", raising=False)
    monkeypatch.delitem(vars(rk), "explore", raising=False)
    with pytest.raises(ImportError, match="pip install ipywidgets"):
        rk.explore()


@pytest.fixture
def lab(tmp_path):
    """Serve the guide and a user's notebook in a JupyterLab of our own; yield the guide's URL."""
    shutil.copy(NBS / "00_guides/07_sliders.ipynb", tmp_path)
    named = 'names=rk.Names("$5 + 10% off", "$1 voucher")'
    calls = named, f'"pool", frame=rk.datasets.load("bcg").head(2), {named}'
    calls += ('"prevalence", sensitivity=rk.Beta(104, 20), specificity=rk.Beta(400, 3)',)
    cells = [new_code_cell(f"import riskratio_kb as rk\nrk.explore({call})") for call in calls]
    guide = nbformat.read(tmp_path / "07_sliders.ipynb", 4)
    nbformat.write(new_notebook(cells=cells, metadata=guide.metadata), tmp_path / "own.ipynb")
    token = secrets.token_hex()
    homes = {f"JUPYTER_{name}_DIR": str(tmp_path / name) for name in ("CONFIG", "DATA", "RUNTIME")}
    command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--ip=127.0.0.1"]
    command += ["--port=0", "--LabApp.news_url=None", "--LabApp.extension_manager=readonly"]
    command += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    environment = os.environ | homes | {"JUPYTER_TOKEN": token}
    del environment["MPLBACKEND"]
    with subprocess.Popen(command, cwd=tmp_path, env=environment) as server:
        try:
            while not list(tmp_path.glob("RUNTIME/jpserver-*-open.html")):
                assert server.poll() is None, "JupyterLab did not start"
                time.sleep(0.2)
            about = json.loads(next(tmp_path.glob("RUNTIME/jpserver-*.json")).read_text())
            yield f"{about['url']}lab/tree/07_sliders.ipynb?token={token}"
        finally:
            server.terminate()


@pytest.fixture
def page():
    with chromium_page() as page:
        yield page


def run_command(page, menu, command):
    page.get_by_role("menuitem", name=menu, exact=True).click()
    page.locator(f'.lm-Menu [data-command="{command}"]').click()


@pytest.mark.browser
def test_the_sliders_fit_a_laptop_and_leave_a_still_picture(lab, page, tmp_path):
    from playwright.sync_api import expect

    page.set_viewport_size({"width": 1366, "height": 650})
    page.goto(lab.replace("07_sliders", "own"))
    expect(page.get_by_text("| Idle")).to_be_visible()
    run_command(page, "Run", "runmenu:run-all")
    expect(page.locator(".jp-RenderedImage img")).to_have_count(3)
    for index, area in enumerate(areas := page.locator(".jp-OutputArea").all()):
        expect(area.get_by_role("slider").first).to_be_attached()
        area.evaluate("area => area.scrollIntoView()")
        expect(area.locator(".riskratio-numbers")).to_be_in_viewport(ratio=1)
        expect(area.locator("img")).to_be_in_viewport(ratio=0.9)
        page.screenshot(path=tmp_path / f"live{index}.png")
    areas[0].get_by_role("slider").first.press("ArrowRight")
    expect(areas[0]).to_contain_text(moved := f"{rk.risk_ratio(3, 20, 3, 11).median():.6f}")
    for area in areas[:2]:
        expect(area).to_contain_text("$5 + 10% off")
    expect(page.locator("mjx-container")).to_have_count(0)

    run_command(page, "File", "docmanager:save")
    while moved not in (tmp_path / "own.ipynb").read_text(encoding="utf-8"):
        page.wait_for_timeout(200)
    run_command(page, "Kernel", "kernelmenu:shutdown")
    expect(page.get_by_text("No Kernel").first).to_be_visible()
    page.reload()
    expect(lost := page.get_by_text("model not found").first).to_be_attached()
    assert not lost.is_visible() or lost.evaluate("e => getComputedStyle(e).fontSize") == "0px"
    expect(areas[0]).to_contain_text(moved)
    expect(areas[0].locator("img")).to_be_visible()
    page.screenshot(path=tmp_path / "reopened.png")


@pytest.mark.browser
def test_the_sliders_in_jupyterlab(lab, page):
    from playwright.sync_api import expect

    page.set_viewport_size({"width": 1400, "height": 4000})
    page.goto(lab)
    expect(page.locator(".jp-RenderedImage img")).to_have_count(4)  # the still pictures
    expect(page.get_by_text("| Idle")).to_be_visible()
    run_command(page, "Run", "runmenu:run-all")

    areas = page.locator(".jp-OutputArea:has(.widget-box)")
    comparison, sceptic, pooled, survey = map(areas.nth, range(4))
    expect(comparison).to_contain_text(f"{rk.risk_ratio(2, 20, 3, 11).median():.6f}")
    picture, cases = comparison.locator("img"), comparison.get_by_role("slider").first
    before = picture.get_attribute("src")
    cases.press("ArrowRight")
    expect(comparison).to_contain_text(f"{rk.risk_ratio(3, 20, 3, 11).median():.6f}")
    expect(picture).not_to_have_attribute("src", before)

    cases.drag_to(comparison.get_by_role("textbox").first)  # more cases than subjects
    expect(comparison.get_by_role("alert")).to_contain_text("exposed_cases")
    expect(picture).to_be_hidden()
    cases.press("Home")
    expect(comparison).to_contain_text(f"{rk.risk_ratio(0, 20, 3, 11).median():.6f}"[:-1])
    expect(picture).to_be_visible()

    for index, text in (1, "123"), (0, "30"), (2, "18"):
        comparison.get_by_role("textbox").nth(index).fill(text)
        comparison.get_by_role("textbox").nth(index).press("Enter")
    typed = rk.risk_ratio(30, 123, 3, 11, prior=(rk.Beta(18, 0.5), rk.Beta(0.5, 0.5)))
    expect(comparison).to_contain_text(f"{typed.median():.5f}")

    sceptic.get_by_role("textbox").last.fill("0.1234")
    sceptic.get_by_role("textbox").last.press("Enter")
    firmer = rk.risk_ratio(44, 124, 57, 125, prior=rk.LogNormal(1, 0.1234))
    expect(sceptic).to_contain_text(f"{firmer.median():.6f}")
    expect(sceptic.get_by_role("slider")).to_have_count(6)
    sceptic.get_by_role("combobox").last.select_option("on each arm")
    expect(sceptic).to_contain_text(f"{rk.risk_ratio(44, 124, 57, 125).median():.6f}")

    pooled.get_by_role("slider").first.press("End")
    fit = rk.pool(rk.datasets.load("bcg").head(4), heterogeneity=rk.HalfNormal(2))
    expect(pooled).to_contain_text(f"τ: median {fit.heterogeneity.median():#.3g}")

    expect(survey.get_by_role("textbox").last).to_have_value("0.97")
    survey.get_by_role("slider").last.press("ArrowRight")
    moved = rk.prevalence(49, 1000, sensitivity=0.99, specificity=0.971)
    expect(survey).to_contain_text(f"{moved.median():.7f}")
    expect(comparison.get_by_role("textbox").nth(1)).to_have_value("123")
    expect(page.locator('[data-mime-type="application/vnd.jupyter.stderr"]')).to_have_count(0)
