"""Goals as classes: a new kind, clips in goals, and the planner without its aids."""

from dataclasses import dataclass

import numpy as np
import pytest

import maskmime
from maskmime import InputError
from maskmime.control.commands import COMMANDS, Command, SteerCommand, TrackCommand
from maskmime.control.commands.measuring import Measure, Outcome
from maskmime.control.planning.goal_buffer import GoalBuffer
from maskmime.control.planning.planner import Planner
from maskmime.control.scene import loader, sources
from maskmime.control.scene.loader import load_scene, load_world
from maskmime.control.spec import PLANAR, ROTATION, controller_inputs
from maskmime.control.trajectory import CharacterState, RootState
from maskmime.geometry.rotations import about_axis, heading, matrix_to_quat, norm, wrap_angle
from maskmime.motion.clip import Clip, save_clip
from maskmime.motion.readers.headset import COLUMNS, HAND_ROTATIONS, JOINTS
from maskmime.world.terrain import FLAT


@dataclass(eq=False)
class FaceCommand(Command):
    start: int
    end: int
    point: complex

    @classmethod
    def read(cls, node, start, end, context):
        return cls(start, end, complex(*node.numbers(100, 2)))

    def plan(self, intent):
        intent.steers.append(SteerCommand(self.start, self.end, np.angle(self.point - intent.state.root.position), 0))

    def measure(self, motion):
        off = wrap_angle(motion.facings[self.end] - np.angle(self.point - motion.places[self.end]))
        return Outcome(self.label("face"), [Measure("facing", abs(np.degrees(off)), "degrees")])


def test_a_new_goal_needs_only_its_class_and_its_key(body, monkeypatch):
    monkeypatch.setitem(COMMANDS, "face", FaceCommand)
    monkeypatch.setattr(loader, "GOAL_KEYS", (*loader.GOAL_KEYS, "face"))
    take = maskmime.animate({"goals": [{"to": 2, "face": [0, 5]}]})
    assert heading(body.kinematics(take.qpos[-1])[1][0]) == pytest.approx(np.pi / 2, abs=0.25)
    assert [(row.goal, row.met) for row in take.report.goals] == [("face 0-2 s", True)]


@pytest.fixture(scope="module")
def raising(body, tmp_path_factory):
    """Three seconds, far from the origin and turned, in which the left arm rises at an even rate."""
    qpos = np.tile(body.standing, (91, 1))
    qpos[:, body.quat_address[body.index("left_shoulder")]] = matrix_to_quat(about_axis(0, np.linspace(-1.2, 0.6, 91)))
    qpos = body.placed(qpos, about_axis(2, 2), [7, -4, 0])
    path = tmp_path_factory.mktemp("clips") / "raising.npz"
    save_clip(path, Clip(qpos), body)
    return str(path), body.kinematics(qpos)[0][:, body.index("left_hand"), 2]


@pytest.mark.parametrize("speed", [0, 1])
def test_a_clips_pose_is_struck_where_the_character_then_is(body, raising, speed):
    clip, heights = raising
    goals = [{"to": 3, "steer": {"direction": 90, "speed": 1}}] * speed
    goals.append({"at": 2.5, "keyframe": {"pose": {"clip": clip, "time": 2}}})
    take = maskmime.animate({"start": {"position": [3, 3], "facing": 90}, "goals": goals})
    hand = take.body_pos[75, body.index("left_hand")]
    assert hand[2] == pytest.approx(heights[60], abs=0.12) and hand[0] < 2.5
    assert norm(take.qpos[75, :2] - [3, 3 + 2.25 * speed]) < 0.35
    row = next(row for row in take.report.goals if row.goal == "keyframe 2.5 s")
    assert row.measure == "24 joints" and row.error < 0.1


@pytest.mark.parametrize(
    ("timing", "rows"),
    [
        ({"trim": [1, 2]}, np.arange(30, 61)),
        ({"speed": 3}, np.arange(0, 91, 3)),
        ({"trim": [2, 3], "speed": 0.5}, np.arange(60, 90.5, 0.5)),
    ],
)
def test_trim_and_speed_pick_a_clips_frames(body, raising, timing, rows):
    clip, heights = raising
    goals = [{"follow": {"clip": clip} | timing}, {"to": 0.5, "adapt": {"parts": "arms", "clip": clip} | timing}]
    scene = load_scene({"goals": goals}, body)
    track, adapt = scene.commands
    streamed = body.kinematics(adapt.start_stream(body.standing)(0, len(rows) - 1).qpos(body))[0]
    wanted = np.interp(rows, np.arange(91), heights)
    assert scene.frames == len(rows) - 1
    assert np.allclose(track.positions[:, body.index("left_hand"), 2], wanted, atol=1e-3)
    assert np.allclose(streamed[:, body.index("left_hand"), 2], wanted[:-1], atol=1e-3)


