"""What each episode asks of the controller, frame by frame: a masked clip, a synthetic task or a transition."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from maskmime.body import CONTROL_HZ
from maskmime.control.planning.balance import feet_alone, route_over_feet
from maskmime.control.spec import (
    BLEND_FRAMES,
    GOALS_AHEAD,
    HEIGHT,
    KEYFRAME_HORIZON,
    KEYFRAME_SLOTS,
    NOISE,
    PARTS,
    PLANAR,
    ROUTE_SLOTS,
    SEAT_NUMBERS,
    SLOTS,
    WORDS,
)
from maskmime.learn.data.motion_lib import MotionLib
from maskmime.learn.envs.masking import Masks, blank
from maskmime.learn.envs.synthetic_tasks import SyntheticTask
from maskmime.learn.features.kinematics import Kinematics
from maskmime.learn.features.state import as_tensor
from maskmime.learn.models.encoders import Context
from maskmime.learn.models.goals import Goals, near_slots, prepare_goals
from maskmime.learn.models.world_model import LOADS
from maskmime.motion.captions.vocabulary import GESTURES, MANNER_SLOTS

MAX_FRAMES = 200
LENGTH = MAX_FRAMES + 2 * KEYFRAME_HORIZON
"""Frames written for each episode, so that rollouts from its end still have goals ahead."""
_NEVER = LENGTH - 1
NONE = -1
JUMP = [gesture.name for gesture in GESTURES].index("jump")
_TABLES = (
    *("first", "frames", "is_synthetic", "transition", "manner", "gesture", "clock", "whole_body", "seat", "text"),
    *("noise", "lasting", "keyframes", "next_keyframe", "route", "route_mask", "slots", "points", "spans", "source"),
    *("idle_clock", "loads"),
)


class TextLabel(NamedTuple):
    """What an episode's text asks for, as indices in the vocabulary."""

    manner: int = NONE
    gesture: int = NONE
    whole_body: bool = False
    """The gesture takes over the legs too."""
    clock: int = 0
    """Frames since the text was given, when the episode begins."""


class GoalTargets(NamedTuple):
    """What an episode asks for at some frames [...]."""

    poses: Tensor
    """[..., 3, 3B]: each link's position, x axis and y axis in the world."""
    lasting: Tensor
    """[..., 3, B]."""
    keyframe: Tensor
    """[..., 3, B]."""
    route: Tensor
    """[..., 5]: x, y, z, and the cosine and sine of the facing."""
    route_mask: Tensor
    """[..., 3, B]."""


def _world_poses(motion_lib: MotionLib, kinematics: Kinematics) -> Tensor:
    """[F, 3, 3B] at half precision, with x and y measured from the root."""
    poses = torch.empty(len(motion_lib), 3, 3 * kinematics.links, dtype=torch.half)
    for rows in torch.arange(len(motion_lib)).split(4096):
        states = motion_lib.states.select(rows)
        positions = kinematics.world_points(states)[..., : kinematics.links]
        positions[:, :2] -= states.heading_frame[:, :2, None]
        rotations = kinematics.chain(kinematics.local_quats(motion_lib.qpos[rows]))[:, kinematics.carriers]
        poses[rows] = torch.cat([positions, link_axes(rotations)], 2).half()
    return poses


def link_axes(rotations: Tensor) -> Tensor:
    """The x axes and then the y axes [N, 3, 2B] of rotations [N, B, 3, 3]."""
    return rotations[..., :2].permute(0, 2, 3, 1).flatten(2)


