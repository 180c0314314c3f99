"""`--embed`, with real models. These need the extra `embed`, which CI installs for them."""

import numpy as np
import pandas as pd
import pytest
from app_support import (
    Visitor,
    command,
    export,
    read_csv,
    refusal,
    serving,
    skip_outside_ci,
    text_of,
    write_csv,
)
from PIL import Image, ImageDraw

from skactive.app._commands.command import _parser
from skactive.app._features.encoders import Embedding, load
from skactive.app._job.project import Project

TEXT_MODEL, IMAGE_MODEL = "sentence-transformers/all-MiniLM-L6-v2", "facebook/dinov2-small"
TEXTS = ["my dog barks", "a cat purrs", "the car broke down", "a fast truck", "puppy", "lorry"]
LABELS = ["pet", "pet", "vehicle", "vehicle", "pet", "vehicle"]
LABELLED = ["--label-column", "label"]


@pytest.fixture(autouse=True)
def library(tmp_path, monkeypatch):
    library = pytest.importorskip("sentence_transformers", reason="It needs the extra `embed`.")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))  # the hub has read its own by now
    return library


def fetched(model):
    try:
        load(model)
    except ValueError as error:
        skip_outside_ci(f"The model hub cannot be reached: {error}")
    return model


def predicted(model, path):
    command("predict", model, path, "-o", model.with_name("predicted.csv"))
    return [row["skactive_label"] for row in read_csv(model.with_name("predicted.csv"))]


def test_a_sentence_model_knows_words_that_no_label_has_also_when_saved(tmp_path):
    rows = zip(TEXTS, [*LABELS[:4], "", ""], strict=True)
    path, model = write_csv(tmp_path / "a.csv", [["text", "label"], *rows]), tmp_path / "m.skops"
    rows = export(path, *LABELLED, "--embed", fetched(TEXT_MODEL), "--save-model", model)
    assert [row["skactive_label"] for row in rows] == LABELS
    new = write_csv(tmp_path / "b.csv", [["text"], ["a red bus"], ["two kittens"]])
    assert predicted(model, new) == ["vehicle", "pet"]
    assert "conversion to ONNX" in refusal(
        "export", path, *LABELLED, "-o", new, "--embed", tmp_path
    )


def test_each_text_is_encoded_once(monkeypatch):
    texts = pd.DataFrame({"text": TEXTS})
    encoder = Embedding(fetched(TEXT_MODEL))
    first = encoder.fit_transform(texts[:4])
    encoded, encode = [], Embedding._encode
    monkeypatch.setattr(Embedding, "_probe", lambda self: self.probe_)
    monkeypatch.setattr(
        Embedding, "_encode", lambda self, batch: encode(self, encoded.extend(batch) or batch)
    )
    np.testing.assert_array_equal(encoder.transform(texts)[:4], first)
    assert sorted(encoded) == sorted(TEXTS[4:])


def test_a_model_gives_its_own_vectors_and_a_changed_one_is_noticed(library, tmp_path):
    from sentence_transformers.sentence_transformer.modules import Dense, Pooling

    words = load(fetched(TEXT_MODEL))[0]
    texts, folder, encoders = pd.DataFrame({"text": TEXTS}), str(tmp_path / "model"), []
    for pooling, prompt in [("cls", None), ("lasttoken", "query")]:
        model = library.SentenceTransformer(
            modules=[words, Pooling(384, pooling), Dense(384, 16)],
            prompts={"query": "query: ", "passage": "passage: "},
            default_prompt_name=prompt,
        )
        model.save(folder, create_model_card=False)
        load.cache_clear()
        encoders.append(Embedding(folder))
        own = model.encode(TEXTS, prompt_name=prompt or "passage", normalize_embeddings=True)
        np.testing.assert_allclose(encoders[-1].fit_transform(texts), own, atol=1e-4)
    prefixed = model.encode(TEXTS, prompt="text: ", normalize_embeddings=True)
    encoder = Embedding(folder, prompt="text: ")
    np.testing.assert_allclose(encoder.fit_transform(texts), prefixed, atol=1e-4)
    with pytest.raises(ValueError, match="no longer gives the vectors"):
        encoders[0].transform(texts)


