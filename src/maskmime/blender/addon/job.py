"""One press of a button, from reading the armature to its new action, in steps that are short enough not to be felt."""

import time
from collections.abc import Callable, Generator, Iterable, Mapping
from contextlib import closing
from typing import Any

import bpy
import numpy as np

from . import actions, controls
from .armature import describe, sample, stand_in
from .child import JobError, simulate

EDITS = ("inbetween", "clean_up")
"""The tasks that start from the current action."""
MAX_SECONDS = 600
_RATE = 30
_STEP_SECONDS = 0.2
_FAITHFUL = 0.03
"""Metres, at a person's size, that constraints may keep a joint from its simulated place without a warning."""

Steps = Generator[str, None, str]
"""Yields what it is doing, and returns the report."""


def curve_points(curve: Any) -> Any:
    """[N, 3]: a curve object's one spline in the world, in its own direction."""
    if not curve:
        raise JobError("choose a curve to follow")
    if len(curve.data.splines) != 1:
        raise JobError(f"{curve.name} has {len(curve.data.splines)} splines; give it just one")
    bare = bpy.data.objects.new("maskmime", curve.data.copy())
    data = bare.data
    try:
        data.dimensions, data.bevel_mode = "3D", "ROUND"
        data.bevel_depth = data.extrude = data.offset = 0
        points = [curve.matrix_world @ vertex.co for vertex in bare.to_mesh().vertices]
    finally:
        bpy.data.objects.remove(bare)
        bpy.data.curves.remove(data)
    if len(points) < 2:
        raise JobError(f"{curve.name} needs at least two points")
    return np.array(points + points[:1] * curve.data.splines[0].use_cyclic_u)


def _frames(armature: Any, scene: Any, task: str, fps: float) -> Any:
    """The frames at which the armature is sampled."""
    if task not in EDITS:
        return np.array([float(scene.frame_start)])
    keys = np.array(sorted(set().union(*actions.key_frames(armature).values())))
    if len(keys) < 2:
        raise JobError(f"{armature.name} needs a current action with keys on at least two frames")
    seconds = (keys[-1] - keys[0]) / fps
    if seconds > MAX_SECONDS:
        raise JobError(f"the action is past the limit of {MAX_SECONDS} s; split it")
    return keys if task == "inbetween" else keys[0] + np.arange(max(2, round(seconds * _RATE) + 1)) * fps / _RATE


def _keyed(armature: Any, names: list[str], frames: Any) -> Any:
    """[K, J]: whether anything that moves each bone has a key on each frame."""
    keys = actions.key_frames(armature)
    sources = (controls.influences(armature, [name]) | {""} for name in names)
    return np.array([np.isin(frames, list(set().union(*(keys.get(one, ()) for one in own)))) for own in sources]).T


def _in_steps(doing: str, count: int, work: Callable[[int], Any]) -> Generator[str, None, list[Any]]:
    """Gather `count` items, a few at a time, from generators that each start at a given item."""
    done: list[Any] = []
    while len(done) < count:
        yield f"{doing} {len(done) / count:.0%}"
        with closing(work(len(done))) as items:
            deadline = None
            for item in items:
                done.append(item)
                deadline = deadline or time.monotonic() + _STEP_SECONDS
                if time.monotonic() > deadline:
                    break
    return done


def _gap_note(names: Iterable[str], gaps: Any) -> list[str]:
    gap, name = max(zip(gaps.max(0), names, strict=True))
    return [f"the rig's constraints keep {name} up to {100 * gap:.0f} cm from the simulated motion"] * int(
        gap > _FAITHFUL
    )


def _check(armature: Any) -> None:
    if not armature.data.bones:
        raise JobError(f"{armature.name} has no bones")
    if armature.data.pose_position == "REST":
        raise JobError(f"{armature.name} is shown in its rest position; switch it to Pose Position")
    if armature.animation_data and armature.animation_data.use_tweak_mode:
        raise JobError("stop editing the NLA strip first")
    if armature.matrix_world.determinant() <= 0:
        raise JobError(f"{armature.name} is mirrored or flattened; apply its scale")


def run(name: str, scene: Any, python: str, settings: Mapping[str, Any], title: str) -> Steps:
    """The armature goes by its name, since an undo between two steps makes objects anew."""

    def armature() -> Any:
        if not (found := bpy.data.objects.get(name)):
            raise JobError(f"{name} was renamed or deleted")
        return found

    _check(armature())
    task, fps = settings["task"], scene.render.fps / scene.render.fps_base
    source = getattr(actions.current_action(armature()), "name", None)
    frames = _frames(armature(), scene, task, fps)
    with stand_in(armature()) as copy:
        first = copy.evaluated(frames[0])
        placement, own_place = first.matrix_world.copy(), first.matrix_basis.copy()
    arrays = describe(armature(), placement) | {"frames": frames}
    names = arrays["names"].tolist()
    arrays |= {"keyed": _keyed(armature(), names, frames)} if task == "inbetween" else {}
    arrays |= {"curve": curve_points(scene.maskmime.curve)} if task == "curve" else {}
    poses = yield from _in_steps("Reading", len(frames), lambda at: sample(armature(), names, placement, frames[at:]))
    result, poses = yield from simulate(
        python, {**settings, "fps": fps}, arrays | {"poses": np.array(poses, np.float32)}
    )

    def check_unchanged() -> None:
        if not all(bone in armature().data.bones for bone in names):
            raise JobError(f"the bones of {name} were changed meanwhile; try again")
        if task in EDITS and getattr(actions.current_action(armature()), "name", None) != source:
            raise JobError(f"{source} is no longer the current action; try again")
        _check(armature())

    check_unchanged()
    changes = dict(
        zip(result["bones"], (np.linalg.inv(placement) @ poses @ np.array(placement)).swapaxes(0, 1), strict=True)
    )
    driven = [bone for bone in changes if task not in EDITS or bone not in result["fingers"]]
    carriers = controls.find_controls(armature(), driven, result["roles"])
    wanted = {bone: changes[carrier] @ armature().data.bones[bone].matrix_local for bone, carrier in carriers.items()}
    held = controls.influences(armature(), [*driven, *carriers]) - carriers.keys()
    joints = [bone for role, bone in result["roles"].items() if role != "root" and bone in changes]
    solver = controls.Solver(armature(), wanted, held, joints)
    solved = yield from _in_steps("Keying", len(poses), lambda at: solver.solve(armature(), at))

    check_unchanged()
    item = armature()
    heads = np.stack([changes[bone][:, :3] @ item.data.bones[bone].head_local.to_4d() for bone in joints], 1)
    gaps = np.linalg.norm((np.array([at for _, at in solved]) - heads) @ np.array(placement)[:3, :3].T, axis=2)
    report = "\n".join([result["report"], *_gap_note(joints, gaps / result["scale"])])
    animated, rest = actions.curves_by_bone(item), type(placement)()
    bases = {bone: [own[bone] for own, _ in solved] for bone in carriers}
    bases |= {bone: [rest] for bone in held if bone in animated or item.pose.bones[bone].matrix_basis != rest}
    bases |= {"": [own_place]} if "" in animated else {}
    action = actions.begin_action(item, title, bases if task in EDITS else None)
    actions.write_keys(item, float(frames[0]), bases)
    action.use_frame_range = False
    action[actions.REPORT] = f"{report}\n{result['matched']}"
    return report
