"""Nothing is lost to a kill, Ctrl-C, a full disk, a NaN, a second run or a changed setting."""

import json
import math
import shutil
import signal
import sys

import pytest
import torch
from rich.console import Console
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from test_training import SMALL
from trainee import PATIENCE, noted, shortcuts, started, wait_until

from maskmime.body import humanoid
from maskmime.control.inference.weights import PRETRAINED
from maskmime.errors import InputError
from maskmime.evaluation.ablations import STAGES, missing_ablations
from maskmime.learn.algorithms.supertrack import SuperTrack
from maskmime.learn.config import ModelSettings, RunSettings, TrackerSettings
from maskmime.learn.envs.tracking_env import TrackingEnv
from maskmime.learn.runner import ablations, loop
from maskmime.learn.runner.logger import Logger
from maskmime.learn.runner.stages import tracker_stage
from maskmime.learn.utils import checkpoint
from maskmime.learn.utils.soap import Soap

TINY = {
    "tracker": [*SMALL, "--width", 32, "--model.width", 32],
    "generator": ["--batch", 16, "--arm-width", 16, "--body-width", 16],
}
signals = pytest.mark.skipif(sys.platform == "win32", reason="it needs POSIX signals and limits")


@pytest.fixture(autouse=True)
def quickly(monkeypatch):
    shortcuts(monkeypatch.setattr)


def saved(run, stage="tracker"):
    return checkpoint.load_checkpoint(run, stage, humanoid())


@pytest.fixture(scope="module")
def killed(library, tmp_path_factory):
    """A tracker's run that was killed with its fourth checkpoint written, but not yet in place."""
    folder = tmp_path_factory.mktemp("killed")
    words = "train", "tracker", library, *TINY["tracker"], "--minutes", 100, "-o"
    with started(folder / "notes", *words, folder / "run", KILL_IN_WRITE="10") as child:
        assert child.wait(PATIENCE) == -signal.SIGKILL
    return words, folder / "run"


@pytest.fixture
def resumable(killed, tmp_path):
    """Its command, and a copy of it."""
    run = shutil.copytree(killed[1], tmp_path / "run")
    return (*killed[0], run), run


@signals
def test_a_kill_in_mid_write_loses_nothing_of_the_last_checkpoint(cli, resumable, monkeypatch):
    (words, run), iterate, seen = resumable, SuperTrack.iterate, []
    tensors, card = saved(run)
    assert card["iterations"] == 2 and list(run.glob(".*.part")) and tensors["episodes.priorities.visits"].any()
    # As if it had had 60 of its 100 minutes.
    checkpoint._write(checkpoint.checkpoint_path(run, "tracker"), tensors, card | {"minutes": 60.0})

    def look_and_stop(learner, progress):
        seen.append((saved(run)[0], progress))
        signal.raise_signal(signal.SIGINT)
        return iterate(learner, progress)

    monkeypatch.setattr(SuperTrack, "iterate", look_and_stop)
    assert cli(*words)[0] == 130
    ((loaded, progress),) = seen
    assert loaded.keys() == tensors.keys() and all(loaded[key].equal(tensors[key]) for key in tensors)
    assert 0.6 < progress < 0.7 and not list(run.glob(".*"))
    tensors, card = saved(run)
    assert tensors["optimiser.steps"] == card["iterations"] == 3 and card["minutes"] > 60


@signals
@pytest.mark.parametrize(("stage", "stop"), [("tracker", "SIGINT"), ("generator", "SIGKILL")])
def test_a_run_keeps_its_folder_until_it_is_stopped(cli, library, tmp_path, stage, stop):
    run, notes = tmp_path / "run", tmp_path / "notes"
    words = "train", stage, library, "-o", run, *TINY[stage], "--minutes"
    with started(notes, *words, 100) as child:
        wait_until(lambda: len(noted(notes, "updates")) > 2, child)
        for other in ((*words, 100), ("train", "text", library, "-o", run)):
            status, printed = cli(*other)
            assert status == 2 and "another run is training here" in printed
        child.send_signal(getattr(signal, stop))
        status = child.wait(PATIENCE)
    card, last = saved(run, stage)[1], noted(notes, "updates")[-1]["number"]
    if stop == "SIGINT":
        assert status == 130 and card["iterations"] == last and (run / f"{stage}.onnx").exists()
    assert card["iterations"] >= last - 1

    status, printed = cli(*words, card["minutes"] + 1e-4)
    tensors, later = saved(run, stage)
    assert status == 0 and "Resuming" in printed and later["iterations"] == card["iterations"] + 1
    assert tensors["optimiser.steps" if stage == "tracker" else "whole.steps"] == later["iterations"]


@signals
def test_a_full_disk_is_named_and_spares_the_checkpoint(cli, resumable):
    (words, run), resource = resumable, pytest.importorskip("resource")
    before = checkpoint.checkpoint_path(run, "tracker").read_bytes()
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    # The system then fails a write partway, as it does on a full disk.
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) // 2, usual[1]))
    try:
        status, printed = cli(*words)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert status == 2 and "make room" in printed
    assert checkpoint.checkpoint_path(run, "tracker").read_bytes() == before and not list(run.glob(".*"))


