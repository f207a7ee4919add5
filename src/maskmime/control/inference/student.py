"""Students: small graphs that give nearly the PD targets of the full ones, for the commonest goals on flat ground.

Shapes: N characters.
"""

from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from maskmime.body import Body
from maskmime.control.inference.session import OnnxPolicy
from maskmime.control.inference.weights import has_stage, read_card
from maskmime.control.spec import (
    ARM_SLOTS,
    ARM_STUDENT_INPUTS,
    PARTS,
    ROTATION,
    ROUTE_SLOTS,
    STUDENT_INPUTS,
    reaching_links,
    route_mask,
)
from maskmime.geometry.rotations import Array
from maskmime.motion.captions.vocabulary import GESTURE_SLOTS, GESTURES, MANNER_SLOTS

Inputs = Mapping[str, Array]
Policy = Callable[[Inputs], list[Array]]
"""Gives the PD targets [N, U] and the joints' positions."""

ARM_GESTURES = [index for index, gesture in enumerate(GESTURES) if gesture.part != "whole"]
_IS_ARM_WORD = np.isin(np.arange(-MANNER_SLOTS, GESTURE_SLOTS), ARM_GESTURES)
_IS_ARM = np.char.endswith(PARTS, "arm")


def _any(rows: Array) -> Array:
    return np.asarray(rows.reshape(len(rows), -1).any(1))


@cache
def _route_bytes(body: Body) -> bytes:
    return route_mask(body).tobytes()


def _only_routes(body: Body, inputs: Inputs) -> list[bool]:
    """A route for the pelvis, flat ground and nothing else."""
    mask, route = inputs["goal_mask"], _route_bytes(body)
    plain = [mask[who].tobytes() == route for who in range(len(mask))]
    for name in ("ground", "seat", "text", "parts"):
        if name in inputs and any(plain):
            plain = (np.array(plain) & ~_any(inputs[name])).tolist()
    return plain


@cache
def _mask_counts(body: Body) -> Array:
    """Times a flattened goal mask: its entries of a route, those of the hands' places, others, and live targets."""
    route = route_mask(body)
    places, live = np.zeros((2, *route.shape), np.float32)
    places[ARM_SLOTS, :ROTATION, reaching_links(body)] = 1
    # Only the near slots hold a target that moves.
    live[0], live[ROUTE_SLOTS.stop - 1] = places[0], -places[0]
    return np.stack([route, places, 1 - route - places, live], -1).reshape(route.size, -1)


def _routes_with_arms(body: Body, inputs: Inputs) -> list[bool]:
    """A route on flat ground, with any of: fixed places for the hands, a gesture above the legs, adapted arms."""
    mask = inputs["goal_mask"]
    # Row by row. BLAS would give one large product to threads, which then spin on cores that the physics needs.
    route, places, others, live = (mask.reshape(len(mask), 1, -1) @ _mask_counts(body))[:, 0].T
    wanted, beyond = places > 0, (route < ROUTE_SLOTS.stop - ROUTE_SLOTS.start) | (others > 0) | (live > 0)
    for name, of_arms in (("text", _IS_ARM_WORD), ("parts", _IS_ARM)):
        if name in inputs:
            wanted |= inputs[name].dot(of_arms) > 0
            beyond |= inputs[name].dot(~of_arms) > 0
    if "parts" in inputs:
        beyond |= _any(inputs["parts"]) != inputs["adapted"]
    for name in ("ground", "seat"):
        if name in inputs:
            beyond |= _any(inputs[name])
    return list((wanted & ~beyond).tolist())


class Scope(NamedTuple):
    """What a student stands in for."""

    stage: str
    teachers: tuple[str, ...]
    inputs: tuple[str, ...]
    covers: Callable[[Body, Inputs], list[bool]]
    """Which characters have such goals."""
    most_error: float
    """Radians, root mean square. Where the student expects to be further from its teachers, they act."""

    def teacher(self, folder: Path, body: Body) -> str | None:
        """The checksums of the graphs that it would learn from, if their cards have them all."""
        cards = {stage: read_card(folder, stage, body) if has_stage(folder, stage) else {} for stage in self.teachers}
        digests = [card.get("sha256", {}).get(f"{stage}.onnx") for stage, card in cards.items()]
        return " ".join(digests) if all(digests) else None


ROUTES = Scope("student", ("controller",), STUDENT_INPUTS, _only_routes, 0.015)
ARMS = Scope("arm_student", ("controller", "adapter"), ARM_STUDENT_INPUTS, _routes_with_arms, 0.025)


def has_student(folder: Path, body: Body, scope: Scope = ROUTES) -> bool:
    """One that learned from its teachers as they now are."""
    if not (has_stage(folder, scope.stage) and (folder / f"{scope.stage}.onnx").is_file()):
        return False
    card = read_card(folder, scope.stage, body)
    return bool(card.get("exported") and card.get("teacher") and card["teacher"] == scope.teacher(folder, body))


class WithStudent:
    """Stands in for a policy. Which graph a character gets depends on its own inputs alone."""

    def __init__(self, teacher: Policy, student: OnnxPolicy, scope: Scope, body: Body) -> None:
        self.teacher = teacher
        self.student = student
        self.scope = scope
        self.body = body

    def __call__(self, inputs: Inputs) -> list[Array]:
        scope = self.scope
        done = scope.covers(self.body, inputs)
        count = sum(done)
        if not count:
            return self.teacher(inputs)
        own = {name: inputs[name] for name in scope.inputs if name in inputs}
        if count < len(done):
            rows = np.flatnonzero(done)
            own = {name: values.take(rows, 0) for name, values in own.items()}
        *outputs, expected = self.student(own)
        is_close = [error <= scope.most_error for (error,) in expected.tolist()]
        if sum(is_close) == len(done):
            return outputs
        if not any(is_close):
            return self.teacher(inputs)
        is_left = np.ones(len(done), bool)
        is_left[np.flatnonzero(done)[is_close]] = False
        left = np.flatnonzero(is_left)
        others = self.teacher({name: values.take(left, 0) for name, values in inputs.items()})
        joined = [np.empty((len(done), *values.shape[1:]), values.dtype) for values in others]
        for values, near, other in zip(joined, outputs, others, strict=True):
            values[~is_left], values[left] = near[is_close], other
        return joined
