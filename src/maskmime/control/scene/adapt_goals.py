"""Reads `adapt` goals."""

import warnings
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from pathlib import Path

from maskmime.body import CONTROL_HZ, Body
from maskmime.control.commands.base import FOREVER, AdaptCommand
from maskmime.control.generator import ARM_BEHAVIOURS, Generator, done_by_arms
from maskmime.control.parts import PART_NAMES
from maskmime.control.scene.sources import ClipCache
from maskmime.control.spec import PARTS
from maskmime.control.text.classifier import PromptLabels
from maskmime.document import Node
from maskmime.errors import InputError, PromptWarning
from maskmime.motion.captions.vocabulary import GESTURES


class AdaptReader:
    def __init__(self, body: Body, shelf: ClipCache, weights: str | Path | None, seed: int) -> None:
        self.body, self.shelf, self.weights, self.seed = body, shelf, weights, seed

    @cached_property
    def _generator(self) -> Generator:
        return Generator(self.weights)

    def read(self, node: Node, start: int, end: int) -> AdaptCommand:
        fields = node.fields(("parts", "text", "clip", "mapping"), ["parts"])
        named = fields["parts"].items() if isinstance(fields["parts"].value, list) else [fields["parts"]]
        if not (parts := tuple(dict.fromkeys(name.choice("part", PART_NAMES) for name in named))):
            fields["parts"].fail(f"needs at least one of {', '.join(PART_NAMES)}")
        if "text" in fields and "clip" in fields:
            node.fail("has two sources, 'text' and 'clip'; keep one, or give each its own goal and parts")
        if "clip" in fields:
            if not (clip := self.shelf.read(fields).clip):
                fields["clip"].fail(
                    "a headset recording has no limbs to copy; 'follow' it, or name a whole body's clip"
                )
            return AdaptCommand.of_clip(self.body, start, end, parts, clip.qpos)
        if "text" not in fields:
            node.fail("needs a source: 'text', such as 'wave', or 'clip', a motion file")
        if "mapping" in fields:
            fields["mapping"].fail("goes with a 'clip', not with a 'text'; remove it")
        prompt = fields["text"].text()
        try:
            return AdaptCommand.of_text(self.body, start, end, parts, prompt, self._generator, self.seed)
        except InputError as error:
            fields["text"].fail(str(error))

    def for_robot(self, node: Node, reading: PromptLabels, start: int, end: int) -> AdaptCommand | None:
        """A robot's controller is taught no words. It keeps a text's pace, and its arms are adapted to the gesture."""
        if reading.manner is not None:
            message = f"{node.text()!r} asks for a manner of walking, of which a robot keeps only the pace"
            warnings.warn(message, PromptWarning, stacklevel=2)
        if reading.gesture is None:
            return None
        gesture = GESTURES[reading.gesture]
        if not done_by_arms(gesture):
            node.fail(f"was read as {gesture.name!r}; a robot can walk, turn, and {', '.join(ARM_BEHAVIOURS)}")
        part = gesture.part if "arm" in gesture.part else "left_arm" if gesture.mirrored else "right_arm"
        return AdaptCommand.of_text(self.body, start, end, [part], gesture.name, self._generator, self.seed)


def check_overlaps(goals: Sequence[tuple[AdaptCommand, Node]]) -> None:
    """Refuse two sources for one part at once."""
    for index, part in enumerate(PARTS):
        own = sorted((goal for goal in goals if index in goal[0].indices), key=lambda goal: goal[0].start)
        for (earlier, other), (later, node) in pairwise(own):
            if later.start < earlier.end:
                times = f" from {later.start / CONTROL_HZ:.4g} to {min(earlier.end, later.end) / CONTROL_HZ:.4g} s"
                node.fail(
                    f"{part} would have two sources at once{times * (earlier.end < FOREVER)}, since "
                    f"{other.path or 'another Adapt'} adapts {', '.join(earlier.parts)}; "
                    "give the two goals different parts, or end one before the other begins"
                )
