"""Reading and writing: a count is never misread, and users' text passes unchanged."""

import csv
import datetime
import gzip
import io
import itertools
import os
import pickle
import re
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook, load_workbook
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.chart import BarChart

from riskratio_kb import read_table
from riskratio_kb.io import reading
from riskratio_kb.io.counts import MAX_ROWS, count_columns, read_count, tables_in
from riskratio_kb.io.writing import check_writable, write_csv, write_table

WANTED = ["ai", "n1i", "ci", "n2i"]
HEADER = ["id", "study", *WANTED]
ROWS = [
    ["007", "Müller & Møller", 8, 18198, 162, 18325],
    ["010", "None", 2, 357, 0, 176],
    ["1.10", "NA", 1, 79, 1406551982, 4048878778],
]


def text(separator=",", header=HEADER, count=str, **options):
    file = io.StringIO()
    rows = [[*row[:2], *map(count, row[2:])] for row in ROWS]
    csv.writer(file, delimiter=separator, lineterminator="\n", **options).writerows([header, *rows])
    return file.getvalue()


def grouped(mark, ending=""):
    return lambda count: f"{count:,}".replace(",", mark) + ending


def aligned(align, quote=""):
    rows = [HEADER, *([row[0], quote + row[1] + quote, *row[2:]] for row in ROWS)]
    return "\n".join("".join(f"{cell:{align}20}" for cell in row) for row in rows)


@pytest.fixture
def read(tmp_path):
    def read(content, *columns, **options):
        path = tmp_path / "table"
        if isinstance(content, Workbook):
            content.save(path)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, *columns, **options)

    return read


def workbook(**sheets):
    book = Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return book


def notes(frame):
    names = dict(zip(count_columns(), WANTED, strict=True))
    faults = tables_in(frame, names)[1]
    return {row: f"Not computed: {'; '.join(reasons)}." for row, reasons in faults.items()}


SAVED = {
    "comma": text(),
    "semicolon": text(";"),
    "tab": text("\t"),
    "bar": text("|"),
    "space": text(" "),
    "quoted": text(quoting=csv.QUOTE_ALL),
    "left": aligned("<"),
    "right": aligned(">"),
    "left, quoted": aligned("<", '"'),
    "crlf": text().replace("\n", "\r\n"),
    "cr": text().replace("\n", "\r"),
    "mark": text().encode("utf-8-sig"),
    "utf-16": text("\t").encode("utf-16"),
    "utf-16, big end first": ("\ufeff" + text()).encode("utf-16-be"),
    "title": "Trials of a vaccine, 2020\n\n" + text(),
    "padded title": "Trials,,,,,\nExported,today,,,,\n,,,,,\n" + text(),
    "title above spaces": "Every trial that we could find in the year 2020\n" + aligned("<"),
    "sep line": "sep=;\n" + text(";"),
    "empty rows": text().replace("\n", "\n,,,,,\n  \n"),
    "padded": text().replace(",", ", "),
    "last separator": text().replace("\n", ",\n"),
    "last separator below header": text().replace("\n", ",\n").replace(",\n", "\n", 1),
    "point zero": text(count=lambda count: f"{count}.0"),
    "comma zero": text(";", count=lambda count: f"{count},00"),
    "commas": text(count=grouped(",")),
    "points": text(";", count=grouped(".", ",0")),
    "spaces": text(";", count=grouped("\u00a0")),
    "apostrophes": text(count=grouped("'")),
    "exponent": text(count=lambda count: f"{count:.18e}"),
}


@pytest.mark.parametrize("columns", [WANTED, None])
@pytest.mark.parametrize("form", [*SAVED, "excel"])
def test_saved_in_any_way(read, form, columns):
    content = SAVED.get(form) or workbook(Notes=[["Read me"]], Data=[["Trials"], [], HEADER, *ROWS])
    pd.testing.assert_frame_equal(read(content, columns), pd.DataFrame(ROWS, columns=HEADER))


