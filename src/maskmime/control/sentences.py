"""Turns a sentence into the goals of a scene."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from maskmime.body import BodySource, load_body
from maskmime.control.commands.reading import MAX_METRES, MAX_SECONDS, read_angle
from maskmime.control.commands.sentence import plan_sentence
from maskmime.control.scene.loader import load_scene
from maskmime.control.text.meaning import load_lexicon
from maskmime.control.text.plan import Plan
from maskmime.control.trajectory import RootState
from maskmime.document import from_data


def plan(
    sentence: str,
    *,
    objects: Sequence[Mapping[str, Any]] = (),
    position: Sequence[float] = (0, 0),
    facing: float = 0,
    seconds: float | None = None,
    weights: str | Path | None = None,
    body: BodySource = "humanoid",
) -> Plan:
    """The timed goals that a sentence asks for. `animate(plan(...).scene())` plays them.

    Args:
        sentence: Such as "walk to the chair and sit down, then wave twice".
        objects: As in a scene, for the sentence to name.
        position: Where the character begins, in metres.
        facing: Degrees counter-clockwise from +X.
        seconds: Fit the plan to so long. By default it lasts as long as its steps take.
        weights: The folder of a training run, to use in place of the shipped weights.
        body: "humanoid", "g1", "h1", or a robot's body file.
    """
    # The character is put out of the objects' way, since it may well be sitting on one.
    scene = load_scene(
        {"objects": objects, "start": {"position": [-MAX_METRES, -MAX_METRES]}}, load_body(body), weights
    )
    root = RootState(
        complex(*from_data(position, "position").numbers(MAX_METRES, 2)), 0j, read_angle(from_data(facing, "facing"))
    )
    length = None if seconds is None else from_data(seconds, "seconds").number(0.03, MAX_SECONDS)
    return plan_sentence(from_data(sentence, "text").text(), scene.reader.context, root, length)


def known_acts(weights: str | Path | None = None) -> list[str]:
    """The name of every behaviour and act that can be done. None of them needs the sentence encoder."""
    lexicon = load_lexicon(weights)
    return list(dict.fromkeys(str(meaning) for meaning in lexicon.meanings if not meaning.doubt))
