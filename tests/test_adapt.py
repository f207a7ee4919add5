import math
import shutil

import mujoco
import numpy as np
import pytest

import maskmime
from maskmime import Adapt, Character, InputError, Steer
from maskmime.control.inference.weights import PRETRAINED
from maskmime.control.parts import part_errors
from maskmime.control.planning.planner import Planner
from maskmime.control.rollout.runner import ControllerRunner
from maskmime.control.scene.loader import load_scene
from maskmime.control.spec import BLEND_FRAMES, NOISE, PARTS, PLANAR, ROUTE_SLOTS
from maskmime.control.streams import clip_stream
from maskmime.evaluation.gestures import shows
from maskmime.geometry.rotations import about_axis, heading, matrix_to_quat, norm, wrap_angle
from maskmime.motion.clip import Clip, save_clip

WAVE = {"parts": ["right_arm"], "text": "wave"}


def bent(body, joint, axis, radians, pose=None):
    pose = (body.standing if pose is None else pose).copy()
    pose[body.quat_address[body.index(joint)]] = matrix_to_quat(about_axis(axis, radians))
    return pose


@pytest.fixture(scope="module")
def clips(body, walk, tmp_path_factory):
    """A T-pose, a stoop and a straight walk, each of which lies far from the origin and faces another way."""
    folder, spread = tmp_path_factory.mktemp("sources"), body.standing.copy()
    spread[body.quat_address[body.indices(*body.parts["arms"])]] = 1, 0, 0, 0
    motions = {"spread": [spread] * 9, "stoop": [bent(body, "spine1", 1, 0.5)] * 9, "walk": walk.qpos[30:75]}
    for name, qpos in motions.items():
        save_clip(folder / f"{name}.npz", Clip(body.placed(np.array(qpos), about_axis(2, 2), [7, -4, 0])), body)
    return {name: str(folder / f"{name}.npz") for name in motions}


def shown(body, scene):
    """Frame by frame, what the controller was given and the adapter's reference, if there was one."""
    loaded = load_scene(scene, body)
    planner = Planner(body, loaded.commands, loaded.world)
    runner = ControllerRunner(body, loaded.start[None], np.zeros(1), [planner], np.zeros(NOISE), None)
    for frame in range(loaded.frames):
        runner.simulator.push[:] = 0 if loaded.pushes is None else loaded.pushes[frame]
        runner.step()
        reference = planner.adaptation and planner.adaptation.ref_qpos[0]
        yield {name: rows[0].copy() for name, rows in runner.inputs.items()} | {"reference": reference}


@pytest.fixture(scope="module")
def waving():
    return maskmime.animate({"seconds": 7, "seed": 2, "goals": [{"steer": {}}, {"from": 2, "to": 5.5, "adapt": WAVE}]})


def test_it_waves_and_keeps_its_pace(body, waving):
    assert shows(body, "wave", waving.qpos[60:166], ["right_arm"])
    assert (waving.qpos[165, 0] - waving.qpos[60, 0]) / 3.5 == pytest.approx(1.2, rel=0.15)
    assert waving.body_pos[:, body.index("left_hand"), 2].max() < 1.2
    assert waving.body_pos[-1, body.index("right_hand"), 2] < 1.1
    (result,) = (result for result in waving.report.goals if result.goal == "adapt 2-5.5 s")
    assert result.error < 0.08 and waving.report.fell_at is None and "wave (right)" in str(waving.report)


def test_nothing_pops_on_entering_or_leaving(waving):
    accelerations = norm(np.diff(waving.body_pos, 2, axis=0)).max(1)
    edges = accelerations[np.r_[58:78, 163:183]]
    assert edges.max() < 2 * accelerations[np.r_[30:58, 78:163]].max()


def test_the_take_replays_in_stock_mujoco(waving):
    model = mujoco.MjModel.from_xml_string(waving.mjcf)
    for frame in (65, 100, 170):
        data = mujoco.MjData(model)
        data.qpos, data.qvel, data.ctrl = waving.qpos[frame], waving.qvel[frame], waving.ctrl[frame]
        mujoco.mj_step(model, data, 4)
        assert np.abs(data.qpos - waving.qpos[frame + 1]).max() < 1e-4


def test_a_live_character_gives_the_same_take(waving):
    character = Character(seed=2)
    for frame in range(185):
        character.step(Steer(), *[Adapt("right_arm", text="wave")] * (60 <= frame < 165))
    assert np.array_equal(character.take().qpos, waving.qpos[:186])


