"""The controller, arranged for its graph: with fewer nodes, and no work for whatever no character is given."""

import torch
from torch import Tensor
from torch.nn import functional

from maskmime.learn.export.fused import FusedKinematics
from maskmime.learn.features.body_parts import LEGS
from maskmime.learn.features.state import State
from maskmime.learn.models.controller import PAST_HEIGHT, Controller
from maskmime.learn.models.encoders import Context, ContextEncoder
from maskmime.learn.models.goals import Goals, near_slots
from maskmime.learn.models.prior import Observation


def _size(values: Tensor) -> Tensor:
    size: Tensor = torch.linalg.vector_norm(values, 1)
    return size


class FusedController(Controller):
    """Computes the same. The first branch of each `cond` is right for every input, as `engines` needs."""

    def __init__(self, controller: Controller) -> None:
        kinematics = controller.kinematics
        with torch.random.fork_rng([]):
            super().__init__(kinematics, controller.widths[0], controller.widths[1], controller.variant)
        self.load_state_dict(controller.state_dict())
        self.fused = FusedKinematics(kinematics.body)
        self.turns = torch.zeros(4, 3, 3)
        self.vertical = torch.diag(torch.tensor([0.0, 0, 1]))
        self.turns[[2, 2, 3, 3], [0, 1, 0, 1], [0, 1, 1, 0]] = torch.tensor([1.0, 1, 1, -1])
        self.origin = torch.diag(torch.tensor([1.0, 1, 0, 0]))[:, :3].clone()
        self.origins = (self.origin[:, :, None] * self.is_position).flatten(1)
        self.joints = torch.eye(kinematics.points, len(self.is_position)) * self.is_position
        self.rest = functional.pad(self.unturned, (kinematics.links, 0))
        self.middle = torch.tensor([0, 0, PAST_HEIGHT])
        self.upright = float(self.frame.tilts[0])

    def _to_heading(self, state: State) -> Tensor:
        return (state.heading_frame @ self.turns.flatten(1) + self.vertical.flatten()).reshape(-1, 1, 3, 3)

    def goal_errors(self, state: State, goals: Goals, axes: Tensor) -> Tensor:
        origins = (state.heading_frame @ self.origins).reshape(-1, 1, 3, len(self.is_position))
        points = state.features[:, :1, : 3 * len(self.joints)].reshape(-1, 1, 3, len(self.joints))
        errors = self._to_heading(state) @ (goals.vectors - origins) - (
            points @ self.joints + axes[:, None] @ self.rest
        )
        return (axes[:, None].mT @ (errors * goals.gains)).clamp(-8, 8)

    def past_poses(self, state: State, past: Tensor, axes: Tensor) -> Tensor:
        origin = (state.heading_frame @ self.origin + self.middle).reshape(-1, 1, 3, 1)
        return (axes[:, None].mT @ self._to_heading(state) @ (past - origin)).transpose(1, 2).flatten(1).clamp(-4, 4)

    def in_body_frame(self, features: Tensor, shown: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        def tilted(features: Tensor, shown: Tensor) -> tuple[Tensor, Tensor, Tensor]:
            seen, gravity, axes = Controller.in_body_frame(self, features, shown)
            return seen.flatten(1), gravity, axes.flatten(1)

        def upright(features: Tensor, _: Tensor) -> tuple[Tensor, Tensor, Tensor]:
            count = features.shape[0]
            axes = features.new_zeros(count, 1) + self.frame.identity.flatten()
            return features.flatten(1).clone(), features.new_zeros(count, sum(self.widths)), axes

        first = 3 * self.kinematics.points
        tilt = torch.linalg.vector_norm(features[:, 0, first : first + 2], dim=1).max()
        seen, gravity, axes = torch.cond(tilt > self.upright, tilted, upright, (features.clone(), shown.clone()))
        return seen, gravity, axes.reshape(-1, 3, 3)

    def encode(self, state: State, context: Context) -> tuple[Tensor, Tensor, Tensor]:
        def estimated(features: Tensor, past_ctrl: Tensor, parts: Tensor) -> Tensor:
            estimate: Tensor = self.leg_estimator(self.normaliser, features, past_ctrl, parts)
            return estimate

        def actual(features: Tensor, *_: Tensor) -> Tensor:
            return features.clone()

        encoder = self.senses
        features, base, conditioning = (
            _encode_context(encoder, state, context) if isinstance(encoder, ContextEncoder) else encoder(state, context)
        )
        hidden = _size(context.parts[:, LEGS[0] : LEGS[1] + 1]) > 0
        return torch.cond(hidden, estimated, actual, (features, context.past_ctrl, context.parts)), base, conditioning

    def read_near_goals(self, seen: Observation, goals: Goals) -> tuple[Tensor, Tensor]:
        """The goals' `angles` are still all of the links' quaternions, since most goals have no use for them."""

        def given(features: Tensor, errors: Tensor, quats: Tensor, gains: Tensor) -> tuple[Tensor, Tensor]:
            angles = self.fused.angles(near_slots(quats, 1))
            conditioning, feed_forward = self.near_goals(features, errors, angles, gains)
            return conditioning, feed_forward

        def absent(features: Tensor, *_: Tensor) -> tuple[Tensor, Tensor]:
            count = features.shape[0]
            return features.new_zeros(count, self.widths[1]), features.new_zeros(count, self.kinematics.actuators)

        operands = seen.features, seen.errors, goals.angles, goals.angle_gains
        conditioning, feed_forward = torch.cond(
            _size(goals.gains[:, :2]) + _size(goals.angle_gains) > 0, given, absent, operands
        )
        return conditioning, feed_forward


def _encode_context(encoder: ContextEncoder, state: State, context: Context) -> tuple[Tensor, Tensor, Tensor]:
    width = encoder.ground.width

    def flat(features: Tensor, _: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        base = features.new_zeros(features.shape[0], 1)
        return features.flatten(1).clone(), base, base.new_zeros(base.shape[0], encoder.read.out_features)

    def uneven(features: Tensor, ground: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        footing = encoder.ground.footing(features, ground)
        read = functional.linear(encoder.ground(footing.heights), encoder.read.weight[:, :width])
        return footing.features, footing.base, read

    def without(conditioning: Tensor, *_: Tensor) -> Tensor:
        return conditioning.clone()

    def with_seat_or_text(
        conditioning: Tensor, features: Tensor, heading_frame: Tensor, base: Tensor, seat: Tensor, *text: Tensor
    ) -> Tensor:
        seat = encoder.seat(State(features, heading_frame), features[:, 0, encoder.pelvis_height, None], base, seat)
        return conditioning + functional.linear(
            torch.cat([seat, encoder.text(*text)], 1), encoder.read.weight[:, width:]
        )

    ground, seat, text, text_time, parts, _, idle_time = context
    features, base, conditioning = torch.cond(_size(ground) > 0, uneven, flat, (state.features, ground))
    conditioning = torch.cond(
        _size(seat) + _size(text) > 0, with_seat_or_text, without, (conditioning, *state, base, seat, text, text_time)
    )
    return features, base, conditioning + encoder.hidden(4 * parts) + encoder.idling(idle_time)
