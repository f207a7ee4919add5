"""The controller's student: a small graph that gives nearly the same PD targets on routes over flat ground.

Shapes: N characters.
"""

from collections.abc import Mapping
from functools import cache
from pathlib import Path

import numpy as np

from maskmime.body import Body
from maskmime.control.inference.session import OnnxPolicy
from maskmime.control.inference.weights import has_stage, read_card
from maskmime.control.spec import PLANAR, ROUTE_SLOTS, STUDENT_INPUTS
from maskmime.geometry.rotations import Array

STAGE = "student"
MOST_ERROR = 0.015
"""Radians, root mean square. Where the student expects to be further from the controller, the controller acts."""
_CONTEXT = ("ground", "seat", "text", "parts")


def graph_checksum(folder: Path, body: Body) -> str | None:
    """That of a run's controller, as its card has it."""
    listed: dict[str, str] = read_card(folder, "controller", body).get("sha256", {})
    return listed.get("controller.onnx")


def has_student(folder: Path, body: Body) -> bool:
    """One that learned from the controller as it now is."""
    if not (has_stage(folder, STAGE) and (folder / f"{STAGE}.onnx").is_file()):
        return False
    card = read_card(folder, STAGE, body)
    return bool(card.get("exported") and card.get("teacher") and card["teacher"] == graph_checksum(folder, body))


@cache
def _route_mask(shape: tuple[int, ...]) -> bytes:
    mask = np.zeros(shape, np.float32)
    mask[ROUTE_SLOTS, PLANAR, 0] = 1
    return mask.tobytes()


def shown_only_routes(inputs: Mapping[str, Array]) -> list[bool]:
    """Which characters the controller's inputs give a route for the pelvis, flat ground and nothing else."""
    mask = inputs["goal_mask"]
    route = _route_mask(mask.shape[1:])
    plain = [mask[who].tobytes() == route for who in range(len(mask))]
    for name in _CONTEXT:
        if name in inputs and any(plain):
            plain = (np.array(plain) & ~inputs[name].reshape(len(mask), -1).any(1)).tolist()
    return plain


class WithStudent:
    """Stands in for the controller. Which graph a character gets depends on its own inputs alone."""

    def __init__(self, controller: OnnxPolicy, student: OnnxPolicy) -> None:
        self.controller = controller
        self.student = student

    def __call__(self, inputs: Mapping[str, Array]) -> list[Array]:
        """The PD targets [N, U] and the joints' positions."""
        done = shown_only_routes(inputs)
        count = sum(done)
        if not count:
            return self.controller(inputs)
        if count == len(done):
            *outputs, expected = self.student({name: inputs[name] for name in STUDENT_INPUTS})
        else:
            *outputs, expected = self.student({name: inputs[name][done] for name in STUDENT_INPUTS})
        is_close = [error <= MOST_ERROR for (error,) in expected.tolist()]
        if sum(is_close) == len(done):
            return outputs
        if not any(is_close):
            return self.controller(inputs)
        rest = np.ones(len(done), bool)
        rest[np.flatnonzero(done)[is_close]] = False
        others = self.controller({name: rows[rest] for name, rows in inputs.items()})
        joined = [np.empty((len(done), *rows.shape[1:]), rows.dtype) for rows in others]
        for rows, own, other in zip(joined, outputs, others, strict=True):
            rows[~rest], rows[rest] = own[is_close], other
        return joined
