"""Files that come from the page. Those that come together are kept in one folder, since one may name another."""

import io
import re
import secrets
import shutil
import zipfile
import zlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import maskmime
from maskmime.control.scene.loader import open_scene
from maskmime.control.scene.recorder import plain
from maskmime.control.scene.sources import HEADSET_SUFFIXES, load_source
from maskmime.errors import InputError
from maskmime.files import MEGABYTE, write_bytes
from maskmime.motion.hints import NO_HINTS
from maskmime.studio.document import Document, files_of
from maskmime.studio.pages import MAX_UPLOAD_BYTES, MOST_FILES
from maskmime.studio.session import Session

MAX_KEPT_BYTES = 1024 * MEGABYTE
SUFFIXES = {
    "scene": (".yaml", ".yml", ".json"),
    "rig": (".glb", ".vrm", ".gltf", ".fbx"),
    "mesh": (".glb", ".obj", ".stl"),
    "clip": (".bvh", ".amc", ".npz", ".c3d", ".glb", ".gltf", ".fbx", *HEADSET_SUFFIXES),
}
"""By use. A file that is dropped gets the first that fits."""
_NOUNS = {"scene": "a scene", "rig": "a character", "mesh": "a mesh", "clip": "a motion file"}


def _base_name(name: str) -> str:
    return re.split(r"[/\\]", name)[-1]


def _safe_name(name: str) -> str:
    return re.sub(r"[^\w.-]+", "_", _base_name(name))[-60:].lstrip(".") or "file"


def _unzipped(name: str, content: bytes) -> dict[str, bytes]:
    if not name.lower().endswith(".zip"):
        return {name: content}
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            # macOS adds a hidden file beside each.
            members = [one for one in archive.infolist() if _base_name(one.filename)[:1] not in ("", ".")]
            if len(members) > MOST_FILES or sum(member.file_size for member in members) > MAX_UPLOAD_BYTES:
                raise InputError(f"{name}: holds over {MOST_FILES} files or {MAX_UPLOAD_BYTES // MEGABYTE} MB")
            return {member.filename: archive.read(member) for member in members}
    except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError) as error:
        raise InputError(f"{name}: not a ZIP file that can be read") from error


class Uploads:
    """Its methods are slow, and may be called from any thread."""

    def __init__(self, folder: Path, session: Session) -> None:
        self.folder = folder
        self.session = session
        self._skeletons: dict[str, bytes] = {}
        """The last `.asf` that came alone."""

    @contextmanager
    def received(self, use: str, files: Mapping[str, bytes]) -> Iterator[tuple[str, Path]]:
        """Yields what the files are for, and the main one. If the block fails, none of them is kept."""
        named = {_safe_name(name): content for pair in files.items() for name, content in _unzipped(*pair).items()}
        skeletons = {name: content for name, content in named.items() if name.lower().endswith(".asf")}
        if skeletons and len(skeletons) == len(named):
            self._skeletons = skeletons
            yield "skeleton", Path(next(iter(named)))
            return
        uses = list(SUFFIXES) if use == "any" else [use]
        fits = ((own, name) for own in uses for name in named if Path(name).suffix.lower() in SUFFIXES[own])
        if not (main := next(fits, None)):
            nouns = " or ".join(_NOUNS[own] for own in uses)
            formats = ", ".join(dict.fromkeys(suffix for own in uses for suffix in SUFFIXES[own]))
            raise InputError(f"{', '.join(named) or 'that'}: not {nouns}; the formats are {formats}")
        if sum(path.stat().st_size for path in self.folder.rglob("*") if path.is_file()) > MAX_KEPT_BYTES:
            raise InputError(f"past the limit of {MAX_KEPT_BYTES // MEGABYTE} MB of uploads; empty {self.folder}")
        if main[1].lower().endswith(".amc"):
            if not (skeletons := skeletons or self._skeletons):
                raise InputError(f"{main[1]}: an .amc needs its skeleton; choose it together with its .asf file")
            named[f"{Path(main[1]).stem}.asf"] = next(iter(skeletons.values()))
        batch = self.folder / secrets.token_hex(6)
        try:
            for name, content in named.items():
                write_bytes(batch / name, content)
            yield main[0], batch / main[1]
        except BaseException:
            shutil.rmtree(batch, ignore_errors=True)
            raise

    def clip(self, source: Path, animation: str) -> tuple[Path, str]:
        """As a file that is quick to open, and what was assumed of it."""
        if source.suffix.lower() in HEADSET_SUFFIXES:
            return source, load_source(source, self.session.body, NO_HINTS).assumed
        converted = source.with_name(".converted.npz")
        assumed = maskmime.convert(source, converted, animation=animation or None, body=self.session.model["body"])
        source.unlink()
        return converted.replace(source.with_name(f"{source.stem.replace('.', '_')}.npz")), assumed

    def scene(self, path: Path, known: Collection[str]) -> Document:
        """It may name only the files that came with it, by their last names, and those that are `known`."""
        root, batch = open_scene(path)
        for file in files_of(plain(root, batch)) - set(known):
            sent, wanted = batch / _safe_name(file), Path(file)
            if ".." in wanted.parts or not wanted.is_relative_to(batch):
                remedy = "start the studio with this scene's path, or name files that lie beside it"
                raise InputError(f"{path}: names {wanted.name}, which is outside its folder; {remedy}")
            if not sent.is_file():
                raise InputError(f"{path}: needs {wanted.name}; choose or drop them together")
            if wanted != sent:
                write_bytes(wanted, sent.read_bytes())
        return self.session.read(path)
