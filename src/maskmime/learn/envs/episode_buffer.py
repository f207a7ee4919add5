"""What each episode asks of the controller, frame by frame: a masked clip, an errand or a drill, and any text."""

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
from maskmime.learn.features.state import Kinematics, as_tensor
from maskmime.learn.models.controller import Goals, prepare_goals
from maskmime.learn.models.encoders import Context
from maskmime.motion.captions.vocabulary import MANNER_SLOTS

MAX_FRAMES = 200
LENGTH = MAX_FRAMES + 2 * KEYFRAME_HORIZON
"""Frames written for each script, so that rollouts from its end still have goals ahead."""
_NEVER = LENGTH - 1
NONE = -1
_TABLES = (
    *("first", "frames", "is_errand", "drill", "manner", "gesture", "clock", "whole_body", "seat", "text", "noise"),
    *("lasting", "keyframes", "next_keyframe", "route", "route_mask", "slots", "points", "spans", "source"),
)


class TextLabel(NamedTuple):
    """What a script's text asks for, as indices in the vocabulary."""

    manner: int = NONE
    gesture: int = NONE
    whole_body: bool = False
    """The gesture takes over the legs too."""
    clock: int = 0
    """Frames since the text was given, when the script begins."""


class GoalTargets(NamedTuple):
    """What a script asks for at some frames [...]."""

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


def _world_poses(references: MotionLib, kinematics: Kinematics) -> Tensor:
    """[F, 3, 3B] at half precision, with x and y measured from the root."""
    poses = torch.empty(len(references), 3, 3 * kinematics.links, dtype=torch.half)
    for rows in torch.arange(len(references)).split(4096):
        states = references.states.select(rows)
        positions = kinematics.world_points(states)[..., : kinematics.links]
        positions[:, :2] -= states.place[:, :2, None]
        rotations = kinematics.chain(kinematics.local_quats(references.qpos[rows]))[:, kinematics.carriers]
        poses[rows] = torch.cat([positions, link_axes(rotations)], 2).half()
    return poses


def link_axes(rotations: Tensor) -> Tensor:
    """The x axes and then the y axes [N, 3, 2B] of rotations [N, B, 3, 3]."""
    return rotations[..., :2].permute(0, 2, 3, 1).flatten(2)


