"""`train all`, from a folder of motion files to weights."""

import json
import shutil
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from test_interruptions import saved
from trainee import shortcuts

from maskmime.control.inference.session import checked_graph
from maskmime.control.inference.weights import PRETRAINED, read_card
from maskmime.errors import InputError
from maskmime.learn.config import default_settings
from maskmime.learn.data import self_replay
from maskmime.learn.data.augmentation import augment_for_controller
from maskmime.learn.data.motion_lib import MotionLib
from maskmime.learn.features.kinematics import Kinematics
from maskmime.learn.runner import pipeline, stages, text
from maskmime.learn.utils import checkpoint
from maskmime.motion.captions.vocabulary import GESTURES, LOOP_FRAMES, MANNERS
from maskmime.motion.clip import Clip
from maskmime.motion.library import as_library, read_library


@pytest.fixture
def raw(walk_bvh, tmp_path):
    folder = tmp_path / "raw"
    folder.mkdir()
    shutil.copy(walk_bvh, folder)
    (folder / "index.tsv").write_text("file\tdescription\nwalk.bvh\ta stroll\n")
    return folder


def few_scenes(monkeypatch, *captions, seats=0):
    acts = list(self_replay._scenes())
    chosen = [act for act in acts if act.caption in captions] + [act for act in acts if act.kind == "seat"][:seats]
    monkeypatch.setattr(self_replay, "_scenes", lambda: chosen)


def test_a_folder_is_imported_once_and_then_kept_up_to_date(body, raw, library, walk_bvh):
    run, told = raw / "run", []

    def captions():
        folder, problems = as_library(raw, run, None, "humanoid", told.append)
        return {clip.name: clip.caption for clip in read_library(folder, body)}, problems

    assert captions() == captions() == ({"walk": "a stroll"}, []) and len(told) == 1
    (raw / "index.tsv").write_text("file\tdescription\nwalk.bvh\ta turn\n")
    assert captions() == ({"walk": "a turn"}, [])
    (raw / "walk.bvh").rename(raw / "other.bvh")
    (raw / "broken.bvh").write_text("HIERARCHY")
    found, (problem,) = captions()
    assert found == {"other": ""} and "broken.bvh" in problem
    assert as_library(library, run, None, "humanoid", told.append) == (library, [])
    (run / "imported/NOTICE.txt").unlink()
    with pytest.raises(InputError, match="did not put there"):
        captions()


def test_the_replayed_takes_keep_a_manner_a_gesture_and_sitting(body, walk, training_terrain, tmp_path, monkeypatch):
    few_scenes(monkeypatch, MANNERS[3].name, GESTURES[1].name, seats=1)
    self_replay.record_self_replay("humanoid", PRETRAINED, tmp_path)
    clips = self_replay.with_self_replay(body, [Clip(walk.qpos)], tmp_path)
    own = sum(len(clip.qpos) for clip in clips if clip.split == "train")
    assert 0.4 < own / sum(len(clip.qpos) for clip in clips) <= 0.5

    augmented = augment_for_controller(body, clips, training_terrain, np.random.default_rng(0))
    motion_lib = MotionLib(clips, Kinematics(body), training_terrain, replace(augmented, transitions=[]))
    assert list(motion_lib.manner_frames) == [3] and motion_lib.gestures == [1]
    assert any(transition.seat is not None for transition in augmented.transitions)
    take = next(clip.qpos for clip in clips if clip.caption == GESTURES[1].name)
    arm = body.quat_address[body.indices(*body.parts["left_arm"])]
    misfits = [np.abs(np.roll(augmented.gestures[1], lag, 0) - take[LOOP_FRAMES:-1])[:, arm].mean() for lag in (0, 8)]
    assert misfits[0] < 0.3 * misfits[1]


