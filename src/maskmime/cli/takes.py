"""The commands that write motion."""

import textwrap
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import tyro

from maskmime.body import Body, load_body
from maskmime.cli.hints import NO_FLAGS, Guesses
from maskmime.cli.output import BodyFlag, Output, OutputFlags, exit_status, plan_outputs
from maskmime.cli.progress import progress_bar
from maskmime.control import offline, sentences
from maskmime.control.results.take import save_take
from maskmime.control.rollout.search import DEFAULT_EFFORT
from maskmime.errors import InputError, UnstableSimulationError
from maskmime.files import protect_inputs
from maskmime.motion.writers import check_length, check_writable
from maskmime.motion.writers.options import DEFAULT_OPTIONS, OutputOptions

Job = Callable[[Path, Path], Sequence[str]]
"""Makes an output from an input, and gives what there is to say about it."""


def _targets(inputs: Sequence[Path], output: str, body: Body, options: OutputOptions) -> list[Path]:
    targets = plan_outputs(inputs, output, options)
    check_writable(targets[0], body, options)
    return targets


def _each(inputs: Sequence[Path], targets: Sequence[Path], job: Job) -> int:
    """Do the job for every input that allows it, and print what it says."""
    status = 0
    for source, target in zip(inputs, targets, strict=True):
        try:
            with protect_inputs(outputs=[target]):
                said = "\n".join(filter(None, job(source, target)))
            print(f"{target}\n{textwrap.indent(said, '  ')}".rstrip(), flush=True)
        except InputError as error:
            status = exit_status(error)
        except UnstableSimulationError as error:
            status = max(status, exit_status(UnstableSimulationError(f"{source}: {error}")))
    return status


def _assumed(text: str) -> str:
    return text and f"assumed {text}"


def _simulate(pending: offline.PendingTake, target: Path, options: OutputOptions) -> list[str]:
    check_length(target, options, pending.frames)
    take = pending.simulate()
    notes = save_take(take, target, options)
    return [_assumed(take.assumed), f"{(len(take.qpos) - 1) / take.fps:.1f} s simulated", str(take.report), notes]


def demo(*, output: Output = "demo.glb", seed: int | None = None, options: OutputFlags = DEFAULT_OPTIONS) -> int:
    """Simulate a character that crosses rough ground, waves, and sits on a chair.

    Args:
        output: A .glb, .bvh, .npz, .smpl.npz, .mp4 or .gif file.
        seed: Picks the manner of moving.
    """
    return animate([offline.DEMO_SCENE], output=output, seed=seed, options=options)


def animate(
    scenes: Sequence[Path] = (),
    /,
    *,
    output: Output,
    text: str | None = None,
    seconds: float | None = None,
    seed: int | None = None,
    weights: str | None = None,
    body: BodyFlag = "humanoid",
    options: OutputFlags = DEFAULT_OPTIONS,
) -> int:
    """Simulate scene files, or a sentence.

    Args:
        scenes: YAML files of goals.
        output: A .glb, .bvh, .npz, .smpl.npz, .mp4, .gif or a robot's .csv file, or for several a folder.
        text: What to do, in place of a scene file. An output that ends in .yaml gets its plan, as a scene to edit.
        seconds: How long to do it for. By default, as long as its steps take, or 5 with no order or number.
        seed: Replaces each scene's own.
        weights: A training run to use in place of the shipped weights.
    """
    if bool(scenes) == (text is not None):
        raise InputError("give either scene files or --text; in a scene, text is a goal")
    if scenes and seconds is not None:
        raise InputError("--seconds goes with --text; a scene file has its own 'seconds'")
    if options.keep_skeleton:
        raise InputError("--keep-skeleton goes with track and convert; for a scene, name the BVH file with --rig")
    sentence = {}
    if text is not None:
        plan = sentences.plan(text, seconds=seconds, weights=weights, body=body)
        sentence = plan.scene()
        print(f"plan\n{textwrap.indent(str(plan), '  ')}", flush=True)
        if Path(output).suffix.lower() in (".yaml", ".yml"):
            offline.prepare_scene(sentence, load_body(body), seed, weights)
            plan.save(output, seed)
            print(output)
            return 0
    inputs = scenes or [Path("text")]
    with protect_inputs(scenes):
        figure = load_body(body)
        targets = _targets(inputs, output, figure, options)
        # One scene's output may be a clip that a later scene follows, so those are read before anything is written.
        prepared = {}
        for scene in scenes[1:]:
            with suppress(InputError):
                prepared[scene] = offline.prepare_scene(scene, figure, seed, weights)

        def job(scene: Path, target: Path) -> list[str]:
            source = scene if scenes else sentence
            pending = prepared.pop(scene, None) or offline.prepare_scene(source, figure, seed, weights)
            return _simulate(pending, target, options)

        return _each(inputs, targets, job)


def track(
    clips: list[Path],
    /,
    *,
    output: Output,
    joints: offline.JointSet = "full",
    model: offline.Model = "best",
    effort: Annotated[float, tyro.conf.arg(metavar="N")] = DEFAULT_EFFORT,
    scene: Path | None = None,
    terrain: Annotated[str, tyro.conf.arg(metavar="KIND")] = "flat",
    weights: str | None = None,
    body: BodyFlag = "humanoid",
    options: OutputFlags = DEFAULT_OPTIONS,
    source: Guesses = NO_FLAGS,
) -> int:
    """Follow clips in simulation, from all of their joints or a few.

    Args:
        clips: BVH, AMC, SMPL, glTF, FBX or C3D files, joint arrays, CSVs of a headset or a robot, clips or takes.
        output: A .glb, .bvh, .npz, .smpl.npz, .mp4, .gif or a robot's .csv file, or for several a folder.
        joints: What the character is shown of each clip; vr is the head and hands.
        model: best searches for the closest physical take of a whole body, and is the controller for fewer joints.
            The others are single runs; the tracker keeps closer to a clip, but needs every joint.
        effort: Scales the search, from 0 to 16. More follows harder clips, and takes longer.
        scene: A scene file whose terrain and objects the clips are followed among, such as their chair.
        terrain: flat, rough, slope, stairs, mixed, or a height map's file.
        weights: A training run to use in place of the shipped weights.
    """
    with protect_inputs([*clips, scene] if scene else clips):
        figure = load_body(body)
        hints = source.hints(options.fps)

        def job(clip: Path, target: Path) -> list[str]:
            with progress_bar(clip.name) as progress:
                pending = offline.prepare_tracking(
                    clip,
                    figure,
                    hints,
                    joints=joints,
                    model=model,
                    effort=effort,
                    terrain=terrain,
                    scene=scene,
                    weights=weights,
                    progress=progress,
                )
                return _simulate(pending, target, options)

        return _each(clips, _targets(clips, output, figure, options), job)


def convert(
    files: list[Path],
    /,
    *,
    output: Output,
    body: BodyFlag = "humanoid",
    options: OutputFlags = DEFAULT_OPTIONS,
    source: Guesses = NO_FLAGS,
) -> int:
    """Write motion in another format, without simulating it.

    Args:
        files: BVH, AMC, SMPL, glTF, FBX or C3D files, joint arrays, a robot's CSVs, imported clips or takes.
        output: A .glb, .bvh, .npz, .smpl.npz, .mp4, .gif or a robot's .csv file, or for several a folder.
    """
    with protect_inputs(files):
        figure = load_body(body)
        hints = source.hints(options.fps)

        def job(file: Path, target: Path) -> list[str]:
            assumed, notes = offline.convert_file(file, target, figure, hints, options)
            return [_assumed(assumed), notes]

        return _each(files, _targets(files, output, figure, options), job)
