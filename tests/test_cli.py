import json
import subprocess
import sys

import mujoco
import numpy as np
import pytest

from maskmime.files import atomic_write
from maskmime.motion.clip import Clip, save_clip


def test_the_demo_meets_its_goals_without_pytorch(tmp_path):
    code = "import sys; from maskmime.cli import main; assert main(['demo']) == 0 and 'torch' not in sys.modules"
    printed = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, check=True
    ).stdout
    assert "no fall" in printed and "MISSED" not in printed and all(word in printed for word in ("path", "wave", "sit"))
    assert [path.name for path in tmp_path.iterdir()] == ["demo.glb"]


@pytest.mark.parametrize("command", ["demo", "track"])
def test_a_take_replays_in_stock_mujoco(cli, walk_bvh, tmp_path, command):
    assert cli(command, *[walk_bvh] * (command == "track"), "-o", tmp_path / "a.npz")[0] == 0
    take = dict(np.load(tmp_path / "a.npz", allow_pickle=False))
    assert ("ref_body_pos" in take) == (command == "track") and len(take["ctrl"]) == len(take["qpos"]) - 1
    model = mujoco.MjModel.from_xml_string(str(take["mjcf"]))
    for frame in range(0, len(take["ctrl"]), 7):
        data = mujoco.MjData(model)
        data.qpos, data.qvel, data.ctrl = (take[key][frame] for key in ("qpos", "qvel", "ctrl"))
        mujoco.mj_step(model, data, round(1 / take["fps"] / model.opt.timestep))
        mujoco.mj_kinematics(model, data)
        assert np.allclose(data.qpos, take["qpos"][frame + 1], rtol=0, atol=1e-9)
        assert np.allclose(data.qvel, take["qvel"][frame + 1], rtol=0, atol=1e-7)
        assert np.allclose([data.body(name).xpos for name in take["body_names"]], take["body_pos"][frame + 1])


def test_among_several_inputs_the_good_ones_are_done(cli, tmp_path):
    (tmp_path / "bad.yaml").write_text("seconds: many")
    (tmp_path / "good.v2.yaml").write_text("seconds: 0.5")
    status, printed = cli("animate", tmp_path / "bad.yaml", tmp_path / "good.v2.yaml", "-o", tmp_path / "out")
    assert status == 2 and "bad.yaml" in printed
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["good.v2.npz"]


def test_an_unstable_simulation_writes_nothing(body, cli, tmp_path):
    qpos = np.tile(body.standing, (10, 1))
    qpos[1:, 0] = 5000
    save_clip(tmp_path / "jump.npz", Clip(qpos), body)
    status, printed = cli("track", tmp_path / "jump.npz", "-o", tmp_path / "out.npz")
    assert status == 1 and "unstable" in printed and not (tmp_path / "out.npz").exists()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("dance", "demo"),
        ("train everything", "controller"),
        ("demo -o a.blend", ".bvh, .glb"),
        ("demo --seed -1", "seed"),
        ("animate gone.yaml -o a.npz", "gone.yaml: no such file"),
        ("track {clip} -o {clip}", "overwritten"),
        ("track {clip} -o {clip}/a.npz", "cannot write"),
        ("track {clip} -o a.npz --model tracker --joints vr", "every joint"),
        ("track {clip} -o a.npz --weights nowhere", "no trained controller"),
        ("train controller {library} -o run", "--from pretrained"),
        ("train tracker {library} -o run --minutes nan", "--minutes"),
        ("train tracker {library} -o run --model.batch 0", "--model.batch"),
        ("train tracker nowhere -o run", "no such folder"),
        ("eval {library} --only juggling", "in-betweening"),
        ("eval {library} --kinds floor", "train/upright"),
        ("eval {library} --only range-best", "floor or acrobatic"),
        ("eval {library} --json {clip}/a.json", "cannot write"),
        ("eval {library} --arm-minutes 0", "--ablation-minutes"),
    ],
)
def test_bad_arguments_are_explained(cli, library, walk_bvh, monkeypatch, tmp_path, line, message):
    monkeypatch.chdir(tmp_path)
    status, printed = cli(*(word.format(clip=walk_bvh, library=library) for word in line.split()))
    assert status == 2 and message in printed and not list(tmp_path.iterdir())


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (tmp_path / "a").write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_write(tmp_path / "a") as stream:
        stream.write(b"new")
        raise KeyboardInterrupt
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