def test_the_stages_share_the_minutes_and_resume(cli, library, tmp_path, monkeypatch):
    calls, run, clock = [], tmp_path / "run", [0.0]

    def train(stage, library, run, options, console):
        """The tracker takes a minute too long, and two more to export. The prior is stopped once, halfway."""
        calls.append((stage.name, options.minutes))
        stopped = [name for name, _ in calls].count("prior") == 1 and stage.name == "prior"
        card = json.loads((PRETRAINED / "controller.json").read_text()) | {"stage": stage.name}
        del card["sha256"]
        card["minutes"] = options.minutes / (1 + stopped) + (stage.name == "tracker")
        checkpoint._write(checkpoint.checkpoint_path(run, stage.name), {}, card)
        checkpoint.save_card(run, stage.product or stage.name, card | {"exported": True})
        if len(calls) == 1:
            clock[0] += 60 * (card["minutes"] + 2)
        if stopped:
            raise KeyboardInterrupt

    monkeypatch.setattr(pipeline, "train", train)
    monkeypatch.setattr(pipeline, "time", SimpleNamespace(monotonic=lambda: clock[0]))
    words = "train", "all", library, "-o", run, "--minutes"
    assert [cli(*words, 100)[0] for _ in range(3)] == [130, 0, 0]
    assert [name for name, _ in calls] == ["tracker", "controller", "prior", "prior", "adapter"]
    spent = [saved(run, stage)[1]["minutes"] for stage in ("tracker", "controller", "prior", "adapter")]
    assert sum(spent) + 2 + 3 * pipeline._EXPORT_MINUTES == pytest.approx(100) and calls[2] == calls[3]

    # The prior has replaced the controller, so more time for that would be wasted.
    assert cli(*words, 200)[0] == 0 and [name for name, _ in calls[5:]] == ["tracker", "prior", "adapter"]
    status, printed = cli(*words, 300, "--from", "pretrained")
    assert status == 2 and "begun without --from" in printed


@pytest.fixture
def fine_tune(cli, raw, tmp_path, monkeypatch):
    """Trains into `run`, for an update a stage."""

    def small(*choices):
        settings = default_settings(*choices)
        model = replace(settings.model, characters=4, warm_up_steps=20, batch=8)
        return replace(settings, batch=4, horizon=6, model=model)

    shortcuts(monkeypatch.setattr)
    few_scenes(monkeypatch, "walk")
    monkeypatch.setattr(pipeline, "default_settings", small)
    monkeypatch.setattr(self_replay, "_ACT_FRAMES", {"upright": 300, "floor": 300})
    (raw / "index.tsv").write_text("file\tdescription\nwalk.bvh\tthe night watchman's round\n")
    # The run's graphs are not written here, so its takes are tried on the shipped controller.
    monkeypatch.setattr(text, "folder_or_shipped", lambda *_: PRETRAINED)
    return lambda: cli("train", "all", raw, "-o", tmp_path / "run", "--from", "pretrained", "--minutes", 0.01)[0]


def test_a_short_run_teaches_only_the_expert_and_writes_its_graph_once(fine_tune, body, tmp_path, monkeypatch):
    run, experts = tmp_path / "run", []
    monkeypatch.setattr(stages, "ControllerGraph", lambda controller, tracker: experts.append(tracker))
    assert [fine_tune(), fine_tune()] == [0, 0]
    (shipped, _), (tuned, card) = (checkpoint.load_weights(folder, "tracker", body) for folder in (PRETRAINED, run))
    last = "tracker.network.last.weight"
    assert card["settings"]["expert"] and not tuned[last].equal(shipped[last])
    assert len(experts) == 1 and experts[0].network.last.weight.equal(tuned[last].float())
    for name in ("controller.safetensors", "adapter.safetensors", "adapter.onnx"):
        assert (run / name).read_bytes() == (PRETRAINED / name).read_bytes()
    assert checked_graph(run, "controller", read_card(run, "controller", body)).read_text() == "graph"
    assert "the motion of clip walk" in np.load(run / "acts.npz")["names"]
    # A second for each of the clip's 5 and the acts' 20 or more, with the clip repeated to match them, all mirrored.
    assert len(saved(run, "tracker")[0]["episodes.priorities.visits"]) > 70


def test_a_long_run_fine_tunes_every_network(fine_tune, body, tmp_path, monkeypatch):
    run = tmp_path / "run"
    monkeypatch.setattr(pipeline, "_LEAST_FOR_PRIOR", 0)
    assert fine_tune() == 0
    for stage in ("tracker", "controller", "adapter"):
        (shipped, _), (tuned, card) = (checkpoint.load_weights(folder, stage, body) for folder in (PRETRAINED, run))
        assert card["iterations"] == 1 and card["data"]["clips"] == 1
        assert 0 < max((tuned[key] - shipped[key]).abs().max() for key in shipped if key.startswith(stage)) < 0.01
    assert "the motion of clip walk" in np.load(run / "acts.npz")["names"]
    # A second for each of the clip's 5, the replayed take's 6 and their mirror images', and two to spare.
    assert len(saved(run, "adapter")[0]["episodes.priorities.visits"]) == 24


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["nowhere"], "no such folder"),
        (["{}", "--kinds", "floor"], "train/upright"),
        (["{}", "--from", "x"], "no trained"),
    ],
)
def test_bad_input_leaves_nothing_behind(cli, library, tmp_path, monkeypatch, words, message):
    monkeypatch.chdir(tmp_path)
    status, printed = cli("train", "all", "-o", "runs/mine", *(word.format(library) for word in words))
    assert status == 2 and message in printed and not list(tmp_path.iterdir())
