"""How a person would carry out a task: motion matching over the clips, used only as a target in training.

Goals that leave the limbs free are met as well by a shuffle as by a walk. So each model rollout is also drawn
towards the stretch of a clip that starts from the same footing and goes the same way, with a preference for plain,
relaxed movement. That is what makes the character walk whatever pose it began in.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from maskmime.control.spec import STYLES
from maskmime.learn.data.gait_statistics import MATCHED_AHEAD, GaitStatistics
from maskmime.learn.data.gaits import LEAP_RUN_UP
from maskmime.learn.data.motion_lib import MotionLib
from maskmime.learn.features.body_parts import BodyPartMasks
from maskmime.learn.features.kinematics import Kinematics
from maskmime.learn.features.state import State, to_local, turn_back
from maskmime.learn.utils import distributed
from maskmime.motion.captions.vocabulary import MANNERS

_MOST_ENTRIES = 60_000
_MOST_OF_A_MANNER = 900
_OTHER_MANNER = 22
"""The cost of a plain gait where a manner is asked for, which is paid if no clip of that manner goes that way."""
NO_LEAP = -20
TAKE_OFF = 17
"""A running jump leaves the ground about so many frames after it is asked for, from whichever foot is down then."""
_LEAP = len(MANNERS)
"""Leaps are matched as one more manner."""
_STRAFE_COST, _SPRINT_COST = 2.0, 4.0
"""Of the made-up gaits: about that of a plain walk, and of a plain run."""


class Intent(NamedTuple):
    """Where each character is to be at the frames `MATCHED_AHEAD`, in the world."""

    route: Tensor
    """[N, 2, 4]: x, y, and the cosine and sine of the facing."""
    head_height: Tensor
    """[N]; zero leaves it free."""
    hands: Tensor
    """[N, 3, 2]."""
    reaching: Tensor
    """[N, 2]: one for each hand that has somewhere to be."""
    manner: Tensor
    """[N]: an index in `MANNERS`, or below zero for none."""
    leap_clock: Tensor
    """[N]: frames since a running jump was asked for; below `NO_LEAP` if none was."""


class MotionMatcher:
    """Finds the stretch of a clip that best fits a state and an `Intent`."""

    def __init__(self, motion_lib: MotionLib, kinematics: Kinematics, generator: torch.Generator) -> None:
        self.motion_lib = motion_lib
        self.kinematics = kinematics
        self.body_parts = BodyPartMasks(kinematics)
        self.statistics = GaitStatistics(motion_lib, self.body_parts)
        # Ankles, their velocities, the root's velocity and height, two places on the route, the head, the hands.
        tolerances = [0.09] * 4 + [0.05] * 2 + [0.7] * 6 + [0.35, 0.35, 0.3]
        tolerances += [0.11, 0.2] * 2 + [0.3] * 4 + [0.06] + [0.14] * 6
        self.gains = 1 / torch.tensor(tolerances)

        frames = motion_lib.starts[::3]
        parts = zip(*(self.statistics.measure(chunk) for chunk in frames.split(8192)), strict=True)
        posture, gait_cost, speed, head = (torch.cat(part) for part in parts)
        walking = (
            (speed > 0.7 * kinematics.body.scale)
            & (speed < 1.7)
            & (gait_cost < 3)
            & (head > 0.93 * self.body_parts.upright)
        )
        walking = walking if walking.sum() > 2 * STYLES else torch.ones_like(walking)
        self.statistics.find_styles(frames[walking][:: 1 + int(walking.sum()) * distributed.size() // 20_000])
        astray = (posture - self.statistics.plain)[:, : 3 * kinematics.points].square().sum(1).sqrt()
        cost = gait_cost + (9 * astray).clamp(max=12) * (0.3 + 0.7 * self.statistics.plainness(speed, head))
        # Plain movement is all kept, and enough of the rest to cover crouching, running and bending.
        chance = torch.exp(-cost / 3) + 0.003 + 0.15 * (head < 0.9 * self.body_parts.upright) + 0.3 * (speed > 1.7)
        kept = torch.multinomial(chance, min(len(chance), _MOST_ENTRIES), generator=generator)
        plain = [(frames[kept], posture[kept], cost[kept], torch.full((len(kept),), -1))]
        for made, price in ((motion_lib.strafe_starts, _STRAFE_COST), (motion_lib.sprint_starts, _SPRINT_COST)):
            if count := len(made):
                plain.append(
                    (made, self.statistics.measure(made)[0], torch.full((count,), price), torch.full((count,), -1))
                )
        entries = [*plain, *self._find_manners()]
        self.since_take_off = (leaps := motion_lib.leap_starts) - motion_lib.first[leaps] - LEAP_RUN_UP
        if count := len(leaps):
            plain_posture = self.statistics.plain.expand(count, -1)
            entries.append((leaps, plain_posture, torch.full((count,), -30.0), torch.full((count,), _LEAP)))
        self.frames, self.posture, cost, self.manners = (torch.cat(part) for part in zip(*entries, strict=True))
        keys = self._keys(self.frames)
        self.table = torch.cat([keys, keys[:, -7:].square(), (keys[:, :-7].square().sum(1) + cost)[:, None]], 1)
        self.plain_entries = sum(len(entry[0]) for entry in plain)

    def _find_manners(self) -> list[tuple[Tensor, Tensor, Tensor, Tensor]]:
        """Entries for the stretches in which each manner's clips travel. Notes each one's posture."""
        entries = []
        self.manner_postures = self.statistics.plain.repeat(_LEAP + 1, 1)
        self.known_manners: list[int] = []
        for manner, frames in self.motion_lib.manner_frames.items():
            frames = frames[self.motion_lib.last[frames] - frames >= MATCHED_AHEAD[-1]]
            if not len(frames):
                continue
            posture, _, speed, _ = self.statistics.measure(frames)
            moving = (speed > 0.6 * MANNERS[manner].speed).nonzero()[:, 0]
            if len(moving := moving[:: 1 + len(moving) // _MOST_OF_A_MANNER]):
                self.known_manners.append(manner)
                self.manner_postures[manner] = posture[moving].mean(0)
                count = (len(moving),)
                entries.append((frames[moving], posture[moving], torch.zeros(count), torch.full(count, manner)))
        return entries

    def _describe(self, state: State, route: Tensor, head_height: Tensor, hands: Tensor) -> Tensor:
        points = self.kinematics.split(state.features)[0]
        cos, sin = state.heading_frame[:, 2:].split(1, 1)
        x, y, to_cos, to_sin = route.unbind(2)
        now = [points[..., self.body_parts.ankles].flatten(1), points[:, 1, :2, 0], points[:, 0, 2, :1]]
        path = [*to_local(state.heading_frame, x, y), *turn_back(to_cos, to_sin, cos, sin)]
        reach = [*to_local(state.heading_frame, hands[:, 0], hands[:, 1]), hands[:, 2]]
        return torch.cat([*now, *path, head_height[:, None] - self.body_parts.upright, *reach], 1) * self.gains

    def _keys(self, frames: Tensor) -> Tensor:
        states = self.motion_lib.states
        ahead = self.motion_lib.later(frames[:, None], torch.tensor(MATCHED_AHEAD))
        last = self.kinematics.world_points(states.select(ahead[:, -1]))
        return self._describe(
            states.select(frames),
            states.heading_frame[ahead],
            last[:, 2, self.body_parts.head],
            last[..., self.body_parts.hands],
        )

    def match(self, state: State, intent: Intent, style: Tensor, horizon: int) -> tuple[Tensor, Tensor]:
        """Features [T, N, 2, *] to be drawn towards in the next frames, and how much each entry matters [N, *]."""
        reaching = intent.reaching.amax(1)
        free = intent.head_height == 0
        speed = (intent.route[:, 1, :2] - intent.route[:, 0, :2]).norm(dim=1) * 2.5
        head_height = torch.where(
            free, self.body_parts.upright + 0.035 - 0.02 * speed.clamp(max=3.5), intent.head_height
        )
        manner = torch.where((intent.leap_clock > NO_LEAP) & (speed > 0.8), _LEAP, intent.manner)
        mannered = manner >= 0
        query = self._describe(state, intent.route, head_height, intent.hands)
        optional = torch.cat(
            [
                torch.where(free, (1 - 0.93 * reaching) * ~mannered, 0.04 + (1 - 4 * speed).clamp(min=0))[:, None],
                intent.reaching.repeat(1, 3),
            ],
            1,
        )
        weights = torch.nn.functional.pad(optional, (query.shape[1] - 7, 0), value=1)
        # Sum of w (key - query)², less the part that is the same for every key.
        costs = torch.cat([-2 * weights * query, optional, torch.ones(len(query), 1)], 1) @ self.table.T
        costs[:, self.plain_entries :] += torch.where(
            self.manners[self.plain_entries :] == manner[:, None], -_OTHER_MANNER, torch.inf
        )
        late = intent.leap_clock[:, None] - self.since_take_off - TAKE_OFF
        costs[:, len(self.frames) - len(self.since_take_off) :] += 6 * (late.abs() - 6).clamp(min=0)
        best = costs.min(1).indices
        nearby = self.motion_lib.later(self.frames[best, None], torch.arange(-1, 2))
        nearby = torch.maximum(nearby, self.motion_lib.first[self.frames[best, None]])
        misfit = (self._keys(nearby.flatten()).unflatten(0, nearby.shape) - query[:, None]).square() * weights[:, None]
        frames = nearby.gather(1, misfit.sum(2).argmin(1, keepdim=True))[:, 0]
        features = self.motion_lib.states.features[self.motion_lib.later(frames, torch.arange(1, horizon + 1)[:, None])]

        plainness = (self.statistics.plainness(speed, head_height) * (1 - reaching) * ~mannered)[:, None]
        arms = self.body_parts.arms.sum(0) * (1 - self.body_parts.upper_heights)
        swing = plainness * arms * (0.1 + 0.22 * style[:, -1:]) * (speed[:, None] * 2 - 0.3).clamp(0, 1)
        features[:, :, 0] += swing * (features[:, :, 0] - self.posture[best])
        posture_offset = plainness * (
            self.statistics.plain + 1.2 * style[:, :-1] @ self.statistics.styles - self.posture[best]
        )
        posture_offset += (mannered & (manner != _LEAP))[:, None] * (self.manner_postures[manner] - self.posture[best])
        # The thighs stay where they were when the pelvis tilts.
        self.kinematics.split(posture_offset)[1][:] -= (
            posture_offset[:, self.body_parts.tilt] @ self.body_parts.thigh_tilts
        )
        features[:, :, 0] += posture_offset
        # Few clips walk as low as a path may ask, so a plain walk is made to crouch. A slouching one is drawn up.
        heights = self.kinematics.split(features[:, :, 0])[0][:, :, 2]
        rise = (head_height - heights[horizon // 2 :, :, self.body_parts.head].mean(0))[:, None]
        heights += rise.clamp(0 * plainness, 0.02 * plainness) * (
            heights / heights[..., self.body_parts.head, None] - 0.1
        ).clamp(0, 1)
        weights = (
            (1 - 0.9 * intent.reaching @ self.body_parts.arms)
            * (1 - 0.35 * reaching[:, None])
            * (1 + 0.6 * mannered + 1.2 * (manner == _LEAP))[:, None]
        )
        if (low := ~free & (rise[:, 0] < -0.03)).any():
            depth = (-rise[low] - 0.03).clamp(max=0.65)
            features[:, low] = self.body_parts.crouched(features[:, low], depth)
            weights[low] *= 1 - (6 * depth).clamp(max=0.85) * self.body_parts.guessed
        return features, weights * (1 + 1.1 * self.body_parts.legs * (speed[:, None] * 3).clamp(max=1))
