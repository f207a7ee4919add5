"""Writes a motion as other producers would, with SciPy's rotations and none of the package's writers."""

from dataclasses import dataclass

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.spatial.transform import Rotation, RotationSpline

# Trunk below the chest's fork, neck and head, arm from the collar, and leg from the hip. "-" is a joint that is absent.
PRODUCERS = {
    "mixamo": (
        "mixamorig7:",
        "Hips Spine Spine1 Spine2",
        "Neck Head",
        "{S}Shoulder {S}Arm {S}ForeArm {S}Hand",
        "{S}UpLeg {S}Leg {S}Foot {S}ToeBase",
    ),
    "xsens": (
        "",
        "Hips Chest Chest2 Chest3 Chest4",
        "Neck Head",
        "{S}Collar {S}Shoulder {S}Elbow {S}Wrist",
        "{S}Hip {S}Knee {S}Ankle {S}Toe",
    ),
    "neuron": (
        "",
        "Hips Spine Spine1 Spine2 Spine3",
        "Neck Head",
        "{S}Shoulder {S}Arm {S}ForeArm {S}Hand",
        "{S}UpLeg {S}Leg {S}Foot -",
    ),
    "bandai": (
        "",
        "Hips Spine Chest",
        "Neck Head",
        "Shoulder_{L} UpperArm_{L} LowerArm_{L} Hand_{L}",
        "UpperLeg_{L} LowerLeg_{L} Foot_{L} Toes_{L}",
    ),
    "mocopi": (
        "",
        "root torso_1 torso_2 torso_3 torso_4 torso_5 torso_6 torso_7",
        "neck_1 neck_2 head",
        "{l}_shoulder {l}_up_arm {l}_low_arm {l}_hand",
        "{l}_up_leg {l}_low_leg {l}_foot {l}_toes",
    ),
    "daz": (
        "",
        "hip abdomen chest",
        "neck head",
        "{l}Collar {l}Shldr {l}ForeArm {l}Hand",
        "{l}Thigh {l}Shin {l}Foot -",
    ),
    "biped": (
        "Bip01 ",
        "Pelvis Spine Spine1",
        "Neck Head",
        "{L}~Clavicle {L}~UpperArm {L}~Forearm {L}~Hand",
        "{L}~Thigh {L}~Calf {L}~Foot {L}~Toe0",
    ),
    "japanese": ("", "腰 上半身 胸", "首 頭", "- {J}腕 {J}ひじ {J}手首", "{J}足 {J}ひざ {J}足首 {J}つま先"),
}
Y_UP = np.eye(3)[[1, 2, 0]]
Z_UP = np.array([[0, 1, 0], [-1, 0, 0], [0, 0, 1]])


@dataclass
class Joint:
    name: str
    parent: int
    link: str
    """Which of our links it turns with."""
    at: np.ndarray
    """In the T-pose, in our axes."""


def build(body, producer="mixamo", *, twist=False, fingers=False):
    prefix, trunk, neck, arm, leg = PRODUCERS[producer]
    joints, at = [], dict(zip(body.names, body.t_pose, strict=True))

    def add(name, parent, link, place):
        joints.append(Joint(name and prefix + name.replace("~", " "), parent, link, np.array(place)))
        return len(joints) - 1

    top = add(trunk.split()[0], -1, "pelvis", at["pelvis"] + [0, 0, 0.015])
    spine = trunk.split()[1:]
    for name, share in zip(spine, np.linspace(0, 1, len(spine)), strict=True):
        top = add(name, top, f"spine{1 + round(2 * share)}", at["spine1"] + share * (at["spine3"] - at["spine1"]))
    joint, names = top, neck.split()
    for name, share in zip(names, np.linspace(0, 1, len(names)), strict=True):
        joint = add(name, joint, "head" if share == 1 else "neck", at["neck"] + share * (at["head"] - at["neck"]))
    add("", joint, "head", at["head"] + [0, 0, 0.18])
    for side, sign in (("left", 1), ("right", -1)):
        words = {"S": side.title(), "L": side[0].upper(), "l": side[0], "J": "左右"[sign < 0]}
        for joint, names, roles in ((top, arm, "collar shoulder elbow wrist"), (0, leg, "hip knee ankle foot")):
            for name, role in zip(names.format(**words).split(), roles.split(), strict=True):
                if twist and role in ("elbow", "wrist", "knee"):
                    joint = add(f"{name}B", joint, joints[joint].link, (joints[joint].at + at[f"{side}_{role}"]) / 2)
                if name != "-":
                    joint = add(name, joint, f"{side}_{role}", at[f"{side}_{role}"])
            link, place = joints[joint].link, joints[joint].at
            tips = {"wrist": [0, 0.15 * sign, 0], "ankle": [0.18, 0, -0.07], "foot": [0.06, 0, 0]}
            for finger in range(3 * (fingers and "wrist" in link)):
                base = place + np.array([0.02 - 0.02 * finger, 0.08 * sign, 0])
                add("", add(f"Finger{side}{finger}", joint, link, base), link, base + np.array([0, 0.05 * sign, 0]))
            add("", joint, link, place + tips[link.partition("_")[2]])
    return joints