def test_header_in_another_case(read):
    frame = read(text(header=["id", " study", " AI", "N1i ", "CI", "n2I"]), WANTED)
    assert list(frame) == HEADER
    assert read("n,N\n1,2\n", ["N", "n"]).to_dict("records") == [{"n": 1, "N": 2}]


@pytest.mark.parametrize("label", ["Иванов и др.", "😀 ≥5 µg", "试验", "É"])
def test_utf8_is_never_taken_for_another_encoding(read, label):
    assert read(f"study,n\n{label},1\nSmith,2\n").study[0] == label


def test_named_encoding(read):
    content = "study,n\nCeremużyński,1\n".encode("cp1250")
    assert read(content, encoding="windows-1250").study[0] == "Ceremużyński"


@pytest.mark.parametrize(
    "separator, cell", [(";", "1.000"), (";", "1,000"), ("\t", "18,198"), (",", "1.000")]
)
def test_ambiguous_count(read, separator, cell):
    content = separator.join(WANTED) + "\n" + separator.join(["0", cell, "1", "5"])
    assert f"n1i is '{cell}', which is ambiguous" in notes(read(content, WANTED))[0]
    mark = cell[-4]
    assert read(content, WANTED, thousands=mark).n1i[0] == int(cell.replace(mark, ""))


def test_grouped_count_beside_a_fault(read):
    frame = read('ai,n1i,ci,n2i\n8,"18,198",1,5\n1,NR,1,5\n1,"2,5",1,5\n1,,1,5\n')
    assert frame.n1i[0] == "18198" and list(notes(frame)) == [1, 2, 3]


@given(st.integers(0, 10**10), st.sampled_from(["", ",", ".", " ", "'"]), st.integers(0, 4))
def test_a_count_is_read_rightly_or_not_at_all(count, mark, decimals):
    point = "," if mark == "." else "."
    cell = grouped(mark, (point + "0" * decimals) if decimals else "")(count)
    assert read_count(cell, "." if mark == "." else ",") == count
    try:
        assert read_count(cell) == count
    except ValueError as error:
        assert "ambiguous" in str(error)


@pytest.mark.parametrize(
    "cell",
    ["12²", "1_000", "1,23", "12 3", "5%", "<5", "2/20", "inf", "1e400", "1.23457E+06", "9" * 5000]
    + ["3.0000000000000000000000000000000001", float("inf"), 10**400, b"3", [3], 3j],
    ids=lambda cell: str(cell)[:12],
)
def test_no_count(cell):
    with pytest.raises(ValueError, match="^is .{1,60}, which"):
        read_count(cell)


@pytest.mark.parametrize(
    "content, message",
    [
        ("ai,n1i,ci,n2i\n1,2,3,4\n8,18,198,162,18325\n", "line 3 has 5 cells where 4"),
        ("ai,n1i,ci,n2i,why\n1,2,3,4,\n8,18,198,162,18325,\n", "line 3 has 6 cells where 5"),
        ("ai,n1i,ci,n2i,why\n8,18,198,162,18325,\n1,2,3,4,\n", "line 2 has 6 cells where 5"),
        ("ai,n1i,ci,n2i,year\n1,2,3,4,1990\n2,200,7,1986\n", "line 3 has 4 cells where 5"),
        ("ai n1i ci n2i year\n1 2 3 4 1990\n2 200 7 1986\n", "line 3 has 4 cells where 5"),
        ('s,ai,n1i,ci,n2i\n"a,1,2,3,4\nb,1,2,3,4\n', "line 2 has a stray quote"),
        ("ai,ai,n1i,ci,n2i\n1,1,2,3,4\n", "2 columns are called 'ai'"),
        ("Title\nai;n1;ci;n2i\n1;2;3;4\n", "called 'n1i'; the columns are 'ai', 'n1', 'ci', 'n2i'"),
        (
            "   ai n1i ci  n2i\n7 100 900  3   40\n2 200 900 30 4000\n",
            "give every column a heading",
        ),
        ("", "no table"),
        (text().encode("utf-16-le"), "encoding"),
        (b"\x81\x8d\x8f", "give its encoding"),
        (b"\xd0\xcf\x11\xe0 an old workbook", "save it as .xlsx"),
        (b"PK\x03\x04 cut short", "save it as .xlsx"),
    ],
)
def test_refusal_names_the_cause(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content, WANTED)


