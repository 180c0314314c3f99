"""A model to suit the columns, and what it predicts. The pool is encoded once, without labels."""

import pkgutil
import re
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.utils import get_tags
from sklearn.utils.extmath import safe_sparse_dot

from skactive import AgnosticSelectiveSampler, SplittingIndexLearner
from skactive._input.tags import as_matrix, as_tuples
from skactive._tags.model import TagClassifier
from skactive.app._features.columns import UNUSED, ColumnReader
from skactive.app._features.encoders import (
    Embedding,
    TextEncoder,
    Thumbnails,
    VectorScaler,
    joined,
    load,
)
from skactive.app._files.cells import folded
from skactive.app._files.data import Data
from skactive.app._terminal import counted, listed, progress, say

_MOST_CATEGORIES = 50
# A text's vector has length 1. Unweighted, a few standardised columns would drown it.
_BESIDE_TEXT = 0.25
# Names that give a verdict on a row, and say nothing of what it is about.
_VERDICT = re.compile(
    r"(?i)(not )?([a-z]?|y(es)?|no|true|false|maybe|unsure|other|ja|nein|oui|non|s[ií]|keep|drop"
    r"|(in|ex)(clude|cluded)|(asreview )?(ir)?relevant|(in)?eligible|(accept|reject)(ed)?)"
)
_FORM = "--estimator takes FILE.py:NAME or MODULE:NAME, such as models.py:pipeline."
ROWS_AT_ONCE = 20_000


class Features(NamedTuple):
    """The encoded pool, its unfitted learner, and the fitted steps from raw columns to `X`."""

    X: Any
    learner: Any
    pictures: list[str]  # the columns that hold paths of pictures
    steps: list[tuple[str, Any]]
    unreadable: np.ndarray  # which rows have a picture that the model could not see

    def similarity(self, classes: dict[Any, str], *, by_words: bool = False) -> np.ndarray | None:
        """Return each row's cosine to each class's name and description, if those say anything.

        That takes --embed, unless `by_words` lets the words that they share count. Names such as
        0 and 1, or yes and no, would only mislead.
        """
        sentences = [
            f"{str(name).replace('_', ' ')}. {description}".removesuffix(". ")
            for name, description in classes.items()
        ]
        words = (" ".join(re.findall(r"[^\W\d_]+", each)) for each in sentences)
        if 2 * sum(bool(_VERDICT.fullmatch(each)) for each in words) >= len(sentences):
            return None
        encoder = self.steps[-1][1]
        parts = getattr(encoder, "named_transformers_", {})
        name = "text" if "text" in parts else "pictures"
        if isinstance(parts.get(name), Embedding):
            # A model such as CLIP puts pictures and texts in one space.
            is_comparable = load(parts[name].model).supports("text")
        else:
            is_comparable = by_words and name == "text"
        if not is_comparable:
            return None
        queries = parts[name].encode_texts(sentences)
        rows = self.X[:, encoder.output_indices_[name]][:, : queries.shape[1]]
        return safe_sparse_dot(rows, queries.T, dense_output=True)


def pick_features(data: Data, rows: np.ndarray, options: Namespace) -> Features:
    """Encode these rows of the file, pick a learner for them, and say what was picked."""
    if options.vectors and options.embed:
        raise ValueError("Pass --vectors or --embed, not both: the vectors replace the columns.")
    own = _own_estimator(options)
    texts = data.shown[sorted(data.columns, key=folded)].iloc[rows]
    reader = ColumnReader(bool(options.columns), options.decimal, options.date_order)
    with progress("Reading the columns"):
        reader.fit(texts)
    is_table = not (options.vectors or reader.named("text", "picture"))
    if options.vectors:
        inputs = read_vectors(options.vectors, len(data.keys))[rows]
        say(f"  vectors: {inputs.shape[1]:,} numbers a row, from {options.vectors.name}")
        steps = [("encode", VectorScaler())]
    else:
        inputs = read_columns(reader, texts, data.folders[rows])
        is_raw = isinstance(own, Pipeline) and not options.embed
        encoder = _input_for(own, reader) if is_raw else _encoder(reader, data.columns, options)
        steps = [("read", reader), ("encode", encoder)]
    encoder = steps[-1][1]
    X = inputs if encoder == "passthrough" else encoder.fit_transform(inputs)
    # These settings are for this file alone, and another may have its own.
    reader.set_params(decimal=None, date_order=None)
    base = RandomForestClassifier() if is_table else LogisticRegression(C=20, max_iter=1000)
    strategy = AgnosticSelectiveSampler if options.learner == "sampler" else SplittingIndexLearner
    learner = strategy(base if own is None else own, random_state=0)
    model = " ".join(str(learner.estimator).split())
    say(f"Model: {model}, with {strategy.__name__} choosing the rows.")
    return Features(X, learner, reader.named("picture"), steps, unreadable_rows(encoder, inputs, X))