class EpisodeBuffer:
    """A ring of recent episodes. A moment of training is a state, an episode's number and a frame in it."""

    def __init__(self, motion_lib: MotionLib, kinematics: Kinematics, each: int, rings: int = 1) -> None:
        """Every worker writes in a ring of its own."""
        self.motion_lib = motion_lib
        self.kinematics = kinematics
        self.poses = _world_poses(motion_lib, kinematics)
        links = kinematics.links
        self.count = self.drained = self.ring = 0
        self.each = each
        capacity = each * rings
        self.first = torch.zeros(capacity, dtype=torch.long)
        """The reference frame at which each begins."""
        self.frames = torch.zeros(capacity, dtype=torch.long)
        self.is_synthetic = torch.zeros(capacity, dtype=torch.bool)
        self.transition, self.manner, self.gesture, self.clock = torch.zeros(4, capacity, dtype=torch.long)
        self.whole_body = torch.zeros(capacity, dtype=torch.bool)
        self.seat = torch.zeros(capacity, SEAT_NUMBERS)
        self.text = torch.zeros(capacity, WORDS)
        self.noise = torch.zeros(capacity, NOISE)
        self.lasting = torch.zeros(capacity, LENGTH, 3, links, dtype=torch.bool)
        self.keyframes = torch.zeros_like(self.lasting)
        self.next_keyframe = torch.zeros(capacity, LENGTH, dtype=torch.long)
        self.route = torch.zeros(capacity, LENGTH, 5)
        self.route_mask = torch.zeros(capacity, 3, links)
        self.slots = torch.zeros(capacity, SLOTS)
        self.points = torch.zeros(capacity, 3, 3 * links)
        self.spans = torch.zeros(capacity, 2, len(PARTS))
        """The frame at which each part begins to be hidden, and that by which it is in full view again."""
        self.source = torch.zeros(capacity, dtype=torch.long)
        """The reference frame, at the episode's start, that its hidden parts are to follow."""
        self.idle_clock = torch.zeros(capacity)
        """Frames for which it has been idle when the episode begins; zero if it is not."""
        self.loads = torch.zeros(capacity, LOADS)
        """Kilograms that hang from each wrist."""
        self.ahead = torch.tensor(GOALS_AHEAD)
        self.channels = torch.tensor([PLANAR, PLANAR, HEIGHT])
        self.shows_route = torch.zeros(SLOTS, 1, 1)
        self.shows_route[ROUTE_SLOTS] = 1

    def drain(self) -> dict[str, Tensor]:
        rows = self.ring * self.each + torch.arange(self.drained, self.count) % self.each
        self.drained = self.count
        return {name: getattr(self, name)[rows] for name in _TABLES} | {"rows": rows}

    def extend(self, added: dict[str, Tensor]) -> None:
        for name in _TABLES:
            getattr(self, name)[added["rows"]] = added[name]

    def _add(self, masks: Masks, frames: int, noise: Tensor) -> int:
        episode = self.ring * self.each + self.count % self.each
        self.count += 1
        masks.keyframes[_NEVER] = False
        times = np.append(np.flatnonzero(masks.keyframes.any((1, 2))), [_NEVER, _NEVER])
        self.next_keyframe[episode] = torch.from_numpy(times[np.searchsorted(times[:-1], np.arange(LENGTH), "right")])
        for table, mask in zip((self.lasting, self.keyframes, self.route_mask, self.slots), masks, strict=True):
            table[episode] = torch.from_numpy(mask)
        self.frames[episode] = frames
        self.noise[episode] = noise
        self.transition[episode] = NONE
        self.seat[episode] = 0
        self.spans[episode] = self.idle_clock[episode] = self.loads[episode] = 0
        self.set_text(episode, TextLabel())
        return episode

    def set_text(self, episode: int, label: TextLabel) -> None:
        self.manner[episode], self.gesture[episode], self.whole_body[episode], self.clock[episode] = label
        self.text[episode] = 0
        for index, first in ((label.manner, 0), (label.gesture, MANNER_SLOTS)):
            if index != NONE:
                self.text[episode, first + index] = 1

    def add_transition(self, group: int, seat: list[float] | None, frames: int, noise: Tensor) -> int:
        episode = self._add(blank(self.kinematics.body, LENGTH), frames, noise)
        self.is_synthetic[episode] = True
        self.transition[episode] = group
        self.seat[episode] = as_tensor(seat or 0)
        return episode

    def add_clip(self, first: int, masks: Masks, noise: Tensor) -> int:
        left = int(self.motion_lib.last[first]) - first
        masks.lasting[left + 1 :] = masks.keyframes[left + 1 :] = False
        episode = self._add(masks, min(left, MAX_FRAMES), noise)
        self.first[episode] = first
        self.is_synthetic[episode] = False
        if masks.route.any():
            rows = first + torch.arange(LENGTH).clamp(max=left)
            heading_frame = self.motion_lib.states.heading_frame[rows]
            self.route[episode, :, :3] = self.poses[rows, :, int(masks.route[PLANAR].argmax())]
            self.route[episode, :, :2] += heading_frame[:, :2]
            self.route[episode, :, 3:] = heading_frame[:, 2:]
            if feet_alone(self.kinematics.body, masks.lasting[0]):
                self._route_over_feet(episode, rows)
        return episode

    def _route_over_feet(self, episode: int, rows: Tensor) -> None:
        """The route that the planner would make of the feet, in place of the clip's own."""
        body = self.kinematics.body
        first = self.motion_lib.first[rows[0]]
        around = torch.arange(max(int(first), int(rows[0]) - CONTROL_HZ), int(rows[-1]) + 1)
        ankles = np.array(body.indices(*body.joint_sets["feet"]))
        poses = self.poses[around].float().transpose(1, 2)
        positions = poses[:, ankles] + functional.pad(self.motion_lib.states.heading_frame[around, None, :2], (0, 1))
        route = as_tensor(route_over_feet(positions.numpy(), poses[:, ankles + len(body.names)].numpy()))
        x, y, facing = route[rows - around[0]].unbind(1)
        self.route[episode, :, [0, 1, 3, 4]] = torch.stack([x, y, facing.cos(), facing.sin()], 1)

    def add_task(self, task: SyntheticTask, noise: Tensor) -> int:
        episode = self._add(task.masks, task.frames, noise)
        self.is_synthetic[episode] = True
        facing = task.route[:, 3:]
        self.route[episode] = as_tensor(np.concatenate([task.route[:, :3], np.cos(facing), np.sin(facing)], 1))
        self.points[episode, :, : self.kinematics.links] = as_tensor(task.points)
        return episode

    def reference_frames(self, episode: Tensor, times: Tensor) -> Tensor:
        return self.motion_lib.later(self.first[episode], times)

    def leader(self, episode: Tensor, points: Tensor) -> Tensor:
        """Of the body's points [..., N, 3, P], the one that is to keep to the route [..., N, 3]."""
        return (points[..., : self.kinematics.links] * self.route_mask[episode, PLANAR, None]).sum(-1)

    def context(self, episode: Tensor, times: Tensor, heading_frame: Tensor, past_ctrl: Tensor) -> Context:
        seconds = (self.clock[episode] + times)[:, None] / CONTROL_HZ
        ground = self.motion_lib.terrain.height_map(heading_frame)
        parts = self.parts(episode, times)
        return Context(
            ground, self.seat[episode], self.text[episode], seconds, parts, past_ctrl, self.idle_time(episode, times)
        )

    def leaps(self, episode: Tensor) -> Tensor:
        """Which ask for a jump on the move."""
        return (self.gesture[episode] == JUMP) & ~self.whole_body[episode]

    def idle_time(self, episode: Tensor, times: Tensor) -> Tensor:
        """The graph's input of that name [..., N, 1]."""
        clock = self.idle_clock[episode]
        return ((clock + times) * (clock > 0))[..., None] / CONTROL_HZ

    def parts(self, episode: Tensor, times: Tensor) -> Tensor:
        """The graphs' input of that name [..., N, 5]."""
        begin, end = self.spans[episode].unbind(-2)
        return (torch.minimum(times[..., None] - begin, end - times[..., None]) / BLEND_FRAMES).clamp(0, 1)

    def wanted(self, episode: Tensor, times: Tensor) -> GoalTargets:
        """`episode` broadcasts against `times`."""
        frames = self.reference_frames(episode, times)
        poses = self.poses[frames].float()
        poses[..., :2, : self.kinematics.links] += self.motion_lib.states.heading_frame[frames][..., :2, None]
        poses = torch.where(self.is_synthetic[episode][..., None, None], self.points[episode], poses)
        masks = self.lasting[episode, times].float(), self.keyframes[episode, times].float()
        return GoalTargets(poses, *masks, self.route[episode, times], self.route_mask[episode])

    def goals(self, episode: Tensor, times: Tensor) -> Goals:
        """What the controller is shown at these frames [..., N] of the episodes [N]."""
        keyframes = [times]
        for _ in range(KEYFRAME_SLOTS):
            keyframes.append(self.next_keyframe[episode, keyframes[-1]])
        when = torch.cat([times[..., None] + self.ahead, torch.stack(keyframes[1:], -1)], -1)
        left = when - times[..., None]
        wanted = self.wanted(episode[:, None], when)
        split = len(GOALS_AHEAD)
        in_view = (left[..., split:] <= KEYFRAME_HORIZON)[..., None, None]
        mask = torch.cat([wanted.lasting[..., :split, :, :], wanted.keyframe[..., split:, :, :] * in_view], -3)
        mask = mask * self.slots[episode, :, None, None]
        routed = wanted.route_mask * self.shows_route
        on_route = functional.pad(routed.index_select(-2, self.channels), (0, 2 * self.kinematics.links))
        poses = torch.lerp(wanted.poses, wanted.route[..., :3, None], on_route)
        facing = wanted.route[..., 3:] * routed.amax((-2, -1))[..., None]
        near = self.reference_frames(episode[:, None], near_slots(when, -1))
        angles = self.motion_lib.states.features[:, 0, self.kinematics.joints][near]
        seconds = left.clamp(max=KEYFRAME_HORIZON) / CONTROL_HZ
        return prepare_goals(self.kinematics, poses, angles, torch.maximum(mask, routed), facing, seconds)
