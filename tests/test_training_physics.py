"""Training in MuJoCo Warp."""

import pytest
import torch
import warp as wp
from test_training import problem  # noqa: F401 (a fixture)

from maskmime import InputError
from maskmime.learn.episodes import Episodes
from maskmime.learn.settings import ModelSettings, TrackerSettings
from maskmime.learn.tracker_model import ModelBasedTracking
from maskmime.world.backends import WarpSimulator


def test_episodes_go_into_warp_at_their_first_step_and_agree_with_mujoco(problem):  # noqa: F811
    plain, warped = (
        Episodes(*problem, 2, torch.Generator().manual_seed(0), physics=name) for name in ("mujoco", "warp-cpu")
    )
    assert not isinstance(warped.simulator, WarpSimulator)
    start, targets = plain.simulator.qpos.copy(), plain.kinematics.holding_targets(plain.state.features)
    for episodes in (plain, warped):
        assert not episodes.step(targets).any()
    assert isinstance(warped.simulator, WarpSimulator)
    assert abs(warped.simulator.qpos - plain.simulator.qpos).max() < 0.1 * abs(plain.simulator.qpos - start).max()


def test_an_actor_that_finds_no_gpu_says_so(problem):  # noqa: F811
    if wp.is_cuda_available():
        pytest.skip("there is a GPU")
    model = ModelSettings(width=16, characters=2, actors=1)
    learner = ModelBasedTracking(*problem, TrackerSettings(width=16, physics="warp-cuda", model=model), 0)
    try:
        with pytest.raises(InputError, match="no NVIDIA GPU"):
            learner.prepare()
    finally:
        learner.close()
