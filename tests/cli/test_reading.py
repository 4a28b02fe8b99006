"""Files as people save them give what a clean file gives, or a message with the cause."""

import gzip
import json
import pathlib
import re

import pytest
from scipy.io import arff

import streambin

CLEAN = "größe,when,zip,b,label\n" + "".join(
    f"{i * 37 % 101 / 8},2024-01-{i % 28 + 1:02},{i * 91 % 1000:05},{'' if i % 7 == 0 else i * 211 - 2000},"
    f"{'léger' if i * 37 % 101 < 50 else 'lourd'}\n"
    for i in range(60)
)
HEADER, BODY = CLEAN.split("\n", 1)


def german(text):
    return text.replace(",", ";").replace(".", ",")


def missing(spelling):
    return CLEAN.replace(",,", f",{spelling},")


SAME = {
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": german(CLEAN),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line feed": CLEAN[:-1],
    "quoted": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
    "padded": CLEAN.replace(",", "  ,  ").replace("\n", " \n"),
    "empty rows": "\n" + CLEAN.replace("lourd\n", "lourd\n\n,,,,\n  \n"),
    "title": "Sizes, as of 2024\n\n" + CLEAN,
    "title in a spreadsheet": "Sizes;;;;\nRows;60;;;\n;;;;\n" + german(CLEAN),
    "notes of several cells": "Site,Oslo,Norway\nYear,2024,Rows,sixty\nBy,A,B,C,D,E,F\n" + CLEAN,
    "notes in a spreadsheet": "Site,Oslo,Norway,,\nYear,2024,Checked,yes,no\n,,,,\n" + CLEAN,
    "a title with a stray quote": '"Sizes\n' + CLEAN,
    "units": HEADER + "\ncm,,,degC,\n" + BODY,
    "units in brackets": HEADER + "\n[µm],yyyy-mm-dd,-,(widgets),-\n" + BODY,
    "runs of spaces": "".join(
        "".join(f"{cell or 'NA':>14}" for cell in line.split(",")) + "\n" for line in CLEAN.splitlines()
    ),
    "separator hint": "sep=;\n" + german(CLEAN),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "trailing separators below the header": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "minus signs": CLEAN.replace(",-", ",\u2212"),
    "thousands": re.sub(r",(-?\d+)(\d{3}),l", r',"\1,\2.0",l', CLEAN),
    "gzip": gzip.compress(CLEAN.encode()),
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")},
    **{spelling: missing(spelling) for spelling in ("NA", "N/A", "NaN", "null", "?", "#N/A", "None")},
}


@pytest.fixture
def run(command):
    def run(content, *flags, name="in.csv", status=0):
        for old in pathlib.Path().iterdir():
            old.unlink()
        pathlib.Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
        result = command("run", name, "--state", "s", *flags, status=status)
        result.model = None if status else streambin.load("s")
        return result

    return run


def assert_as_clean(run, content, *flags):
    clean, other = run(CLEAN, "--target", "label"), run(content, "--target", "label", *flags)
    assert list(clean.model.cut_points) == ["b", "größe"]
    assert other.out.replace("\t", ",") == clean.out
    assert other.model.to_bytes() == clean.model.to_bytes()


@pytest.mark.parametrize("name", SAME)
def test_the_same_result_with_no_flag(run, name):
    assert_as_clean(run, SAME[name])


