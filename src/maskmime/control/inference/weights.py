"""Where trained weights live, and the JSON card that describes each stage's."""

import hashlib
import json
from pathlib import Path
from typing import Any

from maskmime.body import Body, Robot, humanoid
from maskmime.errors import InputError
from maskmime.files import MEGABYTE, read_bytes

FORMAT_VERSION = 5
_OLDEST_VERSION = 3
_OLDEST_TEXT_VERSION = 2
INT8_SUFFIX = ".int8.onnx"
PRETRAINED = Path(__file__).parents[2] / "weights"
SHIPPED_ROBOT = "g1"


def weights_folder(weights: str | Path | None, body: Body) -> Path:
    if weights is not None and str(weights) != "pretrained":
        return Path(weights)
    return PRETRAINED / SHIPPED_ROBOT if isinstance(body, Robot) else PRETRAINED


def folder_or_shipped(weights: str | Path | None, stage: str) -> Path:
    """For the stages that are the humanoid's whatever the body: the run if it has one of its own."""
    folder = weights_folder(weights, humanoid())
    return folder if has_stage(folder, stage) else PRETRAINED


def has_stage(folder: Path, stage: str) -> bool:
    return (folder / f"{stage}.json").is_file()


def has_graph(weights: str | Path | None, stage: str, body: Body) -> bool:
    return (weights_folder(weights, body) / f"{stage}.onnx").is_file()


def checksum(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def parse_card(text: str | bytes, origin: Path, body: Body) -> dict[str, Any]:
    try:
        card = json.loads(text)
        version = card["format_version"]
        fingerprint = card["body"]["fingerprint"]
        name = card["body"].get("name")
        if not all(isinstance(digest, str) for digest in card.get("sha256", {}).values()):
            raise TypeError("a checksum is not text")
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{origin}: not a description of maskmime weights ({error})") from error
    if version not in range(
        _OLDEST_TEXT_VERSION if card.get("stage") == "text" else _OLDEST_VERSION, FORMAT_VERSION + 1
    ):
        raise InputError(f"{origin}: format version {version} is unknown here; upgrade maskmime, or train again")
    if fingerprint != body.fingerprint:
        if name == body.name:
            raise InputError(f"{origin}: these weights were trained on another body of this name; train them again")
        shipped = origin.is_relative_to(PRETRAINED)
        raise InputError(
            f"{'the shipped weights' if shipped else f'{origin}: these weights'} were trained on another body, "
            f"{str(name)[:40]!r}, not on {body.name!r}; name that with --body, or give --weights a run of "
            "'maskmime train all --body' for this one"
        )
    return dict(card)


def read_card(folder: Path, stage: str, body: Body) -> dict[str, Any]:
    if not has_stage(folder, stage):
        raise InputError(f"{folder}: holds no trained {stage}; name a run of 'maskmime train {stage}', or 'pretrained'")
    path = folder / f"{stage}.json"
    return parse_card(read_bytes(path, MEGABYTE), path, body)
