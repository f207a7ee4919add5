"""Made-up motions, for what captures show badly or not at all: rising from the floor, and lying down on a sofa.

They are targets for training, which finds the forces. Each is a few side views of the body, joined by curves.
"""

from typing import NamedTuple

import numpy as np
from scipy.interpolate import PchipInterpolator

from maskmime.body import CONTROL_HZ, Body
from maskmime.geometry.easing import smoothstep
from maskmime.geometry.kinematics import middle_joint
from maskmime.geometry.rotations import Array, about_axis, cross, frame_from, inverse, norm, unit
from maskmime.motion.editing import blended
from maskmime.motion.legs import bend_leg, leg_links


class _View(NamedTuple):
    """Places are x and z in metres; angles are radians, forwards."""

    seconds: float
    pelvis: tuple[float, float]
    pitch: float
    curl: float
    """Of the spine."""
    ankle: tuple[float, float]
    foot: float
    wrist: tuple[float, float]
    splay: float = 0
    """Of the knees."""
    breadth: float = 1
    """Of the stance, the hands and the elbows, beside the usual."""


_FROM_THE_BACK = (
    _View(0.0, (0, 0.1), -1.57, 0.1, (0.88, 0.075), -1.0, (0.06, 0.04)),
    _View(0.4, (0, 0.11), -1.25, 0.75, (0.86, 0.075), -0.9, (-0.08, 0.04)),
    _View(0.8, (0.02, 0.125), -0.55, 0.7, (0.72, 0.08), -0.5, (-0.12, 0.05), 0.1),
    _View(1.3, (0.04, 0.125), -0.3, 0.8, (0.3, 0.075), 0, (0.12, 0.14), 0.3),
    _View(1.65, (0.08, 0.2), 0.3, 0.85, (0.28, 0.075), 0, (0.8, 0.35), 0.4),
    _View(2.1, (0.1, 0.5), 0.65, 0.45, (0.28, 0.075), 0, (0.7, 0.45), 0.25),
    _View(2.8, (0.29, 0.97), 0, 0, (0.28, 0.075), 0, (0.3, 0.91)),
)
_FROM_THE_FRONT = (
    _View(0.0, (0, 0.11), 1.57, -0.1, (-0.88, 0.16), 1.35, (0.33, 0.04)),
    _View(0.5, (-0.22, 0.43), 1.3, 0.1, (-0.87, 0.16), 1.35, (0.33, 0.04)),
    _View(0.85, (-0.6, 0.41), 1.05, 0.3, (-0.87, 0.16), 1.35, (-0.02, 0.1)),
    _View(1.1, (-0.7, 0.38), 1.0, 0.55, (-0.87, 0.16), 1.35, (-0.32, 0.04), 0.05),
    _View(1.5, (-1.0, 0.45), 0.95, 0.6, (-1.0, 0.13), 0.5, (-0.48, 0.08), 0.2),
    _View(1.9, (-1.2, 0.55), 0.7, 0.4, (-1.05, 0.075), 0, (-0.68, 0.42), 0.2),
    _View(2.55, (-1.04, 0.97), 0, 0, (-1.05, 0.075), 0, (-1.03, 0.91)),
)
_CURLED = _View(0, (0, 1), 0, 0.15, (0.04, 0.27), 0.7, (0.33, 1.45), breadth=0.45)
_ANKLES_APART, _WRISTS_APART = 0.13, 0.27
_X, _Y, _Z = np.eye(3)


def _flat(view: _View) -> list[float]:
    return [*view.pelvis, view.pitch, view.curl, *view.ankle, view.foot, *view.wrist, view.splay, view.breadth]


def _bend_arm(
    body: Body, links: list[int], sign: int, flare: Array, goal: Array, positions: Array, rotations: Array
) -> None:
    collar, shoulder, elbow, wrist, hand = links
    start, chest = positions[:, shoulder], rotations[:, collar]
    upper, lower = norm(body.offsets[[elbow, wrist]])
    end = start + unit(goal - start) * np.minimum(norm(goal - start), 0.99 * (upper + lower))[:, None]
    middle = middle_joint(start, end, upper, lower, chest @ (-_X - 0.6 * _Z) + sign * flare[:, None] * _Y)
    axis, at_rest = cross(middle - start, end - middle), inverse(frame_from(sign * _Y, -sign * _Z))
    rotations[:, shoulder] = frame_from(middle - start, axis) @ at_rest
    rotations[:, elbow] = frame_from(end - middle, axis) @ at_rest
    # A hand near the floor lies along it.
    along = unit(end - middle)
    level = unit(along * [1, 1, 0] + 0.3 * sign * _Y)
    along = along + (level - along) * smoothstep(end[:, 2:], 0.25, 0.06)
    rotations[:, wrist] = rotations[:, hand] = frame_from(along, axis) @ at_rest


