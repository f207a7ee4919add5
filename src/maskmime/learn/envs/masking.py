"""Structured masking: which of a clip's joints the controller is shown, and when. Masks are [frames, 3, B]."""

from typing import NamedTuple

import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.control.spec import HEIGHT, PLANAR, ROTATION, ROUTE_SLOTS, SLOTS
from maskmime.geometry.rotations import Array
from maskmime.learn.config import Masking

REPEAT = 0.98
"""The chance that a frame has the mask of the one before."""
GAP = 0.01
"""The chance that a gap begins, in which everything is hidden."""
FAR_POSE = 0.2
"""The chance that an episode has keyframes as well."""

_ENDS = ("pelvis", "head", "left_hand", "right_hand", "left_ankle", "right_ankle")
_LIMB_JOINTS = ("knee", "ankle", "foot", "elbow", "wrist", "hand")
_SHARES = {
    "full": 0.3,
    "vr": 0.22,
    "poses": 0.06,
    "random": 0.06,
    "keyframes": 0.03,
    "limb": 0.07,
    "named": 0.23,
    "route": 0.03,
}
_RANGE_SHARES = {"full": 0.72, "vr": 0.14, "poses": 0.14}
"""For a floor or acrobatic clip, of which a few joints say too little."""
_SPARSE = {"full": 0.3, "poses": 1.6, "named": 1.15}
"""Factors on those, for a controller that leaves whole bodies to its expert."""
_NAMED = {"pelvis": 0.08, "head": 0.08, "hands": 0.42, "feet": 0.42}


class Masks(NamedTuple):
    """Which joints have goals, in each frame of an episode."""

    lasting: Array
    """Goals that are seen at fixed times ahead."""
    keyframes: Array
    """Goals that are seen coming, with the time left."""
    route: Array
    """[3, B]: the joint that leads along a route, if one does."""
    slots: Array
    """Which of the controller's slots are filled at all; a live source knows little of the future."""


def blank(body: Body, frames: int) -> Masks:
    shape = 3, len(body.names)
    lasting, keyframes = np.zeros((2, frames, *shape), bool)
    return Masks(lasting, keyframes, np.zeros(shape, bool), np.ones(SLOTS, bool))


def random_joints(body: Body, rng: np.random.Generator) -> Array:
    """A few joints, most often the body's ends. Each gives its position, its rotation or both."""
    chance = np.full(len(body.names), rng.choice([0, 0.04, 0.3], p=[0.45, 0.4, 0.15]))
    chance[body.indices(*_ENDS)] = rng.uniform(0.15, 0.8)
    shown = rng.random(len(chance)) < chance
    shown[body.index(rng.choice(_ENDS))] = True
    kind = rng.choice(3, len(chance), p=[0.5, 0.4, 0.1])
    return np.asarray(np.stack([kind < 2, kind < 2, kind > 0]) & shown)


def structured(body: Body, frames: int, rng: np.random.Generator, *, long_gaps: bool) -> Array:
    """Random joints that change rarely, with gaps of 1 to 9 frames, four times as long if keyframes bridge them."""
    mask = np.empty((frames, 3, len(body.names)), bool)
    for change in (0, *np.flatnonzero(rng.random(frames) > REPEAT)):
        mask[change:] = random_joints(body, rng)
    for start in np.flatnonzero(rng.random(frames) < GAP):
        mask[start : start + rng.integers(1, 10) * (4 if long_gaps else 1)] = False
    return mask


def _keyframe_times(frames: int, rng: np.random.Generator) -> Array:
    spacing = np.full(frames // 8, CONTROL_HZ) if rng.random() < 0.65 else rng.integers(8, 60, frames // 8)
    times = spacing.cumsum()
    return np.asarray(times[times < frames])


def _papers_masks(body: Body, frames: int, rng: np.random.Generator, masking: Masking) -> Masks:
    """Random joints and nothing else, with far poses in some episodes."""
    masks = blank(body, frames)
    keyed = rng.random() < FAR_POSE
    if keyed:
        masks.keyframes[_keyframe_times(frames, rng)] = True
    if masking == "structured":
        masks.lasting[:] = structured(body, frames, rng, long_gaps=keyed)
    else:
        masks.lasting[:] = [random_joints(body, rng) for _ in range(frames)]
    return masks


def draw_masks(
    body: Body,
    frames: int,
    rng: np.random.Generator,
    vr_share: float = 0,
    masking: Masking = "mixed",
    *,
    is_range: bool = False,
) -> Masks:
    if masking not in ("mixed", "sparse"):
        return _papers_masks(body, frames, rng, masking)
    masks = blank(body, frames)
    shares = _RANGE_SHARES if is_range else _SHARES
    chances = np.array([share * (_SPARSE.get(kind, 1) if masking == "sparse" else 1) for kind, share in shares.items()])
    kind = "vr" if rng.random() < vr_share else rng.choice(list(shares), p=chances / chances.sum())
    if kind == "full":
        masks.lasting[:, : 3 if rng.random() < 0.9 else 2] = True
    elif kind in ("vr", "named"):
        name = "vr" if kind == "vr" else rng.choice(list(_NAMED), p=list(_NAMED.values()))
        masks.lasting[:] = body.mask_of(name)
        masks.route[PLANAR, 0] = name == "feet" and rng.random() < 0.85
    elif kind == "poses":
        masks.keyframes[_keyframe_times(frames, rng)] = True
    elif kind == "limb":
        # One joint of a limb, which no other kind shows alone.
        link = body.index(f"{rng.choice(['left', 'right'])}_{rng.choice(_LIMB_JOINTS)}")
        times = _keyframe_times(frames, rng) if rng.random() < 0.5 else slice(None)
        table = masks.lasting if isinstance(times, slice) else masks.keyframes
        table[times, : 2 + (rng.random() < 0.25), link] = True
        masks.route[PLANAR, 0] = rng.random() < 0.6
    elif kind == "route":
        masks.route[PLANAR, body.index(rng.choice(["pelvis", "head"]))] = True
        hands = rng.choice(body.indices(*body.joint_sets["hands"]), 2)
        masks.lasting[:, [[PLANAR], [HEIGHT]], hands] = True
        masks.lasting[:, ROTATION, hands] = rng.random() < 0.3
    else:
        keyed = kind == "keyframes" or rng.random() < FAR_POSE
        if keyed:
            for time in _keyframe_times(frames, rng):
                masks.keyframes[time] = random_joints(body, rng)
        if kind == "random":
            masks.lasting[:] = structured(body, frames, rng, long_gaps=keyed)
        elif rng.random() < 0.6:
            masks.route[PLANAR, 0] = True
    if kind in ("vr", "named", "random") and not masks.route.any() and rng.random() < 0.15:
        masks.slots[ROUTE_SLOTS] = False
    return masks
