"""Files as people save them are read as they are meant, or refused with the cause."""

import csv
import datetime
import gzip
import json
import re
import tracemalloc

import openpyxl
import pandas as pd
import pytest
from app_support import write_csv
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from PIL import Image

from skactive.app._commands.command import _parser
from skactive.app._files import delimited, formats, identity
from skactive.app._files.cells import TEXT, UNTIDY, apply_where, spelled, tidied
from skactive.app._files.data import Data
from skactive.app._files.formats import read_table, write_table
from skactive.app._files.table import Table

NO_SHRINKING = settings(phases=[Phase.generate], suppress_health_check=[HealthCheck.too_slow])


def options(path, *more):
    return _parser().parse_args(["export", str(path), *map(str, more)])


def read(path, *more):
    """The header and the rows, as text."""
    texts = read_table(path, options(path, *more)).texts
    return [list(texts), *texts.to_numpy().tolist()]


def saved(path, content):
    path.write_bytes(content.encode())
    return path


def labels(path, *more):
    return Data(options(path, "--label-column", "label", *more)).known.tolist()


# Round trips.

AWKWARD = st.sampled_from([*"\",;|\t\n' =-@\\", "\r\n", "007", "NA", "1,5", "ไทย", "😀", "_x000D_"])
LETTERS = st.characters(exclude_categories=["Cs", "Cc", "Cn"], exclude_characters="\ufeff")
CELLS = st.lists(AWKWARD | LETTERS, max_size=6).map("".join)
ROWS = st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=6)


@pytest.mark.parametrize("extension", [".csv", ".tsv", ".xlsx", ".jsonl", ".json", ".parquet"])
def test_what_is_written_is_read_back(for_all, extension, tmp_path):
    @for_all(25, ROWS, options=NO_SHRINKING)
    def check(rows):
        header, rows = ["=a, b", "c", "skactive_label"], [[*row, "x"] for row in rows]
        path = tmp_path / f"a{extension}"
        write_table(Table(pd.DataFrame(rows, columns=header, dtype=object)), path)
        assert read(path, "--encoding", "utf-8") == [header, *rows]


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_what_other_programs_write_is_read(for_all, separator, quoting, tmp_path):
    @for_all(25, ROWS, st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]), options=NO_SHRINKING)
    def check(rows, encoding):
        rows = [["n", "text", "more"], *([str(at), *row] for at, row in enumerate(rows))]
        path = write_csv(tmp_path / "a.csv", rows, encoding, delimiter=separator, quoting=quoting)
        assert read(path) == rows


@pytest.mark.parametrize(
    ("pattern", "rule"),
    [
        (UNTIDY, tidied),
        (identity._NOT_CANONICAL, identity._canonical),
        (delimited._NOT_PLAIN, lambda text: "'" * bool(delimited._FORMULA.match(text)) + text),
    ],
    ids=["tidied", "canonical", "no formula"],
)
@settings(NO_SHRINKING, max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.text(" -+=@'.,0123eA\t\r\0\xa0é\u0301٣", max_size=6), min_size=30, max_size=30))
def test_a_rule_gives_a_whole_column_what_it_gives_each_cell(pattern, rule, texts):
    column = apply_where(pattern, rule, pd.Series(texts, dtype=TEXT))
    assert column.tolist() == list(map(rule, texts))


# Separators, quotes and headers.


@pytest.mark.parametrize(("name", "separator"), [("a.tsv", "\t"), ("a.csv", ";"), ("a.tab", "\t")])
@pytest.mark.parametrize("text", ['he said "no", twice; then', "line one\nline, two\n\nthree"])
def test_a_long_file_from_pandas_keeps_its_quotes_and_line_breaks(name, separator, text, tmp_path):
    rows = [[f"{at} " + 20 * text, "ab"[at % 2]] for at in range(120)]
    pd.DataFrame(rows, columns=["text", "label"]).to_csv(
        tmp_path / name, sep=separator, index=False
    )
    assert (tmp_path / name).stat().st_size > 30_000
    assert read(tmp_path / name)[1:] == rows


