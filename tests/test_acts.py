import shutil

import numpy as np
import pytest
from rich.console import Console

import maskmime
from maskmime import InputError, PromptWarning
from maskmime.control.generator import Generator
from maskmime.control.inference.weights import PRETRAINED
from maskmime.control.sentences import known_acts
from maskmime.control.text import encoder
from maskmime.control.text.features import features_of, mirrored, qpos_of
from maskmime.control.text.meaning import load_lexicon
from maskmime.control.text.motion_model import decode, load_models
from maskmime.control.text.performance import Performance
from maskmime.control.text.reading import read_clause
from maskmime.evaluation.caption_match import matches, statistics
from maskmime.evaluation.evaluator import Evaluator
from maskmime.evaluation.sentences import Events
from maskmime.evaluation.text import check_warnings
from maskmime.geometry.rotations import norm
from maskmime.learn.runner import text
from maskmime.learn.text import examples, screening
from maskmime.learn.text.codes import fit_codes
from maskmime.motion.clip import Clip, Segment, save_clip


def reading(prompt, weights=None):
    return read_clause(prompt, load_lexicon(weights))


def joint(take, name):
    return take.body_pos[:, take.body_names.index(name)]


def test_codes_give_back_the_motion_and_its_mirror_image(body, walk):
    features = features_of(body, walk.qpos)
    np.testing.assert_allclose(body.kinematics(qpos_of(features))[0][:, :, 2], walk.body_pos[..., 2], atol=1e-5)
    np.testing.assert_allclose(mirrored(features), features_of(body, body.mirrored(walk.qpos)), atol=1e-6)
    (codes,), decoder = fit_codes([features], 32, 0.1)
    decoded, exact = (body.kinematics(qpos_of(rows))[0] for rows in (decode(codes, decoder, 0, 151), features))
    assert norm(decoded - exact).mean() < 0.03


@pytest.mark.parametrize(
    ("prompt", "act"),
    [("she is sweeping the porch", "sweep the floor"), ("hit a golf ball", "swing a golf club"), ("WAVES", "wave")],
)
def test_new_wordings_find_their_act(prompt, act):
    assert str(reading(prompt)).startswith(act) and not reading(prompt).doubt


def test_a_loose_account_is_played_whole_and_a_plain_one_by_name():
    assert reading("a person has both hands together").act.form == "captioned"
    assert maskmime.plan("a person has both hands together").seconds == 5
    assert str(reading("a person raises both arms")) == "raise both arms"
    assert str(reading("a man mopes")) == "walk sadly" and str(reading("a man mops")) == "mop the floor"
    assert len(maskmime.plan("a woman walks three steps, turns left and bows").goals) == 3


def test_what_is_going_on_is_an_account_and_an_order_that_ends_like_it_is_not():
    assert reading("taking a deep breath and shaking it off").act.form == "captioned"
    assert len(maskmime.plan("swing the arms loosely and shake the tension off").goals) == 2


def test_a_face_that_belongs_to_somebody_is_no_turn():
    assert reading("move both hands in front of the face").travel is None
    assert reading("face left").travel.turn > 0


def test_screening_forgives_one_failure_but_not_two(body, monkeypatch):
    offs = {"sound": [0.1] * 3, "unlucky": [0.5, *[0.1] * 6], "shaky": [0.1, 0.5, 0.1, 0.1, 0.4], "caption": [0.25]}
    monkeypatch.setattr(screening, "_trial", lambda _, __, takes, seed: [offs[name].pop(0) for name, _ in takes])
    takes = [(name, "captioned" if name == "caption" else "loop") for name in offs]
    assert screening.departures(body, None, takes, 0) == [0.1, 0.1, 0.4, 0.25] and not any(offs.values())


def test_an_account_that_is_played_whole_still_warns():
    assert "no clip" in reading("a person walks to a pool, bends over and swims away with big strokes").doubt
    account = "a man fiddles with a contraption, twiddles its knobs three times, and admires his handiwork"
    assert reading(account).act.form == "captioned" and reading(account).doubt


@pytest.mark.parametrize(("prompt", "why"), [("open the door", "no clip"), ("weld two pipes", "far from all")])
def test_what_cannot_be_done_warns_and_names_an_act_that_can(prompt, why):
    with pytest.warns(PromptWarning, match=why):
        take = maskmime.animate({"seconds": 0.1, "goals": [{"text": prompt}]})
    assert take.report.prompts[0][1] in known_acts()


def test_unknown_acts_warn_and_known_ones_do_not(body):
    figures = check_warnings(Evaluator(body)).figures
    assert figures["unknown_warned_%"] >= 85 and figures["known_warned_%"] <= 5


def test_every_listed_act_is_known_without_the_encoder(monkeypatch):
    monkeypatch.setattr(encoder, "embed", None)
    rows = (PRETRAINED.parents[2] / "docs/text.md").read_text().partition("## Acts")[2].partition("\n## ")[0]
    listed = [
        act for row in rows.split("\n") if "; " in row and "|" in row for act in row.split("|")[2].strip().split("; ")
    ]
    lexicon = load_lexicon(None)
    assert len(listed) > 100 and [act for act in listed if lexicon.meaning(act).doubt] == []


