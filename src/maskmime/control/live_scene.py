"""A scene that is directed while it plays, and can then be written down."""

import copy
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from maskmime.body import CONTROL_HZ, BodySource, load_body
from maskmime.control.commands import FOREVER, SPANS
from maskmime.control.commands.adapt import check_overlaps
from maskmime.control.commands.reading import MAX_SECONDS
from maskmime.control.planning.online import LiveGoal
from maskmime.control.rollout.runner import ControllerRunner, unstable
from maskmime.control.scene.loader import SceneSource, open_scene, read_scene
from maskmime.control.scene.playing import start_scene
from maskmime.control.scene.recorder import Push, SceneRecorder, TimedGoal, plain
from maskmime.control.scene.world import read_push
from maskmime.document import from_data
from maskmime.geometry.rotations import Array


class LiveScene:
    """A scene that is stepped a frame at a time, and given more goals as it goes.

    `animate` turns what `scene` returns into exactly the motion that was played.

    Args:
        scene: A scene file, or a mapping with the same keys. Its goals play, and it can be stepped past its end.
        weights: The folder of a training run, to use in place of the shipped weights.
        body: "humanoid", "g1", "h1", or a robot's body file.
    """

    def __init__(
        self, scene: SceneSource | None = None, *, weights: str | Path | None = None, body: BodySource = "humanoid"
    ) -> None:
        self._body = load_body(body)
        root, folder = open_scene({} if scene is None else scene)
        self._scene = read_scene(root, folder, self._body, weights)
        if self._scene.world.characters:
            root.fail("a LiveScene directs one character; for several, use a Group")
        self._recorder = SceneRecorder(root, folder, self._scene.frames)
        self._runner, (self._planner,) = start_scene(self._body, self._scene, weights, ControllerRunner)
        self._opened: list[TimedGoal | LiveGoal] = [*self._recorder.live, *self._scene.live]
        """The live goals that the scene came with, until another is given."""
        self._named: dict[str, tuple[TimedGoal, list[LiveGoal]]] = {}
        self._pushes = list(self._recorder.pushes)
        self._recorded = MAX_SECONDS * CONTROL_HZ
        """The frame at which the recording ends."""
        self._diverged = False

    @property
    def time(self) -> float:
        """Seconds simulated so far."""
        return self._runner.time / CONTROL_HZ

    @property
    def qpos(self) -> Array:
        """[nq], MuJoCo's."""
        return np.array(self._runner.qpos[0])

    @property
    def body_names(self) -> tuple[str, ...]:
        return self._body.names

    @property
    def body_pos(self) -> Array:
        """[B, 3]: the joints in the world, in metres, Z up."""
        return self._body.kinematics(self.qpos)[0]

    @property
    def recording(self) -> bool:
        """True until `stop_recording`, or until a scene could hold no more time, goals or pushes."""
        return self._runner.time < self._recorded

    def stop_recording(self) -> None:
        """End the scene here. The character goes on, and from now on takes no more memory."""
        self._recorded = min(self._recorded, self._runner.time)
        self._recorder.frames = 0

    def direct(self, name: str, goal: Mapping[str, Any] | None) -> None:
        """From the next step on, replace the goal of this name, or with None withdraw it.

        The goal is as in a scene but without times, such as `{"steer": {"direction": 90}}`. Live goals that the scene
        was opened with end at the first call. If the goal is refused, nothing changes.
        """
        time = self._runner.time
        node = from_data({} if goal is None else goal, name)
        fields = node.fields(SPANS)
        new = [self._scene.reader.read_live(key, fields[key], time, FOREVER) for key in SPANS if key in fields]
        kept = [live for other, (_, own) in self._named.items() if other != name for live in own]
        planned = [command for command in self._scene.commands if command.end > time]
        check_overlaps([*planned, *(live.command for live in (*kept, *new))])
        self._runner.prepare_for([live.command for live in new])
        for old in [*self._opened, *([self._named[name][0], *self._named[name][1]] if name in self._named else ())]:
            old.end = min(old.end, time)
        self._opened = []
        self._recorder.frames = 0
        self._named.pop(name, None)
        if new:
            timed = TimedGoal(time, FOREVER, plain(node, Path()))
            self._named[name] = timed, new
            self._planner.add(new)
            self._note(timed)

    def push(self, force: Sequence[float] | Array, seconds: float = 0.2) -> None:
        """Push the pelvis from the next step on, in newtons along x, y and perhaps z."""
        span, newtons = read_push(from_data({"at": 0, "seconds": seconds, "force": force}, "push"), FOREVER)
        push = range(self._runner.time, self._runner.time + len(span)), newtons
        self._pushes.append(push)
        self._note(push)

    def _note(self, item: TimedGoal | Push) -> None:
        if self.recording and not self._recorder.add(item):
            self.stop_recording()

    def step(self) -> None:
        """Advance by 1/30 s."""
        time = self._runner.time
        if not self._diverged:
            if self._pushes:
                self._pushes = [(span, force) for span, force in self._pushes if span.stop >= time]
                self._runner.simulator.push[0] = sum(
                    (force for span, force in self._pushes if time in span), np.zeros(3)
                )
            self._diverged = bool(self._runner.step()[1][0])
        if self._diverged:
            self._recorded = min(self._recorded, time)
            raise unstable(self._runner.time)

    def scene(self, seconds: float | None = None) -> dict[str, Any]:
        """All that has been directed, or its first so many seconds, as a scene. Any paths in it are absolute.

        It is never shorter than the goals that were planned in the scene that it was opened with.
        """
        frames = max(min(self._runner.time, self._recorded), self._recorder.frames, self._recorder.planned_frames)
        if seconds is not None:
            frames = min(frames, round(from_data(seconds, "seconds").number(0, float("inf")) * CONTROL_HZ))
        return copy.deepcopy(self._recorder.written(frames))
