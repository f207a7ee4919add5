"""The built-in humanoid: 1.75 m, 69 kg, 24 links on ball joints, in a T-pose at zero.

Segment masses follow the usual shares of body mass (trunk 43%, thigh 12.5%, shank 4.5%, foot 1.6%, upper arm 2.8%,
forearm 1.6%, hand 0.6%, head and neck 8%). A change to any figure here voids trained weights.
"""

from dataclasses import dataclass, replace
from functools import cache
from itertools import product

import mujoco
import numpy as np

from maskmime.body.model import PHYSICS_HZ, Body
from maskmime.body.specs import BODY_RGBA, LEG_CONTACT, LINK_CONTACT, add_servo, rounded, to_sections
from maskmime.geometry.rotations import Array, matrix_to_quat, rotvec_to_matrix, unit

Vector = tuple[float, float, float]

DAMPING_TIME = 0.06
ANKLE_HEIGHT = 0.075
HEEL = -0.06
BALL = 0.135
TOE_LENGTH = 0.06
HALF_FOOT = 0.043
TOE_HEIGHT = 0.02


@dataclass(frozen=True)
class _Link:
    name: str
    parent: str
    offset: Vector
    mass: float
    start: Vector
    end: Vector
    radius: float
    """Of a capsule from `start` to `end`; zero makes those two the corners of a box."""
    stiffness: float = 0
    max_torque: float = 0
    authority: float = 0


_TRUNK = (
    _Link("pelvis", "", (0, 0, 0.975), 9.5, (0, -0.055, -0.03), (0, 0.055, -0.03), 0.095),
    _Link("spine1", "pelvis", (-0.01, 0, 0.12), 5.0, (0.01, -0.04, 0.02), (0.01, 0.04, 0.02), 0.088, 1000, 250, 0.25),
    _Link("spine2", "spine1", (0, 0, 0.085), 5.0, (0.01, -0.045, 0.04), (0.01, 0.045, 0.04), 0.09, 1000, 250, 0.2),
    _Link("spine3", "spine2", (0, 0, 0.085), 8.5, (0.005, -0.05, 0.08), (0.005, 0.05, 0.08), 0.1, 1000, 250, 0.2),
    _Link("neck", "spine3", (-0.01, 0, 0.21), 1.0, (0, 0, -0.01), (0.015, 0, 0.06), 0.044, 200, 50, 0.12),
    _Link("head", "neck", (0.02, 0, 0.09), 4.6, (0.015, 0, 0.06), (0.01, 0, 0.1), 0.087, 150, 40, 0.12),
)
_FOOT_BOX = (HEEL, -HALF_FOOT, -ANKLE_HEIGHT), (BALL, HALF_FOOT, -0.02)
_TOE_BOX = (0, -HALF_FOOT, -TOE_HEIGHT), (TOE_LENGTH, HALF_FOOT, 0.014)
_LEG = (
    _Link("hip", "pelvis", (0, 0.09, -0.08), 8.75, (0, 0.005, -0.06), (0, 0, -0.34), 0.056, 700, 300, 0.5),
    _Link("knee", "hip", (0, 0, -0.4), 3.15, (0, 0, -0.03), (0, 0, -0.37), 0.043, 700, 300, 0.5),
    _Link("ankle", "knee", (0, 0, -0.42), 0.9, *_FOOT_BOX, 0, 400, 200, 0.5),
    _Link("foot", "ankle", (BALL, 0, TOE_HEIGHT - ANKLE_HEIGHT), 0.22, *_TOE_BOX, 0, 80, 30, 0.25),
)
_ARM = (
    _Link("collar", "spine3", (-0.01, 0.07, 0.145), 1.05, (0, 0.01, 0), (0, 0.09, 0.01), 0.048, 500, 120, 0.12),
    _Link("shoulder", "collar", (0, 0.11, 0.01), 1.95, (0, 0.02, 0), (0, 0.25, 0), 0.042, 350, 100, 0.25),
    _Link("elbow", "shoulder", (0, 0.28, 0), 1.12, (0, 0.02, 0), (0, 0.22, 0), 0.034, 250, 70, 0.2),
    _Link("wrist", "elbow", (0, 0.245, 0), 0.28, (0, 0.025, 0), (0, 0.065, 0), 0.029, 60, 20, 0.12),
    _Link("hand", "wrist", (0, 0.085, 0), 0.14, (0, 0.01, 0), (0, 0.06, 0), 0.023, 30, 8, 0.12),
)
_SIDES = {"left": 1, "right": -1}

