"""The student for routes on which the arms are busy. It imitates the controller and the adapter together.

Shapes: N characters, K goal slots, L reaching links.
"""

from collections.abc import Mapping

import torch
from torch import Tensor

from maskmime.body import CONTROL_HZ
from maskmime.control.spec import ARM_SLOTS, HEIGHT, PARTS, TRACKER_AHEAD, reaching_links
from maskmime.learn.features.body_parts import ARMS, BodyPartMasks
from maskmime.learn.features.kinematics import Kinematics
from maskmime.learn.features.state import State
from maskmime.learn.models.controller import PAST_HEIGHT, Controller
from maskmime.learn.models.encoders import ContextEncoder, TextEncoder
from maskmime.learn.models.student import ForwardKinematics, Student

_GAINS = (7.0, 4.0), (1.2, 0.25)
"""For the errors of a source's points and angles, and then of their rates."""
_SWINGING = slice(1, 3)
"""Of an arm's links, the shoulder and the elbow."""
_TIME_RATES = (1.0, 3.0, 9.0)
"""The time that is left to a keyframe is seen as decays at these rates."""


class ArmStudent(Student):
    """It also sees the hands' targets, the controller's own token for a gesture, and the source of an adapted arm."""

    def __init__(self, kinematics: Kinematics, width: int) -> None:
        body = kinematics.body
        links = torch.tensor(reaching_links(body))
        parts = BodyPartMasks(kinematics).parts
        own = parts[list(ARMS)].sum(0).nonzero()[:, 0]
        swinging = torch.tensor([body.indices(*body.parts[PARTS[arm]][_SWINGING]) for arm in ARMS])
        later = len(TRACKER_AHEAD) - 2
        text = TextEncoder()
        hands = len(links) * (6 + ARM_SLOTS.stop) + len(_TIME_RATES)
        source = len(ARMS) + 2 * len(own) + 3 * later * swinging.numel()
        super().__init__(kinematics, width, hands + text.embed.out_features + source)
        self.text = text
        self.links = links
        self.link_points = (links + kinematics.points * torch.arange(3)[:, None]).flatten()
        self.time_rates = -torch.tensor(_TIME_RATES)
        self.chest_height = torch.tensor([[0], [0], [PAST_HEIGHT + 0.3]])
        # The arms' points are measured from their roots, as the adapter has them.
        is_point = own < 3 * kinematics.points
        picked = torch.eye(kinematics.width)
        self.of_arms = picked[:, own] - picked[:, own // kinematics.points * kinematics.points % len(picked)] * is_point
        self.error_gains = torch.stack([torch.where(is_point, *gains) for gains in _GAINS])
        self.own_parts = parts[:, own].contiguous()
        self.drives = parts[:, kinematics.joints].contiguous()
        self.quats = (3 + 4 * swinging.flatten() + torch.arange(4)[:, None]).flatten()
        self.swinging_parts = torch.eye(len(PARTS))[:, list(ARMS)].repeat_interleave(swinging.shape[1], 1).repeat(1, 3)
        self.lead = (kinematics.damping_time - 0.5 / CONTROL_HZ) / 2

    def copy_encoders(self, teacher: Controller) -> None:
        super().copy_encoders(teacher)
        assert isinstance(teacher.senses, ContextEncoder)
        self.text.load_state_dict(teacher.senses.text.state_dict())

    def _hands(self, state: State, inputs: Mapping[str, Tensor]) -> list[Tensor]:
        """A fixed target is in much the same place in every slot that shows it, so only their mean is seen."""
        shown = inputs["goal_mask"][:, ARM_SLOTS, HEIGHT].index_select(2, self.links)
        count = shown.sum(1, keepdim=True)
        places = inputs["goal_pos"][:, ARM_SLOTS].index_select(2, self.links)
        places = (places * shown[..., None]).sum(1).transpose(1, 2) / count.clamp(min=1)
        planar, heights = places.split([2, 1], 1)
        turn_back = (state.heading_frame @ self.turn_back).unflatten(1, (2, 2))
        places = torch.cat([turn_back @ (planar - state.heading_frame[:, :2, None]), heights], 1)
        errors = places - state.features[:, 0].index_select(1, self.link_points).unflatten(1, (3, -1))
        seen = torch.cat([3 * (4 * errors).tanh(), 3 * (places - self.chest_height)], 1) * count.clamp(max=1)
        keyed = shown[:, -1].amax(1, keepdim=True)
        left = (inputs["goal_time"][:, ARM_SLOTS.stop - 1, None] * self.time_rates).exp()
        return [seen.flatten(1), shown.flatten(1), 3 * keyed * left]

    def _source(self, state: State, source: State, inputs: Mapping[str, Tensor]) -> list[Tensor]:
        parts = inputs["parts"]
        errors = ((source.features - state.features) @ self.of_arms) * self.error_gains
        real, axes = inputs["ref_qpos"][:, 1:].index_select(2, self.quats).unflatten(2, (4, -1)).split([1, 3], 2)
        # This product is the same for a quaternion and its negative.
        turns = (real * axes).flatten(2)
        onward = 6 * (turns[:, 1:] - turns[:, :1]) * (parts @ self.swinging_parts)[:, None]
        return [2 * parts[:, : len(ARMS)], (errors * (parts @ self.own_parts)[:, None]).flatten(1), onward.flatten(1)]

    def observe(self, inputs: Mapping[str, Tensor], states: ForwardKinematics) -> tuple[State, Tensor, Tensor]:
        pairs = (torch.stack([inputs[name], inputs[f"ref_{name}"][:, 1]], 1).flatten(0, 1) for name in ("qpos", "qvel"))
        both = State(*(values.unflatten(0, (-1, 2)) for values in states(*pairs)))
        state, source = (both.select(slice(None), which) for which in range(2))
        observation, resting = self._observe_route(state, inputs)
        token = self.text(inputs["text"], inputs["text_time"])
        seen = torch.cat([*self._hands(state, inputs), token, *self._source(state, source, inputs)], 1).clamp(-8, 8)
        # As the adapter does, it begins from the targets that would hold the source between this frame and the next.
        holding = source.features[:, 0, self.kinematics.joints] + inputs["ref_qvel"][:, :2, 6:].sum(1) * self.lead
        return state, torch.cat([observation, seen], 1), torch.lerp(resting, holding, inputs["parts"] @ self.drives)
