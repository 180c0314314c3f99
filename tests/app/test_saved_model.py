"""`export --save-model`, `predict`, and a programmer's own estimator."""

import json
import re
import sys
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from app_support import Visitor, command, export, read_csv, refusal, serving, write_csv
from PIL import Image
from sklearn.pipeline import Pipeline
from support import sentences

from skactive.app import load_model
from skactive.oracles import LabelStore

LABELLED = ["--label-column", "label"]


def tickets(n_rows=60):
    texts, truth = sentences(n_rows)
    return pd.DataFrame(
        {
            "text": texts,
            "amount": [at * 1.25 if at % 7 else np.nan for at in range(n_rows)],
            "day": pd.date_range("2024-01-05", periods=n_rows).strftime("%Y-%m-%d"),
            "region": [["NA", "EU", "Asia"][at % 3] for at in range(n_rows)],
            "label": [label * (at < 30) for at, label in enumerate(truth.tolist())],
        }
    )


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    """A file, its saved model, and the rows of its export that the model labelled."""
    path = tmp_path_factory.mktemp("job") / "a.csv"
    tickets().to_csv(path, index=False)
    model = path.with_name("model.skops")
    return path, model, export(path, *LABELLED, "--save-model", model)[30:]


def predict(model, path, *options):
    output = path.with_name("predicted.csv")
    command("predict", model, path, "--output", output, *options)
    return read_csv(output)


def results(rows):
    return [(row["skactive_label"], row["skactive_confidence"]) for row in rows]


def as_german_excel(frame, path):
    frame = frame.assign(day=pd.to_datetime(frame["day"]).dt.strftime("%d.%m.%Y"))
    frame.rename(columns=str.upper).to_csv(path, sep=";", decimal=",", encoding="utf-8-sig")


SAVED_AS = {
    "a.csv": lambda frame, path: frame.iloc[:, ::-1].assign(extra=1).to_csv(path, index=False),
    "german.csv": as_german_excel,
    "a.xlsx": lambda frame, path: frame.astype({"day": "datetime64[s]"}).to_excel(path),
    "a.json.gz": lambda frame, path: frame.to_json(path, orient="records"),
    "a.parquet": lambda frame, path: frame.to_parquet(path),
}


@pytest.mark.parametrize("name", SAVED_AS)
def test_predict_gives_what_the_export_gave_however_the_file_is_saved(
    name, job, tmp_path, monkeypatch
):
    _, model, exported = job
    monkeypatch.setattr("skactive.app._commands.export.ROWS_AT_ONCE", 7)
    SAVED_AS[name](tickets()[30:].drop(columns="label"), tmp_path / name)
    rows = predict(model, tmp_path / name)
    assert results(rows) == results(exported)
    assert list(rows[0])[-5:] == list(exported[0])[-5:]
    assert {row["skactive_source"] for row in rows} == {"predicted"}


def test_a_programmer_loads_a_pipeline_that_takes_the_raw_columns(job):
    path, model, exported = job
    pipeline, frame = load_model(model), pd.read_csv(path, parse_dates=["day"])[30:]
    assert isinstance(pipeline, Pipeline)
    assert pipeline.predict(frame).tolist() == [label for label, _ in results(exported)]
    confidences = [float(confidence) for _, confidence in results(exported)]
    np.testing.assert_allclose(pipeline.predict_proba(frame).max(axis=1), confidences, atol=1e-4)


def test_unseen_values_are_fine_and_what_is_missing_or_unclear_is_named(job, tmp_path):
    model, path, new = job[1], tmp_path / "new.csv", tickets(4)

    def refused(frame):
        frame.to_csv(path, index=False)
        return refusal("predict", model, path, "-o", tmp_path / "out.csv")

    assert "no column 'amount'" in refused(new.drop(columns="amount"))
    assert "a number in the column 'amount'" in refused(new.assign(amount="much"))
    assert re.search("Row 2 has '1/2/2024'.*--date-order", refused(new.assign(day="1/2/2024")))
    assert len(predict(model, path, "--date-order", "mdy")) == 4
    new.assign(region="Mars", amount="", day="", text="").to_csv(path, index=False)
    assert all(row["skactive_label"] for row in predict(model, path))
    assert "never overwritten" in refusal("predict", model, path, "-o", path)
    assert "must end in" in refusal("predict", model, path, "-o", tmp_path / "a.ris")


def edited(model, path, name, change):
    with ZipFile(model) as old, ZipFile(path, "w") as new:
        for entry in old.namelist():
            new.writestr(entry, change(old.read(entry)) if entry == name else old.read(entry))
    return path


def test_a_model_of_another_version_says_how_to_rebuild_it(job, tmp_path):
    def make_old(content):
        about = json.loads(content)
        about["versions"]["scikit-learn"] = "1.0"
        return json.dumps(about)

    old = edited(job[1], tmp_path / "old.skops", "skactive.json", make_old)
    message = refusal("predict", old, job[0], "-o", tmp_path / "b.csv")
    assert re.search(r"scikit-learn 1\.0.*skactive export .*a\.csv.*--save-model", message)
    assert "no model from" in refusal("predict", job[0], job[0], "-o", tmp_path / "b.csv")


