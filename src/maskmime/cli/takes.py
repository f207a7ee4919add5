"""The commands that write motion."""

import sys
import textwrap
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated

import tyro

from maskmime.cli.hints import NO_FLAGS, Guesses
from maskmime.cli.output import BodyFlag, Output, exit_status, plan_outputs
from maskmime.control import offline
from maskmime.control.results.take import Take
from maskmime.errors import InputError, UnstableSimulationError


def _each(inputs: Sequence[Path], targets: Sequence[Path], job: Callable[[Path, Path], str]) -> int:
    """Do the job for every input that allows it, and print what it says."""
    status = 0
    for source, target in zip(inputs, targets, strict=True):
        try:
            said, encoding = f"{target}\n{textwrap.indent(job(source, target), '  ')}", sys.stdout.encoding or "utf-8"
            # A report repeats the prompts, which the terminal may be unable to show.
            print(said.rstrip().encode(encoding, "backslashreplace").decode(encoding), flush=True)
        except InputError as error:
            status = exit_status(error)
        except UnstableSimulationError as error:
            status = max(status, exit_status(UnstableSimulationError(f"{source}: {error}")))
    return status


def _assumed(text: str) -> str:
    return text and f"assumed {text}\n"


def _save(take: Take, target: Path, fps: float | None, keep_skeleton: bool = False) -> str:
    take.save(target, fps=fps, keep_skeleton=keep_skeleton)
    return f"{_assumed(take.assumed)}{(len(take.qpos) - 1) / take.fps:.1f} s simulated\n{take.report}"


def demo(*, output: Output = "demo.glb", seed: int | None = None, fps: float | None = None) -> int:
    """Simulate a character that crosses rough ground, waves, and sits on a chair.

    Args:
        output: A .glb, .bvh, .npz, .smpl.npz, .mp4 or .gif file.
        seed: Picks the manner of moving.
        fps: The output's rate.
    """
    return animate([offline.DEMO_SCENE], output=output, seed=seed, fps=fps)


def animate(
    scenes: Sequence[Path] = (),
    /,
    *,
    output: Output,
    text: str | None = None,
    seconds: float | None = None,
    seed: int | None = None,
    fps: float | None = None,
    weights: str | None = None,
    body: BodyFlag = "humanoid",
) -> int:
    """Simulate scene files, or a sentence.

    Args:
        scenes: YAML files of goals.
        output: A .glb, .bvh, .npz, .smpl.npz, .mp4, .gif or a robot's .csv file, or for several a folder.
        text: What to do, in place of a scene file.
        seconds: How long to do it for; 5 by default.
        seed: Replaces each scene's own.
        fps: The output's rate.
        weights: A training run to use in place of the shipped weights.
    """
    if bool(scenes) == (text is not None):
        raise InputError("give either scene files or --text; in a scene, text is a goal")
    if text is not None:
        (target,) = plan_outputs([Path("text")], output, body, fps, keep_skeleton=False)
        scene = {"seconds": 5 if seconds is None else seconds, "goals": [{"text": text}]}
        return _each(
            [Path("text")],
            [target],
            lambda *_: _save(offline.animate(scene, seed=seed, weights=weights, body=body), target, fps),
        )
    if seconds is not None:
        raise InputError("--seconds goes with --text; a scene file has its own 'seconds'")
    targets = plan_outputs(scenes, output, body, fps, keep_skeleton=False)
    return _each(
        scenes,
        targets,
        lambda scene, target: _save(offline.animate(scene, seed=seed, weights=weights, body=body), target, fps),
    )


def track(
    clips: list[Path],
    /,
    *,
    output: Output,
    joints: offline.JointSet = "full",
    model: offline.Model = "controller",
    terrain: Annotated[str, tyro.conf.arg(metavar="KIND")] = "flat",
    fps: float | None = None,
    keep_skeleton: bool = False,
    weights: str | None = None,
    body: BodyFlag = "humanoid",
    source: Guesses = NO_FLAGS,
) -> int:
    """Follow clips in simulation, from all of their joints or a few.

    Args:
        clips: BVH, AMC or SMPL files, CSVs of a headset or a robot, imported clips or takes.
        output: A .glb, .bvh, .npz, .smpl.npz, .mp4, .gif or a robot's .csv file, or for several a folder.
        joints: What the character is shown of each clip; vr is the head and hands.
        model: The tracker keeps closer to a clip, but needs every joint.
        terrain: flat, rough, slope, stairs, mixed, or a height map's file.
        fps: The output's rate, and that of an SMPL source which states none.
        keep_skeleton: Write a BVH clip's result on its own skeleton, fingers and all.
        weights: A training run to use in place of the shipped weights.
    """
    targets, hints = plan_outputs(clips, output, body, fps, keep_skeleton), source.hints(fps)

    def job(clip: Path, target: Path) -> str:
        return _save(
            offline.track(clip, joints=joints, model=model, terrain=terrain, mapping=hints, weights=weights, body=body),
            target,
            fps,
            keep_skeleton,
        )

    return _each(clips, targets, job)


def convert(
    files: list[Path],
    /,
    *,
    output: Output,
    fps: float | None = None,
    keep_skeleton: bool = False,
    body: BodyFlag = "humanoid",
    source: Guesses = NO_FLAGS,
) -> int:
    """Write motion in another format, without simulating it.

    Args:
        files: BVH, AMC or SMPL files, a robot's CSVs, imported clips or takes.
        output: A .glb, .bvh, .npz, .smpl.npz, .mp4, .gif or a robot's .csv file, or for several a folder.
        fps: The output's rate, and that of an SMPL source which states none.
        keep_skeleton: Write a BVH file back on its own skeleton, with its feet planted.
    """
    targets, hints = plan_outputs(files, output, body, fps, keep_skeleton), source.hints(fps)

    def job(file: Path, target: Path) -> str:
        return _assumed(offline.convert(file, target, fps=fps, keep_skeleton=keep_skeleton, mapping=hints, body=body))

    return _each(files, targets, job)
