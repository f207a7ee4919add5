"""Carries motion from any humanoid skeleton onto our body."""

from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.errors import InputError
from maskmime.geometry.rotations import Array, frame_from, inverse, norm
from maskmime.motion.hints import NO_HINTS, Hints
from maskmime.motion.retargeting.conventions import Conventions, added_frames, find_conventions, unit_name
from maskmime.motion.retargeting.gravity import find_levelling, find_up_axis
from maskmime.motion.retargeting.limbs import aim_links
from maskmime.motion.retargeting.planting import is_planted, plant_feet
from maskmime.motion.retargeting.roles import Roles, find_roles
from maskmime.motion.retargeting.root_motion import rebuild_path
from maskmime.motion.retargeting.support import Supports
from maskmime.motion.signals import resample
from maskmime.motion.skeleton import Posed, SourceMotion

_SAMPLES = 40
_VALUES_AT_ONCE = 2_000_000
_JITTER_FRAMES = 0.75
_FURTHEST_START = 100.0
_FURTHEST = 10_000.0
_CAMERA_UP = "-y"


@dataclass(frozen=True)
class Retargeted:
    qpos: Array
    """[T, nq] at the control rate, with planted feet on the floor."""
    aimed: Array
    """The links' world rotations [T, B, 3, 3] before the feet were planted."""
    source: SourceMotion
    """Without any added first frame."""
    roles: Roles
    conventions: Conventions
    origin: Array
    """Where our origin is in the source, once that has our axes and scale."""
    assumed: str