@pytest.mark.parametrize(
    ("content", "cause", "flags"),
    [
        (missing("unknown"), "row 2: column 'b' holds 'unknown'", ["--missing=unknown"]),
        (
            re.sub(r",(-?\d+)(\d{3}),l", r',"\1,\2",l', CLEAN),
            "'-1,789' which is ambiguous",
            ["--decimal", "point"],
        ),
        (CLEAN.replace("when", "b"), "duplicate column 'b'", ["--columns", HEADER]),
        (BODY, "numbers where a header should be", ["--header-row", 0, "--columns", HEADER]),
        ("v,w,x,y,z\n" + CLEAN, "--target", ["--header-row", 2]),
        ("v,w,x,y,z\n" + CLEAN, "if it is the header, pass --header-row 2", ["--header-row", 2]),
        (HEADER + "\nspans,,,widgets,\n" + BODY, "if it gives units, --data-row 3", ["--data-row", 3]),
        (HEADER + "\n-,,,-,\n" + BODY, "if it gives units, --data-row 3", ["--data-row", 3]),
        ("1,a,5,3,b\n\n" + CLEAN, "--header-row 3 if it is a note", ["--header-row", 3]),
    ],
    ids=[
        "stray text",
        "1,234",
        "duplicate",
        "no header",
        "two headers",
        "full note",
        "units",
        "dashes",
        "numeric note",
    ],
)
def test_what_is_ambiguous_names_the_cause_and_the_flag_settles_it(run, content, cause, flags):
    assert cause in run(content, "--target", "label", status=1).err
    assert_as_clean(run, content, *flags)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("x,y\n1,2\n3\n4,5\n", "row 3: it has 1 field where the header has 2"),
        ("n,x,y\na,1,b\nTotal,1,\n", "row 3: it is a row of totals"),
        ("x,y\n1,2,3\n4,5,6\n", "row 2: it has 3 fields"),
        ("x;y\n1,234;a\n2,345;b\n", "--decimal comma if it has decimals"),
        ("x;y\n1.234;a\n987;b\n", "--decimal comma if it is 1234"),
        ("x;y\n1,5;a\n2,5;a\n3.5;b\n", "row 4: column 'x' holds '3.5'"),
        ("x,y\n1,a\n2,b\n1_000,b\n", "'1_000'"),
        ("x,y\n" + "1,a\n" * 1100 + "007,b\n", "row 1102: column 'x' holds '007'"),
        ("x,y\n1,a\n2," + "b" * 1_100_000 + "\n", "row 3: it is longer than the limit"),
        ("x,é\n1,a\n".encode() + b"2,\xff\n", "row 3: it holds bytes that are not text"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-30], "damaged gzip"),
        (b"PK\x03\x04" + bytes(99), "save it as CSV"),
        ('[{"x": 1}, {"x": 2}]', "one object on each line"),
        ('{"x": 1}\n[2]\n', "row 2: the message is not a map"),
        ('{"x": "oops"}\n{"x": 2}\n', "row 1: column 'x' holds 'oops'"),
        ('{"x": 1}\n{"x": "2"}\n', "--features"),
        ("@relation r\n@attribute x numeric\n1\n", "no @data"),
    ],
    ids=lambda value: ascii(value[:24]),
)
def test_bad_input_names_the_cause(run, content, message):
    assert message in run(content, status=1).err


def test_sentinels_are_missing_in_features_but_not_in_the_target(run):
    assert_as_clean(run, missing("-9.0"), "--missing", "-9")
    result = run("x,y\n0,0\n5,1\n", "--missing", 0, "--target", "y")
    assert result.out == "x,y\n-1,0\n0,1\n"
    assert result.model.classes == (0, 1)


def test_codes_and_dates_pass_through_as_typed(run):
    result = run(CLEAN, "--target", "label")
    assert [line.split(",")[1:3] for line in result.out.splitlines()] == [
        line.split(",")[1:3] for line in CLEAN.splitlines()
    ]
    assert "'zip' has leading zeros" in result.err
    assert list(run(CLEAN, "--features", "zip").model.cut_points) == ["zip"]


def test_a_column_that_is_missing_for_long_is_still_binned(run):
    result = run("x,y\n" + "NA,a\n" * 3000 + "2.5,b\n", "--target", "y")
    assert [centroid.mean for centroid in result.model.centroids("x")] == [2.5]


@pytest.mark.parametrize(
    "content",
    [
        "x,y\n$1.50,1\n$2,2\n",
        "x,y\n12%,1\n",
        "x,y\n" + "a,1\nb,1\n" * 600 + "3,1\n",
        '{"x": "1.5", "y": 1}\n',
    ],
    ids=["currency", "percent", "numbers after text", "JSON string"],
)
def test_numbers_are_never_left_unbinned_in_silence(run, content):
    assert run(content).err.count("column 'x'") == 1


def test_an_encoding_that_shows_late_is_still_found(run):
    assert run(b"x,y\n" + b"1,a\n" * 30_000 + b"2,caf\xe9\n").out.endswith(",café\n")


def test_text_with_quotes_and_line_breaks_survives_across_reads(run):
    note = '"a ""b"",\n' + "c" * 900 + '\n d "'
    assert run("x,note\n" + f"1,{note}\n" * 200).out == "x,note\n" + f"0,{note}\n" * 200