@pytest.mark.parametrize("texts", [['"Never, he said', "plain", 'it is 15"'], ['"Never" again']])
def test_a_late_quote_in_an_unquoted_file_swallows_no_row(texts, tmp_path):
    rows = [[text, "a"] for text in ["text", *(f"ticket {at}" for at in range(3000)), *texts]]
    path = saved(tmp_path / "a.tsv", "".join("\t".join(row) + "\n" for row in rows))
    with pytest.raises(ValueError, match=r"Row 3002 .*--quotes no"):
        read(path)
    assert read(path, "--quotes", "no") == rows


def test_quotes_yes_settles_a_quoted_text_whose_lines_look_like_rows(tmp_path):
    path = saved(tmp_path / "a.tsv", 'text\tlabel\n"a\tb\nc"\tx\n')
    assert read(path, "--quotes", "yes")[1:] == [["a\tb\nc", "x"]]


@pytest.mark.parametrize(
    "lines", [["It never came.", 'Hello, my "box" is late.', "a;b"], ["Hi, you", "Oh, no"]]
)
def test_each_line_of_a_text_file_is_a_text(lines, tmp_path):
    path = saved(tmp_path / "a.txt", "\r\n".join(lines) + "\r\n\r\n")
    assert read(path) == [["text"], *([line] for line in lines)]


def test_a_file_without_a_header_shows_that_and_has_an_option(tmp_path, capsys):
    path = saved(tmp_path / "a.tsv", "ham\tsee you\nspam\twin now\n")
    Data(options(path))
    assert "Columns: 'ham', 'see you'" in capsys.readouterr().out
    assert read(path, "--no-header") == [
        ["column 1", "column 2"],
        ["ham", "see you"],
        ["spam", "win now"],
    ]


@pytest.mark.parametrize(
    "title", ["Tickets\n", "Tickets;\n\n", "Tickets, May\n", "sep=;\n", "Tickets\nof May\n"]
)
def test_a_title_above_the_header_is_passed_over(title, tmp_path):
    path = saved(tmp_path / "a.csv", f"{title}text;label\nlate;a\nwrong;\nlost;\n")
    assert read(path) == [["text", "label"], ["late", "a"], ["wrong", ""], ["lost", ""]]


@pytest.mark.parametrize(
    ("content", "header"),
    [
        ("price, net, EUR;text\n1;a\n2;b\n", ["price, net, EUR", "text"]),
        ("a;b,c\n1,2\n3,4\n", ["a;b", "c"]),
        ('a, b\n1, "x, y"\n', ["a", "b"]),
        ('a,"x ""y""; z"\n1,"p; q"\n2,"r; s"\n', ["a", 'x "y"; z']),
        (",text\n0,a\n1,b\n", ["", "text"]),
        ("text\na;b\nc\nd\n", ["text"]),
    ],
)
def test_the_header_decides_the_separator(content, header, tmp_path):
    rows = read(saved(tmp_path / "a.csv", content))
    assert rows[0] == header and len(rows) == content.count("\n")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("text\nHello, you\nOh, no\nWell, then\n", "Row 2 has ' you'.*quotes"),
        ("Saved,today,\na,b,c\n1,2,3\n", "Column 3 has no name.*--header-row 2"),
    ],
)
def test_a_doubtful_header_is_not_guessed(content, cause, tmp_path):
    with pytest.raises(ValueError, match=cause):
        read(saved(tmp_path / "a.csv", content))


def test_columns_without_a_name_are_read_with_a_note(tmp_path, capsys):
    path = saved(tmp_path / "a.csv", "v1,v2,,\nham,hi,,\nspam,win, now,\nham,bye,,\n")
    data = Data(options(path, "--columns", "v2"))
    assert list(data.texts) == ["v1", "v2", "column 3"] and data.columns == ["v2"]
    assert "no name for what is now called 'column 3'" in capsys.readouterr().out


