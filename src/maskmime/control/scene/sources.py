"""What can be followed: a clip of the whole body, or a headset's recording of the head and hands."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from maskmime.body import Body
from maskmime.control.commands.base import TrackCommand
from maskmime.control.spec import ROTATION
from maskmime.document import Node
from maskmime.errors import InputError
from maskmime.geometry.rotations import Array, heading, quat_to_matrix
from maskmime.motion.clip import Clip, load_clip
from maskmime.motion.hints import NO_HINTS, Hints, load_hints, parse_hints
from maskmime.motion.robot_csv import G1_COLUMNS, bare_columns
from maskmime.world.terrain import Terrain

HEADSET_SUFFIXES = (".csv", ".tsv")


@dataclass(frozen=True)
class Source:
    whole: TrackCommand
    """All that the file holds, from frame 0 and where the file has it."""
    clip: Clip | None
    assumed: str

    def following(self, mask: Array, start: int = 0, frames: int | None = None, *, placed: bool) -> TrackCommand:
        """A mask of every joint asks for all that there is."""
        whole, rows = self.whole, slice(frames)
        if not mask.all() and (mask.any(0) & ~whole.mask.any(0)).any():
            raise InputError("a headset recording holds only the head and hands; follow vr, head or hands")
        qpos = None if whole.qpos is None else whole.qpos[rows]
        return TrackCommand(
            start, mask & whole.mask, whole.positions[rows], whole.quats[rows], whole.places[rows], placed, qpos
        )

    def on_terrain(self, body: Body, terrain: Terrain) -> "Source":
        """With a whole body's footfalls fitted to the ground, where the file has them."""
        # A robot's cast refuses any terrain.
        if terrain.is_flat or not self.clip or body.is_robot:
            return self
        # This needs SciPy, which takes a while to import.
        from maskmime.motion.footing import fit_to_ground

        qpos = fit_to_ground(body, self.clip.qpos, terrain.height)
        return Source(TrackCommand.of(body, qpos, self.whole.mask), replace(self.clip, qpos=qpos), self.assumed)


def load_source(path: Path, body: Body, hints: Hints) -> Source:
    if path.suffix.lower() not in HEADSET_SUFFIXES or (body.is_robot and bare_columns(path)):
        clip = load_clip(path, body, hints)
        return Source(TrackCommand.of(body, clip.qpos, body.mask_of("full")), clip, clip.assumed)
    # The reader shares the retargeter's conventions, and so imports SciPy, which takes a while.
    from maskmime.motion.readers.headset import JOINTS, read_headset

    try:
        recording, mask, head = read_headset(path, body, hints), body.mask_of("vr"), body.index("head")
    except InputError as error:
        if bare_columns(path) == G1_COLUMNS:
            raise InputError(f"{path}: has the {G1_COLUMNS} columns of a Unitree G1's motion; add --body g1") from error
        raise
    positions, quats = (np.zeros((len(recording.positions), len(body.names), size)) for size in (3, 4))
    positions[:, body.indices(*JOINTS)], quats[:, mask[ROTATION]] = recording.positions, recording.head_quats[:, None]
    places = np.column_stack([positions[:, head, :2], heading(quat_to_matrix(recording.head_quats))])
    return Source(TrackCommand(0, mask, positions, quats, places, placed=True), None, recording.assumed)


class ClipCache:
    """The files that goals name, each read once. Their paths are taken from a folder."""

    def __init__(self, body: Body, folder: Path) -> None:
        self.body, self.folder = body, folder
        self.sources: dict[str, Source] = {}
        self.assumed: list[str] = []

    def read(self, fields: Mapping[str, Node]) -> Source:
        """From a goal's "clip" and any "mapping"."""
        name, hints = fields["clip"].text(), NO_HINTS
        if mapping := fields.get("mapping"):
            hints = (
                load_hints(self.folder / mapping.value)
                if isinstance(mapping.value, str)
                else parse_hints(mapping, self.folder)
            )
        if (key := f"{name}\n{hints}") not in self.sources:
            try:
                source = self.sources[key] = load_source(self.folder / name, self.body, hints)
            except InputError as error:
                fields["clip"].fail(str(error))
            self.assumed += [f"{name}: {source.assumed}"] * bool(source.assumed)
        return self.sources[key]
