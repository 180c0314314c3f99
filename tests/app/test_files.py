"""`skactive export` and `skactive simulate`, on files as people save them."""

import datetime
import json
import re

import numpy as np
import openpyxl
import pandas as pd
import pyarrow
import pyarrow.parquet
import pytest
from app_support import command, export, refusal, write_csv
from support import sentences

from skactive.app._files import table as limits
from skactive.app._files.identity import content_ids
from skactive.oracles import LabelStore

ADDED = ["skactive_label", "skactive_source", "skactive_confidence", "skactive_labeler"]
COLUMNS = [*ADDED, "skactive_model_label"]
HEADER = ["code", "text", "amount", "region", "label"]
TEXTS, TRUTH = sentences(30)
ROWS = [
    [f"{at:03}", f"{text}, café für {at}", f"{at}.25", ["NA", "EU"][at % 2], label * (at < 20)]
    for at, (text, label) in enumerate(zip(TEXTS, TRUTH.tolist(), strict=True))
]
LABELLED = ["--label-column", "label"]


def added(rows):
    return [[row[name] for name in ADDED] for row in rows]


@pytest.fixture
def clean(tmp_path):
    return write_csv(tmp_path / "clean.csv", [HEADER, *ROWS])


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    return export(write_csv(tmp_path_factory.mktemp("a") / "a.csv", [HEADER, *ROWS]), *LABELLED)


def test_an_export_has_every_row_as_it_was_and_says_who_gave_each_label(clean, capsys):
    store = LabelStore(f"{clean}.labels.db")
    store.update({"025": "ham", "026": None, "000": "other"}, labeler="Ana")
    rows = export(clean, *LABELLED, "--id-column", "code")
    assert list(rows[0]) == HEADER + COLUMNS
    assert [list(row.values())[:5] for row in rows] == ROWS
    assert added(rows)[0] == ["other", "queried", "1.0", "Ana"]
    assert added(rows)[1] == [TRUTH[1], "known", "1.0", ""]
    assert added(rows)[25] == ["ham", "queried", "1.0", "Ana"]
    for label, source, confidence, labeler in added(rows)[26:]:
        assert label and source in ("inferred", "predicted") and not labeler
        assert 0 < float(confidence) < 1
    said = capsys.readouterr().out
    assert re.search(r"text: 'text'.*numbers: 'amount'.*categories: 'region'.*Logis", said, re.S)


def frame():
    return pd.DataFrame(ROWS, columns=HEADER).astype({"amount": float})


def decimal_commas(path):
    rows = [[*row[:2], row[2].replace(".", ",") + "0", *row[3:]] for row in ROWS]
    write_csv(path, [HEADER, *rows], "cp1252", delimiter=";")


def untidy_labels(path):
    rows = [
        [*row[:4], f" {row[4].upper()} " if at % 5 == 0 else row[4]] for at, row in enumerate(ROWS)
    ]
    write_csv(path, [[" Code", "TEXT ", *HEADER[2:]], *rows])


SAVED_AS = {
    "bom.csv": lambda path: write_csv(path, [HEADER, *ROWS], "utf-8-sig"),
    "utf16.txt": lambda path: write_csv(path, [HEADER, *ROWS], "utf-16", delimiter="\t"),
    "german.CSV": decimal_commas,
    "blanks.csv": lambda path: write_csv(path, [[], HEADER, *ROWS[:3], [], [""] * 6, *ROWS[3:]]),
    "untidy.csv": untidy_labels,
    "reversed.tsv": lambda path: write_csv(
        path, [r[::-1] for r in [HEADER, *ROWS]], delimiter="\t"
    ),
    "indexed.csv": lambda path: frame().to_csv(path),
    "book.xlsx": lambda path: frame().to_excel(path, index=False, startrow=1, startcol=1),
    "lines.jsonl": lambda path: frame().to_json(path, orient="records", lines=True),
    "table.parquet": lambda path: frame().to_parquet(path),
}


@pytest.mark.parametrize("name", SAVED_AS)
def test_a_file_as_people_save_it_gives_the_result_of_a_clean_one(name, tmp_path, expected):
    SAVED_AS[name](tmp_path / name)
    rows = export(tmp_path / name, *LABELLED)
    assert added(rows) == added(expected)
    assert {"007", ROWS[7][1]} <= set(rows[7].values()) and "NA" in rows[0].values()


@pytest.mark.parametrize("title", [["Tickets of May"], ["Tickets of May", "", "", "", ""]])
def test_a_title_above_the_header_makes_no_difference(title, tmp_path, expected):
    path = write_csv(tmp_path / "titled.csv", [title, [], HEADER, *ROWS], delimiter=";")
    assert export(path, *LABELLED) == expected
    assert export(path, *LABELLED, "--header-row", 3) == expected


