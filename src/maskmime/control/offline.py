"""Whole takes: from a scene, from a clip, or from one format to another."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from maskmime.body import Body, BodySource, load_body
from maskmime.control.commands.base import Command
from maskmime.control.planning.online import OnlinePlanner
from maskmime.control.results.markers import goal_marks
from maskmime.control.results.report import make_report
from maskmime.control.results.take import Take
from maskmime.control.rollout.runner import ControllerRunner, Recording, check_seed, seeded_noise
from maskmime.control.rollout.tracking import track_clips, track_headset
from maskmime.control.scene.loader import Scene, load_scene
from maskmime.control.scene.sources import Source, load_source
from maskmime.control.scene.world import read_terrain
from maskmime.control.spec import PLANAR
from maskmime.document import from_data
from maskmime.errors import InputError, located
from maskmime.files import read_arrays
from maskmime.geometry.rotations import Array
from maskmime.motion.clip import Clip, is_own_clip, label_arrays, load_clip
from maskmime.motion.hints import Hints, HintSource, load_hints
from maskmime.motion.writers import output_format, write_motion
from maskmime.motion.writers.bundle import MotionBundle
from maskmime.world import World

JointSet = Literal["full", "vr", "pelvis", "head", "hands", "feet"]
Model = Literal["controller", "tracker"]
DEMO_SCENE = Path(__file__).with_name("demo.yaml")


def finish_take(
    body: Body,
    world: World,
    recording: Recording,
    cues: Sequence[Command],
    pushes: Array | None,
    assumed: str = "",
    tracked: Source | None = None,
) -> Take:
    qpos, qvel, ctrl, _ = recording.sound()
    arrays = {"qvel": qvel, "ctrl": ctrl, "mjcf": world.mjcf(body), "goal_marks": goal_marks(cues, world.terrain)}
    if pushes is not None:
        arrays["push"] = pushes
    clip = tracked.clip if tracked else None
    if tracked:
        # Where a recording has no joint, the character's own stands in.
        arrays["ref_body_pos"] = np.where(
            tracked.whole.mask[PLANAR, :, None], tracked.whole.positions, body.kinematics(qpos)[0]
        )
    if clip:
        arrays["ref_qpos"] = clip.qpos
    return Take(
        _footage=MotionBundle(body, qpos, arrays, clip.origin if clip else None),
        report=make_report(body, cues, qpos, world.terrain),
        assumed=assumed,
    )


def scene_runner(body: Body, scene: Scene, weights: str | Path | None) -> tuple[ControllerRunner, OnlinePlanner]:
    director = OnlinePlanner(body, scene.cues, scene.live, scene.world)
    cast = ControllerRunner(body, scene.start[None], np.zeros(1), [director], seeded_noise(scene.seed), weights)
    cast.prepare_for([goal.cue for goal in scene.live])
    return cast, director


def animate(
    scene: str | Path | Mapping[str, Any],
    *,
    seed: int | None = None,
    weights: str | Path | None = None,
    body: BodySource = "humanoid",
) -> Take:
    """Simulate a scene.

    Args:
        scene: A scene file, or a mapping with the same keys.
        seed: Replaces the scene's. The same seed gives the same take; another gives another manner of moving.
        weights: The folder of a training run, to use in place of the shipped weights.
        body: "humanoid", "g1", "h1", or a robot's body file.

    Raises:
        InputError: The scene, the seed or the weights cannot be used.
        UnstableSimulationError: The physics diverged. A fall or a missed goal is no error: see `Take.report`.
    """
    figure = load_body(body)
    loaded = load_scene(scene, figure, weights, None if seed is None else check_seed(seed))
    recording = scene_runner(figure, loaded, weights)[0].run([loaded.frames + 1], loaded.pushes)[0]
    cues = [*loaded.cues, *filter(None, (goal.as_played() for goal in loaded.live))]
    return finish_take(figure, loaded.world, recording, cues, loaded.pushes, loaded.assumed)


def track(
    clip: str | Path,
    *,
    joints: JointSet = "full",
    model: Model = "controller",
    terrain: str | Mapping[str, Any] = "flat",
    mapping: HintSource | Hints = None,
    weights: str | Path | None = None,
    body: BodySource = "humanoid",
) -> Take:
    """Simulate a character that follows a clip from its first frame. Raises as `animate` does.

    Args:
        clip: BVH, AMC or SMPL motion, a headset's CSV, an imported clip or a take.
        joints: What the character is shown of the clip. It invents the rest.
        model: The tracker keeps closer to a clip, but needs every joint.
        terrain: As in a scene. The clip is fitted to it, footfall by footfall.
        mapping: A mapping file, or a mapping with the same keys, to override what is guessed about the clip.
        weights: The folder of a training run, to use in place of the shipped weights.
        body: "humanoid", "g1", "h1", or a robot's body file.
    """
    figure = load_body(body)
    mask, source = figure.mask_of(joints), load_source(Path(clip), figure, load_hints(mapping))
    world = World(read_terrain(from_data(terrain, "terrain"), Path(), complex(*source.whole.places[0, :2].tolist())))
    source = source.on_terrain(figure, world.terrain)
    with located(clip):
        cue = source.following(mask, placed=True)
        if not source.clip and model != "controller":
            raise InputError("only the controller can follow a headset recording")
    recording = (
        track_clips(figure, [source.clip.qpos], joints, model, weights, world)[0]
        if source.clip
        else track_headset(figure, cue, weights, world)
    )
    return finish_take(
        figure, world, recording, [cue], None, source.assumed, source if source.clip else replace(source, whole=cue)
    )


def convert(
    source: str | Path,
    output: str | Path,
    *,
    fps: float | None = None,
    keep_skeleton: bool = False,
    mapping: HintSource | Hints = None,
    body: BodySource = "humanoid",
) -> str:
    """Write a motion file in another format, without simulating it; return what was assumed about it.

    The source, `mapping` and `body` are as for `track`, and the rest as for `Take.save`.
    """
    figure, path = load_body(body), Path(source)
    output_format(Path(output), figure, fps, keep_skeleton=keep_skeleton)
    clip = load_clip(path, figure, load_hints(mapping))
    own = path.suffix.lower() == ".npz" and is_own_clip(path, figure)
    arrays = _take_arrays(path, clip) if own else {}
    footage = MotionBundle(figure, clip.qpos, arrays or label_arrays(clip), clip.origin)
    write_motion(Path(output), footage, fps, keep_skeleton=keep_skeleton)
    return clip.assumed


def _take_arrays(path: Path, clip: Clip) -> dict[str, Array]:
    arrays = read_arrays(path, ("qvel", "ctrl", "push", "mjcf", "ref_body_pos", "ref_qpos", "goal_marks"))
    for key, shape in (
        ("ref_qpos", clip.qpos.shape),
        ("goal_marks", (*arrays.get("goal_marks", np.zeros(0)).shape[:1], 6)),
    ):
        if key in arrays and not (
            arrays[key].shape == shape and arrays[key].dtype.kind == "f" and np.isfinite(arrays[key]).all()
        ):
            raise InputError(f"{path}: {key} must be finite numbers of shape {shape}")
    return arrays