def _standardised(source: SourceMotion, joints: set[int], axes: Array, scale: float, blur: float) -> Posed:
    """These joints and their ancestors turned by `axes` and scaled, at the control rate. The others are unset."""
    table = np.empty(0)
    traced = source.trace(joints)
    while batch := list(islice(traced, 1 + _VALUES_AT_ONCE // (9 * len(source.rows)))):
        vectors = np.empty((len(source.rows), len(batch), 3, 3))
        for column, (_, position, rotation) in enumerate(batch):
            vectors[:, column, 0], vectors[:, column, 1:] = position * scale, inverse(rotation)[:, :2]
        vectors = resample(
            (vectors.reshape(-1, 3) @ axes.T).reshape(vectors.shape), source.fps, CONTROL_HZ, blur
        ).swapaxes(0, 1)
        if not table.size:
            table = np.zeros((len(source.skeleton.names), vectors.shape[1], 4, 3))
        rows = [joint for joint, _, _ in batch]
        table[rows, :, 0], table[rows, :, 1:] = vectors[:, :, 0], frame_from(vectors[:, :, 1], vectors[:, :, 2])
    return Posed(source.skeleton, table[:, :, 0].swapaxes(0, 1), table[:, :, 1:].swapaxes(0, 1))


def _copied(body: Body, source: SourceMotion, roles: Roles, conventions: Conventions) -> Array | None:
    """The motion just as it is, if the skeleton is our own."""
    if conventions.rest is None:
        return None
    rest = (source.skeleton.rest - source.skeleton.rest[roles.pelvis]) @ conventions.rest * conventions.scale
    distances = norm((body.t_pose - body.t_pose[0])[:, None] - rest)
    if distances.min(1).max() > 0.002:
        return None
    joints = [roles.pelvis, *distances[1:].argmin(1).tolist()]
    posed = _standardised(source, set(joints), conventions.axes, conventions.scale, 0)
    return body.qpos_from(posed.positions[:, roles.pelvis], posed.rotations[:, joints] @ conventions.rest)


def _oriented(
    body: Body, root: Array, aimed: Array, conventions: Conventions, hints: Hints
) -> tuple[Conventions, tuple[str, ...]]:
    """The conventions with the up axis and tilt that a motion in the file's axes shows; and notes on them."""
    up, notes = (hints.up, ()) if hints.up else find_up_axis(Supports(body, root, aimed), conventions.up)
    conventions = conventions.with_up(up, hints.facing)
    if hints.tilt == "keep" or hints.floor is not None:
        return conventions, notes
    supports = Supports(body, root @ conventions.axes.T, conventions.axes @ aimed)
    levelling, more = find_levelling(supports, forced=hints.tilt == "level", from_camera=up == _CAMERA_UP)
    return conventions if levelling is None else replace(conventions, levelling=levelling), (*notes, *more)


def retarget(source: SourceMotion, body: Body, hints: Hints = NO_HINTS) -> Retargeted:
    frames = len(source.rows)
    picks = np.concatenate([np.arange(min(frames, 16)), np.linspace(1, frames - 1, _SAMPLES).astype(int)])
    picked = source.only(picks).posed()
    opening, sample = (
        Posed(picked.skeleton, picked.positions[rows], picked.rotations[rows])
        for rows in (slice(-_SAMPLES), slice(-_SAMPLES, None))
    )
    roles = find_roles(sample, hints.joints)
    conventions = find_conventions(body, sample, roles, source.usual_axes, hints)
    dropped = int(hints.first_frame == "drop") if hints.first_frame else added_frames(opening, roles, source.fps)
    source = source.only(slice(min(dropped, frames - 2), None))

    ends = {roles.head, *roles.tips.values(), *(limb.end for limb in roles.limbs)}
    posed = _standardised(source, ends, np.eye(3), conventions.scale, _JITTER_FRAMES)
    root, aimed = aim_links(body, posed, roles, conventions.rest)
    if not np.abs(root - root[0]).max() < _FURTHEST:
        raise InputError(f"the performer goes over {_FURTHEST:g} m; positions and bones may be in different units")
    conventions, notes = _oriented(body, root, aimed, conventions, hints)
    root, aimed = root @ conventions.axes.T, conventions.axes @ aimed
    path = None
    if (root_motion := hints.root_motion) != "keep":
        path, more = rebuild_path(Supports(body, root, aimed), forced=root_motion == "rebuild")
        notes += more
    if path is not None:
        root[:, :2] = path

    qpos = _copied(body, source, roles, conventions) if hints.floor is None and path is None else None
    if qpos is not None and is_planted(body, qpos):
        aimed, floor = body.kinematics(qpos)[1], 0.0
    else:
        qpos, floor = plant_feet(body, root, aimed, None if hints.floor is None else hints.floor * conventions.scale)
    # Far from the origin, the networks' single precision would blur the motion.
    origin = np.array([*qpos[0, :2] * (norm(qpos[0, :2]) > _FURTHEST_START), floor])
    qpos[:, :2] -= origin[:2]
    source = replace(source, notes=source.notes + notes)
    assumed = _describe(source, roles, conventions, origin, frames - len(source.rows))
    return Retargeted(qpos, aimed, source, roles, conventions, origin, assumed)


def _describe(source: SourceMotion, roles: Roles, conventions: Conventions, origin: Array, dropped: int) -> str:
    names = [name if name.isprintable() else ascii(name) for name in source.skeleton.names]
    leg, arm = roles.legs["left"], roles.arms["left"]
    facts = [
        f"{source.fps:g} fps",
        f"unit {unit_name(conventions.unit)} (scaled by {conventions.scale / conventions.unit:.2f} to our legs)",
        f"up {conventions.up}",
        f"facing {conventions.facing}",
        f"floor at {round(origin[2] / conventions.scale, 2) + 0:g}",
        f"rest pose {conventions.rest_name}",
        *[f"dropped an added T-pose ({dropped} {'frames' if dropped > 1 else 'frame'})"] * bool(dropped),
        *["moved to the origin"] * bool(origin[:2].any()),
        *source.notes,
    ]
    limbs = (
        " > ".join(names[joint][:40] or "(tip)" for joint in (limb.upper, limb.middle, limb.end)) for limb in (leg, arm)
    )
    return f"{', '.join(facts)}\nhead {names[roles.head][:40]}; left leg {next(limbs)}; left arm {next(limbs)}"
