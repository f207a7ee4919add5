"""The command as a process: signals, streams, start-up, and ffmpeg's failures."""

import errno
import io
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import maskmime
from maskmime import InputError
from maskmime.cli import main
from maskmime.motion.clip import Clip, save_clip
from maskmime.motion.writers import video
from maskmime.motion.writers.bundle import MotionBundle

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX's signals and scripts")


def run_python(code):
    # A suite that runs in the background inherits an ignored Ctrl-C.
    start = "import os, signal, sys\nsignal.signal(signal.SIGINT, signal.default_int_handler)\n"
    return subprocess.run([sys.executable, "-c", start + code], capture_output=True, text=True, timeout=120)


@pytest.fixture
def clip(body, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_clip(path := Path("stand.npz"), Clip(np.tile(body.standing, (10, 1))), body)
    return path


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_while_writing_leaves_the_old_file_and_no_other(clip, number):
    Path("out.bvh").write_text("old")
    done = run_python(
        f"os.fsync = lambda descriptor: signal.raise_signal({int(number)})\n"
        "from maskmime.cli import main\n"
        "sys.exit(main(['convert', 'stand.npz', '-o', 'out.bvh']))"
    )
    assert (done.returncode, done.stderr) == (128 + number, "stopped\n")
    assert sorted(Path().iterdir()) == [Path("out.bvh"), clip] and Path("out.bvh").read_text() == "old"


def test_ctrl_c_during_the_imports_gives_no_traceback(clip):
    done = run_python(
        "sys.addaudithook(lambda event, args: event == 'import' and args[0] == 'numpy' and signal.raise_signal(2))\n"
        "from maskmime.cli import main\n"
        "sys.exit(main(['convert', 'stand.npz', '-o', 'out.bvh']))"
    )
    assert (done.returncode, done.stderr) == (130, "stopped\n") and not Path("out.bvh").exists()


def test_the_callers_handlers_come_back(cli):
    before = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
    status, printed = cli("--version")
    assert status == 0 and printed.startswith("maskmime 0.")
    assert [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)] == before


def test_importing_the_package_is_enough_to_reach_the_public_names():
    done = run_python(
        "import maskmime\n"
        "print(maskmime.body.humanoid().name, maskmime.control.generator.Generator.__name__)\n"
        "from maskmime import *\n"
        "print(animate.__name__, 'Take' in dir(maskmime))"
    )
    assert done.stdout.split() == ["humanoid", "Generator", "animate", "True"], done.stderr
    assert not hasattr(maskmime, "dance")


@pytest.mark.parametrize(("line", "status"), [("", 2), ("--help", 0), ("train", 2), ("train -h", 0), ("demo --x", 2)])
def test_help_and_wrong_words_return_a_status(line, status):
    assert main(line.split()) == status


@pytest.mark.parametrize(
    "line",
    [
        "convert {long}.bvh -o a.npz",
        "convert stand.npz -o {long}.npz",
        "import {long} -o library",
        "import stand.npz -o {long}",
        "track stand.npz -o a.npz --weights {long}",
        "eval {long}",
    ],
)
def test_a_name_that_is_too_long_is_bad_input(cli, clip, line):
    status, printed = cli(*line.format(long="x" * 300).split())
    assert status == 2 and "x" * 300 in printed


def test_a_folder_that_cannot_be_entered_is_bad_input(cli, clip, monkeypatch):
    # Permissions do not hold for root, as whom containers run.
    def stat(path, *args, usual=os.stat, **more):
        if "locked" in Path(str(path)).parts:
            raise PermissionError(errno.EACCES, "Permission denied", str(path))
        return usual(path, *args, **more)

    monkeypatch.setattr(os, "stat", stat)
    for words in (("convert", clip, "-o", "locked/a.bvh"), ("import", "locked/clips", "-o", "library")):
        status, printed = cli(*words)
        assert status == 2 and "locked" in printed and "Permission denied" in printed


def test_a_path_that_the_terminal_cannot_show_is_escaped(clip, monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(printed := io.BytesIO(), "cp1252"))
    assert main(["import", str(clip), "-o", "\u6b69"]) == 0
    assert rb"\u6b69" in printed.getvalue()


@pytest.mark.parametrize(
    ("script", "reason"),
    [("echo 'Unknown encoder' >&2; exit 8", "exit status 8.*Unknown encoder"), ("kill -KILL $$", "Killed")],
)
def test_a_failed_video_gives_ffmpegs_reason(body, tmp_path, monkeypatch, script, reason):
    (ffmpeg := tmp_path / "ffmpeg").write_text(f"#!/bin/sh\n{script}\n")
    ffmpeg.chmod(0o755)
    monkeypatch.setattr(video, "_ffmpeg", lambda: str(ffmpeg))
    monkeypatch.setattr(video, "render", lambda *_: (np.zeros((540, 960, 3), np.uint8) for _ in range(9)))
    with pytest.raises(InputError, match=reason):
        video.write_video(tmp_path / "a.mp4", MotionBundle(body, np.tile(body.standing, (9, 1))), None)
    assert list(tmp_path.iterdir()) == [ffmpeg]


def test_a_videos_length_is_checked_with_no_motion():
    video.check(Path("a.gif"), None, 3600)
    video.check(Path("a.gif"), 10, 9000)
    with pytest.raises(InputError, match="limit of 3000 frames"):
        video.check(Path("a.gif"), None, 3601)
