import mujoco
import numpy as np
import pytest
from PIL import Image

import maskmime
from maskmime import InputError
from maskmime.control.planning.navigation import find_way
from maskmime.control.scene.loader import load_scene
from maskmime.motion.editing import carried
from maskmime.motion.footing import fit_to_ground
from maskmime.world import World
from maskmime.world.landscapes import landscape
from maskmime.world.seats import SEAT_KINDS, SIZES, Seat


def surface(body, world, points):
    """The heights that MuJoCo's own rays find."""
    model = mujoco.MjModel.from_xml_string(world.mjcf(body))
    data = mujoco.MjData(model)
    data.qpos[2] = 500
    mujoco.mj_forward(model, data)
    down, hit = np.array([0, 0, -1.0]), np.zeros(1, np.int32)
    return np.array(
        [99 - mujoco.mj_ray(model, data, np.array([p.real, p.imag, 99]), down, None, 1, -1, hit) for p in points]
    )


def scattered(size, count=200):
    return np.random.default_rng(0).uniform(-size, size, (count, 2)) @ [1, 1j]


@pytest.mark.parametrize("kind", ["flat", "rough", "slope", "stairs", "mixed"])
def test_the_heights_that_the_controller_sees_are_those_it_collides_with(body, kind):
    terrain, points = landscape(kind, 0.8), scattered(60)
    assert np.allclose(terrain.height(points), surface(body, World(terrain), points), atol=1e-4)


def test_the_default_terrains_have_the_stated_sizes():
    x = np.arange(0.005, 4, 0.01)
    risers = np.diff(landscape("stairs").height(x))
    assert np.allclose(risers[risers != 0], 0.12, atol=1e-5) and (risers > 0).sum() >= 5 and x[risers.argmax()] < 4
    assert landscape("stairs").height(1.9) > 0 == landscape("stairs").height(0)
    assert np.allclose(np.diff(landscape("slope").height([2, 3])), 0.2, atol=1e-5)
    assert np.ptp(landscape("rough").height(scattered(5, 5000))) == pytest.approx(0.05, abs=0.002)
    assert np.diff(landscape("stairs", 1).height(x)).max() == pytest.approx(0.17, abs=1e-5)
    assert np.allclose(np.diff(landscape("slope", 1).height([2, 3])), 0.3, atol=1e-5)


@pytest.mark.parametrize("position", [[2.5, 0], [3000.4, -200]])
def test_the_start_stands_on_the_terrain_wherever_it_is(body, position):
    scene = load_scene({"terrain": "stairs", "start": {"position": position}}, body)
    assert scene.start[2] - scene.world.terrain.height(complex(*position)) == pytest.approx(1.03, abs=0.07)
    assert scene.world.terrain.height(complex(*position) + np.arange(10)).max() > 0.5


@pytest.mark.parametrize("mode", ["npy", "L", "RGB", "P", "I;16"])
def test_a_height_map_is_a_view_from_above(body, tmp_path, mode):
    picture = np.zeros((11, 21))
    picture[:3, -5:] = 1
    path = tmp_path / ("map.npy" if mode == "npy" else "map.PNG")
    if mode == "npy":
        np.save(path, picture - 7)
    elif mode == "I;16":
        Image.fromarray((picture * 65535).astype(np.uint16)).save(path)
    else:
        Image.fromarray((picture * 255).astype(np.uint8)).convert(mode).save(path)
    world = load_scene({"terrain": {"height_map": str(path), "size": 10, "height": 0.4}}, body).world
    assert np.allclose(world.terrain.height([4 + 2j, 4 - 2j, -4 + 2j]), [0.4, 0, 0], atol=1e-4)
    assert np.allclose(world.terrain.height(scattered(6)), surface(body, world, scattered(6)), atol=1e-4)


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (np.zeros(5), "grid of 2 to"),
        (np.full((4, 4), np.nan), "must be finite"),
        (np.array([[{}, {}], [{}, {}]]), "not a usable height map"),
        (np.array([["a", "b"], ["c", "d"]]), "plain numbers"),
        (np.zeros((2, 5000), np.uint8), "grid of 2 to"),
        (b"\x93NUMPY", "not a usable height map"),
    ],
)
def test_a_bad_height_map_is_refused_by_name(body, tmp_path, content, problem):
    path = tmp_path / "map.npy"
    path.write_bytes(content) if isinstance(content, bytes) else np.save(path, content)
    with pytest.raises(InputError, match=f"map.npy.*{problem}"):
        load_scene({"terrain": str(path)}, body)


@pytest.mark.parametrize("kind", SEAT_KINDS)
def test_a_seat_is_solid_at_its_height_above_the_ground(body, kind):
    objects = [{"kind": kind, "position": [3, 1], "facing": 70, "seat_height": 0.52}]
    world = load_scene({"terrain": "slope", "objects": objects}, body).world
    assert surface(body, world, [3 + 1j])[0] == pytest.approx(0.52 + 0.2 * 1.8, abs=1e-4)


def test_an_objects_name_never_reaches_the_mjcf():
    name = '"/><geom size="9"/>'
    take = maskmime.animate({"seconds": 0.1, "objects": [{"name": name, "kind": "stool", "position": [3, 0]}]})
    assert 'size="9"' not in take.mjcf and "stool" in take.mjcf


def test_the_way_to_a_seat_goes_round_it_and_others():
    sofa, bench = Seat("sofa", 0j, 0, 0.45, 0, *SIZES["sofa"]), Seat("bench", -2.5 + 0.8j, 0, 0.45, 0, *SIZES["bench"])
    way = [-5 + 0.3j, *find_way(-5 + 0.3j, sofa.in_front(0.2), [sofa, bench])]
    dots = np.linspace(way[:-1], way[1:], 50).ravel()
    assert not any(seat.covers(dot, 0.25) for seat in (sofa, bench) for dot in dots) and np.abs(np.diff(way)).sum() < 8


def test_a_walk_fitted_to_stairs_plants_whole_feet_on_treads(body, walk):
    terrain, flat = landscape("stairs"), carried(body, walk.qpos[:80], 0j, 0, 0.9 + 0j)

    def soles(qpos):
        positions, rotations = body.kinematics(qpos)
        feet = [(body.index(name), body.soles[name]) for name in ("left_ankle", "right_ankle")]
        return np.stack([positions[:, i, None] + sole @ rotations[:, i].swapaxes(1, 2) for i, sole in feet], 1)

    fitted = soles(fit_to_ground(body, flat, terrain.height))
    clearance, planted = fitted[..., 2] - terrain.under(fitted), soles(flat)[..., 2].max(2) < 0.004
    assert fitted[-1, ..., 2].min() > 0.5 and np.percentile(clearance, 2) > -0.02
    assert np.percentile(np.abs(clearance[planted]).max(1), 75) < 0.02
