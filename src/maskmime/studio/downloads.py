"""The take as a file. It is simulated afresh from the scene, exactly as the command would."""

import io
import re
import tempfile
import zipfile
from pathlib import Path
from typing import NamedTuple

import maskmime
from maskmime.body import CONTROL_HZ, Body
from maskmime.errors import InputError
from maskmime.studio.document import FIRST_NAME, Document, map_files
from maskmime.studio.saves import scene_text
from maskmime.studio.simulation import Model


class Download(NamedTuple):
    """A file for the page."""

    name: str
    content: bytes
    notes: str = ""


def formats(body: Body, document: Document) -> list[str]:
    is_vrm = len(document.names) == 1 and any(rig.lower().endswith(".vrm") for rig in document.rigs.values())
    return ["GLB", *["VRM"] * is_vrm, "CSV" if len(body.hinge_links) else "BVH", "NPZ", "Scene"]


def scene_file(document: Document, uploads: Path) -> Download:
    """One that names uploads is zipped together with them."""
    names: dict[Path, str] = {}

    def packed(file: str) -> str:
        if (path := Path(file)).is_relative_to(uploads) and path not in names:
            names[path] = f"{len(names) + 1}_{path.name}" if path.name in names.values() else path.name
        return names.get(path, file)

    text = scene_text(map_files(document.scene(), packed))
    if not names:
        return Download("scene.yaml", text.encode())
    skeletons = {own: own.name for path in names if path.suffix.lower() == ".amc" for own in path.parent.glob("*.asf")}
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("scene.yaml", text)
        for path, name in (names | skeletons).items():
            archive.write(path, name)
    return Download("scene.zip", content.getvalue())


def take_file(document: Document, model: Model, kind: str, *, loop: bool, in_place: bool) -> Download:
    """Between the in and out points, and on the characters' rigs if the format can hold them."""
    if not document.frames:
        raise InputError("the take is empty; give a direction first")
    first, last = document.trim
    trim = ((first or 0) / CONTROL_HZ, (last or document.frames) / CONTROL_HZ) if first or last else None
    rig: str | dict[str, str] | None = document.rigs.get(document.names[0]) if kind != "NPZ" else None
    if kind == "GLB" and document.names != [FIRST_NAME]:
        rig = dict(document.rigs) or None
    take = maskmime.animate(document.scene(), **model)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / f"take.{kind.lower()}"
        try:
            notes = take.save(path, rig=rig, trim=trim, loop=loop, in_place=in_place)
        except InputError as error:
            raise InputError(str(error).removeprefix(f"{path}: ")) from error
        # The bones that were matched have been seen in the picture.
        told = [line for line in notes.splitlines() if not re.match(r" |(\S+: )?rig ", line)]
        return Download(path.name, path.read_bytes(), "; ".join(told))