@pytest.mark.parametrize(
    ("content", "out"),
    [
        ("Report, March\n\nx,y\n1,a\n", "x,y\n0,a\n"),
        ("Sizes\n\nx\n1\n", "x\n0\n"),
        ("from,to\n\n2019,2020\n2019,2020\n", "from,to\n0,0\n0,0\n"),
        ("a,b,\r\r\n1,1,1\r\r\n1,1,1\r\r\n", "a,b,column_3\n0,0,0\n0,0,0\n"),
        (",x,y\nr1,NA,a\nr2,1,a\n", ",x,y\nr1,-1,a\nr2,0,a\n"),
        (",x\n5,1\n6,2\n", ",x\n5,0\n6,0\n"),
        ("x,y\r\r\nNA,a\r\r\n1,b\r\r\n", "x,y\n-1,a\n0,b\n"),
        ("0,1,y\n5,5,a\n", "0,1,y\n0,0,a\n"),
        (
            "d,p,sum,\nmo,a,-$1.5,\ntu,b,$2,\nwe,c,$3,x\n",
            "d,p,sum,column_4\nmo,a,-$1.5,\ntu,b,$2,\nwe,c,$3,x\n",
        ),
        ("a,b,\np,q,r\ns,t,u\n", "a,b,column_3\np,q,r\ns,t,u\n"),
        ("a,,c\np,q,r\ns,t,u\n", "a,column_2,c\np,q,r\ns,t,u\n"),
        ("Sizes,2024,\nn,x,y\na,1,b\nc,1,d\n", "n,x,y\na,0,b\nc,0,d\n"),
        ('"temp","busy"\n"1",20.5,0\n', ",temp,busy\n1,0,0\n"),
        ('"temp" "a b"\n"Fiat 128" 20.5 "c d"\n"Volvo" NA "e"\n', ",temp,a b\nFiat 128,0,c d\nVolvo,-1,e\n"),
        ("x y\n1 5 a\n2 5 b\n3 5 c\n", ",x,y\n1,0,a\n2,0,b\n3,0,c\n"),
        ("Sizes,2024\na,,c\nb,8,9\n", "a,column_2,c\nb,0,0\n"),
        ("time,temp\n,degC\nt0,1.5\n", "time,temp\nt0,0\n"),
        ("net price\n1 234\n1 234\n", "net price\n0\n0\n"),
        ("weight\n12 kg\n13 kg\n", "weight\n12 kg\n13 kg\n"),
        ("full name\nA B\nC D\n", "full name\nA B\nC D\n"),
    ],
)
def test_headers_that_are_easy_to_miss(run, content, out):
    flags = ["--ignore", out.partition("\n")[0]] if out.partition("\n")[2] in content else []  # only text
    assert run(content, *flags).out == out


NOTES = ['"Source","Yearly figures",\n\n"Updated","2024-01-05",\n\n', "By,Ann,Oslo,Norway\n\n", "Rows,12\n"]
YEARLY = "".join(f'"Land {n}","L{n}","{n}.5","{n}",\n' for n in range(12))


@pytest.mark.parametrize("notes", NOTES)
@pytest.mark.parametrize("years", [["2019", "2020"], ["2020", "2015"]])
def test_notes_above_a_header_of_years(run, notes, years):
    result = run(notes + '"Name","Code","{}","{}",\n'.format(*years) + YEARLY)
    assert result.out.splitlines()[0].split(",") == ["Name", "Code", *years]
    assert (set(result.model.cut_points), result.model.n_rows) == (set(years), 12)
    assert result.err.count("as the header") == 1


@pytest.mark.parametrize("notes", ["Report,,,\n", "Source,Bank,,\n", "By,Ann,Oslo,\n\n"])
@pytest.mark.parametrize("header", ["Name,Code,q1,2020\n", ""])
def test_a_narrow_note_is_never_the_header(run, notes, header):
    number = notes.count("\n") + 1
    assert f"--header-row {number} if this is it" in run(notes + header + YEARLY, status=1).err


def test_a_file_of_rules_as_people_type_it(command, folder):
    (folder / "in.csv").write_text(CLEAN, encoding="utf-8")
    typed = '[[rule]]\rfeatures = "b"\rcuts = ["1.5", 20]\r'
    (folder / "r.toml").write_bytes(typed.encode())
    command("run", "in.csv", "--rules", "r.toml", "--state", "s")
    assert streambin.load("s").cut_points["b"] == (1.5, 20)
    (folder / "r.toml").write_bytes(typed.replace(" ", "\u00a0").encode())
    assert "holds a no-break space" in command("run", "in.csv", "--rules", "r.toml", status=1).err


def test_a_file_with_no_rows(run):
    assert run("x,y\n").out == "x,y\n"
    assert "is empty" in run("").err


def test_json_lines_keeps_what_it_does_not_bin(run):
    records = [
        {"x": None, "country": "NA", "ok": True, "tags": [1, {"a": 2}], "y": 1},
        {"x": 2, "country": "FR", "ok": None},
        {"x": "N/A", "country": None, "y": 0.0},
    ]
    result = run("\ufeff" + "\r\n\r\n".join(map(json.dumps, records)), "--target", "y", name="in.ndjson")
    expected = [record | {"x": id_} for record, id_ in zip(records, (-1, 0, -1), strict=True)]
    assert list(map(json.loads, result.out.splitlines())) == expected
    assert result.model.classes == (1, 0)


