"""A trained stage's ONNX graph, ready to run."""

from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

import onnxruntime

from maskmime.body import Body
from maskmime.control.weights import read_card, weights_folder
from maskmime.errors import InputError
from maskmime.files import MEGABYTE, require_file
from maskmime.geometry.rotations import Array

MAX_GRAPH_BYTES = 1024 * MEGABYTE


@lru_cache(maxsize=4)
def _session(path: Path, modified: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    # One character's products are too small to share out, and a crowd's cores are better spent on physics.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 3
    try:
        return onnxruntime.InferenceSession(path.read_bytes(), options, providers=["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors share no narrower base class.
        raise InputError(
            f"{path}: not a usable ONNX graph; run the same 'maskmime train' again to rewrite it"
        ) from error


class Policy:
    def __init__(self, weights: str | Path | None, stage: str, body: Body) -> None:
        folder = weights_folder(weights)
        read_card(folder, stage, body)
        path = folder / f"{stage}.onnx"
        if not path.exists():
            raise InputError(f"{path}: no such file; it is written when 'maskmime train {stage}' ends or is stopped")
        require_file(path, MAX_GRAPH_BYTES)
        self._session = _session(path.resolve(), path.stat().st_mtime_ns)
        self._outputs = [output.name for output in self._session.get_outputs()]
        inputs = *self._session.get_inputs(), *self._session.get_overridable_initializers()
        self._folder, self._inputs = folder, {item.name for item in inputs}

    def takes(self, name: str) -> bool:
        """Graphs of format 1 have no inputs for the ground, seats or text."""
        return name in self._inputs

    def require(self, name: str, need: str) -> None:
        if not self.takes(name):
            raise InputError(
                f"{self._folder}: these weights know nothing of {need}; train on from them with 'maskmime train --from'"
            )

    def __call__(self, inputs: Mapping[str, Array]) -> list[Array]:
        """The PD targets [N, U], and then any other outputs."""
        return list(self._session.run(self._outputs, inputs))
