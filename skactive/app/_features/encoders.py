"""The command's own encoders of text, pictures and vectors. scikit-learn and skrub do the rest."""

import os
import sqlite3
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import lru_cache, partial
from hashlib import blake2b
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import regex
from PIL import Image
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.preprocessing import normalize
from sklearn.utils.validation import validate_data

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
_BATCH = 64
_SHARE_FOR_THE_TEXT = 0.9  # of the tokens that a model reads, beside its prefix and marks
_PICTURE_SIZE = (1024, 1024)
# The vector of one fixed input tells whether a name still stands for the same model. Hardware
# and library versions move it by far less than this.
_SAME_MODEL = 0.9995
# The names under which a model may declare its prefix for each kind of text.
_DOCUMENT, _QUERY = ("document", "passage", "corpus"), ("query",)


def joined(X: pd.DataFrame) -> np.ndarray:
    """Make one text of each row, so that a word learnt in a subject counts in a body too."""
    return np.array([" ".join(row).strip() for row in X.to_numpy(dtype=object)], dtype=object)


class TextEncoder(TransformerMixin, BaseEstimator):
    """TF-IDF of words and their parts, which suits any script, and of word pairs in long texts."""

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
        self.mean_ = validate_data(self, X).mean(axis=0)
        self.scale_ = float(np.linalg.norm(X - self.mean_, axis=1).mean()) or 1.0
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        return (validate_data(self, X, reset=False) - self.mean_) / self.scale_


class Embedding(TransformerMixin, BaseEstimator):
    """Encode columns of text as one vector of length 1, or columns of pictures as one each.

    `model` is a name on the Hugging Face hub, or a folder. Its weights are not saved with this
    step. `modality` is "text" or "image". `prompt` replaces the model's own prefix for texts.
    """

    def __init__(self, model: str, modality: str = "text", prompt: str | None = None) -> None:
        self.model = model
        self.modality = modality
        self.prompt = prompt

    def fit(self, X: pd.DataFrame | None = None, y: Any = None) -> Self:
        self.probe_ = self._probe()
        return self

    def transform(self, X: pd.DataFrame) -> np.ndarray:
        if not _is_same(self._probe(), self.probe_):
            raise ValueError(f"{self.model} no longer gives the vectors it did. Export anew.")
        if self.modality == "text":
            return self._texts(joined(X))
        paths = X.to_numpy().ravel().tolist()
        return self._vectors(open_pictures(paths, _PICTURE_SIZE), len(paths)).reshape(len(X), -1)

    def encode_texts(self, sentences: list[str]) -> np.ndarray:
        """Return vectors to compare with those of the rows."""
        return self._encode(sentences, _QUERY)

    def _encode(self, inputs: list, kind: tuple[str, ...] = _DOCUMENT) -> np.ndarray:
        model = load(self.model)
        own = (model.prompts.get(name) for name in [model.default_prompt_name, *kind])
        prompt = self.prompt or next(filter(None, own), None)
        encode = model.encode_query if kind == _QUERY else model.encode_document
        prompt = prompt if isinstance(inputs[0], str) else None
        vectors = encode(inputs, prompt=prompt, normalize_embeddings=True, show_progress_bar=False)
        return np.asarray(vectors, dtype=np.float32)

    def _probe(self) -> np.ndarray:
        picture = Image.radial_gradient("L").convert("RGB")
        return self._encode(["Is it the same model?" if self.modality == "text" else picture])[0]

    def _texts(self, texts: np.ndarray) -> np.ndarray:
        """Encode a text that is too long for the model in pieces, and take their mean."""
        by_text = [_pieces(text, load(self.model)) for text in texts]
        pieces = list(chain.from_iterable(by_text))
        # Texts of like length need little padding.
        in_order = sorted(enumerate(pieces), key=lambda piece: len(piece[1]))
        batches = (in_order[span] for span in in_chunks("Encoding", len(pieces), _BATCH))
        vectors = self._vectors(chain.from_iterable(batches), len(pieces))
        starts = np.cumsum([0, *map(len, by_text[:-1])])
        return normalize(np.add.reduceat(vectors, starts), copy=False)

    def _vectors(self, inputs: Iterator, n_inputs: int) -> np.ndarray:
        """Return vectors for pairs of a position and a text or picture. The others are zero."""
        vectors = np.zeros((n_inputs, len(self.probe_)), np.float32)
        with closing(sqlite3.connect(self._cache_path(), timeout=60)) as cache:
            cache.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)")
            if not _is_same(_cached(cache, b"probe"), self.probe_):
                cache.execute("DELETE FROM vectors")
                _keep(cache, [b"probe"], self.probe_[np.newaxis])
            while batch := dict(islice(inputs, _BATCH)):
                keys = {position: _key(each) for position, each in batch.items()}
                new = {key: batch[at] for at, key in keys.items() if not _cached(cache, key).size}
                if new:
                    _keep(cache, list(new), self._encode(list(new.values())))
                vectors[list(keys)] = [_cached(cache, key) for key in keys.values()]
        return vectors

    def _cache_path(self) -> Path:
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "skactive"
        folder.mkdir(parents=True, exist_ok=True)
        settings = [self.model, self.modality, self.prompt, load(self.model).max_seq_length]
        return folder / f"vectors-{_key(repr(settings)).hex()}.db"


@lru_cache(maxsize=1)
def load(model: str) -> Any:
    """Return the model, on a GPU if there is one. No code from its repository is run."""
    with progress(f"Loading {model}"):
        from sentence_transformers import SentenceTransformer

        try:
            return SentenceTransformer(model, trust_remote_code=False)
        except (ImportError, OSError, ValueError) as error:
            cause = str(error).strip().partition("\n")[0]
            raise ValueError(
                f"Cannot load {model}. {cause} --embed takes the name or folder of a model for "
                "sentence-transformers, such as sentence-transformers/all-MiniLM-L6-v2, and not "
                "its conversion to ONNX. Or encode the rows yourself, and pass --vectors."
            ) from error


def _pieces(text: str, model: Any) -> list[str]:
    """Halve a text, between words if it has any, until the model reads the whole of each piece."""
    room = (model.max_seq_length or np.inf) * _SHARE_FOR_THE_TEXT
    # Tokens have a byte or more each, so most texts need no count.
    if len(text.encode()) <= room or len(model.tokenizer.tokenize(text, verbose=False)) <= room:
        return [text]
    middle = len(text) // 2
    cut = text.rfind(" ", middle // 2, middle) + 1 or middle
    return _pieces(text[:cut], model) + _pieces(text[cut:], model)


def _is_same(vector: np.ndarray, probe: np.ndarray) -> bool:
    return vector.shape == probe.shape and bool(vector @ probe > _SAME_MODEL)


def _key(each: str | Image.Image) -> bytes:
    content = each.encode() if isinstance(each, str) else str(each.size).encode() + each.tobytes()
    return blake2b(content, digest_size=16).digest()


def _cached(cache: sqlite3.Connection, key: bytes) -> np.ndarray:
    found = cache.execute("SELECT vector FROM vectors WHERE key = ?", [key]).fetchone()
    return np.frombuffer(found[0] if found else b"", np.float32)


def _keep(cache: sqlite3.Connection, keys: list[bytes], vectors: np.ndarray) -> None:
    with cache:
        rows = zip(keys, map(bytes, vectors), strict=True)
        cache.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", rows)
