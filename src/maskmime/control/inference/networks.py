"""The graphs that move a runner's characters: the controller, the adapter after it, and any students before them."""

from pathlib import Path

import numpy as np

from maskmime.body import Body
from maskmime.control.inference.session import OnnxPolicy
from maskmime.control.inference.student import ARMS, ROUTES, Inputs, Policy, Scope, WithStudent, has_student
from maskmime.control.inference.weights import weights_folder
from maskmime.control.spec import REFERENCE_INPUTS
from maskmime.geometry.rotations import Array

_ADAPTER_INPUTS = ("qpos", "qvel", "parts", "ground", "ref_qpos", "ref_qvel")


class Networks:
    """`act` takes the controller's inputs, and the `REFERENCE_INPUTS` too if it `takes_reference`.

    Those of a character alone are read in place from `buffers`.
    """

    def __init__(self, weights: str | Path | None, body: Body, buffers: Inputs, students: tuple[Scope, ...]) -> None:
        self._weights = weights
        self._body = body
        self._buffers = buffers
        self.controller = self._load("controller")
        self._adapter: OnnxPolicy | None = None
        folder = weights_folder(weights, body)
        self._students = {scope: self._load(scope.stage) for scope in students if has_student(folder, body, scope)}
        self.takes_reference = ARMS in self._students
        self._base = self._with_student(self.controller, ROUTES)
        self.act = self._with_student(self._adapted, ARMS) if self.takes_reference else self._base

    def _load(self, stage: str) -> OnnxPolicy:
        policy = OnnxPolicy(self._weights, stage, self._body, alone=len(self._buffers["qpos"]) == 1)
        policy.read_in_place(self._buffers)
        return policy

    def _with_student(self, teacher: Policy, scope: Scope) -> Policy:
        student = self._students.get(scope)
        return WithStudent(teacher, student, scope, self._body) if student else teacher

    def load_adapter(self) -> None:
        if not self._adapter:
            self._adapter = self._load("adapter")
            self.takes_reference = True
            self.act = self._with_student(self._adapted, ARMS)

    def _adapted(self, inputs: Inputs) -> list[Array]:
        """The adapter replaces the PD targets of those characters that have adapted parts."""
        ctrl, positions = self._base({name: rows for name, rows in inputs.items() if name not in REFERENCE_INPUTS})
        if self._adapter and (count := np.count_nonzero(inputs["adapted"])):
            some = inputs["adapted"] if count < len(ctrl) else None
            own = {name: inputs[name] for name in _ADAPTER_INPUTS if name in inputs} | {"base_ctrl": ctrl}
            if some is None:
                return [self._adapter(own)[0], positions]
            ctrl[some] = self._adapter({name: rows[some] for name, rows in own.items()})[0]
        return [ctrl, positions]
