"""What the networks see of a body holds at every attitude."""

import numpy as np
import pytest
import torch

from maskmime.control.inference.weights import PRETRAINED
from maskmime.geometry.rotations import about_axis
from maskmime.learn.features.body_frame import BodyFrame
from maskmime.learn.features.kinematics import Kinematics
from maskmime.learn.features.state import as_tensor
from maskmime.learn.features.state_error import error_to
from maskmime.learn.models.tracker import Tracker
from maskmime.learn.runner.stages import load_tracker
from maskmime.learn.utils import checkpoint


@pytest.fixture(scope="module")
def kinematics(body):
    return Kinematics(body)


def states(kinematics, qpos, turns):
    qpos = np.array([kinematics.body.placed(qpos, turn, np.zeros(3)) for turn in turns])
    qpos[:, :3] = 0, 0, 1
    return kinematics(as_tensor(qpos), torch.zeros(len(qpos), kinematics.body.nv))


def test_an_upright_body_is_seen_in_its_heading_frame(kinematics, walk):
    features = kinematics(as_tensor(walk.qpos[::20]), as_tensor(walk.qvel[::20])).features
    seen, gravity, _ = BodyFrame(kinematics)(features)
    assert torch.allclose(seen, features, atol=1e-6) and gravity.abs().max() < 1e-5


def test_what_is_seen_changes_smoothly_as_a_body_passes_upside_down(kinematics, walk):
    turns = about_axis(1, np.linspace(2.9, 3.4, 51)) @ about_axis(0, np.array(0.01))
    features = states(kinematics, np.r_[0, 0, 0, 1, 0, 0, 0, walk.qpos[60, 7:]], turns).features
    seen, gravity, _ = BodyFrame(kinematics)(features)
    assert features.diff(dim=0).abs().max() > 1
    assert seen.diff(dim=0).abs().max() < 1e-3 and gravity.diff(dim=0).abs().max() < 0.05


def test_errors_are_those_in_the_world_at_any_attitude(kinematics, walk):
    angles = np.random.default_rng(0).uniform(-3, 3, (2, 2, 10))
    own, target = (
        states(kinematics, walk.qpos[60], about_axis(2, yaw) @ about_axis(1, pitch)) for yaw, pitch in angles
    )
    offsets = kinematics.split(error_to(BodyFrame(kinematics), own, target).features[:, 0])[0]
    expected = (kinematics.world_points(own) - kinematics.world_points(target)).norm(dim=1)
    assert torch.allclose(offsets.norm(dim=1), expected, atol=1e-4)


def test_weights_of_format_3_stay_in_the_heading_frame(kinematics):
    newer = ("frame.tilts", "gravity.weight")
    shipped = load_tracker(PRETRAINED, kinematics)
    old = {f"tracker.{name}": value for name, value in shipped.state_dict().items() if not name.endswith(newer)}
    tracker = Tracker(kinematics, *shipped.sizes)
    assert checkpoint.restore(tracker, old, "tracker")
    features = states(kinematics, kinematics.body.standing, about_axis(1, np.array([1.5, 3]))).features
    assert torch.allclose(tracker.frame(features)[0], features, atol=1e-6) and not tracker.gravity.weight.any()
