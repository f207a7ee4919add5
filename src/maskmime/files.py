"""Bounded reads and atomic writes."""

import codecs
import math
import os
import secrets
import stat
import sys
import zipfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from maskmime.errors import InputError

MEGABYTE = 1 << 20
MAX_ARCHIVE_BYTES = 1024 * MEGABYTE


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield an empty file to fill, which replaces `path` only once it is complete and on disk."""
    scratch = path.with_name(f".{secrets.token_hex(6)}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            scratch.touch()
            yield scratch
            with scratch.open("r+b") as stream:
                os.fsync(stream.fileno())
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{path}: cannot write here ({error.strerror}); choose another output path") from error


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    with atomic_path(path) as scratch, scratch.open("wb") as stream:
        yield stream


def write_bytes(path: Path, content: bytes) -> None:
    with atomic_write(path) as stream:
        stream.write(content)


def require_file(path: Path, max_bytes: int) -> None:
    try:
        status = path.stat()
    except (OSError, ValueError) as error:
        reason = "no such file" if isinstance(error, FileNotFoundError) else "cannot be opened"
        raise InputError(f"{path}: {reason}; check the path") from error
    if not stat.S_ISREG(status.st_mode):
        raise InputError(f"{path}: is not a file; check the path")
    if status.st_size > max_bytes:
        raise InputError(f"{path}: larger than the limit of {max_bytes // MEGABYTE} MB; split it")


def read_text(path: Path, max_bytes: int) -> str:
    """Decode UTF-8, UTF-16 or Windows-1252 text, with any line ends."""
    require_file(path, max_bytes)
    try:
        raw = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror})") from error
    if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        text = raw.decode("utf-16", errors="replace")
    elif raw[1:8:2] == bytes(4) and all(raw[:8:2]):
        text = raw.decode("utf-16-le", errors="replace")
    else:
        try:
            text = raw.decode("utf-8-sig")
        except UnicodeDecodeError:
            text = raw.decode("cp1252", errors="replace")
    return text.replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a")


def write_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    with atomic_write(path) as stream:
        np.savez(stream, allow_pickle=False, **arrays)


def read_arrays(path: Path, keys: Collection[str]) -> dict[str, NDArray[Any]]:
    """Those of the keys that an `.npz` has. It is refused if one is pickled, or if it inflates past the limit."""
    require_file(path, MAX_ARCHIVE_BYTES)
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_ARCHIVE_BYTES:
                raise ValueError(f"it inflates past the limit of {MAX_ARCHIVE_BYTES // MEGABYTE} MB")
            members = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}
            return {key: _read_array(archive, members[key]) for key in keys if key in members}
    except Exception as error:  # A damaged archive can raise nearly anything, from zipfile, zlib or NumPy's parser.
        raise InputError(f"{path}: not a usable .npz file: {error}") from error


def _read_array(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> NDArray[Any]:
    npy = np.lib.format
    with archive.open(member) as stream:
        read_header = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
        shape, _, dtype = read_header(stream)
        if dtype.hasobject:
            raise ValueError(f"{member.filename} is pickled, and pickles are never loaded; save it as a plain array")
        if math.prod(max(1, size) for size in shape) * max(1, dtype.itemsize) > member.file_size + MEGABYTE:
            raise ValueError(f"{member.filename} is cut short")
        stream.seek(0)
        array = npy.read_array(stream, allow_pickle=False)
    if dtype.kind == "U" and np.frombuffer(array.tobytes(), f"{dtype.byteorder}u4").max(initial=0) > sys.maxunicode:
        raise ValueError(f"{member.filename} is not text")
    return array
