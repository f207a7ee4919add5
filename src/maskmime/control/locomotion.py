"""A locomotion set: a game character's eight looping clips, all in one manner."""

import json as json_module
import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from maskmime.body import CONTROL_HZ, Body, humanoid
from maskmime.control.commands import Command, SteerCommand, TextCommand, TrackCommand
from maskmime.control.commands.reading import WALKING_SPEED
from maskmime.control.commands.sentence import SentenceCommand
from maskmime.control.planning.balance import route_over_feet
from maskmime.control.results.report import fallen
from maskmime.control.rollout.runner import ControllerRunner, check_seed
from maskmime.control.scene.loader import Scene, load_scene
from maskmime.control.scene.playing import start_scene
from maskmime.control.text.classifier import PromptLabels
from maskmime.errors import InputError, located
from maskmime.files import check_output, protect_inputs, write_bytes
from maskmime.geometry.rotations import Array, about_axis, heading, matrix_to_quat, orthonormalise
from maskmime.motion.captions.vocabulary import LOOP_FRAMES, MANNERS
from maskmime.motion.editing import ankles_of
from maskmime.motion.game_clips.footsteps import Footsteps
from maskmime.motion.hints import HintSource
from maskmime.motion.writers import check_writable, write_animations
from maskmime.motion.writers.bundle import MotionBundle
from maskmime.motion.writers.options import OutputOptions

if TYPE_CHECKING:
    from maskmime.motion.game_clips.loops import Loop

_SUFFIXES = (".glb", ".gltf", ".vrm", ".fbx")
_FRAMES = 8 * CONTROL_HZ
_SETTLING = 5 * CONTROL_HZ // 2
_PREVIEW = CONTROL_HZ
"""Goals go on for so long after a take ends, or the character would be slowing down by then."""
_FASTEST_WALK = 2.0
_STEP_CYCLE = CONTROL_HZ
"""A gesture's 3 s hold a whole number of these."""
_SWAY = np.array([0, 0.015, 0])
"""How far an idle character's head goes to each side, once in a gesture's 3 s."""
_RESTLESS = 0.05
"""A manner that moves a foot so many metres while standing keeps to no footsteps; its posture stands in for it."""
_EFFORTS = (1, 0.8, 0.6)
"""The shares of a clip's speed that are tried in turn, if the character falls or does not settle into a cycle."""


@dataclass(frozen=True)
class _Gait:
    """What one clip asks for, at an ordinary walker's pace."""

    velocity: complex = 0
    """Forwards and to the left, in m/s."""
    turn: float = 0
    """Degrees a second."""

    @property
    def is_steered(self) -> bool:
        return self.velocity.real > 0


GAITS = {
    "idle": _Gait(),
    "walk": _Gait(WALKING_SPEED),
    "run": _Gait(3.0),
    "walk_backward": _Gait(-0.7),
    "strafe_left": _Gait(0.45j),
    "strafe_right": _Gait(-0.45j),
    "turn_left": _Gait(turn=90),
    "turn_right": _Gait(turn=-90),
}


@dataclass(frozen=True, eq=False, kw_only=True)
class LocomotionSet:
    """Looping clips by name, as `locomotion` makes them. Printed, it says what each does."""

    _loops: Mapping[str, "Loop"] = field(repr=False)
    manner: str
    """What the prompt was read as."""

    @property
    def names(self) -> tuple[str, ...]:
        """Of the animations, in the order in which they are saved."""
        return tuple(self._loops)

    def __str__(self) -> str:
        return "\n".join([f"manner: {self.manner}", *(f"{name:<14} {loop}" for name, loop in self._loops.items())])

    def save(
        self,
        path: str | Path,
        *,
        fps: float | None = None,
        rig: str | Path | None = None,
        rig_mapping: HintSource = None,
        in_place: bool = False,
        json: str | Path | None = None,
    ) -> str:
        """Write the clips as the named animations of one `.glb`, `.gltf`, `.vrm` or `.fbx`, and return any notes.

        `json` names a second file, for each clip's velocity and foot contacts. The rest are as for `Take.save`.
        """
        options = OutputOptions(fps=fps, rig=rig, rig_mapping=rig_mapping, in_place=in_place, scenery=False)
        bundles = {name: loop.bundle(in_place=in_place) for name, loop in self._loops.items()}
        with protect_inputs(outputs=check_outputs(Path(path), options, json)):
            notes = write_animations(Path(path), bundles, options)
            if json is not None:
                scale = _rig_scale(options, bundles["idle"])
                clips = {name: loop.description(in_place=in_place, scale=scale) for name, loop in self._loops.items()}
                write_bytes(Path(json), json_module.dumps({"format_version": 1, "clips": clips}, indent=2).encode())
        return notes


