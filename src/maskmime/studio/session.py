"""What the studio is doing, apart from any page: the live scene, its recording, and the playhead."""

import cmath
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypedDict

import numpy as np

from maskmime import InputError
from maskmime.body import CONTROL_HZ, load_body
from maskmime.control.parts import chosen
from maskmime.control.scene.recorder import Data
from maskmime.geometry.rotations import Array, heading
from maskmime.studio.inspected_scene import InspectedScene
from maskmime.world.seats import SIZES, USUAL_HEIGHT, Seat, SeatKind

TAKE_FRAMES = 300 * CONTROL_HZ
"""Recording stops here, unless the scene that was opened is longer."""
_SETTLING = CONTROL_HZ // 2
_NOTICEABLE = 30 * CONTROL_HZ
_TRAVEL = ("steer", "path", "sit")
"""Each of these replaces the others."""
_TIMED = ("path", "follow")
"""These would begin again if they were given again."""
_PACE = 1.2
_SEAT_AHEAD = 2.5


def _rounded(point: complex) -> list[float]:
    return [round(point.real, 2), round(point.imag, 2)]


class Model(TypedDict):
    """The weights and the body, as the public functions take it."""

    weights: str | None
    body: str


class Session:
    """The live scene, its recorded frames and the playhead."""

    def __init__(self, scene: Path | None, weights: str | None, body: str = "humanoid") -> None:
        self.body = load_body(body)
        self.model = Model(weights=weights, body=body)
        self.live = InspectedScene(scene, **self.model)
        self.opened = self.live.scene() if scene else {}
        self.held: dict[str, Data] = {}
        """The goals that are being given, by name."""
        self.frames = [self.live.qpos.astype(np.float32)]
        self.cursor: int | None = None
        """The recorded frame that is shown, if it is not the present."""
        self.paused = False
        self.wait_at = max(_SETTLING, self.live.frames_opened)
        """With nothing left to do, the take stands still at this frame until it is given something."""
        self.announce: Callable[[str], None] = lambda text: None
        self._waypoints: list[tuple[complex, float]] = []
        """Each with the time at which the path reaches it."""

    @property
    def now(self) -> int:
        return round(self.live.time * CONTROL_HZ)

    @property
    def waiting(self) -> bool:
        return self.cursor is None and self.now == self.wait_at

    @property
    def pose(self) -> Array:
        return self.live.qpos if self.cursor is None else self.frames[self.cursor].astype(float)

    @property
    def place(self) -> tuple[complex, float]:
        """Where the character that is shown stands, and its facing in radians."""
        positions, rotations = self.body.kinematics(self.pose)
        return complex(*positions[0, :2]), float(heading(rotations[0]))

    def tick(self) -> None:
        if self.paused or self.waiting:
            return
        if self.cursor is not None:
            self.cursor = self.cursor + 1 if self.cursor + 2 < len(self.frames) else None
            return
        if len(self.frames) > max(TAKE_FRAMES, self.live.frames_opened):
            self.live.stop_recording()
        recording = self.live.recording
        self.live.step()
        if recording:
            self.frames.append(self.live.qpos.astype(np.float32))

    def toggle(self) -> None:
        """Play or pause."""
        self.paused = not (self.paused or self.waiting)
        self.wait_at = -1 if self.waiting else self.wait_at

    def scrub(self, seconds: float) -> None:
        frame = max(0, min(round(seconds * CONTROL_HZ), len(self.frames) - 1))
        self.paused = True
        self.cursor = None if frame == self.now else frame

    def _replay(self, scene: Data, frames: int, *, keep_goals: bool) -> None:
        """Play this scene up to a frame, and go on from there. If it cannot be played, nothing changes."""
        live = InspectedScene(scene, **self.model)
        if frames > _NOTICEABLE:
            self.announce("Simulating the take again")
        poses = [live.qpos.astype(np.float32)]
        for _ in range(frames):
            live.step()
            poses.append(live.qpos.astype(np.float32))
        held = self.held if keep_goals else {}
        for name, goal in held.items():
            live.direct(name, None if name in _TIMED else goal)
        self.held = {name: goal for name, goal in held.items() if name not in _TIMED}
        self.live = live
        self.frames = poses
        self.cursor = None

    def _take_over(self) -> None:
        """A direction that is given in the past records over all that came after."""
        if self.cursor is not None:
            self._replay(self.live.scene(self.cursor / CONTROL_HZ), self.cursor, keep_goals=False)
            self.paused = False
        self.wait_at = -1

    def direct(self, name: str, goal: Data | None) -> None:
        if goal is None and name not in self.held:
            return
        if goal is not None:
            self._take_over()
        if goal is not None and goal == self.held.get(name) and name not in _TIMED:
            return
        for rival in self._rivals(name, goal) if goal else ():
            self.direct(rival, None)
        self.live.direct(name, goal)
        self.held.pop(name, None)
        self.held |= {name: goal} if goal else {}

    def _rivals(self, name: str, goal: Data) -> list[str]:
        if "adapt" not in goal:
            return [rival for rival in _TRAVEL if rival != name and name in (*_TRAVEL, "follow")]
        parts = {key: chosen(self.body, own["adapt"]["parts"]) for key, own in self.held.items() if "adapt" in own}
        return [key for key in parts if key != name and (parts[key] & chosen(self.body, goal["adapt"]["parts"])).any()]

    def stop(self) -> None:
        """Withdraw every live goal, those of the scene that was opened too."""
        self.drop("")
        self.live.direct("stop", None)

    def drop(self, prefix: str) -> None:
        """Withdraw every goal whose name begins so."""
        for name in [name for name in self.held if name.startswith(prefix)]:
            self.direct(name, None)

    def push(self, force: complex) -> None:
        self._take_over()
        self.live.push([round(force.real), round(force.imag)])

    def walk_to(self, point: complex) -> None:
        """After any waypoints that are still ahead."""
        self._take_over()
        ahead = [at for at, due in self._waypoints if "path" in self.held and due > self.live.time + 0.2]
        points = [self.place[0], *ahead, point]
        pace = round(_PACE * self.body.scale, 1)
        self.direct("path", {"path": {"points": [_rounded(at) for at in points], "speed": pace}})
        dues = self.live.time + np.abs(np.diff(points)).cumsum() / pace
        self._waypoints = list(zip(points[1:], dues.tolist(), strict=True))

    def change(self, **changes: Any) -> None:
        """Play all that was directed again with another terrain, seed or seats, up to the same moment."""
        if not self.live.recording:
            raise InputError("the take is full; download it, and press Record for a new one")
        cursor = self.cursor
        scene = self.live.scene() | changes
        self._replay(scene, len(self.frames) - 1, keep_goals=True)
        self.cursor = cursor if cursor != self.now else None

    def add_seat(self, kind: SeatKind, position: complex | None = None) -> str:
        """Facing the character, and by default ahead of it. Returns the seat's name."""
        here, facing = self.place
        position = here + cmath.rect(_SEAT_AHEAD, facing) if position is None else position
        seat = Seat(kind, position, cmath.phase(here - position), USUAL_HEIGHT, 0, *SIZES[kind])
        if any(seat.covers(complex(*pose[:2]), 0.4) for pose in (*self.frames[::3], self.live.qpos)):
            raise InputError("the take passes through that spot; choose another, or press Record for a new take")
        objects = self.live.scene().get("objects", [])
        taken = {str(item.get("name", item["kind"])).lower() for item in objects}
        name = next(name for number in range(len(taken) + 1) if (name := f"{kind}{number + 1}") not in taken)
        place = _rounded(position)
        degrees = round(math.degrees(seat.facing))
        self.change(objects=[*objects, {"name": name, "kind": kind, "position": place, "facing": degrees}])
        return name

    def sit(self, kind: SeatKind, *, lie: bool = False) -> None:
        """On the newest seat that will do. If there is none, one of this kind is put down."""
        self._take_over()
        objects = [item for item in self.live.scene().get("objects", []) if not lie or item["kind"].lower() == "sofa"]
        name = objects[-1].get("name", objects[-1]["kind"]) if objects else self.add_seat("sofa" if lie else kind)
        self.direct("sit", {"lie" if lie else "sit": name})

    def _scene_keys(self, *keys: str) -> Data:
        return {key: value for key, value in self.live.scene().items() if key in keys}

    def record(self) -> None:
        """Begin a new take, standing where the character is, with the goals that it has."""
        (here, facing) = self.place
        scene = self._scene_keys("seed", "terrain", "start", "objects")
        if not any(seat.covers(here, 0.45) for seat in self.live.world.seats):
            scene["start"] = {"position": _rounded(here), "facing": round(math.degrees(facing))}
        self._replay(scene, 0, keep_goals=True)
        self.paused = False
        self.wait_at = -1

    def reset(self) -> None:
        """Back to the scene that was opened, on the terrain and with the seed that are chosen."""
        self._replay(self.opened | self._scene_keys("seed", "terrain"), 0, keep_goals=False)
        self.paused = False
        self.wait_at = max(_SETTLING, self.live.frames_opened)
