"""A trained stage's ONNX graph, ready to run."""

import math
import os
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from maskmime.body import Body
from maskmime.control.inference.weights import INT8_SUFFIX, checksum, read_card, weights_folder
from maskmime.control.spec import ARM_STUDENT_INPUTS, OPTIONAL_INPUTS, STUDENT_INPUTS, controller_inputs
from maskmime.errors import InputError
from maskmime.files import MEGABYTE, require_file
from maskmime.geometry.rotations import Array

MAX_GRAPH_BYTES = 1024 * MEGABYTE
_FEWEST_ROWS = 8
_MOST_ROWS = 128
"""In one core's share of a batch. With fewer, the products wait on memory."""
_TRACKER_INPUTS = {"qpos", "qvel", "ref_qpos", "ref_qvel"}
_INPUTS = {
    "tracker": _TRACKER_INPUTS,
    "adapter": _TRACKER_INPUTS | {"base_ctrl"},
    "student": set(STUDENT_INPUTS).difference(OPTIONAL_INPUTS),
    "arm_student": set(ARM_STUDENT_INPUTS).difference(OPTIONAL_INPUTS),
    "generator": {"qpos", "arms", "whole", "noise"},
}
"""Those that must be given."""
_REMEDY = "restore it, or run the same 'maskmime train' again to rewrite it"


def open_session(graph: bytes, *, alone: bool = False) -> onnxruntime.InferenceSession:
    """From its bytes, so that a graph cannot name other files to be read."""
    # For Windows's own tracing, and in case the program imported ONNX Runtime before us.
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    # The products are too small to share out. A large batch uses more cores by its rows instead.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 3
    if alone:
        # With every shape known, the nodes that work them out are dropped.
        for name in ("characters", *(f"{name}_rows" for name in OPTIONAL_INPUTS)):
            options.add_free_dimension_override_by_name(name, 1)
        options.enable_mem_reuse = False
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


@lru_cache(maxsize=16)
def _checksum(path: Path, modified: int) -> str:
    return checksum(path)


@lru_cache(maxsize=8)
def _session(path: Path, modified: int, alone: bool) -> onnxruntime.InferenceSession:
    try:
        return open_session(path.read_bytes(), alone=alone)
    except Exception as error:  # ONNX Runtime's errors share no narrower base class.
        raise InputError(f"{path}: not a usable ONNX graph; {_REMEDY}") from error


def checked_graph(folder: Path, stage: str, card: Mapping[str, Any], alone: bool = False) -> Path:
    """For a character `alone`, the 8-bit one if the card lists it. A card with no checksums vouches for any graph."""
    listed = card.get("sha256", {})
    paths = [folder / f"{stage}.onnx"]
    if not paths[0].exists():
        raise InputError(f"{paths[0]}: no such file; it is written when 'maskmime train {stage}' ends or is stopped")
    if alone and (small := paths[0].with_suffix(INT8_SUFFIX)).name in listed and small.exists():
        paths.append(small)
    for path in paths:
        require_file(path, MAX_GRAPH_BYTES)
        if path.name in listed and listed[path.name] != _checksum(path.resolve(), path.stat().st_mtime_ns):
            raise InputError(
                f"{path}: is damaged, or is not the graph that {stage}.json describes; {_REMEDY}. "
                'If you changed it yourself, remove "sha256" from that card'
            )
    return paths[-1]


class _Binding:
    """Buffers that a session reads and writes in place, shaped like one call's inputs and outputs."""

    def __init__(self, session: onnxruntime.InferenceSession, inputs: dict[str, Array], outputs: list[str]) -> None:
        self.session = session
        self.binding = session.io_binding()
        self.inputs = inputs
        self.outputs: list[Array] = [values.copy() for values in session.run(outputs, self.inputs)]
        for name, values in self.inputs.items():
            self.binding.bind_ortvalue_input(name, onnxruntime.OrtValue.ortvalue_from_numpy(values))
        for name, values in zip(outputs, self.outputs, strict=True):
            self.binding.bind_ortvalue_output(name, onnxruntime.OrtValue.ortvalue_from_numpy(values))

    def __call__(self, inputs: Mapping[str, Array]) -> list[Array]:
        for name, values in inputs.items():
            if values is not self.inputs[name]:
                self.inputs[name][...] = values
        self.session.run_with_iobinding(self.binding)
        return [values.copy() for values in self.outputs]


class OnnxPolicy:
    """A stage's graph. One that is made for a character `alone` takes a single row, and is faster."""

    def __init__(self, weights: str | Path | None, stage: str, body: Body, *, alone: bool = False) -> None:
        folder = weights_folder(weights, body)
        self.card = read_card(folder, stage, body)
        path = checked_graph(folder, stage, self.card, alone)
        self._session = _session(path.resolve(), path.stat().st_mtime_ns, alone)
        self._outputs = [output.name for output in self._session.get_outputs()]
        shapes = {item.name: item.shape for item in self._session.get_inputs()}
        needed = _INPUTS.get(stage) or controller_inputs(body, 1).keys() - OPTIONAL_INPUTS
        if shapes.keys() != needed or shapes["qpos"][-1:] != [len(body.standing)]:
            raise InputError(f"{path}: is not the graph of a {stage} for {body.name!r}; {_REMEDY}")
        self._inputs = {*shapes, *(item.name for item in self._session.get_overridable_initializers())}
        self._alone = alone
        self._binding: _Binding | None = None
        self._buffers: Mapping[str, Array] = {}

    def read_in_place(self, buffers: Mapping[str, Array]) -> None:
        """Alone, it then copies no input that is one of these arrays. Any other is copied into them."""
        self._buffers = buffers

    def takes(self, name: str) -> bool:
        """A graph has no inputs for what is beyond its body's capabilities."""
        return name in self._inputs

    def require(self, name: str, need: str) -> None:
        if not self.takes(name):
            raise InputError(f"a robot learns only to move on flat ground, and knows nothing of {need}; leave that out")

    def __call__(self, inputs: Mapping[str, Array]) -> list[Array]:
        """The PD targets [N, U], and then any other outputs."""
        if not self._alone:
            return self._batch(inputs)
        if not self._binding or self._binding.inputs.keys() != inputs.keys():
            buffers = {name: self._buffers.get(name, values.copy()) for name, values in inputs.items()}
            self._binding = _Binding(self._session, buffers, self._outputs)
        return self._binding(inputs)

    @cached_property
    def _pool(self) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(os.cpu_count())

    def _batch(self, inputs: Mapping[str, Array]) -> list[Array]:
        count = len(inputs["qpos"])
        if count < 2 * _FEWEST_ROWS:
            return list(self._session.run(self._outputs, inputs))
        # The shares do not depend on the number of cores, so neither can the result.
        size = math.ceil(count / (2 * math.ceil(count / (2 * _MOST_ROWS))))
        *shares, own = ({name: rows[at : at + size] for name, rows in inputs.items()} for at in range(0, count, size))
        results = self._pool.map(lambda share: self._session.run(self._outputs, share), shares)
        last = self._session.run(self._outputs, own)
        return [np.concatenate(parts) for parts in zip(*results, last, strict=True)]