def test_data_is_not_taken_for_a_header(read):
    with pytest.raises(ValueError, match="no line looks like a header"):
        read("a,1,2,3,4\nb,1,2,3,4\n")


def test_short_rows_that_cannot_be_misread(read):
    frame = read("ai,n1i,ci,n2i,why\n1,2,3,4,late\n5,6,7,8\n1,2\nSource: us\n", WANTED)
    assert frame.n2i[1] == 8 and list(notes(frame)) == [2, 3]


def test_blank_in_aligned_text(read):
    frame = read("ai  n1i  ci  n2i  year\n1   20   3   40   1990\n2        7   200  1986", WANTED)
    assert notes(frame) == {1: "Not computed: n1i is blank."} and frame.n2i[1] == 200


def test_other_columns_are_written_as_they_were_read(read):
    content = (
        "n,x,x,,dose,big,weeks,sign,code\n"
        "1,1,a,b,2,12345678901234567890,24.0,-3,nan\n"
        "2,,,,1.5,1,26.0,-0,1e3\n"
    )
    frame = read(content, ["n"])
    write_csv(frame, file := io.StringIO())
    assert file.getvalue() == content and frame.dose.sum() == 3.5


def test_limits(read, monkeypatch):
    with pytest.raises(ValueError, match="limit of 5,000,000 rows"):
        read("a,b\n" + "1,2\n" * (MAX_ROWS + 1))
    monkeypatch.setattr(reading, "MAX_BYTES", 20_000)
    with pytest.raises(ValueError, match="unpacked, it is larger"):
        read(workbook(Data=[HEADER, *ROWS * 100]))


def test_sheets(read):
    book = workbook(Deaths=[WANTED, [1, 2, 3, 4]], Strokes=[WANTED, [5, 6, 7, 8]])
    with pytest.raises(ValueError, match="'Deaths', 'Strokes' holds a table"):
        read(book, WANTED)
    with pytest.raises(ValueError, match="the sheets are 'Deaths', 'Strokes'"):
        read(book, WANTED, sheet="Falls")
    assert read(book, WANTED, sheet="Strokes").ai[0] == 5
    book["Strokes"].sheet_state = "hidden"
    assert read(book, WANTED).ai[0] == 1


def test_cells_of_a_workbook(read, tmp_path):
    cells = ["=1+1", "=2+2", datetime.date(2020, 2, 20), True, "#DIV/0!", "1,000"]
    book = workbook(Data=[["id", *WANTED], *([7, cell, 2000, 1, 5] for cell in cells)])
    book["Data"]["A2"].number_format = "000"
    book.save(unsaved := tmp_path / "unsaved.xlsx")
    with zipfile.ZipFile(unsaved) as old, zipfile.ZipFile(saved := io.BytesIO(), "w") as new:
        for name in old.namelist():  # give the first formula its value, as Excel would
            new.writestr(
                name, re.sub(rb"1\+1</f><v ?(/>|></v>)", b"1+1</f><v>2</v>", old.read(name))
            )
    frame = read(saved.getvalue(), WANTED)
    assert (frame.id[0], frame.ai[0]) == ("007", 2)
    assert list(notes(frame)) == [1, 2, 3, 4, 5] and "'=2+2'" in notes(frame)[1]


FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t=1", "\r=1", "-cmd|x", "-e5", "-1e5+A1"]
FORMULAS += ["- placebo", "'=1", "''+A1"]
HARMLESS = ["007", "None", "-2.5", "+44", "-1e-05", "-", "#N/A", "a\rb", "a\nb", 'a,"b"', "'a"]


def test_csv_changes_only_formulas(tmp_path):
    frame = pd.DataFrame({"=name": FORMULAS + HARMLESS, "lower": -1e-5})
    write_table(frame, tmp_path / "out.csv")
    with open(tmp_path / "out.csv", newline="", encoding="utf-8") as file:
        labels, lowers = zip(*csv.reader(file), strict=True)
    assert list(labels) == ["'" + cell for cell in ["=name", *FORMULAS]] + HARMLESS
    assert set(lowers[1:]) == {"-1e-05"}


def test_excel_keeps_all_text(tmp_path):
    labels = FORMULAS + HARMLESS + ["bell\x07", "_x0041_", "\uffff"]
    write_table(pd.DataFrame({"=name": labels, "n": 1}), path := tmp_path / "out.XLSX")
    assert {cell.data_type for cell in load_workbook(path).active["A"]} == {"s"}
    assert read_table(path, ["n"])["=name"].tolist() == labels


def test_too_much_for_excel():
    with pytest.raises(ValueError, match="1,048,575 rows"):
        check_writable(pd.DataFrame(index=range(2**20)), "out.xlsx")
    with pytest.raises(ValueError, match="'label' has a cell too long"):
        check_writable(pd.DataFrame({"label": ["a" * 32_768]}), "out.xlsx")


def test_failed_write_leaves_the_old_file(tmp_path):
    (path := tmp_path / "out.csv").write_text("old")
    with pytest.raises(UnicodeEncodeError):
        write_table(pd.DataFrame({"label": ["fine", "\ud800"]}, dtype=object), path)
    assert path.read_text() == "old" and os.listdir(tmp_path) == ["out.csv"]


@pytest.mark.skipif(os.name != "posix", reason="needs permissions and links")
def test_rewriting_keeps_permissions_and_links(tmp_path):
    (path := tmp_path / "out.csv").touch(0o600)
    (link := tmp_path / "link.csv").symlink_to(path)
    write_table(pd.DataFrame({"n": [1]}), link)
    assert link.is_symlink() and path.read_text() == "n\n1\n"
    assert path.stat().st_mode & 0o777 == 0o600


def test_types_when_no_column_is_named(read):
    frame = read("dose,version,id\n1.0,1.0,3.0\n2.5,1.10,v2\n")
    assert frame.to_dict("list") == {
        "dose": [1, 2.5],
        "version": ["1.0", "1.10"],
        "id": ["3.0", "v2"],
    }


def test_encoding_is_never_guessed(read):
    content = "study;n\r\nSmith;1\r\nИванов;2\r\n"
    with pytest.raises(ValueError, match="line 3 is not UTF-8.*encoding='windows-1252'"):
        read(content.encode("cp1251"))
    for codec in ["cp1251", "utf-8-sig", "utf-16"]:  # a byte-order mark overrules the option
        assert read(content.encode(codec), encoding="cp1251").study[1] == "Иванов"
    assert read("#,study\n1,Müller\n".encode("utf-8-sig")).iloc[0].to_dict() == {
        "#": 1,
        "study": "Müller",
    }
    with pytest.raises(ValueError, match="unknown encoding: klingon"):
        read(content, encoding="klingon")


@pytest.mark.parametrize(
    "content", ["1.0e+00 2.5e-01\n0.0e+00 1.0e+00\n", "a,4/9,1/8\nb,2/9,3/8\n", "1,NA\n0,1\n"]
)
def test_numbers_in_any_form_are_no_header(read, content):
    with pytest.raises(ValueError, match="no line looks like a header"):
        read(content)


