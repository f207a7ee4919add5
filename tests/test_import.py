import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import closing, suppress
from multiprocessing.context import SpawnProcess
from pathlib import Path

import numpy as np
import pytest

from maskmime import InputError
from maskmime.evaluation.quality import foot_slide
from maskmime.geometry.rotations import about_axis, norm, rotate
from maskmime.motion import workers
from maskmime.motion.clip import load_clip
from maskmime.motion.library import load_library
from maskmime.motion.readers.smpl import JOINTS as SMPL_JOINTS
from maskmime.motion.writers.bvh import write_bvh


def retargeted(body, qpos, folder):
    write_bvh(folder / "source.bvh", body, qpos)
    return body.kinematics(load_clip(folder / "source.bvh", body).qpos)


def test_a_clean_motion_comes_through_nearly_unchanged(body, walk, library):
    clip = np.load(library / "walk.npz", allow_pickle=False)
    assert {"format_version", "fps", "body_names", "body_pos", "body_quat", "qpos"} <= set(clip)
    assert norm(clip["body_pos"] - walk.body_pos).mean() < 0.05


def test_floating_sliding_feet_are_planted(body, walk, tmp_path):
    qpos = walk.qpos.copy()
    qpos[:, :3] += np.linspace([0, 0, 0.3], [0.5, -0.6, 0.4], len(qpos))
    assert foot_slide(body, body.kinematics(qpos)[0]) > 0.14
    positions, rotations = retargeted(body, qpos, tmp_path)
    assert foot_slide(body, positions) < 0.04
    soles = [
        positions[:, body.index(name), 2] + rotate(rotations[:, body.index(name)], point)[:, 2]
        for name, sole in body.soles.items()
        for point in sole
    ]
    assert np.abs(np.min(soles, 0)).mean() < 0.005


def test_a_figure_leaning_past_its_toes_is_put_over_its_feet(body, tmp_path):
    leaning = body.placed(body.standing, about_axis(1, 0.2), np.zeros(3))
    positions, rotations = retargeted(body, np.tile(leaning, (60, 1)), tmp_path)
    centre = np.average(positions + rotate(rotations, body.mass_centres), 1, body.masses)
    ahead = centre[:, 0] - positions[:, body.index("left_ankle"), 0]
    assert ahead.min() > 0 and ahead.max() < 0.12
    assert rotations[:, body.index("left_ankle"), 2, 2].min() > 0.999


def test_a_folder_keeps_its_subfolders_labels_and_good_files(body, cli, walk_bvh, tmp_path):
    for name in ("a/one.bvh", "b/one.BVH", "two.bvh"):
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(walk_bvh, tmp_path / "in" / name)
    (tmp_path / "in/broken.bvh").write_text("HIERARCHY")
    (tmp_path / "index.tsv").write_text("file\tsplit\tkind\tdescription\nin/b/one.BVH\ttest\tupright\tWalk, <turn>\n")
    status, printed = cli("import", tmp_path / "in", "-o", tmp_path / "out", "--index", tmp_path / "index.tsv")
    assert status == 2 and "broken.bvh" in printed and "3 clips imported" in printed
    train, test = (load_library(tmp_path / "out", body, split=split, kinds=["upright"]) for split in ("train", "test"))
    assert [clip.name for clip in train] == ["a/one", "two"]
    assert [(clip.name, clip.caption) for clip in test] == [("b/one", "Walk, <turn>")]


def test_two_inputs_cannot_share_a_name(cli, walk_bvh, tmp_path):
    shutil.copy(walk_bvh, tmp_path)
    status, printed = cli("import", walk_bvh, tmp_path / "walk.bvh", "-o", tmp_path / "out")
    assert status == 2 and "both" in printed and not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 99}, "upgrade"),
        ({"qpos": np.full((5, 99), np.nan)}, "not finite"),
        ({"caption": np.array([{}], object)}, "not a usable"),
    ],
)
def test_a_bad_clip_file_is_refused(body, library, tmp_path, change, message):
    np.savez(tmp_path / "a.npz", **(dict(np.load(library / "walk.npz")) | change))
    with pytest.raises(InputError, match=message):
        load_clip(tmp_path / "a.npz", body)


