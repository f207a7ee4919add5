"""A glTF file as plain JSON and one buffer, so that whatever is not understood here is written back unchanged."""

import base64
import json
import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import numpy as np

from maskmime.errors import InputError, located
from maskmime.files import MEGABYTE, require_file, write_bytes
from maskmime.geometry.rotations import Array

Json = dict[str, Any]

MAX_BYTES = 1024 * MEGABYTE
"""Of a file with all its buffers and images."""
MAX_JSON_BYTES = 256 * MEGABYTE
MAX_NUMBERS = 40_000_000
"""In one accessor."""
AXES = [1, 2, 0]
"""Which of our axes glTF's X, Y and Z are."""
VERTICES, INDICES = 34962, 34963
_DTYPES = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}
_MESHOPT = ("EXT_meshopt_compression", "KHR_meshopt_compression")
_IMAGE_TYPES = {b"\x89PNG": "image/png", b"\xff\xd8\xff": "image/jpeg", b"RIFF": "image/webp", b"\xabKTX": "image/ktx2"}


@contextmanager
def parsing(path: Path) -> Iterator[None]:
    """Within the block, any part of the JSON that is missing or of the wrong kind is an input error of that file."""
    with located(path), np.errstate(all="ignore"):
        try:
            yield
        except InputError:
            raise
        except (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError) as error:
            problem = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
            raise InputError(f"not valid glTF 2.0 ({problem[:100]}); export it again") from error


@dataclass
class Gltf:
    """A glTF document. Its first buffer is `binary`."""

    json: Json = field(default_factory=lambda: {"asset": {"version": "2.0", "generator": "maskmime"}})
    binary: bytearray = field(default_factory=bytearray)

    def append(self, kind: str, item: Json) -> int:
        """Add to one of the top-level lists, and return the item's index."""
        self.json.setdefault(kind, []).append(item)
        return len(self.json[kind]) - 1

    def store(self, content: bytes) -> int:
        """Add bytes to the buffer, and return where they begin."""
        self.binary += bytes(-len(self.binary) % 4)
        self.binary += content
        return len(self.binary) - len(content)

    def add_view(self, content: bytes, target: int | None = None) -> int:
        view = {"buffer": 0, "byteOffset": self.store(content), "byteLength": len(content)}
        return self.append("bufferViews", view | ({"target": target} if target else {}))

    def add_array(self, values: Array, target: int | None = None, dtype: str = "<f4") -> int:
        """Store the rows, and return their accessor's index."""
        rows = values.reshape(len(values), -1).astype(dtype)
        accessor = {
            "bufferView": self.add_view(rows.tobytes(), target),
            "componentType": next(code for code, known in _DTYPES.items() if known == dtype),
            "type": next(name for name, width in _WIDTHS.items() if width == rows.shape[1]),
            "count": len(rows),
            "min": rows.min(0).tolist(),
            "max": rows.max(0).tolist(),
        }
        return self.append("accessors", accessor)

    def is_compressed(self, accessor: int) -> bool:
        view = self.json["accessors"][accessor].get("bufferView")
        return view is not None and any(key in self.json["bufferViews"][view].get("extensions", ()) for key in _MESHOPT)

    def array(self, index: int) -> Array:
        """An accessor's rows [count, width], with normalised integers as fractions."""
        accessor = self.json["accessors"][index]
        dtype, shape = np.dtype(_DTYPES[accessor["componentType"]]), (accessor["count"], _WIDTHS[accessor["type"]])
        if self.is_compressed(index):
            raise InputError("its animation is compressed with meshopt; export it without compression")
        if not 0 < shape[0] * shape[1] <= MAX_NUMBERS:
            raise InputError(f"accessor {index} must have from 1 to {MAX_NUMBERS} numbers")
        values = self._rows(accessor, dtype, shape) if "bufferView" in accessor else np.zeros(shape, dtype)
        if sparse := accessor.get("sparse"):
            rows = self._rows(sparse["indices"], _DTYPES[sparse["indices"]["componentType"]], (sparse["count"], 1))
            values = values.copy()
            values[rows[:, 0]] = self._rows(sparse["values"], dtype, (len(rows), shape[1]))
        if accessor.get("normalized") and dtype.kind != "f":
            return np.asarray(np.maximum(values / np.iinfo(dtype).max, -1))
        return values.astype(float if dtype.kind == "f" else int)

    def _rows(self, place: Json, dtype: np.dtype[Any] | str, shape: tuple[int, int]) -> Array:
        view, size = self.json["bufferViews"][place["bufferView"]], np.dtype(dtype).itemsize
        stride = max(view.get("byteStride", 0), size * shape[1])
        content = memoryview(self.binary)[view.get("byteOffset", 0) : view.get("byteOffset", 0) + view["byteLength"]]
        offset = place.get("byteOffset", 0)
        if not 0 <= offset <= len(content) - stride * (shape[0] - 1) - size * shape[1]:
            raise InputError("an accessor runs past the end of its data; the file may be cut short, so export it again")
        return np.ndarray(shape, dtype, content, offset, (stride, size))

    def _declared(self, **buffer: str) -> Json:
        first, *others = self.json.get("buffers") or [{}]
        return self.json | {"buffers": [first | {"byteLength": len(self.binary)} | buffer, *others]}

    def to_glb(self) -> bytes:
        text = json.dumps(self._declared(), separators=(",", ":")).encode()
        chunks = (b"JSON", text + b" " * (-len(text) % 4)), (b"BIN\0", self.binary + bytes(-len(self.binary) % 4))
        content = b"".join(struct.pack("<I4s", len(chunk), kind) + chunk for kind, chunk in chunks)
        return struct.pack("<4sII", b"glTF", 2, 12 + len(content)) + content

    def save(self, path: Path) -> None:
        """As one file: JSON with its buffer inline if the suffix is `.gltf`, and otherwise binary."""
        if path.suffix.lower() == ".gltf":
            uri = f"data:application/octet-stream;base64,{base64.b64encode(self.binary).decode()}"
            write_bytes(path, json.dumps(self._declared(uri=uri)).encode())
        else:
            write_bytes(path, self.to_glb())


