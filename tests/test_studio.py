"""The studio's document, simulation and actions, without a page."""

import io
import random
import time
import zipfile

import numpy as np
import pytest
import yaml

import maskmime
from maskmime.studio import saves as saves_module
from maskmime.studio import session as session_module
from maskmime.studio.actions import Actions
from maskmime.studio.jobs import Jobs
from maskmime.studio.review import Review
from maskmime.studio.saves import Saves, scene_text
from maskmime.studio.session import Session
from maskmime.studio.wording import for_page

WAVE = "wave with the left hand"


class Editor:
    """Stands in for a page."""

    def __init__(self, folder, scene=None):
        self.session = session = Session(scene, None)
        self.notices, self.files = [], []
        session.notify = self.notices.append
        self.saves = Saves(folder, session)
        self.jobs = Jobs(session.notify, self.saves.uploads)
        self.actions = Actions(session, self.jobs, self.saves)

    def send(self, values, content):
        self.files.append((values["download"], content))

    def attempt(self, action, **values):
        """Returns any error's words."""
        self.notices.clear()
        self.jobs.soon(lambda: self.actions.do(self, {"action": action, **values}))
        while not self.jobs.idle:
            self.jobs.run()
            time.sleep(0.001)
        errors = [notice.text for notice in self.notices if notice.bad]
        assert not any("Something went wrong" in error for error in errors)
        return "".join(errors)

    def do(self, action, **values):
        assert not self.attempt(action, **values)

    def play(self, seconds):
        for _ in range(round(seconds * 30)):
            self.session.poses()
            self.session.tick()

    def walk(self, seconds):
        self.do("steer", direction=0, speed=1.2)
        self.play(seconds)

    def click(self, x, y, action="click", **values):
        return self.attempt(action, origin=[x, y, 5], direction=[0, 0, -1], **values)

    def drag(self, handle, by):
        self.session.poses()
        (at,) = [point["at"] for point in self.actions.handles.listed()["points"] if point["id"] == handle]
        self.do("drag", handle=handle, at=np.add(at, by).tolist(), done=True)
        return np.add(at, by)

    @property
    def bars(self):
        return Review().bars(self.session.simulation, None)

    @property
    def take(self):
        frames = max(1, self.session.document.frames)
        self.session.poses(frames)
        return self.session.simulation.qpos(0, frames)

    def replays(self):
        return np.array_equal(
            maskmime.animate(yaml.safe_load(scene_text(self.session.document.scene()))).qpos, self.take
        )


@pytest.fixture
def editor(tmp_path):
    return Editor(tmp_path / "saves")


def test_a_scene_in_any_spelling_is_the_same_take_once_opened_and_reset_brings_it_back(tmp_path):
    (tmp_path / "scene.yaml").write_text(
        "Seed: 3\nobjects: [{Kind: Chair, position: ['3,5', 2.50]}, {kind: box, position: [0, 3], size: [1, 1, 1]}]\n"
        "pushes: [{at: 0.5, force: [0, 50]}]\ngoals:\n  - {to: 1.50, Steer: {speed: 0.80}, text: march}\n  -\n"
        "  - {from: 1, to: 2, live: yes, reach: {joint: Left Hand, position: [1.5, 0.3, 1.40]}}\n"
        "  - {at: 1, keyframe: {head: {rotation: 20}}}\n  - {from: 1.5, to: 2, sit: CHAIR}\n"
    )
    editor = Editor(tmp_path, tmp_path / "scene.yaml")
    assert np.array_equal(maskmime.animate(tmp_path / "scene.yaml").qpos, editor.take) and editor.replays()
    assert [bar["kind"] for bar in editor.bars] == ["push", "steer", "text", "reach", "keyframe", "sit"]
    editor.do("select_object", name="chair")
    editor.do("delete")
    assert len(editor.bars) == 5
    editor.do("reset")
    assert len(editor.bars) == 6 and "chair" in editor.session.document.objects


