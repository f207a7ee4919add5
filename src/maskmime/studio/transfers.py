"""Files that come from the page and go to it, by way of a folder that lasts as long as the studio."""

import io
import re
import threading
import zipfile
from pathlib import Path
from typing import Any

import yaml

import maskmime
from maskmime.control.scene.recorder import Data
from maskmime.control.scene.sources import HEADSET_SUFFIXES
from maskmime.files import MEGABYTE, write_bytes
from maskmime.studio.session import Model

FORMATS = ("GLB", "BVH", "NPZ", "Scene")
ROBOT_FORMATS = ("GLB", "CSV", "NPZ", "Scene")
MAX_KEPT_BYTES = 1024 * MEGABYTE
_MOTION = (".bvh", ".amc", ".npz", *HEADSET_SUFFIXES)


def scene_text(scene: Data) -> str:
    """YAML with a line for each key, or for each item of a list."""

    def line(value: Any) -> str:
        return yaml.safe_dump([value], default_flow_style=True, sort_keys=False, allow_unicode=True, width=1 << 30)[
            1:-2
        ]

    return "".join(
        f"{key}:\n" + "".join(f"  - {line(item)}\n" for item in value)
        if isinstance(value, list)
        else f"{key}: {line(value)}\n"
        for key, value in scene.items()
    )


class Transfers:
    """Uploads and downloads, kept in one folder."""

    def __init__(self, folder: Path, model: Model) -> None:
        self.folder = folder
        self.model = model
        self._receiving, self._sending = threading.Lock(), threading.Lock()

    def receive(self, name: str, content: bytes) -> tuple[Path | None, str]:
        """Keep a file as a clip that is quick to open; return it, and what was assumed. A skeleton is only kept."""
        name = re.sub(r"[^\w.-]+", "_", re.split(r"[/\\]", name)[-1])[-60:].lstrip(".")
        source = self.folder / "sent" / name
        suffix = source.suffix.lower()
        if suffix not in (*_MOTION, ".asf"):
            raise maskmime.InputError(f"{name}: not a motion file; the formats are {', '.join(_MOTION)}")
        with self._receiving:
            kept = [path for path in self.folder.rglob("*") if path.is_file()]
            if sum(path.stat().st_size for path in kept) > MAX_KEPT_BYTES:
                raise maskmime.InputError(f"past the limit of {MAX_KEPT_BYTES // MEGABYTE} MB of uploads; restart")
            write_bytes(source, content)
            if suffix == ".asf":
                return None, "now upload an .amc that goes with this skeleton"
            clip = self._free(source.stem.replace(".", "_"), suffix if suffix in HEADSET_SUFFIXES else ".npz")
            try:
                if suffix not in HEADSET_SUFFIXES:
                    return clip, maskmime.convert(source, clip, body=self.model["body"])
                maskmime.LiveScene(**self.model).direct("clip", {"follow": {"clip": source}})
                return source.replace(clip), ""
            except maskmime.InputError as error:
                raise maskmime.InputError(str(error).replace(str(source), name)) from error
            finally:
                source.unlink(missing_ok=True)

    def _free(self, stem: str, suffix: str) -> Path:
        """The take may still need an earlier file of this name."""
        path = self.folder / f"{stem}{suffix}"
        number = 1
        while path.exists():
            number += 1
            path = self.folder / f"{stem}-{number}{suffix}"
        return path

    def export(self, scene: Data, kind: str) -> tuple[str, bytes]:
        """A file's name and content. A scene that follows uploads is zipped together with them."""
        if kind != "Scene":
            with self._sending:
                path = self.folder / "made" / f"take.{kind.lower()}"
                maskmime.animate(scene, **self.model).save(path)
                return path.name, path.read_bytes()
        sources = [goal[key] for goal in scene.get("goals", []) for key in ("follow", "adapt") if key in goal]
        uploads = set()
        for source in sources:
            if (path := Path(source.get("clip", ""))).parent == self.folder:
                source["clip"] = path.name
                uploads.add(path)
        if not uploads:
            return "scene.yaml", scene_text(scene).encode()
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w") as archive:
            archive.writestr("scene.yaml", scene_text(scene))
            for path in sorted(uploads):
                archive.write(path, path.name)
        return "scene.zip", packed.getvalue()
