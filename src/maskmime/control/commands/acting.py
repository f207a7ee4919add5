"""Shows an act to the controller: as goals for the whole body where that is free, and otherwise to the adapter."""

import cmath
import math
from collections import deque
from typing import TYPE_CHECKING

import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.body.joint_range import within_range
from maskmime.control.commands.adapt import AdaptCommand
from maskmime.control.commands.command import FOREVER
from maskmime.control.commands.measuring import Measure, SimulatedMotion
from maskmime.control.commands.reading import ReadContext
from maskmime.control.commands.track import TrackCommand
from maskmime.control.inference.weights import has_stage, weights_folder
from maskmime.control.parts import LEGS, part_links
from maskmime.control.spec import GOALS_AHEAD, PARTS
from maskmime.control.streams import text_stream
from maskmime.control.text.features import blurred, local_joints, qpos_of, route_of
from maskmime.control.text.performance import LEAD, Performance, Score
from maskmime.control.text.repetition import Swing
from maskmime.geometry.rotations import Array, norm

if TYPE_CHECKING:
    from maskmime.control.commands.intent import Intent

_ARMS = ("left_arm", "right_arm")
_WINDOW = 10 * CONTROL_HZ
"""Frames that are placed at a time."""
_ENDS = ("pelvis", "head", "left_hand", "right_hand", "left_ankle", "right_ankle")
_WEIGHTS = (1, 1, 1, 1, 0.6, 0.6)
"""A kick that falls short is still a kick."""
_STEP_HEIGHT = 0.3
"""A foot that stays below this may take steps of its own."""
_SLACK = 3
_DRIFT_SHARE = 0.3
_LOST = 0.4
_TEMPOS = 0.65, 1.5
"""A gait's legs are used at these multiples of its own speed."""
_STILL = 0.2
_LIVE_WINDOWS = 6


def track_of(
    body: Body, performance: Performance, start: int, first: int, frames: int, sway: float = 0
) -> TrackCommand:
    """So many frames from `first`, and those that the last looks ahead to, to begin wherever the character is.

    For a track that is to ride on a route, `sway` is the frames over which the root's own way is smoothed.
    """
    features = performance.features(first, frames + GOALS_AHEAD[-1] + 1)
    track = TrackCommand.of(body, within_range(body, qpos_of(features)), body.mask_of("full"), start, placed=False)
    if sway:
        places, facings = (blurred(values[:-1], sway) for values in route_of(features))
        track.places = np.column_stack([places.real, places.imag, facings])
    return track


def departure(body: Body, positions: Array, wanted: Array) -> Array:
    """[T]: how far a character is from doing a motion, in metres. Both are joints [T, B, 3].

    It is the worst error in height of the pelvis, the head, a hand or a lifted foot, give or take a tenth of a second;
    or a share of the distance between the two roots.
    """
    ends = body.indices(*_ENDS)
    own, asked = positions[:, ends, 2], wanted[:, ends, 2]
    own[:, -2:], asked[:, -2:] = own[:, -2:].clip(min=_STEP_HEIGHT), asked[:, -2:].clip(min=_STEP_HEIGHT)
    frames = (np.arange(len(own)) + np.arange(-_SLACK, _SLACK + 1)[:, None]).clip(0, len(own) - 1)
    heights = (np.abs(own[frames] - asked).min(0) * _WEIGHTS).max(1)
    return np.asarray(np.maximum(heights, _DRIFT_SHARE * norm(positions[:, 0, :2] - wanted[:, 0, :2])))


