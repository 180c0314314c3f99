"""What the command's model makes of text, numbers, dates and pictures."""

import io
import re

import numpy as np
import pandas as pd
import pytest
from app_support import command, export, read_csv, write_csv
from PIL import Image

from skactive.app._features.columns import ColumnReader, read_dates, read_numbers
from skactive.app._features.encoders import TextEncoder
from skactive.app._files.cells import TEXT
from skactive.app._files.pictures import as_jpeg

LABELLED = ["--label-column", "label"]


def predictions(path, header, rows, n_known):
    """The exported labels, where only the first rows have theirs."""
    hidden = [*rows[:n_known], *([*row[:-1], ""] for row in rows[n_known:])]
    exported = export(write_csv(path, [[*header, "label"], *hidden]), *LABELLED)
    return [row["skactive_label"] for row in exported]


@pytest.mark.parametrize(
    ("words", "frames"),
    [
        (["दिन", "दान"], ["यह {} है", "वह {} था", "एक {} है", "यह {} था", "एक {} था"]),
        (["รถไฟฟ้า", "ไฟรถฟ้า"], ["ฉันชอบ{}", "{}มาแล้ว", "มี{}ไหม", "เขาเห็น{}วันนี้"]),
        (["上海", "海上"], ["我在{}", "{}很好", "去{}了", "他喜欢{}吗"]),
        (["학교", "병원"], ["{}에 간다", "{}가 크다", "{}를 본다", "{}에서 왔다"]),
    ],
    ids=["Hindi", "Thai", "Chinese", "Korean"],
)
def test_words_that_differ_in_a_vowel_sign_or_in_order_are_told_apart(words, frames, tmp_path):
    rows = [[frame.format(word), word] for frame in frames for word in words]
    assert predictions(tmp_path / "a.csv", ["text"], rows, 6) == [row[1] for row in rows]


def test_only_long_texts_get_pairs_of_words():
    for n_repeats, has_pairs in [(1, False), (20, True)]:
        texts = pd.DataFrame(
            {"text": [n_repeats * "dog bites man. ", n_repeats * "man bites dog. "]}
        )
        X = TextEncoder().fit_transform(texts)
        assert ((X[0] != X[1]).nnz > 0) == has_pairs


@pytest.mark.parametrize("with_text", [False, True])
def test_a_class_that_depends_on_the_weekday_is_found(with_text, tmp_path):
    days = pd.date_range("2023-01-01", periods=400)[np.random.default_rng(0).permutation(400)]
    rows = [
        [f"{day:%d/%m/%Y}", "the very same words"[: 19 - at % 2] * with_text, day.day_name()]
        for at, day in enumerate(days)
    ]
    rows = [[*row[:2], "market" if row[2] == "Wednesday" else "none"] for row in rows]
    assert predictions(tmp_path / "a.csv", ["day", "text"], rows, 100) == [row[2] for row in rows]


@pytest.mark.parametrize(
    "form",
    [
        *["%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S.%f+09:00", "%Y/%m/%d %H:%M", "%d.%m.%Y %H:%M"],
        *["%m/%d/%Y %I:%M %p", "%d/%m/%y %H:%M", "%d-%b-%y %H:%M", "%B %d, %Y %H:%M"],
        *["%d/%b/%y %I:%M %p", "%a, %d %b %Y %H:%M:%S GMT"],
    ],
)
def test_dates_are_read_in_their_usual_forms(form):
    times = pd.Series(pd.to_datetime(["2024-01-02 00:30", "2024-03-13 12:05", "2024-12-01 21:00"]))
    texts = times.dt.strftime(form).to_frame("when")
    assert ColumnReader().fit_transform(texts)["when"].tolist() == times.tolist()


def test_two_readings_are_settled_by_other_cells_or_an_option_and_never_guessed():
    def column(*texts):
        return pd.Series(texts, dtype=TEXT)

    assert read_numbers(column("1,234", "2,5"), None).values.tolist() == [1.234, 2.5]
    assert read_numbers(column("1,234", "$2.5"), None).values.tolist() == [1234, 2.5]
    assert read_numbers(column("1.234", "1.234.567"), None).values.tolist() == [1234, 1234567]
    assert read_numbers(column("7", "1,234"), None).unclear == 1
    assert read_numbers(column("1,5", "2.5", "1,234"), None).unclear == 2
    assert read_dates(column("01/01/2024", "01/02/2024"), None).unclear == 1
    assert read_dates(column("01/02/2024"), "dmy").values[0].month == 2
    assert read_dates(column("01/02/2024", "01/13/2024"), None, usual="dmy").values[0].month == 1


def test_numbers_are_read_as_accountants_and_the_other_columns_write_them():
    columns = {"a": ["(3,75)", "2,5-", "inf"], "b": ["2.000", "7", ""], "c": ["0.5", "1.250", ""]}
    values = ColumnReader().fit_transform(pd.DataFrame(columns))
    np.testing.assert_equal(values.to_numpy(), [[-3.75, 2000, 0.5], [-2.5, 7, 1.25], 3 * [np.nan]])


