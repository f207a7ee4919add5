"""The report, on motions whose faults are known: most are built here, and not simulated."""

import numpy as np
import pytest

import maskmime
from maskmime.control.commands import PathCommand, PoseCommand, SteerCommand, TrackCommand
from maskmime.control.results.report import fallen, make_report
from maskmime.geometry.rotations import about_axis, heading, matrix_to_quat
from maskmime.world import EMPTY

SOFA = {"kind": "sofa", "position": [1.3, 0]}


def held(pose, frames):
    return np.tile(pose, (frames, 1))


def sliding(body, distances):
    qpos = held(body.standing, len(distances))
    qpos[:, 0] += distances
    return qpos


def lowered(body, height):
    pose = body.standing.copy()
    pose[2] = height
    return pose


def missed(report):
    return [(row.measure, row.detail) for row in report.goals if not row.met]


def follow(body, clip, played):
    return make_report(body, [TrackCommand.of(body, clip, body.mask_of("full"))], played, EMPTY)


def test_kicks_that_were_not_done_are_lost_though_the_mean_passes(body):
    standing = held(body.standing, 301)
    kicking = standing.copy()
    kicking[np.r_[60:76, 210:226][:, None], body.quat_address[body.index("right_hip")]] = matrix_to_quat(
        about_axis(1, -1.2)
    )
    report = follow(body, kicking, standing)
    assert report.goals[0].met and report.goals[0].error < 0.02
    assert missed(report) == [("worst joint", "right_foot at 2.0 s")]
    assert report.lost == ((2, 2.5), (7, 7.5)) and "LOST the clip at 2.0-2.5, 7.0-7.5 s" in str(report)
    done = follow(body, kicking, kicking)
    assert len(done.goals) == 2 and not missed(done) and not done.lost


@pytest.mark.parametrize(("off", "misses"), [(0.1, []), (0.25, [("worst joint", "left_hand at 1.0 s")])])
def test_one_joint_can_fail_a_keyframe(body, off, misses):
    positions, rotations = body.kinematics(body.standing)
    positions[body.index("left_hand"), 0] += off
    keyframe = PoseCommand(0, 30, 30, body.mask_of("full"), positions, matrix_to_quat(rotations))
    report = make_report(body, [keyframe], held(body.standing, 31), EMPTY)
    assert report.goals[0].error == pytest.approx(off / 24) and missed(report) == misses


@pytest.mark.parametrize(
    ("command", "measure"),
    [(PathCommand(0, 900, [0j, 30 + 0j]), "head at the end"), (SteerCommand(0, 900, 0, 1), "speed at the end")],
)
def test_stopping_short_is_missed_though_the_mean_passes(body, command, measure):
    way = np.arange(901) / 30
    assert not missed(make_report(body, [command], sliding(body, way), EMPTY))
    assert missed(make_report(body, [command], sliding(body, way.clip(max=28)), EMPTY)) == [(measure, "")]


def test_a_reach_that_is_let_go_is_missed(body):
    reach = PoseCommand.empty(body, 0, 10, 100)
    reach.set_joint(0, body.standing[:3], None)
    report = make_report(body, [reach], sliding(body, 0.4 * (np.arange(101) > 90)), EMPTY)
    assert missed(report) == [("worst joint", "pelvis at 3.3 s")]


def test_going_low_as_asked_is_no_fall_but_toppling_there_is(body):
    sitting = np.concatenate([held(body.standing, 30), held(lowered(body, 0.15), 90)])
    assert fallen(body, body.kinematics(sitting)[0])[30:].all()
    assert follow(body, sitting, sitting).fell_at is None
    assert follow(body, sitting, np.concatenate([sitting[5:], sitting[-5:]])).fell_at is None
    assert follow(body, sitting, np.concatenate([sitting[:60], held(body.lying, 60)])).fell_at == 2


def test_rolling_over_where_the_clip_lies_still_is_a_fall(body):
    lying = np.concatenate([held(body.standing, 30), held(body.lying, 60)])
    prone = body.placed(body.lying, about_axis(0, np.pi), [0, 0, 2 * body.lying[2]])
    assert follow(body, lying, lying).fell_at is None
    assert follow(body, lying, np.concatenate([lying[:60], held(prone, 30)])).fell_at == 2


def test_getting_up_after_a_low_keyframe_is_no_fall_and_going_down_again_is(body):
    keyframe = PoseCommand.empty(body, 0, 30, 30)
    keyframe.set_joint(0, np.array([0, 0, 0.2]), None)
    once = np.concatenate([held(body.standing, 20), held(lowered(body, 0.2), 40), held(body.standing, 30)])
    assert make_report(body, [], once, EMPTY).fell_at == pytest.approx(2 / 3)
    assert make_report(body, [keyframe], once, EMPTY).fell_at is None
    assert make_report(body, [keyframe], np.concatenate([once, held(body.lying, 5)]), EMPTY).fell_at == 3


@pytest.mark.parametrize(
    ("scene", "why"),
    [
        ({"seconds": 3, "objects": [SOFA], "goals": [{"text": "walk"}]}, "the sofa was in the way"),
        ({"goals": [{"to": 0.5, "text": "wave", "adapt": {"parts": "arms", "text": "point"}}]}, "adapt had the arms"),
        ({"goals": [{"to": 0.5, "text": "wave"}, {"to": 0.5, "text": "drink"}]}, "'drink' took its place"),
        ({"start": {"pose": "lying"}, "goals": [{"to": 0.5, "text": "wave"}]}, "the character was down"),
    ],
)
def test_a_text_that_was_not_done_is_missed_with_the_reason(scene, why):
    report = maskmime.animate(scene).report
    (row,) = (row for row in report.goals if row.goal.startswith("text"))
    assert not row.met and why in row.detail and "not done" in str(row) and "MISSED" in str(row)


def test_a_text_that_was_done_adds_no_row_and_a_pace_that_gave_way_a_note():
    goals = [{"to": 2.5, "text": "walk"}, {"from": 2.5, "to": 3, "text": "run", "steer": {}}]
    report = maskmime.animate({"goals": goals}).report
    assert {row.goal for row in report.goals} == {"steer 2.5-3 s"}
    assert [note.split("  ")[0] for note in report.notes] == ["text 2.5-3 s"] and "gave way" in report.notes[0]


def test_a_turn_after_sitting_is_a_whole_one(body):
    goals = [{"to": 3.5, "sit": "stool"}, {"from": 3.5, "to": 8, "text": "turn around"}]
    take = maskmime.animate({"objects": [{"kind": "stool", "position": [-0.6, 0]}], "goals": goals})
    facings = np.degrees(np.unwrap(heading(body.kinematics(take.qpos)[1][:, 0])))
    assert facings[-1] - facings[105] == pytest.approx(180, abs=25) and not missed(take.report)
