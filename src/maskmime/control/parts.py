"""The parts of the body that can be adapted, their links and gestures, and how far they are from a target."""

from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

import numpy as np

from maskmime.body import Body
from maskmime.control.spec import PARTS
from maskmime.geometry.frames import to_heading_frame
from maskmime.geometry.rotations import Array, heading, norm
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


class PartErrors(NamedTuple):
    """Adapted parts' mean distances from their targets in the heading frame, in metres."""

    tracking: float
    """Of the parts' joints, relative to the pelvis."""
    pose: float
    """Of their other joints, relative to each part's first."""
    tip: float
    """Of each part's last joint, relative to the pelvis."""


def pose_offsets(body: Body, positions: Array, facings: Array, targets: Array) -> Array:
    """From the joints of target poses [T, nq] to a character's [T, B, 3], each about its own root and heading."""
    wanted, rotations = body.kinematics(targets)
    wanted = to_heading_frame(wanted, wanted[:, 0], heading(rotations[:, 0]))
    return np.asarray(to_heading_frame(positions, positions[:, 0], facings) - wanted)


def part_errors(body: Body, positions: Array, facings: Array, targets: Array, parts: Array) -> PartErrors:
    """Of what `pose_offsets` takes, over the parts [T, P]."""
    offsets = pose_offsets(body, positions, facings, targets)
    limbs = [offsets[parts[:, part]][:, links] for part, links in enumerate(part_links(body))]
    measures = ((limb, limb[:, 1:] - limb[:, :1], limb[:, -1]) for limb in limbs)
    return PartErrors(
        *(float(np.concatenate([norm(one).ravel() for one in own]).mean()) for own in zip(*measures, strict=True))
    )
