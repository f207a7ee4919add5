import re

import numpy as np
import pytest

import maskmime
from maskmime import Character, InputError, PromptWarning, Steer, Text
from maskmime.control.text import encoder
from maskmime.control.text.classifier import load_classifier
from maskmime.evaluation.text import RULES
from maskmime.motion.captions.labelling import caption_library
from maskmime.motion.captions.moments import pace_moments
from maskmime.motion.captions.wordings import NAMES, phrases, swap_sides
from maskmime.motion.clip import Clip


def heights(take, name):
    return take.body_pos[45:, take.body_names.index(name), 2]


@pytest.fixture
def no_encoder(monkeypatch, tmp_path):
    monkeypatch.setenv(encoder.FOLDER_VARIABLE, str(tmp_path))
    encoder._encoder.cache_clear()
    yield
    encoder._encoder.cache_clear()


def test_the_demo_and_trained_phrases_need_no_encoder(no_encoder, cli, tmp_path):
    status, printed = cli("demo", "-o", tmp_path / "demo.npz")
    assert status == 0 and "no fall" in printed and "MISSED" not in printed and "wave" in printed
    with pytest.raises(InputError, match=encoder.FOLDER_VARIABLE):
        maskmime.animate({"seconds": 1, "goals": [{"text": "a wording that only this test has"}]})


@pytest.mark.parametrize(
    ("prompt", "meaning"),
    [
        ("A person waves hello with their LEFT hand.", "wave with the left hand"),
        ("someone jogs down the road", "run"),
        ("walk backward a few steps", "walk backwards"),
        ("run and wave the right hand", "run + wave with the right hand"),
    ],
)
def test_new_wordings_are_understood(body, prompt, meaning):
    labels, warning = load_classifier(None).read(prompt)
    assert (str(labels), warning) == (meaning, "")


def test_a_prompt_far_from_training_warns_and_names_the_nearest(cli, tmp_path):
    with pytest.warns(PromptWarning, match="far from all that was trained"):
        take = maskmime.animate({"seconds": 0.2, "goals": [{"text": "the stock market fell"}]})
    status, printed = cli("animate", "--text", "the stock market fell", "--seconds", 0.2, "-o", tmp_path / "a.npz")
    assert status == 0 and "warning" in printed and f"nearest, {take.report.prompts[0][1]!r}" in printed


@pytest.mark.parametrize("words", [[], ["a.yaml", "--text", "walk"], ["a.yaml", "--seconds", 3]])
def test_animate_takes_scenes_or_text(cli, tmp_path, words):
    status, printed = cli("animate", *words, "-o", tmp_path / "a.npz")
    assert status == 2 and "--text" in printed


@pytest.mark.parametrize(("side", "other"), [("left", "right"), ("right", "left")])
def test_a_wave_lifts_that_hand_over_steering(side, other):
    goals = [{"text": f"wave with the {side} hand", "steer": {"direction": 90, "speed": 1}}]
    take = maskmime.animate({"seconds": 5, "goals": goals})
    assert heights(take, f"{side}_hand").min() > 1.4 > 1.1 > heights(take, f"{other}_hand").max()
    assert all(goal.met for goal in take.report.goals)


def test_text_sets_the_pace_unless_another_goal_does():
    alone = maskmime.animate({"seconds": 4, "goals": [{"text": "run"}]})
    keyframe = {"at": 4, "keyframe": {"pelvis": {"position": [0, 2.5, 0.95]}}}
    led = maskmime.animate({"seconds": 4, "goals": [{"text": "walk like a zombie"}, keyframe]})
    assert alone.qpos[-1, 0] - alone.qpos[-31, 0] > 2 and led.report.goals[0].met
    assert heights(led, "left_hand").mean() > 1.15


def test_a_live_text_keeps_its_clock():
    character = Character()
    for _ in range(90):
        character.step(Text("squat"), Steer(speed=0))
    assert character.take().qpos[:, 2].min() < 0.7 and not character.fallen


def test_captions_come_from_the_motion_with_sides_swapped_for_mirrors(body):
    qpos = maskmime.animate({"seconds": 6, "goals": [{"text": "turn left"}]}).qpos
    assert {moment.name for moment in pace_moments(body, Clip(qpos))} == {"turn left"}
    assert {moment.name for moment in pace_moments(body, Clip(body.mirrored(qpos)))} == {"turn right"}
    captions = caption_library(body, [Clip(qpos)], 40, np.random.default_rng(0))
    left, right, jumps = (
        [c.text for c in captions if c.behaviours == (n,)] for n in ("turn left", "turn right", "jump")
    )
    assert min(len(left), len(right)) > 30 and len(jumps) == len(phrases("jump"))
    assert swap_sides("turn to the left") in right and not any("to the right" in text for text in left)


def test_no_phrase_has_two_meanings():
    trained = [phrase for name in NAMES for phrase in set(phrases(name))]
    assert len(NAMES) >= 30 and len(trained) == len(set(trained))


def test_every_test_prompt_has_a_word_beyond_any_trained_phrase_or_caption(body):
    def words(text):
        return set(re.findall(r"[a-z]+", text.lower()))

    captions = caption_library(body, [], 40, np.random.default_rng(0))
    trained = [words(text) for text in {caption.text for caption in captions} | {p for n in NAMES for p in phrases(n)}]
    filler = words("a an the your their person someone man woman")
    assert len(RULES) >= 20 and len(trained) > 300
    assert [prompt for prompt in RULES if any(words(prompt) - filler <= known for known in trained)] == []


def test_a_trained_classifier_is_used_by_its_run(cli, library, body, tmp_path):
    assert cli("train", "text", library, "-o", tmp_path, "--wordings", 4, "--updates", 400)[0] == 0
    classifier = load_classifier(tmp_path)
    assert (
        classifier is not load_classifier(None) and str(classifier.read("do a little dance for us").labels) == "dance"
    )
