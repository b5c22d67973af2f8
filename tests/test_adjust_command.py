"""The command that adjusts the comparison in a file."""

import json
import re
import shlex

import numpy as np
import pandas as pd
import pytest

import riskratio_kb as rk
from riskratio_kb.app.cli import main

ARMS = "--group drug --exposed 1 --outcome died --case TRUE"


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda line: (main(["adjust", *shlex.split(line)]), *capsys.readouterr())


@pytest.fixture
def patients(run):
    rng = np.random.default_rng(5)
    age, ward = rng.uniform(40, 90, 200).round(1), rng.integers(1, 4, 200)
    drug, died = 1 * (rng.random(200) < age / 130), rng.random(200) < age / 200
    frame = pd.DataFrame({"age": age, "ward": ward, "drug": drug, "died": died})
    frame.to_csv("p.csv", index=False)
    return frame


@pytest.mark.parametrize("file", ["p.csv", "p.xlsx"])
def test_it_gives_what_the_function_gives(run, patients, file):
    patients.to_excel("p.xlsx", index=False)
    model = "--covariate Age --category ward --prior lognormal:1,0.5 --seed 7"
    status, out, _ = run(f"{file} {ARMS} {model} --level 0.9 --threshold 0.8 --json")
    arms = {"group": "drug", "exposed": 1, "outcome": "died", "case": True}
    frame, prior = patients.astype({"ward": "category"}), rk.LogNormal(1, 0.5)
    want = rk.adjust(frame, **arms, covariates=["age", "ward"], prior=prior, rng=7)
    want, got = want.summary(0.9, 0.8), json.loads(out, parse_constant=pytest.fail)
    assert status == 0 and got["risk_ratio"]["p_below"] == want.risk_ratio.p_below
    for name in "risk_ratio", "risk_difference", "control_risk", "crude":
        assert got[name]["upper"] == getattr(want, name).upper


def test_one_table_a_stratum_with_a_plot(run, tmp_path):
    (tmp_path / "s.csv").write_text("age;a;b;c;d\nyoung;10;90;80;320\nold;160;240;80;20\n")
    columns = "--exposed-cases a --exposed-noncases b --control-cases c --control-noncases d"
    got = json.loads(run(f"s.csv {columns} --covariate age --plot s.svg --json")[1])
    assert got["risk_ratio"]["median"] == pytest.approx(0.5, abs=0.01)
    assert got["crude"]["median"] == pytest.approx(170 / 160, abs=0.01)
    assert "<svg" in (tmp_path / "s.svg").read_text("utf-8")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("--group drug --outcome died", "needs all of --group, --exposed, --outcome and --case"),
        ("--weight age", "needs all of --group, --exposed, --outcome and --case"),
        (f"{ARMS} --covariate weight", "weight"),
        (f"{ARMS} --exposed 2", "exposed is 2, but column 'drug' holds"),
        (f"{ARMS} --prior uniform", "such as lognormal:1,0.5"),
        (f"{ARMS} --covariate gap", "in 1 of 200 rows, first .* in row 3;"),
        (f"{ARMS} --covariate copy", "give it as --cluster if"),
    ],
)
def test_a_mistake_is_named_and_leaves_no_plot(run, patients, tmp_path, line, cause):
    patients.assign(gap=patients.age.drop(2), copy=patients.drug).to_csv("p.csv", index=False)
    status, out, err = run(f"p.csv {line} --plot p.png")
    assert (status, out) == (2, "") and re.search(cause, err)
    assert [path.name for path in tmp_path.iterdir()] == ["p.csv"]
