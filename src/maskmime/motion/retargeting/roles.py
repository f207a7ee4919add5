"""Finds which of a skeleton's joints play which part, from its tree and its geometry, with names as hints."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from maskmime.errors import InputError
from maskmime.geometry.rotations import Array, cross, dot, norm, unit
from maskmime.motion.skeleton import Posed, Skeleton

SIDES = ("left", "right")
_LIMB_ROLES = {"legs": ("hip", "knee", "ankle"), "arms": ("shoulder", "elbow", "wrist")}
_END_WORDS = {"legs": ("ankle", "foot"), "arms": ("wrist", "hand")}
_HELPER = re.compile("twist|roll", re.IGNORECASE)
_LONGEST_CHAIN = 14
_MOST_BRANCHES = 12
_MOST_STRETCH = 0.3
"""The standard deviation of a bone's length over its mean. Depth cameras' bones vary by a tenth or more."""
_SURE_BEND = 0.1
"""How far a knee stands out of its leg's line, in leg lengths, before it cannot be one held past straight."""
_REMEDY = "name the joints in a mapping file, and give it with --mapping"


@dataclass(frozen=True)
class Limb:
    """Hip, knee and ankle, or shoulder, elbow and wrist."""

    upper: int
    middle: int
    end: int


Pair = tuple[Limb, Limb]


@dataclass(frozen=True)
class Roles:
    """Which of a source's joints play which of ours, by index."""

    pelvis: int
    spine: tuple[int, ...]
    """From above the pelvis up to the chest, which carries the arms."""
    neck: int
    head: int
    legs: dict[str, Limb]
    arms: dict[str, Limb]
    tips: dict[int, int]
    """For the head, wrists and ankles, the joint that each points towards, if there is one."""

    @property
    def limbs(self) -> list[Limb]:
        return [*self.legs.values(), *self.arms.values()]


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name.rpartition(":")[2][:200])]


def _is_named(words: list[str], side: str, kinds: tuple[str, ...]) -> bool:
    flat = "".join(words)
    return any(
        kind in flat and (not side or side in flat or side[0] in words or flat.endswith(side[0] + kind))
        for kind in kinds
    )


def _fork(skeleton: Skeleton, first: int, second: int) -> int:
    return max(set(skeleton.lineage(first)) & set(skeleton.lineage(second)))


