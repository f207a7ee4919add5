"""Cuts, moves and joins motions, which are `qpos` [T, nq] at the control rate."""

import cmath

import numpy as np

from maskmime.body import Body
from maskmime.geometry.easing import smoothstep
from maskmime.geometry.rotations import Array, about_axis, heading, matrix_to_quat, rotate, slerp
from maskmime.motion.legs import leg_links, move_feet


def facing_of(body: Body, pose: Array) -> float:
    return float(heading(body.local_rotations(pose)[0]))


def carried(body: Body, qpos: Array, origin: complex, turn: float, to: complex, rise: float = 0) -> Array:
    """The motion turned about `origin`, which is then moved to `to`."""
    shift = to - origin * cmath.rect(1, turn)
    return body.placed(qpos, about_axis(2, turn), np.array([shift.real, shift.imag, rise]))


def blended(body: Body, first: Array, second: Array, share: Array) -> Array:
    """Frame by frame, that share [T] of the way from one motion or pose to another."""
    first, second = (np.broadcast_to(qpos, (len(share), qpos.shape[-1])) for qpos in (first, second))
    rotations = slerp(body.local_rotations(first), body.local_rotations(second), share[:, None])
    root = first[:, :3] + (second - first)[:, :3] * share[:, None]
    return np.concatenate([root, matrix_to_quat(rotations).reshape(len(share), -1)], 1)


def ankles_of(body: Body, qpos: Array) -> Array:
    """[2, ..., 3]."""
    return np.moveaxis(body.kinematics(qpos)[0][..., [links[2] for links in leg_links(body)], :], -2, 0)


def with_ankles(body: Body, qpos: Array, ankles: Array) -> Array:
    """The motion with its ankles moved to these places [2, T, 3]."""
    return move_feet(body, qpos, np.zeros((len(qpos), 3)), ankles - ankles_of(body, qpos))


def from_standing(body: Body, qpos: Array, fade: int) -> Array:
    """A motion that now begins and ends standing at ease at the origin, on the same footprints."""
    share = np.linspace(0, 1, len(qpos))
    ends, at_ease = ankles_of(body, qpos[[0, -1]]), ankles_of(body, body.standing)
    middles = (ends.mean(0) - at_ease.mean(0))[:, :2] @ [1, 1j]
    facings = np.unwrap([facing_of(body, pose) for pose in qpos[[0, -1]]])
    qpos = np.array(
        [
            carried(body, pose, middles[0] + (middles[1] - middles[0]) * part, -np.interp(part, [0, 1], facings), 0j)
            for pose, part in zip(qpos, share, strict=True)
        ]
    )
    ankles = ankles_of(body, qpos)
    misplaced = (at_ease[:, None] - ankles[:, [0, -1]]) * [1, 1, 0]
    ankles = ankles + misplaced[:, :1] + np.diff(misplaced, axis=1) * share[:, None]
    frames = np.arange(len(qpos))
    inside = smoothstep(np.minimum(frames, frames[::-1]), 0, fade)
    ankles = at_ease[:, None] + (ankles - at_ease[:, None]) * inside[:, None]
    return with_ankles(body, blended(body, body.standing, qpos, inside), ankles)


def looped(body: Body, qpos: Array) -> Array:
    """One cycle [T - 1] about the origin, with the gap between the first pose and the last spread over it."""
    share = np.linspace(0, 1, len(qpos))
    facings, places = np.unwrap(heading(body.local_rotations(qpos)[:, 0])), qpos[:, :2] @ [1, 1j]
    trend, drift = ((values[-1] - values[0]) * (share - 0.5) + values.mean() for values in (facings, places))
    qpos = np.array([carried(body, *row, 0j) for row in zip(qpos, drift, -trend, strict=True)])
    quats = qpos[:, body.quat_address]
    quats *= np.sign((quats * quats[len(quats) // 2]).sum(-1, keepdims=True))
    quats -= (quats[-1] - quats[0]) * (share - 0.5)[:, None, None]
    qpos[:, body.quat_address] = quats / np.linalg.norm(quats, axis=-1, keepdims=True)
    qpos[:, 2] -= (qpos[-1, 2] - qpos[0, 2]) * (share - 0.5)
    return qpos[:-1]


def underside(body: Body, qpos: Array) -> Array:
    """The height of the body's lowest point [...]."""
    positions, rotations = body.kinematics(qpos)
    soles = [(body.index(name), point) for name, sole in body.soles.items() for point in sole]
    lowest = np.min([positions[..., i, 2] + rotate(rotations[..., i, :, :], point)[..., 2] for i, point in soles], 0)
    return np.asarray(np.minimum(lowest, (positions[..., 2] - body.radii).min(-1)))
