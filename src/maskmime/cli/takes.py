"""The commands that make takes."""

import textwrap
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal

from maskmime.cli.output import Output, exit_status, plan_outputs
from maskmime.control import jobs
from maskmime.control.take import Take
from maskmime.errors import InputError, UnstableSimulationError


def _make_takes(inputs: Sequence[Path], output: str, make: Callable[[Path], Take]) -> int:
    status = 0
    for source, target in zip(inputs, plan_outputs(inputs, output), strict=True):
        try:
            take = make(source)
            take.save(target)
        except InputError as error:
            status = exit_status(error)
        except UnstableSimulationError as error:
            status = max(status, exit_status(UnstableSimulationError(f"{source}: {error}")))
        else:
            print(f"{target}: {(len(take.qpos) - 1) / take.fps:.1f} s\n{textwrap.indent(str(take.report), '  ')}")
    return status


def demo(*, output: Output = "demo.bvh", seed: int | None = None) -> int:
    """Simulate a character that walks a path, turns, stops and reaches.

    Args:
        output: A .bvh or .npz file.
        seed: Picks the manner of moving.
    """
    return animate([jobs.DEMO_SCENE], output=output, seed=seed)


def animate(scenes: list[Path], /, *, output: Output, seed: int | None = None, weights: str | None = None) -> int:
    """Simulate scene files.

    Args:
        scenes: YAML files of goals.
        output: A .bvh or .npz file; or a folder, if it ends in / or there are several scenes.
        seed: Replaces each scene's own.
        weights: A training run to use in place of the shipped weights.
    """
    return _make_takes(scenes, output, lambda scene: jobs.animate(scene, seed=seed, weights=weights))


def track(
    clips: list[Path],
    /,
    *,
    output: Output,
    joints: jobs.JointSet = "full",
    model: jobs.Model = "controller",
    terrain: Literal["flat"] = "flat",
    weights: str | None = None,
) -> int:
    """Follow clips in simulation, from all of their joints or a few.

    Args:
        clips: BVH files, imported clips or takes.
        output: A .bvh or .npz file; or a folder, if it ends in / or there are several clips.
        joints: What the character is shown of each clip; vr is the head and hands.
        model: The tracker keeps closer to a clip, but needs every joint.
        terrain: The ground.
        weights: A training run to use in place of the shipped weights.
    """
    return _make_takes(clips, output, lambda clip: jobs.track(clip, joints=joints, model=model, weights=weights))