def test_na_is_missing_only_among_numbers(read):
    for content in [
        "country,ill,dose\nNA,1,NA\nUS,NA,0.5\n",
        workbook(Data=[["country", "ill", "dose"], ["NA", 1, "NA"], ["US", "NA", 0.5]]),
    ]:
        frame = read(content)
        assert frame.country.tolist() == ["NA", "US"] and frame.ill.dtype == "Int64"
        assert frame.isna().to_numpy().tolist() == [[False, False, True], [False, True, False]]


@pytest.mark.parametrize("columns", [["x", "n"], None])
@pytest.mark.parametrize(
    "content",
    [
        '"study","x","n"\n"3","Ash",4,123\n"7","Elm",1,20\n',
        '"study" "x" "n"\r\n"3" "Ash" 4 123\r\n"7" "Elm" 1 20\r\n',
        '"x" "n"\n"Ash" 4 123\n"Elm" 1 20\n',
        "study\tx\tn\n1\tAsh\t4\t123\n2\tElm\t1\t20\n",
        '"","x","n"\n"1",4,123\n"2",1,20\n',
    ],
)
def test_row_names_of_r(read, content, columns):
    assert read(content, columns)[["x", "n"]].to_numpy().tolist() == [[4, 123], [1, 20]]


@pytest.mark.parametrize(
    "content",
    ["id,x,n\n1,8,18,198\n2,9,18,325\n", "s,x,n\nAsh,8,18,198\n", '"x","n"\n"4","123","1990"\n'],
)
def test_a_longer_row_is_not_taken_for_row_names(read, content):
    with pytest.raises(ValueError, match="line 2 has . cells"):
        read(content, ["x", "n"])


def test_cases_and_total_in_one_cell(read):
    columns = count_columns(exposed_cases="drug", control_cases="placebo")
    content = 's,drug,placebo\nA,"8/18,198",162 / 900 (18%)\nB,5/3,1/2\nC,4,1/2\n'
    frame = read(content, columns.values())
    tables, faults = tables_in(frame, count_columns(frame, **columns))
    assert tables[0].tolist() == [8, 18198, 162, 900]
    assert "more than the total in drug (3)" in faults[1][0] and "is blank" in faults[2][0]
    with pytest.raises(ValueError, match="no column is called 'exposed_total'"):
        read("s,drug,placebo\nA,4,5\n", columns.values())
    with pytest.raises(ValueError, match="no column is called 'exposed_total'"):
        tables_in(read("s,drug,placebo\n1/2,4,5\n", columns.values()), columns)
    plain = pd.DataFrame({"drug": [4], "placebo": [5]})
    with pytest.raises(ValueError, match="no column is called 'exposed_total'"):
        tables_in(plain, count_columns(plain, exposed_cases="drug", control_cases="placebo"))


def test_what_only_looks_like_a_count(read):
    footnoted = CellRichText("12", TextBlock(InlineFont(vertAlign="superscript"), "3"))
    bold = CellRichText("1", TextBlock(InlineFont(b=True), "2"))
    book = workbook(Data=[WANTED, *([cell, 200, 1, 5] for cell in [footnoted, 1, bold, 3])])
    book["Data"]["A3"].number_format = "0.0%"
    book["Data"]["A5"].number_format = '0" of 100%"'
    faults = notes(read(book, WANTED))
    assert list(faults) == [0, 1] and "ai is '12³'" in faults[0] and "'100%'" in faults[1]


@pytest.mark.parametrize("calculated", [True, False])
def test_a_result_of_zero_counts_only_if_it_was_calculated(read, calculated):
    book = workbook(Data=[WANTED, ["=1-1", 20, 1, 5]])
    book.calculation.fullCalcOnLoad = None if calculated else True
    book.save(plain := io.BytesIO())
    with zipfile.ZipFile(plain) as old, zipfile.ZipFile(saved := io.BytesIO(), "w") as new:
        for name in old.namelist():
            new.writestr(name, re.sub(rb"</f><v ?(/>|></v>)", b"</f><v>0</v>", old.read(name)))
    assert read(saved.getvalue(), WANTED).ai[0] == (0 if calculated else "=1-1")


