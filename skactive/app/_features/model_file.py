"""The saved model: a Pipeline in skops' format, which runs no code when it is loaded."""

import io
import json
import os
import sys
from collections.abc import Iterable
from importlib.metadata import version
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from sklearn.pipeline import Pipeline

from skactive import __version__

# skops walks through all of scikit-learn when it is imported. If torch is installed, this module
# would load it, which takes longer than most predictions do, and 200 MB.
_LOADS_TORCH = "sklearn.externals.array_api_compat.torch"
sys.modules.setdefault(_LOADS_TORCH, None)  # type: ignore[arg-type]
try:
    import skops.io
finally:
    if sys.modules[_LOADS_TORCH] is None:
        del sys.modules[_LOADS_TORCH]

# Beside skops' own entries in the archive. It is read first, so an old model is never loaded.
_ABOUT = "skactive.json"
_VERSIONS = {"skactive": __version__} | {name: version(name) for name in ["scikit-learn", "skrub"]}
# What the command's own models hold, beyond the estimators and arrays that skops trusts itself.
_TRUSTED = [
    "numpy.dtype",
    "scipy.sparse._csr.csr_array",
    "scipy.sparse._csr.csr_matrix",
    "skactive._learn.calibration.CalibratedClassifier",
    "skactive._learn.parts.CodedClassifier",
    "skactive._tags.model.TagClassifier",
    "skactive.app._features.columns.ColumnReader",
    "skactive.app._features.encoders.Embedding",
    "skactive.app._features.encoders.joined",
    "skactive.app._features.encoders.TextEncoder",
    "skactive.app._features.encoders.Thumbnails",
    "skactive.app._features.encoders.VectorScaler",
    "sklearn.compose._column_transformer._RemainderColsList",
    "sklearn.tree._tree.Tree",
    "skrub._datetime_encoder.DatetimeEncoder",
]


def as_bytes(model: Pipeline, file: str, store: str) -> bytes:
    """Return the model's file. It names the job's `file` and `store`, from which to rebuild it."""
    try:
        content = skops.io.dumps(model, compression=ZIP_DEFLATED)
    except (TypeError, skops.io.exceptions.UnsupportedTypeException) as error:
        raise ValueError(f"The estimator cannot be saved without pickling it: {error}") from error
    archive = io.BytesIO(content)
    with ZipFile(archive, "a") as entries:
        entries.writestr(_ABOUT, json.dumps({"versions": _VERSIONS, "file": file, "store": store}))
    return archive.getvalue()


def load(path: str | os.PathLike, trusted: Iterable[str] = ()) -> Pipeline:
    try:
        with ZipFile(path) as entries:
            about = json.loads(entries.read(_ABOUT))
        for name, saved in about["versions"].items():
            if saved != _VERSIONS[name]:
                raise ValueError(
                    f"{path} was saved with {name} {saved}, and this is {_VERSIONS[name]}. "
                    f'Rebuild it from its answers: skactive export "{about["file"]}" --store '
                    f'"{about["store"]}" --save-model "{path}"'
                )
        found = skops.io.get_untrusted_types(file=os.fspath(path))
    except (BadZipFile, KeyError, json.JSONDecodeError) as error:
        raise ValueError(f"{path} is damaged, or is no model from skactive: {error}") from error
    if others := [name for name in found if name not in {*_TRUSTED, *trusted}]:
        raise ValueError(
            f"{path} holds types that skactive does not know: {', '.join(map(repr, others))}. "
            "Loading them may run their code. If you trust them, name them in --trust."
        )
    try:
        return skops.io.load(os.fspath(path), trusted=found)
    except (ImportError, AttributeError) as error:
        raise ValueError(f"{path} needs code that is not on the PYTHONPATH: {error}") from error
