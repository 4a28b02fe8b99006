import datetime
import zipfile

import openpyxl
import pytest

import streambin
from streambin.connectors import records

HEADER = ["x", "note", "label"]
ROWS = [[n * 37 % 101 / 8, f"n{n}", int(n * 37 % 101 > 40)] for n in range(60)]
CLEAN = [dict(zip(HEADER, [x, note, str(label)], strict=True)) for x, note, label in ROWS]


def save(*sheets, path="in.xlsx"):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in zip(["Loans", "2024", "Last"], sheets, strict=False):
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return book


def edit(old, new):
    """Change the workbook's XML, for what only other programs write."""
    with zipfile.ZipFile("in.xlsx") as file:
        parts = {name: file.read(name) for name in file.namelist()}
    assert any(old in data for data in parts.values())
    with zipfile.ZipFile("in.xlsx", "w") as file:
        for name, data in parts.items():
            file.writestr(name, data.replace(old, new))


def read(**more):
    return list(records("in.xlsx", ignore=["label"], **more))


@pytest.mark.parametrize(
    "rows",
    [
        [HEADER, *ROWS],
        [["Loans of 2024"], ["Exported by", "the bank"], [], HEADER, *ROWS[:9], [], *ROWS[9:], [], []],
        [[], *([None, None, *row] for row in [HEADER, *ROWS])],
        [HEADER, *([str(x) if n % 2 else x, *rest] for n, (x, *rest) in enumerate(ROWS))],
    ],
    ids=["clean", "notes", "margins", "numbers as text"],
)
def test_a_sheet_as_people_lay_it_out(folder, rows):
    save(rows)
    assert read() == CLEAN


def test_a_wrongly_stated_size_loses_no_rows(folder):
    save([HEADER, *ROWS])
    edit(b'ref="A1:C61"', b'ref="A1:B2"')
    assert read() == CLEAN


def test_a_whole_number_is_the_same_however_it_is_stored(folder):
    save([HEADER, *ROWS])
    edit(b"<v>1</v>", b"<v>1.0</v>")
    assert read() == CLEAN


def test_true_numbers_do_not_depend_on_the_decimal_mark_of_text(folder):
    save([["x", "label"], [1.234, "a"], ["1.000,5", "b"]])
    assert [row["x"] for row in read()] == [row["x"] for row in read(decimal="comma")] == [1.234, 1000.5]


def test_dates_codes_and_booleans_pass_through(command):
    at = datetime.datetime(2024, 1, 2, 3, 4)
    book = save([["x", "day", "at", "zip", "ok"], [1, at.date(), at, 501, True]])
    book.active["D2"].number_format = "00000"
    book.save("in.xlsx")
    assert command("run", "in.xlsx").out == "x,day,at,zip,ok\n0,2024-01-02,2024-01-02 03:04:00,00501,TRUE\n"


def test_an_error_cell_is_named_by_its_row(command):
    save([HEADER, [1, "two\nlines", 0], ["#N/A", "", 1], *ROWS, ["#DIV/0!", "", 1]])
    error = command("run", "in.xlsx", status=1).err
    assert "in.xlsx, row 64" in error
    assert "#DIV/0!" in error
    assert [n for n, row in enumerate(read(missing="#DIV/0!")) if row["x"] is None] == [1, 62]


def test_a_formula_gives_its_saved_value(command):
    save([HEADER, *ROWS, ["=1+2", "sum", 1]])
    assert "the formula in A62 was never calculated" in command("run", "in.xlsx", status=1).err
    edit(b"<f>1+2</f><v />", b"<f>1+2</f><v>3</v>")
    assert read()[-1]["x"] == 3


@pytest.mark.parametrize("shown_as", ["General", "yyyy-mm-dd", "[h]:mm"])
def test_a_zero_that_stands_in_for_a_result_is_not_learned(command, shown_as):
    """XlsxWriter stores 0, and sets fullCalcOnLoad as openpyxl does."""
    book = save([HEADER, *ROWS, ["=1+2", "sum", "=0+1"]])
    book.active["A62"].number_format = shown_as
    book.save("in.xlsx")
    edit(b"<f>1+2</f><v />", b"<f>1+2</f><v>0</v>")
    edit(b"<f>0+1</f><v />", b"<f>0+1</f><v>1</v>")
    assert "the formula in A62 was never calculated" in command("run", "in.xlsx", status=1).err


def test_a_calculated_zero_is_a_number(folder):
    for results in [0, 3], [0, 0]:
        save([HEADER, ["=1-1", "a", 0], ["=1+2", "b", 1]])
        edit(b"<f>1-1</f><v />", b"<f>1-1</f><v>%d</v>" % results[0])
        edit(b"<f>1+2</f><v />", b"<f>1+2</f><v>%d</v>" % results[1])
        if not any(results):  # Only the flag can tell, which a spreadsheet leaves out.
            edit(b' fullCalcOnLoad="1"', b"")
        assert [row["x"] for row in read()] == results


def test_a_strict_workbook_is_read_as_the_usual_one(folder):
    at = datetime.datetime(2024, 1, 2, 3, 4)
    book = save([[*HEADER, "at"], *([*row, at] for row in ROWS)])
    usual = read()
    book.iso_dates = True
    book.save("in.xlsx")
    for part in b"spreadsheetml", b"officeDocument":
        edit(b"schemas.openxmlformats.org/%s/2006" % part, b"purl.oclc.org/ooxml/" + part)
    edit(b"<workbook ", b'<workbook conformance="strict" ')
    assert read() == usual
    assert len(usual) == len(ROWS)


def test_choosing_a_sheet(command):
    save([HEADER, *ROWS[:5]], [HEADER, *ROWS[5:]], [])
    assert (
        "several sheets: pass --sheet with one of 'Loans', '2024'" in command("run", "in.xlsx", status=1).err
    )
    assert "has no sheet '4'" in command("run", "in.xlsx", "--sheet", "4", status=1).err
    assert read(sheet="loans") == read(sheet=1) == CLEAN[:5]
    assert read(sheet="2024") == read(sheet="2") == CLEAN[5:]
    assert [streambin.run("in.xlsx", sheet=n, state="state").rows for n in (1, 2, 1, "Loans")] == [
        5,
        55,
        0,
        0,
    ]
    save([], [HEADER, *ROWS])
    assert read() == CLEAN


def test_a_sheet_of_notes_needs_no_flag_but_one_of_numbers_does(command):
    save([["Exported by the bank"], [], ["on 2 January"]], [HEADER, *ROWS])
    assert read() == CLEAN
    save([["x"], [1], [2]], [HEADER, *ROWS])
    assert "several sheets" in command("run", "in.xlsx", status=1).err


def test_a_sheet_that_has_grown(folder):
    rows = [HEADER, *ROWS * 20, [1, "two\nlines", 0]]
    for more, new in ([], 1201), ([], 0), (ROWS, 60):
        save(rows + more)
        assert streambin.run("in.xlsx", state="state").rows == new


def test_other_files_are_refused(command, folder):
    save([HEADER, *ROWS])
    (folder / "cut.xlsx").write_bytes((folder / "in.xlsx").read_bytes()[:900])
    assert "cut.xlsx is damaged" in command("run", "cut.xlsx", status=1).err
    for name in "old.xls", "old.xlsx":
        (folder / name).write_bytes(b"\xd0\xcf\x11\xe0" + bytes(600))
        assert "save it as .xlsx" in command("run", name, status=1).err
    assert "is for .xlsx" in command("run", "old.xls", "--sheet", "1", status=1).err
