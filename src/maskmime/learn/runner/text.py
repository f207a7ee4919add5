"""The stages that learn from captions: the generator, the classifier of prompts and the motion model."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from rich.console import Console

from maskmime.body import CONTROL_HZ, Body, humanoid
from maskmime.control.generator import STAGE
from maskmime.control.inference.weights import checksum, folder_or_shipped, has_stage, read_card, weights_folder
from maskmime.control.text import encoder, motion_model
from maskmime.errors import InputError
from maskmime.files import atomic_write, write_arrays
from maskmime.learn.algorithms.base import Learner, configure_thread
from maskmime.learn.config import KINDS, GeneratorSettings, RunSettings, TextSettings
from maskmime.learn.export.graphs import export
from maskmime.learn.models.flow import MotionModel
from maskmime.learn.runner.loop import Stage, train
from maskmime.learn.runner.resume import card_header
from maskmime.learn.text.classifier import fit_classifier
from maskmime.learn.text.examples import captioned_clips, find_subjects
from maskmime.learn.text.flow_matching import GeneratorLearner
from maskmime.learn.text.motion_model import fit_motion_model
from maskmime.learn.text.screening import departures
from maskmime.learn.utils import checkpoint
from maskmime.learn.utils.checkpoint import Saved
from maskmime.motion.captions.labelling import caption_library
from maskmime.motion.clip import Clip
from maskmime.motion.library import load_library

_MOST_NAMED = 40


def train_generator(
    library: Path, run: Path, settings: GeneratorSettings, options: RunSettings, console: Console
) -> None:
    def build(clips: Sequence[Clip], run: Path, seed: int) -> Learner:
        learner = GeneratorLearner(clips, settings, seed)
        if not learner.cycles:
            raise InputError(
                f"{library}: its train clips show no behaviour that the generator knows of; add a walk, say"
            )
        return learner

    def first_weights() -> Saved | None:
        body = humanoid()
        return checkpoint.load_weights(weights_folder(options.origin, body), STAGE, body) if options.origin else None

    def write_graph(run: Path, body: Body) -> None:
        """From the saved weights, which are of half precision."""
        model = MotionModel(body, settings.arm_width, settings.body_width)
        checkpoint.restore(model, checkpoint.load_weights(run, STAGE, body)[0], STAGE)
        export(model, run / f"{STAGE}.onnx", body)

    train(Stage(STAGE, settings, build, first_weights, write_graph), library, run, options, console)


def train_classifier(library: Path, run: Path, settings: TextSettings, seed: int, console: Console) -> None:
    configure_thread()
    torch.manual_seed(seed)
    body = humanoid()
    clips = load_library(library, body, split="train", kinds=KINDS)
    captions = caption_library(body, clips, settings.wordings, np.random.default_rng(seed))
    console.print(f"{len(captions)} model-labelled captions from {len(clips)} clips")
    write_arrays(run / "text.npz", fit_classifier(captions, settings))
    card = card_header("text", body, settings)
    card["encoder"] = encoder.DESCRIPTION
    card["data"] = {"clips": len(clips), "captions": len(captions)}
    checkpoint.save_card(run, "text", card)


def train_motion_model(library: Path, run: Path, captions: Path | None, seed: int, console: Console) -> None:
    """Its takes are tried on the run's controller, or else on the shipped one."""
    body = humanoid()
    subjects = find_subjects(body, captioned_clips(library, body, captions))
    if not any(subject.examples for subject in subjects):
        console.print("No clip has a caption that names anything new, so the run will use the shipped motion model")
        return
    controller = folder_or_shipped(run, "controller")
    console.print(f"Trying {sum(bool(subject.examples) for subject in subjects)} acts and captions on the controller")
    arrays = fit_motion_model(subjects, partial(departures, body, controller, seed=seed))
    able = np.isin(range(len(subjects)), arrays["takes"][:, 0])
    if failed := [one.name for one, kept in zip(subjects, able, strict=True) if one.examples and not kept]:
        names = [*dict.fromkeys(failed)]
        console.print(
            f"The controller cannot follow {len(failed)}, which will get a warning: {', '.join(names[:_MOST_NAMED])}"
        )
    if not able.any():
        raise InputError(f"{library}: the controller can follow none of its captioned clips; train it on them first")
    with atomic_write(run / f"{motion_model.STAGE}.npz") as stream:
        np.savez_compressed(stream, **arrays)
    card = card_header(motion_model.STAGE, body, RunSettings(0, seed=seed))
    captioned = np.array(arrays["forms"]) == "captioned"
    card["settings"] = {"seed": seed}
    card["encoder"] = encoder.DESCRIPTION
    card["controller"] = checksum(controller / "controller.onnx")
    card["data"] = {
        "captions": sum(len(subject.captions) for subject in subjects),
        "acts": int((able & ~captioned).sum()),
        "captioned_stretches": int((able & captioned).sum()),
        "not_followed": len(failed),
        "minutes": round(float(np.diff(arrays["takes"][:, 1:]).sum()) / CONTROL_HZ / 60, 1),
    }
    checkpoint.save_card(run, motion_model.STAGE, card)


def train_text(
    library: Path, run: Path, settings: TextSettings, captions: Path | None, options: RunSettings, console: Console
) -> None:
    """Both models of text. With an origin, the run first takes from that the networks that it lacks."""
    if options.origin:
        origin = weights_folder(options.origin, humanoid())
        read_card(origin, "controller", humanoid())
        for stage in ("tracker", "controller", "adapter"):
            if not has_stage(run, stage):
                checkpoint.copy_weights(origin, run, stage)
    train_motion_model(library, run, captions, options.seed, console)
    train_classifier(library, run, settings, options.seed, console)