@pytest.mark.parametrize(
    ("name", "content", "options", "cause"),
    [
        ("a.csv", "", [], "empty"),
        ("a.csv", "text,label\n", [], "no rows"),
        ("a.pdf", "text\nrow\n", [], "must end in"),
        ("a.xlsx", "text\nrow\n", [], "Cannot read"),
        ("a.parquet", "text\nrow\n", [], "Cannot read"),
        ("a.csv", 'a,b\n1,2\n3,"open\n5,6\n', [], "Row 3 has a quote"),
        ("a.csv", "a,b\n1,2\n3,4,5\n6,7\n", [], "Row 3 has '5' in column 3"),
        ("a.csv", "x,a,a\n0,1,2\n", ["--label-column", "a"], "Two columns"),
        ("a.csv", "a\né\n", ["--encoding", "ascii"], "not ascii text"),
        ("a.jsonl", '{"a": 1}\n\n{"a": \n', [], "Line 3"),
        ("a.jsonl", "[1]", [], "Line 1"),
        ("a.csv", "a;b\n1,234;x\n999;y\n", [], "Row 2 has '1,234'.*--decimal"),
        ("a.csv", "a,b\n1,2\n", ["--columns", "c"], "no column 'c'.*'a', 'b'"),
        ("a.csv", "a,b\n1,2\n", ["--columns", "b", "--label-column", "b"], "cannot hold 'b'"),
        ("a.csv", "a,b\n1,x\n,y\n", ["--id-column", "a"], "Row 3 has no id"),
        ("a.csv", "a,b\n1,x\n2,y\n1,z\n", ["--id-column", "a"], "Rows 2 and 4 .* '1'"),
        ("a.csv", "a,b\n1,x\n2,NA\n", ["--label-column", "b"], "Row 3 .* 'NA'.*class or a gap"),
        ("a.csv", "a,b\n1,xx\n", ["--label-column", "b", "--classes", "x,y"], "'xx'.*--classes"),
        ("a.csv", "id,b\n1,x\n2,x\n", [], "nothing to learn from"),
        ("a.csv", "\x1b[2Ja\n1\n", ["--columns", "b"], r"\\x1b\[2Ja"),
    ],
)
def test_bad_input_is_named_and_leaves_no_store(name, content, options, cause, tmp_path):
    (tmp_path / name).write_text(content, encoding="utf-8")
    assert re.search(cause, refusal("label", tmp_path / name, *options))
    assert [path.name for path in tmp_path.iterdir()] == [name]


@pytest.mark.parametrize("name", ["bom.csv", "lines.jsonl", "table.parquet"])
def test_a_file_past_the_limit_is_refused(name, tmp_path, monkeypatch):
    assert limits.MOST_ROWS > 1_000_000
    SAVED_AS[name](tmp_path / name)
    monkeypatch.setattr(limits, "MOST_ROWS", 29)
    assert "limit of 29 rows" in refusal("label", tmp_path / name)
    monkeypatch.setattr(limits, "MOST_ROWS", 30)
    assert len(export(tmp_path / name, *LABELLED)) == 30


def test_a_code_page_is_never_misread_where_two_are_as_likely(tmp_path):
    text = "São João, crème, niño, £5"
    rows = [["text", "label"], *[["hello world", "a"]] * 300, [text, "b"]]
    path = write_csv(tmp_path / "a.csv", rows, "cp1252")
    try:
        rows = export(path, *LABELLED)
    except SystemExit as ended:
        assert "Windows-1252" in ended.code and "--encoding" in ended.code
        rows = export(path, *LABELLED, "--encoding", "Windows-1252")
    assert rows[-1]["text"] == text


def test_classes_say_whether_na_is_a_class(tmp_path):
    path = write_csv(tmp_path / "a.csv", [["x", "label"], [1, "EU"], [2, "NA"], [3, "US"]])
    assert added(export(path, *LABELLED, "--classes", "EU,US,NA"))[1][:2] == ["NA", "known"]
    assert added(export(path, *LABELLED, "--classes", "EU", "US"))[1][1] != "known"


def test_ids_from_content_never_change():
    texts = pd.DataFrame({"Text": ["Hello, café"], "amount": ["2,50"], "empty": [""]})
    assert content_ids(texts).tolist() == ["9118f9475f855a4ee7f1e079"]