class _Finder:
    def __init__(self, sample: Posed, given: Mapping[str, str]) -> None:
        self.skeleton, self.at = sample.skeleton, sample.positions
        self.words = [_words(name) for name in self.skeleton.names]
        self.given = {role: self._joint_called(name, role) for role, name in given.items()}
        spans = norm(self.at - self.at[:, [0, *self.skeleton.parents[1:]]])
        # A bone that stretches far is no bone: it leads to a floor marker, a prop or an IK target.
        self.lengths = np.where(spans.std(0) < _MOST_STRETCH * spans.mean(0), spans.mean(0), 0)
        self.chains = [[joint] for joint in range(len(self.words))]
        """From each joint, the longest way down to a tip."""
        self.reach = self.lengths.copy()
        for joint in reversed(range(len(self.words))):
            if below := self.skeleton.children[joint]:
                longest = max(below, key=self.reach.__getitem__)
                self.chains[joint], self.reach[joint] = (
                    [joint, *self.chains[longest]],
                    self.lengths[joint] + self.reach[longest],
                )

    def _joint_called(self, name: str, role: str) -> int:
        names = self.skeleton.names
        for simplify in (str, lambda text: " ".join(text.casefold().rpartition(":")[2].split())):
            if name and (found := [joint for joint, own in enumerate(names) if simplify(own) == simplify(name)]):
                return found[0]
        listed = ", ".join([own[:40] for own in names if own][:100])
        raise InputError(f"the mapping gives {name[:40]!r} as {role}, but there is no such joint; choose from {listed}")

    def limb(self, chain: list[int], kind: str, fixed: tuple[int | None, ...] = (None, None, None)) -> Limb | None:
        """The two long, straight bones of about equal length in a chain. Twist joints may lie along them."""
        chain = chain[-_LONGEST_CHAIN:] if fixed[2] is not None else chain[:_LONGEST_CHAIN]
        spans = norm(self.at[:, chain, None] - self.at[:, None, chain])
        along = np.pad(np.diagonal(spans, 1, 1, 2), ((0, 0), (1, 0))).cumsum(1)
        straightness = (spans / (np.abs(along[:, None] - along[:, :, None]) + 1e-30)).min(0).tolist()
        stretches = (spans.std(0) / (spans.mean(0) + 1e-30)).tolist()
        lengths = spans.mean(0).tolist()
        real = np.cumsum([not _HELPER.search(self.skeleton.names[joint]) for joint in chain]).tolist()
        best, top = None, 0.0
        for i, j, k in combinations(range(len(chain)), 3):
            if any(want is not None and want != chain[index] for want, index in zip(fixed, (i, j, k), strict=True)):
                continue
            upper, lower = lengths[i][j], lengths[j][k]
            straight, stretch = min(straightness[i][j], straightness[j][k]), max(stretches[i][j], stretches[j][k])
            if straight > 0.9 and stretch < _MOST_STRETCH and min(upper, lower) > 0.4 * max(upper, lower):
                ratio = lower / upper / (1 if kind == "legs" else 0.87)
                skipped = real[k - 1] - real[i] - (real[j] - real[j - 1])
                rigid = straight**8 * (1 - stretch)
                if (score := (upper + lower) * min(ratio, 1 / ratio) ** 1.5 * 0.78**skipped * rigid) > top:
                    best, top = Limb(chain[i], chain[j], chain[k]), score
        return best

    def _named_limb(self, kind: str, side: str) -> Limb | None:
        upper, middle, end = fixed = tuple(self.given.get(f"{side}_{role}") for role in _LIMB_ROLES[kind])
        if (
            upper is not None
            and middle is not None
            and end is not None
            and {upper, middle} <= set(self.skeleton.lineage(end))
        ):
            return Limb(upper, middle, end) if upper < middle < end else None
        if known := [joint for joint in fixed if joint is not None]:
            chain = self.skeleton.lineage(known[-1])[1:][-8:] + (self.chains[known[-1]][1:6] if end is None else [])
            if limb := self.limb(chain, kind, fixed):
                return limb
            raise InputError(f"the joints that the mapping gives for the {side} {kind[:-1]} do not form one")
        named = [joint for joint, words in enumerate(self.words) if _is_named(words, side, _END_WORDS[kind])]
        limbs = (self.limb(self.skeleton.lineage(joint)[1:], kind, (None, None, joint)) for joint in named[:4] if joint)
        return next(filter(None, limbs), None)

    def _named_pair(self, kind: str) -> Pair | None:
        left, right = (self._named_limb(kind, side) for side in SIDES)
        return (
            (left, right)
            if left and right and _fork(self.skeleton, left.end, right.end) < min(left.upper, right.upper)
            else None
        )

    def _twin_branches(self) -> list[tuple[int, int]]:
        """The two longest pairs of branches that mirror each other, the one nearer to the root first."""
        scored = []
        for below in self.skeleton.children:
            for pair in combinations(sorted(below, key=lambda joint: -self.reach[joint])[:_MOST_BRANCHES], 2):
                bones = np.zeros((2, 6))
                for row, joint in zip(bones, pair, strict=True):
                    longest = np.sort(self.lengths[self.chains[joint]])[::-1][:6]
                    row[: len(longest)] = longest
                if (score := bones.sum() - 8 * np.abs(bones[0] - bones[1]).sum()) > 0:
                    scored.append((score, pair))
        chosen: list[tuple[int, int]] = []
        for _, pair in sorted(scored, reverse=True):
            inside = {joint for end in pair for joint in self.skeleton.lineage(end)}
            if (
                len(chosen) < 2
                and not any(inside & set(other) for other in chosen)
                and all(len(self.chains[j]) > 2 for j in pair)
            ):
                chosen.append(pair)
        return sorted(
            chosen, key=lambda pair: (self.lengths[self.skeleton.lineage(pair[0])[:-1]].sum(), -self.reach[pair[0]])
        )

    def pairs(self) -> tuple[Pair, Pair]:
        """The legs and the arms, in no sure order of sides."""
        legs, arms = self._named_pair("legs"), self._named_pair("arms")
        self.legs_are_named = bool(legs)
        if not (legs and arms) and len(twins := self._twin_branches()) == 2:
            found = []
            for kind, twin in zip(_LIMB_ROLES, twins, strict=True):
                first, second = (self.limb(self.chains[joint], kind) for joint in twin)
                found.append((first, second) if first and second else None)
            legs, arms = legs or found[0], arms or found[1]
        if not (legs and arms) or len({limb.upper for limb in (*legs, *arms)}) < 4:
            raise InputError(f"no humanoid found: the skeleton has no pair of {'arms' if legs else 'legs'}; {_REMEDY}")
        return legs, arms

    def head(self, legs: Pair, arms: Pair) -> int:
        if "head" in self.given:
            return self.given["head"]
        skeleton = self.skeleton
        taken = {joint for limb in (*legs, *arms) for joint in skeleton.lineage(limb.end)}
        trunk = skeleton.lineage(_fork(skeleton, arms[0].upper, arms[1].upper))[-2:]
        necks = [joint for parent in trunk for joint in skeleton.children[parent] if joint not in taken]
        for joint, words in enumerate(self.words):
            if _is_named(words, "", ("head",)) and set(necks) & set(skeleton.lineage(joint)):
                return joint
        hips, shoulders = (self.at[:, [limb.upper for limb in pair]].mean(1) for pair in (legs, arms))
        heights = dot(self.at - shoulders[:, None], unit(shoulders - hips)[:, None]).mean(0) / (
            norm(shoulders - hips).mean() + 1e-30
        )
        if not necks:
            raise InputError(f"no humanoid found: the skeleton has no head; {_REMEDY}")
        chain = max((self.chains[neck] for neck in necks), key=lambda chain: heights[chain].max())
        # The skull's base is about a third of the trunk's length above the shoulders.
        return min(
            [joint for joint in chain if skeleton.names[joint]] or chain, key=lambda joint: abs(heights[joint] - 0.33)
        )

    def tip(self, joint: int, least: float) -> int | None:
        """The farthest descendant of the next three levels."""
        level, below = [joint], []
        for _ in range(3):
            level = [child for parent in level for child in self.skeleton.children[parent]]
            below += level
        spans: Array = norm(self.at[0, below] - self.at[0, joint])
        return below[int(spans.argmax())] if below and spans.max() > least else None

    def is_left_first(self, legs: Pair, length: float) -> bool:
        """Knees bend forwards and toes point forwards, whatever the names say; those decide only a close call.

        Forward is judged across each leg's own line, since the trunk may be bent over the legs.
        """
        at, leftward = self.at, np.zeros(3)
        for leg in legs:
            knee = (at[:, leg.middle] - (at[:, leg.upper] + at[:, leg.end]) / 2) / length
            bend = 4 * knee * np.clip(norm(knee) / _SURE_BEND - 0.7, 0.2, 1)[:, None]
            leftward = leftward + cross(unit(at[:, leg.upper] - at[:, leg.end]), bend)
            if (toes := self.tip(leg.end, 0.012 * length)) is not None:
                shin = unit(at[:, leg.middle] - at[:, leg.end])
                leftward = leftward + cross(shin, unit(at[:, toes] - at[:, leg.end]))
        evidence = dot(leftward, unit(at[:, legs[0].upper] - at[:, legs[1].upper])).mean()
        return bool(evidence + (0.3 if self.legs_are_named else 0) > 0)


