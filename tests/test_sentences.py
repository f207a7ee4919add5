import math

import numpy as np
import pytest
import yaml

import maskmime
from maskmime import Character, InputError, Text
from maskmime.control.sentences import plan
from maskmime.control.text.grammar import clauses_of
from maskmime.control.text.quantities import split_quantities
from maskmime.evaluation.sentences import Events

CHAIR = {"name": "my chair", "kind": "chair", "position": [1.5, 0], "facing": 180}


@pytest.mark.parametrize(
    ("sentence", "order"),
    [
        ("Jump, bow and squat.", ["jump", "bow", "squat"]),
        ("bow after jumping", ["jumping", "bow"]),
        ("Before you bow, jump and squat; then wave", ["jump", "squat", "you bow", "wave"]),
        ("bow before the king", ["bow before the king"]),
        ("move the arms up and down", ["move the arms up and down"]),
        ("kick with the left leg, then the right", ["kick with the left leg", "kick with the right leg"]),
        ("walk 1.5 m, but don't wave", ["walk 1.5 m"]),
        ("never stop running", ["running"]),
        ("jump, bow, repeat", ["jump", "bow"] * 2),
        ("do not jump", []),
        ("a man stands and looks around", ["a man looks around"]),
        ("walk forward, with both arms by your sides", ["walk forward"]),
    ],
)
def test_clauses_come_in_the_order_of_doing(sentence, order):
    assert [clause.words for clause in clauses_of(sentence)] == order


@pytest.mark.parametrize(
    ("clause", "numbers"),
    [
        ("walk two and a half metres", {"metres": 2.5}),
        ("back up 10 ft at 3.6 km/h", {"metres": 3.048, "speed": 1}),
        ("turn two hundred and seventy degrees", {"degrees": 270}),
        ("make three quarters of a turn", {"degrees": 270}),
        ("do a 180 turn", {"degrees": 180}),
        ("do 2 turns", {"degrees": 720}),
        ("hop on one foot thrice", {"repeats": 3}),
        ("do a dozen squats", {"repeats": 12}),
        ("take a couple of big steps", {"steps": 2}),
        ("jog for half a minute", {"seconds": 30}),
        ("raise one hand like a ninety-year-old", {}),
    ],
)
def test_numbers_are_read_with_their_units(clause, numbers):
    found = {name: value for name, value in split_quantities(clause)[0]._asdict().items() if value}
    assert found == pytest.approx(numbers)


@pytest.mark.parametrize(
    ("sentence", "message"),
    [
        ("jump 5000 times", "at most 100"),
        ("walk 0 m", "above 0"),
        ("jump, repeat 99 times", "60 steps"),
        ("?", "words"),
    ],
)
def test_a_sentence_past_a_limit_is_refused(sentence, message):
    with pytest.raises(InputError, match=message):
        plan(sentence)


def test_a_plan_lasts_as_long_as_its_steps_or_fits_the_time_given():
    assert plan("walk and wave")[1:] == plan("don't wave")[1:] == (5, True)
    assert [(goal["from"], goal["to"]) for goal in plan("walk and wave").goals] == [(0, 5), (0, 5)]
    assert plan("wave for 2 s, then run for 1.5 s")[1:] == (3.5, False)
    assert [goal["to"] for goal in plan("run, then wave for 2 s", seconds=9).goals] == [7, 9]


def test_no_jumble_of_words_breaks_a_plan():
    words = (
        "walk run turn left back circle jump wave twice 3 steps m degrees s then , and while before after not slowly"
    )
    rng = np.random.default_rng(0)
    for _ in range(15):
        made = plan(" ".join(["walk", *rng.choice(words.split(), rng.integers(1, 9))]))
        assert made.goals and all(0 <= goal["from"] < goal["to"] <= made.seconds < math.inf for goal in made.goals)


def test_the_saved_plan_gives_the_same_take(cli, body, tmp_path):
    sentence = "turn right 90 degrees, walk 1.5 m, then jump twice"
    status, printed = cli("animate", "--text", sentence, "-o", tmp_path / "take.npz")
    assert status == 0 and "text: walk 1.5 m" in printed and "MISSED" not in printed
    assert all(row in printed for row in ("turn ", "distance ", "count "))
    qpos = np.load(tmp_path / "take.npz")["qpos"]
    events = Events(body, qpos)
    assert events.turns(-90) and events.ends(0, -1.5) and events.count("jump") == 2
    assert cli("animate", "--text", sentence, "-o", tmp_path / "plan.yaml")[0] == 0
    assert len(yaml.safe_load((tmp_path / "plan.yaml").read_text())["goals"]) == 3
    np.testing.assert_array_equal(maskmime.animate(tmp_path / "plan.yaml").qpos, qpos)


@pytest.mark.parametrize(
    ("text", "measure"), [("turn 720 degrees", "turn"), ("walk 10 m", "distance"), ("squat 3 times", "count")]
)
def test_a_number_that_was_not_reached_is_missed(text, measure):
    report = maskmime.animate({"seconds": 2, "goals": [{"text": text}]}).report
    assert [row.measure for row in report.goals if not row.met] == [measure]


def test_a_sentence_names_objects_and_a_gesture_after_sitting_is_seated():
    goals = [{"text": "go to my chair and sit down, then raise the left hand"}]
    take = maskmime.animate({"seconds": 9, "objects": [CHAIR], "goals": goals})
    pelvis, hand, head = (take.body_pos[-1, take.body_names.index(name)] for name in ("pelvis", "left_hand", "head"))
    assert abs(pelvis[0] - 1.5) < 0.25 and pelvis[2] < 0.7 and hand[2] > head[2]
    assert all(row.met for row in take.report.goals)


def test_a_live_sentence_is_relative_to_the_character(body):
    character = Character(position=(5, 5), facing=90)
    for _ in range(130):
        character.step(Text("turn left, then walk 1 m"))
    np.testing.assert_allclose(character.body_pos[0, :2], [4, 5], atol=0.2)