def _route_velocity(intent: "Intent") -> complex | None:
    """In the heading frame, if some goal sets one. It is sideways for any route that a gait's legs cannot keep."""
    path, steer = intent.path_at(intent.time), intent.steer_at(intent.time)
    if path and len(path.points) == 1:
        return 1j
    if path:
        ahead = min(intent.time + CONTROL_HZ // 2, path.end)
        speed = abs(path.position(ahead) - path.position(ahead - 1)) * CONTROL_HZ
        return speed * (1j if path.heights or (steer and steer.facing is not None) else 1 + 0j)
    if steer:
        velocity, facing, _ = steer.velocity_command()
        return velocity * cmath.rect(1, -facing)
    travel = next((text.travel for text in reversed(intent.texts) if text.travel), None)
    return travel.velocity or 1j * travel.turn if travel else None


class Acting:
    """One text's act, while it is performed."""

    def __init__(self, prompt: str, score: Score, context: ReadContext, start: int, end: int) -> None:
        self.prompt = prompt
        self.score = score
        self.body = context.body
        self.is_gait = score.form == "gait"
        self.speed = score.speed if self.is_gait else 0.0
        self.has_adapter = has_stage(weights_folder(context.weights, context.body), "adapter")
        self._seed = context.seed + start
        self._end = end
        self._performance: Performance | None = None
        self._began = 0
        self._shared = False
        self._pace: float | None = None
        """The speed of the route that the whole body rides on, if it does."""
        self.track: TrackCommand | None = None
        self._adapts: dict[tuple[str, ...], AdaptCommand] = {}
        self._shown: deque[tuple[TrackCommand, list[int]]] = deque(maxlen=_LIVE_WINDOWS if end == FOREVER else None)
        """The tracks that were not on a route, each with the last frame in which it was shown."""

    @property
    def rides(self) -> bool:
        return self.track is not None and self._pace is not None

    def show(self, intent: "Intent", qpos: Array, *, seated: bool) -> str:
        """Add as much of it as the other goals leave room for. If that is too little, say why."""
        everyone = [text.acting for text in intent.texts if text.acting]
        if rival := next((one for one in everyone[everyone.index(self) + 1 :] if one.is_gait == self.is_gait), None):
            self.interrupt()
            return f"{rival.prompt!r} took its place"
        if intent.hands:
            self.interrupt()
            return "the hands were carrying"
        held = [track.mask for track in intent.tracks if not any(one.track is track for one in everyone)]
        held += [pose.mask for pose in intent.poses if pose.arrival <= self._end]
        adapts = [adapt for adapt in intent.adapts if not adapt.is_text]
        carried = not self.is_gait and any(one.is_gait for one in everyone)
        legs_free = not (held or carried or intent.sit or any(adapt.chosen[LEGS].any() for adapt in adapts))
        velocity, humanoid = _route_velocity(intent), self.body.capabilities.text
        if humanoid and legs_free and (velocity is None or self._keeps_up(velocity)):
            shared = bool(adapts) or any(text.asks.gesture for text in intent.texts)
            self._whole_body(intent, qpos, None if velocity is None else abs(velocity), shared=shared)
        elif humanoid or not self.is_gait:
            taken = np.any(held, (0, 1)) if held else np.zeros(len(self.body.names), bool)
            upper = (*_ARMS, "torso") if humanoid and not seated else _ARMS
            parts = tuple(part for part in upper if not taken[part_links(self.body)[PARTS.index(part)]].any())
            if not parts or not self.has_adapter:
                return "these weights have no adapter" if parts else "another goal had the body"
            self._with_parts(intent, parts)
            if not (self.is_gait or self.score.leaves_legs or velocity is not None or carried):
                return "the character was seated" if seated else "another goal had the legs"
        rivals = (adapt for adapt in adapts if adapt.chosen[: len(_ARMS)].all() and self.score.leaves_legs)
        return next((f"adapt had the {' and '.join(adapt.parts)}" for adapt in rivals), "")

    def _keeps_up(self, velocity: complex) -> bool:
        """Whether its own legs can go at this velocity, which is in the heading frame."""
        if abs(self.speed) < _STILL:
            return abs(velocity) < _STILL and self.score.form != "captioned"
        return abs(cmath.phase(velocity)) < math.pi / 6 and _TEMPOS[0] < abs(velocity) / self.speed < _TEMPOS[1]

    def _whole_body(self, intent: "Intent", qpos: Array, pace: float | None, *, shared: bool) -> None:
        """Add it as a clip to follow, perhaps along a route of this speed. With `shared`, an arm is taken."""
        time, track = intent.time, self.track
        changed = (pace is None) != (self._pace is None) or abs((pace or 0) - (self._pace or 0)) > 0.12 * (pace or 0)
        if not self._performance or not track or changed or shared != self._shared:
            self._performance = Performance(self.score, self._seed, pace if self.speed >= _STILL else None)
            self._performance.begin(*self._present(intent, qpos))
            self._began, self._pace, self._shared, track = time, pace, shared, None
        if not track or time >= track.start + _WINDOW:
            track = track_of(self.body, self._performance, time, time - self._began, _WINDOW, 10 * (pace is not None))
            if shared and pace is None:
                # The controller cannot keep to a clip's footwork without its arms, so it takes steps of its own.
                track.mask[:, self.body.indices(*self.body.parts["legs"])] = False
            self.track = track
            self._shown += [(track, [time])] * (pace is None and not shared)
        if time - self._began < (self._performance.length or FOREVER):
            intent.tracks.append(track)
            if pace is None and not shared:
                self._shown[-1][1][0] = time

    def _present(self, intent: "Intent", qpos: Array) -> tuple[Array, complex]:
        root = intent.state.root
        pose = qpos.copy()
        pose[2] = intent.state.pelvis_height
        return pose, root.velocity * cmath.rect(1, -root.facing)

    def _with_parts(self, intent: "Intent", parts: tuple[str, ...]) -> None:
        """Have the adapter move these parts as the act does."""
        self.interrupt()
        if parts not in self._adapts:
            stream = text_stream(self.body, Performance(self.score, self._seed))
            self._adapts[parts] = AdaptCommand(self.body, intent.time, FOREVER, parts, stream)
            self._adapts[parts].is_text = True
        adapt = self._adapts[parts]
        if not self.score.repeats or intent.time - adapt.start < self.score.seconds * CONTROL_HZ:
            intent.adapts.insert(0, adapt)

    def interrupt(self) -> None:
        """When it goes on, it begins again from the pose of that time."""
        self.track = None

    def repetitions(self, joints: Array) -> int:
        """How many a character did, given its joints [T, B, 3] in the heading frame since it began."""
        performance = self._performance or Performance(self.score, self._seed)
        wanted = local_joints(performance.take)
        swing = Swing.of(wanted)
        each = max(1, len(swing.peaks(wanted)))
        if self.score.form != "once":
            joints = joints[min(LEAD, len(joints) - 1) : performance.length]
            swing = swing.fitted_to(joints)
        return round(len(swing.peaks(joints)) / each)

    def measure(self, motion: SimulatedMotion, end: int) -> tuple[list[Measure], Array]:
        """How well the whole body kept to it, and the frames in which it was as low as the act has it."""
        checks, low = [], [np.zeros(0, int)]
        links = self.body.indices("pelvis", "head")
        for track, (last,) in self._shown:
            frames = np.arange(track.start, min(last + 1, end) + 1)
            if len(frames) and track.qpos is not None:
                wanted = track.positions[: len(frames)]
                off = departure(self.body, motion.positions[frames], wanted) * motion.free[frames].all(1)
                why = motion.obstacle(frames[: off.argmax() + 1][-2 * CONTROL_HZ :])
                checks.append(
                    Measure("act", off.max(), "m", _LOST, why or f"lost at {frames[off.argmax()] / CONTROL_HZ:.1f} s")
                )
                low.append(motion.keeping_to(frames, motion.heights(wanted[:, links]), track.quats[: len(frames), 0]))
        return sorted(checks, key=lambda check: check.error)[-1:], np.concatenate(low)