def write(
    path,
    body,
    take,
    joints,
    *,
    unit=0.01,
    axes=Y_UP,
    order="ZXY",
    six=False,
    fps=30,
    rest="t",
    t_pose=False,
    ground_node=False,
    shift=(0, 0, 0),
):
    times = np.arange(len(take.qpos)) / 30
    new = np.arange(round(times[-1] * fps) + 1) / fps
    world = {
        name: RotationSpline(times, Rotation.from_quat(take.body_quat[:, link], scalar_first=True))(new).as_matrix()
        for link, name in enumerate(body.names)
    }
    root = CubicSpline(times, take.body_pos[:, 0])(new) + world["pelvis"] @ (joints[0].at - body.t_pose[0]) + shift
    if t_pose:
        world = {name: np.concatenate([np.eye(3)[None], frames]) for name, frames in world.items()}
        root = np.concatenate([root[:1], root])

    def bind(index):
        """The joint's rotation in the T-pose, which is zero only if the T-pose is the rest pose."""
        joint = joints[index]
        if rest == "a" and joint.link.endswith(("shoulder", "elbow", "wrist")):
            return Rotation.from_euler("x", 45 * np.sign(joint.at[1]), degrees=True).as_matrix()
        child = next((other for other in joints if other.parent == index), None)
        if rest == "none" and child:
            return Rotation.align_vectors(child.at - joint.at, axes[0])[0].as_matrix()
        return np.eye(3)

    lines, columns = ["HIERARCHY"], []
    rotations = " ".join(f"{axis}rotation" for axis in order)

    def emit(index):
        joint = joints[index]
        offset = (
            np.zeros(3) if index == 0 else axes @ bind(joint.parent).T @ (joint.at - joints[joint.parent].at) / unit
        )
        keyword = f"{'JOINT' if index or ground_node else 'ROOT'} {joint.name}" if joint.name else "End Site"
        lines.extend([keyword, "{", "OFFSET " + " ".join(f"{value:.6f}" for value in offset)])
        if joint.name:
            moves = six or index == 0
            lines.append(f"CHANNELS {3 + 3 * moves} {'Xposition Yposition Zposition ' * moves}{rotations}")
            if moves:
                columns.append(np.tile(offset, (len(root), 1)) if index else root @ axes.T / unit)
            local = world[joint.link] @ bind(index)
            if index:
                local = (world[joints[joint.parent].link] @ bind(joint.parent)).swapaxes(1, 2) @ local
            if "Finger" in joint.name:
                local = local @ Rotation.from_euler("x", 0.4 * np.sin(np.arange(len(root)) / 9)[:, None]).as_matrix()
            columns.append(
                Rotation.from_matrix(axes @ local @ axes.T).as_euler(order, degrees=True, suppress_warnings=True)
            )
        for child in (child for child, other in enumerate(joints) if other.parent == index):
            emit(child)
        lines.append("}")

    lines += ["ROOT joint_Root", "{", "OFFSET 0 0 0", "CHANNELS 0"] * ground_node
    emit(0)
    lines += [*"}" * ground_node, "MOTION", f"Frames: {len(root)}", f"Frame Time: {1 / fps:.7f}"]
    np.savetxt(path, np.hstack(columns), "%.6f", header="\n".join(lines), comments="", encoding="utf-8")
    return path
