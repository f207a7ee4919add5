"""`track --model best`."""

import os
from pathlib import Path

import mujoco
import numpy as np
import pytest

import maskmime
from maskmime.control.rollout.runner import TrackerRunner, clip_starts
from maskmime.control.rollout.search import backtracking, search_clip
from maskmime.control.rollout.search.detour import Detour
from maskmime.control.rollout.search.learning_control import corrected_clip
from maskmime.control.rollout.tracking import track_clips
from maskmime.evaluation.quality import jerk
from maskmime.geometry.easing import smoothstep
from maskmime.geometry.rotations import about_axis, norm
from maskmime.motion.clip import Clip, save_clip
from maskmime.world import EMPTY


def errors(body, qpos, clip):
    return norm(body.kinematics(qpos)[0] - body.kinematics(clip)[0]).mean(1)


@pytest.fixture(scope="module")
def skating(body):
    """A standing figure that slides 30 cm sideways, so that the tracker alone strays."""
    clip = np.tile(body.standing, (60, 1))
    clip[:, 1] += 0.3 * np.clip((np.arange(60) - 10) / 15, 0, 1)
    return clip


@pytest.fixture(scope="module")
def searched(body, skating):
    shares = []
    return search_clip(body, skating, None, EMPTY, progress=shares.append), shares


def assert_unbroken(body, recording):
    model = mujoco.MjModel.from_xml_string(EMPTY.mjcf(body))
    data = mujoco.MjData(model)
    data.qpos, data.qvel = recording.qpos[0], recording.qvel[0]
    for ctrl, qpos in zip(recording.ctrl, recording.qpos[1:], strict=True):
        data.ctrl = ctrl
        mujoco.mj_step(model, data, 4)
        assert np.allclose(data.qpos, qpos, atol=1e-6)


def test_the_search_comes_closer_than_the_tracker_alone_and_is_as_smooth(body, skating, searched):
    alone = track_clips(body, [skating], "full", "tracker", None)[0].qpos
    found = searched[0].qpos
    assert errors(body, found, skating).mean() < 0.95 * errors(body, alone, skating).mean()
    assert jerk(body.kinematics(found)[0]) < 1.4 * jerk(body.kinematics(alone)[0])


def test_what_is_found_is_one_simulation_in_stock_mujoco(body, skating, searched):
    assert len(searched[0].qpos) == len(skating)
    assert_unbroken(body, searched[0])


def test_progress_only_rises_and_ends_at_one(searched):
    assert searched[1] == sorted(searched[1]) and searched[1][0] < 0.2 and searched[1][-1] == 1


def test_no_effort_is_the_tracker_alone(body, skating):
    alone = track_clips(body, [skating], "full", "tracker", None)[0]
    assert np.allclose(search_clip(body, skating, None, EMPTY, 0).qpos, alone.qpos, atol=1e-3)


def test_trial_runs_correct_a_lasting_error_of_the_tracker(body, walk):
    # This capture leans back, further than it could.
    positions, rotations = body.kinematics(walk.qpos)
    leaning = about_axis(1, -0.07) @ rotations
    clip = body.qpos_from(positions[:, 0] - [0.06, 0, 0], leaning)

    def error(runs):
        runner = TrackerRunner(body, [corrected_clip(body, clip, None, EMPTY, runs)], None, EMPTY)
        runner.qpos[:], runner.qvel[:] = clip_starts(body, [clip])
        return errors(body, runner.run([len(clip)])[0].qpos, clip).mean()

    assert error(3) < 0.85 * error(0)


def test_an_arm_that_catches_on_the_hip_is_swung_round_it(body, monkeypatch):
    rotations = np.tile(body.kinematics(body.standing)[1], (50, 1, 1, 1))
    swing = about_axis(1, 0.8 - 1.6 * smoothstep(np.arange(50), 15, 35)) @ about_axis(0, -0.45)
    arm = body.indices("left_shoulder", "left_elbow", "left_wrist", "left_hand")
    rotations[:, arm] = swing[:, None] @ rotations[:, arm]
    clip = body.qpos_from(np.tile(body.standing[:3], (50, 1)), rotations)

    def worst(recording):
        return norm(body.kinematics(recording.qpos)[0] - body.kinematics(clip)[0]).max()

    # With no wider search to fall back on.
    monkeypatch.setattr(backtracking, "_LEVELS", (*backtracking._LEVELS[:2], backtracking._Level(32, 0.1, np.inf, 16)))
    found = search_clip(body, clip, None, EMPTY)
    monkeypatch.setattr(Detour, "find", lambda *_: None)
    assert worst(found) < 0.25 < 0.4 < worst(search_clip(body, clip, None, EMPTY))
    assert_unbroken(body, found)


def test_a_clip_that_cannot_be_done_is_reported_and_rejoined(body, tmp_path):
    # There is time to fall in trying to follow it, and to get up.
    clip = np.tile(body.standing, (390, 1))
    clip[30:90, 2] += np.sin(np.linspace(0, np.pi, 60)) ** 0.5
    save_clip(tmp_path / "flying.npz", Clip(clip), body)
    take = maskmime.track(tmp_path / "flying.npz", effort=0.05)
    assert take.report.lost[0][0] == pytest.approx(1, abs=0.4) and take.report.lost[-1][1] < 12
    assert errors(body, take.qpos, clip)[-15:].max() < 0.1
    assert_unbroken(body, take)


def test_a_clip_is_followed_on_the_chair_of_a_scene(body, tmp_path, cli):
    chair = {"objects": [{"kind": "chair", "position": [-0.45, 0]}]}
    sitting = maskmime.animate(chair | {"seconds": 5, "goals": [{"sit": "chair"}]})
    save_clip(tmp_path / "sit.npz", Clip(sitting.qpos[-45:]), body)
    (tmp_path / "room.yaml").write_text(str(chair))
    status, said = cli("track", tmp_path / "sit.npz", "--scene", tmp_path / "room.yaml", "-o", tmp_path / "out.npz")
    assert status == 0 and "no fall" in said and "MISSED" not in said
    assert maskmime.track(tmp_path / "sit.npz", effort=0).body_pos[-1, 0, 2] < sitting.body_pos[-1, 0, 2] - 0.1


def test_fewer_joints_are_followed_by_the_controller(walk_bvh):
    best, controller = (maskmime.track(walk_bvh, joints="vr", model=model) for model in ("best", "controller"))
    assert np.array_equal(best.qpos, controller.qpos)


@pytest.mark.parametrize("effort", [-1, 17, float("nan"), "3", True])
def test_a_bad_effort_is_refused(walk_bvh, effort):
    with pytest.raises(maskmime.InputError, match="effort must be a number from 0 to 16"):
        maskmime.track(walk_bvh, effort=effort)


@pytest.mark.skipif("MASKMIME_SHARED" not in os.environ, reason="MASKMIME_SHARED is not set")
def test_a_real_running_jump_is_followed():
    report = maskmime.track(Path(os.environ["MASKMIME_SHARED"], "cases/sprint-fall.bvh")).report
    assert report.fell_at is None and report.goals[0].met