def test_a_performance_starts_at_the_present_pose_and_goes_on_smoothly_by_its_seed(body, walk):
    score = reading("dance salsa").score
    motions = []
    for seed in (0, 0, 1):
        performance = Performance(score, seed)
        performance.begin(walk.qpos[70])
        motions.append(np.concatenate([performance.frames(0, 7), performance.frames(7, 600)]))
    np.testing.assert_allclose(
        body.local_rotations(motions[0][0])[1:], body.local_rotations(walk.qpos[70])[1:], atol=1e-6
    )
    np.testing.assert_array_equal(motions[0], motions[1])
    first, _, other = (body.kinematics(qpos)[0] for qpos in motions)
    assert norm(first - other).mean() > 0.1 and norm(np.diff(first, axis=0)).max() < 0.3


def test_a_counted_act_is_done_so_often(body):
    take = maskmime.animate(maskmime.control.sentences.plan("do three jumping jacks").scene())
    assert Events(body, take.qpos).count("both up") == 3 and [row.met for row in take.report.goals] == [True]


@pytest.mark.parametrize("speed", [0.6, 1.8])
def test_under_steering_an_act_gives_the_manner(speed):
    goals = [{"text": "walk with the arms out", "steer": {"direction": 90, "speed": speed}}]
    take = maskmime.animate({"seconds": 4, "goals": goals})
    assert norm(joint(take, "left_hand") - joint(take, "right_hand"))[45:].mean() > 1.1
    assert all(row.met for row in take.report.goals) and take.report.fell_at is None


def test_any_parts_take_any_sentence(body):
    generator = Generator(None)
    for part, other in (("left", "right"), ("right", "left")):
        hands = body.kinematics(generator.stream("wash a window", [f"{part}_arm"], 0).frames(30, 90))[0]
        assert hands[:, body.index(f"{part}_hand"), 2].mean() > hands[:, body.index(f"{other}_hand"), 2].mean()
    heights = body.kinematics(generator.stream("raise for 2 s, then stop", ["left_arm"], 0).frames(0, 150))[0]
    assert heights[55, body.index("left_hand"), 2] > 1.7 and heights[-1, body.index("left_hand"), 2] < 1.1


def test_a_users_clip_joins_the_shipped_acts_if_the_controller_can_follow_it(body, cli, tmp_path, monkeypatch):
    monkeypatch.setattr(examples, "catalogue", lambda: ([], ["swim"]))
    monkeypatch.setattr(text, "train_classifier", lambda *_: None)
    qpos = Generator(None).stream("hold out", ["left_arm"], 0).frames(20, 60)
    save_clip(tmp_path / "clips/signal.npz", Clip(qpos, caption="Signal a left turn on the lane"), body)
    save_clip(tmp_path / "clips/hover.npz", Clip(qpos + np.eye(99)[2]), body)
    (tmp_path / "captions.csv").write_text("file,caption\nhover.bvh,levitate above the clouds\n")
    run = tmp_path / "run"
    command = "train", "text", tmp_path / "clips", "-o", run, "--captions", tmp_path / "captions.csv"
    status, printed = cli(*command, "--from", "pretrained")
    assert status == 0 and "cannot follow 1" in printed
    take = maskmime.animate({"seconds": 2, "goals": [{"text": "signal a left turn on the lane"}]}, weights=run)
    assert "signal" in take.report.prompts[0][1] and joint(take, "left_hand")[-1, 1] > 0.6
    assert reading("levitate above the clouds", run).doubt and not reading("play golf", run).doubt


def test_a_runs_caption_is_played_whole_unless_it_names_a_behaviour(body, walk, tmp_path, monkeypatch):
    captions = "hop and flap the arms", "A person takes 3 giant steps.", "walk like a zombie"
    for index, caption in enumerate(captions):
        clip = Clip(walk.qpos, caption=caption, segments=(Segment(caption, 0, 4),) * (index > 0))
        save_clip(tmp_path / f"clips/{index}.npz", clip, body)
    monkeypatch.setattr(text, "departures", lambda body, weights, takes, seed: [0] * len(takes))
    (run := tmp_path / "run").mkdir()
    text.train_motion_model(tmp_path / "clips", run, None, 0, Console(quiet=True))
    assert [str(reading(prompt, run)) for prompt in ("Hop and flap the arms", "take 3 giant steps", captions[2])] == [
        "the motion of clip 0",
        "the motion of clip 1",
        str(reading(captions[2])),
    ]
    for weights, steps in ((run, 1), (None, 2)):
        assert len(maskmime.plan(captions[0], weights=weights).goals) == steps


def test_a_damaged_model_is_refused(tmp_path):
    shutil.copy(PRETRAINED / "acts.json", tmp_path)
    np.savez(tmp_path / "acts.npz", codes=np.zeros(3))
    with pytest.raises(InputError, match="not a usable motion model"):
        load_models(tmp_path)


def test_caption_match_is_whole_for_the_clips_themselves_and_chance_for_others(body):
    acts = [name for name in load_models(None)[0].acts if " and " not in name][:40]
    real = np.array([statistics(body, body.kinematics(qpos_of(reading(act).score.takes[0]))[0]) for act in acts])
    assert matches(real, real, acts).mean() == 1 and matches(np.roll(real, 17, 0), real, acts).mean() < 0.25
