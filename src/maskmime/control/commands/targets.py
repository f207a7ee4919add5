"""What a goal can name in place of a point: an object, or another character's joint."""

from typing import NamedTuple

import numpy as np

from maskmime.control.commands.measuring import SimulatedMotion
from maskmime.control.commands.reading import MAX_METRES, ReadContext
from maskmime.control.commands.surroundings import Surroundings
from maskmime.document import Node, from_data, plain
from maskmime.geometry.rotations import Array
from maskmime.world.objects import RigidObject


class JointOf(NamedTuple):
    """One joint of another character."""

    character: int
    link: int


Referent = Array | RigidObject | JointOf
"""A point in the world, or what gives one."""


def names_joint(node: Node) -> bool:
    return isinstance(node.value, str | dict)


def read_joint_of(node: Node, context: ReadContext) -> JointOf:
    """From `guard.right_hand`, or `{character: guard, joint: right_hand}`. The name alone is its head."""
    names = context.world.characters
    if isinstance(node.value, dict):
        fields = node.fields(("character", "joint"), ["character"])
        name, joint = fields["character"], fields.get("joint", from_data("head", ""))
    else:
        whole = node.label()
        first, _, second = (whole, "", "head") if whole in names or "." not in whole else whole.rpartition(".")
        name, joint = (Node(word, node.origin, node.path) for word in (first, second))
    if not (others := [other for who, other in enumerate(names) if who != context.who]):
        node.fail("expected a point, such as [2, 0, 1.2]; there is no other character to name")
    character = names.index(name.choice("character", others))
    return JointOf(character, context.body.index(joint.choice("joint", context.body.names)))


def read_referent(node: Node, context: ReadContext) -> Referent:
    """From a point, with its height above the ground; an object's name; or as `read_joint_of` reads."""
    world = context.world
    if isinstance(node.value, list):
        x, y, z = [*node.numbers(MAX_METRES, 2, 3), 0][:3]
        return np.array([x, y, z + float(world.terrain.height(complex(x, y)))])
    if isinstance(node.value, dict) or plain(str(node.value)).rpartition(".")[0] in world.characters:
        return read_joint_of(node, context)
    objects = {thing.name: thing for thing in world.objects}
    others = [other for who, other in enumerate(world.characters) if who != context.who]
    if not (known := [*objects, *context.seats, *others]):
        node.fail("expected a point, such as [2, 0, 1.2]; there is no object or other character to name")
    name = node.choice("object or character", known)
    if seat := context.seats.get(name):
        return np.array([seat.position.real, seat.position.imag, seat.ground + seat.height])
    return objects.get(name) or read_joint_of(node, context)


def locate(referent: Referent, surroundings: Surroundings) -> Array:
    if isinstance(referent, RigidObject):
        return surroundings.pose(referent).position
    return surroundings.joints(referent.character)[referent.link] if isinstance(referent, JointOf) else referent


def trace(referent: Referent, motion: SimulatedMotion, frames: Array) -> Array:
    """[T, 3]: where it was in these frames."""
    body, world = motion.body, motion.world
    if isinstance(referent, JointOf):
        qpos = world.character_qpos(body, motion.qpos[frames])[:, referent.character]
        return body.kinematics(qpos)[0][:, referent.link]
    if isinstance(referent, RigidObject) and referent.mass:
        return world.object_qpos(body, motion.qpos[frames])[:, world.movable.index(referent), :3]
    return np.tile(referent.start.position if isinstance(referent, RigidObject) else referent, (len(frames), 1))