def test_a_forest_a_folder_of_pictures_and_vectors_are_saved_too(tmp_path):
    model, rows = tmp_path / "m.skops", [[at, "ab"[at > 9]] for at in range(20)]
    path = write_csv(tmp_path / "a.csv", [["x", "label"], *rows])
    new = write_csv(tmp_path / "b.csv", [["x"], [-5], [50.5]])
    command("export", path, *LABELLED, "--save-model", model)
    assert [row["skactive_label"] for row in predict(model, new)] == ["a", "b"]

    np.save(tmp_path / "a.npy", np.arange(20.0).reshape(-1, 1))
    np.save(tmp_path / "b.npy", [[19.0], [0.0]])
    command("export", path, *LABELLED, "--vectors", tmp_path / "a.npy", "--save-model", model)
    assert "Pass --vectors" in refusal("predict", model, new, "-o", tmp_path / "c.csv")
    rows = predict(model, new, "--vectors", tmp_path / "b.npy")
    assert [row["skactive_label"] for row in rows] == ["b", "a"]

    for name in ["old/red/1.png", "old/blue/2.png", "new/blue/1.png", "new/red/2.png"]:
        (tmp_path / name).parent.mkdir(parents=True)
        Image.new("RGB", (8, 8), name.split("/")[1]).save(tmp_path / name)
    command("export", tmp_path / "old", "--label-column", "folder", "--save-model", model)
    assert [row["skactive_label"] for row in predict(model, tmp_path / "new")] == ["blue", "red"]


MODELS = """
from pathlib import Path
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

Path(__file__).with_name("was-run").touch()
plain = SVC(kernel="linear")
of_texts = make_pipeline(CountVectorizer(), LogisticRegression())
by_column = make_column_transformer((CountVectorizer(), "text"))
of_frames = make_pipeline(by_column, LogisticRegression())
class OwnClassifierWhoseNameWithItsModuleIsLongerThanSixtyLetters(LogisticRegression): pass
Own = OwnClassifierWhoseNameWithItsModuleIsLongerThanSixtyLetters
"""


@pytest.fixture
def models(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "own_models.py").write_text(MODELS)
    tickets().to_csv(tmp_path / "a.csv", index=False)
    yield tmp_path / "own_models.py"
    sys.modules.pop("own_models", None)


@pytest.mark.parametrize("name", ["plain", "of_texts", "of_frames"])
def test_an_own_estimator_is_used_and_saved(name, models, tmp_path):
    path, model = tmp_path / "a.csv", tmp_path / "m.skops"
    options = ["--columns", "text", "--estimator", f"{models}:{name}", "--save-model", model]
    exported = export(path, *LABELLED, *options)
    assert [row["skactive_label"] for row in exported] == sentences(60)[1].tolist()
    assert results(predict(model, path)[30:]) == results(exported[30:])
    assert ("SVC" if name == "plain" else "CountVectorizer") in repr(load_model(model)[-1])


def test_an_unknown_type_is_named_and_loaded_only_when_trusted(models, tmp_path):
    path, model = tmp_path / "a.csv", tmp_path / "m.skops"
    command("export", path, *LABELLED, "--estimator", f"{models}:Own", "--save-model", model)
    del sys.modules["own_models"]
    message = refusal("predict", model, path, "-o", tmp_path / "b.csv")
    [name] = re.findall(r"'(own_models\.Own\w+)'", message)
    assert "own_models" not in sys.modules
    assert len(predict(model, path, "--trust", name)) == 60


def test_a_job_remembers_its_estimator_and_never_runs_it_by_itself(models, tmp_path):
    path = tmp_path / "a.csv"
    with serving(path, *LABELLED, "--estimator", f"{models}:of_frames") as url:
        visitor = Visitor(url)
        visitor.answer(visitor.row(), "ham")
    (tmp_path / "was-run").unlink()
    del sys.modules["own_models"]
    assert re.search("of_frames.*--estimator", refusal("export", path, "-o", tmp_path / "b.csv"))
    assert (
        not (tmp_path / "was-run").exists() and len(LabelStore(f"{path}.labels.db").to_dict()) == 1
    )
    assert len(export(path, "--estimator", "")) == 60


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("nothing", "AttributeError"),
        ("CountVectorizer", "not a classifier"),
        ("of_texts", "'amount'"),
    ],
)
def test_an_estimator_that_cannot_be_used_is_refused(name, cause, models, tmp_path):
    arguments = [tmp_path / "a.csv", *LABELLED, "--estimator", f"{models}:{name}"]
    assert cause in refusal("label", *arguments)
    assert not list(tmp_path.glob("*.db"))


def test_a_forest_writes_the_labels_and_probabilities_of_its_own_methods(tmp_path):
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(90, 2)).round(3), columns=["a", "b"])
    truth = np.array(["low", "mid", "high"])[np.digitize(rows["a"], [-0.5, 0.5])]
    path, saved = tmp_path / "a.csv", tmp_path / "model.skops"
    rows.assign(label=np.where(rows.index < 30, truth, "")).to_csv(path, index=False)
    exported = export(path, *LABELLED, "--save-model", saved)[30:]
    model, rest = load_model(saved), rows[30:]
    confidence = model.predict_proba(rest).max(axis=1).round(4).astype(str)
    expected = list(zip(model.predict(rest), confidence, strict=True))
    assert results(exported) == results(predict(saved, path)[30:]) == expected
    assert len(set(confidence)) > 3
