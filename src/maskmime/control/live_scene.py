"""A scene that is directed while it plays, and can then be written down."""

import copy
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from maskmime.body import CONTROL_HZ, BodySource, load_body
from maskmime.control.commands.base import FOREVER, AdaptCommand
from maskmime.control.offline import scene_runner
from maskmime.control.planning.online import LiveGoal
from maskmime.control.rollout.runner import unstable
from maskmime.control.scene.adapt_goals import check_overlaps
from maskmime.control.scene.loader import MAX_SECONDS, SPANS, SceneSource, open_scene, read_scene
from maskmime.control.scene.recorder import Push, SceneRecorder, TimedGoal, plain
from maskmime.control.scene.world import read_push
from maskmime.document import from_data
from maskmime.errors import InputError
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
        self._body, (root, folder) = load_body(body), open_scene({} if scene is None else scene)
        self._scene = read_scene(root, folder, self._body, weights)
        self._script = SceneRecorder(root, folder, self._scene.frames)
        self._cast, self._director = scene_runner(self._body, self._scene, weights)
        self._opened: list[TimedGoal | LiveGoal] = [*self._script.lines, *self._scene.live]
        """The live goals that the scene came with, until another is given."""
        self._named: dict[str, tuple[TimedGoal, list[LiveGoal]]] = {}
        self._pushes = list(self._script.pushes)
        self._recorded = MAX_SECONDS * CONTROL_HZ
        """The frame at which the recording ends."""
        self._diverged = False

    @property
    def time(self) -> float:
        """Seconds simulated so far."""
        return self._cast.time / CONTROL_HZ

    @property
    def qpos(self) -> Array:
        """[nq], MuJoCo's."""
        return np.array(self._cast.simulator.qpos[0])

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
        return self._cast.time < self._recorded

    def stop_recording(self) -> None:
        """End the scene here. The character goes on, and from now on takes no more memory."""
        self._recorded = min(self._recorded, self._cast.time)
        self._script.frames = 0

    def direct(self, name: str, goal: Mapping[str, Any] | None) -> None:
        """From the next step on, replace the goal of this name, or with None withdraw it.

        The goal is as in a scene but without times, such as `{"steer": {"direction": 90}}`. Live goals that the scene
        was opened with end at the first call. If the goal is refused, nothing changes.
        """
        time, reader = self._cast.time, self._scene.reader
        ending = [*self._opened, *([self._named[name][0], *self._named[name][1]] if name in self._named else ())]
        gone, before = [old.cue for old in ending if isinstance(old, LiveGoal)], reader.adaptings
        reader.adaptings = [pair for pair in before if pair[0].end > time and pair[0] not in gone]
        node = from_data({} if goal is None else goal, name)
        try:
            fields = node.fields(SPANS)
            new = [reader.live(kind, fields[kind], time, FOREVER) for kind in SPANS if kind in fields]
            check_overlaps(reader.adaptings)
            self._cast.prepare_for([live.cue for live in new])
        except InputError:
            reader.adaptings = before
            raise
        for old in ending:
            old.end = min(old.end, time)
            if isinstance(old, LiveGoal) and isinstance(old.cue, AdaptCommand):
                old.cue.end = old.end
        self._opened, self._script.frames = [], 0
        self._named.pop(name, None)
        if new:
            line = TimedGoal(time, FOREVER, plain(node, Path()))
            self._named[name] = line, new
            self._director.add(new)
            self._note(line)

    def push(self, force: Sequence[float] | Array, seconds: float = 0.2) -> None:
        """Push the pelvis from the next step on, in newtons along x, y and perhaps z."""
        span, newtons = read_push(from_data({"at": 0, "seconds": seconds, "force": force}, "push"), FOREVER)
        push = range(self._cast.time, self._cast.time + len(span)), newtons
        self._pushes.append(push)
        self._note(push)

    def _note(self, item: TimedGoal | Push) -> None:
        if self.recording and not self._script.add(item):
            self.stop_recording()

    def step(self) -> None:
        """Advance by 1/30 s."""
        time = self._cast.time
        if not self._diverged:
            if self._pushes:
                self._pushes = [(span, force) for span, force in self._pushes if span.stop >= time]
                self._cast.simulator.push[0] = sum((force for span, force in self._pushes if time in span), np.zeros(3))
            self._diverged = bool(self._cast.step()[1][0])
        if self._diverged:
            self._recorded = min(self._recorded, time)
            raise unstable(self._cast.time)

    def scene(self, seconds: float | None = None) -> dict[str, Any]:
        """All that has been directed, or its first so many seconds, as a scene. Any paths in it are absolute.

        It is never shorter than the goals that were planned in the scene that it was opened with.
        """
        frames = max(min(self._cast.time, self._recorded), self._script.frames, self._script.planned_frames)
        if seconds is not None:
            frames = min(frames, round(from_data(seconds, "seconds").number(0, float("inf")) * CONTROL_HZ))
        return copy.deepcopy(self._script.written(frames))
