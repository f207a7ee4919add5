"""Finds joint centres among labelled points: the centres themselves, or markers on the skin."""

import re
from collections.abc import Collection, Mapping

import numpy as np

from maskmime.errors import InputError
from maskmime.geometry.rotations import Array, about_axis, cross, frame_from, norm, rotate, unit

LIMBS = (("hip", "knee", "ankle"), ("shoulder", "elbow", "wrist"))
_SIDES = {"left": 1, "right": -1}

_SIDED = {
    # Joint centres, as SMPL, Mixamo-style rigs and Vicon's models name them.
    "hip": "hip upleg upperleg thigh hjc fep",
    "knee": "knee leg lowerleg shin calf kjc feo",
    "ankle": "ankle ajc tio",
    "foot": "foot",
    "toes": "toebase toes ball footindex bigtoe",
    "collar": "collar clavicle",
    "shoulder": "shoulder shldr sjc hup",
    "arm": "arm upperarm",
    "elbow": "elbow forearm lowerarm ejc huo",
    "wrist": "wrist wjc rao",
    "hand": "hand",
    # Markers of Plug-in Gait, CMU, Motive's Baseline and Qualisys's sets.
    "front_waist": "asi asis fwt waistfront ias",
    "back_waist": "psi psis bwt waistback ips",
    "outer_knee": "kne kneeout fle",
    "inner_knee": "knm kni mkne kneein fme",
    "outer_ankle": "ank ankleout fal",
    "inner_ankle": "med mank anklein tam",
    "heel": "hee heel hel fcc",
    "toe": "toe toetip toein fm2 mt1",
    "acromion": "sho shouldertop sae",
    "outer_elbow": "elb elbowout hle",
    "inner_elbow": "elm ielb melb elbowin hme",
    "thumb_wrist": "wra iwr wristin rsp",
    "little_wrist": "wrb owr wristout usp",
    "wrist_marker": "wri wr",
    "knuckle": "fin handout hm2",
    "front_head": "fhd",
    "back_head": "bhd",
}
_CENTRAL = {
    "pelvis": "pelvis hips",
    "spine1": "spine1",
    "spine2": "spine2",
    "spine3": "spine3",
    "neck": "neck",
    "head": "head",
    "sacrum": "sacr sacrum",
}
_NAMES = {spelling: name for name, spellings in _CENTRAL.items() for spelling in spellings.split()} | {
    spelling: f"{side}_{name}"
    for name, words in _SIDED.items()
    for word in words.split()
    for side in _SIDES
    for mark in (side, side[0])
    for spelling in (mark + word, word + mark, word.replace("waist", f"waist{mark}", 1) if "waist" in word else "")
    if spelling
}
_CENTRES = (
    "pelvis", "neck", "head",
    *(f"{side}_{joint}" for side in _SIDES for joint in (*LIMBS[0], *LIMBS[1], "foot", "heel", "collar", "hand")),
)  # fmt: skip

_HIP_FROM_WAIST = np.array([-0.19, 0.36, -0.30])
"""Forward, outward and up from between the front waist markers, in their distance (Bell, Pedersen and Brand, 1990)."""
_WAIST_PITCH = np.radians(8)
"""How far the line from the back waist markers to the front ones dips in someone who stands."""
# In leg lengths: from a marker to the joint beneath it, and from the hips to the small of the back.
_KNEE_DEPTH, _ANKLE_DEPTH, _SHOULDER_DEPTH, _SKULL_DEPTH, _WAIST_HEIGHT = 0.07, 0.05, 0.06, 0.12, 0.24


def split_label(label: str) -> tuple[str, str]:
    """The performer's prefix, and our name for the point, which is empty if it is of no use."""
    label = label.strip()[:100]
    for start in (0, *(match.end() for match in re.finditer(r"[:_ .]", label))):
        if name := _NAMES.get(re.sub(r"[\W_]", "", label[start:]).lower()):
            return label[:start].strip(":_ ."), name
    return "", ""


def _by_our_names(points: Mapping[str, Array]) -> dict[str, Array]:
    """Where there is no "ankle" or "wrist", a rig's "foot" and "hand" are those, and its "shoulder" is the collar."""
    at = dict(points)
    for side in _SIDES:
        for theirs, ours, displaced in (("foot", "ankle", ""), ("hand", "wrist", ""), ("arm", "shoulder", "collar")):
            if f"{side}_{theirs}" in at and (displaced or f"{side}_{ours}" not in at):
                if f"{side}_{ours}" in at:
                    at[f"{side}_{displaced}"] = at[f"{side}_{ours}"]
                at[f"{side}_{ours}"] = at.pop(f"{side}_{theirs}")
        if toes := next((name for name in (f"{side}_toes", f"{side}_toe") if name in at), None):
            at.setdefault(f"{side}_foot", at[toes])
    return at