def test_a_folder_gives_every_format_but_the_exports_beside_a_take(body, cli, walk, walk_bvh, tmp_path):
    (tmp_path / "in").mkdir()
    shutil.copy(walk_bvh, tmp_path / "in")
    for name in ("walk.glb", "game.glb"):
        walk.save(tmp_path / "in" / name)
    np.save(tmp_path / "in/joints.npy", walk.body_pos[:, body.indices(*SMPL_JOINTS[:22])][..., [1, 2, 0]])
    np.save(tmp_path / "in/Mean.npy", np.zeros(263))
    status, printed = cli("import", tmp_path / "in", "-o", tmp_path / "out")
    assert status == 0 and "walk.glb" in printed and "Mean.npy" in printed
    assert sorted(path.stem for path in (tmp_path / "out").iterdir()) == ["game", "joints", "walk"]


def test_no_clip_replaces_an_input_or_the_index(cli, library, walk_bvh, tmp_path):
    (tmp_path / "out").mkdir()
    index, clip = tmp_path / "out/walk.npz", shutil.copy(library / "walk.npz", tmp_path / "out/other.npz")
    index.write_text("file,split\nwalk.bvh,test\n")
    (tmp_path / "link.npz").symlink_to(clip)
    other = shutil.copy(walk_bvh, tmp_path / "other.bvh")
    for inputs in ([walk_bvh, "--index", index], [clip], [other, tmp_path / "link.npz"]):
        status, printed = cli("import", *inputs, "-o", tmp_path / "out")
        assert status == 2 and "is an input" in printed
    assert index.read_text().startswith("file") and clip.read_bytes() == (library / "walk.npz").read_bytes()


def test_there_are_never_more_workers_than_windows_can_wait_on(monkeypatch):
    started = []
    monkeypatch.setattr(SpawnProcess, "start", lambda process: started.append(process))
    monkeypatch.setattr(workers, "_stop", lambda processes: None)
    with closing(workers.map_unordered(abs, range(200), 128)) as results:
        next(results)
    assert 1 < len(started) <= 61


def test_an_item_that_kills_its_worker_costs_only_itself():
    results = list(workers.map_unordered(signal.raise_signal, [signal.SIGINT, signal.SIGTERM, signal.SIGINT], 2))
    assert [result for item, result in results if item == signal.SIGINT] == [None, None]
    assert [result.retried for item, result in results if item == signal.SIGTERM] == [True, False]
    assert not multiprocessing.active_children()


def processes_in(group):
    """The command line of each living process, by its id."""
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if os.getpgid(int(folder.name)) == group and (words := (folder / "cmdline").read_text()):
                found[int(folder.name)] = words
    return found


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.skipif(sys.platform != "linux", reason="finds the workers in /proc")
@pytest.mark.parametrize("event", ["sigterm", "ctrl-c", "sigkill", "killed worker"])
def test_a_parallel_import_ends_cleanly(walk_bvh, tmp_path, event):
    count, out = 12 if event == "killed worker" else 500, tmp_path / "out"
    (tmp_path / "in").mkdir()
    for copy in range(count):
        (tmp_path / f"in/{copy}.bvh").symlink_to(walk_bvh)
    program = (
        "import signal, sys; from maskmime import cli; from maskmime.motion import importing;"
        "signal.signal(signal.SIGINT, signal.default_int_handler); importing.count_workers = lambda jobs: 2;"
        "sys.exit(cli.main())"
    )
    words = [sys.executable, "-c", program, "import", tmp_path / "in", "-o", out]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, start_new_session=True) as run:
        wait_for(lambda: any(out.glob("*.npz")))
        worker = next(pid for pid, words in processes_in(run.pid).items() if "spawn_main" in words)
        target, sent, status = {
            "sigterm": (run.pid, signal.SIGTERM, 143),
            "ctrl-c": (-run.pid, signal.SIGINT, 130),
            "sigkill": (run.pid, signal.SIGKILL, -9),
            "killed worker": (worker, signal.SIGKILL, 0),
        }[event]
        os.kill(target, sent)
        printed = run.communicate(timeout=120)[0].decode()
    wait_for(lambda: not processes_in(run.pid))
    assert run.returncode == status and "Traceback" not in printed
    assert event == "sigkill" or not any(out.glob(".*.part"))
    if event == "killed worker":
        assert "killed by signal 9; trying it once more" in printed and len(list(out.glob("*.npz"))) == count