@signals
def test_changed_settings_are_applied_or_refused(cli, resumable, monkeypatch):
    (words, run), rates = resumable, []
    monkeypatch.setattr(Soap, "step", lambda optimiser, rate: rates.append(rate))
    card = saved(run)[1]
    for flags, message in (
        (("--width", 48), "--width 48 (was 32)"),
        (("--ppo.epochs", 3), "would change nothing"),
        (("--from", "pretrained"), "begun without --from"),
        (("--rate", 0.1, "--minutes", card["minutes"]), "give more --minutes"),
    ):
        status, printed = cli(*words, *flags)
        assert status == 2 and message in printed and saved(run)[1] == card
    status, printed = cli(*words, "--rate", 0.1, "--minutes", card["minutes"] + 1e-4)
    assert status == 0 and "--rate 0.1 (was 0.0006)" in printed and rates.count(pytest.approx(0.1 * 0.03)) == 1


@pytest.mark.parametrize("actors", [0, 1])
def test_a_nan_is_counted_and_skipped(cli, library, tmp_path, monkeypatch, actors):
    step, improve, steps = TrackingEnv.step, SuperTrack.improve, []

    def step_badly(env, targets):
        steps.append(None)
        if len(steps) in (3, 9):
            targets[0, 0] = math.nan
        return step(env, targets)

    def improve_badly(learner, starts, pace):
        starts["features"][0] = math.nan
        return improve(learner, starts, pace)

    monkeypatch.setattr(TrackingEnv, "step", step_badly)
    monkeypatch.setattr(SuperTrack, "improve", improve_badly)
    flags = *TINY["tracker"], "--minutes", 1e-4, "--model.actors", actors
    status, printed = cli("train", "tracker", library, "-o", tmp_path, *flags)
    tensors, card = saved(tmp_path)
    assert status == 0 and "skipped_updates 1  diverged_simulations 2" in printed and " nan" not in printed
    assert card["skipped_updates"] == 1 and card["diverged_simulations"] == 2 and not tensors["optimiser.steps"]
    assert all(torch.isfinite(tensor).all() for tensor in tensors.values())


def test_the_curves_go_on_from_the_checkpoint(tmp_path):
    card = {"skipped_updates": 0, "diverged_simulations": 0}
    for first, logged in ((0, (10, 20, 30)), (20, (25,))):
        card["steps"] = first
        logger = Logger(tmp_path, card, Console(quiet=True))
        for card["steps"] in logged:
            logger.add({"error": 1.0})
            logger.add({"error": 2.0})
            logger.flush("")
    curve = EventAccumulator(str(tmp_path)).Reload().Scalars("error")
    assert [(point.step, point.value) for point in curve] == [(10, 1.5), (20, 1.5), (25, 1.5)]


def test_an_adapter_from_scratch_spares_a_runs_controller(cli, library, tmp_path):
    checkpoint.copy_weights(PRETRAINED, tmp_path / "mine", "controller")
    words = "train", "adapter", library, "--scratch", "--from", "pretrained", *SMALL, "--minutes", 1e-4, "-o"
    status, printed = cli(*words, tmp_path / "mine")
    assert status == 2 and "would replace its controller" in printed
    assert all(path.read_bytes() == (PRETRAINED / path.name).read_bytes() for path in (tmp_path / "mine").iterdir())

    assert cli(*words, tmp_path / "new")[0] == cli(*words, tmp_path / "new")[0] == 0
    made, key = checkpoint.load_weights(tmp_path / "new", "controller", humanoid())[0], "controller.decoder.last.weight"
    assert made[key].equal(saved(tmp_path / "new", "adapter")[0][f"networks.{key}"].half())


def test_an_interrupted_ablation_is_still_missing(library, tmp_path, monkeypatch):
    trained = []

    def train(stage, library, run, options, console):
        """The first save, after which the last ablation is stopped once."""
        trained.append(run.name.split(".")[0])
        for name in ("tracker", "controller", *["adapter"] * (stage.name == "adapter")):
            card = json.loads((PRETRAINED / f"{name}.json").read_text()) | {"settings": {"scratch": True}}
            checkpoint.save_card(run, name, card)
        checkpoint.checkpoint_path(run, stage.name).touch()
        if trained.count("scratch") == 1:
            raise KeyboardInterrupt

    def train_for(minutes, updates=None):
        ablations.train_ablations(library, tmp_path, minutes, "pretrained", "cpu", Console(quiet=True), updates)

    monkeypatch.setattr(ablations, "train", train)
    with pytest.raises(KeyboardInterrupt):
        train_for(3)
    assert missing_ablations(tmp_path) == ["scratch"] and set(trained) == set(STAGES)
    with pytest.raises(InputError, match="for 3 minutes each"):
        train_for(5)
    with pytest.raises(InputError, match="for 3 minutes each"):
        train_for(3, 3000)
    train_for(3)
    assert not missing_ablations(tmp_path) and trained[5:] == ["scratch", "scratch"]


def test_a_run_of_so_many_updates_ends_with_them_and_lowers_its_rate_by_them(library, tmp_path, monkeypatch):
    shortcuts(monkeypatch.setattr)
    shares = []
    monkeypatch.setattr(SuperTrack, "iterate", lambda learner, progress: shares.append(progress) or {})
    model = ModelSettings(width=32, characters=2, warm_up_steps=20)
    stage = tracker_stage(humanoid(), TrackerSettings(width=32, model=model))
    loop.train(stage, library, tmp_path, RunSettings(1e5, updates=4), Console(quiet=True))
    assert shares == pytest.approx([0, 0.25, 0.5, 0.75], abs=1e-3) and saved(tmp_path)[1]["iterations"] == 4
