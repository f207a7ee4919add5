import numpy as np
import pytest
import trimesh
from furniture import armchair, block, export, replay_error

import maskmime
from maskmime import InputError
from maskmime.control.scene.loader import load_world
from maskmime.motion.gltf.animation import targets
from maskmime.motion.gltf.document import AXES, read_gltf

TABLE = {"name": "table", "kind": "box", "position": [3, 2], "size": [0.6, 1.4, 0.75]}
CRATE = {"name": "crate", "kind": "box", "position": [3, 2], "elevation": 0.75, "size": [0.3, 0.36, 0.25], "mass": 5}
BALL = {"name": "ball", "kind": "ball", "position": [1, 0.05], "radius": 0.15, "mass": 0.4}


@pytest.fixture(scope="module")
def kick(tmp_path_factory):
    file = export(armchair(), tmp_path_factory.mktemp("mesh") / "chair.glb")
    chairs = [{"name": "throne", "kind": "mesh", "file": file, "position": [0, 3]}]
    chairs.append({"kind": "mesh", "file": file, "position": [0, -3], "elevation": 0.2, "mass": 9})
    return maskmime.animate({"seconds": 2.5, "objects": [TABLE, CRATE, BALL, *chairs], "goals": [{"steer": {}}]})


def test_things_rest_fall_and_are_kicked_and_the_take_replays(kick):
    assert kick.object_names == ("crate", "ball", "mesh") and kick.qpos.shape == (76, 99 + 21)
    crate, ball, chair = kick.object_pos[-1]
    assert np.allclose(crate, [3, 2, 0.875], atol=0.005) and np.allclose(chair, [0, -3, 0.45], atol=0.01)
    assert np.hypot(*(ball[:2] - BALL["position"])) > 0.5 and kick.report.fell_at is None
    assert replay_error(kick) < 1e-9


def test_a_saved_take_converts_with_its_objects_moving(kick, tmp_path):
    kick.save(tmp_path / "kick.npz")
    maskmime.convert(tmp_path / "kick.npz", tmp_path / "cut.npz", trim=(1, 2))
    cut = np.load(tmp_path / "cut.npz")
    assert cut["format_version"] == 2 and np.array_equal(cut["qpos"], kick.qpos[30:61])
    maskmime.convert(tmp_path / "cut.npz", tmp_path / "kick.glb")
    gltf = read_gltf(tmp_path / "kick.glb")
    names = [node["name"] for node in gltf.json["nodes"]]
    keys = targets(gltf.json["animations"][0])[names.index("ball"), "translation"]
    assert {"table", "throne", "crate"} < set(names)
    assert np.allclose(gltf.array(keys["output"]), kick.object_pos[30:61, 1][:, AXES], atol=1e-4)


@pytest.mark.parametrize("suffix", [".glb", ".obj", ".stl"])
def test_a_mesh_stands_upright_and_keeps_its_hollows(suffix, tmp_path):
    chair = armchair()
    # One surface, so that only cutting can find the seat.
    chair.merge_vertices()
    file = export(chair, tmp_path / f"chair{suffix}")
    world = load_world({"objects": [{"kind": "mesh", "file": file, "position": [2, 0], "facing": 90}]})
    points = np.array([2 + 0.1j, 2 - 0.3j, 2.35 + 0.1j, 2 + 0.5j])
    tops = np.max([part.top(points) for part in world.fixed_parts], 0)
    assert np.allclose(tops, [0.45, 0.9, 0.65, -np.inf], atol=0.02)


def test_an_open_mesh_is_repaired_and_a_huge_or_broken_one_is_refused(tmp_path):
    def load(name, **more):
        return load_world({"objects": [{"kind": "mesh", "file": tmp_path / name, "position": [2, 0]} | more]})

    cube = block((0, 0, 0), (80, 80, 80))
    export(trimesh.Trimesh(cube.vertices, cube.faces[2:]), tmp_path / "open.stl")
    with pytest.raises(InputError, match=r"80 m long.*'scale'"):
        load("open.stl")
    assert "not closed" in load("open.stl", scale=0.01).assumed
    (tmp_path / "bad.glb").write_bytes(b"glTF" + bytes(40))
    with pytest.raises(InputError, match=r"bad\.glb: cannot be read"):
        load("bad.glb")


@pytest.mark.parametrize(
    ("objects", "message"),
    [
        ([TABLE, CRATE | {"elevation": 0.3}], "'crate' starts inside 'table'"),
        ([TABLE | {"position": [0, 0]}], "'table' is where the character starts"),
        ([BALL | {"size": [1, 1, 1]}], "unknown key 'size'"),
        ([TABLE | {"size": [1, 0, 1]}], r"size\[1\]: expected a finite number from 0.01"),
        ([{"kind": "chair", "position": [2, 0], "mass": 3}], "unknown key 'mass'"),
        ([{"kind": "ball", "position": [2, 0]}], "needs radius"),
    ],
)
def test_a_bad_object_is_named(objects, message):
    with pytest.raises(InputError, match=message):
        maskmime.animate({"objects": objects})
