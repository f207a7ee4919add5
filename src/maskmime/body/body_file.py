"""Reads a body file: a robot's MJCF, which of its links play which joints, two poses, and gains."""

from collections.abc import Mapping
from functools import cache, lru_cache, partial
from importlib.util import find_spec
from pathlib import Path

import mujoco
import numpy as np

from maskmime.body import mechanics
from maskmime.body.humanoid import humanoid
from maskmime.body.linkage import Linkage
from maskmime.body.mechanics import Marker
from maskmime.body.model import Body
from maskmime.body.robot import Hinges, Robot
from maskmime.body.roles import MIRROR, find_markers, hangs_from
from maskmime.body.specs import to_sections
from maskmime.document import Node, plain, read_document
from maskmime.errors import InputError
from maskmime.files import MEGABYTE, require_file
from maskmime.geometry.rotations import Array

FORMAT_VERSION = 1
ROBOTS = ("g1", "h1")
MAX_HINGES = 100
MAX_LINKS = 200
MAX_MJCF_BYTES = 16 * MEGABYTE
EXTRA = "install maskmime with its extra, as 'maskmime[robots]'"
_KEYS = ("format_version", "name", "mjcf", "menagerie", "parts", "t_pose", "standing", "gains")

BodySource = str | Path


def load_body(source: BodySource) -> Body:
    """The humanoid or one of `ROBOTS` by name, or a body file."""
    if (name := str(source).lower()) == "humanoid":
        return humanoid()
    path = Path(__file__).with_name(f"{name}.yaml") if name in ROBOTS else Path(source)
    if path.suffix.lower() not in (".yaml", ".yml"):
        raise InputError(f"unknown body {str(source)!r}; name humanoid, {', '.join(ROBOTS)} or a body file, .yaml")
    require_file(path, MEGABYTE)
    return _read(path.resolve(), path.stat().st_mtime_ns, path)


def _menagerie_file(node: Node) -> Path:
    if not find_spec("mujoco_menagerie"):
        node.fail(f"needs mujoco-menagerie; {EXTRA}")
    import mujoco_menagerie

    try:
        entry = mujoco_menagerie.get(node.text())
        return Path(entry.xml(entry.default_model))
    except (mujoco_menagerie.MenagerieError, OSError) as error:
        node.fail(f"cannot be had ({error}); with no network, set MENAGERIE_ROOT to a copy of MuJoCo Menagerie")


def _load_model(root: Node, fields: Mapping[str, Node], folder: Path) -> mujoco.MjModel:
    if ("mjcf" in fields) == ("menagerie" in fields):
        root.fail("needs either 'mjcf', a file, or 'menagerie', the name of a model there")
    node = fields.get("mjcf") or fields["menagerie"]
    path = folder / node.text() if "mjcf" in fields else _menagerie_file(node)
    if path.suffix.lower() != ".xml":
        node.fail(f"{path}: must be an MJCF file, .xml")
    try:
        require_file(path, MAX_MJCF_BYTES)
        model = mujoco.MjModel.from_xml_path(str(path))
    except (InputError, ValueError, mujoco.FatalError) as error:
        node.fail(f"{path} cannot be loaded: {' '.join(str(error).split())[:300]}")
    kinds = model.jnt_type.tolist()
    if len(kinds) > 1 + MAX_HINGES or model.nbody > MAX_LINKS:
        node.fail(f"past the limits of {MAX_HINGES} hinges and {MAX_LINKS} links")
    free, hinge = int(mujoco.mjtJoint.mjJNT_FREE), int(mujoco.mjtJoint.mjJNT_HINGE)
    if kinds[:1] != [free] or set(kinds[1:]) != {hinge} or len(set(model.body_rootid[model.jnt_bodyid])) > 1:
        node.fail("must hold one robot, with a free joint at its root and only hinges below it")
    if model.neq or model.ntendon:
        node.fail("has equality constraints or tendons, which cannot be simulated here; use a model without them")
    if not all(model.joint(joint).name for joint in range(1, model.njnt)):
        node.fail("has a hinge with no name; name them all")
    return model


def _by_hinge(node: Node, names: tuple[str, ...]) -> list[Node | None]:
    """For each hinge, the entry with the longest key that is a part of its name."""
    entries = node.value if isinstance(node.value, dict) else node.fields(["parts of the hinges' names"])
    for key, entry in entries.items():
        if not any(key in plain(name) for name in names):
            entry.fail(f"is in the name of no hinge; they are {', '.join(names)}")
    keys = (max((key for key in entries if key in plain(name)), key=len, default=None) for name in names)
    return [None if key is None else entries[key] for key in keys]


def _pose(model: mujoco.MjModel, node: Node | None, names: tuple[str, ...], ranges: Array) -> Array:
    angles = model.qpos0[7:].clip(*ranges.T)
    for hinge, entry in enumerate(_by_hinge(node, names) if node else ()):
        if entry:
            angles[hinge] = np.radians(entry.number(*np.degrees(ranges[hinge]).round(1)))
    return np.asarray(angles)