def test_the_take_waits_for_a_direction_and_ends_once_the_character_is_at_rest(editor):
    editor.play(1)
    assert editor.session.mode == "Ready" and editor.session.playhead == 0
    editor.walk(1)
    editor.do("stop")
    editor.play(4)
    assert editor.session.mode == "Ready" and 60 <= editor.session.playhead < 120
    assert np.abs(editor.take[-1] - editor.take[-6])[:2].max() < 0.03


def test_an_edit_is_simulated_only_from_where_it_takes_effect(editor):
    editor.walk(4)
    before = editor.take
    editor.do("scrub", frame=90)
    editor.do("push", turn=90, newtons=200)
    assert editor.replays() and editor.session.simulation.simulated == 30
    assert np.array_equal(editor.take[:91], before[:91]) and not np.array_equal(editor.take[91], before[91])
    editor.do("say", text=WAVE)
    assert editor.replays() and editor.session.simulation.simulated == editor.session.document.frames - 90


def test_a_direction_at_the_playhead_goes_on_with_the_same_simulation(editor):
    editor.walk(0.5)
    simulation = editor.session.simulation
    for direction in range(0, 90, 15):
        editor.do("steer", direction=direction, speed=1, held=True)
        editor.play(0.1)
    editor.do("adapt", parts=["arms"], text="punch")
    editor.play(0.3)
    editor.do("adapt", parts=["left_arm"], text="raise")
    editor.play(0.3)
    assert editor.session.simulation is simulation and editor.replays()
    assert [(bar["kind"], bar["end"]) for bar in editor.bars] == [("steer", None), ("adapt", 42), ("adapt", None)]


@pytest.mark.parametrize("seed", range(2))
def test_any_edits_replay_and_are_all_undone_and_redone(editor, seed):
    rng = random.Random(seed)

    def bar():
        return rng.choice(editor.bars or [{"id": 0, "start": 0, "end": 9}])

    def retime(bar):
        start = rng.randrange(1, 40)
        editor.attempt("retime", bar=bar["id"], start=start, end=start + rng.randrange(1, 30))

    actions = [
        lambda: editor.do("steer", direction=rng.randrange(360), speed=rng.choice([0, 1]), held=rng.random() < 0.5),
        lambda: editor.do("say", text=rng.choice([WAVE, "march"])),
        lambda: editor.do("adapt", parts=[rng.choice(["arms", "left_arm"])], text="raise"),
        lambda: editor.do("push", turn=90, newtons=100),
        lambda: editor.do("hold", joint="left_hand", on=rng.random() < 0.7),
        lambda: editor.click(rng.random(), rng.random()),
        lambda: editor.do("scrub", frame=rng.randrange(50)),
        lambda: editor.do("toggle"),
        lambda: editor.do("stop"),
        lambda: editor.do("end", bar=bar()["id"]),
        lambda: retime(bar()),
        lambda: (editor.do("pose"), editor.drag("Right hand", [0.1, 0, 0.2]), editor.do("deselect")),
        lambda: (editor.do("select_bar", bar=bar()["id"]), editor.do("delete")),
    ]
    for step in range(20):
        rng.choice(actions)()
        editor.play(rng.choice([0, 0.1, 0.3]))
        assert step % 10 < 9 or editor.replays()
    editor.do("scrub", frame=1)
    editor.do("scrub", frame=0)
    scene, steps = editor.session.document.scene(), len(editor.session.history.past)
    for _ in range(steps):
        editor.do("undo")
    assert not editor.bars
    for _ in range(steps):
        editor.do("redo")
    assert editor.session.document.scene() == scene and editor.replays()


