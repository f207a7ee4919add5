"""Trains the classifier of prompts on model-labelled captions, over a frozen sentence encoder."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from maskmime.control.text import encoder
from maskmime.control.text.classifier import HEADS, PromptLabels
from maskmime.learn.config import TextSettings
from maskmime.motion.captions.labelling import Caption
from maskmime.motion.captions.wordings import NAMES, phrases

_BATCH = 256
_GAIN = encoder.WIDTH**0.5
_NOISE = 0.7
"""Beside an embedding's own size. It stands in for wordings that no caption has."""


def _loss(scores: Tensor, labels: Tensor, foreign: Tensor) -> Tensor:
    *heads, other = scores.split([*map(len, HEADS), 1], 1)
    loss = functional.binary_cross_entropy_with_logits(other[:, 0], foreign)
    for head, label in zip(heads, labels.T, strict=True):
        loss = (
            loss
            + (functional.cross_entropy(functional.pad(head, (1, 0)), label, reduction="none") * (1 - foreign)).mean()
        )
    return loss


def _fit(captions: list[Caption], embeddings: Tensor, settings: TextSettings) -> tuple[nn.Linear, nn.Linear]:
    labels = torch.tensor([[0 if i is None else i + 1 for i in PromptLabels.of(c.behaviours)] for c in captions])
    foreign = torch.tensor([float(not caption.behaviours) for caption in captions])
    first = nn.Linear(encoder.WIDTH, settings.width)
    last = nn.Linear(settings.width, len(NAMES) + 1)
    network = nn.Sequential(first, nn.ReLU(), nn.Dropout(0.3), last)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.1)
    for step in range(settings.updates):
        rows = torch.randint(len(captions), (_BATCH,))
        noisy = embeddings[rows] * _GAIN + _NOISE * torch.randn(_BATCH, encoder.WIDTH)
        optimiser.param_groups[0]["lr"] = settings.rate * (1 - step / settings.updates)
        optimiser.zero_grad()
        _loss(network(noisy), labels[rows], foreign[rows]).backward()
        optimiser.step()
    first.weight.data *= _GAIN
    return first, last


def fit_classifier(captions: list[Caption], settings: TextSettings) -> dict[str, Any]:
    """The arrays that `control.text.classifier` loads."""
    texts = [caption.text.lower() for caption in captions]
    embeddings = encoder.embed(texts)
    first, last = _fit(captions, torch.from_numpy(embeddings), settings)
    known = {phrase.lower(): number for number, name in enumerate(NAMES) for phrase in phrases(name)}
    weights = {"first": first.weight, "first_bias": first.bias, "last": last.weight, "last_bias": last.bias}
    return {name: values.detach().half().numpy() for name, values in weights.items()} | {
        "names": NAMES,
        "phrases": list(known),
        "meanings": list(known.values()),
        "embeddings": embeddings[[texts.index(phrase) for phrase in known]].astype(np.float16),
    }
