"""Where trained weights live, and the JSON card that describes each stage's."""

import json
from pathlib import Path
from typing import Any

from maskmime.body import Body
from maskmime.errors import InputError
from maskmime.files import MEGABYTE, read_text

FORMAT_VERSION = 3
PRETRAINED = Path(__file__).parent.parent / "weights"


def weights_folder(weights: str | Path | None) -> Path:
    return PRETRAINED if weights is None or str(weights) == "pretrained" else Path(weights)


def has_stage(folder: Path, stage: str) -> bool:
    return (folder / f"{stage}.json").is_file()


def parse_card(text: str, origin: Path, body: Body) -> dict[str, Any]:
    try:
        card = json.loads(text)
        version, fingerprint = card["format_version"], card["body"]["fingerprint"]
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise InputError(f"{origin}: not a description of maskmime weights ({error})") from error
    if version not in range(1, FORMAT_VERSION + 1):
        raise InputError(f"{origin}: format version {version} is unknown here; upgrade maskmime")
    if fingerprint != body.fingerprint:
        raise InputError(f"{origin}: these weights were trained on another body; train them again")
    return dict(card)


def read_card(folder: Path, stage: str, body: Body) -> dict[str, Any]:
    if not has_stage(folder, stage):
        raise InputError(f"{folder}: holds no trained {stage}; name a run of 'maskmime train {stage}', or 'pretrained'")
    path = folder / f"{stage}.json"
    return parse_card(read_text(path, MEGABYTE), path, body)
