"""Vectors of texts and pictures from sentence-transformers, each made once and then cached."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from functools import lru_cache
from hashlib import blake2b
from itertools import chain, islice
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from PIL import Image
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.preprocessing import normalize

from skactive.app._features.encoders import joined
from skactive.app._files.pictures import open_pictures
from skactive.app._terminal import in_chunks, progress

_BATCH = 64
_SHARE_FOR_THE_TEXT = 0.9  # of the tokens that a model reads, beside its prefix and marks
_PICTURE_SIZE = (1024, 1024)
# The vector of one fixed input tells whether a name still stands for the same model. Hardware
# and library versions move it by far less than this.
_SAME_MODEL = 0.9995
# The names under which a model may declare its prefix for each kind of text.
_DOCUMENT, _QUERY = ("document", "passage", "corpus"), ("query",)


class Embedding(TransformerMixin, BaseEstimator):
    """Encode columns of text as one vector of length 1, or columns of pictures as one each.

    Parameters
    ----------
    model : str
        A name on the Hugging Face hub, or a folder. The weights are not saved with this step.
    modality : {"text", "image"}
    prompt : str, optional
        A prefix for each text, in place of the model's own.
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
            raise ValueError(
                f"{self.model} no longer gives the vectors that this model learnt from. Save the "
                "model again with `skactive export`."
            )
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
        vectors = encode(
            inputs,
            prompt=prompt if isinstance(inputs[0], str) else None,
            normalize_embeddings=True,
            show_progress_bar=False,
        )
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
        except ImportError as error:
            cause = " ".join(str(error).split())
            raise ValueError(f"{model} needs a package that is not installed. {cause}") from error
        except (OSError, ValueError) as error:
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