def test_names_and_descriptions_of_classes_are_the_prior(tmp_path):
    path = write_csv(tmp_path / "a.csv", [["text"], *([text] for text in TEXTS)])
    arguments = ["label", str(path), "--embed", fetched(TEXT_MODEL)]
    project = Project(_parser().parse_args(arguments))
    truth = [LABELS[row] == "vehicle" for row in project.file_rows]
    for classes in [{"pet": "", "motor_vehicle": ""}, {0: "an animal", 1: "cars and trucks"}]:
        assert project.features.similarity(classes).argmax(axis=1).tolist() == truth
    for names in [(0, 1), ("yes", "no"), ("Include", "Exclude", "maybe"), ("ASReview_relevant",)]:
        assert project.features.similarity(dict.fromkeys(names, "")) is None
        assert project.features.similarity(dict.fromkeys(names, ""), by_words=True) is None
    assert project.features.similarity(dict.fromkeys(["pet", "vehicle", "other"], "")) is not None


def test_columns_are_encoded_in_their_order_and_the_whole_of_a_long_text_counts(tmp_path):
    filler = 120 * "results were analysed "
    rows = [[text, filler] for text in TEXTS[:2]] + [["a", filler + text] for text in TEXTS[:2]]
    path = write_csv(tmp_path / "a.csv", [["title", "abstract"], *rows, ["dog bites", "man"]])
    project = Project(_parser().parse_args(["label", str(path), "--embed", fetched(TEXT_MODEL)]))
    X = project.X[project.pool_rows]
    assert X[0] @ X[1] < 0.999 and X[2] @ X[3] < 0.9999
    np.testing.assert_allclose(X[4], load(TEXT_MODEL).encode("dog bites man"), atol=1e-4)


def test_a_package_that_a_model_lacks_is_named_in_one_line(library, tmp_path, monkeypatch):
    def fail(*arguments, **settings):
        raise ImportError("\nThis model requires the timm library.\nInstall it.")

    monkeypatch.setattr(library, "SentenceTransformer", fail)
    path = write_csv(tmp_path / "a.csv", [["text"], *zip(TEXTS)])
    assert "requires the timm library" in refusal("label", path, "--embed", "some/model")


def test_the_first_row_comes_with_the_right_suggestion(tmp_path):
    path = write_csv(tmp_path / "a.csv", [["text"], *([text] for text in TEXTS)])
    with serving(path, "--embed", fetched(TEXT_MODEL), "--classes", "fruit,pet,vehicle") as url:
        row = Visitor(url).row()
    assert row["likeliest"][0] == LABELS[TEXTS.index(text_of(row))]


def test_an_image_model_tells_shapes_apart_wherever_they_are(tmp_path):
    rng, shapes = np.random.default_rng(0), ["ellipse", "rectangle"]

    def draw(path, shape):
        image, (x, y) = Image.new("RGB", (96, 96), "white"), rng.integers(5, 50, 2).tolist()
        getattr(ImageDraw.Draw(image), shape)([x, y, x + 40, y + 40], fill="black")
        path.parent.mkdir(parents=True, exist_ok=True)
        image.save(path)

    for number in range(6):
        shape = shapes[number % 2]
        draw(tmp_path / "old" / shape / f"{number}.png", shape)
        draw(tmp_path / "new" / f"{number}.png", shape)
    model, options = tmp_path / "m.skops", ["--embed", fetched(IMAGE_MODEL)]
    command("export", tmp_path / "old", "--label-column", "folder", *options, "--save-model", model)
    assert predicted(model, tmp_path / "new") == 3 * shapes
    texts = write_csv(tmp_path / "a.csv", [["text", "label"], *zip(TEXTS, LABELS, strict=True)])
    assert "can encode" in refusal("export", texts, *LABELLED, *options, "--save-model", model)
