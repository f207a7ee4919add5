import json
import os
import struct
import subprocess
import sys
from ctypes.util import find_library

import imageio_ffmpeg
import numpy as np
import pytest
from PIL import Image
from scipy.spatial.transform import Rotation

import maskmime
from maskmime.motion.clip import load_clip
from maskmime.motion.readers.bvh import read_bvh


class Glb:
    """Just enough of a glTF player to skin the mannequin."""

    def __init__(self, path):
        content = path.read_bytes()
        magic, _, total, length = struct.unpack("<4sIII", content[:16])
        assert (magic, total) == (b"glTF", len(content))
        self.json, self.binary = json.loads(content[20 : 20 + length]), content[28 + length :]

    def array(self, index):
        accessor = self.json["accessors"][index]
        view, dtype = (
            self.json["bufferViews"][accessor["bufferView"]],
            {5121: "u1", 5125: "u4", 5126: "f4"}[accessor["componentType"]],
        )
        return (
            np.frombuffer(self.binary[view["byteOffset"] :][: view["byteLength"]], dtype)
            .reshape(accessor["count"], -1)
            .copy()
        )

    def joints(self, frame):
        nodes, animation = [dict(node) for node in self.json["nodes"]], self.json["animations"][0]
        for channel in animation["channels"]:
            nodes[channel["target"]["node"]][channel["target"]["path"]] = self.array(
                animation["samplers"][channel["sampler"]]["output"]
            )[frame]
        world = np.tile(np.eye(4), (24, 1, 1))
        for index, node in enumerate(nodes[:24]):
            local = np.eye(4)
            local[:3, :3], local[:3, 3] = Rotation.from_quat(node["rotation"]).as_matrix(), node["translation"]
            world[index] = world[index] @ local
            world[node.get("children", [])] = world[index]
        return world

    def vertices(self, frame):
        skin = self.joints(frame) @ self.array(self.json["skins"][0]["inverseBindMatrices"]).reshape(-1, 4, 4).swapaxes(
            1, 2
        )
        attributes = self.json["meshes"][0]["primitives"][0]["attributes"]
        matrices = skin[self.array(attributes["JOINTS_0"])[:, 0]]
        return np.einsum("vij,vj->vi", matrices[:, :3, :3], self.array(attributes["POSITION"])) + matrices[:, :3, 3]


def test_a_glb_plays_the_take_with_the_mannequin_on_the_ground(walk, tmp_path):
    walk.save(tmp_path / "a.glb")
    glb = Glb(tmp_path / "a.glb")
    for frame in (0, 77, 150):
        assert np.allclose(glb.joints(frame)[:, [2, 0, 1], 3], walk.body_pos[frame], atol=1e-5)
        heights = glb.vertices(frame)[:, 1]
        assert abs(heights.min()) < 0.02 and 1.6 < heights.max() < 1.8


@pytest.mark.skipif(
    "GLTF_VALIDATOR" not in os.environ, reason="set GLTF_VALIDATOR to the folder of npm's gltf-validator"
)
def test_a_glb_passes_the_khronos_validator(walk, tmp_path):
    walk.save(tmp_path / "a.glb", fps=24)
    script = """require(process.env.GLTF_VALIDATOR).validateBytes(new Uint8Array(require("fs").readFileSync("a.glb")))
        .then(report => console.log(JSON.stringify(report.issues)))"""
    issues = json.loads(subprocess.run(["node", "-e", script], cwd=tmp_path, capture_output=True, check=True).stdout)
    assert issues["messages"] == []


def test_zero_rotations_of_our_bvh_are_a_t_pose(walk_bvh):
    skeleton = read_bvh(walk_bvh).skeleton
    at = dict(zip(skeleton.names, skeleton.rest, strict=True))
    assert np.allclose(at["LeftHand"] - at["LeftArm"], [52.5, 0, 0]) and np.allclose(
        at["RightFoot"] - at["RightUpLeg"], [0, -82, 0]
    )


@pytest.mark.parametrize("suffix", [".bvh", ".smpl.npz", ".npz"])
@pytest.mark.parametrize(("fps", "tolerance"), [(None, 1e-4), (120, 1e-4), (24, 0.004), (59.94, 0.002)])
def test_what_is_written_reads_back(body, walk, tmp_path, suffix, fps, tolerance):
    walk.save(tmp_path / f"a{suffix}", fps=fps)
    assert np.abs(body.kinematics(load_clip(tmp_path / f"a{suffix}", body).qpos)[0] - walk.body_pos).mean() < tolerance


def test_converting_a_take_to_a_take_loses_nothing(walk_bvh, tmp_path):
    maskmime.track(walk_bvh).save(tmp_path / "a.npz")
    maskmime.convert(tmp_path / "a.npz", tmp_path / "b.npz")
    first, second = (dict(np.load(tmp_path / name)) for name in ("a.npz", "b.npz"))
    assert first.keys() == second.keys() and all(np.array_equal(first[key], second[key]) for key in first)


@pytest.fixture(scope="module")
def gl_driver():
    if sys.platform == "linux" and not (find_library("EGL") or find_library("OSMesa")):
        pytest.skip("no GL driver is installed")


def count(picture, test):
    return test(*np.asarray(picture, int).transpose(2, 0, 1)).sum()


def test_a_gif_shows_the_character_its_goal_and_its_shadow(gl_driver, tmp_path):
    goal = {"reach": {"joint": "right_hand", "position": [0.5, -0.3, 1.3]}}
    maskmime.animate({"seconds": 2, "start": {"position": [0, 0]}, "goals": [goal]}).save(tmp_path / "a.gif", fps=2)
    with Image.open(tmp_path / "a.gif") as gif:
        assert gif.n_frames == 5 and gif.info["duration"] == 500
        picture = gif.convert("RGB")
    assert count(picture, lambda r, g, b: (r > b + 60) & (g > b + 20)) > 3000
    assert count(picture, lambda r, g, b: (r > g + 80) & (b > g)) > 50
    assert count(picture.crop((0, 220, 480, 320)), lambda r, g, b: (abs(r - b) < 20) & (r > 80) & (r < 140)) > 300


def test_an_mp4_of_a_tracked_clip_shows_a_ghost_and_keeps_the_character_in_view(gl_driver, walk_bvh, tmp_path):
    maskmime.track(walk_bvh, joints="head").save(tmp_path / "-a b.mp4", fps=1)
    frames = imageio_ffmpeg.read_frames(str(tmp_path / "-a b.mp4"))
    width, height = next(frames)["size"]
    pictures = [np.frombuffer(frame, np.uint8).reshape(height, width, 3) for frame in frames]
    assert len(pictures) == 6 and count(pictures[-1][:, 380:580], lambda r, g, b: r > b + 40) > 3000
    assert count(pictures[-1], lambda r, g, b: b > r + 25) > 500


def test_without_a_gl_driver_the_message_says_what_to_install(walk_bvh, tmp_path):
    command = [sys.executable, "-m", "maskmime", "convert", walk_bvh, "-o", "a.mp4"]
    result = subprocess.run(
        command, cwd=tmp_path, env=os.environ | {"MUJOCO_GL": "disable"}, capture_output=True, text=True
    )
    assert result.returncode == 2 and "libegl1" in result.stderr and not list(tmp_path.iterdir())