def test_answers_follow_their_rows_through_sorting_and_extending(tmp_path, capsys):
    rows = [row[:4] for row in ROWS]
    keys = content_ids(pd.DataFrame(rows, columns=HEADER[:4]))
    path = tmp_path / "a.csv"
    LabelStore(f"{path}.labels.db").update({keys[3]: "three", keys[8]: "eight", keys[9]: "nine"})
    write_csv(path, [HEADER[:4], ["999", "new", "1", "EU"], *rows[8::-1], rows[3]])
    assert "Only 2 of the 3 answers" in refusal("label", path)
    rows = export(path, "--allow-unmatched")
    given = [(r["code"], r["skactive_label"]) for r in rows if r[ADDED[1]] == "queried"]
    assert given == [("008", "eight"), ("003", "three"), ("003", "three")]
    assert "1 stored answer left aside" in capsys.readouterr().out
    assert "None of the 3 answers" in refusal("label", path, "--id-column", "code")


def test_a_store_of_a_script_is_read_with_its_whole_numbers(tmp_path):
    path = write_csv(tmp_path / "a.csv", [["id", "x"], [1, 0.5], [2, 9.5], [3, 9]])
    LabelStore(tmp_path / "own.db").update({1: 0, 2: 1})
    rows = export(path, "--id-column", "id", "--store", tmp_path / "own.db")
    assert [row[:2] for row in added(rows)[:2]] == [["0", "queried"], ["1", "queried"]]


FORMULAS = ["=1+1", "+SUM(A1)", "-2+3", "@cmd", " =1", "{=A1}", "'=kept", "http://a.example"]


@pytest.mark.parametrize("extension", [".csv", ".tsv", ".xlsx", ".jsonl", ".parquet"])
def test_an_export_holds_no_formula_and_reads_back_as_the_file_did(extension, tmp_path):
    rows = [[text, -at, ["=a", "b", ""][at % 3]] for at, text in enumerate(FORMULAS)]
    path, output = (
        write_csv(tmp_path / "a.csv", [["=text", "n", "label"], *rows]),
        tmp_path / f"b{extension}",
    )
    first = export(path, *LABELLED)
    command("export", path, "-o", output, *LABELLED)
    if extension == ".xlsx":
        cells = [cell for row in openpyxl.load_workbook(output).active for cell in row]
        assert {cell.data_type for cell in cells} <= {"s", "n"}
        assert set(FORMULAS) <= {cell.value for cell in cells}
    starts = {cell.lstrip()[:1] for row in first for cell in (*row, row["'=text"], row[ADDED[0]])}
    assert not starts & set("=+-@") and first[1]["n"] == "-1"
    assert export(output, *LABELLED) == first


def test_reading_an_export_again_takes_only_the_labels_of_people(clean, tmp_path, capsys):
    LabelStore(f"{clean}.labels.db").update({"025": "ham"}, labeler="Ana")
    command("export", clean, "-o", tmp_path / "b.xlsx", *LABELLED, "--id-column", "code")
    capsys.readouterr()
    rows = export(tmp_path / "b.xlsx", "--label-column", "skactive_label", "--columns", "text")
    assert list(rows[0]) == HEADER + COLUMNS
    assert [at for at, row in enumerate(rows) if row[ADDED[1]] == "known"] == [*range(20), 25]
    assert rows[25]["skactive_labeler"] == "Ana"
    export(tmp_path / "b.xlsx", *LABELLED)
    assert "skactive_" not in re.sub("Columns:.*", "", capsys.readouterr().out)
    assert "cannot hold" in refusal(
        "label", tmp_path / "b.xlsx", "--columns", "skactive_confidence"
    )


def test_typed_values_keep_their_types(tmp_path):
    table = pyarrow.table(
        {
            "big": [2**60 + 1, None, 3],
            "day": [datetime.date(2024, 1, 2), None, datetime.date(2024, 3, 4)],
            "tags": [["a", "b"], [], None],
            "flag": [True, False, None],
            "label": [1, 2, None],
        }
    )
    pyarrow.parquet.write_table(table, tmp_path / "a.parquet")
    for name in ["b.parquet", "b.jsonl", "b.xlsx"]:
        command("export", tmp_path / "a.parquet", "-o", tmp_path / name, *LABELLED)
    assert pyarrow.parquet.read_table(tmp_path / "b.parquet").select(range(5)).equals(table)
    records = [json.loads(line) for line in (tmp_path / "b.jsonl").read_text().splitlines()]
    assert list(records[0].values())[:6] == [2**60 + 1, "2024-01-02", ["a", "b"], True, 1, "1"]
    assert records[1]["big"] is None
    cells = [cell.value for cell in openpyxl.load_workbook(tmp_path / "b.xlsx").active[2]]
    assert cells[:5] == [str(2**60 + 1), datetime.datetime(2024, 1, 2), '["a", "b"]', True, 1]


