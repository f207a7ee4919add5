"""What can be followed: a clip of the whole body, or a headset's recording of the head and hands."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from maskmime.body import CONTROL_HZ, Body, Robot
from maskmime.control.commands import TrackCommand
from maskmime.control.commands.pose import read_clip_frame
from maskmime.control.commands.reading import MAX_FOLLOWED_SECONDS, TIMING_KEYS
from maskmime.control.spec import ROTATION
from maskmime.document import Node
from maskmime.errors import InputError
from maskmime.geometry.rotations import Array, heading, interpolate_quats, quat_to_matrix
from maskmime.motion.clip import Clip, load_clip
from maskmime.motion.hints import NO_HINTS, Hints, load_hints, parse_hints
from maskmime.motion.robot_csv import G1_COLUMNS, bare_columns
from maskmime.motion.timing import interpolate, poses_at
from maskmime.world.terrain import Terrain

HEADSET_SUFFIXES = (".csv", ".tsv")
_SPEEDS = 0.1, 10


@dataclass(frozen=True)
class Source:
    """A motion file as it was read."""

    whole: TrackCommand
    """All that the file holds, from frame 0 and where the file has it."""
    clip: Clip | None
    assumed: str

    def following(self, mask: Array, start: int = 0, frames: int | None = None, *, placed: bool) -> TrackCommand:
        return self.whole.excerpt(mask, start, slice(frames), placed=placed)

    def on_terrain(self, body: Body, terrain: Terrain) -> "Source":
        """With a whole body's footfalls fitted to the ground, where the file has them."""
        # A body that cannot walk on terrain is refused by its runner.
        if terrain.is_flat or not self.clip or not body.capabilities.terrain:
            return self
        # This needs SciPy, which takes a while to import.
        from maskmime.motion.footing import fit_to_ground

        qpos = fit_to_ground(body, self.clip.qpos, terrain.height)
        return Source(TrackCommand.of(body, qpos, self.whole.mask), replace(self.clip, qpos=qpos), self.assumed)


def load_source(path: Path, body: Body, hints: Hints) -> Source:
    if path.suffix.lower() not in HEADSET_SUFFIXES or (isinstance(body, Robot) and bare_columns(path)):
        clip = load_clip(path, body, hints)
        return Source(TrackCommand.of(body, clip.qpos, body.mask_of("full")), clip, clip.assumed)
    # The reader shares the retargeter's conventions, and so imports SciPy, which takes a while.
    from maskmime.motion.readers.headset import JOINTS, read_headset

    try:
        recording = read_headset(path, body, hints)
    except InputError as error:
        if bare_columns(path) == G1_COLUMNS:
            raise InputError(f"{path}: has the {G1_COLUMNS} columns of a Unitree G1's motion; add --body g1") from error
        raise
    positions, quats = (np.zeros((len(recording.positions), len(body.names), size)) for size in (3, 4))
    head, *hands = links = body.indices(*JOINTS)
    mask = body.mask_of("vr")
    positions[:, links] = recording.positions
    quats[:, head] = recording.head_quats
    if recording.hand_quats is not None:
        mask[ROTATION, hands] = True
        quats[:, hands] = recording.hand_quats
    places = np.column_stack([positions[:, head, :2], heading(quat_to_matrix(recording.head_quats))])
    return Source(TrackCommand(0, mask, positions, quats, places, placed=True), None, recording.assumed)


def _retimed(body: Body, whole: TrackCommand, times: Array) -> TrackCommand:
    """The clip at these fractional frames."""
    if whole.qpos is not None:
        return TrackCommand.of(body, poses_at(body, whole.qpos, times), whole.mask)
    turned = whole.mask[ROTATION]
    quats = np.zeros((len(times), *whole.quats.shape[1:]))
    quats[:, turned] = interpolate_quats(whole.quats[:, turned], times)
    places = interpolate(np.column_stack([whole.places[:, :2], np.unwrap(whole.places[:, 2])]), times)
    return TrackCommand(0, whole.mask, interpolate(whole.positions, times), quats, places, placed=True)


class ClipCache:
    """The files that goals name, each read once. Their paths are taken from a folder."""

    def __init__(self, body: Body, folder: Path) -> None:
        self.body = body
        self.folder = folder
        self.assumed: list[str] = []
        self._clips: dict[tuple[object, ...], TrackCommand] = {}
        self._retimed_frames = 0

    def _hints(self, fields: Mapping[str, Node]) -> Hints:
        hints = NO_HINTS
        if (mapping := fields.get("mapping")) and isinstance(mapping.value, str):
            hints = load_hints(self.folder / mapping.value)
        elif mapping:
            hints = parse_hints(mapping, self.folder)
        if animation := fields.get("animation"):
            hints = parse_hints(replace(animation, value={"animation": animation}), self.folder, hints)
        return hints

    def read(self, fields: Mapping[str, Node]) -> TrackCommand:
        """All of a goal's "clip", or what its "trim" and "speed" make of it."""
        name = fields["clip"].text()
        hints = self._hints(fields)
        if (key := (name, repr(hints))) not in self._clips:
            try:
                source = load_source(self.folder / name, self.body, hints)
            except InputError as error:
                fields["clip"].fail(str(error))
            self._clips[key] = source.whole
            self.assumed += [f"{name}: {source.assumed}"] * bool(source.assumed)
        return self._timed(key, fields) if fields.keys() & TIMING_KEYS else self._clips[key]

    def _timed(self, key: tuple[object, ...], fields: Mapping[str, Node]) -> TrackCommand:
        whole = self._clips[key]
        first, last = 0, len(whole.positions) - 1
        if trim := fields.get("trim"):
            trim.numbers(np.inf, 2)
            first, last = (read_clip_frame(time, whole) for time in trim.items())
            if last <= first:
                trim.fail("must end after it begins; give the clip's seconds as [from, to]")
        speed = fields["speed"].number(*_SPEEDS) if "speed" in fields else 1
        if (key := (*key, first, last, speed)) not in self._clips:
            frames = max(1, round((last - first) / speed)) + 1
            if self._retimed_frames + frames > MAX_FOLLOWED_SECONDS * CONTROL_HZ:
                fields["clip"].fail(f"past the limit of {MAX_FOLLOWED_SECONDS} s of trimmed or retimed clips in all")
            self._retimed_frames += frames
            self._clips[key] = _retimed(self.body, whole, np.linspace(first, last, frames))
        return self._clips[key]
