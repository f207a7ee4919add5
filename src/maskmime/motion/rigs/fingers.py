"""Finds a hand's fingers, and poses them. Our body has none, so they are relaxed, or else move as a source's do."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from maskmime.geometry.rotations import Array, cross, frame_from, inverse, norm, rotvec_to_matrix, unit
from maskmime.motion.rigs.anatomy import is_tip, words
from maskmime.motion.rigs.limbs import shortest_arc

_FINGER_WORDS = "thumb", "index", "middle", "ring", "pinky", "little", "finger"
_PALM_WORDS = "metacarpal", "palm", "inhand", "carpal"
_JOINTS = 3
_FULL_HAND = 3
"""So many chains from one wrist are fingers, whatever they are called."""
_PALM_SHARE = 0.55
"""A joint nearer to the wrist than this share of the next one's distance is in the palm."""
_THUMB_SHARE = 0.8
_RELAXED_INDEX = np.radians([14, 24, 12])
_RELAXED_LITTLE = np.radians([28, 36, 18])
_RELAXED_THUMB = np.radians([8, 12, 14])


class Finger(NamedTuple):
    """Up to three joints from the knuckle on, and the directions [joints, 3] of their bones at rest."""

    joints: list[int]
    directions: Array


@dataclass(frozen=True)
class Hand:
    """The fingers of one hand."""

    wrist: int
    thumb: Finger | None
    fingers: tuple[Finger, ...]
    """From the thumb's side."""
    knuckles: Array
    """[fingers, 3], from the wrist, at rest."""

    @property
    def axes(self) -> Array | None:
        """Columns along the hand and towards its thumb's side, if it has the fingers to show those."""
        if len(self.fingers) < 2 or not self.thumb:
            return None
        return frame_from(self.knuckles.mean(0), self.knuckles[0] - self.knuckles[-1])


def _chains(parents: Mapping[int, int], wrist: int) -> list[list[int]]:
    """The unbranched ends of the tree below a wrist."""
    children: dict[int, list[int]] = {wrist: []}
    for joint, parent in parents.items():
        if parent in children:
            children[parent].append(joint)
            children[joint] = []
    chains = [[joint] for joint, below in children.items() if not below and joint != wrist]
    for chain in chains:
        while (parent := parents[chain[0]]) != wrist and len(children[parent]) == 1:
            chain.insert(0, parent)
    return chains


def find_hand(names: Sequence[str], parents: Mapping[int, int], rest: Array, wrist: int) -> Hand:
    def is_called(joint: int, kinds: Sequence[str]) -> bool:
        return any(kind in "".join(words(names[joint])) for kind in kinds)

    def distance(joint: int) -> float:
        return float(norm(rest[joint] - rest[wrist]))

    def finger(chain: list[int]) -> Finger:
        joints = [joint for joint in chain[:_JOINTS] if not is_tip(names[joint])]
        steps = unit(np.diff(rest[[*[wrist] * (len(chain) == 1), *chain]], axis=0))
        return Finger(joints, steps[np.arange(len(joints)).clip(max=len(steps) - 1)])

    chains = [chain for chain in _chains(parents, wrist) if not is_tip(names[chain[0]])]
    long = [chain for chain in chains if len(chain) > 1]
    named = [chain for chain in chains if any(is_called(joint, _FINGER_WORDS) for joint in chain)]
    chains = long if len(long) >= max(_FULL_HAND, len(named)) else named
    thumb = next((chain for chain in chains if any(is_called(joint, ["thumb"]) for joint in chain)), None)
    if not thumb and len(chains) >= _FULL_HAND:
        ends = [distance(chain[1:_JOINTS][-1]) if len(chain) > 1 else distance(chain[0]) for chain in chains]
        thumb = chains[np.argmin(ends)] if min(ends) < (1 + _THUMB_SHARE) / 2 * np.median(ends) else None
    others = []
    for chain in (chain for chain in chains if chain is not thumb):
        in_palm = len(chain) > _JOINTS and distance(chain[0]) < _PALM_SHARE * distance(chain[1])
        others.append(chain[1:] if len(chain) > 1 and (in_palm or is_called(chain[0], _PALM_WORDS)) else chain)
    if thumb:
        others.sort(key=lambda chain: float(norm(rest[chain[0]] - rest[thumb[-1]])))
    knuckles = rest[[chain[0] for chain in others]] - rest[wrist]
    return Hand(wrist, finger(thumb) if thumb else None, tuple(map(finger, others)), knuckles)


def relaxed(hand: Hand, palm: Array, curl: Array) -> dict[int, Array]:
    """Each joint's turn from rest within the hand [T, 3, 3]. `palm` is the way that the palm faces at rest.

    The fingers are as far curled as a resting hand's where `curl` [T] is 1, and flat where it is 0.
    """
    turns = {}
    for finger, share in zip(hand.fingers, np.linspace(0, 1, len(hand.fingers)), strict=True):
        axis = unit(cross(unit(hand.knuckles.mean(0)), palm))
        wanted = np.cumsum(_RELAXED_INDEX + share * (_RELAXED_LITTLE - _RELAXED_INDEX))
        bent = np.unwrap(np.arctan2(finger.directions @ palm, finger.directions @ cross(palm, axis)))
        for joint, angle, at_rest in zip(finger.joints, wanted, bent, strict=False):
            turns[joint] = rotvec_to_matrix((curl * angle - at_rest)[:, None] * axis)
    if hand.thumb and hand.fingers:
        axis = unit(cross(hand.thumb.directions[0], unit(hand.knuckles[-1]) + palm / 2))
        for joint, angle in zip(hand.thumb.joints, np.cumsum(_RELAXED_THUMB), strict=False):
            turns[joint] = rotvec_to_matrix((curl * angle)[:, None] * axis)
    return turns


def copied(hand: Hand, source: Hand, source_turns: Mapping[int, Array]) -> dict[int, Array]:
    """As `relaxed`, with the bones pointing within the hand as a source's do, whose turns in the world are given."""
    assert hand.axes is not None and source.axes is not None and hand.thumb and source.thumb
    across = hand.axes @ source.axes.T
    nearest = np.rint(np.linspace(0, len(source.fingers) - 1, len(hand.fingers))).astype(int)
    pairs = [(hand.thumb, source.thumb), *zip(hand.fingers, (source.fingers[index] for index in nearest), strict=True)]
    turns = {}
    for finger, model in pairs:
        for place, (joint, direction) in enumerate(zip(*finger, strict=True)):
            own = min(place, len(model.joints) - 1)
            within = across @ inverse(source_turns[source.wrist]) @ source_turns[model.joints[own]] @ across.T
            turns[joint] = within @ shortest_arc(direction, across @ model.directions[own])
    return turns