def test_json_records_come_back_as_they_were(tmp_path):
    records = [{"text": "half \ud83d", "n": 1, "label": "a"}, {"n": None, "label": "b"}, {"n": 2.5}]
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, records)))
    command("export", tmp_path / "a.jsonl", "-o", tmp_path / "b.jsonl", *LABELLED)
    written = map(json.loads, (tmp_path / "b.jsonl").read_text().splitlines())
    assert [{k: v for k, v in each.items() if k not in COLUMNS} for each in written] == records


def test_no_input_is_overwritten_and_a_failed_export_leaves_the_old_one(clean, tmp_path):
    before = clean.read_bytes()
    (tmp_path / "link.csv").symlink_to(clean)
    for output in (clean, tmp_path / "link.csv"):
        assert "never overwritten" in refusal("export", clean, "-o", output, *LABELLED)
    assert clean.read_bytes() == before
    assert "no store" in refusal("export", clean, "-o", tmp_path / "b.csv")
    write_csv(clean, [["text", "label"], ["long " * 7000, "a"], ["short", "b"]])
    (tmp_path / "b.xlsx").write_text("old")
    assert "Row 2" in refusal("export", clean, "-o", tmp_path / "b.xlsx", *LABELLED)
    assert (tmp_path / "b.xlsx").read_text() == "old"
    assert len(list(tmp_path.iterdir())) == 3


def test_a_table_with_gaps_and_mistyped_numbers_is_learnt(tmp_path, capsys):
    sizes = [f"{100 * at:,}.50" for at in range(60)]
    sizes[5:8] = ["", "#DIV/0!", "about 3"]
    rows = [[at, size, "ab"[at % 2], "low" if at < 30 else "high"] for at, size in enumerate(sizes)]
    hidden = [row if at % 10 != 4 else [*row[:3], ""] for at, row in enumerate(rows)]
    path = write_csv(tmp_path / "a.csv", [["ticket", "size", "kind", "label"], *hidden])
    labels = [row["skactive_label"] for row in export(path, *LABELLED, "--learner", "sampler")]
    assert labels == [row[3] for row in rows]
    said = capsys.readouterr().out
    assert re.search(r"from: 'ticket'.*1 cell with no number.*Forest.*Sampler", said, re.S)


@pytest.mark.parametrize(
    ("form", "n_days", "verdict"),
    [
        ("%Y-%m-%d %H:%M", 12, "dates: 'day'"),
        ("%d.%m.%Y", 12, "dates: 'day'"),
        ("%m/%d/%Y %H:%M", 20, "dates: 'day'"),
        ("%m/%d/%Y", 12, "'day' (the day may come before or after the month: pass --date-order)"),
    ],
)
def test_dates_are_used_unless_they_are_ambiguous(form, n_days, verdict, tmp_path, capsys):
    days = pd.date_range("2024-03-01", periods=n_days).strftime(form)
    rows = [
        [day, f"with a \0 and {at}", ["Yes", "no", "yes."][at % 3]] for at, day in enumerate(days)
    ]
    rows = export(write_csv(tmp_path / "a.csv", [["day", "text", "label"], *rows]), *LABELLED)
    assert {row["skactive_label"] for row in rows} == {"Yes", "no"}
    assert verdict in capsys.readouterr().out


def test_vectors_replace_the_columns(tmp_path):
    rows = [[f"row {at}", "ab"[at % 2] * (at < 6)] for at in range(20)]
    path, vectors = write_csv(tmp_path / "a.csv", [["name", "label"], *rows]), tmp_path / "v.npy"
    np.save(vectors, 1000.0 * np.eye(2)[np.arange(20) % 2])
    labels = [row["skactive_label"] for row in export(path, *LABELLED, "--vectors", vectors)]
    assert labels == ["a", "b"] * 10
    for bad, cause in [(np.ones((19, 2)), "20 rows"), (np.full((20, 2), np.nan), "NaN")]:
        np.save(vectors, bad)
        assert cause in refusal("label", path, "--vectors", vectors)


def test_a_simulation_says_how_many_labels_were_enough(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("skactive.app._commands.simulation._N_BUDGETS", 6)
    path = write_csv(tmp_path / "a.csv", [["text", "label"], *zip(*sentences(100), strict=True)])
    command("simulate", path, *LABELLED)
    said = capsys.readouterr().out
    assert "With all 75 labels: 100.0%" in said
    enough = dict(re.findall(r"^  (skactive|random) +(\d+) labels", said, re.M))
    assert 10 <= int(enough["skactive"]) < 40 and 10 <= int(enough["random"]) <= 75
    assert [each.name for each in tmp_path.iterdir()] == ["a.csv"]
