"""Trains the tracker as the paper does: PPO, on a reward for matching the reference."""

import math

import torch
from torch import Tensor, nn

from maskmime.learn.algorithms.base import Learner, Metrics, decay
from maskmime.learn.config import RewardSettings, TrackerSettings, own_cores
from maskmime.learn.data.motion_lib import MotionLib
from maskmime.learn.envs.tracking_env import TrackingEnv
from maskmime.learn.features.kinematics import Kinematics
from maskmime.learn.features.state import as_tensor
from maskmime.learn.models.layers import Mlp
from maskmime.learn.models.tracker import Tracker, state_error
from maskmime.learn.utils.buffers import Rows
from maskmime.learn.utils.soap import Soap


def advantages(
    rewards: Tensor, values: Tensor, following: Tensor, ended: Tensor, discount: float, gae_lambda: float
) -> Tensor:
    """Generalised advantage estimation over [T, N]. `following` is the value after each step: zero on failure."""
    result = torch.empty_like(rewards)
    carried = torch.zeros_like(rewards[0])
    for step in reversed(range(len(rewards))):
        # A(t) = r(t) + discount V(t + 1) - V(t) + discount lambda A(t + 1)
        carried = (
            rewards[step] + discount * following[step] - values[step] + discount * gae_lambda * carried * ~ended[step]
        )
        result[step] = carried
    return result


def reward_terms(env: TrackingEnv, weights: RewardSettings) -> dict[str, Tensor]:
    """The paper's reward: terms of w exp(-c mean squared error), less the joints' power."""
    kinematics = env.kinematics
    motion_lib = env.motion_lib
    frames = env.frames
    body = kinematics.body
    features = env.state.features
    error = kinematics.split(state_error(kinematics, env.state, motion_lib.states.select(frames))[0])[0]
    position, velocity = error[..., : kinematics.links].unbind(1)
    own = kinematics.chain(kinematics.local_quats(as_tensor(env.qpos)))
    wanted = kinematics.chain(kinematics.local_quats(motion_lib.qpos[frames]))
    angle = (((own * wanted).sum((2, 3)) - 1) / 2).clamp(-1, 1).acos()
    spin = kinematics.spins(own, as_tensor(env.qvel)) - kinematics.spins(wanted, motion_lib.qvel[frames])
    limit = as_tensor(body.max_torque)
    torque = (as_tensor(body.stiffness) * (env.held - kinematics.holding_targets(features))).clamp(-limit, limit)
    return {
        "position": weights.position * torch.exp(-100 * position.square().mean((1, 2))),
        "rotation": weights.rotation * torch.exp(-2 * angle.square().mean(1)),
        "velocity": weights.velocity * torch.exp(-0.5 * velocity.square().mean((1, 2))),
        "spin": weights.spin * torch.exp(-0.1 * spin.square().mean((1, 2))),
        "height": weights.height * torch.exp(-100 * position[:, 2, 0].square()),
        "power": -weights.power * (torque * features[:, 1, kinematics.joints]).abs().sum(1),
    }


class Ppo(Learner):
    """The tracker's model-free learner."""

    def __init__(self, motion_lib: MotionLib, kinematics: Kinematics, settings: TrackerSettings, seed: int) -> None:
        super().__init__()
        self.settings = settings.ppo
        self.rng = torch.Generator().manual_seed(seed)
        tracker = Tracker(kinematics, settings.width, settings.layers)
        tracker.normaliser.fit(motion_lib.sample_features())
        critic = Mlp(tracker.inputs, settings.width, 2, 1)
        self.networks = nn.ModuleDict({"tracker": tracker, "critic": critic})
        self._pair = tracker, critic
        self.actor_optimiser = Soap(tracker)
        self.critic_optimiser = Soap(critic)
        self.env = TrackingEnv(
            motion_lib, kinematics, self.settings.characters, self.rng, settings.env, settings.physics, own_cores()
        )
        self.spread = math.exp(self.settings.log_std) / tracker.action_scale
        self.steps_per_iteration = self.settings.characters * self.settings.steps

    def idle_flags(self) -> tuple[str, ...]:
        return "--rate", "--batch", "--horizon", "--anchor", "--model.", "--loss.", "--env.max-", "--env.push-"

    def iterate(self, progress: float) -> Metrics:
        rows, metrics = self._collect()
        order = [torch.randperm(self.steps_per_iteration, generator=self.rng) for _ in range(self.settings.epochs)]
        batches = torch.cat(order).split(self.settings.batch)
        lr = self.settings.rate * decay(progress)
        return metrics | self.side_by_side(
            lambda: [self._fit_critic(rows, batch, 5 * lr) for batch in batches][-1],
            lambda: [self._improve(rows, batch, lr) for batch in batches][-1],
        )

    def _value(self, observation: Tensor) -> Tensor:
        value: Tensor = self._pair[1](observation[..., : self._pair[0].inputs])[..., 0] * (
            0.1 / (1 - self.settings.discount)
        )
        return value

    def _log_prob(self, action: Tensor, mean: Tensor) -> Tensor:
        return -0.5 * ((action - mean) / self.spread).square().sum(-1)

    @torch.no_grad()
    def _collect(self) -> tuple[Rows, Metrics]:
        env = self.env
        tracker = self._pair[0]
        settings = self.settings
        steps, terms = [], []
        for _ in range(settings.steps):
            window = tracker.window_at(env.motion_lib, env.frames)
            observation = tracker.observe(env.sensed(), window, env.ground())
            mean = tracker.act(observation)
            action = mean + self.spread * torch.randn(mean.shape, generator=self.rng)
            targets = tracker.targets(window, action)
            diverged = env.step(targets)
            distances = env.offsets().norm(dim=1)
            failed = diverged | (distances.amax(1) > settings.max_joint_error)
            ended = failed | env.expired()
            terms.append(reward_terms(env, settings.reward))
            result = tracker.observe(env.state, tracker.window_at(env.motion_lib, env.frames), env.ground())
            steps.append(
                {
                    "observation": observation,
                    "action": action,
                    "log_prob": self._log_prob(action, mean),
                    "reward": torch.stack(list(terms[-1].values())).sum(0),
                    "following": self._value(result) * ~failed,
                    "ended": ended,
                    "failed": failed.float(),
                    "error": distances.mean(1),
                }
            )
            env.restart(ended, failed)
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

    def _improve(self, rows: Rows, batch: Tensor, lr: float) -> Metrics:
        mean = self._pair[0].act(rows["observation"][batch])
        advantage = rows["advantage"][batch]
        ratio = (self._log_prob(rows["action"][batch], mean) - rows["log_prob"][batch]).exp()
        clip = self.settings.clip
        # L = -min(ratio A, clip(ratio) A)
        loss = -torch.minimum(ratio * advantage, ratio.clamp(1 - clip, 1 + clip) * advantage).mean()
        loss.backward()
        self.actor_optimiser.step(lr)
        return {"loss/policy": loss.item(), "loss/clipped": ((ratio - 1).abs() > clip).float().mean().item()}

    def _fit_critic(self, rows: Rows, batch: Tensor, lr: float) -> Metrics:
        loss = (self._value(rows["observation"][batch]) - rows["return"][batch]).square().mean()
        loss.backward()
        self.critic_optimiser.step(lr)
        return {"loss/value": loss.item()}
