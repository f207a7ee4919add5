"""Text to kinematic targets for `adapt`: the motion model's acts, and the behaviours of the generator's graph."""

import math
import re
import warnings
from collections.abc import Sequence
from itertools import groupby, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from maskmime.body import CONTROL_HZ, Body, humanoid
from maskmime.control.inference.session import OnnxPolicy
from maskmime.control.inference.weights import folder_or_shipped, read_card
from maskmime.control.spec import PARTS
from maskmime.control.text.classifier import PromptLabels, check_prompt
from maskmime.control.text.meaning import load_lexicon
from maskmime.control.text.performance import Handedness, Performance
from maskmime.control.text.plan import make_plan
from maskmime.control.text.quantities import split_quantities
from maskmime.control.text.reading import read_clause
from maskmime.control.text.sources import Chain, Source
from maskmime.control.trajectory import RootState
from maskmime.errors import InputError, PromptWarning
from maskmime.geometry.rotations import Array, about_axis, heading
from maskmime.motion.captions.vocabulary import GESTURES, MANNERS, PACES, Gesture

STAGE = "generator"
CHUNK = 10
"""Frames that the graph is given, and frames that it gives."""
NOISE = 64
"""Standard normal numbers, drawn for each chunk."""
_SPARE_FRAMES = 50
"""Beyond those last read, a stream may be given this many before it needs them."""
_MOST_AT_ONCE = 32
SIDES = ("left", "right")
_ARMS = {f"{side}_arm" for side in SIDES}
ARM_BEHAVIOURS = {
    "wave": ("wave",),
    "punch": ("punch",),
    "raise": ("raise", "cheer"),
    "hold out": ("spread",),
    "point": ("point",),
    "drink": ("drink",),
    "hand on hip": ("akimbo",),
    "cross arms": ("fold",),
}
"""In the order of the input `arms`, each with the vocabulary's actions that mean it."""
_OF_ACTION = {action: name for name, actions in ARM_BEHAVIOURS.items() for action in actions}
BODY_BEHAVIOURS = (
    *(gesture.name for gesture in GESTURES if gesture.part == "whole"),
    *(manner.name for manner in MANNERS),
    *(pace.name for pace in PACES[1:] if math.isinf(pace.seconds)),
)
"""In the order of the input `whole`. With none of them, the body stands at ease."""

_FILLER = re.compile(r"the|your|an?|one|both|it|them|left|right|arms?")
_IN_FULL = {
    r"hold(ing)? out|spread|((hold|stretch|extend|reach) )?(out )?(to sides?|sideways)": "hold the arms out",
    r"(rais(e|ing)|lift(ing)?)( up)?|hold(ing)? up|keep raised|up": "raise a hand",
    r"reach out|aim": "point",
    r"hands? on hips?": "put the hands on the hips",
    r"cross|fold": "cross the arms",
    r"wav(e|ing)( with)?( hands)?": "wave",
}
"""Prompts that leave it to the parts to say what moves, less their filler, with a trained phrase for each."""


def done_by_arms(gesture: Gesture) -> bool:
    return gesture.action in _OF_ACTION


class Request(NamedTuple):
    """What a prompt asks of the generator."""

    arm: str | None = None
    sides: tuple[str, ...] = ()
    """The arms that do it."""
    whole: str | None = None

    def __str__(self) -> str:
        arm = self.arm and f"{self.arm} ({' and '.join(self.sides)})"
        return " + ".join(name for name in (self.whole, arm) if name) or PACES[0].name

    def inputs(self) -> dict[str, Array]:
        arms = [[side in self.sides and name == self.arm for name in ARM_BEHAVIOURS] for side in SIDES]
        whole = [name == self.whole for name in BODY_BEHAVIOURS]
        return {"arms": np.array([arms], np.float32), "whole": np.array([whole], np.float32)}


def _said_of_an_arm(prompt: str) -> str:
    bare = " ".join(word for word in re.findall(r"\w+", prompt.lower()) if not _FILLER.fullmatch(word))
    return next((phrase for pattern, phrase in _IN_FULL.items() if re.fullmatch(pattern, bare)), prompt)


