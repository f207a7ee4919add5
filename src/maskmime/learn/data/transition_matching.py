"""Targets for getting up, sitting, lying down and leaving a seat: what follows a transition's nearest frame.

The controller has no clock for these, so the target depends on nothing but the state.
"""

import numpy as np
import torch
from torch import Tensor

from maskmime.control.spec import SEAT_AIMS
from maskmime.learn.data.motion_lib import MotionLib
from maskmime.learn.features.kinematics import Kinematics
from maskmime.learn.features.state import State, as_tensor, turn

GET_UP = 0
"""The group of the ways up from the floor."""
_LANDMARKS = {
    "pelvis": 1.6,
    "spine3": 1.2,
    "head": 1.2,
    "hip": 1.5,
    "shoulder": 1.2,
    "knee": 0.8,
    "ankle": 0.7,
    "wrist": 0.2,
}
_MOMENTUM = 0.08
"""Seconds: landmarks are compared where they are about to be."""
_HURRY = 4e-4
"""The cost of each frame that is still to go, which settles ties in favour of getting on."""


def seat_group(seat: int, aim: int) -> int:
    return 1 + seat * len(SEAT_AIMS) + aim


class TransitionMatcher:
    """Finds the frame of a group of transitions that is most like a state."""

    def __init__(self, motion_lib: MotionLib, kinematics: Kinematics) -> None:
        self.motion_lib = motion_lib
        self.kinematics = kinematics
        roles = [name.rpartition("_")[2] for name in kinematics.body.names]
        self.landmarks = [link for link, role in enumerate(roles) if role in _LANDMARKS]
        self.weights = torch.tensor([_LANDMARKS[roles[link]] for link in self.landmarks])
        seats = motion_lib.terrain.seats
        anchors = [0j, *(seat.position for seat in seats for _ in SEAT_AIMS)]
        self.anchors = as_tensor([(anchor.real, anchor.imag) for anchor in anchors])
        spans = motion_lib.transition_frames
        self.frames = torch.cat([torch.arange(0), *(frames for _, frames in spans)])
        groups = [
            GET_UP if transition.seat is None else seat_group(transition.seat, transition.aim)
            for transition, _ in spans
        ]
        self.groups = (
            torch.from_numpy(np.repeat(groups, [len(frames) for _, frames in spans])).long() if spans else self.frames
        )
        self.has_seats = bool((self.groups != GET_UP).any())
        self.planar, self.heights, self.centres = self._keys(motion_lib.states.select(self.frames), self.groups)
        self.costs = self.planar.abs().square().sum(1) + self.heights.square().sum(1)
        self.costs += _HURRY * (motion_lib.last[self.frames] - self.frames)

    def of_group(self, group: int) -> Tensor:
        return self.frames[self.groups == group]

    def _keys(self, state: State, groups: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The landmarks' complex places and their heights, measured from a seat or else from their own centre."""
        features = state.features[:, :1] + _MOMENTUM * state.features[:, 1:]
        points = self.kinematics.world_points(State(features, state.heading_frame))[..., self.landmarks]
        own = points[:, :2] @ (self.weights.square() / self.weights.square().sum())
        own = torch.cat([own, self.motion_lib.terrain.level(state.heading_frame)[:, None]], 1)
        centres = torch.where(groups[:, None] == GET_UP, own, torch.nn.functional.pad(self.anchors[groups], (0, 1)))
        x, y, z = ((points - centres[..., None]) * self.weights).unbind(1)
        return torch.complex(x, y), z, centres

    def match(self, state: State, groups: Tensor, horizon: int) -> State:
        """The states [T, N] to be drawn towards, in the world."""
        planar, heights, centres = self._keys(state, groups)
        overlap = planar @ self.planar.conj().T
        rising = groups[:, None] == GET_UP
        # On the floor, a transition is turned to whichever heading fits best (Procrustes).
        costs = self.costs - 2 * (torch.where(rising, overlap.abs(), overlap.real) + heights @ self.heights.T)
        best = costs.masked_fill(self.groups != groups[:, None], torch.inf).argmin(1)
        angle = overlap.gather(1, best[:, None]).angle()[:, 0] * rising[:, 0]
        target = self.motion_lib.states.select(
            self.motion_lib.later(self.frames[best], torch.arange(1, horizon + 1)[:, None])
        )
        x, y, cos, sin = target.heading_frame.unbind(2)
        x, y = turn(x - self.centres[best, 0], y - self.centres[best, 1], angle.cos(), angle.sin())
        heading_frame = torch.stack(
            [x + centres[:, 0], y + centres[:, 1], *turn(cos, sin, angle.cos(), angle.sin())], 2
        )
        self.kinematics.split(target.features)[0][:, :, 0, 2] += centres[:, 2:]
        return State(target.features, heading_frame)
