"""Bounded reads and atomic writes."""

import math
import os
import secrets
import stat
import sys
import zipfile
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import charset_normalizer
import numpy as np
from numpy.typing import NDArray

from maskmime.errors import InputError

MEGABYTE = 1 << 20
MAX_ARCHIVE_BYTES = 1024 * MEGABYTE
# In order of preference. Latin-1 has the five bytes that Windows-1252 lacks.
_ENCODINGS = ["utf_8", "utf_16", "cp1252", "latin_1"]
_ENCODINGS_WITH_ZEROS = ["utf_16", "utf_16_le", "latin_1"]


def _real(path: Path) -> Path:
    """Where a path will lead once its folders are made. Unlike `Path.resolve`, this bears a loop of links."""
    return Path(os.path.realpath(path))


class _FileSet:
    """Files that exist, found again under any name: through links, or in another case."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self._by_inode: dict[int, set[Path]] = {}
        for path in paths:
            self.add(path)

    def add(self, path: Path) -> None:
        with suppress(OSError, ValueError):
            real = _real(path)
            self._by_inode.setdefault(real.stat().st_ino, set()).add(real)

    def find(self, path: Path) -> Path | None:
        with suppress(OSError, ValueError):
            real = _real(path)
            return next(filter(real.samefile, self._by_inode.get(real.stat().st_ino, ())), None)
        return None


class _Run(NamedTuple):
    read: set[Path]
    inputs: _FileSet
    outputs: _FileSet


_RUNS: ContextVar[tuple[_Run, ...]] = ContextVar("runs", default=())


@contextmanager
def protect_inputs(inputs: Iterable[Path] = (), outputs: Iterable[Path] = ()) -> Iterator[set[Path]]:
    """Within the block, no write replaces one of `inputs`, or any file that `require_file` has been asked for.

    The `outputs` are checked at once, and to read one of them is refused, so that a clash shows before the work is
    done. Yields the paths read so far, which a later block can take as its `inputs`. Blocks nest.
    """
    read = {path.absolute() for path in inputs}
    planned = list(outputs)
    token = _RUNS.set((*_RUNS.get(), _Run(read, _FileSet(read), _FileSet(planned))))
    try:
        for path in planned:
            check_output(path)
        yield read
    finally:
        _RUNS.reset(token)


def _overwrite_error(output: Path, source: Path) -> InputError:
    other_name = "" if output.absolute() == source.absolute() else f" ({source})"
    return InputError(f"{output}: is an input{other_name}, and would be overwritten; choose another output")


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: cannot write here ({error.strerror}); choose another output path") from error


def check_output(path: Path) -> None:
    """Refuse a file that cannot be written, or must not be. Nothing is left on the disk."""
    for run in _RUNS.get():
        if source := run.inputs.find(path):
            raise _overwrite_error(path, source)
    with _writing(path):
        if path.exists() and not path.is_file():
            raise InputError(f"{path}: is a folder or a device, not a file; choose another output path")
        if path.exists() and not (path.stat().st_mode & stat.S_IWUSR and os.access(path, os.W_OK)):
            raise InputError(f"{path}: is read-only; make it writable, or choose another output path")
        folder = next(filter(os.path.lexists, path.parents), path.parent)
        for name in path.relative_to(folder).parts:
            # A name that is too long shows only in a folder that is there.
            with suppress(FileNotFoundError):
                (folder / name).lstat()
        with _temporary(folder):
            pass


@contextmanager
def _temporary(folder: Path) -> Iterator[Path]:
    scratch = folder / f".{secrets.token_hex(6)}.part"
    try:
        scratch.touch()
        yield scratch
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield an empty file to fill, which replaces `path` only once it is complete and on disk."""
    check_output(path)
    with _writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with _temporary(path.parent) as scratch:
            yield scratch
            with scratch.open("r+b") as stream:
                os.fsync(stream.fileno())
            scratch.replace(path)


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    with atomic_path(path) as scratch, scratch.open("wb") as stream:
        yield stream


def write_bytes(path: Path, content: bytes) -> None:
    with atomic_write(path) as stream:
        stream.write(content)


def require_file(path: Path, max_bytes: int) -> None:
    """Every reader calls this first, so it is also where `protect_inputs` learns what a run reads."""
    try:
        status = path.stat()
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        reason = "no such file" if isinstance(error, FileNotFoundError) else f"cannot be opened ({cause})"
        raise InputError(f"{path}: {reason}; check the path") from error
    if not stat.S_ISREG(status.st_mode):
        raise InputError(f"{path}: is not a file; check the path")
    if status.st_size > max_bytes:
        raise InputError(f"{path}: larger than the limit of {max_bytes // MEGABYTE} MB; split it")
    for run in _RUNS.get():
        if output := run.outputs.find(path):
            raise _overwrite_error(output, path)
        run.read.add(path.absolute())
        run.inputs.add(path)


def read_bytes(path: Path, max_bytes: int) -> bytes:
    require_file(path, max_bytes)
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror})") from error


def read_text(path: Path, max_bytes: int) -> str:
    """Decode UTF-8, UTF-16 or Windows-1252 text, with any line ends."""
    raw = read_bytes(path, max_bytes)
    # The library's scores are made for prose and misjudge short files, so it rejects none, and the order decides.
    encodings = _ENCODINGS_WITH_ZEROS if b"\0" in raw[:8] else _ENCODINGS
    matches = charset_normalizer.from_bytes(raw, cp_isolation=encodings, threshold=math.inf, preemptive_behaviour=False)
    text = str(min(matches, key=lambda match: encodings.index(match.encoding)))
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
