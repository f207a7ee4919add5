"""Packs the add-on as Blender installs it."""

import sys
import zipfile
from importlib.metadata import version
from pathlib import Path

from maskmime.errors import InputError
from maskmime.files import atomic_write

_FOLDER = "maskmime_addon"
_MANIFEST = """\
schema_version = "1.0.0"
id = "{id}"
version = "{version}"
name = "maskmime"
tagline = "Physically simulated motion for humanoid armatures"
maintainer = "The maskmime maintainers"
type = "add-on"
tags = ["Animation", "Physics"]
blender_version_min = "4.2.0"
license = ["SPDX:Apache-2.0"]

[permissions]
files = "Runs maskmime, and passes it files in a temporary folder"
network = "Downloads a sentence encoder, once"
"""


def build_addon(path: Path) -> None:
    """Write the `.zip`. It names this Python as the one that has maskmime."""
    if path.suffix.lower() != ".zip":
        raise InputError(f"{path}: Blender installs an add-on from a .zip; name one")
    with atomic_write(path) as stream, zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for source in sorted(Path(__file__).with_name("addon").glob("*.py")):
            archive.writestr(f"{_FOLDER}/{source.name}", source.read_bytes())
        archive.writestr(f"{_FOLDER}/blender_manifest.toml", _MANIFEST.format(id=_FOLDER, version=version("maskmime")))
        archive.writestr(f"{_FOLDER}/python.txt", sys.executable)
