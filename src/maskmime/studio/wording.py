"""The page's words for goals, for misses and for errors."""

import re
from pathlib import Path
from typing import Any

from maskmime.control.commands.measuring import Outcome
from maskmime.control.results.report import GoalResult
from maskmime.studio.document import PUSH, Goal

_LONGEST_MESSAGE = 600
_PLACE = re.compile(r"scene: (?:([\w.\[\]]+): )?")
"""A place in a scene that the studio wrote itself, and that the user has never seen."""
_UNNAMED = {"", "text", "objects", "characters", "clip", "adapt", "sit", "lie", "parts", "file"}


def spaced(name: Any) -> str:
    return str(name).replace("_", " ")


def title(goal: Goal) -> str:
    kind, value = goal.kind, goal.value
    if kind == "text":
        return f"“{value}”"
    if kind == "steer":
        return f"steer {value.get('speed', 1.2)} m/s at {value.get('direction', value.get('facing', 0))}°"
    if kind == "path":
        x, y = value["points"][-1]
        return f"walk to {x}, {y}"
    if kind == "adapt":
        parts = value["parts"] if isinstance(value["parts"], list) else [value["parts"]]
        source = f"“{value['text']}”" if "text" in value else Path(value["clip"]).stem
        return f"{spaced(', '.join(parts))}: {source}"
    if kind == "follow":
        return f"follow {Path(value['clip']).stem}"
    if kind == "reach":
        return f"hold {spaced(value['joint'])}"
    if kind == "keyframe":
        return f"key of {spaced(', '.join(value))}"
    if kind == PUSH:
        return f"push of {sum(float(newtons) ** 2 for newtons in value['force']) ** 0.5:.0f} N"
    target = value.get("object", "") if isinstance(value, dict) else value if isinstance(value, str) else "a point"
    return f"{spaced(kind)}{' on' * (kind in ('sit', 'lie'))} {spaced(target)}".strip()


def misses(outcome: Outcome) -> list[str]:
    """As the report has them."""
    return [
        " ".join(str(GoalResult("", spaced(row.name), float(row.error), row.unit, True)).split())
        + (f" ({spaced(row.detail)})" if row.detail else "")
        for row in (*outcome.measures, *outcome.checks)
        if not row.met
    ]


def without_flags(message: str) -> str:
    """The page's own controls stand in for two of the command's flags. Advice on any other is left out."""
    message = message.replace("with --animation", "in the Animation field under Clip")
    message = re.sub(r"with --trim (\S+) ([\d.]*\d)", r"with In at \1 s and Out at \2 s", message)
    first, *rest = re.sub(r" \([^()]*\s--[a-z][^()]*\)", "", message).split("; ")
    return "; ".join([first, *(clause for clause in rest if not re.search(r"\s--[a-z]", clause))])


def for_page(message: str, folder: Path) -> str:
    """An error as a sentence, without the uploads' folder, places in the studio's own scene, or the command's flags."""
    message = re.sub(re.escape(str(folder)) + r"[/\\]\w+[/\\]", "", message)
    if place := _PLACE.match(message):
        key = re.sub(r"\[\d+\]", "", place[1] or "").rpartition(".")[2]
        message = ("" if key in _UNNAMED else f"{spaced(key)}: ") + message[place.end() :]
    message = without_flags(message)
    is_file = re.match(r"\S+\.\w+:", message)
    return (message if is_file else message[:1].upper() + message[1:])[:_LONGEST_MESSAGE].rstrip(".") + "."
