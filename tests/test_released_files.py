"""What the release wrote still opens, whole. `released/README.md` says how each file was made."""

import json
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from trainee import shortcuts

import maskmime
from maskmime.body import load_body
from maskmime.geometry.rotations import norm
from maskmime.motion.clip import load_clip
from maskmime.motion.library import read_library

RELEASED = Path(__file__).parent / "released"
SIZES = {
    "tracker": ["--width", 8],
    "controller": ["--width", 8, "--prior-width", 8],
    "prior": ["--width", 8, "--prior-width", 8],
    "adapter": [],
}
SMALL = "--batch 4 --horizon 6 --model.characters 4 --model.warm-up-steps 20 --model.batch 8 --model.width 8"


@pytest.fixture
def clips(tmp_path):
    (tmp_path / "clips").mkdir()
    shutil.copy(RELEASED / "clip.npz", tmp_path / "clips/walk.npz")
    return tmp_path / "clips"


@pytest.fixture
def run(tmp_path):
    (tmp_path / "run").mkdir()
    with tarfile.open(RELEASED / "run.tar.xz") as archive:
        for member in archive:
            (tmp_path / "run" / member.name).write_bytes(archive.extractfile(member).read())
    return tmp_path / "run"


@pytest.fixture
def train(cli, clips, run, monkeypatch):
    """Runs a stage's first command again, with some more minutes."""
    shortcuts(monkeypatch.setattr)

    def resume(stage, more):
        with safetensors.safe_open(run / f"{stage}.checkpoint.safetensors", "np") as content:
            minutes = json.loads(content.metadata()["card"])["minutes"]
        status, printed = cli(
            "train", stage, clips, "-o", run, *SMALL.split(), *SIZES[stage], "--minutes", minutes + more
        )
        assert status == 0 and "Resuming" in printed, printed
        return safetensors.numpy.load_file(run / f"{stage}.checkpoint.safetensors")

    return resume


def test_a_scene_gives_the_motion_that_it_gave():
    take, before = maskmime.animate(RELEASED / "scene.yaml"), np.load(RELEASED / "clip.npz")["body_pos"]
    assert take.push.any() and {result.goal.split()[0] for result in take.report.goals} == {"steer", "path", "adapt"}
    assert take.body_pos.shape == before.shape and norm(take.body_pos - before).mean() < 0.1


def test_a_take_converts_and_is_tracked(body, tmp_path):
    saved = np.load(RELEASED / "take.npz")
    maskmime.convert(RELEASED / "take.npz", tmp_path / "copy.npz")
    assert np.allclose(np.load(tmp_path / "copy.npz")["body_pos"], saved["body_pos"], atol=1e-5)
    assert norm(maskmime.track(RELEASED / "take.npz").body_pos - saved["body_pos"]).mean() < 0.05


def test_a_new_take_has_all_that_an_old_one_has(walk, tmp_path):
    walk.save(tmp_path / "take.npz")
    old, new = np.load(RELEASED / "take.npz"), np.load(tmp_path / "take.npz")
    assert all(new[key].shape[1:] == old[key].shape[1:] for key in old if key != "push")


def test_a_clip_keeps_its_poses_and_labels(body, clips):
    (clip,) = read_library(clips, body)
    assert (clip.caption, clip.split, clip.kind) == ("walk and wave", "train", "upright")
    assert np.allclose(body.kinematics(clip.qpos)[0], np.load(RELEASED / "clip.npz")["body_pos"], atol=1e-5)


def test_a_mapping_is_obeyed(body, walk, walk_bvh, tmp_path):
    maskmime.convert(walk_bvh, tmp_path / "a.npz", mapping=RELEASED / "mapping.yaml")
    assert np.allclose(load_clip(tmp_path / "a.npz", body).qpos[:, :3], walk.qpos[:, :3], atol=0.02)
    (tmp_path / "other.bvh").write_text(walk_bvh.read_text().replace("LeftFoot", "LeftPaw"))
    with pytest.raises(maskmime.InputError, match="LeftFoot"):
        maskmime.convert(tmp_path / "other.bvh", tmp_path / "b.npz", mapping=RELEASED / "mapping.yaml")


def test_bodies_keep_the_fingerprints_that_tie_weights_to_them(body):
    assert (body.fingerprint, load_body(RELEASED / "body.yaml").fingerprint) == ("e4096e9aeae3d806", "c51fa18c3564fe5a")


def test_a_graph_runs(run):
    old = maskmime.track(RELEASED / "take.npz", model="tracker", weights=run)
    shipped = maskmime.track(RELEASED / "take.npz", model="tracker")
    assert 0 < norm(old.body_pos - shipped.body_pos)[:8].mean() < 0.1


@pytest.mark.parametrize("stage", ["controller", "prior", "adapter"])
def test_a_checkpoint_loads_whole(run, train, stage):
    """With no minutes left, the command writes back what it loaded."""
    before = safetensors.numpy.load((run / f"{stage}.checkpoint.safetensors").read_bytes())
    after = train(stage, 0)
    assert all(np.array_equal(after[key], before[key]) for key in before)


def test_a_checkpoint_trains_on(run, train):
    before = safetensors.numpy.load((run / "tracker.checkpoint.safetensors").read_bytes())
    after = train("tracker", 0.001)
    moved = [np.abs(after[key] - before[key]).max() for key in before if key.startswith("networks.tracker.")]
    assert after["optimiser.steps"] > before["optimiser.steps"] and 0 < max(moved) < 0.01