# Other formats.


def test_json_arrays_and_packed_files_are_read(tmp_path):
    rows = [["text", "n"], ["café", "1"], ["b", "2"]]
    array = json.dumps([{"text": "café", "n": 1}, {"text": "b", "n": 2}], indent=2)
    assert read(saved(tmp_path / "a.json", array)) == rows
    for name, content in [("a.json.gz", array), ("a.CSV.GZ", "text,n\ncafé,1\nb,2\n")]:
        (tmp_path / name).write_bytes(gzip.compress(content.encode()))
        assert read(tmp_path / name) == rows
    (tmp_path / name).write_bytes(gzip.compress(content.encode())[:-9])
    with pytest.raises(ValueError, match="Cannot read"):
        read(tmp_path / name)


RIS = (
    "TY  - JOUR\nAU  - Ode, A.\nAU  - Ide, B.\nTI  - Owls at night\nAB  - Owls hunt,\nby ear.\n"
    "ZZ  - odd\nER  - \n\nTY  - BOOK\nT1  - Stone walls\nN2  - Walls last.\nER  -\n"
)


def test_references_are_read_and_written_back_with_notes(tmp_path):
    path = saved(tmp_path / "a.ris", "\ufeff" + RIS.replace("\n", "\r\n"))
    data = Data(options(path))
    assert data.texts[data.columns].to_numpy().tolist() == [
        ["Owls at night", "Owls hunt, by ear."],
        ["Stone walls", "Walls last."],
    ]
    assert data.texts["authors"].tolist() == ["Ode, A.; Ide, B.", ""]
    cells = data.table.cells.assign(skactive_label=["in", "out"], skactive_source="known")
    write_table(data.table._replace(cells=cells), tmp_path / "b.ris")
    assert (tmp_path / "b.ris").read_text().startswith(RIS.partition("ER  -")[0] + "N1  - skactive")
    again = Data(options(tmp_path / "b.ris", "--label-column", "skactive_label"))
    assert again.known.tolist() == ["in", "out"] and again.keys.tolist() == data.keys.tolist()
    with pytest.raises(ValueError, match="last reference does not end"):
        read(saved(path, RIS.removesuffix("ER  -\n")))


def test_a_folder_of_pictures_is_a_table_whose_ids_follow_the_content(tmp_path):
    (tmp_path / "cats").mkdir()
    for name in ["cats/a.png", "b.JPG", ".hidden.png"]:
        Image.new("RGB", (4, 4), "red").save(tmp_path / name)
    data = Data(options(tmp_path, "--label-column", "folder"))
    assert data.columns == ["picture"] and data.texts["picture"].tolist() == ["b.JPG", "cats/a.png"]
    assert data.known.tolist() == [None, "cats"]
    Image.new("RGB", (4, 4), "blue").save(tmp_path / "b.JPG")
    keys = Data(options(tmp_path, "--label-column", "folder")).keys
    assert (keys == data.keys).tolist() == [False, True]


def test_a_workbook_spells_its_cells_as_calamine_does_on_which_stored_ids_rest(tmp_path):
    day = datetime.datetime(2024, 1, 13)
    cells = [
        1.0,
        2.5,
        1e20,
        True,
        "#DIV/0!",
        "a_x000D_b",
        " x ",
        day,
        day.replace(hour=9, second=5),
    ]
    cells += [datetime.time(9, 30), "=1+1", datetime.timedelta(hours=30)]
    book = openpyxl.Workbook()
    for row in [[f"c{at}" for at in range(len(cells))], cells]:
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    grid = pd.read_excel(tmp_path / "a.xlsx", engine="calamine", header=None, dtype=object)
    # pandas 2 has a type of its own for a duration.
    assert read(tmp_path / "a.xlsx")[1] == [*map(spelled, grid.iloc[1, :-1]), "1 day, 6:00:00"]