@pytest.mark.parametrize(
    ("goal", "message"),
    [
        ("{follow: {clip: CLIP, trim: [2, 1]}}", "follow.trim: must end after"),
        ("{follow: {clip: CLIP, trim: [1, 9]}}", r"trim\[1\]: 9 s is after the clip's end.*0 to 3"),
        ("{follow: {clip: CLIP, trim: 2}}", "list of 2 numbers"),
        ("{follow: {clip: CLIP, speed: 0}}", "speed.*from 0.1 to 10"),
        ("{to: 1, adapt: {parts: arms, text: wave, speed: 2}}", "speed: goes with a 'clip'"),
        ("{at: 1, keyframe: {pose: {clip: CLIP, time: 4}}}", "time: 4 s is after the clip's end"),
        ("{at: 1, keyframe: {pose: {time: 1}}}", "needs clip"),
        ("{at: 1, keyframe: {pose: {clip: CLIP}, head: {rotation: 0}}}", "gives every joint"),
    ],
)
def test_a_bad_use_of_a_clip_names_its_place(body, raising, tmp_path, goal, message):
    (tmp_path / "scene.yaml").write_text(f"goals: [{goal.replace('CLIP', repr(raising[0]))}]")
    with pytest.raises(InputError, match=f"scene.yaml: line 1.*{message}"):
        load_scene(tmp_path / "scene.yaml", body)


@pytest.mark.parametrize("choice", [{"animation": "Run 2"}, {"mapping": {"animation": "Run 2"}}])
def test_a_clips_animation_reaches_its_reader(body, monkeypatch, choice):
    def load_clip(path, body, hints):
        return Clip(np.tile(body.standing, ({"Run 2": 7}[hints.animation], 1)))

    monkeypatch.setattr(sources, "load_clip", load_clip)
    assert load_scene({"goals": [{"follow": {"clip": "moves.glb"} | choice}]}, body).frames == 6


def test_a_scenes_world_loads_without_its_goals_or_its_start():
    stool = {"kind": "stool", "position": [0, 0]}
    world = load_world({"terrain": "slope", "objects": [stool], "goals": [{"follow": {"clip": "absent.bvh"}}]})
    assert [seat.kind for seat in world.seats] == ["stool"] and world.terrain.height(4 + 0j) > 0.3


def first_goals(body, walk, joints, lag, *, aids):
    """What a character that is so far behind a clip's first frame is shown."""
    row = {name: rows[0] for name, rows in controller_inputs(body, 1).items()}
    planner = Planner(body, [TrackCommand.of(body, walk.qpos, body.mask_of(joints))], aids=aids)
    state = CharacterState(RootState(-lag + 0j, 0j, 0), -lag + 0j, 1.55, 0.95)
    planner.step(0, state, body.standing, GoalBuffer(body, FLAT, row, aids=aids))
    return row


@pytest.mark.parametrize("aids", [True, False])
def test_only_the_aids_change_what_is_shown_of_a_clip(body, walk, aids):
    stumbling = first_goals(body, walk, "full", 1, aids=aids)
    head = body.index("head")
    assert stumbling["goal_mask"][0, PLANAR].sum() == (3 if aids else 24)
    assert stumbling["goal_pos"][0, head, 0] == pytest.approx(walk.body_pos[1, head, 0] - 0.7 * aids, abs=1e-4)
    assert first_goals(body, walk, "feet", 0, aids=aids)["goal_mask"][:, PLANAR, 0].any() == aids


@pytest.mark.parametrize("rotated", [1, 3])
def test_a_headsets_hands_are_turned_only_if_it_recorded_that(body, walk, tmp_path, rotated):
    links = body.indices(*JOINTS)
    columns = [np.arange(31) / 30, *walk.body_pos[:31, links].reshape(31, -1).T]
    columns += [*walk.body_quat[:31, links[:rotated]].reshape(31, -1).T]
    header = ",".join([*COLUMNS, *HAND_ROTATIONS][: len(columns)])
    np.savetxt(path := tmp_path / "vr.csv", np.column_stack(columns), delimiter=",", header=header, comments="")
    goals = [{"follow": {"clip": path, "joints": "vr", "speed": 2}}, {"at": 1, "keyframe": {"pose": {"clip": path}}}]
    track, keyframe = load_scene({"goals": goals}, body).commands
    for command in (track, keyframe):
        assert np.flatnonzero(command.mask[ROTATION]).tolist() == links[:rotated]
    assert track.end == 15 and np.allclose(norm(track.quats[:, links[:rotated]]), 1)
    turned = [row.measure for row in maskmime.track(path, joints="vr").report.goals if row.unit == "degrees"]
    assert turned == list(JOINTS[:rotated])
