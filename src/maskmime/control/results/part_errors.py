"""How closely adapted parts kept to their targets, and when the other goals can be held to account."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.control.commands.base import AdaptCommand
from maskmime.control.parts import about_root, links_of, part_links
from maskmime.control.spec import BLEND_FRAMES, PARTS
from maskmime.geometry.rotations import Array, heading, norm

_RECOVERY = CONTROL_HZ
"""Frames that a part is given, once blended out, to get back to its other goals."""


class PartErrors(NamedTuple):
    """Mean distances from the targets in the heading frame, in metres."""

    tracking: float
    """Of the parts' joints, relative to the pelvis."""
    pose: float
    """Of their other joints, relative to each part's first."""
    tip: float
    """Of each part's last joint, relative to the pelvis."""


def part_gaps(body: Body, positions: Array, facings: Array, targets: Array, parts: Array) -> PartErrors:
    """From the character's joints [T, B, 3] and heading [T], its target poses [T, nq] and the parts scored [T, P]."""
    wanted, rotations = body.kinematics(targets)
    misses = about_root(positions, facings) - about_root(wanted, heading(rotations[:, 0]))
    limbs = [misses[parts[:, part]][:, links] for part, links in enumerate(part_links(body))]
    measures = ((limb, limb[:, 1:] - limb[:, :1], limb[:, -1]) for limb in limbs)
    return PartErrors(
        *(float(np.concatenate([norm(one).ravel() for one in own]).mean()) for own in zip(*measures, strict=True))
    )


def streamed_gaps(body: Body, cue: AdaptCommand, positions: Array, facings: Array) -> PartErrors | None:
    """Over the frames of a whole take in which the goal's parts were wholly blended in, if there were any."""
    if not (frames := list(cue.streamed)):
        return None
    parts, targets = (np.array(rows) for rows in zip(*cue.streamed.values(), strict=True))
    return part_gaps(body, positions[frames], facings[frames], targets, parts)


def free_of_adapting(body: Body, cues: Sequence[AdaptCommand], frames: int) -> Array:
    """[T, B]: which joints are left to the other goals in each frame."""
    parts = np.zeros((frames, len(PARTS)), bool)
    for cue in cues:
        parts[cue.start + 1 : cue.end + BLEND_FRAMES + _RECOVERY] |= cue.chosen
    return ~links_of(body, parts)
