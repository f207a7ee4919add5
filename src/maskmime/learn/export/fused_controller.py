"""The controller, arranged for its graph: with fewer nodes, and no work for whatever no character is given."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from maskmime.learn.export.branches import choose, size_of
from maskmime.learn.export.fused_prior import FusedPrior
from maskmime.learn.features.body_parts import LEGS
from maskmime.learn.features.state import State
from maskmime.learn.models.controller import LEAK, PAST_HEIGHT, Controller
from maskmime.learn.models.encoders import Context, ContextEncoder
from maskmime.learn.models.goals import Goals
from maskmime.learn.models.prior import Observation, Prior


class FusedController(Controller):
    """Computes the same."""

    def __init__(self, controller: Controller) -> None:
        kinematics = controller.kinematics
        with torch.random.fork_rng([]):
            super().__init__(kinematics, controller.widths[0], controller.widths[1], controller.variant)
        self.load_state_dict(controller.state_dict())
        if isinstance(self.prior, Prior):
            self.prior = FusedPrior(self.prior, kinematics)
        self.turns = torch.zeros(4, 3, 3)
        self.vertical = torch.diag(torch.tensor([0.0, 0, 1]))
        self.turns[[2, 2, 3, 3], [0, 1, 0, 1], [0, 1, 1, 0]] = torch.tensor([1.0, 1, 1, -1])
        self.origin = torch.diag(torch.tensor([1.0, 1, 0, 0]))[:, :3].clone()
        self.origins = (self.origin[:, :, None] * self.is_position).flatten(1)
        self.joints = torch.eye(kinematics.points, len(self.is_position)) * self.is_position
        self.rest = functional.pad(self.unturned, (kinematics.links, 0))
        self.middle = torch.tensor([0, 0, PAST_HEIGHT])
        self.upright = float(self.frame.tilts[0])
        ones = torch.ones(kinematics.actuators)
        self.holding = (1 - LEAK) * torch.stack([ones, ones * kinematics.damping_time / 2])
        self.leak = LEAK * self.normaliser.mean[kinematics.joints]

    def _to_heading(self, heading_frame: Tensor) -> Tensor:
        return (heading_frame @ self.turns.flatten(1) + self.vertical.flatten()).reshape(-1, 1, 3, 3)

    def goal_errors(self, state: State, goals: Goals, axes: Tensor) -> Tensor:
        origins = (state.heading_frame @ self.origins).reshape(-1, 1, 3, len(self.is_position))
        points = state.features.flatten(1)[:, : 3 * len(self.joints)].reshape(-1, 1, 3, len(self.joints))
        errors = self._to_heading(state.heading_frame) @ (goals.vectors - origins) - (
            points @ self.joints + axes[:, None] @ self.rest
        )
        return (axes[:, None].mT @ (errors * goals.gains)).clamp(-8, 8)

    def past_poses(self, state: State, past: Tensor, axes: Tensor) -> Tensor:
        origin = (state.heading_frame @ self.origin + self.middle).reshape(-1, 1, 3, 1)
        turn = axes[:, None].mT @ self._to_heading(state.heading_frame)
        return (turn @ (past - origin)).transpose(1, 2).flatten(1).clamp(-4, 4)

    def in_body_frame(self, features: Tensor, shown: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        count, first = features.shape[0], 3 * self.kinematics.points
        tilt = torch.linalg.vector_norm(features[:, 0, first : first + 2], dim=1).max()
        upright = features, features.new_zeros(count, sum(self.widths)), self.frame.identity.expand(count, -1, -1)
        seen, gravity, axes = choose(tilt > self.upright, super().in_body_frame(features, shown), upright)
        return seen, gravity, axes

    def encode(self, state: State, context: Context) -> tuple[Tensor, Tensor, Tensor]:
        encoder = self.senses
        features, base, conditioning = (
            _encode_context(encoder, state, context) if isinstance(encoder, ContextEncoder) else encoder(state, context)
        )
        estimate = self.leg_estimator(self.normaliser, features, context.past_ctrl, context.parts)
        (features,) = choose(size_of(context.parts[:, LEGS[0] : LEGS[1] + 1]) > 0, [estimate], [features])
        return features, base, conditioning

    def resting_targets(self, features: Tensor) -> Tensor:
        return (features[..., self.kinematics.joints] * self.holding).sum(1) + self.leak

    def observe_inputs(self, qpos: Tensor, state: State, past_pos: Tensor, context: Context) -> Observation:
        """It takes a short way if all are upright on flat ground, with no seat, text or hidden part."""
        past = past_pos.index_select(2, self.remembered)
        needed = size_of(context.parts)
        if isinstance(self.senses, ContextEncoder):
            needed = needed + size_of(context.ground) + (size_of(context.seat) + size_of(context.text))
        # The quaternion's x and y have the length of the sine of half the tilt.
        is_tilted = torch.linalg.vector_norm(qpos[:, 4:6], dim=1).max() > math.sin(self.upright / 2)
        general = self.observe(state, past.transpose(2, 3), context.parts, self.encode(state, context))
        return Observation(*choose(is_tilted | (needed > 0), general, self._observe_plainly(state, past, context)))

    def _observe_plainly(self, state: State, past: Tensor, context: Context) -> Observation:
        count = past.shape[0]
        origin = torch.addmm(self.middle, state.heading_frame, self.origin).reshape(-1, 3, 1)
        turn = self._to_heading(state.heading_frame).reshape(-1, 3, 3)
        past = (turn @ (past.flatten(1, 2).mT - origin)).flatten(1).clamp(-4, 4)
        idling = past.new_zeros(count, sum(self.widths))
        if isinstance(self.senses, ContextEncoder):
            idling = self.senses.idling(context.idle_time)
        for_prior, for_decoder = idling.split(self.widths, 1)
        return Observation(
            self.normaliser(state.features),
            past if self.variant.history else torch.zeros_like(past),
            for_prior,
            for_decoder,
            state.features,
            self.frame.identity.expand(count, -1, -1),
        )


def _encode_context(encoder: ContextEncoder, state: State, context: Context) -> tuple[Tensor, Tensor, Tensor]:
    ground, seat, text, text_time, parts, _, idle_time = context
    count, width = state.features.shape[0], encoder.ground.width
    footing = encoder.ground.footing(state.features, ground)
    read = functional.linear(encoder.ground(footing.heights), encoder.read.weight[:, :width])
    flat = state.features.flatten(1), read.new_zeros(count, 1), read.new_zeros(count, encoder.read.out_features)
    features, base, conditioning = choose(size_of(ground) > 0, (footing.features, footing.base, read), flat)

    pelvis_height = state.features[:, 0, encoder.pelvis_height, None]
    tokens = torch.cat([encoder.seat(state, pelvis_height, base, seat), encoder.text(text, text_time)], 1)
    read = functional.linear(tokens, encoder.read.weight[:, width:])
    (conditioning,) = choose(size_of(seat) + size_of(text) > 0, [conditioning + read], [conditioning])
    return features, base, conditioning + encoder.hidden(4 * parts) + encoder.idling(idle_time)
