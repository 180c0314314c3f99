"""A Pipeline to suit the columns. Its encoder needs no labels, so the pool is encoded once."""

from argparse import Namespace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from skactive import AgnosticSelectiveSampler, SplittingIndexLearner
from skactive.app._cells import folded
from skactive.app._columns import Column, read_column
from skactive.app._data import Data
from skactive.app._pictures import pixels
from skactive.app._terminal import counted, listed, say

_LEARNERS = {"splitting": SplittingIndexLearner, "sampler": AgnosticSelectiveSampler}
# Chinese, Japanese and Thai have no spaces, so each of their characters counts as a word.
# So do emoji, and the few signs that carry meaning.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORD = rf"[{_UNSPACED}]|[^\W{_UNSPACED}]+|[?!$€£%\u2600-\u27bf\U0001f300-\U0001faff]"
_MOST_WORDS = 20_000
_MOST_CATEGORIES = 50
# A text's vector has length 1. Unweighted, a few standardised columns would drown it.
_BESIDE_TEXT = 0.25
_UNUSED = {
    "identifier": "nearly every row has its own value",
    "constant": "all rows have the same value",
    "unclear date": "the day may come before or after the month",
}


class Features(NamedTuple):
    X: Any
    learner: Any
    pictures: list[str]


def pick_features(data: Data, rows: np.ndarray, options: Namespace) -> Features:
    """Encode these rows of the file, pick a learner for them, and say what was picked."""
    if options.vectors and options.embed:
        raise ValueError("Pass --vectors or --embed, not both: the vectors replace the columns.")
    texts = data.texts.iloc[rows]
    # With vectors the columns are only shown, and the spelling of their numbers does not matter.
    decimal = "." if options.vectors else options.decimal
    columns = [
        read_column(name, texts[name], decimal, is_chosen=bool(options.columns))
        for name in sorted(data.columns, key=folded)
    ]
    if options.vectors:
        X, is_table = _read_vectors(options.vectors, len(data.keys), rows), False
    else:
        X, is_table = _encode(columns, data.path.parent, options.embed)
    base = RandomForestClassifier() if is_table else LogisticRegression(C=20, max_iter=1000)
    learner = _LEARNERS[options.learner or "splitting"](base, random_state=0)
    say(f"Model: {base}, with {type(learner).__name__} choosing the rows.")
    return Features(X, learner, [each.name for each in columns if each.kind == "picture"])


def _encode(columns: list[Column], folder: Path, model: str | None) -> tuple[Any, bool]:
    """The features, and whether they are only numbers and categories."""
    frame = pd.DataFrame({each.name: each.values for each in columns})

    def named(*kinds: str) -> list[str]:
        return [each.name for each in columns if each.kind in kinds]

    if model and not named("text"):
        raise ValueError(f"--embed needs a column of text, and none of {listed(frame)} is one.")
    steps = {
        "text": (named("text"), _text_encoder(model), f"encoded by {model or 'TF-IDF'}"),
        "pictures": (
            named("picture"),
            FunctionTransformer(partial(pixels, folder=folder)),
            "as thumbnails; --vectors from an image model does far better",
        ),
        "numbers": (
            named("number", "date"),
            make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler()),
            "standardised, with gaps marked and filled",
        ),
        "categories": (
            named("category"),
            OneHotEncoder(max_categories=_MOST_CATEGORIES),
            "one-hot encoded",
        ),
    }
    used = [(kind, encoder, names) for kind, (names, encoder, _) in steps.items() if names]
    for kind, _, names in used:
        say(f"  {kind}: {listed(names)}, {steps[kind][2]}")
    _report_unused(columns)
    if not used:
        raise ValueError(
            f"There is nothing to learn from in {listed(frame)}: the rows are all alike, or hold "
            "only identifiers. Name the columns to use in --columns, or pass --vectors."
        )
    is_table = not named("text", "picture")
    encoder = ColumnTransformer(
        used,
        # A forest is faster on dense rows; TF-IDF must stay sparse.
        sparse_threshold=0 if is_table or model else 1,
        transformer_weights={}
        if is_table
        else dict.fromkeys(["numbers", "categories"], _BESIDE_TEXT),
    )
    return encoder.fit_transform(frame), is_table


def _report_unused(columns: list[Column]) -> None:
    for kind, reason in _UNUSED.items():
        if names := [each.name for each in columns if each.kind == kind]:
            say(f"  shown but not learnt from: {listed(names)} ({reason})")
    for name, kind, _, n_unread in columns:
        if n_unread:
            say(f"  {name!r}: {counted(n_unread, 'cell')} with no {kind}, taken for gaps")


def _text_encoder(model: str | None) -> Any:
    if model is None:
        encoder = TfidfVectorizer(sublinear_tf=True, token_pattern=_WORD, max_features=_MOST_WORDS)
    else:
        from skactive.app._embedding import embed

        encoder = FunctionTransformer(partial(embed, model=model))
    return make_pipeline(FunctionTransformer(_joined), encoder)


def _joined(texts: pd.DataFrame) -> list[str]:
    # One vocabulary for all columns: a word learnt in a subject then counts in a body too.
    return [" ".join(row).strip() for row in texts.to_numpy()]


def _read_vectors(path: Path, n_rows: int, rows: np.ndarray) -> np.ndarray:
    try:
        vectors = np.lib.format.open_memmap(path, mode="r")
    except ValueError as error:
        raise ValueError(f"{path} is not an array of numbers from numpy.save: {error}") from error
    if vectors.ndim != 2 or len(vectors) != n_rows or vectors.dtype.kind not in "biuf":
        raise ValueError(
            f"{path} must hold one row of numbers for each of the file's {n_rows:,} rows, in "
            f"their order; it has shape {vectors.shape} and type {vectors.dtype}."
        )
    X = np.array(vectors[rows], dtype=np.float32)
    if not (is_finite := np.isfinite(X).all(axis=1)).all():
        raise ValueError(f"{path} has NaN or infinity in row {rows[~is_finite].min()}, from 0.")
    say(f"  vectors: {X.shape[1]:,} numbers a row, from {path.name}")
    # The model's penalty suits rows about 1 apart, as those of TF-IDF and sentence models are.
    X -= X.mean(axis=0)
    X /= np.linalg.norm(X, axis=1).mean() or 1
    return X
