"""Finds the humanoid's named links on a robot's model, from the `parts` of its body file."""

import mujoco
import numpy as np

from maskmime.body.humanoid import humanoid
from maskmime.body.mechanics import Marker, colliders, surface
from maskmime.document import Node
from maskmime.geometry.rotations import Array

MIRROR = np.array([1, -1, 1])
SYMMETRY = 0.02
"""Metres by which the two sides may differ."""
_SOLE_DEPTH = 0.012
_ROLES = {
    "torso": (("spine3", "head"), ("spine1", "spine2", "neck")),
    "leg": (("hip", "knee", "ankle"), ()),
    "arm": (("shoulder", "elbow", "hand"), ("collar", "wrist")),
}
"""For each kind of part, those that must be given and those that may be."""
PARTS = ("torso", "left_leg", "right_leg", "left_arm", "right_arm")


def _marker(model: mujoco.MjModel, posed: mujoco.MjData, node: Node) -> Marker:
    fields = node.fields(("link", "offset"), ["link"]) if isinstance(node.value, dict) else {"link": node}
    name = fields["link"].text()
    known = [model.body(link).name for link in range(1, model.nbody)]
    if name not in known:
        fields["link"].refuse_word("link", name, known)
    link = 1 + known.index(name)
    offset = fields["offset"].numbers(10, 3) if "offset" in fields else [0, 0, 0]
    return Marker(link, posed.xpos[link] + posed.xmat[link].reshape(3, 3) @ offset)


def sole_of(model: mujoco.MjModel, posed: mujoco.MjData, ankle: Marker, node: Node) -> Array:
    """The heel, and the two front corners [3, 3], from the ankle."""
    if not (geoms := colliders(model, ankle.body)):
        node.fail(f"the ankle's link {model.body(ankle.body).name!r} has no geom that collides; name the foot's link")
    points = np.concatenate(
        [surface(model, g) @ posed.geom_xmat[g].reshape(3, 3).T + posed.geom_xpos[g] for g in geoms]
    )
    points -= ankle.place
    under = points[points[:, 2] < points[:, 2].min() + _SOLE_DEPTH]
    (heel, right, depth), (toe, left, _) = under.min(0), under.max(0)
    if toe - heel < 0.03:
        node.fail("the sole must lie flat in the t_pose, and be at least 3 cm long")
    return np.array([(heel, (left + right) / 2, depth), (toe, left, depth), (toe, right, depth)])


def _between(on: Marker, first: Marker, second: Marker, share: float) -> Marker:
    return Marker(on.body, first.place + share * (second.place - first.place))


def find_markers(model: mujoco.MjModel, posed: mujoco.MjData, node: Node) -> tuple[dict[str, Marker], dict[str, Array]]:
    """Every named link, in the humanoid's order, and the soles. The root is at the origin."""
    parts = node.fields(PARTS, PARTS, "part")
    found = {"pelvis": Marker(int(model.jnt_bodyid[0]), np.zeros(3))}
    for part, entry in parts.items():
        side, _, kind = part.rpartition("_")
        needed, optional = _ROLES[kind]
        for role, given in entry.fields((*needed, *optional), needed, "joint").items():
            found[f"{side}_{role}".lstrip("_")] = _marker(model, posed, given)
    pelvis = found["pelvis"]
    chest = found["spine3"]
    soles = {}
    found.setdefault("spine1", _between(chest, pelvis, chest, 1 / 3))
    found.setdefault("spine2", _between(chest, found["spine1"], chest, 1 / 2))
    found.setdefault("neck", _between(chest, chest, found["head"], 0.7))
    for side in ("left", "right"):
        shoulder, elbow, hand, ankle = (found[f"{side}_{role}"] for role in ("shoulder", "elbow", "hand", "ankle"))
        found.setdefault(f"{side}_collar", _between(chest, chest, shoulder, 1 / 2))
        found.setdefault(f"{side}_wrist", _between(hand, elbow, hand, 3 / 4))
        sole = soles[f"{side}_ankle"] = sole_of(model, posed, ankle, parts[f"{side}_leg"])
        tip = sole[1:].mean(0)
        ball = tip * [0.7, 1, 0.6]
        found[f"{side}_foot"] = Marker(ankle.body, ankle.place + ball)
        soles[f"{side}_foot"] = (tip - ball)[None]
    markers = {name: found[name] for name in humanoid().names}
    _check(model, markers, node)
    return markers, soles


def hangs_from(model: mujoco.MjModel, link: int, above: int) -> bool:
    while link > above:
        link = int(model.body_parentid[link])
    return link == above


def _check(model: mujoco.MjModel, markers: dict[str, Marker], node: Node) -> None:
    figure = humanoid()
    for name, parent, twin in zip(figure.names[1:], figure.parents[1:], figure.mirror_map[1:], strict=True):
        above = figure.names[parent]
        other = figure.names[twin]
        if not hangs_from(model, markers[name].body, markers[above].body):
            node.fail(f"the link of {name} must be that of {above}, or hang from it")
        if np.abs(markers[name].place - MIRROR * markers[other].place).max() > SYMMETRY:
            node.fail(f"{name} must mirror {other} about the XZ plane; the robot must face +X, with Z up")
    for side, sign in (("left", 1), ("right", -1)):
        for first, second, way, words in (
            ("hip", "ankle", (0, 0, -1), "straight down"),
            ("shoulder", "elbow", (0, sign, 0), f"to the {side}"),
            ("elbow", "hand", (0, sign, 0), f"to the {side}"),
        ):
            line = markers[f"{side}_{second}"].place - markers[f"{side}_{first}"].place
            if line @ way <= 0.9 * np.linalg.norm(line):
                node.fail(f"in the t_pose, {side}_{first} to {side}_{second} must point {words}; correct either")