def check_outputs(path: Path, options: OutputOptions, json: str | Path | None) -> list[Path]:
    """Refuse what a set cannot be saved as, and give the files that it would be."""
    if path.suffix.lower() not in _SUFFIXES:
        raise InputError(f"{path}: cannot hold several animations; write {', '.join(_SUFFIXES)}")
    if json is not None:
        if Path(json).suffix.lower() != ".json":
            raise InputError(f"{json}: --json names a .json file")
        check_output(Path(json))
    outputs = [path] if json is None else [path, Path(json)]
    with protect_inputs(outputs=outputs):
        check_writable(path, humanoid(), options)
    return outputs


def _rig_scale(options: OutputOptions, motion: MotionBundle) -> float:
    """The metres that one of ours becomes."""
    if not options.rig:
        return 1
    from maskmime.motion.rigs.loading import load_rig
    from maskmime.motion.rigs.retarget import world_scale

    rig = load_rig(Path(options.rig), options.rig_mapping).rig
    return world_scale(rig, motion) * rig.metres_per_unit


def _walking_speed(labels: PromptLabels) -> float:
    """The prompt's, if it walks forwards, and otherwise its manner's."""
    for pace in (labels.travel, labels._replace(pace=None).travel):
        if pace and 0 < pace.forward < _FASTEST_WALK:
            return pace.forward
    return WALKING_SPEED


def _squared(body: Body, qpos: Array) -> Array:
    """The mean of these poses above the hips, on legs that stand."""
    rotations = body.local_rotations(qpos).mean(0)
    pose = body.standing.copy()
    upper = body.indices(*body.parts["torso"], *body.parts["arms"])
    pose[body.quat_address[upper]] = matrix_to_quat(orthonormalise(rotations[upper]))
    return pose


def _stepping(body: Body, footsteps: Footsteps, posture: Array, *, with_hands: bool) -> TrackCommand:
    """Goals for the feet, and for the head and perhaps the hands, carried over them as they are in the posture."""
    frames = _FRAMES + _PREVIEW
    upper = body.mask_of("vr" if with_hands else "head")
    command = TrackCommand.of(body, np.tile(body.standing, (frames, 1)), body.mask_of("feet") | upper)
    ankles = body.indices(*body.joint_sets["feet"])
    places, turns = footsteps.plan(body, frames)
    route = route_over_feet(places, turns[..., 0])
    positions, rotations = body.kinematics(posture)
    facings = about_axis(2, route[:, 2] - heading(rotations[0]))
    command.positions[:, ankles], command.quats[:, ankles] = places, matrix_to_quat(turns)
    for link in np.flatnonzero(upper.any(0)):
        command.positions[:, link] = facings @ (positions[link] - positions[0] * [1, 1, 0]) + route * [1, 1, 0]
        command.quats[:, link] = matrix_to_quat(facings @ rotations[link])
    return command


def _swaying(body: Body, posture: Array, *, gestures: bool) -> TrackCommand:
    """Goals for a character that stands in the posture. With none, it would be as still as a statue."""
    frames = _FRAMES + _PREVIEW
    mask = body.mask_of("feet") | body.mask_of("head" if gestures else "full")
    command = TrackCommand.of(body, np.tile(posture, (frames, 1)), mask)
    heights = command.positions[0, :, 2:] / command.positions[0, body.index("head"), 2]
    command.positions[:] += np.sin(math.tau * np.arange(frames) / LOOP_FRAMES)[:, None, None] * heights * _SWAY
    return command