def test_a_bar_is_moved_stretched_and_edited_and_a_bad_value_changes_nothing(editor):
    editor.click(2, 0)
    (bar,) = editor.bars
    editor.do("retime", bar=bar["id"], start=15, end=15 + bar["end"])
    editor.do("retime", bar=bar["id"], start=15, end=105)
    assert (editor.bars[0]["start"], editor.bars[0]["end"]) == (15, 105) and 0.6 < editor.take[60, 0] < 1.3
    editor.do("select_bar", bar=bar["id"])
    editor.do("set_field", key="value.points", text="0 0; 1, 1")
    document = editor.session.document
    assert editor.attempt("set_field", key="value.speed", text="fast").startswith("Speed: expected a finite number")
    assert "after it begins" in editor.attempt("set_field", key="to", text="0.1")
    assert editor.session.document is document and abs(complex(*editor.take[-1, :2]) - (1 + 1j)) < 0.3


def test_stopping_a_planned_path_does_not_hurry_it(tmp_path):
    (tmp_path / "scene.yaml").write_text("goals: [{to: 4, path: {points: [[0, 0], [2, 0], [2, 2]]}}]")
    editor = Editor(tmp_path, tmp_path / "scene.yaml")
    editor.do("scrub", frame=45)
    editor.do("stop")
    assert abs(complex(*editor.take[-1, :2]) - 1.5) < 0.3


def test_waypoints_are_walked_in_order(editor):
    editor.click(2, 0)
    editor.play(0.5)
    editor.click(2, 2)
    editor.play(6)
    places = editor.take[:, :2] @ [1, 1j]
    assert np.abs(places - 2).min() < 0.35 and abs(places[-1] - (2 + 2j)) < 0.25


def test_objects_stack_and_turn_and_characters_have_goals_of_their_own(editor):
    assert not editor.click(2, 2, "place", kind="table") + editor.click(2, 2, "place", kind="crate")
    assert editor.session.document.objects["crate"]["elevation"] == 0.75
    assert not editor.click(0, -2, "place", kind="bench")
    editor.drag("Move it", [1, 0, 0])
    editor.drag("Turn it", [0.8, -0.8, 0])
    assert editor.session.document.objects["bench"] == {
        "name": "bench",
        "kind": "bench",
        "position": [1, -2],
        "facing": 0,
    }
    assert "would stand in the table" in editor.attempt("set_field", key="value.position", text="2, 2")
    assert not editor.click(0, 1, "place", kind="character")
    editor.do("steer", direction=180, speed=1.2)
    editor.play(2)
    places = editor.session.places()
    assert places["character2"].real < -1 and abs(places["character1"]) < 0.2 and editor.replays()
    editor.do("deselect")
    editor.click(places["character1"].real, places["character1"].imag)
    assert editor.session.who == "character1"
    editor.do("delete")
    assert editor.session.document.names == ["character2"] and "needs a character" in (
        editor.attempt("select_character", name="character2") + editor.attempt("delete")
    )


def test_a_click_goes_round_a_table_and_an_edit_while_carrying_replays(editor):
    editor.click(1.5, 0, "place", kind="table")
    editor.click(3.8, 0, "place", kind="crate")
    editor.do("deselect")
    editor.click(3, 0)
    editor.play(5)
    assert abs(editor.session.place[0] - 3) < 0.3
    editor.do("select_object", name="crate")
    editor.do("carry_it")
    editor.do("scrub", frame=editor.session.document.frames - 15)
    lifted = editor.take[-1, -5]
    editor.do("stop")
    assert lifted > 0.5 and editor.replays()


def test_a_full_take_is_kept_and_a_new_one_goes_on_from_it(editor, monkeypatch):
    monkeypatch.setattr(session_module, "TAKE_FRAMES", 45)
    editor.walk(2)
    assert len(editor.take) == 46 and "full" in editor.notices[-1].text
    assert "A take holds" in editor.click(9, 9)
    end = editor.take[-1, :2]
    editor.do("new_take")
    assert np.allclose(editor.take[0, :2], end, atol=0.05)