# Labels.


def with_labels(path, cells):
    return saved(path, "\n".join(json.dumps({"n": at, "label": it}) for at, it in enumerate(cells)))


def test_an_empty_list_is_a_gap_and_a_list_of_one_is_that_label(tmp_path):
    path = with_labels(tmp_path / "a.jsonl", [["a"], [], "['b']", [1], "[urgent]", None])
    assert labels(path) == ["a", None, "b", "1", "[urgent]", None]


@pytest.mark.parametrize("cells", [[["a"], ["a", "b"]], ["a", "a;b", "b", "b; c", "c"]])
def test_several_labels_in_a_cell_point_to_tags(cells, tmp_path):
    with pytest.raises(ValueError, match=r"Row 2 .*several tags"):
        labels(with_labels(tmp_path / "a.jsonl", cells))


def test_a_class_may_have_a_separator_in_its_name(tmp_path):
    path = with_labels(tmp_path / "a.jsonl", ["food, drink", "food", "rent"])
    assert labels(path) == ["food, drink", "food", "rent"]
    assert labels(with_labels(path, ["a;b", "a", "b"]), "--classes", "a;b", "a", "b")[0] == "a;b"


def test_classes_say_whether_minus_one_is_a_class(tmp_path):
    path = with_labels(tmp_path / "a.jsonl", [1, 0, -1])
    with pytest.raises(ValueError, match=r"Row 3 .*'-1'.*class or a gap"):
        labels(path)
    assert labels(path, "--classes", "0,1") == ["1", "0", None]
    assert labels(path, "--classes", "-1", "0", "1") == ["1", "0", "-1"]


# Limits.


def test_a_stray_space_in_the_last_row_of_a_sheet_takes_no_memory(tmp_path):
    book = openpyxl.Workbook()
    for row in [["a", "b"], [1, 2]]:
        book.active.append(row)
    book.active["XFD50000"] = " "
    book.save(tmp_path / "a.xlsx")
    tracemalloc.start()
    rows = read(tmp_path / "a.xlsx")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert rows == [["a", "b"], ["1", "2"]] and peak < 20e6


@pytest.mark.parametrize(
    ("name", "content", "limit"),
    [
        ("a.csv", ",".join(f"c{at}" for at in range(1001)) + "\n1\n", "1,000 columns"),
        ("a.jsonl", "\n".join(f'{{"k{at}": 1}}' for at in range(1001)), "1,000 columns"),
        ("a.csv", "a\n" + "x" * 1_000_001, "Row 2 .* 1,000,000 characters"),
        ("a.jsonl", json.dumps({"a": "x" * 1_000_001}), "Row 1 .* 1,000,000 characters"),
        ("a.jsonl", '{"a":' + "[" * 51 + "]" * 51 + "}", "Line 1 .* 50 levels"),
        ("a.json", "[" * 100_000 + "]" * 100_000, "50 levels"),
        ("a.jsonl", '{"a": ' + "9" * 40_000 + "}", "Line 1 has a number too long"),
        ("a.csv", "n,label\n" + "\n".join(f"{at},c{at}" for at in range(501)), "500 classes"),
    ],
    ids=lambda value: value[:20],
)
def test_input_past_a_limit_is_refused(name, content, limit, tmp_path):
    with pytest.raises(ValueError) as refusal:
        labels(saved(tmp_path / name, content))
    assert re.search(limit, str(refusal.value))


def test_a_packed_file_is_measured_unpacked(tmp_path, monkeypatch):
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(b"a\n" + b"1\n" * 10_000))
    monkeypatch.setattr(formats, "MOST_BYTES", 10_000)
    with pytest.raises(ValueError, match="past the limit"):
        read(tmp_path / "a.csv.gz")