def test_parts_blend_in_straight_lines_and_a_change_of_source_fades(body, clips):
    first, second = ({"parts": ["left_arm"], "clip": clips[name]} for name in ("spread", "stoop"))
    goals = [{"from": 0.2, "to": 1, "adapt": first}, {"from": 1, "to": 2, "adapt": second}]
    frames = list(shown(body, {"seconds": 2.7, "goals": goals}))
    parts, ramp = np.array([frame["parts"] for frame in frames]), np.arange(1, BLEND_FRAMES + 1) / BLEND_FRAMES
    assert np.allclose(parts[:, 0], [*[0] * 6, *ramp, *[1] * 39, *(1 - ramp), *[0] * 6]) and not parts[:, 1:].any()
    hands = body.kinematics(np.array([frame["reference"] for frame in frames[6:74]]))[0][:, body.index("left_hand")]
    assert hands[0, 2] - hands[-1, 2] > 0.4 and norm(np.diff(hands, axis=0)).max() < 0.15
    assert frames[-1]["reference"] is None


def test_an_arm_keeps_its_direction_on_another_sources_torso(body, clips):
    goals = [
        {"adapt": {"parts": [part], "clip": clips[name]}} for part, name in (("arms", "spread"), ("torso", "stoop"))
    ]
    *_, last = shown(body, {"seconds": 0.2, "goals": goals})
    rotations = body.kinematics(last["reference"])[1]
    stooped = body.kinematics(bent(body, "spine1", 1, 0.5))[1]
    assert np.allclose(rotations[body.index("head")], stooped[body.index("head")], atol=1e-4)
    upright = body.kinematics(body.standing)[1][body.index("spine3")]
    assert np.allclose(rotations[body.index("left_hand")], upright, atol=1e-4)


def test_goals_for_adapted_joints_are_withheld_and_the_rest_stay(body, clips):
    goals = [
        {"steer": {}, "text": "wave with the right hand", "follow": {"clip": clips["walk"], "joints": "hands"}},
        {"adapt": {"parts": ["right_arm"], "clip": clips["spread"]}},
    ]
    *_, last = shown(body, {"seconds": 0.2, "goals": [{"to": 0.2, **goal} for goal in goals]})
    assert not last["goal_mask"][..., body.index("right_hand")].any() and not last["text"].any()
    assert last["goal_mask"][0, PLANAR, body.index("left_hand")] and last["goal_mask"][ROUTE_SLOTS, PLANAR, 0].all()


def test_a_goal_that_gives_way_is_not_called_missed(body, clips):
    reach = {"joint": "right_hand", "position": [0.3, -0.2, 0.8]}
    take = maskmime.animate(
        {"seconds": 3, "goals": [{"reach": reach, "adapt": {"parts": "arms", "clip": clips["spread"]}}]}
    )
    assert take.body_pos[-1, body.index("right_hand"), 2] > 1.25
    assert [result.goal for result in take.report.goals] == ["adapt 0-3 s"]
    assert "gave way to adapt" in str(take.report) and "MISSED" not in str(take.report)


def test_a_source_with_both_legs_stays_by_the_character_and_is_steered(body, clips):
    goals = [{"steer": {"direction": 90}, "adapt": {"parts": ["legs"], "clip": clips["walk"]}}]
    frames = list(shown(body, {"seconds": 5, "start": {"position": [3, 3]}, "goals": goals}))
    actual, source = (np.array([frame[name] for frame in frames]) for name in ("qpos", "reference"))
    facings = [heading(body.local_rotations(qpos)[:, 0]) for qpos in (actual, source)]
    assert norm((actual - source)[:, :2]).max() < 0.201 and np.abs(wrap_angle(facings[0] - facings[1])).max() < 0.501
    x, y = actual[-1, :2] - actual[-31, :2]
    assert y > 0.7 and abs(x) < 0.35


def test_nothing_is_adapted_while_it_is_down(body, clips):
    goals = [{"adapt": {"parts": ["arms"], "clip": clips["spread"]}}]
    frames = list(shown(body, {"seconds": 3, "pushes": [{"at": 0.6, "force": [-3000, 0]}], "goals": goals}))
    down = [frame for frame in frames if frame["qpos"][2] < 0.25]
    assert frames[17]["parts"].any() and down and not any(frame["parts"].any() for frame in down)


