"""The stages that learn from captions: the generator, and the classifier of prompts."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from rich.console import Console

from maskmime.body import Body, humanoid
from maskmime.control.generator import STAGE
from maskmime.control.inference.weights import weights_folder
from maskmime.control.text import encoder
from maskmime.errors import InputError
from maskmime.files import write_arrays
from maskmime.learn.algorithms.base import Learner, configure_thread
from maskmime.learn.config import KINDS, GeneratorSettings, RunSettings, TextSettings
from maskmime.learn.export.graphs import export
from maskmime.learn.models.flow import MotionModel
from maskmime.learn.runner.loop import Stage, train
from maskmime.learn.runner.resume import card_header
from maskmime.learn.text.classifier import fit_classifier
from maskmime.learn.text.flow_matching import GeneratorLearner
from maskmime.learn.utils import checkpoint
from maskmime.learn.utils.checkpoint import Saved
from maskmime.motion.captions.labelling import caption_library
from maskmime.motion.clip import Clip
from maskmime.motion.library import load_library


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
    card["encoder"] = {"name": encoder.NAME, "revision": encoder.REVISION, "width": encoder.WIDTH}
    card["data"] = {"clips": len(clips), "captions": len(captions)}
    checkpoint.save_card(run, "text", card)