def test_each_take_is_saved_as_a_scene_and_old_saves_and_uploads_go(editor, walk_bvh, monkeypatch):
    editor.do("upload", use="clip", files={"walk.bvh": walk_bvh.read_bytes()})
    editor.do("mark_in", frame=20)
    first = editor.take
    editor.do("reset")
    editor.walk(0.5)
    editor.saves.keep_up(now=True)
    later = Editor(editor.saves.folder)
    newer, older = later.saves.listed()
    assert "steer" in newer["label"] and "follow walk" in older["label"]
    assert np.array_equal(maskmime.animate(editor.saves.folder / older["name"]).qpos, first)
    later.do("restore", name=older["name"])
    assert later.session.document.trim == (20, None) and np.array_equal(later.take, first)
    monkeypatch.setattr(saves_module, "_UNUSED_SECONDS", -1)
    later.saves.prune()
    assert list(later.saves.uploads.iterdir())
    monkeypatch.setattr(saves_module, "MOST_SAVES", 1)
    later.saves.prune()
    assert later.saves.listed() == [newer] and not list(later.saves.uploads.iterdir())


def test_a_folder_that_cannot_be_written_is_told_of_once(tmp_path):
    (tmp_path / "file").touch()
    editor = Editor(tmp_path / "file" / "saves")
    editor.walk(0.1)
    assert "cannot be saved" in editor.attempt("list_saves")
    editor.play(0.1)
    assert not editor.attempt("list_saves") and editor.saves.state == "Not saved"


def test_a_scene_with_uploads_downloads_as_a_zip_that_animates_and_opens_anywhere(editor, walk_bvh, tmp_path):
    for _ in range(2):
        editor.do("upload", use="any", files={"../<b>my walk.BVH": walk_bvh.read_bytes()})
        editor.play(0.5)
    editor.do("set_length", text="1.5")
    editor.do("download", kind="Scene")
    ((name, content),) = editor.files
    zipfile.ZipFile(io.BytesIO(content)).extractall(tmp_path / "elsewhere")
    assert np.array_equal(maskmime.animate(tmp_path / "elsewhere/scene.yaml").qpos, editor.take)
    other = Editor(tmp_path / "other")
    other.do("upload", use="scene", files={name: content})
    assert name == "scene.zip" and np.array_equal(other.take, editor.take)


@pytest.mark.parametrize(
    ("use", "name", "content", "message"),
    [
        ("clip", "a.bvh", b"nothing", "a.bvh: "),
        ("clip", "a.csv", b"nothing", "a.csv: "),
        ("clip", "a.yaml", b"nothing", "a.yaml: not a motion file"),
        ("any", "a.glb", b"nothing", "a.glb: "),
        ("any", "a.zip", b"nothing", "a.zip: not a ZIP"),
        ("scene", "a.yaml", b"terrain: lava", "a.yaml: line 1: terrain: unknown"),
        ("scene", "a.yaml", b"goals: [follow: {clip: clips/b.bvh}]", "a.yaml: needs b.bvh"),
        ("scene", "a.yaml", b"goals: [follow: {clip: ../b.bvh}]", "a.yaml: names b.bvh, which is outside"),
    ],
)
def test_a_bad_upload_is_named_and_not_kept(editor, use, name, content, message):
    assert editor.attempt("upload", use=use, files={name: content}).startswith(message)
    assert not [path for path in editor.saves.folder.rglob("*") if path.is_file()]


@pytest.mark.parametrize(
    ("error", "shown"),
    [
        ("scene: objects[2].mass: expected a number", "Mass: expected a number."),
        ("sit.bvh: no hips; name them with --mapping", "sit.bvh: no hips."),
        (
            "a.glb: has 2; choose one with --animation: x, y",
            "a.glb: has 2; choose one in the Animation field under Clip: x, y.",
        ),
    ],
)
def test_an_error_is_worded_for_the_page(error, shown, tmp_path):
    assert for_page(error, tmp_path) == shown


@pytest.mark.parametrize("prompt", ["wave: [twice], # now", "null", "1.5", "two\nlines", "é “x” \\ ' 🙂"])
def test_a_prompt_survives_the_scene_file(prompt):
    scene = {"seconds": 1.0, "characters": [{"name": "a", "goals": [{"from": 0.0, "live": True, "text": prompt}]}]}
    assert yaml.safe_load(scene_text(scene)) == scene