def _sides(prompt: str, parts: Sequence[str], limb: str, behaviour: str) -> tuple[str, ...]:
    """The parts pick the side. The prompt may choose only between two that they allow."""
    allowed = tuple(side for side in SIDES if f"{side}_{limb}" in parts)
    if not allowed:
        raise InputError(
            f"{prompt!r} was read as {behaviour!r}, which needs left_{limb}, right_{limb} or {limb}s among the parts"
        )
    named = re.findall(r"\b(left|right)[ -](?:hand|arm|fist|finger|punch|jab|hook|cross|leg|foot|kick)", prompt.lower())
    return tuple(side for side in allowed if side in named) or allowed


def _request(prompt: str, parts: Sequence[str], labels: PromptLabels) -> tuple[Request, list[str]]:
    """And what else the prompt asked for, which cannot be done at the same time."""
    request = Request()
    wanted = []
    if labels.gesture is not None:
        gesture = GESTURES[labels.gesture]
        if arm := _OF_ACTION.get(gesture.action):
            request = Request(arm, _sides(prompt, parts, "arm", arm))
        elif gesture.action == "kick":
            wanted.append(f"kick with the {_sides(prompt, parts, 'leg', 'kick')[-1]} leg")
        else:
            wanted.append(gesture.name)
    if labels.manner is not None:
        wanted.append(MANNERS[labels.manner].name)
    if labels.pace and not (labels.manner is not None and PACES[labels.pace].name == "walk"):
        wanted.append(PACES[labels.pace].name)
    if request.arm and set(parts) <= _ARMS:
        # The body stays calm. A plain walk is no loss, since "punch forward" is read as one.
        return request, [name for name in wanted if name != "walk"]
    return request._replace(whole=next(iter(wanted), None)), wanted[1:]


class Chunks:
    """Runs the graph for streams. A row costs far less in a batch, so when one runs out, others are topped up too."""

    def __init__(self, policy: OnnxPolicy) -> None:
        self._policy = policy
        self._short: dict[Stream, None] = {}
        """Those that will soon run out, in the order in which they were last read."""

    def note(self, stream: "Stream") -> None:
        self._short.pop(stream, None)
        if stream.is_short:
            self._short[stream] = None

    def extend(self, stream: "Stream") -> None:
        """By one chunk. A stream's frames are the same whichever others they are made with."""
        streams = [stream, *islice((one for one in self._short if one is not stream), _MOST_AT_ONCE - 1)]
        rows = [one.next_inputs() for one in streams]
        (chunks,) = self._policy({name: np.concatenate([row[name] for row in rows]) for name in rows[0]})
        for one, chunk in zip(streams, chunks, strict=True):
            one.append(chunk)
            if not one.is_short:
                self._short.pop(one, None)


class Stream:
    """An endless motion for one prompt. Until `begin` is called, it starts from standing."""

    def __init__(self, chunks: Chunks, body: Body, request: Request, seed: int) -> None:
        self.request = request
        self._chunks = chunks
        self._body = body
        self._seed = seed
        self._inputs = request.inputs()
        self.begin(body.standing)

    def begin(self, qpos: Array) -> None:
        """Start again from this pose [nq], moved to the origin, facing 0, on flat ground."""
        body = self._body
        if qpos.shape != body.standing.shape or not np.isfinite(qpos).all():
            raise InputError(f"a pose to begin from must be {len(body.standing)} finite numbers")
        pose = body.placed(qpos, about_axis(2, -heading(body.local_rotations(qpos)[0])), np.zeros(3))
        pose[:3] = 0
        self._held = np.tile(body.clear_of(pose, lambda points: np.zeros(len(points))), (CHUNK, 1))
        self._first = 1 - CHUNK
        self._asked = self._wanted = 0
        self._rng = np.random.default_rng(self._seed)

    @property
    def is_short(self) -> bool:
        return self._first + len(self._held) < self._wanted

    def next_inputs(self) -> dict[str, Array]:
        recent = self._held[None, -CHUNK:].copy()
        # Single precision would blur the steps of a motion that has gone far.
        recent[..., :2] -= self._held[-1, :2]
        noise = self._rng.standard_normal((1, NOISE), np.float32)
        return self._inputs | {"qpos": recent.astype(np.float32), "noise": noise}

    def append(self, chunk: Array) -> None:
        """What the graph made of the `next_inputs`."""
        chunk = chunk.astype(float)
        chunk[:, :2] += self._held[-1, :2]
        spent = min(self._asked - self._first, len(self._held))
        self._held = np.concatenate([self._held[spent:], chunk])
        self._first += spent

    def frames(self, first: int, count: int) -> Array:
        """`qpos` [count, nq] at the control rate. Frame 0 is the pose begun from; those before `first` are let go."""
        if first < self._asked or count < 0:
            raise ValueError(f"cannot give {count} frames from {first}: the stream has reached frame {self._asked}")
        self._asked, self._wanted = first, first + count + _SPARE_FRAMES
        while self._first + len(self._held) < first + count:
            self._chunks.extend(self)
        self._chunks.note(self)
        return self._held[first - self._first :][:count].copy()


