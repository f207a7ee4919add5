"""Each take's scene is saved as it changes, in a folder that outlasts the studio."""

import json
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml

from maskmime.body import CONTROL_HZ
from maskmime.control.scene.recorder import Data
from maskmime.errors import InputError
from maskmime.files import write_bytes
from maskmime.studio import edits
from maskmime.studio.document import Document
from maskmime.studio.session import Session
from maskmime.studio.wording import title

MOST_SAVES = 100
_EVERY_SECONDS = 1
_UNUSED_SECONDS = 24 * 3600
"""An upload that no save names is kept so long, since another studio may be running."""
_MARK = "# studio: "
"""Begins a save's first line, which holds what a scene cannot."""
_DUMPER = getattr(yaml, "CSafeDumper", yaml.SafeDumper)


def scene_text(scene: Data, indent: str = "") -> str:
    """YAML with a line for each key, or for each item of a list."""

    def line(value: Any) -> str:
        options: Data = {"default_flow_style": True, "sort_keys": False, "allow_unicode": True, "width": 1 << 30}
        return str(yaml.dump([value], Dumper=_DUMPER, **options))[1:-2]

    def item(key: str, value: Any) -> str:
        nested = scene_text(value, f"{indent}    ").lstrip() if key == "characters" else f"{line(value)}\n"
        return f"{indent}  - {nested}"

    return "".join(
        f"{indent}{key}:\n" + "".join(item(key, row) for row in value)
        if isinstance(value, list) and value
        else f"{indent}{key}: {line(value)}\n"
        for key, value in scene.items()
    )


def _header(path: Path) -> Data:
    """Empty, if the file is not a save."""
    with suppress(OSError, ValueError), path.open(encoding="utf-8") as stream:
        if (first := stream.readline(1 << 16)).startswith(_MARK):
            return dict(json.loads(first.removeprefix(_MARK)))
    return {}


class Saves:
    """A file for each take. They are ordinary scenes, which `animate` also reads."""

    def __init__(self, folder: Path, session: Session) -> None:
        self.folder = folder.expanduser().absolute()
        self.uploads = self.folder / "uploads"
        self.session = session
        self.state = ""
        """For the page."""
        self._saved = session.document
        self._paths: dict[object, Path] = {}
        self._due = 0.0

    def _files(self) -> Iterator[tuple[Path, Data]]:
        """The newest first."""
        headers = ((path, _header(path)) for path in self.folder.glob("*.yaml"))
        yield from sorted(((path, own) for path, own in headers if "saved" in own), key=lambda pair: -pair[1]["saved"])

    def listed(self) -> list[Data]:
        """The earlier takes of this body."""
        present = self._paths.get(self.session.document.take)
        return [
            {
                "name": path.name,
                "label": f"{time.strftime('%d %b %H:%M', time.localtime(own['saved']))}, {own['about']}",
            }
            for path, own in self._files()
            if own["body"] == self.session.body.name and path != present
        ]

    def read(self, name: str) -> Document:
        """From any thread. It is saved under another name once it changes."""
        path = self.folder / Path(name).name
        document, header = self.session.read(path), _header(path)
        rigs = {who: rig for who, rig in header.get("rigs", {}).items() if who in document.names and Path(rig).exists()}
        return replace(document, rigs=rigs, trim=tuple(header.get("trim", document.trim)))

    def skip(self) -> None:
        """The present document is on the disk already."""
        self._saved = self.session.document

    def keep_up(self, *, now: bool = False) -> None:
        """Save any change, but at most once a second unless it is to be done `now`."""
        document = self.session.document
        if document is self._saved or (time.monotonic() < self._due and not now):
            return
        self._saved, self._due = document, time.monotonic() + _EVERY_SECONDS
        blank = not (document.goals or document.objects or document.rigs or document.characters[1:])
        if blank and document.take not in self._paths:
            return
        name = f"{time.strftime('%Y-%m-%d-%H%M%S')}-{secrets.token_hex(2)}.yaml"
        path = self._paths.setdefault(document.take, self.folder / name)
        document = edits.closed(document)
        goals = ", ".join(title(steps[0]) for steps in list(document.bars.values())[:3]) or "no goals"
        about = f"{document.frames / CONTROL_HZ:.1f} s: {goals:.80}"
        header = {"saved": time.time(), "about": about, "body": self.session.body.name}
        header |= {"trim": document.trim, "rigs": document.rigs}
        try:
            write_bytes(path, f"{_MARK}{json.dumps(header)}\n{scene_text(document.scene())}".encode())
            self.state = "Saved"
        except InputError as error:
            told, self.state = self.state == "Not saved", "Not saved"
            if not told:
                raise InputError(f"the scene cannot be saved as it changes, so download it. {error}") from error

    def prune(self) -> None:
        """Delete all but the newest saves, and the uploads that those do not need."""
        paths = [path for path, _ in self._files()]
        with suppress(OSError):
            for path in paths[MOST_SAVES:]:
                path.unlink()
            texts = "".join(path.read_text("utf-8", "replace") for path in paths[:MOST_SAVES])
            for batch in self.uploads.glob("[0-9a-f]" * 12):
                if batch.name not in texts and time.time() - batch.stat().st_mtime > _UNUSED_SECONDS:
                    shutil.rmtree(batch)
