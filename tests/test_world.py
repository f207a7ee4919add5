import mujoco
import numpy as np
import pytest
from PIL import Image

import maskmime
from maskmime import InputError
from maskmime.control.planning.wayfinding import find_way, line
from maskmime.control.scene.loader import load_scene
from maskmime.motion.editing import carried
from maskmime.motion.footing import fit_to_ground
from maskmime.motion.writers.scenery import props_within
from maskmime.world import World, make_simulator
from maskmime.world.entities import CHARACTER, Entity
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


def test_the_mjcf_keeps_the_time_step_and_far_places_exactly(body):
    seat = Seat("stool", 9876.5432 - 1234.5678j, 0, 0.45, 0, *SIZES["stool"])
    model = mujoco.MjModel.from_xml_string(World(seats=(seat,)).mjcf(body))
    assert model.opt.timestep == 1 / 120
    assert model.geom("stool0_0").pos.tolist() == [9876.5432, -1234.5678, 0.425]


def ball_at(*position):
    spec = mujoco.MjSpec()
    ball = spec.worldbody.add_body(name="root", pos=position)
    ball.add_freejoint()
    ball.add_geom(size=(0.1, 0, 0), mass=5)
    return spec


def test_each_entity_has_its_own_slices_of_the_state(body):
    twin = body.spec()
    twin.body("pelvis").pos[1] = 5
    simulator = make_simulator(World(entities={"ball": ball_at(3, 0, 2), "twin": twin}).mjcf(body), 2)
    assert simulator.entities == {
        CHARACTER: Entity(slice(1, 25), slice(0, 99), slice(0, 75), slice(0, 69)),
        "ball": Entity(slice(25, 26), slice(99, 106), slice(75, 81), slice(0, 0)),
        "twin": Entity(slice(26, 50), slice(106, 205), slice(81, 156), slice(69, 138)),
    }
    _, ball, other = simulator.entities.values()
    simulator.qvel[1, ball.qvel][0] = 1
    ctrl = np.zeros((2, simulator.sizes[2]))
    ctrl[1, other.ctrl][body.drive_names.index("left_shoulder_x")] = -1
    for _ in range(9):
        simulator.step(ctrl)
    height = 2 - 9.81 * 0.3**2 / 2
    assert np.allclose(simulator.qpos[:, ball.qpos][:, :3], [(3, 0, height), (3.3, 0, height)], atol=0.02)
    hands = body.kinematics(simulator.qpos[:, other.qpos])[0][:, body.index("left_hand")]
    assert hands[0, 1] > 5 and hands[0, 2] - hands[1, 2] > 0.3


def test_an_entity_moves_the_character_only_by_touching_it(body):
    def pelvis(world):
        simulator = make_simulator(world.mjcf(body), 1)
        own = simulator.qpos[0, simulator.entities[CHARACTER].qpos]
        own[:] = body.standing
        for _ in range(12):
            simulator.step(np.zeros((1, 69)))
        return own[:3].copy()

    alone = pelvis(World())
    assert np.allclose(pelvis(World(entities={"ball": ball_at(3, 0, 0.1)})), alone, rtol=0, atol=1e-5)
    assert np.abs(pelvis(World(entities={"ball": ball_at(0.05, 0, 2)})) - alone).max() > 1e-3


def test_the_scenery_is_the_ground_that_is_collided_with(body):
    terrain = landscape("rough")
    props = props_within(World(terrain).mjcf(body), np.array([1, -4]), np.array([6, 2]))
    corners = np.concatenate([prop.triangles for prop in props]).reshape(-1, 3)
    assert np.ptp(corners[:, 2]) > 0.04 and np.allclose(corners[:, 2], terrain.under(corners), atol=0.003)


@pytest.mark.parametrize(
    "inner",
    [
        '<include file="other.xml"/>',
        '<worldbody><replicate count="1000000000"><geom size="1"/></replicate></worldbody>',
        '<asset><hfield name="a" nrow="40000" ncol="40000" size="1 1 1 1"/></asset>',
        '<worldbody><geom type="hfield" hfield="gone"/></worldbody>',
        '<worldbody><geom type="box" size="1 1 1e30"/></worldbody>',
        "<worldbody",
    ],
)
def test_a_damaged_mjcf_is_not_drawn(inner):
    with pytest.raises(InputError, match="cannot be drawn"):
        props_within(f"<mujoco>{inner}</mujoco>", np.zeros(2), np.ones(2))


def test_the_way_to_a_seat_goes_round_it_and_others():
    sofa, bench = Seat("sofa", 0j, 0, 0.45, 0, *SIZES["sofa"]), Seat("bench", -2.5 + 0.8j, 0, 0.45, 0, *SIZES["bench"])
    dots = line(*find_way(-5 + 0.3j, sofa.in_front(0.2), World(seats=(sofa, bench)).fixed_footprints).points)
    assert not any(seat.covers(dot, 0.25) for seat in (sofa, bench) for dot in dots) and np.abs(np.diff(dots)).sum() < 9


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