class EpisodeBuffer:
    """A ring of recent scripts. A moment of training is a state, a script's number and a frame in it."""

    def __init__(self, references: MotionLib, kinematics: Kinematics, each: int, rings: int = 1) -> None:
        """Every actor writes in a ring of its own."""
        self.references, self.kinematics = references, kinematics
        self.poses = _world_poses(references, kinematics)
        links = kinematics.links
        self.count = self.told = self.ring = 0
        self.each, capacity = each, each * rings
        self.first = torch.zeros(capacity, dtype=torch.long)
        """The reference frame at which each begins."""
        self.frames = torch.zeros(capacity, dtype=torch.long)
        self.is_errand = torch.zeros(capacity, dtype=torch.bool)
        self.drill, self.manner, self.gesture, self.clock = torch.zeros(4, capacity, dtype=torch.long)
        self.whole_body = torch.zeros(capacity, dtype=torch.bool)
        self.seat, self.text = torch.zeros(capacity, SEAT_NUMBERS), torch.zeros(capacity, WORDS)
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
        """The reference frame, at the script's start, that its hidden parts are to follow."""
        self.ahead, self.channels = torch.tensor(GOALS_AHEAD), torch.tensor([PLANAR, PLANAR, HEIGHT])
        self.shows_route = torch.zeros(SLOTS, 1, 1)
        self.shows_route[ROUTE_SLOTS] = 1

    def news(self) -> dict[str, Tensor]:
        rows, self.told = self.ring * self.each + torch.arange(self.told, self.count) % self.each, self.count
        return {name: getattr(self, name)[rows] for name in _TABLES} | {"rows": rows}

    def absorb(self, news: dict[str, Tensor]) -> None:
        for name in _TABLES:
            getattr(self, name)[news["rows"]] = news[name]

    def _add(self, masks: Masks, frames: int, noise: Tensor) -> int:
        script = self.ring * self.each + self.count % self.each
        self.count += 1
        masks.keyframes[_NEVER] = False
        times = np.append(np.flatnonzero(masks.keyframes.any((1, 2))), [_NEVER, _NEVER])
        self.next_keyframe[script] = torch.from_numpy(times[np.searchsorted(times[:-1], np.arange(LENGTH), "right")])
        for table, mask in zip((self.lasting, self.keyframes, self.route_mask, self.slots), masks, strict=True):
            table[script] = torch.from_numpy(mask)
        self.frames[script], self.noise[script] = frames, noise
        self.drill[script], self.seat[script], self.spans[script] = NONE, 0, 0
        self.say(script, TextLabel())
        return script

    def say(self, script: int, words: TextLabel) -> None:
        self.manner[script], self.gesture[script], self.whole_body[script], self.clock[script] = words
        self.text[script] = 0
        for index, first in ((words.manner, 0), (words.gesture, MANNER_SLOTS)):
            if index != NONE:
                self.text[script, first + index] = 1

    def add_drill(self, group: int, seat: list[float] | None, frames: int, noise: Tensor) -> int:
        script = self._add(blank(self.kinematics.body, LENGTH), frames, noise)
        self.is_errand[script], self.drill[script], self.seat[script] = True, group, as_tensor(seat or 0)
        return script

    def add_clip(self, first: int, masks: Masks, noise: Tensor) -> int:
        left = int(self.references.last[first]) - first
        masks.lasting[left + 1 :] = masks.keyframes[left + 1 :] = False
        script = self._add(masks, min(left, MAX_FRAMES), noise)
        self.first[script], self.is_errand[script] = first, False
        if masks.route.any():
            rows = first + torch.arange(LENGTH).clamp(max=left)
            place = self.references.states.place[rows]
            self.route[script, :, :3] = self.poses[rows, :, int(masks.route[PLANAR].argmax())]
            self.route[script, :, :2] += place[:, :2]
            self.route[script, :, 3:] = place[:, 2:]
            if feet_alone(self.kinematics.body, masks.lasting[0]):
                self._route_over_feet(script, rows)
        return script

    def _route_over_feet(self, script: int, rows: Tensor) -> None:
        """The route that the director would make of the feet, in place of the clip's own."""
        body, first = self.kinematics.body, self.references.first[rows[0]]
        around = torch.arange(max(int(first), int(rows[0]) - CONTROL_HZ), int(rows[-1]) + 1)
        ankles, poses = np.array(body.indices(*body.joint_sets["feet"])), self.poses[around].float().transpose(1, 2)
        positions = poses[:, ankles] + functional.pad(self.references.states.place[around, None, :2], (0, 1))
        route = as_tensor(route_over_feet(positions.numpy(), poses[:, ankles + len(body.names)].numpy()))
        x, y, facing = route[rows - around[0]].unbind(1)
        self.route[script, :, [0, 1, 3, 4]] = torch.stack([x, y, facing.cos(), facing.sin()], 1)

    def add_errand(self, errand: SyntheticTask, noise: Tensor) -> int:
        script = self._add(errand.masks, errand.frames, noise)
        self.is_errand[script] = True
        facing = errand.route[:, 3:]
        self.route[script] = as_tensor(np.concatenate([errand.route[:, :3], np.cos(facing), np.sin(facing)], 1))
        self.points[script, :, : self.kinematics.links] = as_tensor(errand.points)
        return script

    def reference_frames(self, scripts: Tensor, times: Tensor) -> Tensor:
        return self.references.later(self.first[scripts], times)

    def leader(self, scripts: Tensor, points: Tensor) -> Tensor:
        """Of the body's points [..., N, 3, P], the one that is to keep to the route [..., N, 3]."""
        return (points[..., : self.kinematics.links] * self.route_mask[scripts, PLANAR, None]).sum(-1)

    def surroundings(self, scripts: Tensor, times: Tensor, place: Tensor) -> Context:
        seconds = (self.clock[scripts] + times)[:, None] / CONTROL_HZ
        ground = self.references.playground.height_map(place)
        return Context(ground, self.seat[scripts], self.text[scripts], seconds, self.parts(scripts, times))

    def parts(self, scripts: Tensor, times: Tensor) -> Tensor:
        """The graphs' input of that name [..., N, 5]."""
        begin, end = self.spans[scripts].unbind(-2)
        return (torch.minimum(times[..., None] - begin, end - times[..., None]) / BLEND_FRAMES).clamp(0, 1)

    def wanted(self, scripts: Tensor, times: Tensor) -> GoalTargets:
        """`scripts` broadcasts against `times`."""
        frames = self.reference_frames(scripts, times)
        poses = self.poses[frames].float()
        poses[..., :2, : self.kinematics.links] += self.references.states.place[frames][..., :2, None]
        poses = torch.where(self.is_errand[scripts][..., None, None], self.points[scripts], poses)
        masks = self.lasting[scripts, times].float(), self.keyframes[scripts, times].float()
        return GoalTargets(poses, *masks, self.route[scripts, times], self.route_mask[scripts])

    def goals(self, scripts: Tensor, times: Tensor) -> Goals:
        """What the controller is shown at these frames [..., N] of the scripts [N]."""
        keyframes = [times]
        for _ in range(KEYFRAME_SLOTS):
            keyframes.append(self.next_keyframe[scripts, keyframes[-1]])
        when = torch.cat([times[..., None] + self.ahead, torch.stack(keyframes[1:], -1)], -1)
        left = when - times[..., None]
        wanted, split = self.wanted(scripts[:, None], when), len(GOALS_AHEAD)
        in_view = (left[..., split:] <= KEYFRAME_HORIZON)[..., None, None]
        mask = torch.cat([wanted.lasting[..., :split, :, :], wanted.keyframe[..., split:, :, :] * in_view], -3)
        mask = mask * self.slots[scripts, :, None, None]
        routed = wanted.route_mask * self.shows_route
        on_route = functional.pad(routed.index_select(-2, self.channels), (0, 2 * self.kinematics.links))
        poses = torch.lerp(wanted.poses, wanted.route[..., :3, None], on_route)
        facing = wanted.route[..., 3:] * routed.amax((-2, -1))[..., None]
        return prepare_goals(poses, torch.maximum(mask, routed), facing, left.clamp(max=KEYFRAME_HORIZON) / CONTROL_HZ)