def unreadable_rows(encoder: Any, inputs: Any, X: Any) -> np.ndarray:
    """Tell which rows have a picture that could not be read, and which is thus encoded as zeros."""
    parts = {name: columns for name, _, columns in getattr(encoder, "transformers", [])}
    if "pictures" not in parts:
        return np.zeros(len(inputs), dtype=bool)
    paths, block = inputs[parts["pictures"]].to_numpy(), X[:, encoder.output_indices_["pictures"]]
    block = block.toarray() if sparse.issparse(block) else block
    is_blank = ~block.reshape(*paths.shape, -1).any(axis=2)
    # A row may well name no picture, so long as it has something else to learn from.
    return (is_blank & (paths != "")).any(axis=1) | (is_blank.all(axis=1) & (len(parts) == 1))


def _own_estimator(options: Namespace) -> Any:
    """Return an unfitted copy of the --estimator, or of what that class or function returns."""
    spec, remembered = options.estimator, options.remembered_estimator
    if remembered and not spec:
        raise ValueError(
            f"This job uses the estimator {remembered!r}. That is code, which a store never runs "
            'by itself: name it again in --estimator, or pass --estimator "" for the usual model.'
        )
    if not spec:
        return None
    module, _, name = spec.rpartition(":")
    path = Path(module).expanduser()
    if not (module and name):
        raise ValueError(_FORM)
    if path.suffix == ".py" and not path.is_file():
        raise ValueError(f"There is no file {path}. {_FORM}")
    folder, module = (path.parent, path.stem) if path.suffix == ".py" else (Path(), module)
    # As for a script, the folder stays on the path: the module may import its neighbours later.
    sys.path.insert(0, str(folder.resolve()))
    try:
        found = pkgutil.resolve_name(f"{module}:{name}")
        estimator = clone(found() if callable(found) else found)
    except Exception as error:  # the user's code may raise anything
        cause = f"{type(error).__name__}: {error}"
        raise ValueError(f"Cannot load --estimator {spec}. {cause}") from error
    if not is_classifier(estimator):
        raise ValueError(f"--estimator {spec} is a {type(estimator).__name__}, not a classifier.")
    return estimator


def read_columns(reader: ColumnReader, texts: pd.DataFrame, folders: Any = None) -> pd.DataFrame:
    """Read the columns, and report the cells that are not of their column's kind."""
    for kind, reason in UNUSED.items():
        if reader.named(kind):
            say(f"  shown but not learnt from: {listed(reader.named(kind))} ({reason})")
    if not reader.used():
        raise ValueError("There is nothing to learn from. Name --columns, or pass --vectors.")
    with progress("Reading the columns"):
        values, n_unread = reader.read(texts, folders)
    for name, count in n_unread.items():
        kind = reader.kinds_[name]
        if count > max(values[name].count(), 1):
            raise ValueError(f"The model needs a {kind} in the column {name!r}, and finds few.")
        if count:
            say(f"  {name!r}: {counted(count, 'cell')} with no {kind}, taken for gaps")
    return values


def _input_for(pipeline: Pipeline, reader: ColumnReader) -> Any:
    """Return the step that gives the user's Pipeline a data frame or, if it takes those, texts."""
    first = pipeline[0]
    tags = get_tags(first).input_tags if hasattr(first, "__sklearn_tags__") else None
    if tags is None or tags.two_d_array or not tags.string:
        say(f"  as a data frame: {listed(reader.used())}")
        return "passthrough"
    if others := listed(reader.named("number", "date", "picture")):
        raise ValueError(f"The Pipeline takes texts, which {others} are not. Pass --columns.")
    say(f"  as one text: {listed(reader.used())}")
    return FunctionTransformer(joined)


