"""What training adds to the clips: its ground, its transitions, and the share that each type of task gets."""

import numpy as np
import pytest
import torch

import maskmime
from maskmime.control.planning.planner import Planner
from maskmime.control.rollout.runner import ControllerRunner
from maskmime.control.spec import LEAVE, NOISE, SIT
from maskmime.learn.data.augmentation import augment_for_controller
from maskmime.learn.data.motion_lib import MotionLib
from maskmime.learn.data.transition_matching import GET_UP, TransitionMatcher, seat_group
from maskmime.learn.features.kinematics import Kinematics
from maskmime.learn.features.state import State, as_tensor
from maskmime.learn.utils.buffers import RingBuffer
from maskmime.motion.clip import Clip
from maskmime.motion.editing import carried, underside
from maskmime.motion.postures import get_up_keyframes
from maskmime.world import World
from maskmime.world.placement import standing_on


@pytest.fixture(scope="module")
def motion_lib(body, walk, training_terrain):
    """With a take of the shipped character on a stool as the capture of sitting."""
    scene = {"seconds": 9, "objects": [{"kind": "stool", "position": [1.5, 0]}], "goals": [{"sit": "stool"}]}
    clips = [Clip(walk.qpos), Clip(maskmime.animate(scene).qpos, kind="seat")]
    augmented = augment_for_controller(body, clips, training_terrain, np.random.default_rng(0))
    return MotionLib(clips[:1], Kinematics(body), training_terrain, augmented)


def test_training_and_the_runtime_see_the_same_height_map(body, training_terrain):
    rng = np.random.default_rng(1)
    qpos = np.array(
        [standing_on(body, training_terrain.surface, training_terrain.spot(rng), angle) for angle in range(8)]
    )
    world = World(training_terrain.surface)
    runner = ControllerRunner(body, qpos, np.zeros(1), [Planner(body, (), world) for _ in qpos], np.zeros(NOISE), None)
    runner.step()
    ours = training_terrain.height_map(Kinematics(body)(as_tensor(qpos), torch.zeros(8, 75)).heading_frame)
    assert ours.std() > 0.05 and np.isclose(ours, runner.inputs["ground"], atol=1e-3).mean() > 0.995


def test_the_ways_up_stay_on_the_floor_and_end_standing(body):
    for qpos in get_up_keyframes(body):
        assert np.abs(underside(body, qpos)[14:]).max() < 0.07 and np.allclose(
            qpos[-1, 2:], body.standing[2:], atol=0.01
        )


def test_a_way_up_is_matched_wherever_and_however_the_body_lies(body, motion_lib):
    kinematics, way = Kinematics(body), get_up_keyframes(body)[3]
    moved = carried(body, way, 0j, 2.0, 5 - 3j)
    states = kinematics(as_tensor(moved), as_tensor(body.velocities(moved)))
    target = TransitionMatcher(motion_lib, kinematics).match(states.select(slice(40, 41)), torch.tensor([GET_UP]), 10)
    assert torch.allclose(kinematics.world_points(target)[:, 0], kinematics.world_points(states)[41:51], atol=0.05)


def test_every_seat_has_a_transition_that_ends_on_it_and_one_that_leaves_it(body, motion_lib, training_terrain):
    transitions = TransitionMatcher(motion_lib, Kinematics(body))
    for number, seat in enumerate(training_terrain.seats):
        x, y, z = motion_lib.qpos[transitions.of_group(seat_group(number, SIT))[-1], :3].tolist()
        assert abs(complex(x, y) - seat.perch) < 0.05 and 0.1 < z - seat.ground - seat.height < 0.2
        sitting = State(*motion_lib.states.select(transitions.of_group(seat_group(number, SIT))[-1:]))
        leaving = transitions.match(sitting, torch.tensor([seat_group(number, LEAVE)]), 60)
        assert abs(complex(*leaving.heading_frame[-1, 0, :2].tolist()) - seat.in_front()) < 0.05


def test_each_type_of_task_gets_its_share_however_many_rows_it_has():
    rows, task_types = RingBuffer(1000, torch.Generator().manual_seed(0)), (torch.arange(1000) < 100).long()
    rows.add(torch.ones(1000, dtype=torch.bool), task_type=task_types, priority=torch.ones(1000))
    assert rows.draw(4000, torch.tensor([0.3, 0.7, 0.5]))["task_type"].float().mean() == pytest.approx(0.7, abs=0.03)