def _gains(model: mujoco.MjModel, node: Node, names: tuple[str, ...]) -> Array:
    """[3, U]: kp, kd and the greatest torque."""
    rows = []
    for hinge, (name, entry) in enumerate(zip(names, _by_hinge(node, names), strict=True)):
        if not entry:
            node.fail(f"has none for {name}; add an entry such as '{name}: {{kp: 100, kd: 5}}'")
        fields = entry.fields(("kp", "kd", "torque"), ("kp", "kd"))
        torque = fields["torque"].number(0.01, 1e5) if "torque" in fields else mechanics.stated_torque(model, hinge + 1)
        if not 0 < torque < np.inf:
            entry.fail(f"needs a 'torque' in N m, since the MJCF sets no limit for {name}")
        rows.append((fields["kp"].number(0.1, 1e5), fields["kd"].number(0.001, 1e4), torque))
    return np.transpose(rows)


def _linkage(model: mujoco.MjModel, posed: mujoco.MjData, markers: list[Marker]) -> Linkage:
    """Segment i is what joint i turns."""
    segment_of = (model.body_jntadr + model.body_jntnum - 1)[model.body_weldid]
    own = [link for link in range(model.nbody) if hangs_from(model, link, markers[0].body)]
    masses = np.zeros(model.njnt)
    moments = np.zeros((model.njnt, 3))
    np.add.at(masses, segment_of[own], model.body_mass[own])
    np.add.at(moments, segment_of[own], model.body_mass[own, None] * posed.xipos[own])
    parents = -1, *model.dof_jntid[model.dof_parentid[6:]].tolist()
    carriers = [int(segment_of[marker.body]) for marker in markers]
    places = [marker.place for marker in markers]
    return Linkage(
        parents, posed.xanchor.copy(), masses, moments / (masses[:, None] + 1e-12), carriers, np.array(places)
    )


def _owners(frame: Linkage) -> Array:
    """For each segment, the first named link that it turns; or failing that, the last that carries it."""
    turns = frame.ancestry[frame.carriers].T
    carried = frame.ancestry[:, frame.carriers]
    return np.asarray(np.where(turns.any(1), turns.argmax(1), (carried * np.add(frame.carriers, 1)).argmax(1)))


def _twins(node: Node, names: tuple[str, ...], links: Array, axes: Array) -> tuple[Array, Array]:
    twins = np.arange(len(names))
    mirror_map = humanoid().mirror_map
    for link in set(links.tolist()):
        own, others = np.flatnonzero(links == link), np.flatnonzero(links == mirror_map[link])
        if len(own) != len(others):
            node.fail(f"{names[own[0]]} has no twin on the other side; the robot must be symmetric")
        twins[own] = others
    signs = (axes * -MIRROR * axes[twins]).sum(1)
    if np.abs(signs).min() < 0.98:
        node.fail(f"the axis of {names[np.abs(signs).argmin()]} does not mirror its twin's in the t_pose")
    return twins, np.sign(signs)


@lru_cache(maxsize=8)
def _read(resolved: Path, modified: int, path: Path) -> Robot:
    root = read_document(path)
    figure = humanoid()
    root.check_version(FORMAT_VERSION)
    fields = root.fields(_KEYS, ("parts", "gains"))
    model = _load_model(root, fields, path.parent)
    names = tuple(model.joint(joint).name for joint in range(1, model.njnt))
    ranges = np.where(model.jnt_limited[1:, None], model.jnt_range[1:], (-100, 100))
    t_pose, at_ease = (_pose(model, fields.get(key), names, ranges) for key in ("t_pose", "standing"))
    posed = mujoco.MjData(model)
    posed.qpos[:] = 0, 0, 0, 1, 0, 0, 0, *t_pose
    mujoco.mj_kinematics(model, posed)
    markers, soles = find_markers(model, posed, fields["parts"])
    frame = _linkage(model, posed, list(markers.values()))
    axes = posed.xaxis[1:].copy()
    owners = _owners(frame)
    links = owners[1:]
    gains = _gains(model, fields["gains"], names)
    twins, signs = _twins(fields["parts"], names, links, axes)
    if np.abs(t_pose[twins] * signs - t_pose).max() > 0.02:
        fields.get("t_pose", root).fail(
            "the t_pose must be alike on both sides, with mirrored hinges at mirrored angles"
        )
    welded = (model.body_jntadr + model.body_jntnum - 1)[model.body_weldid]
    drawn = {link: int(owners[welded[link]]) for link in range(model.nbody) if model.body_weldid[link]}
    links_xml, drives_xml = to_sections(mechanics.robot_spec(model, posed, markers, gains))
    robot = Robot(
        name=fields["name"].label()[:40] if "name" in fields else path.stem,
        links_xml=links_xml,
        drives_xml=drives_xml,
        joint_sets=figure.joint_sets,
        parts=figure.parts,
        rig_names=figure.rig_names,
        soles={name: soles[name] for name in figure.soles},
        standing=np.array([0, 0, -10, 1, 0, 0, 0, *at_ease]),
        lying=np.array([0, 0, -10, *figure.lying[3:7], *at_ease]),
        crouch=np.array([*figure.crouch[:3], *(figure.crouch.reshape(-1, 3)[links] * axes).sum(1)]),
        authority=figure.authority[3 * (links - 1).clip(min=0)],
        damping_time=gains[1] / gains[0],
        frame=frame,
        hinges=Hinges(names, axes, t_pose, ranges, links, twins, signs),
        looks=cache(partial(mechanics.shells, model, posed, drawn, frame.places)),
    )
    robot.standing[2] -= robot.sole_points(robot.standing)[:, 2].min()
    robot.lying[2] = 0.13 * robot.scale
    return robot