def _encoder(reader: ColumnReader, in_order: list[str], options: Namespace) -> ColumnTransformer:
    embeddings = _embeddings(reader, options)
    texts, pictures, dates = map(reader.named, ["text", "picture", "date"])
    if "text" in embeddings:  # To a language model, the order matters.
        texts = [name for name in in_order if name in texts]
    as_words = "as TF-IDF of words and their parts"
    as_thumbnails = "as thumbnails; --embed with an image model does far better"
    parts = [
        ("text", texts, embeddings.get("text", TextEncoder()), as_words),
        ("pictures", pictures, embeddings.get("image", Thumbnails()), as_thumbnails),
        ("numbers", reader.named("number"), _standardiser(), "standardised, with gaps marked"),
        ("dates", dates, dates and _date_encoder(dates), "as their parts, with the weekday"),
        ("categories", reader.named("category"), _one_hot(), "one-hot encoded"),
    ]
    used = []
    for kind, names, encoder, how in parts:
        if names:
            how = f"encoded by {options.embed}" if isinstance(encoder, Embedding) else how
            say(f"  {kind}: {listed(names)}, {how}")
            used.append((kind, encoder, names))
    beside_text = [kind for kind, _, _ in used if kind not in ("text", "pictures")]
    return ColumnTransformer(
        used,
        # A forest is faster on dense rows; TF-IDF must stay sparse.
        sparse_threshold=1 if texts and "text" not in embeddings else 0,
        transformer_weights=dict.fromkeys(beside_text, _BESIDE_TEXT) if texts or pictures else None,
    )


def _embeddings(reader: ColumnReader, options: Namespace) -> dict[str, Embedding]:
    """Return an encoder for each modality that both the model and the file have."""
    if not options.embed:
        return {}
    kinds = {"text": "text", "image": "picture"}
    present = [modality for modality, kind in kinds.items() if reader.named(kind)]
    shared = [modality for modality in present if load(options.embed).supports(modality)]
    if not shared:
        raise ValueError(f"--embed needs text or pictures that {options.embed} can encode.")
    return {it: Embedding(options.embed, it, options.embed_prompt) for it in shared}


def _standardiser() -> Pipeline:
    imputer = SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True)
    return make_pipeline(imputer, StandardScaler())


def _one_hot() -> OneHotEncoder:
    return OneHotEncoder(max_categories=_MOST_CATEGORIES, handle_unknown="infrequent_if_exist")


def _date_encoder(names: list[str]) -> ColumnTransformer:
    from skrub import DatetimeEncoder  # it takes a second to import, and few files need it

    parts = []
    for position, name in enumerate(names):
        # As a number alone, the weekday would hide a Wednesday from a linear model.
        weekday = DatetimeEncoder(resolution=None, add_weekday=True, add_total_seconds=False)
        every_part = DatetimeEncoder(add_weekday=True)
        parts.append((f"parts {position}", make_pipeline(every_part, _standardiser()), name))
        parts.append((f"weekday {position}", make_pipeline(weekday, _one_hot()), name))
    return ColumnTransformer(parts, sparse_threshold=0)


def read_vectors(path: Path, n_rows: int) -> np.ndarray:
    try:
        vectors = np.lib.format.open_memmap(path, mode="r")
    except ValueError as error:
        raise ValueError(f"{path} is not an array of numbers from numpy.save: {error}") from error
    if vectors.ndim != 2 or len(vectors) != n_rows or vectors.dtype.kind not in "biuf":
        raise ValueError(
            f"{path} must hold one row of numbers for each of the file's {n_rows:,} rows, in "
            f"their order; it has shape {vectors.shape} and type {vectors.dtype}."
        )
    X = np.asarray(vectors, dtype=np.float32)
    if not (is_finite := np.isfinite(X).all(axis=1)).all():
        raise ValueError(f"{path} has NaN or infinity in row {is_finite.argmin()}, from 0.")
    return X


def as_labels(predicted: np.ndarray, classifier: Any) -> np.ndarray:
    if isinstance(classifier, TagClassifier):
        return as_tuples(predicted, classifier.classes_)
    return predicted.astype(object)


def predictions(classifier: Any, X: Any, labels: Any = None) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows' labels, unless they are given, and the probability of each or else NaN."""
    if labels is None and getattr(classifier, "_is_forest", False):
        return classifier._likeliest(X)
    if labels is None:
        labels = as_labels(classifier.predict(X), classifier)
    if not hasattr(classifier, "predict_proba"):
        return labels, np.full(len(labels), np.nan)
    chances = classifier.predict_proba(X)
    if isinstance(classifier, TagClassifier):  # A row is as sure as its least sure tag, on or off.
        is_on = as_matrix(labels, classifier.classes_.tolist())
        return labels, np.where(is_on, chances, 1 - chances).min(axis=1, initial=1)
    columns = pd.Index(classifier.classes_).get_indexer(labels)
    own = chances[np.arange(len(labels)), columns].astype(float)
    return labels, np.where(columns < 0, 0.0, own)
