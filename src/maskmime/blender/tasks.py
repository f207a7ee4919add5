"""What the add-on's four buttons ask for, as scenes and clips."""

import json
import sys
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from maskmime.blender.inbetweens import Keys, fill_in
from maskmime.blender.stage import Stage
from maskmime.body import CONTROL_HZ, humanoid
from maskmime.control.offline import animate, track
from maskmime.errors import InputError, PromptWarning, UnstableSimulationError
from maskmime.files import write_arrays, write_bytes
from maskmime.geometry.rotations import Array, norm
from maskmime.motion.editing import underside
from maskmime.motion.game_clips import edit
from maskmime.motion.writers.bundle import MotionBundle
from maskmime.motion.writers.bvh import write_bvh

FORMAT_VERSION = 1
_REFUSED = 3
"""The exit status by which the add-on knows an error of ours from one of Python's."""
_CLOSEST_KEYS = 3
"""Poses that mostly come fewer frames apart than this leave nothing to fill in."""
_ON_FLOOR = 0.06
"""A key pose that is lower than this, in metres, is set on the floor."""
_SAME_END = 0.2
"""Metres. Planting feet that slid, as those of a walk on the spot do, changes the path."""
_SHORTEST_CURVE = 0.2
_SHORTEST_GOAL = 0.1
_ACCELERATION = 1.5
_LEVEL_CURVE = 0.1
_STOPPING_SECONDS = 1


@dataclass(frozen=True)
class Job:
    """What the add-on sent."""

    folder: Path
    settings: Mapping[str, Any]
    arrays: Mapping[str, Array]
    stage: Stage


Outcome = tuple[Array, str]
"""The simulated `qpos`, and its report."""


def _animate(job: Job, **scene: Any) -> Outcome:
    take = animate(scene, seed=job.settings["seed"])
    return take.qpos, str(take.report)


def _sentence(job: Job) -> Outcome:
    return _animate(job, seconds=job.settings["seconds"], goals=[{"text": job.settings["text"]}])


def _paths(places: Array, speed: float) -> list[dict[str, Any]]:
    """Goals along a line of complex places, whose first and last stretches are taken at half the speed."""
    distances = np.concatenate([[0], np.abs(np.diff(places)).cumsum()])
    if (length := distances[-1]) < _SHORTEST_CURVE:
        raise InputError("seen from above, the curve is shorter than a step; make it longer")
    ramp = min(length / 3, max(_SHORTEST_CURVE, speed**2 / (2 * _ACCELERATION)))
    goals, time = [], 0.0
    for (first, last), pace in zip(pairwise((0, ramp, length - ramp, length)), (0.5, 1, 0.5), strict=True):
        line = np.interp([first, *distances[(first < distances) & (distances < last)], last], distances, places)
        end = time + max(_SHORTEST_GOAL, float(last - first) / (pace * speed))
        goals.append({"from": time, "to": end, "path": {"points": np.column_stack([line.real, line.imag]).tolist()}})
        time = end
    return goals


def _curve(job: Job) -> Outcome:
    points = job.stage.points(job.arrays["curve"])
    goals = _paths(points[:, :2] @ [1, 1j], job.settings["speed"])
    x, y = np.subtract(goals[0]["path"]["points"][-1], points[0, :2])
    start = {"position": points[0, :2].tolist(), "facing": float(np.degrees(np.arctan2(y, x)))}
    seconds = goals[-1]["to"]
    if job.settings["manner"].strip():
        goals.append({"to": seconds, "text": job.settings["manner"]})
    qpos, report = _animate(job, seconds=seconds + _STOPPING_SECONDS, start=start, goals=goals)
    return qpos, report + "\nthe curve's heights were not used" * bool(np.ptp(points[:, 2]) > _LEVEL_CURVE)


def _inbetween(job: Job) -> Outcome:
    stage, frames = job.stage, job.arrays["frames"]
    joints = [*stage.rig.bones.roles.values(), *stage.rig.bones.spine]
    moving = np.flatnonzero(job.arrays["keyed"][:, np.subtract(joints, 1)].any(1))
    times, rows = np.unique(((frames[moving] - frames[0]) / job.settings["fps"] * CONTROL_HZ).round(), True)
    if len(times) < 2:
        raise InputError("in-betweens need the body keyed on at least two frames; key another pose")
    if np.median(np.diff(times)) < _CLOSEST_KEYS:
        raise InputError("the action has keys on nearly every frame; use Clean Up, or keep only its key poses")
    poses = stage.qpos(job.arrays["poses"][moving[rows]])
    heights = underside(stage.body, poses)
    poses[:, 2] -= heights * (heights < _ON_FLOOR)
    labels = [f"frame {frame:g}" for frame in frames[moving[rows]]]
    qpos, report = fill_in(Keys(stage.body, poses, times.astype(int)), labels, job.settings["seed"], job.folder)
    return qpos, str(report)


def _clean_up(job: Job) -> Outcome:
    clip = job.folder / "action.bvh"
    source = job.stage.qpos(job.arrays["poses"])
    write_bvh(clip, job.stage.body, source)
    take = track(clip, mapping={"up": "y", "facing": "z", "first_frame": "keep", "tilt": "keep"})
    qpos = take.qpos.copy()
    qpos[:, :2] += source[0, :2] - qpos[0, :2]
    apart = norm(qpos[-1, :2] - source[-1, :2])
    return qpos, str(take.report) + f"\nends {apart:.1f} m from where the action does" * bool(apart > _SAME_END)


_TASKS: dict[str, Callable[[Job], Outcome]] = {
    "sentence": _sentence,
    "curve": _curve,
    "inbetween": _inbetween,
    "clean_up": _clean_up,
}


def _do(folder: Path) -> None:
    settings = json.loads((folder / "job.json").read_bytes())
    if settings["format_version"] != FORMAT_VERSION:
        raise InputError("the add-on is from another version of maskmime; run 'maskmime blender', and install that")
    with np.load(folder / "job.npz") as archive:
        arrays = dict(archive)
    stage = Stage.of(humanoid(), arrays, Path(settings["mapping"]) if settings["mapping"] else None)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", PromptWarning)
        qpos, report = _TASKS[settings["task"]](Job(folder, settings, arrays, stage))
    motion, note = edit(MotionBundle(stage.body, qpos), loop=settings["loop"], in_place=settings["in_place"])
    poses = stage.poses(motion, settings["fps"])
    rig, names = stage.rig, stage.rig.armature.names
    doubts = [f"warning: {one.message}" for one in caught if one.category is PromptWarning]
    roles = dict(rig.bones.roles) | dict(zip(["neck"], rig.bones.neck, strict=False))
    result = {
        "bones": [names[joint] for joint in poses],
        "roles": {role: names[joint] for role, joint in roles.items()},
        "fingers": [names[joint] for wrist in rig.pair("wrist") for joint in rig.bones.below(wrist)],
        "scale": stage.scale,
        "report": "\n".join(filter(None, (*doubts, report, note))),
        "matched": rig.describe(),
    }
    write_arrays(folder / "result.npz", {"poses": np.stack(list(poses.values()), 1)})
    write_bytes(folder / "result.json", json.dumps(result).encode())


def run_job(folder: Path) -> int:
    """Do the job in a folder, and return an exit status. An error is the last line that is printed."""
    mujoco.set_mju_user_warning(lambda message: None)
    try:
        _do(folder)
    except (InputError, UnstableSimulationError) as error:
        message = str(error).replace("give that with --rig-mapping", "choose that as the Bone Mapping")
        print(" ".join(message.replace("--loop", "Loop").split()), file=sys.stderr)
        return _REFUSED
    return 0
