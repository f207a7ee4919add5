"""Motions that are made for a run: clips fitted to the terrain or corrupted, transitions, gestures and gaits."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from maskmime.body import CONTROL_HZ, Body
from maskmime.control.spec import LEAVE, LIE, SIT
from maskmime.geometry.rotations import Array, norm
from maskmime.learn.data.gaits import fastest_runs, leaps, sprints, strafes
from maskmime.learn.data.held_legs import held_legs
from maskmime.learn.data.key_poses import key_pose_motions
from maskmime.learn.data.self_replay import SELF_REPLAY, replayed_gestures
from maskmime.learn.data.terrain import TrainingTerrain
from maskmime.learn.utils import distributed
from maskmime.motion.captions.gestures import clearest_moments, gesture_loops
from maskmime.motion.clip import RANGE_KINDS, Clip
from maskmime.motion.editing import ankles_of, carried, with_ankles
from maskmime.motion.footing import fit_to_ground
from maskmime.motion.postures import get_up_keyframes, reclining
from maskmime.motion.sitting import Descent, find_descents, fit_descent
from maskmime.motion.timing import poses_at
from maskmime.world.seats import STANCE, Seat

_PACES = (0.85, 1.15)
_WINDOW = 7 * CONTROL_HZ
_MOST_FITTED = 130_000
_FITTED_SHARE = 0.25
_DESCENTS = 4
_SETTLING = 12
"""Frames at the end of a descent in which the sitter only straightens up."""
_LANDED = 35
"""The frame of a descent at which the seat takes the weight."""


class Transition(NamedTuple):
    """A way to get from one posture to another. With no seat, it is a way up from the floor, anywhere."""

    qpos: Array
    seat: int | None = None
    aim: int = 0


@dataclass(frozen=True)
class AugmentedMotions:
    """The motions that join the clips in a `MotionLib`."""

    fitted: list[Array] = field(default_factory=list)
    transitions: list[Transition] = field(default_factory=list)
    gestures: dict[int, Array] = field(default_factory=dict)
    corrupted: list[Array] = field(default_factory=list)
    strafes: list[Array] = field(default_factory=list)
    sprints: list[Array] = field(default_factory=list)
    leaps: list[Array] = field(default_factory=list)
    key_poses: list[Array] = field(default_factory=list)
    held_legs: list[Array] = field(default_factory=list)


def _stretches(body: Body, clips: Sequence[Clip], rng: np.random.Generator, brisk: float) -> list[Array]:
    """Of the upright clips and their mirror images, the more often the faster they travel, up to `brisk` m/s."""
    windows = [
        clip.qpos[start : start + _WINDOW]
        for clip in clips
        for start in range(0, len(clip.qpos) - CONTROL_HZ, _WINDOW - CONTROL_HZ)
        if clip.kind == "upright"
    ]
    if not windows:
        return []
    pace = np.array([norm(np.diff(qpos[::10, :2], axis=0)).mean() * CONTROL_HZ / 10 for qpos in windows])
    chance = 0.04 + pace.clip(max=brisk) ** 2
    count = min(_MOST_FITTED, _FITTED_SHARE * sum(map(len, windows))) / np.average([*map(len, windows)], weights=chance)
    chosen = rng.choice(len(windows), math.ceil(count), p=chance / chance.sum())
    return [body.mirrored(windows[index]) if rng.random() < 0.5 else windows[index] for index in chosen]


def range_variants(body: Body, clips: Sequence[Clip]) -> list[Clip]:
    """Floor and acrobatic clips are few, so each is also played backwards, and slower or faster."""
    variants = []
    for index, clip in enumerate(clip for clip in clips if clip.kind in RANGE_KINDS):
        paced = poses_at(body, clip.qpos, np.arange(0, len(clip.qpos) - 1, _PACES[index % 2]))
        variants += [Clip(qpos, kind=clip.kind) for qpos in (clip.qpos[::-1].copy(), paced) if len(qpos) > 1]
    return variants


def corrupted_clips(body: Body, clips: Sequence[Clip], rng: np.random.Generator) -> list[Array]:
    """Stretches with the faults of poor capture, which cannot be copied exactly and must not cause a fall.

    The pace is wrong, the feet slide, float and tilt, and the body leans.
    """
    corrupted = []
    for qpos in _stretches(body, clips, rng, 2.5):
        qpos = poses_at(body, qpos, np.arange(0, len(qpos) - 1, rng.uniform(0.8, 1.25)))
        qpos[:, :2] *= rng.uniform(0.87, 1.15)
        qpos[:, 2] += rng.uniform(-0.01, 0.04)
        for link in (0, *body.indices(*body.joint_sets["feet"])):
            address = body.quat_address[link]
            tilt = Rotation.from_rotvec(rng.normal(0, 0.12 if link else 0.025, 3))
            qpos[:, address] = (Rotation.from_quat(qpos[:, address], scalar_first=True) * tilt).as_quat(
                scalar_first=True
            )
        corrupted.append(qpos)
    return corrupted


def fitted_clips(body: Body, clips: Sequence[Clip], terrain: TrainingTerrain, rng: np.random.Generator) -> list[Array]:
    """Stretches, each somewhere on the training terrain."""
    fitted = []
    for qpos in _stretches(body, clips, rng, 1.2):
        qpos = carried(body, qpos, complex(*qpos[:, :2].mean(0)), rng.uniform(0, math.tau), terrain.spot(rng))
        fitted.append(fit_to_ground(body, qpos, terrain.surface.height))
    return fitted


def _seat_transitions(body: Body, terrain: TrainingTerrain, number: int, down: Array, up: Array) -> list[Transition]:
    seat: Seat = terrain.seats[number]

    def placed(qpos: Array) -> Array:
        return carried(body, qpos, 0j, seat.facing, seat.perch, seat.ground)

    def grounded(qpos: Array) -> Array:
        ankles = ankles_of(body, placed(qpos))
        ankles[..., 2] += terrain.surface.under(ankles) - seat.ground
        return with_ankles(body, placed(qpos), ankles)

    descent = fit_descent(body, down, seat.height, STANCE)
    sitting = grounded(descent)
    leaving = grounded(fit_descent(body, up, seat.height, STANCE))[-_SETTLING::-1]
    transitions = [Transition(sitting, number, SIT), Transition(leaving, number, LEAVE)]
    if seat.kind == "sofa":
        tipping = placed(reclining(body, descent[-1], seat.height))
        # A transition that paused on the seat would hold a seated character there for good.
        straight_on = np.concatenate([sitting[:_LANDED], placed(reclining(body, descent[_LANDED], seat.height))])
        transitions += [
            Transition(tipping[-4::-1], number, SIT),
            Transition(tipping, number, LIE),
            Transition(straight_on, number, LIE),
        ]
    return transitions


def augment_for_tracker(
    body: Body, clips: Sequence[Clip], terrain: TrainingTerrain, rng: np.random.Generator
) -> AugmentedMotions:
    return AugmentedMotions(fitted_clips(body, clips, terrain, rng), corrupted=corrupted_clips(body, clips, rng))


def _plainest_descents(body: Body, clips: Sequence[Clip]) -> list[Descent]:
    """Of all ranks, which must teach the same ones."""

    def plainest(descents: Iterable[Descent]) -> list[Descent]:
        return sorted(descents, key=lambda descent: descent.flaws)[: 2 * _DESCENTS]

    seated = (clip for clip in dict.fromkeys(clips) if clip.kind == "seat")
    own = plainest(descent for clip in seated for descent in find_descents(body, clip.qpos))
    return plainest(Descent(qpos, *rest) for qpos, rest in distributed.pooled([(d.qpos, d[1:]) for d in own]))


def _gestures(body: Body, clips: Sequence[Clip]) -> dict[int, Array]:
    """The clearest in the clips of all ranks, and otherwise as they are replayed."""
    captured = [clip for clip in dict.fromkeys(clips) if clip.split != SELF_REPLAY]
    own = dict.fromkeys(clip for clip, _ in clearest_moments(body, captured).values())
    pool = distributed.pooled([(clip.qpos, clip.caption) for clip in own])
    return replayed_gestures(body, clips) | gesture_loops(body, [Clip(qpos, caption=text) for qpos, text in pool])


def augment_for_controller(
    body: Body, clips: Sequence[Clip], terrain: TrainingTerrain, rng: np.random.Generator
) -> AugmentedMotions:
    transitions = [Transition(qpos) for qpos in get_up_keyframes(body)]
    if plainest := _plainest_descents(body, clips):
        downs, ups = ([d.qpos for d in plainest if d.reversed == way] or [plainest[0].qpos] for way in (False, True))
        for number in range(len(terrain.seats)):
            down, up = (ways[rng.integers(min(len(ways), _DESCENTS // 2))] for ways in (downs, ups))
            transitions += _seat_transitions(body, terrain, number, body.mirrored(down) if number % 2 else down, up)
    runs = fastest_runs(body, clips)
    return replace(
        augment_for_tracker(body, clips, terrain, rng),
        transitions=transitions,
        gestures=_gestures(body, clips),
        strafes=strafes(body),
        sprints=sprints(body, runs),
        leaps=leaps(body, runs),
        key_poses=key_pose_motions(body, clips, rng),
    )


def augment_for_adapter(
    body: Body, clips: Sequence[Clip], terrain: TrainingTerrain, rng: np.random.Generator
) -> AugmentedMotions:
    return replace(augment_for_controller(body, clips, terrain, rng), held_legs=held_legs(body, clips, rng))
