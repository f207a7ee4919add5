"""The choice of a physics engine for training."""

from types import SimpleNamespace

import pytest
import torch
import warp as wp
from test_training import problem  # noqa: F401 (a fixture)

from maskmime import InputError
from maskmime.learn.algorithms.supertrack import SuperTrack
from maskmime.learn.config import EnvSettings, ModelSettings, TrackerSettings
from maskmime.learn.envs import tracking_env
from maskmime.world import Simulator


def test_an_env_takes_its_state_into_the_chosen_engine_at_its_first_step(problem, monkeypatch):  # noqa: F811
    made = []

    def stand_in(mjcf, count, backend):
        """Warp would first compile its kernels for the training terrain."""
        inner = Simulator(mjcf, count)
        made.append(SimpleNamespace(backend=backend, qpos=inner.qpos, qvel=inner.qvel, step=inner.step))
        return made[-1]

    monkeypatch.setattr(tracking_env, "make_simulator", stand_in)
    plain, other = (
        tracking_env.TrackingEnv(*problem, 2, torch.Generator().manual_seed(0), EnvSettings(), name)
        for name in ("mujoco", "warp-cpu")
    )
    assert not made
    targets = plain.kinematics.holding_targets(plain.state.features)
    for each in (plain, other, plain, other):
        each.step(targets)
    assert [simulator.backend for simulator in made] == ["warp-cpu"] and other.simulator is made[0]
    assert other.state.features.equal(plain.state.features)


def test_a_worker_that_finds_no_gpu_says_so(problem):  # noqa: F811
    if wp.is_cuda_available():
        pytest.skip("there is a GPU")
    model = ModelSettings(width=16, characters=2, actors=1)
    learner = SuperTrack(*problem, TrackerSettings(width=16, physics="warp-cuda", model=model), 0)
    try:
        with pytest.raises(InputError, match="no NVIDIA GPU"):
            learner.prepare()
    finally:
        learner.close()