class Generator:
    """The run's own generator, or else the shipped one. So far, only the humanoid has one."""

    def __init__(self, weights: str | Path | None, body: Body | None = None) -> None:
        self._weights = weights
        self._body = body or humanoid()
        self._folder = folder_or_shipped(weights, STAGE)
        card = read_card(self._folder, STAGE, self._body)
        learned = card.get("behaviours")
        self._fading = card.get("fading", [])
        if not isinstance(learned, list) or not isinstance(self._fading, list):
            raise InputError(f"{self._folder}: its generator lists no behaviours; run 'maskmime train generator' again")
        self.behaviours = tuple(name for name in (*ARM_BEHAVIOURS, *BODY_BEHAVIOURS) if name in learned)
        self._chunks = Chunks(OnnxPolicy(self._folder, STAGE, self._body))

    def stream(self, prompt: str, parts: Sequence[str], seed: int) -> Source:
        """Motion of the whole body in which these parts do what the prompt says."""
        if not parts or not set(parts) <= set(PARTS):
            raise InputError(f"the parts must be some of {', '.join(PARTS)}, not {list(parts)}")
        prompt = check_prompt(prompt)
        if _ARMS & set(parts) and _said_of_an_arm(prompt) != prompt:
            return self._step(prompt, parts, seed)
        plan = make_plan(prompt, load_lexicon(self._weights), (), RootState(0j, 0j, 0), None, math.inf)
        steps = [list(goals) for _, goals in groupby(plan.goals, lambda goal: goal["from"])]
        links = [
            (
                self._step(" and ".join(goal["text"] for goal in goals), parts, seed),
                round((goals[0]["to"] - goals[0]["from"]) * CONTROL_HZ),
            )
            for goals in steps
        ]
        links += [(Stream(self._chunks, self._body, Request(), seed), 0)] * (not plan.open_ended)
        return Chain(links) if len(links) > 1 else links[0][0]

    def _step(self, prompt: str, parts: Sequence[str], seed: int) -> Source:
        words = _said_of_an_arm(split_quantities(prompt)[1]) if _ARMS & set(parts) else prompt
        hand, foot = ((f"left_{limb}" in parts) - (f"right_{limb}" in parts) for limb in ("arm", "leg"))
        sides = Handedness(hand, foot) if hand or foot else None
        reading = read_clause(words if words in _IN_FULL.values() else prompt, load_lexicon(self._weights), sides)
        labels, warning = reading.labels, reading.doubt
        if reading.score:
            if warning:
                warnings.warn(f"{prompt!r} {warning}", PromptWarning, stacklevel=3)
            return Performance(reading.score, seed, request=str(reading))
        if reading.travel and labels.pace is not None:
            labels = labels._replace(pace=PACES.index(reading.travel.nearest(PACES[labels.pace])))
        request, dropped = _request(prompt, parts, labels)
        for name in (request.arm, request.whole):
            if name in self._fading:
                message = f"{prompt!r} was read as {name!r}, which the generator does only faintly"
                warnings.warn(message, PromptWarning, stacklevel=2)
            if name and name not in self.behaviours:
                raise InputError(
                    f"{prompt!r} was read as {name!r}, which the generator has not learned; "
                    f"it knows {', '.join(self.behaviours)}"
                )
        if warning:
            warning = f"{prompt!r} {warning.partition(';')[0]}"
        elif dropped:
            warning = f"{prompt!r} asks for more than the generator can do at once"
        if warning:
            warnings.warn(f"{warning}; doing the nearest, {str(request)!r}", PromptWarning, stacklevel=2)
        return Stream(self._chunks, self._body, request, seed)
