"""How a person would carry out an errand: motion matching over the clips, used only as a target in training.

Goals that leave the limbs free are met as well by a shuffle as by a walk. So each imagined rollout is also drawn
towards the stretch of a clip that starts from the same footing and goes the same way, with a preference for plain,
relaxed movement. That is what makes the character walk whatever pose it began in.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from maskmime.control.graph import STYLES
from maskmime.learn.references import References
from maskmime.learn.state import Kinematics, State, as_tensor, turn_back

MATCHED_AHEAD = (12, 24)
_STRIDE_SAMPLES = torch.arange(-4, 28, 4)
"""Frames that span about one stride."""
_MOST_ENTRIES = 70_000
_WALKING_HEAD = 0.965
"""The head's height when nothing says otherwise, as a share of its height when standing."""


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


class Gaits:
    def __init__(self, references: References, kinematics: Kinematics, generator: torch.Generator) -> None:
        self.references, self.kinematics = references, kinematics
        body = kinematics.body
        self.head, self.hands = body.index("head"), body.indices(*body.joint_sets["hands"])
        self.ankles = body.indices(*body.joint_sets["feet"])
        self.upright = _WALKING_HEAD * float(body.kinematics(body.standing)[0][self.head, 2])
        ancestry = kinematics.ancestry
        self.arms = torch.stack([self._columns(ancestry[hand] * (1 - ancestry[self.head])) for hand in self.hands])
        self.upper = self._columns(ancestry[self.head] * (torch.arange(kinematics.links) > 0)) + self.arms.sum(0)
        self.upper_heights = self.upper * (torch.arange(kinematics.width) // kinematics.points == 2)
        self.hips = [link for link in body.indices(*body.parts["legs"]) if body.parents[link] == 0]
        self.legs = self._columns(ancestry[:, self.hips].amax(1))
        kinematics.split(self.legs)[0][:, kinematics.soles] = 1
        self.feet = [*body.indices(*body.soles), *range(kinematics.points)[kinematics.soles]]
        self.hanging = [body.indices(*body.parts[arm][1:]) for arm in ("left_arm", "right_arm")]
        self.guessed = self.legs.clone()
        """The entries that a made-up crouch gets only roughly right."""
        kinematics.split(self.guessed)[0][:, self.feet] = 0
        kinematics.split(self.guessed)[1].view(-1, 3)[[arm[0] for arm in self.hanging]] = 1
        self.tilt = slice(3 * kinematics.points, 3 * kinematics.points + 2)
        self.upper[self.tilt] = 1
        # Ankles, their velocities, the root's velocity and height, two places on the route, the head, the hands.
        tolerances = [0.09] * 4 + [0.05] * 2 + [0.7] * 6 + [0.35, 0.35, 0.3]
        tolerances += [0.11, 0.2] * 2 + [0.3] * 4 + [0.06] + [0.14] * 6
        self.gains = 1 / torch.tensor(tolerances)

        frames = references.starts[::3]
        parts = zip(*(self._survey(chunk) for chunk in frames.split(8192)), strict=True)
        posture, oddness, speed, head = (torch.cat(part) for part in parts)
        walking = (speed > 0.7) & (speed < 1.7) & (oddness < 3) & (head > 0.93 * self.upright)
        walking = walking if walking.sum() > 2 * STYLES else torch.ones_like(walking)
        self._find_styles(frames[walking][:: 1 + int(walking.sum()) // 20_000])
        astray = (posture - self.plain)[:, : 3 * kinematics.points].square().sum(1).sqrt()
        cost = oddness + (9 * astray).clamp(max=12) * (0.3 + 0.7 * self._plainness(speed, head))
        # Plain movement is all kept, and enough of the rest to cover crouching, running and bending.
        chance = torch.exp(-cost / 3) + 0.003 + 0.15 * (head < 0.9 * self.upright) + 0.3 * (speed > 1.7)
        kept = torch.multinomial(chance, min(len(chance), _MOST_ENTRIES), generator=generator)
        self.frames, self.posture = frames[kept], posture[kept]
        keys = self._keys(self.frames)
        self.table = torch.cat([keys, keys[:, -7:].square(), (keys[:, :-7].square().sum(1) + cost[kept])[:, None]], 1)

    def _columns(self, links: Tensor) -> Tensor:
        """Which entries of a row of the features belong to these links."""
        points = torch.nn.functional.pad(links, (0, self.kinematics.points - len(links)))
        return torch.cat([points.repeat(3), links.repeat_interleave(3)])

    def _posture(self, features: Tensor) -> Tensor:
        """The upper body's mean pose about the root, over features [N, samples, 2, *]."""
        mean = features[:, :, 0].mean(1)
        return mean * self.upper - self.upper_heights * mean[:, 2 * self.kinematics.points, None]

    def _stride(self, frames: Tensor) -> Tensor:
        rows = self.references.later(frames[:, None], _STRIDE_SAMPLES)
        return self.references.states.features[torch.maximum(rows, self.references.first[frames, None])]

    def _survey(self, frames: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Over a stride from each frame: the posture, how unlike plain walking it is, the speed, the head's height."""
        features = self._stride(frames)
        points = self.kinematics.split(features)[0]
        position, velocity = points.unbind(2)
        speed = velocity[..., :2, 0].norm(dim=-1).mean(1)
        turning = features[:, :, 1, 3 * self.kinematics.points + 2].mean(1).abs()
        allowed = speed + 0.25 * turning
        fidgeting = (velocity[..., [*self.hands, self.head]] - velocity[..., :1]).norm(dim=2).mean((1, 2))
        stamping = velocity[..., self.ankles].norm(dim=2).mean((1, 2))
        alternating = velocity[..., self.ankles].diff(dim=-1).norm(dim=2).mean((1, 2))
        stride, swing = (position[:, :, 0, pair].diff(dim=-1)[..., 0] for pair in (self.ankles, self.hands))
        stride = stride - stride.mean(1, keepdim=True)
        counterswing = -(stride * swing).mean(1) / (stride.square().mean(1) + 0.01)
        forward = (velocity[..., 0, 0].mean(1) / 0.7).clamp(0, 1)
        stance = position[..., self.ankles].diff(dim=-1).mean(1)[..., 0]
        apart = position[..., :2, self.ankles].diff(dim=-1)[..., 0]
        step = (2 * apart.var(1).sum(1)).sqrt()
        oddness = (
            14 * (fidgeting - 0.55 * allowed).clamp(0, 1)
            + 14 * (stamping - 1.2 * allowed).clamp(0, 1)
            + 45 * (1.35 * speed - alternating).clamp(0, 1.5)
            + 40 * (0.47 * (speed.clamp(max=1.3) - 0.1).clamp(min=0).sqrt() - step).clamp(min=0)
            + 14 * forward * (0.65 - counterswing).clamp(0, 0.8)
            + 16 * (stance[:, 0].abs() - 0.05).clamp(min=0)
            + 25 * ((stance[:, 1] + 0.2).abs() - 0.07).clamp(min=0)
            + 20 * (self.references.last[frames] - frames < MATCHED_AHEAD[-1])
        )
        return self._posture(features), oddness, speed, position[:, :, 2, self.head].mean(1)

    def _find_styles(self, walks: Tensor) -> None:
        """The usual carriage of walkers, and the main ways, alike on both sides, in which theirs differ from it."""
        posture = (self._posture(self._stride(walks)) + self._posture(self._stride(self.references.mirror[walks]))) / 2
        points = slice(0, 3 * self.kinematics.points)
        distance = (posture - posture.median(0).values)[:, points].norm(dim=1)
        posture = posture[distance <= distance.quantile(0.8)]
        centred = posture - posture.mean(0)
        # Performers watch the floor, so the carriage aimed for is partway to the body's own upright one.
        at_rest = self.kinematics(as_tensor(self.kinematics.body.standing)[None], 0 * self.references.qvel[:1])
        self.plain = torch.lerp(posture.mean(0), self._posture(at_rest.features[None])[0], 0.4)
        axes = torch.linalg.eigh(centred[:, points].T @ centred[:, points]).eigenvectors.flip(1)[:, : STYLES - 1]
        axes = axes * axes.gather(0, axes.abs().argmax(0, keepdim=True)).sign()
        scores = centred[:, points] @ axes
        self.styles = (scores / (scores.std(0, correction=0) + 1e-6)).T @ centred / len(centred)

    def _plainness(self, speed: Tensor, head_height: Tensor) -> Tensor:
        """One for standing and walking upright, falling to zero for running and crouching."""
        return ((2.2 - speed) / 0.5).clamp(0, 1) * ((head_height / self.upright - 0.86) / 0.08).clamp(0, 1)

    def _describe(self, state: State, route: Tensor, head_height: Tensor, hands: Tensor) -> Tensor:
        points = self.kinematics.split(state.features)[0]
        at_x, at_y, cos, sin = state.place.split(1, 1)
        x, y, to_cos, to_sin = route.unbind(2)
        now = [points[..., self.ankles].flatten(1), points[:, 1, :2, 0], points[:, 0, 2, :1]]
        course = [*turn_back(x - at_x, y - at_y, cos, sin), *turn_back(to_cos, to_sin, cos, sin)]
        reach = [*turn_back(hands[:, 0] - at_x, hands[:, 1] - at_y, cos, sin), hands[:, 2]]
        return torch.cat([*now, *course, head_height[:, None] - self.upright, *reach], 1) * self.gains

    def _keys(self, frames: Tensor) -> Tensor:
        states = self.references.states
        ahead = self.references.later(frames[:, None], torch.tensor(MATCHED_AHEAD))
        last = self.kinematics.world_points(states.select(ahead[:, -1]))
        return self._describe(states.select(frames), states.place[ahead], last[:, 2, self.head], last[..., self.hands])

    def match(self, state: State, intent: Intent, style: Tensor, horizon: int) -> tuple[Tensor, Tensor]:
        """Features [T, N, 2, *] to be drawn towards in the next frames, and how much each entry matters [N, *]."""
        reaching, free = intent.reaching.amax(1), intent.head_height == 0
        speed = (intent.route[:, 1, :2] - intent.route[:, 0, :2]).norm(dim=1) * 2.5
        head_height = torch.where(free, self.upright + 0.035 - 0.02 * speed, intent.head_height)
        query = self._describe(state, intent.route, head_height, intent.hands)
        optional = torch.cat(
            [
                torch.where(free, 1 - 0.93 * reaching, 0.04 + (1 - 4 * speed).clamp(min=0))[:, None],
                intent.reaching.repeat(1, 3),
            ],
            1,
        )
        weights = torch.nn.functional.pad(optional, (query.shape[1] - 7, 0), value=1)
        # Sum of w (key - query)², less the part that is the same for every key.
        costs = torch.cat([-2 * weights * query, optional, torch.ones(len(query), 1)], 1) @ self.table.T
        best = costs.min(1).indices
        nearby = self.references.later(self.frames[best, None], torch.arange(-1, 2))
        nearby = torch.maximum(nearby, self.references.first[self.frames[best, None]])
        misfit = (self._keys(nearby.flatten()).unflatten(0, nearby.shape) - query[:, None]).square() * weights[:, None]
        frames = nearby.gather(1, misfit.sum(2).argmin(1, keepdim=True))[:, 0]
        features = self.references.states.features[self.references.later(frames, torch.arange(1, horizon + 1)[:, None])]

        plainness = (self._plainness(speed, head_height) * (1 - reaching))[:, None]
        arms = self.arms.sum(0) * (1 - self.upper_heights)
        swing = plainness * arms * (0.1 + 0.22 * style[:, -1:]) * (speed[:, None] * 2 - 0.3).clamp(0, 1)
        features[:, :, 0] += swing * (features[:, :, 0] - self.posture[best])
        carriage = plainness * (self.plain + 1.2 * style[:, :-1] @ self.styles - self.posture[best])
        # The thighs stay where they were when the pelvis tilts.
        self.kinematics.split(carriage)[1].unflatten(1, (-1, 3))[:, self.hips, :2] = -carriage[:, None, self.tilt]
        features[:, :, 0] += carriage
        # Few clips walk as low as a path may ask, so a plain walk is made to crouch. A slouching one is drawn up.
        heights = self.kinematics.split(features[:, :, 0])[0][:, :, 2]
        rise = (head_height - heights[horizon // 2 :, :, self.head].mean(0))[:, None]
        heights += rise.clamp(0 * plainness, 0.02 * plainness) * (heights / heights[..., self.head, None] - 0.1).clamp(
            0, 1
        )
        weights = (1 - 0.9 * intent.reaching @ self.arms) * (1 - 0.35 * reaching[:, None])
        if (low := ~free & (rise[:, 0] < -0.03)).any():
            depth = (-rise[low] - 0.03).clamp(max=0.65)
            features[:, low] = self._crouched(features[:, low], depth)
            weights[low] *= 1 - (6 * depth).clamp(max=0.85) * self.guessed
        return features, weights * (1 + 1.1 * self.legs * (speed[:, None] * 3).clamp(max=1))

    def _crouched(self, features: Tensor, depth: Tensor) -> Tensor:
        """Features [T, N, 2, *] with the head about `depth` [N, 1] lower. Feet step and arms hang as before."""
        kinematics, bent = self.kinematics, features.clone()
        (points, angles), before = kinematics.split(bent[:, :, 0]), kinematics.split(features[:, :, 0])[0]
        angles += depth.sqrt() * as_tensor(kinematics.body.crouch).flatten()
        points[:] = (kinematics.rotations(bent.flatten(0, 1)).transpose(1, 2).flatten(2) @ kinematics.levers).view_as(
            points
        )
        points[:, :, 2] += before[:, :, 2, :1] - 0.42 * depth
        points[..., self.feet] = before[..., self.feet]
        points[:, :, 0, self.feet] += 0.16 * depth.sqrt()
        for arm in self.hanging:
            points[..., arm] = before[..., arm] + (points - before)[..., arm[:1]]
        return bent