# For each protocol: the least share of its runs that succeed, and the most that some of its figures may be.
FLOORS = {
    **dict.fromkeys(("tracker", "full", "full-unaided", "vr", "vr-unaided", "head", "hands"), (1, {"error_mm": 50})),
    **dict.fromkeys(("pelvis", "feet", "in-betweening"), (1, {"error_mm": 60})),
    **dict.fromkeys(("tracker-terrain", "full-terrain", "vr-terrain", "vr-live"), (1, {"error_mm": 80})),
    **dict.fromkeys(("steering", "steering-free-facing"), (1, {"error_cm/s": 8, "frame_error_cm/s": 25})),
    "steering-terrain": (0.5, {"error_cm/s": 8}),
    **dict.fromkeys(("path", "path-low"), (1, {"error_cm": 20, "height_error_cm": 8})),
    "path-terrain": (0.5, {"error_cm": 20}),
    **dict.fromkeys(("reach", "reach-terrain"), (1, {"error_cm": 5})),
    **dict.fromkeys(("sit", "sit-rough", "sit-and-leave"), (1, {"final_distance_cm": 12})),
    "lie": (0.5, {"final_distance_cm": 20}),
    "text": (0.8, {}),
    "get-up": (0.5, {"time_s": 8}),
    **dict.fromkeys(("knock-down", "walk-off", "adapt-behaviours", "entropy"), (1, {})),
    **dict.fromkeys(("room", "step-onto", "swap-two", "swap-eight"), (1, {"error_cm": 15})),
    **dict.fromkeys(("sit-shapes", "bump"), (1, {})),
    "idle": (1, {"drift_cm": 10}),
    "sprint": (1, {"steps_1/s": 3.5}),
    "steering-masked": (1, {"error_cm/s": 8}),
    **dict.fromkeys(("key-poses", "adapt-moving"), (0.5, {})),
    **dict.fromkeys(("adapt-text", "adapt-clips", "adapt-switching"), (1, {"tracking_mm": 40})),
    "adapt-controller": (1, {"tracking_mm": 200}),
    "adapt-none": (1, {"speed_error_cm/s": 8}),
}
# One or two runs of these may all fail.
NO_FLOOR = {"lie-and-leave", "step-over", "carry", "entropy-masked", "running-jump", "strafe"}
NO_FLOOR |= {f"{name}-unaided" for name in ("feet", "in-betweening", "steering", "path", "reach", "sit")}


def test_eval_runs_every_protocol_and_each_meets_its_floor(cli, library, tmp_path):
    status, printed = cli("eval", library, "--episodes", 2, "--json", tmp_path / "a.json")
    results = json.loads((tmp_path / "a.json").read_text())["results"]
    assert status == 0 and set(results) == {*FLOORS, *NO_FLOOR}
    assert set(results) <= {line.split()[0] for line in printed.splitlines() if line.strip()}
    for name, (least, most) in FLOORS.items():
        assert results[name]["success"] >= least, name
        assert all(results[name]["figures"][figure] <= limit for figure, limit in most.items()), results[name]


def test_strafing_meets_its_floor_over_several_runs(cli, library, tmp_path):
    """The first run is among the fastest, and may fall."""
    assert cli("eval", library, "--only", "strafe", "--alone", "--episodes", 24, "--json", tmp_path / "a.json")[0] == 0
    result = json.loads((tmp_path / "a.json").read_text())["results"]["strafe"]
    assert result["success"] >= 0.9
    assert result["figures"]["steps_1/s"] < 3 and result["figures"]["foot_slide_cm/s"] < 5


def test_eval_fails_a_clip_that_is_lost(body, cli, tmp_path):
    qpos = np.tile(body.standing, (40, 1))
    save_clip(tmp_path / "clips/stand.npz", Clip(qpos, split="test"), body)
    qpos[20:, 0] = 0.8
    qpos[20:, 2] += 1
    save_clip(tmp_path / "clips/fly.npz", Clip(qpos, split="test"), body)
    _, printed = cli("eval", tmp_path / "clips", "--only", "full", "in-betweening", "--json", tmp_path / "a.json")
    results = json.loads((tmp_path / "a.json").read_text())["results"]
    assert [(result["success"], result["failed"]) for result in results.values()] == [(0.5, ["fly"])] * 2
    kept, every = (results["full"][key]["error_mm"] for key in ("figures", "over_all_runs"))
    assert every > 5 * kept and f"{kept:.1f} ({every:.1f})" in " ".join(printed.split())