@pytest.mark.parametrize("columns", [WANTED, None])
@pytest.mark.parametrize(
    "between",
    [[["s", "ci", "n2i", "ai", "n1i"]], [[], ["Stroke"], ["Trial", "Ill", "All", "Ill", "All"]]],
)
def test_second_table(read, between, columns):
    rows = [["s", *WANTED], ["A", 1, 9, 2, 8], ["B", 1, 9, 2, 8], *between, ["A", 2, 8, 1, 9]]
    for content in ["\n".join(",".join(map(str, row)) for row in rows), workbook(Data=rows)]:
        with pytest.raises(ValueError, match=f"line {3 + len(between)} is a second header"):
            read(content, columns)


def test_rows_of_words_that_are_no_second_header(read):
    frame = read("ai,n1i,ci,n2i\n1,9,2,8\n\nNR,NR,NR,NR\n1,9,2,8\nai,n1i,ci,n2i\n3,9,2,8\n", WANTED)
    assert list(notes(frame)) == [1, 3]


@pytest.mark.parametrize("columns", [["drug events", "Placebo Total"], None])
def test_header_of_two_rows(read, columns):
    rows = [["Trials"], ["Study", "Year", "Drug", None, "Placebo", None]]
    rows += [[None, None, "Events", "Total", "Events", "Total"]]
    rows += [["Ash", 1990, 4, 123, 11, 139], ["Elm", 1991, 1, 20, None, None]]
    book = workbook(Data=rows)
    for area in ["A1:F1", "A2:A3", "C2:D2", "E2:F2", "E4:E5", "F4:F5"]:
        book["Data"].merge_cells(area)
    frame = read(book, columns)
    names = ["Study", "Year", "Drug Events", "Drug Total", "Placebo Events", "Placebo Total"]
    assert [name.title() for name in frame] == names
    assert frame.iloc[1].tolist() == ["Elm", 1991, 1, 20, 11, 139]
    exported = "\n".join(",".join(str(cell or "") for cell in row) for row in rows)
    assert [name.title() for name in read(exported, columns)] == names


def test_distinct_headings_under_a_merged_one_keep_their_names(read):
    book = workbook(Data=[["Drug", None, "Placebo", None], WANTED, [1, 9, 2, 8]])
    book["Data"].merge_cells("A1:B1")
    book["Data"].merge_cells("C1:D1")
    assert list(read(book)) == WANTED


def test_chart_sheet(read):
    book = workbook(Data=[WANTED, [1, 2, 3, 4]])
    book.create_chartsheet("Chart").add_chart(BarChart())
    assert read(book).ai[0] == 1
    with pytest.raises(ValueError, match="no worksheet is called 'Chart'; the sheets are 'Data'"):
        read(book, sheet="Chart")


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx"])
def test_our_output_reads_back(tmp_path, name):
    labels = FORMULAS + HARMLESS
    means = np.resize([np.inf, 0.125, np.nan, -1e-5], len(labels))
    frame = pd.DataFrame({"=name": labels, "n": 3, "mean": means, "sd": np.inf})
    write_table(frame, tmp_path / name)
    pd.testing.assert_frame_equal(read_table(tmp_path / name), frame, check_exact=True)


def test_what_cannot_be_written(tmp_path, monkeypatch):
    with pytest.raises(TypeError, match="frame must be a pandas DataFrame; got a list"):
        write_table([1], tmp_path / "out.csv")
    frame = pd.DataFrame({"n": [1]})
    with pytest.raises(OSError, match="cannot write .*out.xlsx: No such file"):
        write_table(frame, tmp_path / "absent" / "out.xlsx")

    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Workbook, "save", full)
    with pytest.raises(OSError, match="cannot write .*out.xlsx: No space left"):
        write_table(frame, tmp_path / "out.xlsx")
    assert not os.listdir(tmp_path)


