"""The command as a child process, to be stopped and killed: `trainee.py NOTES COMMAND... [+ COMMAND...]...`.

It saves after every update, and writes no graphs. In the folder NOTES, each rank lists its updates and its writes.
"""

import hashlib
import itertools
import json
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import safetensors.torch

from maskmime.cli import main
from maskmime.learn.runner import loop, stages, text
from maskmime.learn.text import dataset, flow_matching
from maskmime.learn.utils import distributed

PATIENCE = 600
"""Seconds after which a child is taken to hang."""


def shortcuts(change):
    """Leave out the work that takes longest and is tested elsewhere."""
    for module in (stages, text):
        change(module, "export", lambda graph, path, body: path.write_text("graph"))
    change(flow_matching, "_TRIALS", 1)
    change(flow_matching, "_TRIAL_CHUNKS", 2)
    change(dataset, "_SURVEYED", 200)


@contextmanager
def started(notes, *words, launcher=(), **environment):
    notes.mkdir()
    with (notes / "printed").open("w") as stream:
        command = [sys.executable, *launcher, __file__, *map(str, (notes, *words))]
        child = subprocess.Popen(command, stdout=stream, stderr=stream, env=os.environ | environment)
    try:
        yield child
    finally:
        # A launcher stops its own children.
        child.terminate() if launcher else child.kill()
        child.wait()
        print((notes / "printed").read_text())


def noted(notes, name):
    text = (notes / name).read_text() if (notes / name).exists() else ""
    return [json.loads(line) for line in text.split("\n")[:-1]]


def wait_until(condition, child):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert child.poll() is None and time.monotonic() < deadline
        time.sleep(0.05)


def _run(notes, words):
    tally, replace, writes = loop._tally, Path.replace, itertools.count(1)

    def note(name, value):
        with (notes / f"{name}{os.environ.get('RANK', '')}").open("a") as stream:
            print(json.dumps(value), file=stream)

    def tally_and_note(learner, card):
        tally(learner, card)
        weights = hashlib.sha256(safetensors.torch.save(learner.networks.state_dict())).hexdigest()
        update = {"stage": card["stage"], "number": card["iterations"], "weights": weights, "process": os.getpid()}
        if motion_lib := getattr(learner, "motion_lib", None):
            update["frames"] = len(motion_lib.mirror) // 2
        if rollout_loss := getattr(learner, "rollout_loss", None):
            update["styles"] = rollout_loss.style_loss.matcher.statistics.styles.sum().item()
            update["gestures"] = motion_lib.states.features[motion_lib.gesture_frames[motion_lib.gestures]].tolist()
        note("updates", update)

    def replace_or_die(path, target):
        if next(writes) == int(os.environ.get("KILL_IN_WRITE", 0)):
            os.kill(os.getpid(), signal.SIGKILL)
        note("writes", target.name)
        return replace(path, target)

    shortcuts(setattr)
    loop.CHECKPOINT_SECONDS, loop._tally, Path.replace = 0, tally_and_note, replace_or_die
    with distributed.process_group():
        return max(main(list(command)) for gap, command in itertools.groupby(words, "+".__eq__) if not gap)


if __name__ == "__main__":
    raise SystemExit(_run(Path(sys.argv[1]), sys.argv[2:]))
