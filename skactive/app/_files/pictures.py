"""Pictures: a folder of them as a table, and each one for the page and for the model."""

import hashlib
import io
import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pillow_heif
from PIL import Image, ImageOps

from skactive.app._files.table import Table, check_size
from skactive.app._terminal import counted, listed, progress, say

SUFFIXES = [".jpg", ".jpeg", ".png", ".gif", ".webp", ".bmp", ".tif", ".tiff", ".heic", ".heif"]
# Pillow reports some damage as a SyntaxError.
_DAMAGED = (OSError, ValueError, SyntaxError, EOFError, RuntimeError, struct.error)
_UNREADABLE = (*_DAMAGED, Image.DecompressionBombError)
_FORMATS = ["JPEG", "PNG", "GIF", "WEBP", "BMP", "TIFF", "HEIF"]
_ON_SCREEN = (1600, 1600)
_LIGHT = 200

pillow_heif.register_heif_opener()


def read_folder(folder: Path) -> Table:
    """List the pictures in a folder and below it, without hidden ones."""
    paths: list[Path] = []
    others: list[Path] = []
    for path in folder.rglob("*"):
        relative = path.relative_to(folder)
        is_hidden = any(part.startswith(".") for part in relative.parts)
        if not is_hidden and path.is_file():
            (paths if path.suffix.lower() in SUFFIXES else others).append(relative)
            check_size(len(paths))
    if not paths:
        raise ValueError(f"A folder must hold pictures: {', '.join(SUFFIXES)}.")
    paths.sort()
    columns = {
        "picture": [path.as_posix() for path in paths],
        "folder": ["/".join(path.parts[:-1]) for path in paths],
        # With this in its id, an answer never passes to another picture of the same name.
        "checksum": [_checksum(folder / path) for path in paths],
    }
    cells = pd.DataFrame(columns, index=range(1, len(paths) + 1), dtype=object)
    note = f"Left out, as no known kind of picture: {listed(map(str, sorted(others)))}."
    return Table(cells, main_columns=("picture",), notes=(note,) if others else ())


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        # The letter keeps a spreadsheet from taking it for a number.
        return "x" + hashlib.file_digest(file, "sha256").hexdigest()[:24]


def located(folder: Path, name: str) -> Path:
    """Return a picture's path. A relative one starts at the folder of the file that names it."""
    return folder / name.strip().replace("\\", "/")


def as_jpeg(folder: Path, name: str) -> bytes | None:
    """Draw a picture anew for the page, so that no other kind of file is ever sent."""
    encoded = io.BytesIO()
    with suppress(*_UNREADABLE):
        _opened(located(folder, name), _ON_SCREEN).save(encoded, "JPEG", quality=92)
    return encoded.getvalue() or None


def open_pictures(paths: list[str], size: tuple[int, int]) -> Iterator[tuple[int, Image.Image]]:
    """Yield the position and image of each picture that can be read, and name the others."""
    failures, n_read = [], 0
    with progress("Pictures", len(paths)) as bar:
        for position, path in enumerate(paths):
            bar.update()
            try:
                image = _opened(Path(path), size) if path else None
            except _UNREADABLE as error:
                failures.append(f"{path} ({getattr(error, 'strerror', None) or error})")
                continue
            if image:
                n_read += 1
                yield position, image
    if failures and not n_read:
        raise ValueError(f"None of the pictures can be read, such as {failures[0]}. See --columns.")
    if failures:
        say(f"  {counted(len(failures), 'picture')} cannot be read, such as {failures[0]}")


def _opened(path: Path, size: tuple[int, int]) -> Image.Image:
    """Return the picture upright, in 8-bit colour, and no larger than `size`."""
    with Image.open(path, formats=_FORMATS) as file:
        file.draft("RGB", size)
        image = ImageOps.exif_transpose(file)
    if image.mode.startswith(("I", "F")):
        image = _in_8_bits(image)
    image = _on_a_background(image.convert("RGBA")) if image.has_transparency_data else image
    image = image.convert("RGB")
    image.thumbnail(size)
    return image


def _in_8_bits(image: Image.Image) -> Image.Image:
    """Scale the type's range of values, or the picture's own if that would leave it blank."""
    values = np.asarray(image, dtype=np.float32)
    finite = values[np.isfinite(values)]
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)
    full = 65535 if image.mode != "F" else 1 if high <= 1 else 255
    # Cameras and scanners often use only the lowest 10 or 12 bits.
    is_visible = low >= 0 and full / 16 < high <= full and high - low > full / 64
    if is_visible or low == high:
        low, high = 0, full
    scaled = np.nan_to_num((values - low) / (high - low)).clip(0, 1)
    return Image.fromarray((255 * scaled).round().astype(np.uint8))


def _on_a_background(image: Image.Image) -> Image.Image:
    """Put a transparent picture on white or, if what it shows is light, on black."""
    opacity = np.asarray(image.getchannel("A"))
    if not opacity.any():  # some programs leave the channel at zero, and mean it to be ignored
        return image
    is_light = np.average(np.asarray(image.convert("L")), weights=opacity) > _LIGHT
    background = Image.new("RGBA", image.size, "black" if is_light else "white")
    return Image.alpha_composite(background, image)