def find_roles(sample: Posed, given: Mapping[str, str]) -> Roles:
    """From some frames of a motion, and any roles that the user has named."""
    finder, skeleton, at = _Finder(sample, given), sample.skeleton, sample.positions
    legs, arms = finder.pairs()
    length = float(norm(np.diff(at[:, [legs[0].upper, legs[0].middle, legs[0].end]], axis=1)).sum(1).mean())
    if not 1e-6 < length < 1e7:
        raise InputError(f"no humanoid found: the legs are {length:g} units long")
    mapped = {kind: any(role.endswith(_LIMB_ROLES[kind]) for role in given) for kind in _LIMB_ROLES}
    if not mapped["legs"] and not finder.is_left_first(legs, length):
        legs = legs[::-1]
    if not mapped["arms"] and dot(*(at[:, pair[0].upper] - at[:, pair[1].upper] for pair in (legs, arms))).mean() < 0:
        arms = arms[::-1]
    head = finder.head(legs, arms)
    pelvis, chest = (_fork(skeleton, pair[0].upper, pair[1].upper) for pair in (legs, arms))
    spine = tuple(joint for joint in skeleton.lineage(chest) if joint not in skeleton.lineage(pelvis))
    neck = next((joint for joint in skeleton.lineage(head) if joint not in skeleton.lineage(chest)), head)
    tips = {joint: finder.tip(joint, 0.012 * length) for joint in (head, *(limb.end for limb in (*legs, *arms)))}
    sided = (dict(zip(SIDES, pair, strict=True)) for pair in (legs, arms))
    return Roles(
        pelvis, spine or (chest,), neck, head, next(sided), next(sided), {j: tip for j, tip in tips.items() if tip}
    )