def _file_bytes(path: Path, limit: int) -> bytes:
    require_file(path, limit)
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror})") from error


def _chunks(content: bytes) -> tuple[bytes, bytes]:
    """The JSON and the binary chunk."""
    if not content.startswith(b"glTF"):
        return content, b""
    chunks: list[bytes] = []
    start = 12
    while start + 8 <= len(content) and len(chunks) < 2:
        (length,) = struct.unpack_from("<I", content, start)
        chunks.append(content[start + 8 : start + 8 + length])
        start += 8 + length
    if start > len(content) or not chunks:
        raise InputError("the file is cut short; export or copy it again")
    return chunks[0], b"".join(chunks[1:])


def _resource(uri: str, folder: Path, limit: int) -> bytes:
    if uri.startswith("data:"):
        return base64.b64decode(uri.partition(",")[2])
    if urlsplit(uri).scheme or uri.startswith("//"):
        raise InputError(f"refers to {uri[:80]!r}, and no URL is fetched; put that file beside it, or export a .glb")
    path = Path(os.path.realpath(folder / unquote(uri).replace("\\", "/")))
    if not path.is_relative_to(os.path.realpath(folder)):
        raise InputError(f"refers to {uri[:80]!r}, outside its own folder; move that file in, or export a .glb")
    return _file_bytes(path, limit)


def _merge_buffers(gltf: Gltf, chunk: bytes, folder: Path) -> None:
    """Move all the data into the first buffer. Those that stand in for compressed data have none, and stay."""
    declared = gltf.json.get("buffers", [])
    kept: list[Json] = [{}]
    places = []
    for index, buffer in enumerate(declared):
        if "uri" in buffer or (index == 0 and chunk):
            content = _resource(buffer["uri"], folder, MAX_BYTES - len(gltf.binary)) if "uri" in buffer else chunk
            if len(content) < buffer["byteLength"]:
                raise InputError(f"buffer {index} is cut short; export or copy it again")
            places.append((0, gltf.store(content)))
            kept[0] = {key: value for key, value in buffer.items() if key != "uri"} | kept[0]
        elif any(key in buffer.get("extensions", ()) for key in _MESHOPT):
            places.append((len(kept), 0))
            kept.append(buffer)
        else:
            raise InputError(f"buffer {index} has no data; export it again")
    gltf.json["buffers"] = kept
    for view in gltf.json.get("bufferViews", []):
        for span in (view, *filter(None, map(view.get("extensions", {}).get, _MESHOPT))):
            span["buffer"], shift = places[span["buffer"]]
            if shift:
                span["byteOffset"] = span.get("byteOffset", 0) + shift


def _embed_images(gltf: Gltf, folder: Path) -> None:
    for image in gltf.json.get("images", []):
        if not image.get("uri", "data:").startswith("data:"):
            content = _resource(image.pop("uri"), folder, MAX_BYTES - len(gltf.binary))
            kind = next((kind for magic, kind in _IMAGE_TYPES.items() if content.startswith(magic)), "image/png")
            image |= {"bufferView": gltf.add_view(content), "mimeType": image.get("mimeType", kind)}


def parse_gltf(content: bytes, folder: Path, *, with_images: bool = False) -> Gltf:
    """From a `.glb`'s or a `.gltf`'s bytes. Other files that it needs are read only from within the folder."""
    text, chunk = _chunks(content)
    if len(text) > MAX_JSON_BYTES:
        raise InputError(f"its JSON is past the limit of {MAX_JSON_BYTES // MEGABYTE} MB; export a .glb")
    gltf = Gltf(json.loads(text))
    if not str(gltf.json["asset"]["version"]).startswith("2"):
        raise InputError("only version 2 of glTF can be read; export it again")
    _merge_buffers(gltf, chunk, folder)
    if with_images:
        _embed_images(gltf, folder)
    return gltf


def read_gltf(path: Path, *, with_images: bool = False) -> Gltf:
    content = _file_bytes(path, MAX_BYTES)
    with parsing(path):
        return parse_gltf(content, path.parent, with_images=with_images)
