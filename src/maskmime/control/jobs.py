"""Whole takes: from a scene, or from a clip."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np

from maskmime.body import Body, humanoid
from maskmime.control.cast import ControlledCast, Recording, seeded_noise
from maskmime.control.cues import Cue, Following
from maskmime.control.director import Director
from maskmime.control.report import make_report
from maskmime.control.scene import load_scene
from maskmime.control.take import Take
from maskmime.control.tracking import track_clips
from maskmime.geometry.rotations import Array
from maskmime.motion.clip import load_clip
from maskmime.world import scene_mjcf

JointSet = Literal["full", "vr", "pelvis", "head", "hands", "feet"]
Model = Literal["controller", "tracker"]
DEMO_SCENE = Path(__file__).with_name("demo.yaml")


def finish_take(body: Body, recording: Recording, cues: Sequence[Cue], reference: Array | None = None) -> Take:
    qpos, qvel, ctrl, _ = recording.sound()
    report = make_report(body, cues, qpos)
    return Take(
        _body=body, qpos=qpos, qvel=qvel, ctrl=ctrl, mjcf=scene_mjcf(body), report=report, ref_body_pos=reference
    )


def animate(
    scene: str | Path | Mapping[str, Any], *, seed: int | None = None, weights: str | Path | None = None
) -> Take:
    """Simulate a scene.

    Args:
        scene: A scene file, or a mapping with the same keys.
        seed: Replaces the scene's. The same seed gives the same take; another gives another manner of moving.
        weights: The folder of a training run, to use in place of the shipped weights.

    Raises:
        InputError: The scene, the seed or the weights cannot be used.
        UnstableSimulationError: The physics diverged. A fall or a missed goal is no error: see `Take.report`.
    """
    body = humanoid()
    loaded = load_scene(scene, body)
    noise = seeded_noise(loaded.seed if seed is None else seed)
    cast = ControlledCast(body, loaded.start[None], np.zeros(1), [Director(body, loaded.cues)], noise, weights)
    return finish_take(body, cast.run([loaded.frames + 1])[0], loaded.cues)


def track(
    clip: str | Path, *, joints: JointSet = "full", model: Model = "controller", weights: str | Path | None = None
) -> Take:
    """Simulate a character that follows a clip from its first frame. Raises as `animate` does.

    Args:
        clip: A `.bvh` file, an imported clip or a take.
        joints: What the character is shown of the clip. It invents the rest.
        model: The tracker keeps closer to a clip, but needs every joint.
        weights: The folder of a training run, to use in place of the shipped weights.
    """
    body = humanoid()
    qpos = load_clip(Path(clip), body).qpos
    cue = Following.of(body, qpos, body.mask_of(joints))
    return finish_take(body, track_clips(body, [qpos], joints, model, weights)[0], [cue], cue.positions)