def test_a_header_alone(read):
    for content in ["x,n", "x,n\n\n", "x n\n", workbook(Data=[["x", "n"]])]:
        assert read(content).shape == (0, 2)


def test_a_space_may_stand_for_an_underscore(read):
    assert list(read("Exposed Cases,n\n1,2\n", ["exposed_cases"])) == ["exposed_cases", "n"]


@pytest.mark.parametrize("code", ["007", "+44", "-0", "00"])
@pytest.mark.parametrize("separator", [",", "\t", " ", ", "])
def test_codes_among_whole_numbers_stay_text(read, code, separator):
    frame = read(f"n{separator}code\n1{separator}5\n2{separator}{code}", ["n"])
    assert frame.to_dict("list") == {"n": [1, 2], "code": ["5", code]}


@pytest.mark.parametrize("columns", [["death drug ill"], None])
def test_header_of_three_rows(read, columns):
    rows = [["Study", "Death", "", "", "", "Stroke", "", "", ""]]
    rows += [["", *["Drug", "", "Placebo", ""] * 2], ["", *["Ill", "All"] * 4]]
    rows += [["Ash", *range(1, 9)], ["Elm", *range(2, 10)]]
    for content in ["\n".join(",".join(map(str, row)) for row in rows), workbook(Data=rows)]:
        frame = read(content, columns).rename(columns=str.title)
        assert frame.loc[0, ["Study", "Death Drug Ill", "Stroke Placebo All"]].tolist() == [
            "Ash",
            1,
            8,
        ]


def test_a_cell_in_the_far_corner_of_a_sheet(read):
    book = workbook(Data=[WANTED, [1, 2, 3, 4], ["=1+1", 2, 3, 4]])
    book["Data"]["XFD1048576"].number_format = "0.0"
    assert read(book).to_numpy().tolist() == [[1, 2, 3, 4], ["=1+1", 2, 3, 4]]


def test_floats_read_back_to_the_last_bit(tmp_path):
    frame = pd.DataFrame({"n": 1, "p": np.random.default_rng(0).lognormal(0, 20, 2000)})
    write_table(frame, tmp_path / "out.csv")
    pd.testing.assert_frame_equal(read_table(tmp_path / "out.csv"), frame, check_exact=True)


def test_a_code_far_down_a_column_stays_text(read):
    frame = read("n,code\n" + "1,5\n" * 5000 + "1,007\n")
    assert frame.n.sum() == 5001 and frame.code.iloc[[0, -1]].tolist() == ["5", "007"]


def test_a_first_row_of_labels_is_not_joined_to_the_header(read):
    assert read("arm,,ill\ndrug,no,no\nplacebo,no,yes\n").arm.tolist() == ["drug", "placebo"]


def test_no_break_spaces_as_the_only_separator(read):
    assert read("s\u00a0\u00a0n\nAsh\u00a04\nElm 1").n.tolist() == [4, 1]


def test_a_slipped_row_is_refused_when_no_column_is_named(read):
    head = "ai,n1i,ci,n2i,year,a,b,c,d,e\n1,9,2,8,1990,a,b,c,d,e\n"
    with pytest.raises(ValueError, match="line 3 has 4 cells"):
        read(head + "9,20,80,1990\n")
    assert read(head + "Source: Colditz, 1994\n").shape == (2, 10)


