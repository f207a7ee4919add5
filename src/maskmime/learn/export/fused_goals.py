"""The reading of goals in the controller's graph, which takes a short way when they are all routes.

Shapes: N characters, K goal slots, R of them that hold a route.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from maskmime.control.spec import ROUTE_AHEAD, ROUTE_SLOTS, SLOTS, controller_inputs, route_mask
from maskmime.learn.export.branches import choose, size_of
from maskmime.learn.export.fused import Bilinear, FusedKinematics
from maskmime.learn.features.state import State, as_tensor
from maskmime.learn.models.controller import Controller, GoalReading
from maskmime.learn.models.goals import Goals, near_slots, prepare_goals
from maskmime.learn.models.prior import Observation, Prior

_ROUNDING = 1e-4
"""By so much in all may routes differ from the pattern, since a facing is never of exactly unit length."""


class GoalInputs(NamedTuple):
    """The graph's inputs that begin with `goal_`."""

    pos: Tensor
    quat: Tensor
    mask: Tensor
    facing: Tensor
    time: Tensor

    def prepared(self, fused: FusedKinematics) -> Goals:
        """Their `angles` are still all of the links' quaternions, since most goals have no use for them."""
        poses = fused.poses(self.pos, self.quat)
        return prepare_goals(fused.plain, poses, self.quat, self.mask, self.facing, self.time)


class RouteTokens:
    """The prior's tokens for goals that give only the pelvis's x and y and its facing, in each of the `ROUTE_SLOTS`.

    Their gains and context are constants, and all but six of a slot's errors are zero.
    """

    def __init__(self, prior: Prior, fused: FusedKinematics) -> None:
        self.embedding = prior.goal
        blank = controller_inputs(fused.plain.body, 1)
        self.pattern = pattern = GoalInputs(*(as_tensor(blank[f"goal_{name}"]) for name in GoalInputs._fields))
        pattern.mask[:], pattern.facing[:, ROUTE_SLOTS, 0] = as_tensor(route_mask(fused.plain.body)), 1
        self.checked = torch.block_diag(torch.eye(SLOTS)[:, ROUTE_SLOTS], torch.eye(SLOTS))
        self.usual = -self._times_and_lengths(pattern) @ self.checked
        goals = pattern.prepared(fused)
        self.hidden = goals.hidden
        self.places = torch.arange(pattern.pos.numel()).view_as(pattern.pos)[0, ROUTE_SLOTS, 0, :2].flatten()

        # The inputs are R places, K facings, the heading frame and the body frame's axes.
        routes = len(ROUTE_AHEAD)
        frame = 2 * (routes + SLOTS)
        turned = torch.zeros(2, frame + 13, routes, 2, 2)
        present = torch.zeros(frame + 13, routes, 2, 2)
        # By the cosine and the sine: from the world's axis, to the heading frame's.
        turn_back = torch.tensor([[[1.0, 0], [0, 1]], [[0, -1], [1, 0]]])
        for route, slot in enumerate(range(SLOTS)[ROUTE_SLOTS]):
            place_gain, facing_gain = goals.gains[0, slot, 0, [0, -1]]
            turned[:, 2 * route : 2 * route + 2, route, 0] = place_gain * turn_back
            turned[:, frame : frame + 2, route, 0] = -place_gain * turn_back
            turned[:, 2 * (routes + slot) : 2 * (routes + slot) + 2, route, 1] = facing_gain * turn_back
            present[[frame + 4, frame + 7], route, 1, [0, 1]] = -facing_gain
        self.turned = Bilinear(functional.pad(turned.flatten(2), (0, 0, 0, 0, frame + 2, 9)))
        self.present = present.flatten(1)
        vectors = torch.eye(2 * routes)
        tilted = torch.einsum("vw,ij,ab->vijawb", vectors, torch.eye(3)[:2], torch.eye(3))
        self.tilted = Bilinear(tilted.reshape(4 * routes, 9, 6 * routes))

        first = self.embedding.first
        sizes = [goals.gains[0, 0].numel(), goals.context.shape[-1]]
        by_error, by_context = first.weight.detach().T.split(sizes)
        self.weights = by_error.unflatten(0, (3, -1))[:, [0, -1]].transpose(0, 1).flatten(0, 1)
        self.weights = torch.block_diag(*[self.weights] * routes)
        self.biases = (goals.context[0, ROUTE_SLOTS] @ by_context + first.bias.detach()).flatten()

    @staticmethod
    def _times_and_lengths(goals: GoalInputs) -> Tensor:
        return torch.cat([goals.time, torch.linalg.vector_norm(goals.facing, dim=2)], 1)

    def misfit(self, goals: GoalInputs) -> Tensor:
        """Zero if every character has such goals."""
        unusual = torch.addmm(self.usual, self._times_and_lengths(goals), self.checked)
        return size_of(goals.mask - self.pattern.mask) + size_of(unusual)

    def __call__(self, heading_frame: Tensor, axes: Tensor, goals: GoalInputs) -> Tensor:
        places = goals.pos.flatten(1).index_select(1, self.places)
        inputs = torch.cat([places, goals.facing.flatten(1), heading_frame, axes.flatten(1)], 1)
        errors = torch.addmm(inputs @ self.present, self.turned.terms(inputs, inputs), self.turned.sums)
        errors = self.tilted(errors, axes.flatten(1)).clamp(-8, 8)
        first = torch.addmm(self.biases, errors, self.weights)
        tokens = self.embedding.refine(first.reshape(-1, self.embedding.first.out_features))
        tokens = tokens.reshape(heading_frame.shape[0], len(ROUTE_AHEAD), -1)
        return functional.pad(tokens, (0, 0, ROUTE_SLOTS.start, SLOTS - ROUTE_SLOTS.stop))


class FusedGoals:
    """What `Controller.read_goals` computes, from the graph's inputs."""

    def __init__(self, controller: Controller, fused: FusedKinematics) -> None:
        self.controller = controller
        self.fused = fused
        self.routes = RouteTokens(controller.prior, fused) if isinstance(controller.prior, Prior) else None

    def __call__(self, state: State, seen: Observation, inputs: GoalInputs) -> tuple[GoalReading, Tensor]:
        """The reading, and whether any character may have more than a route."""
        controller, routes = self.controller, self.routes
        count = inputs.pos.shape[0]
        goals = inputs.prepared(self.fused)
        errors = controller.goal_errors(state, goals, seen.axes)
        angles = self.fused.angles(near_slots(goals.angles, 1))
        near = controller.near_goals(seen.features, errors, angles, goals.angle_gains)
        none_near = [errors.new_zeros(count, values.shape[1]) for values in near]
        near = choose(size_of(goals.gains[:, :2]) + size_of(goals.angle_gains) > 0, near, none_near)
        general = GoalReading(controller.prior.tokens(errors, goals), goals.hidden, *near)
        if not routes:
            return general, size_of(inputs.mask) > 0
        short = routes(state.heading_frame, seen.axes, inputs), routes.hidden.expand(count, -1), *none_near
        beyond = routes.misfit(inputs) > _ROUNDING
        return GoalReading(*choose(beyond, general, short)), beyond
