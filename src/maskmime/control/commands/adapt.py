"""`adapt`: some parts of the body move as a clip or a sentence says, while the rest carries on."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import compress, pairwise
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.control.commands.command import FOREVER, Command, Need, Snapshot, Status, distance_off
from maskmime.control.commands.measuring import Measure, Outcome, SimulatedMotion
from maskmime.control.commands.reading import CLIP_KEYS, TIMING_KEYS, ReadContext
from maskmime.control.generator import Generator
from maskmime.control.parts import LEGS, PART_NAMES, PartErrors, chosen, links_of, part_errors, pose_offsets
from maskmime.control.spec import BLEND_FRAMES, PARTS
from maskmime.control.streams import StreamFactory, clip_stream, text_stream
from maskmime.document import Node
from maskmime.errors import InputError
from maskmime.geometry.rotations import Array, heading, norm

if TYPE_CHECKING:
    from maskmime.control.commands.intent import Intent

_RECOVERY = CONTROL_HZ
"""Frames that a part is given, once blended out, to get back to its other goals."""


class AdaptCommand(Command):
    """Move some parts as a source's do. `parts` are their names, as the user gave them."""

    # Nothing looks ahead to its end, which it needs in order to be checked and measured.
    knows_end_when_live: ClassVar[bool] = True

    def __init__(self, body: Body, start: int, end: int, parts: Sequence[str], start_stream: StreamFactory) -> None:
        self.start, self.end = start, end
        self.body = body
        self.parts = parts
        self.start_stream = start_stream
        self.prompt = self.read_as = ""
        self.is_text = False
        """It does the work of a `text` goal, and gives way to any that the user gave."""
        self.node = Node(None, "", "")
        """Its place in a scene."""
        self.chosen = chosen(body, parts)
        self.indices: list[int] = np.flatnonzero(self.chosen).tolist()
        self.streamed: dict[int, tuple[Array, Array]] = {}
        """By frame: which of its parts were wholly blended in [P], and the pose that they were to have."""
        self.halted: list[int] = []
        """The frames in which its one leg kept the character from going where another goal asked."""
        self._latest: tuple[int, Array] | None = None

    @classmethod
    def of_clip(cls, body: Body, start: int, end: int, parts: Sequence[str], qpos: Array) -> Self:
        return cls(body, start, end, parts, clip_stream(body, qpos, parts))

    @classmethod
    def of_text(
        cls, body: Body, start: int, end: int, parts: Sequence[str], prompt: str, generator: Generator, seed: int
    ) -> Self:
        stream = generator.stream(prompt, list(compress(PARTS, chosen(body, parts))), seed)
        command = cls(body, start, end, parts, text_stream(body, stream))
        command.prompt, command.read_as = prompt, str(stream.request)
        return command

    @classmethod
    def read(cls, node: Node, start: int, end: int, context: ReadContext) -> Self:
        fields = node.fields(("parts", "text", *CLIP_KEYS, *TIMING_KEYS), ["parts"])
        named = fields["parts"].items() if isinstance(fields["parts"].value, list) else [fields["parts"]]
        if not (parts := tuple(dict.fromkeys(name.choice("part", PART_NAMES) for name in named))):
            fields["parts"].fail(f"needs at least one of {', '.join(PART_NAMES)}")
        if "text" in fields and "clip" in fields:
            node.fail("has two sources, 'text' and 'clip'; keep one, or give each its own goal and parts")
        if "clip" in fields:
            if (qpos := context.read_clip(fields).qpos) is None:
                fields["clip"].fail("a headset recording has no limbs to copy; 'follow' it, or name a body's clip")
            command = cls.of_clip(context.body, start, end, parts, qpos)
        elif "text" in fields:
            for key in sorted(fields.keys() - {"parts", "text"}):
                fields[key].fail("goes with a 'clip', not with a 'text'; remove it")
            prompt = fields["text"].text()
            try:
                command = cls.of_text(context.body, start, end, parts, prompt, context.generator, context.seed)
            except InputError as error:
                fields["text"].fail(str(error))
        else:
            node.fail("needs a source: 'text', such as 'wave', or 'clip', a motion file")
        command.node = node
        return command

    def needs(self, body: Body) -> Sequence[Need]:
        return ("adapter",)

    @cached_property
    def leaves_route(self) -> bool:
        return not self.chosen[LEGS].any()

    def prompts(self) -> Sequence[tuple[str, str]]:
        return [(self.prompt, self.read_as)] if self.prompt else []

    def plan(self, intent: "Intent") -> None:
        if self.is_active(intent.time):
            intent.adapts.append(self)

    def note(self, time: int, blended: Sequence[int], qpos: Array) -> None:
        """Keep this frame's target. A live goal keeps only the latest, since it may never end."""
        self._latest = time, qpos
        if time < self.end < FOREVER and (own := self.chosen & np.equal(blended, BLEND_FRAMES)).any():
            self.streamed[time] = own, qpos.astype(np.float32)

    def claim(self, parts: Array) -> None:
        parts[self.start + 1 : self.end + BLEND_FRAMES + _RECOVERY] |= self.chosen
        for time in self.halted:
            parts[time + 1 : time + 1 + _RECOVERY, LEGS] = True

    def _targets(self) -> tuple[Array, Array, Array]:
        """The frames in which some part was wholly blended in, those parts [T, P], and their poses [T, nq]."""
        parts, qpos = zip(*self.streamed.values(), strict=True)
        return np.array(list(self.streamed)), np.array(parts), np.array(qpos)

    def errors(self, positions: Array, facings: Array) -> PartErrors | None:
        """From a whole take's joints and headings, if its parts were ever wholly blended in."""
        if not self.streamed:
            return None
        frames, parts, qpos = self._targets()
        return part_errors(self.body, positions[frames], facings[frames], qpos, parts)

    def measure(self, motion: SimulatedMotion) -> Outcome:
        if not (errors := self.errors(motion.positions, motion.facings)):
            return Outcome(self.label("adapt"), note="never blended in")
        body = self.body
        frames, parts, qpos = self._targets()
        offsets = pose_offsets(body, motion.positions[frames], motion.facings[frames], qpos)
        checks, _ = motion.losses(frames, norm(offsets) * links_of(body, parts))
        low = None
        if self.chosen[LEGS].all():
            heights = motion.heights(body.kinematics(qpos)[0][:, body.indices("pelvis", "head")])
            low = motion.keeping_to(frames, heights, qpos[:, 3:7])
        mean = Measure(", ".join(self.parts), errors.tracking, "m")
        note = f"stopped the travel for {len(self.halted) / CONTROL_HZ:.1f} s: a leg that stays on the spot cannot walk"
        return Outcome(self.label("adapt"), [mean], checks, note * bool(self.halted), as_low_as_asked=low)

    def status(self, now: Snapshot) -> Status:
        goal = f"{', '.join(self.parts).replace('_', ' ')}: {f'“{self.prompt}”' if self.prompt else 'clip'}"
        if not self._latest or self._latest[0] < now.time - 1:
            return Status(goal, "waits")
        facing = heading(now.rotations[:1])
        errors = part_errors(self.body, now.positions[None], facing, self._latest[1][None], self.chosen[None])
        return Status(goal, distance_off(errors.tracking))


def check_overlaps(commands: Iterable[Command]) -> None:
    """Refuse two sources for one part at once."""
    adapts = sorted((one for one in commands if isinstance(one, AdaptCommand)), key=lambda one: one.start)
    for index, part in enumerate(PARTS if len(adapts) > 1 else ()):
        for earlier, later in pairwise(one for one in adapts if index in one.indices):
            if later.start < earlier.end:
                times = f" from {later.start / CONTROL_HZ:.4g} to {min(earlier.end, later.end) / CONTROL_HZ:.4g} s"
                later.node.fail(
                    f"{part} would have two sources at once{times * (earlier.end < FOREVER)}, since "
                    f"{earlier.node.path or 'another Adapt'} adapts {', '.join(earlier.parts)}; "
                    "give the two goals different parts, or end one before the other begins"
                )