@pytest.mark.parametrize("version", [114, 117, 118])
def test_stata_is_read(read, version):
    trials = pd.DataFrame(
        {
            "id": ["007", ""],
            "arm": pd.Categorical(["low", "high"]),
            "Cases": np.int8([100, 7]),
            "total": [18198, np.nan],
            "specificity": np.float32([0.95, 0.997]),
        }
    )
    trials.to_stata(file := io.BytesIO(), write_index=False, version=version)
    found = read(file.getvalue(), ["cases", "total"])
    assert found.iloc[0].tolist() == ["007", "low", 100, 18198, 0.95]
    assert found.iloc[1].isna().tolist() == [True, False, False, True, False]
    assert found["cases"].sum() * 2 == 214
    with pytest.raises(ValueError, match="no column is called 'n'"):
        read(file.getvalue(), ["cases", "n"])
    for end in range(12, len(file.getvalue()) // 2, 97):
        with pytest.raises(ValueError, match="no readable Stata file"):
            read(file.getvalue()[:end])


@pytest.mark.parametrize("encoding", [None, "windows-1252", "latin-1"])
@pytest.mark.parametrize(
    "content",
    [gzip.compress(text().encode()), pickle.dumps(ROWS), b"$FL2@(#) SPSS DATA FILE  \2\0\0\0"],
    ids=["gzip", "pickle", "SPSS"],
)
def test_a_file_that_is_not_text_is_not_blamed_on_its_encoding(read, content, encoding):
    with pytest.raises(ValueError, match="not a text file.*save it as CSV") as caught:
        read(content, encoding=encoding)
    assert "give its encoding" not in str(caught.value)


@pytest.mark.parametrize("row", ["7*,90,9*,95", "7†,90†,9a,95²", "NR,90,n.r.,95", "<5,90,~9,95"])
def test_marked_counts_after_a_blank_line_are_no_header(read, row):
    found = read(f"study,ai,n1i,ci,n2i\nAsh,1,20,2,30\n\nElm,{row}\nOak,3,40,4,50\n", WANTED)
    assert found["study"].tolist() == ["Ash", "Elm", "Oak"]
    assert found["ai"].tolist() == ["1", row.split(",")[0], "3"]


def test_a_sheet_with_a_filter_is_read_in_silence(read, capsys):
    book = workbook(Trials=[HEADER, *ROWS])
    book.active.auto_filter.ref = "A1:F4"
    book.active.auto_filter.add_filter_column(1, [])
    book.save(file := io.BytesIO())
    rule = b'<customFilters><customFilter operator="notEqual" val=" "/></customFilters>'
    with zipfile.ZipFile(file) as old, zipfile.ZipFile(changed := io.BytesIO(), "w") as new:
        for name in old.namelist():
            new.writestr(name, re.sub(rb"<filters[^>]*(/>|></filters>)", rule, old.read(name)))
        assert rule in new.read("xl/worksheets/sheet1.xml")
    assert read(changed.getvalue(), WANTED).to_numpy().tolist() == ROWS
    assert not capsys.readouterr().out


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_the_quick_check_of_quoted_rows_agrees_with_the_csv_module(ending):
    passed = 0
    for length in range(8):
        for letters in itertools.product(["a", ",", '"', ending], repeat=length):
            body = "".join(letters)
            if reading._cuts(f"\n{body}\n".encode(), 2, ",") is not None:
                rows = csv.reader(io.StringIO(body, newline=""), strict=True)
                assert {len(row) for row in rows} == {2}, body
                passed += '"' in body
    assert passed > 300


def test_a_late_blank_or_leading_zero_is_kept_in_a_long_file(read):
    rows = "".join(f'"Ash, {k}",{k},{k}\n' for k in range(400))
    found = read(f'study,id,n\n{rows}"Elm",9,\n')
    assert found["n"].sum() == 79800 and found["n"].isna().sum() == 1
    assert read(f'study,id,n\n{rows}"Elm",007,\n')["id"].tolist()[-2:] == ["399", "007"]


@pytest.mark.parametrize("cells", [["TRUE", "false"], ["Infinity", "1"], ["None", "null"]])
def test_words_that_pandas_knows_stay_words(read, cells):
    assert read("n,word,m\n1,{},2\n3,{},4\n".format(*cells))["word"].tolist() == cells
