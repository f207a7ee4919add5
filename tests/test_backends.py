"""One contract for every physics engine. The cases for CUDA run wherever there is a GPU."""

import mujoco
import numpy as np
import pytest
import warp as wp

from maskmime import InputError, UnstableSimulationError
from maskmime.control.commands import SteerCommand
from maskmime.control.planning.planner import Planner
from maskmime.control.results.report import fallen
from maskmime.control.rollout.runner import ControllerRunner
from maskmime.control.spec import NOISE
from maskmime.world import World, backends, make_simulator, scene_mjcf, warp_batch
from maskmime.world.landscapes import landscape
from maskmime.world.placement import standing_on

RELAXED = np.zeros((3, 69))


def available(backend):
    if "cuda" in backend and not wp.is_cuda_available():
        pytest.skip("needs a GPU")
    return backend


@pytest.fixture(params=backends.BACKENDS)
def backend(request):
    return available(request.param)


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    return available(request.param)


@pytest.fixture
def simulator(body, backend, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    simulator = make_simulator(scene_mjcf(body), 3, backend)
    simulator.qpos[:] = body.standing
    return simulator


def test_any_frame_of_a_take_replays(simulator, walk):
    qpos, qvel = simulator.qpos, simulator.qvel
    assert simulator.sizes == (99, 75, 69)
    for frames in np.arange(0, 150, 5).reshape(-1, 3):
        qpos[:], qvel[:] = walk.qpos[frames], walk.qvel[frames]
        assert not simulator.step(walk.ctrl[frames]).any()
        assert np.allclose(qpos, walk.qpos[frames + 1], atol=1e-4, rtol=0)
        assert np.allclose(qvel, walk.qvel[frames + 1], atol=1e-2, rtol=0)


def test_only_the_chosen_simulations_move(simulator, body):
    simulator.qvel[2, 0] = np.nan
    assert simulator.step(RELAXED[:2], np.array([0, 2])).tolist() == [False, True]
    assert np.array_equal(simulator.qpos[1], body.standing) and not simulator.qvel[1].any() and simulator.qvel[0].any()


def test_a_push_lasts_and_adds_its_impulse_to_one_body(simulator, body):
    simulator.qpos[:, 2] += 5
    simulator.push[1] = 200, -100, 0
    for _ in range(3):
        simulator.step(RELAXED)
    model, velocities = mujoco.MjModel.from_xml_string(scene_mjcf(body)), []
    for qpos, qvel in zip(simulator.qpos, simulator.qvel, strict=True):
        data = mujoco.MjData(model)
        data.qpos, data.qvel = qpos, qvel
        mujoco.mj_forward(model, data)
        mujoco.mj_subtreeVel(model, data)
        velocities.append(data.subtree_linvel[1].copy())
    assert np.allclose(velocities[0], velocities[2])
    assert np.allclose((velocities[1] - velocities[0]) * body.masses.sum(), [20, -10, 0], atol=0.5)


@pytest.mark.parametrize(
    ("name", "value"), [("qpos", np.nan), ("qvel", np.nan), ("qvel", 1e4), ("ctrl", np.nan), ("push", np.inf)]
)
def test_one_that_diverges_is_flagged_and_reset_and_harms_no_other(simulator, body, name, value):
    sound = make_simulator(scene_mjcf(body), 3)
    reset, sound.qpos[:], ctrl = sound.qpos[1].copy(), body.standing, RELAXED.copy()
    sound.step(RELAXED)
    (ctrl if name == "ctrl" else getattr(simulator, name))[1, 2] = value
    assert simulator.step(ctrl).tolist() == [False, True, False]
    assert np.allclose(simulator.qpos, [sound.qpos[0], reset, sound.qpos[2]], atol=1e-4)
    assert not simulator.qvel[1].any() and not simulator.step(RELAXED).any()


@pytest.mark.parametrize(("terrain", "climb"), [("flat", 0), ("stairs", 0.6), ("slope", 0.5)])
def test_the_shipped_controller_walks(body, backend, terrain, climb):
    world = World(landscape(terrain))
    start = standing_on(body, world.terrain, 0j, 0)
    planner = Planner(body, [SteerCommand(0, 999, 0, 1.2, None)], world)
    runner = ControllerRunner(body, start[None], np.zeros(1), [planner], np.zeros(NOISE), None, backend=backend)
    positions = body.kinematics(runner.run([151])[0].sound().qpos)[0]
    assert isinstance(runner.simulator, backends.WarpSimulator) == (backend != "mujoco")
    assert not fallen(body, positions, world.terrain).any()
    assert positions[-1, 0, 0] > 5 and positions[-1, 0, 2] > 0.8 + climb


def lying_batch(body, device, contacts):
    batch = warp_batch.WarpBatch(scene_mjcf(body), 3, device, contacts)
    batch.qpos.assign(np.tile(body.lying, (3, 1)).astype(np.float32))
    return batch


def test_warp_makes_room_for_contacts_and_keeps_its_state_on_the_device(body, device):
    batch, simulator = lying_batch(body, device, 6), make_simulator(scene_mjcf(body), 3)
    simulator.qpos[:], qpos = body.lying, batch.qpos
    for _ in range(10):
        batch.step()
        simulator.step(RELAXED)
    assert batch.contacts > 6 and np.allclose(qpos.numpy(), simulator.qpos, atol=1e-3)


def test_warp_says_when_it_can_make_no_more_room(body, device, monkeypatch):
    monkeypatch.setattr(warp_batch, "MAX_CONTACTS", 6)
    with pytest.raises(UnstableSimulationError, match="limit of 6 contacts"):
        batch = lying_batch(body, device, 6)
        for _ in range(10):
            batch.step()


def test_a_back_end_that_cannot_run_is_refused(body, monkeypatch):
    with pytest.raises(InputError, match="mujoco, warp-cuda, warp-cpu"):
        make_simulator(scene_mjcf(body), 1, "physx")
    monkeypatch.setattr(wp, "is_cuda_available", lambda: False)
    with pytest.raises(InputError, match="no NVIDIA GPU"):
        make_simulator(scene_mjcf(body), 1, "warp-cuda")
    monkeypatch.setattr(backends, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"maskmime\[gpu\]"):
        make_simulator(scene_mjcf(body), 1, "warp-cpu")