def test_a_seated_character_adapts_its_arms_and_not_its_legs(body, clips):
    goals = [{"sit": "stool"}, {"from": 5, "adapt": {"parts": ["arms", "legs"], "clip": clips["spread"]}}]
    *_, last = shown(body, {"seconds": 6, "objects": [{"kind": "stool", "position": [-0.6, 0]}], "goals": goals})
    assert last["parts"].tolist() == [part.endswith("arm") for part in PARTS] and last["qpos"][2] < 0.7


def test_a_clip_plays_as_it_is_and_then_repeats_without_a_jump(body):
    qpos = np.array([bent(body, "left_shoulder", 0, angle) for angle in np.linspace(-1, 0, 41)])
    played = clip_stream(body, qpos, ["left_arm"])(body.standing)(0, 150).qpos(body)
    hands, original = (body.kinematics(rows)[0][:, body.index("left_hand")] for rows in (played, qpos))
    assert np.allclose(hands[:41], original, atol=1e-6)
    assert norm(np.diff(hands, axis=0)).max() < 0.04 and np.ptp(hands[100:, 2]) > 0.1


@pytest.mark.parametrize(
    ("adapts", "message"),
    [
        (["{parts: [tail], text: wave}"], r"line 3: goals\[0\].adapt.parts\[0\]: unknown part 'tail'.*left_arm.*torso"),
        (["{parts: [], text: wave}"], "at least one of left_arm"),
        (["{text: wave}"], "needs parts"),
        (["{parts: [arms]}"], "needs a source"),
        (["{parts: [arms], text: wave, clip: a.bvh}"], "two sources.*keep one"),
        (["{parts: [arms], clip: absent.bvh}"], "adapt.clip.*no such file"),
        (["{parts: [legs], text: wave}"], "adapt.text.*needs left_arm"),
        (
            ["{parts: [arms], text: wave}", "{parts: [left_arm], text: punch}"],
            r"line 4: goals\[1\].adapt: left_arm would have two sources at once from 0 to 2 s.*\[0\].*different parts",
        ),
    ],
)
def test_a_bad_goal_names_its_place_and_the_remedy(adapts, message, tmp_path):
    (tmp_path / "scene.yaml").write_text("seconds: 2\ngoals:\n" + "".join(f"  - adapt: {one}\n" for one in adapts))
    with pytest.raises(InputError, match=message):
        maskmime.animate(tmp_path / "scene.yaml")


def test_live_goals_that_clash_are_refused_and_cost_no_time():
    character = Character()
    with pytest.raises(InputError, match="right_arm would have two sources"):
        character.step(Adapt(["arms"], text="wave"), Adapt(["right_arm"], text="point"))
    assert character.time == 0


def test_another_graph_saved_as_the_generator_is_refused(tmp_path):
    for name in ("controller", "adapter"):
        for file in PRETRAINED.glob(f"{name}.*"):
            shutil.copy(file, tmp_path)
    shutil.copy(PRETRAINED / "generator.json", tmp_path)
    shutil.copy(PRETRAINED / "adapter.onnx", tmp_path / "generator.onnx")
    with pytest.raises(InputError, match=r"generator\.onnx"):
        maskmime.animate({"seconds": 1, "goals": [{"adapt": WAVE}]}, weights=tmp_path)


def test_part_errors_ignore_place_and_heading(body):
    """With the hand turned a quarter about the wrist, one joint of five is off by the diagonal."""
    straight = bent(body, "left_wrist", 2, 0)
    moved = body.placed(bent(body, "left_wrist", 2, math.pi / 2)[None], about_axis(2, 1), [5, 5, 1])
    errors = part_errors(body, body.kinematics(moved)[0], np.ones(1), straight[None], np.eye(1, len(PARTS), dtype=bool))
    diagonal = math.sqrt(2) * norm(body.offsets[body.index("left_hand")])
    assert errors == pytest.approx((diagonal / 5, diagonal / 4, diagonal))


def test_a_kick_on_one_leg_is_done_standing_and_the_walk_then_goes_on(body):
    goals = [{"steer": {"speed": 1.2}}, {"to": 3, "adapt": {"parts": ["right_leg"], "text": "kick"}}]
    take = maskmime.animate({"seconds": 6, "goals": goals})
    assert take.report.fell_at is None and take.body_pos[:90, body.index("right_ankle"), 2].max() > 0.35
    assert abs(take.qpos[90, 0]) < 0.6 and take.qpos[-1, 0] - take.qpos[-31, 0] > 0.9
