"""The batch command, from a file to its output."""

import csv
import io
import os
import subprocess
import sys
from pathlib import Path

import openpyxl
import pytest
from openpyxl.chart import BarChart, Reference

import riskratio_kb as rk
from riskratio_kb.app.cli import build_parser, main

COLUMNS = "--exposed-cases ai --exposed-total n1i --control-cases ci --control-total n2i"
SHEET = (
    'ID,Study,AI,n1i,ci,n2i,dose\n007,None,2.0,20,3,11,1.0\n008,=Müller,8,"18,198",162,18325,-2\n'
)


@pytest.fixture
def batch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in.csv").write_text(SHEET, encoding="utf-8")

    def batch(options=""):
        args = build_parser().parse_args(f"batch in.csv {COLUMNS} {options}".split())
        return args.run(args)

    return batch


def test_prints_csv(batch, capsys):
    assert batch("--prior kumaraswamy:1.1,1.1 --threshold 0.8 --workers 2") == 0
    out, err = capsys.readouterr()
    first, second = csv.DictReader(io.StringIO(out))
    assert list(first.values())[:7] == ["007", "None", "2", "20", "3", "11", "1.0"]
    assert list(second.values())[:7] == ["008", "'=Müller", "8", "18198", "162", "18325", "-2"]
    assert float(first["p_below"]) == pytest.approx(0.816676953747694, rel=1e-10)
    settings = [first[name] for name in ("measure", "level", "threshold", "prior")]
    assert settings == ["risk_ratio", "0.95", "0.8", "Kumaraswamy(1.1, 1.1)"]
    assert err.splitlines()[0] == "risk ratio, 95% intervals, prior Kumaraswamy(1.1, 1.1)"


def test_writes_a_workbook_and_a_plot(batch, capsys):
    assert batch("--measure risk-difference --output out.xlsx --plot f.svg --label study") == 0
    result = rk.read_table("out.xlsx")
    assert result[["ID", "Study"]].to_numpy().tolist() == [["007", "None"], ["008", "=Müller"]]
    assert result.lower[0] == pytest.approx(rk.risk_difference(2, 20, 3, 11).ppf(0.025))
    assert "=Müller" in Path("f.svg").read_text(encoding="utf-8")
    assert not capsys.readouterr().out and sorted(os.listdir()) == ["f.svg", "in.csv", "out.xlsx"]


def test_bad_rows_are_written_and_counted(batch, capsys):
    Path("in.csv").write_text(SHEET + "009,Late,NR,20,3,11,1\n", encoding="utf-8")
    assert batch("--output out.csv") == 1
    assert "1 of 3 rows was not computed" in capsys.readouterr().err
    assert rk.read_table("out.csv")["median"].isna().tolist() == [False, False, True]


def test_a_row_of_totals_is_pointed_out(batch, capsys):
    Path("in.csv").write_text(SHEET + ",Total,10,18218,165,18336,\n", encoding="utf-8")
    assert batch() == 0
    out, err = capsys.readouterr()
    rows = list(csv.DictReader(io.StringIO(out)))
    assert [row["note"].startswith("Sum of other rows") for row in rows] == [False, False, True]
    assert rows[0]["prior"] == "Beta(0.5, 0.5)" and " a note. First: " in err


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_never_writes_over_the_input(batch, link):
    link("in.csv", "same.csv")
    link("in.csv", "same.png")
    for options in ["--output in.csv", "--output same.csv", "--plot same.png"]:
        with pytest.raises(ValueError, match="is the input file"):
            batch(options)
    assert Path("in.csv").read_text(encoding="utf-8") == SHEET


@pytest.mark.parametrize(
    "options, message",
    [
        ("--output out.txt", "must end in .csv or .xlsx"),
        ("--output out.csv --plot absent/f.png", "cannot write absent/f.png"),
        ("--output out.csv --plot f.png --label author", "the columns are 'ID', 'Study'"),
        ("--output out.csv --plot f.png --workers 0", "workers must be"),
        ("--output out.csv --sheet Data", "not a workbook"),
    ],
)
def test_a_refusal_writes_nothing(batch, options, message):
    with pytest.raises((ValueError, OSError), match=message):
        batch(options)
    assert os.listdir() == ["in.csv"]


def test_cases_over_totals_and_default_labels(batch, capsys):
    Path("in.csv").write_text(
        "outcome,study,a,b\nDeaths,Alder,4/123,11/139\nDeaths,Birch,12/100,20/100\n"
    )
    line = "batch in.csv --exposed-cases a --control-cases b --plot f.svg"
    assert main(line.split()) == 0
    first, _ = csv.DictReader(io.StringIO(capsys.readouterr().out))
    assert float(first["median"]) == pytest.approx(rk.risk_ratio(4, 123, 11, 139).median())
    picture = Path("f.svg").read_text(encoding="utf-8")
    assert "Birch" in picture and "4/123" in picture and "Deaths" not in picture


def test_a_chart_sheet_gets_one_line(batch, capsys):
    book = openpyxl.Workbook()
    for row in ["ai", "n1i", "ci", "n2i"], [2, 20, 3, 11]:
        book.active.append(row)
    (chart := BarChart()).add_data(Reference(book.active, 1, 1, 1, 2))
    book.create_chartsheet("Chart").add_chart(chart)
    book.save("in.xlsx")
    assert main(f"batch in.xlsx {COLUMNS} --sheet Chart".split()) == 2
    out, err = capsys.readouterr()
    assert not out and len(err.splitlines()) == 1 and "Chart" in err


def test_a_workbook_that_does_not_fit_gets_one_line(batch):
    pytest.importorskip("resource")
    code = "import resource, sys; from riskratio_kb.app.cli import main; "
    code += "resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000)); sys.exit(main())"
    line = f"batch in.csv {COLUMNS} --output out.xlsx"
    command = [sys.executable, "-B", "-c", code, *line.split()]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 2 and os.listdir() == ["in.csv"]
    assert len(done.stderr.splitlines()) == 1 and "cannot write out.xlsx" in done.stderr


def test_names_with_a_tilde(batch, monkeypatch, tmp_path):
    (home := tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("USERPROFILE", str(home))
    assert batch("--output ~/out.csv") == 0 and (home / "out.csv").exists()
    if os.name == "posix":
        assert batch("--output ~draft.csv") == 0 and Path("~draft.csv").exists()


@pytest.mark.parametrize(
    "line, loaded",
    [
        ("compare 2/20 3/11", "[]"),
        ("diagnostic 9 1 1 9", "[]"),
        (f"batch in.csv {COLUMNS}", "['pandas']"),
    ],
)
def test_a_command_loads_only_what_it_needs(batch, line, loaded):
    code = f"import sys; from riskratio_kb.app.cli import main; main({line.split()})"
    code += "; print(sorted({'pandas', 'matplotlib'} & set(sys.modules)))"
    out = subprocess.check_output([sys.executable, "-c", code], encoding="utf-8")
    assert out.splitlines()[-1] == loaded