class _Performer:
    """Simulates the clips of one set."""

    def __init__(self, scene: Scene, weights: str | Path | None) -> None:
        self.body = humanoid()
        self.scene = scene
        self.weights = weights
        steps = [step for one in scene.commands for step in (one.steps if isinstance(one, SentenceCommand) else [one])]
        self.texts = [step for step in steps if isinstance(step, TextCommand)]
        for text in self.texts:
            asks = text.asks
            travels = asks.act.form == "gait" if asks.act else not asks.gesture or asks.gesture.part != "whole"
            if text.start or asks.numbers.given or not (travels or asks.leaves_legs):
                raise InputError(
                    f"{text.prompt!r} was read as {str(asks)!r}, which cannot be done while walking; ask for"
                    f" something for the arms, or a manner such as {MANNERS[0].name!r}, with no order or number"
                )
        columns = zip(PromptLabels(), *(text.labels for text in self.texts), strict=True)
        self.labels = PromptLabels(
            *(next((one for one in column[::-1] if one is not None), None) for column in columns)
        )
        gaits = [text.acting.speed for text in self.texts if text.acting and text.acting.is_gait]
        self.pace = (min(gaits[-1], _FASTEST_WALK) if gaits else _walking_speed(self.labels)) / WALKING_SPEED
        standing = self._simulate(SteerCommand(0, _FRAMES, 0, 0), _SETTLING, with_text=True)[-CONTROL_HZ:]
        shuffle = float(np.ptp(ankles_of(self.body, standing), axis=0).max())
        self.is_restless = shuffle > _RESTLESS and self.labels.gesture is None
        self.posture = _squared(self.body, standing) if self.is_restless else standing[-1]

    def _simulate(self, command: Command, frames: int, *, with_text: bool) -> Array:
        character = replace(self.scene.characters[0], commands=[*map(replace, self.texts * with_text), command])
        scene = replace(self.scene, characters=[character])
        runner, _ = start_scene(self.body, scene, self.weights, ControllerRunner)
        return runner.run([frames + 1], None)[0].sound()[0]

    def _command(self, gait: _Gait, effort: float) -> Command:
        # A manner sets the walk's speed. A slow one slows the other clips too, but by less.
        share = effort * (self.pace if gait == GAITS["walk"] else min(1, math.sqrt(self.pace)))
        if gait.is_steered:
            return SteerCommand(0, _FRAMES + _PREVIEW, 0, share * gait.velocity.real)
        if not gait.velocity and not gait.turn:
            return _swaying(self.body, self.posture, gestures=self.labels.gesture is not None)
        footsteps = Footsteps(share * gait.velocity, share * math.radians(gait.turn), _STEP_CYCLE)
        return _stepping(self.body, footsteps, self.posture, with_hands=self.is_restless)

    def loop(self, gait: _Gait) -> "Loop":
        # This needs SciPy, which takes a while to import.
        from maskmime.motion.game_clips.loops import make_loop

        with_text = gait.is_steered or not self.is_restless
        for effort in _EFFORTS:
            qpos = self._simulate(self._command(gait, effort), _FRAMES, with_text=with_text)
            if not fallen(self.body, self.body.kinematics(qpos)[0]).any():
                with suppress(InputError):
                    return make_loop(MotionBundle(self.body, qpos[_SETTLING:])).in_phase()
        raise InputError("the character fell, or kept no steady cycle, even slowly; try another --seed or manner")


def locomotion(manner: str | None = None, *, seed: int = 0, weights: str | Path | None = None) -> LocomotionSet:
    """Simulate an idle, a walk, a run, a backward walk, two strafes and two turns, and close a cycle of each.

    Args:
        manner: A manner of walking, a gesture of the arms or both, such as "walk like an old man". None is plain.
        seed: Picks the carriage and the arms' swing, alike in all the clips.
        weights: The folder of a training run, to use in place of the shipped weights.

    Raises:
        InputError: The manner cannot be done while walking, or some clip has no cycle.
    """
    source = {"seconds": (_FRAMES + _PREVIEW) / CONTROL_HZ, "goals": [] if manner is None else [{"text": manner}]}
    performer = _Performer(load_scene(source, humanoid(), weights, check_seed(seed)), weights)
    loops = {}
    for name, gait in GAITS.items():
        with located(name):
            loops[name] = performer.loop(gait)
    return LocomotionSet(_loops=loops, manner=" + ".join(str(text.asks) for text in performer.texts) or "plain")
