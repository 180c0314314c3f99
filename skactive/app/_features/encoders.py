"""The command's own encoders of text, pictures and vectors. scikit-learn and skrub do the rest."""

import unicodedata
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd
import regex
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.preprocessing import normalize

from skactive.app._files.pictures import open_pictures
from skactive.app._terminal import in_chunks, progress

# Unlike that of `re`, this \w takes in vowel signs. Emoji and a few signs count as words too.
_WORD = regex.compile(r"\w+|[?!%\p{Sc}\p{So}]")
# In these scripts one character is a syllable, and often a word.
_SYLLABIC = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}]")
_LETTERS_IN_A_PART = 4
_LONGEST_WORD = 30
_MOST_TERMS = 20_000
# Pairs of words help to find relevant abstracts, and hurt on short questions.
_WORDS_IN_A_LONG_TEXT = 40
_SHARE_OF_PAIRS = 0.6
# The terms are chosen on this much text at most, which bounds the memory that it takes.
_CHARACTERS_TO_FIT_ON = 10_000_000
_TEXTS_AT_ONCE = 5000
_THUMBNAIL = (12, 12)


def joined(X: pd.DataFrame) -> np.ndarray:
    """Make one text of each row, so that a word learnt in a subject counts in a body too."""
    return np.array([" ".join(row).strip() for row in X.to_numpy(dtype=object)], dtype=object)


class TextEncoder(TransformerMixin, BaseEstimator):
    """TF-IDF of words and their parts, which suits any script, and of word pairs in long texts.

    Attributes
    ----------
    terms_ : dict
        The vocabulary of "parts" and, for long texts, of "pairs".
    weights_ : dict
        The TfidfTransformer of each.
    """

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        texts = joined(X)
        texts = texts[:: sum(map(len, texts)) // _CHARACTERS_TO_FIT_ON + 1]
        self.terms_: dict[str, np.ndarray] = {}
        self.weights_: dict[str, TfidfTransformer] = {}
        with progress("Choosing words"):
            words = [_words(text) for text in texts]
            is_long = np.median([len(each) for each in words]) >= _WORDS_IN_A_LONG_TEXT
            for block in ["parts", "pairs"] if is_long else ["parts"]:
                counts, terms = _COUNTERS[block](words, None)
                n_texts = counts.getnnz(axis=0)
                # A term of one text says nothing of another, unless the pool is too small to tell.
                n_kept = len(terms) if len(texts) < 100 else max((n_texts > 1).sum(), 1)
                kept = np.sort(np.argsort(-n_texts, kind="stable")[: min(n_kept, _MOST_TERMS)])
                self.terms_[block] = terms[kept].astype(str)
                self.weights_[block] = TfidfTransformer(sublinear_tf=True).fit(counts[:, kept])
        return self

    def transform(self, X: pd.DataFrame) -> sparse.csr_matrix:
        texts = joined(X)
        chunks = in_chunks("Encoding", len(texts), _TEXTS_AT_ONCE)
        return sparse.vstack([self.encode_texts(texts[rows]) for rows in chunks], format="csr")

    def encode_texts(self, texts: Iterable[str]) -> sparse.csr_matrix:
        words = [_words(text) for text in texts]
        shares = [1 - _SHARE_OF_PAIRS, _SHARE_OF_PAIRS] if "pairs" in self.terms_ else [1]
        blocks = [
            self.weights_[block].transform(_COUNTERS[block](words, terms)[0]) * np.sqrt(share)
            for (block, terms), share in zip(self.terms_.items(), shares, strict=True)
        ]
        return sparse.hstack(blocks, format="csr")


def _words(text: str) -> list[str]:
    # A text without any is one empty word, since a vocabulary may not be empty.
    return _WORD.findall(unicodedata.normalize("NFKC", text).casefold()) or [""]


def _parts(word: str) -> Iterator[str]:
    """Yield the word and its runs of letters, which match also where spaces are lacking."""
    if len(word) <= _LONGEST_WORD:
        yield f"#{word}"
    is_syllabic = not word.isascii() and _SYLLABIC.search(word)
    letters, sizes = (word, [1, 2]) if is_syllabic else (f" {word} ", [_LETTERS_IN_A_PART])
    for size in sizes:
        yield from (letters[start : start + size] for start in range(len(letters) - size + 1))


def _pairs(words: list[str]) -> Iterator[str]:
    return (f"{one} {other}"[: 2 * _LONGEST_WORD] for one, other in pairwise(words))


def _count(items: Iterable, terms: np.ndarray | None, analyzer: Callable) -> tuple[Any, np.ndarray]:
    vocabulary = None if terms is None else terms.tolist()
    counter = CountVectorizer(analyzer=analyzer, vocabulary=vocabulary)
    counts = counter.fit_transform(items)
    return counts, counter.get_feature_names_out() if terms is None else terms


def _count_parts(words: list[list[str]], terms: np.ndarray | None) -> tuple[Any, np.ndarray]:
    """Cut up each distinct word once, which is many times faster than cutting up each text."""
    words_in_texts, distinct = _count(words, None, iter)
    parts_in_words, terms = _count(distinct, terms, _parts)
    return (words_in_texts @ parts_in_words).sorted_indices(), terms


_COUNTERS: dict[str, Callable] = {"parts": _count_parts, "pairs": partial(_count, analyzer=_pairs)}


def _pixels(paths: pd.DataFrame) -> np.ndarray:
    pixels = np.full((paths.size, *_THUMBNAIL, 3), np.nan, dtype=np.float32)
    for position, image in open_pictures(paths.to_numpy().ravel().tolist(), (96, 96)):
        pixels[position] = image.resize(_THUMBNAIL)
    return pixels.reshape(len(paths), -1)


class Thumbnails(TransformerMixin, BaseEstimator):
    """Features of last resort: each row's pictures, shrunk to a few pixels, or else zeros."""

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        self.fit_transform(X)
        return self

    def fit_transform(self, X: pd.DataFrame, y: Any = None) -> np.ndarray:
        pixels = _pixels(X)
        # The offset keeps a picture that equals the mean from passing for one that is missing.
        self.mean_ = np.ma.masked_invalid(pixels).mean(axis=0).filled(0).astype(np.float32) - 0.01
        return normalize(np.nan_to_num(pixels - self.mean_))

    def transform(self, X: pd.DataFrame) -> np.ndarray:
        return normalize(np.nan_to_num(_pixels(X) - self.mean_))


class VectorScaler(TransformerMixin, BaseEstimator):
    """Centre vectors, and scale all by one factor to a mean length of 1.

    The model's penalty suits rows about 1 apart, as those of TF-IDF and sentence models are.
    """

    def fit(self, X: np.ndarray, y: Any = None) -> Self:
        self.mean_ = X.mean(axis=0)
        self.scale_ = float(np.linalg.norm(X - self.mean_, axis=1).mean()) or 1.0
        self.n_features_in_ = X.shape[1]
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        if X.shape[1] != self.n_features_in_:
            raise ValueError(
                f"The model takes vectors of {self.n_features_in_} numbers, not of {X.shape[1]}."
            )
        return (X - self.mean_) / self.scale_
