"""The parts of the body that can be adapted, and which links and gestures belong to them."""

from collections.abc import Iterable
from functools import cache

import numpy as np

from maskmime.body import Body
from maskmime.control.spec import PARTS
from maskmime.geometry.rotations import Array
from maskmime.motion.captions.vocabulary import Gesture

PART_NAMES = ("left_arm", "right_arm", "arms", "left_leg", "right_leg", "legs", "torso")
LEGS = [PARTS.index("left_leg"), PARTS.index("right_leg")]
TORSO = PARTS.index("torso")


def chosen(body: Body, names: Iterable[str]) -> Array:
    """Which of `PARTS` these names cover [P]."""
    links = {link for name in names for link in body.parts[name]}
    return np.array([body.parts[part][0] in links for part in PARTS])


@cache
def part_links(body: Body) -> list[list[int]]:
    """For each of `PARTS`, its links. The first is the one by which it hangs from the rest."""
    return [body.indices(*body.parts[part]) for part in PARTS]


@cache
def _membership(body: Body) -> Array:
    return np.array([np.isin(range(len(body.names)), links) for links in part_links(body)])


def links_of(body: Body, parts: Array) -> Array:
    """The links [..., B] that adapting these parts [..., P] takes over. With both legs, the root is one of them."""
    links = np.asarray(parts @ _membership(body))
    links[..., 0] = parts[..., LEGS].all(-1)
    return links


@cache
def gesture_parts(body: Body, gesture: Gesture) -> Array:
    """The parts [P] without which a gesture cannot be done."""
    needs = {"whole": ["legs"], "upper": ["torso", "left_arm" if gesture.mirrored else "right_arm"]}
    return chosen(body, needs.get(gesture.part, [gesture.part]))


def about_root(positions: Array, facings: Array) -> Array:
    """Joints [T, B, 3] relative to the root, in the frame of its heading [T]."""
    offsets = positions - positions[:, :1]
    planar = (offsets[..., 0] + 1j * offsets[..., 1]) * np.exp(-1j * facings)[:, None]
    return np.stack([planar.real, planar.imag, offsets[..., 2]], -1)
