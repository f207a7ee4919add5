"""Trains the tracker as the paper does: PPO, on a reward for matching the reference."""

import math

import torch
from torch import Tensor, nn

from maskmime.learn.algorithms.base import Learner, Metrics, decay
from maskmime.learn.config import TrackerSettings, own_cores
from maskmime.learn.data.motion_lib import MotionLib
from maskmime.learn.envs.tracking_env import TrackingEnv
from maskmime.learn.features.state import Kinematics, as_tensor
from maskmime.learn.models.layers import Mlp
from maskmime.learn.models.tracker import Tracker, state_error
from maskmime.learn.utils.soap import Soap

Rows = dict[str, Tensor]
_MAX_JOINT_ERROR = 0.25
_CLIP = 0.2
_POWER_WEIGHT = 0.0005


def advantages(
    rewards: Tensor, values: Tensor, following: Tensor, ended: Tensor, discount: float, trace: float
) -> Tensor:
    """Generalised advantage estimation over [T, N]. `following` is the value after each step: zero on failure."""
    result, carried = torch.empty_like(rewards), torch.zeros_like(rewards[0])
    for step in reversed(range(len(rewards))):
        # A(t) = r(t) + discount V(t + 1) - V(t) + discount trace A(t + 1)
        carried = rewards[step] + discount * following[step] - values[step] + discount * trace * carried * ~ended[step]
        result[step] = carried
    return result


def reward_terms(episodes: TrackingEnv, targets: Tensor) -> dict[str, Tensor]:
    """The paper's reward: terms of w exp(-c mean squared error), less the joints' power."""
    kinematics, references, frames = episodes.kinematics, episodes.references, episodes.frames
    body, features = kinematics.body, episodes.state.features
    error = kinematics.split(state_error(kinematics, episodes.state, references.states.select(frames))[0])[0]
    position, velocity = error[..., : kinematics.links].unbind(1)
    own = kinematics.chain(kinematics.local_quats(as_tensor(episodes.simulator.qpos)))
    wanted = kinematics.chain(kinematics.local_quats(references.qpos[frames]))
    angle = (((own * wanted).sum((2, 3)) - 1) / 2).clamp(-1, 1).acos()
    spin = kinematics.spins(own, as_tensor(episodes.simulator.qvel)) - kinematics.spins(wanted, references.qvel[frames])
    limit = as_tensor(body.max_torque)
    torque = (as_tensor(body.stiffness) * (targets - kinematics.holding_targets(features))).clamp(-limit, limit)
    return {
        "position": 0.5 * torch.exp(-100 * position.square().mean((1, 2))),
        "rotation": 0.3 * torch.exp(-2 * angle.square().mean(1)),
        "velocity": 0.1 * torch.exp(-0.5 * velocity.square().mean((1, 2))),
        "spin": 0.1 * torch.exp(-0.1 * spin.square().mean((1, 2))),
        "height": 0.2 * torch.exp(-100 * position[:, 2, 0].square()),
        "power": -_POWER_WEIGHT * (torque * features[:, 1, kinematics.joints]).abs().sum(1),
    }


