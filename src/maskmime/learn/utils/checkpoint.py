"""A run's files. For each stage: `.checkpoint.safetensors` to resume from, `.safetensors` (half precision) to train on
from, `.onnx` and `.int8.onnx` to run, and `.json` to say what they are."""

import json
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor, nn

from maskmime.body import Body
from maskmime.control.inference.weights import INT8_SUFFIX, checksum, parse_card, read_card
from maskmime.errors import InputError
from maskmime.files import MEGABYTE, read_text, write_bytes
from maskmime.learn.utils import distributed
from maskmime.learn.utils.formats import added_in

HEADING_ONLY = (4.0, 5.0)
"""Tilts of a body frame that are never reached, so that it is always the heading frame."""
Tensors = dict[str, Tensor]
Card = dict[str, Any]
Saved = tuple[Tensors, Card]


def _write(path: Path, tensors: Tensors, card: Card) -> None:
    # The card rides in the header too, so that a file and its description are replaced in one step.
    packed = {name: tensor.cpu().contiguous() for name, tensor in tensors.items()}
    write_bytes(path, safetensors.torch.save(packed, metadata={"card": json.dumps(card)}))


def _read(path: Path, body: Body) -> tuple[Tensors, Card]:
    try:
        with safetensors.safe_open(path, "pt") as content:
            card = parse_card((content.metadata() or {}).get("card", ""), path, body)
        # Not mapped, since Windows cannot replace a file while it is.
        return safetensors.torch.load(path.read_bytes()), card
    except (OSError, safetensors.SafetensorError) as error:
        raise InputError(f"{path}: cannot be read ({error}); restore it, or train into a new folder") from error


def checkpoint_path(run: Path, stage: str) -> Path:
    return run / f"{stage}.checkpoint.safetensors"


def save_progress(run: Path, product: str, state: Tensors, networks: nn.Module, card: Card) -> None:
    """The checkpoint goes first, since the weights can be written again from it."""
    try:
        _write(checkpoint_path(run, card["stage"]), state, card)
        save_weights(run, product, networks, card)
    except InputError as error:
        raise InputError(f"{error}, or make room, and the same command resumes") from error


def load_checkpoint(run: Path, stage: str, body: Body) -> tuple[Tensors, Card] | None:
    path = checkpoint_path(run, stage)
    return _read(path, body) if path.exists() else None


def save_weights(run: Path, stage: str, networks: nn.Module, card: Card) -> None:
    save_tensors(run, stage, networks.state_dict(), card)


def save_tensors(run: Path, stage: str, tensors: Tensors, card: Card) -> None:
    _write(run / f"{stage}.safetensors", {name: value.half() for name, value in tensors.items()}, card)
    save_card(run, stage, card)


def save_card(run: Path, stage: str, card: Card) -> None:
    write_bytes(run / f"{stage}.json", json.dumps(card, indent=2).encode() + b"\n")


def _graphs(stage: str) -> tuple[str, str]:
    return f"{stage}.onnx", stage + INT8_SUFFIX


def mark_exported(run: Path, stage: str, card: Card) -> None:
    """Save the card with the checksums of the graphs that have just been written."""
    sums = {name: checksum(run / name) for name in _graphs(stage) if (run / name).is_file()}
    save_card(run, stage, card | {"exported": True, "sha256": sums})


def load_plan(folder: Path, name: str, blank: Card) -> Card:
    """What `save_card` noted of a series of stages. It has the keys of `blank`, which stands in if there is none."""
    if not (path := folder / f"{name}.json").exists():
        return blank
    try:
        plan = json.loads(read_text(path, MEGABYTE))
        return {key: plan[key] for key in blank}
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path}: was not written by training ({error}); move it away") from error


def rename(folder: Path, target: Path) -> None:
    try:
        folder.rename(target)
    except OSError as error:
        raise InputError(f"{folder}: cannot become {target} ({error.strerror}); move that away") from error


def load_weights(folder: Path, stage: str, body: Body) -> tuple[Tensors, Card]:
    read_card(folder, stage, body)
    return _read(folder / f"{stage}.safetensors", body)


def upgraded(tensors: Tensors, network: nn.Module) -> Tensors:
    """What later formats added begins with no effect, so that older weights act as they did."""
    missing = {key: value for key, value in network.state_dict().items() if key not in tensors}
    added = {key: value for key, value in missing.items() if added_in(key)}
    if not added:
        return tensors
    added |= {key: value for key, value in missing.items() if ".moments." in key}
    added |= {key: torch.tensor(HEADING_ONLY) for key in added if key.endswith("frame.tilts")}
    added |= {key: torch.zeros(()) for key in added if key.endswith("leg_estimator.enabled")}
    return tensors | added


def restore(network: nn.Module, tensors: Tensors, name: str) -> bool:
    """Load the tensors under `name` into the network, if there are any."""
    own = {key.removeprefix(f"{name}."): value for key, value in tensors.items() if key.startswith(f"{name}.")}
    if own:
        try:
            network.load_state_dict(upgraded(own, network))
        except RuntimeError as error:
            raise InputError(f"the saved {name} has other sizes than the settings ask for; leave them out") from error
    return bool(own)


def drop_world_model(run: Path, stage: str, body: Body) -> None:
    tensors, card = load_weights(run, stage, body)
    kept = {key: value for key, value in tensors.items() if not key.startswith("dynamics.")}
    _write(run / f"{stage}.safetensors", kept, card)


def copy_weights(folder: Path, run: Path, stage: str) -> None:
    """A controller's students go with it."""
    for student in ("student", "arm_student") if stage == "controller" else ():
        copy_weights(folder, run, student)
    # The card goes last, since it is what marks a stage as present.
    for name in (f"{stage}.safetensors", *_graphs(stage), f"{stage}.npz", f"{stage}.json"):
        if distributed.is_main() and folder != run and (folder / name).is_file():
            write_bytes(run / name, (folder / name).read_bytes())