def test_json_lines_to_csv_has_every_field(run):
    run('{"x": 1}\n{"note": "a,b", "x": 2, "tags": [1]}\n', "--to", "out.csv")
    assert pathlib.Path("out.csv").read_text() == 'x,note,tags\n0,,\n0,"a,b",[1]\n'


ARFF = """% Made up.
@RELATION 'a b'
@ATTRIBUTE 'leaf size' REAL
@attribute n integer
@attribute flag {0,1}
@attribute class {'very low', high}

@DATA
1.5,007,1,'very low',
% A comment.
?, 3, 0, 'very low'
{0 2.5, 3 high}
{}
"""


def test_arff_in_and_out(run):
    result = run(ARFF, "--target", "class", "--to", "out.arff", name="in.txt")
    assert [centroid.mean for centroid in result.model.centroids("leaf size")] == [0, 1.5, 2.5]
    assert [centroid.mean for centroid in result.model.centroids("n")] == [0, 3, 7]
    data, meta = arff.loadarff("out.arff")
    assert meta.names() == ["leaf size", "n", "flag", "class"]
    assert data.tolist() == [
        (b"0", b"0", b"1", b"very low"),
        (b"-1", b"0", b"0", b"very low"),
        (b"0", b"0", b"0", b"high"),
        (b"0", b"0", b"0", b"very low"),
    ]


def test_arff_commas_are_white_space_and_quoted_blanks_are_text(run):
    header = "@relation r\n@attribute x real\n@attribute s string\n@attribute t {,a,,'?'}\n@data\n"
    rows = [
        "1,,'',a",
        ",1,'?','?'",
        ",, 1, ,?,,a,,",
        "1,' a\\r\\n',?",
        "{0 1, 1 ''}",
        "1 b a",
        "1,,a",
        "1,b,''",
    ]
    expected = ["0,'',a", "0,'?','?'", "0,?,a", "0,' a\\r\\n',?", "0,'',a", "0,b,a", "0,?,a", "0,b,''"]
    assert run(header + "\n".join(rows), name="in.arff").out.split("@data\n")[1].splitlines() == expected


@pytest.mark.parametrize("later", ['"fine text"', '"a, b"', '""', '",",x', '"two\nlines"', "plain"])
def test_a_stray_quote_costs_its_own_row_only(run, later):
    content = f'x,y,t\n1,0,a\n2,1,"oops\n3,0,b\n4,1,c\n5,0,{later}\n6,1,d\n'
    assert "row 3: a quote is opened" in run(content, status=1).err
    assert run(content, "--rejects", "bad").model.n_rows == (4 if later.endswith("x") else 5)


def test_two_stray_quotes_that_make_a_well_formed_cell_draw_a_note(run):
    assert "one row of lines 2 to 4" in run('x,t\n1,"a\n2,b\n3,5"\n').err
    assert "one row" not in run('x,t\n1,"a\nb"\n').err


def test_the_summary_counts_the_lines_that_were_skipped(run):
    assert "binned 1 row; skipped 3 lines" in run("Title\nBy me\n\nt,x\n,kg\na,1\n").err
    assert "skipped" not in run("\nt,x\na,1\n").err


def test_a_word_is_not_taken_for_a_unit_if_it_may_be_a_value(run):
    for content in "t,x\na,unknown\nb,1\n", "t,x\n,m\nb,1\nc,m\nd,2\ne,3\n":
        assert "row 2: column 'x'" in run(content, status=1).err
    assert run("t,x\n,m\nb,1\n", "--data-row", 2, "--missing", "m").model.n_rows == 2


@pytest.mark.parametrize("sink", ["out.csv", "out.tsv"])
def test_formulas_draw_one_note_or_are_escaped(run, sink):
    formulas, safe = ["=1+1", "@SUM(A1)", "+a", "-2+3", " =b"], ["-1.5", "-1e-3", "+4", "-", "-$2", "a=b"]
    content = "x,=t\n" + "".join(f'NA,"{cell}"\n' for cell in formulas + safe) + "=bad\n1,a\n"
    for flags, mark in ([], ""), (["--escape-formulas"], "'"):
        err = run(content, "--to", sink, "--rejects", "bad.csv", *flags).err
        assert err.count("--escape-formulas") == (0 if mark else 2)  # Once for each file.
        rows = [re.split("[,\t]", line) for line in pathlib.Path(sink).read_text().splitlines()]
        assert rows[0] == ["x", f"{mark}=t"]
        assert rows[1:-1] == [["-1", cell] for cell in [*(mark + cell for cell in formulas), *safe]]
        assert f',"{mark}=bad\n"' in pathlib.Path("bad.csv").read_text()
    assert "formula" not in run("x,t\n" + "".join(f"NA,{cell}\n" for cell in safe), "--ignore", "t").err