def test_each_column_gets_its_kind():
    columns = {
        "identifier": [f"A-{at}" for at in range(60)],
        "constant": ["x"] * 60,
        "number": ["1" * 40_000, "n/a", *(f"{at / 7:.2f} %" for at in range(58))],
        "category": ["1.2.3", "1.2.4"] * 30,
        "text": ["ฉันชอบรถไฟฟ้ามาก", "เขาเห็นรถวันนี้"] * 30,
        "unclear date": ["01/02/2024", "03/02/2024"] * 30,
        "picture": ["a.png", "b.JPG"] * 30,
    }
    assert ColumnReader().fit(pd.DataFrame(columns)).kinds_ == {kind: kind for kind in columns}


def stripes(kind, is_upright):
    mask = np.tile(np.arange(24) < 12, (24, 1))
    mask = mask if is_upright else mask.T
    if kind in ("white on nothing", "black on nothing"):
        pixels = np.full((24, 24, 4), 255 * kind.startswith("white"), np.uint8)
        pixels[..., 3] = 255 * mask
        return Image.fromarray(pixels)
    low, high, dtype = {
        "16 bits": (5000, 60000, np.uint16),
        "12 of 16 bits": (300, 4000, np.uint16),
        "floats to 1": (0.1, 0.9, np.float32),
        "any floats": (-1000, 3000, np.float32),
    }[kind]
    return Image.fromarray(np.where(mask, high, low).astype(dtype))


@pytest.mark.parametrize(
    "kind",
    [
        "16 bits",
        "12 of 16 bits",
        "floats to 1",
        "any floats",
        "white on nothing",
        "black on nothing",
    ],
)
def test_unusual_pictures_are_visible_to_people_and_to_the_model(kind, tmp_path):
    rows = [[f"{at}.tif", "ab"[at % 2]] for at in range(6)]
    for name, label in rows:
        stripes(kind, label == "a").save(tmp_path / name)
    shown = np.asarray(Image.open(io.BytesIO(as_jpeg(tmp_path, "0.tif"))).convert("L"), int)
    assert abs(shown[12, 3] - shown[12, 20]) > 150
    assert predictions(tmp_path / "a.csv", ["path"], rows, 4) == list("ababab")


def test_a_picture_that_cannot_be_read_is_named_and_gets_no_label_from_the_model(tmp_path, capsys):
    noise = np.random.default_rng(0).integers(0, 255, (200, 200, 3), np.uint8)
    rows = [[f"{at}.png", label] for at, label in enumerate(["a", "b", "", "", "a", ""])]
    for name, _ in rows[:4]:
        Image.fromarray(noise).save(tmp_path / name)
    content = (tmp_path / "3.png").read_bytes()
    tail = content.rindex(b"IDAT") - 4
    (tmp_path / "3.png").write_bytes(content[:tail] + bytes(len(content) - tail))
    path, model = write_csv(tmp_path / "a.csv", [["path", "label"], *rows]), tmp_path / "m.skops"
    exported = export(path, *LABELLED, "--save-model", model)
    assert re.search(r"3 pictures cannot be read, such as \S+[345].png", capsys.readouterr().out)
    command("predict", model, path, "-o", tmp_path / "b.csv")
    for rows, unread in [(exported, [3, 5]), (read_csv(tmp_path / "b.csv"), [3, 4, 5])]:
        for at, row in enumerate(rows):
            assert (row["skactive_source"] == "unreadable") == (at in unread)
            assert bool(row["skactive_label"]) == bool(row["skactive_confidence"]) != (at in unread)


def test_pictures_from_a_phone_are_read_and_other_files_are_named(tmp_path, capsys):
    for name in ["red/1.HEIC", "blue/2.heic", "3.heic"]:
        path = tmp_path / "photos" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (64, 64), "red" if "red" in name else "blue").save(path)
    (tmp_path / "photos" / "4.cr2").touch()
    rows = export(tmp_path / "photos", "--label-column", "folder")
    assert [row["skactive_label"] for row in rows] == ["blue", "blue", "red"]
    assert "no known kind of picture: '4.cr2'" in capsys.readouterr().out


def test_the_model_reads_html_as_text_and_a_mention_of_a_tag_as_it_is():
    mail = "<html><style>p {color: red}</style><p>Fish &amp; chips</p><p>came cold</p></html>"
    plain = ["Why is <br> or <div>x</div> ignored?", "if a < b and c > d, write to <a@b.org>"]
    read = ColumnReader().fit_transform(pd.DataFrame({"text": [mail, "Bad.<br />Very", *plain]}))
    assert read["text"].tolist() == ["Fish & chips came cold", "Bad. Very", *plain]