# A ball joint has only a cone limit, so each knee and elbow has a ligament: a slack tendon from a point beside the
# joint, on the side that it bends to, to a point on the lower bone's axis. It tightens just past straight.
_BENDS_TOWARDS = {"knee": (-1, 0, 0), "elbow": (1, 0, 0)}
_LIGAMENT_ARM = 0.2
_OVERSTRETCH = np.radians(2)
_FOREARM = ("elbow", "wrist", "hand")
_MET_BY_ARMS = ("pelvis", "spine1", "spine2", "spine3", "head", "left_hip", "right_hip")
_HIDDEN_GROUP = 5
_DIGITS = 6

# The names that the humanoid retargeters of MotionBuilder, Unity and Mixamo know.
_RIG_NAMES = {
    "pelvis": "Hips", "spine1": "Spine", "spine2": "Spine1", "spine3": "Spine2", "neck": "Neck", "head": "Head",
    "hip": "UpLeg", "knee": "Leg", "ankle": "Foot", "foot": "ToeBase",
    "collar": "Shoulder", "shoulder": "Arm", "elbow": "ForeArm", "wrist": "Hand", "hand": "HandMiddle1",
}  # fmt: skip

# Rotation vectors of the left side and the trunk when standing at ease.
_AT_EASE = {
    "hip": (0.02, -0.06, 0.08),
    "knee": (0, 0.16, 0),
    "ankle": (-0.025, -0.1, 0),
    "shoulder": (-1.4, 0.06, 0.06),
    "elbow": (0, 0, -0.35),
}

_CROUCH = {
    "pelvis": 0.9, "spine1": 0.35, "spine2": 0.25, "neck": -0.4, "head": -0.4, "hip": -1.8, "knee": 1.4, "ankle": -0.5,
}  # fmt: skip


def _on_side(link: _Link, side: str) -> _Link:
    def flip(v: Vector) -> Vector:
        return v[0], v[1] * _SIDES[side], v[2]

    central = any(link.parent == trunk.name for trunk in _TRUNK)
    parent = link.parent if central else f"{side}_{link.parent}"
    name = f"{side}_{link.name}"
    return replace(link, name=name, parent=parent, offset=flip(link.offset), start=flip(link.start), end=flip(link.end))


def _add_geom(body: mujoco.MjsBody, link: _Link) -> None:
    side, _, role = link.name.partition("_")
    contact = LEG_CONTACT[side] if any(role == leg.name for leg in _LEG) else LINK_CONTACT
    geom = body.add_geom(name=link.name, mass=link.mass, rgba=BODY_RGBA, **contact)
    if link.radius:
        geom.type = mujoco.mjtGeom.mjGEOM_CAPSULE
        geom.fromto = rounded([*link.start, *link.end])
        geom.size[0] = link.radius
    else:
        geom.type = mujoco.mjtGeom.mjGEOM_BOX
        geom.pos = rounded(np.add(link.start, link.end) / 2)
        geom.size = rounded(np.abs(np.subtract(link.end, link.start)) / 2)


def _add_ligament(spec: mujoco.MjSpec, link: _Link, towards: Vector) -> None:
    taut = 2 * _LIGAMENT_ARM * np.sin((np.pi / 2 + _OVERSTRETCH) / 2)
    ligament = spec.add_tendon(name=link.name, limited=True, range=rounded([0, taut], _DIGITS), group=_HIDDEN_GROUP)
    ligament.solimp_limit[:3] = 0.99, 0.999, 0.001
    for end, owner, place in (
        ("upper", link.parent, np.add(link.offset, np.multiply(towards, _LIGAMENT_ARM))),
        ("lower", link.name, unit(np.array(link.end)) * _LIGAMENT_ARM),
    ):
        spec.body(owner).add_site(name=f"{link.name}_{end}", pos=rounded(place), group=_HIDDEN_GROUP)
        ligament.wrap_site(f"{link.name}_{end}")


