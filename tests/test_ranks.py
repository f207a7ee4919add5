"""Two ranks under torchrun, on the loopback interface."""

import os
import signal
import socket
import sys

import numpy as np
import pytest
from test_interruptions import TINY, saved
from test_training import SMALL
from trainee import PATIENCE, noted, started, wait_until

from maskmime.control.generator import Generator
from maskmime.motion import library as libraries
from maskmime.motion.clip import Clip, save_clip

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="it needs POSIX signals")


@pytest.fixture(scope="module")
def unlike(body, walk, tmp_path_factory):
    """Of two ranks, only the first gets a wave, and only the second a walk."""
    folder, waving = tmp_path_factory.mktemp("unlike"), Generator(None).stream("wave", ["right_arm"], 0)
    save_clip(folder / "wave.npz", Clip(waving.frames(0, 200), caption="waving"), body)
    save_clip(folder / "walk.npz", Clip(walk.qpos), body)
    return folder


def two_ranks(notes, *words, restarts=0):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    flags = "--nproc-per-node=2", f"--max-restarts={restarts}", "--master-addr=127.0.0.1", f"--master-port={port}"
    loopback = "lo0" if sys.platform == "darwin" else "lo"
    return started(notes, *words, launcher=("-m", "torch.distributed.run", *flags), GLOO_SOCKET_IFNAME=loopback)


def column(updates, *keys):
    return [tuple(update.get(key) for key in keys) for update in updates]


def test_a_share_reads_only_its_own_clips(body, tmp_path, monkeypatch):
    for number in range(9):
        labels = {"kind": "floor"} if number == 8 else {"split": "test"} if number == 7 else {}
        save_clip(tmp_path / f"{number}.npz", Clip(np.tile(body.standing, (20 + number, 1)), **labels), body)
    read, load = [], libraries.load_clip
    monkeypatch.setattr(libraries, "load_clip", lambda path, body: read.append(path.stem) or load(path, body))
    shares = [
        libraries.load_library(tmp_path, body, split="train", kinds=["upright", "floor"], share=(index, 2))
        for index in range(2)
    ]
    assert [clip.name for share in shares for clip in share] == read == [*"02468", *"1358"]


def test_a_job_resumes_after_one_rank_is_killed(unlike, tmp_path):
    run, notes = tmp_path / "run", tmp_path / "notes"

    def updates(rank):
        return noted(notes, f"updates{rank}")

    words = "train", "tracker", unlike, "-o", run, *TINY["tracker"], "--minutes", 100
    with two_ranks(notes, *words, restarts=1) as job:
        wait_until(lambda: len(updates(1)) > 3, job)
        victim = updates(1)[0]["process"]
        os.kill(victim, signal.SIGKILL)
        wait_until(lambda: sum(update["process"] != victim for update in updates(1)) > 2, job)
        # A signal to one rank stops both, at the same update.
        os.kill(updates(1)[-1]["process"], signal.SIGINT)
        job.wait(PATIENCE)

    first, second = (updates(rank) for rank in range(2))
    again = [update for update in second if update["process"] != victim]
    assert again[0]["number"] >= 4 and len({update["weights"] for update in again}) == len(again)
    assert column(first[:4], "number", "weights") == column(second[:4], "number", "weights")
    assert column(first[-len(again) :], "number", "weights") == column(again, "number", "weights")
    assert (first[0]["frames"], second[0]["frames"]) == (200, 151)
    assert noted(notes, "writes0") and not noted(notes, "writes1") and len(list(run.glob("logs/*/*"))) == 2
    tensors, card = saved(run)
    assert tensors["optimiser.steps"] == card["iterations"] == again[-1]["number"]
    assert card["data"]["clips"] == 2 and card["steps"] == 2 * 4 * 5 * card["iterations"]
    assert tensors["episodes.priorities.visits.1"].any()
    # The ranks begin from unlike clips, and the normaliser has seen both.
    speed = tensors["networks.tracker.normaliser.mean"].view(2, -1)[1, 0]
    assert 0.3 < speed < 0.6


def test_every_stage_keeps_the_ranks_equal(unlike, tmp_path):
    run, notes = tmp_path / "run", tmp_path / "notes"
    model = *SMALL, "--model.width", 32
    stages = {
        "tracker": ["--learner", "ppo", "--width", 32, "--ppo.characters", 4, "--ppo.steps", 8, "--ppo.batch", 16],
        "controller": [*model, "--width", 32, "--prior-width", 32],
        "prior": [*model, "--width", 32, "--prior-width", 32, "--model.actors", 1],
        "adapter": model,
        "generator": TINY["generator"],
    }
    commands = [("train", stage, unlike, "-o", run, "--minutes", 1e-4, *flags, "+") for stage, flags in stages.items()]
    with two_ranks(notes, *(word for command in commands for word in command)) as job:
        assert job.wait(PATIENCE) == 0
    first, second = (noted(notes, f"updates{rank}") for rank in range(2))
    shared = "stage", "weights", "styles", "gestures"
    assert column(first, *shared) == column(second, *shared) and second[1]["gestures"]
    assert [update["stage"] for update in first] == list(stages) and not noted(notes, "writes1")
    assert {"wave", "walk"} <= set(saved(run, "generator")[1]["behaviours"])
    assert (notes / "printed").read_text().count("is ready") == len(stages)