def _mean(at: Mapping[str, Array], names: Collection[str]) -> Array | None:
    found = [at[name] for name in names if name in at]
    return np.mean(found, 0) if found else None


def _add_hips(at: dict[str, Array]) -> Array | None:
    """Place the hips by the waist markers, and give the pelvis's axes [T, 3, 3]."""
    both = [f"{side}_back_waist" for side in _SIDES]
    back = _mean(at, both if set(both) <= set(at) else ["sacrum"])
    if back is None or not {"left_front_waist", "right_front_waist"} <= set(at):
        return None
    across = at["left_front_waist"] - at["right_front_waist"]
    front = at["right_front_waist"] + across / 2
    axes = frame_from(across, back - front)[..., [1, 0, 2]] * [-1, 1, 1]
    for side, sign in _SIDES.items():
        at.setdefault(f"{side}_hip", front + np.median(norm(across)) * rotate(axes, _HIP_FROM_WAIST * [1, sign, 1]))
    return np.asarray(axes @ about_axis(1, -_WAIST_PITCH))


def _add_leg(at: dict[str, Array], side: str) -> None:
    """A lone marker lies outside its joint, along the axis that the knee bends about."""
    hip, knee, ankle, toes = (at.get(f"{side}_{name}") for name in ("hip", "outer_knee", "outer_ankle", "foot"))
    if hip is None or knee is None or ankle is None or not {"left_hip", "right_hip"} <= set(at):
        return
    length = np.median(norm(knee - hip) + norm(ankle - knee))
    left = unit(at["left_hip"] - at["right_hip"])
    if toes is not None and f"{side}_heel" in at:
        left = left + 2 * cross(unit(knee - ankle), unit(toes - at[f"{side}_heel"]))
    inward = -_SIDES[side] * frame_from(knee - ankle, left)[..., 1]
    for joint, outer, depth in (("knee", knee, _KNEE_DEPTH), ("ankle", ankle, _ANKLE_DEPTH)):
        inner = at.get(f"{side}_inner_{joint}")
        at.setdefault(f"{side}_{joint}", outer + depth * length * inward if inner is None else (outer + inner) / 2)


def _add_upper_body(at: dict[str, Array], pelvis: Array | None) -> None:
    if not {f"{side}_{joint}" for side in _SIDES for joint in LIMBS[0]} <= set(at):
        return
    hips = (at["left_hip"] + at["right_hip"]) / 2
    length = np.median(norm(np.diff([at[f"left_{joint}"] for joint in LIMBS[0]], axis=0)).sum(0))
    if pelvis is not None:
        at["spine1"] = hips + _WAIST_HEIGHT * length * pelvis[..., 2]
    top = _mean(at, [f"{side}_acromion" for side in _SIDES])
    for side in _SIDES:
        if top is not None and f"{side}_acromion" in at:
            at.setdefault(f"{side}_shoulder", at[f"{side}_acromion"] - _SHOULDER_DEPTH * length * unit(top - hips))
        for joint, markers in (
            ("elbow", ("outer_elbow", "inner_elbow")),
            ("wrist", ("thumb_wrist", "little_wrist", "wrist_marker")),
            ("hand", ("knuckle",)),
        ):
            if (centre := _mean(at, [f"{side}_{marker}" for marker in markers])) is not None:
                at.setdefault(f"{side}_{joint}", centre)
    band = [at.get(f"{side}_{end}_head") for side in _SIDES for end in ("front", "back")]
    if len(corners := [corner for corner in band if corner is not None]) == len(band):
        left_front, left_back, right_front, right_back = corners
        forward = left_front + right_front - left_back - right_back
        axes = frame_from(forward, left_front + left_back - right_front - right_back)
        at.setdefault("head", np.mean(corners, 0) - _SKULL_DEPTH * length * axes[..., 2])
        at["face"] = at["head"] + forward


def joint_centres(points: Mapping[str, Array]) -> dict[str, Array]:
    """Positions [T, 3] by our links' names, from points under the names that `split_label` gives."""
    at = _by_our_names(points)
    # Rigs number their spines from anywhere; only SMPL's three are known.
    if not {"spine1", "spine2", "spine3"} <= set(at):
        at = {name: point for name, point in at.items() if not name.startswith("spine")}
    pelvis = _add_hips(at)
    for side in _SIDES:
        _add_leg(at, side)
    _add_upper_body(at, pelvis)
    if missing := [
        name for limb in LIMBS for joint in limb for side in _SIDES if (name := f"{side}_{joint}") not in at
    ]:
        raise InputError(
            f"no labelled points place the {', '.join(missing)}; label joint centres by those names, or markers as "
            "Plug-in Gait does (LASI, LPSI, LKNE, LANK, LSHO, LELB, LWRA...)"
        )
    return {name: point for name, point in at.items() if name in _CENTRES or name.startswith(("spine", "face"))}