def _add_arm_contacts(spec: mujoco.MjSpec) -> None:
    """Forearms and hands meet the trunk, the head, the thighs and each other. With no friction, they do not snag."""
    left, right = ([f"{side}_{role}" for role in _FOREARM] for side in _SIDES)
    for arm, other in (*product(left + right, _MET_BY_ARMS), *product(left, right)):
        spec.add_pair(geomname1=arm, geomname2=other, condim=1)


def _spec(links: list[_Link]) -> mujoco.MjSpec:
    spec = mujoco.MjSpec()
    for link in links:
        body = spec.body(link.parent or "world").add_body(name=link.name, pos=rounded(link.offset))
        _add_geom(body, link)
        if not link.parent:
            body.add_freejoint()
            continue
        damping = link.stiffness * DAMPING_TIME
        # Adding timestep * kd to the armature makes the PD damping implicit where the contact solver sees it.
        (armature,) = rounded([0.01 + damping / PHYSICS_HZ], _DIGITS)
        body.add_joint(name=link.name, type=mujoco.mjtJoint.mjJNT_BALL, armature=armature)
        for axis, gear in zip("xyz", np.eye(3, 6), strict=True):
            add_servo(spec, f"{link.name}_{axis}", link.name, (link.stiffness, damping, link.max_torque), gear=gear)
    for role, towards in _BENDS_TOWARDS.items():
        for link in links:
            if link.name.endswith(role):
                _add_ligament(spec, link, towards)
    _add_arm_contacts(spec)
    return spec


def _at_ease(links: list[_Link], height: float, pitch: float) -> Array:
    rotvecs = np.zeros((len(links), 3))
    rotvecs[0, 1] = pitch
    for rotvec, link in zip(rotvecs, links, strict=True):
        side, _, role = link.name.partition("_")
        if role in _AT_EASE:
            rotvec[:] = np.multiply(_AT_EASE[role], (_SIDES[side], 1, _SIDES[side]))
    return np.concatenate([[0, 0, height], matrix_to_quat(rotvec_to_matrix(rotvecs)).ravel()])


def _rig_name(name: str) -> str:
    side, _, role = name.rpartition("_")
    return side.capitalize() + _RIG_NAMES[role]


def _parts() -> dict[str, tuple[str, ...]]:
    parts = {"torso": tuple(link.name for link in _TRUNK[1:])}
    for name, limb in (("arm", _ARM), ("leg", _LEG)):
        parts |= {f"{side}_{name}": tuple(f"{side}_{link.name}" for link in limb) for side in _SIDES}
        parts[f"{name}s"] = parts[f"left_{name}"] + parts[f"right_{name}"]
    return parts


@cache
def humanoid() -> Body:
    legs, arms = ([_on_side(link, side) for side in _SIDES for link in limb] for limb in (_LEG, _ARM))
    links = [_TRUNK[0], *legs, *_TRUNK[1:], *arms]
    sole = np.array([(HEEL, 0, -ANKLE_HEIGHT), (BALL, HALF_FOOT, -ANKLE_HEIGHT), (BALL, -HALF_FOOT, -ANKLE_HEIGHT)])
    toe = np.array([(TOE_LENGTH, 0, -TOE_HEIGHT)])
    links_xml, drives_xml = to_sections(_spec(links))
    return Body(
        name="humanoid",
        links_xml=links_xml,
        drives_xml=drives_xml,
        joint_sets={
            "full": tuple(link.name for link in links),
            "vr": ("head", "left_hand", "right_hand"),
            "pelvis": ("pelvis",),
            "head": ("head",),
            "hands": ("left_hand", "right_hand"),
            "feet": ("left_ankle", "right_ankle"),
        },
        parts=_parts(),
        rig_names=tuple(_rig_name(link.name) for link in links),
        soles={"left_ankle": sole, "left_foot": toe, "right_ankle": sole, "right_foot": toe},
        standing=_at_ease(links, 0.9722, 0),
        lying=_at_ease(links, 0.11, -np.pi / 2),
        crouch=np.ravel([(0, _CROUCH.get(link.name.rpartition("_")[2], 0), 0) for link in links]),
        authority=np.repeat([link.authority for link in links[1:]], 3),
        damping_time=DAMPING_TIME,
    )
