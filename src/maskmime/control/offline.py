"""Whole takes: from a scene, from a clip, or from one format to another."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from maskmime.body import Body, BodySource, load_body
from maskmime.control.commands import Command
from maskmime.control.results.markers import goal_marks
from maskmime.control.results.report import make_report
from maskmime.control.results.take import Take
from maskmime.control.results.world_take import read_world_arrays, world_arrays
from maskmime.control.rollout.runner import Recording, check_seed
from maskmime.control.rollout.search import DEFAULT_EFFORT, Progress, check_effort
from maskmime.control.rollout.tracking import track_clips, track_headset
from maskmime.control.scene.loader import load_scene, load_world
from maskmime.control.scene.playing import play_scene
from maskmime.control.scene.sources import Source, load_source
from maskmime.control.scene.world import read_terrain
from maskmime.control.spec import PLANAR
from maskmime.document import from_data
from maskmime.errors import InputError, located
from maskmime.files import protect_inputs, read_arrays
from maskmime.geometry.rotations import Array
from maskmime.motion.clip import Clip, is_own_clip, label_arrays, load_clip
from maskmime.motion.hints import Hints, HintSource, load_hints
from maskmime.motion.writers import check_writable, write_motion
from maskmime.motion.writers.bundle import MotionBundle
from maskmime.motion.writers.options import Layout, OutputOptions
from maskmime.world import World

JointSet = Literal["full", "vr", "pelvis", "head", "hands", "feet"]
Model = Literal["best", "controller", "tracker"]
DEMO_SCENE = Path(__file__).with_name("demo.yaml")


class PendingTake(NamedTuple):
    """A take whose inputs are read, so that its output can be checked before it is simulated."""

    frames: int
    simulate: Callable[[], Take]


def finish_take(
    body: Body,
    world: World,
    recording: Recording,
    commands: Sequence[Command],
    pushes: Array | None,
    assumed: str = "",
    tracked: Source | None = None,
) -> Take:
    state, qvel, ctrl, _ = recording.sound()
    qpos = world.character_qpos(body, state)[:, 0]
    arrays = {"qvel": qvel, "ctrl": ctrl, "mjcf": world.mjcf(body), "goal_marks": goal_marks(commands, world.terrain)}
    arrays |= world_arrays(body, world, state)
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
        _motion=MotionBundle(body, qpos, arrays, clip.origin if clip else None),
        report=make_report(body, commands, state, world),
        assumed=assumed,
    )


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
    with protect_inputs() as inputs:
        pending = prepare_scene(scene, load_body(body), seed, weights)
    return replace(pending.simulate(), _inputs=frozenset(inputs))


def prepare_scene(
    source: str | Path | Mapping[str, Any], body: Body, seed: int | None, weights: str | Path | None
) -> PendingTake:
    scene = load_scene(source, body, weights, None if seed is None else check_seed(seed))
    return PendingTake(scene.frames + 1, partial(play_scene, body, scene, weights))


def track(
    clip: str | Path,
    *,
    joints: JointSet = "full",
    model: Model = "best",
    effort: float = DEFAULT_EFFORT,
    terrain: str | Mapping[str, Any] = "flat",
    scene: str | Path | Mapping[str, Any] | None = None,
    animation: str | None = None,
    mapping: HintSource | Hints = None,
    weights: str | Path | None = None,
    body: BodySource = "humanoid",
) -> Take:
    """Simulate a character that follows a clip from its first frame. Raises as `animate` does.

    Args:
        clip: BVH, AMC, SMPL, glTF, FBX or C3D motion, joint positions, a headset's CSV, an imported clip or a take.
        joints: What the character is shown of the clip. It invents the rest.
        model: "best" searches for the closest physical take of a whole body, and is the controller for fewer joints.
            "controller" and "tracker" are single runs; the tracker keeps closer to a clip, but needs every joint.
        effort: Scales the search, from 0 to 16. More follows harder clips, and takes longer.
        terrain: As in a scene. The clip is fitted to it, footfall by footfall.
        scene: A scene whose terrain and objects the clip is followed among, such as its chair. Its goals are not used.
        animation: Which of a GLB's or an FBX's animations, if it has several.
        mapping: A mapping file, or a mapping with the same keys, to override what is guessed about the clip.
        weights: The folder of a training run, to use in place of the shipped weights.
        body: "humanoid", "g1", "h1", or a robot's body file.
    """
    with protect_inputs() as inputs:
        hints = _hints(mapping, animation)
        pending = prepare_tracking(
            Path(clip),
            load_body(body),
            hints,
            joints=joints,
            model=model,
            effort=effort,
            terrain=terrain,
            scene=scene,
            weights=weights,
        )
    return replace(pending.simulate(), _inputs=frozenset(inputs))


def _hints(mapping: HintSource | Hints, animation: str | None) -> Hints:
    hints = load_hints(mapping)
    return hints if animation is None else replace(hints, animation=animation)


def prepare_tracking(
    clip: Path,
    body: Body,
    hints: Hints,
    *,
    joints: JointSet,
    model: Model,
    terrain: str | Mapping[str, Any],
    weights: str | Path | None,
    effort: float = DEFAULT_EFFORT,
    scene: str | Path | Mapping[str, Any] | None = None,
    progress: Progress | None = None,
) -> PendingTake:
    mask = body.mask_of(joints)
    check_effort(effort)
    if scene is not None and terrain != "flat":
        raise InputError("give either a terrain or a scene; a scene has its own 'terrain'")
    source = load_source(clip, body, hints)
    start = complex(*source.whole.places[0, :2].tolist())
    if scene is None:
        world = World(read_terrain(from_data(terrain, "terrain"), Path(), start))
    else:
        world = load_world(scene, start)
    source = source.on_terrain(body, world.terrain)
    with located(clip):
        command = source.following(mask, placed=True)
        if not source.clip and model == "tracker":
            raise InputError("only the controller can follow a headset recording")

    def simulate() -> Take:
        recording = (
            track_clips(body, [source.clip.qpos], joints, model, weights, world, effort=effort, progress=progress)[0]
            if source.clip
            else track_headset(body, command, weights, world)
        )
        tracked = source if source.clip else replace(source, whole=command)
        return finish_take(body, world, recording, [command], None, source.assumed, tracked)

    return PendingTake(len(source.whole.positions), simulate)


def convert(
    source: str | Path,
    output: str | Path,
    *,
    fps: float | None = None,
    rig: str | Path | None = None,
    rig_mapping: HintSource = None,
    keep_skeleton: bool = False,
    trim: tuple[float, float] | None = None,
    loop: bool = False,
    in_place: bool = False,
    scenery: bool | None = None,
    layout: Layout = "mujoco",
    animation: str | None = None,
    mapping: HintSource | Hints = None,
    body: BodySource = "humanoid",
) -> str:
    """Write a motion file in another format, without simulating it; return what was assumed about it and any rig.

    The source, `animation`, `mapping` and `body` are as for `track`, and the rest as for `Take.save`.
    """
    options = OutputOptions(
        fps=fps,
        rig=rig,
        rig_mapping=rig_mapping,
        keep_skeleton=keep_skeleton,
        trim=trim,
        loop=loop,
        in_place=in_place,
        scenery=scenery,
        layout=layout,
    )
    with protect_inputs([Path(source)], [Path(output)]):
        figure = load_body(body)
        check_writable(Path(output), figure, options)
        notes = convert_file(Path(source), Path(output), figure, _hints(mapping, animation), options)
    return "\n".join(filter(None, notes))


def convert_file(source: Path, output: Path, body: Body, hints: Hints, options: OutputOptions) -> tuple[str, str]:
    """What was assumed of the source, and the writer's notes."""
    clip = load_clip(source, body, hints)
    own = source.suffix.lower() == ".npz" and is_own_clip(source, body)
    arrays = _take_arrays(source, clip) | read_world_arrays(source, body, len(clip.qpos)) if own else {}
    motion = MotionBundle(body, clip.qpos, arrays or label_arrays(clip), clip.origin)
    return clip.assumed, write_motion(output, motion, options)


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
