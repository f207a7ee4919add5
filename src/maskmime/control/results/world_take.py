"""What a take holds of a whole world: its state, its characters, its objects and their grasps."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from maskmime.body import Body
from maskmime.control.commands import Command
from maskmime.control.results.markers import goal_marks
from maskmime.control.results.report import world_report
from maskmime.control.results.take import Take
from maskmime.errors import InputError
from maskmime.files import read_arrays
from maskmime.geometry.rotations import Array, matrix_to_quat, norm
from maskmime.motion.writers.bundle import STEER_MARK, MotionBundle
from maskmime.world import World
from maskmime.world.grasps import Grasp

WORLD_VERSION = 2
"""Of a take whose state holds more than one unnamed character. Any other is written as version 1."""
_POSE_KEYS = [f"{kind}_{what}" for kind in ("object", "character") for what in ("names", "pos", "quat")]


def world_arrays(body: Body, world: World, qpos: Array) -> dict[str, Any]:
    """What a take has besides its first character's poses, given the whole world's `qpos`."""
    arrays: dict[str, Any] = {}
    if world.movable:
        poses = world.object_qpos(body, qpos)
        names = np.array([thing.name for thing in world.movable])
        arrays |= {"object_names": names, "object_pos": poses[..., :3], "object_quat": poses[..., 3:]}
    if world.characters:
        positions, rotations = body.kinematics(world.character_qpos(body, qpos))
        names = np.array(world.characters)
        arrays |= {"character_names": names, "character_pos": positions, "character_quat": matrix_to_quat(rotations)}
    return arrays and arrays | {"format_version": WORLD_VERSION, "qpos": qpos}


def world_take(
    body: Body,
    world: World,
    states: Sequence[Array],
    commands: Sequence[Sequence[Command]],
    pushes: Array | None = None,
    grasps: Sequence[Grasp] = (),
    assumed: str = "",
) -> Take:
    """From the world's `qpos`, `qvel` and `ctrl`, and each character's commands. Pushes are as a `Scene` has them."""
    qpos, qvel, ctrl = states
    first, *others = (goal_marks(own, world.terrain) for own in commands)
    # A video draws steering at the first character's feet.
    marks = np.concatenate([first, *(own[own[:, 0] != STEER_MARK] for own in others)])
    arrays = {"qvel": qvel, "ctrl": ctrl, "mjcf": world.mjcf(body, grasps), "goal_marks": marks}
    if pushes is not None:
        arrays |= {"push": pushes[:, 0], "character_push": pushes} if world.characters else {"push": pushes}
    if grasps:
        steps = np.arange(len(ctrl))
        spans = [(steps >= grasp.start) & (grasp.end is None or steps < grasp.end) for grasp in grasps]
        arrays["eq_active"] = np.stack(spans, 1)
    motion = MotionBundle(body, world.character_qpos(body, qpos)[:, 0], arrays | world_arrays(body, world, qpos))
    return Take(_motion=motion, report=world_report(body, commands, qpos, world), assumed=assumed)


def _check(arrays: Mapping[str, Array], key: str, shape: tuple[int, ...]) -> None:
    values = arrays.get(key, np.zeros(0))
    if not (values.shape == shape and values.dtype.kind == "f" and (np.abs(values) < 1e6).all()):
        raise InputError(f"{key} must be finite numbers of shape {shape}")


def read_world_arrays(path: Path, body: Body, frames: int) -> dict[str, Array]:
    """What `world_take` wrote of other characters, objects and grasps to a take of so many frames."""
    if not (arrays := read_arrays(path, _POSE_KEYS)):
        return {}
    arrays |= read_arrays(path, ("format_version", "qpos", "eq_active", "character_push"))
    objects, characters = (arrays.get(f"{kind}_names", np.zeros(0)) for kind in ("object", "character"))
    size, count = len(body.standing), characters.size or 1
    try:
        _check(arrays, "qpos", (frames, count * size + 7 * objects.size))
        for kind, names, each in (("object", objects, ()), ("character", characters, (len(body.names),))):
            if not any(key.startswith(kind) for key in arrays):
                continue
            if names.ndim != 1 or names.dtype.kind != "U" or not names.size:
                raise InputError(f"{kind}_names must be a list of names")
            _check(arrays, f"{kind}_pos", (frames, names.size, *each, 3))
            _check(arrays, f"{kind}_quat", (frames, names.size, *each, 4))
        turns = arrays["qpos"][:, : count * size].reshape(frames, count, size)[..., body.quat_address]
        if any((np.abs(norm(quats) - 1) > 0.01).any() for quats in (turns, arrays.get("object_quat", turns))):
            raise InputError("it has a quaternion that is not unit")
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    return arrays