class Ppo(Learner):
    def __init__(self, references: MotionLib, kinematics: Kinematics, settings: TrackerSettings, seed: int) -> None:
        super().__init__()
        self.settings, self.rng = settings.ppo, torch.Generator().manual_seed(seed)
        tracker = Tracker(kinematics, settings.width, settings.layers)
        tracker.normaliser.fit(references.sample_features())
        critic = Mlp(tracker.inputs, settings.width, 2, 1)
        self.networks = nn.ModuleDict({"tracker": tracker, "critic": critic})
        self._pair = tracker, critic
        self.actor_optimiser, self.critic_optimiser = Soap(tracker), Soap(critic)
        self.episodes = TrackingEnv(
            references, kinematics, self.settings.characters, self.rng, own_cores(), settings.physics
        )
        self.spread = math.exp(self.settings.log_std) / tracker.authority
        self.steps_per_iteration = self.settings.characters * self.settings.steps

    def idle_flags(self) -> tuple[str, ...]:
        return "--rate", "--batch", "--horizon", "--anchor", "--model."

    def iterate(self, progress: float) -> Metrics:
        rows, metrics = self._collect()
        order = [torch.randperm(self.steps_per_iteration, generator=self.rng) for _ in range(self.settings.epochs)]
        batches, rate = torch.cat(order).split(self.settings.batch), self.settings.rate * decay(progress)
        return metrics | self.side_by_side(
            lambda: [self._fit_critic(rows, batch, 5 * rate) for batch in batches][-1],
            lambda: [self._improve(rows, batch, rate) for batch in batches][-1],
        )

    def _value(self, observation: Tensor) -> Tensor:
        value: Tensor = self._pair[1](observation[..., : self._pair[0].inputs])[..., 0] * (
            0.1 / (1 - self.settings.discount)
        )
        return value

    def _log_chance(self, action: Tensor, mean: Tensor) -> Tensor:
        return -0.5 * ((action - mean) / self.spread).square().sum(-1)

    @torch.no_grad()
    def _collect(self) -> tuple[Rows, Metrics]:
        episodes, tracker, settings = self.episodes, self._pair[0], self.settings
        steps, terms = [], []
        for _ in range(settings.steps):
            cue = tracker.cue_at(episodes.references, episodes.frames)
            observation = tracker.observe(episodes.sensed(), cue, episodes.ground())
            mean = tracker.act(observation)
            action = mean + self.spread * torch.randn(mean.shape, generator=self.rng)
            targets = tracker.targets(cue, action)
            diverged = episodes.step(targets)
            distances = episodes.offsets().norm(dim=1)
            failed = diverged | (distances.amax(1) > _MAX_JOINT_ERROR)
            ended = failed | episodes.expired()
            terms.append(reward_terms(episodes, episodes.held))
            result = tracker.observe(
                episodes.state, tracker.cue_at(episodes.references, episodes.frames), episodes.ground()
            )
            steps.append(
                {
                    "observation": observation,
                    "action": action,
                    "log_chance": self._log_chance(action, mean),
                    "reward": torch.stack(list(terms[-1].values())).sum(0),
                    "following": self._value(result) * ~failed,
                    "ended": ended,
                    "failed": failed.float(),
                    "error": distances.mean(1),
                }
            )
            episodes.restart(ended, failed)
        rows = {name: torch.stack([step[name] for step in steps]) for name in steps[0]}
        values = self._value(rows["observation"])
        gain = advantages(rows["reward"], values, rows["following"], rows["ended"], settings.discount, settings.trace)
        rows |= {"return": values + gain, "advantage": (gain - gain.mean()) / (gain.std() + 1e-6)}
        metrics = {f"reward/{name}": torch.cat([step[name] for step in terms]).mean().item() for name in terms[0]}
        metrics |= {
            "reward": rows["reward"].mean().item(),
            "falls_per_minute": 1800 * rows["failed"].mean().item(),
            "error_mm": 1000 * rows["error"].mean().item(),
        }
        return {name: values.flatten(0, 1) for name, values in rows.items()}, metrics

    def _improve(self, rows: Rows, batch: Tensor, rate: float) -> Metrics:
        mean, advantage = self._pair[0].act(rows["observation"][batch]), rows["advantage"][batch]
        ratio = (self._log_chance(rows["action"][batch], mean) - rows["log_chance"][batch]).exp()
        # L = -min(ratio A, clip(ratio) A)
        loss = -torch.minimum(ratio * advantage, ratio.clamp(1 - _CLIP, 1 + _CLIP) * advantage).mean()
        loss.backward()
        self.actor_optimiser.step(rate)
        return {"loss/policy": loss.item(), "loss/clipped": ((ratio - 1).abs() > _CLIP).float().mean().item()}

    def _fit_critic(self, rows: Rows, batch: Tensor, rate: float) -> Metrics:
        loss = (self._value(rows["observation"][batch]) - rows["return"][batch]).square().mean()
        loss.backward()
        self.critic_optimiser.step(rate)
        return {"loss/value": loss.item()}