def _posed(body: Body, rows: Array) -> Array:
    """`qpos` from flattened views [T, 11]."""
    x, z, pitch, curl, ankle_x, ankle_z, foot, wrist_x, wrist_z, splay, breadth = rows.T
    spine, zero = body.indices(*body.parts["torso"][:3]), np.zeros(len(rows))
    bent = body.ancestry[:, spine].mean(1)
    rotations, root = about_axis(1, pitch[:, None] + curl[:, None] * bent), np.column_stack([x, zero, z])
    positions = body.positions_from(root, rotations)
    for sign, legs, arm in zip((1, -1), leg_links(body), ("left_arm", "right_arm"), strict=True):
        rotations[:, legs[0]] = about_axis(2, sign * 0.6 * splay) @ about_axis(0, -sign * 0.7 * splay)
        bend_leg(body, legs, np.column_stack([ankle_x, sign * breadth * _ANKLES_APART, ankle_z]), positions, rotations)
        rotations[:, legs[2]] = about_axis(2, sign * 0.6 * splay) @ about_axis(1, foot)
        rotations[:, legs[3]] = rotations[:, legs[2]] @ about_axis(
            1, -foot.clip(0, 1.1) * smoothstep(ankle_z, 0.25, 0.18)
        )
        wrist = np.column_stack([wrist_x, sign * breadth * _WRISTS_APART, wrist_z])
        _bend_arm(body, body.indices(*body.parts[arm]), sign, breadth - 0.45, wrist, positions, rotations)
    return body.qpos_from(root, rotations)


def get_up_keyframes(body: Body) -> list[Array]:
    """Ways up from the back and from the front, and the same after rolling over from either side."""
    motions = []
    for views in (_FROM_THE_BACK, _FROM_THE_FRONT):
        times = np.arange(round(views[-1].seconds * CONTROL_HZ) + 6) / CONTROL_HZ
        curve = PchipInterpolator([view.seconds for view in views], [_flat(view) for view in views])
        qpos = _posed(body, curve(times.clip(max=views[-1].seconds)))
        standing = body.placed(body.standing, np.eye(3), qpos[-1, :3] * [1, 1, 0])
        qpos = blended(body, qpos, standing, smoothstep(times, times[-1] - 0.5, times[-1] - 0.1))
        motions.append(qpos)
        for sign in (1, -1):
            angles = sign * np.linspace(1.5, 0, 14, endpoint=False)
            roll = np.array([body.placed(qpos[0], about_axis(0, angle), np.zeros(3)) for angle in angles])
            roll[:, :3] = qpos[0, :3] - 0.14 * angles[:, None] * _Y
            roll[:, 2] += 0.07 * np.abs(np.sin(angles))
            motions.append(np.concatenate([roll, qpos]))
    return motions


def reclining(body: Body, seated: Array, top: float) -> Array:
    """From a pose that faces +X on a sofa whose surface is at `top`, tip over to lie on the left side."""
    # Everything leans to the backrest, since the way to fail is to roll off the front.
    on_its_side = about_axis(2, 0.15) @ about_axis(1, -0.2) @ about_axis(0, -np.pi / 2)
    lying = body.placed(_posed(body, np.array([_flat(_CURLED)]))[0], on_its_side, np.zeros(3))
    lying[:3] = seated[0] - 0.17, seated[1] + 0.14, top + 0.16
    frames = np.arange(52)
    qpos = blended(body, seated, lying, smoothstep(frames, -6, 48))
    # The legs straighten only once they are above the seat's edge.
    late = blended(body, seated, lying, smoothstep(frames, 24, 50))
    legs = body.quat_address[body.indices(*body.parts["legs"])]
    qpos[:, legs] = late[:, legs]
    midway = np.sin(np.pi * frames / 48).clip(min=0)
    qpos[:, 2] += 0.035 * midway
    rotations = body.kinematics(qpos)[1]
    trunk = np.setdiff1d(np.arange(len(body.names)), body.indices(*body.parts["legs"]))
    rotations[:, trunk] = about_axis(1, -0.3 * midway)[:, None] @ rotations[:, trunk]
    return body.qpos_from(qpos[:, :3], rotations)
