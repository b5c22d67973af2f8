"""The commands that take their counts on the line."""

import json
import subprocess
import sysconfig
from configparser import ConfigParser
from pathlib import Path

import pytest
from scipy import stats

import riskratio_kb as rk
from riskratio_kb.app.cli import main


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda line: (main(line.split()), *capsys.readouterr())


def test_the_installed_command_on_the_papers_table(tmp_path):
    command = [Path(sysconfig.get_path("scripts")) / "riskratio-kb", "compare", "2/20", "3/11"]
    command += ["--prior", "kumaraswamy:1.1,1.1", "--threshold", "0.8"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, check=True)
    for text in "0.549496", "0.0940224 to 1.70270", "0.816677", "2/20", "Kumaraswamy(1.1, 1.1)":
        assert text in done.stdout
    assert done.stdout.isascii() and done.stderr == ""


def test_the_version_is_that_of_the_settings(run, capsys):
    settings = ConfigParser()
    settings.read(Path(__file__).parents[1] / "settings.ini")
    with pytest.raises(SystemExit, match="0"):
        run("--version")
    assert capsys.readouterr().out == f"riskratio-kb {settings['DEFAULT']['version']}\n"


def test_a_large_trial(run):
    assert "0.0251341 to 0.0996761" in run("compare 8/18198 162/18325 --prior uniform")[1]


def test_json_is_strict(run):
    status, out, _ = run("compare 4/28 0/4 --prior jeffreys --json")
    record = json.loads(out, parse_constant=pytest.fail)
    assert (status, record["mean"], round(record["upper"], 5)) == (0, "Infinity", 1283.83737)


@pytest.mark.parametrize("measure", ["odds-ratio", "risk-difference"])
def test_measures_and_two_priors(run, measure):
    out = run(f"compare 2/20 3/11 --measure {measure} --control-prior beta:2,8 --level 0.9 --json")[
        1
    ]
    priors = rk.Beta(0.5, 0.5), rk.Beta(2, 8)
    want = getattr(rk, measure.replace("-", "_"))(2, 20, 3, 11, prior=priors).summary(0.9)
    assert (json.loads(out)["lower"], json.loads(out)["p_below"]) == (want.lower, want.p_below)
    settings = [json.loads(out)[name] for name in ("measure", "level", "prior", "control_prior")]
    assert settings == [measure.replace("-", "_"), 0.9, "Beta(0.5, 0.5)", "Beta(2, 8)"]


def test_a_negative_threshold(run):
    out = run("compare 2/20 3/11 --measure risk-difference --threshold -1e-2 --json")[1]
    assert json.loads(out)["threshold"] == -0.01


def test_validation_counts(run):
    out = run("prevalence 50/3330 --sensitivity 103/122 --specificity 399/401 --json")[1]
    assert json.loads(out)["mean"] == pytest.approx(0.01037127327, rel=1e-8)
    assert json.loads(out)["prior"] == "Beta(1, 1)"


@pytest.mark.parametrize("command, prior", [("compare", "jeffreys"), ("prevalence", "uniform")])
def test_the_help_names_the_default_prior(run, capsys, command, prior):
    with pytest.raises(SystemExit):
        run(f"{command} --help")
    assert f"(default: {prior})" in " ".join(capsys.readouterr().out.split())


@pytest.mark.parametrize("name", ["f.png", "~/f.png"])
def test_a_plot(run, monkeypatch, tmp_path, name):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    assert run(f"compare 2/20 3/11 --plot {name}")[0] == 0
    assert Path("f.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "required"),
        ("compare 2/20", "control"),
        ("compare 8/2214.5 162/2222", "use riskratio-kb rates"),
        ("rates 8/0 162/2222", "exposed_time must be positive"),
        ("rates 8/ 162/2222", "cases/time"),
        ("pairs 2.5 3", "whole number"),
        ("arms 2/20 --better lower", "2 to 100 arms"),
        ("diagnostic 9 1 1 9 --prevalence 20", "got 20"),
        ("compare 21/20 3/11", "exposed_cases must be at most exposed_total"),
        ("compare -1/20 3/11", "got '-1/20'"),
        ("compare 2/20 3/11 --prior normal:0,1", "kumaraswamy:ALPHA,BETA"),
        ("compare 2/20 3/11 --measure hazard", "risk-ratio"),
        ("compare 2/20 3/11 --threshold nan", "threshold"),
        ("compare 2/20 3/11 --plot missing/f.png", "missing"),
        ("compare 2/20 3/11 --plot f.doc", "doc"),
        ("batch in.csv --plot f.doc", "must end in .png"),
        ("prevalence 49/1000 --sensitivity 99 --specificity 0.97", "got 99"),
        ("prevalence 49/1000 --sensitivity 99% --specificity 0.97", "such as 0.99"),
        ("prevalence 49/1000 --sensitivity 12/10 --specificity 0.97", "right <= total"),
    ],
)
def test_a_mistake_gets_one_line(run, line, cause):
    status, out, err = run(line)
    assert (status, out, len(err.splitlines())) == (2, "", 1)
    assert cause in err


@pytest.mark.parametrize(
    ("line", "upper"),
    [
        ("rates 8/2,214.5 162/2222", stats.betaprime(8.5, 162.5).ppf(0.975) * 2222 / 2214.5),
        ("pairs 29 3 --prior uniform", stats.betaprime(30, 4).ppf(0.975)),
        ("proportion 2/20 --level 0.9", stats.beta(2.5, 18.5).ppf(0.95)),
        ("diagnostic 670 202 74 640 --prevalence 0.1", stats.beta(640.5, 202.5).ppf(0.975)),
        ("arms 1/9 2/20 3/11 --better lower", stats.beta(2.5, 18.5).ppf(0.975)),
    ],
)
def test_the_other_tables(run, line, upper):
    status, text, _ = run(line)
    assert status == 0 and "Beta(" in text and text.isascii()
    record = json.loads(run(f"{line} --json")[1])
    assert (record[1] if isinstance(record, list) else record)["upper"] == pytest.approx(
        upper, 1e-9
    )


def test_named_arms_are_plotted(run):
    assert "old" in run("arms 1/9 2/20 --better lower --name new --name old --plot f.png")[1]
    assert Path("f.png").read_bytes().startswith(b"\x89PNG")


def test_a_hazard_ratio_asks_for_no_times(tmp_path, capsys):
    (path := tmp_path / "a.csv").write_text("hr,lower,upper,well\n0.8,0.6,1.07,9\n")
    options = "--measure hazard-ratio --estimate hr --exposed-noncases well"
    assert main(["pool", str(path), *options.split()]) == 2
    assert "a hazard ratio cannot come from counts" in capsys.readouterr().err
